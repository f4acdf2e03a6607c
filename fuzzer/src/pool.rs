//! What the workers share, and starting and stopping them. Nothing here is locked for an ordinary run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use brink_campaign::{Instance, Setup, Stats};
use brink_executor::{Core, Executor, Fault, Target};
use brink_protocol::Kinds;
use brink_solver::Random;
use rand::SeedableRng;

use crate::corpus::Corpus;
use crate::findings::{self, Known};
use crate::floats::Floats;
use crate::predicates::Predicates;
use crate::runner::{Runner, Source};
use crate::seeds::{self, Seed};
use crate::worker::Worker;
use crate::{Event, Options, Progress};

/// The length of the zeros to start from when there is no seed.
const BLANK_LEN: usize = 64;
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Pool<'a> {
    pub(crate) options: &'a Options,
    pub(crate) target: Arc<Target>,
    setup: Setup,
    // Where two are locked together, it is in this order.
    pub(crate) corpus: Mutex<Corpus>,
    pub(crate) known: Mutex<Known>,
    pub(crate) instance: Mutex<Instance>,
    pub(crate) predicates: Mutex<Predicates>,
    pub(crate) floats: Mutex<Floats>,
    seeds: Mutex<Vec<Seed>>,
    warnings: Mutex<Vec<String>>,

    /// The totals of earlier starts. The counters below are for this one.
    earlier: Stats,
    pub(crate) execs: AtomicU64,
    pub(crate) twin_execs: AtomicU64,
    pub(crate) lost_records: AtomicU64,
    pub(crate) timeouts: AtomicU64,
    /// Predicates solved, by tier.
    pub(crate) solved: [AtomicU64; 2],
    /// The most fuel that a seed spends.
    pub(crate) seed_fuel: AtomicU64,

    started: Instant,
    interrupt: &'a AtomicBool,
    is_over: AtomicBool,
    observer: &'a (dyn Fn(Event<'_>) + Sync),
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Pool<'a> {
    /// Checks the program and the seeds, and only then touches the campaign's folder.
    pub(crate) fn open(
        options: &'a Options,
        interrupt: &'a AtomicBool,
        observer: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Result<Pool<'a>> {
        let target = options.running.target()?;
        Executor::start(target.clone(), Kinds::NONE)?;
        let seeds = options
            .seeds
            .as_ref()
            .map(|path| seeds::read(path, options.max_len, |text| observer(Event::Warning(text))));
        let (seeds, setup) = (seeds.transpose()?.unwrap_or_default(), options.running.setup());
        let instance = Instance::open(&options.out, &options.name, &setup)?;
        let mut known = Known::default();
        for finding in instance.findings()? {
            known.insert(&finding);
        }
        Ok(Pool {
            options,
            target,
            setup,
            corpus: Mutex::default(),
            known: Mutex::new(known),
            earlier: instance.stats()?,
            instance: Mutex::new(instance),
            predicates: Mutex::new(Predicates::new(options.schedule)),
            floats: Mutex::default(),
            seeds: Mutex::new(seeds),
            warnings: Mutex::default(),
            execs: AtomicU64::new(0),
            twin_execs: AtomicU64::new(0),
            lost_records: AtomicU64::new(0),
            timeouts: AtomicU64::new(0),
            solved: Default::default(),
            seed_fuel: AtomicU64::new(0),
            started: Instant::now(),
            interrupt,
            is_over: AtomicBool::new(false),
            observer,
        })
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.interrupt.load(Relaxed) || self.is_over.load(Relaxed)
    }

    /// How many more runs may be made.
    pub(crate) fn runs_left(&self) -> u64 {
        let budget = if self.is_stopping() { 0 } else { self.options.execs.unwrap_or(u64::MAX) };
        budget.saturating_sub(self.execs.load(Relaxed))
    }

    pub(crate) fn warn_once(&self, text: &str) {
        let mut given = lock(&self.warnings);
        if !given.iter().any(|known| known == text) {
            (self.observer)(Event::Warning(text));
            given.push(text.to_owned());
        }
    }

    /// Stores those of a run's `faults` that are new, with `input`. Gives whether there were any.
    pub(crate) fn store(&self, faults: &[Fault], input: &[u8], on_seed: bool) -> Result<bool> {
        let mut any = false;
        for mut finding in findings::describe(faults, &self.setup) {
            if lock(&self.known).insert(&finding) {
                (finding.found_at_seconds, finding.found_at_execs) = self.elapsed();
                finding.on_seed = on_seed;
                finding.source = findings::source_line(&finding.place);
                lock(&self.instance).store(&finding, &self.options.running.split(input))?;
                (self.observer)(Event::Found(&finding));
                any = true;
            }
        }
        Ok(any)
    }

    /// The seconds and the runs over all starts.
    fn elapsed(&self) -> (f64, u64) {
        let seconds = self.earlier.seconds + self.started.elapsed().as_secs_f64();
        ((seconds * 1000.0).round() / 1000.0, self.earlier.execs + self.execs.load(Relaxed))
    }

    /// Saves the totals, and gives them.
    fn checkpoint(&self) -> Result<Progress> {
        let (earlier, (seconds, execs)) = (&self.earlier, self.elapsed());
        let (edges, corpus) =
            Some(lock(&self.corpus)).map(|corpus| (corpus.edges(), corpus.len() as u64)).unwrap_or_default();
        // Until the old queue has been run again, the earlier figures are the truer ones.
        let is_loaded = corpus >= earlier.corpus;
        let stats = Stats {
            execs,
            seconds,
            edges: if is_loaded { edges } else { earlier.edges },
            corpus: corpus.max(earlier.corpus),
            branches_solved: earlier.branches_solved + self.solved[0].load(Relaxed),
            guards_solved: earlier.guards_solved + self.solved[1].load(Relaxed),
            twin_execs: earlier.twin_execs + self.twin_execs.load(Relaxed),
            lost_records: earlier.lost_records + self.lost_records.load(Relaxed),
        };
        lock(&self.instance).save_stats(&stats)?;
        let speed = self.execs.load(Relaxed) as f64 / self.started.elapsed().as_secs_f64();
        let findings = lock(&self.known).len();
        Ok(Progress { stats, speed, findings, waiting: lock(&self.predicates).len() })
    }

    /// Runs the old queue and the seeds. The scheduler's state is rebuilt from what they show.
    fn load(&'a self, runner: &mut Runner<'a>) -> Result<()> {
        let queue = lock(&self.instance)
            .queue()?
            .map(|read| read.map(|(number, input)| (Source::Queue(number), input)));
        let seeds = std::mem::take(&mut *lock(&self.seeds))
            .into_iter()
            .map(|seed| Ok((Source::Seed(seed.name), seed.input)));
        for start in queue.chain(seeds).take_while(|_| !self.is_stopping()) {
            let (source, input) = start.map(|(source, input)| (source, self.options.running.join(&input)))?;
            if matches!(source, Source::Queue(_)) || !lock(&self.corpus).contains(&input) {
                runner.run_start(source, &input)?;
            }
        }
        if lock(&self.corpus).len() == 0 && !self.is_stopping() {
            let Options { arguments, max_len, .. } = self.options;
            let mut blank = vec![0; if arguments.is_empty() { BLANK_LEN.min(*max_len) } else { *max_len }];
            arguments.iter().for_each(|argument| argument.write_one(&mut blank));
            runner.run_start(Source::Mutant(0, "blank"), &self.options.running.feed.join(&[], &blank))?;
        }
        Ok(())
    }

    /// One worker's life. The first loads the corpus, and calls `ready` for the others to start.
    fn serve(&'a self, index: usize, ready: impl FnOnce()) -> Result<()> {
        let _core = Core::claim();
        let mut runner = Runner::start(self)?;
        // A resumed campaign does not make the same choices again.
        let mut rng = Random::seed_from_u64(self.options.seed ^ self.earlier.execs.rotate_left(32));
        (0..index).for_each(|_| rng.jump());
        if index == 0 {
            self.load(&mut runner)?;
        }
        let mut worker = Worker::new(self, runner, rng);
        if index == 0 && worker.reads_input()? == Some(false) {
            self.warn_once(self.target.unread_input_warning());
        }
        ready();
        worker.work()
    }

    pub(crate) fn run(&'a self) -> Result<Progress> {
        enum Message {
            Ready,
            Ended(Result<()>),
        }
        let (sender, messages) = mpsc::channel();
        let mut outcome = Ok(());
        std::thread::scope(|scope| {
            let spawn = |index: usize| {
                let sender = sender.clone();
                scope.spawn(move || {
                    let serve = || self.serve(index, || sender.send(Message::Ready).unwrap_or_default());
                    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve));
                    sender.send(Message::Ended(ended.unwrap_or_else(|_| {
                        Err(anyhow::anyhow!("a worker failed; please report the message above"))
                    })))
                });
            };
            spawn(0);
            let (mut spawned, mut ended, mut next_report) = (1, 0, REPORT_INTERVAL);
            while ended < spawned {
                let limit = self.options.time.filter(|_| !self.is_stopping()).unwrap_or(Duration::MAX);
                let step = match messages
                    .recv_timeout(next_report.min(limit).saturating_sub(self.started.elapsed()))
                {
                    Ok(Message::Ready) => {
                        (spawned..self.options.workers).for_each(spawn);
                        spawned = self.options.workers;
                        Ok(())
                    }
                    Ok(Message::Ended(result)) => {
                        ended += 1;
                        result
                    }
                    Err(_) if self.started.elapsed() < next_report => Ok(()),
                    Err(_) => {
                        next_report = self.started.elapsed() + REPORT_INTERVAL;
                        self.checkpoint().map(|progress| (self.observer)(Event::Progress(&progress)))
                    }
                };
                if step.is_err() || self.started.elapsed() >= limit {
                    self.is_over.store(true, Relaxed);
                }
                if outcome.is_ok() {
                    outcome = step;
                }
            }
        });
        let progress = self.checkpoint();
        outcome.and(progress)
    }
}
