//! Recipes: large inputs as a few pieces and a count. A recipe's text stands wherever the input's bytes would.

mod number;
mod text;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub use self::number::{Notation, Number};

/// The longest input that a recipe may describe.
pub const LARGEST: u64 = 1 << 40;
/// The count at which a recipe stands in for its input in a search.
const SMALL_COUNT: u64 = 2;
/// Repeats are written in blocks of about this many bytes.
const BLOCK: u64 = 1 << 20;

/// A stretch of a recipe's input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Piece {
    /// These bytes.
    Once(Vec<u8>),
    /// These bytes, as many times as the count says.
    Repeat(Vec<u8>),
    /// A count or a length that rises with the count.
    Number(Number),
}

/// An input that may need more time and memory than a campaign's limits give.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    /// The pieces in order.
    pub pieces: Vec<Piece>,
    /// How often each [`Piece::Repeat`] stands. It is at least 1.
    pub count: u64,
}

impl Recipe {
    /// The recipe for just these `bytes`.
    pub fn fixed(bytes: &[u8]) -> Recipe {
        Recipe { pieces: vec![Piece::Once(bytes.into())], count: 1 }
    }

    /// Whether its input is the same for any count.
    pub fn is_fixed(&self) -> bool {
        self.pieces.iter().all(|piece| matches!(piece, Piece::Once(_)))
    }

    /// The same pieces with another `count`.
    pub fn at(&self, count: u64) -> Recipe {
        Recipe { pieces: self.pieces.clone(), count: count.max(1) }
    }

    /// The bytes that each further repeat adds.
    pub fn unit(&self) -> u64 {
        self.pieces
            .iter()
            .map(|piece| if let Piece::Repeat(bytes) = piece { bytes.len() as u64 } else { 0 })
            .sum()
    }

    /// The length of its input.
    pub fn size(&self) -> u64 {
        let fixed = self.pieces.iter().map(|piece| match piece {
            Piece::Once(bytes) => bytes.len(),
            Piece::Repeat(_) => 0,
            Piece::Number(number) => number.bytes_at(self.count).len(),
        });
        self.unit().saturating_mul(self.count).saturating_add(fixed.sum::<usize>() as u64)
    }

    /// The greatest count at which its numbers fit their fields, and its input has at most `size` bytes. It may be 0.
    pub fn most_count(&self, size: u64) -> u64 {
        let by_numbers = self.pieces.iter().map(|piece| match piece {
            Piece::Number(number) => number.most_count(),
            _ => u64::MAX,
        });
        let by_size = |fixed: u64| {
            size.checked_sub(fixed).map_or(0, |room| room.checked_div(self.unit()).unwrap_or(u64::MAX))
        };
        let most = by_numbers.fold(by_size(0), u64::min);
        // Numbers in text are longest at that count.
        most.min(by_size(self.at(most).size() - self.unit() * most.max(1)))
    }

    /// Writes its input to `out`.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        for piece in &self.pieces {
            match piece {
                Piece::Once(bytes) => out.write_all(bytes)?,
                Piece::Number(number) => out.write_all(&number.bytes_at(self.count))?,
                Piece::Repeat(bytes) => {
                    let per_block = (BLOCK / bytes.len().max(1) as u64).clamp(1, self.count);
                    let block = bytes.repeat(per_block as usize);
                    (0..self.count / per_block).try_for_each(|_| out.write_all(&block))?;
                    out.write_all(&block[..(self.count % per_block) as usize * bytes.len()])?;
                }
            }
        }
        Ok(())
    }

    /// Its input, which must fit in memory.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Its input at a count that any run can take.
    pub fn small_form(&self) -> Vec<u8> {
        self.at(self.count.min(SMALL_COUNT)).bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(notation: Notation) -> Recipe {
        let number = Piece::Number(Number { notation, first: 5, step: 2 });
        Recipe { pieces: vec![number, Piece::Once(b":".into()), Piece::Repeat(b"ab".into())], count: 4 }
    }

    #[test]
    fn numbers_rise_with_the_repeats() {
        assert_eq!(records(Notation::Decimal).bytes(), b"11:abababab");
        assert_eq!(records(Notation::BigEndian(2)).at(1).bytes(), b"\0\x05:ab");
        assert_eq!(records(Notation::LittleEndian(4)).at(2).bytes(), b"\x07\0\0\0:abab");
    }

    #[test]
    fn the_size_is_that_of_the_bytes_across_blocks() {
        for count in [1, BLOCK / 2 - 1, BLOCK / 2, BLOCK + 7] {
            let recipe = records(Notation::Decimal).at(count);
            assert_eq!(recipe.bytes().len() as u64, recipe.size());
        }
    }

    #[test]
    fn the_count_is_bounded_by_the_size_and_by_each_field() {
        assert_eq!(records(Notation::BigEndian(2)).most_count(LARGEST), (65535 - 5) / 2 + 1);
        assert_eq!([2, 103].map(|size| records(Notation::BigEndian(2)).most_count(size)), [0, 50]);
        let text = records(Notation::Decimal);
        assert!((990..=1000).contains(&text.at(text.most_count(1000)).size()));
    }
}
