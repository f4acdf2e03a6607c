//! Replaying a finding's input on today's build.

use anyhow::Result;
use brink_campaign::{Finding, Input, InputPart, Setup};
use brink_executor::needed::with_small_numbers;
use brink_executor::{Ending, Fault, InputLayout, Refusal, Replay, Replayed, findings_of, joined};
use brink_protocol::shared::MAX_INPUT;
use brink_protocol::{Checks, Kind, Kinds};

/// An input that is not read is tried with this many bytes more, in case the program refuses it by its length.
const PADDING: usize = 4096;

/// What a finding's input does today.
pub struct Run {
    /// The errors in order, as the executor has them.
    pub faults: Vec<Fault>,
    /// The same as findings.
    pub errors: Vec<Finding>,
    /// How the run ended.
    pub ending: Ending,
    /// As [`reads_input`].
    pub has_read_input: bool,
    /// What confinement has kept the run from.
    pub refusal: Option<Refusal>,
    /// As [`Replayed::has_survivors`].
    pub has_survivors: bool,
}

/// The guards that must be armed to see `finding` under any kind that an edit may give it.
pub fn checks_for(finding: &Finding) -> Checks {
    let kinds = Kinds::DEFAULT | Kinds::of(Kind::Truncation) | Kinds::of(finding.kind);
    if finding.operation.is_some() { Checks::from(kinds).with_lossy(true) } else { Checks::NONE }
}

/// Whether the program heeds its input, given the run that it has `replayed` on `input`. One that reads a longer or a
/// shorter copy does: it has refused this one by its length alone. So does one that reads it once the numbers in its
/// options are small.
pub fn reads_input(
    replayer: &mut dyn Replay,
    setup: &Setup,
    input: &Input,
    replayed: &Replayed,
) -> Result<bool> {
    // After a fix has refused one call, a test may stop before the next. It must still make both on its own arguments.
    if let Some(test) =
        input.scene().and_then(|scene| scene.calls.clone()).filter(|_| !replayed.has_read_input)
    {
        let mut usual = Input { bytes: test.bytes().unwrap_or_default().1, ..input.clone().for_search() };
        usual.parts.insert(InputPart::Arguments, test.usual_numbers());
        return Ok(replayer.replay(&joined(setup, &usual), u64::MAX)?.has_read_input);
    }
    if replayed.has_read_input || replayed.ending != Ending::Finished {
        return Ok(replayed.has_read_input);
    }
    let input = &input.clone().for_search();
    let (longest, len) = (MAX_INPUT - InputLayout::of(setup.feed).longest_head(), input.bytes.len());
    let resized = [(len + PADDING).min(longest), len / 2].map(|len| {
        let mut copy = input.clone();
        copy.bytes.resize(len, 0);
        copy
    });
    let modest = Some(with_small_numbers(input, b'1')).filter(|modest| modest != input);
    for copy in resized.into_iter().chain(modest) {
        if replayer.replay(&joined(setup, &copy), u64::MAX)?.has_read_input {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Runs `input` to its end. `replayer` has been started for `setup`, with at least the guards of [`checks_for`].
pub fn replay(replayer: &mut dyn Replay, setup: &Setup, input: &Input) -> Result<Run> {
    let replayed = replayer.replay(&joined(setup, input), u64::MAX)?;
    let has_read_input = reads_input(replayer, setup, input, &replayed)?;
    let Replayed { faults, ending, refusal, has_survivors, .. } = replayed;
    Ok(Run { errors: findings_of(&faults, setup), faults, ending, has_read_input, refusal, has_survivors })
}
