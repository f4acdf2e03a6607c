//! What the screen remembers of a campaign. Its size is bounded however long that runs.

use std::collections::VecDeque;

use brink_campaign::{Campaign, Finding, project};
use brink_fuzzer::{Event, Options, Progress};
use brink_report::{headline, printable};

use super::warning_line;

/// The chart keeps about this many points, evenly spread.
const POINTS: usize = 512;
/// The speed is measured over this many reports.
const SPEED_WINDOW: usize = 5;
/// The most findings that the screen keeps, and the most warnings.
const LATEST: usize = 100;
/// The most lines that are printed once the screen is gone.
const TRANSCRIPT: usize = 1000;

/// All that is drawn. No text in it holds a control character.
#[derive(Default)]
pub(super) struct Board {
    /// The program and its arguments.
    pub(super) command: String,
    /// The instance's folder.
    pub(super) folder: String,
    /// The last report, once there is one.
    pub(super) progress: Option<Progress>,
    /// Seconds and edges, oldest first.
    pub(super) coverage: Vec<(f64, f64)>,
    /// When the edges last grew.
    pub(super) grew_at: f64,
    /// The seconds and headline of each of the latest findings, newest first.
    pub(super) findings: VecDeque<(f64, String)>,
    /// The latest warnings, newest first.
    pub(super) warnings: VecDeque<String>,
    /// The seconds and runs of the last few reports, newest first.
    recent: VecDeque<(f64, u64)>,
    /// This start's findings and warnings as plain lines, and how many more there were.
    transcript: (Vec<String>, usize),
}

fn one_line(text: &str) -> String {
    printable(text).replace('\t', " ")
}

fn remember<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    latest.push_front(item);
    latest.truncate(most);
}

impl Board {
    /// A board for the campaign of `options`, with the coverage and findings of its earlier starts.
    pub(super) fn open(options: &Options) -> Board {
        let folder =
            if project::is_in(&options.out) { options.out.clone() } else { options.out.join(&options.name) };
        let words = Vec::from_iter(options.setup.start.command.iter().map(|word| word.to_string_lossy()));
        let mut board = Board {
            command: one_line(&words.join(" ")),
            folder: one_line(&folder.to_string_lossy()),
            ..Board::default()
        };
        brink_campaign::history(&folder).iter().for_each(|sample| board.plot(sample.seconds, sample.edges));
        // A folder that cannot be read is the fuzzer's to explain.
        let mut earlier = Campaign::read(&folder).map(|campaign| campaign.findings).unwrap_or_default();
        earlier.sort_by(|a, b| a.finding.found_at_seconds.total_cmp(&b.finding.found_at_seconds));
        earlier.iter().for_each(|stored| board.list(&stored.finding));
        board
    }

    pub(super) fn note(&mut self, event: &Event<'_>) {
        let line = match *event {
            Event::Progress(progress) => {
                self.plot(progress.stats.seconds, progress.stats.edges);
                remember(&mut self.recent, (progress.stats.seconds, progress.stats.execs), SPEED_WINDOW);
                self.progress = Some(progress.clone());
                return;
            }
            Event::Found(finding) => {
                self.list(finding);
                headline(finding)
            }
            _ => {
                let Some(line) = warning_line(event) else { return };
                remember(
                    &mut self.warnings,
                    one_line(line.trim_start_matches("brink: ").trim_start_matches("warning: ")),
                    LATEST,
                );
                line
            }
        };
        match &mut self.transcript {
            (lines, _) if lines.len() < TRANSCRIPT => lines.push(line),
            (_, more) => *more += 1,
        }
    }

    fn list(&mut self, finding: &Finding) {
        remember(&mut self.findings, (finding.found_at_seconds, one_line(&headline(finding))), LATEST);
    }

    fn plot(&mut self, seconds: f64, edges: u64) {
        let (points, edges) = (&mut self.coverage, edges as f64);
        if points.last().is_none_or(|&(_, before)| edges > before) {
            self.grew_at = seconds;
        }
        points.retain(|&(time, _)| time < seconds);
        if points.len() >= 2 * POINTS {
            points.dedup_by_key(|(time, _)| (*time / seconds * POINTS as f64) as usize);
        }
        points.push((seconds, edges));
    }

    /// Runs per second over the last few reports, if there have been two.
    pub(super) fn speed(&self) -> Option<f64> {
        let ((now, execs), (then, before)) = self.recent.front().zip(self.recent.back())?;
        (now > then).then(|| execs.saturating_sub(*before) as f64 / (now - then))
    }

    /// The lines that would have been printed with no screen, but for those of progress.
    pub(super) fn transcript(&self) -> impl Iterator<Item = String> {
        let (lines, more) = &self.transcript;
        lines.iter().cloned().chain((*more > 0).then(|| format!("… and {more} more findings and warnings")))
    }
}

#[test]
fn a_long_campaign_keeps_its_whole_curve_in_bounded_memory() {
    let mut board = Board::default();
    for second in 1..=20_000_u32 {
        board.plot(second.into(), second.min(15_000).into());
        board.note(&Event::Warning("again"));
    }
    let points = &board.coverage;
    assert!(points.len() <= 2 * POINTS && board.warnings.len() == LATEST);
    assert_eq!((points[0], points[points.len() - 1], board.grew_at), ((1.0, 1.0), (2e4, 15e3), 15e3));
    assert!(points.windows(2).all(|pair| (0.5..200.0).contains(&(pair[1].0 - pair[0].0))));
    assert_eq!(board.transcript().last().unwrap(), "… and 19000 more findings and warnings");
}
