//! The inputs that other fuzzers add: to their instances in the same campaign, and to foreign corpora.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::files::{QUEUE, entries, numbered};
use crate::project::target_of;

/// A folder whose time is this old has had all the changes that the time stands for.
const SETTLED: Duration = Duration::from_secs(2);

/// An input of another fuzzer's.
pub struct Offer {
    /// The input's file.
    pub path: PathBuf,
    /// Where it comes from, for a name in the queue, as in `sync:main,src:000012`.
    pub origin: String,
    /// The input's instance and its number there, unless it is foreign.
    from: Option<(String, usize)>,
}

/// Keeps track of what has been taken from each.
pub struct Neighbours {
    /// The campaign's folder, and the name of the instance that imports.
    own: Option<(PathBuf, String)>,
    /// In a project, the target of that instance. Those of other targets are no neighbours.
    pub target: Option<String>,
    foreign: Vec<PathBuf>,
    /// For each other instance, the first number that has not been taken.
    pub taken: BTreeMap<String, usize>,
    /// The time that each queue had when it was last listed.
    listed: HashMap<PathBuf, SystemTime>,
    /// The foreign files that have been offered, each with its time and size.
    offered: HashSet<u64>,
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Neighbours {
    /// For the instance `own`, if it has neighbours at all, which has `taken` this much from them before.
    pub fn new(
        own: Option<(PathBuf, String)>,
        foreign: Vec<PathBuf>,
        taken: BTreeMap<String, usize>,
    ) -> Neighbours {
        Neighbours { own, target: None, foreign, taken, listed: HashMap::new(), offered: HashSet::new() }
    }

    /// What is new since the last look. A folder that cannot be read just now has nothing.
    pub fn look(&mut self) -> Vec<Offer> {
        let mut offers = Vec::new();
        let instances = self.own.as_ref().and_then(|(out, _)| entries(out).ok()).unwrap_or_default();
        let names: Vec<String> = instances.iter().map(|instance| name_of(instance)).collect();
        for (instance, name) in instances
            .iter()
            .zip(&names)
            .filter(|(_, name)| self.own.as_ref().is_some_and(|(_, own)| own != *name))
            .filter(|(_, name)| self.target.as_ref().is_none_or(|target| target_of(name) == target))
        {
            let queue = instance.join(QUEUE);
            let Ok(changed) = queue.metadata().and_then(|data| data.modified()) else { continue };
            if self.listed.get(&queue) == Some(&changed) {
                continue;
            }
            let inputs = numbered(&queue).unwrap_or_default();
            let next = self.taken.entry(name.clone()).or_insert(0);
            // An instance that was started afresh counts from zero again.
            if inputs.last().is_some_and(|(last, _)| last + 1 < *next) {
                *next = 0;
            }
            // What it has imported from a third instance is taken from there.
            let is_own =
                |path: &Path| !names.iter().any(|third| name_of(path).contains(&format!(",sync:{third},")));
            let plain: String =
                name.chars().filter(|&c| c.is_ascii_alphanumeric() || "_-".contains(c)).take(64).collect();
            for (number, path) in inputs.into_iter().filter(|(number, path)| *number >= *next && is_own(path))
            {
                offers.push(Offer {
                    path,
                    origin: format!("sync:{plain},src:{number:06}"),
                    from: Some((name.clone(), number)),
                });
            }
            if changed.elapsed().is_ok_and(|age| age > SETTLED) {
                self.listed.insert(queue, changed);
            }
        }
        for (index, folder) in self.foreign.iter().enumerate() {
            let is_shown = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            for entry in WalkDir::new(folder)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_shown)
                .flatten()
            {
                let Some(data) = entry.metadata().ok().filter(|data| data.is_file()) else { continue };
                let state = format!("{:?}", (entry.path(), data.modified().ok(), data.len()));
                if self.offered.insert(twox_hash::XxHash64::oneshot(0, state.as_bytes())) {
                    offers.push(Offer {
                        path: entry.into_path(),
                        origin: format!("sync:foreign_{index}"),
                        from: None,
                    });
                }
            }
        }
        offers
    }

    /// Notes that `offer`, and all before it from the same instance, have been run.
    pub fn note_taken(&mut self, offer: Offer) {
        self.taken.extend(offer.from.map(|(name, number)| (name, number + 1)));
    }
}
