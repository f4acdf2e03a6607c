//! Unpacking the twins of a program and its libraries from their sections.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, bail};
use brink_protocol::symbols::{TWIN_AUDIT, TWIN_PROGRAM};

use crate::image::Image;
use crate::scratch::Scratch;
use brink_protocol::section::Tag;
use parking_lot::Mutex;

/// The judge's emulation library in its folder.
pub(crate) const JUDGE_EMULATION: &str = ".emulation.so";
static AUDIT_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/audit.so"));

/// The twin sees this many folders around its program, as far as `../../share`, and this many entries of each.
const MIRRORED_FOLDERS: usize = 3;
const MOST_MIRRORED: usize = 2000;

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}; free some space, or set TMPDIR", path.display())
}

/// A target's twins, unpacked once for all workers.
pub(crate) struct Unpacked {
    pub(crate) folder: Scratch,
    /// How many of the target's images have been unpacked.
    images: Mutex<usize>,
}

/// The place where a target remembers its unpacked twins for as long as any is in use.
pub(crate) type UnpackedSlot = Mutex<Weak<Unpacked>>;

impl Unpacked {
    /// The twins that `slot` remembers, or else an empty folder for them.
    pub(crate) fn of(slot: &UnpackedSlot) -> Result<Arc<Unpacked>> {
        let mut slot = slot.lock();
        let unpacked = match slot.upgrade() {
            Some(unpacked) => unpacked,
            None => Arc::new(Unpacked { folder: Scratch::for_programs()?, images: Mutex::new(0) }),
        };
        *slot = Arc::downgrade(&unpacked);
        Ok(unpacked)
    }

    /// Unpacks the twins of those of `images` that are new since the last time. Gives how many there are.
    pub(crate) fn update(&self, images: &[PathBuf]) -> Result<usize> {
        let mut done = self.images.lock();
        for (index, path) in images.iter().enumerate().skip(*done) {
            let name = path.file_name().unwrap_or_default();
            match Image::open(path)?.twin()? {
                Some(twin) if index == 0 => self.write_program(path, twin)?,
                Some(twin) => self.write(name, twin)?,
                None if index == 0 => bail!(
                    "{} has no taint twin; link it again with brink-cc and read its warning",
                    path.display()
                ),
                None if ["/lib", "/lib64", "/usr/lib"].iter().any(|folder| path.starts_with(folder)) => {
                    continue;
                }
                // The twin of a library lies elsewhere, so it could not find a plain library through `$ORIGIN`.
                None => {
                    symlink(std::path::absolute(path)?, self.folder.path().join(name)).unwrap_or_default()
                }
            }
            if index > 0 && !self.folder.path().join(TWIN_AUDIT).exists() {
                self.write(TWIN_AUDIT, AUDIT_LIBRARY)?;
            }
        }
        *done = images.len();
        Ok(*done)
    }

    /// As [`update`](Self::update), for the 32-bit judges of `images`.
    pub(crate) fn update_judge(&self, images: &[PathBuf]) -> Result<()> {
        let mut done = self.images.lock();
        for (index, path) in images.iter().enumerate().skip(*done) {
            let (image, name) = (Image::open(path)?, path.file_name().unwrap_or_default());
            match (image.judge(Tag::JudgeImage)?, image.judge(Tag::Note)?) {
                (_, Some(cause)) => bail!("in {}, {}", name.display(), String::from_utf8_lossy(cause)),
                (Some(judge), _) if index == 0 => {
                    self.write(JUDGE_EMULATION, image.judge(Tag::JudgeEmulation)?.unwrap_or_default())?;
                    self.write_program(path, judge)?;
                }
                (Some(judge), _) => self.write(name, judge)?,
                (None, _) if index == 0 => bail!(
                    "{} has no 32-bit build; compile all its sources with -fbrink-model=ilp32, and heed the warnings",
                    name.display()
                ),
                (None, _) => {}
            }
            *done = index + 1;
        }
        Ok(())
    }

    /// Writes the `variant` of the program at `path`.
    fn write_program(&self, path: &Path, variant: &[u8]) -> Result<()> {
        let place = self.mirror(path).with_context(|| cannot_write(self.folder.path()))?;
        self.write(&place, variant)?;
        symlink(place, self.folder.path().join(TWIN_PROGRAM))
            .with_context(|| cannot_write(self.folder.path()))
    }

    /// Copies the nearest folders around `program` as links, and gives its place among those. A twin that looks for
    /// files from its own path then finds what the program does.
    fn mirror(&self, program: &Path) -> std::io::Result<PathBuf> {
        let (program, mut copy) = (program.canonicalize()?, self.folder.path().join(".mirror"));
        let steps =
            Vec::from_iter(program.ancestors().filter(|step| step.parent().is_some()).take(MIRRORED_FOLDERS));
        for step in steps.into_iter().rev() {
            fs::create_dir_all(&copy)?;
            let entries =
                fs::read_dir(step.with_file_name("")).into_iter().flatten().flatten().take(MOST_MIRRORED);
            for entry in entries.filter(|entry| entry.path() != step) {
                symlink(entry.path(), copy.join(entry.file_name()))?;
            }
            copy.push(step.file_name().unwrap_or_default());
        }
        Ok(copy)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let path = self.folder.path().join(name);
        // A process that another thread starts meanwhile would inherit the open file, which then could not run.
        let _no_starts = crate::session::STARTING.write();
        fs::remove_file(&path).ok();
        let written = fs::write(&path, bytes)
            .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o700)));
        written.with_context(|| cannot_write(&path))
    }
}
