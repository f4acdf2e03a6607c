//! Choosing a target's seeds among thousands of recorded runs. Each is run once more, confined and in its own folder.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use brink_campaign::{Input, InputPart, SceneId, Setup};
use brink_executor::{Ending, Execute, Executor, Target, joined};
use brink_protocol::Checks;
use brink_protocol::coverage::CONTEXT_BYTES;
use rustc_hash::FxHashSet;

/// A file that is too long, or makes its run too slow, is cut to this many bytes.
const CUT_LEN: usize = 8 << 10;
/// A seed may take this part of the time limit. A slower one would seem to hang on a busy machine.
const TIME_PART: u32 = 4;
/// Runs that are too slow may take this many time limits in all. The other runs are then tried only with their files cut.
const MOST_WASTED: u32 = 4;
/// The most seeds for one target.
const MOST_SEEDS: usize = 512;

/// What a recorded run offers.
pub(crate) struct Offer<I> {
    /// An input for each file that may be the searched one.
    pub(crate) inputs: I,
    /// How long it took in the tests, if it ended by `exit`.
    pub(crate) time: Option<Duration>,
}

/// The seeds of one target so far.
pub(crate) struct Chooser {
    pub(crate) executor: Executor,
    setup: Setup,
    max_len: usize,
    pub(crate) chosen: Vec<Input>,
    /// The edges that the seeds take.
    covered: FxHashSet<usize>,
    /// Those that a seed takes only because of what its searched file holds, each with that file's place among its run's.
    /// A second file that is as needful as the first thus counts too.
    by_file: FxHashSet<(usize, Option<usize>)>,
    tried: FxHashSet<u64>,
    scenes: BTreeSet<SceneId>,
    wasted: Duration,
}

fn scene_of(input: &Input) -> Option<SceneId> {
    input.parts.get(&InputPart::Scene).map(|contents| SceneId::of(contents))
}

impl Chooser {
    pub(crate) fn start(setup: Setup, max_len: usize) -> Result<Chooser> {
        let executor = Executor::start(Arc::new(Target::open(&setup)?), Checks::NONE)?;
        let (chosen, covered, by_file, tried, scenes, wasted) = Default::default();
        Ok(Chooser { executor, setup, max_len, chosen, covered, by_file, tried, scenes, wasted })
    }

    /// The edges of a run on `input`, unless it is too slow. A crash counts only if it `may_crash`.
    fn edges(&mut self, input: &Input, may_crash: bool) -> Result<Option<Vec<usize>>> {
        self.executor.load(&[joined(&self.setup, input)])?;
        let (start, ending) = (Instant::now(), self.executor.run_alone()?.ending);
        let is_slow = start.elapsed() > self.setup.limits.time / TIME_PART;
        self.wasted += if is_slow { start.elapsed() } else { Duration::ZERO };
        let is_fit = ending == Ending::Finished || may_crash && matches!(ending, Ending::Signalled(_));
        let edges = self.executor.hits().into_iter().map(|hit| hit.0).filter(|&index| index >= CONTEXT_BYTES);
        Ok((is_fit && !is_slow).then(|| edges.collect()))
    }

    /// The edges of `input`, which is cut if it must be. A crash that the tests did not have comes from the staging.
    fn fit(&mut self, input: &mut Input, time: Option<Duration>) -> Result<Option<Vec<usize>>> {
        let limit = self.setup.limits.time;
        let has_time = self.wasted < limit * MOST_WASTED;
        let is_quick = time
            .map_or(has_time, |time| time < limit / if has_time { TIME_PART } else { TIME_PART * TIME_PART });
        if is_quick
            && input.bytes.len() <= self.max_len
            && let Some(edges) = self.edges(input, time.is_none())?
        {
            return Ok(Some(edges));
        } else if input.bytes.len() <= CUT_LEN || self.wasted > 2 * limit * MOST_WASTED {
            return Ok(None);
        }
        input.bytes.truncate(CUT_LEN.min(self.max_len));
        self.edges(input, false)
    }

    /// Keeps each input whose file leads to a new edge. If there is none, it keeps one whose run takes a new edge anyhow.
    pub(crate) fn consider(
        &mut self,
        Offer { inputs, time }: Offer<impl Iterator<Item = Input>>,
    ) -> Result<()> {
        let (mut spare, mut scenes) = (None::<(Input, Vec<usize>, bool)>, Vec::new());
        for (place, mut input) in inputs.take(MOST_SEEDS.saturating_sub(self.chosen.len())).enumerate() {
            scenes.extend(scene_of(&input));
            if !self.tried.insert(twox_hash::XxHash64::oneshot(0, &joined(&self.setup, &input))) {
                continue;
            }
            let Some(edges) = self.fit(&mut input, time)? else { continue };
            let empty = Input { bytes: Vec::new(), parts: input.parts.clone() };
            let without =
                if input.bytes.is_empty() { Some(edges.clone()) } else { self.edges(&empty, true)? };
            let (without, before) = (without.unwrap_or_default(), self.by_file.len());
            let own = edges.iter().copied().filter(|edge| without.binary_search(edge).is_err());
            self.by_file.extend(own.map(Some).chain([None]).map(|edge| (place, edge)));
            if self.by_file.len() > before {
                self.keep(input, edges);
            } else if spare.as_ref().is_none_or(|(.., matters)| !matters && edges != without) {
                let matters = edges != without;
                spare = Some((input, edges, matters));
            }
        }
        if let Some((input, edges, _)) = spare
            && edges.iter().any(|edge| !self.covered.contains(edge))
        {
            self.keep(input, edges);
        }
        scenes.into_iter().filter(|scene| !self.scenes.contains(scene)).for_each(SceneId::forget);
        Ok(())
    }

    /// Keeps `input` as it is, if its run is quick and it `is_wanted` or takes a new edge. Gives whether it did.
    pub(crate) fn consider_whole(&mut self, input: Input, is_wanted: bool) -> Result<bool> {
        let has_room =
            self.chosen.len() < MOST_SEEDS && self.wasted <= 2 * self.setup.limits.time * MOST_WASTED;
        let edges = if has_room { self.edges(&input, false)? } else { None };
        let Some(edges) =
            edges.filter(|edges| is_wanted || edges.iter().any(|edge| !self.covered.contains(edge)))
        else {
            scene_of(&input)
                .into_iter()
                .filter(|scene| !self.scenes.contains(scene))
                .for_each(SceneId::forget);
            return Ok(false);
        };
        self.keep(input, edges);
        Ok(true)
    }

    fn keep(&mut self, input: Input, edges: Vec<usize>) {
        self.covered.extend(edges);
        self.scenes.extend(scene_of(&input));
        self.chosen.push(input);
    }
}
