use brink_campaign::FlakyCause;

use super::*;
use crate::mock::{self, ORDINARY, OVERFLOWING, with_mode};
use crate::tools::Tools;

/// Runs `input` as a mutant of the first entry.
fn try_mutant(state: &SharedState<'_>, tools: &mut Tools<'_>, input: &[u8]) {
    tools.runner.begin(Mutants::of(&state.queue().get(0), "test"));
    assert!(tools.runner.run(&[input.to_vec()], &mut Vec::new()).unwrap());
}

#[test]
fn an_input_is_kept_for_new_coverage_or_a_new_error_and_for_nothing_else() {
    mock::campaign(|state, tools| {
        mock::seed(tools, ORDINARY);
        for input in [b"BK\x02\0\0\0.\0", b"BK\x01\0\0\0.\xff", b"BK\0\0\0\x7f.\0", b"BK\0\0\0\x7e.\0"] {
            try_mutant(state, tools, input);
        }
        let names = mock::queue_names(state);
        assert!(names.len() == 3 && names[1].ends_with(",+cov") && names[2].contains(",aim:"), "{names:?}");
    });
}

#[test]
fn a_crash_is_replayed_once_and_stored() {
    mock::campaign(|state, tools| {
        mock::seed(tools, ORDINARY);
        let before = tools.runner.meter.now();
        (0..10).for_each(|_| try_mutant(state, tools, &with_mode(ORDINARY, mock::CRASHES)));
        assert_eq!(mock::kinds_found(state), [Kind::Crash]);
        assert_eq!((tools.runner.meter.now() - before) / (crate::tuning::PROCESS_COST / 1000), 11);
    });
}

#[test]
fn an_error_that_does_not_replay_is_counted_as_flaky_until_an_input_confirms_it() {
    mock::campaign(|state, tools| {
        mock::seed(tools, ORDINARY);
        (0..3).for_each(|_| try_mutant(state, tools, &with_mode(OVERFLOWING, mock::NEVER_REPLAYS)));
        let flaky = Vec::from_iter(state.store.lock().flaky().map(|finding| finding.flaky.unwrap()));
        assert!(matches!(flaky[..], [it] if it.cause == FlakyCause::Chance && it.count == 3), "{flaky:?}");
        assert_eq!(mock::kinds_found(state), []);

        try_mutant(state, tools, OVERFLOWING);
        assert_eq!(
            (mock::kinds_found(state), state.store.lock().flaky().count()),
            (vec![Kind::SignedOverflow], 0)
        );
    });
}

#[test]
fn an_endless_loop_gets_one_full_run_and_becomes_a_hang() {
    mock::campaign(|state, tools| {
        mock::seed(tools, ORDINARY);
        (0..10).for_each(|_| try_mutant(state, tools, &with_mode(ORDINARY, mock::LOOPS)));
        assert_eq!((mock::kinds_found(state), state.control.elapsed().1), (vec![Kind::Hang], 12));
    });
}

#[test]
fn a_task_whose_runs_are_slow_ends_at_its_deadline() {
    mock::campaign(|state, tools| {
        mock::seed(tools, ORDINARY);
        let runner = &mut tools.runner;
        (runner.limiter.has_soft_timeout, runner.time_limit) = (true, Duration::from_secs(1));
        runner.begin(Mutants::of(&state.queue().get(0), "probe"));
        // With no limit on its fuel, each run takes the whole second of the time limit.
        runner.limiter.set(&mut *runner.executor, Allowance::UNLIMITED);
        let mut is_run = || runner.record(&with_mode(ORDINARY, mock::LOOPS), &[]).unwrap().is_some();
        assert_eq!([is_run(), is_run(), is_run()], [true, true, false]);
    });
}
