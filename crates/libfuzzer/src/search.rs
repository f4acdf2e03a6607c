//! A Brink campaign under libFuzzer's flags.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use brink_campaign::{Campaign, Input, StoredFinding};
use brink_fuzzer::{Event, Options, Progress, dictionary};
use brink_protocol::shared::MAX_INPUT;

use crate::Console;
use crate::corpus::{self, Publisher, Sieve};
use crate::failure::{self, Failure};
use crate::flags::Flags;

/// The range of the longest input if no flag gives it. Within this it is the longest seed.
const USUAL_MAX_LEN: [usize; 2] = [4096, 1 << 20];
/// The status after an interrupt.
const INTERRUPTED: u8 = 72;

/// The seeds of `flags`, and the longest input. Longer seeds are cut down, in copies in `scratch`.
fn seeds(flags: &Flags, scratch: &Path) -> Result<(Vec<PathBuf>, usize)> {
    let files = corpus::files_in(&flags.paths)?;
    let usual = files.last().map_or(0, |(len, _)| *len as usize).clamp(USUAL_MAX_LEN[0], USUAL_MAX_LEN[1]);
    let max_len = flags.positive("max_len").map_or(usual, |len| len as usize).min(MAX_INPUT);
    let seed = |(index, (len, path)): (usize, (u64, PathBuf))| {
        let copy = scratch.join(index.to_string());
        if len <= max_len as u64 {
            return Ok(path);
        }
        fs::write(&copy, corpus::read_start(&path, max_len)?)
            .map(|()| copy)
            .context("cannot write in TMPDIR; free some space")
    };
    Ok((files.into_iter().enumerate().map(seed).collect::<Result<_>>()?, max_len))
}

fn options(flags: &Flags, scratch: &Path) -> Result<Options> {
    let (seeds, max_len) = seeds(flags, scratch)?;
    let half = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64 / 2);
    let jobs = flags.positive("jobs").map(|jobs| jobs.min(flags.positive("workers").unwrap_or(half)));
    Ok(Options {
        seeds,
        max_len,
        largest: flags.positive("max_len"),
        dictionary: flags.path("dict").map(|path| dictionary::read(&path)).transpose()?.unwrap_or_default(),
        workers: flags.positive("fork").or(jobs).unwrap_or(1).clamp(1, 1024) as usize,
        time: flags.positive("max_total_time").map(Duration::from_secs),
        execs: flags.positive("runs").map(|runs| runs.saturating_mul(flags.positive("jobs").unwrap_or(1))),
        seed: flags.positive("seed").unwrap_or_else(|| RandomState::new().hash_one(())),
        ..Options::new(flags.setup(), flags.path("brink_out").unwrap_or(scratch.join("out")))
    })
}

/// Runs the campaign of `options` until its budget is spent or it fails, and adds what it finds to the first corpus.
/// Gives its totals, and the number of inputs that were added.
fn search(
    flags: &Flags,
    options: &Options,
    console: &Console<'_>,
    interrupt: &AtomicBool,
) -> Result<(Progress, usize)> {
    let (stop, is_over) = (AtomicBool::new(false), AtomicBool::new(false));
    let observer = |event: Event<'_>| {
        (console.describe)(&event).inspect(|line| (console.tell)(line));
        if let Event::Found(finding) | Event::Flaky(finding) = event {
            stop.fetch_or(Failure::of(finding, flags).is_some_and(|failure| failure.stops), Relaxed);
        }
    };
    let queue = options.out.join(&options.name).join("queue");
    let mut publisher =
        Publisher { queue, folder: flags.paths.first().cloned(), seen: HashSet::new(), added: 0 };
    std::thread::scope(|scope| {
        // A script may kill the harness at any time, so inputs are published as they come.
        let publishing = scope.spawn(|| {
            let mut sieve = Sieve::start(flags)?;
            for tick in 1u64.. {
                std::thread::sleep(Duration::from_millis(20));
                stop.fetch_or(interrupt.load(Relaxed), Relaxed);
                let is_last = is_over.load(Relaxed);
                if (is_last || tick.is_multiple_of(50)) && publisher.queue.is_dir() {
                    publisher
                        .publish(&mut |bytes| Ok(sieve.refusal(bytes)?.is_some()))
                        .inspect_err(|_| stop.store(true, Relaxed))?;
                }
                if is_last {
                    break;
                }
            }
            anyhow::Ok(publisher.added)
        });
        let progress = brink_fuzzer::fuzz(options, &stop, &observer);
        is_over.store(true, Relaxed);
        Ok((progress?, publishing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}

/// Saves the failures of `campaign`: all that the search went on after, and the first that ended it. Gives the status.
fn conclude(
    flags: &Flags,
    options: &Options,
    campaign: &Campaign,
    scratch: &Path,
    tell: &dyn Fn(&str),
) -> Result<Option<u8>> {
    let mut findings =
        Vec::from_iter(campaign.findings.iter().chain(&campaign.flaky).filter(|it| !it.finding.gone));
    findings.sort_by_key(|it| (it.finding.flaky.is_some(), it.finding.found_at_execs, !it.finding.fatal));
    let mut failures =
        Vec::from_iter(findings.into_iter().filter_map(|it| Some((it, Failure::of(&it.finding, flags)?))));
    failures.sort_by_key(|(_, failure)| failure.stops);
    for (StoredFinding { input, .. }, failure) in failures {
        // The saved file may be a pipe or a device, so the replay takes the campaign's copy.
        let path = campaign.folder.join(input);
        let (input, expanded) = (Input::read(&path)?, scratch.join("expanded"));
        let is_recipe = input.recipe().is_some();
        let bytes = input.real_bytes().context("a failure's input is too long to save")?;
        failure::save(flags, failure.kind, &bytes, tell)?;
        let path = if is_recipe { fs::write(&expanded, bytes).map(|()| expanded)? } else { path };
        if !failure.stops {
            continue;
        }
        // The harness tells of a crash best itself, with any sanitizer's report.
        let command = &options.setup.start.command;
        let replay = || Command::new(&command[0]).arg(&path).args(&command[1..]).status().ok()?.code();
        let status = (failure.kind == "crash").then(replay).flatten().filter(|&status| status != 0);
        if status.is_none() {
            tell(&format!(
                "=={}== ERROR: libFuzzer: {1}\nSUMMARY: libFuzzer: {1}",
                std::process::id(),
                failure.cause
            ));
        }
        return Ok(Some(status.map_or(failure.status, |status| status as u8)));
    }
    Ok(None)
}

/// Runs a search, and gives libFuzzer's exit status.
pub(crate) fn run(flags: &Flags, console: &Console<'_>, interrupt: &AtomicBool) -> Result<u8> {
    let scratch = tempfile::Builder::new().prefix("brink-libfuzzer-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder; set TMPDIR to a writable one")?;
    let (options, log) = (options(flags, scratch.path())?, Mutex::new(String::new()));
    let tell = |line: &str| {
        (console.tell)(line);
        log.lock()
            .into_iter()
            .filter(|_| flags.number("jobs") > 0)
            .for_each(|mut log| *log += &format!("{line}\n"));
    };
    tell(&format!("INFO: Seed: {}", options.seed));
    let (Progress { stats, speed, .. }, added) =
        search(flags, &options, &Console { tell: &tell, ..*console }, interrupt)?;
    let (campaign, folder) = (Campaign::read(&options.out)?, scratch.path().to_owned());
    if !campaign.findings.is_empty() {
        if flags.path("brink_out").is_none() {
            _ = scratch.keep();
        }
        tell(&format!("See all findings with: brink report {}", options.out.display()));
    }
    let status = conclude(flags, &options, &campaign, &folder, &tell)?;
    if status.is_none() {
        tell(&format!("Done {} runs in {:.0} second(s)", stats.execs, stats.seconds));
    }
    if flags.number("print_final_stats") != 0 {
        tell(&format!(
            "stat::number_of_executed_units: {}\nstat::average_exec_per_sec:     {speed:.0}\nstat::new_units_added:          {added}",
            stats.execs
        ));
    }
    let log = log.into_inner().unwrap_or_default();
    for job in 0..flags.number("jobs").min(1024) {
        brink_triage::inputs::replace(Path::new(&format!("fuzz-{job}.log")), log.as_bytes())?;
    }
    Ok(match status {
        Some(_) if flags.number("jobs") > 0 => 1,
        Some(status) => status,
        None => u8::from(interrupt.load(Relaxed)) * INTERRUPTED,
    })
}
