//! The errors of a run, and the findings that they become.

use std::collections::BTreeSet;

use brink_accuracy::Loss;
use brink_campaign::{Finding, FindingId, Inaccuracy, Operation, Place, PlaceId, Relations, RunFacts, Setup};
use brink_protocol::table::Site;
use brink_protocol::{Idiom, Kind, Kinds, Operands};
use rustc_hash::FxHashMap;

use crate::program::{GuardId, Program, SiteId};
use brink_campaign::{Flow, Model, Sink};

/// The execution of a site at which its guard fired.
#[derive(Clone, Debug)]
pub struct Firing {
    /// The site's number.
    pub id: SiteId,
    /// The site.
    pub site: Site,
    /// The operands.
    pub operands: Operands,
}

impl Firing {
    /// The number of a site that only the 32-bit judge has.
    pub(crate) const NO_GUARD: SiteId = SiteId::MAX;
}

/// One error of one run.
#[derive(Clone, Debug)]
pub struct Fault {
    /// What went wrong.
    pub kind: Kind,
    /// Where. For a crash or hang the place is empty if nothing tells.
    pub place: Place,
    /// In a C++ function with a site at that place, the function's name with its parameters.
    pub signature: Option<String>,
    /// Tells the error from others of its kind at its place: the operations of a macro, or crashes with other callers.
    pub discriminator: u32,
    /// Set unless the error is a crash or hang.
    pub firing: Option<Firing>,
    /// The signal that ended the run here, for a crash or a division that traps.
    pub signal: Option<String>,
    /// The program's own handler has caught the signal of the crash, or of the division that traps.
    pub is_caught: bool,
    /// For a crash or hang, the calls under way, innermost first.
    pub stack: Vec<Place>,
    /// The crash or hang has no line of its own, and its place is that of the last site before it.
    pub is_approximate: bool,
    /// For a crash in a replay, the lines of standard error that tell most of it.
    pub last_words: Vec<String>,
    /// The crash follows an allocation that the limit on memory refused.
    pub is_out_of_memory: bool,
    /// For a loss of digits, the result that shows it.
    pub inaccuracy: Option<Inaccuracy>,
    /// For an error of a replay, what that run was like.
    pub run: Option<RunFacts>,
    /// For an error of the 32-bit judge, what its run has done after it.
    pub aftermath: Aftermath,
    /// The place is in a source that is a test's for certain.
    pub is_in_test: bool,
}

/// What the run of the 32-bit judge has done after an error.
#[derive(Clone, Debug, Default)]
pub struct Aftermath {
    /// The overrun that ASan has seen.
    pub overrun: Option<Sink>,
    /// The calls under way in its allocations, if they are all known.
    pub allocations: Option<Vec<Place>>,
    /// It has gone wrong in its memory before another function has had an error.
    pub has_memory_error: bool,
}

impl Fault {
    /// An error of which only the kind and the place are known.
    pub fn new(kind: Kind, place: Place) -> Fault {
        Fault {
            kind,
            place,
            signature: None,
            discriminator: 0,
            firing: None,
            signal: None,
            is_caught: false,
            stack: Vec::new(),
            is_approximate: false,
            last_words: Vec::new(),
            is_out_of_memory: false,
            inaccuracy: None,
            run: None,
            aftermath: Aftermath::default(),
            is_in_test: false,
        }
    }

    /// The firing of `guard` on `operands`.
    pub fn at_guard(guard: GuardId, operands: Operands, program: &Program) -> Fault {
        let site = program.site(guard.site);
        Fault {
            signature: program.signature(guard.site),
            is_in_test: program.is_certain_test_site(guard.site),
            discriminator: site.discriminator,
            firing: Some(Firing { id: guard.site, site: site.clone(), operands }),
            ..Fault::new(guard.kind, program.place(guard.site))
        }
    }

    /// The error that `loss` is.
    pub fn of_loss(Loss { step, inaccuracy }: Loss, program: &Program) -> Option<Fault> {
        let guard = GuardId { site: step.site?, kind: Kind::FloatInaccurate };
        let (inaccuracy, stack) = (Some(inaccuracy), vec![program.place(guard.site)]);
        Some(Fault { inaccuracy, stack, ..Fault::at_guard(guard, step.operands, program) })
    }

    /// Puts a crash or hang at `site`.
    pub(crate) fn move_to(&mut self, site: SiteId, program: &Program) {
        (self.place, self.signature) = (program.place(site), program.signature(site));
    }

    /// The id of the error's finding.
    pub fn id(&self) -> FindingId {
        FindingId::new(self.kind, &self.place, self.discriminator)
    }

    /// Whether it occurs only with 32 bits.
    pub fn is_model(&self) -> bool {
        self.firing.as_ref().is_some_and(|firing| firing.site.is_model)
    }

    /// Whether the run ends at this error.
    pub fn ends_run(&self) -> bool {
        self.signal.is_some() || self.kind == Kind::Hang
    }

    /// The guard that fired, unless the error is a crash, a hang or a loss of digits.
    pub fn guard(&self) -> Option<GuardId> {
        self.firing
            .as_ref()
            .filter(|firing| self.inaccuracy.is_none() && firing.id != Firing::NO_GUARD)
            .map(|firing| GuardId { site: firing.id, kind: self.kind })
    }
}

/// For each of the errors of one run, the places of the last few before it. `errors` gives each one's place, and its
/// site if it has one. The wraps of a hash function are left out, since they would crowd out all others.
pub fn predecessors<'s>(errors: impl Iterator<Item = (PlaceId, Option<&'s Site>)>) -> Vec<BTreeSet<PlaceId>> {
    const MOST: usize = 128;
    let mut earlier = Vec::new();
    let before = |(place, site): (PlaceId, Option<&Site>)| {
        let before = earlier.iter().rev().take(MOST).copied().collect();
        let is_meant = |site: &Site| {
            matches!(site.idiom, Some(Idiom::Hash | Idiom::Rotation | Idiom::Mask))
                && !site.op.left.is_signed()
        };
        earlier.extend((!site.is_some_and(is_meant)).then_some(place));
        before
    };
    errors.map(before).collect()
}

/// The findings for the `faults` of one run, with no mention yet of when they were found.
pub fn findings_of(faults: &[Fault], setup: &Setup) -> Vec<Finding> {
    let crashes = faults.last().is_some_and(|last| last.signal.is_some());
    let is_float = |fault: &Fault| Kinds::FLOAT.has(fault.kind);
    let describe = |(index, (fault, earlier)): (usize, (&Fault, BTreeSet<PlaceId>))| {
        let (firing, model) = (fault.firing.as_ref(), fault.is_model().then_some(Model::Ilp32));
        Finding {
            kind: fault.kind,
            place: fault.place.clone(),
            source: None,
            context: None,
            fingerprint: None,
            run: fault.run,
            discriminator: fault.discriminator,
            signature: fault.signature.clone(),
            operation: firing.map(|firing| Operation::new(&firing.site, &firing.operands)),
            signal: fault.signal.clone(),
            caught: fault.is_caught,
            approximate: fault.is_approximate && fault.place.line != 0,
            last_words: fault.last_words.clone(),
            out_of_memory: fault.is_out_of_memory,
            asked_for: false,
            flaky: None,
            examined: fault.guard().is_none(),
            inaccuracy: fault.inaccuracy.clone(),
            stack: fault.stack.clone(),
            bytes: Vec::new(),
            minimized: None,
            idiom: firing.and_then(|firing| firing.site.idiom.filter(|_| fault.kind != Kind::ShiftAmount)),
            keeps_bits: firing.is_some_and(|firing| firing.site.keeps_bits),
            fatal: firing.is_some_and(|firing| firing.site.fatal.has(fault.kind)),
            model,
            flow: fault.aftermath.overrun.clone().map(|sink| Flow {
                sinks: vec![sink],
                witnesses: 1,
                ..Flow::default()
            }),
            caused_by: None,
            preceded_by: Some(earlier),
            relations: Relations::default(),
            gone: false,
            not_shown: None,
            crashes_later: if model.is_some() {
                fault.aftermath.has_memory_error
            } else {
                crashes && fault.signal.is_none()
            },
            first_exception: is_float(fault).then(|| !faults[..index].iter().any(is_float)),
            follows: faults[..index].iter().find(|it| is_float(fault) && is_float(it)).map(Fault::id),
            call: None,
            test: None,
            needed_calls: Default::default(),
            in_test: fault.is_in_test,
            returned: None,
            failing_ranges: Vec::new(),
            extremity: None,
            on_seed: false,
            found_at_seconds: 0.0,
            found_at_execs: 0,
            setup: Setup { model, ..setup.clone() },
        }
    };
    let errors =
        faults.iter().map(|fault| (fault.place.id(), fault.firing.as_ref().map(|firing| &firing.site)));
    let mut findings = Vec::from_iter(faults.iter().zip(predecessors(errors)).enumerate().map(describe));
    count_same_operands(&mut findings);
    findings
}

/// Notes in each of the `findings` of one run how many of the others have its operator and operands.
fn count_same_operands(findings: &mut [Finding]) {
    let signatures =
        Vec::from_iter(findings.iter().map(|it| it.operation.as_ref().map(Operation::signature)));
    let mut counts = FxHashMap::<u64, u32>::default();
    signatures.iter().flatten().for_each(|&signature| *counts.entry(signature).or_default() += 1);
    for (finding, signature) in findings.iter_mut().zip(signatures) {
        if let (Some(run), Some(signature)) = (&mut finding.run, signature) {
            run.same_operands = counts[&signature] - 1;
        }
    }
}
