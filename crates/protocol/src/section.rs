//! The pieces that ride in an object's or executable's sections.
//!
//! Linkers concatenate sections of one name, so each piece carries its own length:
//!
//! ```text
//! "BRNK" | version: u32 | tag: u32 | length: u64 | payload        (little-endian)
//! ```

use crate::VERSION;

/// The section with one site table per source file.
pub const SITES_SECTION: &str = ".brink.sites";
/// The section with the twin: one object per source file, or one linked program or library.
pub const TWIN_SECTION: &str = ".brink.twin";

/// The section with the judge of another data model: one 32-bit object per source file, or what has been linked of those.
pub const JUDGE_SECTION: &str = ".brink.judge";

const MAGIC: &[u8; 4] = b"BRNK";
const HEADER_LEN: usize = 20;

/// What a piece holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// The site table of one source file.
    Sites,
    /// The twin of one source file, as an object.
    TwinObject,
    /// The twin of a whole program or shared library.
    TwinImage,
    /// Nothing: it marks a program that holds the runtime.
    Runtime,
    /// A sentence on sources of the linked file that have no guards, or no twin.
    Note,
    /// The judge's object of one source file.
    JudgeObject,
    /// The judge of a whole program or shared library.
    JudgeImage,
    /// The emulation library for that judge.
    JudgeEmulation,
}

/// Why a section cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionError {
    /// A piece is of this other [`VERSION`].
    Version(u32),
    /// The bytes are not pieces.
    Damaged,
}

/// The bytes that go before a payload of `len` bytes.
pub fn header(tag: Tag, len: usize) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header[..4].copy_from_slice(MAGIC);
    header[4..8].copy_from_slice(&VERSION.to_le_bytes());
    header[8..12].copy_from_slice(&(tag as u32).to_le_bytes());
    header[12..].copy_from_slice(&(len as u64).to_le_bytes());
    header
}

/// The pieces of a section, in order. An error ends the sequence.
pub fn pieces(mut section: &[u8]) -> impl Iterator<Item = Result<(Tag, &[u8]), SectionError>> {
    core::iter::from_fn(move || {
        let start = section.iter().position(|&padding| padding != 0)?;
        let piece = first_piece(&section[start..]);
        section = piece.map_or(&[], |(_, payload)| &section[start + HEADER_LEN + payload.len()..]);
        Some(piece)
    })
}

fn first_piece(bytes: &[u8]) -> Result<(Tag, &[u8]), SectionError> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_LEN>().ok_or(SectionError::Damaged)?;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte));
    if !header.starts_with(MAGIC) {
        return Err(SectionError::Damaged);
    }
    let version = number(&header[4..8]) as u32;
    if version != VERSION {
        return Err(SectionError::Version(version));
    }
    let tags = [
        Tag::Sites,
        Tag::TwinObject,
        Tag::TwinImage,
        Tag::Runtime,
        Tag::Note,
        Tag::JudgeObject,
        Tag::JudgeImage,
        Tag::JudgeEmulation,
    ];
    let tag = tags.get(number(&header[8..12])).copied();
    tag.zip(rest.get(..number(&header[12..]))).ok_or(SectionError::Damaged)
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    #[test]
    fn pieces_survive_concatenation_and_padding() {
        let section =
            [&header(Tag::Sites, 2)[..], b"ab", &[0; 3], &header(Tag::TwinObject, 1), b"\0"].concat();
        let read: Vec<_> = pieces(&section).collect();
        assert_eq!(read, [Ok((Tag::Sites, &b"ab"[..])), Ok((Tag::TwinObject, &b"\0"[..]))]);
    }

    #[test]
    fn a_cut_or_foreign_piece_is_an_error() {
        let mut section = [&header(Tag::Sites, 2)[..], b"ab"].concat();
        for len in 1..section.len() {
            assert_eq!(pieces(&section[..len]).collect::<Vec<_>>(), [Err(SectionError::Damaged)]);
        }
        section[4] = 99;
        assert_eq!(pieces(&section).collect::<Vec<_>>(), [Err(SectionError::Version(99))]);
    }
}
