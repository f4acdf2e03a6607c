//! The folder of results, which several shards may share.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{Flock, FlockArg};
use serde_json::json;

use crate::Results;
use crate::record::Record;

const CASES: &str = "cases";
const KEPT: &str = "kept";
/// The version of `results.json`. Adding a member does not raise it.
const FORMAT: u32 = 1;

pub(crate) struct Store(PathBuf);

fn csv(records: &[Record]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = "name,cwe,subset,family,flow,language,class,kind,line,bad_runs,good_runs,false_reports,real_errors_in_good,seconds,note";
    writer.write_record(header.split(','))?;
    for record in records {
        let Record {
            name,
            cwe,
            subset,
            family,
            flow,
            language,
            class,
            finding,
            bad_runs,
            good_runs,
            seconds,
            note,
            ..
        } = record;
        let (kind, line) = finding.as_ref().map(|finding| (finding.kind, finding.line)).unzip();
        let [false_reports, real] = [false, true].map(|confirmed| record.good(confirmed).count());
        writer.serialize((
            name,
            cwe,
            subset,
            family,
            flow,
            language,
            class,
            kind,
            line,
            bad_runs,
            good_runs,
            false_reports,
            real,
            seconds,
            note,
        ))?;
    }
    Ok(writer.into_inner()?)
}

impl Store {
    /// Opens `out`, creating it if need be. A folder that holds something else is refused.
    pub(crate) fn open(out: &Path) -> Result<Store> {
        let mut names = fs::read_dir(out).into_iter().flatten().flatten().map(|entry| entry.file_name());
        ensure!(
            names.all(|name| name.as_encoded_bytes().starts_with(b".")) || out.join(CASES).is_dir(),
            "{} holds something other than Juliet results; choose a new or empty folder for -o",
            out.display()
        );
        fs::create_dir_all(out.join(CASES))
            .with_context(|| format!("cannot write in {}; choose another folder for -o", out.display()))?;
        Ok(Store(out.into()))
    }

    fn path_of(&self, case: &str) -> PathBuf {
        self.0.join(CASES).join(format!("{case}.json"))
    }

    pub(crate) fn folder_for(&self, case: &str) -> PathBuf {
        self.0.join(KEPT).join(case)
    }

    /// The stored result of a case. A damaged one counts as none, and so is made again.
    pub(crate) fn read(&self, case: &str) -> Option<Record> {
        serde_json::from_slice(&fs::read(self.path_of(case)).ok()?).ok()
    }

    /// Writes a file in one step.
    fn put(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let mut staged =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&self.0)?;
            staged.write_all(bytes)?;
            Ok(staged.persist(path).map(drop)?)
        };
        write().with_context(|| {
            format!("cannot write {}; free some space, and run the same command to resume", path.display())
        })
    }

    pub(crate) fn write(&self, record: &Record) -> Result<()> {
        self.put(&self.path_of(&record.name), &serde_json::to_vec_pretty(record)?)
    }

    /// Writes what `gather` gives as JSON and CSV. Shards take turns, so that the last to end has seen all.
    pub(crate) fn summarise(&self, gather: impl FnOnce() -> Results) -> Result<Results> {
        let _turn =
            File::open(self.0.join(CASES)).ok().map(|folder| Flock::lock(folder, FlockArg::LockExclusive));
        let results = gather();
        let all = json!({ "format": FORMAT, "pending": results.pending, "cases": results.records });
        self.put(&self.0.join("results.json"), &serde_json::to_vec_pretty(&all)?)?;
        self.put(&self.0.join("results.csv"), &csv(&results.records)?)?;
        Ok(results)
    }
}
