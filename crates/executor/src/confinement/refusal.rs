//! What a confined program was not allowed to do, and telling the user of it once.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Means, Rights};

/// The most refusals that are told of one program. A search can make up names without end.
const MOST_TOLD: usize = 8;

/// The refusals of programs that have ended, which nobody has told the user of.
static UNTOLD: Mutex<BTreeSet<Refusal>> = Mutex::new(BTreeSet::new());

/// Something that a program could have done by hand, and that confinement has kept it from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// Changing the file at `path`.
    Write {
        /// The file.
        path: PathBuf,
        /// The existing path that would have to be writable.
        remedy: PathBuf,
    },
    /// Changing all the names of the file at this path at once. An overlay changes one, and leaves the others as they were.
    HardLink(PathBuf),
    /// Using the network.
    Network,
    /// Reaching a service of this machine through a socket.
    Service,
    /// Signalling or steering a process outside the run.
    Signal,
    /// Using this thing, which all programs of the machine share.
    Shared(&'static str),
}

impl Refusal {
    /// Whether ordinary programs meet this and go on, as when the C library looks for a cache of user names or names a
    /// thread, or a shell looks for a terminal. It is told only if it causes a crash.
    pub fn is_routine(&self) -> bool {
        match self {
            Refusal::Write { path, .. } => {
                path.starts_with("/proc") && !path.starts_with("/proc/sys") || path == "/dev/tty"
            }
            refusal => matches!(refusal, Refusal::Service | Refusal::HardLink(_)),
        }
    }

    /// What has happened, as a clause.
    pub fn cause(&self) -> String {
        let thing = match self {
            Refusal::Write { path, .. } => &format!("a write to {}", path.display()),
            Refusal::HardLink(path) => &format!("a write to the other hard links of {}", path.display()),
            Refusal::Network => "the network",
            Refusal::Service => "a socket to a service of this machine",
            Refusal::Signal => "a signal to a process outside its run",
            Refusal::Shared(thing) => thing,
        };
        format!("the program was refused {thing}")
    }

    /// What to do about it, as a sentence.
    pub fn remedy(&self) -> String {
        let unconfined = Rights::granted().unconfining_option;
        match self {
            Refusal::Write { remedy, .. } => {
                let path = remedy.to_string_lossy();
                let vanishing = match Means::in_force() {
                    Ok(Means::Landlock) => {
                        ". Where user namespaces are allowed, such writes succeed and vanish"
                    }
                    _ => "",
                };
                let word = shlex::try_quote(&path).unwrap_or_default();
                format!("To let it really write there, give --writable {word}{vanishing}")
            }
            Refusal::HardLink(_) => "To let it really write them, give --writable with their folder".into(),
            Refusal::Network => {
                format!(
                    "To fuzz what it receives, use `brink fuzz --input socket`; to allow the network, give {unconfined}"
                )
            }
            _ => format!("To allow that, give {unconfined}"),
        }
    }

    pub(super) fn of_write(path: &Path, changes_folder: bool) -> Refusal {
        let remedy = path.parent().filter(|_| changes_folder).unwrap_or(path);
        Refusal::Write { path: path.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, and a crash that this causes is no finding. {}", self.cause(), self.remedy())
    }
}

/// The refusals that all runs of one program have met.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    /// The first of each kind, and of each folder.
    known: Vec<Refusal>,
    /// How many of those have been taken.
    told: usize,
}

impl Refusals {
    pub(crate) fn note(&self, refusal: &Refusal) {
        let is_alike = |known: &Refusal| match (known, refusal) {
            (Refusal::Write { remedy: one, .. }, Refusal::Write { remedy: other, .. }) => {
                other.starts_with(one)
            }
            _ => known == refusal,
        };
        let known = &mut self.0.lock().known;
        if known.len() < MOST_TOLD && !known.iter().any(is_alike) {
            known.push(refusal.clone());
        }
    }

    /// Those that are new since the last call. The caller tells the user.
    pub(crate) fn take(&self) -> Vec<Refusal> {
        let ledger = &mut *self.0.lock();
        ledger.known[std::mem::replace(&mut ledger.told, ledger.known.len())..].to_vec()
    }
}

impl Drop for Refusals {
    fn drop(&mut self) {
        UNTOLD.lock().extend(self.take());
    }
}

/// The refusals that this process's programs have met outside any campaign, which tells its own.
pub fn untold_refusals() -> Vec<Refusal> {
    std::mem::take(&mut *UNTOLD.lock()).into_iter().take(MOST_TOLD).collect()
}
