//! Finding the options of a command line, with no knowledge of its grammar. A *phrase* is an option with its values.

use std::ops::Range;

use brink_campaign::words::Word;
use brink_executor::placeholder::names_input;

/// The most words in a phrase.
const LONGEST: usize = 4;
/// The longest name that is taken for an option in a program's messages.
const LONGEST_NAME: usize = 32;

/// Whether `word` looks like an option. A negative number does not.
pub(crate) fn is_option(word: &[u8]) -> bool {
    matches!(word, [b'-' | b'+', second, ..] if !second.is_ascii_digit() && *second != b'.')
}

/// Whether `word` is a value, or an option with one joined to it.
pub(crate) fn has_value(word: &[u8]) -> bool {
    !is_option(word) || word.iter().any(|&byte| byte == b'=' || byte.is_ascii_digit())
}

/// The phrases among `words`. The word that names the input is in none.
pub(crate) fn of(words: &[Word]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    let groups =
        words.chunk_by(|before, word| !is_option(word) && !names_input(word) && !names_input(before));
    groups.flat_map(|group| group.chunks(LONGEST)).filter_map(move |phrase| {
        end += phrase.len();
        (!names_input(&phrase[0])).then(|| end - phrase.len()..end)
    })
}

/// The indices at which a program may expect an option: first, after a subcommand, before the input, and last.
pub(crate) fn places(words: &[Word]) -> Vec<usize> {
    let input = words.iter().position(|word| names_input(word)).unwrap_or(words.len());
    let has_subcommand = input > 0 && !is_option(&words[0]);
    let mut places = vec![0, has_subcommand.into(), input, words.len()];
    places.dedup();
    places
}

/// The options that a program's `texts` mention, as its usage does. One that is followed by `=` keeps that.
pub(crate) fn mentioned_in(texts: &[u8]) -> impl Iterator<Item = &[u8]> {
    let tokens = texts.split(|byte| b"\0 \t\n[|,('`".contains(byte)).filter(|token| token.starts_with(b"-"));
    tokens.filter_map(|token| {
        let len =
            token.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)).count();
        let is_name = token[..len].iter().find(|&&byte| byte != b'-').is_some_and(u8::is_ascii_alphabetic);
        let is_text = token.iter().all(u8::is_ascii_graphic);
        (is_name && is_text && len <= LONGEST_NAME)
            .then(|| &token[..len + usize::from(token.get(len) == Some(&b'='))])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_takes_the_values_after_it_but_never_the_input() {
        let words = Vec::from_iter("crop -q -w 3 -7 @@ out".split(' ').map(Word::from));
        assert_eq!(Vec::from_iter(of(&words)), [0..1, 1..2, 2..5, 6..7]);
        assert_eq!(places(&words), [0, 1, 5, 7]);
    }

    #[test]
    fn a_usage_gives_its_options() {
        let usage = b"usage: a [-v|--size=N] x-y - -5\0  -scale M/N\n-\xff\0";
        assert_eq!(Vec::from_iter(mentioned_in(usage)), [&b"-v"[..], b"--size=", b"-scale"]);
    }
}
