//! Judging the accuracy of what a run puts out. The twin records a [tape](brink_protocol::tape) of its float operations,
//! and this works them out again at 256 bits.

#![forbid(unsafe_code)]

mod blame;
mod graph;
mod shadow;
#[cfg(test)]
mod tests;
mod wide;

use brink_campaign::Inaccuracy;
use brink_protocol::Action;
use brink_protocol::float::Float;
use brink_protocol::tape::Entry;

use crate::graph::Graph;
use crate::shadow::{Shadow, log_error};
use crate::wide::Library;

/// The numbers of the input are nudged one at a time, or in this many sets if there are more.
const MOST_NUDGES: usize = 8;
/// A nudge is this power of two times the last bit. The whole bit alone may skip periods of a sine, and land on a like
/// value by chance. The slope alone is zero at a peak.
const NUDGES: [i32; 2] = [0, -32];
/// The most outputs of one run that are traced to their causes, the worst first.
const MOST_OUTPUTS: usize = 16;

/// The better value is given to this many digits past those that the threshold asks for.
const FURTHER_DIGITS: u32 = 3;

/// An output that is wrong, and the step that has lost its digits.
#[derive(Debug)]
pub struct Loss {
    /// That step, which has a site.
    pub step: Entry,
    /// How wrong the output is.
    pub inaccuracy: Inaccuracy,
}

/// What a run's tape shows.
#[derive(Debug, Default)]
pub struct Judgement {
    /// The greatest relative error of any output.
    pub error: f64,
    /// The most severe loss at each site, among the outputs that are at least the threshold off.
    pub losses: Vec<Loss>,
}

/// Judges tapes.
pub struct Judge(Library);

impl Default for Judge {
    fn default() -> Judge {
        Judge(Library::new())
    }
}

impl Judge {
    /// For each of `outputs`, by how much, relatively, the last bits of the input's numbers move its exact value.
    fn sensitivities(&mut self, graph: &Graph<'_>, exact: &Shadow<'_>, outputs: &[usize]) -> Vec<f64> {
        let (is_needed, mut sums) = (graph.needed_by(outputs.iter().copied()), vec![0.0; outputs.len()]);
        for set in (0..graph.inputs.min(MOST_NUDGES)).filter(|_| !outputs.is_empty()) {
            let [whole, slope] = NUDGES.map(|power| {
                let nudge = |input: usize| (input % MOST_NUDGES == set).then_some(power);
                let nudged = Shadow::of(graph, &is_needed, &nudge, &mut self.0);
                let movement = |&index: &usize| {
                    let (better, moved) = exact.values[index].as_ref().zip(nudged.values[index].as_ref())?;
                    Some(
                        (wide::log2(&wide::sub(moved, better)) - wide::log2(better) - f64::from(power))
                            .exp2(),
                    )
                };
                Vec::from_iter(outputs.iter().map(|index| movement(index).unwrap_or(0.0)))
            });
            sums.iter_mut().enumerate().for_each(|(at, sum)| *sum += whole[at].max(slope[at]));
        }
        sums
    }

    /// Whether the run has taken a shortcut for two numbers that only rounding has made equal, as `if (x + 1 == 2) return y`
    /// does. The shadow takes it too. It then lacks a term of about their difference, which must not matter to `output`.
    fn rests_on_rounded_tie(
        &mut self,
        graph: &Graph<'_>,
        exact: &Shadow<'_>,
        output: usize,
        threshold: f64,
    ) -> bool {
        let ties = Vec::from_iter(graph.ties_before(output));
        let Some(better) = exact.values[output].as_ref().filter(|_| !ties.is_empty()) else { return false };
        let gaps = Shadow::of(graph, &graph.needed_by(ties.iter().copied()), &|_| None, &mut self.0).values;
        let matters = |gap: &wide::Wide| wide::log2(gap) >= wide::log2(better) + threshold.log2();
        ties.iter().filter_map(|&tie| gaps[tie].as_ref()).any(matters)
    }

    /// Judges `tape`, on which a relative error of `threshold` is too much. `callee` gives the function that a site calls.
    pub fn judge<'n>(
        &mut self,
        tape: &[Entry],
        callee: impl Fn(u32) -> Option<&'n str>,
        threshold: f64,
    ) -> Judgement {
        let graph = Graph::of(tape, callee);
        let outputs = Vec::from_iter((0..tape.len()).filter(|&index| tape[index].action == Action::Output));
        let shadow = Shadow::of(&graph, &graph.needed_by(outputs.iter().copied()), &|_| None, &mut self.0);
        // An exact result outside the type's normal range is an underflow or an overflow, and not a loss of digits.
        let measure = |(ordinal, &index): (usize, &usize)| {
            let (value, better) = (graph.steps[index].operands[0].value, shadow.values[index].as_ref()?);
            let [least, most] = [Float::least_normal(value.ty), Float::infinity(value.ty) - 1]
                .map(|rank| wide::log2(&wide::of(Float::with_rank(value.ty, rank))));
            (least..=most)
                .contains(&wide::log2(better))
                .then(|| (log_error(value, better).exp2().min(f64::MAX), ordinal, index))
        };
        let mut wrong = Vec::from_iter(outputs.iter().enumerate().filter_map(measure));
        wrong.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut judgement =
            Judgement { error: wrong.first().map_or(0.0, |worst| worst.0), losses: Vec::new() };
        wrong.retain(|&(error, ..)| error >= threshold);
        wrong.truncate(MOST_OUTPUTS);
        wrong.retain(|&(.., index)| !self.rests_on_rounded_tie(&graph, &shadow, index, threshold));

        let movements =
            self.sensitivities(&graph, &shadow, &Vec::from_iter(wrong.iter().map(|&(.., index)| index)));
        for ((error, output, index), movement) in wrong.into_iter().zip(movements) {
            let (Some(culprit), Some(better)) =
                (blame::culprit(&graph, &shadow, index), &shadow.values[index])
            else {
                continue;
            };
            let ty = tape[index].types[0];
            let digits = (f64::from(Float::fraction_bits(ty) + 1) * std::f64::consts::LOG10_2).round();
            let inaccuracy = Inaccuracy {
                value: ty.show(tape[index].operands[0]),
                better: wide::show(better, FURTHER_DIGITS + (-threshold.log10()).round() as u32),
                error,
                digits: digits as u8,
                digits_lost: (digits + error.log10()).round().clamp(0.0, digits) as u8,
                sensitivity: movement.min(f64::MAX),
                cure: blame::cure(&graph, culprit).map(String::from),
                output: output as u32,
                profile: None,
            };
            let loss = Loss { step: tape[culprit], inaccuracy };
            match judgement.losses.iter_mut().find(|known| known.step.site == loss.step.site) {
                Some(known) if loss.inaccuracy.severity() > known.inaccuracy.severity() => *known = loss,
                Some(_) => {}
                None => judgement.losses.push(loss),
            }
        }
        judgement
    }
}
