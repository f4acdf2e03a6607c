//! The command line and environment with which a fork server starts.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use brink_protocol::shared::EMULATION_FD;
use brink_protocol::symbols::{ATTACH_VARIABLE, TWIN_VARIABLE};

use crate::confinement::Scrutiny;
use crate::placeholder;
use crate::target::Target;

/// The user's own options override these. Without its summary, UBSan's last line names the error.
const SANITIZER_DEFAULTS: &str = "abort_on_error=1:print_summary=0:allocator_may_return_null=1";
/// Under libFuzzer's command line the user's options decide what is an error, and these make each error a crash.
const STRICT_OPTIONS: &str = "abort_on_error=1:handle_abort=0:print_summary=0:symbolize=0:log_path=stderr";
/// The runtime asks for the check itself, and only in a replay.
const NO_LEAK_CHECK_AT_EXIT: &str = "leak_check_at_exit=0";
/// Tells the emulation library the input's path.
const SOCKET_VARIABLE: &str = "__BRINK_SOCKET";

/// What a server is for.
pub(crate) enum Purpose {
    Search,
    /// Each input gets a fresh process, and a crash its call stack.
    Replay {
        /// The user asked for the run, and so sees its standard error.
        is_shown: bool,
    },
    /// A replay in which what confinement refuses seems to succeed.
    Pretence,
    /// Each run becomes the 32-bit judge.
    Judge,
    /// The twin, unpacked in this folder.
    Twin(PathBuf),
}

impl Purpose {
    pub(crate) fn is_shown(&self) -> bool {
        matches!(self, Purpose::Replay { is_shown: true })
    }

    pub(crate) fn is_replay(&self) -> bool {
        matches!(self, Purpose::Replay { .. } | Purpose::Pretence | Purpose::Judge)
    }

    /// The twin runs the seeds and each input that covers more, so it can name the refused writes of a whole search.
    pub(crate) fn scrutiny(&self) -> Scrutiny {
        match self {
            Purpose::Search | Purpose::Judge => Scrutiny::Least,
            Purpose::Replay { .. } | Purpose::Twin(_) => Scrutiny::Writes,
            Purpose::Pretence => Scrutiny::Pretence,
        }
    }
}

/// The name by which a process loads the emulation library.
pub(crate) fn emulation_path() -> PathBuf {
    format!("/proc/self/fd/{EMULATION_FD}").into()
}

/// Whether a run in a folder of its own gets the user's variable `name`. Others may hold secrets, which a search could copy
/// into an input, and a finding that needed one would not replay in another shell.
fn is_inherited(name: &[u8]) -> bool {
    const USUAL: [&[u8]; 8] = [b"HOME", b"LANG", b"LOGNAME", b"PATH", b"SHELL", b"TERM", b"TZ", b"USER"];
    USUAL.contains(&name) || name.starts_with(b"LC_") || !brink_campaign::words::may_set(name)
}

/// The value of the variable `name`, which a sanitizer reads. A later option overrides an earlier one.
fn sanitizer_options(name: &str, target: &Target, purpose: &Purpose) -> String {
    let users = std::env::var(name).unwrap_or_default();
    // A suppression names a function or a file, and so needs the symbols of each stack.
    let suppresses_leaks =
        std::env::var("LSAN_OPTIONS").is_ok_and(|options| options.contains("suppressions"));
    let mut options = match target.setup.strictness {
        Some(_) => vec![&*users, STRICT_OPTIONS],
        None if purpose.is_shown() || purpose.is_replay() && suppresses_leaks => {
            vec![SANITIZER_DEFAULTS, &users]
        }
        None => vec![SANITIZER_DEFAULTS, "symbolize=0", &users],
    };
    options.push(NO_LEAK_CHECK_AT_EXIT);
    if name == "ASAN_OPTIONS" && target.emulation.is_some() {
        options.push("verify_asan_link_order=0");
    }
    options.join(":")
}

/// The command for a server of `target` whose input is in the file `input`. Standard input and error are still to be set.
pub(crate) fn build(target: &Target, purpose: &Purpose, input: &Path) -> Command {
    let variable = |name: &'static CStr| OsStr::from_bytes(name.to_bytes());
    let mut command = Command::new(&target.path);
    if target.setup.feed.own_folder {
        let names = std::env::vars_os().map(|(name, _)| name);
        names.filter(|name| !is_inherited(name.as_bytes())).for_each(|name| _ = command.env_remove(name));
    }
    // In another folder a relative name would no longer lead the program to the files beside it.
    command
        .arg0(if target.setup.feed.own_folder { &target.path } else { target.name() })
        .args(placeholder::fill(&target.setup.start.command[1..], input))
        .env(variable(ATTACH_VARIABLE), "1");
    // Binding once in the server saves doing so in each child.
    command.env("LD_BIND_NOW", "1").stdout(Stdio::null());
    for name in ["ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"] {
        command.env(name, sanitizer_options(name, target, purpose));
    }
    if let Purpose::Twin(folder) = purpose {
        // DFSan's allocator must fail as the C library's does, with a null pointer.
        command.env(variable(TWIN_VARIABLE), folder).env("DFSAN_OPTIONS", "allocator_may_return_null=1");
    }
    if target.emulation.is_some() {
        let libraries: Vec<OsString> =
            [emulation_path().into()].into_iter().chain(std::env::var_os("LD_PRELOAD")).collect();
        command.env("LD_PRELOAD", libraries.join(OsStr::new(":")));
    }
    if !target.setup.libraries.is_empty() {
        let own = target.setup.libraries.iter().flat_map(std::path::absolute).map(OsString::from);
        let folders = Vec::from_iter(own.chain(std::env::var_os("LD_LIBRARY_PATH")));
        command.env("LD_LIBRARY_PATH", folders.join(OsStr::new(":")));
    }
    if target.setup.feed.socket {
        command.env(SOCKET_VARIABLE, input);
    }
    command
}
