//! A campaign on a whole project. Each fuzzer at work in it has an instance for each target.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Stats;
use crate::files::{entries, read_json};
use crate::instance::{cannot_save, check_name, json};

/// The folder in the campaign for what the tests have shown.
pub const FOLDER: &str = ".project";
/// The name of a fuzzer that the user has not named.
pub const DEFAULT_NAME: &str = "default";
/// In an instance's name this parts the target from the fuzzer.
const TARGET_END: &str = "--";

/// The instance in which the `fuzzer` works on `target`.
pub fn instance_of(target: &str, fuzzer: &str) -> String {
    if fuzzer == DEFAULT_NAME { target.into() } else { format!("{target}{TARGET_END}{fuzzer}") }
}

/// The target of `instance`.
pub(crate) fn target_of(instance: &str) -> &str {
    instance.split(TARGET_END).next().unwrap_or(instance)
}

/// Whether the source at `path` is a test's in the project whose folder is `top`. Folders above the project do not count.
pub fn is_test_beneath(path: &str, top: &Path) -> bool {
    let within = top.ancestors().find_map(|above| Path::new(path).strip_prefix(above).ok());
    within.and_then(Path::to_str).is_some_and(brink_protocol::test_code::is_test_path)
}

/// Whether `out` holds a campaign on a project.
pub fn is_in(out: &Path) -> bool {
    out.join(FOLDER).is_dir()
}

/// Refuses a folder `out` that holds something else, or a name for the `fuzzer` that no instance can have.
pub fn check_folder(out: &Path, fuzzer: &str) -> Result<()> {
    check_name(fuzzer)?;
    ensure!(
        is_in(out) || entries(out)?.is_empty(),
        "{} holds something other than a campaign of `brink project`; choose a new or empty folder for -o",
        out.display()
    );
    Ok(())
}

/// The file with the totals of the `fuzzer` over all targets.
pub fn totals_in(out: &Path, fuzzer: &str) -> PathBuf {
    out.join(FOLDER).join("totals").join(format!("{fuzzer}.json"))
}

/// The longest time that any fuzzer has worked in `out`, or 0 if that holds no project.
pub(crate) fn seconds_in(out: &Path) -> f64 {
    let files = entries(&totals_in(out, DEFAULT_NAME).with_file_name("")).unwrap_or_default();
    files.iter().filter_map(|path| read::<Stats>(path).ok()?).map(|stats| stats.seconds).fold(0.0, f64::max)
}

/// The edges of all `instances` in `out`, each with its name. Those of one program overlap, so the most count.
pub(crate) fn edges_of<'a>(out: &Path, instances: impl Iterator<Item = (&'a str, u64)>) -> u64 {
    let (is_project, mut most) = (is_in(out), BTreeMap::<_, u64>::new());
    for (name, edges) in instances {
        let known = most.entry(is_project.then(|| target_of(name))).or_default();
        *known = edges.max(*known);
    }
    most.into_values().fold(0, u64::saturating_add)
}

/// Reads a JSON file, or gives `None` if there is none.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_json(path)
}

/// Writes a JSON file, whole or not at all.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let (staged, text) =
        (path.with_file_name(format!(".{}", path.file_name().unwrap_or_default().display())), json(value)?);
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(&staged, text))
        .and_then(|()| fs::rename(&staged, path))
        .with_context(|| cannot_save(path))
}
