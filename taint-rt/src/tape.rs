//! Recording the [tape](brink_protocol::tape) of a run.

use core::sync::atomic::Ordering::Relaxed;

use brink_protocol::shared::Shared;
use brink_protocol::tape::{Entry, INPUT_TAG};
use brink_protocol::{Op, Operands};
use brink_runtime::{link, sys};

use crate::labels::Label;

/// Records one execution of `op`, if it is on floats, and gives the tag for its result.
pub(crate) fn note(
    shared: &Shared,
    site: Option<u32>,
    op: Op,
    operands: &Operands,
    [left, right]: [Label; 2],
) -> Option<Label> {
    let len = shared.control.record_len.load(Relaxed);
    if len >= shared.control.tape_len.get() {
        sys::exit(0);
    }
    let tag = (len % u32::from(INPUT_TAG - 1)) as u8 + 1;
    link::record(shared, Entry::new(site, op, *operands, [left, right, tag])?.pack());
    Some(tag)
}
