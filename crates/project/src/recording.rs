//! Running a project's tests for real, and reading what the preloaded recorder has noted.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brink_campaign::Start;
use brink_campaign::words::{self, Word};
use brink_executor::RECORDER_LIBRARY;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use crate::privacy::is_personal;

const POLL: Duration = Duration::from_millis(10);

/// A file that a run has read.
#[derive(Clone, Debug)]
pub(crate) struct ReadFile {
    /// The path as the program gave it.
    pub(crate) path: String,
    /// The recorder's copy.
    pub(crate) copy: PathBuf,
}

/// One run of an instrumented program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    /// The file that was loaded.
    pub(crate) executable: PathBuf,
    /// The name by which it was started. That may be a link.
    pub(crate) called: PathBuf,
    pub(crate) folder: PathBuf,
    pub(crate) words: Vec<Word>,
    /// The variables that it has asked for, as `NAME=value`.
    pub(crate) variables: Vec<Word>,
    pub(crate) reads: Vec<ReadFile>,
    pub(crate) writes: Vec<String>,
    /// The folders that it has opened or looked at.
    pub(crate) folders: Vec<String>,
    /// The copy of its standard input.
    pub(crate) stdin: Option<PathBuf>,
    /// How long it took, if it ended by `exit`.
    pub(crate) time: Option<Duration>,
}

impl Run {
    /// The run that `log` tells of. Its copies are in `copies`. Paths that are not UTF-8 are left out.
    fn parse(log: &[u8], copies: &Path) -> Run {
        let mut run = Run::default();
        for (&letter, bytes) in words::unpack(log).filter_map(<[u8]>::split_first) {
            let (path, text) = (PathBuf::from(OsStr::from_bytes(bytes)), str::from_utf8(bytes).ok());
            match letter {
                b'X' => run.executable = path,
                b'P' => run.called = path,
                b'D' => run.folder = path,
                b'A' => run.words.push(bytes.into()),
                b'V' => run.variables.push(bytes.into()),
                b'R' => run.reads.extend(
                    text.and_then(|text| text.split_once(':'))
                        .map(|(copy, path)| ReadFile { path: path.into(), copy: copies.join(copy) }),
                ),
                b'W' => run.writes.extend(text.map(String::from)),
                b'F' => run.folders.extend(text.map(String::from)),
                b'S' => run.stdin = Some(copies.join(path)),
                b'E' => run.time = text.and_then(|text| text.parse().ok()).map(Duration::from_millis),
                _ => {}
            }
        }
        run
    }
}

/// All that the tests have done.
pub(crate) struct Recording {
    /// The runs, in the order of their starts.
    pub(crate) runs: Vec<Run>,
    /// The programs in the project that have run, and that `brink-cc` has not built.
    pub(crate) plain: BTreeSet<PathBuf>,
    pub(crate) status: ExitStatus,
    _folder: TempDir,
}

/// `own` before the user's value of the list `variable`.
fn before(variable: &str, own: impl Into<OsString>) -> OsString {
    Vec::from_iter([own.into()].into_iter().chain(std::env::var_os(variable))).join(OsStr::new(":"))
}

/// Makes the recorder's library, and the folder for its notes.
///
/// `LD_PRELOAD` takes no path with a space or a colon, and tests that change their user must be able to load the library.
/// So it lies in `/tmp`, whatever `TMPDIR` is.
fn prepare() -> std::io::Result<(NamedTempFile, TempDir)> {
    let mut builder = tempfile::Builder::new();
    let notes = builder.prefix("brink-tests-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    let library = builder.suffix(".so").permissions(Permissions::from_mode(0o644)).tempfile_in("/tmp")?;
    fs::write(&library, RECORDER_LIBRARY)?;
    fs::write(notes.path().join("copied"), 0_u64.to_ne_bytes())?;
    Ok((library, notes))
}

/// Runs the `tests` with all the user's rights, and with no standard input.
pub(crate) fn record(tests: &Start, interrupt: &AtomicBool) -> Result<Recording> {
    let (library, folder) = prepare().context("cannot write in /tmp or TMPDIR; free some space there")?;
    let notes = folder.path().to_owned();
    let mut command = Command::new(&tests.command[0]);
    command.args(&tests.command[1..]).stdin(Stdio::null());
    command.env("__BRINK_RECORD", &notes).env("__BRINK_PROJECT", tests.folder.join(""));
    command.env("LD_PRELOAD", before("LD_PRELOAD", library.path()));
    command.env("ASAN_OPTIONS", before("ASAN_OPTIONS", "verify_asan_link_order=0"));
    let mut child = command.spawn().with_context(|| {
        format!(
            "cannot start {}; put the command that runs the tests after `--`, such as `make check`",
            tests.program()
        )
    })?;
    let mut is_told = false;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if interrupt.load(Relaxed) && !std::mem::replace(&mut is_told, true) {
            kill_process(Pid::from_child(&child), Signal::TERM).ok();
        }
        std::thread::sleep(POLL);
    };
    ensure!(
        !interrupt.load(Relaxed),
        "stopped before the tests had ended; run the same command to start again"
    );

    let entries = fs::read_dir(&notes)
        .context("the tests have removed the record of their runs; set TMPDIR elsewhere")?;
    let logs = entries.flatten().filter(|entry| entry.file_name().as_bytes().starts_with(b"run-"));
    let logs = BTreeSet::from_iter(logs.map(|entry| entry.path()));
    let mut runs = Vec::from_iter(logs.iter().flat_map(fs::read).map(|log| Run::parse(&log, &notes)));
    runs.iter_mut()
        .for_each(|run| run.reads.retain(|file| !is_personal(&run.folder.join(&file.path), &tests.folder)));
    let plain = fs::read(notes.join("plain")).unwrap_or_default();
    let plain =
        words::unpack(&plain).filter_map(|note| Some(OsStr::from_bytes(note.get(1..)?).into())).collect();
    Ok(Recording { runs, plain, status, _folder: folder })
}
