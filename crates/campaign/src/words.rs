//! The words of a command line and the variables that an input chooses, and their form in a file.

use anyhow::{Context, Result, ensure};
use brink_protocol::shared::{MAX_WORD_LEN, MAX_WORDS};

/// A word of a command line, or a variable as `NAME=value`.
pub type Word = Vec<u8>;

/// In a joined input this byte ends each word, so no word may have it.
pub const WORD_END: u8 = 0x1f;
/// The same for the byte that ends each list of words.
pub const LIST_END: u8 = 0x1e;

/// Whether an input may set the variable `name`. Those of the loader, the allocator, the sanitizers and Brink would
/// change how a run is made, and not what the program does.
pub fn may_set(name: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 6] = [b"LD_", b"__BRINK", b"GLIBC_", b"MALLOC_", b"GCONV_", b"LLVM_PROFILE"];
    let is_sanitizers = name.windows(4).any(|part| part == b"SAN_");
    !name.is_empty() && name != b"TMPDIR" && !is_sanitizers && !PREFIXES.iter().any(|it| name.starts_with(it))
}

/// The name and the value of `variable`, if it has both.
pub fn name_and_value(variable: &[u8]) -> Option<(&[u8], &[u8])> {
    variable.iter().position(|&byte| byte == b'=').map(|at| (&variable[..at], &variable[at + 1..]))
}

/// Refuses words that an input cannot hold.
pub fn check(words: &[Word]) -> Result<()> {
    ensure!(words.len() <= MAX_WORDS, "there are more than {MAX_WORDS} words; leave some out");
    for (word, number) in words.iter().zip(1..) {
        ensure!(word.len() <= MAX_WORD_LEN, "word {number} has more than {MAX_WORD_LEN} bytes; shorten it");
        let is_text =
            str::from_utf8(word).is_ok() && !word.iter().any(|it| [0, WORD_END, LIST_END].contains(it));
        ensure!(is_text, "word {number} is not UTF-8, or has the byte 0x00, 0x1e or 0x1f; change it");
    }
    Ok(())
}

/// The contents of a part that has these `words`. A zero byte ends each.
pub fn pack(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    words.into_iter().fold(Vec::new(), |mut contents, word| {
        contents.extend(word.as_ref().iter().chain(&[0]));
        contents
    })
}

/// The reverse of [`pack`].
pub fn unpack(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    contents.split_inclusive(|&byte| byte == 0).map(|word| &word[..word.len() - 1])
}

/// The words of `contents` on one line, as a shell would read them.
pub(crate) fn text(contents: &[u8]) -> String {
    String::from_utf8_lossy(&shlex::bytes::try_join(unpack(contents)).unwrap_or_default()).into_owned() + "\n"
}

/// The reverse of [`text`].
pub(crate) fn parse(text: &str) -> Result<Vec<Word>> {
    // Brink ends its own files with a bare line feed. In any other file a carriage return belongs to a line's ending.
    let is_ending = !text.ends_with('\n') || text.ends_with("\r\n");
    let text = if is_ending { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() };
    let words = shlex::bytes::split(text.as_bytes());
    let words = words.context("a quote is not closed; write the words as for a shell")?;
    check(&words).map(|()| words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_words_come_back_from_their_file() {
        let words = ["", "@@", "a b", "it's", "#", "\\", "$HOME", "line\r\n", "é\x01", "\r"].map(Word::from);
        assert_eq!(parse(&text(&pack(&words))).unwrap(), words);
        for saved in ["-w\r\n3\r\n", "-w\r3\r", "-w\r\n3"] {
            assert_eq!(parse(saved).unwrap(), ["-w", "3"].map(Word::from));
        }
        assert!(parse("'open").unwrap_err().to_string().contains("quote"));
    }

    #[test]
    fn variables_that_steer_the_run_itself_are_never_set() {
        let names = ["LD_PRELOAD", "ASAN_OPTIONS", "DFSAN_OPTIONS", "__BRINK_ATTACH", "", "COLUMNS", "OLD_X"];
        assert_eq!(
            names.map(|name| may_set(name.as_bytes())),
            [false, false, false, false, false, true, true]
        );
    }
}
