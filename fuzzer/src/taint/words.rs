//! The words of a table that a loop compares the input with. Each is worth reaching, though it brings no new edge.

use brink_executor::Trace;
use brink_protocol::shared::Record;
use brink_protocol::table::Site;
use brink_protocol::{Action, Word};

use crate::text;
use crate::tuning::{LEAST_WORD_DISTANCE, PLACES_PER_REPAIR};

/// A hash of the number that `record` compares the input with, if `other` is its neighbour in the search of a table.
pub(crate) fn number_at(site: &Site, record: &Record, other: &Record) -> Option<u32> {
    let table = record.labels.iter().position(|&label| label == 0).filter(|&side| other.labels[side] == 0)?;
    let [word, other_word] = [record, other].map(|it| it.operands[table]);
    // A counter that runs up to a limit is no table.
    let is_search = site.op.action == Action::Equal
        && !site.op.left.is_float()
        && record.operands[1 - table] == other.operands[1 - table]
        && word.abs_diff(other_word) >= LEAST_WORD_DISTANCE;
    (is_search && !site.op.taken(&record.operands))
        .then(|| twox_hash::XxHash64::oneshot(0, &word.to_le_bytes()) as u32)
}

/// Inputs in which the word that the record at `index` compares the input with takes the place of a whole token. Writing
/// it over the old text would break what follows, and a comparison with a limit may have only its start.
pub(crate) fn substitutions(trace: &Trace, index: usize) -> Vec<Vec<u8>> {
    let (at, input) = (trace.records()[index].at, trace.input());
    let is_wanted =
        |(execution, word): &&(_, Word)| *execution == at && !word.is_matched && text::is_text(word.text());
    let Some((_, word)) = trace.words().iter().find(is_wanted) else { return Vec::new() };
    let offsets = trace.all_offsets(index);
    let mut tokens =
        Vec::from_iter(offsets.iter().take(1024).map(|offset| text::token_at(input, offset as usize)));
    tokens.dedup();
    tokens.retain(|token| text::is_in_word(input[token.start]));
    tokens
        .into_iter()
        .take(PLACES_PER_REPAIR)
        .map(|token| text::replaced(input, token, word.text()))
        .collect()
}
