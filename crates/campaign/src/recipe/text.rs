//! A recipe as a text file, and in words.
//!
//! ```text
//! brink recipe 1
//! count 65536
//! once "BK"
//! number u32le 5 +2
//! repeat "a\n"
//! ```

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::{LARGEST, Notation, Number, Piece, Recipe};

/// What every recipe starts with, before the number of its format.
const MARK: &str = "brink recipe ";
const FORMAT: &str = "1";
/// In words, a longer piece is shown by its two ends.
const LONGEST_SHOWN: usize = 60;

fn parse_bytes(text: &str) -> Result<Vec<u8>> {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let (mut rest, mut bytes) = (inner.context("its bytes must stand between double quotes")?, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (byte, len) = match *escape.as_bytes() {
            [b'n', ..] => (b'\n', 1),
            [b'r', ..] => (b'\r', 1),
            [b't', ..] => (b'\t', 1),
            [itself @ (b'\\' | b'"' | b'\''), ..] => (itself, 1),
            [b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (u8::from_str_radix(&escape[1..3], 16)?, 3)
            }
            _ => bail!(r"`\{escape:.3}` is no escape; use \n, \r, \t, \\ or \xNN"),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = &escape[len..];
    }
    Ok([&bytes, rest.as_bytes()].concat())
}

fn parse_count(text: &str) -> Result<u64> {
    text.replace([',', '_'], "").parse().map_err(|_| anyhow!("`{text:.40}` is no whole number"))
}

fn parse_number(text: &str) -> Result<Number> {
    let [name, first, step] = Vec::from_iter(text.split_whitespace())[..] else {
        bail!("write a notation, the first value and the step, as in `number u32le 5 +2`")
    };
    let (_, notation) =
        Notation::NAMED.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).with_context(
            || format!("`{name:.40}` is none of {}", Notation::NAMED.map(|(name, _)| name).join(", ")),
        )?;
    let number = Number { notation, first: parse_count(first)?, step: parse_count(step)? };
    ensure!(number.first <= notation.most(), "{first} does not fit in {name}; use a wider notation");
    Ok(number)
}

/// `bytes` between quotes, in ASCII. The quotes are the first and last of their line, so those within need no escape.
fn quoted(bytes: &[u8]) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'\'' => char::from(byte).to_string(),
        _ => byte.escape_ascii().to_string(),
    };
    format!("\"{}\"", String::from_iter(bytes.iter().copied().map(escaped)))
}

/// `number` with a comma after each three digits.
fn grouped(number: u64) -> String {
    let digits = number.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

impl Recipe {
    /// The recipe whose text is `bytes`, or `None` if they are an input themselves.
    pub fn parse(bytes: &[u8]) -> Result<Option<Recipe>> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
        let has_mark =
            bytes.get(..MARK.len()).is_some_and(|start| start.eq_ignore_ascii_case(MARK.as_bytes()));
        if !has_mark || !bytes.get(MARK.len()).is_some_and(u8::is_ascii_digit) {
            return Ok(None);
        }
        let text = bytes[MARK.len()..].to_str().context(r"it is not UTF-8; write each other byte as \xNN")?;
        let (mut lines, mut recipe) = (
            text.lines().flat_map(|line| line.split('\r')).map(str::trim),
            Recipe { pieces: Vec::new(), count: 1 },
        );
        ensure!(lines.next() == Some(FORMAT), "its first line is not `{MARK}{FORMAT}`; use a newer Brink");
        for (line, number) in lines.zip(2..).filter(|(line, _)| !line.is_empty()) {
            recipe.parse_line(line).with_context(|| format!("line {number} is wrong"))?;
        }
        let most = recipe.most_count(LARGEST);
        ensure!(
            (1..=most).contains(&recipe.count),
            "its count must be from 1 to {most}, for its numbers to fit and its input to stay within 1 TiB"
        );
        Ok(Some(recipe))
    }

    fn parse_line(&mut self, line: &str) -> Result<()> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match (&*word.to_lowercase(), rest.trim()) {
            ("count", _) if self.count != 1 => {
                bail!("a recipe has one count, for all its repeats; remove this one")
            }
            ("repeat", "\"\"") => bail!("a repeat needs at least one byte"),
            ("count", rest) => self.count = parse_count(rest)?,
            ("once", rest) => self.pieces.push(Piece::Once(parse_bytes(rest)?)),
            ("repeat", rest) => self.pieces.push(Piece::Repeat(parse_bytes(rest)?)),
            ("number", rest) => self.pieces.push(Piece::Number(parse_number(rest)?)),
            _ => bail!("start it with count, once, repeat or number"),
        }
        Ok(())
    }

    /// The reverse of [`parse`](Self::parse).
    pub fn text(&self) -> Vec<u8> {
        let line = |piece: &Piece| match piece {
            Piece::Once(bytes) => format!("once {}\n", quoted(bytes)),
            Piece::Repeat(bytes) => format!("repeat {}\n", quoted(bytes)),
            Piece::Number(Number { notation, first, step }) => {
                format!("number {} {first} +{step}\n", notation.name())
            }
        };
        let count = if self.is_fixed() { String::new() } else { format!("count {}\n", self.count) };
        format!("{MARK}{FORMAT}\n{count}{}", String::from_iter(self.pieces.iter().map(line))).into()
    }
}

/// The recipe in words, as in `"[" + "0," × 65,536 + "0]"`.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brief = |bytes: &[u8]| match bytes.len().checked_sub(LONGEST_SHOWN + 1) {
            None => format!("\"{}\"", bytes.escape_ascii()),
            Some(_) => {
                let (start, end) = (&bytes[..LONGEST_SHOWN / 3], &bytes[bytes.len() - LONGEST_SHOWN / 3..]);
                format!(
                    "\"{}…{}\" ({} bytes)",
                    start.escape_ascii(),
                    end.escape_ascii(),
                    grouped(bytes.len() as u64)
                )
            }
        };
        let words = |piece: &Piece| match piece {
            Piece::Once(bytes) => brief(bytes),
            Piece::Repeat(bytes) => format!("{} × {}", brief(bytes), grouped(self.count)),
            Piece::Number(number) => {
                format!("{} as {}", grouped(number.at(self.count)), number.notation.name())
            }
        };
        f.write_str(&Vec::from_iter(self.pieces.iter().map(words)).join(" + "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Recipe {
        let number = Piece::Number(Number { notation: Notation::LittleEndian(4), first: 5, step: 2 });
        Recipe {
            pieces: vec![Piece::Once(b"\"".into()), number, Piece::Repeat(b"a\t".into())],
            count: 715_827,
        }
    }

    #[test]
    fn any_bytes_come_back_from_the_text() {
        let pieces = vec![Piece::Once((0..=255).collect()), Piece::Repeat(br#" "\x41\n\" "#.into())];
        for recipe in [sample(), Recipe { pieces, count: 3 }, Recipe::fixed(b"")] {
            assert_eq!(Recipe::parse(&recipe.text()).unwrap(), Some(recipe));
        }
        assert_eq!(Recipe::parse(b"Brink recipe book").unwrap(), None);
    }

    #[test]
    fn a_recipe_reads_the_same_however_it_was_saved() {
        let typed = "\u{feff}\r\nBrink Recipe 1\r\n\r\n COUNT 715,827\r\nonce\t\"\"\" \r\nnumber U32LE 5 2\r\nrepeat \"a\\t\"";
        assert_eq!(Recipe::parse(typed.as_bytes()).unwrap(), Some(sample()));
    }

    #[test]
    fn a_wrong_recipe_is_refused_with_its_cause() {
        for (text, cause) in [
            ("2\n", "use a newer Brink"),
            ("1\n\nrepeat a", "line 3 is wrong: its bytes must stand"),
            ("1\ncount 0\nrepeat \"a\"", "from 1 to 1099511627776"),
            ("1\ncount 300\nnumber u8 1 +1", "from 1 to 255"),
            ("1\nnumber u16be 70000 +0", "70000 does not fit in u16be"),
            ("1\ncount 2\ncount 3", "line 3 is wrong: a recipe has one count"),
            ("1\nrepeat \"\"", "at least one byte"),
            ("1\nonce \"\\x4\"", "`\\x4` is no escape"),
            ("1\nonce \"\\x+f\"", "is no escape"),
            ("1\nnumber u24 1 +1", "none of decimal"),
        ] {
            let error = Recipe::parse(format!("{MARK}{text}").as_bytes()).unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }

    #[test]
    fn the_words_give_each_piece() {
        assert_eq!(sample().to_string(), r#""\"" + 1,431,657 as u32le + "a\t" × 715,827"#);
    }
}
