//! A finding to look for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use brink_campaign::{Campaign, Finding, FindingId, StoredFinding};
use brink_identity::file_name;
use serde::{Deserialize, Serialize};

/// A finding to look for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    /// The finding's id in the campaign that found it.
    pub id: FindingId,
    /// The input that showed it.
    pub input: PathBuf,
    /// The finding.
    pub finding: Finding,
    /// The number and code of each other line of its function that has findings of its kind. That is all that an
    /// exported folder of format 1 knows of other errors.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    neighbours: BTreeSet<(u32, String)>,
}

impl Case {
    /// The case for `stored`, which is one of the findings of `campaign`.
    pub fn of(campaign: &Campaign, stored: &StoredFinding) -> std::io::Result<Case> {
        let (finding, input) =
            (stored.finding.clone(), std::path::absolute(campaign.folder.join(&stored.input))?);
        Ok(Case { id: finding.id(), input, finding, neighbours: BTreeSet::new() })
    }

    /// The name of its input, which in an exported folder is the name of the test.
    pub fn name(&self) -> String {
        self.input.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Whether `error` of today's build is on one of the neighbouring lines.
    pub(crate) fn has_neighbour(&self, error: &Finding) -> bool {
        fn scope(it: &Finding) -> impl PartialEq {
            (it.kind, file_name(&it.place.file), &it.place.function)
        }
        let code =
            |it: &Finding| String::from_iter(it.source.as_deref().unwrap_or_default().split_whitespace());
        // A line with the finding's own text is another only if it has stayed where it was, and has other operands.
        let is_it = |(line, text): &(u32, String)| {
            *text == code(error)
                && (*text != code(&self.finding)
                    || *line == error.place.line && error.operation != self.finding.operation)
        };
        scope(&self.finding) == scope(error) && self.neighbours.iter().any(is_it)
    }
}
