//! How much more there is to learn of a finding.

use brink_campaign::{Finding, Sink};
use brink_protocol::Idiom;
use brink_protocol::follow::{Role, Wrongness};

/// Whether no other witness could make `finding` more severe.
pub(super) fn is_settled(finding: &Finding) -> bool {
    let mut sinks = finding.flow.iter().flat_map(|flow| &flow.sinks);
    finding.signal.is_some()
        || finding.caught
        || finding.examined && finding.flow.is_none()
        || sinks.any(|sink| sink.role == Role::Overrun || sink.crashes)
}

/// Whether the wrong value is plainly one that the program wants, as in the hundreds of operations of a hash function.
/// Such a finding gets no runs for its bytes, its cause or a better witness.
pub(super) fn is_modular(finding: &Finding) -> bool {
    let sinks = finding.flow.as_ref().map_or(&[][..], |flow| &flow.sinks);
    let is_meant =
        matches!(finding.idiom, Some(Idiom::Hash | Idiom::Rotation | Idiom::Mask | Idiom::Constant));
    let is_mild = |sink: &Sink| sink.form == Wrongness::Modular || is_meant && sink.role > Role::Offset;
    !finding.is_undefined() && (is_meant || !sinks.is_empty()) && sinks.iter().all(is_mild)
}

/// Whether the other targets of a project may leave `finding` alone: its wrap is plainly meant, or its harm is known. Any
/// other finding may still show harm in another program.
pub(super) fn needs_no_other_target(finding: &Finding) -> bool {
    let risks_memory = finding.flow.iter().flat_map(|flow| &flow.sinks).any(Sink::bears_on_memory);
    let is_whole = finding.grown_to().is_none() && finding.inaccuracy.is_none() && !finding.is_dormant();
    is_whole && (is_settled(finding) || is_modular(finding) || risks_memory)
}
