//! `brink fuzz`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use brink_fuzzer::{Options, Running, dictionary};
use brink_protocol::Kinds;
use brink_protocol::shared::MAX_INPUT;
use brink_scheduler::Schedule;
use brink_solver::{SOLVERS, Solver};
use clap::{Args, value_parser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::options::{self, ChecksArgument, TargetArguments};
use crate::{Flagged, tell, watch};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A folder of sample inputs, or one such file
    #[arg(short = 'i', long, value_name = "SEEDS")]
    seeds: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArguments,
    /// The longest input
    #[arg(short = 'G', long, value_name = "BYTES", default_value_t = 1 << 20, value_parser = value_parser!(u32).range(1..=MAX_INPUT as i64))]
    max_len: u32,
    /// This instance's name within OUT. Instances import each other's inputs, AFL++'s too [default: default]
    #[arg(short = 'S', long, value_name = "NAME")]
    name: Option<String>,
    /// The same, for the main instance, from which AFL++'s secondary ones import
    #[arg(short = 'M', long, value_name = "NAME", conflicts_with = "name")]
    main: Option<String>,
    /// A folder of another fuzzer's inputs, to import from as it grows; may be repeated
    #[arg(short = 'F', long, value_name = "DIR")]
    foreign: Vec<PathBuf>,
    /// An AFL or libFuzzer dictionary; may be repeated
    #[arg(short = 'x', long = "dictionary", value_name = "DICT")]
    dictionaries: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetArguments,
}

/// The options of any campaign.
#[derive(Args)]
pub(crate) struct SearchArguments {
    /// The campaign's folder
    #[arg(short = 'o', long, value_name = "OUT")]
    out: PathBuf,
    /// The number of workers
    #[arg(short = 'j', long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Stop after this long: 30, 90s, 10m, 2h
    #[arg(short = 'V', long, value_name = "D", value_parser = options::duration)]
    time: Option<Duration>,
    /// Stop after this many runs
    #[arg(short = 'E', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    execs: Option<u64>,
    /// The seed of the random numbers. With one worker and --execs, it decides the whole campaign
    #[arg(short = 's', long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    checks: ChecksArgument,
    /// The method of solving
    #[arg(long, value_name = "NAME", default_value = SOLVERS[0].0, value_parser = options::one_of(SOLVERS))]
    solver: &'static dyn Solver,
    /// The order of work
    #[arg(long, value_name = "NAME", default_value = Schedule::NAMED[0].0, value_parser = options::one_of(Schedule::NAMED))]
    schedule: Schedule,
}

impl SearchArguments {
    /// The options for a campaign. `running` is given the checks.
    pub(crate) fn options(self, running: impl FnOnce(Kinds) -> Running) -> Options {
        Options {
            workers: self.jobs.into(),
            time: self.time,
            execs: self.execs,
            seed: self.seed.unwrap_or_else(|| RandomState::new().hash_one(())),
            solver: self.solver,
            schedule: self.schedule,
            ..Options::new(running(self.checks.or_default()), self.out)
        }
    }
}

/// A flag that is set when the user asks to stop.
pub(crate) fn interrupt_flag() -> Result<Arc<AtomicBool>> {
    let interrupt = Arc::new(AtomicBool::new(false));
    // Under `nohup` a hang-up is ignored, and must stay so. On a terminal it ends the campaign in good order.
    for signal in [SIGINT, SIGTERM].into_iter().chain(io::stderr().is_terminal().then_some(SIGHUP)) {
        signal_hook::flag::register(signal, interrupt.clone())?;
    }
    Ok(interrupt)
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let Arguments { seeds, search, max_len, name, main, foreign, dictionaries, target } = arguments;
    let dictionary =
        dictionaries.iter().map(|path| dictionary::read(path)).collect::<Result<Vec<_>>>()?.concat();
    let usual = search.options(|checks| target.running(checks, None));
    let (is_main, name) = (main.is_some(), main.or(name).unwrap_or(usual.name));
    let max_len = (max_len as usize).min(MAX_INPUT - usual.running.feed.draws_len());
    let options = Options { seeds, name, is_main, foreign, dictionary, max_len, ..usual };
    let progress = watch::fuzz(&options, &*interrupt_flag()?)?;
    tell(&format!(
        "{}\nSee the findings with: brink report {}",
        watch::progress_line(&progress),
        options.out.display()
    ));
    Ok(false)
}
