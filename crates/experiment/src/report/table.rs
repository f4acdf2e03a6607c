//! A table, as the text and the page both show it.

use std::io::{self, Write};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

#[derive(Serialize)]
pub(super) struct Table {
    pub(super) title: String,
    /// The first row is the header.
    pub(super) rows: Vec<Vec<String>>,
}

pub(super) fn table<'a>(
    title: &str,
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> Table {
    let header = header.into_iter().map(str::to_owned).collect();
    Table { title: title.into(), rows: [header].into_iter().chain(rows).collect() }
}

pub(super) fn probability(p: f64) -> String {
    if p < 0.001 { format!("{p:.1e}") } else { format!("{p:.3}") }
}

impl Table {
    /// Writes the rows in aligned columns.
    pub(super) fn write_rows(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = |column: usize| self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..self.rows[0].len()).map(width));
        for row in &self.rows {
            let padded =
                row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width()));
            writeln!(out, "  {}", Vec::from_iter(padded).join("  ").trim_end())?;
        }
        Ok(())
    }
}
