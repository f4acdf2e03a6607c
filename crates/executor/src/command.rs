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

const SANITIZER_OPTIONS: &str = "abort_on_error=1:detect_leaks=0:allocator_may_return_null=1";
/// Without its summary, UBSan's last line names the error.
const UBSAN_OPTIONS: &str = ":print_summary=0";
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
    let quiet = if purpose.is_shown() { "" } else { ":symbolize=0" };
    let preloading = if target.emulation.is_some() { ":verify_asan_link_order=0" } else { "" };
    for (name, own) in [
        ("ASAN_OPTIONS", preloading),
        ("MSAN_OPTIONS", ""),
        ("TSAN_OPTIONS", ""),
        ("UBSAN_OPTIONS", UBSAN_OPTIONS),
    ] {
        command.env(
            name,
            format!("{SANITIZER_OPTIONS}{quiet}{own}:{}", std::env::var(name).unwrap_or_default()),
        );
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
