//! Learning which modules a target has loaded, and giving each its place in the shared memory.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::Server;
use crate::command::Purpose;

impl Server {
    /// The files that the target last reported as loaded, each with its load bias.
    pub(crate) fn images(&self) -> Vec<(PathBuf, u64)> {
        let images = self
            .memory
            .images
            .iter()
            .take(self.memory.control.image_len.get() as usize)
            .map(|slot| slot.get());
        let path = |bytes: &[u8]| {
            OsStr::from_bytes(CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_bytes()).into()
        };
        images.map(|image| (path(&image.path), image.bias)).collect()
    }

    /// Reads the site tables of what the target has loaded. Gives whether that placed any new module.
    pub(super) fn learn_modules(&mut self) -> Result<bool> {
        if !matches!(self.purpose, Purpose::Twin(_)) {
            self.target.learn(self.images().into_iter().map(|(path, _)| path).collect())?;
        }
        Ok(self.place_modules())
    }

    /// Tells the target of all the modules that are known. Gives whether there are more than before.
    pub(crate) fn place_modules(&mut self) -> bool {
        let before = std::mem::replace(&mut self.program, self.target.program());
        for placement in self.program.placements() {
            self.memory.placement(placement.hash).inspect(|slot| slot.set(placement));
        }
        self.memory.control.map_len.set(self.program.map_len() as u32);
        self.program.modules().len() > before.modules().len()
    }

    /// Whether the last run loaded a library whose sites were unknown, and now are known. It is then worth repeating.
    pub(crate) fn found_modules(&mut self) -> Result<bool> {
        if self.memory.control.unplaced.get() == 0 || !self.memory.is_intact() {
            return Ok(false);
        }
        self.memory.control.unplaced.set(0);
        let found = self.learn_modules()?;
        if found && self.is_harness {
            self.start()?;
        }
        Ok(found)
    }
}
