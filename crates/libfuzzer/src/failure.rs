//! The findings that fail a run under libFuzzer's rules, and the files that they leave.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use brink_campaign::{Finding, FlakyCause};
use brink_protocol::Kind;
use brink_protocol::shared::MAX_INPUT;
use brink_triage::inputs;

use crate::corpus::name_of;
use crate::flags::Flags;

/// The status with which a sanitizer ends a program. libFuzzer always has one, which catches the processor's faults.
const SANITIZER_STATUS: u8 = 1;
const OUT_OF_MEMORY_STATUS: u8 = 71;

/// How a finding fails a run.
pub(crate) struct Failure {
    /// The start of its file's name.
    pub(crate) kind: &'static str,
    /// libFuzzer's words for it.
    pub(crate) cause: &'static str,
    pub(crate) status: u8,
    /// Whether the search ends there.
    pub(crate) stops: bool,
}

impl Failure {
    /// A crash, a hang or an error that the build has made fatal is a failure. Any other finding is not.
    pub(crate) fn of(finding: &Finding, flags: &Flags) -> Option<Failure> {
        let is_sanitizers = |line: &String| line.contains("Sanitizer") || line.contains("runtime error");
        let is_abort = matches!(finding.signal.as_deref(), Some("SIGABRT" | "SIGILL" | "SIGTRAP"));
        let cause = finding.flaky.map(|flaky| flaky.cause);
        let (kind, cause, status, ignoring) = match finding {
            _ if cause == Some(FlakyCause::Refusal) => return None,
            // Its file would take gigabytes of disk, and pass the limit on memory when a script replays it.
            _ if finding.grown_to() > Some(MAX_INPUT as u64) => return None,
            _ if cause == Some(FlakyCause::NoTime) && finding.signal.is_none() => return None,
            Finding { kind: Kind::Hang, .. } => {
                ("timeout", "timeout", flags.number("timeout_exitcode") as u8, "ignore_timeouts")
            }
            Finding { out_of_memory: true, .. } => {
                ("oom", "out-of-memory", OUT_OF_MEMORY_STATUS, "ignore_ooms")
            }
            _ if is_abort && !finding.last_words.iter().any(is_sanitizers) => {
                ("crash", "deadly signal", flags.number("error_exitcode") as u8, "ignore_crashes")
            }
            _ if finding.fatal || finding.signal.is_some() || finding.kind == Kind::Crash => {
                ("crash", "deadly signal", SANITIZER_STATUS, "ignore_crashes")
            }
            _ => return None,
        };
        Some(Failure { kind, cause, status, stops: flags.number("fork") <= 0 || flags.number(ignoring) == 0 })
    }
}

fn path_of(flags: &Flags, name: &str) -> PathBuf {
    let mut prefix = flags.path("artifact_prefix").unwrap_or("./".into()).into_os_string();
    prefix.push(name);
    flags.path("exact_artifact_path").unwrap_or(prefix.into())
}

/// Checks that a failing input could be saved, before there is one to lose.
pub(crate) fn check_folder(flags: &Flags) -> Result<()> {
    let path = path_of(flags, "crash");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if flags.number("create_missing_dirs") != 0 {
        std::fs::create_dir_all(folder).ok();
    }
    ensure!(folder.is_dir(), "the required directory {} does not exist; make it first", folder.display());
    Ok(())
}

/// Saves the input of a failure of `kind`.
pub(crate) fn save(flags: &Flags, kind: &str, bytes: &[u8], tell: &dyn Fn(&str)) -> Result<()> {
    let path = path_of(flags, &format!("{kind}-{}", name_of(bytes)));
    inputs::replace(&path, bytes)?;
    let prefix = flags.path("artifact_prefix").unwrap_or("./".into());
    tell(&format!("artifact_prefix='{}'; Test unit written to {}", prefix.display(), path.display()));
    Ok(())
}
