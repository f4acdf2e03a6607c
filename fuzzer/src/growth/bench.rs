//! The real program as growth's [`Bench`]. Each error of a run is confirmed here, and given a small witness.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use brink_campaign::{FindingId, Recipe, Setup, Sink};
use brink_executor::*;
use brink_growth::{Bench, Key, Large, Level, Outcome, Plan, Reading, shrinking};
use brink_protocol::guard::gauge;
use brink_protocol::table::Site;
use brink_protocol::{Checks, Idiom, Kind, Kinds};
use rustc_hash::FxHashSet;

use crate::taint::{CountedTwin, sinks};
use crate::tuning::*;

/// The error by which a run tells that the campaign is over.
#[derive(Debug)]
pub(crate) struct Halted;

impl fmt::Display for Halted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it was stopped before other counts of its recipe had been tried. Run the command again, for longer if its time has run out")
    }
}

impl std::error::Error for Halted {}

/// The errors of a replay.
pub(crate) struct Found {
    pub(crate) faults: Vec<Fault>,
    /// The joined input, whose bytes may be a recipe.
    pub(crate) input: Vec<u8>,
    pub(crate) parent: usize,
}

/// What lasts from one of growth's tasks to the next.
pub(crate) struct Instruments {
    gauger: Box<dyn Gauge>,
    replayer: Box<dyn Replay>,
    /// The errors that it has seen.
    seen: FxHashSet<FindingId>,
    crashes: FxHashSet<u64>,
}

impl Instruments {
    pub(crate) fn start(target: &dyn Launch, setup: &Setup) -> Result<Instruments> {
        let (seen, crashes) = Default::default();
        Ok(Instruments { gauger: target.gauger()?, replayer: target.replayer(setup)?, seen, crashes })
    }

    /// Whether the guard `key` has yet to fire, and would be of interest. A hash is meant to wrap.
    pub(crate) fn is_open(&self, Key { site, kind }: Key, is_wanted: &dyn Fn(FindingId) -> bool) -> bool {
        let program = self.gauger.program();
        (site < program.site_count()).then(|| program.finding_id(GuardId { site, kind })).is_some_and(|id| {
            use Idiom::*;
            let is_meant = matches!(
                program.site(site).idiom,
                Some(Hash | Rotation | Mask | LowBits | RangeTest | WrapTest | Countdown)
            );
            (!is_meant || program.site(site).op.left.is_signed()) && !self.seen.contains(&id) && is_wanted(id)
        })
    }
}

/// The bench for one task.
pub(crate) struct ProgramBench<'a> {
    pub(crate) instruments: &'a mut Instruments,
    pub(crate) setup: &'a Setup,
    pub(crate) twin: Option<&'a mut CountedTwin>,
    /// Whether an error is sought.
    pub(crate) is_wanted: &'a dyn Fn(FindingId) -> bool,
    pub(crate) is_over: &'a dyn Fn() -> bool,
    /// Its large runs are those of a search, and not of a check.
    pub(crate) is_search: bool,
    /// Work is estimated, and not taken from the clock.
    pub(crate) is_repeatable: bool,
    /// The microseconds that its runs have taken by that estimate.
    pub(crate) estimated_work: u64,
    /// What has last kept one of its large runs from coming to an end.
    pub(crate) shortage: Option<Shortage>,
    pub(crate) found: Vec<Found>,
}

/// The time that growth allows a run on `size` bytes. A replay gets twice as much, so that a witness repeats.
pub(crate) fn most_time(size: u64) -> Duration {
    longest_time(size) / 2
}

/// The guards of `site` that growth raises. Any text has a byte that is narrowed to 8 bits, and no size is needed for that.
pub(crate) fn grown_kinds(checks: Checks, site: &Site) -> Kinds {
    if site.op.result.bits > 8 { checks } else { checks.with_lossy(false) }.at(site)
}

fn joined_at_count(plan: &Plan) -> Vec<u8> {
    [&plan.head[..], &plan.recipe.bytes()].concat()
}

impl ProgramBench<'_> {
    fn go_on(&self) -> Result<()> {
        if (self.is_over)() { Err(Halted.into()) } else { Ok(()) }
    }

    /// The work of a run on `size` bytes that began at `start`. Gauging has made its `fuel` this many times dearer.
    fn work(&mut self, start: Instant, size: u64, fuel: u64, slowdown: u64) -> u64 {
        let estimate = (PROCESS_COST + size * BYTE_COST + fuel.min(1 << 40) * FUEL_COST * slowdown) / 1000;
        self.estimated_work += estimate;
        if self.is_repeatable { estimate } else { start.elapsed().as_micros() as u64 }
    }

    fn reading(&self, ranges: &[SiteRange], ending: Ending, plan: &Plan) -> Reading {
        let (program, mut reading) = (self.instruments.gauger.program(), Reading::default());
        for &(site, range) in ranges.iter().filter(|(site, _)| *site < program.site_count()) {
            let (op, kinds) = (program.site(site).op, grown_kinds(self.setup.checks, program.site(site)));
            let level = |kind| {
                let gauge::Approach { height, limit } = gauge::to_error(op, kind, range)?;
                Some(Level { key: Key { site, kind }, height, limit, is_lone: range[0] == range[1] })
            };
            reading.levels.extend(kinds.iter().filter_map(level));
            if gauge::is_comparison(op) {
                reading.comparisons.extend(gauge::to_turn(op, range).map(|approach| (site, approach.height)));
            }
        }
        reading.levels.sort_by_key(|level| level.key);
        reading.comparisons.sort();
        reading.outcome = match ending {
            Ending::OutOfFuel(_) if plan.fuel().is_some() => Outcome::Finished,
            Ending::Finished => Outcome::Finished,
            Ending::Signalled(_) | Ending::Lost | Ending::Starved(Shortage::Progress) => Outcome::Crashed,
            Ending::OutOfFuel(_) | Ending::TimedOut | Ending::Starved(Shortage::Time) => Outcome::TooSlow,
            Ending::Starved(Shortage::Memory) => Outcome::NoMemory,
            Ending::Cancelled | Ending::Starved(Shortage::Turn) => Outcome::Postponed,
        };
        reading
    }

    fn is_news(&self, id: FindingId) -> bool {
        !self.instruments.seen.contains(&id) && (self.is_wanted)(id)
    }

    /// A replay of `plan` within the usual limits. Neither its slowness nor its memory is an error.
    fn replay(&mut self, plan: &Plan, fuel: u64) -> Result<Replayed> {
        let start = Instant::now();
        let mut replayed = self.instruments.replayer.replay(&joined_at_count(plan), fuel)?;
        self.work(start, plan.recipe.size(), 0, 1);
        replayed.faults.retain(|fault| fault.kind != Kind::Hang && !fault.is_out_of_memory);
        Ok(replayed)
    }

    fn keep(&mut self, plan: &Plan, faults: Vec<Fault>, bytes: &[u8]) {
        self.instruments.seen.extend(faults.iter().map(Fault::id));
        self.found.push(Found { faults, input: [&plan.head[..], bytes].concat(), parent: plan.parent });
    }

    /// Confirms the new errors of a small run on `plan` that has spent `fuel`, and keeps them with as small an input as is
    /// quickly found.
    fn confirm(&mut self, plan: &Plan, fuel: u64) -> Result<()> {
        let mut wanted = self.replay(plan, fuel_to_repeat(fuel))?.faults;
        wanted.retain(|fault| self.is_news(fault.id()));
        let (mut recipe, fuel) = (plan.recipe.clone(), fuel_to_repeat(fuel));
        if wanted.is_empty() {
            return Ok(());
        }
        let mut keeps = |recipe: &Recipe| {
            let faults = if (self.is_over)() {
                Vec::new()
            } else {
                self.replay(&plan.with(recipe.clone()), fuel)?.faults
            };
            Ok(wanted.iter().all(|wanted| faults.iter().any(|fault| fault.id() == wanted.id())))
        };
        // At its least count a stack overflows only in some environments.
        if wanted.iter().all(|fault| fault.firing.is_some()) {
            shrinking::lower_count(&mut recipe, u64::BITS, &mut keeps)?;
        }
        if recipe.size() > LONGEST_PLAIN_WITNESS {
            shrinking::pin(&mut recipe, &mut keeps)?;
            shrinking::trim_repeats(&mut recipe, &mut keeps)?;
            shrinking::trim(&mut recipe, keeps)?;
        }
        let plan = plan.with(recipe);
        let mut replayed = self.replay(&plan, fuel)?;
        if plan.recipe.size() <= LONGEST_PLAIN_WITNESS || plan.recipe.is_fixed() {
            self.keep(&plan, replayed.faults, &plan.recipe.bytes());
        } else {
            replayed.note_size(plan.recipe.size());
            self.keep(&plan, replayed.faults, &plan.recipe.text());
        }
        Ok(())
    }
}

impl Bench for ProgramBench<'_> {
    fn gauge(&mut self, plan: &Plan, with_comparisons: bool) -> Result<Reading> {
        self.go_on()?;
        let (start, size) = (Instant::now(), plan.recipe.size());
        let gauger = &mut self.instruments.gauger;
        let gauged = gauger.gauge(
            &joined_at_count(plan),
            plan.fuel().unwrap_or(gauging_fuel(size)),
            with_comparisons,
        )?;
        let (Gauged { stop, .. }, Observation { events, crash, .. }) = (&gauged, gauger.observe(gauged.stop));
        let (work, program) =
            (self.work(start, size, stop.fuel, GAUGING_SLOWDOWN), self.instruments.gauger.program().clone());
        let has_new_crash =
            crash.is_some_and(|crash| !gauged.lacked_memory && self.instruments.crashes.insert(crash.hash));
        if has_new_crash
            || events.iter().any(|event| event.fired && self.is_news(program.finding_id(event.guard)))
        {
            self.confirm(plan, stop.fuel)?;
        }
        let reading = self.reading(&gauged.ranges, stop.ending, plan);
        let outcome = if gauged.lacked_memory { Outcome::NoMemory } else { reading.outcome };
        Ok(Reading { fuel: stop.fuel, edges: gauged.edges, work, outcome, ..reading })
    }

    fn run_large(&mut self, plan: &Plan, Large { gauged, work, memory }: Large) -> Result<Reading> {
        self.go_on()?;
        let (start, size) = (Instant::now(), plan.recipe.size());
        let ample = Duration::from_micros(work).saturating_mul(LARGE_RUN_PATIENCE.0) + LARGE_RUN_PATIENCE.1;
        let is_hurried = self.is_search && !self.is_repeatable;
        let terms = LargeTerms {
            time: most_time(size).min(if is_hurried { ample } else { Duration::MAX }),
            fuel: plan.fuel().map_or(u64::MAX, |fuel| if gauged.is_some() { fuel } else { fuel + fuel / 4 }),
            gauged: gauged.map(|key| key.site),
            expected_memory: self.is_search.then_some(memory),
            waits: !is_hurried,
        };
        let LargeRun { replayed, ranges, fuel, start_up, memory } =
            self.instruments.replayer.run_large(&plan.head, &plan.recipe, terms)?;
        let work = self.work(start + start_up, size, fuel, 1);
        let is_late = replayed.ending == Ending::Starved(Shortage::Time);
        let reading = Reading {
            work: if is_late { terms.time.as_micros() as u64 } else { work },
            fuel,
            memory,
            ..self.reading(&ranges, replayed.ending, plan)
        };
        if let Ending::Starved(shortage) = replayed.ending {
            self.shortage = Some(shortage);
        }
        // A number alone may have made the error, and then needs no recipe.
        if size <= LONGEST_PLAIN_WITNESS && replayed.faults.iter().any(|fault| self.is_news(fault.id())) {
            let plain = self.replay(plan, AMPLE_FUEL)?;
            if matches!(plain.ending, Ending::Finished | Ending::Signalled(_)) {
                self.keep(plan, plain.faults, &plan.recipe.bytes());
            }
        }
        if replayed.faults.iter().any(|fault| self.is_news(fault.id())) {
            self.keep(plan, replayed.faults, &plan.recipe.text());
        }
        Ok(reading)
    }

    fn is_open(&self, key: Key) -> bool {
        self.instruments.is_open(key, self.is_wanted)
    }

    fn needs_a_use(&self, Key { site, kind }: Key) -> bool {
        self.setup.checks.needs_a_use(kind, self.instruments.gauger.program().site(site).wraps)
    }

    fn sizes_memory(&mut self, plan: &Plan, Key { site, kind }: Key) -> Result<bool> {
        let Some(twin) = &mut self.twin else { return Ok(true) };
        let followed =
            twin.inner.follow(&joined_at_count(plan), GuardId { site, kind }, true, NEAR_GROWN_HORIZON)?;
        let sinks = sinks::of(&followed.records, None, self.instruments.gauger.program());
        Ok(kind == Kind::OutOfBounds || sinks.iter().any(Sink::bears_on_memory))
    }
}
