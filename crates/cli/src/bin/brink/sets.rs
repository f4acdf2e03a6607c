//! `brink predicates` and `brink solve`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use brink_fuzzer::sets::{Bench, Frozen, PredicateSet, Selection, SetOptions, freeze};
use brink_report::counted;
use clap::{Args, value_parser};

use crate::options::Format;
use crate::solver::SolverArguments;
use crate::{Flagged, compare, fuzz, print, tell};

#[derive(Args)]
pub(crate) struct PredicatesArguments {
    /// The campaign's folder
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// A new folder for the set
    #[arg(short = 'o', long = "out", value_name = "SET")]
    set: PathBuf,
    /// Only these, separated by commas: guards, branches, a group of guards such as float, or a kind
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    kind: Vec<String>,
    /// Only those that the campaign has gone on to satisfy, and that thus have a solution
    #[arg(long)]
    satisfied: bool,
    /// Only this many of those, chosen at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// The seed of the sample
    #[arg(short = 's', long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// The options that a configuration may have in an experiment on sets.
#[derive(Args)]
struct MethodArguments {
    #[command(flatten)]
    solver: SolverArguments,
    /// Move single bytes, and recognise no numbers
    #[arg(long, value_name = "PART", value_parser = ["fields"])]
    without: Option<String>,
}

impl MethodArguments {
    fn options(self) -> SetOptions {
        SetOptions { solver: self.solver.choice(), has_fields: self.without.is_none() }
    }
}

#[derive(Args)]
pub(crate) struct SolveArguments {
    /// A folder that `brink predicates` has made
    #[arg(value_name = "SET")]
    set: PathBuf,
    /// The predicate's number
    #[arg(value_name = "NUMBER")]
    number: u32,
    #[command(flatten)]
    method: MethodArguments,
    /// The budget in runs, as an experiment's `execs`
    #[arg(short = 'E', long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=brink_experiment::MOST_RUNS_PER_PREDICATE))]
    execs: u64,
    /// The seed of the random numbers, as a trial's
    #[arg(short = 's', long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write the input that solves the predicate to this file
    #[arg(short = 'o', long = "out", value_name = "FILE")]
    solution: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The program and its arguments, if they have moved since the campaign
    #[arg(value_name = "PROGRAM", last = true)]
    command: Vec<OsString>,
}

/// The options of a trial on a set, from the `words` of its target and configuration.
pub(crate) fn trial_options(words: &[String]) -> Result<SetOptions> {
    let remedy = "on a set use only --solver, --solver-command, --solver-timeout and --without fields";
    compare::parse_options(words.iter().map(String::as_str), remedy).map(MethodArguments::options)
}

pub(crate) fn predicates(
    PredicatesArguments { out, set: folder, kind, satisfied, sample, seed }: PredicatesArguments,
) -> Result<Flagged> {
    let selection =
        Selection { kinds: kind, only_satisfied: satisfied, sample: sample.map(usize::from), seed };
    let Frozen { set, candidates, unstable } = freeze(&out, &folder, &selection, &*fuzz::interrupt_flag()?)?;
    if unstable > 0 {
        tell(&format!(
            "brink: warning: passing over {} whose operands differ between runs",
            counted(unstable, "predicate")
        ));
    }
    let (count, guards) =
        (set.predicates.len(), set.predicates.iter().filter(|frozen| frozen.is_guard()).count());
    let line = format!(
        "{}: {count} of {}, {guards} at guards and {} at branches",
        folder.display(),
        counted(candidates, "predicate"),
        count - guards
    );
    print(|out| writeln!(out, "{}", brink_report::printable(&line)))?;
    Ok(false)
}

pub(crate) fn solve(arguments: SolveArguments) -> Result<Flagged> {
    let SolveArguments { set, number, method, execs, seed, solution, format, command } = arguments;
    let (set, options, interrupt) =
        (PredicateSet::read(&set, command)?, method.options(), fuzz::interrupt_flag()?);
    let frozen = set.predicates.iter().find(|frozen| frozen.number == number).with_context(|| {
        format!(
            "the set has no predicate {number}; take a `number` from {}/predicates.jsonl",
            set.folder.display()
        )
    })?;
    let solution_path = solution.map(std::path::absolute).transpose().context("give -o a file")?;
    set.enter()?;
    let transcript = Bench::start(&set, &options, &interrupt)?.solve(frozen, execs, seed)?;
    ensure!(!interrupt.load(Relaxed), "interrupted before the solver had ended");
    ensure!(
        transcript.score.reached,
        "the frozen input no longer reaches predicate {number}; check the files that the program reads, or freeze the set again"
    );
    print(|out| match format {
        Format::Text => brink_experiment::transcript_text(frozen, &transcript, out),
        Format::Json => brink_experiment::transcript_json(frozen, &transcript, out),
    })?;
    if let Some((input, path)) = transcript.solution.zip(solution_path) {
        input
            .write(&path)
            .with_context(|| format!("cannot write {}; choose another file for -o", path.display()))?;
    }
    Ok(false)
}
