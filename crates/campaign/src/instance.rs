//! One fuzzer's folder, open for writing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use brink_protocol::Kind;
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;

use crate::afl::{self, Pulse, Snapshot, Tallies, Tally};
use crate::files::*;
use crate::status::unix_time;
use crate::{FORMAT, Finding, Findings, Guard, Guards, Input, InputPart, SearchState, Setup, Stats};

/// `plot_data` gets a line after this many seconds.
const PLOT_SECONDS: f64 = 5.0;
/// In a long campaign the pause between two lines of `plot_data` grows to this part of the time so far.
const PLOT_PART: f64 = 0.001;

/// The folder `OUT/NAME`, locked against a second fuzzer.
pub struct Instance {
    folder: PathBuf,
    setup: Setup,
    tallies: Tallies,
    /// The seconds of the last line of `plot_data`.
    plotted_at: Option<f64>,
    _lock: Flock<File>,
}

pub(crate) fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, b"\n".into()].concat())
}

pub(crate) fn cannot_save(path: &Path) -> String {
    format!("cannot write {}; free some space, and run the same command to resume", path.display())
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "the instance name {name:?} is not valid; use letters, digits, - and _"
    );
    Ok(())
}

fn tally(folder: &Path) -> Result<Tally> {
    let changed = |path: &Path| path.metadata().and_then(|data| data.modified()).map_or(0, unix_time);
    Ok(numbered(folder)?
        .last()
        .map_or(Tally::default(), |(number, path)| Tally { count: number + 1, last: changed(path) }))
}

impl Instance {
    /// Opens the instance `name` in `out`, creating it if need be. A folder that holds something else is refused.
    pub fn open(out: &Path, name: &str, setup: &Setup) -> Result<Instance> {
        check_name(name)?;
        let (folder, others) = (out.join(name), entries(out)?);
        // Other fuzzers' instances have a queue too. An empty folder is one that is just starting.
        let is_ours = |other: &PathBuf| other.join(QUEUE).is_dir() || other.join(MANIFEST).is_file();
        let is_empty = |other: &PathBuf| entries(other).is_ok_and(|entries| entries.is_empty());
        ensure!(
            (others.iter().any(is_ours) || crate::project::is_in(out) || others.iter().all(is_empty))
                && (is_instance(&folder)? || is_empty(&folder)),
            "{} holds something other than a Brink campaign; choose a new or empty folder for -o",
            if folder.exists() { folder.display() } else { out.display() }
        );

        let cannot_write = || {
            format!("cannot write in {}; free some space, or choose another folder for -o", folder.display())
        };
        fs::create_dir_all(&folder).with_context(cannot_write)?;
        let lock =
            Flock::lock(File::open(&folder).with_context(cannot_write)?, FlockArg::LockExclusiveNonblock)
                .map_err(|_| {
                    anyhow!(
                        "another fuzzer is using {}; stop it, or name this instance with -S",
                        folder.display()
                    )
                })?;
        let [queue, crashes, hangs] = [QUEUE, CRASHES, HANGS].map(|part| tally(&folder.join(part)));
        let tallies = Tallies { queue: queue?, crashes: crashes?, hangs: hangs? };
        let instance =
            Instance { folder: folder.clone(), setup: setup.clone(), tallies, plotted_at: None, _lock: lock };
        fs::remove_dir_all(folder.join(STAGING)).ok();
        fs::create_dir(folder.join(STAGING)).with_context(cannot_write)?;
        instance.put(Path::new(MANIFEST), &json(&Manifest { format: FORMAT, setup })?)?;
        for part in [QUEUE, CRASHES, HANGS, FINDINGS] {
            fs::create_dir_all(folder.join(part)).with_context(cannot_write)?;
        }
        // The folders that findings go into must outlast a power cut as they do.
        for synced in [&folder.join(MANIFEST), &folder, out] {
            File::open(synced).and_then(|file| file.sync_all()).with_context(cannot_write)?;
        }
        Ok(instance)
    }

    /// Whether the queue of the instance `name` in `out` has any input with `part`.
    pub fn has_part(out: &Path, name: &str, part: InputPart) -> bool {
        part.path(&out.join(name).join(QUEUE).join("any")).parent().is_some_and(Path::exists)
    }

    /// Opens the log of the solver's attempts.
    pub fn attempt_log(&self) -> Result<crate::AttemptLog> {
        crate::AttemptLog::open(&self.folder)
    }

    /// Writes the files that tell AFL++'s tools how it was started, and whether it is the main instance.
    pub fn announce(&self, is_main: bool) -> Result<()> {
        self.put(Path::new(afl::COMMAND), afl::command_text(&self.setup).as_bytes())?;
        self.put(Path::new(afl::SETUP), afl::setup_text().as_bytes())?;
        fs::remove_file(self.folder.join(afl::MAIN_MARK)).ok();
        if is_main { self.put(Path::new(afl::MAIN_MARK), b"") } else { Ok(()) }
    }

    /// Has `build` make a file or folder out of sight, then moves it to `name` in one step.
    fn publish(&self, name: &Path, build: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let (staged, path) = (self.folder.join(STAGING).join("next"), self.folder.join(name));
        build(&staged).and_then(|()| fs::rename(&staged, &path)).with_context(|| {
            fs::remove_file(&staged).or_else(|_| fs::remove_dir_all(&staged)).ok();
            cannot_save(&path)
        })
    }

    fn put(&self, name: &Path, bytes: &[u8]) -> Result<()> {
        self.publish(name, |staged| fs::write(staged, bytes))
    }

    /// Puts `input` at `name`, with its parts.
    fn put_input(&self, name: &Path, input: &Input) -> Result<()> {
        for (path, bytes) in input.part_files(&self.folder.join(name)) {
            path.parent().map(|folder| fs::create_dir(folder).ok());
            self.put(path.strip_prefix(&self.folder)?, &bytes)?;
        }
        self.put(name, &input.bytes)
    }

    /// The files in the queue, oldest first, each with its number.
    pub fn queue(&self) -> Result<Vec<(usize, PathBuf)>> {
        numbered(&self.folder.join(QUEUE))
    }

    /// Stores `input` in the folder `part` under `number`. Gives the folder's new tally, and the file's path.
    fn append(&self, part: &str, number: usize, input: &Input, origin: &str) -> Result<(Tally, PathBuf)> {
        let name = Path::new(part).join(format!("id:{number:06},{origin}"));
        self.put_input(&name, input)?;
        Ok((Tally { count: number + 1, last: unix_time(SystemTime::now()) }, self.folder.join(name)))
    }

    /// Adds `input` to the queue, and gives its number and path. `origin` is as in `src:000003,op:havoc`.
    pub fn enqueue(&mut self, input: &Input, origin: &str) -> Result<(usize, PathBuf)> {
        let number = self.tallies.queue.count;
        let (tally, path) = self.append(QUEUE, number, input, origin)?;
        self.tallies.queue = tally;
        Ok((number, path))
    }

    /// Stores an input that a harness has rejected, under its `hash`. It is no part of the queue, and is not resumed.
    pub fn set_aside(&self, input: &Input, hash: u64) -> Result<PathBuf> {
        let (folder, name) = (self.folder.join(".rejected"), format!("{hash:016x}"));
        let path = folder.join(name);
        fs::create_dir_all(&folder).and_then(|()| input.write(&path)).with_context(|| cannot_save(&path))?;
        Ok(path)
    }

    /// The instance's findings.
    pub fn findings(&self) -> Findings {
        Findings { instance: self.folder.clone() }
    }

    /// The instance's index.
    pub fn index(&self) -> crate::IndexFile {
        crate::IndexFile { instance: self.folder.clone() }
    }

    /// Puts the input of a new finding that ends the run where AFL's tools look for it.
    pub fn show_to_afl(&mut self, finding: &Finding, input: &Input) -> Result<()> {
        let (Tallies { crashes, hangs, .. }, origin) = (self.tallies, format!("finding:{}", finding.id()));
        // AFL++ would take a recipe's text for the input.
        if finding.grown_to().is_some() {
            return Ok(());
        } else if finding.kind == Kind::Hang {
            self.tallies.hangs = self.append(HANGS, hangs.count, input, &origin)?.0;
        } else if finding.signal.is_some() {
            self.tallies.crashes = self.append(CRASHES, crashes.count, input, &origin)?.0;
        }
        Ok(())
    }

    /// The totals, the state of the search and the guards, as last saved. What is damaged starts anew, and is noted
    /// in `damage`.
    pub fn saved(&self, damage: &mut Vec<String>) -> (Stats, SearchState, Vec<Guard>) {
        (
            read_or_note(&self.folder.join(STATS), damage).unwrap_or_default(),
            read_or_note(&self.folder.join(SEARCH), damage).unwrap_or_default(),
            Guards::read(&self.folder, damage),
        )
    }

    /// Saves the totals, in AFL++'s forms too. The last ones of a start are always plotted.
    pub fn save_stats(&mut self, stats: &Stats, pulse: Pulse, is_last: bool) -> Result<()> {
        self.put(Path::new(STATS), &json(stats)?)?;
        // AFL++'s tools divide by both.
        if stats.execs == 0 || stats.corpus == 0 {
            return Ok(());
        }
        let snapshot = Snapshot { setup: &self.setup, stats, pulse, folders: self.tallies };
        self.put(Path::new(afl::STATS), snapshot.stats_text().as_bytes())?;
        let Some(plotted_at) = self.plotted_at.replace(stats.seconds) else {
            // A full disk may have left half a line.
            let old = fs::read_to_string(self.folder.join(PLOT)).unwrap_or_default();
            let whole = old.rfind('\n').map_or(afl::PLOT_HEADER, |end| &old[..=end]);
            return self.put(Path::new(PLOT), [whole, &snapshot.plot_line()].concat().as_bytes());
        };
        if !is_last && stats.seconds - plotted_at < PLOT_SECONDS.max(PLOT_PART * stats.seconds) {
            self.plotted_at = Some(plotted_at);
            return Ok(());
        }
        let path = self.folder.join(PLOT);
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(snapshot.plot_line().as_bytes()))
            .with_context(|| cannot_save(&path))
    }

    /// Saves the state of the search.
    pub fn save_search_state(&self, state: &SearchState) -> Result<()> {
        self.put(Path::new(SEARCH), &serde_json::to_vec(state)?)
    }

    /// Saves what is known of the guards, as [`Guards::to_json`] gives it.
    pub fn save_guards(&self, json: &[u8]) -> Result<()> {
        self.put(Path::new(GUARDS), json)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        fs::remove_file(self.folder.join(afl::MAIN_MARK)).ok();
        fs::remove_dir_all(self.folder.join(STAGING)).ok();
    }
}
