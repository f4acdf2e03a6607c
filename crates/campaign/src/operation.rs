//! An operation that went wrong, with its type and its operands. JSON has each of those as text.

use std::fmt;
use std::str::FromStr;

use brink_protocol::table::Site;
use brink_protocol::{Action, Class, Int, Number, Op, Operands, Type};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// What is done to the operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Operator {
    /// One of C's own operators, or a conversion.
    Builtin(Action),
    /// A call of this function.
    Call(String),
}

/// Each action that is no call, with its name, and its symbol if C writes one between its operands.
const BUILTINS: [(Action, &str, Option<&str>); 12] = [
    (Action::Add, "add", Some("+")),
    (Action::Sub, "sub", Some("-")),
    (Action::Mul, "mul", Some("*")),
    (Action::Div, "div", Some("/")),
    (Action::Rem, "rem", Some("%")),
    (Action::Shl, "shl", Some("<<")),
    (Action::Shr, "shr", Some(">>")),
    (Action::Convert, "convert", None),
    (Action::Index, "index", None),
    (Action::Position, "position", None),
    (Action::Advance, "advance", None),
    (Action::Retreat, "retreat", None),
];

impl Operator {
    /// The name that JSON has for it, such as `mul` or `sqrt`.
    pub fn name(&self) -> &str {
        match self {
            Operator::Builtin(action) => BUILTINS.iter().find(|row| row.0 == *action).map_or("", |row| row.1),
            Operator::Call(name) => name,
        }
    }

    /// The symbol that C writes between its operands, if any.
    pub fn symbol(&self) -> Option<&'static str> {
        BUILTINS.iter().find(|row| *self == Operator::Builtin(row.0))?.2
    }
}

/// One execution of a guarded operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    /// What is done.
    pub operator: Operator,
    /// The type at which it is judged.
    pub ty: Type,
    /// The operands that the source shows.
    pub operands: Vec<Number>,
    /// The language does it in a wider type, and then converts the result.
    pub is_narrowed: bool,
    /// For a narrowed operation or a conversion, the type that is converted. Format 1 does not have it.
    pub converted: Option<Type>,
    /// The conversion is a cast in the source.
    pub is_cast: bool,
    /// It is signed, and defined to wrap by `-fwrapv`.
    pub wraps: bool,
}

impl Operation {
    /// The execution of `site` on `operands`.
    pub fn new(site: &Site, operands: &Operands) -> Operation {
        let Op { action, left, right, result } = site.op;
        let wide = if result.class == Class::Wrapping { Type::int(false, left.bits) } else { left };
        let numbers = [left, right].into_iter().zip(operands).map(|(ty, &raw)| Number::new(ty, raw));
        Operation {
            operator: site.callee.clone().map_or(Operator::Builtin(action), Operator::Call),
            ty: site.judged_type(),
            operands: numbers.take(site.op.arity()).collect(),
            is_narrowed: site.is_narrowed(),
            converted: (site.is_narrowed() || action == Action::Convert).then_some(wide),
            is_cast: site.is_cast,
            wraps: site.wraps,
        }
    }

    /// A hash of the operator and the operands that holds if the operation moves, changes its sign or swaps its sides.
    /// Of an integer it takes the low 32 bits.
    pub fn signature(&self) -> u64 {
        let bits = |number: &Number| match *number {
            Number::Int(Int { negative: true, magnitude }) => u64::from((magnitude as u32).wrapping_neg()),
            Number::Int(Int { magnitude, .. }) => u64::from(magnitude as u32),
            Number::Float(float) => float.to_bits(),
            Number::Extended(Int { magnitude, .. }, exponent) => magnitude as u64 ^ exponent as u64,
        };
        let mut operands = Vec::from_iter(self.operands.iter().map(bits));
        if matches!(self.operator, Operator::Builtin(Action::Add | Action::Mul)) {
            operands.sort_unstable();
        }
        twox_hash::XxHash64::oneshot(0, format!("{}{operands:?}", self.operator.name()).as_bytes())
    }

    /// For a conversion, whether the value would fit if the narrow type had the other sign, and whether it is negative.
    pub fn changes_only_sign(&self) -> Option<bool> {
        let (Operator::Builtin(Action::Convert), &[Number::Int(value)]) =
            (&self.operator, &self.operands[..])
        else {
            return None;
        };
        let either = Type { class: Class::Either, ..self.ty };
        (either.min()..=either.max()).contains(&value).then_some(value.negative)
    }

    /// For a left shift that keeps all its bits, whether the shifted value is negative. If it is not, the shift just
    /// reaches the sign bit.
    pub fn lossless_shift(&self) -> Option<bool> {
        let (Operator::Builtin(Action::Shl), &[Number::Int(value), Number::Int(amount)]) =
            (&self.operator, &self.operands[..])
        else {
            return None;
        };
        let either = Type { class: Class::Either, ..self.ty };
        let Int { magnitude: limit, .. } = if value.negative { either.min() } else { either.max() };
        let is_valid = !amount.negative && amount.magnitude < 128;
        (is_valid && value.magnitude <= limit >> amount.magnitude).then_some(value.negative)
    }
}

impl fmt::Display for Operation {
    /// Writes the expression, as in `3 * 4`, `sqrt(-1.0)`, or for a conversion just its value.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operator.symbol(), &self.operands[..]) {
            (Some(symbol), [left, right]) => write!(f, "{left} {symbol} {right}"),
            (_, [value]) if self.operator == Operator::Builtin(Action::Convert) => write!(f, "{value}"),
            (_, all) => write!(
                f,
                "{}({})",
                self.operator.name(),
                Vec::from_iter(all.iter().map(Number::to_string)).join(", ")
            ),
        }
    }
}

/// The members of a finding in JSON. They are empty for a crash or hang.
#[derive(Default, Serialize, Deserialize)]
struct Text {
    operation: String,
    #[serde(rename = "type")]
    ty: String,
    operands: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    narrowed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    converted_from: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cast: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    wraps: bool,
}

pub(crate) fn serialize<S: Serializer>(
    operation: &Option<Operation>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let text =
        |Operation { operator, ty, operands, is_narrowed, converted, is_cast, wraps }: &Operation| Text {
            operation: operator.name().into(),
            ty: ty.to_string(),
            operands: operands.iter().map(Number::to_string).collect(),
            narrowed: *is_narrowed,
            converted_from: converted.map(|ty| ty.to_string()),
            cast: *is_cast,
            wraps: *wraps,
        };
    operation.as_ref().map(text).unwrap_or_default().serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Operation>, D::Error> {
    fn parse<T: FromStr, E: de::Error>(text: &str) -> Result<T, E> {
        text.parse().map_err(|_| E::custom(format!("`{text:.60}` is no type or number")))
    }
    let Text { operation, ty, operands, narrowed, converted_from, cast, wraps } =
        Text::deserialize(deserializer)?;
    if operation.is_empty() {
        return Ok(None);
    }
    let builtin = BUILTINS.iter().find(|row| row.1 == operation).map(|row| row.0);
    let ty: Type = parse(&ty)?;
    Ok(Some(Operation {
        operator: builtin.map_or(Operator::Call(operation), Operator::Builtin),
        ty,
        operands: operands.iter().map(|text| parse(text)).collect::<Result<_, _>>()?,
        is_narrowed: narrowed,
        converted: converted_from.as_deref().map(parse).transpose()?,
        is_cast: cast,
        wraps,
    }))
}
