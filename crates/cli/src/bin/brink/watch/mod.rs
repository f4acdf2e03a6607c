//! Showing a campaign while it runs.

mod board;
mod layout;
pub(crate) mod numbers;
mod screen;
mod suspending;
mod terminal;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use brink_fuzzer::{Event, Options, Progress};
use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::Signals;

use self::suspending::{Listening, suspend};
use crate::{Flagged, tell};

/// Without a terminal, a line of progress is printed once in this many seconds.
const LOG_INTERVAL: u64 = 10;

pub(crate) fn progress_line(progress: &Progress) -> String {
    let Progress { stats, speed, findings, unexamined, flaky, waiting, .. } = progress;
    let backlog = if *unexamined > 0 { format!(", {unexamined} not yet examined") } else { String::new() };
    let flaky = if *flaky > 0 { format!(", {flaky} flaky") } else { String::new() };
    let stability =
        stats.stability.filter(|&share| share < 100.0).map(|share| format!(", {share:.2}% stability"));
    let stability = stability.unwrap_or_default();
    let time = humantime::format_duration(Duration::from_secs(stats.seconds as u64));
    format!(
        "{time}: {} runs ({speed:.0}/s), {} edges, {} inputs, {} solved, {waiting} waiting, {findings} found{backlog}{flaky}{stability}",
        stats.execs,
        stats.edges,
        stats.corpus,
        stats.branches_solved + stats.guards_solved
    )
}

/// Runs a campaign, and tells its observer how that goes.
type Search<'a> = &'a dyn Fn(&(dyn Fn(Event<'_>) + Sync)) -> Result<Progress>;

fn in_lines(options: &Options, search: Search<'_>) -> Result<Progress> {
    let (reports, mut signals) = (AtomicU64::new(0), Signals::new([SIGTSTP])?);
    std::thread::scope(|scope| {
        let _listening = Listening(signals.handle());
        scope.spawn(move || signals.forever().for_each(|_| suspend(&options.pause)));
        search(&|event| log_line(&event, &reports).iter().for_each(|line| tell(line)))
    })
}

/// Runs the `search` that has these `options`, and shows how it goes: on a screen if it can, and else in lines.
pub(crate) fn campaign(options: &Options, search: Search<'_>) -> Result<Flagged> {
    let progress =
        if terminal::is_usable() { screen::show(options, search)? } else { in_lines(options, search)? };
    tell(&format!(
        "{}\nSee the findings with: brink report {}",
        progress_line(&progress),
        options.out.display()
    ));
    Ok(false)
}

/// The line for `event` in a log, if it has one. `reports` counts the events that tell of progress.
pub(crate) fn log_line(event: &Event<'_>, reports: &AtomicU64) -> Option<String> {
    match event {
        Event::Progress(progress) => {
            reports.fetch_add(1, Relaxed).is_multiple_of(LOG_INTERVAL).then(|| progress_line(progress))
        }
        Event::Found(finding) => Some(brink_report::headline(finding)),
        other => warning_line(other),
    }
}

/// The line for an event that is neither progress nor a new finding.
fn warning_line(event: &Event<'_>) -> Option<String> {
    Some(match event {
        Event::Warning(text) => format!("brink: warning: {text}"),
        Event::Flaky(finding) => format!("brink: warning: {}", brink_report::flaky_line(finding)),
        Event::Gone(finding) => format!("brink: no longer occurs: {}", brink_report::headline(finding)),
        Event::NotShown(finding) => format!(
            "brink: warning: not shown by the new build, and so kept: {}: {}",
            brink_report::headline(finding),
            brink_report::printable(finding.not_shown.as_deref().unwrap_or_default())
        ),
        Event::Checked { findings, gone } => format!(
            "brink: the program has changed; {gone} of its {findings} findings have stopped occurring"
        ),
        Event::Progress(_) | Event::Found(_) | Event::Covered(_) | Event::Stuck(_) => return None,
    })
}
