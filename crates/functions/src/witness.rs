//! Moving a call's arguments towards moderate, short numbers, and finding the range over which it fails.

use anyhow::Result;
use brink_campaign::FailingRange;
use brink_protocol::float::Float;

use crate::call::{Call, Slot};

/// The bisection of a float stops after this many halvings, which over all doubles gives about three digits.
const HALVINGS: usize = 22;
/// Before that, steps of these powers of a half of the whole way are tried.
const STRIDES: [u32; 8] = [60, 40, 24, 16, 12, 9, 6, 3];
/// Only the first arguments are moved, which bounds the work for a long array.
const MOST_SLOTS: usize = 12;
/// The numbers that are tried first, the most ordinary first.
const PLAIN: [f64; 9] = [1.0, 2.0, 0.0, -1.0, 0.5, 3.0, -2.0, 10.0, -0.5];

/// Whether the call on an input fails in the finding's way.
pub(crate) type Fails<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool>;

/// A slot's numbers are its values for an integer, and its ranks for a float.
impl Slot {
    fn real(&self, number: i128) -> f64 {
        if self.ty.is_float() { Float::with_rank(self.ty, number).to_f64() } else { number as f64 }
    }

    fn number(&self, real: f64) -> i128 {
        if self.ty.is_float() { Float::from_f64(self.ty, real).rank() } else { real as i128 }
    }

    fn show(&self, number: i128) -> String {
        if self.ty.is_float() {
            self.ty.show(Float::with_rank(self.ty, number).raw())
        } else {
            number.to_string()
        }
    }

    /// The powers of ten between `number` and one, and its digits.
    fn extremity(&self, number: i128) -> u32 {
        /// More than any finite double has.
        const UNBOUNDED: u32 = 400;
        let (real, text) = (self.real(number), self.show(number));
        let mantissa = String::from_iter(text.chars().take_while(|&c| c != 'e').filter(char::is_ascii_digit));
        match real.abs().log10().abs() {
            _ if number == 0 => 1,
            decades if decades.is_finite() => decades as u32 + mantissa.trim_matches('0').len() as u32,
            _ => UNBOUNDED,
        }
    }

    /// The numbers of ever more digits that lie around `number`.
    fn roundings(&self, number: i128) -> impl Iterator<Item = i128> {
        let real = self.real(number);
        (0..15).flat_map(move |decimals| {
            let text = format!("{real:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or(("0", "0"));
            let digits = mantissa.replace('.', "").parse::<i64>().unwrap_or(0);
            let exponent = exponent.parse::<i32>().unwrap_or(0) - decimals as i32;
            [0, 1, -1]
                .map(|step| self.number(format!("{}e{exponent}", digits + step).parse().unwrap_or(real)))
        })
    }
}

/// One argument of a failing call.
struct Moved<'a> {
    slot: &'a Slot,
    input: &'a [u8],
    fails: Fails<'a>,
}

impl Moved<'_> {
    fn fails_at(&mut self, number: i128) -> Result<bool> {
        let mut input = self.input.to_vec();
        self.slot.argument.field.write(&mut input, number);
        Ok(self.slot.argument.range.contains(&number) && (self.fails)(&input)?)
    }

    fn first_failing(&mut self, candidates: impl Iterator<Item = i128>) -> Result<Option<i128>> {
        let mut failing =
            candidates.filter_map(|it| self.fails_at(it).map(|fails| fails.then_some(it)).transpose());
        failing.next().transpose()
    }

    /// The failing number that a bisection from `failing` finds nearest to `aim`.
    fn approach(&mut self, mut failing: i128, mut aim: i128) -> Result<i128> {
        if self.fails_at(aim)? {
            return Ok(aim);
        }
        // Strides that grow find the near edge of a range, where halving alone would jump into another.
        let (start, span) = (failing, aim - failing);
        for stride in STRIDES.into_iter().map(|shift| span / (1 << shift)).filter(|&stride| stride != 0) {
            if !self.fails_at(start + stride)? {
                aim = start + stride;
                break;
            }
            failing = start + stride;
        }
        for _ in 0..if self.slot.ty.is_float() { HALVINGS } else { usize::MAX } {
            let middle = failing.midpoint(aim);
            if middle == failing || middle == aim {
                break;
            }
            *if self.fails_at(middle)? { &mut failing } else { &mut aim } = middle;
        }
        Ok(failing)
    }

    /// The most ordinary number that is found to fail, as `number` does.
    fn moderate(&mut self, number: i128) -> Result<i128> {
        let slot = self.slot;
        let is_better = |other: &i128| slot.extremity(*other) < slot.extremity(number);
        if let Some(plain) =
            self.first_failing(PLAIN.iter().map(|&real| slot.number(real)).filter(is_better))?
        {
            return Ok(plain);
        }
        let nearest = self.approach(number, slot.number(1f64.copysign(slot.real(number))))?;
        let mut shorter = Vec::from_iter(slot.roundings(nearest).chain([nearest]).filter(is_better));
        shorter.sort_by_key(|&it| slot.extremity(it));
        Ok(self.first_failing(shorter.into_iter())?.unwrap_or(number))
    }

    /// The end, towards `limit`, of the failing range around `number`. It is rounded inwards to a few digits.
    fn end(&mut self, number: i128, limit: i128) -> Result<i128> {
        let end = self.approach(number, limit)?;
        let between = number.min(end)..=number.max(end);
        let rounded = self.slot.roundings(end).skip(6).take(3).filter(|it| between.contains(it));
        let is_exact = !self.slot.ty.is_float() || end == limit;
        Ok(self.first_failing(rounded.filter(|_| !is_exact))?.unwrap_or(end))
    }
}

/// Moves the number of `slot` in `input` as near to `usual` as it can be while the call `fails`.
pub(crate) fn approach_usual(slot: &Slot, usual: i128, input: &mut Vec<u8>, fails: Fails<'_>) -> Result<()> {
    let (field, range) = (slot.argument.field, &slot.argument.range);
    let (mut moved, aim) = (Moved { slot, input, fails }, usual.clamp(*range.start(), *range.end()));
    // The failing numbers need be no single range, so steps that double are first tried from the usual number on.
    let number = field.read(input);
    let steps = (0..u64::BITS)
        .map(|bits| aim + (number - aim).signum() * (1 << bits))
        .filter(|_| !slot.ty.is_float());
    let near = moved.first_failing(steps.take_while(|step| step.abs_diff(aim) < number.abs_diff(aim)))?;
    let nearest = moved.approach(near.unwrap_or(number), aim)?;
    let shorter = moved.first_failing(slot.roundings(nearest).filter(|_| slot.ty.is_float()))?;
    field.write(input, shorter.unwrap_or(nearest));
    Ok(())
}

/// The numbers that are moved. A string's bytes are none.
pub(crate) fn slots(call: &Call) -> impl Iterator<Item = &Slot> + Clone {
    let numbers =
        call.slots.iter().enumerate().filter(|(index, _)| !call.texts().any(|text| text.contains(index)));
    numbers.map(|(_, slot)| slot).take(MOST_SLOTS)
}

/// Cuts each string in `input` as short as it can be, and makes a letter of each byte that need be no other.
fn shorten_texts(call: &Call, input: &mut Vec<u8>, fails: Fails<'_>) -> Result<()> {
    for text in call.texts() {
        let (slots, mut attempt) = (&call.slots[text], |slots: &[Slot], byte: u8| {
            let mut other = input.clone();
            slots.iter().for_each(|slot| slot.argument.field.write(&mut other, byte.into()));
            let is_kept = other == *input || fails(&other)?;
            is_kept.then(|| *input = other);
            anyhow::Ok(is_kept)
        });
        let mut len = 0;
        while !attempt(&slots[len..], 0)? {
            len += 1;
        }
        slots[..len].chunks(1).try_for_each(|slot| attempt(slot, b'a').map(drop))?;
    }
    Ok(())
}

/// Makes the arguments in `input` more ordinary, while the call `fails`.
pub(crate) fn moderate(call: &Call, input: &mut Vec<u8>, fails: Fails<'_>) -> Result<()> {
    // One argument that has moved may free another.
    for _ in 0..2 {
        let before = input.clone();
        for slot in slots(call) {
            let number = Moved { slot, input, fails }.moderate(slot.argument.field.read(input))?;
            if number != slot.argument.field.read(input) {
                slot.argument.field.write(input, number);
            }
        }
        if *input == before || call.slots.len() == 1 {
            break;
        }
    }
    shorten_texts(call, input, fails)
}

/// How far the arguments in `input` are from ordinary ones.
pub(crate) fn extremity(call: &Call, input: &[u8]) -> u32 {
    slots(call).map(|slot| slot.extremity(slot.argument.field.read(input))).sum()
}

/// For each of `slots`, the range around its value in `input` over which the call `fails`.
pub(crate) fn failing_ranges<'a>(
    slots: impl Iterator<Item = &'a Slot>,
    input: &[u8],
    fails: Fails<'_>,
) -> Result<Vec<FailingRange>> {
    let is_finite =
        |slot: &Slot| !slot.ty.is_float() || Float::new(slot.ty, slot.argument.field.raw(input)).is_finite();
    let range = |slot: &Slot| {
        let (number, mut moved) = (slot.argument.field.read(input), Moved { slot, input, fails });
        let most = if slot.ty.is_float() { Float::infinity(slot.ty) - 1 } else { i128::MAX };
        let from = moved.end(number, (-most).max(*slot.argument.range.start()))?;
        let to = moved.end(number, most.min(*slot.argument.range.end()))?;
        Ok(FailingRange { argument: slot.place.name.clone(), from: slot.show(from), to: slot.show(to) })
    };
    slots.filter(|slot| is_finite(slot)).map(range).collect()
}

#[cfg(test)]
mod tests {
    use brink_protocol::Type;
    use brink_protocol::prototype::{Parameter, Prototype, Shape, Signature, Takes};

    use super::*;

    /// The call and its ranges, from the witness `(n, x)` of a function that fails where `rule` holds.
    fn plain(n: i32, x: f64, rule: fn(i32, f64) -> bool) -> String {
        let parameter = |name: &str, ty| Parameter {
            name: name.into(),
            takes: Takes::Value(Shape::Number(ty)),
            counts: false,
            type_names: Vec::new(),
        };
        let parameters = vec![parameter("n", Type::int(true, 32)), parameter("x", Type::float(64))];
        let prototype = Prototype {
            symbol: "f".into(),
            name: "f".into(),
            signature: Ok(Signature { parameters, result: None }),
            constructs: Vec::new(),
        };
        let call = Call::new(prototype, &Default::default()).unwrap();
        let fails = &mut |input: &[u8]| {
            Ok(rule(i32::from_le_bytes(input[..4].try_into()?), f64::from_le_bytes(input[4..].try_into()?)))
        };
        let mut input = [&n.to_le_bytes()[..], &x.to_le_bytes()].concat();
        moderate(&call, &mut input, fails).unwrap();
        assert!(fails(&input).unwrap());
        let ranges = failing_ranges(slots(&call), &input, fails).unwrap();
        let ranges = ranges.iter().map(|it| format!(" {}={}..{}", it.argument, it.from, it.to));
        call.show(&input) + &String::from_iter(ranges)
    }

    #[test]
    fn arguments_become_moderate_and_short() {
        assert_eq!(
            plain(1_987_654_321, 3.3e300, |n, x| n > 4321 && x > 709.78),
            "f(5000, 800.0) n=4322..2147483647 x=710.0..1.7976931348623157e308"
        );
        assert_eq!(
            plain(-77, -4e-320, |_, x| x <= 0.0 && x > -3.5),
            "f(1, 0.0) n=-2147483648..2147483647 x=-3.49..0.0"
        );
    }

    #[test]
    fn a_single_root_stays_as_it_is() {
        assert_eq!(
            plain(7, 2.404825557695773, |n, x| n == 7 && x == 2.404825557695773),
            "f(7, 2.404825557695773) n=7..7 x=2.404825557695773..2.404825557695773"
        );
    }
}
