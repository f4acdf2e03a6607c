//! Reading the dictionaries of AFL and libFuzzer.
//!
//! A file has a token on each line, as `"value"`, `name="value"` or `name@level="value"`. A folder has one in each
//! file. A malformed line is an error, as in libFuzzer, where AFL would pass over it.

#[cfg(test)]
mod tests;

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
        if line.contains(&b'\r') {
            return Err((
                number,
                anyhow!("a carriage return stands within the line; end lines with LF or CRLF"),
            ));
        }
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
            [byte @ (..b'\t' | 0x0e..b' ' | 0x7f), ..] => {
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
