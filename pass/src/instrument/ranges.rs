//! The values that an integer can have: an interval analysis that never assumes the absence of overflow.

use brink_protocol::{Action, Arithmetic, Int, Type};
use ethnum::I256;
use inkwell::basic_block::BasicBlock;
use rustc_hash::FxHashMap;

use super::control_flow::ControlFlow;
use super::summaries::Summaries;
use crate::ir::{self, Node, Opcode};

/// The least and greatest value, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Range {
    pub(super) low: I256,
    pub(super) high: I256,
}

pub(super) fn wide(value: Int) -> I256 {
    if value.negative { -I256::from(value.magnitude) } else { value.magnitude.into() }
}

impl Range {
    pub(super) fn of(ty: Type) -> Range {
        Range { low: wide(ty.min()), high: wide(ty.max()) }
    }

    pub(super) fn within(self, other: Range) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    pub(super) fn contains(self, value: I256) -> bool {
        self.low <= value && value <= self.high
    }

    pub(super) fn union(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The range of `combine` over two ranges, for an operation whose extremes lie at their ends.
    fn corners(self, other: Range, combine: impl Fn(I256, I256) -> I256) -> Range {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| combine(a, b)));
        let points = corners.into_iter().flatten().map(|value| Range { low: value, high: value });
        points.reduce(Range::union).expect("there are four corners")
    }

    /// The exact results of `arithmetic`. For a shift they are those of the valid amounts.
    pub(super) fn apply(self, arithmetic: Arithmetic, other: Range) -> Range {
        self.corners(other, |a, b| match arithmetic {
            Arithmetic::Add => a + b,
            Arithmetic::Sub => a - b,
            Arithmetic::Mul => a.saturating_mul(b),
            Arithmetic::Shl => a << b.clamp(I256::ZERO, I256::new(127)).as_u32(),
            Arithmetic::Copy => a,
        })
    }
}

/// Something that a branch has established: `value` stands in `action` to `other`, or the reverse.
pub(super) struct Fact<'c> {
    pub(super) action: Action,
    pub(super) other: Node<'c>,
    /// For an order, `other` is the lesser; for [`Action::Equal`], the two differ.
    pub(super) reversed: bool,
}

pub(super) struct Ranges<'f, 'c> {
    flow: &'f ControlFlow<'c>,
    summaries: &'f Summaries<'c>,
    known: FxHashMap<(Node<'c>, bool), Range>,
    depth: u32,
}

impl<'f, 'c> Ranges<'f, 'c> {
    pub(super) fn new(flow: &'f ControlFlow<'c>, summaries: &'f Summaries<'c>) -> Self {
        Ranges { flow, summaries, known: FxHashMap::default(), depth: 0 }
    }

    /// What the branches on the way to `block` have established about `value`, read with the given sign.
    pub(super) fn facts(&self, value: Node<'c>, signed: bool, block: BasicBlock<'c>) -> Vec<Fact<'c>> {
        let mut facts = Vec::new();
        for test in value.users().take(64).filter(|user| user.has(Opcode::LLVMICmp)) {
            let Some(comparison) = test.comparison().filter(|c| c.signed.is_none_or(|sign| sign == signed))
            else {
                continue;
            };
            for branch in test.users().filter(|user| user.has(Opcode::LLVMBr)) {
                let leads_here = |&arm: &_| self.flow.dominates(arm, block) && ir::jumps_to(arm).len() == 1;
                let Some(arm) = branch.successors().iter().position(leads_here) else { continue };
                let holds = (arm == 0) != comparison.negated;
                let on_left = comparison.operands[0] == value;
                let (action, reversed) = match (comparison.action, holds) {
                    (Action::Equal, _) => (Action::Equal, !holds),
                    (action, true) => (action, !on_left),
                    (Action::Less, false) => (Action::LessOrEqual, on_left),
                    (_, false) => (Action::Less, on_left),
                };
                facts.push(Fact { action, other: comparison.operands[usize::from(on_left)], reversed });
            }
        }
        facts
    }

    /// The range of `value` within `block`. It must be an integer of at most 128 bits.
    pub(super) fn at(&mut self, value: Node<'c>, signed: bool, block: BasicBlock<'c>) -> Range {
        let mut range = self.anywhere(value, signed);
        for Fact { action, other, reversed } in
            if value.is_constant() { Vec::new() } else { self.facts(value, signed, block) }
        {
            let other = self.anywhere(other, signed);
            let margin = I256::from(action == Action::Less);
            let narrowed = match (action, reversed) {
                (Action::Equal, false) => {
                    Range { low: range.low.max(other.low), high: range.high.min(other.high) }
                }
                (Action::Equal, true) if other.low == other.high => Range {
                    low: range.low + I256::from(range.low == other.low),
                    high: range.high - I256::from(range.high == other.low),
                },
                (Action::Equal, true) => range,
                (_, false) => Range { high: range.high.min(other.high - margin), ..range },
                (_, true) => Range { low: range.low.max(other.low + margin), ..range },
            };
            if narrowed.low <= narrowed.high {
                range = narrowed;
            }
        }
        range
    }

    fn anywhere(&mut self, value: Node<'c>, signed: bool) -> Range {
        let ty = Type::int(signed, value.int_bits().unwrap_or(128));
        let full = Range::of(ty);
        if let Some(constant) = value.constant() {
            return Range { low: wide(ty.read(constant)), high: wide(ty.read(constant)) };
        }
        let summary = || self.summaries.get(&(value.callee().unwrap_or(value), signed));
        if let Some(&range) = self.known.get(&(value, signed)).or_else(summary) {
            return range;
        }
        if self.depth > 48 || value.operands().any(|operand| operand.int_bits().is_none()) {
            return full;
        }
        // A cycle that comes back to this value finds the full range.
        self.known.insert((value, signed), full);
        self.depth += 1;
        let range = self.computed(value, ty).filter(|range| range.within(full)).unwrap_or(full);
        self.depth -= 1;
        self.known.insert((value, signed), range);
        range
    }

    /// The range of an instruction's exact result. It holds for the wrapped result if it fits `ty`.
    fn computed(&mut self, value: Node<'c>, ty: Type) -> Option<Range> {
        let (opcode, signed) = (value.opcode()?, ty.is_signed());
        let mut operand = |index, signed| self.at(value.operand(index), signed, value.block());
        let valid_amounts = Range { low: I256::ZERO, high: I256::from(ty.bits - 1) };
        let from_zero = |high| Some(Range { low: I256::ZERO, high });
        match opcode {
            Opcode::LLVMZExt => Some(operand(0, false)),
            Opcode::LLVMSExt => Some(operand(0, true)),
            Opcode::LLVMTrunc => Some(operand(0, signed)),
            Opcode::LLVMAdd => Some(operand(0, signed).apply(Arithmetic::Add, operand(1, signed))),
            Opcode::LLVMSub => Some(operand(0, signed).apply(Arithmetic::Sub, operand(1, signed))),
            Opcode::LLVMMul => Some(operand(0, signed).apply(Arithmetic::Mul, operand(1, signed))),
            Opcode::LLVMShl | Opcode::LLVMLShr | Opcode::LLVMAShr => {
                let amount = Some(operand(1, false)).filter(|amount| amount.within(valid_amounts))?;
                Some(match opcode {
                    Opcode::LLVMShl => operand(0, signed).apply(Arithmetic::Shl, amount),
                    _ => operand(0, opcode == Opcode::LLVMAShr).corners(amount, |a, b| a >> b.as_u32()),
                })
            }
            Opcode::LLVMAnd => from_zero(operand(0, false).high.min(operand(1, false).high)),
            Opcode::LLVMOr | Opcode::LLVMXor => {
                let highest = operand(0, false).high.max(operand(1, false).high);
                from_zero((I256::ONE << (256 - highest.leading_zeros())) - 1)
            }
            Opcode::LLVMUDiv | Opcode::LLVMSDiv | Opcode::LLVMURem | Opcode::LLVMSRem => {
                let signed = matches!(opcode, Opcode::LLVMSDiv | Opcode::LLVMSRem);
                let (dividend, divisor) = (operand(0, signed), operand(1, signed));
                Some(match opcode {
                    // Neither a quotient nor a remainder is further from zero than its dividend.
                    _ if divisor.low <= 0 => {
                        let high = dividend.high.max(-dividend.low);
                        Range { low: if signed { -high } else { I256::ZERO }, high }
                    }
                    Opcode::LLVMUDiv | Opcode::LLVMSDiv => dividend.corners(divisor, |a, b| a / b),
                    _ => Range {
                        low: if dividend.low < 0 { 1 - divisor.high } else { I256::ZERO },
                        high: divisor.high - 1,
                    },
                })
            }
            Opcode::LLVMSelect => Some(operand(1, signed).union(operand(2, signed))),
            Opcode::LLVMPHI => {
                let ranges = [self.merged(value, ty), self.counted(value, ty)].into_iter().flatten();
                ranges.reduce(|a, b| Range { low: a.low.max(b.low), high: a.high.min(b.high) })
            }
            _ => None,
        }
    }

    /// The range of a 64-bit counter with small constant steps. No run lasts long enough to take it far.
    fn counted(&mut self, phi: Node<'c>, ty: Type) -> Option<Range> {
        const MOST_TURNS: i128 = 1 << 38;
        const LARGEST_STEP: u128 = 256;
        let (mut starts, mut drift) = (Vec::new(), Range { low: I256::ZERO, high: I256::ZERO });
        for (value, from) in phi.incoming().into_iter().filter(|_| ty.bits == 64) {
            let is_step =
                matches!(value.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub)) && value.operand(0) == phi;
            let step = is_step
                .then(|| value.operand(1).constant())
                .flatten()
                .map(|raw| Type::int(true, 64).read(raw));
            match step.filter(|step| step.magnitude <= LARGEST_STEP) {
                Some(step) => {
                    let end = wide(step) * if value.has(Opcode::LLVMAdd) { MOST_TURNS } else { -MOST_TURNS };
                    drift = drift.union(Range { low: end, high: end });
                }
                None => starts.push(self.at(value, ty.is_signed(), from)),
            }
        }
        let range = starts.into_iter().reduce(Range::union)?.apply(Arithmetic::Add, drift);
        Some(range).filter(|range| range.within(Range::of(ty)))
    }

    /// The range of a phi. A counter that only rises, and cannot wrap, stays above where it started.
    fn merged(&mut self, phi: Node<'c>, ty: Type) -> Option<Range> {
        let (mut starts, mut steps) = (Vec::new(), Vec::new());
        for (value, from) in phi.incoming() {
            let range = self.at(value, ty.is_signed(), from);
            let is_step =
                matches!(value.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub)) && value.operand(0) == phi;
            match is_step
                .then(|| self.computed(value, ty))
                .flatten()
                .filter(|exact| exact.within(Range::of(ty)))
            {
                Some(_) => {
                    let stride = self.at(value.operand(1), ty.is_signed(), value.block());
                    let [falls, rises] = [stride.low < 0, stride.high > 0];
                    steps.push((
                        range,
                        if value.has(Opcode::LLVMAdd) { [falls, rises] } else { [rises, falls] },
                    ));
                }
                None => starts.push(range),
            }
        }
        let start = starts.into_iter().reduce(Range::union)?;
        Some(steps.into_iter().fold(start, |all, (step, [falls, rises])| Range {
            low: if falls { all.low.min(step.low) } else { all.low },
            high: if rises { all.high.max(step.high) } else { all.high },
        }))
    }
}
