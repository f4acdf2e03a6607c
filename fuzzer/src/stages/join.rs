//! Splicing two entries that each feed one operand of a guard, into one that feeds both.

use anyhow::Result;
use brink_protocol::Operands;
use brink_scheduler::Activity;

use super::Stage;
use crate::corpus::Reason;
use crate::halves::{Half, Halves};
use crate::locks::Lock;
use crate::options::Options;
use crate::origin;
use crate::queue::Queue;
use crate::runner::Mutants;
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::LONGEST_RECORD;

pub(crate) struct JoinStage<'s> {
    queue: Queue<'s>,
    halves: &'s Lock<Halves>,
    options: &'s Options,
}

impl<'s> JoinStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> JoinStage<'s> {
        JoinStage { queue: state.queue(), halves: &state.halves, options: state.options }
    }
}

/// Inputs that have one of `inputs` up to the end of its operand, and then the other from a record before the end of its
/// own. Records of one format mostly end alike, so only their length is unknown. The shortest goes first.
fn splices<'i>(inputs: [&'i [u8]; 2], ends: [usize; 2]) -> impl Iterator<Item = Vec<u8>> + 'i {
    let cuts = (1..=LONGEST_RECORD).flat_map(|len| [(0, 1, len), (1, 0, len)]);
    cuts.filter_map(move |(first, second, len)| {
        Some(
            [inputs[first].get(..ends[first])?, inputs[second].get(ends[second].checked_sub(len)?..)?]
                .concat(),
        )
    })
}

impl Stage for JoinStage<'_> {
    type Task = [Half; 2];

    fn activity(&self) -> Activity {
        Activity::Join
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<[Half; 2]> {
        tools.runner.meter.allows(Activity::Join).then(|| self.halves.lock().next_pair())?
    }

    fn step(&mut self, tools: &mut Tools<'_>, halves: &mut [Half; 2]) -> Result<()> {
        let (entries, mut spans) = (halves.map(|half| self.queue.get(half.entry)), [[0; 2]; 2]);
        for side in 0..2 {
            let Some(taint) = &mut tools.taint else { return Ok(()) };
            let span = taint.focus(&entries[side], halves[side].at, true)?.and_then(|(trace, index)| {
                let offsets = trace.offsets(index)[side];
                Some([offsets.iter().next()?, offsets.iter().next_back()? + 1].map(|offset| offset as usize))
            });
            tools.count_twin_runs(entries[side].cost.fuel);
            let Some(span) = span else { return Ok(()) };
            spans[side] = span;
        }
        let (runner, watches) = (&mut tools.runner, halves.map(|half| half.at));
        let (place, watches) =
            (runner.program().place(watches[0].site), &watches[..1 + usize::from(watches[0] != watches[1])]);
        let aim = Some(origin::aim_at(&place));
        runner.begin(Mutants { watches, fuel_boosts: 1, aim, ..Mutants::of(&entries[0], "join") });

        // A run tells that it has a record only if that gives the operand another value than it has without one.
        let (mut inputs, mut values) = (
            entries.each_ref().map(|entry| entry.input.to_vec()),
            [0, 1].map(|side| halves[side].operands[side]),
        );
        for side in (0..2).filter(|&side| halves[0].operands[side] == halves[1].operands[side]) {
            let mut readings = Vec::new();
            for offset in [spans[side][0], spans[side][1] - 1] {
                inputs[side][offset] ^= 1;
                runner.run(&inputs[side..=side], &mut readings)?;
                match readings
                    .drain(..)
                    .flatten()
                    .next_back()
                    .filter(|operands| operands[side] != values[side])
                {
                    Some(operands) => {
                        values[side] = operands[side];
                        break;
                    }
                    None => inputs[side][offset] ^= 1,
                }
            }
        }
        let has_both = |operands: &Operands| operands[..2] == values;
        let all = splices([&inputs[0], &inputs[1]], spans.map(|[_, end]| end));
        for input in all.filter(|input| self.options.admits(input)) {
            let mut readings = Vec::new();
            if !runner.run(std::slice::from_ref(&input), &mut readings)? {
                break;
            } else if readings.iter().flatten().any(has_both) {
                self.halves.lock().close(watches[0].site);
                return runner.adopt(&input, Reason::Join).map(drop);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_splice_has_both_records_whole_after_one_header() {
        let all = Vec::from_iter(splices([b"HEAD x=1;END", b"HEAD name=2;END"], [8, 11]));
        assert!(
            all.contains(&b"HEAD x=1 name=2;END".to_vec()) && all.contains(&b"HEAD name=2 x=1;END".to_vec())
        );
    }
}
