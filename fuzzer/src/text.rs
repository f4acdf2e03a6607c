//! Finding the tokens, records and bracketed groups of an input that is text, with no knowledge of its grammar.

use std::ops::Range;

/// Whether an input is text is judged by this many of its first bytes.
const SAMPLE_LEN: usize = 512;
/// No token, record or group is followed further than this from where it is looked for.
const REACH: usize = 1024;
const LONGEST_PHRASE: usize = 48;
const BRACKETS: [[u8; 2]; 4] = [*b"()", *b"[]", *b"{}", *b"<>"];

/// Whether seven eighths of `input` are printable. Havoc leaves stray bytes in text.
pub(crate) fn is_text(input: &[u8]) -> bool {
    let sample = &input[..input.len().min(SAMPLE_LEN)];
    let printable =
        sample.iter().filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).count();
    printable > 0 && 8 * printable >= 7 * sample.len()
}

pub(crate) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The bytes before and from `at` that all `belong`.
fn run_at(input: &[u8], at: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let before = input[..at].iter().rev().take(REACH).take_while(|&&byte| belongs(byte)).count();
    at - before..at + input[at..].iter().take(REACH).take_while(|&&byte| belongs(byte)).count()
}

/// The word or number that has the byte `at`, or else that byte alone. It is empty at the input's end.
pub(crate) fn token_at(input: &[u8], at: usize) -> Range<usize> {
    match input.get(at) {
        Some(&byte) if is_in_word(byte) => run_at(input, at, is_in_word),
        _ => at..input.len().min(at + 1),
    }
}

/// The first decimal number from `at` on, with its sign and its fraction.
pub(crate) fn number_from(input: &[u8], at: usize) -> Option<Range<usize>> {
    let digit = at + input[at..].iter().take(REACH).position(u8::is_ascii_digit)?;
    let Range { start, end } = run_at(input, digit, |byte| byte.is_ascii_digit() || byte == b'.');
    Some(start - usize::from(input[..start].ends_with(b"-"))..end)
}

/// The text around `at` up to the nearest `delimiter` or line break on each side.
pub(crate) fn record_at(input: &[u8], at: usize, delimiter: u8) -> Range<usize> {
    run_at(input, at, |byte| byte != delimiter && byte != b'\n')
}

/// The first pair of brackets that opens from `at` on, with all that lies between them.
pub(crate) fn group_from(input: &[u8], at: usize) -> Option<Range<usize>> {
    let opening =
        |(index, byte): (usize, &u8)| Some((at + index, *BRACKETS.iter().find(|pair| pair[0] == *byte)?));
    let (start, [open, close]) = input[at..].iter().take(REACH).enumerate().find_map(opening)?;
    let mut depth = 0;
    let is_last = |&byte: &u8| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    };
    Some(start..start + input[start..].iter().take(REACH).position(is_last)? + 1)
}

/// The whole tokens in which `child` differs from its `parent`, if they are few and are text.
pub(crate) fn phrase<'c>(parent: &[u8], child: &'c [u8]) -> Option<&'c [u8]> {
    let start = parent.iter().zip(child).take_while(|(old, new)| old == new).count();
    let same_end =
        parent[start..].iter().rev().zip(child[start..].iter().rev()).take_while(|(old, new)| old == new);
    let last = (child.len() - same_end.count()).checked_sub(1).filter(|&last| last >= start)?;
    let phrase = &child[token_at(child, start).start..token_at(child, last).end];
    ((2..=LONGEST_PHRASE).contains(&phrase.len()) && is_text(phrase)).then_some(phrase)
}

/// Where `word` first stands in `input` as a token of its own, in any case.
pub(crate) fn find_word(input: &[u8], word: &[u8]) -> Option<usize> {
    let joins = |outer: Option<&u8>, inner: Option<&u8>| {
        outer.zip(inner).is_some_and(|(&a, &b)| is_in_word(a) && is_in_word(b))
    };
    (0..(input.len() + 1).saturating_sub(word.len())).find(|&at| {
        input[at..at + word.len()].eq_ignore_ascii_case(word)
            && !joins(input[..at].last(), word.first())
            && !joins(input.get(at + word.len()), word.last())
    })
}

/// `input` with `new` in the place of `old`.
pub(crate) fn replaced(input: &[u8], old: Range<usize>, new: &[u8]) -> Vec<u8> {
    [&input[..old.start], new, &input[old.end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_text_are_found_from_any_of_their_bytes() {
        let text = b"size=-12.5;f(a,(b))\nnext_key";
        let part = |span: Range<usize>| str::from_utf8(&text[span]).unwrap();
        assert_eq!([2, 4, 23, 28].map(|at| part(token_at(text, at))), ["size", "=", "next_key", ""]);
        assert_eq!([0, 9].map(|at| part(number_from(text, at).unwrap())), ["-12.5"; 2]);
        assert_eq!([3, 12].map(|at| part(record_at(text, at, b';'))), ["size=-12.5", "f(a,(b))"]);
        assert_eq!([0, 13].map(|at| part(group_from(text, at).unwrap())), ["(a,(b))", "(b)"]);
        assert_eq!((number_from(text, 11), group_from(b"((a)", 0)), (None, None));
        assert_eq!([&b"A"[..], b"key", b"=-"].map(|word| find_word(text, word)), [Some(13), None, Some(4)]);
    }

    #[test]
    fn a_phrase_is_what_has_changed_in_whole_tokens() {
        assert_eq!(phrase(b"x = for y", b"x = foreach (y"), Some(&b"foreach ("[..]));
        assert_eq!([&b"x y"[..], b"x\0\0\0 y"].map(|child| phrase(b"x  y", child)), [None; 2]);
        assert!(is_text(b"plain words\0") && !is_text(b"\x89PNG\r\n\x1a\n") && !is_text(b""));
    }
}
