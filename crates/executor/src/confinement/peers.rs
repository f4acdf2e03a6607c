//! Confining another fuzzer, which starts its targets itself.
//!
//! Such a fuzzer signals its target around every run and shares System V memory with it. The monitor would slow that, and
//! make a comparison unfair, so the kernel alone confines it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};

use super::entering::drop_privileges;
use super::overlays::Overlays;
use super::view::View;
use super::{Means, Rights, landlocking};

/// Has `command` and all that it starts change no real file outside `folder` and the writable paths. With namespaces it
/// has no network either, and its other writes vanish when it ends.
pub fn confine_peer(command: &mut Command, folder: &Path) -> Result<()> {
    let here = std::env::current_dir().context("the current folder is gone; change to another")?;
    let folder = folder.canonicalize().with_context(|| format!("cannot find {}", folder.display()))?;
    let real = [&Rights::granted().writable[..], std::slice::from_ref(&folder)].concat();
    let (mut view, ruleset) = match Means::in_force()? {
        Means::Namespaces => {
            let overlays = Overlays::for_program(&here, &Vec::from_iter(command.get_args()), &real)?;
            (Some(View::plan(&overlays, &real, &folder, &here)?), landlocking::signals_alone())
        }
        Means::Landlock => {
            command.env("TMPDIR", &folder);
            (None, Some(landlocking::ruleset(&real, false)?))
        }
        Means::FilterAlone | Means::Nothing => return Ok(()),
    };
    let enter = move || {
        if let Some(view) = &mut view {
            view.enter()?;
            unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC)?;
        }
        drop_privileges()?;
        ruleset.as_ref().map_or(Ok(()), landlocking::enter)
    };
    // SAFETY: entering makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
    Ok(())
}
