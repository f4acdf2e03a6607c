//! The options that choose a solver.

use std::time::Duration;

use anyhow::Result;
use brink_fuzzer::{SolverChoice, SolverCommand};
use brink_solver::{SOLVERS, Solver};
use clap::Args;

use crate::options;

/// A command line that has been split into words.
#[derive(Clone)]
struct Words(Vec<String>);

fn words(text: &str) -> Result<Words, &'static str> {
    let words = shlex::split(text).ok_or("a quotation never ends; close it")?;
    if words.is_empty() { Err("the command is empty; name the solver's program") } else { Ok(Words(words)) }
}

#[derive(Args)]
pub(crate) struct SolverArguments {
    /// The method of solving
    #[arg(long, value_name = "NAME", default_value = SOLVERS[0].name(), value_parser = options::solver())]
    solver: &'static dyn Solver,
    /// An outside solver to use instead, such as 'python3 solver.py'. The command is split as a shell would
    #[arg(long, value_name = "COMMAND", value_parser = words, overrides_with = "solver")]
    solver_command: Option<Words>,
    /// The longest wait for one message of an outside solver
    #[arg(long, value_name = "D", default_value = "30s", value_parser = options::duration)]
    solver_timeout: Duration,
}

impl SolverArguments {
    pub(crate) fn choice(self) -> SolverChoice {
        let Some(Words(words)) = self.solver_command else { return SolverChoice::BuiltIn(self.solver) };
        let folder = std::env::current_dir().unwrap_or_default();
        SolverChoice::Outside(SolverCommand { words, folder, timeout: self.solver_timeout })
    }
}
