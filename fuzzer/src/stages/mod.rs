//! The activities of a worker. Each is a [`Stage`], and [`run`] times them all.

pub(crate) mod accuracy;
mod control_runs;
pub(crate) mod custom;
pub(crate) mod examine;
pub(crate) mod gather;
pub(crate) mod grow;
pub(crate) mod import;
pub(crate) mod join;
pub(crate) mod model;
pub(crate) mod mutate;
pub(crate) mod probe;
pub(crate) mod profile;
pub(crate) mod settings;
pub(crate) mod solve;
pub(crate) mod swap;
pub(crate) mod trace;
pub(crate) mod trim;

use anyhow::Result;
use brink_scheduler::Activity;

use crate::meter::Work;
use crate::tools::Tools;

/// One activity of a worker. A stage holds just the shared state that it needs.
pub(crate) trait Stage {
    /// One piece of the stage's work.
    type Task;

    /// What the stage's work counts as.
    fn activity(&self) -> Activity;

    /// Claims the next task, if there is one and the stage is within its share of the work.
    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Self::Task>;

    /// Carries out `task`, and notes in it what [`finish`](Self::finish) must know.
    fn step(&mut self, tools: &mut Tools<'_>, task: &mut Self::Task) -> Result<()>;

    /// Draws the consequences of a task that has taken `work`. What this does is not charged to the stage.
    fn finish(&mut self, _tools: &mut Tools<'_>, _task: Self::Task, _work: Work) -> Result<()> {
        Ok(())
    }
}

/// Has `stage` do one task, and charges it for the work. Gives `false` if the stage is not ready.
pub(crate) fn run(stage: &mut impl Stage, tools: &mut Tools<'_>) -> Result<bool> {
    let Some(mut task) = stage.ready(tools) else { return Ok(false) };
    let start = tools.runner.meter.start();
    stage.step(tools, &mut task)?;
    let work = tools.runner.meter.charge_since(start, stage.activity());
    stage.finish(tools, task, work).map(|()| true)
}
