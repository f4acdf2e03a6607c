//! Which LLVM Brink uses. The build scripts include this file too.

use std::io;
use std::path::PathBuf;
use std::process::Command;

#[cfg(not(feature = "llvm22"))]
macro_rules! version {
    () => {
        "19"
    };
}

#[cfg(feature = "llvm22")]
macro_rules! version {
    () => {
        "22"
    };
}

/// What to do when a part of the toolchain is missing.
#[rustfmt::skip]
pub(crate) const INSTALL_HINT: &str = concat!(
    "Install LLVM with `apt-get install clang-", version!(), " llvm-", version!(), "-dev libclang-", version!(),
    "-dev libclang-rt-", version!(), "-dev`",
);

/// How labels travel. A pointer carries the labels of its offset, for bounds checks, but does not pass them to
/// what it points at: that would make nearly everything in a decoder depend on everything.
pub(crate) const DFSAN_OPTIONS: [&str; 4] = [
    "-dfsan-combine-offset-labels-on-gep=1",
    "-dfsan-combine-pointer-labels-on-load=0",
    "-dfsan-combine-pointer-labels-on-store=0",
    "-dfsan-track-select-control-flow=1",
];

/// The command for clang, or for clang++.
pub(crate) fn clang(cxx: bool) -> &'static str {
    if cxx { concat!("clang++-", version!()) } else { concat!("clang-", version!()) }
}

/// The folder with clang's own headers and runtimes.
#[allow(dead_code, reason = "only a build script asks")]
pub(crate) fn resource_folder() -> io::Result<PathBuf> {
    let output = Command::new(clang(false)).arg("-print-resource-dir").output();
    let output =
        output.map_err(|error| io::Error::other(format!("{}: {error}. {INSTALL_HINT}", clang(false))))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
