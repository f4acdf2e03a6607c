//! Growing inputs, for the errors that need size. One worker does this, with a share that comes off the top of its work.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::Result;
use brink_campaign::{FindingId, Obstacle};
use brink_growth::{Climb, Plan};
use brink_scheduler::{Account, Activity, Outlook, Purse};

use super::Stage;
use crate::corpus::EntryId;
use crate::growth::{Found, Halted, Instruments, Knowledge, ProgramBench, most_time};
use crate::meter::Work;
use crate::recorder::Sighting;
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::{
    AMPLE_FUEL, GROWTH_INTERVAL, GROWTH_SAVE_INTERVAL, LARGE_RUN_RETRY, LONGEST_GROWN_ENTRY,
};
use brink_executor::Shortage;

pub(crate) enum Task {
    /// Takes up an entry.
    Add(EntryId),
    /// Takes up an input whose run has met the time limit.
    AddStopped(Plan),
    Explore,
    Climb(Climb),
}

pub(crate) struct GrowStage<'s> {
    state: &'s SharedState<'s>,
    is_on: bool,
    /// Started when first needed.
    instruments: Option<Instruments>,
    knowledge: Knowledge,
    purse: Purse,
    /// The worker's work when the purse last earned.
    earned_at: Work,
    /// It has just done a task, so the next need not wait for the interval.
    is_eager: bool,
    /// The work before which no large run is asked for, since the last had to wait for its turn.
    next_climb_at: u64,
    /// The entries that wait, by their promise, and the first that is not among them.
    entries: (BinaryHeap<(u32, Reverse<EntryId>)>, EntryId),
    published_at: Instant,
}

impl<'s> GrowStage<'s> {
    /// The stage of the worker with this `index`.
    pub(crate) fn new(state: &'s SharedState<'s>, index: usize) -> GrowStage<'s> {
        let Knowledge { explorer, prospects } = state.growth.lock().knowledge.clone();
        GrowStage {
            state,
            is_on: index == 0 && state.options.grows(),
            instruments: None,
            knowledge: Knowledge { explorer, prospects: prospects.resumed(state.options.largest()) },
            purse: Purse::default(),
            earned_at: Work::default(),
            is_eager: true,
            next_climb_at: 0,
            entries: Default::default(),
            published_at: Instant::now(),
        }
    }

    fn is_wanted(state: &SharedState<'_>, id: FindingId) -> bool {
        state.store.lock().get(id).is_none()
    }

    /// The step towards a large run that is due next, if the campaign has the time for it.
    fn next_climb(&mut self) -> Option<Climb> {
        let SharedState { options, control, .. } = self.state;
        let left =
            options.time.map_or(u64::MAX, |time| time.saturating_sub(control.time()).as_micros() as u64);
        let reach = self.purse.reach(left.saturating_mul(options.workers as u64));
        let most_work = |size| left.min(reach).min(most_time(size).as_micros() as u64);
        let is_open = |key| {
            self.instruments.as_ref().is_none_or(|it| it.is_open(key, &|id| Self::is_wanted(self.state, id)))
        };
        self.knowledge.prospects.next_climb(is_open, most_work).filter(|_| !options.pause.is_near_end())
    }

    /// The next entry to explore, if the explorer has room for it.
    fn next_entry(&mut self) -> Option<EntryId> {
        let (corpus, (waiting, next)) = (self.state.corpus.lock(), &mut self.entries);
        let new = std::mem::replace(next, corpus.len())..corpus.len();
        let promise = |id| corpus.promise_of_growth(id, LONGEST_GROWN_ENTRY);
        waiting.extend(new.filter_map(|id| Some((promise(id)?, Reverse(id)))));
        while let Some(&(_, Reverse(id))) = waiting.peek()
            && self.knowledge.explorer.wants_input(corpus.get(id).entry.is_seed)
        {
            waiting.pop();
            if promise(id).is_some() {
                return Some(id);
            }
        }
        None
    }

    fn next_exploration(&mut self) -> Option<Task> {
        let stopped = self.state.growth.lock().stopped.pop_front().map(Task::AddStopped);
        stopped.or_else(|| self.next_entry().map(Task::Add)).or(self
            .knowledge
            .explorer
            .is_busy()
            .then_some(Task::Explore))
    }

    /// Lets the campaign save what it knows, and tells of the predictions that have lacked memory.
    pub(crate) fn publish(&mut self) {
        if !self.is_on {
            return;
        }
        let (SharedState { growth, control, notifier, .. }, prospects) =
            (self.state, &self.knowledge.prospects);
        control.counters.large_runs.store(prospects.tally.tested, Relaxed);
        control.counters.large_runs_confirmed.store(prospects.tally.confirmed, Relaxed);
        if prospects.predictions().iter().any(|(_, prediction)| prediction.obstacle == Obstacle::Memory) {
            notifier.warn("an overflow is predicted on an input that needs more memory than is free, and is not tried. `brink sites` lists such guards; resume with more memory to try them");
        }
        let copy = Knowledge { explorer: self.knowledge.explorer.to_save(), prospects: prospects.clone() };
        (growth.lock().knowledge, self.published_at) = (copy, Instant::now());
    }
}

impl Stage for GrowStage<'_> {
    type Task = Task;

    fn activity(&self) -> Activity {
        Activity::Grow
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Task> {
        let (now, before) = (self.is_on.then(|| tools.runner.meter.start())?, self.earned_at);
        if !std::mem::take(&mut self.is_eager) && now.total < before.total + GROWTH_INTERVAL {
            return None;
        }
        let (climb, work) = (self.next_climb(), now.total.saturating_sub(before.total));
        self.purse.earn(
            work,
            now.discoveries - before.discoveries,
            self.state.options.workers,
            climb.map(|climb| if climb.is_promising { Outlook::Promising } else { Outlook::Ordinary }),
        );
        self.earned_at = now;
        match climb.filter(|climb| {
            now.total >= self.next_climb_at && self.purse.affords(Account::Climbing, climb.price)
        }) {
            Some(climb) => Some(Task::Climb(climb)),
            None => self.purse.affords(Account::Exploring, 0).then(|| self.next_exploration())?,
        }
    }

    fn step(&mut self, tools: &mut Tools<'_>, task: &mut Task) -> Result<()> {
        let (state @ SharedState { options, control, .. }, start) = (self.state, Instant::now());
        let instruments = match &mut self.instruments {
            Some(instruments) => instruments,
            none => none.insert(Instruments::start(state.target, &options.setup)?),
        };
        let mut bench = ProgramBench {
            instruments,
            setup: &options.setup,
            twin: tools.taint.as_mut().map(|taint| &mut taint.twin),
            is_wanted: &|id| Self::is_wanted(state, id),
            is_over: &|| control.is_stopping(),
            is_search: true,
            is_repeatable: options.execs.is_some(),
            estimated_work: 0,
            shortage: None,
            found: Vec::new(),
        };
        let Knowledge { explorer, prospects } = &mut self.knowledge;
        let before = prospects.tally;
        let done = match task {
            Task::Add(id) => {
                let entry = state.queue().get(*id);
                explorer.add(
                    &mut bench,
                    prospects,
                    options.plan_for(&entry.input, entry.number),
                    entry.is_seed,
                )
            }
            Task::AddStopped(plan) => prospects.add_stopped(&mut bench, plan.clone()),
            Task::Explore => explorer.explore(&mut bench, prospects),
            Task::Climb(climb) => options.pause.excusing(|| prospects.climb(&mut bench, *climb)),
        };
        if prospects.tally.tested > before.tested {
            self.purse.note_test(prospects.tally.confirmed > before.confirmed);
        }
        let mut findings = 0;
        for Found { faults, input, parent } in &bench.found {
            let sighting =
                Sighting { input, parent: *parent, fuel: AMPLE_FUEL, on_seed: false, asked_for: false };
            findings += u64::from(state.recorder().confirm(faults, &sighting)?);
        }
        control.counters.discoveries.fetch_add(findings, Relaxed);
        let work =
            if bench.is_repeatable { bench.estimated_work } else { start.elapsed().as_micros() as u64 };
        let (account, weight) = match task {
            Task::Climb(climb) => (Account::Climbing, climb.weight),
            _ => (Account::Exploring, 1),
        };
        self.purse.spend(account, work, weight, findings);
        self.is_eager = true;
        if bench.shortage == Some(Shortage::Turn) {
            self.next_climb_at = self.earned_at.total + LARGE_RUN_RETRY;
        }
        if self.published_at.elapsed() > GROWTH_SAVE_INTERVAL {
            self.publish();
        }
        tools.runner.meter.skip(start.elapsed());
        done.or_else(|error| if error.is::<Halted>() { Ok(()) } else { Err(error) })
    }
}
