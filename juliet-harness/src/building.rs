//! Building a case's two programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow};
use brink_executor::Scratch;

use crate::suite::Case;
use crate::ubsan::Ubsan;

/// Which half of a case is built.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Half {
    Bad,
    Good,
}

impl Half {
    pub(crate) fn name(self) -> &'static str {
        if self == Half::Bad { "bad" } else { "good" }
    }

    /// The macro that leaves the other half out, and what the names of that half's own files have in them.
    fn omits(self) -> (&'static str, &'static str) {
        if self == Half::Bad { ("OMITGOOD", "_good") } else { ("OMITBAD", "_bad.") }
    }
}

/// A C compiler and a C++ compiler.
pub(crate) struct Compilers {
    pub(crate) c: PathBuf,
    pub(crate) cxx: PathBuf,
    pub(crate) support: PathBuf,
}

/// Runs a compiler. Gives its output, or the first lines of its complaint.
pub(crate) fn run(command: &mut Command) -> Result<Result<String, String>> {
    let run = command.stdin(Stdio::null()).output();
    let run = run.with_context(|| {
        format!("cannot run {}; install it beside brink", command.get_program().display())
    })?;
    let complaint = || String::from_utf8_lossy(&run.stderr).lines().take(8).collect::<Vec<_>>().join("\n");
    Ok(if run.status.success() { Ok(String::from_utf8_lossy(&run.stdout).into()) } else { Err(complaint()) })
}

impl Compilers {
    /// Compiles `source`, which every case is linked with, to `object`.
    pub(crate) fn compile(&self, source: &Path, flags: &[&str], object: &Path) -> Result<()> {
        let compiled = run(Command::new(&self.c)
            .args(flags)
            .args(["-w", "-c", "-I"])
            .args([&self.support, source])
            .arg("-o")
            .arg(object))?;
        compiled
            .map(drop)
            .map_err(|complaint| anyhow!("{} does not compile; restore it:\n{complaint}", source.display()))
    }

    /// Builds one half of `case` as `program`, with the further words `extra`. Gives any complaint.
    pub(crate) fn build(
        &self,
        case: &Case,
        half: Half,
        extra: &[&OsStr],
        program: &Path,
    ) -> Result<Option<String>> {
        let (omit, other) = half.omits();
        // A file of the other half would compile to nothing, and take as long as any.
        let is_omitted = |file: &Path| {
            file.file_name().is_some_and(|name| {
                name.to_string_lossy().get(case.name.len()..).is_some_and(|end| end.starts_with(other))
            }) && std::fs::read(file)
                .is_ok_and(|text| String::from_utf8_lossy(&text).contains(&format!("#ifndef {omit}")))
        };
        let mut command = Command::new(if case.is_cxx() { &self.cxx } else { &self.c });
        command.args(["-w", "-DINCLUDEMAIN", &format!("-D{omit}"), "-I"]).arg(&self.support);
        for file in case.files.iter().filter(|file| !is_omitted(file)) {
            match file.extension().and_then(OsStr::to_str) {
                Some("c") => command.args(["-x", "c"]).arg(file),
                Some("cpp") => command.args(["-x", "c++"]).arg(file),
                _ => continue,
            };
        }
        Ok(run(command.args(["-x", "none"]).args(extra).args(["-lm", "-o"]).arg(program))?.err())
    }
}

const MODEL: &str = "-fbrink-model=ilp32";

/// Whether a 32-bit program in C++ can be built in `folder`, and runs.
fn runs_32_bits(compilers: &Compilers, folder: &Path) -> Result<bool> {
    let (source, program) = (folder.join("probe.cpp"), folder.join("probe"));
    std::fs::write(&source, "#include <new>\nint main() { delete new int; }\n")?;
    let built = run(Command::new(&compilers.cxx).arg("-m32").arg(source).arg("-o").arg(&program))?;
    Ok(built.is_ok() && Command::new(program).status().is_ok_and(|status| status.success()))
}

/// What all cases are built with.
pub(crate) struct Tools {
    brink: Compilers,
    io: PathBuf,
    /// The same for the 32-bit model, if a case needs that and the machine can build and run it.
    model_io: Option<PathBuf>,
    pub(crate) ubsan: Ubsan,
    pub(crate) scratch: Scratch,
}

impl Tools {
    pub(crate) fn prepare(compiler: &Path, support: &Path, wants_model: bool) -> Result<Tools> {
        let scratch = Scratch::for_programs()?;
        let brink = Compilers {
            c: compiler.into(),
            cxx: compiler.with_file_name("brink-c++"),
            support: support.into(),
        };
        let io = scratch.path().join("io.o");
        brink.compile(&support.join("io.c"), &[], &io)?;
        let model_io =
            (wants_model && runs_32_bits(&brink, scratch.path())?).then(|| scratch.path().join("model-io.o"));
        model_io.iter().try_for_each(|object| brink.compile(&support.join("io.c"), &[MODEL], object))?;
        Ok(Tools {
            ubsan: Ubsan::prepare(&brink, scratch.path(), model_io.is_some())?,
            brink,
            io,
            model_io,
            scratch,
        })
    }

    /// Whether `case` is built and scored under the 32-bit model.
    pub(crate) fn has_model_for(&self, case: &Case) -> bool {
        case.weakness.needs_32_bits() && self.model_io.is_some()
    }

    /// Builds one half of `case` for fuzzing. Gives any complaint.
    pub(crate) fn build(&self, case: &Case, half: Half, program: &Path) -> Result<Option<String>> {
        match self.model_io.as_ref().filter(|_| self.has_model_for(case)) {
            Some(io) => self.brink.build(case, half, &[MODEL.as_ref(), io.as_ref()], program),
            None => self.brink.build(case, half, &[self.io.as_ref()], program),
        }
    }
}
