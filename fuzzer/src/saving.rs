//! Saving what a campaign needs to resume, and its totals.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::{Pulse, SearchState, Stats};
use brink_executor::GuardId;
use brink_growth::Key;

use crate::events::Progress;
use crate::state::SharedState;
use crate::store::Store;

/// Saves the priorities, the counts of flaky errors, and what else a new start could not work out.
pub(crate) fn save_search(state: &SharedState<'_>) -> Result<()> {
    let (images, mut warnings) = (state.builds.confirmed(state.target), state.notifier.limitations());
    let (lacks, mut failures) = (state.lacks(), state.notifier.failures());
    if state.is_unguarded() {
        failures.extend(lacks.first().cloned());
    }
    warnings.extend(lacks);
    let attempts = state.predicates.lock().attempts().into_iter().collect();
    let gone_from = state.builds.gone_from.lock().clone();
    let search = SearchState {
        images,
        gone_from,
        warnings,
        failures,
        functions: state.builds.confirmed_functions(state.target),
        attempts,
        synced: state.imports.taken(),
    };
    state.store.change(Store::save_counts)?;
    state.instance.lock().save_search_state(&search)
}

/// Saves all but the totals. A part that fails does not keep the others from being saved.
pub(crate) fn save_all(state: &SharedState<'_>) -> Result<()> {
    let saved = save_search(state).and(save_guards(state));
    // A search around a finding is never resumed.
    let has_index = state.loading.has_queue() && state.options.focus.is_none();
    saved.and(if has_index { crate::index::save(state) } else { Ok(()) })
}

fn save_guards(state: &SharedState<'_>) -> Result<()> {
    let statistics = state.guards.lock().clone();
    let seen = state.corpus.lock().seen().to_vec();
    let (program, predictions) =
        (state.target.program(), state.growth.lock().knowledge.prospects.predictions());
    let mut guards = statistics.guards(&program, state.options.setup.checks, &seen);
    for (Key { site, kind }, prediction) in predictions {
        guards.predict(program.finding_id(GuardId { site, kind }), prediction);
    }
    let text = guards.to_json()?;
    state.instance.lock().save_guards(&text)
}

/// Saves the totals, and gives them. `before` has the totals that were last saved.
pub(crate) fn save_totals(
    state: &SharedState<'_>,
    before: &Stats,
    recent_yield: Option<f64>,
    is_last: bool,
) -> Result<Progress> {
    let (earlier, counters, (seconds, execs)) =
        (&state.control.earlier, &state.control.counters, state.control.elapsed());
    let (edges, corpus) =
        Some(state.corpus.lock()).map(|corpus| (corpus.edges(), corpus.len() as u64)).unwrap_or_default();
    let held = [
        ("corpus", state.corpus.seconds_held()),
        ("findings", state.store.seconds_held()),
        ("floats", state.floats.seconds_held()),
        ("folder", state.instance.seconds_held()),
        ("guards", state.guards.seconds_held()),
        ("peaks", state.peaks.seconds_held() + state.misses.seconds_held()),
        ("traces", state.traces.seconds_held()),
        ("predicates", state.predicates.seconds_held()),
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
        branches_solved: earlier.branches_solved + counters.branches_solved.load(Relaxed),
        guards_solved: earlier.guards_solved + counters.guards_solved.load(Relaxed),
        large_runs: earlier.large_runs + counters.large_runs.load(Relaxed),
        large_runs_confirmed: earlier.large_runs_confirmed + counters.large_runs_confirmed.load(Relaxed),
        twin_execs: earlier.twin_execs + counters.twin_execs.load(Relaxed),
        lost_records: earlier.lost_records + counters.lost_records.load(Relaxed),
        stability: state.guards.lock().stability().or(earlier.stability),
        sites: state.dependence.lock().counts().or(earlier.sites),
        recent_yield: recent_yield.map(|rate| (rate * 100.0).round() / 100.0),
        locked_seconds: held.map(in_all).into(),
    };
    let waiting = state.predicates.lock().len();
    let pulse = Pulse {
        speed: (execs - before.execs) as f64 / (seconds - before.seconds).max(0.001),
        waiting,
        all_edges: state.target.program().edge_count(),
    };
    state.instance.lock().save_stats(&stats, pulse, is_last)?;
    let speed = counters.execs.load(Relaxed) as f64 / state.control.time().as_secs_f64();
    let store = state.store.lock();
    let (findings, unexamined) = (store.current().count(), store.current().filter(|it| !it.examined).count());
    Ok(Progress {
        stats,
        speed,
        findings,
        unexamined,
        flaky: store.flaky().count(),
        waiting,
        targets: Vec::new(),
    })
}
