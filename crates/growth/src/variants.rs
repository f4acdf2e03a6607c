//! Other contents for a recipe: bytes that need an escape and larger values, which may raise a guard faster, and other lengths.

use brink_campaign::Recipe;
use brink_campaign::recipe::Piece;

use crate::parts;

/// Bytes that encoders and parsers treat apart.
const SPECIAL_BYTES: &[u8] = b"\xff\x7f\x80\x01\t\n \"\\%&<";
/// A repeat of up to this many bytes gets each special byte at each offset.
const SHORT: usize = 3;
/// Only this many bytes at the start of a repeat are changed.
const MOST_CHANGED: usize = 24;
/// How many numbers outside the repeats are raised, and by what factor.
const RAISED: (usize, u64) = (16, 15);
/// A piece is given this many other lengths.
const MOST_LENGTHS: usize = 64;

fn spliced(bytes: &[u8], at: usize, len: usize, new: &[u8]) -> Option<Vec<u8>> {
    Some([&bytes[..at], new, bytes.get(at + len..)?].concat())
}

/// Other contents for a repeat of `bytes`. They have its length unless it `may_resize`.
fn of_repeat(bytes: &[u8], may_resize: bool) -> Vec<Vec<u8>> {
    let mut all = vec![vec![0xff; bytes.len()]];
    for at in 0..bytes.len().min(MOST_CHANGED) {
        let special = if bytes.len() <= SHORT { SPECIAL_BYTES } else { &SPECIAL_BYTES[..2] };
        all.extend(special.iter().filter_map(|&byte| spliced(bytes, at, 1, &[byte])));
        if !bytes[at].is_ascii_graphic() {
            all.extend(
                [&b"\xff\x7f"[..], b"\x7f\xff", b"\xff\xff"]
                    .iter()
                    .filter_map(|new| spliced(bytes, at, 2, new)),
            );
        }
        let digits = bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if digits > 0 && (at == 0 || !bytes[at - 1].is_ascii_digit()) {
            all.extend(
                [0, 1, 3].iter().filter_map(|more| spliced(bytes, at, digits, &vec![b'9'; digits + more])),
            );
        }
        all.extend(
            [bytes.len() / 2, bytes.len() / 4, 1].iter().filter_map(|&len| spliced(bytes, at, len, &[])),
        );
    }
    all.retain(|other| other != bytes && !other.is_empty() && (may_resize || other.len() == bytes.len()));
    all
}

/// `bytes` with each of its first numbers raised, since one may be a factor.
fn of_literal(bytes: &[u8]) -> Vec<Vec<u8>> {
    let raised = |field: parts::Field| {
        let value = (field.value * RAISED.1).min(field.notation.most());
        spliced(bytes, field.at.start, field.at.len(), &field.notation.write(value))
    };
    parts::fields(bytes).into_iter().take(RAISED.0).filter_map(raised).collect()
}

/// The recipes that differ from `recipe` in one piece.
pub(crate) fn of(recipe: &Recipe) -> Vec<Recipe> {
    // A number may be the length of a repeat.
    let may_resize = !recipe.pieces.iter().any(|piece| matches!(piece, Piece::Number(_)));
    let others = |piece: &Piece| match piece {
        Piece::Repeat(bytes) => Vec::from_iter(of_repeat(bytes, may_resize).into_iter().map(Piece::Repeat)),
        Piece::Once(bytes) => of_literal(bytes).into_iter().map(Piece::Once).collect(),
        Piece::Number(_) => Vec::new(),
    };
    let with = |index: usize, piece| {
        let mut variant = recipe.clone();
        variant.pieces[index] = piece;
        variant
    };
    let pieces = recipe.pieces.iter().enumerate();
    pieces.flat_map(|(index, piece)| others(piece).into_iter().map(move |other| with(index, other))).collect()
}

/// The recipes in which a part of one more repeat follows a repeat, or a piece that stands once lacks its end.
pub(crate) fn of_length(recipe: &Recipe) -> impl Iterator<Item = Recipe> {
    let of_piece = move |(index, piece): (usize, &Piece)| {
        let (place, lengths, bytes) = match piece {
            Piece::Repeat(bytes) => (index + 1..index + 1, Vec::from_iter(1..bytes.len()), bytes.clone()),
            Piece::Once(bytes) => (index..index + 1, Vec::from_iter((1..bytes.len()).rev()), bytes.clone()),
            Piece::Number(_) => Default::default(),
        };
        lengths.into_iter().take(MOST_LENGTHS).map(move |len| {
            let mut other = recipe.clone();
            other.pieces.splice(place.clone(), [Piece::Once(bytes[..len].into())]);
            other
        })
    };
    recipe.pieces.iter().enumerate().rev().flat_map(of_piece)
}
