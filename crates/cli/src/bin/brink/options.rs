//! Options that several commands share, and the parsers of their values.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use brink_campaign::{Feed, InputPart, Limits, Setup, recipe};
use brink_cluster::shards::Shard;
use brink_protocol::{Checks, Kinds};
use brink_solver::{SOLVERS, Solver};
use brink_triage::Suppressions;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};

pub(crate) use brink_experiment::duration;

/// The limits where no option sets others.
pub(crate) const DEFAULT_LIMITS: Limits = Limits { time: Duration::from_secs(1), memory: 2048 };

/// The limits of one run.
#[derive(Args)]
pub(crate) struct LimitArguments {
    /// A run that takes longer than this many milliseconds is a hang [default: 1000]
    #[arg(short = 't', long = "timeout", value_name = "MS", value_parser = value_parser!(u64).range(1..=86_400_000))]
    timeout: Option<u64>,
    /// Megabytes that a run may allocate; 0 or `none` for any amount [default: 2048]
    #[arg(short = 'm', long = "memory", value_name = "MB", value_parser = megabytes)]
    memory: Option<u64>,
    /// Under `--checks accuracy`, the relative error from which a result is inaccurate [default: 1e-3]
    #[arg(long, value_name = "ERROR", value_parser = relative_error)]
    pub(crate) accuracy_threshold: Option<f64>,
}

impl LimitArguments {
    pub(crate) fn or(&self, default: Limits) -> Limits {
        Limits {
            time: self.timeout.map_or(default.time, Duration::from_millis),
            memory: self.memory.unwrap_or(default.memory),
        }
    }
}

/// What `--vary` can name.
const VARIED: &[(&str, &[InputPart])] = &[
    ("args", &[InputPart::Args]),
    ("env", &[InputPart::Env]),
    ("clock", &[InputPart::Clock]),
    ("rand", &[InputPart::Rand]),
    ("all", &[InputPart::Args, InputPart::Env, InputPart::Clock, InputPart::Rand]),
];

#[derive(Args)]
pub(crate) struct VaryArgument {
    /// Let the input choose these too, separated by commas: the command line, variables, the time, and what rand() returns
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of(VARIED))]
    vary: Vec<&'static [InputPart]>,
}

impl VaryArgument {
    pub(crate) fn beside(&self, feed: Feed) -> Feed {
        feed.with(self.vary.concat())
    }
}

/// The program to run.
#[derive(Args)]
pub(crate) struct TargetArguments {
    #[command(flatten)]
    pub(crate) limits: LimitArguments,
    /// Where the program reads its input [default: file]
    #[arg(long, value_enum, value_name = "WAY")]
    input: Option<Way>,
    #[command(flatten)]
    vary: VaryArgument,
    /// The same as `--vary rand`
    #[arg(long)]
    rand: bool,
    /// The program and its arguments. `@@` is the input file; without it the input is standard input
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Way {
    /// The file named by @@, standard input, or a harness's argument
    File,
    /// Emulated sockets. No real one is opened
    Socket,
}

impl TargetArguments {
    /// How to run the program: as the options say, and otherwise as `stored` does.
    pub(crate) fn setup(self, checks: Checks, stored: Option<&Setup>) -> Setup {
        let (limits, feed) =
            stored.map_or((DEFAULT_LIMITS, Feed::default()), |stored| (stored.limits, stored.feed));
        let feed = Feed {
            socket: self.input.map_or(feed.socket, |way| way == Way::Socket),
            rand: self.rand || feed.rand,
            ..feed
        };
        let accuracy_threshold =
            self.limits.accuracy_threshold.or(stored.and_then(|stored| stored.accuracy_threshold));
        let libraries = stored.map(|stored| stored.libraries.clone()).unwrap_or_default();
        let usual = Setup::new(self.command, checks, self.limits.or(limits), self.vary.beside(feed));
        let ranges = stored.map(|stored| stored.ranges.clone()).unwrap_or_default();
        Setup {
            accuracy_threshold,
            libraries,
            ranges,
            model: stored.and_then(|stored| stored.model),
            ..usual
        }
    }
}

#[derive(Args)]
pub(crate) struct ChecksArgument {
    /// The kinds or groups to find, separated by commas. The groups are integer, conversion, bounds, float, accuracy,
    /// lossy, undefined and all
    /// [default: integer,bounds,float, and in a campaign lossy]
    #[arg(long, value_name = "LIST")]
    pub(crate) checks: Option<Checks>,
}

impl ChecksArgument {
    pub(crate) fn or_default(&self) -> Checks {
        self.checks.unwrap_or(Kinds::DEFAULT.into())
    }

    pub(crate) fn or_campaign_default(&self) -> Checks {
        self.checks.unwrap_or(self.or_default().with_lossy(true))
    }
}

#[derive(Args)]
pub(crate) struct SuppressionsArgument {
    /// A file of unwanted findings, a KIND:PATTERN on each line, as UBSan has them. May be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
}

impl SuppressionsArgument {
    pub(crate) fn read(&self) -> anyhow::Result<Suppressions> {
        let mut suppressions = Suppressions::default();
        self.suppressions.iter().try_for_each(|path| suppressions.read(path)).map(|()| suppressions)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

fn relative_error(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|error| (1e-18..=1.0).contains(error))
        .ok_or("give a number from 1e-18 to 1, such as 1e-6".into())
}

/// A number of bytes. As for `dd` and `ulimit`, a bare K, M, G or T is a power of 1,024.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    let binary = if text.to_lowercase().ends_with(['k', 'm', 'g', 't']) { "i" } else { "" };
    let size = format!("{text}{binary}").parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    size.filter(|&size| size <= recipe::LARGEST)
        .ok_or("give a size of up to 1T, such as 0, 500M or 4G".into())
}

fn megabytes(text: &str) -> Result<u64, String> {
    if text == "none" {
        Ok(0)
    } else {
        text.parse().map_err(|_| "give a whole number of megabytes, or `none`".into())
    }
}

/// The options of a command that runs many jobs.
#[derive(Args)]
pub(crate) struct BatchArguments {
    /// The folder for the results. The same command resumes it
    #[arg(short = 'o', long, value_name = "OUT")]
    pub(crate) out: PathBuf,
    /// Run only the K-th of N equal parts, counted from 1. The parts may share OUT
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    pub(crate) shard: Shard,
    /// How many to run at once [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl BatchArguments {
    pub(crate) fn jobs(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }
}

/// A parser for the solvers' names.
pub(crate) fn solver() -> impl TypedValueParser<Value = &'static dyn Solver> {
    PossibleValuesParser::new(SOLVERS.iter().map(|solver| solver.name()))
        .map(|name| brink_solver::named(&name).unwrap_or(SOLVERS[0]))
}

/// A parser for the names in `table`.
pub(crate) fn one_of<T: Copy + Send + Sync>(
    table: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let lookup = move |chosen: String| {
        table.iter().find(|(name, _)| *name == chosen).map_or(table[0].1, |(_, value)| *value)
    };
    PossibleValuesParser::new(table.iter().map(|(name, _)| *name)).map(lookup)
}
