//! The headers that a project's build has made for 64 bits, as the judge needs them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::super::job::Job;
use super::super::write;

/// How Autoconf, CMake and Meson name the types that have 4 bytes on i386, and 8 on x86-64.
const NARROW: [&str; 14] = [
    "LONG",
    "LONG_INT",
    "UNSIGNED_LONG",
    "SIGNED_LONG",
    "SIZE_T",
    "SSIZE_T",
    "PTRDIFF_T",
    "INTPTR_T",
    "UINTPTR_T",
    "TIME_T",
    "VOID_P",
    "VOIDP",
    "CHAR_P",
    "POINTER",
];

/// `job`, with the source of its precompiled header in the place of that.
pub(super) fn without_precompiled(job: Job) -> Job {
    let source = job.value_after("-include-pch").map(|it| Path::new(it).with_extension(""));
    let source = source.filter(|source| source.is_file() && !job.0.iter().any(|word| word == source));
    job.without_pairs("-include-pch").with(source.into_iter().flat_map(|source| ["-include".into(), source]))
}

/// `line`, with 4 in the place of 8 if it records the size of a narrow type.
fn narrowed(line: &[u8]) -> Vec<u8> {
    let words = Vec::from_iter(
        line.trim_ascii().strip_prefix(b"#").unwrap_or_default().fields_with(char::is_whitespace).take(3),
    );
    let is_narrow = |name: &[u8]| {
        name.rsplit_once_str("SIZEOF_").is_some_and(|(_, ty)| NARROW.iter().any(|it| it.as_bytes() == ty))
    };
    match words[..] {
        [b"define", name, b"8"] if is_narrow(name) => [b"#define ", name, b" 4\n"].concat(),
        _ => line.into(),
    }
}

/// The options that replace each of the headers in the file `included` that records such sizes.
pub(super) fn with_32_bit_sizes(included: &Path) -> Result<Vec<OsString>> {
    let mut options = Vec::new();
    for path in fs::read(included).unwrap_or_default().lines().map(OsStr::from_bytes) {
        let Some(text) = fs::read(path).ok().filter(|text| text.contains_str("SIZEOF_")) else { continue };
        let own = Vec::from_iter(text.lines_with_terminator().flat_map(narrowed));
        if own != text {
            let copy = included.with_extension(format!("{}.h", options.len()));
            write(&copy, &own)?;
            options.extend(["-remap-file".into(), OsString::from_iter([path, ";".as_ref(), copy.as_ref()])]);
        }
    }
    Ok(options)
}
