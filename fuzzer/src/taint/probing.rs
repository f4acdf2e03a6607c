//! Finding by experiment which bytes move an operand: change a block of the input, and halve the blocks that matter.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use brink_protocol::shared::{Execution, Record};
use rustc_hash::FxHashMap;

use crate::tuning::{FIRST_PROBED_BLOCKS, PROBING_BUDGET};

/// `input` with each byte of `block` moved on by `step`. A digit or a letter stays one, so that text still parses.
fn changed(input: &[u8], block: Range<usize>, step: u8) -> Vec<u8> {
    let mut input = input.to_vec();
    for byte in &mut input[block] {
        let class = [b'0'..=b'9', b'a'..=b'f', b'A'..=b'F', b'g'..=b'z', b'G'..=b'Z']
            .into_iter()
            .find(|it| it.contains(byte));
        *byte = class
            .map_or(byte.wrapping_add(step), |it| it.start() + (*byte - it.start() + step) % it.len() as u8);
    }
    input
}

/// For each of the executions `base` of a run on `input`, the offsets within `spans` that move its two operands. `run` gives the
/// executions on another input, or `None` if it can make no more runs.
///
/// An operand gets offsets only if one byte gives it three values. One with fewer is a flag that a branch has set.
pub(crate) fn offsets(
    input: &[u8],
    spans: &[Range<usize>],
    base: &[Record],
    mut run: impl FnMut(&[u8]) -> Result<Option<Vec<Record>>>,
) -> Result<Vec<[Vec<u32>; 2]>> {
    let index = FxHashMap::<Execution, usize>::from_iter(base.iter().map(|record| record.at).zip(0..));
    let (mut offsets, mut is_data) =
        (vec![[Vec::new(), Vec::new()]; base.len()], vec![[false; 2]; base.len()]);
    let mut runs = 0;
    // Gives how many executions recur, and each operand that has moved with its new value.
    let mut experiment = |block: Range<usize>, step: u8| {
        runs += 1;
        let records = if runs > PROBING_BUDGET { None } else { run(&changed(input, block, step))? };
        anyhow::Ok(records.map(|records| {
            let known =
                Vec::from_iter(records.iter().filter_map(|record| Some((*index.get(&record.at)?, record))));
            let operands =
                known.iter().flat_map(|&(at, record)| [0, 1].map(|side| ((at, side), record.operands[side])));
            (
                known.len(),
                FxHashMap::from_iter(operands.filter(|&((at, side), raw)| base[at].operands[side] != raw)),
            )
        }))
    };
    let len = input.len().div_ceil(FIRST_PROBED_BLOCKS).max(1);
    let blocks_of = |span: &Range<usize>| {
        let end = span.end;
        span.clone().step_by(len).map(move |start| start..end.min(start + len))
    };
    let mut blocks = VecDeque::from_iter(spans.iter().flat_map(blocks_of));
    while let Some(block) = blocks.pop_front() {
        let Some((recurred, moved)) = experiment(block.clone(), 1)? else { break };
        let middle = block.start + block.len() / 2;
        let halves = [block.start..middle, middle..block.end];
        if block.len() == 1 {
            moved.keys().for_each(|&(at, side)| offsets[at][side].push(block.start as u32));
            if moved.keys().any(|&(at, side)| !is_data[at][side]) {
                for ((at, side), raw) in experiment(block, 2)?.unwrap_or_default().1 {
                    is_data[at][side] |= moved.get(&(at, side)).is_some_and(|&first| first != raw);
                }
            }
        } else if !moved.is_empty() {
            halves.into_iter().rev().for_each(|half| blocks.push_front(half));
        } else if recurred < base.len() {
            // The block decides the path, and may hold an operand too.
            blocks.extend(halves);
        }
    }
    for (offsets, is_data) in offsets.iter_mut().flatten().zip(is_data.into_iter().flatten()) {
        offsets.retain(|_| is_data);
        offsets.sort_unstable();
    }
    Ok(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_beside_the_magic_that_leads_to_it_and_a_flag_is_not() {
        let mut runs = 0;
        let mut program = |input: &[u8]| {
            runs += 1;
            let field = u128::from(u32::from_le_bytes(input[3002..3006].try_into().unwrap()));
            let record = |site, operands| Record {
                at: Execution { site, ..Execution::default() },
                operands,
                ..Record::default()
            };
            let records = vec![record(1, [7, field * 5, 0]), record(2, [(input[9] == 0).into(), 1, 0])];
            Ok(Some(if input[3000..3002] == *b"BK" { records } else { Vec::new() }))
        };
        let mut input = vec![0; 10_000];
        input[3000..3002].copy_from_slice(b"BK");
        let base = program(&input).unwrap().unwrap();
        let found = offsets(&input, std::slice::from_ref(&(0..input.len())), &base, &mut program).unwrap();
        assert_eq!(found, [[vec![], vec![3002, 3003, 3004, 3005]], [vec![], vec![]]]);
        assert!(runs < 80, "{runs}");
    }
}
