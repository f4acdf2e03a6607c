//! Judging the accuracy of suspect runs, and climbing from the least accurate ones to worse.

use anyhow::Result;
use brink_executor::{Fault, SiteId, findings_of};
use brink_protocol::{Kind, Kinds};
use brink_scheduler::Activity;
use brink_solver::Random;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Stage;
use crate::corpus::Parent;
use crate::floats::Floats;
use crate::footholds::{FootholdId, Footholds};
use crate::locks::Lock;
use crate::mutators::numeric::{self, Argument};
use crate::options::Options;
use crate::queue::Queue;
use crate::recorder::{Recorder, Sighting};
use crate::state::SharedState;
use crate::suspects::Suspect;
use crate::tools::Tools;
use crate::tuning::{AMPLE_FUEL, JUDGEMENT_FUEL};

pub(crate) struct AccuracyStage<'s> {
    is_on: bool,
    queue: Queue<'s>,
    recorder: Recorder<'s>,
    floats: &'s Lock<Floats>,
    options: &'s Options,
    /// The sites below this are screened.
    screened: SiteId,
    footholds: Footholds,
    activity: Activity,
}

impl<'s> AccuracyStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> AccuracyStage<'s> {
        let SharedState { floats, options, .. } = state;
        AccuracyStage {
            is_on: options.setup.checks.selects(Kind::FloatInaccurate, false)
                && state.target.program().has_guards((Kinds::FLOAT | Kinds::ACCURACY).into()),
            queue: state.queue(),
            recorder: state.recorder(),
            floats,
            options,
            screened: 0,
            footholds: Footholds::default(),
            activity: Activity::Judge,
        }
    }

    fn unjudged_entry(&mut self) -> Option<Suspect> {
        let id = self.queue.corpus.lock().next_unjudged()?;
        let Parent { input, number, .. } = self.queue.get(id).parent;
        Some(Suspect { input, parent: number })
    }

    /// A change to a foothold, whose id it also gives, or else to any entry.
    fn climb(&mut self, rng: &mut Random) -> Option<(Suspect, Option<FootholdId>)> {
        let foothold = self.footholds.choose().filter(|_| rng.random_ratio(3, 4));
        let any = self.queue.corpus.lock().donor(rng);
        let any = self.queue.load(any);
        let from =
            foothold.map_or(Suspect { input: any.input.clone(), parent: any.number }, |(_, it)| it.clone());
        let known = || self.floats.lock().fields().iter().copied().map(Argument::any_float).collect();
        let (mut fields, mut input): (Vec<Argument>, _) =
            (self.options.arguments.clone().unwrap_or_else(known), from.input.to_vec());
        fields.retain(|argument| argument.field.span().end <= input.len());
        let Argument { field, range } = fields.choose(rng)?;
        if foothold.is_some() && field.float_type().is_some() && rng.random_ratio(3, 4) {
            let (reach, number) = (1i128 << rng.random_range(0..field.len.min(8) * 7), field.read(&input));
            field.write(
                &mut input,
                (number + rng.random_range(-reach..=reach)).clamp(*range.start(), *range.end()),
            );
        } else {
            numeric::mutate(&mut input, &any.input, &fields, rng);
        }
        Some((Suspect { input: input.into(), ..from }, foothold.map(|(id, _)| id)))
    }

    /// Replays `suspect`, and stores the losses that are new or more severe than the stored ones.
    fn confirm(
        &self,
        Tools { runner, .. }: &mut Tools<'_>,
        Suspect { input, parent }: &Suspect,
    ) -> Result<()> {
        let (faults, program) = (runner.replayer()?.replay(input, u64::MAX)?.faults, runner.program());
        runner.meter.count_runs(0, 2, 0);
        self.recorder.confirm(
            &faults,
            &Sighting { input, parent: *parent, fuel: AMPLE_FUEL, on_seed: false, asked_for: false },
        )?;
        for mut finding in
            findings_of(&faults, &self.options.setup).into_iter().filter(|it| it.inaccuracy.is_some())
        {
            finding.source = self.recorder.source_line(&finding.place);
            let input = self.queue.options.layout().split(input);
            self.recorder.store.change(|store| store.revise(finding, &input, false, &program))?;
        }
        Ok(())
    }
}

impl Stage for AccuracyStage<'_> {
    /// An input, and the foothold that it comes from.
    type Task = (Suspect, Option<FootholdId>);

    fn activity(&self) -> Activity {
        self.activity
    }

    fn ready(&mut self, Tools { runner, taint, rng, .. }: &mut Tools<'_>) -> Option<Self::Task> {
        let program = (self.is_on && taint.is_some()).then(|| runner.program())?;
        let unscreened = std::mem::replace(&mut self.screened, program.site_count())..program.site_count();
        unscreened
            .filter(|&site| program.site(site).kinds.has(Kind::FloatInaccurate))
            .for_each(|site| runner.screen(site));
        let suspect = runner
            .meter
            .allows(Activity::Judge)
            .then(|| self.unjudged_entry().or_else(|| runner.take_suspect()))
            .flatten();
        self.activity = if suspect.is_some() { Activity::Judge } else { Activity::Climb };
        suspect
            .map(|suspect| (suspect, None))
            .or_else(|| runner.meter.allows(Activity::Climb).then(|| self.climb(rng))?)
    }

    fn step(&mut self, tools: &mut Tools<'_>, (suspect, from): &mut Self::Task) -> Result<()> {
        let (program, Some(taint)) = (tools.runner.program(), &mut tools.taint) else { return Ok(()) };
        let judgement = taint.twin.inner.judge_accuracy(&suspect.input)?;
        taint.twin.runs += 1;
        tools.count_twin_runs(JUDGEMENT_FUEL);
        self.footholds.note(suspect, judgement.error, *from);
        let is_news = |fault: Fault| {
            let stored = self
                .recorder
                .store
                .lock()
                .get(fault.id())
                .and_then(|it| Some(it.inaccuracy.as_ref()?.severity()));
            fault.inaccuracy.map(|it| it.severity()) > stored
        };
        let has_news =
            judgement.losses.into_iter().filter_map(|loss| Fault::of_loss(loss, &program)).any(is_news);
        if has_news { self.confirm(tools, suspect) } else { Ok(()) }
    }
}
