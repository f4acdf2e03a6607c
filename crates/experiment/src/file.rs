//! Reading an experiment's TOML file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::Deserialize;
use toml::{Spanned, Value};

use crate::bugs::{Bug, Lines};

const MOST_BYTES: u64 = 1 << 20;
const MOST_TRIALS: i64 = 1000;
/// The most trials over all targets and configurations.
const MOST_IN_ALL: usize = 100_000;
const DEFAULT_TRIALS: u32 = 10;
/// On sets the predicates are the sample, so one trial allows a test.
const DEFAULT_TRIALS_ON_SETS: u32 = 1;
/// The largest budget for one predicate of a set. Each run's distance is kept in memory.
pub const MOST_RUNS_PER_PREDICATE: u64 = 10_000_000;

/// Reads a number of seconds, or a time with units.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|time| !time.is_zero());
    time.ok_or("give a time above zero, such as 30, 90s, 10m or 2h")
}

/// What one trial may spend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// Time by the clock.
    Time(Duration),
    /// Runs, which makes a trial repeatable. The twin's runs count too. On a set, each predicate gets this many.
    Runs(u64),
}

/// A value, and the line of the file on which it starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line<T> {
    /// Counted from 1.
    pub number: usize,
    /// The value.
    pub value: T,
}

/// A program to fuzz, or a set of its predicates.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The target's name in the results.
    pub name: String,
    /// The program and its arguments. It is empty if a set's own command is to run.
    pub command: Line<Vec<String>>,
    /// The folder of a set.
    pub predicates: Option<Line<String>>,
    /// A folder of inputs to start from, or one such file.
    pub seeds: Option<Line<String>>,
    /// Options of `brink fuzz`.
    pub options: Line<Vec<String>>,
    /// A build by plain clang and its arguments, on which the inputs of every trial are scored.
    pub judge: Option<Line<Vec<String>>>,
    /// The bugs that the judge is to look for.
    pub bugs: Vec<Bug>,
}

/// A way to fuzz.
#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    /// The configuration's name in the results.
    pub name: String,
    /// Options of `brink fuzz`. They overrule a target's.
    pub options: Line<Vec<String>>,
    /// The command of another fuzzer, which runs in Brink's place.
    pub fuzzer: Option<Line<Vec<String>>>,
    /// Whether that is started again if it ends early.
    pub restart: bool,
    /// For a target's name, another build of its program.
    pub programs: BTreeMap<String, Line<String>>,
}

/// Each configuration is to run on each target.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    /// The file, as the user named it.
    pub path: PathBuf,
    /// How often.
    pub trials: u32,
    /// For how long.
    pub budget: Budget,
    /// The random seed of each first trial. Each later one has the next number.
    pub seed: u64,
    /// The targets, in the file's order.
    pub targets: Vec<Target>,
    /// The configurations, likewise.
    pub configurations: Vec<Configuration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    trials: Option<Spanned<i64>>,
    time: Option<Spanned<Value>>,
    execs: Option<Spanned<u64>>,
    seed: Option<u64>,
    #[serde(default)]
    target: Vec<WrittenTarget>,
    #[serde(default)]
    configuration: Vec<WrittenConfiguration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[target]]")]
struct WrittenTarget {
    name: Spanned<String>,
    command: Option<Spanned<Value>>,
    predicates: Option<Spanned<String>>,
    seeds: Option<Spanned<String>>,
    options: Option<Spanned<Value>>,
    judge: Option<Spanned<Value>>,
    #[serde(default)]
    bugs: BTreeMap<String, Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[configuration]]")]
struct WrittenConfiguration {
    name: Spanned<String>,
    options: Option<Spanned<Value>>,
    fuzzer: Option<Spanned<Value>>,
    restart: Option<Spanned<bool>>,
    #[serde(default)]
    programs: BTreeMap<String, Spanned<String>>,
}

/// The file's text, for telling the line of a value.
struct Source<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn line(&self, span: Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start) + 1
    }

    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        anyhow!("{}:{}: {message}", self.path.display(), self.line(span))
    }

    fn text(&self, written: Spanned<String>) -> Line<String> {
        Line { number: self.line(written.span()), value: written.into_inner() }
    }

    /// A list of words, or one string that is split as a shell would.
    fn words(&self, written: &Spanned<Value>) -> Result<Line<Vec<String>>> {
        let word =
            |value: &Value| value.as_str().map(str::to_owned).or(value.as_integer().map(|n| n.to_string()));
        let words = match written.get_ref() {
            Value::String(text) => shlex::split(text).ok_or("a quotation never ends; close it"),
            other => (other.as_array().and_then(|values| values.iter().map(word).collect()))
                .ok_or("this is neither a string nor a list of strings; put each word in quotes"),
        };
        let value = words.map_err(|message| self.error(written.span(), message))?;
        Ok(Line { number: self.line(written.span()), value })
    }

    /// The options of the table called `name`.
    fn options(&self, written: Option<Spanned<Value>>, name: &Spanned<String>) -> Result<Line<Vec<String>>> {
        let none = Line { number: self.line(name.span()), value: Vec::new() };
        written.map_or(Ok(none), |options| self.words(&options))
    }

    /// Names become folders, perhaps on a file system that ignores letter case.
    fn check_names<'a>(&self, names: impl Iterator<Item = &'a Spanned<String>>) -> Result<()> {
        let mut seen = BTreeMap::new();
        for written in names {
            let name = written.get_ref();
            let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
            let is_plain = |c: char| c.is_alphanumeric() || is_accent(c) || "_-+. ".contains(c);
            if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) || name.len() > 100 {
                let remedy = "start with a letter or digit, and use up to 100 of those, spaces and _-+.";
                return Err(self.error(written.span(), format!("the name {name:?} is not valid; {remedy}")));
            }
            if let Some(first) = seen.insert(name.to_lowercase(), self.line(written.span())) {
                return Err(
                    self.error(written.span(), format!("line {first} has the name {name:?} too; rename one"))
                );
            }
        }
        Ok(())
    }

    fn budget(&self, written: &Written) -> Result<Budget> {
        match (&written.time, &written.execs) {
            (Some(time), None) => {
                let text = match time.get_ref() {
                    Value::String(text) => text.trim().to_owned(),
                    Value::Integer(seconds) => seconds.to_string(),
                    other => other.as_float().unwrap_or_default().to_string(),
                };
                duration(&text).map(Budget::Time).map_err(|remedy| self.error(time.span(), remedy))
            }
            (None, Some(execs)) if *execs.get_ref() > 0 => Ok(Budget::Runs(*execs.get_ref())),
            (None, Some(execs)) => Err(self.error(execs.span(), "give `execs` above zero")),
            (Some(_), Some(execs)) => {
                Err(self.error(execs.span(), "there are two budgets; keep `time` or `execs`"))
            }
            (None, None) => Err(self.error(
                0..0,
                "there is no budget; put `time = \"3m\"` or `execs = 100000` before the first table",
            )),
        }
    }

    /// An error with `message`, if there is a `span` to blame.
    fn refuse(&self, span: Option<Range<usize>>, message: &str) -> Result<()> {
        span.map_or(Ok(()), |span| Err(self.error(span, message)))
    }

    /// Refuses judges, bugs and other fuzzers that lack what they need.
    fn check_judges(&self, written: &Written) -> Result<()> {
        let judge = written.target.iter().find_map(|target| target.judge.as_ref());
        self.refuse(
            judge.filter(|_| written.time.is_none()).map(Spanned::span),
            "a judge knows only when an input was saved; use `time` as the budget",
        )?;
        let unjudged = || written.target.iter().filter(|target| target.judge.is_none());
        let bug = unjudged().find_map(|target| target.bugs.values().next());
        self.refuse(bug.map(Spanned::span), "only a judge can tell a known bug; give this target a `judge`")?;
        for WrittenConfiguration { fuzzer, options, restart, .. } in &written.configuration {
            if fuzzer.is_some() {
                self.refuse(
                    unjudged().next().map(|target| target.name.span()),
                    "another fuzzer is to run on this target; give it a `judge`",
                )?;
                self.refuse(
                    options.as_ref().map(Spanned::span),
                    "`options` are Brink's; put these in `fuzzer`",
                )?;
            } else {
                self.refuse(
                    restart.as_ref().map(Spanned::span),
                    "`restart` is for another `fuzzer`; leave it out",
                )?;
            }
        }
        Ok(())
    }

    /// The words of a command, which must have some.
    fn command(&self, written: Option<&Spanned<Value>>) -> Result<Option<Line<Vec<String>>>> {
        let Some(written) = written else { return Ok(None) };
        let command = self.words(written)?;
        self.refuse(
            command.value.is_empty().then(|| written.span()),
            "the command is empty; name the program",
        )?;
        Ok(Some(command))
    }

    fn bug(&self, name: String, written: &Spanned<Value>) -> Result<Bug> {
        let listed =
            written.get_ref().as_array().map_or(std::slice::from_ref(written.get_ref()), Vec::as_slice);
        let places: Option<Vec<_>> = listed.iter().map(|place| Lines::parse(place.as_str()?)).collect();
        let remedy = "write a bug's place as \"file.c:12\" or \"file.c:12-15\", or give a list of those";
        Ok(Bug {
            name,
            places: places
                .filter(|places| !places.is_empty())
                .ok_or_else(|| self.error(written.span(), remedy))?,
        })
    }

    /// Refuses what has no meaning in an experiment on sets.
    fn check_sets(&self, written: &Written) -> Result<()> {
        let without_set = written.target.iter().find(|target| target.predicates.is_none());
        self.refuse(
            without_set.map(|target| target.name.span()),
            "other targets have `predicates`; give this one a set too, or a file of its own",
        )?;
        self.refuse(
            written.time.as_ref().map(Spanned::span),
            "on sets the budget is in runs for each predicate; use `execs`",
        )?;
        let too_many = written.execs.as_ref().filter(|execs| *execs.get_ref() > MOST_RUNS_PER_PREDICATE);
        self.refuse(
            too_many.map(Spanned::span),
            &format!("on sets, give `execs` up to {MOST_RUNS_PER_PREDICATE}"),
        )?;
        let seeds = written.target.iter().find_map(|target| target.seeds.as_ref());
        self.refuse(seeds.map(Spanned::span), "a set has its own inputs; leave out `seeds`")?;
        let judge = written.target.iter().find_map(|target| target.judge.as_ref());
        let fuzzer = written.configuration.iter().find_map(|configuration| configuration.fuzzer.as_ref());
        self.refuse(
            judge.or(fuzzer).map(Spanned::span),
            "a set compares only solvers; leave out `judge` and `fuzzer`",
        )?;
        let program =
            written.configuration.iter().find_map(|configuration| configuration.programs.values().next());
        self.refuse(program.map(Spanned::span), "a set belongs to one build; leave out `programs`")
    }

    fn target(&self, written: WrittenTarget) -> Result<Target> {
        let command = match self.command(written.command.as_ref())? {
            Some(command) => command,
            None if written.predicates.is_some() => Line::default(),
            None => {
                return Err(self
                    .error(written.name.span(), "this target has no `command`; add that, or `predicates`"));
            }
        };
        let options = self.options(written.options, &written.name)?;
        Ok(Target {
            name: written.name.into_inner(),
            command,
            predicates: written.predicates.map(|folder| self.text(folder)),
            seeds: written.seeds.map(|seeds| self.text(seeds)),
            options,
            judge: self.command(written.judge.as_ref())?,
            bugs: written
                .bugs
                .into_iter()
                .map(|(name, places)| self.bug(name, &places))
                .collect::<Result<_>>()?,
        })
    }

    fn configuration(&self, written: WrittenConfiguration, targets: &[Target]) -> Result<Configuration> {
        let is_unknown = |(name, _): &(&String, _)| targets.iter().all(|target| target.name != **name);
        if let Some((name, program)) = written.programs.iter().find(is_unknown) {
            return Err(self.error(
                program.span(),
                format!("no target is called {name:?}; use the `name` of a [[target]]"),
            ));
        }
        let options = self.options(written.options, &written.name)?;
        let programs =
            written.programs.into_iter().map(|(name, program)| (name, self.text(program))).collect();
        let (fuzzer, restart) =
            (self.command(written.fuzzer.as_ref())?, written.restart.is_some_and(Spanned::into_inner));
        Ok(Configuration { name: written.name.into_inner(), options, fuzzer, restart, programs })
    }
}

impl Experiment {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Experiment> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the experiment {}; name a TOML file", path.display()))?;
        ensure!(
            bytes.len() as u64 <= MOST_BYTES,
            "{} is over 1 MiB; name an experiment's TOML file",
            path.display()
        );
        Experiment::parse(path, &bytes)
    }

    pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<Experiment> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let source = Source { path, line_ends: (0..bytes.len()).filter(|&at| bytes[at] == b'\n').collect() };
        let text = str::from_utf8(bytes).map_err(|error| {
            source.error(error.valid_up_to()..0, "this is not UTF-8; save the file in that encoding")
        })?;
        let written: Written = toml::from_str(text).map_err(|error| {
            let message = match error.message() {
                "invalid type: map, expected a sequence" => {
                    "write [[target]] and [[configuration]] with two brackets"
                }
                other => other,
            };
            source.error(error.span().unwrap_or_default(), message)
        })?;

        let budget = source.budget(&written)?;
        let is_on_sets = written.target.iter().any(|target| target.predicates.is_some());
        if is_on_sets {
            source.check_sets(&written)?;
        }
        source.check_judges(&written)?;
        let trials = match &written.trials {
            None if is_on_sets => DEFAULT_TRIALS_ON_SETS,
            None => DEFAULT_TRIALS,
            Some(trials) if (1..=MOST_TRIALS).contains(trials.get_ref()) => *trials.get_ref() as u32,
            Some(trials) => {
                return Err(source.error(trials.span(), format!("give `trials` from 1 to {MOST_TRIALS}")));
            }
        };
        source.check_names(written.target.iter().map(|target| &target.name))?;
        source.check_names(written.configuration.iter().map(|configuration| &configuration.name))?;
        let in_all = written.target.len() * written.configuration.len() * trials as usize;
        if !(1..=MOST_IN_ALL).contains(&in_all) {
            let message = match (written.target.len(), in_all) {
                (0, _) => "there is no target; add a [[target]] with a `name` and a `command`".into(),
                (_, 0) => {
                    "there is no configuration; add a [[configuration]] with a `name` and `options`".into()
                }
                _ => format!("this makes {in_all} trials; split it into experiments of up to {MOST_IN_ALL}"),
            };
            return Err(source.error(0..0, message));
        }
        let targets =
            written.target.into_iter().map(|target| source.target(target)).collect::<Result<Vec<_>>>()?;
        let configurations =
            written.configuration.into_iter().map(|each| source.configuration(each, &targets));
        let (configurations, seed) = (configurations.collect::<Result<_>>()?, written.seed.unwrap_or(1));
        Ok(Experiment { path: path.into(), trials, budget, seed, targets, configurations })
    }

    /// Whether the targets are sets of predicates. Otherwise each trial is a campaign.
    pub fn is_on_sets(&self) -> bool {
        self.targets.iter().any(|target| target.predicates.is_some())
    }

    /// Where `line` is, to put before a message.
    pub fn place<T>(&self, line: &Line<T>) -> String {
        format!("{}:{}", self.path.display(), line.number)
    }
}
