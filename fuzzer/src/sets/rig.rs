//! The fast program and the twin with no campaign around them. Nothing that a run does is kept.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::Setup;
use brink_executor::{Execute, Executor, Launch, Observe, Program, SoftTimeout, Target};
use brink_protocol::shared::Execution;
use brink_protocol::{Checks, Operands};

use crate::options::Options;
use crate::taint::CountedTwin;
use crate::target_profile::TargetProfile;
use crate::tuning::fuel_to_repeat;

pub(super) struct Rig {
    executor: Box<dyn Execute>,
    pub(super) twin: CountedTwin,
    pub(super) profile: TargetProfile,
}

impl Rig {
    pub(super) fn open(setup: &Setup) -> Result<Rig> {
        let target = Arc::new(Target::open(setup)?);
        let is_harness = Executor::start(target.clone(), Checks::NONE)?.is_persistent();
        Rig::start(&target, TargetProfile::of(&Options::new(setup.clone(), Default::default()), is_harness))
    }

    pub(super) fn start(target: &dyn Launch, profile: TargetProfile) -> Result<Rig> {
        let executor = target.executor()?;
        Ok(Rig { executor, twin: CountedTwin::new(target.twin()?), profile })
    }

    /// The sites that are known so far.
    pub(super) fn program(&mut self) -> Arc<Program> {
        self.executor.refresh();
        self.executor.program().clone()
    }

    /// Runs `input` to its end, which also loads its libraries. Later runs may spend twice its fuel.
    pub(super) fn calibrate(&mut self, input: &[u8]) -> Result<()> {
        self.executor.watch(&[]);
        self.executor.limit(u64::MAX, SoftTimeout::NONE);
        let fuel = self.run(&[input.to_vec()], &mut Vec::new())?;
        self.executor.limit(fuel_to_repeat(fuel).max(self.profile.least_fuel), SoftTimeout::NONE);
        Ok(())
    }

    pub(super) fn watch(&mut self, watches: &[Execution]) {
        self.executor.watch(watches);
    }

    /// Runs `inputs`, and appends the operands of each watch in each run. Gives the fuel of the last run.
    pub(super) fn run(
        &mut self,
        mut inputs: &[Vec<u8>],
        readings: &mut Vec<Option<Operands>>,
    ) -> Result<u64> {
        let mut fuel = 0;
        while !inputs.is_empty() {
            self.executor.load(inputs)?;
            let stop = self.executor.run(0)?;
            (0..=stop.index).for_each(|index| self.executor.read_watches(index, readings));
            if !stop.is_ordinary {
                // Coverage that counts as seen stops no later batch.
                self.executor.take_new_coverage();
            }
            (inputs, fuel) = (&inputs[stop.index + 1..], stop.fuel);
        }
        Ok(fuel)
    }
}
