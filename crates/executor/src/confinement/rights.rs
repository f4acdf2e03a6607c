//! What the user lets runs do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

static GRANTED: OnceLock<Rights> = OnceLock::new();

/// What runs may do beyond the default. Rights come from the command line alone, never from a stored campaign, and hold
/// for every program that this process runs. Code that knows nothing of them therefore confines.
#[derive(Clone, Debug, PartialEq)]
pub struct Rights {
    /// Runs may really write beneath these paths.
    pub writable: Vec<PathBuf>,
    /// Runs have all the user's rights.
    pub unconfined: bool,
    /// The option that sets `unconfined`, for messages.
    pub unconfining_option: &'static str,
}

impl Default for Rights {
    fn default() -> Rights {
        Rights { writable: Vec::new(), unconfined: false, unconfining_option: "--unconfined" }
    }
}

impl Rights {
    /// Gives these rights to all later runs. None may have started yet.
    pub fn grant(mut self) -> Result<()> {
        for path in &mut self.writable {
            *path = path.canonicalize().with_context(|| {
                format!(
                    "cannot make {} writable; create it first, or name the folder that it is in",
                    path.display()
                )
            })?;
        }
        ensure!(*GRANTED.get_or_init(|| self.clone()) == self, "runs have been given other rights already");
        Ok(())
    }

    /// The options that give another `brink` the rights that this one has been granted.
    pub fn options() -> Vec<OsString> {
        let Rights { writable, unconfined, .. } = Rights::granted();
        let paths = writable.iter().flat_map(|path| ["--writable".into(), path.into()]);
        paths.chain(unconfined.then(|| "--unconfined".into())).collect()
    }

    /// The rights that runs have.
    pub fn granted() -> &'static Rights {
        GRANTED.get_or_init(Rights::default)
    }

    /// Whether anything that a run writes may outlast it.
    pub(crate) fn keeps_files(&self) -> bool {
        self.unconfined || !self.writable.is_empty()
    }
}
