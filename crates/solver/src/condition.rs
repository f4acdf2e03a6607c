//! What is wanted of a site, and how far its operands are from that.

use brink_protocol::float::{Float, error_bits};
use brink_protocol::guard::accuracy;
use brink_protocol::guard::float::{self, Shortfall};
use brink_protocol::guard::integer::{self, Limit, Rule, Term};
use brink_protocol::shared::BytesProgress;
use brink_protocol::table::Site;
use brink_protocol::{Action, Arithmetic, Int, Kind, Op, Operands, Type};
use ethnum::I256;

/// An outcome of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Goal {
    /// A comparison is true, or false.
    Taken(bool),
    /// A switch takes the case with this index.
    Case(u32),
    /// A switch takes none of its cases.
    Default,
    /// A guard fires.
    Fire(Kind),
}

impl Goal {
    /// Every outcome that is worth reaching at `site`.
    pub fn all(site: &Site) -> Vec<Goal> {
        match site.op.action {
            Action::Switch => (0..site.cases.len() as u32).map(Goal::Case).chain([Goal::Default]).collect(),
            _ if site.op.is_branch() => vec![Goal::Taken(true), Goal::Taken(false)],
            _ => site.kinds.iter().map(Goal::Fire).collect(),
        }
    }

    /// The outcome that `operands` give at `site`. A guard that does not fire has none.
    pub fn reached(site: &Site, operands: &Operands) -> Option<Goal> {
        match site.op.action {
            Action::Switch => Some(
                site.cases
                    .iter()
                    .position(|&case| case == operands[0])
                    .map_or(Goal::Default, |index| Goal::Case(index as u32)),
            ),
            _ if site.op.is_branch() => Some(Goal::Taken(site.op.taken(operands))),
            _ if site.kinds.has(Kind::FloatInaccurate)
                && accuracy::amplifies(site.op, operands, accuracy::WORST_BITS) =>
            {
                Some(Goal::Fire(site.op.fired(operands).unwrap_or(Kind::FloatInaccurate)))
            }
            _ => site.op.fired(operands).map(Goal::Fire),
        }
    }

    /// What logs call the kind of predicate and the goal, as in `signed-overflow` and `fire`.
    pub fn names(self, site: &Site) -> (String, String) {
        let operation = site.operation();
        match self {
            Goal::Fire(kind) => (kind.to_string(), "fire".into()),
            Goal::Taken(taken) if site.op.left.is_float() => {
                (format!("float-{operation}"), taken.to_string())
            }
            Goal::Taken(taken) => (operation, taken.to_string()),
            Goal::Case(index) => (operation, format!("case {index}")),
            Goal::Default => (operation, "default".into()),
        }
    }

    /// How far `operands` are from this outcome at `site`, on a logarithmic scale. Less is nearer.
    pub fn remoteness(self, site: &Site, operands: &Operands) -> u32 {
        self.gap(site, operands, false)
            .map_or(u32::MAX, |gap| error_bits(gap.distance().min(u128::MAX.into()).as_u128()).into())
    }

    fn gap(self, site: &Site, operands: &Operands, low: bool) -> Option<Gap> {
        let op = site.op;
        let is_met = Goal::reached(site, operands) == Some(self);
        let gap = match self {
            Goal::Case(index) => {
                Gap::root(value(op.left, operands[0]) - value(op.left, *site.cases.get(index as usize)?))
            }
            Goal::Taken(true) if op.action == Action::Bytes && !is_met => {
                let unmatched = u32::MAX - BytesProgress::unpack(operands[2]).matched;
                Gap::bound(
                    (I256::from(unmatched) << 8)
                        + I256::from((operands[0] as u8).abs_diff(operands[1] as u8)),
                )
            }
            Goal::Taken(wanted) if op.action != Action::Bytes && (wanted || op.action != Action::Equal) => {
                comparison_gap(op, wanted, operands).unwrap_or(Gap::bound(I256::ZERO))
            }
            Goal::Fire(kind) if op.left.is_float() => float_gap(op, kind, operands)?,
            Goal::Fire(kind) => integer_gap(op, integer::rule(op, kind)?, operands, low)?,
            // A wish for inequality has no slope.
            _ => Gap::bound(I256::from(!is_met)),
        };
        // A formula can mislead where another error comes first, or an operand is a NaN.
        if gap.is_met() == is_met { Some(gap) } else { is_met.then_some(Gap::bound(I256::ZERO)) }
    }
}

/// A signed measure of how far a condition is from holding. It is exact for integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gap {
    /// For floats, this counts representable values.
    pub(crate) value: I256,
    /// The condition holds where the value is zero. Otherwise it holds where the value is zero or less.
    pub(crate) is_root: bool,
    /// For floats, a real number that is zero at the same place.
    pub(crate) real: Option<f64>,
}

impl Gap {
    fn root(value: I256) -> Gap {
        Gap { value, is_root: true, real: None }
    }

    fn bound(value: I256) -> Gap {
        Gap { value, is_root: false, real: None }
    }

    pub(crate) fn distance(self) -> I256 {
        if self.is_root { self.value.saturating_abs() } else { self.value.max(I256::ZERO) }
    }

    pub(crate) fn is_met(self) -> bool {
        self.distance() == 0
    }

    /// Whether a root lies between the two.
    pub(crate) fn straddles(self, other: Gap) -> bool {
        self.is_root && self.value.signum() * other.value.signum() < 0
    }
}

fn wide(int: Int) -> I256 {
    if int.negative { -I256::from(int.magnitude) } else { int.magnitude.into() }
}

/// An integer's value, or a float's rank.
pub(crate) fn value(ty: Type, raw: u128) -> I256 {
    if ty.is_float() { Float::new(ty, raw).rank().into() } else { wide(ty.read(raw)) }
}

fn comparison_gap(op: Op, wanted: bool, operands: &Operands) -> Option<Gap> {
    let [left, right] = [operands[0], operands[1]];
    let difference = value(op.left, left) - value(op.right, right);
    let gap = match (op.action, wanted) {
        (Action::Equal, _) => Gap::root(difference),
        (Action::Less, true) => Gap::bound(difference + 1),
        (Action::Less, false) => Gap::bound(-difference),
        (_, true) => Gap::bound(difference),
        (_, false) => Gap::bound(1 - difference),
    };
    if !op.left.is_float() {
        return Some(gap);
    }
    let [left, right] = [left, right].map(|raw| Float::new(op.left, raw));
    left.compare(right).map(|_| Gap { real: Some(left.to_f64() - right.to_f64()), ..gap })
}

/// The gap to breaking `rule`. Of two limits, the low one is aimed at if `low` is set.
fn integer_gap(op: Op, rule: Rule, operands: &Operands, low: bool) -> Option<Gap> {
    let (left, right) = (value(op.left, operands[0]), value(op.right, operands[1]));
    // A factor of zero would hide the slope of the other.
    let is_flat = op.arithmetic() == Arithmetic::Mul && (left == 0 || right == 0);
    let [left, right] = [left, right].map(|factor| if is_flat && factor == 0 { I256::ONE } else { factor });
    let bound = |gap: I256| Gap::bound(if is_flat { gap.max(I256::ONE) } else { gap });
    let result = match op.arithmetic() {
        Arithmetic::Add => left + right,
        Arithmetic::Sub => left - right,
        // Only a product of two 128-bit values near their limits saturates, and it has overflowed long before.
        Arithmetic::Mul => left.saturating_mul(right).clamp(I256::MIN >> 2, I256::MAX >> 2),
        Arithmetic::Shl => left << right.clamp(I256::ZERO, I256::new(125)).as_u32(),
        Arithmetic::Copy => left,
    };
    let excess = |(term, limit): Limit| match term {
        Term::Left => left - wide(limit),
        Term::Right => right - wide(limit),
        Term::Result => result - wide(limit),
    };
    match rule {
        Rule::Outside { low: Some(limit), high } if low || high.is_none() => Some(bound(excess(limit) + 1)),
        Rule::Outside { high, .. } => high.map(|limit| bound(1 - excess(limit))),
        Rule::At(limit) => Some(Gap::root(excess(limit))),
        Rule::AtBoth([first, second]) => Some(Gap::bound(excess(first).abs() + excess(second).abs())),
    }
}

fn float_gap(op: Op, kind: Kind, operands: &Operands) -> Option<Gap> {
    let real = float::critical_operand(op, kind).map(|index| Float::new(op.left, operands[index]).to_f64());
    match float::shortfall(op, kind, operands) {
        Shortfall::Bound(left) => Some(Gap { real, ..Gap::bound(left.into()) }),
        Shortfall::Root(offset) => Some(Gap { real, ..Gap::root(offset.into()) }),
        Shortfall::Unknown => None,
    }
}

/// An execution of a site, and the outcome that is wanted there.
#[derive(Clone, Debug)]
pub struct Condition<'a> {
    /// The site.
    pub site: &'a Site,
    /// The outcome.
    pub goal: Goal,
    /// The operands that the problem's input gives.
    pub operands: Operands,
    /// The input offsets that may feed the left and right operands, in order.
    pub offsets: [Vec<u32>; 2],
    /// Whether the input's length feeds them.
    pub by_length: bool,
}

impl Condition<'_> {
    /// The gap for `operands`, or `None` if they tell nothing. `low` aims at the lower of two [`sides`](Self::sides).
    pub(crate) fn gap(&self, operands: &Operands, low: bool) -> Option<Gap> {
        self.goal.gap(self.site, operands, low)
    }

    /// How far `operands` are from the goal on its nearer side, or `None` if they tell nothing. It is zero if the goal
    /// is met.
    pub fn distance(&self, operands: &Operands) -> Option<f64> {
        let gaps = (0..self.sides()).filter_map(|side| self.gap(operands, side == 1));
        gaps.map(Gap::distance).min().map(|distance| distance.as_f64())
    }

    /// On how many sides of the valid values the goal lies.
    pub(crate) fn sides(&self) -> u32 {
        let rule = if let Goal::Fire(kind) = self.goal { integer::rule(self.site.op, kind) } else { None };
        if matches!(rule, Some(Rule::Outside { low: Some(_), high: Some(_) })) { 2 } else { 1 }
    }

    /// The offsets that may feed either operand, in order.
    pub fn all_offsets(&self) -> Vec<u32> {
        let mut offsets = self.offsets.concat();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }
}
