//! Starting the workers, saving their progress, and stopping them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use brink_campaign::Stats;
use brink_executor::Core;
use brink_scheduler::Yield;
use brink_solver::Random;
use crossbeam_channel::unbounded;
use rand::SeedableRng;

use crate::events::{Event, Progress};
use crate::loading::Loading;
use crate::seeds::Seed;
use crate::state::SharedState;
use crate::tuning::{FIRST_SAVE, GRACE, PAUSE_PER_SAVE, REPORT_INTERVAL, SAVE_INTERVAL, SUPERVISOR_TICK};
use crate::worker::Worker;
use crate::{rechecking, saving};

enum Message {
    /// The other workers may start.
    Ready,
    Ended(Result<()>),
}

/// One worker's life. The one that is given the `seeds` takes up what is stored, and calls `ready` for the others to start.
fn serve<'s>(
    state: &'s SharedState<'s>,
    index: usize,
    seeds: Option<Vec<Seed>>,
    ready: impl FnOnce(),
) -> Result<()> {
    let (_core, _shift) =
        ((!state.options.pause.is_steered()).then(Core::claim), state.options.pause.start_shift());
    // A resumed campaign does not make the same choices again.
    let mut rng = Random::seed_from_u64(state.options.seed ^ state.control.earlier.execs.rotate_left(32));
    (0..index).for_each(|_| rng.jump());
    let mut worker = Worker::start(state, index, rng)?;
    if let Some(seeds) = seeds {
        rechecking::recall_findings(state)?;
        saving::save_search(state)?;
        Loading::plan(state, seeds)?;
        ready();
        worker.load()?;
        worker.finish_loading()?;
        state.lacks().iter().for_each(|text| state.notifier.warn(text));
        worker.check_taint()?;
        tell_refusals(state);
        state.loading.open();
    } else {
        worker.load()?;
        state.loading.await_opening(&state.control);
    }
    worker.work()
}

/// When the campaign's progress is next saved, counted from its start.
struct Checkpoints {
    next_report: Duration,
    next_save: Duration,
    /// The totals at the last report.
    totals: Stats,
    /// The discoveries of this start up to then, and their recent rate.
    discoveries: (u64, Yield),
}

impl Checkpoints {
    /// Saves and shows what is due.
    fn pass(&mut self, state: &SharedState<'_>) -> Result<()> {
        let now = state.control.time();
        // The clock stands still during a pause, and the totals up to it are still to be told.
        let is_behind = state.options.pause.is_on() && state.control.elapsed().1 != self.totals.execs;
        if now < self.next_report && !is_behind {
            return Ok(());
        }
        self.next_report = now + REPORT_INTERVAL;
        if self.next_report > self.next_save {
            saving::save_all(state)?;
            let took = state.control.time() - now;
            self.next_save = self.next_report + SAVE_INTERVAL.max(took * PAUSE_PER_SAVE);
        }
        state.seed_costs.decay();
        let progress = self.save_totals(state, false)?;
        state.notifier.tell(Event::Progress(&progress));
        Ok(())
    }

    fn save_totals(&mut self, state: &SharedState<'_>, is_last: bool) -> Result<Progress> {
        let ((seconds, _), (before, recent)) = (state.control.elapsed(), &mut self.discoveries);
        let discoveries = state.control.counters.discoveries.load(Relaxed);
        recent.add(
            ((seconds - self.totals.seconds) * 1e6) as u64,
            discoveries - std::mem::replace(before, discoveries),
        );
        let progress = saving::save_totals(state, &self.totals, recent.per_minute(), is_last)?;
        self.totals = progress.stats.clone();
        Ok(progress)
    }
}

/// Warns of what confinement has newly kept the program from, and has the campaign's reports repeat that.
/// Searched words name files and hosts at random, so only the refusals of the given command lines are told.
fn tell_refusals(state: &SharedState<'_>) {
    let (refusals, feed) = (state.target.take_refusals(), state.options.setup.feed);
    if !((feed.args || feed.env) && state.loading.is_open()) {
        refusals.iter().for_each(|refusal| state.notifier.warn_of_limitation(&refusal.to_string()));
    }
}

/// Runs the campaign of `state` to its end.
pub(crate) fn run<'s>(state: &'s SharedState<'s>, seeds: Vec<Seed>) -> Result<Progress> {
    let (SharedState { control, options, .. }, (sender, messages)) = (state, unbounded());
    let mut checkpoints = Checkpoints {
        next_report: REPORT_INTERVAL,
        next_save: FIRST_SAVE,
        totals: control.earlier.clone(),
        discoveries: Default::default(),
    };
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
            let wait = checkpoints.next_report.min(limit).saturating_sub(control.time());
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
            if step.is_err() || control.time() >= limit || options.pause.is_over() || control.is_stopping() {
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
    let progress = checkpoints.save_totals(state, true);
    outcome.and(saving::save_all(state)).and(progress)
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

    #[test]
    fn a_paused_campaign_makes_no_run_and_spends_no_time_and_then_goes_on() {
        mock::campaign(|state, _| {
            let SharedState { options, control, .. } = state;
            options.pause.begin(Duration::ZERO);
            let progress = std::thread::scope(|scope| {
                let campaign = scope.spawn(|| run(state, Vec::new()).unwrap());
                while control.elapsed().1 == 0 {
                    std::thread::yield_now();
                }
                assert!(options.pause.begin(Duration::from_secs(600)));
                let at_rest = control.elapsed();
                std::thread::sleep(2 * SUPERVISOR_TICK);
                assert!(control.elapsed() == at_rest && at_rest.1 < mock::BUDGET);
                options.pause.end();
                campaign.join().unwrap()
            });
            assert!(progress.stats.execs == mock::BUDGET && progress.stats.recent_yield > Some(0.0));
        });
    }
}
