//! Sharing the workers among the campaigns of a project's targets.
//!
//! The workers form *lanes* of equal width, and each lane runs one campaign at a time. After its turn a campaign is
//! paused, and keeps its processes. If too many are open, the one that has waited longest is ended, and resumes from its
//! folder at its next turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use brink_campaign::{Stats, project};
use brink_executor::Core;
use brink_fuzzer::{Event, Options, Pause, Progress};
use parking_lot::Mutex;

use crate::standings::Standings;

const TICK: Duration = Duration::from_millis(10);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// The length of a turn. It is shorter if each target would otherwise get fewer than `LEAST_TURNS`.
const TURN: Duration = Duration::from_secs(1);
const SHORTEST_TURN: Duration = Duration::from_millis(50);
const LEAST_TURNS: u32 = 8;
/// A campaign that has had to resume from its folder searches for this many times as long as that took.
const TURN_PER_RESUME: u32 = 4;
/// A campaign whose task outlasts its turn by this long is ended, and resumes later. Once the time is up, the second holds.
const PATIENCE: Duration = Duration::from_secs(30);
const LAST_PATIENCE: Duration = Duration::from_secs(1);
/// In the last such part of the time, findings that are not yet examined come first.
const LAST_PART: u32 = 6;
/// There is a lane for every so many targets, so that a lane has a choice.
const TARGETS_PER_LANE: usize = 4;
/// Paused campaigns keep at most this many workers, or `OPEN_PER_LANE` campaigns for each lane if that is more.
const MOST_OPEN_WORKERS: usize = 32;
const OPEN_PER_LANE: usize = 4;

/// How many lanes `workers` form for this many `targets`.
fn lanes_for(workers: usize, targets: usize) -> usize {
    (1..=workers.min(targets / TARGETS_PER_LANE))
        .rev()
        .find(|lanes| workers.is_multiple_of(*lanes))
        .unwrap_or(1)
}

/// A campaign that has started, and has not been seen to end.
struct Open<'scope> {
    pause: Arc<Pause>,
    thread: ScopedJoinHandle<'scope, Result<Progress>>,
    last_turn: Duration,
}

enum State<'scope> {
    Unstarted,
    Open(Open<'scope>),
    /// It has been ended to make room, and may resume.
    Closed,
    /// It has spent its runs, or has failed.
    Done,
}

struct Turn {
    target: usize,
    start: Duration,
    /// When the campaign had loaded its inputs.
    search_start: Option<Duration>,
    is_reopened: bool,
    /// When it was first asked to pause.
    due: Option<Duration>,
}

struct Sharer<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    whole: &'env Options,
    targets: &'env [Options],
    interrupt: &'env AtomicBool,
    observer: &'env (dyn Fn(Event<'_>) + Sync),
    standings: &'env Mutex<Standings>,
    states: Vec<State<'scope>>,
    lanes: Vec<Option<Turn>>,
    cores: Vec<Core>,
    /// The error of each campaign that has failed.
    errors: Vec<anyhow::Error>,
}

impl<'scope> Sharer<'scope, '_> {
    fn width(&self) -> usize {
        self.whole.workers / self.lanes.len()
    }

    fn open(&self, target: usize) -> Option<&Open<'scope>> {
        if let State::Open(open) = &self.states[target] { Some(open) } else { None }
    }

    fn has_turn(&self, target: usize) -> bool {
        self.lanes.iter().flatten().any(|turn| turn.target == target)
    }

    fn name(&self, target: usize) -> &str {
        self.targets[target].target.as_deref().unwrap_or_default()
    }

    /// Under a budget of runs each target has one turn, with an equal part of them. The search can then be repeated.
    fn turn_length(&self) -> Duration {
        let turns = LEAST_TURNS * self.targets.len().div_ceil(self.lanes.len()) as u32;
        match (self.whole.execs, self.whole.time) {
            (Some(_), _) => Duration::MAX,
            (None, time) => time.map_or(TURN, |time| (time / turns).clamp(SHORTEST_TURN, TURN)),
        }
    }

    fn start(&mut self, target: usize) -> Open<'scope> {
        let pause = Arc::new(Pause::steering(self.width()));
        let execs = self.whole.execs.map(|execs| execs.div_ceil(self.targets.len() as u64));
        let options = Options {
            workers: self.width(),
            time: None,
            execs,
            pause: pause.clone(),
            ..self.targets[target].clone()
        };
        let Sharer { standings, observer, interrupt, .. } = *self;
        let name = self.name(target).to_owned();
        let pass_on = move |event: Event<'_>| match (standings.lock().note(target, &event), event) {
            (false, _) => {}
            (true, Event::Warning(text)) => observer(Event::Warning(&format!("{name}: {text}"))),
            (true, event) => observer(event),
        };
        let thread = self.scope.spawn(move || brink_fuzzer::fuzz(&options, interrupt, &pass_on));
        Open { pause, thread, last_turn: Duration::ZERO }
    }

    /// Ends the campaign of `target` if it is open, and leaves it in the state `after` unless it has failed.
    fn close(&mut self, target: usize, after: State<'scope>) {
        self.open(target).inspect(|open| open.pause.finish());
        let State::Open(open) = std::mem::replace(&mut self.states[target], after) else { return };
        match open
            .thread
            .join()
            .unwrap_or_else(|_| Err(anyhow!("its campaign failed; please report the message above")))
        {
            Ok(progress) => _ = self.standings.lock().note(target, &Event::Progress(&progress)),
            Err(error) => {
                self.states[target] = State::Done;
                let error = error.context(format!("cannot fuzz {}", self.name(target)));
                (self.observer)(Event::Warning(&format!("{error:#}")));
                self.errors.push(error);
            }
        }
    }

    /// Gives the free `lane` to the target that is next.
    fn fill(&mut self, lane: usize, now: Duration) {
        let waiting = (0..self.targets.len())
            .filter(|&it| !matches!(self.states[it], State::Done) && !self.has_turn(it));
        let is_near_end = self.whole.time.is_some_and(|time| now > time - time / LAST_PART);
        let Some(target) = self.standings.lock().next(waiting, is_near_end) else { return };
        let is_reopened = matches!(self.states[target], State::Closed);
        if self.open(target).is_none() {
            let open =
                Vec::from_iter((0..self.targets.len()).filter_map(|it| Some((self.open(it)?.last_turn, it))));
            let is_full =
                open.len() >= (MOST_OPEN_WORKERS / self.width()).max(OPEN_PER_LANE * self.lanes.len());
            if let Some(&(_, oldest)) = open.iter().filter(|(_, it)| is_full && !self.has_turn(*it)).min() {
                self.close(oldest, State::Closed);
            }
            self.states[target] = State::Open(self.start(target));
        }
        let cores = self.cores.iter().map(|core| core.number).skip(lane * self.width());
        if let State::Open(open) = &mut self.states[target] {
            open.last_turn = now;
            open.pause.steer(cores);
            if is_near_end {
                open.pause.announce_end();
            }
            open.pause.end();
        }
        self.lanes[lane] = Some(Turn { target, start: now, search_start: None, is_reopened, due: None });
    }

    /// Frees `lane` if its turn is over, or `must_end`. A campaign is paused only once it has loaded its inputs.
    fn supervise(&mut self, lane: usize, now: Duration, must_end: bool, is_over: bool) {
        let (length, Some(turn)) = (self.turn_length(), &mut self.lanes[lane]) else { return };
        let State::Open(Open { pause, thread, .. }) = &self.states[turn.target] else { return };
        let is_due = pause.has_searched() && {
            let search_start = *turn.search_start.get_or_insert(now);
            let least =
                if turn.is_reopened { (search_start - turn.start) * TURN_PER_RESUME } else { Duration::ZERO };
            must_end || now - search_start >= length.max(least)
        };
        let (target, start, has_ended) = (turn.target, turn.start, thread.is_finished());
        let is_resting = !has_ended && is_due && pause.begin(TICK);
        let patience = if is_over { LAST_PATIENCE } else { PATIENCE.max(self.whole.setup.limits.time * 30) };
        turn.due.take_if(|_| pause.is_excused() && !is_over);
        let is_stuck = is_due && !is_resting && now - *turn.due.get_or_insert(now) > patience;
        if has_ended || is_resting || is_stuck {
            self.standings.lock().charge(target, now - start);
            self.lanes[lane] = None;
        }
        if has_ended {
            self.close(target, State::Done);
        } else if is_stuck {
            self.close(target, State::Closed);
        }
    }

    /// The project's progress, which is also saved. `earlier` has its totals before this start.
    fn report(&self, earlier: &Stats, now: Duration) -> Result<Progress> {
        let mut progress =
            self.standings.lock().progress(earlier.seconds + now.as_secs_f64(), |it| self.has_turn(it));
        progress.speed =
            progress.stats.execs.saturating_sub(earlier.execs) as f64 / now.as_secs_f64().max(1e-3);
        project::save(&project::totals_in(&self.whole.out, &self.whole.name), &progress.stats)
            .map(|()| progress)
    }

    fn search(&mut self, earlier: &Stats, clock: &dyn Fn() -> Duration) -> Result<()> {
        let (whole, mut next_report) = (self.whole, REPORT_INTERVAL);
        let _shift = whole.pause.start_shift();
        while !self.interrupt.load(Relaxed) {
            let now = clock();
            let is_over = whole.time.is_some_and(|time| now >= time);
            let must_end = is_over || whole.pause.is_on();
            for lane in 0..self.lanes.len() {
                self.supervise(lane, now, must_end, is_over);
                if self.lanes[lane].is_none() && !must_end {
                    self.fill(lane, now);
                }
            }
            if self.lanes.iter().all(Option::is_none) {
                if is_over || !must_end {
                    break;
                }
                whole.pause.rest(|| self.interrupt.load(Relaxed));
            }
            if now >= next_report {
                next_report = now + REPORT_INTERVAL;
                let progress = self.report(earlier, now)?;
                // The campaigns may have yet to make their first reports.
                if progress.stats.execs > 0 {
                    (self.observer)(Event::Progress(&progress));
                }
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Ends all campaigns. Each examines its last findings then, so no more end at once than there are lanes.
    fn end(&mut self) {
        let open = Vec::from_iter((0..self.targets.len()).filter(|&it| self.open(it).is_some()));
        for (index, &target) in open.iter().enumerate() {
            open[index..]
                .iter()
                .take(self.lanes.len())
                .flat_map(|&it| self.open(it))
                .for_each(|it| it.pause.finish());
            self.close(target, State::Closed);
        }
        let unstarted = self.states.iter().filter(|state| matches!(state, State::Unstarted)).count();
        if unstarted > 0 {
            let all = self.targets.len();
            let text = format!(
                "{unstarted} of the {all} targets have had no turn; the same command goes on with those"
            );
            (self.observer)(Event::Warning(&text));
        }
    }
}

/// Runs the campaigns of `targets` within the workers and the budget of `whole`.
pub(crate) fn run(
    whole: &Options,
    targets: &[Options],
    interrupt: &AtomicBool,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Progress> {
    let standings = Mutex::new(Standings::open(targets));
    let saved: Option<Stats> =
        project::read(&project::totals_in(&whole.out, &whole.name)).unwrap_or_default();
    let earlier = standings.lock().progress(saved.map_or(0.0, |stats| stats.seconds), |_| false).stats;
    let started = whole.pause.clock();
    let clock = || whole.pause.clock() - started;
    let mut cores = Vec::from_iter((0..whole.workers).map_while(|_| Core::reserve()));
    if cores.len() < whole.workers {
        cores.clear();
    }
    std::thread::scope(|scope| {
        let states = targets.iter().map(|_| State::Unstarted).collect();
        let lanes = (0..lanes_for(whole.workers, targets.len())).map(|_| None).collect();
        let (standings, errors) = (&standings, Vec::new());
        let mut sharer =
            Sharer { scope, whole, targets, interrupt, observer, standings, states, lanes, cores, errors };
        let searched = sharer.search(&earlier, &clock);
        sharer.end();
        let progress = searched.and(sharer.report(&earlier, clock()));
        sharer.errors.into_iter().next().map_or(progress, Err)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_use_every_worker_and_leave_a_choice_of_targets() {
        let cases = [(1, 100), (2, 2), (2, 8), (64, 1), (64, 20), (7, 10), (7, 100)];
        assert_eq!(cases.map(|(workers, targets)| lanes_for(workers, targets)), [1, 1, 2, 1, 4, 1, 7]);
    }
}
