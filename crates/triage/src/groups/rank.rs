//! The order in which findings deserve a maintainer's time: by evidence, and then by how ordinary the witness is.

use brink_campaign::{Campaign, Finding, Operation, Operator, Sink};
use brink_protocol::follow::{Role, Wrongness};
use brink_protocol::{Action, Kind, Kinds};

use crate::verdict::LEAST_TRACES;
use crate::{Reviewed, Verdict};

/// What is known to come of a finding, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// An arithmetic error ends the run.
    ExplainedCrash,
    Crash,
    /// A wrong value sizes or indexes memory.
    MemoryAtRisk,
    Harm,
    /// The run has no memory left, the allocator finds its heap broken, or the place is unknown. The bug is elsewhere.
    RemoteCrash,
    /// The run is slow, which may be all that its input asks for.
    Hang,
    Undefined,
    /// An error in a function where a higher group has one too.
    Further,
    /// The harm is that of a defined wrap which most runs have, so its author may well know of it.
    CommonHarm,
    /// Only a call in a test reaches it, so it may need an argument that no caller passes. It crashes or does harm.
    HarmInCall,
    /// The same, for other undefined behaviour.
    UndefinedInCall,
    Unknown,
    UnknownInCall,
    /// No harm is seen, and it is most likely meant: an integer error that most runs have, or a shift that loses no bits.
    Habitual,
    /// A [counter](is_mere_counter) that needs a huge input.
    Counter,
    /// A hang or a lack of memory that the run's options ask for.
    AskedFor,
    /// A float exception that needs an [extreme](super::extremes) input.
    Extreme,
    Benign,
}

/// Whether `finding` occurs in so many runs that it explains nothing.
pub(super) fn is_common(campaign: &Campaign, finding: &Finding) -> bool {
    finding.on_seed && is_frequent(campaign, finding)
}

/// Whether `finding` occurs on more than half of the traces through its place.
fn is_frequent(campaign: &Campaign, finding: &Finding) -> bool {
    campaign.guards.get(finding.id()).is_some_and(|guard| 2 * guard.fired_traces > guard.traces)
}

pub(super) fn evidence(campaign: &Campaign, reviewed: &Reviewed) -> Evidence {
    let finding = &reviewed.stored.finding;
    let mut sinks = finding.flow.iter().flat_map(|flow| &flow.sinks);
    let risks_memory = matches!(finding.kind, Kind::NegativeSize | Kind::OutOfBounds)
        || sinks.any(|sink| {
            matches!(sink.role, Role::Size | Role::Outside | Role::BypassedCheck)
                && sink.form < Wrongness::Modular
        });
    let is_heap_complaint = |line: &String| {
        ["malloc", "free", "realloc", "corrupted", "munmap_chunk", "double free"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let is_remote =
        finding.out_of_memory || finding.place.line == 0 || finding.last_words.iter().any(is_heap_complaint);
    let has_traces = campaign.guards.get(finding.id()).is_some_and(|guard| guard.traces >= LEAST_TRACES);
    let is_habitual = finding.lossless_shift().is_some()
        || has_traces && is_frequent(campaign, finding) && !Kinds::FLOAT.has(finding.kind);
    match reviewed.judgement.verdict {
        Verdict::LikelyBenign => Evidence::Benign,
        _ if reviewed.is_extreme => Evidence::Extreme,
        _ if finding.asked_for => Evidence::AskedFor,
        _ if is_mere_counter(finding) => Evidence::Counter,
        Verdict::Crash | Verdict::LikelyHarmful if finding.setup.feed.calls => Evidence::HarmInCall,
        _ if finding.setup.feed.calls && finding.is_undefined() => Evidence::UndefinedInCall,
        _ if finding.setup.feed.calls => Evidence::UnknownInCall,
        Verdict::Crash if finding.operation.is_some() => Evidence::ExplainedCrash,
        Verdict::Crash if is_remote => Evidence::RemoteCrash,
        Verdict::Crash => Evidence::Crash,
        Verdict::LikelyHarmful if !finding.is_undefined() && is_common(campaign, finding) => {
            Evidence::CommonHarm
        }
        Verdict::LikelyHarmful if finding.kind == Kind::Hang => Evidence::Hang,
        Verdict::LikelyHarmful if risks_memory => Evidence::MemoryAtRisk,
        Verdict::LikelyHarmful => Evidence::Harm,
        Verdict::Unknown if is_habitual => Evidence::Habitual,
        Verdict::Unknown if finding.is_undefined() => Evidence::Undefined,
        Verdict::Unknown => Evidence::Unknown,
    }
}

/// Whether `finding` is a count of lines, columns or the like that needs a huge input, and has no bearing on memory.
/// Nearly every parser has some, and one limit on the input's size removes them all.
pub(super) fn is_mere_counter(finding: &Finding) -> bool {
    let is_sum = |it: &Operation| {
        matches!(it.operator, Operator::Builtin(Action::Add | Action::Sub)) && it.ty.bits >= 32
    };
    finding.grown_to() >= Some(1 << 30)
        && finding.operation.as_ref().is_some_and(is_sum)
        && finding.flow.as_ref().is_some_and(|flow| !flow.sinks.iter().any(Sink::bears_on_memory))
}

/// How unusual a finding's witness is. Less is more ordinary: a small input, moderate arguments, a seed, few other errors before
/// it, few bytes behind it, and a short search.
pub(super) fn oddity(reviewed: &Reviewed) -> impl Ord + Copy + use<> {
    let finding = &reviewed.stored.finding;
    let bytes =
        finding.bytes.iter().map(|[first, last]| u64::from(last.saturating_sub(*first)) + 1).sum::<u64>();
    let earlier = finding.preceded_by.as_ref().map_or(0, |earlier| earlier.len());
    (
        finding.grown_to(),
        finding.extremity,
        !finding.on_seed,
        earlier,
        bytes,
        finding.found_at_execs,
        finding.place.line,
    )
}
