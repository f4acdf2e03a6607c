//! Running one input in a fresh process, and saying all that goes wrong.

use std::sync::Arc;

use anyhow::Result;
use brink_protocol::table::Site;
use brink_protocol::{Kind, Kinds, Operands};
use nix::sys::signal::Signal;

use crate::executor::Executor;
use crate::launch::Role;
use crate::program::{Place, SiteId};
use crate::server::Ending;
use crate::stack::Symbols;
use crate::target::Target;

/// A run that has spent this much fuel by the time limit is taken to hang in a loop, and not in a call.
const BUSY_FUEL: u64 = 1000;

/// One error of one run.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What went wrong.
    pub kind: Kind,
    /// Where. For a crash or hang it is empty if no source line is on the stack.
    pub place: Place,
    /// For a guard, its site's number, the site and the operands.
    pub guard: Option<(SiteId, Site, Operands)>,
    /// The signal that ended the run here, for a crash or a division that traps.
    pub signal: Option<String>,
    /// For a crash or hang, the calls under way, innermost first.
    pub stack: Vec<Place>,
}

/// A fork server of the fast program in which every guard stays armed.
pub struct Replayer {
    executor: Executor,
    checks: Kinds,
    symbols: Symbols,
    was_cut_short: bool,
}

impl Replayer {
    /// Starts `target`, to report errors of the kinds in `checks`.
    /// If it `is_shown`, its standard error is passed on, and it runs in the current folder.
    pub fn start(target: Arc<Target>, checks: Kinds, is_shown: bool) -> Result<Replayer> {
        let executor = Executor::with_role(target, checks, Role::Replay { is_shown })?;
        Ok(Replayer { executor, checks, symbols: Symbols::default(), was_cut_short: false })
    }

    /// The errors of a run on `input`, in order: the first of each kind at each place, then any crash or hang.
    pub fn replay(&mut self, input: &[u8]) -> Result<Vec<Fault>> {
        self.replay_within(input, u64::MAX)
    }

    /// Whether the last replay met its limit on fuel or time.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    /// The calls under way when `input` first makes the guard at `site` fire with `kind`, innermost first.
    pub fn stack_at(&mut self, input: &[u8], site: SiteId, kind: Kind) -> Result<Vec<Place>> {
        self.executor.load(&[input])?;
        let program = self.executor.program().clone();
        let arm_all = |kinds: &dyn Fn(SiteId) -> Kinds, executor: &Executor| {
            (0..program.site_count()).for_each(|other| executor.arm(other, kinds(other)))
        };
        arm_all(&|other| if other == site { Kinds::of(kind) } else { Kinds::NONE }, &self.executor);
        self.executor.server.memory.control.wants_stack.set(1);
        let ran = self.executor.run(0);
        self.executor.server.memory.control.wants_stack.set(0);
        arm_all(&|other| program.site(other).kinds & self.checks, &self.executor);
        let has_fired = ran?.ending == Ending::Finished && self.executor.notices().next().is_some();
        let callers = self.symbols.stack(&self.executor.server).into_iter().skip(1).filter(|_| has_fired);
        Ok([program.place(site)].into_iter().chain(callers).collect())
    }

    /// As [`replay`](Self::replay), but the run is cut short, with no error, once it has spent `fuel`.
    pub fn replay_within(&mut self, input: &[u8], fuel: u64) -> Result<Vec<Fault>> {
        self.executor.limit_fuel(fuel);
        self.executor.load(&[input])?;
        let stop = self.executor.run(0)?;
        self.executor.rearm_fired();
        self.was_cut_short = matches!(stop.ending, Ending::OutOfFuel(_) | Ending::TimedOut);
        let program = self.executor.program().clone();
        let mut faults: Vec<Fault> = Vec::new();
        for notice in self.executor.notices().filter(|notice| self.checks.has(notice.kind)) {
            let (site, place) = (program.site(notice.site), program.place(notice.site));
            let is_repeat = |known: &Fault| {
                (known.kind, &known.place.file.path, known.place.line, known.place.column)
                    == (notice.kind, &place.file.path, place.line, place.column)
            };
            if site.op.fired(&notice.operands) == Some(notice.kind) && !faults.iter().any(is_repeat) {
                let guard = Some((notice.site, site.clone(), notice.operands));
                faults.push(Fault { kind: notice.kind, place, guard, signal: None, stack: Vec::new() });
            }
        }

        let (kind, signal) = match stop.ending {
            Ending::Signalled(number) => (
                Kind::Crash,
                Some(
                    Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.to_string()),
                ),
            ),
            Ending::TimedOut => (Kind::Hang, None),
            _ => return Ok(faults),
        };
        let is_division =
            |fault: &&mut Fault| matches!(fault.kind, Kind::DivideByZero | Kind::DivisionOverflow);
        if let Some(division) =
            faults.last_mut().filter(is_division).filter(|_| signal.as_deref() == Some("SIGFPE"))
        {
            division.signal = signal;
            return Ok(faults);
        }
        let stack = self.symbols.stack(&self.executor.server);
        let last_loop = self.executor.server.memory.control.last_loop.get();
        let is_busy = kind == Kind::Hang && stop.fuel >= BUSY_FUEL && last_loop < program.site_count();
        let place =
            if is_busy { program.place(last_loop) } else { stack.first().cloned().unwrap_or_default() };
        faults.push(Fault { kind, place, guard: None, signal, stack });
        Ok(faults)
    }
}
