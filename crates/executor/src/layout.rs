//! The parts of an input. Executors, traces and solvers see them as one run of bytes.
//!
//! ```text
//! | a slot for each part of fixed length | words, LIST_END | variables, LIST_END | the bytes that the program reads |
//! `--------------------------------------- the head --------------------------'
//! ```
//!
//! A word is its text, some zeros and a `WORD_END`. The program sees it up to its first zero. A solver can thus write a
//! longer or a shorter keyword over a word, or splice in a number of another length, with no knowledge of words. Any bytes
//! are a valid joined input.

use std::borrow::Cow;
use std::ops::Range;

use brink_campaign::words::{self, LIST_END, WORD_END};
use brink_campaign::{Feed, Input, InputPart, Scene, SceneId, Setup};
use brink_protocol::clock::Clock;
use brink_protocol::shared::{MAX_WORD_LEN, MAX_WORDS};

use crate::offsets::Offsets;
use crate::placeholder;

const NUMBER_LEN: usize = size_of::<u32>();
/// The zeros after each word.
const PADDING: usize = 32;

/// Where the parts of a joined input lie.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputLayout {
    feed: Feed,
    /// The length of all the slots.
    slots_len: usize,
}

/// The scene of an input that has none of its own, under `setup`.
pub(crate) fn usual_scene(setup: &Setup) -> Scene {
    let words = setup.start.command.get(1..).unwrap_or_default();
    let name = placeholder::is_in(words).then(|| placeholder::file_name(words));
    Scene { name, own_folder: setup.feed.own_folder, ..Scene::default() }
}

/// The joined form of `input` for a target that is run as `setup` says. A part that the input lacks is the usual one.
pub fn joined(setup: &Setup, input: &Input) -> Vec<u8> {
    let mut missing = Input::default();
    for part in setup.feed.parts().filter(|part| !input.parts.contains_key(part)) {
        let usual = match part {
            InputPart::Rand | InputPart::Arguments | InputPart::Env => Vec::new(),
            InputPart::Clock => Clock::USUAL.to_bytes().into(),
            InputPart::Scene => usual_scene(setup).register().contents(),
            InputPart::Args => words::pack(setup.words()),
        };
        missing.parts.insert(part, usual);
    }
    missing.parts.extend(input.parts.clone());
    [InputLayout::of(setup.feed).head_of(&missing), input.bytes.clone()].concat()
}

impl InputLayout {
    /// The layout of the inputs for `feed`.
    pub fn of(feed: Feed) -> InputLayout {
        InputLayout {
            feed,
            slots_len: feed.parts().filter(|part| !part.is_list()).map(InputPart::room).sum(),
        }
    }

    /// What the inputs feed.
    pub fn feed(self) -> Feed {
        self.feed
    }

    /// The offsets of a `part` of fixed length. They are empty if the feed lacks it.
    pub fn slot(self, part: InputPart) -> Range<usize> {
        let start = self.feed.parts().take_while(|&other| other < part).map(InputPart::room).sum();
        if self.feed.has(part) { start..start + part.room() } else { 0..0 }
    }

    /// The offsets of each list in `joined`, without its end. A list that the feed lacks is empty.
    fn lists(self, joined: &[u8]) -> ([Range<usize>; 2], usize) {
        let mut end = self.slots_len.min(joined.len());
        let lists = [self.feed.args, self.feed.env].map(|has_list| {
            let len = has_list.then(|| joined[end..].iter().position(|&byte| byte == LIST_END)).flatten();
            let list = end..end + len.unwrap_or(0);
            end += len.map_or(0, |len| len + 1);
            list
        });
        (lists, end)
    }

    /// The offsets in `joined` of each word of `part`, as far as the program sees it. Each is valid UTF-8.
    pub fn words(self, joined: &[u8], part: InputPart) -> impl Iterator<Item = Range<usize>> {
        let list = self.lists(joined).0[usize::from(part == InputPart::Env)].clone();
        let mut start = list.start;
        let word = move |field: &[u8]| {
            let text =
                field[..field.len().min(MAX_WORD_LEN)].split(|byte| [0, WORD_END].contains(byte)).next();
            let len = text.unwrap_or_default().utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
            start += field.len();
            start - field.len()..start - field.len() + len
        };
        let is_allowed = move |word: &Range<usize>| {
            let variable = words::name_and_value(&joined[word.clone()]);
            part == InputPart::Args || variable.is_some_and(|(name, _)| words::may_set(name))
        };
        joined[list].split_inclusive(|&byte| byte == WORD_END).map(word).filter(is_allowed).take(MAX_WORDS)
    }

    /// The length of the longest head.
    pub fn longest_head(self) -> usize {
        self.feed.parts().map(InputPart::room).sum()
    }

    /// The head of `joined`.
    pub fn head(self, joined: &[u8]) -> &[u8] {
        &joined[..self.lists(joined).1]
    }

    /// The slots of `joined`.
    pub(crate) fn slots(self, joined: &[u8]) -> &[u8] {
        &joined[..self.slots_len.min(joined.len())]
    }

    /// The bytes of `joined` that the program reads.
    pub fn bytes(self, joined: &[u8]) -> &[u8] {
        &joined[self.lists(joined).1..]
    }

    /// The head that has the parts of `input`. One that it lacks is all zeros, or has no words.
    pub fn head_of(self, input: &Input) -> Vec<u8> {
        let mut head = Vec::new();
        for part in self.feed.parts() {
            let contents = input.parts.get(&part).map_or(&[][..], Vec::as_slice);
            if part.is_list() {
                words::unpack(contents)
                    .for_each(|word| head.extend(word.iter().chain(&[0; PADDING]).chain(&[WORD_END])));
                head.push(LIST_END);
            } else {
                head.extend(contents);
                head.resize(self.slot(part).end, 0);
            }
        }
        head
    }

    /// The parts of `joined`, as an input that has no bytes.
    pub fn parts_of(self, joined: &[u8]) -> Input {
        let contents = |part: InputPart| match part.is_list() {
            true => words::pack(self.words(joined, part).map(|word| &joined[word])),
            false => part.normalised(joined.get(self.slot(part)).unwrap_or_default()),
        };
        Input { bytes: Vec::new(), parts: self.feed.parts().map(|part| (part, contents(part))).collect() }
    }

    /// The reverse of [`joined`].
    pub fn split(self, joined: &[u8]) -> Input {
        Input { bytes: self.bytes(joined).to_vec(), ..self.parts_of(joined) }
    }

    /// `joined` without what the program cannot see, as it is when it has been stored and read again.
    pub fn canonical(self, joined: &[u8]) -> Cow<'_, [u8]> {
        let head = self.head_of(&self.parts_of(joined));
        if head == self.head(joined) { joined.into() } else { [&head, self.bytes(joined)].concat().into() }
    }

    /// The scene of `joined`.
    pub fn scene(self, joined: &[u8]) -> SceneId {
        SceneId::of(joined.get(self.slot(InputPart::Scene)).unwrap_or_default())
    }

    /// Has `change` edit the bytes of `joined` that the program reads, and their length.
    pub fn change_bytes(self, joined: &mut Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) {
        let head_len = self.head(joined).len();
        if head_len == 0 {
            return change(joined);
        }
        let mut bytes = joined.split_off(head_len);
        change(&mut bytes);
        joined.extend(bytes);
    }

    /// Has `change` edit the parts of `joined`.
    pub fn change_parts(self, joined: &mut Vec<u8>, change: impl FnOnce(&mut Input)) {
        let mut parts = self.parts_of(joined);
        change(&mut parts);
        joined.splice(..self.head(joined).len(), self.head_of(&parts));
    }

    /// The stretches of `joined` in which a byte can be changed with no harm to its structure.
    pub fn free_spans(self, joined: &[u8]) -> Vec<Range<usize>> {
        let mut spans = vec![self.slot(InputPart::Rand), self.slot(InputPart::Clock)];
        spans.extend(
            self.words(joined, InputPart::Args)
                .filter(|word| !placeholder::names_input(&joined[word.clone()])),
        );
        let value_len =
            |word: &Range<usize>| words::name_and_value(&joined[word.clone()]).map_or(0, |(_, it)| it.len());
        spans.extend(self.words(joined, InputPart::Env).map(|word| word.end - value_len(&word)..word.end));
        spans.push(self.head(joined).len()..joined.len());
        spans.retain(|span| !span.is_empty() && span.end <= joined.len());
        spans
    }

    /// Where each of the 32-bit numbers of `part` lies. That is `rand` or the clock.
    pub fn numbers(self, part: InputPart) -> impl Iterator<Item = Range<usize>> {
        self.slot(part).step_by(NUMBER_LEN).map(|start| start..start + NUMBER_LEN)
    }

    /// The place of `offset` in `joined` as users count it: the number of a call of `rand`, or of a byte in the file or
    /// in its word.
    pub fn place_of(self, joined: &[u8], offset: usize) -> usize {
        let words = [InputPart::Args, InputPart::Env].into_iter().flat_map(|part| self.words(joined, part));
        let starts =
            words.map(|word| word.start).chain([self.slot(InputPart::Clock).start, self.head(joined).len()]);
        match self.slot(InputPart::Rand).contains(&offset) {
            true => offset / NUMBER_LEN,
            false => offset - starts.filter(|&start| start <= offset).max().unwrap_or(0),
        }
    }

    /// The bytes among the ordered `offsets` of `joined`, as the program counts them.
    pub fn bytes_among(self, joined: &[u8], offsets: impl IntoIterator<Item = u32>) -> Offsets {
        let head_len = self.head(joined).len() as u32;
        offsets.into_iter().filter_map(|offset| offset.checked_sub(head_len)).collect()
    }

    /// The numbers of the calls of `rand` whose values lie at any of the ordered `offsets`.
    pub fn draws_among(self, offsets: impl IntoIterator<Item = u32>) -> Offsets {
        let within =
            offsets.into_iter().filter(|&offset| self.slot(InputPart::Rand).contains(&(offset as usize)));
        within.map(|offset| offset / NUMBER_LEN as u32).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn setup() -> Setup {
        let feed = Feed::default().with([InputPart::Clock, InputPart::Args, InputPart::Env]);
        Setup::new(
            ["./a", "-w", "", "@@"].map(Into::into).into(),
            Default::default(),
            Default::default(),
            feed,
        )
    }

    #[test]
    fn a_plain_file_gets_the_given_words_and_the_usual_clock() {
        let input = InputLayout::of(setup().feed).split(&joined(&setup(), &b"\x1edata".to_vec().into()));
        assert_eq!(input.words(InputPart::Args).unwrap(), setup().words());
        assert_eq!((input.clock(), &input.bytes[..]), (Some(Clock::USUAL), &b"\x1edata"[..]));
    }

    #[test]
    fn a_keyword_can_be_written_over_a_word_of_any_length() {
        let (layout, mut input) = (InputLayout::of(setup().feed), joined(&setup(), &Input::default()));
        for keyword in ["--much-longer\0", "-q\0"] {
            input[Clock::LEN..][..keyword.len()].copy_from_slice(keyword.as_bytes());
            let words = layout.split(&input).words(InputPart::Args).unwrap();
            assert_eq!(words, [keyword.trim_end_matches('\0'), "", "@@"].map(Vec::from));
        }
    }

    #[test]
    fn any_bytes_have_a_canonical_form_that_can_be_stored() {
        let (layout, mut rng) =
            (InputLayout::of(setup().feed), rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1));
        let pieces: [&[u8]; 8] = [b"\0", &[WORD_END], &[LIST_END], b"A=", b"LD_X=", b"\xff", b"word", b"@@"];
        for _ in 0..2000 {
            let input =
                Vec::from_iter((0..rng.random_range(0..40)).map(|_| pieces[rng.random_range(0..8)])).concat();
            let (split, canonical) = (layout.split(&input), layout.canonical(&input));
            assert_eq!((&joined(&setup(), &split)[..], &layout.split(&canonical)), (&*canonical, &split));
            words::check(&split.words(InputPart::Args).unwrap()).unwrap();
            assert!(split.words(InputPart::Env).unwrap().iter().all(|it| !it.starts_with(b"LD_")));
        }
    }
}
