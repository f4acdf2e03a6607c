//! The names of files and functions, less what an edit or another checkout changes.

use std::path::Path;

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Whether two builds may mean one file by these names. An absolute name holds the checkout's folder, which may have
/// changed, and a relative one depends on the compiler's.
pub(crate) fn is_same_file(a: &str, b: &str) -> bool {
    file_name(a) == file_name(b)
        && (a.starts_with('/')
            || b.starts_with('/')
            || Path::new(a).ends_with(b)
            || Path::new(b).ends_with(a))
}

/// What follows the name of a function in that of a lambda inside it.
const LAMBDA_MARKS: [&str; 3] = ["::{lambda", "::$_", "::'lambda"];

pub(crate) fn is_lambda(function: &str) -> bool {
    LAMBDA_MARKS.iter().any(|mark| function.contains(mark))
}

/// A function's name without return type, parameters and template arguments. A lambda has the name of the function
/// that holds it: `Image::area<int>(int)::{lambda()#1}::operator()` becomes `Image::area`.
pub fn plain_name(function: &str) -> String {
    let (mut plain, mut depth) = (String::new(), 0u32);
    for c in function.chars() {
        match c {
            '<' | '(' if depth > 0 || !plain.ends_with("operator") => depth += 1,
            '>' | ')' if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    let end = LAMBDA_MARKS.iter().filter_map(|mark| plain.find(mark)).min();
    let outer = plain[..end.unwrap_or(plain.len())].trim_end_matches(" const");
    let start = outer[..outer.find("operator").unwrap_or(outer.len())].rfind(' ').map_or(0, |at| at + 1);
    outer[start..].trim_start_matches("::").to_owned()
}
