//! Havoc on an input's bytes.

use brink_campaign::InputPart;
use brink_executor::InputLayout;
use brink_solver::{Field, Form, Random};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::vocabulary::Vocabulary;

/// Small values that programs often single out. Those at the ends of each type's range are made on the spot.
const INTERESTING: [u128; 12] = [0, 1, 2, 8, 16, 32, 64, 100, 256, 512, 1024, 4096];

/// Of this many mutants of an input with parts, two change only those, one changes its bytes too, and the rest only its bytes.
const PART_CHOICES: u32 = 6;

/// How inputs may change.
pub(crate) struct Havoc<'a> {
    pub(crate) layout: InputLayout,
    /// The most bytes that the program gets to read.
    pub(crate) max_len: usize,
    /// The user's dictionary.
    pub(crate) tokens: &'a [Vec<u8>],
    pub(crate) learnt: &'a Vocabulary,
}

impl Havoc<'_> {
    /// Changes `input`, mostly by whole tokens and records if it is taken `as_text`. Some changes splice in parts of `other`.
    pub(crate) fn mutate(&self, input: &mut Vec<u8>, other: &[u8], as_text: bool, rng: &mut Random) {
        let has_parts =
            self.layout.feed().parts().any(|part| !matches!(part, InputPart::Scene | InputPart::Arguments));
        let (changes_bytes, changes_parts) = match has_parts.then(|| rng.random_range(0..PART_CHOICES)) {
            Some(0 | 1) => (false, true),
            Some(2) => (true, true),
            _ => (true, false),
        };
        if changes_bytes {
            self.layout.change_bytes(input, |bytes| {
                self.change_bytes(bytes, self.layout.bytes(other), as_text, rng)
            });
        }
        if changes_parts && self.layout.feed().varies_settings() {
            self.layout.change_parts(input, |parts| self.change_settings(parts, other, rng));
        }
        if let Some(values) =
            input.get_mut(self.layout.slot(InputPart::Rand)).filter(|it| changes_parts && !it.is_empty())
        {
            change_rand(values, rng);
        }
    }

    /// A word of the user's dictionary, or one that the twin has seen.
    pub(super) fn any_word(&self, rng: &mut Random) -> Option<&[u8]> {
        let learnt =
            self.learnt.words.all.choose(rng).filter(|_| self.tokens.is_empty() || rng.random_ratio(1, 3));
        learnt.map(|word| &word[..]).or_else(|| self.tokens.choose(rng).map(Vec::as_slice))
    }

    fn change_bytes(&self, input: &mut Vec<u8>, other: &[u8], as_text: bool, rng: &mut Random) {
        // A parser of text gives up at the first mistake, so few changes go further than many.
        let most_doublings = if as_text { 2 } else { input.len().max(8).ilog2().min(6) - 1 };
        let choices = match (self.tokens, &self.learnt.words.all[..]) {
            ([], []) => 16,
            ([], _) => 17,
            _ => 21,
        };
        for _ in 0..1 << rng.random_range(0..=most_doublings) {
            match rng.random_range(0..choices) {
                _ if as_text && rng.random_ratio(7, 8) => self.change_text(input, other, rng),
                16.. => put_token(input, self.any_word(rng).unwrap_or_default(), rng),
                _ if input.is_empty() => input.resize_with(rng.random_range(1..=16), || rng.random()),
                0..11 => change_number(input, rng),
                11..14 => change_block(input, rng),
                _ => splice(input, other, rng),
            }
        }
        input.truncate(self.max_len);
    }
}

/// Changes the first of `all` the values of `rand`, since most programs call it only a few times.
fn change_rand(all: &mut [u8], rng: &mut Random) {
    let len = all.len().min(16 << rng.random_range(0..7) >> rng.random_range(0..3));
    match rng.random_range(0..4) {
        0 => rng.fill(&mut all[..len]),
        _ => (0..1 << rng.random_range(0..3)).for_each(|_| change_number(&mut all[..len], rng)),
    }
}

/// Inserts `token`, or writes it over other bytes. The input's start is a likely place for one.
fn put_token(input: &mut Vec<u8>, token: &[u8], rng: &mut Random) {
    let at = if rng.random_ratio(1, 8) { 0 } else { place(input, 0, rng) };
    let end = if rng.random() { at } else { input.len().min(at + token.len()) };
    input.splice(at..end, token.iter().copied());
}

/// An offset at which `len` bytes fit. Headers matter most, so early offsets are likelier.
fn place(input: &[u8], len: usize, rng: &mut Random) -> usize {
    let room = input.len() - len + 1;
    let reach = if room > 256 && rng.random() { room.min(64 << rng.random_range(0..6)) } else { room };
    rng.random_range(0..reach)
}

/// A length of at most `most` bytes, which is usually short.
fn block_len(most: usize, rng: &mut Random) -> usize {
    let longest = most.min(4 << rng.random_range(0..9));
    rng.random_range(1..=longest)
}

pub(super) fn change_number(input: &mut [u8], rng: &mut Random) {
    let len = input.len().min(*[1, 1, 1, 1, 2, 2, 4, 4, 8].choose(rng).unwrap_or(&1));
    let field = Field {
        start: place(input, len, rng),
        len,
        form: Form::Int { big_endian: rng.random(), signed: false },
    };
    let (now, bits) = (field.raw(input), 8 * len as u32);
    let small = rng.random_range(1..=35);
    let raw = match rng.random_range(0..8) {
        0 | 1 => now ^ 1 << rng.random_range(0..bits),
        2 => now + small,
        3 => now.wrapping_sub(small),
        4 => *INTERESTING.choose(rng).unwrap_or(&0),
        5 => (1u128 << (bits - rng.random_range(0..2))).wrapping_sub(rng.random_range(0..3)),
        _ => rng.random::<u64>().into(),
    };
    field.set_raw(input, raw);
}

fn change_block(input: &mut Vec<u8>, rng: &mut Random) {
    let len = block_len(input.len(), rng);
    let (from, to) = (place(input, len, rng), place(input, len, rng));
    let byte = if rng.random() { input[from] } else { rng.random() };
    match rng.random_range(0..7) {
        0 | 1 => drop(input.drain(from..from + len)),
        2 | 3 => input.copy_within(from..from + len, to),
        4 => input[to..to + len].fill(byte),
        5 => insert(input, to, |input| input.extend_from_within(from..from + len)),
        _ => {
            let (at, count) = (rng.random_range(0..=input.len()), block_len(256, rng));
            insert(input, at, |input| input.extend(std::iter::repeat_n(byte, count)));
        }
    }
}

/// Moves what `append` adds at the end of `input` to the offset `at`.
fn insert(input: &mut Vec<u8>, at: usize, append: impl FnOnce(&mut Vec<u8>)) {
    let before = input.len();
    append(input);
    input[at..].rotate_left(before - at);
}

fn splice(input: &mut Vec<u8>, other: &[u8], rng: &mut Random) {
    if other.is_empty() {
        return;
    }
    let len = block_len(input.len().min(other.len()), rng);
    let (from, to) = (place(other, len, rng), place(input, len, rng));
    match rng.random_range(0..6) {
        // Related inputs have the same structures at the same offsets.
        0 | 1 if from + len <= input.len() => {
            input[from..from + len].copy_from_slice(&other[from..from + len])
        }
        2 if from <= input.len() => drop(input.splice(from.., other[from..].iter().copied())),
        3 => insert(input, to, |input| input.extend_from_slice(&other[from..from + len])),
        _ => input[to..to + len].copy_from_slice(&other[from..from + len]),
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn mutants_reach_each_sort_of_change_within_the_limit() {
        let mut rng = Random::seed_from_u64(1);
        let mut missing: Vec<&[u8]> = vec![
            b"abcdefgh",
            b"abgh",
            b"abcdabcdefgh",
            b"abc\x7f\xff\xff\xffh",
            b"abcdWXYZ!",
            b"abcdefgi",
            b"abKEYfgh",
            b"abKEYcdefgh",
        ];
        for _ in 0..300_000 {
            let mut mutant = b"abcdefgh".to_vec();
            Havoc {
                layout: InputLayout::default(),
                max_len: 12,
                tokens: &[b"KEY".into()],
                learnt: &Vocabulary::default(),
            }
            .mutate(&mut mutant, b"stuvWXYZ!", false, &mut rng);
            assert!(mutant.len() <= 12);
            missing.retain(|wanted| **wanted != mutant);
        }
        assert!(missing.is_empty(), "{missing:?}");
    }

    #[test]
    fn an_empty_input_grows() {
        let mut mutant = Vec::new();
        Havoc { layout: InputLayout::default(), max_len: 8, tokens: &[], learnt: &Vocabulary::default() }
            .mutate(&mut mutant, b"", false, &mut Random::seed_from_u64(1));
        assert!(!mutant.is_empty());
    }
}
