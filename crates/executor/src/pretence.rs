//! Telling whether a crash or hang is the doing of confinement.
//!
//! A program that is refused a write may crash on the error, or ignore it and crash on a real bug later. A second run, in
//! which what was refused seems to succeed, tells the two apart.

use std::sync::Arc;

use anyhow::Result;
use brink_protocol::Checks;

use crate::command::Purpose;
use crate::executor::Executor;
use crate::fault::Fault;
use crate::interface::{Execute, Observe};
use crate::observation::Excused;
use crate::target::Target;

/// A fork server in whose runs a refused call does nothing, and succeeds.
pub(crate) struct Pretence(Executor);

impl Pretence {
    /// Starts `target`. Its guards stay unarmed.
    pub(crate) fn start(target: Arc<Target>) -> Result<Pretence> {
        Executor::start_for(target, Checks::NONE, Purpose::Pretence).map(Pretence)
    }

    /// Runs `input`, which has ended in `fault` after a refusal. Gives `None` if the fault is the program's own: it
    /// recurs, and the run has had no way to tell the pretence from success.
    pub(crate) fn excuse(&mut self, input: &[u8], fault: &Fault) -> Result<Option<Excused>> {
        self.0.load_batch(&[input])?;
        let stop = self.0.run(0)?;
        // The clock stops a hang anywhere, and a crash with no line of its own is placed by a further run.
        let is_same = |seen: &Fault| match seen.signal.is_none() || seen.is_approximate {
            true => seen.signal == fault.signal,
            false => seen.id() == fault.id(),
        };
        let end = self.0.faults(stop).pop().filter(|last| last.firing.is_none());
        let is_own =
            end.as_ref().is_some_and(is_same) && !self.0.server.incidents.pretended.is_seen_through();
        Ok((!is_own).then(|| Excused { fault: fault.clone(), is_proven: end.is_none() }))
    }
}
