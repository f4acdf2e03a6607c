//! Gauging a run: how high each guard's values rise, and how near each comparison comes to turning.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::Place;
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_protocol::guard::gauge;
use brink_protocol::shared::{Execution, Record};

use crate::executor::Executor;
use crate::fault::Fault;
use crate::interface::{Cancel, Execute, Gauge, Observe};
use crate::observation::{Gauged, Observation, Stop};
use crate::program::{Program, SiteId};
use crate::target::Target;

/// A fork server of the fast program in which each guard is gauged until it fires.
pub struct Gauger(Executor);

impl Gauger {
    /// Starts `target`, to gauge the guards of the kinds that it checks.
    pub fn start(target: Arc<Target>) -> Result<Gauger> {
        let mut executor = Executor::start(target.clone(), target.setup.checks)?;
        executor.server.ends_with = Cancel::All;
        executor.gauge_guards();
        Ok(Gauger(executor))
    }
}

impl Observe for Gauger {
    fn program(&self) -> &Arc<Program> {
        self.0.program()
    }

    fn is_persistent(&self) -> bool {
        self.0.is_persistent()
    }

    fn observe(&self, stop: Stop) -> Observation {
        self.0.observe(stop)
    }

    fn faults(&mut self, stop: Stop) -> Vec<Fault> {
        self.0.faults(stop)
    }
}

impl Gauge for Gauger {
    fn gauge(&mut self, input: &[u8], fuel: u64, with_comparisons: bool) -> Result<Gauged> {
        let executor = &mut self.0;
        executor.refresh();
        executor.limit_fuel(fuel);
        executor.load_batch(&[input])?;
        let program = executor.program().clone();
        let sites = 0..if with_comparisons { program.site_count() } else { 0 };
        let comparisons = Vec::from_iter(sites.filter(|&site| gauge::is_comparison(program.site(site).op)));
        executor.gauge_sites(&comparisons, true);
        let stop = executor.run_alone()?;
        executor.gauge_sites(&comparisons, false);
        let (map, lacked_memory) = (executor.coverage(), executor.server.has_lacked_memory());
        let edges = executor.hits().into_iter().filter(|&(index, _)| index >= CONTEXT_BYTES);
        Ok(Gauged {
            ranges: executor.ranges(),
            edges: edges.map(|(index, _)| (index, map[index])).collect(),
            stop,
            lacked_memory,
        })
    }

    fn stack_at(&mut self, input: &[u8], fuel: u64, site: SiteId) -> Result<Vec<Place>> {
        // The guard must not end the run by firing, and nor must any other.
        let mut executor = Executor::start(self.0.server.target.clone(), brink_protocol::Checks::NONE)?;
        executor.server.ends_with = Cancel::All;
        executor.limit_fuel(fuel);
        executor.load_batch(&[input])?;
        executor.gauge_sites(&[site], true);
        executor.run_alone()?;
        let furthest = executor.server.records().find(|record| record.kind == Record::RANGE);
        executor.watch(&Vec::from_iter(furthest.map(|record| Execution { occurrence: 0, ..record.at })));
        executor.server.memory.control.wants_stack.set(1);
        executor.load_batch(&[input])?;
        executor.run_alone()?;
        Ok(executor.stack_from(site))
    }
}
