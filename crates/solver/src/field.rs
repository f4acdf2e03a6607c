//! Typed fields of an input. A solver sees each as one whole number.

use std::ops::{Range, RangeInclusive};

use brink_protocol::Type;
use brink_protocol::float::Float;

use crate::text;

/// How a field's bytes make a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Form {
    /// An integer of up to eight bytes.
    Int {
        /// The most significant byte comes first.
        big_endian: bool,
        /// Two's complement.
        signed: bool,
    },
    /// A float of 4, 8 or 10 bytes. Its number is its rank among the finite floats.
    Float {
        /// The sign and exponent come first.
        big_endian: bool,
    },
    /// An integer written as text, which may get longer or shorter.
    Digits {
        /// The number's base, from 2 to 36.
        radix: u8,
        /// The width of the type that receives it, or 0 if that is unknown.
        bits: u8,
        /// That type has a sign.
        signed: bool,
    },
    /// A real number written as text. Its number is its rank among the finite floats of this many bits.
    Real(u8),
    /// A value of `rand`: 31 bits, stored in four bytes from the least significant.
    Rand,
    /// The length of the whole input, up to this limit. It has no bytes of its own.
    Length(usize),
}

/// A part of the input that is read as one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field {
    /// The offset of its first byte.
    pub start: usize,
    /// The number of its bytes.
    pub len: usize,
    /// How they are read.
    pub form: Form,
}

/// The unsigned value of up to 16 bytes.
pub(crate) fn decode(bytes: &[u8], big_endian: bool) -> u128 {
    let append = |value, &byte| value << 8 | u128::from(byte);
    if big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}

/// Writes the low bytes of `raw`.
pub(crate) fn encode(bytes: &mut [u8], big_endian: bool, raw: u128) {
    bytes.copy_from_slice(&raw.to_le_bytes()[..bytes.len()]);
    if big_endian {
        bytes.reverse();
    }
}

impl Field {
    /// The field of a number of type `ty` that lies at `start` as it would in memory.
    pub fn of_type(ty: Type, start: usize) -> Field {
        let form = if ty.is_float() {
            Form::Float { big_endian: false }
        } else {
            Form::Int { big_endian: false, signed: ty.is_signed() }
        };
        Field { start, len: usize::from(ty.bits).div_ceil(8), form }
    }

    /// The field's offsets.
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// The type of a float field.
    pub fn float_type(self) -> Option<Type> {
        match self.form {
            Form::Float { .. } => Some(Type::float(8 * self.len as u8)),
            Form::Real(bits) => Some(Type::float(bits)),
            _ => None,
        }
    }

    /// A short name for the way in which it is read, such as `u16be`.
    pub fn type_name(self) -> String {
        let order = |big_endian| match (self.len, big_endian) {
            (1, _) => "",
            (_, true) => "be",
            (_, false) => "le",
        };
        match self.form {
            Form::Int { big_endian, signed } => {
                format!("{}{}{}", if signed { "i" } else { "u" }, 8 * self.len, order(big_endian))
            }
            Form::Float { big_endian } => format!("f{}{}", 8 * self.len, order(big_endian)),
            Form::Digits { radix, .. } => format!("base{radix}"),
            Form::Real(_) => "real".into(),
            Form::Rand => "rand".into(),
            Form::Length(_) => "length".into(),
        }
    }

    /// Whether it is written as text.
    pub fn is_text(self) -> bool {
        matches!(self.form, Form::Digits { .. } | Form::Real(_))
    }

    /// Whether it shares a byte with `other`.
    pub fn overlaps(self, other: Field) -> bool {
        self.start < other.span().end && other.start < self.span().end
    }

    fn is_big_endian(self) -> bool {
        matches!(self.form, Form::Int { big_endian: true, .. } | Form::Float { big_endian: true })
    }

    /// The bits of an integer or float field in `input`.
    pub fn raw(self, input: &[u8]) -> u128 {
        decode(&input[self.span()], self.is_big_endian())
    }

    /// Sets the bits of an integer or float field in `input`.
    pub fn set_raw(self, input: &mut [u8], raw: u128) {
        encode(&mut input[self.span()], self.is_big_endian(), raw);
    }

    /// The numbers that it can hold.
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        let integers = |bits: usize, signed: bool| {
            if signed { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1 << bits) - 1 }
        };
        let floats =
            |bits: u8| 1 - Float::infinity(Type::float(bits))..=Float::infinity(Type::float(bits)) - 1;
        match self.form {
            Form::Int { signed, .. } => integers(8 * self.len, signed),
            Form::Float { .. } => floats(8 * self.len as u8),
            Form::Digits { bits: 0, .. } => i64::MIN.into()..=u64::MAX.into(),
            Form::Digits { bits, signed, .. } => integers(bits.into(), signed),
            Form::Real(bits) => floats(bits),
            Form::Rand => integers(31, false),
            Form::Length(limit) => 0..=limit as i128,
        }
    }

    /// The field's number in `input`.
    pub fn read(self, input: &[u8]) -> i128 {
        let value = match self.form {
            Form::Int { signed: true, .. } => {
                (self.raw(input) as i128) << (128 - 8 * self.len) >> (128 - 8 * self.len)
            }
            Form::Int { .. } => self.raw(input) as i128,
            Form::Float { .. } => Float::new(Type::float(8 * self.len as u8), self.raw(input)).rank(),
            Form::Digits { radix, bits, .. } => {
                // A narrow type keeps the low bits of what the library has read.
                let (value, least) = (text::read_integer(&input[self.span()], radix), *self.range().start());
                let wraps = bits != 0 && i64::try_from(value).is_ok();
                if wraps { least + (value - least).rem_euclid(1 << bits) } else { value }
            }
            Form::Real(bits) => text::read_real(&input[self.span()], Type::float(bits)),
            Form::Rand => (self.raw(input) & i32::MAX as u128) as i128,
            Form::Length(_) => input.len() as i128,
        };
        value.clamp(*self.range().start(), *self.range().end())
    }

    /// Sets its number. This moves the bytes after a field of text, and may cut off those after a length.
    pub fn write(self, input: &mut Vec<u8>, value: i128) {
        match self.form {
            Form::Int { .. } | Form::Rand => self.set_raw(input, value as u128),
            Form::Float { .. } => {
                self.set_raw(input, Float::with_rank(Type::float(8 * self.len as u8), value).raw())
            }
            Form::Digits { radix, .. } => {
                drop(input.splice(self.span(), text::write_integer(&input[self.span()], radix, value)))
            }
            Form::Real(bits) => drop(input.splice(self.span(), text::write_real(Type::float(bits), value))),
            Form::Length(_) => input.resize(value as usize, 0),
        }
    }
}

/// An input, and those of its fields that a search may change. They do not overlap.
pub(crate) struct Layout<'a> {
    input: &'a [u8],
    /// In order of offset, with any length last.
    pub(crate) fields: Vec<Field>,
    /// The fields' numbers in the input.
    pub(crate) start: Vec<i128>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(input: &'a [u8], mut fields: Vec<Field>) -> Layout<'a> {
        fields.sort_by_key(|field| (matches!(field.form, Form::Length(_)), field.start));
        Layout { input, start: fields.iter().map(|field| field.read(input)).collect(), fields }
    }

    /// The fields' numbers in the input, but for `changes`.
    pub(crate) fn values_with(&self, changes: &[(Field, i128)]) -> Vec<i128> {
        let change = |field: &Field| changes.iter().find(|(changed, _)| changed == field);
        self.fields
            .iter()
            .zip(&self.start)
            .map(|(field, &now)| change(field).map_or(now, |&(_, value)| value))
            .collect()
    }

    /// The input with the fields set to `values`.
    pub(crate) fn render(&self, values: &[i128]) -> Vec<u8> {
        let mut input = self.input.to_vec();
        let changed =
            self.fields.iter().zip(values).zip(&self.start).filter(|((_, value), start)| value != start);
        let (length, others): (Vec<_>, Vec<_>) =
            changed.map(|(change, _)| change).partition(|(field, _)| field.len == 0);
        // From the end, so that text of a new length moves no field that is still to be written.
        others.into_iter().rev().chain(length).for_each(|(field, &value)| field.write(&mut input, value));
        input
    }

    /// The multiples of `direction` that can be added to `values`.
    pub(crate) fn steps(&self, values: &[i128], direction: &[i128]) -> RangeInclusive<i128> {
        let (mut least, mut most) = (i128::MIN / 4, i128::MAX / 4);
        for ((field, value), &stride) in
            self.fields.iter().zip(values).zip(direction).filter(|(_, stride)| **stride != 0)
        {
            let ends = [field.range().start(), field.range().end()].map(|end| (end - value) / stride);
            (least, most) = (least.max(ends[0].min(ends[1])), most.min(ends[0].max(ends[1])));
        }
        least..=most
    }
}
