//! One configuration on one target, checked and ready to run.

use std::path::Path;
use std::sync::Arc;

use brink_fuzzer::sets::PredicateSet;
use brink_fuzzer::{Options, TWIN_SLOWDOWN};

use crate::file::Budget;
use crate::judging::Judge;
use crate::peers::Peer;
use crate::sets::SetWork;

/// What each trial does.
pub(crate) enum Work {
    Campaign(Box<Options>),
    Peer(Peer),
    Set(SetWork),
}

pub(crate) struct Pairing<'a> {
    /// The names of the target and the configuration.
    pub(crate) names: [&'a str; 2],
    /// A hash of all that its trials depend on but their seeds.
    pub(crate) digest: String,
    pub(crate) work: Work,
    pub(crate) judge: Option<Judge>,
}

fn digest(files: u64, conditions: &str) -> String {
    format!("{:016x}", twox_hash::XxHash64::oneshot(files, conditions.as_bytes()))
}

/// A longer wait for a solver that has stalled changes no trial that has ended, so it must not run those again.
fn without_solver_timeout(words: &[String]) -> Vec<&String> {
    const OPTION: &str = "--solver-timeout";
    let is_part = |index: usize| {
        words[index].split('=').next() == Some(OPTION)
            || words[..index].last().is_some_and(|last| last == OPTION)
    };
    (0..words.len()).filter(|&index| !is_part(index)).map(|index| &words[index]).collect()
}

impl<'a> Pairing<'a> {
    /// `words` are the options of its trials, and `files` is a hash of the files that they read.
    pub(crate) fn new(
        names: [&'a str; 2],
        work: Work,
        words: &[String],
        budget: Budget,
        files: u64,
    ) -> Pairing<'a> {
        let words = without_solver_timeout(words);
        let conditions = match budget {
            Budget::Time(_) => format!("{words:?} {budget:?}"),
            Budget::Runs(_) => format!("{words:?} {budget:?} {TWIN_SLOWDOWN}"),
        };
        Pairing { names, digest: digest(files, &conditions), work, judge: None }
    }

    /// The same, scored by `judge`. `files` is a hash of the judge's files.
    pub(crate) fn judged_by(self, judge: Judge, files: u64) -> Pairing<'a> {
        let digest = digest(files, &format!("{} {:?}", self.digest, judge.command));
        Pairing { digest, judge: Some(judge), ..self }
    }

    pub(crate) fn set(&self) -> Option<&Arc<PredicateSet>> {
        match &self.work {
            Work::Campaign(_) | Work::Peer(_) => None,
            Work::Set(work) => Some(&work.set),
        }
    }

    /// The folder in which its program runs, if that need not be the experiment's.
    pub(crate) fn program_folder(&self) -> Option<&Path> {
        self.set().map(|set| set.setup.start.folder.as_path())
    }
}
