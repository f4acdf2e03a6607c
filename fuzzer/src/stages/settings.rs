//! Trying each option and variable that comes to light, and teaching havoc those that the program accepts.
//!
//! An option is accepted if the run takes other edges than with a meaningless word in its place, and still goes on to the
//! work. `--help` does not: what the file holds no longer matters.

use std::ops::Range;

use anyhow::Result;
use brink_campaign::InputPart;
use brink_campaign::words::{self, Word};
use brink_executor::{SiteId, texts_of};
use brink_protocol::Kind;
use brink_scheduler::Activity;
use rustc_hash::FxHashSet;

use super::Stage;
use crate::corpus::{Entry, EntryId, Feature, Reason, hash};
use crate::locks::Lock;
use crate::phrases::{self, is_option};
use crate::queue::Queue;
use crate::runner::{Mutants, Runner};
use crate::state::SharedState;
use crate::tools::Tools;
use crate::trials::{Trial, Trials};
use crate::tuning::MOST_MENTIONED_OPTIONS;
use crate::vocabulary::Vocabulary;

/// Words that no program knows: a short option, a long one, and an operand.
const STRANGERS: [&[u8]; 3] = [b"-~", b"--~q~", b"q~"];

pub(crate) struct SettingsStage<'s> {
    queue: Queue<'s>,
    trials: &'s Lock<Trials>,
    vocabulary: &'s Lock<Vocabulary>,
}

/// The runs of one trial.
struct Bench<'a, 's> {
    stage: &'a SettingsStage<'a>,
    runner: &'a mut Runner<'s>,
    entry: Entry,
    words: Vec<Word>,
}

impl<'s> SettingsStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> SettingsStage<'s> {
        if state.options.setup.feed.args {
            state.trials.lock().spare.get_or_insert_with(|| {
                let texts =
                    state.target.images().first().map(|program| texts_of(program)).unwrap_or_default();
                let letters = (b'a'..=b'z').chain(b'A'..=b'Z').map(|letter| vec![b'-', letter]);
                let mentioned = phrases::mentioned_in(&texts).take(MOST_MENTIONED_OPTIONS).map(Word::from);
                Vec::from_iter(mentioned.chain(letters)).into_iter().rev().collect()
            });
        }
        SettingsStage { queue: state.queue(), trials: &state.trials, vocabulary: &state.vocabulary }
    }
}

impl Bench<'_, '_> {
    /// The entry's input with these `words` as its `part`.
    fn with(&self, part: InputPart, words: &[Word]) -> Vec<u8> {
        let mut input = self.entry.input.to_vec();
        self.stage.queue.options.layout().change_parts(&mut input, |parts| parts.set_words(part, words));
        input
    }

    /// The entry's words with `phrase` at the index `place`.
    fn inserted(&self, place: usize, phrase: &[Word]) -> Vec<Word> {
        [&self.words[..place], phrase, &self.words[place..]].concat()
    }

    /// The edges of a run on `input`, if it finishes. An input that covers more is kept, as after any run.
    fn edges_of(&mut self, input: &[u8]) -> Result<Option<Vec<Feature>>> {
        Ok(self.runner.coverage_of(input)?.map(|all| all.into_iter().filter(|it| it.is_edge()).collect()))
    }

    fn edges_with(&mut self, words: &[Word]) -> Result<Option<Vec<Feature>>> {
        self.edges_of(&self.with(InputPart::Args, words))
    }

    /// Whether the file matters to the run with these `words`, which takes these `edges`.
    fn heeds_file(&mut self, words: &[Word], edges: &Option<Vec<Feature>>) -> Result<bool> {
        let mut input = self.with(InputPart::Args, words);
        let swap = |bytes: &mut Vec<u8>| *bytes = if bytes.is_empty() { b"1 a\n".into() } else { Vec::new() };
        self.stage.queue.options.layout().change_bytes(&mut input, swap);
        Ok(self.edges_of(&input)? != *edges)
    }

    /// Whether that run goes on to the work. If no file is known to matter, a further word must.
    fn goes_on(&mut self, words: &[Word], edges: &Option<Vec<Feature>>) -> Result<bool> {
        let has_base = self.stage.trials.lock().base.is_some();
        Ok(self.heeds_file(words, edges)?
            || !has_base && self.edges_with(&[words, &[STRANGERS[1].into()]].concat())? != *edges)
    }

    fn teach(&self, phrase: &[Word]) {
        self.stage.vocabulary.lock().options.add(&words::pack(phrase));
    }

    fn vet(&mut self) -> Result<()> {
        let (words, id) = (self.words.clone(), self.entry.id);
        let edges = self.edges_with(&words)?;
        if edges.is_some() && self.heeds_file(&words, &edges)? {
            self.stage.trials.lock().base.get_or_insert(id);
        } else if !self.goes_on(&words, &edges)? {
            // An option that the solver has found may lack only its value.
            let mut trials = self.stage.trials.lock();
            words
                .into_iter()
                .filter(|word| is_option(word))
                .for_each(|word| trials.add(id, Trial::Guessed(word)));
            drop(trials);
            if !self.entry.is_seed {
                self.stage.queue.corpus.lock().note_dead_end(id);
            }
            return Ok(());
        }
        for span in phrases::of(&words) {
            let (phrase, rest) = (&words[span.clone()], [&words[..span.start], &words[span.end..]].concat());
            let is_new = self.stage.trials.lock().claim_phrase(phrase);
            if is_new && self.edges_with(&rest)? != edges {
                self.teach(phrase);
            }
        }
        Ok(())
    }

    fn introduce_strangers(&mut self) -> Result<()> {
        for place in phrases::places(&self.words) {
            for stranger in STRANGERS {
                let input = self.with(InputPart::Args, &self.inserted(place, &[stranger.into()]));
                self.runner.adopt(&input, Reason::Word(hash(&input) as u32))?;
            }
        }
        Ok(())
    }

    /// Tries each of the `forms` of one option at each place, until one is accepted. Gives whether any was.
    fn try_forms(&mut self, forms: &[Vec<Word>]) -> Result<bool> {
        let (name, mut places) = (&forms[0][0], phrases::places(&self.words));
        if let Some(index) = self.words.iter().position(|word| word == name) {
            self.words.remove(index);
            places = vec![index];
        }
        let stranger = STRANGERS[if name.starts_with(b"--") {
            1
        } else if is_option(name) {
            0
        } else {
            2
        }];
        for place in places {
            let (unknown, mut is_accepted) =
                (self.edges_with(&self.inserted(place, &[stranger.into()]))?, false);
            for (index, form) in forms.iter().enumerate() {
                let words = self.inserted(place, form);
                let edges = self.edges_with(&words)?;
                // A parser by hand takes an option that lacks its value for an unknown one.
                if edges == unknown && index > 0 {
                    break;
                } else if edges != unknown && self.goes_on(&words, &edges)? {
                    self.teach(form);
                    // A value that no edge tells from another still needs its trace.
                    let input = self.with(InputPart::Args, &words);
                    if form.last().is_some_and(|word| phrases::has_value(word)) && !self.runner.has(&input) {
                        self.runner.adopt(&input, Reason::Word(hash(&input) as u32))?;
                    }
                    is_accepted = true;
                    break;
                }
            }
            if is_accepted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The entry's input with the variable `name` set to `value`.
    fn with_variable(&self, name: &[u8], value: &[u8]) -> Vec<u8> {
        let parts = self.stage.queue.options.layout().parts_of(&self.entry.input);
        let mut variables = parts.words(InputPart::Env).unwrap_or_default();
        variables.retain(|variable| words::name_and_value(variable).is_some_and(|(own, _)| own != name));
        variables.push([name, b"=", value].concat());
        self.with(InputPart::Env, &variables)
    }

    fn set_variable(&mut self, name: &[u8]) -> Result<()> {
        self.stage.vocabulary.lock().variables.add(name);
        self.runner.adopt(&self.with_variable(name, b"1"), Reason::Word(hash(name) as u32)).map(drop)
    }

    fn note_reach(&mut self) -> Result<()> {
        let (program, checks) = (self.runner.program(), self.stage.queue.options.setup.checks);
        // A pointer moves with the length of any word.
        let is_open =
            |&site: &SiteId| checks.at(program.site(site)).iter().any(|kind| kind != Kind::PointerOverflow);
        let guards = self.stage.trials.lock().unreached((0..program.site_count()).filter(is_open));
        let records = self.runner.record(&self.entry.input, &guards)?.unwrap_or_default();
        self.stage.trials.lock().note_reached(self.entry.id, records.iter().map(|record| record.at.site));
        Ok(())
    }

    /// Keeps the second of two `inputs` that differ in one number, if that changes an operand of any of `guards`. Gives
    /// whether the first reaches any.
    fn keep_if_fed(&mut self, inputs: [Vec<u8>; 2], guards: &[SiteId]) -> Result<bool> {
        let first = self.runner.record(&inputs[0], guards)?.unwrap_or_default();
        if !first.is_empty() {
            let second = self.runner.record(&inputs[1], guards)?.unwrap_or_default();
            if first.iter().zip(&second).any(|(a, b)| a.at == b.at && a.operands != b.operands) {
                self.runner.adopt(&inputs[1], Reason::Word(hash(&inputs[1]) as u32))?;
            }
        }
        Ok(!first.is_empty())
    }

    fn feed(&mut self, guards: &[SiteId], options: Range<usize>, variables: Range<usize>) -> Result<()> {
        let learnt = self.stage.vocabulary.lock();
        let shape =
            |packed: &[u8]| Vec::from_iter(packed.iter().copied().filter(|byte| !byte.is_ascii_digit()));
        let mut shapes = FxHashSet::from_iter(learnt.options.all[..options.start].iter().map(|it| shape(it)));
        let options =
            learnt.options.all[options].iter().filter(|it| shapes.insert(shape(it))).map(|it| it.to_vec());
        let (options, names) = (Vec::from_iter(options), learnt.variables.all[variables].to_vec());
        drop(learnt);
        for mut packed in options {
            let Some(digit) = packed.iter().rposition(u8::is_ascii_digit) else { continue };
            let first = Vec::from_iter(words::unpack(&packed).map(Word::from));
            packed[digit] = if packed[digit] == b'9' { b'8' } else { packed[digit] + 1 };
            let phrases = [first, words::unpack(&packed).map(Word::from).collect()];
            if !is_option(&phrases[0][0]) && phrases[0].len() == 1 || self.words.contains(&phrases[0][0]) {
                continue;
            }
            for place in phrases::places(&self.words) {
                let inputs = phrases
                    .each_ref()
                    .map(|phrase| self.with(InputPart::Args, &self.inserted(place, phrase)));
                if self.keep_if_fed(inputs, guards)? {
                    break;
                }
            }
        }
        for name in names {
            self.keep_if_fed([b"20", b"21"].map(|value| self.with_variable(&name, value)), guards)?;
        }
        Ok(())
    }
}

/// The ways in which the option `name` may take values, the likeliest first.
fn forms_of(name: &[u8]) -> Vec<Vec<Word>> {
    let (one, joined) = (Word::from("1"), |glue: &[u8]| vec![[name, glue, b"1"].concat()]);
    if name.ends_with(b"=") {
        return vec![joined(b""), vec![name[..name.len() - 1].into(), one]];
    }
    let spaced = |count: usize| [vec![name.into()], vec![one.clone(); count]].concat();
    vec![spaced(0), spaced(1), joined(if name.starts_with(b"--") { b"=" } else { b"" }), spaced(2), spaced(4)]
}

impl Stage for SettingsStage<'_> {
    type Task = (EntryId, Trial);

    fn activity(&self) -> Activity {
        Activity::Settings
    }

    fn ready(&mut self, tools: &mut Tools<'_>) -> Option<Self::Task> {
        let feed = self.queue.options.setup.feed;
        if !(feed.args || feed.env) || !tools.runner.meter.allows(Activity::Settings) {
            return None;
        }
        let vocabulary = self.vocabulary.lock();
        let learnt = [vocabulary.options.all.len(), vocabulary.variables.all.len()];
        drop(vocabulary);
        self.trials.lock().next(learnt)
    }

    fn step(&mut self, Tools { runner, .. }: &mut Tools<'_>, (host, trial): &mut Self::Task) -> Result<()> {
        // The entry in which an option comes to light may be one that ends early.
        let base = self.trials.lock().base.filter(|base| {
            base != host && matches!(trial, Trial::Declared(_) | Trial::Guessed(_) | Trial::Variable(_))
        });
        for id in base.into_iter().chain([*host]) {
            let entry = self.queue.get(id);
            runner.begin(Mutants { fuel_boosts: 1, ..Mutants::of(&entry, "option") });
            let words =
                self.queue.options.layout().parts_of(&entry.input).words(InputPart::Args).unwrap_or_default();
            let mut bench = Bench { stage: self, runner, entry, words };
            let is_done = match trial {
                Trial::Vet => bench.vet().map(|()| true),
                Trial::Reach => bench.note_reach().map(|()| true),
                Trial::Feed { guards, options, variables } => {
                    bench.feed(guards, options.clone(), variables.clone()).map(|()| true)
                }
                Trial::Strangers => bench.introduce_strangers().map(|()| true),
                Trial::Declared(phrase) => bench.try_forms(std::slice::from_ref(phrase)),
                Trial::Guessed(name) => bench.try_forms(&forms_of(name)),
                Trial::Variable(name) => bench.set_variable(name).map(|()| false),
            };
            if is_done? {
                break;
            }
        }
        Ok(())
    }
}
