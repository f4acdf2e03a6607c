//! A campaign's guards, and how near it has come to firing each.

use std::collections::HashSet;
use std::io::{self, Write};

use brink_campaign::{Campaign, FindingId, Guard, Guards};
use serde_json::json;

use crate::printable;
use crate::wording::{counted, position};

const STATES: [&str; 3] = ["fired", "reached", "unreached"];

/// Each guard with the index of its state, in source order.
pub(crate) fn states<'a>(campaign: &Campaign, guards: &'a Guards) -> Vec<(&'a Guard, usize)> {
    let found: HashSet<FindingId> = campaign
        .findings
        .iter()
        .filter(|stored| !stored.finding.gone)
        .map(|stored| stored.finding.id())
        .collect();
    let state = |guard: &Guard| if found.contains(&guard.id()) { 0 } else { 2 - usize::from(guard.reached) };
    guards.in_order().into_iter().map(|guard| (guard, state(guard))).collect()
}

pub(crate) fn counts(states: &[(&Guard, usize)]) -> [usize; 3] {
    [0, 1, 2].map(|wanted| states.iter().filter(|(_, state)| *state == wanted).count())
}

/// Writes a line for each guard, then the counts. Those that were reached and never fired come last, the nearest to
/// firing first among them.
pub fn guards_text(campaign: &Campaign, guards: &Guards, out: &mut dyn Write) -> io::Result<()> {
    let mut states = states(campaign, guards);
    let bits_short = |guard: &Guard| guard.closest.as_ref().map_or(u32::MAX, |miss| miss.bits_short);
    states.sort_by_key(|&(guard, state)| ([1, 2, 0][state], (state == 1).then(|| bits_short(guard))));
    for (Guard { kind, place, operation, ty, closest, .. }, state) in &states {
        let miss = closest.as_ref().filter(|_| *state == 1).map_or(String::new(), |miss| {
            let distance = if miss.distance < 1e12 {
                miss.distance.to_string()
            } else {
                format!("{:.1e}", miss.distance)
            };
            let short = match miss.bits_short {
                0 => String::new(),
                bits => format!(", {} short", counted(bits as usize, "bit")),
            };
            format!("; closest miss {operation}({}), {distance} away{short}", miss.operands.join(", "))
        });
        let line = format!(
            "{}: {operation} {ty} in {}: {kind}: {}{miss}",
            position(place),
            place.function,
            STATES[*state]
        );
        writeln!(out, "{}", printable(&line))?;
    }
    let [fired, reached, unreached] = counts(&states);
    writeln!(
        out,
        "{} guards: {fired} fired, {reached} reached and never fired, {unreached} unreached",
        states.len()
    )
}

/// Writes the same as JSON, in source order.
pub fn guards_json(campaign: &Campaign, guards: &Guards, out: &mut dyn Write) -> io::Result<()> {
    let states = states(campaign, guards);
    let describe = |(guard, state): &(&Guard, usize)| {
        let mut members = json!(guard);
        (members["id"], members["state"]) = (guard.id().to_string().into(), STATES[*state].into());
        members
    };
    let [fired, reached, unreached] = counts(&states);
    let counts = json!({ "fired": fired, "reached": reached, "unreached": unreached });
    crate::write_json(
        &json!({ "format": crate::FORMAT, "counts": counts, "guards": Vec::from_iter(states.iter().map(describe)) }),
        out,
    )
}
