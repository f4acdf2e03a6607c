//! Input-to-state copying for an operand that is put together from shifted parts of several fields.
//!
//! In `a << 30 ^ b << 15 ^ c`, flipping a bit of a field flips one bit of the operand. A run for each part tells
//! which, and then any value can be written.

use brink_protocol::Action;

use crate::descent::known_fields;
use crate::field::{Field, Form};
use crate::infer;
use crate::magic::wishes;
use crate::search::{Halt, Search};

/// The most parts to look at.
const MOST_PARTS: usize = 32;
/// A bit that turns out to be masked away is struck out, and another takes its place, this many times.
const MOST_ROUNDS: usize = 4;

/// A bit of a part of the input, and the bit of the operand that it flips.
struct Wire {
    part: usize,
    bit: u32,
    flips: u32,
}

/// Tries to write a value that satisfies the predicate into the operand at `side`.
pub(crate) fn write_operand(search: &mut Search<'_>, side: usize) -> Result<(), Halt> {
    let target = search.target();
    let (offsets, op) = (&target.offsets[side], target.site.op);
    if offsets.len() > MOST_PARTS || [op.left, op.right][side].is_float() || op.action == Action::Bytes {
        return Ok(());
    }
    let (mut numbers, rest) = known_fields(search, offsets);
    numbers.retain(|field| matches!(field.form, Form::Digits { .. }));
    numbers.extend(infer::text_fields(search.problem, &rest));
    let bytes = infer::uniform_fields(offsets, 1, false, false);
    [numbers, bytes]
        .into_iter()
        .filter(|parts| !parts.is_empty())
        .try_for_each(|parts| through(search, side, parts))
}

fn through(search: &mut Search<'_>, side: usize, parts: Vec<Field>) -> Result<(), Halt> {
    let (target, layout) = (search.target(), search.layout(parts));
    let ty = [target.site.op.left, target.site.op.right][side];
    let Some(&wish) = wishes(search, side, ty).first() else { return Ok(()) };
    let (mut wires, mut irregular) = (Vec::new(), 0);
    for (part, field) in layout.fields.iter().enumerate() {
        let mut probe = layout.start.clone();
        probe[part] ^= 1;
        // A sign bit is copied upwards when the value is widened.
        let is_one_bit = |flipped: u128| {
            flipped.is_power_of_two() || flipped.wrapping_add(1 << flipped.trailing_zeros()) & ty.mask() == 0
        };
        match search
            .read(layout.render(&probe))?
            .operands
            .map(|operands| operands[side] ^ target.operands[side])
        {
            Some(0) => {}
            Some(flipped) if is_one_bit(flipped) => {
                let bits = 0..=(field.range().end() - field.range().start()).ilog2();
                wires.extend(bits.map(|bit| Wire { part, bit, flips: flipped.trailing_zeros() + bit }));
            }
            _ if irregular >= 2 => return Ok(()),
            _ => irregular += 1,
        }
    }
    // The high bits of a part are the likeliest to be masked away.
    wires.sort_by_key(|wire| wire.bit);
    let (mut values, mut now) = (layout.start.clone(), target.operands[side]);
    for _ in 0..MOST_ROUNDS {
        let before = wires.len();
        for position in (0..ty.bits.into()).filter(|position| (now ^ wish) >> position & 1 == 1) {
            if let Some(wire) =
                wires.iter().position(|wire| wire.flips == position).map(|index| wires.remove(index))
            {
                let is_sign = ty.is_signed()
                    && position + 1 == u32::from(ty.bits)
                    && *layout.fields[wire.part].range().start() < 0;
                values[wire.part] ^= if is_sign { -1 } else { 1 } << wire.bit;
            }
        }
        if wires.len() == before {
            break;
        }
        let Some(operands) = search.read(layout.render(&values))?.operands else { break };
        now = operands[side];
    }
    Ok(())
}
