//! The judge of `-fbrink-model=ilp32`: the same sources, built by clang with `-m32`, UBSan and ASan.
//!
//! Its objects ride in a section, as the twin's do. What cannot be built costs the judge alone, and never the build.

mod headers;
mod link;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;

use super::job::Job;
use super::plan::{self, Plan};
use super::{Session, afl, isolation, warn};
use crate::transform::{self, JudgeFiles};

/// The packages that any 32-bit build needs, on Debian and Ubuntu.
const PACKAGES: &str = "gcc-multilib and g++-multilib";
/// A project's configuration asks for large files only where it must, which is not on x86-64.
const OPTIONS: &str = "-m32 -D_FILE_OFFSET_BITS=64 -w -Qunused-arguments -fno-caret-diagnostics -gline-tables-only -fno-sanitize=all \
    -fno-sanitize-trap=all -fsanitize-recover=all -fsanitize=address,signed-integer-overflow,unsigned-integer-overflow,shift,\
    unsigned-shift-base,integer-divide-by-zero,implicit-integer-truncation,float-cast-overflow";

/// The first lines of a tool's `complaint` that tell of errors.
fn first_errors(complaint: &[u8]) -> String {
    let text = String::from_utf8_lossy(complaint);
    let is_telling =
        |line: &&str| !line.contains("skipping incompatible") && !line.starts_with("In file included");
    Vec::from_iter(text.lines().filter(is_telling).take(2)).join(" ")
}

impl Session {
    /// The jobs of the same command line for the judge.
    fn plan_judge(&self) -> Result<Vec<Job>> {
        let is_static = |word: &&OsString| {
            ["-static", "--static", "-static-pie", "-shared-libsan"].iter().any(|it| word == it)
        };
        let words = Vec::from_iter(self.words.iter().filter(|word| !is_static(word)).cloned());
        let plan = Plan::of(self.clang, &plan::with_options(&words, OPTIONS), self.scratch.path())?;
        Ok(plan.map_or_else(Vec::new, |plan| plan.jobs))
    }

    /// Runs `job` quietly. Gives its complaint if it fails.
    fn attempt(&self, job: &Job) -> Result<Result<(), String>> {
        let run = self.command(job)?.output()?;
        Ok(if run.status.success() { Ok(()) } else { Err(first_errors(&run.stderr)) })
    }

    fn build_judge_object(&self, planned: Job, index: usize) -> Result<Result<JudgeFiles, String>> {
        let [bitcode, checked, object, log, included] =
            ["32.bc", "judge.bc", "judge.o", "judge.log", "judge.headers"]
                .map(|it| self.temporary(index, it));
        let job = (planned.without_pairs("-o -dependency-file -MT -split-dwarf-file -split-dwarf-output"))
            .without("-S -emit-obj -fdebug-prefix-map= -fdebug-compilation-dir= -gno-column-info -fsanitize-undefined-strip-path-components=");
        let emitting = ["-emit-llvm-bc", "-disable-llvm-passes"];
        let front_end = headers::without_precompiled(job.clone())
            .without("-discard-value-names -sys-header-deps")
            .with(afl::definitions())
            .with(emitting)
            .with([Path::new("-o"), &bitcode]);
        let mut compiled =
            self.attempt(&front_end.clone().with([Path::new("-header-include-file"), &included]))?;
        let remapped = headers::with_32_bit_sizes(&included)?;
        if !remapped.is_empty() {
            compiled = self.attempt(&front_end.with(remapped))?;
        }
        if let Err(complaint) = compiled {
            return Ok(Err(complaint));
        } else if !isolation::succeeds(&File::create(&log)?, || transform::prepare_judge(&bitcode, &checked))?
        {
            return Ok(Err(first_errors(&fs::read(log)?)));
        }
        let generated =
            self.attempt(&job.on_bitcode(&checked).with(["-emit-obj".as_ref(), Path::new("-o"), &object]))?;
        Ok(generated.map(|()| JudgeFiles { bitcode, object }))
    }

    /// Compiles the source of `job`, which is at `index` of the plan, for the judge.
    pub(super) fn compile_judge(&self, job: &Job, index: usize) -> Result<Option<JudgeFiles>> {
        let planned = self.plan_judge()?.into_iter().find(|it| it.is_compiler() && it.input() == job.input());
        let cause = match planned.filter(|_| job.input().is_file()) {
            Some(planned) => match self.build_judge_object(planned, index)? {
                Ok(files) => return Ok(Some(files)),
                Err(complaint) => complaint,
            },
            None => "clang refuses -m32 beside the other options, or the source is no file".into(),
        };
        let remedy =
            if cause.contains("file not found") { format!(". Install {PACKAGES}") } else { String::new() };
        warn(&format!(
            "{} does not compile for 32 bits, so only its 64-bit errors are found: {cause}{remedy}",
            job.input().display()
        ));
        Ok(None)
    }
}
