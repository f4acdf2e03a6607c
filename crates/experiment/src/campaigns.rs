//! Trials that are whole campaigns.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};
use brink_campaign::{AttemptLog, Campaign, Sample};
use brink_fuzzer::{Event, Options};
use parking_lot::Mutex;

use crate::file::{Budget, Configuration, Line, Target};
use crate::judging::Judge;
use crate::pairing::{Pairing, Work};
use crate::peers::Peer;
use crate::running::Plan;
use crate::saved;
use crate::trial::{Found, Tally, Trial};

/// The campaign in a trial's folder.
pub(crate) const CAMPAIGN: &str = "out";

fn arguments(
    seeds: Option<&Line<String>>,
    options: &[&Line<Vec<String>>],
    command: &[String],
) -> Vec<String> {
    let seeds = seeds.map(|seeds| format!("--seeds={}", seeds.value));
    let options = options.iter().flat_map(|line| line.value.iter().cloned());
    seeds.into_iter().chain(options).chain(["--".into()]).chain(command.iter().cloned()).collect()
}

/// Checks that `words` could start a campaign. If not, `line` is at fault.
fn check<T>(plan: &Plan<'_>, words: &[String], line: &Line<T>) -> Result<(Options, u64)> {
    let checked = (plan.parse)(words).and_then(|options| Ok((brink_fuzzer::check(&options)?, options)));
    checked.map(|(hash, options)| (options, hash)).with_context(|| plan.experiment.place(line))
}

/// Adds a target's lines one at a time, so that a mistake is put down to its own.
fn check_target(plan: &Plan<'_>, Target { command, seeds, options, .. }: &Target) -> Result<()> {
    let words = arguments(None, &[options], &command.value);
    (plan.parse)(&words)
        .and_then(|parsed| parsed.solver.check())
        .with_context(|| plan.experiment.place(options))?;
    check(plan, &words, command)?;
    let seeded =
        seeds.as_ref().map(|line| check(plan, &arguments(Some(line), &[options], &command.value), line));
    seeded.transpose().map(drop)
}

fn pair<'a>(plan: &Plan<'a>, target: &'a Target, configuration: &'a Configuration) -> Result<Pairing<'a>> {
    let (lines, mut command) = ([&target.options, &configuration.options], target.command.value.clone());
    let mut words = arguments(target.seeds.as_ref(), &lines, &command);
    let (mut options, mut files) = check(plan, &words, &configuration.options)?;
    if let Some(program) = configuration.programs.get(&target.name) {
        command[0].clone_from(&program.value);
        words = arguments(target.seeds.as_ref(), &lines, &command);
        (options, files) = check(plan, &words, program)?;
    }
    let budget = plan.experiment.budget;
    match budget {
        Budget::Time(time) => options.time = Some(time),
        Budget::Runs(runs) => (options.execs, options.counts_twin) = (Some(runs), true),
    }
    let names = [&*target.name, &*configuration.name];
    Ok(Pairing::new(names, Work::Campaign(options.into()), &words, budget, files))
}

/// The other `fuzzer` of `configuration` on `target`.
fn pair_peer<'a>(
    plan: &Plan<'a>,
    (target, configuration): (&'a Target, &'a Configuration),
    fuzzer: &Line<Vec<String>>,
    time: Duration,
) -> Result<Pairing<'a>> {
    let (mut command, program) = (target.command.value.clone(), configuration.programs.get(&target.name));
    if let Some(program) = program {
        command[0].clone_from(&program.value);
    }
    let seeds = target.seeds.as_ref().map(|seeds| PathBuf::from(&seeds.value));
    let peer = Peer {
        template: fuzzer.value.clone(),
        target: target.name.clone(),
        command,
        seeds,
        restarts: configuration.restart,
        time,
    };
    peer.check().with_context(|| plan.experiment.place(fuzzer))?;

    let mut words = peer.words(Path::new(""), 0)?;
    let seeds = peer.seeds.iter().flat_map(|seeds| saved::inputs_in(seeds));
    words.extend(seeds.map(|seed| seed.to_string_lossy().into()).chain([peer.restarts.to_string()]));
    let (names, files) =
        ([&*target.name, &*configuration.name], brink_fuzzer::digest_of_command(&words, Path::new(".")));
    Ok(Pairing::new(names, Work::Peer(peer), &words, Budget::Time(time), files))
}

/// Each configuration on `target`.
pub(crate) fn pairings<'a>(plan: &Plan<'a>, target: &'a Target) -> Result<Vec<Pairing<'a>>> {
    check_target(plan, target)?;
    let configurations = plan.experiment.configurations.iter();
    let (Some(command), Budget::Time(time)) = (&target.judge, plan.experiment.budget) else {
        return configurations.map(|configuration| pair(plan, target, configuration)).collect();
    };
    let seeds = target.seeds.as_ref().map(|seeds| PathBuf::from(&seeds.value));
    let judge = Judge { brink: plan.brink.clone(), command: command.value.clone(), seeds, time };
    let files = judge.check().with_context(|| plan.experiment.place(command))?;
    let pair_any = |configuration: &'a Configuration| match &configuration.fuzzer {
        Some(fuzzer) => pair_peer(plan, (target, configuration), fuzzer, time),
        None => pair(plan, target, configuration),
    };
    configurations.map(|configuration| Ok(pair_any(configuration)?.judged_by(judge.clone(), files))).collect()
}

/// Runs a campaign in the trial's `folder`. The trial that it gives has no names yet.
pub(crate) fn run(
    options: &Options,
    folder: &Path,
    seed: u64,
    interrupt: &AtomicBool,
    warn: &(dyn Fn(&str) + Sync),
) -> Result<Trial> {
    let options = Options { out: folder.join(CAMPAIGN), seed, logs_attempts: true, ..options.clone() };
    let coverage = Mutex::new(Vec::new());
    let progress = brink_fuzzer::fuzz(&options, interrupt, &|event| match event {
        Event::Covered(sample) => coverage.lock().push(sample),
        Event::Warning(text) => warn(text),
        _ => {}
    })?;
    let (stats, findings) = (progress.stats, Campaign::read(&options.out)?.findings);
    Ok(Trial {
        end: Sample { seconds: stats.seconds, execs: stats.execs, edges: stats.edges, corpus: stats.corpus },
        twin_execs: stats.twin_execs,
        coverage: coverage.into_inner(),
        findings: findings.iter().map(|stored| Found::from(&stored.finding)).collect(),
        predicates: Tally::of(AttemptLog::read(&options.out.join(&options.name))?),
        ..Trial::default()
    })
}
