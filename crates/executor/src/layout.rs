//! The parts of an input. Executors, traces and solvers see them as one run of bytes, in which each part has a slot of
//! a fixed length. A splice of two inputs thus keeps their parts in line.
//!
//! ```text
//! | a slot for each part that the feed has, filled up with zeros | the bytes that the program reads |
//! ```

use std::ops::Range;

use brink_campaign::{Feed, Input, InputPart};

use crate::offsets::Offsets;

const RAND_VALUE_LEN: usize = size_of::<u32>();

/// Where the parts of a joined input lie.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputLayout {
    feed: Feed,
    /// The length of all the slots.
    slots_len: usize,
}

impl InputLayout {
    /// The layout of the inputs for `feed`.
    pub fn of(feed: Feed) -> InputLayout {
        InputLayout { feed, slots_len: feed.parts().map(InputPart::room).sum() }
    }

    /// Each part, and the offsets of its slot.
    pub fn parts(self) -> impl Iterator<Item = (InputPart, Range<usize>)> {
        self.feed.parts().scan(0, |end, part| {
            *end += part.room();
            Some((part, *end - part.room()..*end))
        })
    }

    fn slot(self, wanted: InputPart) -> Range<usize> {
        self.parts().find(|&(part, _)| part == wanted).map_or(0..0, |(_, slot)| slot)
    }

    /// The length of a joined input of which the program reads `bytes_len` bytes.
    pub fn joined_len(self, bytes_len: usize) -> usize {
        self.slots_len + bytes_len
    }

    /// The joined form of `input`. A part that it lacks is all zeros.
    pub fn join(self, input: &Input) -> Vec<u8> {
        let mut joined = Vec::with_capacity(self.joined_len(input.bytes.len()));
        for (part, slot) in self.parts() {
            joined.extend(input.parts.get(&part).into_iter().flatten());
            joined.resize(slot.end, 0);
        }
        joined.extend(&input.bytes);
        joined
    }

    /// The reverse of [`join`](Self::join).
    pub fn split(self, joined: &[u8]) -> Input {
        let parts =
            self.parts().map(|(part, slot)| (part, part.normalised(joined.get(slot).unwrap_or_default())));
        Input { bytes: self.bytes(joined).to_vec(), parts: parts.collect() }
    }

    /// All the slots of `joined`.
    pub fn slots(self, joined: &[u8]) -> &[u8] {
        &joined[..self.slots_len.min(joined.len())]
    }

    /// The bytes of `joined` that the program reads.
    pub fn bytes(self, joined: &[u8]) -> &[u8] {
        &joined[self.slots_len.min(joined.len())..]
    }

    /// Has `change` edit the bytes of `joined` that the program reads, and their length.
    pub fn change_bytes(self, joined: &mut Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) {
        if self.slots_len == 0 {
            return change(joined);
        }
        let mut bytes = joined.split_off(self.slots_len);
        change(&mut bytes);
        joined.extend(bytes);
    }

    /// Where each value of `rand` lies.
    pub fn rand_values(self) -> impl Iterator<Item = Range<usize>> {
        self.slot(InputPart::Rand).step_by(RAND_VALUE_LEN).map(|start| start..start + RAND_VALUE_LEN)
    }

    /// The place of `offset` as users count it within its part: the number of a call of `rand`, or that of a byte.
    pub fn place_of(self, offset: usize) -> usize {
        match self.parts().find(|(_, slot)| slot.contains(&offset)) {
            Some((InputPart::Rand, slot)) => (offset - slot.start) / RAND_VALUE_LEN,
            None => offset - self.slots_len,
        }
    }

    /// The bytes among the ordered `offsets`, as the program counts them.
    pub fn bytes_among(self, offsets: impl IntoIterator<Item = u32>) -> Offsets {
        offsets.into_iter().filter_map(|offset| offset.checked_sub(self.slots_len as u32)).collect()
    }

    /// The [places](Self::place_of) of those of the ordered `offsets` that lie in `part`.
    pub fn places_among(self, part: InputPart, offsets: impl IntoIterator<Item = u32>) -> Offsets {
        let slot = self.slot(part);
        let within = offsets.into_iter().map(|offset| offset as usize).filter(|offset| slot.contains(offset));
        within.map(|offset| self.place_of(offset) as u32).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_their_own_numbering() {
        let (layout, mut input) =
            (InputLayout::of(Feed { rand: true, socket: false }), Input::from(b"abc".to_vec()));
        input.set_rand(&[0, 7]);
        let mut joined = layout.join(&input);
        assert_eq!((joined.len(), layout.split(&joined)), (layout.joined_len(3), input));
        layout.change_bytes(&mut joined, |bytes| bytes.insert(0, b'!'));
        assert_eq!((layout.bytes(&joined), layout.slots(&joined)[4]), (&b"!abc"[..], 7));

        let offsets = [4, 5, 1023, 1024, 1026];
        assert_eq!(layout.places_among(InputPart::Rand, offsets).to_string(), "1,255");
        assert_eq!(layout.bytes_among(offsets).to_string(), "0,2");
        assert_eq!([5, 1026].map(|at| layout.place_of(at)), [1, 2]);
    }
}
