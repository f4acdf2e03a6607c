//! `brink judge`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::options::Format;
use crate::{Flagged, fuzz, print};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A folder of inputs, or the output folder of any fuzzer
    #[arg(value_name = "CORPUS")]
    corpus: PathBuf,
    /// The inputs that the fuzzer started from. Their errors do not count
    #[arg(short = 'i', long, value_name = "SEEDS")]
    seeds: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// A build by plain clang with `-g -fsanitize=undefined -fsanitize-coverage=trace-pc-guard`, and its arguments
    #[arg(value_name = "PROGRAM", required = true, last = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(Arguments { corpus, seeds, format, command }: Arguments) -> Result<Flagged> {
    let judgement = brink_experiment::judge(&corpus, seeds.as_deref(), &command, &*fuzz::interrupt_flag()?)?;
    print(|out| match format {
        Format::Text => judgement.write_text(out),
        Format::Json => judgement.write_json(out),
    })?;
    Ok(false)
}
