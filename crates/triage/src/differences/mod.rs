//! Integrity's comparison with an independent implementation. If two programs agree on ordinary inputs and not on
//! a finding's, the error has probably changed the result.

mod metric;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use brink_campaign::{Campaign, Feed, FindingId, Input, Limits, StoredFinding};
use brink_executor::PlainRunner;
use brink_protocol::shared::MAX_INPUT;
use serde::{Deserialize, Serialize};

pub use self::metric::Metric;
use crate::inputs;

/// Where the results are kept, in the campaign's folder. Hidden names are passed over by all else that reads it.
const FILE: &str = ".differences.json";

/// What came of running both programs on one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The programs' outputs are this far apart.
    Distance(f64),
    /// One of them gave nothing to compare, for this reason.
    NotCompared(String),
}

impl Outcome {
    /// The distance, if there is one.
    pub fn distance(&self) -> Option<f64> {
        if let Outcome::Distance(distance) = self { Some(*distance) } else { None }
    }
}

/// The result for one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    /// What came of it.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Whether the distance is above the limit.
    pub flagged: bool,
    /// The input's XXH64. The result no longer holds for a finding whose input has been replaced.
    input_hash: String,
}

/// The results of one comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Differences {
    /// The other implementation's command.
    pub reference: Vec<String>,
    /// What the outputs were read as.
    pub compare: Metric,
    /// The greatest distance on an ordinary input, or the tolerance if that is greater.
    pub limit: f64,
    /// The result for each ordinary input, by its path.
    pub ordinary: BTreeMap<String, Outcome>,
    /// The result for each finding's input, by the finding's id.
    pub findings: BTreeMap<FindingId, Compared>,
}

/// A comparison to make.
pub struct Comparison {
    /// The program that the findings are in, with `@@` for the input's path.
    pub program: Vec<OsString>,
    /// The other implementation likewise, as one text with a shell's quotes.
    pub reference: String,
    /// A folder of ordinary inputs, or one such file.
    pub ordinary: PathBuf,
    /// What the outputs are read as.
    pub metric: Metric,
    /// A distance up to this is never flagged.
    pub tolerance: Option<f64>,
    /// The limits of one run of either program.
    pub limits: Limits,
    /// The megabytes that either may write.
    pub output_mb: u64,
}

fn hash(input: &[u8]) -> String {
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, input))
}

/// The bytes of a finding's input. If they are too many to compare, it is the text of their recipe.
fn input_of(campaign: &Campaign, stored: &StoredFinding) -> Result<Vec<u8>> {
    let input = Input::read(&campaign.folder.join(&stored.input))?;
    Ok(input.clone().real_bytes().unwrap_or(input.bytes))
}

impl Comparison {
    /// Runs both programs on the ordinary inputs and on those of `campaign`'s findings, and stores the results there
    /// in place of any earlier ones. No other thread may start a process meanwhile.
    pub fn run(&self, campaign: &Campaign, interrupt: &AtomicBool) -> Result<Differences> {
        let reference = shlex::split(&self.reference).filter(|words| !words.is_empty()).context(
            "the reference is empty or has an open quote; write it as in --reference './other --flag @@'",
        )?;
        let (runner, theirs) = (
            PlainRunner::new(self.limits, self.output_mb, interrupt)?,
            Vec::from_iter(reference.iter().map(OsString::from)),
        );
        for name in [&self.program, &theirs].into_iter().filter_map(|command| command.first()) {
            let shown = name.display();
            ensure!(
                which::which(name).is_ok(),
                "{shown} is no program that can run; check the path, and write ./NAME for one in this folder"
            );
        }
        // Many findings share an input.
        let mut outcomes: HashMap<String, Outcome> = HashMap::new();
        let mut compare = |input: Vec<u8>| -> Result<(String, Outcome)> {
            let hash = hash(&input);
            if !outcomes.contains_key(&hash) {
                outcomes.insert(hash.clone(), self.compare(&runner, &theirs, &input)?);
            }
            Ok((hash.clone(), outcomes[&hash].clone()))
        };

        let mut ordinary = BTreeMap::new();
        for path in inputs::list_some(&self.ordinary)? {
            ordinary.insert(path.display().to_string(), compare(Input::read(&path)?.bytes)?.1);
        }
        let greatest = ordinary.values().filter_map(Outcome::distance).reduce(f64::max);
        if let (None, Some((path, Outcome::NotCompared(why)))) = (greatest, ordinary.first_key_value()) {
            bail!(
                "no ordinary input could be compared: on {path} {why}. Both programs must write to standard output; \
                 check their commands and --compare, or raise -t, -m or --max-output"
            );
        }
        let limit =
            greatest.unwrap_or_default().max(self.tolerance.unwrap_or(self.metric.default_tolerance()));
        let mut findings = BTreeMap::new();
        for stored in &campaign.findings {
            let (input, setup) = (input_of(campaign, stored)?, &stored.finding.setup);
            let (input_hash, outcome) = if setup.feed != Feed::default() {
                (hash(&input), Outcome::NotCompared("the finding needs more than a file".into()))
            } else if stored.finding.grown_to() > Some(MAX_INPUT as u64) {
                (hash(&input), Outcome::NotCompared("the finding's input is too large".into()))
            } else {
                compare(input)?
            };
            let flagged = outcome.distance() > Some(limit);
            findings.insert(stored.finding.id(), Compared { outcome, flagged, input_hash });
        }
        let differences = Differences { reference, compare: self.metric, limit, ordinary, findings };
        inputs::replace(&campaign.folder.join(FILE), &serde_json::to_vec_pretty(&differences)?)?;
        Ok(differences)
    }

    fn compare(&self, runner: &PlainRunner, reference: &[OsString], input: &[u8]) -> Result<Outcome> {
        let mut outputs = Vec::new();
        for (name, command) in [("program", &self.program[..]), ("reference", reference)] {
            match runner.run(command, input)?.and_then(|output| Ok(self.metric.read(output)?)) {
                Ok(output) => outputs.push(output),
                Err(instead) => return Ok(Outcome::NotCompared(format!("the {name} {instead}"))),
            }
        }
        Ok(Outcome::Distance(outputs[0].distance(&outputs[1])))
    }
}

impl Differences {
    /// The results that are stored in `campaign`'s folder and in those of its instances.
    pub(crate) fn stored(campaign: &Campaign) -> Result<Vec<Differences>> {
        let read = |folder: &Path| {
            let path = folder.join(FILE);
            let read = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
                read => read.and_then(|text| Ok(serde_json::from_slice(&text)?)),
            };
            Some(read.with_context(|| {
                format!("cannot read {}; remove it, or run `brink diff` again", path.display())
            }))
        };
        let instances = campaign.instances.iter().filter(|&instance| *instance != campaign.folder);
        [&campaign.folder].into_iter().chain(instances).filter_map(|folder| read(folder)).collect()
    }

    /// The result for a finding, if there is one for the input that it now has.
    pub(crate) fn of(&self, campaign: &Campaign, stored: &StoredFinding) -> Option<&Compared> {
        let compared = self.findings.get(&stored.finding.id())?;
        (hash(&input_of(campaign, stored).ok()?) == compared.input_hash).then_some(compared)
    }

    /// `distance` to three digits, or to as many more as tell it from the limit.
    pub fn show(&self, distance: f64) -> String {
        let rounded = |value: f64, digits: usize| format!("{value:.digits$e}").parse().unwrap_or(value);
        let is_clear =
            |&digits: &usize| distance <= self.limit || rounded(distance, digits) > rounded(self.limit, 2);
        let shown = format!("{:?}", rounded(distance, (2..16).find(is_clear).unwrap_or(16)));
        shown.strip_suffix(".0").unwrap_or(&shown).to_owned()
    }

    /// What a result says about its finding, if the outputs could be compared.
    pub fn reason(&self, compared: &Compared) -> Option<String> {
        let (distance, limit) = (self.show(compared.outcome.distance()?), self.show(self.limit));
        let (metric, name) = (self.compare.description(), self.reference.first()?);
        let verb = if compared.flagged { "differs from" } else { "agrees with" };
        Some(format!("the output {verb} that of {name} ({metric} {distance}; up to {limit} is ordinary)"))
    }
}
