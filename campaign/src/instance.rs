//! One fuzzer's folder, open for writing.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use brink_protocol::Kind;
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;

use crate::files::{self, *};
use crate::input::{draws_path, draws_text};
use crate::{FORMAT, Finding, Input, Setup, Stats};

/// The folder `OUT/NAME`, locked against a second fuzzer.
pub struct Instance {
    folder: PathBuf,
    /// The next number in the queue.
    queued: usize,
    _lock: Flock<File>,
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, b"\n".into()].concat())
}

/// The number in a name such as `id:000012,src:000003`.
fn number_of(path: &Path) -> Option<usize> {
    path.file_name()?.to_str()?.strip_prefix("id:")?.split(',').next()?.parse().ok()
}

/// The files of `folder` that are named in AFL's way, by number.
fn numbered(folder: &Path) -> Result<Vec<(usize, PathBuf)>> {
    let mut numbered: Vec<_> =
        entries(folder)?.into_iter().filter_map(|path| Some((number_of(&path)?, path))).collect();
    numbered.sort();
    Ok(numbered)
}

fn next_number(folder: &Path) -> Result<usize> {
    Ok(numbered(folder)?.last().map_or(0, |(number, _)| number + 1))
}

impl Instance {
    /// Opens the instance `name` in `out`, creating it if need be. A folder that holds something else is refused.
    pub fn open(out: &Path, name: &str, setup: &Setup) -> Result<Instance> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "the instance name {name:?} is not valid; use letters, digits, - and _"
        );
        let (folder, others) = (out.join(name), entries(out)?);
        // Other fuzzers' instances have a queue too. An empty folder is one that is just starting.
        let is_ours = |other: &PathBuf| other.join(QUEUE).is_dir() || other.join(MANIFEST).is_file();
        let is_empty = |other: &PathBuf| entries(other).is_ok_and(|entries| entries.is_empty());
        ensure!(
            (others.iter().any(is_ours) || others.iter().all(is_empty))
                && (is_instance(&folder)? || is_empty(&folder)),
            "{} holds something other than a Brink campaign; choose a new or empty folder for -o",
            if folder.exists() { folder.display() } else { out.display() }
        );

        let cannot_write = || format!("cannot write in {}; choose another folder for -o", folder.display());
        fs::create_dir_all(&folder).with_context(cannot_write)?;
        let lock =
            Flock::lock(File::open(&folder).with_context(cannot_write)?, FlockArg::LockExclusiveNonblock)
                .map_err(|_| {
                    anyhow!(
                        "another fuzzer is using {}; stop it, or name this instance with -S",
                        folder.display()
                    )
                })?;
        let instance =
            Instance { queued: next_number(&folder.join(QUEUE))?, folder: folder.clone(), _lock: lock };
        fs::remove_dir_all(folder.join(STAGING)).ok();
        fs::create_dir(folder.join(STAGING)).with_context(cannot_write)?;
        instance.put(Path::new(MANIFEST), &json(&Manifest { format: FORMAT, setup })?)?;
        for part in [QUEUE, CRASHES, HANGS, FINDINGS] {
            fs::create_dir_all(folder.join(part)).with_context(cannot_write)?;
        }
        Ok(instance)
    }

    /// Has `build` make a file or folder out of sight, then moves it to `name` in one step.
    fn publish(&self, name: &Path, build: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (staged, path) = (self.folder.join(STAGING).join("next"), self.folder.join(name));
        build(&staged).and_then(|()| fs::rename(&staged, &path)).with_context(|| {
            fs::remove_file(&staged).or_else(|_| fs::remove_dir_all(&staged)).ok();
            format!("cannot write {}; free some space, and run the same command to resume", path.display())
        })
    }

    fn put(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        self.publish(name, |staged| fs::write(staged, bytes))
    }

    /// Puts `input` at `name`. Its draws go first, so that it is never seen without them.
    fn put_input(&self, name: &Path, input: &Input) -> Result<()> {
        if let Some(draws) = &input.rand {
            let name = draws_path(name);
            name.parent().map(|folder| fs::create_dir(self.folder.join(folder)).ok());
            self.put(&name, draws_text(draws).as_bytes())?;
        }
        self.put(name, &input.bytes)
    }

    /// The inputs in the queue, oldest first, each with its number. They are read one at a time.
    pub fn queue(&self) -> Result<impl Iterator<Item = Result<(usize, Input)>> + use<>> {
        Ok(numbered(&self.folder.join(QUEUE))?
            .into_iter()
            .map(|(number, path)| Ok((number, Input::read(&path)?))))
    }

    /// Adds `input` to the queue, and gives its number. `origin` says where it came from, as in `src:000003,op:havoc`.
    pub fn enqueue(&mut self, input: &Input, origin: &str) -> Result<usize> {
        self.put_input(&Path::new(QUEUE).join(format!("id:{:06},{origin}", self.queued)), input)?;
        self.queued += 1;
        Ok(self.queued - 1)
    }

    /// The stored findings.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        Ok(files::read_findings(&self.folder)?.into_iter().map(|(finding, _)| finding).collect())
    }

    /// Stores a finding with its input. One that ends the run is put where AFL's tools look for it, too.
    pub fn store(&self, finding: &Finding, input: &Input) -> Result<()> {
        let description = json(finding)?;
        self.publish(&Path::new(FINDINGS).join(finding.id()), |staged| {
            fs::create_dir(staged)?;
            input.write(&staged.join(INPUT))?;
            fs::write(staged.join(FINDING), description)
        })?;
        let part = match finding {
            Finding { kind: Kind::Hang, .. } => HANGS,
            Finding { signal: Some(_), .. } => CRASHES,
            _ => return Ok(()),
        };
        let number = next_number(&self.folder.join(part))?;
        self.put_input(&Path::new(part).join(format!("id:{number:06},finding:{}", finding.id())), input)
    }

    /// The path of a stored finding's input.
    pub fn input_of(&self, finding: &Finding) -> PathBuf {
        self.folder.join(FINDINGS).join(finding.id()).join(INPUT)
    }

    /// Replaces a stored finding's description, and adds a C program that reproduces it.
    pub fn amend(&self, finding: &Finding, reproducer: &str) -> Result<()> {
        let folder = Path::new(FINDINGS).join(finding.id());
        self.put(&folder.join(REPRODUCER), reproducer.as_bytes())?;
        self.put(&folder.join(FINDING), &json(finding)?)
    }

    /// The totals as last saved.
    pub fn stats(&self) -> Result<Stats> {
        files::read_stats(&self.folder)
    }

    /// Saves the totals.
    pub fn save_stats(&self, stats: &Stats) -> Result<()> {
        self.put(Path::new(STATS), &json(stats)?)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        fs::remove_dir_all(self.folder.join(STAGING)).ok();
    }
}
