//! What a campaign knows of [growth](brink_growth). One worker does the work, and the rest only read and add to this.

mod bench;
mod regrowing;

use std::collections::VecDeque;

use brink_growth::{Explorer, Plan, Prospects};
use serde::{Deserialize, Serialize};

pub(crate) use self::bench::{Found, Halted, Instruments, ProgramBench, most_time};
pub(crate) use self::regrowing::beyond_largest;
pub use self::regrowing::regrow;
use crate::tuning::MOST_STOPPED;

/// What outlasts a start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Knowledge {
    pub(crate) explorer: Explorer,
    pub(crate) prospects: Prospects,
}

#[derive(Default)]
pub(crate) struct Growth {
    /// A recent copy of the growing worker's.
    pub(crate) knowledge: Knowledge,
    /// The inputs whose runs have met the time limit. Their guards may still have been rising.
    pub(crate) stopped: VecDeque<Plan>,
}

impl Growth {
    pub(crate) fn note_stopped(&mut self, plan: impl FnOnce() -> Plan) {
        if self.stopped.len() < MOST_STOPPED {
            self.stopped.push_back(plan());
        }
    }
}
