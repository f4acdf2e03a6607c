//! Which errors are known, and the stored form of a new one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use brink_campaign::{Finding, Frame, Setup};
use brink_executor::{Fault, Place};
use brink_protocol::{Kind, Kinds};
use rustc_hash::FxHashSet;

fn frame(place: &Place) -> Frame {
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
            operation: guard.map(|(site, _)| site.operation()).unwrap_or_default(),
            ty: guard.map(|(site, _)| site.judged_type().to_string()).unwrap_or_default(),
            operands: guard.map(|(site, operands)| site.show(operands)).unwrap_or_default(),
            signal: fault.signal.clone(),
            stack: fault.stack.iter().map(frame).collect(),
            bytes: Vec::new(),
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

/// The findings of an instance, and the crashes that have been looked at.
#[derive(Default)]
pub(crate) struct Known {
    ids: FxHashSet<String>,
    crashes: FxHashSet<u64>,
}

impl Known {
    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn has(&self, kind: Kind, place: &Place) -> bool {
        self.ids.contains(&Finding::id_of(kind, &place.file.path, place.line, place.column))
    }

    /// Gives whether `finding` is new.
    pub(crate) fn insert(&mut self, finding: &Finding) -> bool {
        self.ids.insert(finding.id())
    }

    /// Gives whether no crash with this hash has been seen.
    pub(crate) fn insert_crash(&mut self, hash: u64) -> bool {
        self.crashes.insert(hash)
    }
}
