//! The executor's traits, implemented for the mock's [program](super::program) with no process.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Place, Recipe, Setup};
use brink_executor::*;
use brink_protocol::follow::{Role, Use, Wrongness};
use brink_protocol::guard::gauge;
use brink_protocol::shared::{Execution, Record};
use brink_protocol::{Kind, Kinds, Operands};
use rustc_hash::FxHashSet;

use super::program::{self, ALLOCATES, ALLOCATION, CRASHES, LOOP, LOOPS, PRODUCT, Run};

const GUARD: GuardId = GuardId { site: PRODUCT, kind: Kind::SignedOverflow };

pub(super) struct MockTarget;

impl Launch for MockTarget {
    fn program(&self) -> Arc<Program> {
        Arc::new(program::sites())
    }
    fn images(&self) -> Vec<PathBuf> {
        Vec::new()
    }
    fn cancel(&self, _: Cancel) {}
    fn has_cancelled(&self, _: Cancel) -> bool {
        false
    }
    fn executor(&self) -> Result<Box<dyn Execute>> {
        Ok(MockProcess::start())
    }
    fn replayer(&self, _: &Setup) -> Result<Box<dyn Replay>> {
        Ok(MockProcess::start())
    }
    fn profiler(&self) -> Result<Box<dyn Profile>> {
        Ok(MockProcess::start())
    }
    fn gauger(&self) -> Result<Box<dyn Gauge>> {
        Ok(MockProcess::start())
    }
    fn twin(&self) -> Result<Box<dyn Follow>> {
        Ok(MockProcess::start())
    }
    fn mutator(&self) -> Result<Option<Box<dyn Mutate>>> {
        Ok(None)
    }
}

/// Any of the fork servers.
#[derive(Default)]
struct MockProcess {
    program: Arc<Program>,
    input: Vec<u8>,
    fuel: u64,
    watches: Vec<Execution>,
    is_disarmed: bool,
    seen: FxHashSet<usize>,
    last: Run,
    events: Vec<GuardEvent>,
}

impl MockProcess {
    fn start() -> Box<MockProcess> {
        Box::new(MockProcess { program: MockTarget.program(), ..MockProcess::default() })
    }

    fn execute(&mut self, input: &[u8], fuel: u64, is_replay: bool) -> Stop {
        self.last = program::run(input, is_replay);
        let fires =
            |site, operands: &Operands| self.program.site(site).op.fired(operands) == Some(GUARD.kind);
        let firings = self
            .last
            .executions
            .iter()
            .filter(|(site, operands, _)| !self.is_disarmed && fires(*site, operands));
        self.events =
            firings.map(|&(_, operands, _)| GuardEvent { guard: GUARD, fired: true, operands }).collect();
        let ending = match self.last.mode {
            CRASHES => Ending::Signalled(6),
            LOOPS if fuel == u64::MAX => Ending::TimedOut,
            LOOPS => Ending::OutOfFuel(Some(LOOP)),
            _ => Ending::Finished,
        };
        let is_known = self.events.is_empty() && self.last.edges.iter().all(|edge| self.seen.contains(edge));
        Stop {
            is_rejected: false,
            index: 0,
            ending,
            is_ordinary: is_known && ending == Ending::Finished,
            fuel: 0,
            earlier_fuel: 0,
        }
    }

    fn records(&mut self, input: &[u8], colours: &[u8]) -> Vec<Record> {
        self.last = program::run(input, false);
        let record = |(site, operands, bytes): &(SiteId, Operands, std::ops::Range<usize>)| Record {
            at: Execution { site: *site, ..Execution::default() },
            labels: [colours[bytes.clone()].iter().fold(0, |all, colour| all | colour), 0],
            operands: *operands,
            ..Record::default()
        };
        self.last.executions.iter().map(record).collect()
    }
}

impl Observe for MockProcess {
    fn program(&self) -> &Arc<Program> {
        &self.program
    }
    fn is_persistent(&self) -> bool {
        false
    }
    fn observe(&self, stop: Stop) -> Observation {
        let crash = matches!(stop.ending, Ending::Signalled(_))
            .then(|| Crash { hash: 1, edges: self.last.edges.clone() });
        Observation { events: self.events.clone(), crash, is_intact: true }
    }
    fn faults(&mut self, stop: Stop) -> Vec<Fault> {
        let end = match stop.ending {
            Ending::Signalled(_) => {
                Some(Fault { signal: Some("SIGABRT".into()), ..Fault::new(Kind::Crash, Place::default()) })
            }
            Ending::TimedOut => Some(Fault::new(Kind::Hang, self.program.place(LOOP))),
            _ => None,
        };
        self.events
            .iter()
            .map(|event| Fault::at_guard(GUARD, event.operands, &self.program))
            .chain(end)
            .collect()
    }
}

impl Execute for MockProcess {
    fn refresh(&mut self) {}
    fn is_armed(&self, _: GuardId) -> bool {
        !self.is_disarmed
    }
    fn arm(&mut self, _: SiteId, _: Kinds) {
        self.is_disarmed = false;
    }
    fn measure(&mut self, _: bool) {}
    fn report_peaks(&mut self) {}
    fn screen(&mut self, _: SiteId) {}
    fn watch(&mut self, watches: &[Execution]) {
        self.watches = watches.to_vec();
    }
    fn run_recording(&mut self, sites: &[SiteId]) -> Result<(Stop, Vec<Record>)> {
        let (stop, input) = (self.run(0)?, self.input.clone());
        let records = self.records(&input, &vec![0; input.len()]);
        Ok((stop, records.into_iter().filter(|record| sites.contains(&record.at.site)).collect()))
    }
    fn limit(&mut self, fuel: u64, _: SoftTimeout) {
        self.fuel = fuel;
    }
    fn load(&mut self, inputs: &[Vec<u8>]) -> Result<usize> {
        self.input.clone_from(&inputs[0]);
        Ok(1)
    }
    fn run(&mut self, _: usize) -> Result<Stop> {
        let stop = self.execute(&self.input.clone(), self.fuel, false);
        self.is_disarmed |= !self.events.is_empty();
        Ok(stop)
    }
    fn run_alone(&mut self) -> Result<Stop> {
        Ok(Stop { is_ordinary: false, ..self.run(0)? })
    }
    fn hits(&self) -> Vec<(usize, u8)> {
        self.last.edges.iter().map(|&edge| (edge, 1)).collect()
    }
    fn read_watches(&self, _: usize, readings: &mut Vec<Option<Operands>>) {
        let reading =
            |watch: &Execution| self.last.executions.iter().find(|it| it.0 == watch.site).map(|it| it.1);
        readings.extend(self.watches.iter().map(reading));
    }
    fn take_new_coverage(&mut self) -> Vec<(usize, u8)> {
        self.last.edges.iter().filter(|&&edge| self.seen.insert(edge)).map(|&edge| (edge, 1)).collect()
    }
}

impl Replay for MockProcess {
    fn replay(&mut self, input: &[u8], fuel: u64) -> Result<Replayed> {
        let stop = self.execute(input, fuel, true);
        Ok(Replayed {
            faults: self.faults(stop),
            ending: stop.ending,
            has_read_input: true,
            refusal: None,
            excused: None,
            has_survivors: false,
        })
    }
    fn run_large(&mut self, _: &[u8], _: &Recipe, _: LargeTerms) -> Result<LargeRun> {
        Ok(LargeRun::unstarted(Ending::Starved(Shortage::Memory)))
    }
    fn stack_at(&mut self, _: &[u8], guard: GuardId) -> Result<Vec<Place>> {
        Ok(vec![self.program.place(guard.site), Place { function: "main".into(), ..Place::default() }])
    }
}

impl Gauge for MockProcess {
    fn gauge(&mut self, input: &[u8], fuel: u64, _: bool) -> Result<Gauged> {
        let stop = self.execute(input, fuel, false);
        let range = |(site, operands, _): &(SiteId, Operands, _)| {
            Some((
                *site,
                [gauge::value(self.program.site(*site).op, operands).filter(|_| *site == PRODUCT)?; 2],
            ))
        };
        let edges = self.last.edges.iter().map(|&edge| (edge, 1)).collect();
        Ok(Gauged {
            ranges: self.last.executions.iter().filter_map(range).collect(),
            edges,
            stop,
            lacked_memory: false,
        })
    }
    fn stack_at(&mut self, _: &[u8], _: u64, site: SiteId) -> Result<Vec<Place>> {
        Ok(vec![self.program.place(site)])
    }
}

impl Profile for MockProcess {
    fn profile(&mut self, input: &[u8], fuel: u64) -> Result<GuardProfile> {
        let stop = self.execute(input, fuel, false);
        let reached = self.last.executions.iter().map(|it| it.0).filter(|&site| site == PRODUCT).collect();
        Ok(GuardProfile {
            trace: self.last.edges.iter().sum::<usize>() as u64,
            reached,
            events: self.events.clone(),
            stop,
        })
    }
    fn repeat(&mut self, input: &[u8], fuel: u64) -> Result<(GuardProfile, Vec<(usize, bool)>)> {
        Ok((self.profile(input, fuel)?, self.last.edges.iter().map(|&edge| (edge, false)).collect()))
    }
}

impl Tracer for MockProcess {
    fn trace(&mut self, input: &[u8], labelling: Labelling<'_>, each: &mut dyn FnMut(Record)) -> Result<()> {
        self.records(input, labelling.colours)
            .into_iter()
            .filter(|record| record.labels != [0; 2])
            .for_each(each);
        Ok(())
    }
}

impl Follow for MockProcess {
    fn record_errors(&mut self, _: bool) {}
    fn outlast_search(&mut self, _: bool) {}
    fn follow(&mut self, input: &[u8], _: GuardId, _: bool, _: u8) -> Result<FollowedRun> {
        let mut records = self.records(input, &vec![0; input.len()]);
        records.extend((self.last.mode == ALLOCATES).then(|| Record {
            at: Execution { site: ALLOCATION, ..Execution::default() },
            kind: Record::USE,
            operands: Use { role: Role::Size, form: Wrongness::Wrong, via: None, overrun: None }.pack(),
            ..Record::default()
        }));
        Ok(FollowedRun { records, is_cut_short: false, has_crashed: self.last.mode == CRASHES })
    }
    fn causes(&mut self, input: &[u8], guards: &[GuardId], horizon: u8) -> Result<FollowedRun> {
        self.follow(input, guards[0], false, horizon)
    }
    fn judge_accuracy(&mut self, _: &[u8]) -> Result<brink_accuracy::Judgement> {
        unreachable!("the mock has no floats")
    }
    fn has_read_input(&self) -> bool {
        true
    }
    fn explain_no_taint(&mut self, _: &[u8], _: Ending) -> Result<String> {
        unreachable!("the mock always reads its input")
    }
    fn take_lost_records(&mut self) -> usize {
        0
    }
}
