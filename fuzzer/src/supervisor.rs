//! Starting the workers, saving their progress, and stopping them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use brink_campaign::Stats;
use brink_executor::Core;
use brink_solver::Random;
use crossbeam_channel::unbounded;
use rand::SeedableRng;

use crate::events::{Event, Progress};
use crate::seeds::Seed;
use crate::state::SharedState;
use crate::tuning::{FIRST_SAVE, GRACE, REPORT_INTERVAL, SAVE_INTERVAL, SUPERVISOR_TICK};
use crate::worker::Worker;
use crate::{rechecking, saving};

enum Message {
    /// The corpus is loaded.
    Ready,
    Ended(Result<()>),
}

/// One worker's life. The one that is given the `seeds` loads the corpus, and calls `ready` for the others to start.
fn serve<'s>(
    state: &'s SharedState<'s>,
    index: usize,
    seeds: Option<Vec<Seed>>,
    ready: impl FnOnce(),
) -> Result<()> {
    let _core = Core::claim();
    // A resumed campaign does not make the same choices again.
    let mut rng = Random::seed_from_u64(state.options.seed ^ state.control.earlier.execs.rotate_left(32));
    (0..index).for_each(|_| rng.jump());
    let mut worker = Worker::start(state, rng)?;
    if let Some(seeds) = seeds {
        rechecking::recall_findings(state)?;
        saving::save_search(state)?;
        worker.load(seeds)?;
        state.lacks().iter().for_each(|text| state.notifier.warn(text));
        worker.check_taint()?;
    }
    ready();
    worker.work()
}

/// When the campaign's progress is next saved, counted from its start.
struct Checkpoints {
    next_report: Duration,
    next_save: Duration,
    /// The totals at the last report.
    totals: Stats,
}

impl Checkpoints {
    /// Saves and shows what is due.
    fn pass(&mut self, state: &SharedState<'_>) -> Result<()> {
        let now = state.control.started.elapsed();
        if now < self.next_report {
            return Ok(());
        }
        self.next_report = now + REPORT_INTERVAL;
        if self.next_report > self.next_save {
            self.next_save = self.next_report + SAVE_INTERVAL;
            saving::save_search(state)?;
            saving::save_guards(state)?;
        }
        let progress = saving::save_totals(state, &self.totals, false)?;
        state.notifier.tell(Event::Progress(&progress));
        self.totals = progress.stats;
        Ok(())
    }
}

/// Warns of what confinement has newly kept the program from, and has the campaign's reports repeat that.
fn tell_refusals(state: &SharedState<'_>) {
    state
        .target
        .take_refusals()
        .iter()
        .for_each(|refusal| state.notifier.warn_of_limitation(&refusal.to_string()));
}

/// Runs the campaign of `state` to its end.
pub(crate) fn run<'s>(state: &'s SharedState<'s>, seeds: Vec<Seed>) -> Result<Progress> {
    let (SharedState { control, options, .. }, (sender, messages)) = (state, unbounded());
    let mut checkpoints =
        Checkpoints { next_report: REPORT_INTERVAL, next_save: FIRST_SAVE, totals: control.earlier.clone() };
    let (mut outcome, mut stopped_at) = (Ok(()), None);
    std::thread::scope(|scope| {
        let spawn = |index: usize, seeds: Option<Vec<Seed>>| {
            let sender = sender.clone();
            scope.spawn(move || {
                let ready = || sender.send(Message::Ready).unwrap_or_default();
                let ended = catch_unwind(AssertUnwindSafe(|| serve(state, index, seeds, ready)));
                let ended = ended
                    .unwrap_or_else(|_| Err(anyhow!("a worker failed; please report the message above")));
                sender.send(Message::Ended(ended))
            });
        };
        spawn(0, Some(seeds));
        let (mut spawned, mut ended) = (1, 0);
        while ended < spawned {
            let limit = options.time.filter(|_| !control.is_stopping()).unwrap_or(Duration::MAX);
            let wait = checkpoints.next_report.min(limit).saturating_sub(control.started.elapsed());
            let step = match messages.recv_timeout(wait.min(SUPERVISOR_TICK)) {
                Ok(Message::Ready) if control.runs_left() > 0 => {
                    (spawned..options.workers).for_each(|index| spawn(index, None));
                    spawned = options.workers;
                    Ok(())
                }
                Ok(Message::Ended(result)) => {
                    ended += 1;
                    result
                }
                _ => checkpoints.pass(state),
            };
            tell_refusals(state);
            if step.is_err() || control.started.elapsed() >= limit || control.is_stopping() {
                control.stop();
                if stopped_at.get_or_insert_with(Instant::now).elapsed() >= GRACE {
                    control.abort();
                }
            }
            if outcome.is_ok() {
                outcome = step;
            }
        }
    });
    let progress = saving::save_totals(state, &checkpoints.totals, true);
    outcome.and(saving::save_search(state)).and(saving::save_guards(state)).and(progress)
}

#[cfg(test)]
mod tests {
    use brink_protocol::Kind;

    use super::*;
    use crate::mock;

    #[test]
    fn a_campaign_spends_its_budget_examines_its_findings_and_depends_on_its_seed_alone() {
        let queue = || {
            mock::campaign(|state, _| {
                let progress = run(state, Vec::new()).unwrap();
                assert_eq!((progress.stats.execs, progress.unexamined), (mock::BUDGET, 0));
                assert!(mock::kinds_found(state).contains(&Kind::SignedOverflow));
                mock::queue_names(state)
            })
        };
        assert_eq!(queue(), queue());
    }
}
