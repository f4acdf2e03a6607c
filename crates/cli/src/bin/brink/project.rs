//! `brink project`.

use std::ffi::OsString;

use anyhow::Result;
use brink_campaign::{Feed, Range, Setup};
use brink_fuzzer::Options;
use brink_project::Project;
use clap::Args;

use crate::fuzz::{SearchArguments, interrupt_flag};
use crate::options::{DEFAULT_LIMITS, LimitArguments, VaryArgument};
use crate::{Flagged, tell, watch};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    search: SearchArguments,
    /// This fuzzer's name, where several share OUT. They import each other's inputs [default: default]
    #[arg(short = 'S', long, value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    vary: VaryArgument,
    /// Keep the argument of this name within these ends, in each call of a test that has it; may be repeated
    #[arg(long = "range", value_name = "ARG=LO..HI")]
    ranges: Vec<Range>,
    /// The command that runs the tests, such as `make check`. It runs unconfined, as it would by hand
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(Arguments { search, name, limits, vary, ranges, command }: Arguments) -> Result<Flagged> {
    let usual = search.options(|checks| Setup {
        accuracy_threshold: limits.accuracy_threshold,
        ranges,
        ..Setup::new(command, checks, limits.or(DEFAULT_LIMITS), vary.beside(Feed::default()))
    });
    let (options, interrupt) =
        (Options { name: name.unwrap_or(usual.name.clone()), ..usual }, interrupt_flag()?);
    let project = Project::open(options, &interrupt, &|note| tell(&format!("brink: {note}")))?;
    watch::campaign(project.options(), &|observer| project.fuzz(&interrupt, observer))
}
