//! A copy of `brink` that needs nothing of the machine that runs it, for a folder of harnesses.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// `crates/runtime/harness/handover.c` has these names too. OSS-Fuzz takes no file with an extension for a fuzz target.
const FOLDER: &str = "brink.d";
const PROGRAM: &str = "brink.bin";
const LOADER: &str = "ld.so";

/// The name under which the loader looks for the library at `path`: `libm.so.6` for `libm.so.6.0.1` or `libm-2.31.so`.
/// Either that is the file's name, or a link of that name lies beside it.
fn names_of(path: &Path) -> Vec<PathBuf> {
    let beside = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let is_versioned = |link: &PathBuf| link.to_string_lossy().contains(".so.");
    let same = beside.map(|entry| entry.path()).filter(|link| link.canonicalize().is_ok_and(|it| it == path));
    same.filter(is_versioned).filter_map(|link| link.file_name().map(PathBuf::from)).collect()
}

/// Copies this program, its libraries and their loader into a folder within `out`. Gives that folder.
pub fn bundle(out: &Path) -> Result<PathBuf> {
    ensure!(out.is_dir(), "{} is not a folder; name the one that holds the harnesses", out.display());
    let (folder, program) = (out.join(FOLDER), std::env::current_exe()?);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    // A harness may be running the earlier copy, which then cannot be written to.
    let copy = |from: &Path, name: &Path| {
        let fresh = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        fs::copy(from, &fresh)?;
        anyhow::Ok(fresh.persist(folder.join(name))?)
    };
    let maps = fs::read_to_string("/proc/self/maps").context("cannot read /proc/self/maps; mount /proc")?;
    let code = maps.lines().filter(|line| line.split(' ').nth(1).is_some_and(|rights| rights.contains('x')));
    for path in BTreeSet::from_iter(code.filter_map(|line| Some(Path::new(&line[line.find('/')?..])))) {
        let names = match path.file_name().unwrap_or_default().to_string_lossy() {
            _ if path == program => vec![PROGRAM.into()],
            name if name.starts_with("ld-") => vec![LOADER.into()],
            _ => names_of(path),
        };
        let failure =
            || format!("cannot copy {} to {}; check that it has room", path.display(), folder.display());
        names.iter().try_for_each(|name| copy(path, name)).with_context(failure)?;
    }
    Ok(folder)
}
