//! Running a campaign, or a command in shards, as a Slurm job array over a shared folder.
//!
//! One script serves two jobs: the array, and a job that follows it and merges the results into OUT.

mod budget;
mod queue;
mod script;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brink_campaign::status::Status;
use brink_campaign::{Setup, project};
use brink_executor::Target;

pub use budget::Budget;
pub use queue::Submitted;

/// The folder in OUT for scripts, logs, and what each task had spent when it first started.
const FOLDER: &str = ".slurm";
/// The merged report in OUT.
const REPORT: &str = "report.txt";
/// Options of `sbatch` that would break the two jobs, each with its remedy.
const RESERVED: [(&str, &str); 3] =
    [("--array", "use --tasks"), ("--wait", "give it to `brink slurm`"), ("--wrap", "leave it out")];

/// A job array.
pub struct Plan {
    /// The program `brink`, at a path that the nodes share.
    pub brink: PathBuf,
    /// The absolute path of the folder that the tasks run in.
    pub folder: PathBuf,
    /// The absolute path of OUT.
    pub out: PathBuf,
    /// The number of tasks.
    pub tasks: u32,
    /// The cores for each.
    pub cores: u32,
    /// The user's options for `sbatch`, each `--name` or `--name=value`. They overrule Brink's.
    pub options: Vec<String>,
    /// What the tasks do.
    pub work: Work,
}

/// What the tasks of an array do.
pub enum Work {
    /// Each is an instance of one campaign.
    Campaign(Instances),
    /// Each does a part of a command that takes `--shard K/N`, and that without it merges the parts and prints the
    /// result.
    Shards {
        /// The command's name.
        command: String,
        /// The command's arguments.
        arguments: Vec<OsString>,
    },
}

/// The instances of a campaign. Task K is the instance `NAME-K`.
pub struct Instances {
    /// Whether each is a `brink project`, whose command runs the tests. The first to start runs them for all.
    pub is_project: bool,
    /// The start of their names.
    pub name: String,
    /// Whether the first is the campaign's main instance.
    pub has_main: bool,
    /// What each may spend, over all the times that Slurm starts it.
    pub budget: Budget,
    /// The first one's seed. Each other has the next number.
    pub seed: Option<u64>,
    /// The other options of `brink fuzz`.
    pub options: Vec<OsString>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

impl Plan {
    /// The folder of scripts and logs.
    pub fn logs(&self) -> PathBuf {
        self.out.join(FOLDER)
    }

    /// Where the merged report will be.
    pub fn report(&self) -> PathBuf {
        self.out.join(REPORT)
    }

    /// Refuses what no script could say safely.
    fn check_words(&self) -> Result<()> {
        for option in &self.options {
            let name = option.split('=').next().unwrap_or_default();
            ensure!(
                name.len() > 2
                    && name.starts_with("--")
                    && !name.contains(' ')
                    && !option.contains(char::is_control),
                "{option:?} is not one long option of sbatch on one line; give each as in --sbatch=--mem=4G"
            );
            if let Some((_, remedy)) = RESERVED.iter().find(|(reserved, _)| *reserved == name) {
                anyhow::bail!("sbatch's {name} would break the job array; {remedy}");
            }
        }
        // In the name of a log, a backslash turns off the patterns that tell the tasks apart.
        ensure!(
            self.out.to_str().is_some_and(|out| !out.contains(|c: char| c == '\\' || c.is_control())),
            "Slurm cannot keep logs in {:?}; give -o a path in UTF-8 with no backslash or control character",
            self.out
        );
        if let Work::Campaign(Instances { name, .. }) = &self.work {
            ensure!(
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
                "the instance name {name:?} is not valid; use letters, digits, - and _"
            );
        }
        Ok(())
    }

    /// Refuses now what every task would refuse after its wait in the queue.
    fn check_files(&self) -> Result<()> {
        let Work::Campaign(Instances { is_project, name, command, .. }) = &self.work else { return Ok(()) };
        if *is_project {
            return project::check_folder(&self.out, name);
        }
        Target::open(&Setup::new(
            command.clone(),
            Default::default(),
            Default::default(),
            Default::default(),
        ))?;
        ensure!(
            is_bare(&self.out) || Status::read(&self.out).is_ok(),
            "{} holds something other than a campaign that this Brink reads; choose a new or empty folder for -o",
            self.out.display()
        );
        Ok(())
    }

    /// The batch script. With the argument `merge` it merges, and with none it is one task.
    pub fn script(&self) -> Result<String> {
        self.check_words()?;
        Ok(script::write(self))
    }

    /// Submits the array, and the job that merges.
    pub fn submit(&self) -> Result<Submitted<'_>> {
        let script = self.script()?;
        self.check_files()?;
        queue::submit(self, &script)
    }
}

/// Whether `folder` has no file in sight, in itself or in its folders.
fn is_bare(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().all(|entry| {
        entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_bare(&entry.path())
    })
}

/// Writes a file in the folder of scripts and logs, whole or not at all.
fn put(path: &Path, text: &str) -> Result<()> {
    let staged = path.with_added_extension("part");
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(&staged, text))
        .and_then(|()| fs::rename(&staged, path))
        .with_context(|| {
            format!("cannot write {}; give -o a shared folder with room that you may write", path.display())
        })
}
