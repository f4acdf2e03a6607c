//! A short text on which a finding's error occurs. `2000-13-0b` explains more than the file that it was found in.

use anyhow::Result;
use brink_executor::Ending;

use crate::options::Options;
use crate::runner::Runner;
use crate::store::Witness;

/// A longer input would not become short within [`MOST_RUNS`].
const LONGEST_INPUT: usize = 1 << 16;
/// A longer text is not worth a place in a report.
const LONGEST_TEXT: usize = 160;
const MOST_RUNS: u32 = 150;
/// The fuel of one of those runs. A cut text often makes a parser loop for ever.
const FUEL: u64 = 1 << 9;

/// The bytes of `witness`, minimised and escaped, if they are mostly text and become short. No run starts unless the
/// examination still `has_time`.
pub(super) fn of(
    witness: &Witness,
    runner: &mut Runner<'_>,
    options: &Options,
    has_time: impl Fn(&Runner<'_>) -> bool,
) -> Result<Option<String>> {
    let layout = options.layout();
    let (head, mut bytes) = (layout.head(&witness.input), layout.bytes(&witness.input).to_vec());
    if options.setup.feed.calls
        || bytes.len() > LONGEST_INPUT
        || !brink_triage::inputs::is_mostly_text(&bytes)
    {
        return Ok(None);
    }
    let mut runs = 0;
    brink_triage::shrink(&mut bytes, |candidate| {
        runs += 1;
        if runs > MOST_RUNS || !has_time(runner) {
            return Ok(None);
        }
        let replayed = runner.replay_for(witness.id, &[head, candidate].concat(), witness.fuel.min(FUEL))?;
        let occurs = replayed.faults.iter().any(|fault| fault.id() == witness.id);
        Ok((!matches!(replayed.ending, Ending::Cancelled | Ending::TimedOut)).then_some(occurs))
    })?;
    Ok((1..=LONGEST_TEXT).contains(&bytes.len()).then(|| bytes.escape_ascii().to_string()))
}
