use super::*;
use crate::mock::{self, MAGIC_TEST, PRODUCT};

const OVERFLOW: Goal = Goal::Fire(Kind::SignedOverflow);

/// Gives `test` an empty queue, and a way to queue a goal at a site, in a context and from a start of some remoteness.
fn with_queue(test: impl FnOnce(&mut Predicates, &dyn Fn(&mut Predicates, SiteId, u32, u32))) {
    mock::campaign(|state, _| {
        let want = |predicates: &mut Predicates, site, context, remoteness| {
            let goal = if site == PRODUCT { OVERFLOW } else { Goal::Taken(true) };
            let (at, (entry, fuel, is_diffuse, is_half_fed)) =
                (Execution { site, context, occurrence: 0 }, Default::default());
            let start = Start { entry, at, remoteness, fuel, is_diffuse, is_half_fed, is_fresh: true };
            let wanted = vec![(Key { site, context, bucket: Bucket::Log(0), goal }, start)];
            predicates.absorb(Outcomes { wanted, ..Outcomes::default() }, &state.target.program());
        };
        test(&mut state.predicates.lock(), &want)
    });
}

/// Fails up to `count` attempts, with a guard's result this many `bits_short`. Gives the site and context of each.
fn fail(predicates: &mut Predicates, count: usize, bits_short: u32) -> Vec<(SiteId, u32)> {
    let attempt = |_| {
        let task = predicates.take()?;
        let key = task.ticket.key;
        predicates.finish(
            task,
            Attempted::Failed((key.goal == OVERFLOW).then_some(bits_short)),
            Work::default(),
        );
        Some((key.site, key.context))
    };
    (0..count).map_while(attempt).collect()
}

#[test]
fn a_predicate_retires_and_comes_back_for_a_better_start_or_after_much_work() {
    with_queue(|predicates, want| {
        want(predicates, MAGIC_TEST, 0, 9);
        assert_eq!(fail(predicates, 100, 0).len(), FAILURES_TO_RETIRE as usize);
        want(predicates, MAGIC_TEST, 0, 9);
        assert!(predicates.take().is_none());
        want(predicates, MAGIC_TEST, 0, 8);
        assert_eq!(fail(predicates, 100, 0).len(), FAILURES_TO_RETIRE as usize);
        predicates.charge_havoc(Work { total: 1000, ..Work::default() });
        assert_eq!(fail(predicates, 100, 0).len(), 2);
    });
}

#[test]
fn a_better_start_restores_the_priority() {
    with_queue(|predicates, want| {
        (0..2).for_each(|context| want(predicates, MAGIC_TEST, context, 9));
        fail(predicates, 11, 0);
        want(predicates, MAGIC_TEST, 0, 3);
        assert_eq!(fail(predicates, 3, 0), [(MAGIC_TEST, 0); 3]);
    });
}

#[test]
fn infeasible_contexts_do_not_lock_out_a_later_one() {
    with_queue(|predicates, want| {
        (0..=MOST_NEW_VARIANTS).for_each(|context| want(predicates, MAGIC_TEST, context, 9));
        assert_eq!(predicates.len(), MOST_NEW_VARIANTS as usize);
        fail(predicates, 30, 0);
        want(predicates, MAGIC_TEST, MOST_NEW_VARIANTS, 9);
        assert!(fail(predicates, 60, 0).contains(&(MAGIC_TEST, MOST_NEW_VARIANTS)));
    });
}

#[test]
fn a_guard_that_is_far_out_of_reach_gets_few_attempts() {
    for (bits_short, attempts) in [(1, FAILURES_TO_RETIRE as usize), (16, 2)] {
        with_queue(|predicates, want| {
            want(predicates, PRODUCT, 0, 9);
            assert_eq!(fail(predicates, 100, bits_short).len(), attempts);
        });
    }
}

#[test]
fn what_was_solved_is_not_queued_after_a_new_start() {
    let mut solved = Vec::new();
    with_queue(|predicates, want| {
        want(predicates, MAGIC_TEST, 5, 9);
        let task = predicates.take().unwrap();
        predicates.finish(task, Attempted::Done, Work::default());
        solved = postcard::to_allocvec(&predicates.solved()).unwrap();
    });
    with_queue(|predicates, want| {
        postcard::from_bytes::<Vec<Key>>(&solved).unwrap().into_iter().for_each(|key| predicates.reach(key));
        want(predicates, MAGIC_TEST, 5, 9);
        assert_eq!(predicates.len(), 0);
    });
}
