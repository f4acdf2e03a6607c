//! Making an input, or a corpus, smaller while it shows the same.

mod cover;
pub(crate) mod shrink;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use brink_campaign::{Campaign, Finding, FindingId, Input, Recipe, Setup};
use brink_executor::needed::{Trimmer, Witnessed};
use brink_executor::{Ending, Execute, Executor, Fault, Replay, Replayed, Replayer, Target, joined};
use brink_growth::shrinking;
use brink_protocol::Checks;
use brink_protocol::shared::MAX_INPUT;

use crate::inputs;

/// This many large runs bring a recipe's count to within 1% of the least.
const LARGE_TRIES: u32 = 7;

/// The fuel of a quick run: about a million turns of a loop.
const QUICK_FUEL: u64 = 1 << 13;

/// When to settle for the smallest input so far.
pub struct Budget<'a> {
    /// After this many runs.
    pub execs: u64,
    /// After this long.
    pub time: Option<Duration>,
    /// When this is set.
    pub interrupt: &'a AtomicBool,
}

/// The size of some inputs.
pub struct Size {
    /// The inputs' number.
    pub files: usize,
    /// The inputs' bytes in all.
    pub bytes: u64,
}

/// What minimising came to.
pub struct Shrunk {
    /// The inputs as they were.
    pub before: Size,
    /// The inputs that were written.
    pub after: Size,
    /// The number of errors that are kept.
    pub errors: usize,
    /// Whether minimising ran to its own end, and not to that of its budget.
    pub is_complete: bool,
}

/// Something that a corpus must go on showing.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Feature {
    /// One bit of the coverage map: an edge with its bucket of counts, or a calling context.
    Coverage(usize, u8),
    Error(FindingId),
}

/// A target to minimise inputs for.
pub struct Minimizer<'a> {
    /// How the target is run. An input that has further parts feeds them anyway.
    pub setup: Setup,
    /// Set when the user asks to stop.
    pub interrupt: &'a AtomicBool,
}

impl Minimizer<'_> {
    fn open(&self, inputs: impl Iterator<Item = Input>) -> Result<(Arc<Target>, Setup)> {
        let feed = inputs.fold(self.setup.feed, |feed, input| feed.with_parts_of(&input));
        let setup = Setup { feed, ..self.setup.clone() };
        Ok((Arc::new(Target::open(&setup)?), setup))
    }

    /// Writes a smaller form of the file `input` to `output`, which may exist only if `overwrite` is set. A finding's
    /// input keeps that finding, and any crash or hang that follows it. Any other keeps all its errors.
    pub fn input(&self, input: &Path, output: &Path, overwrite: bool, budget: &Budget) -> Result<Shrunk> {
        let shown = output.display();
        ensure!(
            Finding::beside(output).is_none(),
            "{shown} is a finding's input, and the stored operands and offsets belong to it; give -o another file"
        );
        ensure!(!output.exists() || output.is_file(), "{shown} is not a plain file; give -o the name of one");
        ensure!(
            overwrite || !output.exists(),
            "{shown} exists; give -o another file, or add --force to replace it"
        );
        ensure!(inputs::parent(output).is_dir(), "the folder of {shown} does not exist; make it first");

        let mut small = Input::read(input)?;
        let (target, setup) = self.open([small.clone()].into_iter())?;
        let mut old_parts = Input::read(output).unwrap_or_default().parts.into_keys();
        if let Some(left) = old_parts.find(|&old| !setup.feed.has(old)) {
            anyhow::bail!(
                "{shown} has {} stored for it, and the new input has none; give -o another file",
                left.description()
            );
        }
        let mut replayer = Replayer::start(target, self.setup.checks, false)?;
        replayer.deadline = budget.time.map(|time| Instant::now() + time);
        let Replayed { mut faults, ending, .. } = replayer.replay(&joined(&setup, &small), u64::MAX)?;
        let is_late = replayer.deadline.is_some_and(|end| end < Instant::now()) && small.recipe().is_some();
        ensure!(
            !is_late && ending != Ending::Cancelled,
            "cannot minimise {}: its run has been interrupted, or has met --time; run it again for longer",
            input.display()
        );
        if let (Ending::Starved(shortage), []) = (ending, &faults[..]) {
            anyhow::bail!("cannot minimise {}: {}", input.display(), shortage.explanation());
        }
        if let Some(Finding { kind, place, discriminator, .. }) = Finding::beside(input) {
            // The program may have been built again in another folder.
            let is_it = |fault: &Fault| {
                (fault.kind, fault.place.line, fault.place.column) == (kind, place.line, place.column)
                    && Path::new(&fault.place.path).file_name() == Path::new(&place.path).file_name()
            };
            ensure!(
                faults.iter().any(is_it),
                "{} no longer gives the {kind} at {}:{}; use the build and the command that it was found with",
                input.display(),
                place.file,
                place.line
            );
            // Of the operations of a macro, only the finding's own is kept.
            let has_same = faults.iter().any(|fault| is_it(fault) && fault.discriminator == discriminator);
            faults.retain(|fault| {
                is_it(fault) && (!has_same || fault.discriminator == discriminator) || fault.ends_run()
            });
        }
        ensure!(
            !faults.is_empty(),
            "{} gives no error to keep; check the command and --checks",
            input.display()
        );

        let before = small.size();
        let is_complete = shrink_keeping(&mut small, &faults, &mut replayer, &setup, budget)?;
        let after = small.size();
        inputs::store(output, &small, overwrite)?;
        Ok(Shrunk {
            before: Size { files: 1, bytes: before },
            after: Size { files: 1, bytes: after },
            errors: faults.len(),
            is_complete,
        })
    }

    /// Copies to the new folder `output` as few of the inputs in `folder` as keep their coverage and their errors,
    /// preferring short ones. The inputs of a campaign are its queues and its findings' inputs.
    pub fn corpus(&self, folder: &Path, output: &Path) -> Result<Shrunk> {
        let shown = output.display();
        ensure!(
            !output.exists() || fs::read_dir(output).is_ok_and(|mut entries| entries.next().is_none()),
            "{shown} exists; give -o a new or empty folder"
        );
        let len = |path: &PathBuf| fs::metadata(path).map_or(0, |data| data.len());
        let mut paths = members(folder)?;
        // A corpus is for fuzzers, which would take a recipe's text for the input.
        paths.retain(|path| Input::read(path).map_or(true, |input| input.recipe().is_none()));
        paths.sort_by_cached_key(len);
        let (target, setup) = self.open(paths.iter().filter_map(|path| Input::read(path).ok()))?;
        let cannot_write = || format!("cannot write {shown}; check the folder above it, and its free space");
        let staged = inputs::staging(0o777).tempdir_in(inputs::parent(output)).with_context(cannot_write)?;

        // An executor tells only what is new to it. So one passes over the inputs that add nothing to shorter ones,
        // and a fresh one for each of the others tells all that it covers.
        let start = || Executor::start(target.clone(), Checks::NONE);
        let (mut sieve, mut replayer) =
            (start()?, Replayer::start(target.clone(), self.setup.checks, false)?);
        let (mut candidates, mut features, mut errors) = (Vec::new(), Vec::new(), HashSet::new());
        for path in &paths {
            ensure!(
                !self.interrupt.load(Relaxed),
                "interrupted; nothing was written, so run the command again"
            );
            let input = joined(&setup, &Input::read(path)?);
            let own = Vec::from_iter(replayer.replay(&input, u64::MAX)?.faults.iter().map(Fault::id));
            let new_errors = own.iter().filter(|&&id| errors.insert(id)).count();
            if new_errors + new_coverage(&mut sieve, &input)?.len() > 0 {
                let mut all = new_coverage(&mut start()?, &input)?;
                all.extend(own.into_iter().map(Feature::Error));
                candidates.push(path);
                features.push(all);
            }
        }

        let kept = Vec::from_iter(cover::cover(&features).into_iter().map(|index| candidates[index]));
        for path in &kept {
            // A finding's input goes by the name of its folder, which is the finding's id.
            let named = if Finding::beside(path).is_some() { inputs::parent(path) } else { path };
            let name = named.file_name().unwrap_or("finding".as_ref());
            let numbered =
                (2..).map(|number| OsString::from(format!("{number}-{:.60}", name.to_string_lossy())));
            let mut copies =
                [name.to_owned()].into_iter().chain(numbered).map(|name| staged.path().join(name));
            let copy = copies.find(|copy| !copy.exists()).unwrap_or_default();
            Input::read(path)?.write(&copy).with_context(cannot_write)?;
        }
        fs::rename(staged.path(), output).with_context(cannot_write)?;
        let before = Size { files: paths.len(), bytes: paths.iter().map(len).sum() };
        let after = Size { files: kept.len(), bytes: kept.iter().copied().map(len).sum() };
        Ok(Shrunk { before, after, errors: errors.len(), is_complete: true })
    }
}

/// Shrinks `input` while it shows all of `wanted`. Gives whether that ran to its own end, and not to that of `budget`.
pub fn shrink_keeping(
    input: &mut Input,
    wanted: &[Fault],
    replayer: &mut Replayer,
    setup: &Setup,
    budget: &Budget,
) -> Result<bool> {
    let (start, mut execs, mut values) = (Instant::now(), 0, input.rand().unwrap_or_default());
    let ids = Vec::from_iter(wanted.iter().map(Fault::id));
    let whole = Witnessed { input: input.clone(), faults: wanted.to_vec() };
    let trimmed = Trimmer { replayer, setup, fuel: u64::MAX }.trim(whole, ids)?;
    if let Some(trimmed) = trimmed.into_iter().find(|it| keeps(wanted, &it.faults)) {
        *input = trimmed.input;
    }
    // A try that loops for ever is stopped early, if the input itself is quick.
    let is_quick = input.recipe().is_none() && {
        let run = replayer.replay(&joined(setup, input), QUICK_FUEL)?;
        !matches!(run.ending, Ending::OutOfFuel(_)) && keeps(wanted, &run.faults)
    };
    let fuel = if is_quick { QUICK_FUEL } else { u64::MAX };
    let (recipe, Input { bytes, parts }) = (input.recipe(), &mut *input);
    let mut attempt = |values: &[u32], bytes: &[u8]| {
        execs += 1;
        let is_late = budget.time.is_some_and(|time| start.elapsed() > time);
        if execs > budget.execs || is_late || budget.interrupt.load(Relaxed) {
            return Ok(None);
        }
        let mut input = Input { bytes: bytes.to_vec(), parts: parts.clone() };
        input.set_rand(values);
        let run = replayer.replay(&joined(setup, &input), fuel)?;
        Ok(Some(!matches!(run.ending, Ending::OutOfFuel(_)) && keeps(wanted, &run.faults)))
    };
    if let Some(mut recipe) = recipe {
        let mut is_complete = true;
        let mut keeps = |recipe: &Recipe| {
            attempt(&values, &recipe.text())
                .inspect(|kept| is_complete &= kept.is_some())
                .map(|kept| kept == Some(true))
        };
        let is_small = recipe.size() <= MAX_INPUT as u64 && recipe.unit() > 0;
        shrinking::lower_count(&mut recipe, if is_small { u64::BITS } else { LARGE_TRIES }, &mut keeps)?;
        if is_small {
            shrinking::trim(&mut recipe, keeps)?;
        }
        *bytes = recipe.text();
        return Ok(is_complete);
    }
    let is_complete = shrink::zero(&mut values, |values| attempt(values, bytes))?
        && shrink::shrink(bytes, |bytes| attempt(&values, bytes))?;
    if setup.feed.rand {
        input.set_rand(&values);
    }
    Ok(is_complete)
}

/// Whether a run with `faults` shows all of `wanted`, and does not crash or hang in a new way.
fn keeps(wanted: &[Fault], faults: &[Fault]) -> bool {
    let is_among = |fault: &Fault, others: &[Fault]| {
        others.iter().any(|other| other.id() == fault.id() && other.signal == fault.signal)
    };
    wanted.iter().all(|fault| is_among(fault, faults))
        && faults.iter().all(|fault| !fault.ends_run() || is_among(fault, wanted))
}

/// The inputs in a plain folder, or in that of a campaign.
fn members(folder: &Path) -> Result<Vec<PathBuf>> {
    let campaign = match Campaign::read(folder) {
        Ok(campaign) => campaign,
        Err(error) => {
            let files = inputs::list_some(folder)?;
            // The records of a campaign that cannot be read are no inputs.
            return if files.iter().any(|file| file.ends_with("brink.json")) {
                Err(error)
            } else {
                Ok(files)
            };
        }
    };
    let mut paths = Vec::from_iter(
        campaign.findings.iter().chain(&campaign.flaky).map(|stored| folder.join(&stored.input)),
    );
    for instance in &campaign.instances {
        paths.extend(inputs::list(&instance.join("queue"))?);
    }
    Ok(paths)
}

/// What a run on `input` covers that `executor` has not seen. One that is cut short covers nothing for sure.
fn new_coverage(executor: &mut Executor, input: &[u8]) -> Result<Vec<Feature>> {
    executor.load(&[input.to_vec()])?;
    let (stop, mut features) = (executor.run(0)?, Vec::new());
    if stop.ending == Ending::Finished && !stop.is_ordinary {
        for (index, bits) in executor.take_new_coverage() {
            features
                .extend((0..8).filter(|bit| bits >> bit & 1 == 1).map(|bit| Feature::Coverage(index, bit)));
        }
    }
    Ok(features)
}
