//! Giving each finding of a function its call, its result and a reproducer, with the most ordinary arguments found.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Finding, Findings, Inaccuracy, Input, Setup, Symptom};
use brink_executor::{Ending, Printed, Replay, Replayer, Target, findings_of, run_once};
use brink_protocol::{Kind, Kinds};

use crate::call::Call;
use crate::{Plan, profile, source, witness};

/// The fuel of one try: about a million turns of a loop. A longer call is no ordinary witness.
const FUEL: u64 = 1 << 13;

struct Describer<'a> {
    call: &'a Call,
    setup: &'a Setup,
    replayer: Replayer,
    interrupt: &'a AtomicBool,
}

impl Describer<'_> {
    /// What the function returns for `input`, if it returns.
    fn returned(&self, input: &[u8]) -> Result<Option<String>> {
        let flag = format!("-{}{}", source::DESCRIBE_FLAG, self.setup.limits.time.as_millis());
        let mut harness = Command::new(Path::new(&self.setup.start.command[0]));
        // Nobody reads the stack of a call that crashes, and its symbols would take a second to find.
        harness.env("UBSAN_OPTIONS", "symbolize=0");
        // The harness gives up by its own processor time. The clock is for a call that sleeps.
        let time = self.setup.limits.time + Duration::from_secs(5);
        Ok(String::from_utf8_lossy(&run_once(harness.args([&flag, "@@"]), input, Printed::Output, time)?)
            .rsplit_once(source::RETURNED)
            .map(|(_, rest)| rest.trim().into()))
    }

    /// How the call on `input` loses digits at the place of `finding`, if it does.
    fn loss(&mut self, input: &[u8], finding: &Finding) -> Result<Option<Inaccuracy>> {
        let faults = self.replayer.replay(input, FUEL)?.faults;
        Ok(faults.into_iter().find(|fault| fault.id() == finding.id()).and_then(|fault| fault.inaccuracy))
    }

    /// The relative error of the call on `input`, if it returns.
    fn error(&mut self, input: &[u8]) -> Result<Option<f64>> {
        let returns = self.replayer.replay(input, FUEL)?.ending == Ending::Finished;
        returns.then(|| Ok(self.replayer.judge_accuracy(input)?.error)).transpose()
    }

    /// Whether `input` gives the error of `finding`, and a result that shows it as plainly as `symptom` does.
    fn fails(&mut self, input: &[u8], finding: &Finding, symptom: Symptom) -> Result<bool> {
        if self.interrupt.load(Relaxed) {
            return Ok(false);
        }
        let run = self.replayer.replay(input, FUEL)?;
        Ok(run.faults.iter().any(|fault| fault.id() == finding.id())
            && match symptom {
                Symptom::NoReturn => matches!(run.ending, Ending::Signalled(_)),
                _ if run.ending != Ending::Finished => false,
                Symptom::Finite => true,
                _ => Symptom::of(self.returned(input)?.as_deref()) == symptom,
            })
    }

    /// Describes `finding` on a more ordinary `input`. The evidence of its earlier witnesses stands.
    fn describe(&mut self, finding: &mut Finding, input: &mut Vec<u8>) -> Result<()> {
        let (call, first, old) = (self.call, input.clone(), finding.clone());
        let returns = old.signal.is_none() && old.kind != Kind::Hang;
        let symptom = Symptom::of(if returns { self.returned(input)? } else { None }.as_deref());
        if input.len() >= call.input_len() {
            // A more ordinary call must lose as many digits, or its error would be only just past the threshold.
            let is_as_severe = &mut |input: &[u8]| match &old.inaccuracy {
                Some(known) => Ok(self.loss(input, &old)?.is_some_and(|it| {
                    it.is_unstable() == known.is_unstable() && it.digits_lost >= known.digits_lost
                })),
                None => self.fails(input, &old, symptom),
            };
            // An ill-conditioned point is a single root, which nothing can move.
            if old.inaccuracy.as_ref().is_none_or(Inaccuracy::is_unstable) && is_as_severe(input)? {
                witness::moderate(call, input, is_as_severe)?;
                finding.failing_ranges =
                    witness::failing_ranges(witness::slots(call), input, &mut |input| {
                        self.fails(input, &old, symptom)
                    })?;
            }
            finding.extremity = Some(witness::extremity(call, input));
        }
        let faults = if *input == first { Vec::new() } else { self.replayer.replay(input, FUEL)?.faults };
        for (fresh, fault) in findings_of(&faults, self.setup).into_iter().zip(&faults) {
            if fresh.id() == old.id() {
                fresh.preceded_by.inspect(|earlier| _ = finding.note_predecessors(earlier));
                (finding.operation, finding.follows) = (fresh.operation, fresh.follows);
                (finding.first_exception, finding.inaccuracy) = (fresh.first_exception, fresh.inaccuracy);
                finding.stack =
                    fault.guard().map_or(Ok(fresh.stack), |it| self.replayer.stack_at(input, it))?;
            }
        }
        if let Some(loss) = finding.inaccuracy.as_mut().filter(|_| input.len() >= call.input_len()) {
            loss.profile = profile::of(call, input, &finding.failing_ranges, &mut |input| self.error(input))?;
        }
        (finding.call, finding.returned) =
            (Some(call.show(input)), if returns { self.returned(input)? } else { None });
        Ok(())
    }
}

/// Describes those of `findings` that have no call yet. Their harness is the program of `setup`.
pub(crate) fn describe(
    findings: &Findings,
    call: &Call,
    setup: &Setup,
    plan: &Plan,
    interrupt: &AtomicBool,
) -> Result<()> {
    let mut due = findings.read(&mut Vec::new())?;
    due.retain(|finding| finding.call.is_none());
    let checks = setup.checks | Kinds::from_iter(due.iter().map(|finding| finding.kind)).into();
    let replayer = Replayer::start(Arc::new(Target::open(setup)?), checks, false)?;
    let mut describer = Describer { call, setup, replayer, interrupt };
    for mut finding in due {
        let mut input = Input::read(&findings.input_of(&finding))?;
        describer.describe(&mut finding, &mut input.bytes)?;
        findings.amend(&finding, &input, &source::reproducer(call, &input.bytes, &finding, plan))?;
    }
    Ok(())
}
