//! The Landlock rules under which a program reads all files, and writes only in the given places.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use nix::errno::Errno;
use nix::libc;

use super::DEVICES;

/// The rules for a program that may write beneath the paths in `real`, and to the user's standard error if it
/// `shows_errors`. An older kernel takes the rules that it knows, and the monitor sees to the others.
pub(super) fn ruleset(real: &[PathBuf], shows_errors: bool) -> Result<OwnedFd> {
    let writing = AccessFs::from_write(ABI::V5);
    let has_path =
        |path: &&Path| path.metadata().is_ok_and(|it| it.is_file() || it.file_type().is_char_device());
    let errors = shows_errors.then_some(Path::new("/dev/stderr")).filter(has_path);
    let paths = real.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new)).chain(errors);
    let ruleset = Ruleset::default().handle_access(writing)?.scope(Scope::Signal)?.create()?;
    Option::from(ruleset.add_rules(path_beneath_rules(paths, writing))?)
        .context("the kernel does not offer it")
}

/// The rules under which a program signals no process outside itself, if the kernel has them. That takes Linux 6.12.
pub(super) fn signals_alone() -> Option<OwnedFd> {
    Ruleset::default().scope(Scope::Signal).and_then(Ruleset::create).ok()?.into()
}

/// Puts this process and all that it starts under `ruleset`.
pub(super) fn enter(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: no memory is involved.
    let result = unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) };
    Ok(Errno::result(result).map(drop)?)
}
