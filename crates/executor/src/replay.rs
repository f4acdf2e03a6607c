//! Running one input in a fresh process, and saying all that goes wrong.

mod access;

use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, bail};
use brink_accuracy::Judgement;
use brink_campaign::{Place, Recipe, RunFacts};
use brink_protocol::shared::mode;
use brink_protocol::table::PlainFiles;
use brink_protocol::{Checks, Kind, Kinds};

pub(crate) use self::access::AccessWatch;
use crate::command::Purpose;
use crate::confinement::Refusal;
use crate::executor::Executor;
use crate::fault::Fault;
use crate::interface::{Execute, Follow, Observe, Replay};
use crate::judge::Judge;
use crate::large::{Delivery, Large, LargeTerms, longest_time, may_have_lacked};
use crate::observation::{Ending, Excused, LargeRun, Replayed, Shortage};
use crate::pretence::Pretence;
use crate::program::{GuardId, SiteId};
use crate::target::Target;
use crate::twin::Twin;

/// A fork server of the fast program in which every guard stays armed.
pub struct Replayer {
    executor: Executor,
    checks: Checks,
    is_shown: bool,
    access: AccessWatch,
    /// The twin that judges accuracy, or why it does not start. It is started when first needed.
    twin: Option<Result<Twin>>,
    /// The same for the 32-bit judge.
    judge: Option<Result<Judge>>,
    /// Started when a run first crashes or hangs after a refusal.
    pretence: Option<Pretence>,
    /// The replay of a recipe is stopped at this time.
    pub deadline: Option<Instant>,
}

impl Replayer {
    /// Starts `target`, to report errors of the kinds in `checks`.
    /// If the target `is_shown`, its standard error is passed on.
    pub fn start(target: Arc<Target>, checks: Checks, is_shown: bool) -> Result<Replayer> {
        let executor = Executor::start_for(target, checks, Purpose::Replay { is_shown })?;
        Ok(Replayer {
            executor,
            checks,
            is_shown,
            access: AccessWatch::new(),
            twin: None,
            judge: None,
            pretence: None,
            deadline: None,
        })
    }

    /// Why accuracy was to be checked and has not been, if that is so.
    pub fn accuracy_failure(&self) -> Option<&anyhow::Error> {
        self.twin.as_ref()?.as_ref().err()
    }

    /// How accurate the results of a run on `input` are, if that is checked.
    pub fn judge_accuracy(&mut self, input: &[u8]) -> Result<Judgement> {
        if !self.checks.selects(Kind::FloatInaccurate, false)
            || !self.executor.program().has_guards((Kinds::FLOAT | Kinds::ACCURACY).into())
        {
            return Ok(Judgement::default());
        }
        let twin = self.twin.get_or_insert_with(|| Twin::start(self.executor.server.target.clone()));
        twin.iter_mut().for_each(|twin| twin.outlast_search(true));
        twin.as_mut().map_or(Ok(Judgement::default()), |twin| twin.judge_accuracy(input))
    }

    /// Has the 32-bit judge review the `faults` of the run on `input`, if there is one. Gives how the judge's run has ended.
    fn consult_judge(&mut self, input: &[u8], faults: &mut Vec<Fault>) -> Result<Option<Ending>> {
        let target = self.executor.server.target.clone();
        if !self.executor.program().has_model() && target.setup.model.is_none() {
            return Ok(None);
        }
        let judge = self.judge.get_or_insert_with(|| Judge::start(target.clone()));
        if let Ok(working) = judge {
            match working.review(input, faults, self.checks) {
                Ok(ending) => return Ok(Some(ending)),
                Err(error) => *judge = Err(error),
            }
        }
        faults.retain(|fault| !fault.is_model());
        match self.model_failure().filter(|_| target.setup.model.is_some()) {
            Some(cause) => bail!("the error needs 32 bits, and {cause}"),
            None => Ok(None),
        }
    }

    /// Takes the last of `faults` away if it is a crash or hang that `refusal` may have caused.
    fn excuse(
        &mut self,
        input: &[u8],
        faults: &mut Vec<Fault>,
        refusal: &Refusal,
    ) -> Result<Option<Excused>> {
        let Some(fault) = faults.last().filter(|fault| fault.firing.is_none()) else { return Ok(None) };
        let target = &self.executor.server.target;
        let pretence = match &mut self.pretence {
            Some(pretence) => pretence,
            none => none.insert(Pretence::start(target.clone())?),
        };
        let excused = pretence.excuse(input, fault)?;
        if excused.is_some() {
            target.refusals.note(refusal);
            faults.pop();
        }
        Ok(excused)
    }

    /// The last site that a run on `input` executes in the user's source, and how that run ends.
    fn last_site(&mut self, input: &[u8]) -> Result<(Option<SiteId>, Ending)> {
        // The user has seen the run once, and must not see it again.
        if self.is_shown {
            return Replayer::start(self.executor.server.target.clone(), Checks::NONE, false)?
                .last_site(input);
        }
        self.executor.load_batch(&[input])?;
        let program = self.executor.program().clone();
        let set_modes = |executor: &Executor, change: &dyn Fn(u8) -> u8| {
            let sites = (0..program.site_count()).filter(|&site| program.is_users(site));
            sites.for_each(|site| executor.server.memory.set_mode(site, change));
        };
        set_modes(&self.executor, &|old| old | mode::TRAIL);
        self.executor.server.memory.control.last_site.set(SiteId::MAX);
        let ran = self.executor.run(0);
        set_modes(&self.executor, &|old| old & !mode::TRAIL);
        self.executor.rearm_fired();
        let site = self.executor.server.memory.control.last_site.get();
        Ok((Some(site).filter(|&site| site < program.site_count()), ran?.ending))
    }

    /// One large run, and whether the program has left a link to its input unread.
    fn deliver(
        &self,
        head: &[u8],
        recipe: &Recipe,
        terms: LargeTerms,
        delivery: Delivery,
    ) -> Result<(LargeRun, bool)> {
        let (target, input) =
            match Large::prepare(&self.executor.server.target, head, recipe, terms, delivery)? {
                Ok((target, input)) => (Arc::new(target), input),
                Err(ending) => return Ok((LargeRun::unstarted(ending), false)),
            };
        let start = Instant::now();
        let (mut own, start_up) = (
            Replayer::start(target.clone(), self.checks, self.is_shown && delivery != Delivery::Link)?,
            start.elapsed(),
        );
        own.executor.gauge_sites(terms.gauged.as_slice(), true);
        own.executor.server.memory.control.gauges_sparsely.set(1);
        let (mut replayed, fuel, lacked_memory) = own.run(&input, terms.fuel, true)?;
        let memory = recipe.size() + target.large.as_ref().map_or(0, |large| large.peak.load(Relaxed));
        // No machine has the memory for a negative size.
        let was_absurd = replayed.faults.iter().any(|fault| fault.kind == Kind::NegativeSize);
        if lacked_memory && !was_absurd && may_have_lacked(target.setup.limits, memory) {
            replayed.faults.retain(|fault| fault.firing.is_some());
            replayed.ending = Ending::Starved(Shortage::Memory);
        }
        replayed.faults.retain(|fault| fault.kind != Kind::Hang && !fault.is_out_of_memory);
        replayed.note_size(recipe.size());
        let is_unread = !replayed.has_read_input
            && matches!(replayed.ending, Ending::Finished | Ending::Signalled(_))
            && target.large_input().is_some_and(|large| !large.is_stdin);
        Ok((LargeRun { replayed, ranges: own.executor.ranges(), fuel, start_up, memory }, is_unread))
    }

    /// Runs `input` as it is, and on the 32-bit judge too if it `is_judged`. Also gives the fuel that the run has spent, and
    /// whether it has lacked memory.
    fn run(&mut self, input: &[u8], fuel: u64, is_judged: bool) -> Result<(Replayed, u64, bool)> {
        self.executor.limit_fuel(fuel);
        self.executor.load_batch(&[input])?;
        let target = self.executor.server.target.clone();
        let large = target.large_input().map(|large| &large.file);
        let path = large.map(|file| PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd())));
        let usual = &self.executor.server.input;
        self.access.start(path.as_ref().unwrap_or(&usual.path), large.unwrap_or(&usual.file));
        let stop = self.executor.run(0)?;
        let server = &self.executor.server;
        let has_read_input = server.is_harness()
            || match target.setup.feed.calls {
                true => crate::calls::were_made(&server.memory),
                false => self.access.has_seen_read(large.unwrap_or(&server.input.file)),
            };
        let lacked_memory = server.has_lacked_memory();
        let has_survivors = server.memory.control.has_survivors.get() != 0;
        self.executor.rearm_fired();
        let (mut faults, mut ending) = (self.executor.faults(stop), stop.ending);
        let (mut refusal, mut excused) = (self.executor.server.incidents.refusal.take(), None);
        if let Some(refused) = &refusal {
            excused = self.excuse(input, &mut faults, refused)?;
            if excused.is_some() {
                ending = Ending::Finished;
            } else if refused.is_routine() {
                refusal = None;
            }
        }
        if let Some(fault) = faults.last_mut().filter(|fault| fault.is_approximate) {
            let (site, second_ending) = self.last_site(input)?;
            match site {
                Some(site) => fault.move_to(site, self.executor.program()),
                None => fault.is_approximate = false,
            }
            ending = if second_ending == Ending::Cancelled { second_ending } else { ending };
        }
        faults.retain(|fault| is_judged || !fault.is_model());
        let judged = if is_judged { self.consult_judge(input, &mut faults)? } else { None };
        if let Some(judged) = judged.filter(|_| target.setup.model.is_some()) {
            ending = if ending == Ending::Cancelled { ending } else { judged };
        } else if ending == Ending::Finished && large.is_none() {
            let losses = self.judge_accuracy(input)?.losses;
            faults
                .extend(losses.into_iter().filter_map(|loss| Fault::of_loss(loss, self.executor.program())));
        }
        let program = self.executor.program();
        let run = RunFacts {
            build: program.build() as u32,
            plain_files: PlainFiles::in_notes(&program.lacks).count,
            read_input: has_read_input,
            finished: ending == Ending::Finished,
            same_operands: 0,
            survivors: has_survivors,
            grown_to: None,
        };
        faults.iter_mut().for_each(|fault| fault.run = Some(run));
        Ok((
            Replayed { faults, ending, has_read_input, refusal, excused, has_survivors },
            stop.fuel,
            lacked_memory,
        ))
    }
}

impl Replay for Replayer {
    fn replay(&mut self, input: &[u8], fuel: u64) -> Result<Replayed> {
        self.replay_seeking(input, fuel, true)
    }

    fn replay_seeking(&mut self, input: &[u8], fuel: u64, is_model: bool) -> Result<Replayed> {
        let layout = self.executor.server.target.layout();
        let Ok(Some(recipe)) = Recipe::parse(layout.bytes(input)) else {
            return Ok(self.run(input, fuel, is_model)?.0);
        };
        let time = longest_time(recipe.size()).max(self.executor.server.target.setup.limits.time);
        let time = self.deadline.map_or(time, |end| time.min(end.saturating_duration_since(Instant::now())));
        let terms = LargeTerms { time, fuel, gauged: None, expected_memory: None, waits: true };
        Ok(self.run_large(layout.head(input), &recipe, terms)?.replayed)
    }

    fn model_failure(&self) -> Option<String> {
        self.judge.as_ref()?.as_ref().err().map(|error| format!("{error:#}"))
    }

    fn run_large(&mut self, head: &[u8], recipe: &Recipe, terms: LargeTerms) -> Result<LargeRun> {
        let (run, is_unread) = self.deliver(head, recipe, terms, Delivery::Usual)?;
        // The program may have refused the size, or the link. A short input by the same way tells which.
        if is_unread && self.deliver(head, &recipe.at(1), terms, Delivery::Link)?.1 {
            return Ok(self.deliver(head, recipe, terms, Delivery::File)?.0);
        }
        Ok(run)
    }

    fn stack_at(&mut self, input: &[u8], GuardId { site, kind }: GuardId) -> Result<Vec<Place>> {
        self.executor.load_batch(&[input])?;
        let program = self.executor.program().clone();
        let arm_all = |kinds: &dyn Fn(SiteId) -> Kinds, executor: &Executor| {
            (0..program.site_count()).for_each(|other| executor.set_armed(other, kinds(other)))
        };
        arm_all(&|other| if other == site { Kinds::of(kind) } else { Kinds::NONE }, &self.executor);
        self.executor.server.memory.control.wants_stack.set(1);
        let ran = self.executor.run(0);
        self.executor.server.memory.control.wants_stack.set(0);
        arm_all(&|other| self.checks.at(program.site(other)), &self.executor);
        let has_fired = ran?.ending == Ending::Finished && self.executor.events().next().is_some();
        Ok(if has_fired { self.executor.stack_from(site) } else { vec![program.place(site)] })
    }
}
