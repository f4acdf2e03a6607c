//! The file that spares a resumed campaign the runs on its queue. It is only a cache, and the fuzzer alone knows its form.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::files::{INDEX, STAGING};
use crate::instance::cannot_save;

/// An instance's index. It can be written while other files of the instance are.
pub struct IndexFile {
    pub(crate) instance: PathBuf,
}

impl IndexFile {
    /// What was last written under `key`. A file that is damaged, or has another key, gives nothing.
    pub fn read(&self, key: u64) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.instance.join(INDEX)).ok()?;
        let sum = bytes.split_off(bytes.len().checked_sub(size_of::<u64>())?);
        (sum == twox_hash::XxHash64::oneshot(key, &bytes).to_le_bytes()).then_some(bytes)
    }

    /// Replaces the file.
    pub fn write(&self, key: u64, mut bytes: Vec<u8>) -> Result<()> {
        bytes.extend(twox_hash::XxHash64::oneshot(key, &bytes).to_le_bytes());
        let (staged, path) = (self.instance.join(STAGING).join(INDEX), self.instance.join(INDEX));
        fs::write(&staged, bytes).and_then(|()| fs::rename(&staged, &path)).with_context(|| {
            fs::remove_file(&staged).ok();
            cannot_save(&path)
        })
    }
}
