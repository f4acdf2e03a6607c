//! Building a function's harness, and linking it anew with the library as that is today.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use brink_campaign::Start;

use crate::call::Call;
use crate::{Plan, source};

/// The folder in OUT for the harnesses, their sources, and the words of their links.
pub(crate) const FOLDER: &str = ".harnesses";

fn beside(harness: &Path, extension: &str) -> PathBuf {
    harness.with_added_extension(extension)
}

pub(crate) fn build(plan: &Plan, call: &Call, harness: &Path) -> Result<()> {
    let link = Start { command: plan.link.clone(), folder: std::env::current_dir()? };
    let written = fs::create_dir_all(harness.parent().unwrap_or(harness))
        .and_then(|()| fs::write(beside(harness, "c"), source::harness(call, &plan.setup)))
        .and_then(|()| fs::write(beside(harness, "link"), serde_json::to_vec(&link)?));
    written.with_context(|| format!("cannot write beside {}; free some space", harness.display()))?;
    compile(&plan.compiler, harness, &link, harness)
}

/// If `program` is a harness of `brink function`, builds it as `output` with today's libraries, and gives `true`.
pub fn relink(compiler: &Path, program: &Path, output: &Path) -> Result<bool> {
    if !program.parent().is_some_and(|folder| folder.ends_with(FOLDER)) {
        return Ok(false);
    }
    let link = fs::read(beside(program, "link")).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let link = link.with_context(|| {
        format!("cannot tell which library {} tests; run the same `brink function` again", program.display())
    })?;
    compile(compiler, program, &link, output).map(|()| true)
}

fn compile(compiler: &Path, harness: &Path, link: &Start, output: &Path) -> Result<()> {
    let (mut command, exemptions) = (Command::new(compiler), tempfile::NamedTempFile::new()?);
    fs::write(&exemptions, source::EXEMPTIONS)?;
    command.arg(OsString::from_iter(["-fsanitize-ignorelist=".as_ref(), exemptions.path().as_os_str()]));
    // The harness catches the faults of calls that leave their rooms. Brink's runtime must not take those for crashes.
    command.arg("-Dsigaction(number,new,old)=__sigaction(number,new,old)");
    command.args(["-O2", "-w", "-fno-builtin", "-fsanitize=fuzzer"]).current_dir(&link.folder);
    command
        .arg(std::path::absolute(beside(harness, "c"))?)
        .args(&link.command)
        .arg("-o")
        .arg(std::path::absolute(output)?);
    let is_shared = |word: &&OsString| word.to_string_lossy().contains(".so");
    for library in
        link.command.iter().filter(is_shared).map(|word| link.folder.join(word)).filter(|it| it.is_file())
    {
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(library.parent().unwrap_or(&library));
    }
    let run = command
        .output()
        .with_context(|| format!("cannot run {}; install it beside brink", compiler.display()))?;
    let said = String::from_utf8_lossy(&run.stderr).lines().take(6).collect::<Vec<_>>().join("\n");
    ensure!(
        run.status.success(),
        "its harness does not link; put all that the library needs after `--`:\n{said}"
    );
    Ok(())
}
