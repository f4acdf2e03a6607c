//! `-MJ`: the entry of a compilation database. Clang's driver writes it itself, and not when it is only asked for a plan.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// With this option the driver runs no job.
const DRIVER_ONLY: &str = "-fdriver-only";

/// The file that the last `-MJ` among `words`, or in their response files, names.
fn path_in(words: &[OsString]) -> Option<PathBuf> {
    let expanded = |word: &OsString| {
        let file = word.as_bytes().strip_prefix(b"@").and_then(|path| fs::read(OsStr::from_bytes(path)).ok());
        file.and_then(|text| shlex::bytes::split(&text)).unwrap_or_else(|| vec![word.clone().into_vec()])
    };
    let words = Vec::from_iter(words.iter().flat_map(expanded));
    let at = words.iter().rposition(|word| word.starts_with(b"-MJ"))?;
    let joined = &words[at]["-MJ".len()..];
    Some(OsStr::from_bytes(if joined.is_empty() { words.get(at + 1)? } else { joined }).into())
}

/// Has `clang` write the entries that the user's `words` ask for, if any.
pub(super) fn write(clang: &str, words: &[OsString]) -> Result<()> {
    let Some(path) = path_in(words) else { return Ok(()) };
    let mut driver = Command::new(clang);
    let run = driver.arg(DRIVER_ONLY).args(words).stdin(Stdio::null()).output()?;
    ensure!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr).trim());
    // The entry repeats the command line, and a tool that runs it must get an object.
    let without_option =
        |text: &[u8]| String::from_utf8_lossy(text).replace(&format!(", \"{DRIVER_ONLY}\""), "");
    print!("{}", without_option(&run.stdout));
    if path.is_file() {
        let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        super::write(&path, without_option(&text).as_bytes())?;
    }
    Ok(())
}
