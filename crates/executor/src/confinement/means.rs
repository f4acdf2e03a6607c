//! Choosing the means of confinement, by trying each in a child.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use nix::libc;

use super::{Enclosure, Quarters, Rights, Scrutiny};
use crate::scratch::InputFile;

/// What keeps a run from the user's files. With each but the last, a seccomp filter keeps it from the network and from
/// other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    /// User and mount namespaces, with overlays. Writes succeed, and vanish after the run.
    Namespaces,
    /// Landlock. Writes fail.
    Landlock,
    /// The user has made all files writable.
    FilterAlone,
    /// The user has turned confinement off.
    Nothing,
}

impl Means {
    /// The best means that this machine allows under the granted rights.
    pub fn in_force() -> Result<Means> {
        static CHOSEN: OnceLock<Result<Means, String>> = OnceLock::new();
        let choose = || Means::choose(Rights::granted()).map_err(|error| format!("{error:#}"));
        CHOSEN.get_or_init(choose).clone().map_err(|message| anyhow!(message))
    }

    fn choose(rights: &Rights) -> Result<Means> {
        // A process that has inherited this signal as ignored could not wait for its children.
        // SAFETY: the default action needs no function.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        if rights.unconfined {
            return Ok(Means::Nothing);
        }
        let input = InputFile::new("input")?;
        let candidates = match rights.writable.iter().any(|path| path == Path::new("/")) {
            true => &[(Means::FilterAlone, "seccomp")][..],
            false => &[(Means::Namespaces, "user namespaces"), (Means::Landlock, "Landlock")],
        };
        let mut causes = Vec::new();
        for &(means, name) in candidates {
            match means.try_out(&input.path) {
                Ok(()) => return Ok(means),
                Err(error) => causes.push(format!("{name}: {error:#}")),
            }
        }
        Err(anyhow!(
            "nothing can confine the program here ({}). Allow user namespaces, or use Linux 5.13 or later with Landlock. \
             To let the program change your files and reach the network, give {}",
            causes.join("; "),
            rights.unconfining_option
        ))
    }

    /// Confines a child that then exits at once.
    fn try_out(self, input: &Path) -> Result<()> {
        let mut command = Command::new("/");
        command.current_dir("/");
        let quarters =
            Quarters { input, scrutiny: Scrutiny::Least, shows_errors: false, refusals: Arc::default() };
        let starting = Enclosure::start_by(self, &mut command, quarters)?;
        let _starting = crate::session::STARTING.read();
        // SAFETY: `_exit` neither allocates nor locks.
        let child = unsafe { command.pre_exec(|| libc::_exit(0)) }.spawn()?;
        starting.finish(child)?.0.wait().map(drop).context("cannot wait for a child")
    }
}
