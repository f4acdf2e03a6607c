//! The guards that fired, were reached and were not, by folder, file and function. The largest gaps come first.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use brink_campaign::{Barrier, Campaign, Guard};
use serde::Serialize;

use crate::guards::{counts, states};
use crate::printable;
use crate::wording::counted;

/// The text lists this many files of a folder, and this many functions of a file, unless all are asked for.
const MOST_LISTED: usize = 5;

/// A guard, and the index of its state.
type Stated<'a> = (&'a Guard, usize);

/// How many guards are in each state. Those that have fired do not count under `reached`.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Counts {
    fired: usize,
    reached: usize,
    unreached: usize,
}

impl Counts {
    fn of(guards: &[Stated]) -> Counts {
        let [fired, reached, unreached] = counts(guards);
        Counts { fired, reached, unreached }
    }
}

/// A folder, a file or a function.
#[derive(Serialize)]
pub(crate) struct Part<'a> {
    name: String,
    #[serde(flatten)]
    counts: Counts,
    /// The reached branch that stands before the most of its unreached guards.
    #[serde(skip_serializing_if = "Option::is_none")]
    barrier: Option<&'a Barrier>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Part<'a>>,
}

/// The parts of `guards` by `name_of`. `divide` gives each its own parts.
fn split<'a>(
    guards: &[Stated<'a>],
    name_of: impl Fn(&Guard) -> String,
    divide: impl Fn(&mut Part<'a>, &[Stated<'a>]),
) -> Vec<Part<'a>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    guards.iter().for_each(|&stated| by_name.entry(name_of(stated.0)).or_default().push(stated));
    let mut parts = Vec::new();
    for (name, own) in by_name {
        let mut barriers = BTreeMap::<_, usize>::new();
        let unreached = own.iter().filter(|(_, state)| *state == 2).flat_map(|(guard, _)| &guard.barrier);
        unreached.for_each(|barrier| *barriers.entry(barrier).or_default() += 1);
        let barrier = barriers.into_iter().rev().max_by_key(|&(_, count)| count).map(|(barrier, _)| barrier);
        let mut part = Part {
            name: printable(&name),
            counts: Counts::of(&own),
            barrier,
            files: Vec::new(),
            functions: Vec::new(),
        };
        divide(&mut part, &own);
        parts.push(part);
    }
    parts.sort_by_key(|part| std::cmp::Reverse(part.counts.unreached));
    parts
}

/// The folders that have guards, named from the one that holds them all.
pub(crate) fn folders(campaign: &Campaign) -> Vec<Part<'_>> {
    let guards = states(campaign, &campaign.guards);
    let paths = || guards.iter().map(|(guard, _)| Path::new(&guard.place.path));
    let mut above = paths().next().into_iter().flat_map(|first| first.ancestors().skip(1));
    let top = above.find(|folder| paths().all(|path| path.starts_with(folder))).unwrap_or("".as_ref());
    let file =
        |guard: &Guard| Path::new(&guard.place.path).strip_prefix(top).unwrap_or(top).display().to_string();
    let folder =
        |guard: &Guard| file(guard).rsplit_once('/').map_or("./".into(), |(folder, _)| format!("{folder}/"));
    split(&guards, folder, |part, own| {
        part.files = split(own, file, |part, own| {
            part.functions = split(own, |it| it.place.function.clone(), |_, _| {})
        });
    })
}

pub(crate) fn totals(campaign: &Campaign) -> Counts {
    Counts::of(&states(campaign, &campaign.guards))
}

/// The share of the guards that runs have reached, if the campaign has a record of any.
pub(crate) fn share(campaign: &Campaign) -> Option<String> {
    let Counts { fired, reached, unreached } = totals(campaign);
    let (reached, all) = (fired + reached, fired + reached + unreached);
    Some(format!("{reached} of {} reached ({}%)", counted(all, "guard"), (100 * reached).checked_div(all)?))
}

fn write_parts(parts: &[Part], depth: usize, limit: usize, out: &mut dyn Write) -> io::Result<()> {
    let listed = if depth == 0 { parts.len() } else { parts.len().min(limit) };
    for Part { name, counts: Counts { fired, reached, unreached }, barrier, files, functions } in
        &parts[..listed]
    {
        let barrier = barrier.map(|Barrier { file, line }| format!("  behind {}:{line}", printable(file)));
        writeln!(
            out,
            "{unreached:>9} {reached:>8} {fired:>6}  {:1$}{name}{2}",
            "",
            2 * depth,
            barrier.unwrap_or_default()
        )?;
        write_parts(if files.is_empty() { functions } else { files }, depth + 1, limit, out)?;
    }
    let rest = &parts[listed..];
    if !rest.is_empty() {
        let sum = |count: fn(&Counts) -> usize| rest.iter().map(|part| count(&part.counts)).sum::<usize>();
        let (unreached, reached, fired) = (sum(|it| it.unreached), sum(|it| it.reached), sum(|it| it.fired));
        writeln!(
            out,
            "{unreached:>9} {reached:>8} {fired:>6}  {:1$}{2} more; --all lists them",
            "",
            2 * depth,
            rest.len()
        )?;
    }
    Ok(())
}

/// Writes the table of folders, with their files and functions: `all` of those, or the largest gaps.
pub fn reach_text(campaign: &Campaign, all: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "UNREACHED  REACHED  FIRED")?;
    write_parts(&folders(campaign), 0, if all { usize::MAX } else { MOST_LISTED }, out)?;
    writeln!(out, "{}", share(campaign).unwrap_or("The campaign has no record of any guard.".into()))
}
