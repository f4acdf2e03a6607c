//! `brink fuzz`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, ensure};
use brink_campaign::{Limits, Setup};
use brink_executor::{HALTS_LARGE_RUNS, InputLayout};
use brink_fuzzer::{Options, Part, dictionary};
use brink_libfuzzer::Companions;
use brink_protocol::Checks;
use brink_protocol::shared::MAX_INPUT;
use brink_scheduler::Schedule;
use clap::{Args, value_parser};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::options::{self, ChecksArgument, DEFAULT_LIMITS, TargetArguments};
use crate::solver::SolverArguments;
use crate::{Flagged, compare, tell, watch};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A folder of sample inputs, or one such file
    #[arg(short = 'i', long, value_name = "SEEDS")]
    seeds: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArguments,
    /// The longest input [default: 1048576]
    #[arg(short = 'G', long, value_name = "BYTES", value_parser = value_parser!(u32).range(1..=MAX_INPUT as i64))]
    max_len: Option<u32>,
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
    /// The longest input that growth builds, such as 4G, or 0 for no growth [default: what free memory allows, up to 8G;
    /// or the longest input, if that is given]
    #[arg(long, value_name = "SIZE", value_parser = options::size)]
    largest: Option<u64>,
    /// Count each run of the taint twin as 8 runs, as `brink compare` does
    #[arg(long)]
    count_twin: bool,
    /// The seed of the random numbers. With one worker and --execs, it decides the whole campaign
    #[arg(short = 's', long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    checks: ChecksArgument,
    #[command(flatten)]
    solver: SolverArguments,
    /// The order of work
    #[arg(long, value_name = "NAME", default_value = Schedule::NAMED[0].0, value_parser = options::one_of(Schedule::NAMED))]
    schedule: Schedule,
    /// Parts of the search to turn off, separated by commas, to measure what they contribute
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = options::one_of(Part::NAMED))]
    without: Vec<Part>,
    /// Log each of the solver's attempts in OUT/NAME/attempts.jsonl
    #[arg(long)]
    log_attempts: bool,
}

impl SearchArguments {
    /// The options for a campaign. `setup` is given the checks.
    pub(crate) fn options(self, setup: impl FnOnce(Checks) -> Setup) -> Options {
        Options {
            workers: self.jobs.into(),
            time: self.time,
            execs: self.execs,
            seed: self.seed.unwrap_or_else(|| RandomState::new().hash_one(())),
            largest: self.largest,
            counts_twin: self.count_twin,
            solver: self.solver.choice(),
            schedule: self.schedule,
            without: self.without,
            logs_attempts: self.log_attempts,
            ..Options::new(setup(self.checks.or_campaign_default()), self.out)
        }
    }
}

/// A flag that is set when the user asks to stop.
pub(crate) fn interrupt_flag() -> Result<Arc<AtomicBool>> {
    let interrupt = Arc::new(AtomicBool::new(false));
    // Under `nohup` a hang-up is ignored, and must stay so. On a terminal it ends the campaign in good order.
    for signal in [SIGINT, SIGTERM].into_iter().chain(io::stderr().is_terminal().then_some(SIGHUP)) {
        signal_hook::flag::register(signal, interrupt.clone())?;
        signal_hook::flag::register(signal, HALTS_LARGE_RUNS.clone())?;
    }
    Ok(interrupt)
}

impl Arguments {
    /// The campaign's options. What the files beside the program give fills in for those that are left out.
    fn options(self, companions: &Companions) -> Result<Options> {
        let Arguments { seeds, search, max_len, name, main, foreign, dictionaries, target } = self;
        let dictionaries = dictionaries.iter().chain(&companions.dictionary);
        let dictionary =
            dictionaries.map(|path| dictionary::read(path)).collect::<Result<Vec<_>>>()?.concat();
        let seeds =
            seeds.into_iter().chain(companions.seeds.iter().map(|folder| folder.path().into())).collect();
        let limits = Limits {
            time: companions.timeout.unwrap_or(DEFAULT_LIMITS.time),
            memory: companions.memory.unwrap_or(DEFAULT_LIMITS.memory),
        };
        let usual =
            search.options(|checks| target.setup(checks, Some(&Setup { limits, ..Setup::default() })));
        let (is_main, name) = (main.is_some(), main.or(name).unwrap_or(usual.name));
        let given_len = max_len.map(|len| len as usize).or(companions.max_len);
        let largest = usual.largest.or(given_len.map(|len| len as u64));
        let max_len = given_len
            .unwrap_or(usual.max_len)
            .min(MAX_INPUT - InputLayout::of(usual.setup.feed).longest_head());
        Ok(Options { seeds, name, is_main, foreign, dictionary, max_len, largest, ..usual })
    }
}

/// The options of a trial, from `words` that are arguments of this command. Of two alike, the later holds.
pub(crate) fn trial_options(words: &[String]) -> Result<Options> {
    const OUT: &str = "the trial's folder";
    let all = ["-o", OUT].into_iter().chain(words.iter().map(String::as_str));
    let arguments: Arguments = compare::parse_options(all, "use the options of `brink fuzz`")?;
    let SearchArguments { out, jobs, time, execs, seed, .. } = &arguments.search;
    ensure!(
        out.as_os_str() == OUT && *jobs == 1 && time.is_none() && execs.is_none() && seed.is_none(),
        "the experiment gives each trial its folder, worker, budget and seed; leave out -o, -j, -V, -E and -s"
    );
    let command = words.iter().skip_while(|word| *word != "--").count() - 1;
    ensure!(
        arguments.target.command.len() == command,
        "{:?} is not an option; put the program and its arguments in `command`",
        arguments.target.command[0]
    );
    arguments.options(&Companions::default())
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let companions = Companions::of(arguments.target.command[0].as_ref())?;
    companions.notes.iter().for_each(|note| tell(&format!("brink: {note}")));
    let options = arguments.options(&companions)?;
    let interrupt = interrupt_flag()?;
    watch::campaign(&options, &|observer| brink_fuzzer::fuzz(&options, &interrupt, observer))
}
