//! The forms in which results are shown. Each function writes one; none runs anything.

#![forbid(unsafe_code)]

pub mod chart;
mod command;
mod differences;
mod guards;
mod html;
mod input;
mod json;
mod page;
mod reach;
mod sarif;
mod scope;
mod sites;
mod source;
mod taint;
#[cfg(test)]
mod tests;
mod text;
mod witness;
mod wording;

pub use differences::{differences_json, differences_plot, differences_text};
pub use guards::{guards_json, guards_text};
pub use html::html;
pub use json::json;
pub use page::Page;
pub use reach::reach_text;
pub use sarif::sarif;
pub use scope::Scope;
pub use sites::{sites_json, sites_text};
pub use taint::{Predicate, taint_json, taint_text};
pub use text::text;
pub use wording::{counted, flaky_line, headline, position, printable, size};

/// The version of the JSON that reports write. Adding a member does not raise it.
const FORMAT: u32 = 1;

/// The JSON text `json` with escapes for the characters that `is_unsafe` picks, which must occur only in strings.
fn escape_json(json: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut escaped, c| {
        if is_unsafe(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}

/// Writes JSON that is safe to show in a terminal.
fn write_json(value: &impl serde::Serialize, out: &mut dyn std::io::Write) -> std::io::Result<()> {
    writeln!(
        out,
        "{}",
        escape_json(&serde_json::to_string_pretty(value)?, |c| c != '\n' && wording::steers(c))
    )
}
