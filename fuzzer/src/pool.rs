//! What the workers share, and saving it. Nothing here is locked for an ordinary run, and no two locks are held at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use brink_campaign::{
    AttemptLog, Finding, Guard, Guards, Input, Instance, Pulse, Sample, SearchState, Setup, Stats,
};
use brink_executor::{Fault, Target};

use crate::corpus::Corpus;
use crate::findings::{self, Known, Witness};
use crate::floats::Floats;
use crate::imports::Imports;
use crate::locks::Lock;
use crate::predicates::Predicates;
use crate::tallies::Tallies;
use crate::{Event, Options, Part, Progress};

pub(crate) struct Pool<'a> {
    pub(crate) options: &'a Options,
    pub(crate) target: Arc<Target>,
    pub(crate) setup: Setup,
    pub(crate) corpus: Lock<Corpus>,
    pub(crate) known: Lock<Known>,
    pub(crate) instance: Lock<Instance>,
    pub(crate) predicates: Lock<Predicates>,
    pub(crate) floats: Lock<Floats>,
    pub(crate) tallies: Lock<Tallies>,
    pub(crate) imports: Imports,
    pub(crate) attempt_log: Option<AttemptLog>,
    warnings: Lock<Vec<String>>,

    /// Stands for the program as it is now, and as it was when the findings were last confirmed.
    builds: [String; 2],
    /// The findings have been confirmed on the program as it is now.
    pub(crate) is_checked: AtomicBool,
    /// What earlier starts on the same build have learnt of the guards.
    earlier_guards: Vec<Guard>,
    /// The totals of earlier starts. The counters below are for this one.
    pub(crate) earlier: Stats,
    pub(crate) execs: AtomicU64,
    pub(crate) twin_execs: AtomicU64,
    pub(crate) lost_records: AtomicU64,
    pub(crate) timeouts: AtomicU64,
    /// Predicates solved, by tier.
    pub(crate) solved: [AtomicU64; 2],
    /// The most fuel that a seed spends, and the most microseconds that it may take on this machine.
    pub(crate) seed_fuel: AtomicU64,
    pub(crate) seed_time: AtomicU64,
    /// The seconds and the runs at the last checkpoint.
    last_checkpoint: Lock<(f64, u64)>,

    pub(crate) started: Instant,
    interrupt: &'a AtomicBool,
    is_over: AtomicBool,
    /// The number of workers that have nothing to do.
    idle: AtomicUsize,
    observer: &'a (dyn Fn(Event<'_>) + Sync),
}

impl<'a> Pool<'a> {
    /// Opens the campaign's folder for `target`, which has been started once.
    pub(crate) fn open(
        options: &'a Options,
        target: Arc<Target>,
        interrupt: &'a AtomicBool,
        observer: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Result<Pool<'a>> {
        let (setup, build) = (options.running.setup(), format!("{:016x}", target.program().build()));
        let instance = Instance::open(&options.out, &options.name, &setup)?;
        let (state, earlier) = (instance.search_state()?, instance.stats()?);
        instance.announce(options.is_main)?;
        let is_same_build = state.build == build;
        Ok(Pool {
            options,
            target,
            setup,
            corpus: Lock::default(),
            known: Lock::default(),
            predicates: Lock::new(Predicates::new(
                options.schedule,
                options.has(Part::Havoc),
                if is_same_build { state.attempts } else { Default::default() },
            )),
            floats: Lock::default(),
            tallies: Lock::default(),
            imports: Imports::new(options, state.synced),
            warnings: Lock::default(),
            builds: [build, state.build],
            is_checked: AtomicBool::new(is_same_build),
            earlier_guards: if is_same_build { instance.guards()? } else { Vec::new() },
            last_checkpoint: Lock::new((earlier.seconds, earlier.execs)),
            earlier,
            attempt_log: options.logs_attempts.then(|| instance.attempt_log()).transpose()?,
            instance: Lock::new(instance),
            execs: AtomicU64::new(0),
            twin_execs: AtomicU64::new(0),
            lost_records: AtomicU64::new(0),
            timeouts: AtomicU64::new(0),
            solved: Default::default(),
            seed_fuel: AtomicU64::new(0),
            seed_time: AtomicU64::new(0),
            started: Instant::now(),
            interrupt,
            is_over: AtomicBool::new(false),
            idle: AtomicUsize::new(0),
            observer,
        })
    }

    pub(crate) fn stop(&self) {
        self.is_over.store(true, Relaxed);
    }

    /// Waits a moment for the other workers to make work. If none has any, the campaign is over.
    pub(crate) fn wait_for_work(&self) {
        if self.idle.fetch_add(1, Relaxed) + 1 == self.options.workers {
            self.warn_once("stopping, since no predicate is left and havoc is off");
            self.stop();
        }
        std::thread::sleep(Duration::from_millis(5));
        self.idle.fetch_sub(1, Relaxed);
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.is_interrupted() || self.is_over.load(Relaxed)
    }

    /// How many more runs may be made.
    pub(crate) fn runs_left(&self) -> u64 {
        let budget = if self.is_stopping() { 0 } else { self.options.execs.unwrap_or(u64::MAX) };
        budget.saturating_sub(self.execs.load(Relaxed))
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    pub(crate) fn warn_once(&self, text: &str) {
        let mut given = self.warnings.lock();
        if !given.iter().any(|known| known == text) {
            self.tell(Event::Warning(text));
            given.push(text.to_owned());
        }
    }

    pub(crate) fn is_known(&self, id: &str) -> bool {
        self.known.lock().has(id)
    }

    /// Stores those of a run's `faults` that are new, with `input`, and has them examined as a [`Witness`] with this
    /// `parent` and `fuel`. Gives whether there were any.
    pub(crate) fn store(
        &self,
        faults: &[Fault],
        input: &[u8],
        on_seed: bool,
        parent: usize,
        fuel: u64,
    ) -> Result<bool> {
        let mut shared: Option<Arc<[u8]>> = None;
        for mut finding in findings::describe(faults, &self.setup) {
            if self.known.lock().insert(&finding) {
                (finding.found_at_seconds, finding.found_at_execs) = self.elapsed();
                (finding.on_seed, finding.source) = (on_seed, findings::source_line(&finding.place));
                self.instance.lock().store(&finding, &self.options.running.split(input))?;
                self.tell(Event::Found(&finding));
                let input = shared.get_or_insert_with(|| input.into()).clone();
                if !finding.operation.is_empty() {
                    self.known.lock().examine(Witness { id: finding.id(), input, parent, fuel, depth: 0 });
                }
            }
        }
        Ok(shared.is_some())
    }

    /// Replaces the finding `stored` by `finding`, which is the same error as `input` gives it.
    pub(crate) fn revise(&self, mut finding: Finding, stored: &Finding, input: &[u8]) -> Result<()> {
        (finding.found_at_seconds, finding.found_at_execs) = (stored.found_at_seconds, stored.found_at_execs);
        (finding.on_seed, finding.source) =
            (stored.on_seed, findings::source_line(&finding.place).or(stored.source.clone()));
        let (input, mut instance) = (self.options.running.split(input), self.instance.lock());
        if Input::read(&instance.input_of(stored)).is_ok_and(|old| old == input) {
            instance.update(&finding)
        } else {
            instance.store(&finding, &input)
        }
    }

    /// Tells the observer that the corpus has gained an edge.
    pub(crate) fn tell_of_coverage(&self) {
        let ((seconds, execs), corpus) = (self.elapsed(), self.corpus.lock());
        let sample = Sample { seconds, execs, edges: corpus.edges(), corpus: corpus.len() as u64 };
        drop(corpus);
        self.tell(Event::Covered(sample));
    }

    /// The seconds and the runs over all starts.
    pub(crate) fn elapsed(&self) -> (f64, u64) {
        let seconds = self.earlier.seconds + self.started.elapsed().as_secs_f64();
        ((seconds * 1000.0).round() / 1000.0, self.earlier.execs + self.execs.load(Relaxed))
    }

    pub(crate) fn save_search_state(&self) -> Result<()> {
        let (attempts, build) = (
            self.predicates.lock().attempts(),
            self.builds[usize::from(!self.is_checked.load(Relaxed))].clone(),
        );
        let state =
            SearchState { build, attempts: attempts.into_iter().collect(), synced: self.imports.taken() };
        self.instance.lock().save_search_state(&state)
    }

    pub(crate) fn save_guards(&self) -> Result<()> {
        let (tallies, mut guards) = (self.tallies.lock().clone(), Guards::default());
        guards.add(tallies.guards(&self.target.program(), self.options.running.checks));
        guards.recall(self.earlier_guards.clone());
        let text = guards.to_json()?;
        self.instance.lock().save_guards(&text)
    }

    /// Saves the totals, and gives them.
    pub(crate) fn checkpoint(&self, is_last: bool) -> Result<Progress> {
        let (earlier, (seconds, execs)) = (&self.earlier, self.elapsed());
        let (edges, corpus) =
            Some(self.corpus.lock()).map(|corpus| (corpus.edges(), corpus.len() as u64)).unwrap_or_default();
        let held = [
            ("corpus", self.corpus.seconds_held()),
            ("findings", self.known.seconds_held()),
            ("floats", self.floats.seconds_held()),
            ("folder", self.instance.seconds_held()),
            ("guards", self.tallies.seconds_held()),
            ("predicates", self.predicates.seconds_held()),
        ];
        let in_all = |(name, seconds): (&str, f64)| {
            (name.into(), ((seconds + earlier.locked_seconds.get(name).unwrap_or(&0.0)) * 1e6).round() / 1e6)
        };
        // Until the old queue has been run again, the earlier figures are the truer ones.
        let is_loaded = corpus >= earlier.corpus;
        let stats = Stats {
            execs,
            seconds,
            edges: if is_loaded { edges } else { earlier.edges.max(edges) },
            corpus: corpus.max(earlier.corpus),
            branches_solved: earlier.branches_solved + self.solved[0].load(Relaxed),
            guards_solved: earlier.guards_solved + self.solved[1].load(Relaxed),
            twin_execs: earlier.twin_execs + self.twin_execs.load(Relaxed),
            lost_records: earlier.lost_records + self.lost_records.load(Relaxed),
            locked_seconds: held.map(in_all).into(),
        };
        let (then, execs_then) = std::mem::replace(&mut *self.last_checkpoint.lock(), (seconds, execs));
        let waiting = self.predicates.lock().len();
        let pulse = Pulse {
            speed: (execs - execs_then) as f64 / (seconds - then).max(0.001),
            waiting,
            all_edges: self.target.program().edge_count(),
        };
        self.instance.lock().save_stats(&stats, pulse, is_last)?;
        let speed = self.execs.load(Relaxed) as f64 / self.started.elapsed().as_secs_f64();
        let known = self.known.lock();
        Ok(Progress { stats, speed, findings: known.len(), unexamined: known.unexamined(), waiting })
    }
}
