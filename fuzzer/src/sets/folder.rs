//! A set's folder: `set.json`, `predicates.jsonl` and `inputs/`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use brink_campaign::{Input, Predicate, Setup, Start};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const MANIFEST: &str = "set.json";
const PREDICATES: &str = "predicates.jsonl";
const INPUTS: &str = "inputs";
pub(super) const MOST_PREDICATES: usize = 100_000;
const LARGEST_FILE: u64 = 256 << 20;

/// One line of `predicates.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenPredicate {
    /// The predicate's number. It stays when other lines are deleted.
    pub number: u32,
    /// What is wanted, and where.
    pub predicate: Predicate,
    /// The site's [lasting name](brink_executor::Program::lasting_name), in hexadecimal.
    pub site: String,
    /// The name of the file in `inputs/` that reaches it.
    pub input: usize,
}

impl FrozenPredicate {
    /// Whether the predicate is that a guard fires.
    pub fn is_guard(&self) -> bool {
        self.predicate.goal == "fire"
    }
}

/// `set.json`, and also as much of a campaign's `brink.json` as a set needs.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    pub(super) setup: Setup,
}

/// Predicates of one program, each with an input that reaches it.
#[derive(Clone, Debug)]
pub struct PredicateSet {
    /// The set's folder, as an absolute path.
    pub folder: PathBuf,
    /// How the program is run.
    pub setup: Setup,
    /// The predicates, in the file's order.
    pub predicates: Vec<FrozenPredicate>,
}

/// The text of a file, without any byte order mark.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= LARGEST_FILE, "it is over the limit of {} MiB", LARGEST_FILE >> 20);
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn read_predicates(path: &Path) -> Result<Vec<FrozenPredicate>> {
    let shown = path.display();
    let text = read_text(path).with_context(|| format!("cannot read {shown}; restore it, as UTF-8"))?;
    let (mut predicates, mut numbers) = (Vec::new(), BTreeSet::new());
    for (line, place) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let frozen: FrozenPredicate = serde_json::from_str(line).map_err(|error| {
            anyhow!(
                "{shown}:{place}: this is no predicate ({:.200}); restore the line, or delete it",
                error.to_string()
            )
        })?;
        let number = frozen.number;
        ensure!(
            numbers.insert(number),
            "{shown}:{place}: predicate {number} is there twice; delete one line"
        );
        predicates.push(frozen);
    }
    ensure!(
        (1..=MOST_PREDICATES).contains(&predicates.len()),
        "{shown} has {} predicates; keep from 1 to {MOST_PREDICATES}",
        predicates.len()
    );
    Ok(predicates)
}

impl PredicateSet {
    /// Reads the set in `folder`. A `command` that is not empty takes the place of the stored one, and runs in the
    /// current folder.
    pub fn read(folder: &Path, command: Vec<OsString>) -> Result<PredicateSet> {
        let path = folder.join(MANIFEST);
        let text = read_text(&path).with_context(|| {
            format!("{} holds no set of predicates; make one with `brink predicates`", folder.display())
        })?;
        let Manifest { format, mut setup } = serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged; restore it, or freeze the set again", path.display()))?;
        ensure!(
            format <= FORMAT,
            "{} has format {format}, and this Brink reads up to {FORMAT}; use a newer Brink",
            folder.display()
        );
        if !command.is_empty() {
            setup.start = Start { command, folder: std::env::current_dir()? };
        }
        let predicates = read_predicates(&folder.join(PREDICATES))?;
        Ok(PredicateSet { folder: std::path::absolute(folder)?, setup, predicates })
    }

    /// Writes the set, and the input that `load` gives for each name. The manifest comes last, so a folder that was cut
    /// off is no set.
    pub(super) fn write(&self, load: impl Fn(usize) -> Result<Input>) -> Result<()> {
        fs::create_dir_all(self.folder.join(INPUTS))?;
        for name in self.input_names() {
            load(name)?.write(&self.input_path(name))?;
        }
        let lines = self.predicates.iter().map(|frozen| Ok(serde_json::to_string(frozen)? + "\n"));
        fs::write(self.folder.join(PREDICATES), lines.collect::<Result<String>>()?)?;
        let manifest = Manifest { format: FORMAT, setup: self.setup.clone() };
        Ok(fs::write(self.folder.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?)
    }

    pub(super) fn input_names(&self) -> BTreeSet<usize> {
        self.predicates.iter().map(|frozen| frozen.input).collect()
    }

    fn input_path(&self, name: usize) -> PathBuf {
        self.folder.join(INPUTS).join(name.to_string())
    }

    pub(super) fn input(&self, name: usize) -> Result<Input> {
        let path = self.input_path(name);
        ensure!(path.is_file(), "{} is missing; restore it, or freeze the set again", path.display());
        Input::read(&path)
    }

    /// Makes the folder in which the program runs the current one, for the whole process.
    pub fn enter(&self) -> Result<()> {
        let folder = &self.setup.start.folder;
        std::env::set_current_dir(folder).with_context(|| {
            format!("the program ran in {}, which cannot be entered; give its command anew", folder.display())
        })
    }
}
