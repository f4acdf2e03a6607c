//! Havoc on text: whole tokens, numbers, records and bracketed groups.

use std::ops::Range;

use brink_solver::Random;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::bytes::Havoc;
use crate::text::{group_from, is_in_word, number_from, record_at, token_at};

/// Numbers that no integer type holds, or that only a parser of reals takes.
const ODD_NUMBERS: [&str; 8] =
    ["0.5", "1e9", "1e38", "1e308", "1e-308", "-0", "0x7fffffff", "99999999999999999999"];

fn anywhere(input: &[u8], rng: &mut Random) -> usize {
    rng.random_range(0..input.len().max(1))
}

/// A word's token if a few tries find one, since most of what a word can stand for is another word.
fn any_token(input: &[u8], rng: &mut Random) -> Range<usize> {
    let tries = if rng.random_ratio(1, 4) { 0 } else { 3 };
    let in_word =
        (0..tries).map(|_| anywhere(input, rng)).find(|&at| input.get(at).is_some_and(|&it| is_in_word(it)));
    token_at(input, in_word.unwrap_or_else(|| anywhere(input, rng)))
}

/// A byte that may part the records of `input`.
fn any_delimiter(input: &[u8], rng: &mut Random) -> u8 {
    let from = anywhere(input, rng);
    let mark = input[from..].iter().copied().take(64).find(|&byte| !is_in_word(byte));
    mark.filter(|_| rng.random_ratio(2, 3)).unwrap_or(b'\n')
}

/// A number near `old`, or near the end of some type's range.
pub(super) fn new_number(old: &[u8], rng: &mut Random) -> String {
    let old = str::from_utf8(old).ok().and_then(|text| text.parse::<i64>().ok()).map_or(0, i128::from);
    let number = match rng.random_range(0..9) {
        0 => old + rng.random_range(-16..=16),
        1 => old * 10i128.pow(rng.random_range(1..6)) + rng.random_range(0..10),
        2 => old / 2,
        3 => rng.random_range(0..4),
        4 | 5 => {
            (1 << [7, 8, 15, 16, 31, 31, 32, 63, 64].choose(rng).unwrap_or(&31)) - rng.random_range(0..3)
        }
        6 | 7 => (rng.random::<u64>() >> rng.random_range(24..64)).into(),
        _ => return ODD_NUMBERS.choose(rng).copied().unwrap_or_default().into(),
    };
    if rng.random_ratio(1, 5) { -number } else { number }.to_string()
}

fn put(input: &mut Vec<u8>, old: Range<usize>, new: &[u8]) {
    input.splice(old, new.iter().copied());
}

/// Puts `word` in the place of a token, or before one.
fn put_word(input: &mut Vec<u8>, word: &[u8], rng: &mut Random) {
    let token = any_token(input, rng);
    match rng.random_range(0..6) {
        0..3 => put(input, token, word),
        3 => put(input, token.start..token.start, word),
        4 => put(input, token.end..token.end, word),
        _ => {
            let gap = if rng.random() { b' ' } else { any_delimiter(input, rng) };
            put(input, token.start..token.start, &[word, &[gap]].concat());
        }
    }
}

/// Inserts or swaps in a record of `other`, or repeats or removes one of `input`.
fn change_record(input: &mut Vec<u8>, other: &[u8], rng: &mut Random) {
    let delimiter = any_delimiter(input, rng);
    let own = record_at(input, anywhere(input, rng), delimiter);
    let mut new = record_at(other, anywhere(other, rng), delimiter);
    // Some records span lines.
    while new.end < other.len() && rng.random_ratio(1, 3) {
        new.end = record_at(other, new.end + 1, delimiter).end;
    }
    match rng.random_range(0..8) {
        0..3 => put(input, own.start..own.start, &[&other[new], &[delimiter]].concat()),
        3 => put(input, own.end..own.end, &[&[delimiter], &other[new]].concat()),
        4 | 5 => put(input, own, &other[new]),
        6 => {
            let copies = [&input[own.clone()], &[delimiter]].concat().repeat(1 << rng.random_range(0..3));
            put(input, own.start..own.start, &copies);
        }
        _ => put(input, own.start..input.len().min(own.end + 1), &[]),
    }
}

/// Puts a group of `other`, or what it holds, in the place of a group or a token of `input`.
fn change_group(input: &mut Vec<u8>, other: &[u8], rng: &mut Random) {
    let Some(new) = group_from(other, anywhere(other, rng)) else { return change_record(input, other, rng) };
    let inner = |group: Range<usize>| group.start + 1..group.end - 1;
    match (group_from(input, anywhere(input, rng)), rng.random_range(0..5)) {
        (Some(own), 0) => put(input, own, &other[new]),
        (Some(own), 1) => put(input, inner(own), &other[inner(new)]),
        (Some(own), 2) => put(input, own.end..own.end, &other[new]),
        (Some(own), 3) => put(input, own.start + 1..own.start + 1, &other[inner(new)]),
        _ => {
            let token = any_token(input, rng);
            put(input, token, &other[new]);
        }
    }
}

impl Havoc<'_> {
    /// Makes one change to the text `input`. Some changes splice in parts of `other`.
    pub(super) fn change_text(&self, input: &mut Vec<u8>, other: &[u8], rng: &mut Random) {
        match (rng.random_range(0..12), self.any_word(rng), self.learnt.phrases.all.choose(rng)) {
            (0..3, Some(word), _) => put_word(input, word, rng),
            (3 | 4, _, Some(phrase)) => put_word(input, phrase, rng),
            (0..6, ..) => put_word(input, &other[any_token(other, rng)], rng),
            (6 | 7, ..) => {
                let old = number_from(input, anywhere(input, rng)).unwrap_or_else(|| any_token(input, rng));
                let new = new_number(&input[old.clone()], rng);
                put(input, old, new.as_bytes());
            }
            (8, ..) => change_group(input, other, rng),
            _ => change_record(input, other, rng),
        }
    }
}

#[cfg(test)]
mod tests {
    use brink_executor::InputLayout;
    use rand::SeedableRng;

    use super::*;
    use crate::vocabulary::Vocabulary;

    #[test]
    fn mutants_of_text_reach_each_sort_of_change() {
        let (mut rng, mut learnt) = (Random::seed_from_u64(1), Vocabulary::default());
        learnt.words.add(b"height");
        learnt.phrases.add(b"#if");
        let havoc = Havoc { layout: InputLayout::default(), max_len: 100, tokens: &[], learnt: &learnt };
        let mut missing = vec![
            "height=7;f(x)",
            "#if width=7;f(x)",
            "width=2147483647;f(x)",
            "width=-32768;f(x)",
            "depth=3;width=7;f(x)",
            "width=7;width=7;f(x)",
            "f(x)",
            "width=7;f(a,b)",
            "width=7;f((a,b))",
        ];
        for _ in 0..50_000 {
            let mut mutant = b"width=7;f(x)".to_vec();
            havoc.change_text(&mut mutant, b"g(a,b);depth=3\n", &mut rng);
            missing.retain(|wanted| wanted.as_bytes() != mutant);
        }
        assert!(missing.is_empty(), "{missing:?}");
    }

    #[test]
    fn any_bytes_may_be_taken_for_text() {
        let (mut rng, learnt) = (Random::seed_from_u64(1), Vocabulary::default());
        let havoc = Havoc { layout: InputLayout::default(), max_len: 40, tokens: &[], learnt: &learnt };
        let mut inputs = [Vec::new(), b"(-9223372036854775808\n".to_vec()];
        for _ in 0..50_000 {
            let [input, other] = &mut inputs;
            havoc.mutate(input, other, true, &mut rng);
            assert!(input.len() <= 40);
            input.truncate(rng.random_range(0..100));
            inputs.swap(0, 1);
        }
    }
}
