//! What is stored about one error.

use std::collections::{BTreeMap, BTreeSet};

use brink_protocol::follow::{Role, Wrongness};
use brink_protocol::{Checks, Idiom, Kind, Kinds};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{FailingRange, FindingId, Flow, Inaccuracy, Operation, Place, PlaceId, Relations, Setup, Sink};

/// Why an error of the search has not been confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlakyCause {
    /// The error occurred in a harness's persistent process, and not in a fresh one.
    State,
    /// The error occurred in one run of a program, and not in the next.
    Chance,
    /// The run wrote over the memory that it shares with the fuzzer.
    WildWrite,
    /// The run ended the fork server.
    LostServer,
    /// The campaign ended before the replay did.
    NoTime,
    /// The crash or hang follows something that confinement has refused, and may be its doing.
    Refusal,
}

impl FlakyCause {
    /// The cause, and what the user can do.
    pub fn explanation(self) -> &'static str {
        match self {
            FlakyCause::State => {
                "it does not replay alone, so the harness keeps state from one input to the next, has a race, or has had its \
                 memory corrupted by an earlier input. Reset its state for each input, and try AddressSanitizer"
            }
            FlakyCause::Chance => {
                "it does not replay, so it depends on more than the input: a race, the time, addresses or uninitialised memory"
            }
            FlakyCause::WildWrite => {
                "the run writes over the fuzzer's memory, which hides its errors. Run it under AddressSanitizer"
            }
            FlakyCause::LostServer => {
                "the run ends the fork server, as by signalling its parent. Run it by hand"
            }
            FlakyCause::NoTime => "the campaign ended before it was replayed. Run the same command again",
            FlakyCause::Refusal => {
                "it follows a call that confinement has refused, so it may or may not be a bug. Allow that call, as the warning on it says"
            }
        }
    }
}

/// What is known of an error that no replay has confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaky {
    /// Why not.
    pub cause: FlakyCause,
    /// How often it has been seen.
    pub count: u64,
}

/// The code on each side of an error's column, without blanks and comments. It runs on across lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    /// The code before the column.
    pub before: String,
    /// The code from the column on.
    pub after: String,
}

/// What the replay that showed an error was like. A run of a later build is compared with that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunFacts {
    /// A hash of all the code that `brink-cc` had compiled.
    pub build: u32,
    /// How many of the program's source files had no guards.
    pub plain_files: u32,
    /// The program read its input.
    pub read_input: bool,
    /// The run came to its end, with no crash or hang.
    pub finished: bool,
    /// How many other errors of the run had the same operator and operands.
    pub same_operands: u32,
    /// A child of the run outlived it, and was killed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub survivors: bool,
    /// If the input was a recipe, the bytes that it stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grown_to: Option<u64>,
}

/// An error of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong.
    pub kind: Kind,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// The text of that line when the error was found, without blanks at its ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The code around its column then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// The fingerprint that it had before the program was built anew, which it keeps through any edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// What the replay of its input was like. Earlier releases did not store that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunFacts>,
    /// Tells it from others of its kind at its place: the operations of a macro, or crashes with other callers.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub discriminator: u32,
    /// The data model that it needs, if it does not occur with 64 bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<crate::Model>,
    /// A C++ function's name with the types of its parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// The operation, unless it is a crash or hang.
    #[serde(flatten, with = "crate::operation")]
    pub operation: Option<Operation>,
    /// The signal that this error ends the run with.
    pub signal: Option<String>,
    /// The program's own handler catches the signal of the crash, or of the division that traps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub caught: bool,
    /// The crash or hang has no line of its own, and comes soon after this place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// The lines of standard error that tell most of a crash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_words: Vec<String>,
    /// The crash follows an allocation that the limit on memory refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub out_of_memory: bool,
    /// The hang or the lack of memory is what a word or a variable of the run asks for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked_for: bool,
    /// Set unless a replay has confirmed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Flaky>,
    /// The finding's stack and sinks have been worked out.
    #[serde(default)]
    pub examined: bool,
    /// The calls under way, innermost first.
    pub stack: Vec<Place>,
    /// The input bytes that feed the operands, as ranges of offsets with both ends included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bytes: Vec<[u32; 2]>,
    /// If the input is text, a short input on which the error occurs too. Bytes outside ASCII are escaped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimized: Option<String>,
    /// The idiom that the operation is part of.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "known_idiom")]
    pub idiom: Option<Idiom>,
    /// The compiler has shown that the shift never loses bits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_bits: bool,
    /// The build has made the error fatal, as with `-fno-sanitize-recover`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fatal: bool,
    /// For a loss of digits, the result that shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inaccuracy: Option<Inaccuracy>,
    /// Where the wrong value goes, once it has been followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<Flow>,
    /// The id of an earlier error of the same run whose wrong value is among the operands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<FindingId>,
    /// The places of the errors that have come before it in every run that has shown it. Format 1 does not have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preceded_by: Option<BTreeSet<PlaceId>>,
    /// What the run on its input shows of other errors and guards.
    #[serde(default, skip_serializing_if = "Relations::is_empty")]
    pub relations: Relations,
    /// The program has been built anew, and a replay has proved that the error no longer occurs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    /// Why a replay on a new build has shown neither the error nor that it is gone, and what the user can do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<String>,
    /// A run on which it occurs went on, and crashed later.
    pub crashes_later: bool,
    /// For a float exception, whether it was the run's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_exception: Option<bool>,
    /// For a float exception that was not the run's first, the id of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<FindingId>,
    /// For a function fuzzed with no harness or through a test, the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The test that makes the call, if it is one that a test makes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<crate::TestOrigin>,
    /// The calls in that test's source which lead to it, each with how often the source has it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub needed_calls: BTreeMap<String, u32>,
    /// It lies in a source that uses a framework for tests, or that the build has named as a test's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_test: bool,
    /// What that call returned, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returned: Option<String>,
    /// For that call, the range of each argument over which it fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_ranges: Vec<FailingRange>,
    /// How far that call's arguments are from ordinary ones: their powers of ten and their digits, added up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extremity: Option<u32>,
    /// The error occurs on one of the user's seeds.
    pub on_seed: bool,
    /// How long the instance had run when it was found.
    pub found_at_seconds: f64,
    /// How many runs the instance had made by then.
    pub found_at_execs: u64,
    /// How to run the target to see it again.
    pub setup: Setup,
}

/// Reads the name of an idiom. Earlier releases had one more, which now counts as none.
fn known_idiom<'de, D: Deserializer<'de>>(name: D) -> Result<Option<Idiom>, D::Error> {
    match Option::<String>::deserialize(name)?.filter(|name| name != "scaling") {
        Some(name) => Idiom::deserialize(name.into_deserializer()).map(Some),
        None => Ok(None),
    }
}

pub(crate) fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Finding {
    /// Whether it is a block that is never freed.
    pub fn is_leak(&self) -> bool {
        self.signal.is_none() && self.last_words.iter().any(|line| line.starts_with("LeakSanitizer"))
    }

    /// The finding's id.
    pub fn id(&self) -> FindingId {
        FindingId::new(self.kind, &self.place, self.discriminator)
    }

    /// If its input is a recipe, the bytes that this stands for.
    pub fn grown_to(&self) -> Option<u64> {
        self.run?.grown_to
    }

    /// Whether `other` is of its kind and at its place, whatever tells them apart there.
    pub fn is_beside(&self, other: &Finding) -> bool {
        let key = |finding: &Finding| (finding.kind, finding.place.line, finding.place.column);
        key(self) == key(other) && self.place.path == other.place.path
    }

    /// Whether the language leaves the operation undefined, so that `-fsanitize=undefined` would report it.
    pub fn is_undefined(&self) -> bool {
        self.operation.as_ref().is_some_and(|it| self.kind.is_undefined(it.ty, it.is_narrowed || it.wraps))
    }

    /// Whether only the group `lossy` of `checks` chooses it.
    pub fn is_lossy_under(&self, checks: Checks) -> bool {
        self.model.is_none()
            && self.operation.as_ref().is_some_and(|it| checks.needs_a_use(self.kind, it.wraps))
    }

    /// Whether it is a defined loss that has not been seen to reach a size, an index or a check. It is then not stored.
    pub fn is_dormant(&self) -> bool {
        let Some(operation) = &self.operation else { return false };
        // Programs move between signed and unsigned bytes on purpose, and index and compare by those.
        let change_of_sign = operation.changes_only_sign();
        let is_meant =
            matches!(self.idiom, Some(Idiom::Hash | Idiom::BitField | Idiom::Mask | Idiom::LowBits));
        let is_number = change_of_sign.is_none() && operation.ty.bits > 8 && !is_meant;
        let matters = |sink: &Sink| match sink.role {
            _ if sink.form >= Wrongness::Modular => false,
            Role::Overrun | Role::Outside => true,
            Role::Size | Role::BypassedCheck => change_of_sign != Some(true),
            Role::Offset | Role::MisledCheck | Role::Address => is_number,
            _ => false,
        };
        // The twin has seen only a small run of a recipe, in which the value was still right.
        let may_have_crashed = is_number && self.crashes_later && self.grown_to().is_some();
        self.is_lossy_under(self.setup.checks)
            && !may_have_crashed
            && !self.flow.iter().flat_map(|flow| &flow.sinks).any(matters)
    }

    /// For a left shift that has lost no bits on any witness, whether the shifted value is negative.
    pub fn lossless_shift(&self) -> Option<bool> {
        let is_lossy =
            self.kind != Kind::ShiftOverflow || self.flow.as_ref().is_some_and(|flow| flow.loses_bits);
        self.operation.as_ref().filter(|_| !is_lossy)?.lossless_shift()
    }

    /// Whether all that speaks for it is that its wrong value has not been seen to matter. The runs that were followed
    /// may have ended before they used it.
    pub fn rests_on_absence(&self) -> bool {
        let is_mute = |sink: &Sink| {
            sink.form == Wrongness::Modular && sink.role != Role::SignedReading
                || sink.role == Role::Check && sink.form != Wrongness::Signed
        };
        matches!(self.idiom, None | Some(Idiom::Accumulator | Idiom::Counter | Idiom::ShiftRegister))
            && !self.is_undefined()
            && self.kind != Kind::FloatUnderflow
            && self.flow.as_ref().is_some_and(|flow| flow.sinks.iter().all(is_mute))
    }

    /// How much its evidence tells of harm. Of two witnesses, the one with more is shown. One that a file or
    /// an option gives tells more than any that a call in a test does.
    pub fn severity(&self) -> impl Ord + use<> {
        let flow = self.flow.as_ref();
        let is_whole = flow.is_some_and(|flow| !flow.cut_short);
        (
            !self.is_dormant(),
            self.setup.feed.standing(),
            self.signal.is_some(),
            self.inaccuracy.as_ref().map(Inaccuracy::severity),
            self.lossless_shift().is_none(),
            flow.and_then(Flow::severity),
            self.crashes_later,
            is_whole,
        )
    }

    /// Notes a run in which just the errors at the places `earlier` come before it. Gives whether that is news.
    pub fn note_predecessors(&mut self, earlier: &BTreeSet<PlaceId>) -> bool {
        let (is_first, known) =
            (self.preceded_by.is_none(), self.preceded_by.get_or_insert_with(|| earlier.clone()));
        known.extract_if(.., |place| !earlier.contains(place)).count() > 0 || is_first
    }

    /// This finding as a new build shows it, where it is `fresh`. The old evidence stands until new replaces it.
    pub fn carried_to(&self, fresh: Finding) -> Finding {
        let is_lossy = fresh.is_lossy_under(self.setup.checks) && self.is_lossy_under(self.setup.checks);
        let checks = self.setup.checks | if is_lossy { Kinds::NONE } else { Kinds::of(fresh.kind) }.into();
        let mut finding = Finding {
            found_at_seconds: self.found_at_seconds,
            found_at_execs: self.found_at_execs,
            on_seed: self.on_seed,
            asked_for: self.asked_for,
            fingerprint: self.fingerprint.clone(),
            source: fresh.source.or(self.source.clone()),
            context: fresh.context.or(self.context.clone()),
            setup: Setup { checks, ..self.setup.clone() },
            ..fresh
        };
        if finding.operation.is_some() && !self.gone {
            (finding.stack, finding.bytes, finding.caused_by) =
                (self.stack.clone(), self.bytes.clone(), self.caused_by);
            (finding.relations, finding.minimized) = (self.relations.clone(), self.minimized.clone());
            (finding.examined, finding.flow) = (self.examined, self.flow.clone());
            finding.crashes_later |= self.crashes_later;
            finding.needed_calls = self.needed_calls.clone();
            finding.flow.iter_mut().for_each(|flow| flow.stale = true);
        }
        finding
    }

    /// Takes in the evidence of `other`, which is the same error on another witness. Gives whether that is the more
    /// severe witness, which this now describes. With `wins_ties`, one that is as severe counts as such.
    pub fn absorb(&mut self, mut other: Finding, wins_ties: bool) -> bool {
        let leads = other.severity() > self.severity() || wins_ties && other.severity() == self.severity();
        other.preceded_by.take().inspect(|earlier| _ = self.note_predecessors(earlier));
        let flow = match (self.flow.take(), other.flow.take()) {
            (Some(mut flow), Some(more)) => {
                flow.absorb(more, leads);
                Some(flow)
            }
            (old, new) => old.or(new),
        };
        let [crashes_later, on_seed, examined] = [
            self.crashes_later | other.crashes_later,
            self.on_seed | other.on_seed,
            self.examined | other.examined,
        ];
        let fingerprint = self.fingerprint.take().or(other.fingerprint.take());
        if leads {
            let (found_at_seconds, found_at_execs) = (self.found_at_seconds, self.found_at_execs);
            *self = Finding {
                found_at_seconds,
                found_at_execs,
                source: other.source.or(self.source.take()),
                context: other.context.or(self.context.take()),
                preceded_by: self.preceded_by.take(),
                ..other
            };
        }
        self.fingerprint = fingerprint;
        (self.flow, self.crashes_later, self.on_seed, self.examined) =
            (flow, crashes_later, on_seed, examined);
        leads
    }
}
