//! Finding the words and variables that an error needs. A search leaves many others in its inputs.

use anyhow::Result;
use brink_campaign::words::{self, Word};
use brink_campaign::{FindingId, Input, InputPart, Setup};
use brink_protocol::Kind;
use brink_protocol::clock::Clock;

use crate::fault::Fault;
use crate::interface::Replay;
use crate::layout::joined;
use crate::observation::Ending;
use crate::placeholder;

/// An option and its values are cut together, in up to this many words.
const WIDEST_CUT: usize = 3;
/// A value is tried with up to this many of its runs of letters, digits and other bytes: `12x3` has three.
const MOST_KEPT_RUNS: usize = 4;
/// The most replays that one input gets, and the most of those that may run to the time limit.
const MOST_REPLAYS: usize = 256;
const MOST_TIMEOUTS: usize = 3;

/// A way to make an input more ordinary.
#[derive(Clone, Copy)]
enum Cut {
    /// Leaving out this many words of a list, from this index on.
    Words(InputPart, usize, usize),
    /// Ending the word at this index of a list after so many runs of letters, of digits and of other bytes.
    Tail(InputPart, usize, usize),
    /// Giving the clock its usual number at this index.
    Clock(usize),
}

impl Cut {
    /// All the cuts of `input`. The last words come first, so that no cut moves the words of a later one. A
    /// second pass takes the values whose options the first has removed.
    fn all(input: &Input) -> Vec<Cut> {
        let mut cuts = Vec::from_iter((0..4).filter(|_| input.clock().is_some()).map(Cut::Clock));
        for (part, widest) in [(InputPart::Env, 1), (InputPart::Args, WIDEST_CUT), (InputPart::Args, 1)] {
            let starts = (0..input.words(part).map_or(0, |words| words.len())).rev();
            cuts.extend(
                starts.flat_map(|start| (1..=widest).map(move |width| Cut::Words(part, start, width))),
            );
        }
        for part in [InputPart::Env, InputPart::Args] {
            let indices = 0..input.words(part).map_or(0, |words| words.len());
            cuts.extend(
                indices.flat_map(|index| (1..=MOST_KEPT_RUNS).map(move |runs| Cut::Tail(part, index, runs))),
            );
        }
        cuts
    }

    /// `input` after this cut, if that changes it. The word that names the input's file stays.
    fn apply(self, input: &Input) -> Option<Input> {
        let mut cut = input.clone();
        match self {
            Cut::Words(part, start, width) => {
                let mut words = input.words(part)?;
                words
                    .get(start..start + width)
                    .filter(|cut| !cut.iter().any(|it| placeholder::names_input(it)))?;
                words.drain(start..start + width);
                cut.set_words(part, &words);
            }
            Cut::Tail(part, index, runs) => {
                let mut words = input.words(part)?;
                let word = words.get_mut(index).filter(|word| !placeholder::names_input(word))?;
                // Only a value is cut, and never down to its sign. An option keeps its name.
                let name = words::name_and_value(word).map(|(name, _)| name.len() + 1);
                let start = name.or(word.iter().position(u8::is_ascii_digit)).unwrap_or(word.len());
                let class = |byte: &u8| (byte.is_ascii_alphabetic(), byte.is_ascii_digit());
                let kept: usize =
                    word[start..].chunk_by(|a, b| class(a) == class(b)).take(runs).map(<[u8]>::len).sum();
                word.truncate(start + kept);
                word.last().filter(|last| last.is_ascii_alphanumeric())?;
                cut.set_words(part, &words);
            }
            Cut::Clock(index) => {
                let number = 4 * index..4 * index + 4;
                let contents = cut.parts.get_mut(&InputPart::Clock)?;
                contents.get_mut(number.clone())?.copy_from_slice(&Clock::USUAL.to_bytes()[number]);
            }
        }
        (cut != *input).then_some(cut)
    }
}

/// An input, and the errors of its run.
#[derive(Clone)]
pub struct Witnessed {
    /// The input.
    pub input: Input,
    /// The errors, in order.
    pub faults: Vec<Fault>,
}

/// Replays for one program.
pub struct Trimmer<'a> {
    /// The replayer, which has been started for `setup`.
    pub replayer: &'a mut dyn Replay,
    /// How the program is run.
    pub setup: &'a Setup,
    /// The fuel for each replay.
    pub fuel: u64,
}

impl Trimmer<'_> {
    /// Inputs that together show all the `wanted` errors of `whole`, each with only the settings that its own errors
    /// need. Those with the fewest come first. Errors share their replays for as long as they need the same.
    pub fn trim(&mut self, whole: Witnessed, wanted: Vec<FindingId>) -> Result<Vec<Witnessed>> {
        let (cuts, mut done, mut replays, mut timeouts) = (Cut::all(&whole.input), Vec::new(), 0, 0);
        let hang = whole.faults.last().filter(|last| last.kind == Kind::Hang).cloned();
        let mut open = vec![(whole.clone(), wanted, 0)];
        while let Some((known, wanted, next)) = open.pop() {
            let Some(cut) = cuts.get(next).filter(|_| replays < MOST_REPLAYS && timeouts < MOST_TIMEOUTS)
            else {
                done.push(match &hang {
                    Some(hang) if known.input != whole.input => {
                        self.settle(known, hang, &wanted)?.unwrap_or(whole.clone())
                    }
                    _ => known,
                });
                continue;
            };
            let Some(input) = cut.apply(&known.input) else {
                open.push((known, wanted, next + 1));
                continue;
            };
            let mut replayed = self.replayer.replay(&joined(self.setup, &input), self.fuel)?;
            if matches!(replayed.ending, Ending::OutOfFuel(_)) {
                replayed.faults.extend(hang.clone());
            }
            (replays, timeouts) = (replays + 1, timeouts + usize::from(replayed.ending == Ending::TimedOut));
            let ends_anew = |it: &Fault| it.ends_run() && !known.faults.iter().any(|old| old.id() == it.id());
            let is_fit = replayed.ending != Ending::Cancelled && !replayed.faults.iter().any(ends_anew);
            let survives = |id: &FindingId| is_fit && replayed.faults.iter().any(|fault| fault.id() == *id);
            let (kept, lost): (Vec<_>, Vec<_>) = wanted.into_iter().partition(survives);
            let both =
                [(known, lost, next + 1), (Witnessed { input, faults: replayed.faults }, kept, next + 1)];
            open.extend(both.into_iter().filter(|(_, wanted, _)| !wanted.is_empty()));
        }
        done.sort_by_key(|it| it.input.parts.values().map(Vec::len).sum::<usize>());
        Ok(done)
    }

    /// A run that is out of fuel is taken to have the `hang`, since proving that takes the whole time limit. This gives
    /// `trimmed` with only what is proven, if that is all that is `wanted`.
    fn settle(
        &mut self,
        mut trimmed: Witnessed,
        hang: &Fault,
        wanted: &[FindingId],
    ) -> Result<Option<Witnessed>> {
        if !wanted.contains(&hang.id()) {
            trimmed.faults.retain(|fault| fault.id() != hang.id());
            return Ok(Some(trimmed));
        }
        trimmed.faults = self.replayer.replay(&joined(self.setup, &trimmed.input), u64::MAX)?.faults;
        Ok(wanted.iter().all(|id| trimmed.faults.iter().any(|fault| fault.id() == *id)).then_some(trimmed))
    }

    /// Whether the run of `trimmed` ends in a hang or a lack of memory that its settings ask for. That is so if small
    /// numbers in their place avoid it, or if they have no number and cause it whatever the file holds.
    pub fn is_asked_for(&mut self, Witnessed { input, faults }: &Witnessed) -> Result<bool> {
        let is_excess = |fault: &Fault| fault.kind == Kind::Hang || fault.is_out_of_memory;
        let given = self.setup.words();
        let all = [InputPart::Args, InputPart::Env].into_iter().flat_map(|part| input.words(part)).flatten();
        let searched = Vec::from_iter(all.filter(|it| !given.contains(it) && !placeholder::names_input(it)));
        if !faults.last().is_some_and(is_excess) || searched.is_empty() {
            return Ok(false);
        }
        let mut recurs = |input: &Input| {
            let replayed = self.replayer.replay(&joined(self.setup, input), self.fuel)?;
            anyhow::Ok(
                matches!(replayed.ending, Ending::Cancelled | Ending::OutOfFuel(_))
                    || replayed.faults.last().is_some_and(is_excess),
            )
        };
        if !searched.iter().flatten().any(u8::is_ascii_digit) {
            return recurs(&Input { bytes: Vec::new(), parts: input.parts.clone() });
        }
        for small in [b'0', b'1'] {
            let modest = with_small_numbers(input, small);
            if modest != *input && !recurs(&modest)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// `input` with the digit `small` in the place of each number above 1 in its words and variables.
pub fn with_small_numbers(input: &Input, small: u8) -> Input {
    let change = |word: &Word| {
        let runs = word.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let is_large = |run: &[u8]| run[0].is_ascii_digit() && run != b"0" && run != b"1";
        Vec::from_iter(runs.map(|run| if is_large(run) { std::slice::from_ref(&small) } else { run }))
            .concat()
    };
    let mut changed = input.clone();
    for part in [InputPart::Args, InputPart::Env] {
        if let Some(words) = input.words(part) {
            changed.set_words(part, &Vec::from_iter(words.iter().map(change)));
        }
    }
    changed
}
