//! One solver's runs on one predicate, with their distances.

use std::io::{self, Write};

use brink_fuzzer::sets::{FrozenPredicate, Run, Transcript};
use brink_report::{counted, position, printable};
use serde_json::json;

use super::table::table;

fn distance(distance: Option<f64>) -> String {
    match distance {
        None => "-".into(),
        Some(distance) if distance < 1e15 => distance.to_string(),
        Some(distance) => format!("{distance:.6e}"),
    }
}

/// Writes a line for each run, and the totals.
pub fn transcript_text(
    frozen: &FrozenPredicate,
    transcript: &Transcript,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (predicate, Transcript { score, first_distance, runs, .. }) = (&frozen.predicate, transcript);
    let wanted = format!("{}: {} at {}", predicate.kind, predicate.goal, position(&predicate.place));
    writeln!(
        out,
        "Predicate {}, {}, starts at the distance {}",
        frozen.number,
        printable(&wanted),
        distance(*first_distance)
    )?;
    let mut least = first_distance.unwrap_or(f64::INFINITY);
    let row = |run: &Run| {
        let note = match (run.distance, run.blocked_at) {
            (Some(0.0), _) => "solved".into(),
            (Some(distance), _) if distance < least => "nearest so far".into(),
            (_, Some(line)) => format!("the branch on line {line} went the other way"),
            _ => String::new(),
        };
        least = least.min(run.distance.unwrap_or(least));
        vec![run.cost.to_string(), run.attempt.to_string(), distance(run.distance), note]
    };
    table("", ["Cost", "Attempt", "Distance", ""], runs.iter().map(row)).write_rows(out)?;
    writeln!(
        out,
        "{} at a cost of {}: {}, and {} that traced taint",
        if score.solved { "Solved" } else { "Not solved" },
        score.cost(),
        counted(score.runs as usize, "run"),
        score.twin_runs
    )
}

/// Writes the same as JSON.
pub fn transcript_json(
    frozen: &FrozenPredicate,
    transcript: &Transcript,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Transcript { score, first_distance, runs, .. } = transcript;
    let all = json!({
        "format": 1,
        "number": frozen.number,
        "predicate": frozen.predicate,
        "solved": score.solved,
        "cost": score.cost(),
        "twin_runs": score.twin_runs,
        "first_distance": first_distance,
        "runs": runs,
    });
    writeln!(out, "{all:#}")
}
