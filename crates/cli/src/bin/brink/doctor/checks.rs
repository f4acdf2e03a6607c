//! Checks a machine as a user would meet it: by building a tiny program, and fuzzing it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Feed, Limits, Setup};
use brink_executor::{Fault, Replay, Replayer, Target};
use brink_executor::{Means, Scratch};
use brink_fuzzer::{Event, Options};
use brink_protocol::{Kind, Kinds};
use parking_lot::Mutex;

const RUNS: u64 = 200;
const LIMITS: Limits = Limits { time: Duration::from_secs(5), memory: 2048 };
const ALLOW_FIXED_ADDRESSES: &str =
    "let the container call personality(2), as Docker does with `--security-opt seccomp=unconfined`";
const ALLOW_NAMESPACES: &str = "allow user namespaces: on Ubuntu with `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, \
    and in Docker with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";

/// What one check found.
pub(super) enum Health {
    /// All is well.
    Fine(String),
    /// Brink works, with a limit.
    Limited {
        /// What is amiss.
        cause: String,
        /// What to do about it.
        remedy: String,
    },
    /// Brink cannot do its job.
    Faulty {
        /// What is amiss.
        cause: String,
        /// What to do about it.
        remedy: String,
    },
}

fn faulty(cause: impl Into<String>, remedy: impl Into<String>) -> Health {
    Health::Faulty { cause: cause.into(), remedy: remedy.into() }
}

/// Runs `command` in `folder`, and gives its output and its messages, or else why it failed.
fn run(command: &Path, arguments: &str, folder: &Path) -> Result<[String; 2], String> {
    let output =
        Command::new(command).args(arguments.split(' ')).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", command.display()))?;
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    if output.status.success() { Ok([out, err]) } else { Err(err) }
}

/// What a short campaign showed.
#[derive(Default)]
struct Symptoms {
    /// The function and kind of each finding.
    findings: Vec<(String, Kind)>,
    warnings: Vec<String>,
}

impl Symptoms {
    fn of(folder: &Path, decoy: &Path) -> Result<Symptoms> {
        fs::create_dir(folder.join("seeds"))?;
        (0..2u32).try_for_each(|word| fs::write(folder.join(format!("seeds/{word}")), word.to_le_bytes()))?;
        let command = vec![folder.join("patient").into(), decoy.into()];
        let setup = Setup::new(command, Kinds::INTEGER.into(), LIMITS, Feed::default());
        let options = Options {
            seeds: vec![folder.join("seeds")],
            execs: Some(RUNS),
            ..Options::new(setup, folder.join("out"))
        };
        let symptoms = Mutex::new(Symptoms::default());
        brink_fuzzer::fuzz(&options, &AtomicBool::new(false), &|event| {
            let mut symptoms = symptoms.lock();
            match event {
                Event::Found(finding) => {
                    symptoms.findings.push((finding.place.function.clone(), finding.kind))
                }
                Event::Warning(text) if !text.contains("decoy") => symptoms.warnings.push(text.into()),
                _ => {}
            }
        })?;
        Ok(symptoms.into_inner())
    }

    fn has(&self, function: &str) -> bool {
        self.findings.iter().any(|(name, _)| name == function)
    }

    fn addresses(&self) -> Health {
        let cause = "the system does not let Brink turn address-space randomisation off";
        match (self.has("randomised"), self.has("needs_taint")) {
            (false, _) => Health::Fine("a fuzzed program's addresses are fixed".into()),
            (true, true) => Health::Limited {
                cause: format!("{cause}, so campaigns may not repeat exactly"),
                remedy: ALLOW_FIXED_ADDRESSES.into(),
            },
            (true, false) => faulty(
                format!("{cause}, and over 28 bits of it collide with DFSan's shadow memory"),
                format!("run `sysctl vm.mmap_rnd_bits=28` as root, or {ALLOW_FIXED_ADDRESSES}"),
            ),
        }
    }

    fn taint(&self) -> Health {
        if self.has("needs_taint") {
            return Health::Fine("the solver found an error that chance does not".into());
        }
        let cause =
            self.warnings.first().map_or("the solver did not find the program's error", String::as_str);
        faulty(cause, "fix any fault above, and set TMPDIR to a folder from which programs may run")
    }

    fn crashes(&self) -> Health {
        if self.findings.iter().any(|(_, kind)| *kind == Kind::Crash) {
            return Health::Fine("a crash is reported, and no core dump holds it up".into());
        }
        let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap_or_default();
        faulty(
            format!("a crash was not reported in time; core dumps go to `{}`", pattern.trim()),
            "run `sysctl kernel.core_pattern=core` as root",
        )
    }
}

/// The health of confinement by `means`, after a campaign in which each run has tried to remove a decoy file.
fn confinement(means: Means, is_decoy_there: bool) -> Health {
    const OTHERS: &str = "a seccomp filter keeps runs from the network and from other processes";
    let limited = |cause: String, remedy: &str| Health::Limited { cause, remedy: remedy.into() };
    match means {
        Means::Nothing => limited("runs have all your rights".into(), "leave out --unconfined"),
        Means::FilterAlone => limited(format!("runs write real files; {OTHERS}"), "leave out `--writable /`"),
        _ if !is_decoy_there => faulty(
            "a run has removed a real file",
            "leave out any --writable that holds TMPDIR, or else report this",
        ),
        Means::Namespaces => Health::Fine(format!(
            "user namespaces with overlays let a run's writes succeed and vanish; {OTHERS}"
        )),
        Means::Landlock => limited(
            format!(
                "Landlock refuses a run's writes, except in its own TMPDIR and beside its input; {OTHERS}"
            ),
            &format!("for programs that must write elsewhere, {ALLOW_NAMESPACES}"),
        ),
    }
}

/// The health of `-fbrink-model=ilp32`, by a program in `folder` that overflows only under that.
fn model(compiler: &Path, folder: &Path) -> Result<Health> {
    fs::write(
        folder.join("narrow.c"),
        "#include <stdlib.h>\nint main(int count, char **words) { return (count + 1L) * 0x40000000 == 0; }\n",
    )?;
    let limited = |cause| Health::Limited {
        cause,
        remedy: "for -fbrink-model=ilp32, install gcc-multilib and g++-multilib".into(),
    };
    match run(compiler, "-fbrink-model=ilp32 narrow.c -o narrow", folder) {
        Ok([_, messages]) if messages.is_empty() => {}
        Ok([_, cause]) | Err(cause) => return Ok(limited(cause)),
    }
    let setup =
        Setup::new(vec![folder.join("narrow").into()], Kinds::INTEGER.into(), LIMITS, Feed::default());
    let mut replayer = Replayer::start(Target::open(&setup)?.into(), setup.checks, false)?;
    Ok(match replayer.replay(&[], u64::MAX)?.faults.iter().any(Fault::is_model) {
        true => Health::Fine("a 32-bit build confirms an error under -fbrink-model=ilp32".into()),
        false => {
            limited(replayer.model_failure().unwrap_or("the 32-bit build has not shown its error".into()))
        }
    })
}

/// Makes each check with the `brink-cc` at `compiler`, and tells of it by name. A fault ends the checks that need it.
pub(super) fn run_all(compiler: &Path, mut tell: impl FnMut(&str, Health)) -> Result<()> {
    let scratch = Scratch::for_programs()?;
    let folder = scratch.path();
    fs::write(folder.join("patient.c"), include_str!("patient.c"))?;
    let install =
        |packages: &str| format!("install {packages}; `apt-get install` has them on Debian and Ubuntu");

    let version = match run(compiler, "--version", folder) {
        Ok([out, _]) => out.lines().next().unwrap_or_default().to_owned(),
        Err(cause) => {
            let remedy = "keep brink-cc beside brink, and install the clang and LLVM that it was built for";
            tell("clang", faulty(cause, remedy));
            return Ok(());
        }
    };
    let major = version
        .split("version ")
        .nth(1)
        .and_then(|rest| rest.split('.').next())
        .unwrap_or_default()
        .to_owned();
    let messages = match run(compiler, "patient.c -o patient", folder) {
        Ok([_, messages]) => messages,
        Err(cause) => {
            tell("clang", faulty(cause, install("libc6-dev and binutils")));
            return Ok(());
        }
    };
    tell("clang", Health::Fine(version));
    // The link warns only if it cannot make the twin.
    let runtime = match messages.as_str() {
        "" => Health::Fine("the taint twin links".into()),
        _ => faulty(messages, install(&format!("libclang-rt-{major}-dev and binutils"))),
    };
    tell("DFSan", runtime);
    let cxx = match run(&compiler.with_file_name("brink-c++"), "-x c++ patient.c -o patient-cxx", folder) {
        Ok(_) => Health::Fine("brink-c++ builds a program with libstdc++".into()),
        Err(cause) => Health::Limited {
            cause,
            remedy: format!(
                "put a link called brink-c++ beside brink-cc, and {}",
                install("g++ and its libstdc++")
            ),
        },
    };
    tell("C++", cxx);

    let means = match Means::in_force() {
        Ok(means) => means,
        Err(error) => {
            tell("confinement", faulty(format!("{error:#}"), ALLOW_NAMESPACES));
            return Ok(());
        }
    };
    let decoy = folder.join("decoy");
    fs::write(&decoy, "")?;
    let symptoms = Symptoms::of(folder, &decoy)?;
    tell("confinement", confinement(means, decoy.exists()));
    tell("addresses", symptoms.addresses());
    tell("taint", symptoms.taint());
    tell("core dumps", symptoms.crashes());
    tell("32 bits", model(compiler, folder)?);
    Ok(())
}
