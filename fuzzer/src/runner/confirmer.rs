//! Replaying the errors of the search. One that does not replay is stored as flaky, and tried again ever more rarely.

use anyhow::Result;
use brink_campaign::{FindingId, FlakyCause, Place};
use brink_executor::needed::{Trimmer, Witnessed};
use brink_executor::{Ending, Execute, Fault, GuardId, Launch, Observation, Observe, Replay, Replayed, Stop};
use brink_protocol::{Kind, Kinds};
use brink_scheduler::Activity;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::Novelty;
use crate::crashes::{Crashes, Replays};
use crate::locks::Lock;
use crate::meter::Meter;
use crate::recorder::{Recorder, Sighting};
use crate::tuning::JUDGE_PROCESSES;
use crate::tuning::{PROMPT_REPLAYS, TIMEOUTS_PER_REPLAY, fuel_to_repeat};

/// What the search has seen in one run, and no replay has confirmed yet.
pub(crate) struct Candidates {
    stop: Stop,
    faults: Vec<Fault>,
    crash_hash: Option<u64>,
    /// The crash has taken an edge that no earlier crash has.
    has_new_edge: bool,
    /// The likely cause, should they not replay.
    cause: FlakyCause,
}

impl Candidates {
    /// The place of the first guard among them.
    pub(super) fn first_guard(&self) -> Option<&Place> {
        self.faults.iter().find(|fault| fault.firing.is_some()).map(|fault| &fault.place)
    }

    /// Whether they end in a crash that covers more than all earlier crashes. One that is merely replayed again, as a
    /// flaky one is, does not.
    pub(super) fn has_new_crash(&self) -> bool {
        self.has_new_edge
    }

    /// Whether the `replayed` run lacks the candidate `wanted`.
    fn is_missing(&self, wanted: &Fault, replayed: &Replayed) -> bool {
        // The replay tells what is to become of a crash after a refusal.
        if wanted.kind == Kind::Crash && replayed.refusal.is_some() {
            return false;
        }
        !replayed.faults.iter().any(|fault| match wanted.kind {
            // The search notes few callers or none, and a broken heap ends in another place in each process.
            Kind::Crash => {
                let may_be_same = wanted.place.line == fault.place.line || wanted.is_approximate;
                (fault.signal.is_some() || fault.is_caught)
                    && (self.cause != FlakyCause::State || may_be_same)
            }
            _ => fault.id() == wanted.id(),
        })
    }
}

/// What is replayed although it has been seen before.
#[derive(Clone, Copy)]
pub(super) struct Insistence {
    /// Crashes that have not replayed, and runs that were lost.
    pub(super) on_flaky: bool,
    pub(super) on_hangs: bool,
}

/// One worker's replays.
pub(super) struct Confirmer<'s> {
    target: &'s dyn Launch,
    recorder: Recorder<'s>,
    crashes: &'s Lock<Crashes>,
    /// Started when first needed.
    replayer: Option<Box<dyn Replay>>,
    /// How often each guard has fired, and not done so again in the replay.
    flaky_counts: FxHashMap<GuardId, u32>,
    /// The flaky guards that wait to be armed again.
    resting: Vec<GuardId>,
    /// The hashes of unfreed blocks with which a run has been replayed.
    live_blocks: FxHashSet<u32>,
}

impl<'s> Confirmer<'s> {
    pub(super) fn new(
        target: &'s dyn Launch,
        recorder: Recorder<'s>,
        crashes: &'s Lock<Crashes>,
    ) -> Confirmer<'s> {
        Confirmer {
            target,
            recorder,
            crashes,
            replayer: None,
            flaky_counts: FxHashMap::default(),
            resting: Vec::new(),
            live_blocks: FxHashSet::default(),
        }
    }

    pub(super) fn replayer(&mut self) -> Result<&mut dyn Replay> {
        Ok(match &mut self.replayer {
            Some(replayer) => &mut **replayer,
            none => &mut **none.insert(self.target.replayer(&self.recorder.options.setup)?),
        })
    }

    /// Whether the stored finding `id` occurs only with 32 bits.
    pub(super) fn is_model(&self, id: FindingId) -> bool {
        self.recorder.store.lock().get(id).is_some_and(|finding| finding.setup.model.is_some())
    }

    pub(super) fn has_resting_guards(&self) -> bool {
        !self.resting.is_empty()
    }

    /// Arms the guards whose firings have not replayed.
    pub(super) fn wake_guards(&mut self, executor: &mut dyn Execute) {
        self.resting.drain(..).for_each(|guard| executor.arm(guard.site, Kinds::of(guard.kind)));
    }

    /// Counts a run of the search that met the time limit, and gives whether it is this one's turn for a replay.
    pub(super) fn count_timeout(&self) -> bool {
        let mut crashes = self.crashes.lock();
        crashes.timeouts += 1;
        (crashes.timeouts - 1).is_multiple_of(TIMEOUTS_PER_REPLAY)
    }

    /// The hash of the crash that a run has ended in, if that is worth a replay, and whether the crash has a new edge.
    fn crash_to_replay(
        &self,
        observation: &Observation,
        ending: Ending,
        insists: bool,
    ) -> Option<(u64, bool)> {
        let (hash, edges) = match (ending, &observation.crash) {
            (Ending::Signalled(signal), Some(crash)) => (crash.hash ^ signal as u64, &crash.edges[..]),
            (Ending::Lost, _) => (u64::MAX - u64::from(observation.is_intact), &[][..]),
            _ => return None,
        };
        let mut crashes = self.crashes.lock();
        let has_new_edge = edges.iter().filter(|&&edge| crashes.edges.insert(edge)).count() > 0;
        let known = crashes.by_hash.get(&hash).copied().filter(|_| !has_new_edge);
        drop(crashes);
        match known {
            Some(Replays::Confirmed) if ending != Ending::Lost || !insists => None,
            Some(Replays::Flaky(count, id)) if count >= PROMPT_REPLAYS && !insists => {
                self.recorder.store.lock().count_flaky(id);
                None
            }
            _ => Some((hash, has_new_edge)),
        }
    }

    /// What is new about the run of `executor` that has just ended in `stop`.
    pub(super) fn candidates(
        &self,
        executor: &mut dyn Observe,
        (stop, observation): (Stop, &Observation),
        insistence: Insistence,
    ) -> Option<Candidates> {
        let (is_intact, program) = (observation.is_intact, executor.program());
        let (crash_hash, has_new_edge) =
            self.crash_to_replay(observation, stop.ending, insistence.on_flaky).unzip();
        let mut fired = observation.events.iter().filter(|event| event.fired);
        let has_news = fired.any(|event| !self.recorder.is_known(program.finding_id(event.guard)));
        if !has_news && !insistence.on_hangs && crash_hash.is_none() {
            return None;
        }
        let mut faults = executor.faults(stop);
        // A timeout that does not replay is the machine's doing.
        faults.retain(|fault| fault.firing.is_some() || fault.kind == Kind::Crash && crash_hash.is_some());
        faults.retain(|fault| !self.recorder.is_known(fault.id()));
        if stop.ending == Ending::Lost && crash_hash.is_some() {
            faults
                .push(Fault { discriminator: is_intact.into(), ..Fault::new(Kind::Crash, Place::default()) });
        }
        let cause = match (stop.ending, is_intact) {
            (Ending::Lost, false) => FlakyCause::WildWrite,
            (Ending::Lost, true) => FlakyCause::LostServer,
            _ if executor.is_persistent() => FlakyCause::State,
            _ => FlakyCause::Chance,
        };
        Some(Candidates { stop, faults, crash_hash, has_new_edge: has_new_edge == Some(true), cause })
    }

    /// Only a replay looks for leaks. A run that leaves blocks unfreed gets one if it has a new edge, or if it has
    /// other news and the blocks come from new places.
    pub(super) fn possible_leaks(
        &mut self,
        executor: &dyn Observe,
        stop: Stop,
        novelty: Novelty,
    ) -> Option<Candidates> {
        let blocks = executor.live_blocks().filter(|_| novelty != Novelty::None)?;
        let (faults, cause) = (Vec::new(), FlakyCause::Chance);
        (self.live_blocks.insert(blocks) || novelty == Novelty::Edge).then_some(Candidates {
            stop,
            faults,
            crash_hash: None,
            has_new_edge: false,
            cause,
        })
    }

    /// Replays `input`, which descends from the entry `parent`, in a fresh process. Stores the errors that are new, and
    /// as flaky any of the `candidates` that the replay lacks. Gives whether any finding is new.
    pub(super) fn confirm(
        &mut self,
        input: &[u8],
        candidates: Candidates,
        (parent, on_seed): (usize, bool),
        executor: &mut dyn Execute,
        meter: &mut Meter,
    ) -> Result<bool> {
        let (stop, ample, start) = (candidates.stop, fuel_to_repeat(candidates.stop.fuel), meter.start());
        let was_stopped = matches!(stop.ending, Ending::OutOfFuel(_) | Ending::Cancelled);
        let is_model = candidates.faults.iter().any(Fault::is_model);
        let mut replayed =
            self.replayer()?.replay_seeking(input, if was_stopped { ample } else { u64::MAX }, is_model)?;
        // A fresh harness may spend the fuel on setting itself up.
        if matches!(replayed.ending, Ending::OutOfFuel(_))
            && candidates.faults.iter().any(|wanted| candidates.is_missing(wanted, &replayed))
        {
            replayed = self.replayer()?.replay_seeking(input, u64::MAX, is_model)?;
        }
        meter.count_runs(0, 1, 0);
        let fuel = if stop.ending == Ending::TimedOut { stop.fuel / 4 } else { ample };
        let sighting = Sighting { input, parent, fuel, on_seed, asked_for: false };
        let is_new = self.confirm_trimmed(&replayed, &sighting, meter)?;
        let is_new = self.recorder.confirm(&replayed.faults, &sighting)? || is_new;
        if let Some(excused) = &replayed.excused {
            self.recorder.note_excused(excused, &sighting)?;
        }

        let missing = Vec::from_iter(
            candidates.faults.iter().filter(|it| candidates.is_missing(it, &replayed)).cloned(),
        );
        let cause = if replayed.ending == Ending::Cancelled { FlakyCause::NoTime } else { candidates.cause };
        // A guard of the 32-bit model only proposes. Where the judge sees no error, there is none.
        let (refuted, flaky): (Vec<_>, Vec<_>) = missing.iter().cloned().partition(Fault::is_model);
        meter.count_runs(0, JUDGE_PROCESSES * u64::from(!refuted.is_empty()), 0);
        self.recorder.note_flaky(&flaky, cause, &sighting)?;
        missing.iter().filter_map(Fault::guard).for_each(|guard| self.try_again(guard, executor));
        if let Some(hash) = candidates.crash_hash {
            let flaky = missing.iter().find(|fault| fault.kind == Kind::Crash || fault.signal.is_some());
            let mut crashes = self.crashes.lock();
            let count =
                if let Some(&Replays::Flaky(count, _)) = crashes.by_hash.get(&hash) { count } else { 0 };
            crashes.by_hash.insert(
                hash,
                flaky.map_or(Replays::Confirmed, |fault| Replays::Flaky(count + 1, fault.id())),
            );
        }
        if !missing.is_empty() || stop.ending == Ending::Lost {
            meter.charge_since(start, Activity::FlakyReplay);
        }
        Ok(is_new)
    }

    /// Stores each new error of the `replayed` run with just the words and variables that it needs. Gives whether there
    /// were any.
    fn confirm_trimmed(
        &mut self,
        replayed: &Replayed,
        sighting: &Sighting<'_>,
        meter: &mut Meter,
    ) -> Result<bool> {
        let (recorder, options) = (self.recorder, self.recorder.options);
        let wanted =
            Vec::from_iter(replayed.faults.iter().map(Fault::id).filter(|&id| !recorder.is_known(id)));
        if wanted.is_empty() || !options.setup.feed.varies_settings() {
            return Ok(false);
        }
        let fuel = if replayed.ending == Ending::TimedOut {
            (sighting.fuel / 8).max(fuel_to_repeat(0))
        } else {
            sighting.fuel
        };
        let mut trimmer = Trimmer { replayer: self.replayer()?, setup: &options.setup, fuel };
        let whole =
            Witnessed { input: options.layout().split(sighting.input), faults: replayed.faults.clone() };
        let mut is_new = false;
        for trimmed in trimmer.trim(whole, wanted)? {
            let ends_anew = trimmed.faults.last().is_some_and(|last| !recorder.is_known(last.id()));
            let asked_for = ends_anew && trimmer.is_asked_for(&trimmed)?;
            let input = &options.join(&trimmed.input);
            is_new |= recorder.confirm(&trimmed.faults, &Sighting { input, asked_for, ..*sighting })?;
            meter.count_runs(0, 1, 0);
        }
        Ok(is_new)
    }

    /// Has a `guard` whose firing did not replay report again: at once the first few times, and then after a rest.
    fn try_again(&mut self, guard: GuardId, executor: &mut dyn Execute) {
        let count = self.flaky_counts.entry(guard).and_modify(|count| *count += 1).or_insert(1);
        if *count <= PROMPT_REPLAYS {
            executor.arm(guard.site, Kinds::of(guard.kind));
        } else if !self.resting.contains(&guard) {
            self.resting.push(guard);
        }
    }
}
