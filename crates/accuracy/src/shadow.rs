//! The *shadow* of a run: what each of its steps would give with no rounding, on the path that the run has taken.

use brink_protocol::Action;
use brink_protocol::float::Float;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Operand, Origin, Step};
use crate::wide::{self, Library, Wide};

/// A function that cannot be worked out counts as exact if its operands are right to this many bits short of all.
const NEGLIGIBLE_BITS: f64 = 8.0;

pub(crate) struct Shadow<'g> {
    graph: &'g Graph<'g>,
    /// For each number of the input that is raised, by what power of two times its last bit.
    nudge: &'g dyn Fn(usize) -> Option<i32>,
    /// Each constant that is π times a power of two, by its type's width and its magnitude, with its exact magnitude.
    /// With π as rounded, `sin(M_PI * x)` would have its roots, and a function its poles, in the wrong places.
    pis: FxHashMap<(u8, u128), Wide>,
    /// The value of each step, or `None` where it is not needed or cannot be known. That of a test for equality is the
    /// difference of its operands.
    pub(crate) values: Vec<Option<Wide>>,
}

/// The binary logarithm of the relative error of `actual`.
pub(crate) fn log_error(actual: Float, better: &Wide) -> f64 {
    let difference = wide::sub(&wide::of(actual), better);
    if difference.is_zero() { f64::NEG_INFINITY } else { wide::log2(&difference) - wide::log2(better) }
}

/// The multiples of π among the constants of `graph`. There are none if the program adds the rest of π itself.
fn exact_pis(graph: &Graph<'_>, library: &mut Library) -> FxHashMap<(u8, u128), Wide> {
    let operands = graph.steps.iter().flat_map(|step| step.operands);
    let constants =
        operands.filter(|it| it.origin == Origin::Given && it.value.is_finite()).map(|it| it.value);
    if constants.clone().any(wide::is_rest_of_pi) {
        return FxHashMap::default();
    }
    let exact = |value: Float| Some((key(value), library.pi_for(Float { negative: false, ..value })?));
    constants.filter_map(exact).collect()
}

fn key(value: Float) -> (u8, u128) {
    (value.ty.bits, value.size as u128)
}

impl<'g> Shadow<'g> {
    pub(crate) fn of(
        graph: &'g Graph<'g>,
        is_needed: &[bool],
        nudge: &'g dyn Fn(usize) -> Option<i32>,
        library: &mut Library,
    ) -> Shadow<'g> {
        let mut shadow = Shadow {
            graph,
            nudge,
            pis: exact_pis(graph, library),
            values: Vec::with_capacity(is_needed.len()),
        };
        for (step, &is_needed) in graph.steps.iter().zip(is_needed) {
            let value = is_needed.then(|| shadow.step(step, library)).flatten();
            shadow.values.push(value.filter(|value| !value.is_nan() && !value.is_inf()));
        }
        shadow
    }

    pub(crate) fn operand(&self, Operand { value, origin }: Operand) -> Option<Wide> {
        match origin {
            _ if !value.is_finite() => None,
            Origin::Step(index) => Some(wide::scaled(
                self.values[index].clone()?,
                0,
                value.negative != self.graph.steps[index].result.negative,
            )),
            Origin::Input(index) if let Some(power) = (self.nudge)(index).filter(|_| value.size != 0) => {
                let last_bit =
                    wide::sub(&wide::of(Float { size: value.size + 1, ..value }), &wide::of(value));
                Some(wide::add(&wide::of(value), &wide::scaled(last_bit, power, false)))
            }
            Origin::Given if let Some(pi) = self.pis.get(&key(value)) => {
                Some(wide::scaled(pi.clone(), 0, value.negative))
            }
            Origin::Input(_) | Origin::Given => Some(wide::of(value)),
        }
    }

    fn step(&self, step: &Step<'_>, library: &mut Library) -> Option<Wide> {
        let ([left, right], action) = (step.operands, step.entry.action);
        if action == Action::Output {
            return self.operand(left);
        }
        let as_computed = || step.result.is_finite().then(|| wide::of(step.result));
        if step.rounds_on_purpose() {
            return as_computed();
        }
        let a = self.operand(left)?;
        let b = if action == Action::Scale { a.clone() } else { self.operand(right)? };
        match (action, step.function) {
            // The tape lacks the addend of the one, and the second part of each number of the other.
            (_, Some("fma" | "complex_division")) => None,
            (Action::Add, _) => Some(wide::add(&a, &b)),
            (Action::Sub | Action::Equal, _) => Some(wide::sub(&a, &b)),
            (Action::Mul, _) => Some(wide::mul(&a, &b)),
            (Action::Div, _) => Some(wide::div(&a, &b)),
            (Action::Convert, _) => Some(a),
            (Action::Scale, _) => {
                Some(wide::scaled(a, (step.entry.operands[1] as i32).clamp(-1 << 20, 1 << 20), false))
            }
            (Action::Rem, _) => {
                let quotient =
                    wide::div(&wide::sub(&wide::of(left.value), &as_computed()?), &wide::of(right.value));
                Some(wide::sub(&a, &wide::mul(&quotient, &b)))
            }
            (_, Some(name @ ("sin" | "cos" | "tan"))) if let Some(result) = library.call(name, &a, &b) => {
                wide::without_noise(result, &a)
            }
            (_, function) => function.and_then(|name| library.call(name, &a, &b)).or_else(|| {
                let limit = NEGLIGIBLE_BITS - f64::from(Float::fraction_bits(left.value.ty));
                as_computed()
                    .filter(|_| log_error(left.value, &a) < limit && log_error(right.value, &b) < limit)
            }),
        }
    }
}
