//! Showing a campaign while it runs.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use brink_fuzzer::{Event, Options, Progress};

use crate::tell;

/// Without a terminal, a line of progress is printed once in this many seconds.
const LOG_INTERVAL: u64 = 10;

pub(crate) fn progress_line(progress: &Progress) -> String {
    let Progress { stats, speed, findings, waiting } = progress;
    let time = humantime::format_duration(Duration::from_secs(stats.seconds as u64));
    format!(
        "{time}: {} runs ({speed:.0}/s), {} edges, {} inputs, {} solved, {waiting} waiting, {findings} found",
        stats.execs,
        stats.edges,
        stats.corpus,
        stats.branches_solved + stats.guards_solved
    )
}

/// Runs the campaign of `options`, and shows how it goes.
pub(crate) fn fuzz(options: &Options, interrupt: &AtomicBool) -> Result<Progress> {
    let on_terminal = io::stderr().is_terminal();
    // On a terminal the progress line is redrawn in place, and other lines replace it.
    let redraw =
        |line: &str| drop(on_terminal.then(|| write!(io::stderr(), "\r\x1b[K\x1b[?7l{line}\x1b[?7h")));
    let say = |line: &str| {
        redraw("");
        tell(line);
    };
    let reports = AtomicU64::new(0);
    let progress = brink_fuzzer::fuzz(options, interrupt, &|event| match event {
        Event::Progress(progress) if on_terminal => redraw(&progress_line(progress)),
        Event::Progress(progress) if reports.fetch_add(1, Relaxed).is_multiple_of(LOG_INTERVAL) => {
            say(&progress_line(progress))
        }
        Event::Progress(_) => {}
        Event::Found(finding) => say(&brink_report::headline(finding)),
        Event::Warning(text) => say(&format!("brink: warning: {text}")),
    });
    redraw("");
    progress
}
