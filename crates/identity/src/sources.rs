//! Today's source files, and the text at a place in them.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use brink_campaign::{Context, Finding};

use crate::identity::Text;

/// A stored line has at most this many characters.
const LONGEST_LINE: usize = 400;
/// A context has this many bytes on each side.
pub(crate) const REACH: usize = 64;
/// A larger file is not read.
const LARGEST_FILE: u64 = 64 << 20;

/// `line` without its blanks.
pub(crate) fn squeezed(line: &str) -> String {
    line.split_whitespace().collect()
}

/// `text` with a blank in place of each byte of a comment.
fn without_comments(text: &[u8]) -> Vec<u8> {
    let (mut code, mut at) = (text.to_vec(), 0);
    let find = |from: usize, end: &[u8]| {
        let found = text[from..].windows(end.len()).position(|window| window == end);
        found.map_or(text.len(), |offset| from + offset + end.len())
    };
    while at < text.len() {
        at = match text[at..] {
            [b'/', second @ (b'/' | b'*'), ..] => {
                let end = find(at + 2, if second == b'/' { b"\n" } else { b"*/" });
                code[at..end].fill(b' ');
                end
            }
            // A literal ends with its line at the latest, so the apostrophe of `1'000` does no harm beyond it.
            [quote @ (b'"' | b'\''), ..] => {
                let mut end = at + 1;
                while text.get(end).is_some_and(|&byte| byte != quote && byte != b'\n') {
                    end += if text[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            _ => at + 1,
        };
    }
    code
}

/// One source file. It is empty if it cannot be read.
pub(crate) struct Source {
    text: Vec<u8>,
    /// The same with its comments blanked.
    code: Vec<u8>,
    /// The bytes of each line, by the number that the compiler gives it.
    lines: HashMap<u32, Range<usize>>,
}

/// The number that the directive on `line` gives the next line, if it is a `#line` that names no other file.
fn renumbering(line: &[u8]) -> Option<u32> {
    let rest = line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start().strip_prefix(b"line")?;
    str::from_utf8(rest).ok()?.trim().parse().ok()
}

impl Source {
    pub(crate) fn new(mut text: Vec<u8>) -> Source {
        // The compiler takes a lone carriage return for a line break.
        for at in 0..text.len() {
            if text[at] == b'\r' && text.get(at + 1) != Some(&b'\n') {
                text[at] = b'\n';
            }
        }
        let (mut lines, mut number, mut start) = (HashMap::new(), 1u32, 0);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            lines.insert(number, start..start + line.len());
            (number, start) = (renumbering(line).unwrap_or(number.saturating_add(1)), start + line.len());
        }
        Source { code: without_comments(&text), text, lines }
    }

    fn span(&self, line: u32) -> Option<Range<usize>> {
        self.lines.get(&line).cloned()
    }

    /// The text of a line, as a finding stores it.
    pub(crate) fn line(&self, line: u32) -> Option<String> {
        Some(
            String::from_utf8_lossy(&self.text[self.span(line)?]).trim().chars().take(LONGEST_LINE).collect(),
        )
    }

    /// The code around a column.
    pub(crate) fn context(&self, line: u32, column: u32) -> Option<Context> {
        let span = self.span(line)?;
        let (before, after) =
            self.code.split_at(span.end.min(span.start + column.saturating_sub(1) as usize));
        let is_code = |byte: &&u8| !byte.is_ascii_whitespace();
        let shown = |&byte: &u8| if byte.is_ascii_graphic() { char::from(byte) } else { '?' };
        let backwards = String::from_iter(before.iter().rev().filter(is_code).take(REACH).map(shown));
        let after = after.iter().filter(is_code).take(REACH).map(shown).collect();
        Some(Context { before: backwards.chars().rev().collect(), after })
    }

    /// The text at a place, as it is compared.
    pub(crate) fn text(&self, line: u32, column: u32) -> Text {
        Text { code: self.line(line).as_deref().map(squeezed), context: self.context(line, column) }
    }

    /// The identifiers on a line, outside comments, each with its column.
    pub(crate) fn words(&self, line: u32) -> impl Iterator<Item = (u32, &str)> {
        let (code, mut next) = (&self.code[self.span(line).unwrap_or_default()], 1);
        code.split(|&byte| byte != b'_' && !byte.is_ascii_alphanumeric()).filter_map(move |word| {
            let column = next;
            next += word.len() as u32 + 1;
            Some((column, str::from_utf8(word).ok().filter(|word| !word.is_empty())?))
        })
    }
}

/// The source files that have been read, by path.
#[derive(Default)]
pub struct Sources(pub(crate) HashMap<String, Source>);

impl Sources {
    pub(crate) fn get(&mut self, path: &str) -> &Source {
        if !self.0.contains_key(path) {
            let is_fit = fs::metadata(path).is_ok_and(|data| data.is_file() && data.len() <= LARGEST_FILE);
            let text = if is_fit { fs::read(path).unwrap_or_default() } else { Vec::new() };
            self.0.insert(path.into(), Source::new(text));
        }
        &self.0[path]
    }

    /// The text of a line of the file at `path`, if that can be read.
    pub fn line(&mut self, path: &str, line: u32) -> Option<String> {
        self.get(path).line(line)
    }

    /// `error` of today's build, with its line and its context.
    pub fn quote(&mut self, error: Finding) -> Finding {
        let (source, line) = (self.get(&error.place.path), error.place.line);
        Finding { source: source.line(line), context: source.context(line, error.place.column), ..error }
    }
}
