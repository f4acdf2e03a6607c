//! Guard profiles: which guards an input reaches, which it fires, and how near it comes to the others.

use std::sync::Arc;

use anyhow::Result;
use brink_protocol::coverage;
use brink_protocol::shared::mode;

use crate::executor::Executor;
use crate::fault::Fault;
use crate::interface::{Cancel, Execute, Observe, Profile};
use crate::observation::{Ending, GuardProfile, Observation, Stop};
use crate::program::{Program, SiteId};
use crate::target::Target;

/// A fork server of the fast program in which every guard is armed for every run.
pub struct Profiler {
    executor: Executor,
    guards: Vec<SiteId>,
    /// The sites below this have been looked at for guards.
    known: SiteId,
}

impl Profiler {
    /// Starts `target`, to look at the guards of the kinds that it checks.
    pub fn start(target: Arc<Target>) -> Result<Profiler> {
        let mut executor = Executor::start(target.clone(), target.setup.checks)?;
        executor.server.ends_with = Cancel::All;
        // The first executions of a loop's counter are the furthest from its overflow.
        executor.report_peaks_from(1);
        Ok(Profiler { executor, guards: Vec::new(), known: 0 })
    }
}

impl Observe for Profiler {
    fn program(&self) -> &Arc<Program> {
        self.executor.program()
    }

    fn is_persistent(&self) -> bool {
        self.executor.is_persistent()
    }

    fn observe(&self, stop: Stop) -> Observation {
        self.executor.observe(stop)
    }

    fn faults(&mut self, stop: Stop) -> Vec<Fault> {
        self.executor.faults(stop)
    }
}

impl Profile for Profiler {
    fn profile(&mut self, input: &[u8], fuel: u64) -> Result<GuardProfile> {
        self.executor.refresh();
        self.executor.limit_fuel(fuel);
        self.executor.load_batch(&[input])?;
        let (program, checks) = (self.program().clone(), self.executor.server.target.setup.checks);
        let kinds = |site: SiteId| checks.at(program.site(site));
        self.guards.extend((self.known..program.site_count()).filter(|&site| !kinds(site).is_empty()));
        self.known = program.site_count();
        let memory = &self.executor.server.memory;
        for site in self.guards.iter().filter(|&&site| {
            memory.visits[site as usize].get() != 0
                || memory.modes[site as usize].get() != mode::CHECK | mode::SAMPLE
        }) {
            memory.visits[*site as usize].set(0);
            memory.wanted[*site as usize].set(kinds(*site));
            memory.set_mode(*site, |_| mode::CHECK | mode::SAMPLE);
        }
        // This executor has seen no coverage, so no run is ordinary, and the map stays for the hash.
        let stop = self.executor.run(0)?;
        let memory = &self.executor.server.memory;
        let covered = |hash: u64, (index, bits): (usize, u8)| {
            (hash.rotate_left(23) ^ (index as u64) << 8 ^ u64::from(bits)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let was_visited = |site: &SiteId| memory.is_intact() && memory.visits[*site as usize].get() != 0;
        Ok(GuardProfile {
            trace: coverage::hits(self.executor.coverage()).fold(0, covered),
            reached: self.guards.iter().copied().filter(was_visited).collect(),
            events: self.executor.events().collect(),
            stop,
        })
    }

    fn repeat(&mut self, input: &[u8], fuel: u64) -> Result<(GuardProfile, Vec<(usize, bool)>)> {
        let first = self.executor.coverage().to_vec();
        let profile = self.profile(input, fuel)?;
        let second = self.executor.coverage();
        let edges = (coverage::CONTEXT_BYTES..first.len())
            .filter(|&index| profile.stop.ending == Ending::Finished && first[index] | second[index] != 0)
            .map(|index| {
                (index, coverage::features(index, first[index]) != coverage::features(index, second[index]))
            })
            .collect();
        Ok((profile, edges))
    }
}
