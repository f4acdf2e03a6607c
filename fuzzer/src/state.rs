//! What the workers share. Nothing here is locked for an ordinary run.
//!
//! Only the code that wires a campaign together holds the whole. A stage takes the parts that it needs when it is made.

use std::sync::atomic::AtomicBool;

use anyhow::Result;
use brink_campaign::{AttemptLog, Instance};
use brink_executor::Launch;
use brink_identity::Sources;
use brink_protocol::Checks;

use crate::builds::Builds;
use crate::control::Control;
use crate::corpus::Corpus;
use crate::crashes::Crashes;
use crate::dependence::Dependence;
use crate::events::Notifier;
use crate::floats::Floats;
use crate::gathering::Gathering;
use crate::growth::Growth;
use crate::guards::GuardStatistics;
use crate::halves::Halves;
use crate::imports::Imports;
use crate::leads::Leads;
use crate::loading::Loading;
use crate::locks::Lock;
use crate::options::Options;
use crate::predicates::Predicates;
use crate::queue::Queue;
use crate::recorder::Recorder;
use crate::seeds::SeedCosts;
use crate::store::SharedStore;
use crate::tables::Tables;
use crate::taint::TraceCache;
use crate::target_profile::TargetProfile;
use crate::trials::Trials;
use crate::vocabulary::Vocabulary;

pub(crate) struct SharedState<'a> {
    pub(crate) options: &'a Options,
    pub(crate) profile: TargetProfile,
    pub(crate) target: &'a dyn Launch,
    pub(crate) control: Control<'a>,
    pub(crate) notifier: Notifier<'a>,
    pub(crate) builds: Builds,

    pub(crate) instance: Lock<Instance>,
    pub(crate) attempt_log: Option<AttemptLog>,
    pub(crate) imports: Imports,
    pub(crate) loading: Loading,

    pub(crate) corpus: Lock<Corpus>,
    pub(crate) seed_costs: SeedCosts,
    pub(crate) predicates: Lock<Predicates>,
    pub(crate) dependence: Lock<Dependence>,
    pub(crate) halves: Lock<Halves>,
    pub(crate) floats: Lock<Floats>,
    pub(crate) peaks: Lock<Leads>,
    pub(crate) misses: Lock<Leads>,
    pub(crate) vocabulary: Lock<Vocabulary>,
    pub(crate) gathering: Lock<Gathering>,
    pub(crate) tables: Lock<Tables>,
    pub(crate) trials: Lock<Trials>,
    pub(crate) traces: Lock<TraceCache>,
    pub(crate) growth: Lock<Growth>,

    pub(crate) store: SharedStore,
    /// The source files that have findings, each as it was when its first was found.
    pub(crate) sources: Lock<Sources>,
    pub(crate) crashes: Lock<Crashes>,
    pub(crate) guards: Lock<GuardStatistics>,
}

impl<'a> SharedState<'a> {
    /// Opens the campaign's folder for `target`, which has been started once.
    pub(crate) fn open(
        options: &'a Options,
        profile: TargetProfile,
        target: &'a dyn Launch,
        interrupt: &'a AtomicBool,
        notifier: Notifier<'a>,
    ) -> Result<SharedState<'a>> {
        let (instance, mut damage) =
            (Instance::open(&options.out, &options.name, &options.setup)?, Vec::new());
        let (earlier, search, earlier_guards) = instance.saved(&mut damage);
        let store = SharedStore::open(instance.findings(), &mut damage)?;
        damage.iter().for_each(|text| notifier.warn(&format!("passing over a file: {text}")));
        instance.announce(options.is_main)?;
        let builds = Builds::new(target, search.images, search.functions, search.gone_from);
        let attempts = if builds.is_unchanged { search.attempts } else { Default::default() };
        Ok(SharedState {
            options,
            profile,
            target,
            control: Control::new(options, target, interrupt, earlier),
            notifier,
            attempt_log: options.logs_attempts.then(|| instance.attempt_log()).transpose()?,
            instance: Lock::new(instance),
            imports: Imports::new(options, profile.has_peers, search.synced),
            corpus: Lock::default(),
            seed_costs: SeedCosts::default(),
            loading: Loading::default(),
            predicates: Lock::new(Predicates::new(options, &profile, attempts)),
            dependence: Lock::default(),
            halves: Lock::default(),
            floats: Lock::default(),
            peaks: Lock::default(),
            misses: Lock::default(),
            vocabulary: Lock::default(),
            gathering: Lock::default(),
            tables: Lock::default(),
            trials: Lock::default(),
            traces: Lock::new(TraceCache::new(options.workers)),
            growth: Lock::default(),
            store,
            sources: Lock::default(),
            crashes: Lock::default(),
            guards: Lock::new(GuardStatistics::new(earlier_guards, builds.is_unchanged)),
            builds,
        })
    }

    /// The way to read and add entries.
    pub(crate) fn queue(&self) -> Queue<'_> {
        let SharedState { corpus, instance, control, notifier, .. } = self;
        Queue { corpus, instance, control, notifier, options: self.options }
    }

    /// The way to store findings.
    pub(crate) fn recorder(&self) -> Recorder<'_> {
        let SharedState { store, instance, control, notifier, options, sources, .. } = self;
        Recorder { store, instance, control, notifier, options, sources }
    }

    /// Whether the program has no guard at all because of how it was built, and not for lack of arithmetic.
    pub(crate) fn is_unguarded(&self) -> bool {
        let program = self.target.program();
        program.modules().len() == 0 || !program.has_guards(Checks::ALL) && program.has_unguarded_code()
    }

    /// What of the program has no guards or no taint, and why.
    pub(crate) fn lacks(&self) -> Vec<String> {
        let program = self.target.program();
        let whole = if program.modules().len() == 0 {
            Some(
                "no code of the program was compiled by brink-cc, only linked, so it has no guards and no coverage. Remove its old objects, and build it again",
            )
        } else if self.is_unguarded() {
            Some(
                "the program has no guards, since all its arithmetic is exempt or was not compiled by brink-cc. Build it all with brink-cc, without the exemptions",
            )
        } else if !program.has_guards(self.options.setup.checks) && self.options.target.is_none() {
            Some(
                "the program has no guard of the checked kinds, so only crashes and hangs can be found. Check --checks, and that its libraries were built with brink-cc",
            )
        } else {
            None
        };
        whole.map(String::from).into_iter().chain(program.lacks.iter().cloned()).collect()
    }
}
