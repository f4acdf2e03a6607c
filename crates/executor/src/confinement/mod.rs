//! Confining a program and all that it starts. It sees the real files and changes none, reaches no network, and signals
//! no process outside itself.
//!
//! ```text
//! files     namespaces: a read-only view with overlays ─► writes succeed, and are undone after the run
//!           or Landlock                                ─► writes fail, except in the run's own folders
//! the rest  a seccomp filter ─► the monitor in this process ─► allows the call, or refuses and names it
//! ```
//!
//! This guards against what a program does by accident on a searched input. It is no defence against a hostile one.

mod calls;
mod entering;
mod files;
mod i386;
mod landlocking;
mod means;
mod monitor;
mod overlays;
mod peers;
mod pretending;
mod processes;
mod refusal;
mod rights;
mod sockets;
mod undo;
mod users;
mod view;

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::unistd::Pid;

pub use self::means::Means;
pub(crate) use self::monitor::{Incidents, Monitor};
pub use self::peers::confine_peer;
pub(crate) use self::processes::belongs_to;
pub(crate) use self::refusal::Refusals;
pub use self::refusal::{Refusal, untold_refusals};
pub use self::rights::Rights;
pub(crate) use self::undo::{Undo, remove};

use self::entering::Entry;
use self::files::Territory;
use self::overlays::Overlays;
use self::view::View;
use crate::scratch::Scratch;

/// The devices that any run may read and write.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// How closely the monitor follows a program's calls on files. Each call that it sees costs some microseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scrutiny {
    /// It sees only what confining needs.
    Least,
    /// It sees every write, and so names each that is refused.
    Writes,
    /// A refused call does nothing and seems to succeed. That tells whether the refusal has caused a crash.
    Pretence,
}

/// What a program is given to run in.
pub(crate) struct Quarters<'a> {
    /// A file or folder in a scratch folder. The program may write in that folder, and all but this is removed after a run.
    pub(crate) input: &'a Path,
    pub(crate) scrutiny: Scrutiny,
    /// The program's standard error is the user's, which it may open again as `/dev/stderr`.
    pub(crate) shows_errors: bool,
    pub(crate) refusals: Arc<Refusals>,
}

/// The confinement of one started program.
pub(crate) struct Enclosure {
    /// `None` if the program is unconfined.
    pub(crate) monitor: Option<Monitor>,
    /// What the monitor saw as the program started, which bears on each run.
    at_start: Incidents,
    undo: Undo,
    /// The program's mount namespace, which would otherwise fall apart as soon as the program ends.
    _mounts: Option<OwnedFd>,
    /// The program's `TMPDIR`, if it may not write in the real one.
    _temporary: Option<Scratch>,
}

impl Enclosure {
    /// Has `spawn` start `command` in an enclosure. What `spawn` adds to the child's preparation is confined already.
    pub(crate) fn start(
        mut command: Command,
        quarters: Quarters<'_>,
        spawn: impl FnOnce(Command) -> Result<Child>,
    ) -> Result<(Child, Enclosure)> {
        let means = Means::in_force()?;
        Enclosure::start_by(means, &mut command, quarters)?.finish(spawn(command)?)
    }

    fn start_by<'a>(means: Means, command: &mut Command, quarters: Quarters<'a>) -> Result<Starting<'a>> {
        let here = std::env::current_dir().context("the current folder is gone; change to another")?;
        let here = here.join(command.get_current_dir().unwrap_or(Path::new("")));
        let mut real = Rights::granted().writable.clone();
        let words = Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()));
        let overlays = match means {
            Means::Namespaces => Overlays::for_program(&here, &words, &real)?,
            _ => Overlays::default(),
        };
        let usual = std::env::temp_dir().canonicalize().unwrap_or_default();
        let has_temporary = means == Means::Nothing
            || real.iter().chain(&overlays.roots).any(|folder| usual.starts_with(folder));
        let temporary = (!has_temporary).then(Scratch::roomy).transpose()?;
        if let Some(temporary) = &temporary {
            command.env("TMPDIR", temporary.path());
        }

        let scratch = quarters.input.parent().context("the input is in no folder")?;
        let mut undo = Undo::default();
        undo.add_scratch(scratch, quarters.input.file_name())?;
        real.push(scratch.canonicalize()?);
        if let Some(temporary) = &temporary {
            undo.add_scratch(temporary.path(), None)?;
            real.push(temporary.path().canonicalize()?);
        }
        let entry = match means {
            Means::Nothing => None,
            _ => {
                let view = (means == Means::Namespaces).then(|| View::plan(&overlays, &real, scratch, &here));
                let ruleset =
                    (means == Means::Landlock).then(|| landlocking::ruleset(&real, quarters.shows_errors));
                let filter = calls::filter(means, quarters.scrutiny)?;
                let (entry, mut enter) = Entry::new(view.transpose()?, ruleset.transpose()?, filter)?;
                // SAFETY: entering makes only system calls, and neither allocates nor locks.
                unsafe { command.pre_exec(move || enter.run()) };
                Some(entry)
            }
        };
        let enclosure = Enclosure {
            monitor: None,
            at_start: Incidents::default(),
            undo,
            _mounts: None,
            _temporary: temporary,
        };
        Ok(Starting { entry, enclosure, overlays: overlays.roots, real, quarters })
    }

    /// Has all that the program has written so far stay, as the state in which each run begins.
    pub(crate) fn keep_changes(&mut self) {
        self.undo.keep_changes();
        self.at_start = self.monitor.as_ref().map(|monitor| monitor.incidents.clone()).unwrap_or_default();
        // The shell of a wrapper script meets these, and they explain no crash of the program that it then starts.
        self.at_start.refusal.take_if(|refusal| refusal.is_routine());
        self.take_incidents();
    }

    /// What the monitor has seen since the last call, together with what it saw as the program started.
    pub(crate) fn take_incidents(&mut self) -> Incidents {
        let taken = |monitor: &mut Monitor| std::mem::replace(&mut monitor.incidents, self.at_start.clone());
        self.monitor.as_mut().map(taken).unwrap_or_default()
    }

    /// Undoes what runs have written. Gives `false` if the program must be started anew instead.
    pub(crate) fn undo_changes(&mut self) -> bool {
        self.undo.undo()
    }
}

/// An enclosure whose program is about to start.
struct Starting<'a> {
    entry: Option<Entry>,
    enclosure: Enclosure,
    overlays: Vec<PathBuf>,
    real: Vec<PathBuf>,
    quarters: Quarters<'a>,
}

impl Starting<'_> {
    /// Takes over what `child` has handed back as it entered.
    fn finish(self, mut child: Child) -> Result<(Child, Enclosure)> {
        let leader = Pid::from_raw(child.id() as i32);
        match self.take_over(leader) {
            Ok(enclosure) => Ok((child, enclosure)),
            Err(error) => {
                child.kill().and_then(|()| child.wait()).ok();
                Err(error.context("cannot watch a confined program; raise `ulimit -n`"))
            }
        }
    }

    fn take_over(self, leader: Pid) -> Result<Enclosure> {
        let Starting { entry, mut enclosure, overlays, real, quarters } = self;
        let Some(entry) = entry else { return Ok(enclosure) };
        let entered = entry.receive()?;
        let is_mounted = |(index, root)| (entered.mounted >> index & 1 == 1).then_some(root);
        let overlaid = Vec::from_iter(overlays.into_iter().enumerate().filter_map(is_mounted));
        if let Some((upper, mounts)) = entered.view {
            enclosure._mounts = Some(mounts);
            overlaid.iter().try_for_each(|root| enclosure.undo.add_overlay(&upper, &entered.root, root))?;
        }
        let territory = Territory { root: entered.root, real, overlaid };
        enclosure.monitor =
            Some(Monitor::new(entered.listener, leader, territory, quarters.scrutiny, quarters.refusals));
        Ok(enclosure)
    }
}
