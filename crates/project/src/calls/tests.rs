//! Telling the tests of a recorded run apart. No framework need be known: a test is the outermost function of a test's
//! source, other than `main`, that itself passes arguments to the library.

use brink_executor::Hooked;
use brink_protocol::calls::{Hook, MAX_KEPT, SEARCHED_EXECUTIONS};
use rustc_hash::FxHashMap;

/// One execution of a function that may be a test.
struct Execution {
    id: u64,
    occurrence: u32,
    frame: u64,
    parent: Option<usize>,
    /// It passes arguments to the library itself.
    passes: bool,
    /// It or a function beneath it does.
    leads_on: bool,
}

/// A test in a run.
#[derive(Debug, PartialEq)]
pub(super) struct Test {
    pub(super) id: u64,
    /// How often its function has been entered before.
    pub(super) occurrence: u32,
    /// The functions before it that are no tests, unless they are too many. Those may register the tests, or lead to them.
    pub(super) kept: Option<Vec<u64>>,
}

/// The tests among `hooks`, and the indices of the arguments that are passed outside of any. `is_crossing` tells whether
/// an argument goes to the library.
pub(super) fn among(hooks: &[Hooked], is_crossing: impl Fn(u64) -> bool) -> (Vec<Test>, Vec<usize>) {
    let (mut all, mut open, mut counts) =
        (Vec::<Execution>::new(), Vec::<usize>::new(), FxHashMap::default());
    let mut outside = Vec::new();
    for (index, &Hooked { hook, id, value, .. }) in hooks.iter().enumerate() {
        if matches!(hook, Hook::Enter | Hook::Leave) {
            // The stack grows downwards, and an exception leaves functions unseen.
            open.retain(|&it| all[it].frame > value);
        }
        if hook == Hook::Enter {
            let occurrence = *counts.entry(id).and_modify(|count| *count += 1).or_insert(0);
            all.push(Execution {
                id,
                occurrence,
                frame: value,
                parent: open.last().copied(),
                passes: false,
                leads_on: false,
            });
            open.push(all.len() - 1);
        } else if matches!(hook, Hook::Number | Hook::Pointer) && is_crossing(id) {
            open.iter().for_each(|&it| all[it].leads_on = true);
            match open.last() {
                Some(&innermost) => all[innermost].passes = true,
                None => outside.push(index),
            }
        }
    }
    let (mut tests, mut idle) = (Vec::new(), Vec::new());
    for execution in &all {
        let &Execution { id, occurrence, passes, leads_on, parent, .. } = execution;
        let above = std::iter::successors(parent, |&it| all[it].parent).map(|it| &all[it]);
        if above.clone().any(|it| it.passes) {
            continue;
        } else if passes && occurrence < SEARCHED_EXECUTIONS.into() {
            let kept = Vec::from_iter(idle.iter().copied().chain(above.map(|it| it.id)));
            tests.push(Test { id, occurrence, kept: (kept.len() <= MAX_KEPT).then_some(kept) });
        } else if !leads_on && !idle.contains(&id) {
            idle.push(id);
        }
    }
    (tests, outside)
}

/// The indices among `hooks`, which a run of `test` has passed, from just after the function before it to its end. They take
/// in its fixture. `None` unless the test has met all its expectations.
pub(super) fn span_of(test: &Test, hooks: &[Hooked]) -> Option<std::ops::Range<usize>> {
    let mut entries = hooks.iter().enumerate().filter(|(_, it)| (it.hook, it.id) == (Hook::Enter, test.id));
    let ((entry, entered), last) = (entries.nth(test.occurrence as usize)?, hooks.last()?);
    let start = hooks[..entry]
        .iter()
        .rposition(|it| matches!(it.hook, Hook::Enter | Hook::Leave))
        .map_or(0, |at| at + 1);
    let has_passed = (last.hook, last.value) == (Hook::Leave, entered.value)
        && hooks[start..].iter().all(|it| it.hook != Hook::Expect);
    has_passed.then_some(start..hooks.len())
}

#[test]
fn a_test_is_the_outermost_function_that_passes_arguments() {
    use Hook::*;
    let (register, runner, first, helper, second) = (1, 2, 3, 4, 5);
    let run = [
        (Number, 9, 0),
        (Enter, register, 90),
        (Leave, register, 90),
        (Enter, runner, 90),
        (Enter, first, 80),
        (Enter, helper, 70),
        (Number, 9, 0),
        (Leave, helper, 70),
        (Number, 9, 0),
        // The first test has thrown an exception.
        (Enter, second, 80),
        (Number, 9, 0),
        (Leave, second, 80),
    ];
    let hooks = run.map(|(hook, id, value)| Hooked { hook, id, value, bytes: Vec::new() });
    let [first, second] =
        [first, second].map(|id| Test { id, occurrence: 0, kept: Some(vec![register, runner]) });
    assert_eq!((span_of(&first, &hooks[..9]), span_of(&second, &hooks)), (None, Some(8..12)));
    assert_eq!(among(&hooks, |id| id == 9), (vec![first, second], vec![0]));
}
