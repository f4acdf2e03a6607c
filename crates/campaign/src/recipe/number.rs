//! The numbers of a recipe.

use serde::{Deserialize, Serialize};

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Notation {
    /// In as many decimal digits as it needs.
    Decimal,
    /// In this many bytes, the least significant first.
    LittleEndian(u8),
    /// In this many bytes, the most significant first.
    BigEndian(u8),
}

impl Notation {
    /// Each notation and its name, the wider first.
    pub const NAMED: [(&str, Notation); 8] = [
        ("decimal", Notation::Decimal),
        ("u64le", Notation::LittleEndian(8)),
        ("u64be", Notation::BigEndian(8)),
        ("u32le", Notation::LittleEndian(4)),
        ("u32be", Notation::BigEndian(4)),
        ("u16le", Notation::LittleEndian(2)),
        ("u16be", Notation::BigEndian(2)),
        ("u8", Notation::BigEndian(1)),
    ];

    /// Its name in a recipe.
    pub fn name(self) -> &'static str {
        Notation::NAMED.iter().find(|(_, notation)| *notation == self).map_or("", |(name, _)| name)
    }

    /// The greatest number that it can write.
    pub fn most(self) -> u64 {
        match self {
            Notation::Decimal => u64::MAX,
            Notation::LittleEndian(len) | Notation::BigEndian(len) => u64::MAX >> (64 - 8 * len),
        }
    }

    /// `value` in this notation.
    pub fn write(self, value: u64) -> Vec<u8> {
        match self {
            Notation::Decimal => value.to_string().into(),
            Notation::LittleEndian(len) => value.to_le_bytes()[..len.into()].into(),
            Notation::BigEndian(len) => value.to_be_bytes()[8 - usize::from(len)..].into(),
        }
    }

    /// The number at the start of `bytes`, and its length.
    pub fn read(self, bytes: &[u8]) -> Option<(u64, usize)> {
        let shift_in = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        Some(match self {
            Notation::Decimal => {
                let len = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
                (str::from_utf8(&bytes[..len]).ok()?.parse().ok()?, len)
            }
            Notation::LittleEndian(len) => {
                (bytes.get(..len.into())?.iter().rev().fold(0, shift_in), len.into())
            }
            Notation::BigEndian(len) => (bytes.get(..len.into())?.iter().fold(0, shift_in), len.into()),
        })
    }
}

/// A number that rises with a recipe's count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number {
    /// How it is written.
    pub notation: Notation,
    /// Its value at a count of 1.
    pub first: u64,
    /// What each further repeat adds.
    pub step: u64,
}

impl Number {
    /// Its value at `count`.
    pub fn at(self, count: u64) -> u64 {
        self.first.saturating_add(self.step.saturating_mul(count - 1))
    }

    pub(super) fn bytes_at(self, count: u64) -> Vec<u8> {
        self.notation.write(self.at(count))
    }

    /// The greatest count at which it fits its field.
    pub(super) fn most_count(self) -> u64 {
        let steps = |room: u64| room.checked_div(self.step).unwrap_or(u64::MAX).saturating_add(1);
        self.notation.most().checked_sub(self.first).map_or(0, steps)
    }
}
