//! Which errors are known, and the stored form of a new one.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use brink_campaign::{Finding, Frame, Setup};
use brink_executor::{Fault, Place};
use brink_protocol::{Kind, Kinds};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most further witnesses that wait to be examined, and the most bytes in them all.
const MOST_WAITING: [usize; 2] = [1024, 64 << 20];

pub(crate) fn id(kind: Kind, place: &Place) -> String {
    Finding::id_of(kind, &place.file.path, place.line, place.column)
}

pub(crate) fn frame(place: &Place) -> Frame {
    let (file, path) = (place.file.name.clone(), place.file.path.clone());
    Frame { file, path, line: place.line, column: place.column, function: place.function.clone() }
}

/// The text of the line at `place`, if its file can be read.
pub(crate) fn source_line(place: &Frame) -> Option<String> {
    const LONGEST: usize = 400;
    let file =
        Some(Path::new(&place.path)).filter(|path| path.is_file()).and_then(|path| File::open(path).ok())?;
    let line = BufReader::new(file).split(b'\n').nth((place.line as usize).checked_sub(1)?)?.ok()?;
    Some(String::from_utf8_lossy(&line).trim().chars().take(LONGEST).collect())
}

/// The findings for the `faults` of one run, with no mention yet of when they were found.
pub fn describe(faults: &[Fault], setup: &Setup) -> Vec<Finding> {
    let crashes = faults.last().is_some_and(|last| last.signal.is_some());
    let is_float = |fault: &Fault| Kinds::FLOAT.has(fault.kind);
    let describe = |(index, fault): (usize, &Fault)| {
        let guard = fault.guard.as_ref();
        Finding {
            kind: fault.kind,
            place: frame(&fault.place),
            source: None,
            operation: guard.map(|(_, site, _)| site.operation()).unwrap_or_default(),
            ty: guard.map(|(_, site, _)| site.judged_type().to_string()).unwrap_or_default(),
            operands: guard.map(|(_, site, operands)| site.show(operands)).unwrap_or_default(),
            signal: fault.signal.clone(),
            stack: fault.stack.iter().map(frame).collect(),
            bytes: Vec::new(),
            idiom: guard.and_then(|(_, site, _)| site.idiom.filter(|_| fault.kind != Kind::ShiftAmount)),
            flow: None,
            caused_by: None,
            gone: false,
            crashes_later: crashes && fault.signal.is_none(),
            first_exception: is_float(fault).then(|| !faults[..index].iter().any(is_float)),
            call: None,
            returned: None,
            on_seed: false,
            found_at_seconds: 0.0,
            found_at_execs: 0,
            setup: setup.clone(),
        }
    };
    faults.iter().enumerate().map(describe).collect()
}

/// An input on which a finding's error occurs.
#[derive(Clone)]
pub(crate) struct Witness {
    pub(crate) id: String,
    pub(crate) input: Arc<[u8]>,
    /// The number of the entry that it is, or descends from.
    pub(crate) parent: usize,
    /// Its run may be cut short after this much fuel.
    pub(crate) fuel: u64,
    /// Which pursuit in a row it is to start, or 0 for none.
    pub(crate) depth: u32,
}

/// The findings of an instance, their witnesses that are still to be examined, and the crashes that have been looked at.
#[derive(Default)]
pub(crate) struct Known {
    /// For each id, how many entries have given that error, or `None` once no other witness is wanted.
    ids: FxHashMap<String, Option<u32>>,
    /// First witnesses, and further ones.
    waiting: [VecDeque<Witness>; 2],
    crashes: FxHashSet<u64>,
}

impl Known {
    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn unexamined(&self) -> usize {
        self.waiting[0].len()
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.ids.contains_key(id)
    }

    /// Gives whether `finding` is new.
    pub(crate) fn insert(&mut self, finding: &Finding) -> bool {
        let id = finding.id();
        !self.has(&id) && self.ids.insert(id, Some(0)).is_none()
    }

    /// Gives whether no crash with this hash has been seen.
    pub(crate) fn insert_crash(&mut self, hash: u64) -> bool {
        self.crashes.insert(hash)
    }

    /// Has a finding's own input examined.
    pub(crate) fn examine(&mut self, witness: Witness) {
        self.waiting[0].push_back(witness);
    }

    /// Has an input examined and pursued, before other further witnesses.
    pub(crate) fn pursue(&mut self, witness: Witness) {
        self.waiting[1].push_front(witness);
    }

    /// Has an entry examined as a further witness: each of the first few, and then ever fewer.
    pub(crate) fn offer(&mut self, witness: Witness) {
        let has_room =
            self.waiting[1].len() < MOST_WAITING[0].min(MOST_WAITING[1] / witness.input.len().max(1));
        if let Some(Some(count)) = self.ids.get_mut(&witness.id).filter(|_| has_room) {
            *count += 1;
            self.waiting[1].extend((*count >> count.trailing_zeros() <= 3).then_some(witness));
        }
    }

    /// Notes that no other witness could tell more of a finding.
    pub(crate) fn settle(&mut self, id: &str) {
        self.ids.get_mut(id).map(Option::take);
        self.waiting[1].retain(|witness| witness.id != id);
    }

    /// The next witness to examine, and whether it is a finding's own. A further one is given only if `any` will do.
    pub(crate) fn next_witness(&mut self, any: bool) -> Option<(Witness, bool)> {
        let [own, further] = &mut self.waiting;
        own.pop_front().zip(Some(true)).or_else(|| further.pop_front_if(|_| any).zip(Some(false)))
    }
}
