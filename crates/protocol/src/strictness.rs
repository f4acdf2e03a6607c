//! What a search under libFuzzer's command line adds to each run.

/// libFuzzer's checks of a run. They only make a run crash, so that its input is handed to the real libFuzzer.
///
/// A strict run also calls UBSan's runtime for the checks that the build has asked for, as a run by hand does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "table", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Strictness {
    /// A process with more resident megabytes is killed. 0 stands for no limit.
    pub resident_mb: u32,
    /// One allocation of this many megabytes aborts, if a sanitizer sees it. 0 stands for no limit.
    pub malloc_mb: u32,
    /// Nonzero if the harness gets each input as [`to_ascii`] leaves it.
    pub only_ascii: u32,
}

/// Makes each of `bytes` a printable character or white space, as `-only_ascii=1` does.
pub fn to_ascii(bytes: &mut [u8]) {
    for byte in bytes {
        let low = *byte & 0x7f;
        *byte = if matches!(low, b' '..=b'~' | b'\t'..=b'\r') { low } else { b' ' };
    }
}
