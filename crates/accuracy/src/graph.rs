//! A tape as a graph, in which each operand names the step that has made it.

use brink_protocol::float::Float;
use brink_protocol::tape::{Entry, INPUT_TAG};
use brink_protocol::{Action, Type};
use rustc_hash::FxHashMap;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// The step at this index made its magnitude. The program may have flipped its sign since.
    Step(usize),
    /// It is one of the distinct numbers of the input.
    Input(usize),
    /// It is a constant, or comes from what no step tells of, such as `floor`. It counts as exact.
    Given,
}

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub(crate) value: Float,
    pub(crate) origin: Origin,
}

pub(crate) struct Step<'n> {
    pub(crate) entry: Entry,
    /// The function that it calls, by the name of its form for `double`.
    pub(crate) function: Option<&'n str>,
    pub(crate) operands: [Operand; 2],
    pub(crate) result: Float,
}

impl Step<'_> {
    /// The steps that have made its operands.
    pub(crate) fn sources(&self) -> impl Iterator<Item = usize> + use<> {
        self.operands
            .into_iter()
            .filter_map(|it| if let Origin::Step(index) = it.origin { Some(index) } else { None })
    }

    /// Whether it adds a large constant in order to round, as in `x + 0x1.8p52`.
    pub(crate) fn rounds_on_purpose(&self) -> bool {
        let is_shifter = |[shifter, other]: [Operand; 2]| {
            let (odd, exponent) = shifter.value.split();
            let top = exponent + odd.max(1).ilog2() as i32;
            let is_large = top >= Float::fraction_bits(self.result.ty) as i32 / 2
                && other.value.size < shifter.value.size;
            shifter.origin == Origin::Given && [1, 3].contains(&odd) && is_large
        };
        let [left, right] = self.operands;
        matches!(self.entry.action, Action::Add | Action::Sub)
            && (is_shifter([left, right]) || is_shifter([right, left]))
    }
}

pub(crate) struct Graph<'n> {
    pub(crate) steps: Vec<Step<'n>>,
    /// How many distinct numbers of the input it has.
    pub(crate) inputs: usize,
}

/// `name` without the suffix of its form for `ty`.
fn plain_name(name: &str, ty: Type) -> &str {
    let suffix = match ty.bits {
        32 if name != "erf" => "f",
        80 => "l",
        _ => return name,
    };
    name.strip_suffix(suffix).unwrap_or(name)
}

impl<'n> Graph<'n> {
    /// `callee` gives the name of the function that a site calls.
    pub(crate) fn of(tape: &[Entry], callee: impl Fn(u32) -> Option<&'n str>) -> Graph<'n> {
        let (mut made, mut inputs) = (FxHashMap::default(), FxHashMap::default());
        let step = |(index, &entry): (usize, &Entry)| {
            let mut operand = |side: usize| {
                let value = Float::new(entry.types[0], entry.operands[side]);
                let origin = match entry.tags[side] {
                    _ if side == 1 && matches!(entry.action, Action::Scale | Action::Output) => Origin::Given,
                    INPUT_TAG => {
                        let next = inputs.len();
                        Origin::Input(*inputs.entry(value.split()).or_insert(next))
                    }
                    tag => made.get(&(tag, value.split())).copied().map_or(Origin::Given, Origin::Step),
                };
                Operand { value, origin }
            };
            let (operands, result) =
                ([operand(0), operand(1)], Float::new(entry.types[1], entry.operands[2]));
            if !matches!(entry.action, Action::Output | Action::Equal) {
                made.insert((entry.tags[2], result.split()), index);
            }
            Step {
                entry,
                function: entry.site.and_then(&callee).map(|name| plain_name(name, entry.types[0])),
                operands,
                result,
            }
        };
        let steps = tape.iter().enumerate().map(step).collect();
        Graph { steps, inputs: inputs.len() }
    }

    /// The tests that have found two floats equal on the way to `output`. Those before an earlier output are left out,
    /// unless its value was computed by then.
    pub(crate) fn ties_before(&self, output: usize) -> impl Iterator<Item = usize> {
        let action = |index: usize| self.steps[index].entry.action;
        let computed = self.steps[output].sources().next().unwrap_or(output);
        let start = (0..computed).rfind(|&index| action(index) == Action::Output).unwrap_or(0);
        (start..output).filter(move |&index| action(index) == Action::Equal)
    }

    /// For each step, whether any of `outputs` is computed from it.
    pub(crate) fn needed_by(&self, outputs: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_needed = vec![false; self.steps.len()];
        outputs.for_each(|index| is_needed[index] = true);
        for index in (0..self.steps.len()).rev() {
            if is_needed[index] {
                self.steps[index].sources().for_each(|source| is_needed[source] = true);
            }
        }
        is_needed
    }
}
