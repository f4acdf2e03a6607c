//! One source file into one object that carries its twin and its site table.
//!
//! What Brink cannot do costs that file alone: first its twin, then its guards, and never the build.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;

use super::job::Job;
use super::{Session, afl, isolation, settings, warn};
use crate::transform::{self, Settings};
use crate::{instrument, x86_64};

/// The languages that get guards, as `-x` names them.
const GUARDED: &str = "c cpp-output c++ c++-cpp-output c++-module c++-module-cpp-output pcm";
const MAKES_CODE: &str = "-emit-obj -S";
const MAKES_BITCODE: &str = "-emit-llvm -emit-llvm-bc";

impl Session {
    /// Runs a job of the compiler. `index` tells its temporary files from those of other jobs.
    pub(super) fn compile(&self, job: &Job, index: usize) -> Result<()> {
        let triple = job.value_after("-triple").unwrap_or_default().to_string_lossy();
        let plain = job.clone().with_list("-fsanitize=", |name| !name.starts_with("fuzzer"));
        let lack = match job.language() {
            _ if !x86_64::is_target(&triple) => Some(format!(
                "Brink guards only 64-bit code for x86 Linux, and this is {triple}, as under -m32. For the errors of a 32-bit build, use -fbrink-model=ilp32 in its place"
            )),
            _ if job.has(MAKES_BITCODE) => Some("it is compiled to bitcode. Leave out -emit-llvm".into()),
            "ir" => Some("bitcode has lost the types of C. Compile its source with brink-cc".into()),
            language if job.has(MAKES_CODE) && !GUARDED.split(' ').any(|known| known == language) => {
                Some(format!("it is {language}, and not C or C++"))
            }
            _ => None,
        };
        if let Some(cause) = lack {
            if job.has(MAKES_CODE) || job.has(MAKES_BITCODE) {
                warn(&format!("{} gets no guards: {cause}", job.input().display()));
            }
            return self.run(&plain);
        }

        // A precompiled header or module must agree with the code that uses it, and so must what is preprocessed apart.
        let plain = plain.with(afl::definitions());
        let rules = settings::rules(job, &self.own);
        let checks = instrument::clang_checks(rules);
        let checked =
            (plain.clone().with_list("-fsanitize-trap=", |name| !checks.split(',').any(|ours| ours == name)))
                .without("-fsanitize-undefined-strip-path-components=")
                .with(transform::language_options(rules));
        if !job.has(MAKES_CODE) {
            return self.run(&checked);
        }

        // Findings get their places from debug information, so its paths must be true.
        let bitcode = self.temporary(index, "bc");
        let front_end = checked
            .without("-discard-value-names -gno-column-info -fdebug-prefix-map= -fdebug-compilation-dir=");
        let emitting = transform::emitting_options(rules, settings::keeps_debug_info(job));
        self.emit(front_end.without_pairs("-o").with(emitting).with([Path::new("-o"), &bitcode]))?;

        let mut settings = settings::of(job, &self.own)?;
        if self.own.has_model {
            settings.judge = self.compile_judge(job, index)?;
        }
        let Some(first) = self.finish(&plain, index, &settings)? else { return Ok(()) };
        settings.has_twin = false;
        let (lacks, cause) = match self.finish(&plain, index, &settings)? {
            None => ("taint twin, so its branches are not solved", first),
            // If the fault is the source's, as with wrong assembly, clang now says so.
            Some(second) => self.run(&plain.with(["-w"])).map(|()| ("guards", second))?,
        };
        warn(&format!(
            "{} gets no {lacks}. Please report this, with the file: {cause}",
            job.input().display()
        ));
        Ok(())
    }

    /// Runs the `front_end`. Clang's writer of bitcode reads a file's assembly without the options that it needs, so
    /// if that fails, the IR is written as text.
    fn emit(&self, front_end: Job) -> Result<()> {
        let run = self.command(&front_end)?.stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()?;
        if !run.status.success() && String::from_utf8_lossy(&run.stderr).contains("<inline asm>") {
            return self.run(&front_end.without("-emit-llvm-bc").with(["-emit-llvm"]));
        }
        std::io::stderr().write_all(&run.stderr)?;
        self.conclude(&front_end, run.status)
    }

    /// Instruments the bitcode of the job at `index`, and generates its code. Gives the complaint if that fails.
    fn finish(&self, job: &Job, index: usize, settings: &Settings) -> Result<Option<String>> {
        let [input, output, log_path] =
            ["bc", "fast.bc", "log"].map(|extension| self.temporary(index, extension));
        let (log, twin) = (File::create(&log_path)?, transform::twin_bitcode(&output));
        fs::remove_file(&twin).ok();
        let succeeds =
            |job: Job| anyhow::Ok(self.command(&job)?.stderr(log.try_clone()?).status()?.success());
        let generator = job
            .clone()
            .without("-fdebug-prefix-map= -fdebug-compilation-dir=")
            .with(["-w", "-ffp-contract=off"]);
        let twin_generator = (generator.clone().on_bitcode(&twin))
            .without_pairs("-o -split-dwarf-file -split-dwarf-output -stack-usage-file")
            .with([
                "-emit-obj".as_ref(),
                "-disable-llvm-passes".as_ref(),
                "-o".as_ref(),
                &*transform::twin_object(&output),
            ]);
        // CodeGenPrepare otherwise starts a function anew after each change, and guards bring many.
        let fast_generator = (generator.on_bitcode(&output).with(["-mllvm", "-cgpp-huge-func=0"]))
            .with(settings.pipeline.as_ref().map(|_| "-disable-llvm-passes"));
        let is_done = isolation::succeeds(&log, || transform::instrument(&input, &output, settings))?
            && (!twin.exists() || succeeds(twin_generator)?)
            && succeeds(fast_generator)?;
        let said = String::from_utf8_lossy(&fs::read(log_path)?).into_owned();
        let first_lines =
            Vec::from_iter(said.lines().filter(|line| !line.trim().is_empty()).take(2)).join(" ");
        Ok((!is_done).then(|| if said.is_empty() { "LLVM has crashed".into() } else { first_lines }))
    }
}
