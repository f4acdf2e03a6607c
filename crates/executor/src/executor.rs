//! The fast program: the path that every run of a search takes. An ordinary run allocates nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use brink_campaign::Place;
use brink_protocol::guard::peak;
use brink_protocol::shared::{Execution, MAX_WATCHES, Record, mode};
use brink_protocol::{Checks, Kind, Kinds, Operands, coverage};

use crate::command::Purpose;
use crate::diagnosis;
use crate::fault::Fault;
use crate::interface::{Execute, Observe, SoftTimeout};
use crate::observation::{Crash, Ending, GuardEvent, Observation, SiteRange, Stop};
use crate::program::{GuardId, Program, SiteId};
use crate::server::Server;
use crate::stack::Symbols;
use crate::target::Target;

/// A stray write can disarm a guard unseen, so the shared memory is replaced after this many commands.
const COMMANDS_PER_RENEWAL: u32 = 1 << 20;

/// One fork server of the fast program.
pub struct Executor {
    pub(crate) server: Server,
    pub(crate) symbols: Symbols,
    checks: Checks,
    /// The sites below this have been armed.
    armed: SiteId,
    float_guards: Vec<SiteId>,
    /// The sites that have ever been screened.
    screened: BTreeSet<SiteId>,
    is_measuring: bool,
    /// Every armed guard is gauged.
    is_gauging: bool,
    /// The least height of a peak, if peaks are reported.
    least_peak: Option<u32>,
    watches: Vec<Execution>,
    fuel_limit: u64,
    is_stateless: bool,
    loaded: usize,
    /// How many commands the server has been given since its memory was new.
    commands: u32,
    /// The coverage map still holds the last run.
    dirty: bool,
}

impl Executor {
    /// Starts `target` with a guard armed for each of `checks`.
    pub fn start(target: Arc<Target>, checks: Checks) -> Result<Executor> {
        Executor::start_for(target, checks, Purpose::Search)
    }

    pub(crate) fn start_for(target: Arc<Target>, checks: Checks, purpose: Purpose) -> Result<Executor> {
        let server = Server::new(target, purpose)?;
        let mut executor = Executor {
            server,
            symbols: Symbols::default(),
            checks,
            armed: 0,
            float_guards: Vec::new(),
            screened: BTreeSet::new(),
            is_measuring: false,
            is_gauging: false,
            least_peak: None,
            watches: Vec::new(),
            fuel_limit: u64::MAX,
            is_stateless: false,
            loaded: 0,
            commands: 0,
            dirty: true,
        };
        executor.arm_new_sites();
        Ok(executor)
    }

    fn arm_new_sites(&mut self) {
        for site in self.armed..self.program().site_count() {
            let kinds = self.checks.at(self.program().site(site));
            self.set_armed(site, kinds);
            self.float_guards.extend((!(kinds & Kinds::FLOAT).is_empty()).then_some(site));
            let has_peaks = !kinds.is_empty() && peak::applies_to(self.program().site(site).op);
            if let Some(height) = self.least_peak.filter(|_| has_peaks) {
                self.server.memory.bars[site as usize].set(peak::bar_at(height));
            }
        }
        self.armed = self.program().site_count();
    }

    /// The kinds that `site` will report. A kind leaves the set when it is reported.
    fn armed(&self, site: SiteId) -> Kinds {
        self.server.memory.wanted[site as usize].get()
    }

    /// Sets the kinds that `site` will report.
    pub(crate) fn set_armed(&self, site: SiteId, kinds: Kinds) {
        let memory = &self.server.memory;
        // Writing zeros would give memory to pages that need none.
        if kinds != self.armed(site) || memory.modes[site as usize].get() != 0 {
            memory.wanted[site as usize].set(kinds);
            let is_measured = self.is_gauging || self.is_measuring && !(kinds & Kinds::FLOAT).is_empty();
            let measure = if is_measured { mode::MEASURE } else { 0 };
            memory.set_mode(site, |old| {
                if kinds.is_empty() { 0 } else { mode::CHECK | measure | old & mode::SCREEN }
            });
        }
    }

    /// Has signed sums and products report each peak of at least this `height`. From 1 on, no rise is too small.
    pub(crate) fn report_peaks_from(&mut self, height: u32) {
        (self.least_peak, self.armed) = (Some(height), 0);
        self.server.memory.control.exact_peaks.set((height == 1).into());
        self.float_guards.clear();
        self.arm_new_sites();
    }

    /// Has every armed guard gauged from now on.
    pub(crate) fn gauge_guards(&mut self) {
        (self.is_gauging, self.armed) = (true, 0);
        self.server.memory.control.is_gauging.set(1);
        self.float_guards.clear();
        self.arm_new_sites();
    }

    /// Has these `sites` gauged too, or no longer.
    pub(crate) fn gauge_sites(&self, sites: &[SiteId], on: bool) {
        let memory = &self.server.memory;
        memory.control.is_gauging.set((on || self.is_gauging).into());
        for &site in sites {
            memory.set_mode(site, |old| if on { old | mode::MEASURE } else { old & !mode::MEASURE });
        }
    }

    /// The range of each gauged site in the last run.
    pub(crate) fn ranges(&self) -> Vec<SiteRange> {
        let records = self.server.records().filter(|record| record.kind == Record::RANGE);
        records
            .map(|Record { at, operands, .. }| (at.site, [operands[0] as i128, operands[1] as i128]))
            .collect()
    }

    /// The calls under way at `site` when the last run ended there, innermost first.
    pub(crate) fn stack_from(&mut self, site: SiteId) -> Vec<Place> {
        let callers =
            self.symbols.stack(&self.server).0.into_iter().skip(1).filter(|caller| caller.line != 0);
        [self.program().place(site)].into_iter().chain(callers).collect()
    }

    /// Declares that the harness keeps no state between runs, so that stopping one needs no new process.
    pub(crate) fn assume_stateless(&mut self) {
        self.is_stateless = true;
        self.server.memory.control.may_abandon.set(1);
    }

    /// Stops later runs once they have spent this much fuel.
    pub(crate) fn limit_fuel(&mut self, fuel: u64) {
        self.fuel_limit = fuel;
        self.server.memory.control.fuel_limit.set(fuel);
    }

    /// As [`Execute::load`], for inputs of any type.
    pub(crate) fn load_batch(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<usize> {
        if !self.server.memory.is_intact() || self.commands >= COMMANDS_PER_RENEWAL {
            self.renew()?;
        }
        self.loaded = self.server.load(inputs)?;
        if !self.watches.is_empty() {
            self.server.memory.reached[..self.loaded].iter().for_each(|bits| bits.set(0));
        }
        Ok(self.loaded)
    }

    /// Starts the server anew, with every guard armed, every screen in place, and no coverage seen.
    fn renew(&mut self) -> Result<()> {
        self.server.renew()?;
        self.server.memory.control.exact_peaks.set((self.least_peak == Some(1)).into());
        self.server.memory.control.is_gauging.set(self.is_gauging.into());
        (self.armed, self.commands) = (0, 0);
        self.float_guards.clear();
        self.arm_new_sites();
        self.screened.clone().into_iter().for_each(|site| self.screen(site));
        self.watch(&self.watches.clone());
        self.limit_fuel(self.fuel_limit);
        self.server.memory.control.may_abandon.set(self.is_stateless.into());
        Ok(())
    }

    /// Arms again the guards that the last run fired.
    pub(crate) fn rearm_fired(&self) {
        for GuardEvent { guard, .. } in self.events().filter(|event| event.fired) {
            self.set_armed(guard.site, self.armed(guard.site) | Kinds::of(guard.kind));
        }
    }

    /// The guard events of the last run, in order.
    pub(crate) fn events(&self) -> impl Iterator<Item = GuardEvent> {
        self.server.records().filter_map(|record| {
            let (site, guarded) = (record.at.site, self.checks.at(self.program().site(record.at.site)));
            let kind = *Kind::ALL.get(usize::from(record.kind & !Record::CLOSER))?;
            let (guard, fired) = (GuardId { site, kind }, record.kind & Record::CLOSER == 0);
            guarded.has(kind).then_some(GuardEvent { guard, fired, operands: record.operands })
        })
    }

    fn run_from(&mut self, first: usize, may_be_ordinary: bool) -> Result<Stop> {
        let map_len = self.program().map_len();
        if self.dirty {
            self.server.memory.coverage.get_mut(map_len).fill(0);
        }
        self.commands += 1;
        let ending = self.server.run(first)?;
        let control = &self.server.memory.control;
        let index = (control.current.get() as usize).clamp(first, self.loaded - 1);
        let [fuel, earlier_fuel] = [&control.fuel_spent, &control.fuel_earlier]
            .map(|fuel| if matches!(ending, Ending::Lost | Ending::Cancelled) { 0 } else { fuel.get() });
        let is_ordinary =
            may_be_ordinary && ending == Ending::Finished && self.server.memory.clear_if_ordinary(map_len);
        self.dirty = !is_ordinary;
        let control = &self.server.memory.control;
        let is_rejected = ending == Ending::Finished && control.is_rejected.get() != 0;
        if self.commands == 1
            && self.server.is_harness()
            && ending != Ending::Lost
            && control.has_mutator.get() != 0
        {
            self.server.target.has_mutator.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        if !is_ordinary && self.server.found_modules()? {
            self.rearm_fired();
            self.arm_new_sites();
            self.watch(&self.watches.clone());
            return self.run_from(index, may_be_ordinary);
        }
        Ok(Stop { index, ending, is_ordinary, is_rejected, fuel, earlier_fuel })
    }

    /// The coverage map of the last run.
    pub(crate) fn coverage(&self) -> &[u8] {
        self.server.memory.coverage.get(self.program().map_len())
    }
}

impl Observe for Executor {
    fn program(&self) -> &Arc<Program> {
        &self.server.program
    }

    fn is_persistent(&self) -> bool {
        self.server.is_harness()
    }

    fn observe(&self, stop: Stop) -> Observation {
        let (memory, map) = (&self.server.memory, self.coverage());
        let crash = matches!(stop.ending, Ending::Signalled(_)).then(|| Crash {
            hash: memory.control.crash_hash.get(),
            edges: (coverage::CONTEXT_BYTES..map.len()).filter(|&index| map[index] != 0).collect(),
        });
        Observation { events: self.events().collect(), crash, is_intact: memory.is_intact() }
    }

    fn faults(&mut self, stop: Stop) -> Vec<Fault> {
        let events = self.events().collect();
        diagnosis::faults(&self.server, &mut self.symbols, events, stop)
    }

    fn live_blocks(&self) -> Option<u32> {
        Some(self.server.memory.control.live_blocks.get()).filter(|&hash| hash != 0)
    }
}

impl Execute for Executor {
    fn refresh(&mut self) {
        if self.server.target.as_ref().program().site_count() != self.armed {
            self.server.place_modules();
            self.arm_new_sites();
        }
    }

    fn is_armed(&self, GuardId { site, kind }: GuardId) -> bool {
        site < self.program().site_count() && self.armed(site).has(kind)
    }

    fn arm(&mut self, site: SiteId, kinds: Kinds) {
        if site < self.program().site_count() {
            self.set_armed(site, self.armed(site) | kinds);
        }
    }

    fn measure(&mut self, on: bool) {
        if std::mem::replace(&mut self.is_measuring, on) != on {
            self.float_guards.iter().for_each(|&site| self.set_armed(site, self.armed(site)));
        }
    }

    fn report_peaks(&mut self) {
        self.report_peaks_from(peak::LEAST_HEIGHT);
    }

    fn screen(&mut self, site: SiteId) {
        self.screened.insert(site);
        self.server.memory.set_mode(site, |old| old | mode::SCREEN);
    }

    fn watch(&mut self, watches: &[Execution]) {
        let memory = &self.server.memory;
        for old in self.watches.drain(..) {
            memory.set_mode(old.site, |modes| modes & !mode::WATCH);
        }
        self.watches.extend(watches.iter().take(MAX_WATCHES));
        memory.watches.iter().zip(&self.watches).for_each(|(slot, &watch)| slot.set(watch));
        memory.control.watch_len.set(self.watches.len() as u32);
    }

    fn run_recording(&mut self, sites: &[SiteId]) -> Result<(Stop, Vec<Record>)> {
        let memory = &self.server.memory;
        for &site in sites {
            memory.visits[site as usize].set(0);
            memory.set_mode(site, |old| old | mode::RECORD);
        }
        let stop = self.run(0)?;
        sites.iter().for_each(|&site| self.server.memory.set_mode(site, |old| old & !mode::RECORD));
        let mut counts = rustc_hash::FxHashMap::default();
        let number = |mut record: Record| {
            let count = counts.entry(record.at).or_insert(0);
            (record.at.occurrence, record.kind) = (std::mem::replace(count, *count + 1), 0);
            record
        };
        Ok((stop, self.server.records().filter(|record| record.kind == Record::VISIT).map(number).collect()))
    }

    fn limit(&mut self, fuel: u64, soft_timeout: SoftTimeout) {
        self.limit_fuel(fuel);
        self.server.soft_timeout = soft_timeout;
    }

    fn load(&mut self, inputs: &[Vec<u8>]) -> Result<usize> {
        self.load_batch(inputs)
    }

    fn run(&mut self, first: usize) -> Result<Stop> {
        self.run_from(first, true)
    }

    fn run_alone(&mut self) -> Result<Stop> {
        self.run_from(0, false)
    }

    fn hits(&self) -> Vec<(usize, u8)> {
        coverage::hits(self.coverage()).collect()
    }

    fn read_watches(&self, index: usize, readings: &mut Vec<Option<Operands>>) {
        let memory = &self.server.memory;
        let reached = memory.reached[index].get();
        let reading = |watch: usize| (reached >> watch & 1 == 1).then(|| memory.readings[index][watch].get());
        readings.extend((0..self.watches.len()).map(reading));
    }

    fn take_new_coverage(&mut self) -> Vec<(usize, u8)> {
        let (len, memory, mut all) = (self.program().map_len(), &mut *self.server.memory, Vec::new());
        let seen = memory.seen.get_mut(len);
        for (index, bits) in coverage::hits(memory.coverage.get(len)) {
            let new = bits & !seen[index];
            if new != 0 {
                seen[index] |= new;
                all.push((index, new));
            }
        }
        all
    }
}
