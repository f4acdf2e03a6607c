//! Havoc on the command line, the variables and the clock.

use brink_campaign::words::{self, Word};
use brink_campaign::{Input, InputPart};
use brink_executor::placeholder::names_input;
use brink_protocol::clock::Clock;
use brink_solver::Random;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::bytes::{Havoc, change_number};
use super::tokens::new_number;
use crate::phrases;
use crate::text::number_from;
use crate::tuning::{LONGEST_SEARCHED_WORD, MOST_SEARCHED_WORDS};

/// Dates at which counts of seconds pass a limit: those of 1970, of `int`, of NTP, of the year 2100 and of `unsigned`.
const DATES: [u32; 5] = [0, i32::MAX as u32, 2_085_978_495, 4_102_444_800, u32::MAX];
/// The same for uptimes: where microseconds, milliseconds and hundredths pass 31 or 32 bits.
const UPTIMES: [u32; 7] = [0, 2147, 4294, 2_147_483, 4_294_967, 21_474_836, 42_949_672];

fn change_clock(contents: &mut Vec<u8>, rng: &mut Random) {
    let mut clock = Clock::from_bytes(contents);
    let mut near =
        |limits: &[u32]| limits.choose(rng).unwrap_or(&0).saturating_add_signed(rng.random_range(-2..=2));
    let (wall, uptime) = (near(&DATES), near(&UPTIMES));
    match rng.random_range(0..5) {
        0 => clock.wall = wall,
        1 => clock.uptime = uptime,
        2 => clock.nanoseconds = 999_999_999 >> rng.random_range(0..2),
        3 => clock.step = rng.random::<u32>().unbounded_shr(rng.random_range(0..=32)),
        _ => return change_number(contents, rng),
    }
    *contents = clock.to_bytes().into();
}

impl Havoc<'_> {
    /// Changes the settings among `parts`. Some changes take options from the joined input `other`.
    pub(super) fn change_settings(&self, parts: &mut Input, other: &[u8], rng: &mut Random) {
        let feed = self.layout.feed();
        let has_variables = feed.env && !self.learnt.variables.all.is_empty();
        let choices = [
            (InputPart::Args, 8 * u8::from(feed.args)),
            (InputPart::Env, has_variables.into()),
            (InputPart::Clock, feed.clock.into()),
        ];
        for _ in 0..1 << rng.random_range(0..2) {
            match choices.choose_weighted(rng, |choice| choice.1).map(|choice| choice.0) {
                Ok(InputPart::Clock) => change_clock(parts.parts.entry(InputPart::Clock).or_default(), rng),
                Ok(part) => {
                    let mut words = parts.words(part).unwrap_or_default();
                    match part {
                        InputPart::Args => self.change_words(&mut words, other, rng),
                        _ => self.change_variables(&mut words, rng),
                    }
                    parts.set_words(part, &words);
                }
                Err(_) => {}
            }
        }
    }

    /// Changes a number in `value` if it has one, and otherwise puts a number or a keyword in its place.
    fn change_value(&self, value: &mut Word, rng: &mut Random) {
        let number = number_from(value, rng.random_range(0..=value.len())).or_else(|| number_from(value, 0));
        let start = words::name_and_value(value).map_or(0, |(name, _)| name.len() + 1);
        match (rng.random_range(0..10), number, self.any_word(rng)) {
            (0..7, Some(number), _) => {
                let new = new_number(&value[number.clone()], rng);
                value.splice(number, new.into_bytes());
            }
            (0..2, ..) => drop(value.splice(start.., new_number(b"1", rng).into_bytes())),
            (2..8, _, Some(word)) => drop(value.splice(start.., word.iter().copied())),
            (8, ..) => value.extend([*b",:x/=-.".choose(rng).unwrap_or(&b','), b'1']),
            _ => self.change_text(value, b"1,2", rng),
        }
        value.truncate(LONGEST_SEARCHED_WORD);
    }

    fn change_words(&self, words: &mut Vec<Word>, other: &[u8], rng: &mut Random) {
        let own = phrases::of(words).choose(rng);
        let is_value = |&index: &usize| !names_input(&words[index]) && phrases::has_value(&words[index]);
        let value = (0..words.len()).filter(is_value).choose(rng);
        let places = phrases::places(words);
        let place = *places.choose(rng).unwrap_or(&0);
        let mut new = match (rng.random_range(0..16), own, value) {
            (0..6, _, Some(index)) => return self.change_value(&mut words[index], rng),
            (6 | 7, Some(phrase), _) => return drop(words.drain(phrase)),
            (8, Some(phrase), _) if words.len() < MOST_SEARCHED_WORDS => {
                return words.insert(phrase.end, new_number(b"1", rng).into());
            }
            (9, ..) => {
                let theirs = Vec::from_iter(
                    self.layout.words(other, InputPart::Args).map(|word| Word::from(&other[word])),
                );
                phrases::of(&theirs).choose(rng).map(|phrase| theirs[phrase].to_vec()).unwrap_or_default()
            }
            (10, ..) => Vec::from_iter(self.any_word(rng).map(Word::from)),
            _ => Vec::from_iter(
                self.learnt
                    .options
                    .all
                    .choose(rng)
                    .into_iter()
                    .flat_map(|it| words::unpack(it))
                    .map(Word::from),
            ),
        };
        if let Some(value) = new.last_mut().filter(|it| phrases::has_value(it) && rng.random()) {
            self.change_value(value, rng);
        }
        if words.len() + new.len() <= MOST_SEARCHED_WORDS {
            words.splice(place..place, new);
        }
    }

    fn change_variables(&self, variables: &mut Vec<Word>, rng: &mut Random) {
        let Some(name) = self.learnt.variables.all.choose(rng) else { return };
        let is_it =
            |variable: &Word| words::name_and_value(variable).is_some_and(|(own, _)| own == &name[..]);
        let old = variables.iter().position(is_it).map(|index| variables.remove(index));
        if old.is_none() || rng.random_ratio(3, 4) {
            let mut value = old.map_or(b"1".into(), |old| old[name.len() + 1..].to_vec());
            self.change_value(&mut value, rng);
            variables.push([name, &b"="[..], &value].concat());
        }
    }
}

#[cfg(test)]
mod tests {
    use brink_campaign::{Feed, Setup};
    use brink_executor::{InputLayout, joined};
    use rand::SeedableRng;

    use super::*;
    use crate::vocabulary::Vocabulary;

    #[test]
    fn havoc_adds_changes_and_removes_settings_and_keeps_the_inputs_word() {
        let feed = Feed::default().with([InputPart::Args, InputPart::Env]);
        let setup = Setup::new(
            ["./a", "-q", "@@"].map(Into::into).into(),
            Default::default(),
            Default::default(),
            feed,
        );
        let (layout, mut learnt, mut rng) =
            (InputLayout::of(feed), Vocabulary::default(), Random::seed_from_u64(1));
        learnt.options.add(&words::pack(["-w", "1"]));
        learnt.variables.add(b"COLUMNS");
        let (havoc, seed) =
            (Havoc { layout, max_len: 8, tokens: &[], learnt: &learnt }, joined(&setup, &Input::default()));
        let mut seen = Vec::new();
        for _ in 0..20_000 {
            let mut mutant = seed.clone();
            havoc.mutate(&mut mutant, &seed, false, &mut rng);
            let [args, env] =
                [InputPart::Args, InputPart::Env].map(|part| layout.split(&mutant).words(part).unwrap());
            assert_eq!(args.iter().filter(|word| *word == b"@@").count(), 1);
            seen.push(String::from_utf8([env, args].concat().join(&b' ')).unwrap());
        }
        for wanted in ["@@", "-w 1 -q @@", "-q -w 2147483647 @@", "COLUMNS=0 -q @@"] {
            assert!(seen.iter().any(|line| line == wanted), "{wanted}");
        }
    }
}
