//! Scores Brink on a folder in the layout of NIST's Juliet suite. `docs/juliet.md` gives the rule.
//!
//! This is the only crate that knows the suite. It uses the compiler and the fuzzer as any user would.

#![forbid(unsafe_code)]

mod building;
mod flaws;
mod record;
mod results;
mod scoring;
mod suite;
mod table;
mod telling;
mod ubsan;
mod weakness;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use brink_cluster::shards::Shard;
use brink_solver::Solver;
use rayon::prelude::*;

pub use record::{CaseResult, Class};
pub use suite::Selection;
pub use table::table;

use building::Tools;
use results::Store;
use suite::{Case, Suite};

/// Which cases to run, and how.
pub struct Plan {
    /// The suite's folder.
    pub folder: PathBuf,
    /// The folder for the results.
    pub out: PathBuf,
    /// Which cases count.
    pub selection: Selection,
    /// The part of them to run here.
    pub shard: Shard,
    /// How many cases to run at once.
    pub jobs: usize,
    /// The most runs for a bad build.
    pub bad_runs: u64,
    /// The runs for a good build.
    pub good_runs: u64,
    /// The solver.
    pub solver: &'static dyn Solver,
    /// Whether to keep each case's programs and campaigns.
    pub keep: bool,
    /// The path of `brink-cc`, with `brink-c++` beside it.
    pub compiler: PathBuf,
}

/// Something for the user to see.
pub enum Event<'a> {
    /// This many cases are to be run, and this many were done before.
    Started(usize, usize),
    /// A case has been scored.
    Scored(&'a CaseResult),
}

/// The state of the selected cases, over all shards.
pub struct Results {
    /// Those that have been scored, by name.
    pub records: Vec<CaseResult>,
    /// How many have not.
    pub pending: usize,
}

/// Scores each case of `plan` that has no result yet, until all have or `interrupt` is set.
pub fn run(plan: &Plan, interrupt: &AtomicBool, observer: &(dyn Fn(Event<'_>) + Sync)) -> Result<Results> {
    let suite = Suite::read(&plan.folder)?;
    let cases = suite.select(&plan.selection)?;
    let store = Store::open(&plan.out)?;
    let stored =
        |case: &Case| store.read(&case.name).filter(|record| record.digest == scoring::digest(case, plan));
    let own: Vec<&Case> = plan.shard.of(&cases).copied().collect();
    // A build may have failed, or have had only 64 bits, for want of space or of a package. So it is tried again.
    let open: Vec<&Case> = own
        .iter()
        .copied()
        .filter(|case| {
            stored(case).is_none_or(|record| matches!(record.class, Class::BuildFailed | Class::CannotOccur))
        })
        .collect();
    observer(Event::Started(open.len(), own.len() - open.len()));

    if !open.is_empty() {
        let tools = Tools::prepare(
            &plan.compiler,
            &suite.support,
            open.iter().any(|case| case.weakness.needs_32_bits()),
        )?;
        let work = |case: &&Case| -> Result<()> {
            let kept = plan.keep.then(|| store.folder_for(&case.name));
            let record = scoring::score(case, plan, &tools, kept)?;
            // Ctrl-C reaches the compiler too, whose failure then says nothing about the case.
            if !interrupt.load(Relaxed) {
                store.write(&record)?;
                observer(Event::Scored(&record));
            }
            Ok(())
        };
        let workers = rayon::ThreadPoolBuilder::new().num_threads(plan.jobs).build()?;
        workers.install(|| {
            open.iter().take_while(|_| !interrupt.load(Relaxed)).par_bridge().try_for_each(work)
        })?;
    }
    store.summarise(|| {
        let records: Vec<CaseResult> = cases.iter().filter_map(|case| stored(case)).collect();
        Results { pending: cases.len() - records.len(), records }
    })
}
