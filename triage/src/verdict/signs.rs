//! The signs that any kind of finding can show. Of a list of signs, the first that has a verdict decides.

use brink_campaign::{Finding, Guard, Role, Sink};
use brink_protocol::Kind;

use super::{Reason, Verdict};

/// The share of traces tells nothing below this many.
const LEAST_TRACES: u64 = 5;

/// A reason, and the verdict that it speaks for. One with none is only told.
pub(super) struct Sign {
    pub(super) verdict: Option<Verdict>,
    pub(super) reason: Reason,
}

pub(super) fn sign(verdict: impl Into<Option<Verdict>>, text: impl Into<String>) -> Sign {
    Sign { verdict: verdict.into(), reason: Reason { text: text.into(), place: None } }
}

/// All that is stored about one finding.
pub(super) struct Facts<'a> {
    pub(super) finding: &'a Finding,
    /// The finding whose wrong value is among its operands.
    pub(super) cause: Option<&'a Finding>,
    pub(super) guard: Option<&'a Guard>,
    pub(super) threshold: f64,
}

impl Facts<'_> {
    /// The signs that the error itself is how the run goes wrong.
    pub(super) fn endings(&self) -> [Option<Sign>; 3] {
        let Finding { kind, signal, setup, operation, .. } = self.finding;
        [
            signal.as_ref().map(|signal| sign(Verdict::Crash, format!("the program dies of {signal}"))),
            (*kind == Kind::Hang).then(|| {
                sign(Verdict::LikelyHarmful, format!("the run takes more than {} ms", setup.timeout_ms))
            }),
            (*kind == Kind::NegativeSize)
                .then(|| sign(Verdict::LikelyHarmful, format!("the value becomes the size of {operation}"))),
        ]
    }

    fn sinks(&self) -> impl Iterator<Item = &Sink> {
        self.finding.flow.iter().flat_map(|flow| &flow.sinks)
    }

    /// The sign that the wrong value is put to the use `role`.
    pub(super) fn sink(&self, role: Role, verdict: impl Into<Option<Verdict>>) -> Option<Sign> {
        let Sink { operation, place, .. } = self.sinks().find(|sink| sink.role == role)?;
        let what = match role {
            Role::Size => format!("becomes the size of {operation}"),
            Role::Address => "becomes part of an address".into(),
            Role::Divisor => "becomes a divisor".into(),
            Role::MisledCheck => "turns a check the wrong way".into(),
            Role::Output => format!("is written out by {operation}"),
            Role::Result => format!("is returned by {}", place.function),
            Role::Comparison => "is compared".into(),
            Role::Check => "meets a check that goes as it would with the exact result".into(),
            Role::Undoing => "wraps back to the exact value".into(),
        };
        let text = format!("the result {what} at {}:{}", place.file, place.line);
        Some(Sign { verdict: verdict.into(), reason: Reason { text, place: Some(place.clone()) } })
    }

    /// Whether the wrong value was followed to the end of the run, and met nothing graver than `role`.
    pub(super) fn stays_within(&self, role: Role) -> bool {
        self.finding
            .flow
            .as_ref()
            .is_some_and(|flow| !flow.cut_short && flow.sinks.iter().all(|sink| sink.role >= role))
    }

    /// The sign that the wrong value is put to no use at all.
    pub(super) fn goes_nowhere(&self, verdict: impl Into<Option<Verdict>>) -> Option<Sign> {
        // An operation that traps has no result.
        (self.finding.signal.is_none() && self.stays_within(Role::Undoing) && self.sinks().next().is_none())
            .then(|| sign(verdict, "the result reaches no size, address, divisor, comparison or output"))
    }

    /// Integrity's sign: the share of distinct traces on which it fires. It has `verdict` from the threshold up.
    pub(super) fn share(&self, verdict: impl Into<Option<Verdict>>) -> Option<Sign> {
        let Guard { traces, fired_traces, .. } = *self.guard.filter(|guard| guard.traces >= LEAST_TRACES)?;
        let is_usual = fired_traces as f64 >= self.threshold * traces as f64;
        let text = match fired_traces {
            0 => format!("it occurs on none of the {traces} ordinary traces through this place"),
            _ => format!("it occurs on {fired_traces} of the {traces} distinct traces through this place"),
        };
        Some(sign(verdict.into().filter(|_| is_usual), text))
    }

    /// Whether it has had enough witnesses for the best of them to be telling.
    pub(super) fn occurs_often(&self) -> bool {
        self.guard.is_some_and(|guard| guard.fired_traces >= LEAST_TRACES)
    }

    pub(super) fn on_seed(&self, verdict: impl Into<Option<Verdict>>) -> Option<Sign> {
        self.finding.on_seed.then(|| sign(verdict, "it occurs on one of the seeds"))
    }

    pub(super) fn crashes_later(&self, verdict: impl Into<Option<Verdict>>) -> Option<Sign> {
        self.finding.crashes_later.then(|| sign(verdict, "the same run crashes later"))
    }
}
