//! Running inputs, and judging each run: is it a finding, and is it worth keeping?

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_executor::{Ending, Executor, Notice, Program, Replayer, SiteId, Stop};
use brink_protocol::shared::Execution;
use brink_protocol::{Kind, Kinds, Operands};
use rustc_hash::FxHashMap;

use crate::corpus::{Entry, Novelty};
use crate::meter::Meter;
use crate::pool::{Pool, lock};

/// The fuel that any run may spend: with a process for each run, and in a persistent one.
const LEAST_FUEL: [u64; 2] = [512, 32];
/// A guard that fires, and then does not on replay, is armed again this many times.
const MOST_DOUBTS: u32 = 8;
/// At most one part in this many of the work goes to letting runs that were out of fuel go on.
const SLOW_SHARE: u64 = 20;

/// Where the inputs that are being run came from.
#[derive(Clone)]
pub(crate) enum Source {
    /// The user's seed of this name.
    Seed(String),
    /// The queue of an earlier start, where it has this number.
    Queue(usize),
    /// Changes to the entry with this number, by the named method.
    Mutant(usize, &'static str),
}

pub(crate) struct Runner<'p> {
    pool: &'p Pool<'p>,
    executor: Executor,
    /// Started when first needed.
    replayer: Option<Replayer>,
    pub(crate) meter: Meter,
    source: Source,
    fuel_limit: u64,
    doubts: FxHashMap<SiteId, u32>,
    /// How often runs have been stopped in each loop, and the work of letting some of them go on.
    stopped_in: FxHashMap<SiteId, u32>,
    slow_work: u64,
    /// The number of inputs that this worker has kept.
    pub(crate) finds: u64,
    last_stop: Option<Stop>,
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
            source: Source::Queue(0),
            fuel_limit: u64::MAX,
            doubts: FxHashMap::default(),
            stopped_in: FxHashMap::default(),
            slow_work: 0,
            finds: 0,
            last_stop: None,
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
    pub(crate) fn run_start(&mut self, source: Source, input: &[u8]) -> Result<()> {
        self.source = source;
        self.limit_fuel(u64::MAX);
        self.executor.load(&[input])?;
        let stop = self.execute(0)?;
        let novelty = self.judge(input, stop)?;
        if stop.ending == Ending::Finished && matches!(self.source, Source::Seed(_)) {
            self.pool.seed_fuel.fetch_max(stop.fuel, Relaxed);
        }
        self.add(
            input,
            if stop.ending == Ending::TimedOut { 0 } else { stop.fuel },
            novelty,
            stop.ending == Ending::TimedOut,
        )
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
        self.source = Source::Mutant(parent.number, method);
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
        let stop = self.executor.run(first)?;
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
            Novelty::None => Ok(()),
            novelty => self.add(input, stop.fuel, novelty, false),
        }
    }

    /// Only a full run tells a hang from honest work. Those are dear, so each loop gets them ever more rarely.
    fn deserves_full_run(&mut self, site: SiteId) -> bool {
        if self.slow_work * SLOW_SHARE > self.meter.now() || self.pool.runs_left() == 0 {
            return false;
        }
        let count = self.stopped_in.entry(site).or_insert(0);
        *count += 1;
        count.is_power_of_two()
            && !lock(&self.pool.known).has(Kind::Hang, &self.executor.program().place(site))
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

    /// Stores any new errors of the run that has just ended, and gives how much it is worth keeping.
    fn judge(&mut self, input: &[u8], stop: Stop) -> Result<Novelty> {
        let program = self.executor.program().clone();
        let is_unknown =
            |notice: &Notice| !lock(&self.pool.known).has(notice.kind, &program.place(notice.site));
        let fired: Vec<Notice> =
            self.executor.notices().filter(|notice| notice.fired).filter(is_unknown).collect();
        let ends_anew = match stop.ending {
            Ending::Signalled(signal) => {
                lock(&self.pool.known).insert_crash(self.executor.crash_hash() ^ signal as u64)
            }
            Ending::TimedOut => {
                self.pool.timeouts.fetch_add(1, Relaxed).is_multiple_of(8) || self.fuel_limit == u64::MAX
            }
            _ => false,
        };
        let mut novelty = Novelty::None;
        if (ends_anew || !fired.is_empty())
            && self.confirm(input, stop.ending)?
            && stop.ending == Ending::Finished
        {
            // A wrong value often leads to more.
            novelty = Novelty::Variation;
        }
        for notice in fired
            .into_iter()
            .filter(|notice| !lock(&self.pool.known).has(notice.kind, &program.place(notice.site)))
        {
            let doubts = self.doubts.entry(notice.site).or_insert(0);
            *doubts += 1;
            if *doubts <= MOST_DOUBTS {
                self.executor.arm(notice.site, self.executor.armed(notice.site) | Kinds::of(notice.kind));
            }
        }
        if stop.ending == Ending::Finished && !stop.is_ordinary {
            for notice in self.executor.notices().filter(|notice| !notice.fired) {
                let parent = if let Source::Mutant(parent, _) = self.source { parent } else { 0 };
                lock(&self.pool.floats).approach(&notice, &program, input, parent);
            }
            let mut corpus = lock(&self.pool.corpus);
            self.executor.take_new_coverage(|index, bits| novelty = novelty.max(corpus.cover(index, bits)));
        }
        Ok(novelty)
    }

    /// Replays `input` in a fresh process, and stores the errors that are new. Gives whether there were any.
    fn confirm(&mut self, input: &[u8], ending: Ending) -> Result<bool> {
        let replayer = match &mut self.replayer {
            Some(replayer) => replayer,
            none => none.insert(Replayer::start(
                self.pool.target.clone(),
                self.pool.options.running.checks,
                false,
            )?),
        };
        let fuel =
            if matches!(ending, Ending::OutOfFuel(_)) { self.fuel_limit.saturating_mul(2) } else { u64::MAX };
        let faults = replayer.replay_within(input, fuel)?;
        self.meter.count_runs(0, 1, 0);
        self.pool.store(&faults, input, matches!(self.source, Source::Seed(_)))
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
            Some(Stop { ending: Ending::Finished, fuel, .. }) => self.add(input, fuel, novelty, false),
            Some(Stop { ending: Ending::OutOfFuel(_), .. }) if self.pool.runs_left() > 0 => {
                self.run_with_fuel(input, self.fuel_limit.saturating_mul(64))
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, input: &[u8], fuel: u64, novelty: Novelty, hangs: bool) -> Result<()> {
        let mut corpus = lock(&self.pool.corpus);
        if corpus.contains(input) || input.len() < self.pool.options.running.feed.draws_len() {
            return Ok(());
        }
        let stored = self.pool.options.running.split(input);
        let number = match &self.source {
            Source::Queue(number) => *number,
            Source::Seed(name) => lock(&self.pool.instance).enqueue(&stored, &format!("orig:{name}"))?,
            Source::Mutant(parent, method) => {
                let mark = if novelty == Novelty::Edge { ",+cov" } else { "" };
                lock(&self.pool.instance).enqueue(&stored, &format!("src:{parent:06},op:{method}{mark}"))?
            }
        };
        corpus.add(number, input, fuel, novelty, hangs);
        self.finds += 1;
        Ok(())
    }
}
