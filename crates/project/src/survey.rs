//! From a run of the tests to a plan: which programs become targets, and with which seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use brink_campaign::Input;
use brink_executor::{Observe, Program};
use brink_fuzzer::Options;
use walkdir::WalkDir;

use crate::calls::{self, CallSurvey, PublicHeaders};
use crate::guesses;
use crate::plan::{self, Plan, Planned, Way};
use crate::programs::{self, within};
use crate::recording::{self, Recording, Run};
use crate::seeds::{Chooser, Offer};
use crate::staging::Staged;

/// A message names this many programs.
const MOST_NAMED: usize = 6;
/// A harness tries this many of the files that the tests have read.
const MOST_FILES: usize = 4096;
/// The calls of this many of a program's runs become seeds. Some test runners start a process for each test.
const MOST_TEST_RUNS: usize = 1024;

/// Some of `paths`, for a message.
fn some_of<'a>(top: &Path, paths: impl ExactSizeIterator<Item = &'a PathBuf>) -> String {
    let more =
        paths.len().checked_sub(MOST_NAMED).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    let names = Vec::from_iter(paths.take(MOST_NAMED).map(|path| within(top, path).display().to_string()));
    names.join(", ") + &more.unwrap_or_default()
}

/// Why the tests have run nothing instrumented, and what the user can do.
fn explain_nothing(
    top: &Path,
    Recording { plain, status, .. }: &Recording,
    built: &BTreeSet<PathBuf>,
) -> String {
    let rebuild = "clean the build, and make it again with CC=brink-cc CXX=brink-c++";
    if !plain.is_empty() {
        format!("they ran {}, which brink-cc has not built; {rebuild}", some_of(top, plain.iter()))
    } else if built.is_empty() {
        format!("{} holds no program that brink-cc has built; {rebuild}", top.display())
    } else if !status.success() {
        format!("their command failed first ({status}); check that it works by hand")
    } else {
        format!(
            "they passed over {}. Check that the command runs tests even if it has done so before, that these programs are \
             linked without -static, and that the tests keep LD_PRELOAD and the variables that start with __BRINK",
            some_of(top, built.iter())
        )
    }
}

/// The folders that the tests of `runs` have added to the loader's path.
fn libraries_of(top: &Path, runs: &[&Run]) -> Vec<PathBuf> {
    let Some(run) = runs.first().filter(|run| programs::wrapper_of(&run.executable).is_none()) else {
        return Vec::new();
    };
    let list = run.variables.iter().find_map(|variable| variable.strip_prefix(b"LD_LIBRARY_PATH="));
    let inherited =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default()));
    let folders = std::env::split_paths(OsStr::from_bytes(list.unwrap_or_default()))
        .filter(|it| !inherited.contains(it));
    folders
        .flat_map(|folder| run.folder.join(folder).canonicalize())
        .map(|folder| within(top, &folder))
        .collect()
}

/// The files that a program which takes only bytes may understand: those that its own `runs` name, then `all` others.
fn files_for(runs: &[&Run], all: &[Run]) -> Vec<PathBuf> {
    let named =
        runs.iter().flat_map(|run| run.words.iter().map(|word| run.folder.join(OsStr::from_bytes(word))));
    let named = named.flat_map(|path| WalkDir::new(path).sort_by_file_name()).flatten();
    let named = named.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    let copies =
        runs.iter().copied().chain(all).flat_map(|run| run.reads.iter().map(|it| &it.copy).chain(&run.stdin));
    let mut seen = BTreeSet::new();
    named.chain(copies.cloned()).filter(|path| seen.insert(path.clone())).take(MOST_FILES).collect()
}

struct Surveyor<'a> {
    options: &'a Options,
    recording: &'a Recording,
    /// The runs to try for a program that has none of its own.
    guesses: Vec<Run>,
    /// Read once a test has calls.
    headers: OnceLock<PublicHeaders>,
    interrupt: &'a AtomicBool,
}

impl Surveyor<'_> {
    /// Starts `planned`, and settles how it takes its input. `None` if the tests have run nothing, and it is no harness.
    fn start(&self, planned: &mut Planned, runs: &[&Run]) -> Result<Option<Chooser>> {
        let mut start = |way: Way| {
            planned.way = way;
            Chooser::start(planned.setup(&self.options.setup), self.options.max_len)
        };
        if self.recording.runs.is_empty() {
            return Ok(start(Way::Bytes).ok().filter(|chooser| chooser.executor.is_persistent()));
        }
        let names_file =
            runs.iter().any(|run| run.reads.iter().any(|file| run.words.contains(&file.path.clone().into())));
        start(Way::Recorded)
            .or_else(|error| match start(Way::Bytes) {
                Ok(chooser) if chooser.executor.is_persistent() || !names_file => Ok(chooser),
                _ => start(Way::File).map_err(|_| error),
            })
            .map(Some)
    }

    /// Stores the seeds that `chooser` has for `planned`, and gives its source files.
    fn store(&self, planned: &Planned, chooser: &Chooser) -> Result<Option<Vec<PathBuf>>> {
        plan::store_seeds(&self.options.out, &planned.name, &chooser.chosen)?;
        let sources = chooser.executor.program().modules().flat_map(|module| &module.files);
        Ok(Some(sources.map(|file| PathBuf::from(&file.path)).collect()))
    }

    /// As [`survey`](Self::survey), for the calls in the tests of `planned`.
    fn survey_calls(&self, planned: &mut Planned, runs: &[&Run]) -> Result<Option<Vec<PathBuf>>> {
        let (goes_on, top) = (|| !self.interrupt.load(Relaxed), &self.options.setup.start.folder);
        let executable = runs
            .first()
            .map_or_else(|| programs::executable_of(&planned.program), |run| run.executable.clone());
        if !Program::of_file(&executable).is_ok_and(|program| calls::are_in(&program)) {
            return Ok(None);
        }
        let survey = CallSurvey::start(planned.setup(&self.options.setup), self.options.max_len);
        let mut survey = survey.context("its calls cannot be searched")?;
        let headers = self.headers.get_or_init(|| PublicHeaders::beneath(top, &self.options.out));
        let bare = [&Run::default()];
        let runs = if runs.is_empty() { &bare[..] } else { runs };
        for staged in
            runs.iter().take_while(|_| goes_on()).filter_map(|run| Staged::of(run, top)).take(MOST_TEST_RUNS)
        {
            survey.add(&staged, headers, goes_on)?;
        }
        planned.parameters = survey.parameters();
        if planned.parameters.is_empty() { Ok(None) } else { self.store(planned, &survey.chooser) }
    }

    /// Stores the seeds for `planned`. Gives its source files, or `None` if it is no target.
    fn survey(&self, planned: &mut Planned, runs: &[&Run]) -> Result<Option<Vec<PathBuf>>> {
        if planned.way.is_for_calls() {
            return self.survey_calls(planned, runs);
        }
        ensure!(planned.program.exists(), "the tests have removed it");
        let Some(mut chooser) = self.start(planned, runs)? else { return Ok(None) };
        let (goes_on, top) = (|| !self.interrupt.load(Relaxed), &self.options.setup.start.folder);
        if planned.way == Way::Recorded {
            // Of runs that cover the same, the one with the least to read becomes the seed.
            let size = |run: &&Run| {
                run.reads
                    .iter()
                    .map(|it| &it.copy)
                    .chain(&run.stdin)
                    .flat_map(fs::metadata)
                    .map(|it| it.len())
                    .sum::<u64>()
            };
            let mut runs = if runs.is_empty() { self.guesses.iter().collect() } else { runs.to_vec() };
            runs.sort_by_cached_key(|run| (size(run) == 0, size(run), run.words.len()));
            for run in runs.into_iter().take_while(|_| goes_on()) {
                let Some(staged) = Staged::of(run, top) else { continue };
                chooser.consider(Offer { inputs: staged.inputs(), time: run.time })?;
            }
            ensure!(
                !chooser.chosen.is_empty(),
                "each of its runs is too slow, or fails away from its test. Raise -t, or give it to `brink fuzz`"
            );
        } else {
            for path in files_for(runs, &self.recording.runs).iter().take_while(|_| goes_on()) {
                chooser.consider(Offer { inputs: Input::read(path).into_iter(), time: None })?;
            }
        }
        self.store(planned, &chooser)
    }
}

/// Runs the tests of `options`, and adds what they show to `plan`. A target that they no longer run keeps its seeds.
pub(crate) fn make_plan(
    options: &Options,
    mut plan: Plan,
    interrupt: &AtomicBool,
    tell: &(dyn Fn(&str) + Sync),
) -> Result<Plan> {
    use rayon::prelude::*;

    let (tests, top) = (&options.setup, &options.setup.start.folder);
    let recording = recording::record(&tests.start, interrupt)?;
    let built = programs::built_in(top, &options.out);
    let mut runs = BTreeMap::from_iter(built.iter().map(|program| (program.clone(), Vec::new())));
    recording.runs.iter().for_each(|run| runs.entry(programs::program_of(run)).or_default().push(run));

    plan.targets.retain(|target| target.program.exists());
    let (earlier, mut candidates) = (plan.targets.clone(), Vec::new());
    for (program, runs) in runs.iter().filter(|(program, _)| program.to_str().is_some()) {
        let program = within(top, program);
        if runs.is_empty() && earlier.iter().any(|known| known.program == program) {
            continue;
        }
        let libraries = libraries_of(top, &[&runs[..], &Vec::from_iter(&recording.runs)].concat());
        for way in [Way::Bytes, Way::Calls, Way::InternalCalls]
            .into_iter()
            .filter(|&way| way == Way::Bytes || !recording.runs.is_empty())
        {
            let (name, program) = (plan.name_for(&program, way), program.clone());
            let planned =
                Planned { name, program, way, libraries: libraries.clone(), parameters: BTreeSet::new() };
            plan.targets.push(planned.clone());
            candidates.push((planned, runs));
        }
    }
    plan.targets = earlier;
    let (guesses, headers) = (guesses::from(&recording.runs), OnceLock::new());
    let surveyor = Surveyor { options, recording: &recording, guesses, headers, interrupt };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.workers).build()?;
    let outcomes: Vec<_> = pool.install(|| {
        candidates.par_iter_mut().map(|(planned, runs)| surveyor.survey(planned, runs)).collect()
    });
    ensure!(
        !interrupt.load(Relaxed),
        "stopped before the seeds were chosen; run the same command to start again"
    );

    let mut watched =
        BTreeSet::from_iter(tests.start.command.iter().map(PathBuf::from).filter(|path| path.is_file()));
    let mut untested = Vec::new();
    let with_calls = BTreeSet::from_iter(
        candidates.iter().filter(|(it, _)| !it.parameters.is_empty()).map(|(it, _)| it.program.clone()),
    );
    for ((planned, runs), outcome) in candidates.into_iter().zip(outcomes) {
        // A unit test that reads no file has no input but its calls.
        let is_unit_test = !planned.way.is_for_calls()
            && with_calls.contains(&planned.program)
            && !runs.is_empty()
            && runs.iter().all(|run| {
                run.reads.is_empty()
                    && run.stdin.is_none()
                    && !run.words.iter().any(|word| word.iter().any(u8::is_ascii_digit))
            });
        match outcome {
            _ if is_unit_test => {}
            Ok(Some(sources)) => {
                watched.extend(sources);
                if runs.is_empty() && planned.way == Way::Recorded {
                    untested.push(planned.program.clone());
                }
                plan.targets.retain(|target| target.name != planned.name);
                plan.targets.push(planned);
            }
            Ok(None) => {}
            Err(error) => tell(&format!("warning: {} is left out: {error:#}", planned.program.display())),
        }
    }
    match (plan.targets.is_empty(), recording.runs.is_empty()) {
        (true, true) => {
            bail!("the tests ran no instrumented program: {}", explain_nothing(top, &recording, &built))
        }
        (true, false) => {
            bail!("none of the programs that the tests ran can be fuzzed; see the warnings above")
        }
        (false, true) => tell(&format!(
            "warning: the tests ran no instrumented program: {}",
            explain_nothing(top, &recording, &built)
        )),
        (false, false) if !recording.status.success() => tell(&format!(
            "warning: the tests failed ({}); their runs are used all the same",
            recording.status
        )),
        (false, false) => {}
    }
    if !untested.is_empty() {
        tell(&format!("no test runs {}, so their command lines are guessed", some_of(top, untested.iter())));
    }
    tell(&format!("recorded runs: {}; targets: {}", recording.runs.len(), plan.targets.len()));
    watched.extend(runs.into_keys());
    plan.seal(tests, watched.into_iter());
    Ok(plan)
}
