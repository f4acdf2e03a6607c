//! Recording a sample of the tainted executions of each site.
//!
//! The sample depends only on which executions are tainted at all, so that runs under different
//! colourings record the same ones.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use brink_protocol::follow::{Use, label};
use brink_protocol::guard::float;
use brink_protocol::shared::{BytesProgress, Execution, Record, Shared};
use brink_protocol::symbols::Module;
use brink_protocol::{Action, Op, Operands, Parse, Word};
use brink_runtime::{bytes, context, link, sys};

use crate::follow;
use crate::labels::{self, Label};
use crate::tallies::{self, Tally, count};

/// The most attempts to read text that are recorded in one context.
const MOST_PARSES: u32 = 4096;

/// This many comparisons of strings are all recorded in one context, since each may be with another word of a table.
const MOST_WORDS: u32 = 256;

/// Words are taken from this many of a site's comparisons in one context.
const MOST_WORD_SEARCHES: u32 = 1 << 14;

/// The site at which the user's code has last called a function of a system header.
static LAST_ENTRY: AtomicU32 = AtomicU32::new(u32::MAX);

#[unsafe(no_mangle)]
extern "C" fn __brink_trace(
    module: &Module,
    site: u32,
    context: u32,
    operands: &Operands,
    left: Label,
    right: Label,
) {
    let (Some(table), Some(shared)) = (tallies::table(), link::shared()) else { return };
    if module.first_site == Module::UNPLACED {
        return;
    }
    // SAFETY: the pass numbers a module's sites by their place in this array.
    let op = unsafe { *module.ops.add(site as usize) };
    let site = module.first_site + site;
    if follow::is_taping() {
        if matches!(op.action, Action::Output | Action::Outcome) {
            crate::tape::note(shared, Some(site), op, operands, [left, 0]);
        } else if op.action == Action::Equal && left | right != 0 && op.taken(operands) {
            crate::tape::note(shared, Some(site), op, operands, [left, right]);
        }
        return;
    }
    if op.action == Action::Enter {
        return LAST_ENTRY.store(site, Relaxed);
    }
    // A sink is executed only while errors are followed, and must not age the run beyond the other traces.
    if op.is_sink() {
        return follow::sink(site, op, operands, [left, right]).map_or((), |used| note_use(site, used));
    }
    let clock = count(&table.clock);
    let age = (u32::BITS - clock.leading_zeros()) as u8;
    if clock & clock.wrapping_add(1) == 0 && age >= shared.control.horizon.get() {
        shared.control.met_horizon.set(1);
        sys::exit(0);
    }
    if follow::seeks_causes() && op.is_branch() {
        return;
    }
    let Some(tally) = table.tally(site, context) else { return };
    let at = Execution { site, context, occurrence: count(&tally.executions) };
    let (visit, labels) = (Visit { shared, tally, op, at, age, operands }, [left, right]);
    if op.action == Action::Bytes {
        visit.compare_bytes(labels);
    } else if !follow::is_on() {
        visit.sample(labels);
    } else if !follow::seeks_uses() {
        visit.record_first_error(labels);
    } else if left | right != 0
        || follow::may_be_followed(site)
        || matches!(op.action, Action::Index | Action::Span)
    {
        visit.follow(labels);
    }
}

/// One execution of a site. Its operands are copied only if it is recorded, which few are.
#[derive(Clone, Copy)]
struct Visit<'a> {
    shared: &'a Shared,
    tally: &'a Tally,
    op: Op,
    at: Execution,
    age: u8,
    operands: &'a Operands,
}

impl Visit<'_> {
    #[cold]
    fn record(self, labels: [Label; 2]) {
        link::record(
            self.shared,
            Record { at: self.at, labels, age: self.age, kind: 0, operands: *self.operands },
        );
    }

    fn note_sink(self, labels: [Label; 2]) {
        follow::sink(self.at.site, self.op, self.operands, labels)
            .inspect(|&used| note_use(self.at.site, used));
    }

    /// Records the execution if it is the first error of its kind here, with or without labels, or else samples it.
    #[inline]
    fn record_first_error(self, labels: [Label; 2]) {
        let Visit { tally, op, operands, .. } = self;
        let may_fire = !op.is_branch() && !float::is_plainly_fine(op, operands);
        let (kind, seen) = (may_fire.then(|| op.fired(operands)).flatten(), tally.errors.load(Relaxed));
        if let Some(bit) = kind.map(|kind| 1 << kind as u32).filter(|bit| seen & bit == 0) {
            tally.errors.store(seen | bit, Relaxed);
            self.record(labels);
        } else if !follow::seeks_causes() {
            self.sample(labels);
        }
    }

    /// In a run that follows a wrong value, notes its use, and records the execution if it is an error or is sampled.
    #[inline]
    fn follow(self, labels: [Label; 2]) {
        let Visit { shared, tally, op, at, operands, .. } = self;
        self.note_sink(labels);
        let is_followed = follow::is_error(shared, at.site, op, operands);
        // The first error of each guard is always kept. For one that is followed, the first few are, and the first
        // shift that loses bits.
        let is_first_error =
            || labels != [0; 2] && tally.errors.load(Relaxed) == 0 && op.fired(operands).is_some();
        if is_followed || !op.is_branch() && is_first_error() {
            let is_first_loss = op.action == Action::Shl && op.loses_bits(operands) && is_first(tally, 0);
            if count(&tally.errors) < 8 || is_first_loss {
                return self.record(labels);
            }
        }
        self.sample(labels.map(|label| label & label::WRONG));
    }

    /// Samples a comparison of strings, with their contents and the labels of those.
    #[cold]
    fn compare_bytes(self, pointer_labels: [Label; 2]) {
        self.note_sink(pointer_labels);
        // SAFETY: the program is about to compare these strings itself.
        let compared = unsafe { bytes::compare(self.operands) };
        let progress = BytesProgress::unpack(compared[2]);
        let len = |side: usize| progress.matched as usize + usize::from(progress.window[side]);
        let labels = [0, 1].map(|side| labels::read(self.operands[side] as *const u8, len(side)));
        Visit { operands: &compared, ..self }.sample(labels);
        // Only the first run of a trace has a label for the length.
        if let Some(own) = labels.iter().position(|&label| label == 0)
            && labels != [0; 2]
            && self.at.occurrence < MOST_WORD_SEARCHES
            && self.shared.control.length_label.get() != 0
        {
            self.record_word(own, progress);
        }
    }

    /// Records the program's `own` string of a comparison with the input, once for each site and outcome.
    fn record_word(self, own: usize, progress: BytesProgress) {
        // SAFETY: as in `compare_bytes`.
        let mut word = unsafe { bytes::word(self.operands, own) };
        word.is_matched = progress.is_equal() && progress.matched as usize >= word.text().len();
        let tally = tallies::table().and_then(|table| table.tally(!self.at.site, word.hash()));
        if tally.is_some_and(|it| is_first(it, word.is_matched.into())) {
            link::record(
                self.shared,
                Record { at: self.at, kind: Record::WORD, operands: word.pack(), ..Record::default() },
            );
        }
    }

    /// Keeps the first tainted executions, then two for each doubling, and any with an outcome not seen before.
    #[inline(always)]
    fn sample(self, labels: [Label; 2]) {
        let (Visit { shared, tally, op, operands, .. }, label) = (self, labels[0] | labels[1]);
        if label == 0 {
            return;
        }
        let by_length_only = label & !shared.control.length_label.get() == 0;
        let rank = count(&tally.tainted[usize::from(by_length_only)]);
        let mut keep =
            rank < shared.control.dense_records.get() || rank >> rank.trailing_zeros().min(31) <= 3;
        keep |= op.action == Action::Bytes && rank < MOST_WORDS;
        let first_outcome = if by_length_only { 62 } else { 0 };
        if op.action == Action::Switch && !by_length_only {
            keep |= is_first(tally, operands[0] as u64 % 61);
        } else if op.is_branch() && tally.outcomes.load(Relaxed) >> first_outcome & 3 != 3 {
            keep |= is_first(tally, first_outcome + u64::from(op.taken(operands)));
        }
        if keep {
            self.record(labels);
        }
    }
}

/// Whether the outcome numbered `outcome` is new to `tally`, where it is then noted.
fn is_first(tally: &Tally, outcome: u64) -> bool {
    let seen = tally.outcomes.load(Relaxed);
    tally.outcomes.store(seen | 1 << outcome, Relaxed);
    seen >> outcome & 1 == 0
}

/// Records the first use of each role and form at `site`. The record has [`LAST_ENTRY`] in place of a context.
pub(crate) fn note_use(site: u32, used: Use) {
    let (Some(table), Some(shared)) = (tallies::table(), link::shared()) else { return };
    let tally = table.tally(site, !(used.form as u32));
    if tally.is_some_and(|tally| is_first(tally, used.role as u64)) {
        let at = Execution { site, context: LAST_ENTRY.load(Relaxed), occurrence: 0 };
        link::record(shared, Record { at, kind: Record::USE, operands: used.pack(), ..Record::default() });
    }
}

/// Records once that the program has an option, or else has asked for a variable, with this `text`.
///
/// # Safety
/// `text` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __brink_note_setting(text: *const core::ffi::c_char, is_option: bool) {
    let (Some(table), Some(shared)) = (tallies::table(), link::shared()) else { return };
    // SAFETY: passed on from the caller.
    let text = unsafe { core::ffi::CStr::from_ptr(text) }.to_bytes();
    // Only the first run of a trace has a label for the length.
    let is_wanted = shared.control.has_settings.get() != 0 && shared.control.length_label.get() != 0;
    let word = Word::new(text.iter().copied());
    let is_new = || table.tally(!Parse::SITE, word.hash()).is_some_and(|it| is_first(it, is_option.into()));
    if is_wanted && text.len() <= Word::LONGEST && is_new() {
        let kind = if is_option { Record::OPTION } else { Record::VARIABLE };
        link::record(shared, Record { kind, operands: word.pack(), ..Record::default() });
    }
}

/// Records a library's attempt to read text that has `label`.
pub(crate) fn note_parse(parse: Parse, label: Label) {
    let (Some(table), Some(shared)) = (tallies::table(), link::shared()) else { return };
    let (site, context) = (Parse::SITE, context::get());
    let Some(tally) = table.tally(site, context) else { return };
    let at = Execution { site, context, occurrence: count(&tally.executions) };
    if label != 0 && at.occurrence < MOST_PARSES {
        let age = (u32::BITS - table.clock.load(Relaxed).leading_zeros()) as u8;
        link::record(shared, Record { at, labels: [label, 0], age, kind: 0, operands: parse.pack() });
    }
}
