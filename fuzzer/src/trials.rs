//! The options and variables that are still to be tried on the program, as traces bring them to light.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use brink_campaign::words::{self, Word};
use brink_campaign::{Input, InputPart};
use brink_executor::{SiteId, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::corpus::{Entry, EntryId, hash};
use crate::phrases::is_option;
use crate::tuning::{FEEDS_PER_TRIAL, MOST_FORMS_PER_OPTION, MOST_PROBED_SEEDS, MOST_TRIALS};

/// Something to try on an entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trial {
    /// Whether its run goes on to the work, and which of its options matter.
    Vet,
    /// Words that mean nothing. The program's comparisons with them lead the solver to those that it knows.
    Strangers,
    /// An option that the program has declared, with a sample of any value.
    Declared(Vec<Word>),
    /// A word that may be an option, and may take values.
    Guessed(Word),
    /// The variable of this name.
    Variable(Word),
    /// Which guards it is the first to reach.
    Reach,
    /// Whether these learnt options and variables feed those guards. No edge tells that a value has come from an option
    /// and not from its default.
    Feed { guards: Arc<[SiteId]>, options: Range<usize>, variables: Range<usize> },
}

/// An entry that was the first to reach some guards.
struct Pioneer {
    entry: EntryId,
    guards: Arc<[SiteId]>,
    /// How many of the learnt options, and of the variables, have been tried on it.
    tried: [usize; 2],
}

#[derive(Default)]
pub(crate) struct Trials {
    waiting: VecDeque<(EntryId, Trial)>,
    /// The trials that need no particular entry. They come last.
    pub(crate) spare: Option<Vec<Word>>,
    /// A hash of each trial, and of each command line that has been vetted.
    known: FxHashSet<u64>,
    /// The first entry whose file has been seen to matter to the program.
    pub(crate) base: Option<EntryId>,
    probed_seeds: usize,
    reached: FxHashSet<SiteId>,
    pioneers: VecDeque<Pioneer>,
    /// How many options and variables had been learnt when every pioneer had tried them all.
    caught_up: Option<[usize; 2]>,
    /// How many phrases with each option have been offered to havoc.
    forms: FxHashMap<Word, usize>,
}

impl Trials {
    fn is_new(&mut self, what: impl std::fmt::Debug) -> bool {
        self.known.len() < MOST_TRIALS && self.known.insert(hash(format!("{what:?}").as_bytes()))
    }

    /// Has `trial` made on `host`, unless it has been made on any entry.
    pub(crate) fn add(&mut self, host: EntryId, trial: Trial) {
        if self.is_new(&trial) {
            self.waiting.push_back((host, trial));
        }
    }

    /// Takes in what the `trace` of `entry` shows. `settings` has its parts.
    pub(crate) fn note(&mut self, entry: &Entry, settings: &Input, trace: &Trace) {
        self.waiting.push_back((entry.id, Trial::Reach));
        if settings.parts.contains_key(&InputPart::Env) {
            let names = trace.variables().iter().map(|name| name.text());
            names
                .filter(|name| words::may_set(name))
                .for_each(|name| self.add(entry.id, Trial::Variable(name.into())));
        }
        let Some(args) = settings.words(InputPart::Args) else { return };
        if self.is_new(&args) {
            self.waiting.push_front((entry.id, Trial::Vet));
            if (entry.is_seed || entry.id == 0) && self.probed_seeds < MOST_PROBED_SEEDS {
                self.probed_seeds += 1;
                self.waiting.push_back((entry.id, Trial::Strangers));
            }
        }
        for option in trace.options() {
            let phrase = Vec::from_iter(option.text().split(|&byte| byte == b' ').map(Word::from));
            self.is_new(Trial::Guessed(phrase[0].clone()));
            self.add(entry.id, Trial::Declared(phrase));
        }
        for (_, word) in trace.words() {
            if is_option(word.text()) || word.is_matched && args.iter().any(|own| own == word.text()) {
                self.add(entry.id, Trial::Guessed(word.text().into()));
            }
        }
    }

    /// Whether `phrase` is new, and its option has room for another form.
    pub(crate) fn claim_phrase(&mut self, phrase: &[Word]) -> bool {
        let name = phrase[0].split(|&byte| byte == b'=' || byte.is_ascii_digit()).next().unwrap_or_default();
        self.is_new(("phrase", phrase)) && {
            let forms = self.forms.entry(name.into()).or_default();
            *forms += 1;
            *forms <= MOST_FORMS_PER_OPTION
        }
    }

    /// Those of `guards` that no entry is known to reach.
    pub(crate) fn unreached(&self, guards: impl Iterator<Item = SiteId>) -> Vec<SiteId> {
        guards.filter(|site| !self.reached.contains(site)).collect()
    }

    /// Notes that `entry` reaches these `guards`.
    pub(crate) fn note_reached(&mut self, entry: EntryId, guards: impl Iterator<Item = SiteId>) {
        let guards: Arc<[SiteId]> = guards.filter(|&site| self.reached.insert(site)).collect();
        if !guards.is_empty() {
            self.pioneers.push_back(Pioneer { entry, guards, tried: [0; 2] });
            self.caught_up = None;
        }
    }

    /// A few more of the `learnt` options and variables, for each pioneer in turn.
    fn next_feed(&mut self, learnt: [usize; 2]) -> Option<(EntryId, Trial)> {
        if self.caught_up == Some(learnt) {
            return None;
        }
        let Some(index) = self.pioneers.iter().position(|pioneer| pioneer.tried != learnt) else {
            self.caught_up = Some(learnt);
            return None;
        };
        self.pioneers.rotate_left(index + 1);
        let Pioneer { entry, guards, tried } = self.pioneers.back_mut()?;
        let [options, variables] = [0, 1].map(|it| tried[it]..learnt[it].min(tried[it] + FEEDS_PER_TRIAL));
        *tried = [options.end, variables.end];
        Some((*entry, Trial::Feed { guards: guards.clone(), options, variables }))
    }

    /// The next trial, and its entry. `learnt` counts the options and the variables that havoc knows.
    pub(crate) fn next(&mut self, learnt: [usize; 2]) -> Option<(EntryId, Trial)> {
        while self.waiting.is_empty() && self.probed_seeds > 0 {
            let Some(word) = self.spare.as_mut().and_then(Vec::pop) else { break };
            self.add(self.base.unwrap_or(0), Trial::Guessed(word));
        }
        self.waiting.pop_front().or_else(|| self.next_feed(learnt))
    }
}
