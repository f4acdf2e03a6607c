//! One run of a plain clang build, and what its sanitizers and its coverage tell.

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brink_campaign::Limits;
use brink_executor::PlainRunner;

/// The script limits a run's processor time. This limit is for a run that sleeps.
const LONGEST_RUN: Duration = Duration::from_secs(20);
const MEMORY_MB: u64 = 2048;
const OUTPUT_MB: u64 = 256;
/// A `main` that takes many inputs in one file has this variable's name in it. See `examples/judge-main.c`.
const BATCH_VARIABLE: &str = "BRINK_JUDGE_BATCH";
const BUILD_FLAGS: &str = "-g -fsanitize=undefined -fsanitize-coverage=trace-pc-guard";

/// What one run has shown.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Shown {
    /// The `file:line` of each undefined operation that UBSan has reported.
    pub(super) lines: Vec<String>,
    /// The `file:line` of each unsigned wrap or implicit conversion that it has reported. C defines those.
    pub(super) wraps: Vec<String>,
    /// The program's own frames at a crash, the innermost first. It is empty if there was no crash.
    pub(super) stack: Vec<String>,
    /// A hash of the module's name, and the offset, for each edge.
    pub(super) edges: Vec<(u64, u64)>,
}

/// The line of UBSan's report `file:line:column: runtime error: …`. The column may be missing.
fn error_line(report: &str) -> Option<&str> {
    let (place, _) = report.split_once(": runtime error: ")?;
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let (rest, _) = place.rsplit_once(':').filter(|(_, last)| is_number(last))?;
    Some(if rest.rsplit_once(':').is_some_and(|(_, line)| is_number(line)) { rest } else { place })
}

/// Whether UBSan's `report` is of something that C defines. A shift by too many places is undefined at any type.
fn is_wrap(report: &str) -> bool {
    let message = report.split_once(": runtime error: ").map_or("", |(_, message)| message);
    let starts_with = |starts: [&str; 2]| starts.iter().any(|start| message.starts_with(start));
    let is_unsigned = message.contains("type 'unsigned") || message.contains("aka 'unsigned");
    starts_with(["unsigned integer overflow", "implicit conversion"])
        || (starts_with(["left shift of", "negation of"]) && is_unsigned)
}

/// The places of the program's own among a crash's `frames`, each of which is `module|offset|line|file`.
fn own_places(frames: &[&str]) -> Vec<String> {
    let parts =
        frames.iter().filter_map(|frame| <[&str; 4]>::try_from(Vec::from_iter(frame.splitn(4, '|'))).ok());
    let own = Vec::from_iter(
        parts.filter(|[module, ..]| !module.starts_with("/lib") && !module.starts_with("/usr/lib")),
    );
    let has_source = |[.., line, file]: &&[&str; 4]| {
        *line != "0" && !file.contains("compiler-rt") && !file.starts_with("/usr/")
    };
    let places =
        Vec::from_iter(own.iter().filter(has_source).map(|[.., line, file]| format!("{file}:{line}")));
    match own.first() {
        None => vec!["<unknown>".into()],
        Some([module, offset, ..]) if places.is_empty() => {
            vec![format!("{}+{offset}", module.rsplit('/').next().unwrap_or_default())]
        }
        Some(_) => places,
    }
}

impl Shown {
    /// Reads what `replay.sh` has printed.
    fn parse(output: &str) -> Shown {
        let (mut shown, mut frames, mut module) = (Shown::default(), Vec::new(), None);
        let (mut has_crashed, mut is_first_stack) = (false, true);
        for line in output.lines() {
            if let Some(name) = line.strip_prefix("module|") {
                module = Some(twox_hash::XxHash64::oneshot(0, name.as_bytes()));
            } else if let Some(module) = module {
                let offsets = line.split_whitespace().filter_map(|word| u64::from_str_radix(word, 16).ok());
                shown.edges.extend(offsets.map(|offset| (module, offset)));
            } else if let Some(place) = error_line(line) {
                let list = if is_wrap(line) { &mut shown.wraps } else { &mut shown.lines };
                list.push(place.into());
            } else if let Some(frame) = line.strip_prefix("frame|") {
                if has_crashed && is_first_stack {
                    frames.push(frame);
                }
            } else {
                has_crashed |= line.contains("==ERROR: ");
                is_first_stack &= frames.is_empty();
            }
        }
        if has_crashed {
            shown.stack = own_places(&frames);
        }
        shown
    }
}

pub(super) struct PlainBuild<'a> {
    runner: PlainRunner<'a>,
    command: Vec<OsString>,
    /// Whether it can run several inputs in one process.
    pub(super) takes_batches: bool,
}

impl<'a> PlainBuild<'a> {
    /// Checks that `command` names a build with a sanitizer's runtime and coverage.
    pub(super) fn start(command: &[OsString], interrupt: &'a AtomicBool) -> Result<PlainBuild<'a>> {
        let name = command.first().context("no program was given; put it after `--`")?;
        let shown = name.display();
        let path = which::which(name)
            .with_context(|| format!("cannot run {shown}; check its path, as in ./program"))?;
        let image =
            std::fs::read(path).with_context(|| format!("cannot read {shown}; check its permissions"))?;
        // ASan reserves terabytes, so its own options limit the memory instead.
        let memory = if memchr::memmem::find(&image, b"__asan_report_").is_some() { 0 } else { MEMORY_MB };
        let runner = PlainRunner::new(Limits { time: LONGEST_RUN, memory }, OUTPUT_MB, interrupt)?;
        let script = ["sh", "-c", include_str!("replay.sh"), "replay"].map(OsString::from);
        let takes_batches = memchr::memmem::find(&image, BATCH_VARIABLE.as_bytes()).is_some();
        let build = PlainBuild { runner, command: [&script, command].concat(), takes_batches };
        ensure!(
            !build.run(b"\n")?.edges.is_empty(),
            "{shown} reports no coverage; build it with plain clang and `{BUILD_FLAGS}`, and give a harness a `main`"
        );
        Ok(build)
    }

    /// A run that sleeps beyond the limit shows nothing.
    pub(super) fn run(&self, input: &[u8]) -> Result<Shown> {
        self.observe(&self.command, input)
    }

    /// Runs `inputs` in one process. Each is written after its length, in eight bytes.
    pub(super) fn run_batch<'b>(&self, inputs: impl Iterator<Item = &'b [u8]>) -> Result<Shown> {
        let mut batch = Vec::new();
        for input in inputs {
            batch.extend((input.len() as u64).to_le_bytes());
            batch.extend(input);
        }
        let setting = ["env".into(), format!("{BATCH_VARIABLE}=1").into()];
        self.observe(&[&setting, &self.command[..]].concat(), &batch)
    }

    fn observe(&self, command: &[OsString], input: &[u8]) -> Result<Shown> {
        let output = self.runner.run(command, input)?.unwrap_or_default();
        Ok(Shown::parse(&String::from_utf8_lossy(&output)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_crashes_and_edges_are_told_apart() {
        let shown = Shown::parse(
            "C: a.c:3:9: runtime error: shift exponent 40\nb.h:7: runtime error: x\n<unknown>: runtime error: y\n\
             ==1==ERROR: AddressSanitizer: heap-buffer-overflow\nframe|/p/a|0x10|0|<null>\n\
             frame|/lib/libc.so.6|0x20|44|raise.c\nframe|/p/a|0x30|12|/p/a|b.c\nframe|/p/a|0x40|30|/p/a.c\n\n\
             allocated here:\nframe|/p/a|0x50|2|/p/a.c\n\nmodule|a\n 000000000000001f 0000000000000020\n",
        );
        assert_eq!(shown.lines, ["C: a.c:3", "b.h:7"]);
        assert_eq!(shown.stack, ["/p/a|b.c:12", "/p/a.c:30"]);
        assert_eq!(Vec::from_iter(shown.edges.iter().map(|edge| edge.1)), [31, 32]);
        assert_eq!(own_places(&["/lib/libc.so.6|0x1|0|<null>", "/p/a|0x2f|0|<null>"]), ["a+0x2f"]);
    }

    #[test]
    fn what_c_defines_is_a_wrap() {
        let messages = [
            "unsigned integer overflow: 0 - 1 cannot be represented in type 'unsigned int'",
            "left shift of 4294967295 by 1 places cannot be represented in type 'u32' (aka 'unsigned int')",
            "negation of 1 cannot be represented in type 'unsigned long'",
            "left shift of 128 by 24 places cannot be represented in type 'int'",
            "shift exponent 32 is too large for 32-bit type 'unsigned int'",
            "negation of -2147483648 cannot be represented in type 'int'; cast to an unsigned type",
        ];
        let wraps = messages.map(|message| is_wrap(&format!("a.c:1:2: runtime error: {message}")));
        assert_eq!(wraps, [true, true, true, false, false, false]);
    }
}
