//! The search engine. Each worker runs the same [stages](stages), which send inputs to a [`Runner`](runner::Runner).
//! The runner keeps what is new in the corpus, and has each error replayed and stored as a finding.
//!
//! The engine reaches the target only through the traits of [`Launch`], for which its tests have a mock.

#![forbid(unsafe_code)]

mod attempts;
mod builds;
mod control;
mod corpus;
mod crashes;
mod dependence;
pub mod dictionary;
mod events;
mod extensions;
mod floats;
mod footholds;
mod gathering;
mod growth;
mod guards;
mod halves;
mod imports;
mod index;
mod leads;
mod loading;
mod locks;
mod meter;
#[cfg(test)]
mod mock;
mod mutators;
pub mod nearby;
mod options;
mod origin;
mod pause;
mod phrases;
mod predicates;
mod queue;
mod rechecking;
mod recorder;
mod runner;
mod saving;
mod seeds;
pub mod sets;
mod settled;
mod solver_process;
mod solvers;
mod solving;
mod stages;
mod state;
mod store;
mod supervisor;
mod suspects;
mod tables;
mod taint;
mod target_profile;
mod test_calls;
mod text;
mod tools;
mod trials;
mod tuning;
mod vocabulary;
mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use brink_campaign::Feed;
use brink_executor::{Executor, Launch, Observe, Rights, Target};
use brink_protocol::Checks;

pub use events::{Event, Progress, TargetProgress};
pub use growth::regrow;
pub use mutators::numeric::Argument;
pub use options::{DEFAULT_LARGEST, Options, Part};
pub use pause::Pause;
pub use settled::Settled;
pub use solvers::{SolverChoice, SolverCommand, digest_of_command};
pub use test_calls::arguments_of;
pub use tuning::TWIN_SLOWDOWN;

use crate::events::Notifier;
use crate::seeds::Seed;
use crate::state::SharedState;
use crate::target_profile::TargetProfile;

/// A campaign that is ready to start.
struct Prepared {
    /// The options, with what the program has turned out to need.
    options: Options,
    target: Arc<Target>,
    profile: TargetProfile,
    seeds: Vec<Seed>,
}

fn open(options: &Options) -> Result<Arc<Target>> {
    let mut target = Target::open(&options.setup)?;
    target.may_restore = options.has(Part::SnapshotRestore);
    target.is_stateless = options.arguments.is_some();
    Ok(Arc::new(target))
}

/// Refuses a search of settings that is not confined. Its runs name files at random.
pub fn check_confinement(feed: Feed) -> Result<()> {
    ensure!(
        !(feed.varies_settings() && Rights::granted().unconfined),
        "options, variables and the clock are searched only in confined runs, since those may name any file; leave out \
         --unconfined, and give --writable for what must be written"
    );
    Ok(())
}

/// Checks the program and reads the seeds, without touching the campaign's folder.
fn prepare(options: &Options, warn: &mut dyn FnMut(&str)) -> Result<Prepared> {
    check_confinement(options.setup.feed)?;
    let (mut options, mut target) = (options.clone(), open(options)?);
    let is_harness = Executor::start(target.clone(), Checks::NONE)?.is_persistent();
    imports::check(&options)?;
    let read = |path: &std::path::PathBuf| seeds::read(path, options.max_len, &mut *warn);
    let seeds =
        Vec::from_iter(options.seeds.iter().map(read).collect::<Result<Vec<_>>>()?.into_iter().flatten());
    if !is_harness && extensions::matter(&options, &seeds)? {
        options.setup.feed.scene = true;
        target = open(&options)?;
    }
    Ok(Prepared { profile: TargetProfile::of(&options, is_harness), options, target, seeds })
}

/// Checks that a campaign could start. Gives a hash of what it would start from: the build, solver, seeds and
/// dictionary.
pub fn check(options: &Options) -> Result<u64> {
    let Prepared { target, seeds, .. } = prepare(options, &mut |_| {})?;
    let inputs = seeds
        .iter()
        .map(|seed| std::fs::read(&seed.path).unwrap_or_default())
        .chain(options.dictionary.clone());
    let programs = target.program().build() ^ options.solver.check()?;
    Ok(inputs.fold(programs, |hash, bytes| twox_hash::XxHash64::oneshot(hash, &bytes)))
}

/// Runs or resumes a campaign until its budget is spent or `interrupt` is set.
pub fn fuzz(
    options: &Options,
    interrupt: &AtomicBool,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Progress> {
    let mut skipped = Vec::new();
    let Prepared { options, target, profile, seeds } = prepare(options, &mut |text| {
        observer(Event::Warning(text));
        skipped.push(text.to_owned());
    })?;
    let state = SharedState::open(&options, profile, &target, interrupt, Notifier::new(observer))?;
    if let Some(first) = skipped.first() {
        let others = if skipped.len() > 1 {
            format!(" (and {} more such warnings)", skipped.len() - 1)
        } else {
            String::new()
        };
        state.notifier.note_limitation(&format!("{first}{others}"));
    }
    supervisor::run(&state, seeds)
}
