//! Drawing the board at any size. The figures get their room first, then the warnings, findings, targets and chart.

use brink_fuzzer::{Progress, TargetProgress};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::symbols::Marker;
use ratatui::text::{Line, Text};
use ratatui::widgets::{
    Axis, Block, Borders, Chart, Dataset, GraphType, Paragraph, Row, Table, Widget, Wrap,
};

use super::board::Board;
use super::numbers::{grouped, span};

/// The columns of a figure's label, and of the whole figure.
const LABEL: usize = 16;
const FIGURE: u16 = 32;
/// A chart with fewer rows tells nothing.
const LEAST_CHART: u16 = 7;
/// The most rows of warnings.
const WARNINGS: usize = 4;

fn section(title: &str) -> Block<'_> {
    Block::new().borders(Borders::TOP).title(Line::from(format!("{title} ")).bold())
}

/// The targets of a project, those that have had the most time first. One that has its turn is bold.
fn list_targets(targets: &[TargetProgress], area: Rect, buffer: &mut Buffer) {
    let mut sorted = Vec::from_iter(targets);
    sorted.sort_by(|a, b| b.stats.seconds.total_cmp(&a.stats.seconds));
    let row = |TargetProgress { name, is_running, stats, findings }: &TargetProgress| {
        let row = Row::new([
            name.clone(),
            span(stats.seconds),
            grouped(stats.execs),
            grouped(stats.edges),
            grouped(*findings as u64),
        ]);
        if *is_running { row.bold() } else { row }
    };
    Table::new(sorted.into_iter().map(row), [24, 8, 14, 8, 8])
        .header(Row::new(["", "time", "runs", "edges", "findings"]).dim())
        .block(section(&format!("Targets ({})", targets.len())))
        .render(area, buffer);
}

impl Board {
    /// The figures, those that matter most first.
    fn figures(&self, progress: &Progress) -> [(&'static str, String); 10] {
        let Progress { stats, speed, findings, waiting, .. } = progress;
        [
            ("time", span(stats.seconds)),
            ("findings", grouped(*findings as u64)),
            ("speed", grouped(self.speed().unwrap_or(*speed) as u64) + "/s"),
            ("edges", grouped(stats.edges)),
            ("runs", grouped(stats.execs)),
            ("inputs", grouped(stats.corpus)),
            ("solved", grouped(stats.branches_solved + stats.guards_solved)),
            ("stability", stats.stability.map_or("-".into(), |share| format!("{share:.2}%"))),
            ("waiting", grouped(*waiting as u64)),
            ("last new edge", span(stats.seconds - self.grew_at) + " ago"),
        ]
    }

    fn chart(&self, area: Rect, buffer: &mut Buffer) {
        let (seconds, edges) = self
            .coverage
            .iter()
            .fold((2.0_f64, 1.0_f64), |most, point| (most.0.max(point.0), most.1.max(point.1)));
        let curve =
            Dataset::default().data(&self.coverage).marker(Marker::Braille).graph_type(GraphType::Line);
        Chart::new(vec![curve.green()])
            .block(section("Edges over time"))
            .x_axis(Axis::default().bounds([0.0, seconds]).labels([0.0, seconds / 2.0, seconds].map(span)))
            .y_axis(Axis::default().bounds([0.0, edges]).labels([0, edges as u64].map(grouped)))
            .render(area, buffer);
    }

    fn latest_findings(&self, area: Rect, buffer: &mut Buffer) {
        let line = |(seconds, headline): &(f64, String)| {
            Line::from(vec![
                format!("{:>6}  ", span(*seconds)).dim(),
                headline.replacen(" runtime error:", "", 1).into(),
            ])
        };
        let lines = if self.findings.is_empty() {
            Text::from("none yet").dim()
        } else {
            self.findings.iter().take(area.height.into()).map(line).collect()
        };
        Paragraph::new(lines).block(section("Latest findings")).render(area, buffer);
    }
}

impl Widget for &Board {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let Some(progress) = self.progress.as_ref().filter(|_| !area.is_empty()) else { return };
        let figures = self.figures(progress);
        let columns = if area.width >= 5 * FIGURE { 5 } else { (area.width / FIGURE).clamp(1, 2) };
        let warned: usize = self.warnings.iter().map(|text| text.len() / usize::from(area.width) + 1).sum();

        let mut free = area.height;
        let mut take = |wanted: u16, least: u16| {
            let rows = if free >= least { wanted.min(free) } else { 0 };
            free -= rows;
            rows
        };
        let (numbers, title) = (take(figures.len() as u16 / columns, 1), take(1, 1));
        let warnings = if warned == 0 { 0 } else { take(warned.min(WARNINGS) as u16 + 1, 2) };
        let listed = take((self.findings.len() as u16).clamp(1, (area.height / 4).max(1)) + 1, 2);
        let targets = (progress.targets.len() as u16).min(area.height / 4);
        let targets = if targets == 0 { 0 } else { take(targets + 2, 3) };
        let chart = take(u16::MAX, LEAST_CHART);
        let rows = [title, numbers, targets, chart, listed + free, warnings];
        let [title, numbers, targets, chart, listed, warnings] =
            Layout::vertical(rows.map(Constraint::Length)).areas(area);

        let command = if progress.targets.is_empty() { "fuzz" } else { "project" };
        let heading = format!(" brink {command}  {}  {}", self.folder, self.command);
        let hint = Line::from(" Ctrl-C stops ").right_aligned();
        if Line::from(heading.as_str()).width() + hint.width() <= title.width.into() {
            hint.render(title, buffer);
        }
        Line::from(heading).reversed().render(title, buffer);

        let width = (numbers.width / columns).min(FIGURE + 8);
        for ((label, value), index) in figures.into_iter().zip(0..) {
            let cell = Rect::new(numbers.x + index % columns * width, numbers.y + index / columns, width, 1);
            let label = if width < FIGURE { format!("{label} ") } else { format!("{label:LABEL$}") };
            Line::from(vec![label.into(), value.bold()]).render(cell.intersection(numbers), buffer);
        }
        list_targets(&progress.targets, targets, buffer);
        self.chart(chart, buffer);
        self.latest_findings(listed, buffer);
        Paragraph::new(Text::from_iter(self.warnings.iter().map(String::as_str)).yellow())
            .wrap(Wrap { trim: true })
            .block(section("Warnings"))
            .render(warnings, buffer);
    }
}

#[cfg(test)]
mod tests {
    use brink_campaign::Stats;
    use brink_fuzzer::Event;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    /// A board after a hundred seconds, the last ten of them faster, with ten findings and a warning.
    fn board() -> Board {
        let mut board = Board::default();
        for second in 1..=100_u64 {
            let stats = Stats {
                seconds: second as f64,
                execs: 1000 * second + 4000 * second.saturating_sub(90),
                edges: 20 * second.min(60),
                branches_solved: 77,
                guards_solved: 8,
                ..Stats::default()
            };
            board.note(&Event::Progress(&Progress {
                stats,
                speed: 1400.0,
                findings: 10,
                waiting: 3,
                ..Progress::default()
            }));
        }
        board
            .findings
            .extend((1..=10).rev().map(|line| (line.into(), format!("名.c:{line}:1: runtime error: hang"))));
        board.note(&Event::Warning("skipping the seed \x1b]0;title\x07\n\u{9b}2J"));
        board
    }

    /// The rows of the screen, with runs of spaces as one.
    fn rows(board: &Board, width: u16, height: u16) -> Vec<String> {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| frame.render_widget(board, frame.area())).unwrap();
        let row = |y| String::from_iter((0..width).map(|x| terminal.backend().buffer()[(x, y)].symbol()));
        (0..height).map(|y| Vec::from_iter(row(y).split_whitespace()).join(" ")).collect()
    }

    #[test]
    fn an_ordinary_terminal_shows_everything() {
        let rows = rows(&board(), 80, 24);
        assert_eq!(
            rows[1..6],
            [
                "time 1m40s findings 10",
                "speed 5,000/s edges 1,200",
                "runs 140,000 inputs 0",
                "solved 85 stability -",
                "waiting 3 last new edge 40s ago"
            ]
        );
        let is_curve = |c: char| ('\u{2801}'..='\u{28ff}').contains(&c);
        assert!(rows[6].starts_with("Edges over time") && rows[7].starts_with("1,200"), "{rows:#?}");
        assert!(rows[7].ends_with(is_curve) && rows[14] == "0s 50s 1m40s", "{rows:#?}");
        assert!(rows[15].starts_with("Latest findings") && rows[16].ends_with(".c:10:1: hang"), "{rows:#?}");
        assert_eq!(rows[23], r"skipping the seed \u{1b}]0;title\u{7}\n\u{9b}2J");
    }

    #[test]
    fn a_project_shows_its_targets() {
        let mut board = board();
        let target = |(name, seconds): (&str, f64)| {
            let stats = Stats { seconds, execs: 1200, edges: 34, ..Stats::default() };
            TargetProgress { name: name.into(), is_running: false, stats, findings: 5 }
        };
        board.progress.as_mut().unwrap().targets = [("idle", 1.0), ("busy", 90.0)].map(target).into();
        let rows = rows(&board, 80, 24);
        assert!(rows[0].starts_with("brink project") && rows[6].starts_with("Targets (2)"), "{rows:#?}");
        assert_eq!(rows[8..10], ["busy 1m30s 1,200 34 5", "idle 1s 1,200 34 5"]);
    }

    #[test]
    fn a_small_terminal_keeps_what_matters_most() {
        let board = board();
        assert_eq!(rows(&board, 20, 2), ["time 1m40s", "findings 10"]);
        let short = rows(&board, 80, 12).join("\n");
        assert!(short.contains(":10:1: hang") && short.contains("skipping") && !short.contains("over time"));
        for width in [0, 1, 2, 3, 7, 31, 32, 64, 160, 500] {
            for height in (0..30).chain([200]) {
                let drawn = rows(&board, width, height).concat();
                assert_eq!(drawn.contains("time"), width >= 4 && height > 0, "{width} by {height}");
            }
        }
    }
}
