//! Examining a finding whose input is a recipe. The twin cannot take a large input, so the operation is followed at a small
//! count, as if it had gone wrong there.

use anyhow::Result;
use brink_campaign::{Finding, Flow, Recipe};
use brink_executor::{Launch, Program};

use crate::taint::{CountedTwin, sinks};
use crate::tuning::{LONGEST_GROWN_ENTRY, gauging_fuel, horizon};

/// The first small count adds about this many bytes, so that most buffers have to grow.
const FIRST_BYTES: u64 = 1 << 14;
/// A buffer's first size may still hide its guard, so each further count is this many times the last.
const FACTOR: u64 = 8;

/// `finding` with its stack and its sinks. Its input is `recipe`, after the `head` of a joined input.
pub(super) fn examined(
    mut finding: Finding,
    (head, recipe): (&[u8], &Recipe),
    target: &dyn Launch,
    program: &Program,
    twin: Option<&mut CountedTwin>,
) -> Result<Finding> {
    (finding.examined, finding.stack) = (twin.is_some(), vec![finding.place.clone()]);
    let Some(guard) = program.guard_of(&finding) else { return Ok(finding) };
    let (mut gauger, most) =
        (target.gauger()?, recipe.count.min(recipe.most_count(LONGEST_GROWN_ENTRY as u64).max(1)));
    for count in std::iter::successors(
        Some(most.min(FIRST_BYTES.checked_div(recipe.unit()).unwrap_or(0).max(FACTOR))),
        |&count| (count < most).then(|| most.min(count * FACTOR)),
    ) {
        let input = [head, &recipe.at(count).bytes()].concat();
        let fuel = gauging_fuel(input.len() as u64);
        let gauged = gauger.gauge(&input, fuel, false)?;
        if gauged.ranges.iter().any(|&(site, _)| site == guard.site) {
            finding.stack = gauger.stack_at(&input, fuel, guard.site)?;
            let twin = twin.filter(|_| program.site(guard.site).has_step);
            let followed =
                twin.map(|twin| twin.follow(&input, guard, true, horizon(gauged.stop.fuel))).transpose()?;
            finding.flow = followed.map(|followed| Flow {
                sinks: sinks::of(&followed.records, None, program),
                cut_short: true,
                witnesses: 1,
                ..Flow::default()
            });
            break;
        }
    }
    Ok(finding)
}
