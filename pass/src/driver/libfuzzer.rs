//! The real libFuzzer in a harness. It does all but the search, and Brink's driver decides when to call it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Session;
use super::job::Job;
use crate::toolchain;

/// The symbols that Brink's runtime takes over, and their names in the linked copy of libFuzzer. Nothing defines the
/// last one, so libFuzzer does not initialise a harness a second time.
const RENAMED: [&str; 3] = [
    "LLVMFuzzerRunDriver=__brink_run_libfuzzer",
    "LLVMFuzzerMutate=__brink_libfuzzer_mutate",
    "LLVMFuzzerInitialize=__brink_libfuzzer_initialize",
];

/// libFuzzer's hooks in these functions keep stale bytes of the stack, in which LeakSanitizer may find a leaked pointer.
/// They only steer its search, so they are taken out.
const HOOKED: [&str; 8] =
    ["memcmp", "memmem", "strcasecmp", "strcasestr", "strcmp", "strncasecmp", "strncmp", "strstr"];

/// The name of the file or library that `word` stands for, if it is libFuzzer under one of its names.
pub(super) fn name_in(word: &OsStr) -> Option<&str> {
    let name = Path::new(word).file_name()?.to_str()?;
    let is_archive =
        ["libclang_rt.fuzzer", "libFuzzer", "libFuzzingEngine"].iter().any(|it| name.starts_with(it));
    (is_archive && name.ends_with(".a") || ["-lFuzzer", "-lFuzzingEngine"].contains(&name)).then_some(name)
}

impl Job {
    fn libfuzzer_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|word| name_in(word)).filter(|name| !name.contains("interceptors"))
    }

    fn has_sanitizer(&self) -> bool {
        let mut runtimes = self.options().filter_map(|word| Some(word.rsplit_once("libclang_rt.")?.1));
        runtimes.any(|name| name.contains("san") || name.starts_with("scudo"))
    }

    /// Whether the link is to have libFuzzer's `main`, unless one of its objects has another.
    pub(super) fn is_harness(&self) -> bool {
        self.libfuzzer_names().any(|name| !name.contains("no_main"))
    }
}

impl Session {
    /// The path of clang's runtime `part`. Its name has the processor in it unless its folder's name has.
    fn find_runtime(&self, part: &str) -> Result<PathBuf> {
        for name in [format!("libclang_rt.{part}-x86_64.a"), format!("libclang_rt.{part}.a")] {
            let said = Command::new(self.clang).arg(format!("-print-file-name={name}")).output()?.stdout;
            let path = Path::new(OsStr::from_bytes(said.trim_ascii_end()));
            if path.is_absolute() {
                return Ok(path.into());
            }
        }
        anyhow::bail!("{} lacks its runtime {part}. {}", self.clang, toolchain::INSTALL_HINT)
    }

    /// `job`, with the real libFuzzer if the user's link `asked` names any.
    pub(super) fn with_libfuzzer(&self, mut job: Job, asked: &Job) -> Result<Job> {
        if asked.libfuzzer_names().next().is_none() {
            return Ok(job);
        }
        let (mut objcopy, copy) = (Command::new("objcopy"), self.scratch.path().join("libfuzzer.a"));
        objcopy.args(RENAMED.iter().flat_map(|names| ["--redefine-sym", names]));
        objcopy.args(HOOKED.map(|name| format!("--localize-symbol=__sanitizer_weak_hook_{name}")));
        let run = objcopy.arg(self.find_runtime("fuzzer_no_main")?).arg(&copy).output();
        let run = run.context("cannot run objcopy; install binutils")?;
        ensure!(run.status.success(), "objcopy has failed: {}", String::from_utf8_lossy(&run.stderr).trim());
        let mut archives = vec![copy.into()];
        // Clang gives a harness with no sanitizer this one, which prints libFuzzer's stacks and catches faults.
        if !job.has_sanitizer() && !job.has("-static") {
            archives.push(self.find_runtime("ubsan_standalone")?.into());
        }
        job.prepend_inputs(
            [vec!["--whole-archive".into()], archives, vec!["--no-whole-archive".into()]].concat(),
        );
        let libraries =
            ["-lstdc++", "-lm", "-lpthread", "-lrt", "-ldl"].into_iter().filter(|it| !job.has(it));
        let libraries = Vec::from_iter(libraries.map(OsString::from));
        job.append_inputs(libraries);
        Ok(job)
    }
}
