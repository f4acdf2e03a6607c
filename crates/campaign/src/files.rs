//! The names in an instance's folder, and reading what is there.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::migration::Migrated;
use crate::{FORMAT, Finding, Setup};

pub(crate) const MANIFEST: &str = "brink.json";
pub(crate) const STATS: &str = "stats.json";
pub(crate) const GUARDS: &str = "guards.json";
pub(crate) const SEARCH: &str = "search.json";
pub(crate) const INDEX: &str = ".index";
pub(crate) const ATTEMPTS: &str = "attempts.jsonl";
pub(crate) const PLOT: &str = "plot_data";
pub(crate) const QUEUE: &str = "queue";
pub(crate) const CRASHES: &str = "crashes";
pub(crate) const HANGS: &str = "hangs";
pub(crate) const FINDINGS: &str = "findings";
pub(crate) const FLAKY: &str = "flaky";
pub(crate) const FINDING: &str = "finding.json";
pub(crate) const INPUT: &str = "input";
pub(crate) const FIRST_INPUT: &str = "first-input";
pub(crate) const REPRODUCER: &str = "reproducer.c";
/// Files are written here and then renamed, so that none is ever seen half written.
pub(crate) const STAGING: &str = ".staging";

/// What marks a folder as an instance.
#[derive(Serialize)]
pub(crate) struct Manifest<'a> {
    pub(crate) format: u32,
    pub(crate) setup: &'a Setup,
}

/// Reads a JSON file, or gives `None` if there is none.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        read => read.with_context(|| format!("cannot read {}; check its permissions", path.display()))?,
    };
    serde_json::from_slice(&text)
        .with_context(|| format!("{} is damaged; restore it, or move it away", path.display()))
}

/// As [`read_json`], but a file that cannot be read costs only itself: what is wrong is added to `damage`.
pub(crate) fn read_or_note<T: DeserializeOwned>(path: &Path, damage: &mut Vec<String>) -> Option<T> {
    read_json(path).map_err(|error| damage.push(format!("{error} ({})", error.root_cause()))).ok()?
}

/// As [`read_or_note`], for a file that must be there.
pub(crate) fn read_required<T: DeserializeOwned>(path: &Path, damage: &mut Vec<String>) -> Option<T> {
    // A running fuzzer may just have removed the whole folder.
    if !path.exists() && path.parent().is_some_and(Path::is_dir) {
        damage.push(format!("{} is missing; restore it, or move its folder away", path.display()));
        return None;
    }
    read_or_note(path, damage)
}

/// The part of a manifest that every format has.
#[derive(Deserialize)]
pub(crate) struct Version {
    pub(crate) format: u32,
}

/// Whether `folder` is an instance. One of a newer format is an error.
pub(crate) fn is_instance(folder: &Path) -> Result<bool> {
    // Other fuzzers' instances have a queue too, but none of the rest.
    let has_parts = || {
        [QUEUE, FINDINGS, GUARDS, SEARCH, STATS].iter().filter(|part| folder.join(part).exists()).count() > 2
            || folder.join(QUEUE).is_dir() && folder.join(FINDINGS).is_dir()
    };
    let format = match read_json(&folder.join(MANIFEST)) {
        Ok(Some(Version { format })) => format,
        // A lost or damaged manifest must not cost the findings beside it.
        Ok(None) => return Ok(has_parts()),
        Err(_) if folder.join(FINDINGS).is_dir() => FORMAT,
        Err(error) => return Err(error),
    };
    ensure!(
        format <= FORMAT,
        "{} has format {format}, and this Brink reads up to {FORMAT}; use a newer Brink",
        folder.display()
    );
    Ok(true)
}

/// The entries of `folder` that are not hidden, by name. A missing folder has none.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.and_then(|entries| entries.collect::<Result<Vec<_>, _>>()),
    };
    let listed = listed
        .with_context(|| format!("cannot list {}; name a folder that you may read", folder.display()))?;
    let mut paths: Vec<_> = listed
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(fs::DirEntry::path)
        .collect();
    paths.sort();
    Ok(paths)
}

/// The files of `folder` that are named in AFL's way, as in `id:000012,src:000003`, by number.
pub(crate) fn numbered(folder: &Path) -> Result<Vec<(usize, PathBuf)>> {
    let number_of =
        |path: &Path| path.file_name()?.to_str()?.strip_prefix("id:")?.split(',').next()?.parse().ok();
    let mut numbered: Vec<_> =
        entries(folder)?.into_iter().filter_map(|path| Some((number_of(&path)?, path))).collect();
    numbered.sort();
    Ok(numbered)
}

impl Finding {
    /// The finding whose stored input is the file `input`, if it is one.
    pub fn beside(input: &Path) -> Option<Finding> {
        let Migrated(finding) =
            input.ends_with(INPUT).then(|| read_json(&input.with_file_name(FINDING)).ok())???;
        Some(finding)
    }
}

/// The findings of an instance, flaky ones too, each with its folder. Any that are damaged are noted in `damage`.
pub(crate) fn read_findings(instance: &Path, damage: &mut Vec<String>) -> Result<Vec<(Finding, PathBuf)>> {
    let read = |folder: PathBuf| {
        let Migrated(finding) = read_required(&folder.join(FINDING), damage)?;
        Some((finding, folder))
    };
    Ok([entries(&instance.join(FINDINGS))?, entries(&instance.join(FLAKY))?]
        .concat()
        .into_iter()
        .filter_map(read)
        .collect())
}
