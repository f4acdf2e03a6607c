//! The choice between a built-in solver and an outside one, and a worker's instance of either.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use brink_solver::{Answer, Objective, Outcome, Outside, Problem, Random, Solver};

use crate::solver_process::SolverProcess;

/// A larger file, such as a model, counts in a digest by its size and its time of change.
const LARGEST_HASHED_FILE: u64 = 64 << 20;

/// How to start an outside solver.
#[derive(Clone, Debug)]
pub struct SolverCommand {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The folder in which it runs.
    pub folder: PathBuf,
    /// The longest wait for one of its messages.
    pub timeout: Duration,
}

impl SolverCommand {
    fn blame(&self) -> String {
        format!("the solver `{}` failed", self.words.join(" "))
    }
}

/// A hash of the files that a command's `words` name from `folder`, so that editing a script changes it.
pub fn digest_of_command(words: &[String], folder: &Path) -> u64 {
    let contents = |word: &String| {
        let path = folder.join(word);
        let data = path.metadata().ok().filter(|data| data.is_file())?;
        if data.len() <= LARGEST_HASHED_FILE {
            std::fs::read(path).ok()
        } else {
            Some(format!("{} {:?}", data.len(), data.modified().ok()).into_bytes())
        }
    };
    words.iter().filter_map(contents).fold(0, |hash, bytes| twox_hash::XxHash64::oneshot(hash, &bytes))
}

/// The method of solving.
#[derive(Clone)]
pub enum SolverChoice {
    /// One of [`brink_solver::SOLVERS`].
    BuiltIn(&'static dyn Solver),
    /// A program that speaks the protocol.
    Outside(SolverCommand),
}

impl SolverChoice {
    /// Checks that the solver starts. Gives a hash of an outside solver's files.
    pub fn check(&self) -> Result<u64> {
        self.start(&AtomicBool::new(false))?;
        Ok(match self {
            SolverChoice::BuiltIn(_) => 0,
            SolverChoice::Outside(command) => digest_of_command(&command.words, &command.folder),
        })
    }

    /// Starts the solver for one worker. Setting `interrupt` ends any wait for it.
    pub(crate) fn start<'a>(&'a self, interrupt: &'a AtomicBool) -> Result<ActiveSolver<'a>> {
        match self {
            SolverChoice::BuiltIn(solver) => Ok(ActiveSolver::BuiltIn(*solver)),
            SolverChoice::Outside(command) => {
                let solver = SolverProcess::start(command, interrupt).and_then(Outside::greet);
                Ok(ActiveSolver::Outside {
                    solver: solver.with_context(|| command.blame())?,
                    command,
                    interrupt,
                })
            }
        }
    }
}

/// A solver that is ready for problems.
pub(crate) enum ActiveSolver<'a> {
    BuiltIn(&'static dyn Solver),
    Outside { solver: Outside<SolverProcess<'a>>, command: &'a SolverCommand, interrupt: &'a AtomicBool },
}

impl ActiveSolver<'_> {
    pub(crate) fn name(&self) -> &str {
        match self {
            ActiveSolver::BuiltIn(solver) => solver.name(),
            ActiveSolver::Outside { solver, .. } => solver.name(),
        }
    }

    /// Makes one attempt at `problem`.
    pub(crate) fn solve(
        &mut self,
        problem: &Problem<'_>,
        objective: &mut dyn Objective,
        rng: &mut Random,
    ) -> Result<Outcome> {
        match self {
            ActiveSolver::BuiltIn(solver) => Ok(brink_solver::solve(*solver, problem, objective, rng)),
            ActiveSolver::Outside { solver, command, interrupt } => {
                match solver.solve(problem, objective, rng) {
                    // The user has cut the conversation short, which is no fault of the solver's.
                    Err(_) if interrupt.load(Relaxed) => {
                        Ok(Outcome { answer: Answer::Failed, fields: Vec::new() })
                    }
                    outcome => outcome.with_context(|| command.blame()),
                }
            }
        }
    }
}
