//! One run of a plain clang build, and what its sanitizers and its coverage tell.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use brink_campaign::Limits;
use brink_executor::PlainRunner;

use super::symbols::{Frame, Line, Symbols};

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

/// What tells the source lines of a frame.
type Resolve<'a> = &'a mut dyn FnMut(&Frame) -> Vec<Line>;

/// The place of UBSan's report `file:line:column: runtime error: …`, which was made in `frame`. The column may be missing.
/// The report spells the file as the compiler was given it, so the frame must tell which file that is.
fn error_line(report: &str, frame: Option<&Frame>, resolve: Resolve<'_>) -> Option<String> {
    fn numbered(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(rest, last)| Some((rest, last.parse().ok()?)))
    }
    let last = numbered(report.split_once(": runtime error: ")?.0)?;
    let (file, line) = numbered(last.0).unwrap_or(last);
    let is_same = |(path, _): &Line| Path::new(path).file_name() == Path::new(file).file_name();
    let path = frame.map(resolve).into_iter().flatten().find(is_same);
    Some(format!("{}:{line}", path.as_ref().map_or(file, |(path, _)| path)))
}

/// Whether UBSan's `report` is of something that C defines. A shift by too many places is undefined at any type.
fn is_wrap(report: &str) -> bool {
    let message = report.split_once(": runtime error: ").map_or("", |(_, message)| message);
    let starts_with = |starts: [&str; 2]| starts.iter().any(|start| message.starts_with(start));
    let is_unsigned = message.contains("type 'unsigned") || message.contains("aka 'unsigned");
    starts_with(["unsigned integer overflow", "implicit conversion"])
        || (starts_with(["left shift of", "negation of"]) && is_unsigned)
}

/// The places of the program's own among a crash's `frames`.
fn own_places(frames: &[Frame], resolve: Resolve<'_>) -> Vec<String> {
    let is_own = |frame: &&Frame| !frame.module.starts_with("/lib") && !frame.module.starts_with("/usr/lib");
    let has_source =
        |(file, line): &Line| *line != 0 && !file.contains("compiler-rt") && !file.starts_with("/usr/");
    let lines = frames.iter().filter(is_own).flat_map(resolve).filter(has_source);
    let places = Vec::from_iter(lines.map(|(file, line)| format!("{file}:{line}")));
    match frames.iter().find(is_own) {
        None => vec!["<unknown>".into()],
        Some(Frame { module, offset }) if places.is_empty() => {
            vec![format!("{}+{offset:#x}", module.rsplit('/').next().unwrap_or_default())]
        }
        Some(_) => places,
    }
}

/// Reads a line `frame|OFFSET|MODULE`.
fn frame_on(line: &str) -> Option<Frame> {
    let (offset, module) = line.strip_prefix("frame|0x")?.split_once('|')?;
    Some(Frame { module: module.into(), offset: u64::from_str_radix(offset, 16).ok()? })
}

impl Shown {
    /// Reads what `replay.sh` has printed.
    fn parse(output: &str, resolve: Resolve<'_>) -> Shown {
        let (mut shown, mut modules) = (Shown::default(), output.split("\nmodule|"));
        // Each report, with the first stack that follows it.
        let (mut reports, mut is_first_stack) = (Vec::<(&str, Vec<Frame>)>::new(), false);
        for line in modules.next().unwrap_or_default().lines() {
            match (frame_on(line), reports.last_mut()) {
                _ if line.contains(": runtime error: ") || line.contains("==ERROR: ") => {
                    reports.push((line, Vec::new()));
                    is_first_stack = true;
                }
                (Some(frame), Some((_, stack))) if is_first_stack => stack.push(frame),
                (None, Some((_, stack))) => is_first_stack &= stack.is_empty(),
                _ => {}
            }
        }
        for (report, stack) in reports {
            match error_line(report, stack.first(), resolve) {
                Some(place) if is_wrap(report) => shown.wraps.push(place),
                Some(place) => shown.lines.push(place),
                None if report.contains("==ERROR: ") && shown.stack.is_empty() => {
                    shown.stack = own_places(&stack, resolve)
                }
                None => {}
            }
        }
        for (name, words) in modules.filter_map(|module| module.split_once('\n')) {
            let module = twox_hash::XxHash64::oneshot(0, name.as_bytes());
            let offsets = words.split_whitespace().filter_map(|word| u64::from_str_radix(word, 16).ok());
            shown.edges.extend(offsets.map(|offset| (module, offset)));
        }
        shown
    }
}

pub(super) struct PlainBuild<'a> {
    runner: PlainRunner<'a>,
    command: Vec<OsString>,
    symbols: Symbols,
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
        let (command, symbols) = ([&script, command].concat(), Symbols::default());
        let mut build = PlainBuild { runner, command, symbols, takes_batches };
        ensure!(
            !build.run(b"\n")?.edges.is_empty(),
            "{shown} reports no coverage; build it with plain clang and `{BUILD_FLAGS}`, give a harness a `main`, \
             and have the program end by `exit` and not `_exit`"
        );
        Ok(build)
    }

    /// A run that sleeps beyond the limit shows nothing.
    pub(super) fn run(&mut self, input: &[u8]) -> Result<Shown> {
        self.observe(&[], input)
    }

    pub(super) fn has_read_input(&mut self) -> bool {
        self.runner.has_read_input()
    }

    /// Runs `inputs` in one process. Each is written after its length, in eight bytes.
    pub(super) fn run_batch<'b>(&mut self, inputs: impl Iterator<Item = &'b [u8]>) -> Result<Shown> {
        let mut batch = Vec::new();
        for input in inputs {
            batch.extend((input.len() as u64).to_le_bytes());
            batch.extend(input);
        }
        let setting = ["env".into(), format!("{BATCH_VARIABLE}=1").into()];
        self.observe(&setting, &batch)
    }

    fn observe(&mut self, prefix: &[OsString], input: &[u8]) -> Result<Shown> {
        let output = self.runner.run(&[prefix, &self.command].concat(), input)?.unwrap_or_default();
        Ok(Shown::parse(&String::from_utf8_lossy(&output), &mut |frame| self.symbols.lines_of(frame)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_crashes_and_edges_are_told_apart() {
        let resolve: Resolve<'_> = &mut |frame| match frame.offset {
            0x08 => vec![("/p/other.h".into(), 1), ("/p/inc/b.h".into(), 0)],
            0x30 => vec![("/p/b.c".into(), 12), ("/p/a.c".into(), 30)],
            0x20 | 0x50 => vec![("/p/a.c".into(), 2)],
            _ => Vec::new(),
        };
        let shown = Shown::parse(
            "C: a.c:3:9: runtime error: shift exponent 40\nx/../inc/b.h:7: runtime error: x\nframe|0x8|/p/a\n\n\
             <unknown>: runtime error: y\n==1==ERROR: AddressSanitizer: heap-buffer-overflow\nREAD\nframe|0x10|/p/a\n\
             frame|0x20|/lib/libc.so.6\nframe|0x30|/p/a\n\n\
             allocated here:\nframe|0x50|/p/a\n\nmodule|a\n 000000000000001f 0000000000000020\n",
            resolve,
        );
        assert_eq!(shown.lines, ["C: a.c:3", "/p/inc/b.h:7"]);
        assert_eq!(shown.stack, ["/p/b.c:12", "/p/a.c:30"]);
        assert_eq!(Vec::from_iter(shown.edges.iter().map(|edge| edge.1)), [31, 32]);
        assert_eq!(own_places(&[frame_on("frame|0x2f|/p/a").unwrap()], resolve), ["a+0x2f"]);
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
