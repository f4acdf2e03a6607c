//! Running the trials of an experiment, and keeping each that ends.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow};
use brink_cluster::shards::{Shard, SharedFolder};
use brink_fuzzer::Options;
use brink_fuzzer::sets::SetOptions;
use nix::fcntl::{Flock, FlockArg};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::campaigns::{self, CAMPAIGN};
use crate::file::Experiment;
use crate::judging::KEPT;
use crate::pairing::{Pairing, Work};
use crate::peers::SEEDS;
use crate::results::Results;
use crate::trial::Trial;
use crate::{Target, report, sets};

const TRIALS: &str = "trials";
const RECORD: &str = "trial.json";
/// The page in OUT.
pub const PAGE: &str = "report.html";

/// An experiment to run. Its paths are relative to the current folder.
pub struct Plan<'a> {
    /// The experiment.
    pub experiment: &'a Experiment,
    /// The folder for the results, as an absolute path.
    pub out: PathBuf,
    /// The part of the trials to run here.
    pub shard: Shard,
    /// How many to run at once.
    pub jobs: usize,
    /// The path of `brink`, which runs the judge.
    pub brink: PathBuf,
    /// Reads the arguments of `brink fuzz`, and refuses those that the experiment sets itself.
    pub parse: fn(&[String]) -> Result<Options>,
    /// Reads the options of `brink solve` that choose the solver.
    pub parse_solver: fn(&[String]) -> Result<SetOptions>,
}

/// Something for the user to see.
pub enum Event<'a> {
    /// This many trials are to be run, and this many were done before.
    Started(usize, usize),
    /// A trial has ended.
    Ended(&'a Trial),
    /// Something is amiss with the trials of this target and configuration. The other trials go on.
    Warning([&'a str; 2], &'a str),
}

impl<'a> Plan<'a> {
    fn pairings(&self) -> Result<Vec<Pairing<'a>>> {
        let pair = if self.experiment.is_on_sets() { sets::pairings } else { campaigns::pairings };
        let by_target = self.experiment.targets.iter().map(|target| pair(self, target));
        Ok(by_target.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Refuses an experiment of which any trial could not start.
    pub fn check_all(&self) -> Result<()> {
        self.pairings().map(drop)
    }
}

/// One trial to run.
struct Job<'a> {
    pairing: &'a Pairing<'a>,
    number: u32,
    seed: u64,
    folder: PathBuf,
}

impl Job<'_> {
    /// The trial's result, if it has ended under the same conditions. A damaged one counts as none.
    fn stored(&self) -> Option<Trial> {
        let trial: Trial = serde_json::from_slice(&fs::read(self.folder.join(RECORD)).ok()?).ok()?;
        (trial.digest == self.pairing.digest && trial.seed == self.seed).then_some(trial)
    }

    /// Takes its folder, and empties it. A trial that was cut off starts again, since a resumed one would not be like
    /// the others. An earlier record goes with its campaign, and one of a set stays until a new one replaces it.
    fn claim(&self) -> Result<Flock<File>> {
        let cannot_write = || format!("cannot write in {}; free some space", self.folder.display());
        fs::create_dir_all(&self.folder).with_context(cannot_write)?;
        let lock = Flock::lock(
            File::open(&self.folder).with_context(cannot_write)?,
            FlockArg::LockExclusiveNonblock,
        )
        .map_err(|_| {
            anyhow!("another process is running {}; give each its own --shard", self.folder.display())
        })?;
        for earlier in
            [CAMPAIGN, KEPT, SEEDS].map(|name| self.folder.join(name)).iter().filter(|path| path.exists())
        {
            fs::remove_file(self.folder.join(RECORD)).ok();
            fs::remove_dir_all(earlier).with_context(cannot_write)?;
        }
        Ok(lock)
    }

    fn run(&self, interrupt: &AtomicBool, observer: &(dyn Fn(Event<'_>) + Sync)) -> Result<Trial> {
        let Pairing { names, digest, work, judge } = self.pairing;
        let warn = |text: &str| {
            // Brink's warnings are the same in each trial.
            if self.number == 1 || matches!(work, Work::Peer(_)) {
                observer(Event::Warning(*names, text));
            }
        };
        if let Work::Peer(peer) = work {
            peer.prepare(&self.folder)?;
        }
        let fuzz = || match work {
            Work::Peer(peer) => peer.run(&self.folder, self.seed, interrupt, &warn),
            Work::Campaign(options) => campaigns::run(options, &self.folder, self.seed, interrupt, &warn),
            Work::Set(work) => sets::run(work, self.seed, interrupt),
        };
        let trial = match judge {
            Some(judge) => judge.score(&self.folder, fuzz, || interrupt.load(Relaxed)),
            None => fuzz(),
        };
        let [target, configuration] = names.map(String::from);
        Ok(Trial {
            target,
            configuration,
            number: self.number,
            seed: self.seed,
            digest: digest.clone(),
            ..trial?
        })
    }
}

/// All first trials come first, so that a machine's changing load, and an early stop, touch every configuration alike.
fn jobs<'a>(experiment: &Experiment, pairings: &'a [Pairing<'a>], folder: &Path) -> Vec<Job<'a>> {
    let job = |number: u32, pairing: &'a Pairing<'a>| Job {
        pairing,
        number,
        seed: experiment.seed.wrapping_add(u64::from(number) - 1),
        folder: folder.join(pairing.names[0]).join(pairing.names[1]).join(number.to_string()),
    };
    // Each round starts one further on, so that no configuration keeps to one shard, and thus to one machine.
    let round = |number: u32| {
        pairings
            .iter()
            .cycle()
            .skip(number as usize - 1)
            .take(pairings.len())
            .map(move |pairing| job(number, pairing))
    };
    (1..=experiment.trials).flat_map(round).collect()
}

/// Runs the `open` jobs, and stores each that ends. A trial that fails ends only the trials of its own target and
/// configuration. Gives the cause of each such failure.
fn run_jobs(
    plan: &Plan<'_>,
    mut open: Vec<&Job<'_>>,
    store: &SharedFolder,
    interrupt: &AtomicBool,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Vec<String>> {
    let failures = Mutex::new(BTreeMap::new());
    let failures = || failures.lock();
    let work = |job: &&Job<'_>| -> Result<()> {
        let names @ [target, configuration] = job.pairing.names;
        let key = names.map(String::from);
        if failures().contains_key(&key) {
            return Ok(());
        }
        let _lock = job.claim()?;
        match job.run(interrupt, observer) {
            _ if interrupt.load(Relaxed) => {}
            Ok(trial) => {
                store.put(&job.folder.join(RECORD), &serde_json::to_vec(&trial)?)?;
                observer(Event::Ended(&trial));
            }
            Err(error) => {
                observer(Event::Warning(
                    names,
                    &format!("trial {} failed; its cause follows at the end", job.number),
                ));
                failures().insert(key, format!("{target}, {configuration}, trial {}: {error:#}", job.number));
            }
        }
        Ok(())
    };
    let workers = rayon::ThreadPoolBuilder::new().num_threads(plan.jobs).build()?;
    // The current folder belongs to the whole process, so only trials whose programs run in one folder run at once.
    open.sort_by_key(|job| job.pairing.program_folder());
    for group in open.chunk_by(|a, b| a.pairing.program_folder() == b.pairing.program_folder()) {
        group[0].pairing.set().map(|set| set.enter()).transpose()?;
        workers.install(|| {
            group.iter().take_while(|_| !interrupt.load(Relaxed)).par_bridge().try_for_each(work)
        })?;
    }
    Ok(failures().values().cloned().collect())
}

/// Warns of each known bug whose file the judge's build does not name. That is no error, since a shared library may.
fn warn_of_absent_bugs(target: &Target, observer: &dyn Fn(Event<'_>)) {
    let program = target.judge.as_ref().filter(|_| !target.bugs.is_empty()).map(|judge| &judge.value[0]);
    let Some(image) = program.and_then(|program| fs::read(which::which(program).ok()?).ok()) else { return };
    for (bug, file) in target.bugs.iter().filter_map(|bug| Some((&bug.name, bug.file_not_in(&image)?))) {
        let text = format!("its program has no source file {file}; check the place of the bug {bug:?}");
        observer(Event::Warning([&target.name, "the judge"], &text));
    }
}

/// Runs each trial of `plan` that has not ended, until all have or `interrupt` is set, and writes the results.
pub fn run<'a>(
    plan: &Plan<'a>,
    interrupt: &AtomicBool,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Results<'a>> {
    let (experiment, pairings) = (plan.experiment, plan.pairings()?);
    let store = SharedFolder::open(&plan.out, TRIALS, "the trials of an experiment")?;
    let all = jobs(experiment, &pairings, store.jobs());
    let (open, done): (Vec<_>, Vec<_>) = plan.shard.of(&all).partition(|job| job.stored().is_none());
    experiment.targets.iter().for_each(|target| warn_of_absent_bugs(target, observer));
    observer(Event::Started(open.len(), done.len()));
    let failures = run_jobs(plan, open, &store, interrupt, observer)?;

    let sets =
        pairings.iter().filter_map(|pairing| Some((pairing.names[0], pairing.set()?.clone()))).collect();
    store.in_turn(|| {
        let results = Results {
            sets,
            failures,
            ..Results::new(experiment, all.iter().filter_map(Job::stored).collect())
        };
        for (name, bytes) in results.sheets()?.into_iter().chain([(PAGE, report::html(&results)?)]) {
            store.put(&store.out().join(name), &bytes)?;
        }
        Ok(results)
    })
}
