//! The inputs that a fuzzer saves, and when it saves each.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use brink_protocol::shared::MAX_INPUT;
use walkdir::{DirEntry, WalkDir};

/// How often a running fuzzer's folder is listed. libFuzzer deletes an input when it finds a shorter one like it.
const LISTING_INTERVAL: Duration = Duration::from_secs(1);

/// Whether `folder` is that of one instance of AFL++ or Brink, which holds much besides inputs.
fn is_instance(folder: &Path) -> bool {
    folder.join("queue").is_dir()
        && ["fuzzer_setup", "fuzzer_stats", "brink.json"].iter().any(|name| folder.join(name).is_file())
}

/// The inputs under `folder` in order of name, or that file itself. Hidden files and those over 16 MiB are left out.
pub(crate) fn inputs_in(folder: &Path) -> Vec<PathBuf> {
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let (mut inputs, mut instance) = (Vec::new(), None::<PathBuf>);
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
        .flatten()
    {
        let (path, name) = (entry.path(), entry.file_name().as_encoded_bytes());
        if entry.file_type().is_dir() && is_instance(path) {
            instance = Some(path.into());
        }
        let is_input = name.starts_with(b"id:")
            || [&b"input"[..], b"first-input"].contains(&name)
            || instance.as_ref().is_none_or(|instance| !path.starts_with(instance));
        if is_input && entry.metadata().is_ok_and(|data| data.is_file() && data.len() <= MAX_INPUT as u64) {
            inputs.push(entry.into_path());
        }
    }
    inputs
}

/// Links each input that a fuzzer saves in `out` into `kept`. The new name starts with the milliseconds until then.
pub(crate) struct Collector<'a> {
    out: &'a Path,
    kept: &'a Path,
    started: SystemTime,
    budget: Duration,
    /// The inodes that have been kept. The links keep their numbers from being used again.
    seen: HashSet<u64>,
}

/// The seconds at which the input that a [`Collector`] has kept as `path` was saved.
pub(crate) fn seconds_of(path: &str) -> Option<f64> {
    let (millis, _) = path.rsplit('/').next()?.split_once('-')?;
    millis.parse::<u64>().ok().map(|millis| millis as f64 / 1000.0)
}

impl<'a> Collector<'a> {
    /// The trial starts now. What is saved after `budget` does not count.
    pub(crate) fn new(out: &'a Path, kept: &'a Path, budget: Duration) -> Collector<'a> {
        Collector { out, kept, started: SystemTime::now(), budget, seen: HashSet::new() }
    }

    fn collect(&mut self) -> Result<()> {
        for path in inputs_in(self.out) {
            // The fuzzer may delete or replace a file at any moment.
            let Ok(data) = fs::metadata(&path) else { continue };
            let saved_at = data.modified()?.duration_since(self.started).unwrap_or_default();
            if saved_at > self.budget || self.seen.contains(&data.ino()) {
                continue;
            }
            let link = self.kept.join(format!("{:012}-{:06}", saved_at.as_millis(), self.seen.len()));
            let kept = path
                .canonicalize()
                .and_then(|path| fs::hard_link(&path, &link).or_else(|_| fs::copy(path, &link).map(drop)));
            match kept {
                Ok(()) => drop(self.seen.insert(data.ino())),
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(error).context(format!("cannot write {}; free some space", link.display()));
                }
            }
        }
        Ok(())
    }

    /// Collects while `fuzz` runs, and once more after it.
    pub(crate) fn during<T>(mut self, fuzz: impl FnOnce() -> Result<T>) -> Result<T> {
        fs::create_dir_all(self.kept)
            .with_context(|| format!("cannot make {}; free some space", self.kept.display()))?;
        let (running, ended) = mpsc::channel::<()>();
        let collector = &mut self;
        let outcome = std::thread::scope(|scope| {
            // What fails here fails again in the last collection, which reports it.
            scope.spawn(move || {
                while ended.recv_timeout(LISTING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    collector.collect().ok();
                }
            });
            let _running = running;
            fuzz()
        })?;
        self.collect().map(|()| outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &Path, modified: SystemTime) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, path.file_name().unwrap().as_encoded_bytes()).unwrap();
        fs::File::open(path).unwrap().set_modified(modified).unwrap();
    }

    #[test]
    fn only_the_inputs_of_an_instance_count() {
        let folder = tempfile::tempdir().unwrap();
        let inputs =
            ["afl/crashes/id:0", "afl/findings/1/input", "afl/queue/id:0", "corpus/ab12", "crash-ab12"];
        for name in inputs.iter().chain(&[
            "afl/fuzzer_stats",
            "afl/crashes/README.txt",
            "afl/queue/.state/id:1",
            ".log",
        ]) {
            write(&folder.path().join(name), SystemTime::now());
        }
        assert_eq!(inputs_in(folder.path()), inputs.map(|name| folder.path().join(name)));
    }

    #[test]
    fn an_input_is_kept_once_with_its_time_even_if_it_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let (out, kept) = (folder.path().join("out"), folder.path().join("kept"));
        fs::create_dir(&kept).unwrap();
        let mut collector = Collector::new(&out, &kept, Duration::from_secs(60));
        let started = collector.started;
        let save = |name, seconds| write(&out.join(name), started + Duration::from_secs(seconds));
        save("deleted", 20);
        save("stays", 5);
        collector.collect().unwrap();
        fs::remove_file(out.join("deleted")).unwrap();
        save("late", 61);
        save("later", 30);
        collector.collect().unwrap();
        let found = |path: PathBuf| {
            format!("{} {:?}", fs::read_to_string(&path).unwrap(), seconds_of(path.to_str().unwrap()))
        };
        assert_eq!(
            Vec::from_iter(inputs_in(&kept).into_iter().map(found)),
            ["stays Some(5.0)", "deleted Some(20.0)", "later Some(30.0)"]
        );
    }
}
