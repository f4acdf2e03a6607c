//! A real target as the fuzzer starts it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::Setup;

use crate::confinement::Refusal;
use crate::executor::Executor;
use crate::gauger::Gauger;
use crate::interface::{Cancel, Execute, Follow, Gauge, Launch, Mutate, Profile, Replay};
use crate::mutator::Mutator;
use crate::profiler::Profiler;
use crate::program::Program;
use crate::replay::Replayer;
use crate::target::Target;
use crate::twin::Twin;

impl Launch for Arc<Target> {
    fn program(&self) -> Arc<Program> {
        Target::program(self)
    }

    fn images(&self) -> Vec<PathBuf> {
        Target::images(self)
    }

    fn cancel(&self, runs: Cancel) {
        Target::cancel(self, runs);
    }

    fn has_cancelled(&self, runs: Cancel) -> bool {
        Target::has_cancelled(self, runs)
    }

    fn take_refusals(&self) -> Vec<Refusal> {
        self.refusals.take()
    }

    fn executor(&self) -> Result<Box<dyn Execute>> {
        let mut executor = Executor::start(self.clone(), self.setup.checks)?;
        if self.is_stateless {
            executor.assume_stateless();
        }
        Ok(Box::new(executor))
    }

    fn replayer(&self, setup: &Setup) -> Result<Box<dyn Replay>> {
        let runs_alike = Setup { checks: self.setup.checks, ..setup.clone() } == self.setup;
        let target = if runs_alike { self.clone() } else { Arc::new(Target::open(setup)?) };
        Ok(Box::new(Replayer::start(target, setup.checks, false)?))
    }

    fn profiler(&self) -> Result<Box<dyn Profile>> {
        Ok(Box::new(Profiler::start(self.clone())?))
    }

    fn gauger(&self) -> Result<Box<dyn Gauge>> {
        Ok(Box::new(Gauger::start(self.clone())?))
    }

    fn twin(&self) -> Result<Box<dyn Follow>> {
        Ok(Box::new(Twin::start(self.clone())?))
    }

    fn mutator(&self) -> Result<Option<Box<dyn Mutate>>> {
        let start = || Ok(Box::new(Mutator::start(self.clone())?) as _);
        self.has_mutator.load(Relaxed).then(start).transpose()
    }
}
