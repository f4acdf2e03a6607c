//! What the search does differently for a program, a harness and a numerical function.

use brink_protocol::shared::MAX_BATCH;
use brink_scheduler::Shares;

use crate::options::{Options, Part};

/// How the search treats one sort of target.
#[derive(Clone, Copy)]
pub(crate) struct TargetProfile {
    /// One process runs many inputs, so a run costs next to nothing.
    pub(crate) is_persistent: bool,
    /// The clock stops slow runs before the time limit, unless the campaign is to be repeatable.
    pub(crate) has_soft_timeout: bool,
    /// How many inputs it pays to run at once.
    pub(crate) batch_size: usize,
    /// The fuel that any run may spend. It costs about as much as the rest of a run.
    pub(crate) least_fuel: u64,
    /// Other instances in the campaign's folder run the same target, and so share inputs and findings.
    pub(crate) has_peers: bool,
    /// Further runs of the twin narrow the bytes of a predicate.
    pub(crate) narrows_taint: bool,
    /// A predicate that keeps failing leaves the queue for a while.
    pub(crate) retires_predicates: bool,
    pub(crate) shares: Shares,
}

impl TargetProfile {
    const PROGRAM: TargetProfile = TargetProfile {
        is_persistent: false,
        has_soft_timeout: true,
        batch_size: 1,
        least_fuel: 512,
        has_peers: true,
        narrows_taint: true,
        retires_predicates: true,
        shares: Shares::PROGRAM,
    };

    const HARNESS: TargetProfile = TargetProfile {
        is_persistent: true,
        batch_size: MAX_BATCH,
        least_fuel: 32,
        ..TargetProfile::PROGRAM
    };

    /// A function's long loops mostly count up to a huge argument, and show nothing new. Its time limit is short as it is. Each function of a library has
    /// an instance of its own. The first run of the twin tells well enough which arguments feed a predicate.
    /// A root may take many restarts, and a function has few predicates.
    const FUNCTION: TargetProfile = TargetProfile {
        least_fuel: 4,
        has_soft_timeout: false,
        has_peers: false,
        narrows_taint: false,
        retires_predicates: false,
        shares: Shares::FUNCTION,
        ..TargetProfile::HARNESS
    };

    /// The profile for the target of `options`, which `is_harness` or not.
    pub(crate) fn of(options: &Options, is_harness: bool) -> TargetProfile {
        let mut profile = match (&options.arguments, is_harness) {
            (Some(_), _) => TargetProfile::FUNCTION,
            (None, true) => TargetProfile::HARNESS,
            (None, false) => TargetProfile::PROGRAM,
        };
        if !(options.schedule.is_tuned() && options.has(Part::Havoc)) {
            profile.shares = profile.shares.with_unlimited_twin();
            profile.retires_predicates = false;
        }
        profile
    }
}
