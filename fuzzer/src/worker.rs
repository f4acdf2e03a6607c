//! One worker: the order in which its stages get their turns, and what the first worker does before the search.

use anyhow::Result;
use brink_campaign::{Input, Setup};
use brink_executor::{Ending, bind_family, placeholder};
use brink_solver::Random;

use crate::loading::{Given, Loading};
use crate::origin::{Aims, Source};
use crate::runner::Mutants;
use crate::stages::accuracy::AccuracyStage;
use crate::stages::custom::CustomStage;
use crate::stages::examine::ExamineStage;
use crate::stages::gather::GatherStage;
use crate::stages::grow::GrowStage;
use crate::stages::import::ImportStage;
use crate::stages::join::JoinStage;
use crate::stages::model::ModelStage;
use crate::stages::mutate::MutateStage;
use crate::stages::probe::ProbeStage;
use crate::stages::profile::ProfileStage;
use crate::stages::run;
use crate::stages::settings::SettingsStage;
use crate::stages::solve::SolveStage;
use crate::stages::swap::SwapStage;
use crate::stages::trace::TraceStage;
use crate::stages::trim::TrimStage;
use crate::state::SharedState;
use crate::store::Witnesses;
use crate::tools::Tools;
use crate::tuning::BLANK_LEN;
use crate::{extensions, saving};

/// A program that reads none of this many entries is taken never to read its input.
const MOST_UNREAD: usize = 16;

pub(crate) struct Worker<'s> {
    state: &'s SharedState<'s>,
    tools: Tools<'s>,
    /// Its number among the campaign's workers.
    index: usize,
}

impl<'s> Worker<'s> {
    pub(crate) fn start(state: &'s SharedState<'s>, index: usize, rng: Random) -> Result<Worker<'s>> {
        Ok(Worker { state, tools: Tools::start(state, rng)?, index })
    }

    /// Searches until the campaign's budget is spent. In each round the first stage that is ready does one task.
    pub(crate) fn work(&mut self) -> Result<()> {
        let (state, tools, control) = (self.state, &mut self.tools, &self.state.control);
        let mut import = ImportStage::new(state);
        let mut examine = ExamineStage::new(state, Witnesses::Own);
        let mut reexamine = ExamineStage::new(state, Witnesses::Further);
        let mut profile = ProfileStage::new(state);
        let mut trace = TraceStage::new(state);
        let mut settings = SettingsStage::new(state);
        let mut grow = GrowStage::new(state, self.index);
        let mut model = ModelStage::new(state, self.index);
        let mut probe = ProbeStage::new(state);
        let mut join = JoinStage::new(state);
        let mut swap = SwapStage::new(state);
        let mut gather = GatherStage::new(state);
        let mut accuracy = AccuracyStage::new(state);
        let mut solve = SolveStage::new(state);
        let mut trim = TrimStage::new(state);
        let mut custom = CustomStage::start(state)?;
        let mut mutate = MutateStage::new(state);
        let mut core = None;
        state.options.pause.note_search();
        loop {
            tools.runner.meter.skip(state.options.pause.rest(|| control.is_stopping()));
            if let Some(given) = state.options.pause.core_of(self.index).filter(|&given| core != Some(given))
            {
                bind_family(*core.insert(given));
            }
            if control.runs_left() == 0 {
                break;
            }
            let has_worked = run(&mut import, tools)?
                || run(&mut examine, tools)?
                || run(&mut reexamine, tools)?
                || run(&mut profile, tools)?
                || run(&mut trace, tools)?
                || run(&mut settings, tools)?
                || run(&mut grow, tools)?
                || run(&mut model, tools)?
                || run(&mut probe, tools)?
                || run(&mut join, tools)?
                || run(&mut swap, tools)?
                || run(&mut gather, tools)?
                || run(&mut accuracy, tools)?
                || run(&mut solve, tools)?
                || run(&mut trim, tools)?
                || run(&mut custom, tools)?
                || run(&mut mutate, tools)?;
            if !has_worked && !control.wait_for_work() {
                state.notifier.warn("stopping, since no predicate is left and havoc is off");
                control.stop();
            }
        }

        grow.publish();
        // The report needs every finding examined, and every entry profiled.
        profile.is_urgent = true;
        let has_time = || !control.is_interrupted() && !control.is_aborted();
        while has_time() && (run(&mut examine, tools)? || run(&mut profile, tools)?) {}
        Ok(())
    }

    /// Runs an input to start from, and examines what it finds. Gives `false` if the campaign ends first.
    fn run_start(&mut self, source: Source, aims: Aims, input: Vec<u8>) -> Result<bool> {
        let has_run = self.tools.runner.run_start(source, aims, input)?;
        let mut examine = ExamineStage::new(self.state, Witnesses::Own);
        while !self.state.control.is_stopping() && run(&mut examine, &mut self.tools)? {}
        Ok(has_run)
    }

    /// Runs this worker's part of the old queue and of the seeds.
    pub(crate) fn load(&mut self) -> Result<()> {
        let SharedState { options, control, notifier, loading: Loading { stored, seeds, .. }, .. } =
            self.state;
        let mut run = |Given { source, aims, path }| {
            let input =
                Input::read(&path).map_err(|error| notifier.warn(&format!("passing over a file: {error:#}")));
            let Ok(mut input) = input.map(Input::for_search) else { return Ok(true) };
            if options.setup.feed.scene && matches!(source, Source::Seed(_)) {
                extensions::keep(&mut input, &path);
            }
            let input = options.join(&input);
            let is_known = matches!(source, Source::Seed(_)) && self.tools.runner.has(&input);
            Ok(is_known || self.run_start(source, aims, input)?)
        };
        [stored, seeds].into_iter().try_for_each(|batch| batch.work(control, &mut run))
    }

    /// Makes sure that the search has something to start from, once all workers have loaded their parts.
    pub(crate) fn finish_loading(&mut self) -> Result<()> {
        let SharedState { options, control, notifier, loading, corpus, .. } = self.state;
        let parts = [("seeds", &loading.seeds), ("stored inputs", &loading.stored)];
        let parts = parts.map(|(what, batch)| (what, batch.progress().0, batch.progress().1));
        if let Some((what, done, all)) =
            parts.iter().find(|(_, done, all)| done < all && !control.is_interrupted())
        {
            notifier.warn_of_failure(&format!(
                "the campaign ended after {done} of its {all} {what}, and so has searched nothing. Give it more time, or fewer inputs with `brink minimize`"
            ));
        }
        if corpus.lock().len() == 0 && !control.is_stopping() {
            let len =
                if options.arguments.is_some() { options.max_len } else { BLANK_LEN.min(options.max_len) };
            let mut blank = Input::from(vec![0; len]);
            options.arguments.iter().flatten().for_each(|argument| argument.write_one(&mut blank.bytes));
            self.run_start(Source::Mutant(0, "blank"), None, options.join(&blank))?;
        } else if self.tools.runner.meter.runs() == 0 && !control.is_stopping() {
            // Only a run tells whether a harness has a mutator of its own.
            let first = self.state.queue().get(0);
            self.tools.runner.begin(Mutants::of(&first, "resume"));
            self.tools.runner.run(&[first.input.to_vec()], &mut Vec::new())?;
        }
        Ok(())
    }

    /// Whether the fast program reads any of the first entries. `None` if there is no telling.
    fn reads_input(&mut self) -> Result<Option<bool>> {
        let (SharedState { options, corpus, .. }, replayer) = (self.state, self.tools.runner.replayer()?);
        let count = corpus.lock().len().min(MOST_UNREAD);
        for index in 0..count {
            let input = self.state.queue().get(index).parent.input;
            let replayed = replayer.replay(&input, u64::MAX)?;
            if brink_identity::reads_input(
                replayer,
                &options.setup,
                &options.layout().split(&input),
                &replayed,
            )? {
                return Ok(Some(true));
            } else if replayed.ending == Ending::Cancelled {
                return Ok(None);
            } else if replayed.ending == Ending::TimedOut {
                break;
            }
        }
        Ok((count > 0).then_some(false))
    }

    /// Traces the first entries, and warns if the twin reads none of them. If the fast program does not either, the
    /// campaign has failed.
    pub(crate) fn check_taint(&mut self) -> Result<()> {
        let (state, mut has_traced) = (self.state, false);
        let mut trace = TraceStage::new(state);
        trace.is_urgent = true;
        while !state.control.is_stopping() && run(&mut trace, &mut self.tools)? {
            has_traced = true;
            if state.options.setup.feed.own_folder
                || self.tools.taint.iter().any(|taint| taint.twin.inner.has_read_input())
            {
                return Ok(());
            }
        }
        // A program may well take all its input from its words, unless the user has named a file among them.
        let Setup { feed, start, .. } = &state.options.setup;
        if (feed.args || feed.env) && !placeholder::is_in(&start.command) {
            return Ok(());
        }
        // The values of `rand` and the clock are inputs too, which only the twin sees a program take.
        let can_tell = !(feed.rand || feed.clock) || has_traced && !state.control.is_stopping();
        let is_unread = can_tell && !feed.args && self.reads_input()? == Some(false);
        let mut cause = None;
        if let Some(taint) = self.tools.taint.as_mut().filter(|_| has_traced && !state.control.is_stopping())
        {
            let input = state.queue().get(0).parent.input;
            let fast = self.tools.runner.replayer()?.replay(&input, u64::MAX)?.ending;
            cause = Some(taint.twin.inner.explain_no_taint(&input, fast)?)
                .filter(|_| !state.control.is_stopping());
        }
        if is_unread {
            state.notifier.warn_of_failure(
                cause
                    .as_deref()
                    .unwrap_or("the program never reads its input. Check its arguments, and the place of @@"),
            );
            saving::save_search(state)?;
        } else if let Some(cause) = cause {
            state.notifier.warn_of_limitation(&cause);
        }
        Ok(())
    }
}
