//! Following wrong values: the result of a chosen guard gets a label whenever that guard fires.
//!
//! The pass joins the label of [`FOLLOWING`] to the result of each guarded operation, just after its site is traced.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use brink_protocol::shared::Shared;
use brink_protocol::{Op, Operands};

use crate::labels::{self, Label};

#[unsafe(export_name = "__brink_following")]
static FOLLOWING: AtomicU8 = AtomicU8::new(0);

pub(crate) fn begin_run(shared: &Shared) {
    let is_asked = u8::from(shared.control.followed_len.get() != 0);
    // Any write costs a child a page fault.
    if is_asked | FOLLOWING.load(Relaxed) != 0 {
        FOLLOWING.store(is_asked, Relaxed);
        labels::set_value(FOLLOWING.as_ptr(), 0);
    }
}

#[inline]
pub(crate) fn is_on() -> bool {
    FOLLOWING.load(Relaxed) != 0
}

/// Sets the label for the result of this execution of `site`. Gives whether it is one of the errors to follow.
pub(crate) fn visit(shared: &Shared, site: u32, op: Op, operands: &Operands) -> bool {
    let all = shared.followed.iter().take(shared.control.followed_len.get() as usize).map(|slot| slot.get());
    let mut here = all.filter(|followed| followed.site == site);
    let found = here.find(|followed| op.fired(operands).is_some_and(|kind| kind as u8 == followed.kind));
    labels::set_value(FOLLOWING.as_ptr(), found.map_or(0, |followed| followed.label));
    found.is_some()
}

/// The labels for which sites are recorded: that of the first error, or all if it has none.
pub(crate) fn sampled_labels(shared: &Shared) -> Label {
    Some(shared.followed[0].get().label).filter(|&label| label != 0).unwrap_or(Label::MAX)
}
