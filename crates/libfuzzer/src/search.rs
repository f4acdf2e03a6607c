//! A Brink campaign under libFuzzer's flags.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brink_fuzzer::{Event, Options, Progress, dictionary};
use parking_lot::Mutex;

use crate::flags::Flags;
use crate::judge::Judge;
use crate::referee::Referee;
use crate::{Console, Invocation, corpus, failure};

/// The status after an interrupt.
const INTERRUPTED: u8 = 72;
const MOST_WORKERS: u64 = 1024;

/// The options of the campaign. The time since `start` counts towards its budget.
fn options(flags: &Flags, scratch: &Path, seed: u64, start: Instant) -> Result<Options> {
    let (seeds, max_len) = corpus::seeds(flags, scratch)?;
    let half = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64 / 2);
    let jobs = flags.positive("jobs").map(|jobs| jobs.min(flags.positive("workers").unwrap_or(half)));
    let time_left = |seconds| Duration::from_secs(seconds).saturating_sub(start.elapsed());
    Ok(Options {
        seeds,
        max_len,
        largest: flags.positive("max_len"),
        dictionary: flags.path("dict").map(|path| dictionary::read(&path)).transpose()?.unwrap_or_default(),
        workers: flags.positive("fork").or(jobs).unwrap_or(1).clamp(1, MOST_WORKERS) as usize,
        time: flags.positive("max_total_time").map(time_left),
        execs: flags.positive("runs").map(|runs| runs.saturating_mul(flags.positive("jobs").unwrap_or(1))),
        seed,
        ..Options::new(flags.setup(), flags.path("brink_out").unwrap_or(scratch.join("out")))
    })
}

/// Runs the campaign of `options` until its budget is spent or the `referee` ends it. Gives its totals.
fn run_campaign(options: &Options, referee: &Referee<'_>, console: Console<'_>) -> Result<Progress> {
    let stored = AtomicUsize::new(0);
    let observer = |event: Event<'_>| {
        // ClusterFuzz would take a line with UBSan's words for the failure.
        (console.describe)(&event)
            .inspect(|line| (console.tell)(&line.replace(": runtime error: ", ": note: ")));
        let has_news = match event {
            Event::Stuck(input) => return referee.note_stuck(input),
            Event::Found(_) | Event::Flaky(_) => true,
            Event::Progress(it) => stored.swap(it.findings + it.flaky, Relaxed) != it.findings + it.flaky,
            _ => false,
        };
        referee.has_news.fetch_or(has_news, Relaxed);
    };
    let stopping = |result: Result<()>| result.inspect_err(|_| referee.stop.store(true, Relaxed));
    std::thread::scope(|scope| {
        let judging = scope.spawn(|| {
            std::thread::scope(|scope| {
                let findings = scope.spawn(|| stopping(referee.follow_campaign(&options.out, &options.name)));
                let stuck = stopping(referee.follow_stuck_inputs(&|| findings.is_finished()));
                findings.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(stuck)
            })
        });
        let progress = brink_fuzzer::fuzz(options, &referee.stop, &observer);
        referee.is_over.store(true, Relaxed);
        let judged = judging.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        progress.and_then(|progress| judged.map(|()| progress))
    })
}

/// Searches as the harness was asked to, and gives the status that libFuzzer would.
fn run(flags: &Flags, console: Console<'_>) -> Result<u8> {
    let (start, tell) = (Instant::now(), console.tell);
    let scratch = tempfile::Builder::new().prefix("brink-libfuzzer-").tempdir();
    let mut scratch = scratch.context("cannot make a temporary folder; set TMPDIR to a writable one")?;
    let folder = &std::path::absolute(scratch.path())?;
    let seed =
        flags.positive("seed").unwrap_or_else(|| RandomState::new().hash_one(()) % u64::from(u32::MAX) + 1);
    let referee = Referee::new(Judge { flags, scratch: folder, seed }, console);
    referee.judge_seeds()?;
    let mut progress = Progress::default();
    if !referee.is_done() {
        let options = options(flags, folder, seed, start)?;
        progress = run_campaign(&options, &referee, console)?;
        referee.close(&options.out.join(&options.name).join("queue"), progress.stats.execs)?;
        if progress.findings > 0 {
            scratch.disable_cleanup(flags.path("brink_out").is_none());
            tell(&format!("See all findings with: brink report {}", options.out.display()));
        }
    }
    let (runs, status) = (progress.stats.execs, referee.status.get().copied());
    if status.is_none() {
        tell(&format!("Done {runs} runs in {} second(s)", start.elapsed().as_secs()));
    }
    if flags.number("print_final_stats") != 0 {
        tell(&format!("stat::number_of_executed_units: {runs}"));
        tell(&format!("stat::average_exec_per_sec:     {:.0}", progress.speed));
        tell(&format!("stat::new_units_added:          {}", referee.added.load(Relaxed)));
    }
    Ok(status.unwrap_or(if console.interrupt.load(Relaxed) { INTERRUPTED } else { 0 }))
}

/// Searches under the command line of `invocation`. Gives libFuzzer's exit status.
pub fn search(invocation: Invocation, console: Console<'_>) -> Result<u8> {
    let flags = Flags::parse(invocation)?;
    failure::check_folders(&flags)?;
    flags.rights().grant()?;
    let Some(jobs) = flags.positive("jobs") else { return run(&flags, console) };
    let log = Mutex::new(String::new());
    let tell = |line: &str| {
        (console.tell)(line);
        *log.lock() += &format!("{line}\n");
    };
    let status = run(&flags, Console { tell: &tell, ..console })?;
    let log = log.into_inner();
    for job in 0..jobs.min(MOST_WORKERS) {
        brink_triage::inputs::replace(&flags.resolve(format!("fuzz-{job}.log").as_ref()), log.as_bytes())?;
    }
    Ok(status.min(1))
}
