//! The forms in which results are shown. Each function writes one; none runs anything.

mod json;
mod sites;
mod taint;
mod text;

pub use json::json;
pub use sites::{sites_json, sites_text};
pub use taint::{Predicate, taint_json, taint_text};
pub use text::{headline, printable, text};

/// The version of the JSON that reports write. Adding a member does not raise it.
const FORMAT: u32 = 1;

fn write_json(value: &serde_json::Value, out: &mut dyn std::io::Write) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
