//! Input-to-state copying: where an operand stands in the input as it is, write the value that is wanted.

use brink_protocol::float::Float;
use brink_protocol::shared::BytesProgress;
use brink_protocol::{Action, Kind, Operands, Type};

use crate::condition::{Gap, Goal, value};
use crate::descent::known_fields;
use crate::field::{Form, decode, encode};
use crate::search::{Halt, Search};
use crate::{Random, Solver};

/// The most places to try for one operand.
const MOST_PLACES: usize = 8;

pub(crate) struct Magic;

impl Solver for Magic {
    fn name(&self) -> &'static str {
        "magic"
    }

    fn search(&self, search: &mut Search<'_>, _: &mut Random) -> Result<(), Halt> {
        if search.target().goal == Goal::Fire(Kind::DivisionOverflow) {
            copy_both(search)?;
        }
        for side in (0..2).filter(|&side| !search.target().offsets[side].is_empty()).collect::<Vec<_>>() {
            match search.target().site.op.action {
                Action::Bytes if search.target().goal == Goal::Taken(true) => copy_string(search, side)?,
                Action::Bytes => {}
                _ => copy_number(search, side)?,
            }
        }
        Ok(())
    }
}

/// Values for one operand that satisfy the predicate if the other stays as it is.
pub(crate) fn wishes(search: &Search<'_>, side: usize, ty: Type) -> Vec<u128> {
    let operands = search.target().operands;
    let gap_with = |raw: u128| {
        let mut changed: Operands = operands;
        changed[side] = raw & ty.mask();
        search.target_gap(&changed)
    };
    let other = operands[1 - side];
    let mut wishes = vec![other, other.wrapping_add(1), other.wrapping_sub(1)];
    if ty.is_float() {
        // A float guard looks at the result too, which only a run can give.
        wishes.retain(|_| search.target().site.op.is_branch());
    } else {
        // Each integer gap is linear in one operand, or nearly so.
        let linear = || {
            let (here, next) =
                (gap_with(operands[side])?.value, gap_with(operands[side].wrapping_add(1))?.value);
            let steps = here.checked_div(here - next)?;
            Some([steps, steps + steps.signum()].map(|steps| (value(ty, operands[side]) + steps).as_u128()))
        };
        wishes.splice(0..0, linear().into_iter().flatten());
        wishes.extend([0, ty.max().magnitude, ty.min().magnitude, u128::MAX]);
    }
    let mut wishes: Vec<_> = wishes
        .into_iter()
        .map(|raw| raw & ty.mask())
        .filter(|&raw| gap_with(raw).is_some_and(Gap::is_met))
        .collect();
    wishes.dedup();
    wishes.truncate(2);
    wishes
}

/// The bits with which a field of `len` bytes gives the operand `raw` of type `ty`, if it can.
fn stored(ty: Type, raw: u128, len: usize) -> Option<u128> {
    let bits = 8 * len as u8;
    if ty.is_float() {
        let is_format = matches!(bits, 32 | 64 | 80) && bits <= ty.bits;
        return is_format.then(|| {
            if bits == ty.bits {
                raw
            } else {
                Float::from_f64(Type::float(bits), Float::new(ty, raw).to_f64()).raw()
            }
        });
    }
    let narrow = Type::int(false, bits).mask();
    let fits = raw <= narrow || raw | narrow >> 1 == ty.mask();
    (bits <= ty.bits.next_multiple_of(8) && fits).then_some(raw & narrow)
}

/// The copies of `input` in which a place that has the operand on `side` has one of the `wishes` instead.
fn with_wishes(search: &mut Search<'_>, input: &[u8], side: usize, wishes: Vec<u128>) -> Vec<Vec<u8>> {
    let target = search.target();
    let ty = [target.site.op.left, target.site.op.right][side];
    let mut inputs = Vec::new();
    let (known, _) = known_fields(search, &target.offsets[side]);
    for wish in wishes {
        for field in known.iter().filter(|field| field.is_text()).take(MOST_PLACES) {
            let number = |raw: u128| match field.float_type() {
                Some(own) if ty.is_float() => Float::from_f64(own, Float::new(ty, raw).to_f64()).rank(),
                _ => value(ty, raw).as_i128(),
            };
            if field.read(input) == number(target.operands[side]) {
                // A number that the field cannot hold may come from a negative one, by way of a conversion.
                let (wish, range) = (number(wish), field.range());
                let may_wrap = !range.contains(&wish) || matches!(field.form, Form::Digits { bits: 0, .. });
                for value in [wish].into_iter().chain(may_wrap.then_some(-1)) {
                    let mut changed = input.to_vec();
                    field.write(&mut changed, value.clamp(*range.start(), *range.end()));
                    inputs.push(changed);
                }
            }
        }
        for len in [16, 10, 8, 4, 3, 2, 1] {
            let Some((now, wanted)) = stored(ty, target.operands[side], len).zip(stored(ty, wish, len))
            else {
                continue;
            };
            let spans = target.offsets[side]
                .windows(len)
                .filter(|span| (span[len - 1] - span[0]) as usize == len - 1);
            for (start, big_endian) in
                spans.flat_map(|span| [false, true].map(|big_endian| (span[0] as usize, big_endian)))
            {
                if inputs.len() < MOST_PLACES && decode(&input[start..][..len], big_endian) == now {
                    let mut changed = input.to_vec();
                    encode(&mut changed[start..][..len], big_endian, wanted);
                    if !inputs.contains(&changed) {
                        inputs.push(changed);
                    }
                }
            }
        }
    }
    inputs
}

fn copy_number(search: &mut Search<'_>, side: usize) -> Result<(), Halt> {
    let op = search.target().site.op;
    let (input, wishes) = (search.problem.input, wishes(search, side, [op.left, op.right][side]));
    let inputs = with_wishes(search, input, side, wishes);
    search.read_all(inputs).map(drop)
}

/// Writes the least dividend and -1 at once, since a divisor cannot descend to -1 past a test for zero.
fn copy_both(search: &mut Search<'_>) -> Result<(), Halt> {
    let (input, ty) = (search.problem.input, search.target().site.op.left);
    let halves = with_wishes(search, input, 1, vec![ty.mask()]);
    let both = halves.iter().flat_map(|half| with_wishes(search, half, 0, vec![ty.min().magnitude]));
    let inputs = Vec::from_iter(both.take(MOST_PLACES));
    search.read_all(inputs).map(drop)
}

/// The two windows of a string comparison, with `side`'s first, and how many bytes before them match.
fn windows(operands: &Operands, side: usize) -> ([Vec<u8>; 2], usize) {
    let progress = BytesProgress::unpack(operands[2]);
    (
        [side, 1 - side].map(|side| operands[side].to_le_bytes()[..progress.window[side].into()].to_vec()),
        progress.matched as usize,
    )
}

/// Copies the other string over this one, a window at a time.
fn copy_string(search: &mut Search<'_>, side: usize) -> Result<(), Halt> {
    let (target, input) = (search.target(), search.problem.input);
    let offsets = &target.offsets[side];
    let ([own, _], matched) = windows(&target.operands, side);
    // Where the difference is, if the string starts with a run of its offsets; then wherever its bytes stand.
    let by_start = offsets.chunk_by(|a, b| a + 1 == *b).map(|run| run[0] as usize + matched);
    let by_content =
        offsets.iter().map(|&at| at as usize).filter(|&at| input[at..].starts_with(&own[..own.len().min(4)]));
    let mut places: Vec<usize> =
        by_start.take(2).chain(by_content).filter(|&at| at <= input.len()).take(MOST_PLACES).collect();
    places.dedup();

    for mut at in places {
        let (mut input, mut operands) = (input.to_vec(), target.operands);
        'windows: loop {
            let ([own, other], matched) = windows(&operands, side);
            let text = |window: &'_ [u8]| window.strip_suffix(&[0]).unwrap_or(window).len();
            // Overwriting keeps later offsets. Replacing keeps the delimiter that the program turns into a terminator.
            for (old, new) in [(other.len(), other.len()), (text(&own), text(&other))] {
                let mut changed = input.clone();
                changed
                    .splice(at.min(input.len())..(at + old).min(input.len()), other[..new].iter().copied());
                if let Some(read) =
                    search.read(changed.clone())?.operands.filter(|read| windows(read, side).1 > matched)
                {
                    at += windows(&read, side).1 - matched;
                    (input, operands) = (changed, read);
                    continue 'windows;
                }
            }
            break;
        }
    }
    Ok(())
}
