//! Running a worker's inputs on the fast program. Every run is judged, whichever stage asked for it: the
//! [`Confirmer`] sees to its errors, and the [`Keeper`] to its coverage.

mod approaches;
mod confirmer;
mod keeper;
mod limiter;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use brink_executor::{Ending, Execute, GuardId, Observe, Program, Replay, SiteId, Stop};
use brink_protocol::shared::{Execution, Record};
use brink_protocol::{Kind, Operands};
use brink_scheduler::Activity;

use self::approaches::Approaches;
use self::confirmer::{Candidates, Confirmer, Insistence};
use self::keeper::{Keeper, Kept, Lineage, News};
use self::limiter::{Allowance, Limiter};
use crate::control::Control;
use crate::corpus::{Cost, Entry, EntryId, Feature, Health, Novelty, Parent, Reason};
use crate::events::Event;
use crate::growth::Growth;
use crate::locks::Lock;
use crate::meter::Meter;
use crate::options::Part;
use crate::origin::{self, Aims, Source};
use crate::recorder::Recorder;
use crate::recorder::Sighting;
use crate::state::SharedState;
use crate::suspects::{Suspect, Suspects};
use crate::tuning::{FUEL_COST, SLOWEST_TRACED_FUEL, SOLUTION_FUEL_FACTOR};
use crate::tuning::{JUDGE_PROCESSES, LONGEST_TASK, fuel_to_repeat};
use brink_campaign::FindingId;
use brink_executor::Replayed;

/// How the mutants of one task are run.
#[derive(Clone, Copy)]
pub(crate) struct Mutants<'a> {
    pub(crate) parent: &'a Parent,
    /// What the names of new entries call the method.
    pub(crate) method: &'static str,
    /// The executions whose operands are recorded.
    pub(crate) watches: &'a [Execution],
    /// The mutants may do a little more work than their parent, and four times as much for each of these.
    pub(crate) fuel_boosts: u32,
    /// The guard that they are made to fire.
    pub(crate) aim: Option<u32>,
    /// The runs keep ErrBits for each float guard, which slows them.
    pub(crate) is_measured: bool,
    /// Once the meter has passed this, a slow run is the task's last. Slow mutants would otherwise take minutes. By default
    /// it is [`LONGEST_TASK`] from the start.
    pub(crate) deadline: Option<u64>,
}

impl<'a> Mutants<'a> {
    pub(crate) fn of(parent: &'a Parent, method: &'static str) -> Mutants<'a> {
        Mutants {
            parent,
            method,
            watches: &[],
            fuel_boosts: 0,
            aim: None,
            is_measured: false,
            deadline: None,
        }
    }
}

pub(crate) struct Runner<'s> {
    pub(crate) meter: Meter,
    executor: Box<dyn Execute>,
    confirmer: Confirmer<'s>,
    keeper: Keeper<'s>,
    limiter: Limiter<'s>,
    control: &'s Control<'s>,
    recorder: Recorder<'s>,
    approaches: Approaches<'s>,
    suspects: Suspects,
    growth: &'s Lock<Growth>,
    time_limit: Duration,
    /// The microseconds that the last run took, or each run of the last batch on average.
    last_time: u64,
    /// The meter's reading after which slow runs end a stage's task.
    deadline: u64,
    /// The last run has met the soft timeout, or has taken over half of it.
    was_slow: bool,
}

impl<'s> Runner<'s> {
    pub(crate) fn start(state: &'s SharedState<'s>) -> Result<Runner<'s>> {
        let SharedState { options, profile, .. } = state;
        let is_repeatable = options.execs.is_some();
        let mut executor = state.target.executor()?;
        if [Part::Peaks, Part::GuardSolving, Part::Havoc].into_iter().all(|part| options.has(part)) {
            executor.report_peaks();
        }
        Ok(Runner {
            meter: Meter::new(is_repeatable, profile.shares),
            executor,
            confirmer: Confirmer::new(state.target, state.recorder(), &state.crashes),
            keeper: Keeper::new(state.queue(), &state.vocabulary, options.has(Part::Context)),
            // The clock must not steer a campaign that is to be repeatable.
            limiter: Limiter::new(
                &state.seed_costs,
                profile.least_fuel,
                !is_repeatable && profile.has_soft_timeout,
            ),
            control: &state.control,
            recorder: state.recorder(),
            approaches: Approaches { misses: &state.misses, peaks: &state.peaks },
            suspects: Suspects::default(),
            growth: &state.growth,
            time_limit: options.setup.limits.time,
            last_time: 0,
            deadline: u64::MAX,
            was_slow: false,
        })
    }

    /// All the sites that any worker knows.
    pub(crate) fn program(&mut self) -> Arc<Program> {
        self.executor.refresh();
        self.executor.program().clone()
    }

    pub(crate) fn replayer(&mut self) -> Result<&mut dyn Replay> {
        self.confirmer.replayer()
    }

    /// The number of inputs that this worker has kept.
    pub(crate) fn finds(&self) -> u64 {
        self.keeper.finds
    }

    /// Whether `guard` has yet to fire.
    pub(crate) fn is_armed(&self, guard: GuardId) -> bool {
        self.executor.is_armed(guard)
    }

    /// Whether the corpus has `input`.
    pub(crate) fn has(&self, input: &[u8]) -> bool {
        self.keeper.has(input)
    }

    /// Prepares to run inputs that others have made. Those have no limit on fuel, and meet every guard.
    pub(crate) fn begin_given(&mut self, source: Source, aims: Aims, aim: Option<u32>) {
        self.keeper.lineage = Lineage { source, original: None, aims, aim };
        self.deadline = u64::MAX;
        self.executor.measure(false);
        self.executor.watch(&[]);
        self.limiter.set(&mut *self.executor, Allowance::UNLIMITED);
        self.confirmer.wake_guards(&mut *self.executor);
    }

    /// Prepares to run mutants.
    pub(crate) fn begin(&mut self, mutants: Mutants<'_>) {
        let Mutants { parent, method, watches, fuel_boosts, aim, is_measured, deadline } = mutants;
        let (source, original) = (Source::Mutant(parent.number, method), Some(parent.input.clone()));
        self.keeper.lineage = Lineage { source, original, aims: parent.aims.clone(), aim };
        let deadline = deadline.unwrap_or_else(|| self.meter.now() + LONGEST_TASK);
        self.deadline = if self.limiter.has_soft_timeout { deadline } else { u64::MAX };
        self.executor.measure(is_measured);
        self.executor.watch(watches);
        let allowance = self.limiter.for_mutants(parent.cost.fuel, parent.cost.time, fuel_boosts);
        self.limiter.set(&mut *self.executor, allowance);
    }

    /// Has the next run that amplifies errors at `site` become a suspect.
    pub(crate) fn screen(&mut self, site: SiteId) {
        self.executor.screen(site);
    }

    /// Makes a suspect of `input`, which the solver has driven to amplify errors.
    pub(crate) fn suspect(&mut self, input: &[u8]) {
        self.suspects.add_driven(Suspect { input: input.into(), parent: self.keeper.parent() });
    }

    /// The next input to be judged for its accuracy. The site that caught it is screened again.
    pub(crate) fn take_suspect(&mut self) -> Option<Suspect> {
        let (suspect, site) = self.suspects.take()?;
        site.inspect(|&site| self.screen(site));
        Some(suspect)
    }

    /// Runs an input to start from, and keeps it whatever it does. Gives `false` if the campaign ends first.
    pub(crate) fn run_start(&mut self, source: Source, aims: Aims, input: Vec<u8>) -> Result<bool> {
        self.begin_given(source, aims, None);
        let stop = self.execute_alone(&input)?;
        let news = self.judge(&input, stop)?;
        if stop.ending == Ending::Finished && self.keeper.lineage.source.is_seed() {
            self.limiter.note_seed(stop.fuel, self.last_time);
        }
        if stop.ending != Ending::Cancelled {
            self.keep(&input, Reason::Given, news, stop)?;
        }
        Ok(stop.ending != Ending::Cancelled)
    }

    /// Runs and judges `inputs`, and appends their watches' operands to `readings`. Gives `false` once the campaign is
    /// over, or if the deadline has left some out.
    pub(crate) fn run(
        &mut self,
        mut inputs: &[Vec<u8>],
        readings: &mut Vec<Option<Operands>>,
    ) -> Result<bool> {
        while !inputs.is_empty() {
            let allowed =
                self.control.runs_left().min(inputs.len() as u64).min(self.limiter.longest_batch()) as usize;
            if allowed == 0 {
                return Ok(false);
            }
            let (mut loaded, mut next) = (self.executor.load(&inputs[..allowed])?, 0);
            while next < loaded && !self.control.is_stopping() {
                if self.confirmer.has_resting_guards() && self.meter.allows(Activity::FlakyReplay) {
                    self.confirmer.wake_guards(&mut *self.executor);
                }
                let stop = self.execute(next)?;
                (next..=stop.index).for_each(|index| self.executor.read_watches(index, readings));
                next = stop.index + 1;
                if !stop.is_ordinary && !self.attend_to(&inputs[stop.index], stop)? {
                    loaded = next;
                }
                if next < inputs.len() && self.is_overdue() {
                    return Ok(false);
                }
            }
            inputs = &inputs[next..];
        }
        Ok(true)
    }

    /// Whether the task has passed its deadline with a slow run.
    fn is_overdue(&self) -> bool {
        self.was_slow && self.deadline != u64::MAX && self.meter.now() > self.deadline
    }

    /// Runs and judges `input`, and gives the first few executions of each of `sites`. `None` once the campaign is over, or
    /// the task is overdue.
    pub(crate) fn record(&mut self, input: &[u8], sites: &[SiteId]) -> Result<Option<Vec<Record>>> {
        if self.control.runs_left() == 0 || self.is_overdue() {
            return Ok(None);
        }
        self.executor.load(&[input.to_vec()])?;
        let before = self.meter.now();
        let (stop, records) = self.executor.run_recording(sites)?;
        self.account_for(stop, 0, before);
        if !stop.is_ordinary {
            self.attend_to(input, stop)?;
        }
        Ok(Some(records))
    }

    /// Runs and judges `input`, and keeps it for `reason` unless it crashes or hangs. Gives its id if it is new.
    pub(crate) fn adopt(&mut self, input: &[u8], reason: Reason) -> Result<Option<EntryId>> {
        if self.control.runs_left() == 0 {
            return Ok(None);
        }
        let stop = self.execute_alone(input)?;
        if stop.ending == Ending::Finished {
            let news = self.judge(input, stop)?;
            return self.keep(input, reason, news, stop);
        }
        self.attend_to(input, stop)?;
        if matches!(stop.ending, Ending::OutOfFuel(_)) && self.control.runs_left() > 0 {
            self.run_with_fuel(input, self.limiter.fuel().saturating_mul(SOLUTION_FUEL_FACTOR))?;
        }
        Ok(None)
    }

    /// Runs and judges `input`, and gives all that it covers. `None` if the run does not finish, the campaign is over, or
    /// the task is overdue.
    pub(crate) fn coverage_of(&mut self, input: &[u8]) -> Result<Option<Vec<Feature>>> {
        if self.control.runs_left() == 0 || self.is_overdue() {
            return Ok(None);
        }
        let stop = self.execute_alone(input)?;
        let features = (stop.ending == Ending::Finished).then(|| self.keeper.features(self.executor.hits()));
        self.keep_if_new(input, stop)?;
        Ok(features)
    }

    /// What is new about a run that has just ended in `stop` on another `executor`.
    pub(crate) fn candidates_of(&self, executor: &mut dyn Observe, stop: Stop) -> Option<Candidates> {
        let observation = executor.observe(stop);
        self.confirmer.candidates(
            executor,
            (stop, &observation),
            Insistence { on_flaky: self.insists(), on_hangs: false },
        )
    }

    /// Replays `input`, which is `parent` or descends from it, on the 32-bit judge too, and stores its new errors.
    pub(crate) fn consult_judge(&mut self, parent: &Entry, input: &[u8]) -> Result<()> {
        let fuel = fuel_to_repeat(parent.cost.fuel);
        let faults = self.confirmer.replayer()?.replay(input, fuel)?.faults;
        self.meter.count_runs(0, JUDGE_PROCESSES, 0);
        let sighting = Sighting { input, parent: parent.number, fuel, on_seed: false, asked_for: false };
        self.recorder.confirm(&faults, &sighting).map(drop)
    }

    /// Replays `input` for the sake of the stored finding `id`.
    pub(crate) fn replay_for(&mut self, id: FindingId, input: &[u8], fuel: u64) -> Result<Replayed> {
        let is_model = self.confirmer.is_model(id);
        self.meter.count_runs(0, 1, 0);
        self.replayer()?.replay_seeking(input, fuel, is_model)
    }

    /// Replays the `candidates` of a run on `entry`.
    pub(crate) fn confirm(&mut self, entry: &Entry, candidates: Candidates) -> Result<()> {
        self.confirmer
            .confirm(&entry.input, candidates, (entry.number, false), &mut *self.executor, &mut self.meter)
            .map(drop)
    }

    fn execute(&mut self, first: usize) -> Result<Stop> {
        let before = self.meter.now();
        self.executor.run(first).inspect(|&stop| self.account_for(stop, first, before))
    }

    fn execute_alone(&mut self, input: &[u8]) -> Result<Stop> {
        self.executor.load(&[input.to_vec()])?;
        let before = self.meter.now();
        self.executor.run_alone().inspect(|&stop| self.account_for(stop, 0, before))
    }

    /// Counts the runs from the input `first` up to `stop`, which began when the meter read `before`.
    fn account_for(&mut self, stop: Stop, first: usize, before: u64) {
        let runs = (stop.index + usize::from(stop.ending != Ending::Cancelled) - first) as u64;
        let had_own_process = !self.executor.is_persistent() || stop.ending != Ending::Finished;
        self.meter.count_runs(runs, had_own_process.into(), stop.fuel.saturating_add(stop.earlier_fuel));
        if stop.ending == Ending::TimedOut {
            self.meter.count_wait(self.time_limit);
        }
        let time = self.meter.now() - before;
        (self.last_time, self.keeper.is_rejected) = (time / runs.max(1), stop.is_rejected);
        self.was_slow =
            stop.ending == Ending::OutOfFuel(None) || self.limiter.fuel_for_time(self.last_time) > 0;
        if stop.ending == Ending::Finished && self.limiter.fuel() != u64::MAX {
            self.meter.count_usual_runs(runs, time);
        } else if matches!(stop.ending, Ending::OutOfFuel(_)) && self.limiter.has_soft_timeout {
            self.meter.count_stopped_run(time.saturating_sub((runs - 1) * self.meter.per_run()));
        }
        self.control.counters.execs.fetch_add(runs, Relaxed);
    }

    /// Deals with a run that was not ordinary. Gives whether the rest of its batch is still loaded.
    fn attend_to(&mut self, input: &[u8], stop: Stop) -> Result<bool> {
        self.keep_if_new(input, stop)?;
        match stop.ending {
            Ending::OutOfFuel(site) if self.deserves_full_run(site) => {
                self.run_with_fuel(input, u64::MAX)?;
                if site.is_none() {
                    self.limiter.note_second_try(&mut *self.executor, self.last_time);
                }
                Ok(false)
            }
            ending => Ok(ending != Ending::Lost),
        }
    }

    /// Whether flaky errors are replayed now: always for an input with no limit on fuel, and else within their share.
    fn insists(&self) -> bool {
        self.limiter.fuel() == u64::MAX || self.meter.allows(Activity::FlakyReplay)
    }

    /// Stores any new errors of the run that has just ended, and gives what is new about it.
    fn judge(&mut self, input: &[u8], stop: Stop) -> Result<News> {
        let (observation, parent) = (self.executor.observe(stop), self.keeper.parent());
        let on_hangs = stop.ending == Ending::TimedOut
            && (self.confirmer.count_timeout() || self.limiter.fuel() == u64::MAX);
        if stop.ending == Ending::TimedOut && self.recorder.options.grows() {
            self.growth.lock().note_stopped(|| self.recorder.options.plan_for(input, parent));
        }
        if matches!(stop.ending, Ending::TimedOut | Ending::Cancelled) {
            self.recorder.notifier.tell(Event::Stuck(self.recorder.options.layout().bytes(input)));
        }
        let insistence = Insistence { on_flaky: self.insists(), on_hangs };
        let candidates = self.confirmer.candidates(&mut *self.executor, (stop, &observation), insistence);
        let first_guard = candidates.as_ref().and_then(Candidates::first_guard).map(origin::aim_at);
        let new_crash =
            observation.crash.filter(|_| candidates.as_ref().is_some_and(Candidates::has_new_crash));
        let from = (parent, self.keeper.lineage.source.is_seed());
        let confirm = |all| self.confirmer.confirm(input, all, from, &mut *self.executor, &mut self.meter);
        let has_new_finding = candidates.map(confirm).transpose()? == Some(true);

        let (screened, events): (Vec<_>, Vec<_>) =
            observation.events.into_iter().partition(|event| event.guard.kind == Kind::FloatInaccurate);
        if let Some(suspect) = screened.first().map(|_| Suspect { input: input.into(), parent }) {
            screened.iter().for_each(|event| self.suspects.add(event.guard.site, suspect.clone()));
        }
        if stop.ending != Ending::Finished || stop.is_ordinary {
            let novelty = new_crash.map_or(Novelty::None, |crash| self.keeper.novelty_of_crash(&crash.edges));
            return Ok(News { novelty, has_finding: false, guard: None });
        }
        let start = || {
            let fuel =
                self.limiter.fuel_within_limit(stop.fuel.max(self.limiter.fuel_for_time(self.last_time)));
            self.keeper.unkept(input, Cost { fuel, time: self.time_of(stop.fuel) })
        };
        self.approaches.note(&events, self.executor.program(), start);
        let novelty = self.keeper.cover(self.executor.take_new_coverage());
        if let Some(candidates) = self.confirmer.possible_leaks(&*self.executor, stop, novelty) {
            self.confirmer.confirm(input, candidates, from, &mut *self.executor, &mut self.meter)?;
        }
        if novelty == Novelty::Edge || has_new_finding {
            self.meter.count_discovery();
            self.control.counters.discoveries.fetch_add(1, Relaxed);
        }
        let guard = first_guard.filter(|_| has_new_finding && novelty == Novelty::None);
        Ok(News { novelty, has_finding: has_new_finding, guard })
    }

    fn keep_if_new(&mut self, input: &[u8], stop: Stop) -> Result<()> {
        let news = self.judge(input, stop)?;
        news.reason().map_or(Ok(()), |reason| self.keep(input, reason, news, stop).map(drop))
    }

    /// Keeps the `input` of the last run, which has ended in `stop`.
    fn keep(&mut self, input: &[u8], reason: Reason, news: News, stop: Stop) -> Result<Option<EntryId>> {
        let (for_time, is_seed) =
            (self.limiter.fuel_for_time(self.last_time), self.keeper.lineage.source.is_seed());
        // A few runs of the twin on such an input would use up the solver's share for many seconds.
        let is_too_slow =
            for_time > stop.fuel.max(SLOWEST_TRACED_FUEL) && news.novelty != Novelty::Edge && !is_seed;
        let cost = Cost { fuel: stop.fuel.max(for_time), time: self.time_of(stop.fuel) };
        let (cost, health, hits) = match stop.ending {
            Ending::TimedOut => (Cost { fuel: 0, time: self.last_time }, Health::Crawls, Vec::new()),
            Ending::Finished if is_too_slow => (cost, Health::Crawls, self.executor.hits()),
            Ending::Finished => (cost, Health::Sound, self.executor.hits()),
            Ending::Signalled(_) => (cost, Health::Crashes, self.executor.hits()),
            _ => (cost, Health::Crashes, Vec::new()),
        };
        self.keeper.keep(Kept { input, reason, news, hits, cost, health })
    }

    /// The microseconds of the last run, which has spent `fuel`. The clock tells only the mean of a batch.
    fn time_of(&self, fuel: u64) -> u64 {
        self.last_time.max(fuel.min(1 << 32) * FUEL_COST / 1000)
    }

    /// Whether a run that was stopped in the loop at `site`, or else by the clock, may go on to the time limit.
    fn deserves_full_run(&mut self, site: Option<SiteId>) -> bool {
        let is_open = |site| {
            self.limiter.is_due_full_run(site)
                && !self
                    .recorder
                    .is_known(self.executor.program().finding_id(GuardId { site, kind: Kind::Hang }))
        };
        self.meter.allows(Activity::SlowRun) && self.control.runs_left() > 0 && site.is_none_or(is_open)
    }

    fn run_with_fuel(&mut self, input: &[u8], fuel: u64) -> Result<()> {
        let (usual, start) = (self.limiter.allowance(), self.meter.start());
        self.limiter.set(&mut *self.executor, Allowance::whole(fuel));
        self.executor.load(&[input.to_vec()])?;
        let stop = self.execute(0)?;
        self.keep_if_new(input, stop)?;
        self.limiter.set(&mut *self.executor, usual);
        self.meter.charge_since(start, Activity::SlowRun);
        Ok(())
    }
}
