//! All that is known of a campaign's findings, joined for a report.

use anyhow::{Result, bail, ensure};
use brink_campaign::{Campaign, Finding, FindingId, StoredFinding};
use brink_protocol::Checks;

use crate::{
    Compared, DEFAULT_THRESHOLD, Differences, Group, Judgement, Reason, Suppressions, Verdict, baseline,
    groups, judge, test_code,
};

/// Every verdict, the most severe first.
pub const VERDICTS: [Verdict; 4] =
    [Verdict::Crash, Verdict::LikelyHarmful, Verdict::Unknown, Verdict::LikelyBenign];

/// What the user brings to a review.
pub struct Criteria {
    /// As [`DEFAULT_THRESHOLD`].
    pub threshold: f64,
    /// The findings that are not wanted.
    pub suppressions: Suppressions,
    /// An earlier campaign, whose findings are not news.
    pub baseline: Option<Campaign>,
    /// The kinds of finding that the review is to have.
    pub checks: Checks,
}

impl Default for Criteria {
    fn default() -> Criteria {
        let suppressions = Suppressions::default();
        Criteria { threshold: DEFAULT_THRESHOLD, suppressions, baseline: None, checks: Checks::ALL }
    }
}

/// The index of the one of `ids` that starts with `typed`, in any letter case.
pub fn find_id(ids: impl Iterator<Item = FindingId>, typed: &str) -> Result<usize> {
    const LEAST_DIGITS: usize = 4;
    let start = typed.trim().to_ascii_lowercase();
    ensure!(
        start.len() >= LEAST_DIGITS,
        "`{typed}` is too short for an id; give at least {LEAST_DIGITS} digits of one"
    );
    match Vec::from_iter(ids.enumerate().filter(|(_, id)| id.to_string().starts_with(&start)))[..] {
        [(index, _)] => Ok(index),
        [] => bail!("no finding has the id `{typed:.60}`; `brink report --all` lists the ids"),
        _ => bail!("several ids start with `{typed}`; give more digits"),
    }
}

/// Why a finding is shown only on request. One that has several grounds counts under the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fold {
    /// The error no longer occurs in the program as it is now built.
    Gone,
    /// A suppression matches it.
    Suppressed,
    /// The baseline has it too.
    InBaseline,
    /// The finding's verdict is `likely-benign`.
    Benign,
    /// It [may be a test's doing](Reviewed::set_aside).
    SetAside,
}

impl Fold {
    /// Every ground, with the words that reports use for it.
    pub const NAMED: [(&str, Fold); 5] = [
        ("likely-benign", Fold::Benign),
        ("set aside", Fold::SetAside),
        ("suppressed", Fold::Suppressed),
        ("in the baseline", Fold::InBaseline),
        ("no longer occurring", Fold::Gone),
    ];
}

/// One finding, and all that is made of it.
pub struct Reviewed<'a> {
    /// The finding.
    pub stored: &'a StoredFinding,
    /// The verdict and its reasons, with what `brink diff` has shown.
    pub judgement: Judgement,
    /// The index of its group in the review.
    pub group: usize,
    /// Why it is in that group, unless it is the leader.
    pub joined_by: Option<String>,
    /// It is a float exception that needs an extreme float in the input, and is at most printed.
    pub is_extreme: bool,
    /// A name for it that outlasts shifted lines and a moved checkout. It is unique within a review.
    pub fingerprint: String,
    /// The suppression that matches it, as `FILE:LINE: RULE`.
    pub suppressed_by: Option<String>,
    /// Whether the baseline has it too, if there is a baseline.
    pub in_baseline: Option<bool>,
    /// How the output for its input compares with another implementation's.
    pub difference: Option<Compared>,
}

impl Reviewed<'_> {
    /// Why it is shown only on request, if it is.
    pub fn fold(&self) -> Option<Fold> {
        self.stored
            .finding
            .gone
            .then_some(Fold::Gone)
            .or(self.suppressed_by.as_ref().map(|_| Fold::Suppressed))
            .or((self.in_baseline == Some(true)).then_some(Fold::InBaseline))
            .or((self.judgement.verdict == Verdict::LikelyBenign).then_some(Fold::Benign))
            .or(self.set_aside().map(|_| Fold::SetAside))
    }

    /// Why it may be the doing of a test and no error of the project's, if it may and is not benign anyway.
    pub fn set_aside(&self) -> Option<&'static str> {
        let verdict = Some(self.judgement.verdict).filter(|&it| it != Verdict::LikelyBenign)?;
        test_code::why_set_aside(&self.stored.finding, verdict)
    }
}

/// A campaign, ready to be shown.
pub struct Review<'a> {
    /// The campaign.
    pub campaign: &'a Campaign,
    /// Every one of its findings of the chosen kinds, in its order.
    pub findings: Vec<Reviewed<'a>>,
    /// The groups of those, the most urgent first, and the folded ones last.
    pub groups: Vec<Group>,
    /// The chosen kinds.
    pub checks: Checks,
    /// How many of the baseline's findings it lacks, if there is a baseline.
    pub only_in_baseline: Option<usize>,
    /// What `brink diff` has stored.
    pub differences: Vec<Differences>,
}

impl<'a> Review<'a> {
    /// Reviews `campaign`.
    pub fn of(campaign: &'a Campaign, criteria: &Criteria) -> Result<Review<'a>> {
        let old = criteria.baseline.as_ref();
        let known = old.map(|old| baseline::known(campaign, old));
        let fingerprints = brink_identity::fingerprints(&baseline::findings_in(campaign));
        let differences = Differences::stored(campaign)?;
        let judged = judge(campaign, criteria.threshold).into_iter().zip(fingerprints);
        let review = |(index, (mut judgement, fingerprint)): (usize, (Judgement, String))| {
            let stored = &campaign.findings[index];
            let difference = differences.iter().find_map(|all| {
                let compared = all.of(campaign, stored)?;
                weigh(&mut judgement, compared.flagged, all.reason(compared));
                Some(compared.clone())
            });
            let suppressed_by = criteria.suppressions.matching(&stored.finding);
            let in_baseline = known.as_ref().map(|known| known[index]);
            Reviewed {
                stored,
                judgement,
                group: 0,
                joined_by: None,
                is_extreme: false,
                fingerprint,
                suppressed_by,
                in_baseline,
                difference,
            }
        };
        let mut all = Vec::from_iter(judged.enumerate().map(review));
        let is_chosen =
            |it: &Reviewed| criteria.checks.selects(it.stored.finding.kind, it.stored.finding.is_undefined());
        let chosen = Vec::from_iter(all.iter().map(is_chosen));
        let mut groups = groups::of(campaign, &mut all, &chosen);
        let mut findings = Vec::from_iter(all.into_iter().filter(is_chosen));
        let kept = Vec::from_iter((0..chosen.len()).filter(|&index| chosen[index]));
        for (number, Group { leader, members }) in groups.iter_mut().enumerate() {
            for index in members.iter_mut().chain([leader]) {
                *index = kept.partition_point(|&other| other < *index);
                findings[*index].group = number;
            }
        }
        let only_in_baseline =
            old.zip(known).map(|(old, known)| old.findings.len() - known.iter().filter(|&&is| is).count());
        Ok(Review { campaign, findings, groups, checks: criteria.checks, only_in_baseline, differences })
    }

    /// The indices of the findings whose ids the user has `typed`, each once.
    pub fn find(&self, typed: &[String]) -> Result<Vec<usize>> {
        let mut indices = Vec::new();
        for typed in typed {
            let id = self.campaign.findings
                [find_id(self.campaign.findings.iter().map(|it| it.finding.id()), typed)?]
            .finding
            .id();
            let Some(index) = self.findings.iter().position(|it| it.stored.finding.id() == id) else {
                bail!("the finding {id} is of a kind that --checks leaves out; drop one or the other");
            };
            indices.extend((!indices.contains(&index)).then_some(index));
        }
        Ok(indices)
    }

    /// The errors of the chosen kinds that no replay has confirmed.
    pub fn flaky(&self) -> impl Iterator<Item = &'a StoredFinding> {
        self.campaign
            .flaky
            .iter()
            .filter(|it| self.checks.selects(it.finding.kind, it.finding.is_undefined()))
    }

    /// The leader of the group of `reviewed`, which may be itself.
    pub fn leader_of(&self, reviewed: &Reviewed) -> &Reviewed<'a> {
        &self.findings[self.groups[reviewed.group].leader]
    }

    /// The most severe verdict in `group`.
    pub fn verdict_of(&self, group: &Group) -> Verdict {
        group.all().map(|index| self.findings[index].judgement.verdict).min().unwrap_or(Verdict::Unknown)
    }

    /// The member that gives `group` its verdict, if the leader's own is less severe.
    pub fn worst_member(&self, group: &Group) -> Option<&Reviewed<'a>> {
        let verdict = self.verdict_of(group);
        let worst = group.all().find(|&index| self.findings[index].judgement.verdict == verdict)?;
        (worst != group.leader).then(|| &self.findings[worst])
    }

    /// The first crash among the members of `group` that its leader, an arithmetic error, has always come before.
    pub fn crash_of(&self, group: &Group) -> Option<&Reviewed<'a>> {
        let leader = &self.findings[group.leader].stored.finding;
        leader.operation.as_ref()?;
        let mut members = group.members.iter().map(|&index| &self.findings[index]);
        members.find(|member| {
            let Finding { signal, caught, preceded_by, .. } = &member.stored.finding;
            (signal.is_some() || *caught)
                && preceded_by.as_ref().is_none_or(|it| it.contains(&leader.place.id()))
        })
    }

    /// The groups that are shown by default.
    pub fn shown_groups(&self) -> &[Group] {
        &self.groups[..self.groups.partition_point(|group| self.findings[group.leader].fold().is_none())]
    }

    /// How many findings are folded away on this ground, or with `None`, how many are not.
    pub fn count(&self, fold: Option<Fold>) -> usize {
        self.findings.iter().filter(|reviewed| reviewed.fold() == fold).count()
    }

    /// Whether any of the findings at `indices` that still occurs, and is neither suppressed nor in the baseline, is
    /// at least as severe as `verdict`. One that is unexamined or cannot be read may be, and so may one that a
    /// campaign has missed because it could not do its job.
    pub fn reaches(&self, indices: impl Iterator<Item = usize>, verdict: Verdict) -> bool {
        let counts =
            |reviewed: &Reviewed| reviewed.judgement.verdict <= verdict || !reviewed.stored.finding.examined;
        let mut open = indices
            .map(|index| &self.findings[index])
            .filter(|it| matches!(it.fold(), None | Some(Fold::Benign)));
        open.any(counts) || self.campaign.lost_descriptions > 0 || !self.campaign.failures.is_empty()
    }

    /// How many of the findings that are shown have not been examined.
    pub fn unexamined(&self) -> usize {
        self.findings
            .iter()
            .filter(|reviewed| reviewed.fold().is_none() && !reviewed.stored.finding.examined)
            .count()
    }
}

/// Adds a comparison's result. One input may set off many errors, so a difference decides only what is undecided.
fn weigh(judgement: &mut Judgement, differs: bool, reason: Option<String>) {
    let Some(text) = reason else { return };
    let decides = differs && judgement.verdict == Verdict::Unknown;
    if decides {
        judgement.verdict = Verdict::LikelyHarmful;
    }
    judgement.reasons.insert(if decides { 0 } else { judgement.reasons.len() }, Reason { text, place: None });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_raises_only_an_unknown_verdict() {
        let weighed = |verdict, differs| {
            let reasons = vec![Reason { text: "old".into(), place: None }];
            let mut judgement = Judgement { verdict, reasons, cause: None };
            weigh(&mut judgement, differs, Some("new".into()));
            (judgement.verdict, judgement.reasons.iter().position(|reason| reason.text == "new").unwrap())
        };
        for verdict in VERDICTS {
            let raised = if verdict == Verdict::Unknown { (Verdict::LikelyHarmful, 0) } else { (verdict, 1) };
            assert_eq!([weighed(verdict, true), weighed(verdict, false)], [raised, (verdict, 1)]);
        }
    }
}
