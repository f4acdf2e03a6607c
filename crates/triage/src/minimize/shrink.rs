//! Making one input shorter and plainer while a test of it still passes.

use anyhow::Result;

/// Cuts blocks out of `input`, from halves down to single bytes, and then blanks blocks likewise, until neither
/// changes anything. `keeps` says whether a candidate will do, or gives `None` to stop. Gives whether it ran to the end.
pub fn shrink(input: &mut Vec<u8>, mut keeps: impl FnMut(&[u8]) -> Result<Option<bool>>) -> Result<bool> {
    let is_text =
        str::from_utf8(input).is_ok_and(|text| !text.chars().any(|c| c.is_control() && !c.is_whitespace()));
    let blank = if is_text { b'0' } else { 0 };
    loop {
        let mut has_changed = false;
        for cuts in [true, false] {
            for size in (0..=input.len().next_power_of_two().ilog2()).rev().map(|power| 1 << power) {
                // From the end, where a cut moves nothing that has yet to be tried.
                for start in (0..input.len()).step_by(size).rev() {
                    let (block, mut candidate) = (start..input.len().min(start + size), input.clone());
                    if cuts {
                        candidate.drain(block);
                    } else {
                        candidate[block].fill(blank);
                    }
                    if candidate != *input {
                        match keeps(&candidate)? {
                            Some(true) => (*input, has_changed) = (candidate, true),
                            Some(false) => {}
                            None => return Ok(false),
                        }
                    }
                }
            }
        }
        if !has_changed {
            return Ok(true);
        }
    }
}

/// Sets those values of `rand` to zero that can be, and drops the zeros at the end. The rest is as for [`shrink`].
pub(super) fn zero(
    values: &mut Vec<u32>,
    mut keeps: impl FnMut(&[u32]) -> Result<Option<bool>>,
) -> Result<bool> {
    for index in (0..values.len()).rev() {
        let value = std::mem::take(&mut values[index]);
        let is_kept = if value == 0 { Some(true) } else { keeps(values)? };
        if is_kept != Some(true) {
            values[index] = value;
        }
        if is_kept.is_none() {
            return Ok(false);
        }
    }
    values.truncate(values.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1));
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shrunk(input: &[u8], mut budget: u32, keeps: impl Fn(&[u8]) -> bool) -> (Vec<u8>, bool) {
        let mut input = input.to_vec();
        let is_done = shrink(&mut input, |candidate| {
            budget = budget.saturating_sub(1);
            Ok((budget > 0).then(|| keeps(candidate)))
        });
        (input, is_done.unwrap())
    }

    #[test]
    fn only_what_matters_is_left() {
        let long = [&[7; 3000][..], b"<", &[8; 999], b">", &[9; 5000]].concat();
        assert_eq!(
            shrunk(&long, 100, |input| input.contains(&b'<') && input.contains(&b'>')),
            (b"<>".into(), true)
        );
        assert_eq!(shrunk(b"\x01\x02\x03x\x05", 99, |input| input.get(3) == Some(&b'x')).0, b"\0\0\0x");
        assert_eq!(shrunk(b"abcxe\n", 99, |input| input.get(3) == Some(&b'x')).0, b"000x");
        assert_eq!(
            [shrunk(b"abc", 9, |_| true), shrunk(b"", 9, |_| false)],
            [(vec![], true), (vec![], true)]
        );
    }

    #[test]
    fn a_spent_budget_leaves_the_best_so_far() {
        assert_eq!(shrunk(b"x2345678", 3, |input| input.starts_with(b"x")), (b"x234".into(), false));
    }
}
