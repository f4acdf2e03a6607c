//! The calls of one test, and what an input may pass in them.
//!
//! A [scene](crate::Scene) holds this description. The input's part [`Arguments`](InputPart::Arguments) has the numbers,
//! and its bytes stand for one string or buffer. Any input is valid: a number that is not allowed is the test's own.

use std::ops::RangeInclusive;

use brink_protocol::calls::{Lengths, MAX_KEPT, MAX_NUMBERS};
use brink_protocol::float::Float;
use brink_protocol::{Class, Type};
use bstr::ByteVec;
use serde::{Deserialize, Serialize};

use crate::{Input, InputPart, Place, Range, TestOrigin, numbers_of, string_literal};

/// The bytes that each number has in an input.
pub const NUMBER_LEN: usize = size_of::<u64>();
/// A call shows this many of the searched bytes.
const MOST_SHOWN: usize = 120;

/// One test, and those of its calls that an input changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestCalls {
    /// The name of the test's function.
    pub test: String,
    /// The id of that function, or 0 for the whole program.
    pub id: u64,
    /// How often it is entered before the test.
    pub occurrence: u32,
    /// If the functions before the test are skipped, those that are not.
    pub kept: Option<Vec<u64>>,
    /// The words after the program's name.
    pub words: Vec<String>,
    /// The variables that the run has, as `NAME=value`.
    pub variables: Vec<String>,
    /// The calls, in order.
    pub calls: Vec<Call>,
}

/// One execution of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The function that is called.
    pub function: String,
    /// The file of the call, as the compiler was given it.
    pub file: String,
    /// Its line.
    pub line: u32,
    /// How often the run has made the call before.
    pub occurrence: u32,
    /// Its arguments.
    pub arguments: Vec<Argument>,
}

/// An argument of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// The parameter's name.
    pub name: String,
    /// The id of its hook.
    pub id: u64,
    /// What the input does to it.
    pub role: Role,
}

/// What an input does to an argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Nothing. A call shows it as this text.
    Fixed(String),
    /// It is the next of the input's numbers.
    Number(Number),
    /// It points to the input's bytes.
    Bytes {
        /// The lengths that those may have.
        lengths: Lengths,
        /// The test's own bytes, with escapes.
        usual: String,
    },
    /// It is the number of elements in those.
    Length,
}

/// A number that an input chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Number {
    /// Its type.
    #[serde(rename = "type")]
    pub ty: Type,
    /// The bits of the test's own number.
    pub usual: u64,
    /// What it may be instead.
    pub allowed: Allowed,
}

/// The values that a number may have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allowed {
    /// Any integer, or a float of moderate size.
    Any,
    /// From 0 to the test's own, since it may tell how far the library goes in a buffer.
    UpToUsual,
    /// From the test's own upwards, since it is the size of a block that the test goes on to use.
    FromUsual,
    /// The values of its enumeration.
    Among(Vec<i64>),
}

impl Number {
    /// The number that has these `bits`: a value for an integer, and a rank for a float.
    pub fn read(&self, bits: u64) -> i128 {
        let (raw, unused) = (u128::from(bits) & self.ty.mask(), 128 - self.ty.bits);
        match self.ty.class {
            Class::Float => Float::new(self.ty, raw).rank(),
            _ if self.ty.is_signed() => (raw << unused) as i128 >> unused,
            _ => raw as i128,
        }
    }

    /// For a float, the ranks of the least and the greatest size besides 0. A product of two such floats is still normal,
    /// so a finding is never just the infinity that an absurd argument must give.
    fn float_sizes(&self) -> [i128; 2] {
        let exponent = if self.ty.bits == 32 { 40 } else { 100 };
        [-exponent, exponent].map(|exponent| Float::rank_of_power(self.ty, exponent))
    }

    /// The least and the greatest that it may be, as the parameter `name` under the user's `ranges`.
    pub fn range(&self, name: &str, ranges: &[Range]) -> RangeInclusive<i128> {
        let own = match &self.allowed {
            Allowed::Any if self.ty.is_float() => -self.float_sizes()[1]..=self.float_sizes()[1],
            Allowed::Any => numbers_of(self.ty, false),
            Allowed::UpToUsual => 0..=self.read(self.usual),
            Allowed::FromUsual => self.read(self.usual)..=*numbers_of(self.ty, false).end(),
            Allowed::Among(values) => {
                let all = values.iter().map(|&value| self.read(value as u64));
                all.clone().min().unwrap_or(0)..=all.max().unwrap_or(0)
            }
        };
        ranges.iter().filter(|range| range.name == name).fold(own, |own, range| range.narrow(self.ty, own))
    }

    /// The bits that the library gets where an input has `bits`, unless those are the test's own.
    pub fn changed(&self, bits: u64, name: &str, ranges: &[Range]) -> Option<u64> {
        let (bits, number) = (bits & self.ty.mask() as u64, self.read(bits));
        let is_allowed = || match &self.allowed {
            Allowed::Among(values) => values.iter().any(|&value| self.read(value as u64) == number),
            _ => !self.ty.is_float() || number == 0 || number.abs() >= self.float_sizes()[0],
        };
        (bits != self.usual && is_allowed() && self.range(name, ranges).contains(&number)).then_some(bits)
    }
}

/// The bits of each number in the `contents` of the part.
pub fn numbers_in(contents: &[u8]) -> impl Iterator<Item = u64> {
    contents.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes))
}

impl TestCalls {
    /// Each argument, with its call.
    pub fn arguments(&self) -> impl Iterator<Item = (&Call, &Argument)> {
        self.calls.iter().flat_map(|call| call.arguments.iter().map(move |argument| (call, argument)))
    }

    /// The numbers, in the order of the input, each with its parameter's name.
    pub fn numbers(&self) -> impl Iterator<Item = (&str, &Number)> {
        self.arguments().filter_map(|(_, Argument { name, role, .. })| match role {
            Role::Number(number) => Some((&**name, number)),
            _ => None,
        })
    }

    /// The lengths that the searched bytes may have, and the test's own bytes. `None` if no argument gets them.
    pub fn bytes(&self) -> Option<(Lengths, Vec<u8>)> {
        self.arguments().find_map(|(_, argument)| match &argument.role {
            Role::Bytes { lengths, usual } => Some((*lengths, Vec::unescape_bytes(usual))),
            _ => None,
        })
    }

    /// Whether some argument gets the input's bytes.
    pub fn has_bytes(&self) -> bool {
        self.arguments().any(|(_, argument)| matches!(argument.role, Role::Bytes { .. }))
    }

    /// The contents of the part that passes the test's own numbers.
    pub fn usual_numbers(&self) -> Vec<u8> {
        let bytes = Vec::from_iter(self.numbers().flat_map(|(_, number)| number.usual.to_le_bytes()));
        InputPart::Arguments.normalised(&bytes)
    }

    /// Whether a run can be given it. One that has been edited by hand may not be.
    pub(crate) fn is_valid(&self) -> bool {
        let has_width =
            |ty: Type| if ty.is_float() { [32, 64].contains(&ty.bits) } else { (1..=64).contains(&ty.bits) };
        self.numbers().count() <= MAX_NUMBERS
            && self.numbers().all(|(_, number)| has_width(number.ty))
            && self.kept.iter().all(|kept| kept.len() <= MAX_KEPT)
    }

    /// The searched bytes of `input` as a call shows them, their number of elements, and whether they are the test's own.
    fn show_bytes(&self, input: &Input) -> (String, u64, bool) {
        let (lengths, usual) = self.bytes().unwrap_or_default();
        let len = lengths.fit(input.size());
        let (text, is_usual) = match input.recipe() {
            Some(recipe) => (recipe.to_string(), false),
            None => {
                let bytes = &input.bytes[..input.bytes.len().min(len as usize)];
                let rest = if bytes.len() > MOST_SHOWN { "…" } else { "" };
                (string_literal(&bytes[..bytes.len().min(MOST_SHOWN)]) + rest, bytes == usual)
            }
        };
        (text, len / lengths.unit.max(1), is_usual)
    }

    /// Each call as `input` makes it, and whether any of its arguments is another than the test's own.
    fn show(&self, input: &Input, ranges: &[Range]) -> Vec<(&Call, String, bool)> {
        let contents = input.parts.get(&InputPart::Arguments).map_or(&[][..], Vec::as_slice);
        let (mut numbers, (text, len, is_usual)) = (numbers_in(contents), self.show_bytes(input));
        let mut show_argument = |Argument { name, role, .. }: &Argument| match role {
            Role::Fixed(text) => (text.clone(), false),
            Role::Bytes { .. } => (text.clone(), !is_usual),
            Role::Length => (len.to_string(), false),
            Role::Number(number) => {
                let changed = number.changed(numbers.next().unwrap_or(0), name, ranges);
                (number.ty.show(changed.unwrap_or(number.usual).into()), changed.is_some())
            }
        };
        let shown = self.calls.iter().map(|call| {
            let (texts, changes): (Vec<_>, Vec<_>) = call.arguments.iter().map(&mut show_argument).unzip();
            (call, format!("{}({})", call.function, texts.join(", ")), changes.contains(&true))
        });
        shown.collect()
    }

    /// The call by which `input` comes to an error that has this `stack`, and where the test makes it.
    pub fn blame(&self, input: &Input, ranges: &[Range], stack: &[Place]) -> (Option<String>, TestOrigin) {
        let (all, bare) =
            (self.show(input, ranges), |name: &str| name.rsplit("::").next().unwrap_or(name).to_owned());
        let is_in_test = |frame: &Place| {
            frame.function.starts_with(&self.test) || self.calls.iter().any(|call| call.file == frame.file)
        };
        let caller = stack.iter().position(is_in_test);
        let callee = caller.and_then(|caller| stack[..caller].last());
        let is_it = |call: &Call| match caller {
            Some(caller) => {
                (&stack[caller].file, stack[caller].line) == (&call.file, call.line)
                    && callee.is_none_or(|it| it.function.contains(&bare(&call.function)))
            }
            None => false,
        };
        let is_changed = |index: &usize| all[*index].2;
        // With no stack, the last call that has been changed is the likeliest.
        let chosen = match caller {
            Some(_) => (0..all.len()).filter(|&index| is_it(all[index].0)).max_by_key(is_changed),
            None => (0..all.len()).rfind(is_changed),
        };
        let others = (0..all.len()).filter(|index| is_changed(index) && Some(*index) != chosen);
        let changed_calls =
            others.map(|index| format!("{} at line {}", all[index].1, all[index].0.line)).collect();
        let (call, (file, line)) = match chosen.map(|index| &all[index]) {
            Some((call, text, _)) => (Some(text.clone()), (call.file.clone(), call.line)),
            None => (
                callee.map(|it| format!("{}(…)", it.function.split('(').next().unwrap_or_default())),
                caller.map(|caller| (stack[caller].file.clone(), stack[caller].line)).unwrap_or_default(),
            ),
        };
        (call, TestOrigin { name: self.test.clone(), file, line, changed_calls })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_is_not_allowed_is_the_tests_own() {
        let ranges = ["n=..100".parse().unwrap()];
        let passes = |ty, usual, allowed, bits: &[u64]| {
            let number = Number { ty, usual, allowed };
            Vec::from_iter(bits.iter().map(|&bits| number.changed(bits, "n", &ranges).is_some()))
        };
        let (int, minus_one) = (Type::int(true, 32), u64::MAX);
        assert_eq!(
            passes(int, 8, Allowed::Any, &[8, 8 + (1 << 32), minus_one, 100, 101]),
            [false, false, true, true, false]
        );
        assert_eq!(passes(int, 8, Allowed::UpToUsual, &[0, 7, 9, minus_one]), [true, true, false, false]);
        assert_eq!(passes(int, 0, Allowed::Among(vec![-1, 0, 4]), &[minus_one, 2, 4]), [true, false, true]);
        let floats = [0.0, -1e20, -1e200, 1e-200, f64::NAN].map(f64::to_bits);
        assert_eq!(
            passes(Type::float(64), 1f64.to_bits(), Allowed::Any, &floats),
            [true, true, false, false, false]
        );
    }
}
