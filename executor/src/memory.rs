//! The shared memory, on the fuzzer's side.

use std::fs::File;
use std::ops::Deref;

use anyhow::{Context, Result};
use brink_protocol::shared::Shared;
use memmap2::MmapRaw;
use nix::sys::memfd::{MFdFlags, memfd_create};

/// Anonymous memory: it has no name, so it cannot be left behind.
pub(crate) struct Memory {
    pub(crate) file: File,
    map: MmapRaw,
}

impl Memory {
    pub(crate) fn new() -> Result<Memory> {
        let create = || -> std::io::Result<Memory> {
            let file = File::from(memfd_create("brink", MFdFlags::MFD_CLOEXEC)?);
            file.set_len(size_of::<Shared>() as u64)?;
            Ok(Memory { map: MmapRaw::map_raw(&file)?, file })
        };
        create().context("cannot make shared memory; raise `ulimit -v` and `ulimit -f`")
    }
}

impl Deref for Memory {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is page-aligned and of this size, and any bytes are a valid `Shared`.
        unsafe { &*self.map.as_ptr().cast() }
    }
}
