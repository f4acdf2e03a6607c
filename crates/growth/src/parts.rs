//! The parts of an input that may grow: spans to repeat, and numbers to raise. They are guesses, and runs tell which are right.

use std::ops::Range;

use brink_campaign::recipe::Notation;
use rustc_hash::{FxHashMap, FxHashSet};

/// Parts are sought in this many bytes at an input's start and at its end.
const SEARCHED: [usize; 2] = [2048, 512];
const LONGEST_SPAN: usize = 512;
/// The usual sizes of a binary record.
pub(crate) const RECORD_SIZES: [usize; 9] = [1, 2, 3, 4, 6, 8, 12, 16, 24];
/// A count, a length or a dimension in an ordinary small file is seldom greater.
const MOST_VALUE: u64 = 1 << 16;
const MOST_FIELDS: usize = 256;
/// Each opening bracket, and the one that closes it.
pub(crate) const BRACKETS: [(u8, u8); 4] = [(b'(', b')'), (b'[', b']'), (b'{', b'}'), (b'<', b'>')];

/// A number in an input.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Field {
    pub(crate) at: Range<usize>,
    pub(crate) notation: Notation,
    pub(crate) value: u64,
}

fn positions(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let start_len = bytes.len().min(SEARCHED[0]);
    (0..start_len).chain(bytes.len().saturating_sub(SEARCHED[1]).max(start_len)..bytes.len())
}

/// The offset of the first of `bytes` after `start` that `is_end`, within the longest span.
fn next(bytes: &[u8], start: usize, mut is_end: impl FnMut(u8) -> bool) -> Option<usize> {
    (start + 1..bytes.len().min(start + LONGEST_SPAN + 1)).find(|&at| is_end(bytes[at]))
}

/// The group of brackets that opens at `start`, with any comma before it.
fn group(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let ((open, close), mut depth) = (BRACKETS.into_iter().find(|it| it.0 == bytes[start])?, 1);
    let end = next(bytes, start, |byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    })?;
    let before = bytes[..start].trim_ascii_end();
    Some(if before.ends_with(b",") { before.len() - 1 } else { start }..end + 1)
}

/// The spans of `bytes` that may be one turn of a loop, the likeliest first: lines, single bytes, the stretches from one
/// delimiter or tag to the next, and the records at the end.
pub(crate) fn spans(bytes: &[u8]) -> Vec<Range<usize>> {
    let (mut lines, mut singles, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let mut last_with_tag = FxHashMap::<&[u8], usize>::default();
    let mut last_period = 0;
    for at in positions(bytes) {
        let (byte, following) = (bytes[at], bytes.get(at + 1).copied());
        if at == 0 || bytes[at - 1] == b'\n' {
            lines.extend(next(bytes, at, |it| it == b'\n').map(|end| at..end + 1));
        }
        // One letter stands for its word, and one digit for its number.
        let is_alike = |other: u8| {
            other == byte
                || [u8::is_ascii_alphabetic, u8::is_ascii_digit].iter().any(|is| is(&byte) && is(&other))
        };
        if !following.is_some_and(is_alike) {
            singles.push(at..at + 1);
        }
        if !byte.is_ascii_alphanumeric() {
            let same = |from| next(bytes, from, |it| it == byte);
            let ends = [same(at), same(at).and_then(same), next(bytes, at, |it| !it.is_ascii_alphanumeric())];
            others.extend(ends.into_iter().flatten().map(|end| at..end).chain(group(bytes, at)));
        }
        // Each byte of a record has the same period, and the first is enough.
        let earlier = bytes.get(at..at + 3).and_then(|tag| last_with_tag.insert(tag, at));
        let period = earlier.map_or(0, |start| at - start);
        if std::mem::replace(&mut last_period, period) != period && period > 0 {
            others.push(at - period..at);
        }
    }
    let tails = RECORD_SIZES
        .into_iter()
        .chain([bytes.len()])
        .filter_map(|len| Some(bytes.len().checked_sub(len)?..bytes.len()));
    let mut seen = FxHashSet::default();
    let all = lines.into_iter().chain(singles).chain(others).chain(tails);
    all.filter(|span| (1..=LONGEST_SPAN).contains(&span.len()) && seen.insert(span.clone())).collect()
}

/// The numbers in `bytes` that may be a count, a length or a dimension.
pub(crate) fn fields(bytes: &[u8]) -> Vec<Field> {
    let field = |start: usize, notation: Notation| {
        let (value, len) = notation.read(&bytes[start..])?;
        let is_likely = match notation {
            Notation::Decimal => start == 0 || !bytes[start - 1].is_ascii_digit(),
            // Any two letters would pass for a 16-bit number, so its upper byte must be small.
            _ => len > 1 && (len > 2 || value < 0x900),
        };
        (is_likely && (1..MOST_VALUE).contains(&value)).then(|| Field {
            at: start..start + len,
            notation,
            value,
        })
    };
    let at = |start| Notation::NAMED.into_iter().filter_map(move |(_, notation)| field(start, notation));
    positions(bytes).flat_map(at).take(MOST_FIELDS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_span(bytes: &[u8], wanted: &[u8]) -> bool {
        spans(bytes).into_iter().any(|span| bytes[span] == *wanted)
    }

    #[test]
    fn lines_tokens_groups_and_tagged_records_are_spans() {
        assert!(has_span(b"d html\nf a.png\n", b"f a.png\n") && has_span(b"word one", b"d"));
        assert!(has_span(b"[1,23]", b",23") && has_span(b"[{}, {\"a\":{}}]", b", {\"a\":{}}"));
        assert!(has_span(b"<a><b>x</b></a>", b"<b>x</b>"));
        assert!(has_span(b"..RECabcdeRECfghijEND", b"RECabcde"));
    }

    #[test]
    fn small_numbers_are_fields_and_letters_are_not() {
        let values = |bytes: &[u8]| Vec::from_iter(fields(bytes).into_iter().map(|it| (it.at, it.value)));
        assert_eq!(values(b"P2 12 007 text"), [(1..2, 2), (3..5, 12), (6..9, 7)]);
        assert!(values(b"BK\x10\0\0\0").contains(&(2..6, 16)));
    }
}
