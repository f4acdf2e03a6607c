//! `brink compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use brink_experiment::{Event, Experiment, PAGE, Plan};
use brink_report::counted;
use clap::{Args, Command};

use crate::options::BatchArguments;
use crate::{Flagged, fuzz, print, sets, tell};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The experiment's TOML file. Paths in it are relative to its folder
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    batch: BatchArguments,
    /// Check that every trial could start, and run none
    #[arg(long)]
    check: bool,
}

/// Reads options from an experiment's file. Of two alike, the later holds. A mistake is told with `remedy`.
pub(crate) fn parse_options<'a, T: Args>(words: impl Iterator<Item = &'a str>, remedy: &str) -> Result<T> {
    let parser = T::augment_args(Command::new("trial"))
        .no_binary_name(true)
        .args_override_self(true)
        .disable_help_flag(true);
    parser.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let message = error.to_string();
        let cause = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        anyhow!("{}; {remedy}", Vec::from_iter(cause.split_whitespace()).join(" "))
    })
}

fn show(event: Event<'_>) {
    tell(&match event {
        Event::Started(open, done) => format!("{open} trials to run, {done} done before"),
        Event::Warning([target, configuration], text) => {
            format!("brink: warning: {target}, {configuration}: {text}")
        }
        Event::Ended(trial) => {
            let solved = trial.scores.iter().filter(|score| score.solved).count();
            let result = match trial.scores.len() {
                0 => {
                    let found = trial
                        .new_findings()
                        .chain(trial.wraps.iter().chain(&trial.crashes).filter(|it| !it.on_seed));
                    format!(
                        "{}, {}",
                        counted(found.count(), "finding"),
                        counted(trial.end.edges as usize, "edge")
                    )
                }
                all => format!("{solved} of {all} predicates solved"),
            };
            // Another fuzzer's runs are not known.
            let runs =
                if trial.end.execs > 0 { format!(", {} runs", trial.end.execs) } else { String::new() };
            format!("{}, {}, trial {}: {result}{runs}", trial.target, trial.configuration, trial.number)
        }
    });
}

pub(crate) fn run(Arguments { file, batch, check }: Arguments) -> Result<Flagged> {
    let experiment = Experiment::read(&file)?;
    let plan = Plan {
        experiment: &experiment,
        out: std::path::absolute(&batch.out).context("give -o a folder")?,
        shard: batch.shard,
        jobs: batch.jobs(),
        brink: std::env::current_exe()?,
        parse: fuzz::trial_options,
        parse_solver: sets::trial_options,
    };
    std::env::set_current_dir(Path::new(".").join(&file).with_file_name(""))?;
    if check {
        return plan.check_all().map(|()| false);
    }
    let results = brink_experiment::run(&plan, &*fuzz::interrupt_flag()?, &show)?;
    print(|out| brink_experiment::text(&results, out))?;
    tell(&format!("The charts are in {}, with CSV files beside it", batch.out.join(PAGE).display()));
    ensure!(
        results.failures.is_empty(),
        "{}\nThe trials that ended are kept, and the same command runs the others.",
        results.failures.join("\n")
    );
    Ok(false)
}
