//! The `brink` command.

#![forbid(unsafe_code)]

mod compare;
mod diff;
mod doctor;
mod expand;
mod function;
mod fuzz;
mod inspect;
mod judge;
mod juliet;
mod libfuzzer;
mod manual;
mod minimize;
mod options;
mod project;
mod regression;
mod replay;
mod report;
mod rights;
mod sets;
mod slurm;
mod solver;
mod status;
mod watch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Traces fragment the heap, and glibc then takes ever longer to find room for each copy of an input.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds arithmetic errors in C and C++ programs built with brink-cc or brink-c++.
#[derive(Parser)]
#[command(name = "brink", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The whole command line, for parsing it and for describing it.
fn definition() -> clap::Command {
    rights::offer(Cli::command())
}

#[derive(Subcommand)]
enum Command {
    /// Run a project's tests, then search the programs that they ran, with their options and files. The same command resumes
    Project(project::Arguments),
    /// Search for errors. The same command on an existing OUT resumes it
    Fuzz(fuzz::Arguments),
    /// Search a library's functions, with no harness
    Function(function::Arguments),
    /// Search under libFuzzer's command line. A harness that is run by hand starts this itself
    Libfuzzer(libfuzzer::Arguments),
    /// Score the cases of a folder in the layout of NIST's Juliet suite
    Juliet(juliet::Arguments),
    /// Compare solvers, options and fuzzers over repeated trials
    Compare(compare::Arguments),
    /// Freeze a campaign's predicates, each with its input, as a set for `brink compare`
    Predicates(sets::PredicatesArguments),
    /// Give one predicate of a set to a solver, and show the distance of each run
    Solve(sets::SolveArguments),
    /// Score any fuzzer's inputs on a build by plain clang
    Judge(judge::Arguments),
    /// Show how the instances of a campaign are doing
    Status(status::Arguments),
    /// Show a campaign's findings
    Report(report::Arguments),
    /// Tell whether findings still occur in today's build
    Check(regression::CheckArguments),
    /// Write a minimised input for each bug, as a folder of regression tests
    Export(regression::ExportArguments),
    /// Shrink a finding's input, or a corpus
    Minimize(minimize::Arguments),
    /// Run one input and print each error
    Replay(replay::Arguments),
    /// Write the real bytes of a stored input, which may be a recipe
    Expand(expand::Arguments),
    /// Compare outputs with those of an independent implementation
    Diff(diff::Arguments),
    /// Show the input offsets behind each branch and guard of one run
    Taint(inspect::TaintArguments),
    /// List a program's guards, or how near a campaign has come to firing each
    Sites(inspect::SitesArguments),
    /// Run a campaign, a Juliet run or a comparison as a Slurm job array
    Slurm(slurm::Arguments),
    /// Check this machine, by building and fuzzing a tiny program
    Doctor,
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    Man {
        /// The folder for them, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// Whether a command that did its job has something to flag with exit status 1.
type Flagged = bool;

/// The `brink-cc` that belongs to this `brink`.
fn compiler() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("brink-cc"))
}

/// Has `write` fill standard output. A reader that leaves early, such as `head`, is no error.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::from(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, which may be gone if the terminal is.
fn tell(text: &str) {
    let lines: Vec<_> = text.lines().map(brink_report::printable).collect();
    writeln!(io::stderr(), "{}", lines.join("\n")).ok();
}

/// Runs `command`, and gives its exit status.
fn run(command: Command) -> Result<u8> {
    let flagged = match command {
        Command::Project(arguments) => project::run(arguments),
        Command::Fuzz(arguments) => fuzz::run(arguments),
        Command::Libfuzzer(arguments) => return Ok(libfuzzer::run(arguments)),
        Command::Status(arguments) => status::run(arguments),
        Command::Function(arguments) => function::run(arguments),
        Command::Juliet(arguments) => juliet::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Predicates(arguments) => sets::predicates(arguments),
        Command::Solve(arguments) => sets::solve(arguments),
        Command::Judge(arguments) => judge::run(arguments),
        Command::Minimize(arguments) => minimize::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Check(arguments) => regression::check(arguments),
        Command::Export(arguments) => regression::export(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Expand(arguments) => expand::run(arguments),
        Command::Taint(arguments) => inspect::taint(arguments),
        Command::Slurm(arguments) => slurm::run(arguments),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::man(&folder),
        Command::Sites(arguments) => inspect::sites(arguments),
    };
    flagged.map(u8::from)
}

fn main() -> ExitCode {
    let matches = definition().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let status = rights::grant(&matches).and_then(|()| run(cli.command));
    brink_executor::untold_refusals().iter().for_each(|refusal| tell(&format!("brink: warning: {refusal}")));
    ExitCode::from(status.unwrap_or_else(|error| {
        tell(&format!("brink: error: {error:#}"));
        2
    }))
}
