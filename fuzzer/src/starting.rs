//! What a campaign runs before it searches: its old findings, its old queue and the seeds.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::{Finding, Input};
use brink_executor::Replayer;
use rustc_hash::FxHashMap;

use crate::corpus::{self, Aims};
use crate::findings::{self, Witness};
use crate::origin::{self, Source};
use crate::pool::Pool;
use crate::runner::Runner;
use crate::seeds::Seed;
use crate::{Event, Options, Running};

/// The length of the zeros to start from when there is no seed.
const BLANK_LEN: usize = 64;
/// The fuel for examining a stored input, whose own is not known.
const AMPLE_FUEL: u64 = 1 << 16;

impl Pool<'_> {
    fn stored_input(&self, finding: &Finding) -> Result<Vec<u8>> {
        let path = self.instance.lock().input_of(finding);
        Ok(self.options.running.join(&Input::read(&path)?))
    }

    fn examine_stored(&self, finding: &Finding) -> Result<()> {
        let witness = Witness {
            id: finding.id(),
            input: self.stored_input(finding)?.into(),
            parent: 0,
            fuel: AMPLE_FUEL,
            depth: 0,
        };
        self.known.lock().examine(witness);
        Ok(())
    }

    /// Takes up the stored findings. After a new build they are replayed, and those that no longer occur are marked.
    pub(crate) fn recall_findings(&self) -> Result<()> {
        let (running, stored) = (&self.options.running, self.instance.lock().findings()?);
        let is_doubted = |finding: &Finding| {
            !self.is_checked.load(Relaxed) && Running::of(&finding.setup).feed == running.feed
        };
        let (doubted, trusted): (Vec<_>, Vec<_>) = stored.into_iter().partition(is_doubted);
        for finding in trusted.iter().filter(|finding| !finding.gone) {
            self.known.lock().insert(finding);
            if finding.stack.is_empty() && !finding.operation.is_empty() {
                self.examine_stored(finding)?;
            }
        }
        if !doubted.is_empty() {
            self.check_again(doubted)?;
        }
        self.is_checked.store(!self.is_stopping(), Relaxed);
        Ok(())
    }

    fn check_again(&self, doubted: Vec<Finding>) -> Result<()> {
        let running = &self.options.running;
        let checks = running.checks | doubted.iter().map(|finding| finding.kind).collect();
        let (mut replayer, mut runs, mut gone) =
            (Replayer::start(self.target.clone(), checks, false)?, Vec::new(), 0);
        let count = doubted.len();
        for stored in doubted.into_iter().take_while(|_| !self.is_stopping()) {
            let input = self.stored_input(&stored)?;
            let mut faults = replayer.replay(&input)?;
            match findings::describe(&faults, &self.setup)
                .into_iter()
                .find(|finding| finding.id() == stored.id())
            {
                Some(finding) => {
                    self.known.lock().insert(&finding);
                    self.revise(Finding { setup: stored.setup.clone(), ..finding }, &stored, &input)?;
                    self.examine_stored(&stored)?;
                }
                None if stored.gone => {}
                None => {
                    gone += 1;
                    let finding = Finding { gone: true, ..stored.clone() };
                    self.instance.lock().update(&finding)?;
                    self.tell(Event::Gone(&finding));
                }
            }
            faults.retain(|fault| fault.guard.is_none() || running.checks.has(fault.kind));
            runs.push((faults, stored));
        }
        // An error whose line has moved is a new finding. These come last, when all that have stayed are known.
        for (faults, stored) in runs {
            self.store(&faults, &self.stored_input(&stored)?, false, 0, AMPLE_FUEL)?;
        }
        self.tell(Event::Checked { findings: count, gone });
        Ok(())
    }

    /// Runs the old queue and `seeds`. The predicates are found again from what they show.
    pub(crate) fn load<'p>(&'p self, runner: &mut Runner<'p>, seeds: Vec<Seed>) -> Result<()> {
        let (Options { running, arguments, max_len, .. }, queue) =
            (self.options, self.instance.lock().queue()?);
        let mut aims = FxHashMap::<usize, Aims>::default();
        for (number, path) in queue.into_iter().take_while(|_| !self.is_stopping()) {
            let inherited = origin::parent_of(&path).and_then(|parent| aims.get(&parent).cloned()).flatten();
            let own =
                aims.entry(number).or_insert(origin::with_aim(origin::aim_of(&path), inherited)).clone();
            let input = running.join(&Input::read(&path)?);
            runner.run_start(Source::Queue(number, path), own, &input)?;
        }
        for seed in seeds.into_iter().take_while(|_| !self.is_stopping()) {
            let input = running.join(&Input::read(&seed.path)?);
            if !self.corpus.lock().contains(corpus::hash(&input)) {
                runner.run_start(Source::Seed(seed.name), None, &input)?;
            }
        }
        if self.corpus.lock().len() == 0 && !self.is_stopping() {
            let mut blank = vec![0; if arguments.is_empty() { BLANK_LEN.min(*max_len) } else { *max_len }];
            arguments.iter().for_each(|argument| argument.write_one(&mut blank));
            runner.run_start(Source::Mutant(0, "blank"), None, &running.feed.join(&[], &blank))?;
        }
        Ok(())
    }
}
