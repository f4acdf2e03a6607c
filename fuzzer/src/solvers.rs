//! The choice between a built-in solver and an outside one, and a worker's instance of either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use brink_solver::{Answer, Objective, Outcome, Outside, Problem, Random, Solver};
use walkdir::WalkDir;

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

/// The files that make up the command of `words`: those that they name from `folder`, the program as `PATH` has it, and
/// the Python modules that lie beside a script or that `-m` names.
fn files_of_command(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(words.iter().map(|word| folder.join(word)));
    files.extend(words.first().and_then(|program| which::which(program).ok()));
    let is_python = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "py");
    let modules_in = |folder: &Path, depth| {
        let entries = WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().flatten();
        Vec::from_iter(entries.map(|entry| entry.into_path()).filter(is_python))
    };
    for pair in words.windows(2).filter(|pair| pair[0] == "-m") {
        let top = folder.join(pair[1].split('.').next().unwrap_or_default());
        files.extend(modules_in(&top, usize::MAX).into_iter().chain([top.with_extension("py")]));
    }
    let folders = BTreeSet::from_iter(
        files.iter().filter(|it| is_python(it) && it.is_file()).filter_map(|it| it.parent()),
    );
    let beside = Vec::from_iter(folders.into_iter().flat_map(|folder| modules_in(folder, 1)));
    [files, beside].concat()
}

/// A hash of the files of a command that runs in `folder`, so that editing a script changes it.
pub fn digest_of_command(words: &[String], folder: &Path) -> u64 {
    let contents = |path: PathBuf| {
        let data = path.metadata().ok().filter(|data| data.is_file())?;
        if data.len() <= LARGEST_HASHED_FILE {
            std::fs::read(path).ok()
        } else {
            Some(format!("{} {:?}", data.len(), data.modified().ok()).into_bytes())
        }
    };
    let files = files_of_command(words, folder).into_iter().filter_map(contents);
    files.fold(0, |hash, bytes| twox_hash::XxHash64::oneshot(hash, &bytes))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_a_module_of_a_solver_changes_its_digest() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap()
        };
        write("script/main.py", "");
        for (command, file) in [
            ("python3 script/main.py", "script/step.py"),
            ("python3 -m one", "one.py"),
            ("python3 -m two.main", "two/in/a.py"),
        ] {
            let digest = |text| {
                write(file, text);
                digest_of_command(&Vec::from_iter(command.split(' ').map(String::from)), folder.path())
            };
            assert!(digest("1") == digest("1") && digest("1") != digest("2"), "{command}");
        }
        assert_ne!(digest_of_command(&["sh".into()], folder.path()), 0, "a program on PATH counts too");
    }
}
