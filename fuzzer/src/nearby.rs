//! A brief search around the inputs of findings that seem to be fixed. A fix that only moves the limit fails it.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Campaign, Finding, Input, Setup};

use crate::Options;

/// The fuel for replaying another finding's input: about eight million turns of a loop.
pub const FUEL: u64 = 1 << 16;
/// The runs of a search, unless the user asks for others.
pub const DEFAULT_EXECS: u64 = 10_000;
/// The search of a slow program ends after this long for each thousand runs that it was given.
const TIME_PER_THOUSAND: Duration = Duration::from_secs(1);
/// Up to this many findings share the runs that were asked for. Each further one adds its share.
const FINDINGS_PER_SEARCH: u64 = 20;
/// The most feeding bytes of one input that are cleared in turn.
const MOST_BYTES: usize = 16;

/// `input`, and copies in which the bytes that feed `finding` are smaller or larger. A new check refuses the input
/// itself, and the solver starts best from one that passes. A type of the other sign needs larger values to wrap.
fn starts(finding: &Finding, input: Input) -> Vec<Input> {
    let offsets = finding.bytes.iter().flat_map(|&[first, last]| first as usize..=last as usize);
    let offsets = Vec::from_iter(offsets.take_while(|&offset| offset < input.bytes.len()).take(MOST_BYTES));
    let is_text = offsets.iter().all(|&offset| input.bytes[offset].is_ascii_digit());
    let cleared = |keeps: &dyn Fn(usize) -> bool| {
        let mut copy = input.clone();
        for (index, &offset) in offsets.iter().enumerate() {
            copy.bytes[offset] = u8::from(keeps(index)) + if is_text { b'0' } else { 0 };
        }
        copy
    };
    // Each field of two, four or eight bytes becomes one in one of these, in either order of bytes.
    let ones =
        [2, 4, 8].into_iter().flat_map(|len| [0, len - 1].map(|at| cleared(&|index| index % len == at)));
    let filled = [0x7f, 0xff].map(|byte| {
        let mut copy = input.clone();
        offsets.iter().for_each(|&offset| copy.bytes[offset] = if is_text { b'9' } else { byte });
        copy
    });
    // One of these has the sign bit of each field turned, whatever its length and its order of bytes.
    let turned = offsets.iter().filter(|_| !is_text).map(|&offset| {
        let mut copy = input.clone();
        copy.bytes[offset] ^= 0x80;
        copy
    });
    let copies = Vec::from_iter(ones.chain([cleared(&|_| false)]).chain(filled).chain(turned));
    copies.into_iter().chain([input]).collect()
}

/// A search for findings that their own inputs no longer give.
pub struct Search<'a> {
    /// How the program is run.
    pub setup: &'a Setup,
    /// The functions for whose guards it solves.
    pub focus: BTreeSet<String>,
    /// Its runs, for up to twenty findings.
    pub execs: u64,
    /// It ends after this long at the latest.
    pub time: Option<Duration>,
    /// Ends it when it is set.
    pub interrupt: &'a AtomicBool,
}

impl Search<'_> {
    /// The errors that it finds near the inputs of `findings`, each with its input.
    pub fn around(self, findings: Vec<(&Finding, Input)>) -> Result<Vec<(Finding, Input)>> {
        let folder = tempfile::tempdir()?;
        let [seeds, out] = ["seeds", "out"].map(|name| folder.path().join(name));
        std::fs::create_dir(&seeds)?;
        // Many findings would otherwise spend all the runs on their starting points.
        let execs = self.execs.max((self.execs / FINDINGS_PER_SEARCH).saturating_mul(findings.len() as u64));
        let max_len = findings.iter().map(|(_, input)| input.bytes.len()).fold(1 << 12, usize::max);
        for (number, (finding, input)) in findings.into_iter().enumerate() {
            for (variant, input) in starts(finding, input.for_search()).iter().enumerate() {
                input.write(&seeds.join(format!("{number}-{variant}")))?;
            }
        }
        let time = TIME_PER_THOUSAND.mul_f64(1.0 + execs as f64 / 1000.0);
        let options = Options {
            seeds: vec![seeds],
            execs: Some(execs),
            time: Some(self.time.map_or(time, |most| most.min(time))),
            focus: Some(Vec::from_iter(self.focus)),
            max_len,
            largest: Some(0),
            ..Options::new(self.setup.clone(), out.clone())
        };
        crate::fuzz(&options, self.interrupt, &|_| {})?;
        let found = Campaign::read(&out)?.findings.into_iter();
        found.map(|stored| Ok((stored.finding, Input::read(&out.join(stored.input))?))).collect()
    }
}
