//! The files of failing inputs.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use brink_triage::inputs;

use crate::corpus::name_of;
use crate::flags::Flags;

/// An input that libFuzzer saves.
pub(crate) struct Artifact {
    /// The start of its file's name: `crash`, `leak`, `oom`, `timeout` or `slow-unit`.
    pub(crate) kind: String,
    pub(crate) bytes: Vec<u8>,
}

impl Artifact {
    /// Whether a search goes on after such a failure.
    pub(crate) fn is_ignored(kind: &str, flags: &Flags) -> bool {
        let flag = match kind {
            "timeout" => "ignore_timeouts",
            "oom" => "ignore_ooms",
            _ => "ignore_crashes",
        };
        flags.positive("fork").is_some() && flags.number(flag) != 0
    }

    /// Writes the file, and gives libFuzzer's line about it.
    pub(crate) fn save(&self, flags: &Flags) -> Result<String> {
        let path = path_of(flags, &format!("{}-{}", self.kind, name_of(&self.bytes)));
        inputs::replace(&flags.resolve(&path), &self.bytes)?;
        Ok(format!("artifact_prefix='{}'; Test unit written to {}", prefix(flags).display(), path.display()))
    }
}

fn prefix(flags: &Flags) -> PathBuf {
    flags.text("artifact_prefix").unwrap_or("./".as_ref()).into()
}

fn path_of(flags: &Flags, name: &str) -> PathBuf {
    let mut path = prefix(flags).into_os_string();
    path.push(name);
    flags.text("exact_artifact_path").map_or(path.into(), PathBuf::from)
}

/// Checks that new inputs and a failing one could be saved, before there is one to lose.
pub(crate) fn check_folders(flags: &Flags) -> Result<()> {
    let path = flags.resolve(&path_of(flags, "crash"));
    let artifacts = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folders = [artifacts].into_iter().chain(flags.paths.iter().map(PathBuf::as_path));
    for (index, folder) in folders.enumerate() {
        // Of the corpora, libFuzzer makes only the first.
        if flags.number("create_missing_dirs") != 0 && index < 2 {
            std::fs::create_dir_all(folder).ok();
        }
        ensure!(folder.is_dir(), "the required directory {} does not exist; make it first", folder.display());
    }
    Ok(())
}
