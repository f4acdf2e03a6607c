//! A string of the program's own that it has compared the input with, such as a keyword.

use crate::Operands;

/// A word, and whether the input had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    bytes: [u8; Word::LONGEST],
    len: u8,
    /// The input was equal to the whole word.
    pub is_matched: bool,
}

impl Word {
    /// The most bytes in a word. With its length and its flag it fills a record's operands.
    pub const LONGEST: usize = size_of::<Operands>() - 2;

    /// The word of the first [`LONGEST`](Self::LONGEST) of `text`, not yet matched.
    pub fn new(text: impl IntoIterator<Item = u8>) -> Word {
        let mut bytes = [0; Word::LONGEST];
        let len = bytes.iter_mut().zip(text).map(|(slot, byte)| *slot = byte).count() as u8;
        Word { bytes, len, is_matched: false }
    }

    /// Its bytes.
    pub fn text(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len).min(Word::LONGEST)]
    }

    /// The FNV-1a hash of its bytes.
    pub fn hash(&self) -> u32 {
        self.text().iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    }

    /// This as a record's operands.
    pub fn pack(&self) -> Operands {
        let mut parts = [[0; 16]; 3];
        let (text, rest) = parts.as_flattened_mut().split_at_mut(Word::LONGEST);
        text.copy_from_slice(&self.bytes);
        rest.copy_from_slice(&[self.len, self.is_matched.into()]);
        parts.map(u128::from_le_bytes)
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack(operands: &Operands) -> Word {
        let parts = operands.map(u128::to_le_bytes);
        let (text, rest) = parts.as_flattened().split_at(Word::LONGEST);
        Word { is_matched: rest[1] != 0, ..Word::new(text.iter().copied().take(rest[0].into())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_survives_a_record_and_a_long_one_is_cut() {
        let word = Word { is_matched: true, ..Word::new(*b"key\0word") };
        assert_eq!((Word::unpack(&word.pack()), word.text()), (word, &b"key\0word"[..]));
        assert_eq!(Word::unpack(&Word::new([7; 100]).pack()).text(), [7; Word::LONGEST]);
    }
}
