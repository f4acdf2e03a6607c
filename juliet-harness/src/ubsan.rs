//! The independent check of an error in a good build: plain clang with UBSan.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use brink_campaign::{Finding, Input};
use brink_executor::{Printed, run_once};

use crate::building::{self, Compilers, Half};
use crate::suite::Case;

/// The longest that a case may take under UBSan.
const TIME_LIMIT: Duration = Duration::from_secs(20);

const WIDTHS: [&str; 2] = ["-m64", "-m32"];

pub(crate) struct Ubsan {
    clang: Compilers,
    /// What each case is linked with, for 64 bits and for 32.
    objects: [[PathBuf; 2]; 2],
}

impl Ubsan {
    /// Finds the clang behind `brink`, and compiles what each case needs into `folder`.
    pub(crate) fn prepare(brink: &Compilers, folder: &Path, has_model: bool) -> Result<Ubsan> {
        let answer = building::run(Command::new(&brink.c).arg("-print-prog-name=clang"))?;
        let c =
            PathBuf::from(answer.map_err(|complaint| anyhow!("cannot find clang: {complaint}"))?.trim_end());
        let clang = Compilers { cxx: c.with_file_name("clang++"), c, support: brink.support.clone() };
        let (stand_ins, objects) = (
            folder.join("stand_ins.c"),
            WIDTHS.map(|width| ["plain-io", "stand_ins"].map(|name| folder.join(format!("{name}{width}.o")))),
        );
        fs::write(&stand_ins, include_str!("stand_ins.c"))
            .with_context(|| format!("cannot write in {}; set TMPDIR", folder.display()))?;
        for (width, [io, own]) in WIDTHS.iter().zip(&objects).take(1 + usize::from(has_model)) {
            clang.compile(&clang.support.join("io.c"), &[width], io)?;
            clang.compile(&stand_ins, &[width], own)?;
        }
        Ok(Ubsan { clang, objects })
    }

    /// Builds the good half of `case` as `program`. Gives any complaint.
    pub(crate) fn build(&self, case: &Case, has_model: bool, program: &Path) -> Result<Option<String>> {
        let (width, [io, stand_ins]) =
            (WIDTHS[usize::from(has_model)], &self.objects[usize::from(has_model)]);
        let checks = format!("-fsanitize={}", case.weakness.ubsan);
        self.clang.build(
            case,
            Half::Good,
            &[checks.as_ref(), width.as_ref(), io.as_ref(), stand_ins.as_ref()],
            program,
        )
    }
}

/// What `program` says of the line of `finding` when it is given the input in the file `input`, if anything.
pub(crate) fn confirmation(program: &Path, finding: &Finding, input: &Path) -> Result<Option<String>> {
    let input = Input::read(input)?;
    let values: Vec<String> = input.rand().iter().flatten().map(u32::to_string).collect();
    let mut command = Command::new(program);
    command.env("RAND_VALUES", values.join(" ")).env("UBSAN_OPTIONS", "symbolize=0:print_summary=0");
    command.current_dir(program.parent().unwrap_or(program));
    let said = run_once(&command, &input.bytes, Printed::Errors, TIME_LIMIT)?;
    let name = Path::new(&finding.place.path).file_name().unwrap_or_default().to_string_lossy();
    let place = format!("/{name}:{}:", finding.place.line);
    let error = |line: &str| {
        line.split_once(": runtime error: ")
            .filter(|(at, _)| at.contains(&place))
            .map(|(_, error)| error.into())
    };
    Ok(String::from_utf8_lossy(&said).lines().find_map(error))
}
