//! The targets that a project's tests have shown, as they are stored in the campaign's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_campaign::project::{self, FOLDER};
use brink_campaign::{Feed, Input, InputPart, Setup};
use serde::{Deserialize, Serialize};

use crate::{cannot_write, with_command};

/// The most characters of a program's name that its target's name has.
const LONGEST_NAME: usize = 48;

/// How a target takes its input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Way {
    /// As its tests gave it: words, variables and files.
    Recorded,
    /// As a file that its only word names. Its fork server starts after it has read its words.
    File,
    /// On standard input, or as a harness's argument.
    Bytes,
    /// As the arguments that its tests pass to the library.
    Calls,
    /// The same, for the functions that trust their callers. What those give is folded away.
    InternalCalls,
}

impl Way {
    /// The end of the name of a target that searches calls in this way.
    pub(crate) fn suffix(self) -> Option<&'static str> {
        match self {
            Way::Calls => Some("calls"),
            Way::InternalCalls => Some("internal-calls"),
            Way::Recorded | Way::File | Way::Bytes => None,
        }
    }

    pub(crate) fn is_for_calls(self) -> bool {
        self.suffix().is_some()
    }
}

/// One target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub(crate) name: String,
    /// The program, relative to the project's folder if it lies there.
    pub(crate) program: PathBuf,
    pub(crate) way: Way,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) libraries: Vec<PathBuf>,
    /// The names of the parameters whose arguments are searched.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) parameters: BTreeSet<String>,
}

impl Planned {
    /// How it is run in the project whose setup is `whole`.
    pub(crate) fn setup(&self, whole: &Setup) -> Setup {
        let words =
            [self.program.clone().into()].into_iter().chain((self.way == Way::File).then(|| "@@".into()));
        let feed = match self.way {
            Way::Recorded => Feed { own_folder: true, ..whole.feed.with([InputPart::Scene]) },
            Way::Calls | Way::InternalCalls => {
                let internal = self.way == Way::InternalCalls;
                Feed { own_folder: true, scene: true, calls: true, internal, ..Feed::default() }
            }
            Way::File | Way::Bytes => Feed { args: false, env: false, ..whole.feed },
        };
        let ranges = if self.way.is_for_calls() { whole.ranges.clone() } else { Vec::new() };
        Setup { feed, ranges, libraries: self.libraries.clone(), ..with_command(whole, words.collect()) }
    }
}

/// A file's length and the time of its last change, if it exists.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|data| (data.len(), data.mtime(), data.mtime_nsec()))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Plan {
    /// How the tests were run, and the limits under which seeds were chosen.
    tests: Option<Setup>,
    pub(crate) targets: Vec<Planned>,
    /// The programs, their libraries and their sources. Once any has changed, the tests are run again.
    stamps: BTreeMap<PathBuf, Stamp>,
}

pub(crate) fn path_in(out: &Path) -> PathBuf {
    out.join(FOLDER).join("plan.json")
}

/// The folder of the seeds for `target`.
pub(crate) fn seeds_of(out: &Path, target: &str) -> PathBuf {
    out.join(FOLDER).join("seeds").join(target)
}

/// Makes `inputs` the seeds for `target`.
pub(crate) fn store_seeds(out: &Path, target: &str, inputs: &[Input]) -> Result<()> {
    let folder = seeds_of(out, target);
    fs::remove_dir_all(&folder).ok();
    for (number, input) in inputs.iter().enumerate() {
        let stored =
            fs::create_dir_all(&folder).and_then(|()| input.write(&folder.join(format!("test-{number:04}"))));
        stored.with_context(|| cannot_write(&folder))?;
    }
    Ok(())
}

impl Plan {
    /// The plan in `out`. If there is none, it has no targets.
    pub(crate) fn read(out: &Path) -> Result<Plan> {
        project::read(&path_in(out)).map(Option::unwrap_or_default)
    }

    pub(crate) fn save(&self, out: &Path) -> Result<()> {
        project::save(&path_in(out), self)
    }

    /// Whether running the `tests` again would show the same.
    pub(crate) fn holds_for(&self, tests: &Setup) -> bool {
        self.tests.as_ref().is_some_and(|old| (&old.start, old.limits) == (&tests.start, tests.limits))
            && self.stamps.iter().all(|(path, old)| stamp(path) == *old)
    }

    /// Notes that the plan comes from these `tests`, and from the `files` as they are now.
    pub(crate) fn seal(&mut self, tests: &Setup, files: impl Iterator<Item = PathBuf>) {
        self.tests = Some(tests.clone());
        self.stamps =
            files.filter(|path| path.to_str().is_some()).map(|path| (path.clone(), stamp(&path))).collect();
        self.targets.sort_by(|a, b| a.name.cmp(&b.name));
    }

    /// The name for the target that takes the input of `program` in this `way`. That is its file's name, with a
    /// number if another target has that.
    pub(crate) fn name_for(&self, program: &Path, way: Way) -> String {
        let is_same = |target: &&Planned| target.program == program && target.way.suffix() == way.suffix();
        if let Some(known) = self.targets.iter().find(is_same) {
            return known.name.clone();
        }
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let plain = String::from_iter(name.chars().take(LONGEST_NAME).map(|c| match c {
            _ if c.is_ascii_alphanumeric() || c == '-' => c,
            _ => '_',
        }));
        let stem =
            Vec::from_iter(plain.split('-').filter(|part| !part.is_empty()).chain(way.suffix())).join("-");
        let mut names =
            (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        names
            .find(|name| !name.is_empty() && self.targets.iter().all(|it| it.name != *name))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_keeps_one_name_that_an_instance_can_have() {
        let mut plan = Plan::default();
        for program in ["./a/tool", "./b/tool", "./[", "./x--y.test-", "./-"] {
            let name = plan.name_for(program.as_ref(), Way::Bytes);
            plan.targets.push(Planned {
                name,
                program: program.into(),
                way: Way::Bytes,
                libraries: Vec::new(),
                parameters: BTreeSet::new(),
            });
        }
        assert_eq!(
            Vec::from_iter(plan.targets.iter().map(|it| &it.name)),
            ["tool", "tool_2", "_", "x-y_test", "_2"]
        );
        assert_eq!(plan.name_for("./b/tool".as_ref(), Way::Bytes), "tool_2");
    }
}
