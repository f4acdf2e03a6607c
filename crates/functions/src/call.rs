//! How an input becomes the arguments of a call: each number in turn, as it lies in memory.

use brink_campaign::{Range, numbers_of, string_literal};
use brink_fuzzer::Argument;
use brink_protocol::Type;
use brink_protocol::prototype::{Prototype, Shape, Signature, Takes};
use brink_solver::Field;

use crate::c::{COEFFICIENTS, Place};
use crate::length::Length;

/// An integer that tells how far a function goes in an array is at most this.
const GREATEST_COUNT: i128 = 8;
/// How many elements of such an array are searched. A stride may lead on to further ones, which are zero.
const SEARCHED_ELEMENTS: u32 = 10;
/// The same two for strings and other arrays of bytes, whose count may also be 0.
const SEARCHED_BYTES: u32 = 48;
/// The most numbers in one call.
const MOST_SLOTS: usize = 2048;

/// What the user has said of the arguments.
#[derive(Default)]
pub struct Preconditions {
    /// The values that they may have.
    pub ranges: Vec<Range>,
    /// The lengths of arrays.
    pub lengths: Vec<Length>,
    /// Whether floats may be infinite or NaN.
    pub non_finite: bool,
}

/// One number of the input.
pub(crate) struct Slot {
    pub(crate) place: Place,
    pub(crate) ty: Type,
    pub(crate) argument: Argument,
}

/// A polynomial that stands in for a callback. Its coefficients are searched.
pub(crate) struct Callback {
    /// Where the pointer to it goes.
    pub(crate) place: Place,
    pub(crate) result: Type,
    pub(crate) parameters: Vec<Option<Type>>,
}

pub(crate) struct Call {
    pub(crate) symbol: String,
    pub(crate) name: String,
    pub(crate) signature: Signature,
    pub(crate) slots: Vec<Slot>,
    pub(crate) callbacks: Vec<Callback>,
    /// The call's arguments. Pointers to results are left out.
    shown: Vec<Shown>,
}

/// How a user would write an argument.
enum Shown {
    /// As this text, with `{}` for each slot from this one on.
    Pattern(usize, String),
    /// As a string of these slots.
    Text(std::ops::Range<usize>),
}

fn is_byte(shape: &Shape) -> bool {
    matches!(shape, Shape::Number(ty) if ty.bits == 8)
}

/// `signature` with the `lengths` that the user has stated.
fn with_lengths(mut signature: Signature, lengths: &[Length]) -> Signature {
    for Length { array, elements } in lengths {
        let (parameters, mut applies) = (&mut signature.parameters, false);
        let has_count =
            elements.as_ref().err().is_none_or(|count| parameters.iter().any(|it| it.name == *count));
        for parameter in parameters.iter_mut().filter(|it| it.name == *array && has_count) {
            if let Takes::Pointer { len, is_open, is_read, .. } = &mut parameter.takes {
                (*len, *is_open, *is_read, applies) =
                    (*elements.as_ref().unwrap_or(len), elements.is_err(), true, true);
            }
        }
        parameters
            .iter_mut()
            .for_each(|it| it.counts |= applies && elements.as_ref().err() == Some(&it.name));
    }
    signature
}

impl Call {
    /// Lays out the input for a function, or says why there is nothing to fuzz.
    pub(crate) fn new(
        Prototype { symbol, name, signature, .. }: Prototype,
        given: &Preconditions,
    ) -> Result<Call, String> {
        let signature = with_lengths(signature?, &given.lengths);
        if !symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            || symbol == "main"
            || symbol == brink_protocol::symbols::harness_entry()
        {
            return Err("a harness cannot call a function of this name".into());
        }
        let mut call = Call {
            symbol,
            name,
            signature: signature.clone(),
            slots: Vec::new(),
            callbacks: Vec::new(),
            shown: Vec::new(),
        };
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let (place, first) =
                (Place { code: format!("a{index}"), name: parameter.name.clone() }, call.slots.len());
            let pattern = match parameter.takes {
                Takes::Value(ref shape) => call.add(place, shape),
                Takes::Pointer { is_read: false, .. } => continue,
                Takes::Pointer {
                    element: ref shape @ Shape::Structure(_), len: 1, is_open: false, ..
                } => call.add(Place { name: parameter.name.clone(), ..place.element(0) }, shape),
                Takes::Pointer { ref element, len, is_open, .. } => call.add(
                    place,
                    &Shape::Array(
                        element.clone().into(),
                        match is_open {
                            true => {
                                len.max(if is_byte(element) { SEARCHED_BYTES } else { SEARCHED_ELEMENTS })
                            }
                            false => len,
                        },
                    ),
                ),
            };
            call.shown.push(match &parameter.takes {
                Takes::Pointer { element, is_open: true, .. } if is_byte(element) => {
                    Shown::Text(first..call.slots.len())
                }
                _ => Shown::Pattern(first, pattern),
            });
            let is_count = parameter.counts && call.has_open_array();
            let counts =
                if call.open_arrays().all(is_byte) { 0..=SEARCHED_BYTES.into() } else { 1..=GREATEST_COUNT };
            for Slot { place, ty, argument } in &mut call.slots[first..] {
                let within = if is_count { counts.clone() } else { numbers_of(*ty, given.non_finite) };
                let own = given
                    .ranges
                    .iter()
                    .filter(|range| range.name == parameter.name || range.name == place.name);
                argument.range = own.fold(within, |within, range| range.narrow(*ty, within));
                if argument.range.is_empty() {
                    let limit = if is_count {
                        format!(", and from {} to {} as a count of elements", counts.start(), counts.end())
                    } else {
                        String::new()
                    };
                    return Err(format!("no value of `{}` lies in its range{limit}", place.name));
                }
            }
        }
        match call.slots.len() {
            0 => Err("it takes no input".into()),
            1..=MOST_SLOTS => Ok(call),
            _ => Err(format!("it takes more than {MOST_SLOTS} numbers")),
        }
    }

    /// Adds a slot for each number of a value of `shape` at `place`, and gives its pattern.
    fn add(&mut self, place: Place, shape: &Shape) -> String {
        let inner = match shape {
            _ if self.slots.len() > MOST_SLOTS => return String::new(),
            &Shape::Number(ty) => {
                let field = Field::of_type(ty, self.input_len());
                self.slots.push(Slot { place, ty, argument: Argument { field, range: 0..=0 } });
                return "{}".into();
            }
            Shape::Context => return "NULL".into(),
            Shape::Callback { result, parameters } => {
                let coefficients =
                    Place { code: format!("c{}", self.callbacks.len()), name: place.name.clone() };
                self.callbacks.push(Callback { place, result: *result, parameters: parameters.clone() });
                self.add(
                    coefficients,
                    &Shape::Array(Shape::Number(Type::float(64)).into(), COEFFICIENTS as u32),
                );
                return "t => {} + {} * t + {} * t * t".into();
            }
            _ => Vec::from_iter(
                place.parts(shape).into_iter().map(|(place, shape, _)| self.add(place, &shape)),
            ),
        };
        format!("{{{}}}", inner.join(", "))
    }

    /// The slots of each string.
    pub(crate) fn texts(&self) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
        self.shown
            .iter()
            .filter_map(|shown| if let Shown::Text(slots) = shown { Some(slots.clone()) } else { None })
    }

    /// Whether the function may go further in an array than the harness can know.
    pub(crate) fn has_open_array(&self) -> bool {
        self.open_arrays().next().is_some()
    }

    /// The element of each such array.
    fn open_arrays(&self) -> impl Iterator<Item = &Shape> {
        self.signature.parameters.iter().filter_map(|parameter| match &parameter.takes {
            Takes::Pointer { element, is_open: true, .. } => Some(element),
            _ => None,
        })
    }

    pub(crate) fn arguments(&self) -> Vec<Argument> {
        self.slots.iter().map(|slot| slot.argument.clone()).collect()
    }

    pub(crate) fn input_len(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.argument.field.span().end)
    }

    /// Each slot that `input` has, with its value as `write` gives it.
    pub(crate) fn values(
        &self,
        input: &[u8],
        write: fn(Type, u128) -> String,
    ) -> impl Iterator<Item = (&Slot, String)> {
        let slots = self.slots.iter().filter(|slot| slot.argument.field.span().end <= input.len());
        slots.map(move |slot| (slot, write(slot.ty, slot.argument.field.raw(input))))
    }

    /// The call as a user would write it, without the pointers to its results.
    pub(crate) fn show(&self, input: &[u8]) -> String {
        let show = |shown: &Shown| match shown {
            Shown::Pattern(first, pattern) => {
                let mut values = self.values(input, Type::show).skip(*first).map(|(_, value)| value);
                let texts = pattern.split("{}").map(String::from);
                texts.reduce(|all, text| all + &values.next().unwrap_or_default() + &text).unwrap_or_default()
            }
            Shown::Text(slots) => {
                let bytes =
                    self.slots[slots.clone()].iter().filter_map(|slot| input.get(slot.argument.field.start));
                string_literal(&Vec::from_iter(bytes.copied()))
            }
        };
        format!("{}({})", self.name, Vec::from_iter(self.shown.iter().map(show)).join(", "))
    }
}
