//! Which LLVM Brink uses. The build scripts include this file too.

use std::io;
use std::path::PathBuf;
use std::process::Command;

macro_rules! version {
    () => {
        "19"
    };
}

/// What to do when a part of the toolchain is missing.
#[rustfmt::skip]
pub(crate) const INSTALL_HINT: &str = concat!(
    "Install LLVM with `apt-get install clang-", version!(), " llvm-", version!(), "-dev libclang-", version!(),
    "-dev libclang-rt-", version!(), "-dev`",
);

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
