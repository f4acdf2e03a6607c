//! The instrumented programs of a project, and the paths by which they are started.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use brink_executor::is_instrumented;
use walkdir::{DirEntry, WalkDir};

use crate::recording::Run;

/// Libtool keeps the real programs in folders of this name, each with a script in the folder above.
const LIBTOOL_FOLDER: &str = ".libs";
/// Build systems keep their trial programs in these.
const TRIAL_FOLDERS: [&str; 2] = ["CMakeFiles", "meson-private"];

/// `path` relative to `top`, if it lies there.
pub(crate) fn within(top: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(top).map_or(path.into(), |rest| Path::new(".").join(rest))
}

/// The script by which libtool starts `executable`, if there is one.
pub(crate) fn wrapper_of(executable: &Path) -> Option<PathBuf> {
    let (folder, name) = (executable.parent()?, executable.file_name()?.to_str()?);
    let script = folder.with_file_name(name.strip_prefix("lt-").unwrap_or(name));
    (folder.ends_with(LIBTOOL_FOLDER) && script.is_file()).then_some(script)
}

/// The reverse of [`wrapper_of`], or else `program` itself.
pub(crate) fn executable_of(program: &Path) -> PathBuf {
    let wrapped = program.with_file_name(LIBTOOL_FOLDER).join(program.file_name().unwrap_or_default());
    if wrapped.is_file() { wrapped } else { program.into() }
}

/// What starts the program of `run`. A link is kept, since a program may act on its name.
pub(crate) fn program_of(run: &Run) -> PathBuf {
    let called = run.folder.join(&run.called);
    let is_link = called.file_name() != run.executable.file_name()
        && called.canonicalize().is_ok_and(|it| it == run.executable);
    let link = || Some(called.parent()?.canonicalize().ok()?.join(called.file_name()?));
    wrapper_of(&run.executable).or(is_link.then(link).flatten()).unwrap_or(run.executable.clone())
}

/// The instrumented programs beneath `top`, apart from those in `out`.
pub(crate) fn built_in(top: &Path, out: &Path) -> BTreeSet<PathBuf> {
    let out = out.canonicalize().unwrap_or_default();
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = entry.depth() > 0 && name.starts_with('.') && name != LIBTOOL_FOLDER;
        !is_hidden && !TRIAL_FOLDERS.contains(&&*name) && entry.path() != out
    };
    let is_program = |entry: &DirEntry| {
        let is_library = entry.file_name().to_string_lossy().split('.').skip(1).any(|part| part == "so");
        let is_executable =
            entry.metadata().is_ok_and(|data| data.is_file() && data.permissions().mode() & 0o111 != 0);
        is_executable && !is_library && is_instrumented(entry.path())
    };
    let entries = WalkDir::new(top).same_file_system(true).into_iter().filter_entry(is_searched).flatten();
    entries.filter(is_program).map(|entry| wrapper_of(entry.path()).unwrap_or(entry.into_path())).collect()
}
