//! A campaign's guards, and how near it has come to firing each.

use std::collections::HashSet;
use std::io::{self, Write};

use brink_campaign::{Campaign, FindingId, Guard, Guards, Obstacle, Prediction};
use serde_json::json;

use crate::printable;
use crate::wording::{counted, position, size};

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

fn prediction_text(Prediction { size: bytes, obstacle, recipe }: &Prediction) -> String {
    let why = match obstacle {
        Obstacle::Time => "has not had its time yet",
        Obstacle::Memory => "needs more memory than was free",
        Obstacle::Largest => "is beyond --largest",
        Obstacle::Comparison => "waits, since the program seems to have a limit before that",
    };
    format!("; predicted to fire on {}, which {why}: {recipe}", size(*bytes))
}

fn predicted_sizes(campaign: &Campaign, obstacle: Obstacle) -> Vec<u64> {
    let open = states(campaign, &campaign.guards).into_iter().filter(|(_, state)| *state != 0);
    let predictions = open.filter_map(|(guard, _)| guard.prediction.as_ref());
    predictions.filter(|it| it.obstacle == obstacle).map(|it| it.size).collect()
}

/// What growth could not try for lack of memory, if anything.
pub(crate) fn untried(campaign: &Campaign) -> Option<String> {
    let sizes = predicted_sizes(campaign, Obstacle::Memory);
    Some(format!(
        "not tried for lack of memory: {}, from an input of {} on. See them with `brink sites`, and resume with more memory",
        counted(sizes.len(), "predicted overflow"),
        size(*sizes.iter().min()?)
    ))
}

/// The line that tells of the predictions which only wait for their runs, if there are any.
pub(crate) fn waiting(campaign: &Campaign) -> Option<String> {
    let sizes = predicted_sizes(campaign, Obstacle::Time);
    let (count, least) = (counted(sizes.len(), "overflow"), *sizes.iter().min()?);
    Some(format!(
        "{count} predicted and not yet tried, from {} on; see `brink sites`, and resume for longer",
        size(least)
    ))
}

/// Writes a line for each guard, then the counts. Those that were reached and never fired come last: first those that growth
/// predicts to fire, and then the nearest to firing.
pub fn guards_text(campaign: &Campaign, guards: &Guards, out: &mut dyn Write) -> io::Result<()> {
    let mut states = states(campaign, guards);
    let bits_short = |guard: &Guard| guard.closest.as_ref().map_or(u32::MAX, |miss| miss.bits_short);
    let nearness =
        |guard: &Guard| (guard.prediction.as_ref().map_or(u64::MAX, |it| it.size), bits_short(guard));
    states.sort_by_key(|&(guard, state)| ([1, 2, 0][state], (state == 1).then(|| nearness(guard))));
    for (Guard { kind, place, operation, ty, closest, prediction, .. }, state) in &states {
        let prediction = prediction.as_ref().filter(|_| *state == 1).map(prediction_text).unwrap_or_default();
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
            "{}: {operation} {ty} in {}: {kind}: {}{miss}{prediction}",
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
        members.as_object_mut().filter(|_| *state == 0).map(|members| members.remove("prediction"));
        members
    };
    let [fired, reached, unreached] = counts(&states);
    let counts = json!({ "fired": fired, "reached": reached, "unreached": unreached });
    crate::write_json(
        &json!({ "format": crate::FORMAT, "counts": counts, "guards": Vec::from_iter(states.iter().map(describe)) }),
        out,
    )
}
