//! The words that all forms share.

use std::collections::BTreeMap;

use brink_campaign::{Campaign, FailingRange, Finding, Inaccuracy, Operation, Operator, Place, SiteCounts};
use brink_protocol::{Action, Kind, Number};
use brink_triage::{Fold, Group, Reason, Review, Reviewed};

use crate::witness::Witness;

/// Whether `c` can move a terminal's cursor, or change the order in which text is shown.
pub(crate) fn steers(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `count` and a noun to match.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number of bytes, as in `715.8 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => counted(bytes as usize, "byte"),
        _ => bytesize::ByteSize(bytes).display().si().to_string(),
    }
}

/// `text` with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// A place as `file:line:column`.
pub fn position(frame: &Place) -> String {
    format!(
        "{}:{}:{}",
        if frame.file.is_empty() { "<unknown>" } else { &frame.file },
        frame.line,
        frame.column
    )
}

pub(crate) fn explanation(finding: &Finding) -> String {
    let Some(expression @ Operation { operator, ty, operands, .. }) = &finding.operation else {
        let place = if finding.approximate { " soon after this place" } else { "" };
        return match (finding.kind, &finding.signal) {
            (Kind::Hang, _) => {
                format!("the run takes more than {} ms{place}", finding.setup.limits.time.as_millis())
            }
            (_, Some(signal)) if finding.out_of_memory => {
                format!(
                    "the program dies of {signal}{place}, after an allocation failed under -m {}",
                    finding.setup.limits.memory
                )
            }
            (_, Some(signal)) if finding.caught => {
                format!("the program gets {signal}{place}, which its own handler catches")
            }
            (_, Some(signal)) => format!("the program dies of {signal}{place}"),
            (_, None) if finding.is_leak() => "memory that is allocated here is never freed".into(),
            (_, None) => "the run is lost".into(),
        };
    };
    if let Some(Inaccuracy { value, better, digits, digits_lost, .. }) = &finding.inaccuracy {
        return format!(
            "{expression} loses {digits_lost} of {digits} digits: the result is {value}, and should be {better}"
        );
    }
    // A float that is divided by zero reads as an integer does. A function's pole has words of its own.
    let is_division = finding.kind == Kind::FloatDivideByZero && operator.symbol().is_some();
    let worded_as = match finding.kind {
        _ if is_division => Kind::DivideByZero,
        kind if expression.is_narrowed && kind != Kind::ShiftAmount => Kind::Truncation,
        kind => kind,
    };
    let fill = |part: &str| match part {
        "expression" => expression.to_string(),
        "operand" => operands.first().map(Number::to_string).unwrap_or_default(),
        "second" => operands.get(1).map(Number::to_string).unwrap_or_default(),
        "function" => operator.name().into(),
        "type" => ty.to_string(),
        words => words.into(),
    };
    let wording = match (worded_as, operator) {
        (Kind::OutOfBounds, Operator::Call(_)) => {
            "{function} touches {operand} bytes where there are {second}"
        }
        (Kind::OutOfBounds, Operator::Builtin(Action::Position)) => {
            "a pointer to element {operand} is outside an array of {second}"
        }
        (Kind::Truncation, Operator::Call(_)) => "{operand} is rounded when it becomes a {function}",
        _ => worded_as.info().wording,
    };
    let model = finding.model.map(|_| ", only where `long` and `size_t` have 32 bits".into());
    wording.split(['{', '}']).map(fill).chain(model).collect()
}

/// A finding in a few words, without its place.
pub(crate) fn brief(reviewed: &Reviewed) -> String {
    let finding = &reviewed.stored.finding;
    format!("{}: {} ({})", finding.kind, explanation(finding), reviewed.judgement.verdict.name())
}

/// What a group of float exceptions with extreme inputs is said to be.
const EXTREME: &str =
    "only an extreme float in the input causes this, and the result is at most printed or compared";

/// What tells a group from others: the call and its result, or else the error.
pub(crate) fn summary(finding: &Finding) -> String {
    match (&finding.call, &finding.returned) {
        (Some(call), _) if let Some(loss) = &finding.inaccuracy => {
            format!("{call} gives {} for {}", loss.value, loss.better)
        }
        (Some(call), Some(returned)) => format!("{call} returns {returned}"),
        (Some(call), None) => format!("{call}: {}", explanation(finding)),
        (None, _) => {
            let caller = callers(finding).first().filter(|_| finding.operation.is_none());
            let called = caller.map(|caller| format!(", called from {}", position(caller)));
            let grown = finding.grown_to().map(|bytes| format!(", on {}", size(bytes)));
            [Some(explanation(finding)), called, grown].into_iter().flatten().collect()
        }
    }
}

/// `place` in few words, for a reader who has just seen `seen`: by its line alone, or with its file's last name.
fn nearby(place: &Place, seen: &Place) -> String {
    match place.file.rsplit('/').next().filter(|_| place.path != seen.path) {
        Some(name) => format!("{name}:{}", place.line),
        None => format!("line {}", place.line),
    }
}

/// Why `group` has its place in the list, unless its leader's line says so already.
pub(crate) fn ground(review: &Review, group: &Group) -> Option<String> {
    let leader = &review.findings[group.leader];
    let worst = review.worst_member(group).unwrap_or(leader);
    let (finding, seen) = (&worst.stored.finding, &leader.stored.finding.place);
    if leader.is_extreme {
        return Some(EXTREME.into());
    }
    if !std::ptr::eq(worst, leader) && finding.signal.is_some() {
        return Some(match review.crash_of(group) {
            Some(crash) => format!("leads to a crash at {}", nearby(&crash.stored.finding.place, seen)),
            None => format!("a related error crashes at {}", nearby(&finding.place, seen)),
        });
    }
    let is_evident = finding.operation.is_none() || finding.returned.is_some();
    let Reason { text, place } = worst.judgement.reasons.first().filter(|_| !is_evident)?;
    // The story of an overrun starts with the error, which the line has told.
    let mut reason = text.split_once(" go wrong; ").map_or(&**text, |(_, rest)| rest).to_owned();
    if let Some(place) = place {
        reason = reason
            .replace(&format!(" at {}:{}", place.file, place.line), &format!(" at {}", nearby(place, seen)));
    }
    let is_own = (&finding.place.path, finding.place.line) == (&seen.path, seen.line);
    Some(if is_own {
        reason
    } else {
        format!("in the related error at {}, {reason}", nearby(&finding.place, seen))
    })
}

/// The verdict of `group` and the member that gives it, if the leader's own verdict is less severe.
pub(crate) fn group_verdict(review: &Review, group: &Group) -> Option<String> {
    let worst = review.worst_member(group)?;
    let (verdict, finding) = (worst.judgement.verdict.name(), &worst.stored.finding);
    let reason = worst.judgement.reasons.first().map(|it| format!(": {}", it.text)).unwrap_or_default();
    Some(format!("{verdict}, for the error at {} [{}]{reason}", position(&finding.place), finding.id()))
}

/// Whether the language leaves the finding's operation undefined, if it has one.
pub(crate) fn definedness(finding: &Finding) -> Option<&'static str> {
    finding
        .operation
        .as_ref()
        .map(|_| if finding.is_undefined() { "undefined behaviour" } else { "not undefined behaviour" })
}

/// The range of each argument over which a finding's call fails.
fn failing_ranges(finding: &Finding) -> Option<String> {
    let describe = |FailingRange { argument, from, to }: &FailingRange| {
        if from == to { format!("{argument} = {from}") } else { format!("{argument} from {from} to {to}") }
    };
    Some(Vec::from_iter(finding.failing_ranges.iter().map(describe)).join("; ")).filter(|all| !all.is_empty())
}

/// One line for an error that no replay has confirmed, with the likely cause.
pub fn flaky_line(finding: &Finding) -> String {
    let cause = finding.flaky.map_or("", |flaky| flaky.cause.explanation());
    printable(&format!(
        "flaky: {}: {}: {}; {cause}",
        position(&finding.place),
        finding.kind,
        explanation(finding)
    ))
}

/// What a reader must know before taking the findings as all that there is: what has kept the campaign from its job,
/// the files that are damaged, and the findings that are unexamined or flaky.
pub(crate) fn caveats(review: &Review) -> Vec<String> {
    let campaign = review.campaign;
    let unexamined = Some(review.unexamined()).filter(|&count| count > 0).map(|count| {
        format!(
            "not yet examined, and so perhaps worse than shown: {}. Run the campaign again",
            counted(count, "finding")
        )
    });
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for stored in review.flaky().filter(|stored| !stored.finding.gone) {
        stored
            .finding
            .flaky
            .inspect(|flaky| by_cause.entry(flaky.cause).or_default().push((flaky.count, stored)));
    }
    let flaky = by_cause.values().filter_map(|all| {
        let (count, stored) = all.iter().max_by_key(|(count, _)| count)?;
        let (line, input) = (flaky_line(&stored.finding), campaign.folder.join(&stored.input));
        let others =
            (all.len() > 1).then(|| format!(". The JSON lists {} more with this cause", all.len() - 1));
        let times = counted(*count as usize, "time");
        Some(format!("{line}. Seen {times}, first on {}{}", input.display(), others.unwrap_or_default()))
    });
    let all = campaign.warnings.iter().chain(&campaign.damage).cloned().chain(unexamined).chain(flaky);
    let all = all.chain(crate::guards::untried(campaign));
    all.map(|text| printable(&text)).collect()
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

/// The calls that led to a finding, innermost first.
pub(crate) fn callers(finding: &Finding) -> &[Place] {
    finding.stack.get(usize::from(!finding.approximate)..).unwrap_or_default()
}

/// The short notes on a finding that need no layout.
pub(crate) fn notes(campaign: &Campaign, reviewed: &Reviewed) -> Vec<String> {
    let (stored, finding) = (reviewed.stored, &reviewed.stored.finding);
    let notes = [
        stored.finding.gone.then(|| GONE.to_owned()),
        finding.not_shown.as_ref().map(|doubt| printable(&format!("not shown by the new build: {doubt}"))),
        reviewed.suppressed_by.as_ref().map(|rule| format!("suppressed by {rule}")),
        (reviewed.in_baseline == Some(true)).then(|| "also in the baseline".into()),
        reviewed.set_aside().map(|why| format!("set aside: {why}")),
        reviewed.is_extreme.then(|| EXTREME.into()),
        finding.asked_for.then(|| "the run's options or variables ask for this much work".into()),
        (finding.first_exception == Some(true)).then(|| "the run's first exception".into()),
        stored
            .reproducer
            .as_ref()
            .map(|file| format!("reproducer: {}", campaign.folder.join(file).display())),
    ];
    finding
        .last_words
        .iter()
        .map(|line| format!("last words: {line}"))
        .chain(Witness::of(campaign, stored).iter().flat_map(Witness::notes))
        .chain(notes.into_iter().flatten())
        .collect()
}

/// For a function that is fuzzed with no harness or through a test: the call, its test, its result and its ranges, each with a label.
pub(crate) fn call_facts(finding: &Finding) -> Vec<(&'static str, String)> {
    let facts = [
        ("call", finding.call.clone()),
        ("test", finding.test.as_ref().map(|test| format!("{} at {}:{}", test.name, test.file, test.line))),
        (
            "with",
            finding.test.as_ref().map(|test| test.changed_calls.join("; ")).filter(|all| !all.is_empty()),
        ),
        ("returned", finding.returned.clone()),
        ("fails for", failing_ranges(finding)),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// How many findings are shown by default, and in how many groups.
pub(crate) fn shown(review: &Review) -> String {
    format!(
        "{} shown, in {}",
        counted(review.count(None), "finding"),
        counted(review.shown_groups().len(), "group")
    )
}

/// The campaign's totals in one line.
pub(crate) fn totals(review: &Review) -> String {
    let (stats, findings) = (&review.campaign.stats, counted(review.campaign.findings.len(), "finding"));
    let stability =
        stats.stability.filter(|&share| share < 100.0).map(|share| format!(", {share:.2}% stability"));
    let known = stats.sites.map(|SiteCounts { reached, by_taint, by_probing }| {
        format!(
            "; bytes known for {} of {reached} reached sites, {by_probing} by probing",
            by_taint + by_probing
        )
    });
    format!(
        "{findings} from {} runs in {:.0} s; {} edges, {} inputs{}{}",
        stats.execs,
        stats.seconds,
        stats.edges,
        stats.corpus,
        stability.unwrap_or_default(),
        known.unwrap_or_default()
    )
}

/// What is said of a finding that a new build has done away with.
const GONE: &str = "it no longer occurs here, since the program was built anew";

/// How many findings are folded away on each ground, if any are.
pub(crate) fn folded(review: &Review) -> Option<String> {
    let counts = Fold::NAMED.map(|(name, fold)| (review.count(Some(fold)), name));
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}"));
    Some(Vec::from_iter(counts).join(", ")).filter(|list| !list.is_empty())
}

/// How the campaign stands to its baseline, if it has one.
pub(crate) fn news(review: &Review) -> Option<String> {
    let gone = review.only_in_baseline?;
    let new = review.findings.iter().filter(|reviewed| reviewed.in_baseline == Some(false)).count();
    Some(format!("{new} new since the baseline; {gone} of its findings not found again"))
}
