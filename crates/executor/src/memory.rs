//! The shared memory, on the fuzzer's side.

use std::fs::File;
use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result};
use brink_campaign::InputPart;
use brink_protocol::shared::{Shared, Slot};
use memmap2::MmapRaw;
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::layout::InputLayout;

const CANARY: u64 = u64::from_le_bytes(*b"\x9cBrink\xf3\x1d");

/// Anonymous memory: it has no name, so it cannot be left behind.
pub(crate) struct Memory {
    pub(crate) file: File,
    map: MmapRaw,
}

impl Memory {
    pub(crate) fn new(layout: InputLayout) -> Result<Memory> {
        let create = || -> std::io::Result<Memory> {
            let file = File::from(memfd_create("brink", MFdFlags::MFD_CLOEXEC)?);
            file.set_len(size_of::<Shared>() as u64)?;
            Ok(Memory { map: MmapRaw::map_raw(&file)?, file })
        };
        let memory = create().context("cannot make shared memory; raise `ulimit -v` and `ulimit -f`")?;
        memory.canaries().into_iter().for_each(|canary| canary.set(CANARY));
        memory.control.fuel_limit.set(u64::MAX);
        memory.control.horizon.set(u8::MAX);
        memory.control.head_len.set(layout.longest_head() as u32);
        memory.control.clock_end.set(layout.slot(InputPart::Clock).end as u32);
        memory.calls.are_searched.set(layout.feed().calls.into());
        memory.control.has_rand.set(layout.feed().rand.into());
        memory.control.has_settings.set(layout.feed().has_settings().into());
        Ok(memory)
    }

    fn canaries(&self) -> [&Slot<u64>; 2] {
        [&self.control.canary, &self.canary]
    }

    /// Whether no run has written its way into the memory, from below or from the coverage map.
    pub(crate) fn is_intact(&self) -> bool {
        self.canaries().iter().all(|canary| canary.get() == CANARY)
    }

    /// Whether the run that just ended has nothing to tell. If so, its coverage is cleared.
    pub(crate) fn clear_if_ordinary(&mut self, map_len: usize) -> bool {
        // SAFETY: the borrow of the memory is exclusive.
        unsafe { Shared::clear_if_ordinary(self, map_len) }
    }
}

impl Deref for Memory {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is page-aligned and of this size, and any bytes are a valid `Shared`.
        unsafe { &*self.map.as_ptr().cast() }
    }
}

impl DerefMut for Memory {
    fn deref_mut(&mut self) -> &mut Shared {
        // SAFETY: as in `deref`. The target writes only during a run, for which its server is borrowed.
        unsafe { &mut *self.map.as_mut_ptr().cast() }
    }
}
