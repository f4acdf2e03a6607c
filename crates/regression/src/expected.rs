//! The tests of an exported folder whose findings are known and not yet fixed.
//!
//! `.brink/expected` has the name of one test on each line, so that it can be edited and merged by hand.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brink_triage::inputs;

const LARGEST: usize = 1 << 20;
const HEADER: &str =
    "# The tests whose findings are known and not yet fixed. `brink check` fails on any other.";

/// The list of one folder.
pub struct Expected {
    path: PathBuf,
    /// The file's lines, with the user's comments.
    lines: Vec<String>,
    names: BTreeSet<String>,
}

/// The name on `line`. A test's name has no blank and no `#`.
fn name_on(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

impl Expected {
    /// The list of the exported `folder`, which is empty if it has no such file.
    pub(crate) fn read(folder: &Path) -> Result<Expected> {
        let path = folder.join(".brink/expected");
        let bytes = match inputs::read_up_to(&path, LARGEST) {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(HEADER.into()),
            read => {
                read.with_context(|| format!("cannot read {}; restore it, or remove it", path.display()))?
            }
        };
        let bytes =
            bytes.with_context(|| format!("{} is over 1 MiB; restore it, or remove it", path.display()))?;
        ensure!(!bytes.contains(&0), "{} is not UTF-8 text; save it as that", path.display());
        let text = String::from_utf8_lossy(&bytes);
        let lines = text
            .trim_start_matches('\u{feff}')
            .split_terminator('\n')
            .flat_map(|line| line.trim_end().split('\r'));
        let lines = Vec::from_iter(lines.map(String::from));
        let names =
            lines.iter().map(|line| name_on(line).to_owned()).filter(|name| !name.is_empty()).collect();
        Ok(Expected { path, lines, names })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The names of the tests.
    pub fn names(&self) -> &BTreeSet<String> {
        &self.names
    }

    /// Says whether the finding of the test `name` is expected to occur. Gives whether that is a change.
    pub fn set(&mut self, name: &str, is_expected: bool) -> bool {
        let is_change = if is_expected { self.names.insert(name.into()) } else { self.names.remove(name) };
        if is_change && is_expected {
            self.lines.push(name.into());
        } else if is_change {
            self.lines.retain(|line| name_on(line) != name);
        }
        is_change
    }

    /// Writes the file.
    pub fn save(&self) -> Result<()> {
        inputs::replace(
            &self.path,
            String::from_iter(self.lines.iter().map(|line| format!("{line}\n"))).as_bytes(),
        )
    }
}
