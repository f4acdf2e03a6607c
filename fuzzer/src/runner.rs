//! Running inputs, and judging each run: is it a finding, and is it worth keeping?

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use brink_executor::{Ending, Executor, Notice, Program, Replayer, SiteId, Stop};
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_protocol::shared::Execution;
use brink_protocol::{Kind, Kinds, Operands};
use rustc_hash::FxHashMap;

use crate::corpus::{self, Addition, Aims, Entry, Novelty};
use crate::meter::Meter;
use crate::origin::{self, Source};
use crate::pool::Pool;
use crate::{Part, findings};

/// The fuel that any run may spend: with a process for each run, and in a persistent one.
const LEAST_FUEL: [u64; 2] = [512, 32];
/// A guard that fires, and then does not on replay, is armed again this many times.
const MOST_DOUBTS: u32 = 8;
/// At most one part in this many of the work goes to letting runs that were out of fuel go on.
const SLOW_SHARE: u64 = 20;
/// A run that has a limit on fuel is also stopped by the clock. It gets this many microseconds, these many for each
/// unit of that fuel, and these many for each that the slowest seed takes.
const PATIENCE: [u64; 3] = [10_000, 8, 4];

pub(crate) struct Runner<'p> {
    pool: &'p Pool<'p>,
    executor: Executor,
    /// Started when first needed.
    replayer: Option<Replayer>,
    pub(crate) meter: Meter,
    source: Source,
    /// The guards that the parent of those inputs descends from attempts on, and the one that they are aimed at.
    aims: Aims,
    pub(crate) aim: Option<u32>,
    fuel_limit: u64,
    doubts: FxHashMap<SiteId, u32>,
    /// How often runs have been stopped in each loop, and the work of letting some of them go on.
    stopped_in: FxHashMap<Option<SiteId>, u32>,
    slow_work: u64,
    /// The number of inputs that this worker has kept.
    pub(crate) finds: u64,
    last_stop: Option<Stop>,
    /// The microseconds that the last run or batch took.
    last_time: u64,
}

impl<'p> Runner<'p> {
    pub(crate) fn start(pool: &'p Pool<'p>) -> Result<Runner<'p>> {
        let mut executor = Executor::start(pool.target.clone(), pool.options.running.checks)?;
        if !pool.options.arguments.is_empty() {
            executor.assume_stateless();
        }
        Ok(Runner {
            pool,
            executor,
            replayer: None,
            meter: Meter::new(pool.options.execs.is_some()),
            source: Source::Mutant(0, ""),
            aims: None,
            aim: None,
            fuel_limit: u64::MAX,
            doubts: FxHashMap::default(),
            stopped_in: FxHashMap::default(),
            slow_work: 0,
            finds: 0,
            last_stop: None,
            last_time: 0,
        })
    }

    /// All the sites that any worker knows.
    pub(crate) fn program(&mut self) -> Arc<Program> {
        self.executor.refresh();
        self.executor.program().clone()
    }

    /// The work done so far, apart from letting slow runs go on.
    pub(crate) fn ordinary_work(&self) -> u64 {
        self.meter.now() - self.slow_work
    }

    /// How many inputs it pays to run at once.
    pub(crate) fn batch_size(&self) -> usize {
        if self.executor.is_persistent() { brink_protocol::shared::MAX_BATCH } else { 1 }
    }

    /// Runs an input to start from, with no limit on fuel, and keeps it whatever it does.
    pub(crate) fn run_start(&mut self, source: Source, aims: Aims, input: &[u8]) -> Result<()> {
        (self.source, self.aims, self.aim) = (source, aims, None);
        self.limit_fuel(u64::MAX);
        self.executor.load(&[input])?;
        let stop = self.execute(0)?;
        let (novelty, _) = self.judge(input, stop)?;
        if stop.ending == Ending::Finished && self.source.is_seed() {
            self.pool.seed_time.fetch_max(self.last_time, Relaxed);
            self.pool.seed_fuel.fetch_max(stop.fuel, Relaxed);
        }
        let hangs = stop.ending == Ending::TimedOut;
        self.add(input, if hangs { 0 } else { stop.fuel }, (novelty, None), hangs)
    }

    /// Runs another fuzzer's input, with no limit on fuel, and keeps it if it is new here. Gives `false` once the
    /// campaign is over.
    pub(crate) fn import(&mut self, origin: String, aim: Option<u32>, input: Vec<u8>) -> Result<bool> {
        (self.source, self.aims, self.aim) = (Source::Import(origin), None, aim);
        self.executor.measure(false);
        self.executor.watch(&[]);
        self.limit_fuel(u64::MAX);
        let (hash, is_over) = (corpus::hash(&input), self.pool.runs_left() == 0);
        if self.pool.corpus.lock().contains(hash) {
            Ok(!is_over)
        } else {
            self.run(&[input], &mut Vec::new())
        }
    }

    /// Prepares to run changes to `parent`, made by `method`, and to record the operands of `watches`.
    /// They may do a little more work than it does, and four times as much again for each step of `patience`.
    pub(crate) fn begin(
        &mut self,
        parent: &Entry,
        method: &'static str,
        watches: &[Execution],
        patience: u32,
    ) {
        (self.source, self.aims, self.aim) =
            (Source::Mutant(parent.number, method), parent.aims.clone(), None);
        self.executor.measure(false);
        self.executor.watch(watches);
        let usual = LEAST_FUEL[usize::from(self.executor.is_persistent())]
            .max(self.pool.seed_fuel.load(Relaxed).saturating_mul(2));
        self.limit_fuel(
            usual.max(parent.fuel.saturating_add(parent.fuel / 8)).saturating_mul(1 << (2 * patience.min(4))),
        );
    }

    /// Has the runs until the next [`begin`](Self::begin) keep ErrBits for each float guard, which slows them.
    pub(crate) fn measure(&mut self) {
        self.executor.measure(true);
    }

    /// Whether the guard at `site` has yet to fire with `kind`.
    pub(crate) fn is_armed(&self, site: SiteId, kind: Kind) -> bool {
        site < self.executor.program().site_count() && self.executor.armed(site).has(kind)
    }

    /// Runs `input`, and keeps it as if it had this `novelty`, unless it crashes or hangs.
    pub(crate) fn adopt(&mut self, input: &[u8], novelty: Novelty) -> Result<()> {
        if self.run(&[input.to_vec()], &mut Vec::new())? { self.keep_last(input, novelty) } else { Ok(()) }
    }

    fn limit_fuel(&mut self, fuel: u64) {
        self.fuel_limit = fuel;
        self.executor.limit_fuel(fuel);
        if let Some(least) = self.least_patience() {
            let time = least.saturating_add(fuel.saturating_mul(PATIENCE[1]));
            self.executor.limit_time(Duration::from_micros(time));
        }
    }

    /// The microseconds that any run gets. The clock must not steer a campaign that is to be repeatable, and would cost
    /// a harness its process.
    fn least_patience(&self) -> Option<u64> {
        (self.pool.options.execs.is_none() && !self.executor.is_persistent())
            .then(|| PATIENCE[0] + PATIENCE[2] * self.pool.seed_time.load(Relaxed))
    }

    /// Runs and judges `inputs`, and appends their watches' operands to `readings`. Gives `false` once the campaign is over.
    pub(crate) fn run(
        &mut self,
        mut inputs: &[Vec<u8>],
        readings: &mut Vec<Option<Operands>>,
    ) -> Result<bool> {
        while !inputs.is_empty() {
            let allowed = self.pool.runs_left().min(inputs.len() as u64) as usize;
            if allowed == 0 {
                return Ok(false);
            }
            let (mut loaded, mut next) = (self.executor.load(&inputs[..allowed])?, 0);
            while next < loaded && !self.pool.is_stopping() {
                let stop = self.execute(next)?;
                readings.extend((next..=stop.index).flat_map(|index| self.executor.readings(index)));
                (next, self.last_stop) = (stop.index + 1, Some(stop));
                if !stop.is_ordinary {
                    self.follow_up(&inputs[stop.index], stop)?;
                    if let Ending::OutOfFuel(site) = stop.ending
                        && self.deserves_full_run(site)
                    {
                        self.run_with_fuel(&inputs[stop.index], u64::MAX)?;
                        loaded = next;
                    }
                    if stop.ending == Ending::Lost {
                        loaded = next;
                    }
                }
            }
            inputs = &inputs[next..];
        }
        Ok(true)
    }

    fn execute(&mut self, first: usize) -> Result<Stop> {
        let before = self.meter.now();
        let stop = self.executor.run(first)?;
        self.last_time = self.meter.now() - before;
        let runs = (stop.index + 1 - first) as u64;
        let had_own_process = !self.executor.is_persistent() || stop.ending != Ending::Finished;
        self.meter.count_runs(runs, had_own_process.into(), stop.fuel.saturating_add(stop.earlier_fuel));
        if stop.ending == Ending::TimedOut {
            self.meter.count_wait(self.pool.options.running.limits.time);
        }
        self.pool.execs.fetch_add(runs, Relaxed);
        Ok(stop)
    }

    fn follow_up(&mut self, input: &[u8], stop: Stop) -> Result<()> {
        match self.judge(input, stop)? {
            (Novelty::None, _) => Ok(()),
            worth => self.add(input, stop.fuel, worth, false),
        }
    }

    /// Only a full run tells a hang from honest work. Those are dear, so each loop gets them ever more rarely.
    fn deserves_full_run(&mut self, site: Option<SiteId>) -> bool {
        if self.slow_work * SLOW_SHARE > self.meter.now() || self.pool.runs_left() == 0 {
            return false;
        }
        let count = self.stopped_in.entry(site).or_insert(0);
        *count += 1;
        let hang = |site| findings::id(Kind::Hang, &self.executor.program().place(site));
        count.is_power_of_two() && !site.is_some_and(|site| self.pool.is_known(&hang(site)))
    }

    fn run_with_fuel(&mut self, input: &[u8], fuel: u64) -> Result<()> {
        let (usual, before) = (self.fuel_limit, self.meter.now());
        self.limit_fuel(fuel);
        self.executor.load(&[input])?;
        let stop = self.execute(0)?;
        self.follow_up(input, stop)?;
        self.limit_fuel(usual);
        self.slow_work += self.meter.now() - before;
        Ok(())
    }

    /// Stores any new errors of the run that has just ended. Gives how much it is worth keeping, and the guard that
    /// it is kept for, if it is kept for nothing else.
    fn judge(&mut self, input: &[u8], stop: Stop) -> Result<(Novelty, Option<u32>)> {
        let (pool, program) = (self.pool, self.executor.program().clone());
        let is_unknown =
            |notice: &Notice| !pool.is_known(&findings::id(notice.kind, &program.place(notice.site)));
        let fired: Vec<Notice> =
            self.executor.notices().filter(|notice| notice.fired).filter(is_unknown).collect();
        let ends_anew = match stop.ending {
            Ending::Signalled(signal) => {
                self.pool.known.lock().insert_crash(self.executor.crash_hash() ^ signal as u64)
            }
            Ending::TimedOut => {
                self.pool.timeouts.fetch_add(1, Relaxed).is_multiple_of(8) || self.fuel_limit == u64::MAX
            }
            _ => false,
        };
        let is_confirmed = (ends_anew || !fired.is_empty()) && self.confirm(input, stop)?;
        let first = fired.first().map(|notice| origin::aim_at(&program.place(notice.site)));
        for notice in fired.into_iter().filter(is_unknown) {
            let doubts = self.doubts.entry(notice.site).or_insert(0);
            *doubts += 1;
            if *doubts <= MOST_DOUBTS {
                self.executor.arm(notice.site, self.executor.armed(notice.site) | Kinds::of(notice.kind));
            }
        }
        let mut novelty = Novelty::None;
        if stop.ending == Ending::Finished && !stop.is_ordinary {
            for notice in self.executor.notices().filter(|notice| !notice.fired) {
                pool.floats.lock().approach(&notice, &program, input, self.parent());
            }
            let mut new = Vec::new();
            self.executor.take_new_coverage(|index, bits| new.push((index, bits)));
            new.retain(|&(index, _)| index >= CONTEXT_BYTES || pool.options.has(Part::Context));
            if !new.is_empty() {
                let mut corpus = pool.corpus.lock();
                novelty =
                    new.into_iter().map(|(index, bits)| corpus.cover(index, bits)).fold(novelty, Ord::max);
            }
        } else if ends_anew && matches!(stop.ending, Ending::Signalled(_)) {
            // The code before a crash may be reached in no other way yet.
            let unseen = self.executor.unseen_coverage();
            let corpus = pool.corpus.lock();
            novelty = if unseen.into_iter().any(|index| corpus.lacks_edge(index)) {
                Novelty::Edge
            } else {
                novelty
            };
        }
        // A wrong value often leads to more.
        let is_kept_for_error = is_confirmed && stop.ending == Ending::Finished && novelty == Novelty::None;
        Ok(if is_kept_for_error { (Novelty::Variation, first) } else { (novelty, None) })
    }

    fn parent(&self) -> usize {
        if let Source::Mutant(parent, _) | Source::Queue(parent, _) = self.source { parent } else { 0 }
    }

    pub(crate) fn replayer(&mut self) -> Result<&mut Replayer> {
        Ok(match &mut self.replayer {
            Some(replayer) => replayer,
            none => none.insert(Replayer::start(
                self.pool.target.clone(),
                self.pool.options.running.checks,
                false,
            )?),
        })
    }

    /// Replays `input` in a fresh process, and stores the errors that are new. Gives whether there were any.
    fn confirm(&mut self, input: &[u8], stop: Stop) -> Result<bool> {
        let ample = stop.fuel.saturating_mul(2).saturating_add(64);
        let faults = self.replayer()?.replay_within(
            input,
            if matches!(stop.ending, Ending::OutOfFuel(_)) { ample } else { u64::MAX },
        )?;
        self.meter.count_runs(0, 1, 0);
        let fuel = if stop.ending == Ending::TimedOut { stop.fuel / 4 } else { ample };
        self.pool.store(&faults, input, self.source.is_seed(), self.parent(), fuel)
    }

    /// As [`adopt`](Self::adopt), for an input of the last batch.
    pub(crate) fn keep(&mut self, input: &[u8], novelty: Novelty) -> Result<()> {
        // In a batch, it may not have been the last to run.
        if self.executor.is_persistent() {
            self.adopt(input, novelty)
        } else {
            self.keep_last(input, novelty)
        }
    }

    fn keep_last(&mut self, input: &[u8], novelty: Novelty) -> Result<()> {
        match self.last_stop {
            Some(Stop { ending: Ending::Finished, fuel, .. }) => {
                self.add(input, fuel, (novelty, None), false)
            }
            Some(Stop { ending: Ending::OutOfFuel(_), .. }) if self.pool.runs_left() > 0 => {
                self.run_with_fuel(input, self.fuel_limit.saturating_mul(64))
            }
            _ => Ok(()),
        }
    }

    /// Stores `input` in the queue, if it is not there, and adds it to the corpus. No lock but the folder's is held meanwhile.
    fn add(
        &mut self,
        input: &[u8],
        fuel: u64,
        (novelty, kept_for): (Novelty, Option<u32>),
        hangs: bool,
    ) -> Result<()> {
        let (running, hash, aim) = (&self.pool.options.running, corpus::hash(input), self.aim.or(kept_for));
        if !self.pool.corpus.lock().claim(hash) {
            return Ok(());
        }
        let (number, path) = match &self.source {
            Source::Queue(number, path) => (*number, path.clone()),
            source => {
                let (stored, name) = (running.split(input), source.name(aim, novelty == Novelty::Edge));
                self.pool.instance.lock().enqueue(&stored, &name)?
            }
        };
        // An entry that is slow in plain code gets the fuel that buys its mutants twice its time.
        let overtime = self.least_patience().map_or(0, |least| self.last_time.saturating_sub(least / 2));
        let fuel = if hangs { fuel } else { fuel.max(2 * overtime / PATIENCE[1]) };
        let aims = origin::with_aim(aim, self.aims.clone());
        self.pool.corpus.lock().add(Addition { number, path, input, fuel, novelty, hangs, aims });
        self.finds += 1;
        if novelty == Novelty::Edge {
            self.pool.tell_of_coverage();
        }
        Ok(())
    }
}
