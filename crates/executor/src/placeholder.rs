//! `@@`, which stands for the input's file among a program's arguments.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const STEM: &str = "input";

/// The parts of `word` before, between and after each `@@`.
pub fn pieces(word: &[u8]) -> Vec<&[u8]> {
    let (mut rest, mut pieces) = (word, Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"@@") {
        pieces.push(&rest[..at]);
        rest = &rest[at + 2..];
    }
    pieces.push(rest);
    pieces
}

/// Whether `word` has an `@@`.
pub fn names_input(word: &[u8]) -> bool {
    word.windows(2).any(|pair| pair == b"@@")
}

/// Whether `arguments` name the input, which is then not standard input.
pub fn is_in(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| names_input(word.as_bytes()))
}

/// The name for the input's file. It has any extension that follows every `@@`, as in `@@.wav`.
pub fn file_name(arguments: &[OsString]) -> String {
    let extension = |rest: &[u8]| {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        rest.iter().take_while(is_part).map(|&byte| char::from(byte)).collect::<String>()
    };
    let mut all =
        arguments.iter().flat_map(|word| pieces(word.as_bytes()).into_iter().skip(1)).map(extension);
    let common = all.next().filter(|first| first.starts_with('.') && all.all(|other| other == *first));
    format!("{STEM}{}", common.unwrap_or_default())
}

/// What `@@` stands for among `arguments`, if the input's file is at `path`. That leaves out an extension which they add.
pub fn meaning<'p>(arguments: &[OsString], path: &'p [u8]) -> &'p [u8] {
    path.strip_suffix(&file_name(arguments).as_bytes()[STEM.len()..]).unwrap_or(path)
}

/// `arguments` as they name `input`, whose last part must be their [`file_name`].
pub fn fill(arguments: &[OsString], input: &Path) -> Vec<OsString> {
    let stem = meaning(arguments, input.as_os_str().as_bytes());
    arguments.iter().map(|word| OsString::from_vec(pieces(word.as_bytes()).join(stem))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_has_the_extension_that_every_placeholder_has() {
        for (line, name, filled) in [
            ("-x", "input", "-x"),
            ("--in=@@ @@.out", "input", "--in=/t/input /t/input.out"),
            ("@@,1", "input", "/t/input,1"),
            ("@@.tar.gz[0] a@@.tar.gz", "input.tar.gz", "/t/input.tar.gz[0] a/t/input.tar.gz"),
        ] {
            let arguments = Vec::from_iter(line.split(' ').map(OsString::from));
            assert_eq!((is_in(&arguments), &*file_name(&arguments)), (line != "-x", name));
            assert_eq!(fill(&arguments, &Path::new("/t").join(name)).join(&OsString::from(" ")), filled);
        }
    }
}
