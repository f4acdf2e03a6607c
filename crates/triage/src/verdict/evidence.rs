//! The evidence that any kind of finding can have. The verdict is the most severe that any piece speaks for.

use brink_campaign::{Finding, Guard, Operation, Operator, Sink};
use brink_protocol::follow::{Role, Wrongness};
use brink_protocol::{Action, Kind};

use super::Verdict::{Crash, LikelyHarmful, Unknown};
use super::{LEAST_TRACES, Reason, Verdict};

/// A reason, and the verdict that it speaks for. One with none is only told.
pub(super) struct Evidence {
    pub(super) verdict: Option<Verdict>,
    pub(super) reason: Reason,
    /// The use that it tells of. Only the weightiest evidence on each use is told.
    pub(super) role: Option<Role>,
}

pub(super) fn evidence(verdict: impl Into<Option<Verdict>>, text: impl Into<String>) -> Evidence {
    Evidence { verdict: verdict.into(), reason: Reason { text: text.into(), place: None }, role: None }
}

/// The evidence that `sink` is.
pub(super) fn of_sink(sink: &Sink, verdict: impl Into<Option<Verdict>>) -> Evidence {
    let Sink { role, form, operation, place, crashes, .. } = sink;
    let verdict = verdict.into();
    let is_harm = verdict == Some(LikelyHarmful);
    let subject = match form {
        _ if matches!(role, Role::Undoing | Role::SignedReading) => "the result",
        Wrongness::Modular => "a value reduced from the result",
        Wrongness::Finite => "a finite value computed from the result",
        Wrongness::Wrong | Wrongness::Signed | Wrongness::Tiny => "the result",
    };
    let what = match role {
        Role::Overrun => "leads to an overrun".into(),
        Role::Size => format!("becomes the size of {operation}"),
        Role::Outside => "becomes an index outside its object".into(),
        Role::Divisor => "becomes a divisor".into(),
        Role::MisledCheck if sink.clamps => "makes a clamp choose the other value".into(),
        Role::BypassedCheck | Role::MisledCheck => "turns a check the wrong way".into(),
        Role::Escape => format!("cannot be followed into {operation}"),
        Role::Offset => "takes a pointer outside its object".into(),
        Role::Output => format!("is written out by {operation}"),
        Role::Result => format!("is returned by {}", place.function),
        Role::Address => "becomes an index that is not seen to leave its object".into(),
        Role::Comparison => "is compared".into(),
        Role::Match => "is found equal to another value".into(),
        Role::SignedReading if *form == Wrongness::Modular => {
            "is right for an operand that was negative".into()
        }
        Role::SignedReading => "is read as signed, and is then right,".into(),
        Role::WrapTest => "meets a test that relies on the wrap".into(),
        Role::Check if is_harm => "decides a check".into(),
        Role::Check => "meets a check that goes as it would with the exact result".into(),
        Role::Undoing => "gives the exact value after all".into(),
    };
    let then = match (role, operation.as_str()) {
        (Role::BypassedCheck, "address") => ", and an index then leaves its object".into(),
        (Role::BypassedCheck, "access") => ", and the run then touches memory that it must not".into(),
        (Role::BypassedCheck, "free" | "delete") => format!(", and the run then calls {operation}"),
        (Role::BypassedCheck, _) => format!(", and what was checked then becomes the size of {operation}"),
        (Role::Check, _) if is_harm => ", which other inputs may turn the wrong way".into(),
        _ => String::new(),
    };
    let text = format!(
        "{subject} {what} at {}:{}{then}{}",
        place.file,
        place.line,
        if *crashes { ", where the run crashes" } else { "" }
    );
    let verdict = if *crashes { Some(Crash) } else { verdict };
    let role = Some(if *role == Role::BypassedCheck { Role::MisledCheck } else { *role });
    Evidence { verdict, reason: Reason { text, place: Some(place.clone()) }, role }
}

/// All that is stored about one finding.
pub(super) struct Facts<'a> {
    pub(super) finding: &'a Finding,
    pub(super) guard: Option<&'a Guard>,
    pub(super) threshold: f64,
    /// An earlier wrap that feeds it has been seen to become exact again here, as in `(head + 5) - head`.
    pub(super) undoes_its_cause: bool,
}

impl Facts<'_> {
    /// The evidence that the error itself is how the run goes wrong.
    pub(super) fn endings(&self) -> Vec<Evidence> {
        let Finding { kind, signal, setup, operation, caught, out_of_memory, .. } = self.finding;
        if self.finding.asked_for {
            let excess = if *out_of_memory { "memory" } else { "time" };
            return vec![evidence(
                Unknown,
                format!("the run's options or variables ask for this much {excess}"),
            )];
        }
        let is_trap = kind.traps();
        let is_access = |it: &Operation| it.operator != Operator::Builtin(Action::Position);
        let all = [
            self.finding.is_leak().then(|| evidence(Crash, "LeakSanitizer fails the run")),
            signal.as_ref().map(|signal| match caught {
                true => evidence(Crash, format!("the program gets {signal}, which its own handler catches")),
                false => evidence(Crash, format!("the program dies of {signal}")),
            }),
            out_of_memory.then(|| {
                let limit = setup.limits.memory;
                evidence(None, format!("an allocation had failed under the memory limit of {limit} MB; raise -m to see what the program does with more"))
            }),
            (is_trap && *caught).then(|| evidence(Crash, "the division traps, and the program's handler for SIGFPE catches that")),
            (is_trap && signal.is_none() && !caught)
                .then(|| evidence(LikelyHarmful, "the division traps in any build that does not optimise it away")),
            (*kind == Kind::Hang).then(|| evidence(LikelyHarmful, format!("the run takes more than {} ms", setup.limits.time.as_millis()))),
            (operation.as_ref().filter(|_| *kind == Kind::NegativeSize))
                .map(|it| evidence(LikelyHarmful, format!("the value becomes the size of {}", it.operator.name()))),
            (*kind == Kind::OutOfBounds && operation.as_ref().is_some_and(is_access))
                .then(|| evidence(LikelyHarmful, "memory outside the array is read or written")),
            (self.finding.flow.iter().flat_map(|flow| &flow.sinks)).find_map(|sink| super::overrun::story(self.finding, sink)),
        ];
        all.into_iter().flatten().collect()
    }

    /// The finding's sinks, the most severe first. An overrun is not among them, since it is an ending.
    pub(super) fn sinks(&self) -> Vec<&Sink> {
        let mut sinks = Vec::from_iter(self.finding.flow.iter().flat_map(|flow| &flow.sinks));
        sinks.retain(|sink| sink.overrun.is_none());
        sinks.sort_by_key(|sink| std::cmp::Reverse(sink.severity()));
        sinks
    }

    /// The evidence that the result matters when it is right, though no run has been seen to use a wrong one.
    pub(super) fn ordinary_use(&self) -> Option<Evidence> {
        let sink = self.finding.flow.as_ref()?.ordinary_use.as_ref();
        let mut found =
            of_sink(sink.filter(|_| self.finding.rests_on_absence() && !self.is_usual())?, Unknown);
        found.role = None;
        found.reason.text =
            format!("when it is right, {}; no input has yet taken a wrong one there", found.reason.text);
        Some(found)
    }

    /// Why the wrong value may have uses that are not known, if it may. `has_value` says that there is one to follow.
    pub(super) fn gap(&self, has_value: bool) -> Option<Evidence> {
        let text = match &self.finding.flow {
            _ if !self.finding.examined => {
                "it has not been examined yet; run the campaign again, and read any warning about taint"
            }
            None if !has_value => return None,
            None => "its result could not be followed",
            Some(flow) if flow.witnesses == 0 => {
                "an earlier release followed it, and saw fewer uses; run the campaign again"
            }
            Some(_) if self.finding.grown_to().is_some() => {
                "it was followed only in a small run, as if it had occurred there"
            }
            Some(flow) if flow.cut_short && self.finding.signal.is_none() => {
                "no run on which it occurs has been followed to its end"
            }
            Some(_) => return None,
        };
        Some(evidence(Unknown, text))
    }

    fn fires_on(&self, share: f64) -> bool {
        self.guard
            .is_some_and(|it| it.traces >= LEAST_TRACES && it.fired_traces as f64 >= share * it.traces as f64)
    }

    /// Integrity's sign: it fires on at least the threshold's share of the distinct traces through its place.
    pub(super) fn is_usual(&self) -> bool {
        self.fires_on(self.threshold)
    }

    /// Whether it fires on half that share, as arithmetic does that is modular or takes either sign.
    pub(super) fn is_common(&self) -> bool {
        self.fires_on(self.threshold / 2.0)
    }

    /// Whether it is common, and a seed has it too.
    pub(super) fn is_routine(&self) -> bool {
        self.finding.on_seed && self.is_common()
    }

    /// Whether it occurs on any trace that does not descend from an attempt to cause it.
    pub(super) fn is_ordinary(&self) -> bool {
        self.guard.is_some_and(|guard| guard.fired_traces > 0)
    }

    /// What is worth saying, and settles nothing.
    pub(super) fn remarks(&self) -> Vec<Evidence> {
        let share = self.guard.filter(|guard| guard.traces >= LEAST_TRACES).map(
            |Guard { traces, fired_traces, .. }| match fired_traces {
                0 => format!("it occurs on none of the {traces} ordinary traces through this place"),
                _ => {
                    format!("it occurs on {fired_traces} of the {traces} distinct traces through this place")
                }
            },
        );
        let seed = self.finding.on_seed.then(|| "it occurs on one of the seeds".into());
        let crash = self.finding.crashes_later.then(|| "a run on which it occurs crashes later".into());
        [crash, seed, share].into_iter().flatten().map(|text| evidence(None, text)).collect()
    }

    /// The evidence that the wrong value is put to no use at all.
    pub(super) fn goes_nowhere(&self, verdict: Verdict) -> Option<Evidence> {
        let Finding { flow, signal, caught, .. } = self.finding;
        // An operation that traps has no result.
        (flow.as_ref().is_some_and(|flow| flow.sinks.is_empty() && !flow.cut_short)
            && signal.is_none()
            && !caught)
            .then(|| {
                evidence(
                    verdict,
                    "the result reaches no size, address, divisor, comparison, output or plain code",
                )
            })
    }
}
