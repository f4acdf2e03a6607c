//! A campaign as a compiler's diagnostics.

use std::io::{self, Write};

use brink_campaign::{Campaign, Finding, Frame, StoredFinding};
use brink_protocol::Kind;

/// `text` with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

fn position(frame: &Frame) -> String {
    format!(
        "{}:{}:{}",
        if frame.file.is_empty() { "<unknown>" } else { &frame.file },
        frame.line,
        frame.column
    )
}

fn explanation(finding: &Finding) -> String {
    let Finding { operation, ty, operands, .. } = finding;
    let symbols =
        [("add", "+"), ("sub", "-"), ("mul", "*"), ("div", "/"), ("rem", "%"), ("shl", "<<"), ("shr", ">>")];
    let expression = match (symbols.iter().find(|(name, _)| name == operation), &operands[..]) {
        (Some((_, symbol)), [left, right]) => format!("{left} {symbol} {right}"),
        (_, [value]) if operation == "convert" || finding.kind == Kind::NegativeSize => value.clone(),
        _ => format!("{operation}({})", operands.join(", ")),
    };
    match finding.kind {
        Kind::Crash => format!("the program dies of {}", finding.signal.as_deref().unwrap_or("a signal")),
        Kind::Hang => format!("the run takes more than {} ms", finding.setup.timeout_ms),
        Kind::NegativeSize => format!("{expression} is the size given to {operation}"),
        Kind::DivideByZero | Kind::FloatDivideByZero if operation == "div" || operation == "rem" => {
            format!("{expression} divides by zero in {ty}")
        }
        Kind::ShiftAmount => format!("{expression} shifts {ty} by an amount that is negative or too large"),
        Kind::FloatDivideByZero => format!("{expression} is infinite in {ty}"),
        Kind::FloatInvalid => format!("{expression} is not a number in {ty}"),
        Kind::FloatUnderflow => format!("{expression} is too small to keep its precision in {ty}"),
        _ => format!("{expression} does not fit in {ty}"),
    }
}

/// One line for a finding: `file:line:col: runtime error: KIND: ...`.
pub fn headline(finding: &Finding) -> String {
    printable(&format!(
        "{}: runtime error: {}: {}",
        position(&finding.place),
        finding.kind,
        explanation(finding)
    ))
}

/// The source line of `place` with a caret under its column, if the file can still be read.
fn excerpt(place: &Frame) -> Option<String> {
    let source =
        std::fs::read(Some(&place.path).filter(|path| std::path::Path::new(path).is_file())?).ok()?;
    let line = source.split(|&byte| byte == b'\n').nth(place.line.checked_sub(1)? as usize)?.trim_ascii_end();
    let [before, whole] = [&line[..line.len().min(place.column.saturating_sub(1) as usize)], line]
        .map(|bytes| printable(&String::from_utf8_lossy(bytes)));
    let indent: String = before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
    Some(format!("{:>6} | {whole}\n       | {indent}^", place.line))
}

/// The command that shows a finding again.
fn replay_command(campaign: &Campaign, StoredFinding { finding, input, .. }: &StoredFinding) -> String {
    let (setup, input) = (&finding.setup, campaign.folder.join(input));
    let is_here = std::env::current_dir().is_ok_and(|here| here == std::path::Path::new(&setup.folder));
    let input = if is_here { input } else { std::path::absolute(&input).unwrap_or(input) };
    let mut words = vec!["brink".to_owned(), "replay".to_owned(), input.to_string_lossy().into()];
    words.extend(["--".to_owned()].into_iter().chain(setup.command.iter().cloned()));
    let quote = |word: &String| {
        if word == "@@" { word.clone() } else { shlex::try_quote(word).unwrap_or_default().into() }
    };
    let command = words.iter().map(quote).collect::<Vec<_>>().join(" ");
    if is_here { command } else { format!("(cd {} && {command})", quote(&setup.folder)) }
}

/// Writes the findings of `campaign`, the gravest first, and a summary.
pub fn text(campaign: &Campaign, out: &mut dyn Write) -> io::Result<()> {
    let mut judged: Vec<_> = brink_triage::judge(campaign, brink_triage::DEFAULT_THRESHOLD)
        .into_iter()
        .map(|judgement| {
            (judgement.verdict, Vec::from_iter(judgement.reasons.into_iter().map(|reason| reason.text)))
        })
        .zip(&campaign.findings)
        .collect();
    judged.sort_by_key(|((verdict, _), _)| *verdict);
    for ((verdict, reasons), stored) in &judged {
        let finding = &stored.finding;
        writeln!(out, "{}", headline(finding))?;
        excerpt(&finding.place).map(|excerpt| writeln!(out, "{excerpt}")).transpose()?;
        let mut notes = Vec::from_iter(
            (!finding.place.function.is_empty()).then(|| format!("in {}", finding.place.function)),
        );
        notes.extend(
            finding
                .stack
                .iter()
                .skip(1)
                .take(8)
                .map(|frame| format!("called from {} at {}", frame.function, position(frame))),
        );
        notes.push(format!(
            "verdict: {}{}",
            verdict.name(),
            if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) }
        ));
        notes.extend(finding.first_exception.map(|first| {
            if first { "the run's first exception" } else { "follows another exception" }.into()
        }));
        notes.extend(finding.call.iter().map(|call| format!("call: {call}")));
        notes.extend(finding.returned.iter().map(|returned| format!("returned: {returned}")));
        notes.extend(
            stored
                .reproducer
                .iter()
                .map(|file| format!("reproducer: {}", campaign.folder.join(file).display())),
        );
        notes.push(format!("replay: {}", replay_command(campaign, stored)));
        notes.iter().try_for_each(|note| writeln!(out, "  {}", printable(note)))?;
        writeln!(out)?;
    }
    let (stats, count) = (&campaign.stats, judged.len());
    let plural = if count == 1 { "" } else { "s" };
    writeln!(
        out,
        "{count} finding{plural} from {} runs in {:.0} s; {} edges, {} inputs",
        stats.execs, stats.seconds, stats.edges, stats.corpus
    )
}
