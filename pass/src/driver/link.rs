//! Linking the fast program as asked, with Brink's runtime. Its twin is linked afterwards.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_protocol::symbols::CONTEXT;

use super::job::Job;
use super::{Session, libfuzzer, sections, unguarded, warn, write};
use crate::{runtimes, x86_64};

impl Job {
    pub(super) fn is_library(&self) -> bool {
        self.has("-shared --shared -Bshareable")
    }

    /// The file that the linker's `word` names, as a path or with `-l`.
    pub(super) fn file_of(&self, word: &OsStr) -> Option<PathBuf> {
        let Some(library) = word.to_str().and_then(|word| word.strip_prefix("-l")) else {
            return Some(PathBuf::from(word)).filter(|path| path.is_file() && Some(&**path) != self.output());
        };
        let names = match library.strip_prefix(':') {
            Some(exact) => vec![exact.to_owned()],
            None => vec![format!("lib{library}.so"), format!("lib{library}.a")],
        };
        let paths =
            self.values("-L").flat_map(|folder| names.iter().map(move |name| Path::new(folder).join(name)));
        Vec::from_iter(paths).into_iter().find(|path| path.is_file())
    }

    /// Puts `words` before the user's inputs, and after the start-up files.
    pub(super) fn prepend_inputs(&mut self, words: Vec<OsString>) {
        let is_start = |word: &OsString| {
            Path::new(word).file_name().is_some_and(|it| it.to_string_lossy().contains("crtbegin"))
        };
        let at = self.0.iter().position(is_start).map_or(1, |at| at + 1);
        self.0.splice(at..at, words);
    }

    /// Puts `words` after the user's inputs, and before the C library.
    pub(super) fn append_inputs(&mut self, words: Vec<OsString>) {
        let at = self.0.iter().rposition(|word| word == "-lc").unwrap_or(self.0.len());
        self.0.splice(at..at, words);
    }
}

impl Session {
    /// Runs a job of the linker.
    pub(super) fn link(&self, job: &Job) -> Result<()> {
        let is_program = job.has("-lc") && !job.has("-r --relocatable") && !job.is_library();
        if job.emulation() != Some(x86_64::EMULATION) || !(is_program || job.is_library()) {
            return self.run(job);
        }
        self.run(&if is_program {
            // Brink's runtime must come before a sanitizer's, since both have a weak `sigaction`.
            self.with_runtime(self.with_libfuzzer(job.clone(), job)?, job, "fast", &runtimes::FAST)?
        } else {
            job.clone()
        })?;
        let Some(output) = job.output().filter(|output| output.is_file()) else { return Ok(()) };
        let linked = fs::read(output).with_context(|| format!("cannot read {}", output.display()))?;
        let objects = sections::twin_objects(&linked)?;
        if objects.is_empty() && !is_program {
            return Ok(());
        }
        let lacks = unguarded::describe(job, &linked);
        lacks.iter().for_each(|lack| warn(&format!("in {}, {lack}", output.display())));
        match self.link_twin(job, &objects)? {
            Ok(twin) => sections::replace_twin(output, &linked, &twin, &lacks)?,
            Err(complaint) => warn(&format!(
                "{} has no taint twin, so it will be fuzzed without solving:\n{complaint}",
                output.display()
            )),
        }
        Ok(())
    }

    /// Adds the runtime of a `variant` to the link of a program, and shows it to shared libraries. `asked` is the
    /// user's own link.
    pub(super) fn with_runtime(
        &self,
        mut job: Job,
        asked: &Job,
        variant: &str,
        runtime: &[&[u8]],
    ) -> Result<Job> {
        let has_main = || {
            asked.0.iter().filter_map(|word| asked.file_of(word)).any(|path| sections::defines_main(&path))
        };
        let main = (asked.is_harness() && !has_main()).then_some(runtimes::HARNESS_MAIN);
        job.0.retain(|word| libfuzzer::name_in(word).is_none());
        job.prepend_inputs(self.write_objects(&format!("{variant}.o"), runtime.iter().copied().chain(main))?);
        let mut last = self.write_objects("harness.a", [&*harness_archive()?].into_iter())?;
        if !job.has("-static") {
            let exports = self.scratch.path().join("exports");
            write(&exports, format!("{{ __brink_*; \"{CONTEXT}\"; }};\n").as_bytes())?;
            last.extend(["--dynamic-list".into(), exports.into()]);
        }
        job.append_inputs(last);
        Ok(job)
    }

    pub(super) fn write_objects<'a>(
        &self,
        name: &str,
        objects: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<OsString>> {
        let written = objects.enumerate().map(|(index, object)| {
            let path = self.temporary(index, name);
            write(&path, object).map(|()| path.into())
        });
        written.collect()
    }
}

/// The archive for harnesses, with the path of the `brink` beside this compiler in the room that it has for that.
fn harness_archive() -> Result<Vec<u8>> {
    const MARK: &[u8] = b"@BRINK_TOOL@";
    let (mut archive, tool) = (runtimes::HARNESS.to_vec(), std::env::current_exe()?.with_file_name("brink"));
    let at = archive
        .windows(MARK.len())
        .position(|bytes| bytes == MARK)
        .context("the runtime has lost its mark")?;
    archive[at..at + MARK.len()].fill(0);
    archive[at..].iter_mut().zip(tool.as_os_str().as_bytes()).for_each(|(to, from)| *to = *from);
    Ok(archive)
}
