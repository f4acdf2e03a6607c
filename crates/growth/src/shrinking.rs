//! Making a recipe smaller while a test of it still passes.

use anyhow::Result;
use brink_campaign::Recipe;
use brink_campaign::recipe::Piece;

/// Bytes that stand once are left alone if there are no more than this. They show the reader where the repeats are.
const SHORT_ENOUGH: usize = 96;
const MOST_CUTS: usize = 120;
const MOST_CUTS_OF_REPEAT: usize = 16;

fn literal_len(recipe: &Recipe) -> usize {
    recipe.pieces.iter().map(|piece| if let Piece::Once(bytes) = piece { bytes.len() } else { 0 }).sum()
}

/// Cuts blocks out of the bytes that stand once in `recipe`, from whole pieces down, while it `keeps` what is wanted. A cut
/// ends after a line where it can, since most text breaks otherwise.
pub fn trim(recipe: &mut Recipe, mut keeps: impl FnMut(&Recipe) -> Result<bool>) -> Result<()> {
    let (mut block, mut cuts) = (literal_len(recipe).next_power_of_two(), 0);
    while block >= 4 {
        for index in (0..recipe.pieces.len()).rev() {
            let mut end = usize::MAX;
            while let Piece::Once(bytes) = &recipe.pieces[index]
                && end.min(bytes.len()) > 0
                && literal_len(recipe) > SHORT_ENOUGH
                && cuts < MOST_CUTS
            {
                end = end.min(bytes.len());
                let start = end.saturating_sub(block);
                let line = bytes[start..end - 1]
                    .iter()
                    .position(|&byte| byte == b'\n')
                    .filter(|_| start > 0 || block < end);
                let (start, mut shorter) = (line.map_or(start, |offset| start + offset + 1), recipe.clone());
                shorter.pieces[index] = Piece::Once([&bytes[..start], &bytes[end..]].concat());
                if keeps(&shorter)? {
                    *recipe = shorter;
                }
                (end, cuts) = (start, cuts + 1);
            }
        }
        block /= 2;
    }
    recipe.pieces.retain(|piece| *piece != Piece::Once(Vec::new()));
    Ok(())
}

/// Has each growing piece of `recipe` stand once, as long as another grows and it `keeps` what is wanted.
pub fn pin(recipe: &mut Recipe, mut keeps: impl FnMut(&Recipe) -> Result<bool>) -> Result<()> {
    for index in (0..recipe.pieces.len()).rev() {
        let (alone, mut pinned) =
            (Recipe { pieces: vec![recipe.pieces[index].clone()], count: 1 }, recipe.clone());
        pinned.pieces[index] = Piece::Once(alone.bytes());
        if !alone.is_fixed() && !pinned.is_fixed() && keeps(&pinned)? {
            *recipe = pinned;
        }
    }
    recipe.pieces.dedup_by(|next, piece| match (piece, next) {
        (Piece::Once(bytes), Piece::Once(more)) => {
            bytes.append(more);
            true
        }
        _ => false,
    });
    Ok(())
}

/// Cuts blocks out of the repeats of `recipe`, from halves down to single bytes, while it `keeps` what is wanted.
pub fn trim_repeats(recipe: &mut Recipe, mut keeps: impl FnMut(&Recipe) -> Result<bool>) -> Result<()> {
    for index in 0..recipe.pieces.len() {
        let Piece::Repeat(mut bytes) = recipe.pieces[index].clone() else { continue };
        let (mut block, mut start) = (bytes.len() / 2, 0);
        for _ in 0..MOST_CUTS_OF_REPEAT {
            if block == 0 || bytes.len() == 1 {
                break;
            }
            let (rest, mut shorter) = ([&bytes[..start], &bytes[start + block..]].concat(), recipe.clone());
            shorter.pieces[index] = Piece::Repeat(rest.clone());
            if !rest.is_empty() && keeps(&shorter)? {
                (*recipe, bytes) = (shorter, rest);
            } else {
                start += block;
            }
            if start + block > bytes.len() {
                (block, start) = (block / 2, 0);
            }
        }
    }
    Ok(())
}

/// Lowers the count of `recipe` while it `keeps` what is wanted, by at most this many `tries` at doubling and as many at
/// bisection.
pub fn lower_count(
    recipe: &mut Recipe,
    tries: u32,
    mut keeps: impl FnMut(&Recipe) -> Result<bool>,
) -> Result<()> {
    if recipe.is_fixed() {
        return Ok(());
    }
    // An error may come and go as a product wraps, so bisection alone could stop at a far later count.
    let (mut too_few, most) = (0, recipe.count);
    for count in (1..most.ilog2().min(tries)).rev().map(|shift| most >> shift) {
        if keeps(&recipe.at(count))? {
            recipe.count = count;
            break;
        }
        too_few = count;
    }
    for _ in 0..tries {
        if recipe.count - too_few <= 1 {
            break;
        }
        let middle = too_few.midpoint(recipe.count);
        *(if keeps(&recipe.at(middle))? { &mut recipe.count } else { &mut too_few }) = middle;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_several_failing_stretches_is_found() {
        let mut recipe = Recipe { pieces: vec![Piece::Repeat(b"x".into())], count: 5_000_000 };
        lower_count(&mut recipe, 64, |recipe| Ok(((recipe.count * 4096) as i32) < 0)).unwrap();
        assert_eq!(recipe.count, 524_288);
    }

    #[test]
    fn only_the_pieces_that_matter_go_on_growing() {
        let pieces = [Piece::Repeat("a".into()), Piece::Once("-".into()), Piece::Repeat("b".into())];
        let mut recipe = Recipe { pieces: pieces.into(), count: 3 };
        pin(&mut recipe, |recipe| Ok(recipe.bytes().ends_with(b"bbb"))).unwrap();
        assert_eq!(recipe.pieces, [Piece::Once("a-".into()), Piece::Repeat("b".into())]);
    }

    #[test]
    fn a_repeat_keeps_only_the_bytes_that_count() {
        for (repeat, wanted) in [("a,b\n", ","), ("abc%d", "%"), ("<p>", "<p>"), ("xxxx", "x")] {
            let mut recipe = Recipe { pieces: vec![Piece::Repeat(repeat.into())], count: 1 };
            trim_repeats(&mut recipe, |recipe| Ok(String::from_utf8(recipe.bytes())?.contains(wanted)))
                .unwrap();
            assert_eq!(recipe.bytes(), wanted.as_bytes());
        }
    }

    #[test]
    fn only_the_needed_lines_and_repeats_are_left() {
        let before = [&b"head\n"[..], &b"spare line\n".repeat(200), b"start\n"].concat();
        let pieces = vec![Piece::Once(before), Piece::Repeat(b"x".into()), Piece::Once(vec![7; 900])];
        let mut recipe = Recipe { pieces, count: 1000 };
        let keeps = |recipe: &Recipe| {
            let text = String::from_utf8(recipe.bytes())?;
            let is_known =
                |line: &str| ["head", "spare line", "start"].contains(&line) || line.starts_with('x');
            Ok(text.starts_with("head\n")
                && text.contains("\nstart\nx")
                && text.lines().all(is_known)
                && recipe.count >= 321)
        };
        trim(&mut recipe, keeps).unwrap();
        lower_count(&mut recipe, 20, keeps).unwrap();
        assert!(
            keeps(&recipe).unwrap() && recipe.count == 321 && literal_len(&recipe) <= SHORT_ENOUGH,
            "{recipe}"
        );
    }
}
