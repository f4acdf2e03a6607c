//! Reading the dictionaries of AFL and libFuzzer.
//!
//! A file has a token on each line, as `"value"`, `name="value"` or `name@level="value"`. A folder has one in each
//! file. A malformed line is an error, as in libFuzzer, where AFL would pass over it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashSet;

/// The most bytes in a dictionary's file.
const MAX_FILE: usize = 16 << 20;
/// The most bytes in a token.
const MAX_TOKEN: usize = 1024;
/// The most tokens in a dictionary.
const MAX_TOKENS: usize = 1 << 16;

/// The tokens of the dictionary `path`, in its order and each once. None is empty, and there is at least one.
///
/// As in AFL, a token with a level counts only if `path` is `FILE@LEVEL` with that level or a higher one.
pub fn read(path: &Path) -> Result<Vec<Vec<u8>>> {
    let (path, level) = split_level(path);
    let shown = path.display();
    let mut tokens = if path.is_dir() {
        ensure!(level.is_none(), "the dictionary {shown} is a folder, which has no levels; leave out the @");
        read_folder(path)?
    } else {
        let text = read_up_to(path, MAX_FILE)?;
        ensure!(
            text.len() <= MAX_FILE,
            "the dictionary {shown} is over the limit of {} MiB; keep only the tokens that matter",
            MAX_FILE >> 20
        );
        parse(&text, level.unwrap_or(0)).map_err(|(line, error)| anyhow!("{shown}:{line}: {error}"))?
    };
    let mut seen = FxHashSet::default();
    tokens.retain(|token| !token.is_empty() && seen.insert(token.clone()));
    ensure!(
        !tokens.is_empty(),
        "the dictionary {shown} holds no token; add lines such as name=\"value\", \
         or name it as FILE@LEVEL if all its tokens have levels"
    );
    Ok(tokens)
}

/// Takes `FILE@LEVEL` apart, unless a file has that very name.
fn split_level(path: &Path) -> (&Path, Option<u64>) {
    let bytes = path.as_os_str().as_bytes();
    let split = bytes.iter().rposition(|&byte| byte == b'@').filter(|_| !path.exists()).and_then(|at| {
        let level = str::from_utf8(&bytes[at + 1..]).ok()?.parse().ok()?;
        Some((Path::new(OsStr::from_bytes(&bytes[..at])), Some(level)))
    });
    split.unwrap_or((path, None))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read the dictionary {}; give -x a file or folder that you may read", path.display())
}

/// The start of a file: one byte more than `limit` if it is longer.
fn read_up_to(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| cannot_read(path))?;
    Ok(bytes)
}

/// The contents of the files in `folder` that are not hidden, by name.
fn read_folder(folder: &Path) -> Result<Vec<Vec<u8>>> {
    let list = |entries: fs::ReadDir| {
        entries.take(MAX_TOKENS + 1).map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()
    };
    let mut paths = fs::read_dir(folder).and_then(list).with_context(|| cannot_read(folder))?;
    ensure!(
        paths.len() <= MAX_TOKENS,
        "the dictionary {} has over {MAX_TOKENS} files; keep only the tokens that matter",
        folder.display()
    );
    paths.retain(|path| path.is_file() && !path.file_name().unwrap_or_default().as_bytes().starts_with(b"."));
    paths.sort();
    let read = |path: &Path| {
        let token = read_up_to(path, MAX_TOKEN)?;
        ensure!(
            token.len() <= MAX_TOKEN,
            "{} is over the limit of {MAX_TOKEN} bytes, and each file in a dictionary's folder is one token; \
             remove it, or give -x that file if it is a list of tokens",
            path.display()
        );
        Ok(token)
    };
    paths.iter().map(|path| read(path)).collect()
}

/// The tokens of `text` up to `level`, or the number of the first bad line with what is wrong there.
fn parse(text: &[u8], level: u64) -> Result<Vec<Vec<u8>>, (usize, anyhow::Error)> {
    if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
        return Err((1, anyhow!("the dictionary is in UTF-16; save it as UTF-8")));
    }
    if text.starts_with(b"\x1f\x8b") {
        return Err((1, anyhow!("the dictionary is compressed; unpack it with gunzip")));
    }
    let lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).split(|&byte| byte == b'\n');
    let mut tokens = Vec::new();
    for (line, number) in lines.map(<[u8]>::trim_ascii).zip(1..) {
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        let (own_level, token) = entry(line).map_err(|error| (number, error))?;
        tokens.extend((own_level <= level).then_some(token));
        if tokens.len() > MAX_TOKENS {
            return Err((number, anyhow!("there are over {MAX_TOKENS} tokens; keep only those that matter")));
        }
    }
    Ok(tokens)
}

/// The level and the token of a line. The value runs from the first quote to the last, so others need no escape.
fn entry(line: &[u8]) -> Result<(u64, Vec<u8>)> {
    let Some(open) = line.iter().position(|&byte| byte == b'"') else {
        bail!("the token is not in double quotes; write \"value\" or name=\"value\"")
    };
    let value = match &line[open + 1..] {
        [value @ .., b'"'] => value,
        rest if rest.contains(&b'"') => {
            bail!("text follows the closing quote; give each token and each comment a line of its own")
        }
        _ => bail!("the closing quote is missing; end the line with \", and write a line break as \\x0a"),
    };
    let digits = line[..open].iter().skip_while(|&&byte| byte != b'@').skip(1);
    let level = digits
        .map_while(|&byte| char::from(byte).to_digit(10))
        .fold(0_u64, |level, digit| level.saturating_mul(10).saturating_add(digit.into()));
    Ok((level, unescape(value)?))
}

fn unescape(mut value: &[u8]) -> Result<Vec<u8>> {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|digit| digit as u8);
    let mut token = Vec::new();
    loop {
        let (byte, rest) = match value {
            [] => return Ok(token),
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] => (*byte, rest),
            // Neither fuzzer knows these three, but published dictionaries have them.
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', b'x', high, low, rest @ ..] if let Some((high, low)) = hex(*high).zip(hex(*low)) => {
                (high << 4 | low, rest)
            }
            [b'\\', b'x', ..] => bail!("\\x lacks its two hexadecimal digits; write a byte as in \\x0a"),
            [b'\\'] => bail!("a backslash escapes the closing quote; write a backslash as \\\\"),
            [b'\\', other, ..] => {
                bail!(
                    "\\{} is no escape; write a backslash as \\\\, and any byte as in \\x0a",
                    other.escape_ascii()
                )
            }
            [byte @ (..b'\t' | 0x0e..b' ' | b'\r' | 0x7f), ..] => {
                bail!("the token holds a control character; write it as \\x{byte:02x}")
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        ensure!(
            token.len() < MAX_TOKEN,
            "the token is over the limit of {MAX_TOKEN} bytes; make it a seed instead"
        );
        token.push(byte);
        value = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use brink_solver::Random;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A folder that is removed afterwards.
    struct Scratch(PathBuf);

    impl Scratch {
        fn new(test: &str) -> Scratch {
            let folder = std::env::temp_dir().join(format!("brink é@1 {test} {}", std::process::id()));
            fs::create_dir_all(&folder).unwrap();
            Scratch(folder)
        }

        fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
            fs::write(self.0.join(name), contents).unwrap();
            self.0.join(name)
        }
    }

    impl Drop for Scratch {
        fn drop(&mut self) {
            fs::remove_dir_all(&self.0).ok();
        }
    }

    fn error(path: &Path) -> String {
        format!("{:#}", read(path).unwrap_err())
    }

    #[test]
    fn each_form_of_line_is_read_whatever_the_line_ends() {
        let text = r##"# a "comment"
            "bare"
            kw1="\x00\xfFg"

            with-dash.and space = "a\\b\"c"
            auto[3]=""inner" # quotes"
            "é\r\n\t"
            empty=""
            again="bare""##;
        let expected: [&[u8]; 5] =
            [b"bare", b"\0\xffg", b"a\\b\"c", b"\"inner\" # quotes", "é\r\n\t".as_bytes()];
        let scratch = Scratch::new("forms");
        for text in [text.to_owned(), format!("\u{feff}{}\r\n\r\n", text.replace('\n', " \t\r\n"))] {
            assert_eq!(read(&scratch.write("a b.dict", text)).unwrap(), expected);
        }
    }

    #[test]
    fn a_level_after_the_name_admits_more_tokens() {
        let scratch = Scratch::new("levels");
        scratch.write("d", "a=\"a@9\"\nb@1=\"b\"\nc@10 = \"c\"\nd@99999999999999999999999=\"d\"");
        let count = |name| read(&scratch.0.join(name)).unwrap().len();
        assert_eq!(["d", "d@0", "d@1", "d@9", "d@10"].map(count), [1, 1, 2, 2, 3]);
        assert_eq!(read(&scratch.write("d@1", "\"own\"")).unwrap(), [b"own"]);
        assert!(error(&scratch.write("high", "a@1=\"a\"")).contains("FILE@LEVEL"));
    }

    #[test]
    fn a_folder_has_a_token_in_each_file() {
        let scratch = Scratch::new("folder");
        for (name, token) in [("b", "\"two\"\n"), ("a", "\0one"), ("empty", ""), (".hidden", "no")] {
            scratch.write(name, token);
        }
        fs::create_dir(scratch.0.join("inner")).unwrap();
        assert_eq!(read(&scratch.0).unwrap(), [&b"\0one"[..], b"\"two\"\n"]);
        assert!(error(&scratch.0.join("inner@1")).contains("no levels"));
        assert!(error(&scratch.0.join("inner")).contains("no token"));
        scratch.write("long", [0; MAX_TOKEN + 1]);
        assert!(error(&scratch.0).contains("long is over the limit"));
    }

    #[test]
    fn an_error_names_file_line_cause_and_remedy() {
        let scratch = Scratch::new("errors");
        let long = format!("\"{}\"", "a".repeat(MAX_TOKEN + 1));
        for (line, cause, remedy) in [
            ("word", "not in double quotes", "name=\"value\""),
            ("\"", "closing quote is missing", "end the line"),
            ("\"a\" # why", "follows the closing quote", "line of its own"),
            (r#""\q""#, r"\q is no escape", r"\\"),
            (r#""\x4""#, "two hexadecimal digits", r"\x0a"),
            (r#""a\""#, "escapes the closing quote", r"\\"),
            ("\"\x1b\"", "control character", r"\x1b"),
            (&long, "1024 bytes", "seed"),
        ] {
            let said = error(&scratch.write("bad", format!("\"good\"\r\n\r\n{line}\r\n")));
            assert!(said.contains("/bad:3: ") && said.contains(cause) && said.contains(remedy), "{said}");
        }
        assert!(error(&scratch.write("wide", b"\xff\xfe\"\0a\0\"\0")).contains("UTF-8"));
        assert!(error(&scratch.write("packed", b"\x1f\x8b\x08\0")).contains("gunzip"));
        assert!(error(&scratch.write("many", "\"a\"\n".repeat(MAX_TOKENS + 1))).contains("many:65537: "));
        assert!(error(&scratch.0.join("absent")).contains("give -x"));
        assert!(error(Path::new("/dev/zero")).contains("16 MiB"));
    }

    #[test]
    fn any_token_survives_writing_and_any_damage_is_read_or_refused() {
        let mut rng = Random::seed_from_u64(1);
        for _ in 0..5000 {
            let token: Vec<u8> = (0..rng.random_range(1..12)).map(|_| rng.random()).collect();
            let escaped = token.iter().map(|&byte| match byte {
                b'\'' => "'".to_owned(),
                byte => byte.escape_ascii().to_string(),
            });
            let mut text = format!("# first\nname@0=\"{}\"\n", String::from_iter(escaped)).into_bytes();
            assert_eq!(parse(&text, 0).unwrap(), [token]);

            for _ in 0..rng.random_range(1..4) {
                let at = rng.random_range(0..text.len());
                text[at] = [b'"', b'\\', b'x', b'@', b'\n', rng.random()][rng.random_range(0..6)];
            }
            let lines = text.split(|&byte| byte == b'\n').count();
            match parse(&text, 0) {
                Ok(tokens) => assert!(tokens.len() <= lines && tokens.concat().len() < text.len()),
                Err((line, error)) => {
                    assert!((1..=lines).contains(&line) && error.to_string().contains("; "))
                }
            }
        }
    }
}
