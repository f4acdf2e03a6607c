//! `brink slurm`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use brink_cluster::slurm::{Budget, Instances, Plan, Work};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Subcommand, value_parser};

use crate::{Flagged, options, print, tell};

/// The commands that take `-o OUT` and `--shard K/N`, and that merge the shards when run without it.
const SHARDED: [&str; 2] = ["juliet", "compare"];
/// The commands that take `-S NAME`, and of which several can share one campaign.
const CAMPAIGNS: [&str; 2] = ["project", "fuzz"];
/// The start of the instances' names, unless `-M` or `-S` gives another.
const NAME: &str = "task";

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
#[command(override_usage = "brink slurm [OPTIONS] --tasks <N> <COMMAND>...")]
pub(crate) struct Arguments {
    /// The number of tasks: instances of the campaign, or shards. Each gets as many cores as the command's -j
    #[arg(long, value_name = "N", required = true, value_parser = value_parser!(u32).range(1..=100_000))]
    tasks: Option<u32>,
    /// The partition to run in
    #[arg(long, value_name = "P")]
    partition: Option<String>,
    /// A long option for sbatch, such as --mem=4G; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Print the batch script, and submit nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait for the jobs, and print the merged report
    #[arg(long)]
    wait: bool,
    /// `project`, `fuzz`, `juliet` or `compare`, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(subcommand)]
    internal: Option<Internal>,
}

/// What the batch script calls.
#[derive(Subcommand)]
enum Internal {
    /// Print what is left of a task's budget as options of `brink fuzz`, or `spent`
    #[command(hide = true)]
    BudgetLeft {
        totals: PathBuf,
        mark: PathBuf,
        #[arg(long, value_parser = options::duration)]
        time: Option<Duration>,
        #[arg(long)]
        execs: Option<u64>,
    },
}

/// The command to run, as its own parser read it.
struct Inner {
    definition: clap::Command,
    matches: ArgMatches,
}

impl Inner {
    /// Exits as `brink WORDS` would if they are wrong, or ask for help.
    fn parse(name: &str, words: &[OsString]) -> Result<Inner> {
        let mut cli = crate::definition();
        let parsed = cli.try_get_matches_from_mut([OsString::from("brink")].iter().chain(words));
        let matches = parsed.unwrap_or_else(|error| error.exit()).subcommand_matches(name).cloned();
        let (definition, matches) =
            cli.find_subcommand(name).cloned().zip(matches).context("no such command")?;
        Ok(Inner { definition, matches })
    }

    /// The options and operands that the user gave.
    fn given(&self) -> impl Iterator<Item = &Arg> {
        let is_given = |arg: &&Arg| {
            self.matches.try_contains_id(arg.get_id().as_str()).unwrap_or(false)
                && self.matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        self.definition.get_arguments().filter(is_given)
    }

    fn values(&self, arg: &Arg) -> Vec<OsString> {
        self.matches.get_raw(arg.get_id().as_str()).into_iter().flatten().map(OsString::from).collect()
    }

    /// The value given for the option with this letter.
    fn value(&self, letter: char) -> Option<OsString> {
        self.values(self.given().find(|arg| has_letter(arg, letter))?).pop()
    }

    fn text(&self, letter: char) -> Option<String> {
        self.value(letter).map(|value| value.to_string_lossy().into())
    }

    fn number<T: std::str::FromStr>(&self, letter: char) -> Option<T> {
        self.text(letter)?.parse().ok()
    }

    /// An option as words that mean the same wherever they stand.
    fn words(&self, arg: &Arg) -> Vec<OsString> {
        let short = || format!("-{}", arg.get_short().unwrap_or_default());
        let flag = arg.get_long().map_or_else(short, |long| format!("--{long}"));
        if !arg.get_action().takes_values() {
            return vec![flag.into()];
        }
        let join = |value: OsString| OsString::from_iter([format!("{flag}=").into(), value]);
        self.values(arg).into_iter().map(join).collect()
    }

    /// The instances of a campaign. Name, budget and seed differ between tasks, so they are kept apart.
    fn instances(&self) -> Instances {
        let (command, options): (Vec<_>, Vec<_>) = self.given().partition(|arg| arg.is_positional());
        let is_common = |arg: &&Arg| !"MSVEs".chars().any(|letter| has_letter(arg, letter));
        let is_project = self.definition.get_name() == "project";
        Instances {
            is_project,
            name: self.text('M').or(self.text('S')).unwrap_or(NAME.into()),
            has_main: !is_project && (self.text('M').is_some() || self.text('S').is_none()),
            budget: Budget {
                time: self.text('V').and_then(|time| options::duration(&time).ok()),
                execs: self.number('E'),
            },
            seed: self.number('s'),
            options: options.into_iter().filter(is_common).flat_map(|arg| self.words(arg)).collect(),
            command: command.into_iter().flat_map(|arg| self.values(arg)).collect(),
        }
    }
}

fn has_letter(arg: &Arg, letter: char) -> bool {
    arg.get_short_and_visible_aliases().is_some_and(|letters| letters.contains(&letter))
}

fn plan(arguments: &Arguments) -> Result<Plan> {
    let Some((name, rest)) = arguments.command.split_first() else { bail!("no command was given; name one") };
    let name = name.to_string_lossy();
    ensure!(
        CAMPAIGNS.contains(&&*name) || SHARDED.contains(&&*name),
        "`{name}` cannot run as a job array; name {}, {}, and then its arguments",
        CAMPAIGNS.join(", "),
        SHARDED.join(" or ")
    );
    let inner = Inner::parse(&name, &arguments.command)?;
    ensure!(
        !inner.given().any(|arg| arg.get_long() == Some("shard")),
        "each task is given a shard of its own; leave out --shard"
    );
    let folder =
        std::env::current_dir().context("the current folder is gone; change to one that the nodes share")?;
    let partition = arguments.partition.iter().map(|partition| format!("--partition={partition}"));
    Ok(Plan {
        brink: std::env::current_exe()?,
        out: folder.join(inner.value('o').context("the results need a shared folder; name one with -o")?),
        folder,
        tasks: arguments.tasks.unwrap_or(1),
        cores: inner.number('j').unwrap_or(1),
        options: partition.chain(arguments.sbatch.iter().cloned()).collect(),
        work: match &*name {
            _ if CAMPAIGNS.contains(&&*name) => Work::Campaign(inner.instances()),
            _ => Work::Shards { command: name.into(), arguments: rest.to_vec() },
        },
    })
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    if let Some(Internal::BudgetLeft { totals, mark, time, execs }) = arguments.internal {
        let left = Budget { time, execs }.left(&totals, &mark)?;
        print(|out| writeln!(out, "{}", left.map_or("spent".into(), Budget::options)))?;
        return Ok(false);
    }
    let plan = plan(&arguments)?;
    if arguments.dry_run {
        let script = plan.script()?;
        print(|out| out.write_all(script.as_bytes()))?;
        return Ok(false);
    }
    let jobs = plan.submit()?;
    tell(&format!(
        "Submitted the job array {}, and job {} to write {} after it.\nThe logs are in {}. To stop early: scancel {0}",
        jobs.array,
        jobs.merge,
        plan.report().display(),
        plan.logs().display()
    ));
    if arguments.wait {
        let report = jobs.wait(|text| tell(&format!("brink: warning: {text}")))?;
        print(|out| report.lines().try_for_each(|line| writeln!(out, "{}", brink_report::printable(line))))?;
    } else {
        print(|out| writeln!(out, "{}", jobs.array))?;
    }
    Ok(false)
}
