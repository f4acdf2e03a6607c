//! Linking the judge of a program or library, from the pieces that its first link has gathered.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use brink_protocol::section::{JUDGE_SECTION, Tag};
use brink_protocol::symbols::JUDGE_GREETING;
use object::Object;

use super::super::job::Job;
use super::super::sections::{self, Elf};
use super::super::{Session, warn, write};
use super::{PACKAGES, first_errors};
use crate::toolchain;

macro_rules! emulation {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../crates/executor/emulation/", $name)))),*] };
}

/// The sources of the emulation library. Brink itself builds where there is no 32-bit C library, so each link compiles them.
const EMULATION: [(&str, &str); 7] =
    emulation!("emulation.h", "opening.h", "rand.c", "redirects.c", "sending.c", "sockets.c", "waiting.c");

/// A judge, and for a program its emulation library. Or else why there is none.
type Linked = Result<Vec<(Tag, Vec<u8>)>, String>;

/// What to install or to do, after this `complaint` of the linker.
fn remedy(complaint: &str) -> String {
    let missing =
        complaint.split_once("cannot find -l").or(complaint.split_once("unable to find library -l"));
    let name = missing.and_then(|(_, rest)| rest.trim_start_matches(':').split([':', ' ']).next());
    let file = name.map(|name| if name.contains('.') { name.into() } else { format!("lib{name}.so") });
    let owner = file.and_then(|file| {
        Command::new("dpkg-query").args(["--search", &format!("*/x86_64-linux-gnu/{file}")]).output().ok()
    });
    let owner = owner
        .map(|said| String::from_utf8_lossy(&said.stdout).split(':').next().unwrap_or_default().to_owned());
    match owner.filter(|owner| !owner.is_empty() && owner != "libc6-dev") {
        Some(owner) => {
            format!("Run `dpkg --add-architecture i386` and `apt-get update`, and install {owner}:i386")
        }
        None if complaint.contains("undefined")
            || complaint.contains("incompatible")
            || complaint.contains("wrong format") =>
        {
            "Compile all its sources and libraries with -fbrink-model=ilp32".into()
        }
        None if complaint.contains("libclang_rt") => toolchain::INSTALL_HINT.into(),
        None => format!("Install {PACKAGES}, and the 32-bit form of each library that it uses"),
    }
}

impl Session {
    /// Compiles the C `sources` for the judge with these `options`, and gives the file `name` that this makes.
    fn compile_support(
        &self,
        sources: &[(&str, &str)],
        options: &[&str],
        name: &str,
    ) -> Result<Result<PathBuf, String>> {
        let folder = self.scratch.path();
        sources.iter().try_for_each(|(name, text)| write(&folder.join(name), text.as_bytes()))?;
        let mut clang = Command::new(toolchain::clang(false));
        clang.current_dir(folder).args(["-m32", "-fPIC", "-w", "-o", name]).args(options);
        let run = clang.args(sources.iter().map(|it| it.0).filter(|name| name.ends_with(".c"))).output()?;
        Ok(if run.status.success() { Ok(folder.join(name)) } else { Err(first_errors(&run.stderr)) })
    }

    /// What takes the place of the `word` of the judge's link `job`, if anything.
    fn judges_word(&self, job: &Job, word: &OsStr) -> Result<Option<OsString>> {
        let Some(path) = job.file_of(word) else {
            // The fuzzing engine is of no use to the judge, and a library leaves the sanitizers' symbols to its program.
            return Ok((!["-lFuzz", "--no-undefined"]
                .iter()
                .any(|it| word.to_string_lossy().starts_with(it)))
            .then(|| word.into()));
        };
        let (mut has_pieces, name) = (false, path.file_name().unwrap_or_default());
        sections::each_object(&path, |bytes, _| {
            has_pieces |= Elf::parse(bytes).is_ok_and(|it| it.section_by_name(JUDGE_SECTION).is_some())
        });
        if has_pieces || name.to_string_lossy().contains("Fuzz") {
            return Ok(None);
        } else if path.starts_with("/usr/lib") || path.starts_with("/lib") {
            let is_for_64_bits = word == path
                && path.to_string_lossy().contains("x86_64-linux-gnu")
                && !path.iter().any(|it| it == "32" || it == "lib32");
            return Ok(Some(if is_for_64_bits {
                OsString::from_iter(["-l:".as_ref(), name])
            } else {
                word.into()
            }));
        }
        let library = fs::read(&path).unwrap_or_default();
        let Some(image) =
            sections::pieces_in(&library, JUDGE_SECTION, Tag::JudgeImage).unwrap_or_default().pop()
        else {
            return Ok(Some(word.into()));
        };
        write(&self.scratch.path().join(name), image)?;
        Ok(Some(OsString::from_iter(["-l:".as_ref(), name])))
    }

    fn link_pieces(&self, asked: &Job, objects: &[&[u8]]) -> Result<Linked> {
        let mut jobs = self.plan_judge()?;
        let Some(planned) = jobs.pop() else {
            return Ok(Err("clang refuses -m32 beside the other options".into()));
        };
        let planned = planned.without_pairs("-o -Map --dependency-file");
        let is_compiled = |word: &&OsString| jobs.iter().any(|job| job.output() == Some(Path::new(word)));
        let words = planned.0[1..]
            .iter()
            .filter(|word| !is_compiled(word))
            .map(|word| self.judges_word(&planned, word));
        let words = words.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        let (output, mut search) = (self.scratch.path().join("judge"), OsString::from("-L"));
        search.push(self.scratch.path());
        let own = [search, "-o".into(), output.clone().into(), "--allow-shlib-undefined".into()];
        let mut job = Job([planned.0[0].clone()].into_iter().chain(own).chain(words).collect());
        job.0.extend(asked.is_library().then(|| ["-z".into(), "undefs".into()]).into_iter().flatten());
        job.prepend_inputs(self.write_objects("judge.piece.o", objects.iter().copied())?);
        let mut pieces = Vec::new();
        if !asked.is_library() {
            let greeting = format!("-DGREETING=\"{JUDGE_GREETING}\"");
            let support =
                self.compile_support(&[("judge.c", include_str!("judge.c"))], &["-c", &greeting], "judge.o")?;
            let sources = [&EMULATION[..], &[("feeds.c", include_str!("feeds.c"))]].concat();
            let emulation = self.compile_support(&sources, &["-shared", "-Wl,-Bsymbolic"], "emulation.so")?;
            let (support, emulation) = match support.and_then(|support| Ok((support, emulation?))) {
                Ok(both) => both,
                Err(complaint) => return Ok(Err(complaint)),
            };
            job.prepend_inputs(vec![support.into(), "--export-dynamic-symbol=__brink_*".into()]);
            pieces.push((Tag::JudgeEmulation, fs::read(emulation)?));
        }
        if let Err(complaint) = self.attempt(&job)? {
            return Ok(Err(complaint));
        }
        pieces.push((Tag::JudgeImage, fs::read(output)?));
        Ok(Ok(pieces))
    }

    /// Links the judge of what the linker's `job` has just made, if any of its objects has a piece of one.
    pub(in crate::driver) fn link_judge(&self, job: &Job) -> Result<()> {
        let is_whole = job.emulation() == Some(crate::x86_64::EMULATION) && !job.has("-r --relocatable");
        let Some(output) = job.output().filter(|output| is_whole && output.is_file()) else { return Ok(()) };
        let linked = fs::read(output).with_context(|| format!("cannot read {}", output.display()))?;
        if !Elf::parse(&*linked).is_ok_and(|elf| elf.section_by_name(JUDGE_SECTION).is_some()) {
            return Ok(());
        }
        let objects = sections::pieces_in(&linked, JUDGE_SECTION, Tag::JudgeObject)?;
        let pieces = self.link_pieces(job, &objects)?.unwrap_or_else(|complaint| {
            let cause = format!("the 32-bit link fails: {complaint}. {}", remedy(&complaint));
            warn(&format!("in {}, only 64-bit errors are found, because {cause}", output.display()));
            vec![(Tag::Note, cause.into())]
        });
        sections::replace(
            output,
            &linked,
            JUDGE_SECTION,
            pieces.iter().map(|(tag, bytes)| (*tag, &bytes[..])),
        )
    }
}
