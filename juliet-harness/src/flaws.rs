//! Finding the statements that the suite's FLAW comments mark.

use std::ops::RangeInclusive;

/// A comment that starts with one of these marks where the bad value comes from, and not where it does harm.
const SOURCE_VERBS: [&str; 3] = ["Read ", "Set ", "Use "];

/// The statement after a FLAW comment.
#[derive(Debug, PartialEq)]
pub(crate) struct Mark {
    pub(crate) lines: RangeInclusive<u32>,
    pub(crate) is_source: bool,
}

/// The first byte at or after `at` that is neither blank nor in a comment.
fn code_from(text: &str, mut at: usize) -> usize {
    loop {
        at = text.len() - text[at..].trim_start().len();
        let end = if text[at..].starts_with("/*") {
            "*/"
        } else if text[at..].starts_with("//") {
            "\n"
        } else {
            return at;
        };
        at = text[at..].find(end).map_or(text.len(), |found| at + found + end.len());
    }
}

/// Where the first statement of `code` ends. A loop's header is no statement, so its end is that of the first in its body.
fn statement_end(code: &str) -> Option<usize> {
    let mut depth = 0;
    code.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == '}' || c == ';' && depth <= 0
    })
}

/// The marked statements of a source file.
pub(crate) fn marks(text: &str) -> Vec<Mark> {
    let line_of = |at: usize| 1 + text[..at].matches('\n').count() as u32;
    let mark = |(at, label): (usize, &str)| {
        let before = text[..at].trim_end_matches("POTENTIAL ").trim_end();
        let comment = (before.ends_with("/*") || before.ends_with("//")).then(|| before.len() - 2)?;
        let start = code_from(text, comment);
        let end = start + statement_end(&text[start..])?;
        let is_source =
            SOURCE_VERBS.iter().any(|verb| text[at + label.len()..].trim_start().starts_with(verb));
        Some(Mark { lines: line_of(start)..=line_of(end), is_source })
    };
    text.match_indices("FLAW:").filter_map(mark).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_covers_the_next_statement_alone() {
        let text = "/* POTENTIAL FLAW: Read data */\nscan(&n);\n/* FLAW: may\n * wrap; badly */\n\n// Yes.\nm = n\n  + 1;\nshow(m + 1);\n\
                    /* INCIDENTAL FLAW: no */ x;\n/* FLAW: at the end */";
        let expected = [Mark { lines: 2..=2, is_source: true }, Mark { lines: 7..=8, is_source: false }];
        assert_eq!(marks(text), expected);
        assert_eq!(marks(&text.replace('\n', "\r\n")), expected);
    }

    #[test]
    fn a_mark_before_a_loop_reaches_into_its_body() {
        let text = "/* FLAW: too far */\nfor (i = 0; i < len(s); i++)\n{\n  a[i] = s[i];\n}\nshow(a[0]);";
        assert_eq!(marks(text), [Mark { lines: 2..=4, is_source: false }]);
    }

    #[test]
    fn the_marks_of_any_text_lie_within_it() {
        let (pieces, mut count) =
            (["/*", "*/", "//", "FLAW:", "POTENTIAL ", " Read ", ";", "}", "\n", "\r\n", "é", " "], 0);
        for seed in 0..20_000 {
            let piece = |at: u8| pieces[twox_hash::XxHash64::oneshot(seed, &[at]) as usize % pieces.len()];
            let text: String = (0..16).map(piece).collect();
            for Mark { lines, .. } in marks(&text) {
                assert!(
                    1 <= *lines.start() && !lines.is_empty() && *lines.end() as usize <= text.lines().count(),
                    "{text}"
                );
                count += 1;
            }
        }
        assert!(count > 100, "{count}");
    }
}
