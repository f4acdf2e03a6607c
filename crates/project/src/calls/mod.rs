//! Making seeds of the calls in a program's tests.
//!
//! One run records all the tests. Each is then run alone, which gives the calls that it makes. A seed has up to 32 of
//! their numbers, and one of their strings or buffers.

mod catalogue;
mod headers;
mod roles;
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use brink_campaign::test_calls::{Call, Role, TestCalls};
use brink_campaign::{Input, Limits, Setup};
use brink_executor::{Ending, Executor, Hooked, Observe, Program, Target, joined};
use brink_protocol::Checks;
use brink_protocol::calls::{MAX_NUMBERS, SEARCHED_EXECUTIONS};
use rustc_hash::FxHashMap;

use self::catalogue::Catalogue;
pub(crate) use self::headers::PublicHeaders;
use self::roles::{Execution, Given};
use self::tests::Test;
use crate::seeds::Chooser;
use crate::staging::Staged;

/// The time for the run of all of a program's tests. Those that have not started by then are left out.
const RECORDING_TIME: Duration = Duration::from_secs(30);
/// A seed that brings no new edge is kept if fewer than this many have searched one of its parameters.
const SEEDS_PER_PARAMETER: u32 = 3;
/// Check would otherwise start a process for each test.
const ONE_PROCESS: &str = "CK_FORK=no";

/// Whether any test in `program` has a call that may lead into the library.
pub(crate) fn are_in(program: &Program) -> bool {
    program.modules().any(|table| !table.test_code.calls.is_empty())
}

/// The word with which GoogleTest runs just the test whose function has this `name`.
fn filter_for(name: &str) -> Option<String> {
    let class = name.strip_suffix("::TestBody")?.split('<').next()?.rsplit("::").next()?;
    // Any underscore may be the one between the suite and the test, and instances have more around both.
    let pattern = class.strip_suffix("_Test").unwrap_or(class).replace('_', "*");
    Some(format!("--gtest_filter={pattern}:*/{pattern}/*"))
}

/// The calls whose arguments are at `indices` of `hooks`, in order. Either those of `internal` functions are searched, or the
/// others.
fn executions<'a>(
    catalogue: &Catalogue<'a>,
    hooks: &'a [Hooked],
    indices: &[usize],
    internal: bool,
) -> Vec<(Call, Execution<'a>)> {
    let mut counts = FxHashMap::default();
    let occurrences = Vec::from_iter(
        hooks.iter().map(|it| *counts.entry(it.id).and_modify(|count| *count += 1).or_insert(0u32)),
    );
    let (mut starts, mut passed) = (BTreeMap::new(), FxHashMap::default());
    for &index in indices.iter().filter(|&&index| occurrences[index] < SEARCHED_EXECUTIONS.into()) {
        let Some(crossing) = catalogue.crossings.get(&hooks[index].id) else { continue };
        passed.insert((hooks[index].id, occurrences[index]), &hooks[index]);
        starts.insert((crossing.call.arguments[0].id, occurrences[index]), index);
    }
    let mut order = Vec::from_iter(starts);
    order.sort_by_key(|&(_, index)| index);
    let execution = |((id, occurrence), _): ((u64, u32), usize)| {
        let catalogue::Crossing { call, file, callee, is_internal } = catalogue.crossings[&id];
        let formals = callee.parameters.iter().enumerate().filter(|(_, formal)| formal.name != "this");
        let given = formals.map(|(index, formal)| {
            // A `std::string_view` has two positions.
            let end = callee.parameters.get(index + 1).map_or(u32::MAX, |next| next.position);
            let arguments = call.arguments.iter().filter(|it| (formal.position..end).contains(&it.position));
            let parts = arguments.filter_map(|it| Some((it.provenance, *passed.get(&(it.id, occurrence))?)));
            Given::new(formal, &Vec::from_iter(parts))
        });
        let execution = Execution { callee, given: given.collect(), is_searched: is_internal == internal };
        let (function, arguments) = (callee.name.clone(), execution.arguments());
        (Call { function, file: file.into(), line: call.line, occurrence, arguments }, execution)
    };
    order.into_iter().map(execution).collect()
}

/// The lists of calls for the seeds of one test, which makes these `executions`.
fn choices_among(executions: &[(Call, Execution<'_>)]) -> Vec<Vec<Call>> {
    let numbers = |call: &Call| call.arguments.iter().filter(|it| matches!(it.role, Role::Number(_))).count();
    let (mut all, mut rest) = (Vec::new(), executions);
    while !rest.is_empty() {
        let mut sum = 0;
        let fitting = rest.iter().take_while(|(call, _)| {
            sum += numbers(call);
            sum <= MAX_NUMBERS
        });
        let (window, later) = rest.split_at(fitting.count());
        let calls = |searched: Option<(usize, Call)>| {
            let own = |(index, (call, _)): (usize, &(Call, Execution))| match &searched {
                Some((at, searched)) if *at == index => Some(searched.clone()),
                _ => (numbers(call) > 0).then(|| call.clone()),
            };
            Vec::from_iter(window.iter().enumerate().filter_map(own))
        };
        all.push(calls(None));
        for (index, (call, execution)) in window.iter().enumerate() {
            for (position, (role, length)) in
                (0..call.arguments.len()).filter_map(|it| Some((it, execution.as_bytes(it, executions)?)))
            {
                let mut call = call.clone();
                call.arguments[position].role = role;
                if let Some(length) = length {
                    call.arguments[length].role = Role::Length;
                }
                all.push(calls(Some((index, call))));
            }
        }
        // A call with more numbers than an input holds is passed over.
        rest = &later[usize::from(window.is_empty())..];
    }
    all
}

/// A test that runs with few others or none.
struct Isolated {
    way: TestCalls,
    /// The hooks that its run passes.
    hooks: Vec<Hooked>,
    /// The indices of the test's own among those.
    own: Vec<usize>,
}

/// The seeds for one program's calls.
pub(crate) struct CallSurvey {
    recorder: Executor,
    setup: Setup,
    pub(crate) chooser: Chooser,
    /// How many seeds search each parameter of each function.
    searched: BTreeMap<(String, String), u32>,
}

impl CallSurvey {
    /// Starts the program of `setup`, whose inputs choose arguments.
    pub(crate) fn start(setup: Setup, max_len: usize) -> Result<CallSurvey> {
        let mut target = Target::open(&Setup {
            limits: Limits { time: RECORDING_TIME, ..setup.limits },
            ..setup.clone()
        })?;
        target.may_restore = false;
        let (recorder, chooser) =
            (Executor::start(Arc::new(target), Checks::NONE)?, Chooser::start(setup.clone(), max_len)?);
        Ok(CallSurvey { recorder, setup, chooser, searched: BTreeMap::new() })
    }

    /// The names of the parameters that the seeds search.
    pub(crate) fn parameters(&self) -> BTreeSet<String> {
        self.searched.keys().map(|(_, name)| name.clone()).collect()
    }

    fn record(&mut self, run: &Staged, test: TestCalls) -> Result<(Ending, Vec<Hooked>)> {
        self.recorder.record_hooks(&joined(&self.setup, &run.with_calls(test)))
    }

    /// Finds the quickest way to run `test`, whose program has the words and the variables of `whole`.
    fn isolate(
        &mut self,
        run: &Staged,
        whole: &TestCalls,
        test: &Test,
        name: &str,
    ) -> Result<Option<Isolated>> {
        let after_others =
            TestCalls { test: name.into(), id: test.id, occurrence: test.occurrence, ..whole.clone() };
        let filtered = filter_for(name).map(|filter| TestCalls {
            words: [whole.words.clone(), vec![filter]].concat(),
            ..after_others.clone()
        });
        let skipping =
            test.kept.is_some().then(|| TestCalls { kept: test.kept.clone(), ..after_others.clone() });
        for way in filtered.into_iter().chain(skipping).chain([after_others]) {
            let (_, hooks) = self.record(run, way.clone())?;
            if let Some(span) = tests::span_of(test, &hooks) {
                return Ok(Some(Isolated { way, hooks, own: span.collect() }));
            }
        }
        Ok(None)
    }

    /// Offers the seeds of the test that runs in this `way`, and that makes these `executions`.
    fn offer(&mut self, run: &Staged, way: &TestCalls, executions: &[(Call, Execution<'_>)]) -> Result<()> {
        for calls in choices_among(executions) {
            let test = TestCalls { calls, ..way.clone() };
            let is_searched = |role: &Role| {
                matches!((role, test.has_bytes()), (Role::Bytes { .. }, _) | (Role::Number(_), false))
            };
            let searched = test.arguments().filter(|(_, argument)| is_searched(&argument.role));
            let keys = BTreeSet::from_iter(
                searched.map(|(call, argument)| (call.function.clone(), argument.name.clone())),
            );
            let is_wanted = keys
                .iter()
                .any(|key| self.searched.get(key).is_none_or(|&count| count < SEEDS_PER_PARAMETER));
            // The other seeds of a test take the same edges as its first.
            if !is_wanted && test.has_bytes() {
                continue;
            }
            let input: Input = run.with_calls(test);
            if self.chooser.consider_whole(input, is_wanted)? {
                keys.into_iter().for_each(|key| *self.searched.entry(key).or_default() += 1);
            }
        }
        Ok(())
    }

    /// Makes seeds of the tests in `run`, for as long as it `goes_on`.
    pub(crate) fn add(
        &mut self,
        run: &Staged,
        headers: &PublicHeaders,
        goes_on: impl Fn() -> bool,
    ) -> Result<()> {
        let mut whole = run.whole_program();
        whole.variables.push(ONE_PROCESS.into());
        let (program, internal) = (self.recorder.program().clone(), self.setup.feed.internal);
        // Most libraries have no function that a test calls and that trusts it.
        if internal && !Catalogue::of(&program, headers).crossings.values().any(|it| it.is_internal) {
            return Ok(());
        }
        let (_, hooks) = self.record(run, whole.clone())?;
        let program = self.recorder.program().clone();
        let catalogue = Catalogue::of(&program, headers);
        let is_searched =
            |it: &Hooked| catalogue.crossings.get(&it.id).is_some_and(|it| it.is_internal == internal);
        if !hooks.iter().any(is_searched) {
            return Ok(());
        }
        let (tests, mut outside) = tests::among(&hooks, |id| catalogue.crossings.contains_key(&id));
        for test in tests.iter().take_while(|_| goes_on()) {
            let name = catalogue.tests.get(&test.id).copied().unwrap_or_default();
            if let Some(Isolated { way, hooks, own }) = self.isolate(run, &whole, test, name)? {
                self.offer(run, &way, &executions(&catalogue, &hooks, &own, internal))?;
            }
        }
        // A fixture's arguments have gone with its test.
        outside
            .retain(|&index| tests.is_empty() || catalogue.crossings[&hooks[index].id].call.caller == "main");
        if outside.is_empty() {
            return Ok(());
        }
        self.offer(run, &whole, &executions(&catalogue, &hooks, &outside, internal))
    }
}
