//! A finding's input, and the bytes in it that feed the operands.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;

use brink_campaign::{Campaign, Finding, StoredFinding};
use brink_protocol::shared::MAX_INPUT;
use brink_triage::inputs;

use crate::wording::{counted, printable};

/// The bytes in one row of a dump.
const ROW: usize = 16;
/// The most rows in a dump.
const MAX_ROWS: usize = 16;
/// A line of text gives this many ranges, and this many values of each.
const MAX_RANGES: usize = 6;
const MAX_VALUES: usize = 16;
/// A text of up to this many bytes is shown whole.
const SHORT_TEXT: usize = 80;
/// The page shows this many bytes of a text, starting at most a quarter of that before the first responsible byte.
const SHOWN_TEXT: usize = 1024;

pub(crate) struct Input {
    pub(crate) bytes: Vec<u8>,
    /// The responsible offsets, as far as the input has them.
    pub(crate) ranges: Vec<Range<usize>>,
    is_text: bool,
}

fn hex(bytes: &[u8], separator: &str) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(separator)
}

impl Input {
    /// The input of a finding, if it can be read.
    pub(crate) fn of(campaign: &Campaign, stored: &StoredFinding) -> Option<Input> {
        let (path, mut bytes) = (campaign.folder.join(&stored.input), Vec::new());
        // A recipe is shown in words.
        stored.finding.grown_to().is_none().then_some(())?;
        // A link could put any file of the reader's into a report that is then passed on.
        fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        File::open(path).ok()?.take(MAX_INPUT as u64).read_to_end(&mut bytes).ok()?;
        let ranges = stored
            .finding
            .bytes
            .iter()
            .map(|&[first, last]| first as usize..bytes.len().min(last as usize + 1));
        let is_text = inputs::is_mostly_text(&bytes) && stored.finding.call.is_none();
        Some(Input { ranges: ranges.filter(|range| !range.is_empty()).collect(), bytes, is_text })
    }

    /// A short text on which the error of `finding` occurs, escaped: the minimised one, or else the input itself.
    pub(crate) fn short_text(&self, finding: &Finding) -> Option<String> {
        let whole = || {
            (self.is_text && self.bytes.len() <= SHORT_TEXT).then(|| self.bytes.escape_ascii().to_string())
        };
        finding.minimized.clone().or_else(whole).filter(|_| finding.call.is_none())
    }

    /// If the input is text, the part around its responsible bytes in printable pieces, each with whether it is responsible.
    pub(crate) fn pieces(&self) -> Option<Vec<(String, bool)>> {
        let start = self.ranges.first().map_or(0, |range| range.start.saturating_sub(SHOWN_TEXT / 4));
        let offsets = Vec::from_iter(start..self.bytes.len().min(start + SHOWN_TEXT));
        let is_marked = |offset: &usize| self.ranges.iter().any(|range| range.contains(offset));
        let piece = |run: &[usize]| {
            let text = String::from_utf8_lossy(&self.bytes[run[0]..=run[run.len() - 1]]);
            (Vec::from_iter(text.split('\n').map(printable)).join("\n"), is_marked(&run[0]))
        };
        let gap = |is_cut: bool| is_cut.then(|| ("…".to_owned(), false));
        let pieces = offsets.chunk_by(|a, b| is_marked(a) == is_marked(b)).map(piece);
        let all = gap(start > 0).into_iter().chain(pieces).chain(gap(start + SHOWN_TEXT < self.bytes.len()));
        self.is_text.then(|| all.collect())
    }

    /// The responsible bytes as in `offsets 4-5 = 00 01, 9 = ff (of 44 bytes)`, if any are known. Text is quoted.
    pub(crate) fn responsible(&self) -> Option<String> {
        let describe = |range: &Range<usize>| {
            let last = if range.len() > 1 { format!("-{}", range.end - 1) } else { String::new() };
            let most = if self.is_text { 3 * MAX_VALUES } else { MAX_VALUES };
            let shown = &self.bytes[range.start..range.end.min(range.start + most)];
            let values = if self.is_text { format!("\"{}\"", shown.escape_ascii()) } else { hex(shown, " ") };
            format!("{}{last} = {values}{}", range.start, if range.len() > most { " …" } else { "" })
        };
        let mut parts = Vec::from_iter(self.ranges.iter().take(MAX_RANGES).map(describe));
        let rest = self.ranges.len() - parts.len();
        parts.extend((rest > 0).then(|| format!("and {}", counted(rest, "more range"))));
        let noun = if self.ranges.first()?.len() == 1 && parts.len() == 1 { "offset" } else { "offsets" };
        Some(format!("{noun} {} (of {})", parts.join(", "), counted(self.bytes.len(), "byte")))
    }

    /// The rows of a dump, each with its offset, its bytes in hexadecimal, and a bit for each that is responsible.
    /// Of a long input they are those with responsible bytes, then their neighbours, then the first.
    pub(crate) fn rows(&self) -> Vec<(usize, String, u16)> {
        let starts = self.ranges.iter().map(|range| range.start / ROW);
        let marked = self.ranges.iter().flat_map(|range| range.start / ROW..range.end.div_ceil(ROW));
        let near = marked.clone().flat_map(|row| [row.saturating_sub(1), row + 1]);
        let mut rows = BTreeSet::new();
        for row in
            starts.chain(marked).chain(near).chain(0..MAX_ROWS).filter(|row| row * ROW < self.bytes.len())
        {
            if rows.insert(row) && rows.len() == MAX_ROWS {
                break;
            }
        }
        let describe = |row: usize| {
            let offsets = row * ROW..self.bytes.len().min((row + 1) * ROW);
            let marked =
                offsets.clone().filter(|offset| self.ranges.iter().any(|range| range.contains(offset)));
            (offsets.start, hex(&self.bytes[offsets], ""), marked.map(|offset| 1 << (offset % ROW)).sum())
        };
        rows.into_iter().map(describe).collect()
    }
}
