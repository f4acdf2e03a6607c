//! Judging a run: is it a finding, and is it worth keeping?

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_executor::{Ending, Notice, Replayer, Stop};
use brink_protocol::Kinds;
use brink_protocol::coverage::CONTEXT_BYTES;

use super::Runner;
use crate::corpus::{self, Addition, Novelty};
use crate::origin::{self, Source};
use crate::{Part, findings};

/// A guard that fires, and then does not on replay, is armed again this many times.
const MOST_DOUBTS: u32 = 8;

impl Runner<'_> {
    pub(super) fn follow_up(&mut self, input: &[u8], stop: Stop) -> Result<()> {
        match self.judge(input, stop)? {
            (Novelty::None, _) => Ok(()),
            worth => self.add(input, stop.fuel, worth, false),
        }
    }

    /// Stores any new errors of the run that has just ended. Gives how much it is worth keeping, and the guard that
    /// it is kept for, if it is kept for nothing else.
    pub(super) fn judge(&mut self, input: &[u8], stop: Stop) -> Result<(Novelty, Option<u32>)> {
        let (pool, program) = (self.pool, self.executor.program().clone());
        let is_unknown =
            |notice: &Notice| !pool.is_known(&findings::id(notice.kind, &program.place(notice.site)));
        let fired: Vec<Notice> =
            self.executor.notices().filter(|notice| notice.fired).filter(is_unknown).collect();
        let ends_anew = match stop.ending {
            Ending::Signalled(signal) => {
                self.pool.known.lock().insert_crash(self.executor.crash_hash() ^ signal as u64)
            }
            Ending::TimedOut => {
                self.pool.timeouts.fetch_add(1, Relaxed).is_multiple_of(8) || self.fuel_limit == u64::MAX
            }
            _ => false,
        };
        let is_confirmed = (ends_anew || !fired.is_empty()) && self.confirm(input, stop)?;
        let first = fired.first().map(|notice| origin::aim_at(&program.place(notice.site)));
        for notice in fired.into_iter().filter(is_unknown) {
            let doubts = self.doubts.entry(notice.site).or_insert(0);
            *doubts += 1;
            if *doubts <= MOST_DOUBTS {
                self.executor.arm(notice.site, self.executor.armed(notice.site) | Kinds::of(notice.kind));
            }
        }
        let mut novelty = Novelty::None;
        if stop.ending == Ending::Finished && !stop.is_ordinary {
            for notice in self.executor.notices().filter(|notice| !notice.fired) {
                pool.floats.lock().approach(&notice, &program, input, self.parent());
            }
            let mut new = Vec::new();
            self.executor.take_new_coverage(|index, bits| new.push((index, bits)));
            new.retain(|&(index, _)| index >= CONTEXT_BYTES || pool.options.has(Part::Context));
            if !new.is_empty() {
                let mut corpus = pool.corpus.lock();
                novelty =
                    new.into_iter().map(|(index, bits)| corpus.cover(index, bits)).fold(novelty, Ord::max);
            }
        } else if ends_anew && matches!(stop.ending, Ending::Signalled(_)) {
            // The code before a crash may be reached in no other way yet.
            let unseen = self.executor.unseen_coverage();
            let corpus = pool.corpus.lock();
            novelty = if unseen.into_iter().any(|index| corpus.lacks_edge(index)) {
                Novelty::Edge
            } else {
                novelty
            };
        }
        // A wrong value often leads to more.
        let is_kept_for_error = is_confirmed && stop.ending == Ending::Finished && novelty == Novelty::None;
        Ok(if is_kept_for_error { (Novelty::Variation, first) } else { (novelty, None) })
    }

    fn parent(&self) -> usize {
        if let Source::Mutant(parent, _) | Source::Queue(parent, _) = self.source { parent } else { 0 }
    }

    pub(crate) fn replayer(&mut self) -> Result<&mut Replayer> {
        Ok(match &mut self.replayer {
            Some(replayer) => replayer,
            none => none.insert(Replayer::start(
                self.pool.target.clone(),
                self.pool.options.running.checks,
                false,
            )?),
        })
    }

    /// Replays `input` in a fresh process, and stores the errors that are new. Gives whether there were any.
    fn confirm(&mut self, input: &[u8], stop: Stop) -> Result<bool> {
        let ample = stop.fuel.saturating_mul(2).saturating_add(64);
        let faults = self.replayer()?.replay_within(
            input,
            if matches!(stop.ending, Ending::OutOfFuel(_)) { ample } else { u64::MAX },
        )?;
        self.meter.count_runs(0, 1, 0);
        let fuel = if stop.ending == Ending::TimedOut { stop.fuel / 4 } else { ample };
        self.pool.store(&faults, input, self.source.is_seed(), self.parent(), fuel)
    }

    /// Stores `input` in the queue, if it is not there, and adds it to the corpus. No lock but the folder's is held meanwhile.
    pub(super) fn add(
        &mut self,
        input: &[u8],
        fuel: u64,
        (novelty, kept_for): (Novelty, Option<u32>),
        hangs: bool,
    ) -> Result<()> {
        let (running, hash, aim) = (&self.pool.options.running, corpus::hash(input), self.aim.or(kept_for));
        if !self.pool.corpus.lock().claim(hash) {
            return Ok(());
        }
        let (number, path) = match &self.source {
            Source::Queue(number, path) => (*number, path.clone()),
            source => {
                let (stored, name) = (running.split(input), source.name(aim, novelty == Novelty::Edge));
                self.pool.instance.lock().enqueue(&stored, &name)?
            }
        };
        let fuel = if hangs { fuel } else { fuel.max(self.fuel_for_last_time()) };
        let aims = origin::with_aim(aim, self.aims.clone());
        self.pool.corpus.lock().add(Addition { number, path, input, fuel, novelty, hangs, aims });
        self.finds += 1;
        if novelty == Novelty::Edge {
            self.pool.tell_of_coverage();
        }
        Ok(())
    }
}
