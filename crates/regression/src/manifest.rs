//! What an exported folder says of its inputs. It lies in a hidden folder, which fuzzers pass over in a corpus.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brink_identity::Known;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Case, Expected};

/// Format 1 has no `known`.
const FORMAT: u32 = 2;

/// Paths in it are relative to the exported folder, so that it holds in any checkout.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    pub(crate) cases: Vec<Case>,
    /// The other errors and the functions of the builds that the cases come from.
    #[serde(default)]
    pub(crate) known: Known,
}

fn path_in(folder: &Path) -> PathBuf {
    folder.join(".brink/findings.json")
}

impl Manifest {
    /// The manifest of `folder`, or an empty one if it has none.
    pub(crate) fn read(folder: &Path) -> Result<Manifest> {
        let path = path_in(folder);
        if !path.exists() {
            return Ok(Manifest { format: FORMAT, cases: Vec::new(), known: Known::default() });
        }
        let cannot_read = || format!("cannot read {}; restore it, or export to a new folder", path.display());
        let text = fs::read_to_string(&path).with_context(cannot_read)?;
        let members: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(cannot_read)?;
        ensure!(
            members["format"].as_u64() <= Some(FORMAT.into()),
            "{} is from a later release of Brink; upgrade",
            path.display()
        );
        let manifest =
            Manifest { format: FORMAT, ..serde_json::from_value(members).with_context(cannot_read)? };
        let is_name =
            |case: &Case| matches!(Vec::from_iter(case.input.components())[..], [Component::Normal(_)]);
        ensure!(
            manifest.cases.iter().all(is_name),
            "{} names an input outside its folder; restore it",
            path.display()
        );
        Ok(manifest)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let path = path_in(folder);
        fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(|| {
            format!("cannot write in {}; give -o a folder that you may write", folder.display())
        })?;
        brink_triage::inputs::replace(&path, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }
}

/// A folder that `brink export` has written.
pub struct Suite {
    /// Its findings. One whose input has been deleted is left out.
    pub cases: Vec<Case>,
    /// What it knows of the builds that they come from.
    pub known: Known,
    /// Those that are known and not yet fixed.
    pub expected: Expected,
}

/// What `folder` holds, if `brink export` has written it.
pub fn read_exported(folder: &Path) -> Result<Option<Suite>> {
    if !path_in(folder).exists() {
        return Ok(None);
    }
    let (Manifest { mut cases, known, .. }, folder) = (Manifest::read(folder)?, folder.canonicalize()?);
    for case in &mut cases {
        case.input = folder.join(&case.input);
        case.finding.setup.start.folder = folder.join(&case.finding.setup.start.folder);
    }
    cases.retain(|case| case.input.exists());
    Ok(Some(Suite { cases, known, expected: Expected::read(&folder)? }))
}
