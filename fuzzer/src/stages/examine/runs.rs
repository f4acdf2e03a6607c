//! The runs on one input that serve all of its findings. A decoder may have hundreds on one input.

use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Finding, Setup};
use brink_executor::{GuardId, Offsets, Replayed, SiteId, Trace, findings_of};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::runner::Runner;
use crate::store::Witness;

/// The labels that each guard has had in one run.
pub(super) type GuardLabels = FxHashMap<SiteId, FxHashSet<u8>>;

/// For each error that has been labelled, the errors whose operands it feeds.
pub(super) type Effects = FxHashMap<GuardId, FxHashSet<GuardId>>;

/// What the twin has told of an input, up to one horizon.
#[derive(Default)]
pub(super) struct Traced {
    pub(super) horizon: u8,
    pub(super) trace: Option<Trace>,
    pub(super) effects: Effects,
    /// The last bytes that had colours of their own, and the labels in that run.
    pub(super) sharers: Option<(Offsets, GuardLabels)>,
}

pub(super) struct Runs {
    input: Arc<[u8]>,
    fuel: u64,
    pub(super) replayed: Replayed,
    /// The finding for each of its faults.
    pub(super) findings: Vec<Finding>,
    pub(super) traced: Traced,
}

impl Runs {
    /// The `last` runs if they were on the input of `witness`, or else a new replay.
    pub(super) fn on(
        witness: &Witness,
        last: Option<Runs>,
        runner: &mut Runner<'_>,
        setup: &Setup,
    ) -> Result<Runs> {
        let Witness { input, fuel, .. } = witness.clone();
        // A replay for another finding may have left out the 32-bit judge.
        let serves = |last: &Runs| {
            last.fuel == fuel && last.input == input && last.findings.iter().any(|it| it.id() == witness.id)
        };
        if let Some(last) = last.filter(serves) {
            return Ok(last);
        }
        let replayed = runner.replay_for(witness.id, &input, fuel)?;
        let findings = findings_of(&replayed.faults, setup);
        Ok(Runs { input, fuel, replayed, findings, traced: Traced::default() })
    }
}
