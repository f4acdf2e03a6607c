//! Fuzzing a library's functions with no harness: one generated harness, and one instance, for each.

#![forbid(unsafe_code)]

mod c;
mod call;
mod describing;
mod handles;
mod harness;
mod in_tests;
mod length;
mod profile;
mod results;
mod source;
mod witness;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use brink_campaign::Instance;
use brink_executor::Program;
use brink_fuzzer::{Options, Progress};
use brink_protocol::prototype::Prototype;
use globset::{Glob, GlobSet};
use rayon::prelude::*;

pub use call::Preconditions;
pub use harness::relink;
pub use in_tests::{describe_calls, dismiss_calls};
pub use length::Length;

use call::Call;
use handles::Constructors;

/// Which functions to fuzz, and how.
pub struct Plan {
    /// The options of each function's campaign. Its command, name and input are filled in.
    pub campaign: Options,
    /// The compiler that builds the harnesses.
    pub compiler: PathBuf,
    /// The libraries, and any further words for the link.
    pub link: Vec<OsString>,
    /// The patterns that functions' names must match.
    pub patterns: Vec<String>,
    /// Functions to call once first.
    pub setup: Vec<String>,
    /// What the arguments may be.
    pub preconditions: Preconditions,
    /// How many functions to fuzz at once.
    pub jobs: usize,
}

/// What became of one function.
pub enum Outcome {
    /// The function was fuzzed.
    Fuzzed(Box<Progress>),
    /// No harness can call it, for this reason.
    Skipped(String),
    /// The function's harness could not be built or run.
    Failed(anyhow::Error),
}

/// The external functions of the instrumented files among `link`, by symbol.
fn prototypes(link: &[OsString]) -> Result<BTreeMap<String, Prototype>> {
    let mut prototypes = BTreeMap::new();
    for (index, word) in link.iter().enumerate() {
        let is_value =
            index > 0 && link[index - 1].as_encoded_bytes().starts_with(b"-") && !Path::new(word).is_file();
        if !word.as_encoded_bytes().starts_with(b"-") && !is_value {
            let program = Program::of_file(Path::new(word))?;
            let found = program.modules().flat_map(|module| &module.prototypes);
            prototypes.extend(found.map(|prototype| (prototype.symbol.clone(), prototype.clone())));
        }
    }
    ensure!(
        !prototypes.is_empty(),
        "no library after `--` is instrumented; build it with CC=brink-cc, and name its .a, .so or .o file"
    );
    Ok(prototypes)
}

/// Fuzzes each function that `plan` selects, and tells `observer` of each as it ends.
pub fn fuzz(plan: &Plan, interrupt: &AtomicBool, observer: &(dyn Fn(&str, &Outcome) + Sync)) -> Result<()> {
    let globs = plan.patterns.iter().map(|pattern| {
        Glob::new(pattern).with_context(|| format!("`{pattern}` is no valid pattern; use *, ? and [...]"))
    });
    let globs = GlobSet::new(globs.collect::<Result<Vec<_>>>()?)?;
    let mut chosen = prototypes(&plan.link)?;
    let constructors = Constructors::of(chosen.values());
    let example = chosen.values().next().map(|prototype| prototype.name.clone()).unwrap_or_default();
    chosen.retain(|symbol, prototype| {
        (globs.is_match(symbol) || globs.is_match(&prototype.name)) && !plan.setup.contains(symbol)
    });
    ensure!(
        !chosen.is_empty(),
        "no function matches {}; the library has names such as {example}",
        plan.patterns.join(" or ")
    );
    let Preconditions { ranges, lengths, .. } = &plan.preconditions;
    let counts = lengths.iter().filter_map(|length| length.elements.as_ref().err());
    for name in
        ranges.iter().map(|range| &range.name).chain(lengths.iter().map(|length| &length.array)).chain(counts)
    {
        let mut parameters = chosen
            .values()
            .flat_map(|prototype| &prototype.signature)
            .flat_map(|signature| &signature.parameters);
        let free = Preconditions::default();
        let mut slots = chosen
            .values()
            .flat_map(|prototype| Call::new(prototype.clone(), &free))
            .flat_map(|call| call.slots);
        ensure!(
            parameters.any(|parameter| parameter.name == *name) || slots.any(|slot| slot.place.name == *name),
            "no matching function has an argument `{name}`; use its name in the definition"
        );
    }

    let workers = rayon::ThreadPoolBuilder::new().num_threads(plan.jobs).build()?;
    let work = |prototype: &Prototype| {
        let outcome = match constructors
            .admit(prototype)
            .and_then(|()| Call::new(prototype.clone(), &plan.preconditions))
        {
            Err(reason) => Outcome::Skipped(reason),
            Ok(call) => {
                fuzz_one(plan, &call, interrupt).map(Box::new).map_or_else(Outcome::Failed, Outcome::Fuzzed)
            }
        };
        observer(&prototype.name, &outcome);
        [matches!(outcome, Outcome::Fuzzed(_)), matches!(outcome, Outcome::Failed(_))]
    };
    let outcomes: Vec<_> = workers
        .install(|| chosen.values().par_bridge().filter(|_| !interrupt.load(Relaxed)).map(work).collect());
    let failed = outcomes.iter().filter(|[_, failed]| *failed).count();
    ensure!(
        failed == 0 || interrupt.load(Relaxed),
        "{failed} of {} functions could not be fuzzed; see the messages above",
        outcomes.len()
    );
    ensure!(
        interrupt.load(Relaxed) || outcomes.iter().any(|[fuzzed, _]| *fuzzed),
        "every matching function was skipped; write a harness for -fsanitize=fuzzer instead"
    );
    Ok(())
}

fn fuzz_one(plan: &Plan, call: &Call, interrupt: &AtomicBool) -> Result<Progress> {
    let harness = plan.campaign.out.join(harness::FOLDER).join(&call.symbol);
    let mut options = Options {
        name: call.symbol.clone(),
        arguments: Some(call.arguments()),
        max_len: call.input_len(),
        ..plan.campaign.clone()
    };
    options.setup.start.command = vec![std::path::absolute(&harness)?.into()];
    {
        // This refuses a folder that is not Brink's, or is in use, before anything is written to it.
        let _instance = Instance::open(&options.out, &options.name, &options.setup)?;
        harness::build(plan, call, &harness)?;
    }
    let progress = brink_fuzzer::fuzz(&options, interrupt, &|_| {})?;
    let instance = Instance::open(&options.out, &options.name, &options.setup)?;
    describing::describe(&instance.findings(), call, &options.setup, plan, interrupt)?;
    Ok(progress)
}
