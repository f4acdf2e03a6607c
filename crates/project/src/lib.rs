//! Fuzzing a whole project. Its tests are [recorded](recording), each recorded run is [staged](staging) as inputs, and
//! those that cover something new are [chosen](seeds) as seeds. The [plan] lists the targets. Each has a campaign of
//! its own, and those [share](sharing) the workers.

#![forbid(unsafe_code)]

mod calls;
mod guesses;
mod plan;
mod privacy;
mod programs;
mod recording;
mod seeds;
mod sharing;
mod staging;
mod standings;
mod survey;

use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use brink_campaign::project::{self, FOLDER};
use brink_campaign::{InputPart, Limits, Range, Setup, Start};
use brink_fuzzer::{Event, Options, Progress, dictionary};
use brink_libfuzzer::Companions;
use rayon::prelude::*;

use crate::plan::{Plan, Planned};

/// A project whose targets are known.
pub struct Project {
    /// The options of the whole search. The command is that of the tests.
    options: Options,
    targets: Vec<Options>,
    /// The unpacked seeds of harnesses.
    _companions: Vec<Companions>,
    /// Held by each fuzzer at work in the folder, so that no other runs the tests meanwhile.
    _lock: File,
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write in {}; free some space, or choose another folder for -o", folder.display())
}

/// The options for the campaign on `planned`. `whole` has those of the project.
fn options_of(whole: &Options, planned: &Planned, companions: &Companions) -> Result<Options> {
    let mut setup = planned.setup(&whole.setup);
    let Limits { time, memory } = setup.limits;
    setup.limits =
        Limits { time: companions.timeout.unwrap_or(time), memory: companions.memory.unwrap_or(memory) };
    let recorded = Some(plan::seeds_of(&whole.out, &planned.name)).filter(|folder| folder.is_dir());
    let words = companions.dictionary.as_deref().map(dictionary::read).transpose()?;
    Ok(Options {
        setup,
        seeds: recorded.into_iter().chain(companions.seeds.iter().map(|it| it.path().into())).collect(),
        name: project::instance_of(&planned.name, &whole.name),
        target: Some(planned.name.clone()),
        dictionary: words.unwrap_or_default(),
        max_len: companions.max_len.unwrap_or(whole.max_len),
        largest: whole.largest.or(companions.max_len.map(|len| len as u64)),
        ..whole.clone()
    })
}

impl Project {
    /// Finds the targets of the project whose tests are the command of `options`. The tests are run unless the folder has
    /// a record of them that still holds. `tell` is given notes and warnings.
    pub fn open(
        mut options: Options,
        interrupt: &AtomicBool,
        tell: &(dyn Fn(&str) + Sync),
    ) -> Result<Project> {
        options.setup.feed = options.setup.feed.with([InputPart::Args, InputPart::Env]);
        brink_fuzzer::check_confinement(options.setup.feed)?;
        project::check_folder(&options.out, &options.name)?;
        let folder = options.out.join(FOLDER);
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::options().read(true).append(true).create(true).open(folder.join("lock")))
            .with_context(|| cannot_write(&folder))?;
        let is_alone = lock.try_lock().is_ok();
        if is_alone {
            let earlier = Plan::read(&options.out)?;
            if earlier.holds_for(&options.setup) {
                tell(&format!(
                    "the programs and their sources are unchanged, so the tests are not run again. To have them run, remove {}",
                    plan::path_in(&options.out).display()
                ));
            } else {
                survey::make_plan(&options, earlier, interrupt, tell)?.save(&options.out)?;
            }
        }
        lock.lock_shared().with_context(|| cannot_write(&folder))?;
        let plan = Plan::read(&options.out)?;
        ensure!(
            !plan.targets.is_empty(),
            "another fuzzer in {} has run the tests, and found no target; see its log",
            options.out.display()
        );
        for Range { name, .. } in &options.setup.ranges {
            ensure!(
                plan.targets.iter().any(|target| target.parameters.contains(name)),
                "no test passes an argument `{name}` that is searched; use the parameter's name in the function's definition"
            );
        }
        options.settled = Some(Default::default());
        let companions = plan.targets.iter().map(|planned| Companions::of(&planned.program));
        let companions = companions.collect::<Result<Vec<_>>>()?;
        let targets =
            plan.targets.iter().zip(&companions).map(|(planned, own)| options_of(&options, planned, own));
        Ok(Project {
            targets: targets.collect::<Result<_>>()?,
            options,
            _companions: companions,
            _lock: lock,
        })
    }

    /// The options of the whole search.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Searches until the budget is spent or `interrupt` is set. `observer` is told of all targets as of one campaign.
    pub fn fuzz(&self, interrupt: &AtomicBool, observer: &(dyn Fn(Event<'_>) + Sync)) -> Result<Progress> {
        let calls = Vec::from_iter(self.targets.iter().filter(|target| target.setup.feed.calls));
        calls.iter().try_for_each(|target| brink_functions::dismiss_calls(target, interrupt))?;
        let searched = sharing::run(&self.options, &self.targets, interrupt, observer);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.options.workers).build()?;
        let described = pool.install(|| {
            calls.par_iter().try_for_each(|target| brink_functions::describe_calls(target, interrupt))
        });
        searched.and_then(|progress| described.map(|()| progress))
    }
}

/// The setup of `whole`, for another `command`.
fn with_command(whole: &Setup, command: Vec<std::ffi::OsString>) -> Setup {
    Setup { start: Start { command, ..whole.start.clone() }, ..whole.clone() }
}
