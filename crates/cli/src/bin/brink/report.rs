//! `brink report`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use brink_campaign::Campaign;
use brink_protocol::Checks;
use brink_report::Scope;
use brink_triage::{Criteria, DEFAULT_THRESHOLD, Review, VERDICTS, Verdict, make_paths_relative};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::options::SuppressionsArgument;
use crate::{Flagged, print};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Html,
}

#[derive(Args)]
pub(crate) struct Arguments {
    /// The campaign's folder
    out: PathBuf,
    /// Show only these findings, in full. The first digits of an id will do
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Show every finding in full, also those that are likely benign, suppressed or in the baseline. JSON always has all
    #[arg(long)]
    all: bool,
    /// Show the guards that fired, were reached and were not, by folder, file and function. The page always has them
    #[arg(long, conflicts_with = "ids")]
    reach: bool,
    #[command(flatten)]
    criteria: CriteriaArguments,
    /// Exit with status 1 if there is any finding that is neither suppressed nor in the baseline, or if the campaign
    /// could not do its job
    #[arg(long)]
    fail_on_findings: bool,
    /// The same, but only for a finding with this verdict or a more severe one, or that is not yet examined
    #[arg(long, value_name = "VERDICT", value_parser = verdict(), conflicts_with = "fail_on_findings")]
    fail_on: Option<Verdict>,
}

/// The options that decide which findings a report shows.
#[derive(Args)]
pub(crate) struct CriteriaArguments {
    /// Only findings of these kinds or groups, separated by commas. `undefined` is undefined behaviour, with crashes
    /// and hangs [default: all]
    #[arg(long, value_name = "LIST")]
    checks: Option<Checks>,
    /// An error that occurs on at least this share of the traces through its site is taken as intended
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT_THRESHOLD, value_parser = share)]
    threshold: f64,
    #[command(flatten)]
    suppressions: SuppressionsArgument,
    /// An earlier campaign's folder. Only what is new since then is shown
    #[arg(long, value_name = "OLD_OUT")]
    baseline: Option<PathBuf>,
}

impl CriteriaArguments {
    pub(crate) fn read(self) -> Result<Criteria> {
        let read = |old: PathBuf| Campaign::read(&old).context("cannot use the baseline");
        let mut baseline = self.baseline.map(read).transpose()?;
        // An error that had been fixed is news if it comes back.
        baseline.iter_mut().for_each(|old| old.findings.retain(|stored| !stored.finding.gone));
        let (threshold, checks) = (self.threshold, self.checks.unwrap_or(Checks::ALL));
        Ok(Criteria { threshold, suppressions: self.suppressions.read()?, baseline, checks })
    }
}

fn share(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "give a share from 0 to 1, such as 0.95".into())
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    let named =
        |name: String| VERDICTS.into_iter().find(|verdict| verdict.name() == name).ok_or("no verdict");
    PossibleValuesParser::new(VERDICTS.map(Verdict::name)).try_map(named)
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let (mut campaign, mut criteria) = (Campaign::read(&arguments.out)?, arguments.criteria.read()?);
    criteria.baseline.iter_mut().chain([&mut campaign]).for_each(make_paths_relative);
    let review = Review::of(&campaign, &criteria)?;
    let scope = match review.find(&arguments.ids)? {
        indices if !indices.is_empty() => Scope::Only(indices),
        _ if arguments.all => Scope::All,
        _ => Scope::Default,
    };
    print(|out| match arguments.format {
        Format::Text if arguments.reach => brink_report::reach_text(&campaign, arguments.all, out),
        Format::Text => brink_report::text(&review, &scope, out),
        Format::Json => brink_report::json(&review, &scope, arguments.reach, out),
        Format::Sarif => brink_report::sarif(&review, &scope, out),
        Format::Html => brink_report::html(&review, &scope, out),
    })?;
    let least = arguments.fail_on.or(arguments.fail_on_findings.then_some(Verdict::LikelyBenign));
    Ok(least.is_some_and(|verdict| review.reaches(scope.indices(&review).into_iter(), verdict)))
}
