//! The witnesses of calls in tests: each changes as few arguments as it can, by as little.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use brink_campaign::test_calls::{TestCalls, numbers_in};
use brink_campaign::{Finding, Findings, Input, InputPart, Instance, Setup};
use brink_executor::{CallsInTests, InputLayout, Launch, Replay, Replayer, Target, findings_of, joined};
use brink_fuzzer::{Options, arguments_of};
use brink_protocol::{Idiom, Kind, Kinds};

use crate::c::Place;
use crate::call::Slot;
use crate::witness;

/// The fuel of one try: about 30 million turns of a loop.
const FUEL: u64 = 1 << 18;
/// The most tries for making a string or a buffer shorter.
const MOST_CUTS: usize = 200;

/// Replays for one finding.
struct Trial<'a> {
    replayer: &'a mut Replayer,
    setup: &'a Setup,
    calls: &'a CallsInTests,
    finding: Finding,
    interrupt: &'a AtomicBool,
}

impl Trial<'_> {
    /// The finding as the run on the joined `input` shows it.
    fn replay(&mut self, input: &[u8]) -> Result<Option<Finding>> {
        if self.interrupt.load(Relaxed) {
            return Ok(None);
        }
        let faults = self.replayer.replay(input, FUEL)?.faults;
        Ok(findings_of(&faults, self.setup).into_iter().find(|it| it.id() == self.finding.id()))
    }

    fn fails(&mut self, input: &[u8]) -> Result<bool> {
        Ok(self.replay(input)?.is_some())
    }

    /// Whether `input` fails as the witness does. The story of an overrun holds only for the same operands.
    fn is_as_bad(&mut self, input: &[u8]) -> Result<bool> {
        let Some(fresh) = self.replay(input)? else { return Ok(false) };
        let has_story = self
            .finding
            .flow
            .iter()
            .flat_map(|flow| &flow.sinks)
            .any(|it| it.overrun.is_some() || it.crashes);
        Ok(fresh.signal == self.finding.signal && (!has_story || fresh.operation == self.finding.operation))
    }

    /// Makes `candidate` the `input` if it is as bad. Gives whether the two are then the same.
    fn adopt(&mut self, input: &mut Vec<u8>, candidate: Vec<u8>) -> Result<bool> {
        if candidate != *input && !self.is_as_bad(&candidate)? {
            return Ok(false);
        }
        *input = candidate;
        Ok(true)
    }

    /// Gives the joined `input` as many of the test's own arguments as it can. Gives the numbers that must stay changed,
    /// each with the test's own.
    fn restore_numbers(&mut self, test: &TestCalls, input: &mut Vec<u8>) -> Result<Vec<(Slot, i128)>> {
        let (part, mut changed) = (InputLayout::of(self.setup.feed).slot(InputPart::Arguments), Vec::new());
        let given = Vec::from_iter(numbers_in(&input[part]));
        for (((name, number), argument), bits) in
            test.numbers().zip(arguments_of(input, self.setup)).zip(given)
        {
            let mut restored = input.clone();
            argument.field.set_raw(&mut restored, number.usual.into());
            if number.changed(bits, name, &self.setup.ranges).is_none() {
                *input = restored;
            } else if !self.adopt(input, restored)? {
                let place = Place { code: String::new(), name: name.into() };
                changed.push((Slot { place, ty: number.ty, argument }, number.read(number.usual)));
            }
        }
        Ok(changed)
    }

    /// Makes the joined `input` as like the test as it can be, and describes the finding on it.
    fn describe(&mut self, test: &TestCalls, input: &mut Vec<u8>) -> Result<()> {
        let layout = InputLayout::of(self.setup.feed);
        let usual = test.bytes().unwrap_or_default().1;
        let has_usual_bytes = self.adopt(input, [layout.head(input), &usual].concat())?;
        let changed = self.restore_numbers(test, input)?;
        // A hash has hundreds of wraps, and nobody reads their witnesses.
        let is_meant = matches!(self.finding.idiom, Some(Idiom::Hash | Idiom::Rotation | Idiom::Mask))
            && !self.finding.is_undefined();
        if !is_meant {
            if !has_usual_bytes {
                let (head, mut bytes, mut cuts) =
                    (layout.head(input).to_vec(), layout.bytes(input).to_vec(), 0..MOST_CUTS);
                let keeps =
                    |bytes: &[u8]| cuts.next().map(|_| self.is_as_bad(&[&head, bytes].concat())).transpose();
                brink_triage::shrink(&mut bytes, keeps)?;
                *input = [head, bytes].concat();
                self.finding.bytes.clear();
            }
            for (slot, usual) in &changed {
                witness::approach_usual(slot, *usual, input, &mut |input| self.is_as_bad(input))?;
            }
            let slots = changed.iter().map(|(slot, _)| slot);
            self.finding.failing_ranges =
                witness::failing_ranges(slots, input, &mut |input| self.fails(input))?;
        }
        let faults = self.replayer.replay(input, FUEL)?.faults;
        for (fresh, fault) in findings_of(&faults, self.setup).into_iter().zip(&faults) {
            if fresh.id() == self.finding.id() {
                fresh.preceded_by.inspect(|earlier| _ = self.finding.note_predecessors(earlier));
                self.finding.operation = fresh.operation;
                self.finding.stack =
                    fault.guard().map_or(Ok(fresh.stack), |guard| self.replayer.stack_at(input, guard))?;
                self.finding.needed_calls = self.calls.on(&self.finding.stack);
            }
        }
        self.finding.extremity = Some(changed.len() as u32 + u32::from(!has_usual_bytes));
        Ok(())
    }
}

/// Calls `visit` for each open finding of the campaign of `options` that `is_due`, with its input.
fn for_findings(
    options: &Options,
    interrupt: &AtomicBool,
    is_due: impl Fn(&Finding) -> bool,
    mut visit: impl FnMut(Trial<'_>, Input, &Findings) -> Result<()>,
) -> Result<()> {
    if !options.out.join(&options.name).is_dir() {
        return Ok(());
    }
    let (instance, setup) = (Instance::open(&options.out, &options.name, &options.setup)?, &options.setup);
    let (findings, mut due) = (instance.findings(), instance.findings().read(&mut Vec::new())?);
    due.retain(|it| {
        is_due(it) && !it.gone && it.flaky.is_none() && it.grown_to().is_none() && it.kind != Kind::Hang
    });
    if due.is_empty() {
        return Ok(());
    }
    let checks = setup.checks | Kinds::from_iter(due.iter().map(|finding| finding.kind)).into();
    let target = Arc::new(Target::open(setup)?);
    let mut replayer = Replayer::start(target.clone(), checks, false)?;
    let calls = &CallsInTests::of(&Launch::program(&target));
    for finding in due.into_iter().take_while(|_| !interrupt.load(Relaxed)) {
        let input = Input::read(&findings.input_of(&finding))?;
        visit(Trial { replayer: &mut replayer, setup, calls, finding, interrupt }, input, &findings)?;
    }
    Ok(())
}

/// Gives each new finding of the campaign of `options`, which has ended, its plainest witness and its failing ranges.
pub fn describe_calls(options: &Options, interrupt: &AtomicBool) -> Result<()> {
    for_findings(
        options,
        interrupt,
        |finding| finding.extremity.is_none(),
        |mut trial, input, findings| {
            let (scene, mut input) = (input.scene().unwrap_or_default(), joined(trial.setup, &input));
            let Some(test) = &scene.calls else { return Ok(()) };
            if trial.is_as_bad(&input)? {
                trial.describe(test, &mut input)?;
            }
            match interrupt.load(Relaxed) {
                true => Ok(()),
                false => findings.store(&trial.finding, &InputLayout::of(trial.setup.feed).split(&input)),
            }
        },
    )
}

/// Marks the stored findings as gone whose arguments the ranges of `options` now rule out. The search may find them again.
pub fn dismiss_calls(options: &Options, interrupt: &AtomicBool) -> Result<()> {
    let ranges = &options.setup.ranges;
    for_findings(
        options,
        interrupt,
        |finding| finding.setup.ranges != *ranges,
        |mut trial, input, findings| {
            let Some(scene) = input.scene() else { return Ok(()) };
            let given = numbers_in(input.parts.get(&InputPart::Arguments).map_or(&[], Vec::as_slice))
                .chain(std::iter::repeat(0));
            let is_ruled_out =
                scene.calls.iter().flat_map(TestCalls::numbers).zip(given).any(|((name, number), bits)| {
                    number.changed(bits, name, &trial.finding.setup.ranges).is_some()
                        && number.changed(bits, name, ranges).is_none()
                });
            let gone =
                is_ruled_out && !trial.fails(&joined(trial.setup, &input))? && !interrupt.load(Relaxed);
            // One that is gone keeps the ranges under which its call is shown.
            let ranges = if gone { &trial.finding.setup.ranges } else { ranges }.clone();
            let setup = Setup { ranges, ..trial.finding.setup.clone() };
            findings.update(&Finding { gone, setup, extremity: None, ..trial.finding })
        },
    )
}
