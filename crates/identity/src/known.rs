//! What is known of the build that findings come from.

use brink_campaign::{Campaign, FunctionSet};
use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::pairing::pair;

/// The errors and functions of a build. They tell other errors from the one that is looked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    /// All its findings, also the benign and the suppressed. `None` for a folder that an earlier release has exported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<Identity>>,
    /// Its functions. `None` for a folder of an earlier release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub functions: Option<FunctionSet>,
}

impl Known {
    /// What `campaign` knows.
    pub fn of(campaign: &Campaign) -> Known {
        let live = campaign.findings.iter().map(|stored| &stored.finding).filter(|finding| !finding.gone);
        Known { errors: Some(live.map(Identity::of).collect()), functions: campaign.functions.clone() }
    }

    /// Adds what `other` knows, of this build or a later one. An error that both have is kept once.
    pub fn extend(&mut self, other: Known) {
        let (all, more) = (self.errors.get_or_insert_default(), other.errors.unwrap_or_default());
        let mut pairs = vec![None; more.len()];
        pair(&more, all, other.functions.as_ref(), &mut pairs);
        all.extend(
            more.into_iter().zip(pairs).filter(|(_, old)| old.is_none()).map(|(new, _)| new.portable()),
        );
        if let Some(more) = other.functions {
            self.functions.get_or_insert_default().extend(more);
        }
    }
}
