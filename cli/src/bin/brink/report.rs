//! `brink report`.

use std::path::PathBuf;

use anyhow::Result;
use brink_campaign::Campaign;
use clap::Args;

use crate::options::Format;
use crate::{Flagged, print};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The campaign's folder
    out: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// List every finding, whatever its verdict
    #[arg(long)]
    all: bool,
    /// Exit with status 1 if there is any finding
    #[arg(long)]
    fail_on_findings: bool,
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let campaign = Campaign::read(&arguments.out)?;
    print(|out| match arguments.format {
        Format::Text => brink_report::text(&campaign, out),
        Format::Json => brink_report::json(&campaign, out),
    })?;
    Ok(arguments.fail_on_findings && !campaign.findings.is_empty())
}
