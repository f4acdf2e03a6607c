//! The findings of one instance on disk. Each write reaches the disk before it is seen, so a power cut loses none.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::*;
use crate::instance::{cannot_save, json};
use crate::{Finding, Input, InputPart};

/// The folders `findings` and `flaky` of an [`Instance`](crate::Instance), open for writing.
pub struct Findings {
    pub(crate) instance: PathBuf,
}

fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The files that hold `input` as `path`, in the order in which they are written.
fn files_of(path: PathBuf, input: &Input) -> Vec<(PathBuf, Vec<u8>)> {
    input.part_files(&path).into_iter().chain([(path, input.bytes.clone())]).collect()
}

impl Findings {
    /// The stored findings, flaky ones too. What is wrong with any that cannot be read is added to `damage`.
    pub fn read(&self, damage: &mut Vec<String>) -> Result<Vec<Finding>> {
        Ok(read_findings(&self.instance, damage)?.into_iter().map(|(finding, _)| finding).collect())
    }

    fn folder_of(&self, finding: &Finding) -> PathBuf {
        self.instance
            .join(if finding.flaky.is_some() { FLAKY } else { FINDINGS })
            .join(finding.id().to_string())
    }

    /// The path of a stored finding's input.
    pub fn input_of(&self, finding: &Finding) -> PathBuf {
        self.folder_of(finding).join(INPUT)
    }

    /// Has `build` make a file or folder out of sight, then moves it to `path` in one step.
    fn publish(&self, path: &Path, build: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (staged, parent) = (self.instance.join(STAGING).join("finding"), path.parent().unwrap_or(path));
        let steps = || {
            build(&staged)?;
            fs::create_dir_all(parent)?;
            fs::rename(&staged, path)?;
            sync_folder(parent)
        };
        steps().with_context(|| {
            fs::remove_file(&staged).or_else(|_| fs::remove_dir_all(&staged)).ok();
            cannot_save(path)
        })
    }

    fn put(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.publish(path, |staged| write_durably(staged, bytes))
    }

    /// Stores a finding with its input. If it is stored already, the first input that it had stays beside the new one.
    pub fn store(&self, finding: &Finding, input: &Input) -> Result<()> {
        let (folder, description) = (self.folder_of(finding), json(finding)?);
        if !folder.exists() {
            return self.publish(&folder, |staged| {
                fs::create_dir(staged)?;
                let mut files = files_of(staged.join(INPUT), input)
                    .into_iter()
                    .chain([(staged.join(FINDING), description)]);
                files.try_for_each(|(path, bytes)| write_durably(&path, &bytes))?;
                sync_folder(staged)
            });
        }
        let (old, first) = (Input::read(&folder.join(INPUT)).ok(), folder.join(FIRST_INPUT));
        if old.as_ref() != Some(input) {
            let kept = old.filter(|_| !first.exists()).map(|old| files_of(first, &old)).unwrap_or_default();
            let mut files = kept.into_iter().chain(files_of(folder.join(INPUT), input));
            files.try_for_each(|(path, bytes)| self.put(&path, &bytes))?;
            for part in InputPart::ALL.into_iter().filter(|part| !input.parts.contains_key(part)) {
                fs::remove_file(part.path(&folder.join(INPUT))).ok();
            }
        }
        self.update(finding)
    }

    /// Replaces a stored finding's description.
    pub fn update(&self, finding: &Finding) -> Result<()> {
        self.put(&self.folder_of(finding).join(FINDING), &json(finding)?)
    }

    /// Replaces a stored finding's description and input, and adds a C program that reproduces it.
    pub fn amend(&self, finding: &Finding, input: &Input, reproducer: &str) -> Result<()> {
        self.put(&self.folder_of(finding).join(REPRODUCER), reproducer.as_bytes())?;
        self.store(finding, input)
    }

    /// Moves the stored files of `old` to the id of `new`, which describes it from now on.
    pub fn rename(&self, old: &Finding, new: &Finding) -> Result<()> {
        let (from, to, description) = (self.folder_of(old), self.folder_of(new), json(new)?);
        // A folder of that name can only be what is left of a finding whose description is lost.
        if to.exists() {
            self.remove(new)?;
        }
        self.publish(&to, |staged| {
            fs::create_dir(staged)?;
            for entry in fs::read_dir(&from)? {
                let name = entry?.file_name();
                if name != FINDING && from.join(&name).is_file() {
                    write_durably(&staged.join(&name), &fs::read(from.join(&name))?)?;
                }
            }
            write_durably(&staged.join(FINDING), &description)?;
            sync_folder(staged)
        })?;
        self.remove(old)
    }

    /// Removes a finding that is now stored under another name.
    pub fn remove(&self, finding: &Finding) -> Result<()> {
        let (folder, staged) = (self.folder_of(finding), self.instance.join(STAGING).join("finding"));
        fs::rename(&folder, &staged)
            .and_then(|()| fs::remove_dir_all(staged))
            .with_context(|| cannot_save(&folder))
    }
}
