//! Where a wrong value goes in a 32-bit build. The twin has 64 bits, so it passes checks that such a build would not.

use brink_campaign::{Flow, Sink};
use brink_executor::Fault;
use brink_protocol::Action;
use brink_protocol::follow::Role;

/// Whether `sink` is an allocation on the heap that the judge's run with `fault` has not come to.
fn is_refuted(sink: &Sink, fault: &Fault) -> bool {
    let is_on_heap =
        sink.operation != "alloca" && ["alloc", "new"].iter().any(|it| sink.operation.contains(it));
    let is_missing = |all: &Vec<brink_campaign::Place>| {
        !all.iter().any(|it| (it.line, &it.path) == (sink.place.line, &sink.place.path))
    };
    sink.role == Role::Size && is_on_heap && fault.aftermath.allocations.as_ref().is_some_and(is_missing)
}

/// The twin's `flow` as far as the judge's run with `fault` has followed it, with any overrun that the judge has seen.
pub(super) fn flow(mut flow: Option<Flow>, fault: &Fault) -> Option<Flow> {
    if let Some(Flow { sinks, .. }) = &mut flow {
        // Only a division catches every wrap of a product.
        let is_product = fault.firing.as_ref().is_some_and(|it| it.site.op.action == Action::Mul);
        let catches = |sink: &Sink| sink.role == Role::WrapTest && (!is_product || sink.operation == "eq");
        sinks.truncate(sinks.iter().position(catches).map_or(usize::MAX, |test| test + 1));
        sinks.truncate(sinks.iter().position(|sink| is_refuted(sink, fault)).unwrap_or(usize::MAX));
        // The twin's checks have had the exact result, so how they go on the wrong one shows only in what follows.
        for check in sinks
            .iter_mut()
            .filter(|sink| matches!(sink.role, Role::Check | Role::Comparison | Role::MisledCheck))
        {
            check.role = Role::Comparison;
            if fault.aftermath.has_memory_error {
                (check.role, check.operation) = (Role::BypassedCheck, "access".into());
            }
        }
        sinks.dedup_by_key(|sink| (sink.role, sink.form));
    }
    if let Some(overrun) = fault.aftermath.overrun.clone() {
        flow.get_or_insert_default().absorb(Flow { sinks: vec![overrun], ..Flow::default() }, true);
    }
    flow.map(|flow| Flow { witnesses: 1, ..flow })
}
