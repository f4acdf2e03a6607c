//! Where the input's floats are, and which input has come closest to each float exception.

use std::sync::Arc;

use brink_executor::{Notice, Program, SiteId, Trace};
use brink_protocol::Kind;
use brink_protocol::float::{self, Float};
use brink_solver::{Field, Form, Random};
use rand::RngExt;
use rustc_hash::FxHashMap;

/// The most float fields that havoc knows of.
const MOST_FIELDS: usize = 256;
/// A closest input joins the corpus, for the solver to start from, each time it has gained this many units of ErrBits.
const PROMOTION_STEP: u16 = 2;

/// The floats that stand in the input of `trace` just as the program uses them, up to the record `last`.
///
/// Where both byte orders fit, as for a zero, `guess_big_endian` decides.
pub(crate) fn recognise(
    trace: &Trace,
    last: usize,
    program: &Program,
    mut guess_big_endian: impl FnMut() -> bool,
) -> Vec<Field> {
    let (input, mut fields) = (trace.input(), Vec::<Field>::new());
    for (index, record) in trace.records()[..=last].iter().enumerate() {
        let op = program.site(record.at.site).op;
        for ((ty, raw), offsets) in
            [op.left, op.right].into_iter().zip(record.operands).zip(trace.offsets(index))
        {
            let value = Float::new(ty, raw);
            if !ty.is_float() || offsets.len() > 64 || fields.len() >= MOST_FIELDS {
                continue;
            }
            // A zero fits anywhere in a blank input, so it counts only where no other bytes are in question.
            let lens = [10, 8, 4]
                .into_iter()
                .filter(|&len| 8 * len <= ty.bits.into() && (value.rank() != 0 || len == offsets.len()));
            let spans = lens.flat_map(|len| {
                offsets.ranges().iter().flat_map(move |range| {
                    (range.start as usize..(range.end as usize + 1).saturating_sub(len))
                        .map(move |start| (start, len))
                })
            });
            let big_endian_first = guess_big_endian();
            let candidates = spans.flat_map(|(start, len)| {
                [big_endian_first, !big_endian_first].map(|big_endian| Field {
                    start,
                    len,
                    form: Form::Float { big_endian },
                })
            });
            // The program may have dropped the sign, or widened the value.
            let mut found = candidates.filter(|field| {
                let stored = field.float_type().map_or(value, |ty| Float::new(ty, field.raw(input)));
                if 8 * field.len == usize::from(ty.bits) {
                    stored.rank().abs() == value.rank().abs()
                } else {
                    stored.to_f64().abs() == value.to_f64().abs()
                }
            });
            let found = found.find(|field| !fields.iter().any(|known| known.overlaps(*field)));
            fields.extend(found);
        }
    }
    fields
}

/// The input that has come closest to one exception.
struct Approach {
    site: SiteId,
    kind: Kind,
    input: Arc<[u8]>,
    /// The number of the entry that it descends from.
    parent: usize,
    error_bits: u16,
    /// Its ErrBits when it last joined the corpus.
    promoted_at: u16,
}

/// An input to continue from.
pub(crate) struct Lead {
    pub(crate) input: Arc<[u8]>,
    pub(crate) parent: usize,
    /// It has come much closer since it was last given out.
    pub(crate) deserves_keeping: bool,
}

/// NumFuzz's ErrBits table, with one input for each site and kind, and the float fields met so far.
#[derive(Default)]
pub(crate) struct Floats {
    approaches: Vec<Approach>,
    index: FxHashMap<(SiteId, Kind), usize>,
    fields: Vec<Field>,
}

impl Floats {
    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(crate) fn add_fields(&mut self, fields: &[Field]) {
        for field in fields {
            if self.fields.len() < MOST_FIELDS && !self.fields.contains(field) {
                self.fields.push(*field);
            }
        }
    }

    /// Keeps `input` if it comes closer to the exception of `notice` than any before.
    pub(crate) fn approach(&mut self, notice: &Notice, program: &Program, input: &[u8], parent: usize) {
        let Some(distance) =
            float::shortfall(program.site(notice.site).op, notice.kind, &notice.operands).distance()
        else {
            return;
        };
        let (error_bits, site, kind) = (float::error_bits(distance), notice.site, notice.kind);
        let index = *self.index.entry((site, kind)).or_insert(self.approaches.len());
        match self.approaches.get_mut(index) {
            None => self.approaches.push(Approach {
                site,
                kind,
                input: input.into(),
                parent,
                error_bits,
                promoted_at: error_bits,
            }),
            Some(known) if error_bits < known.error_bits => {
                (known.input, known.parent, known.error_bits) = (input.into(), parent, error_bits)
            }
            Some(_) => {}
        }
    }

    /// The closest input for some exception that `is_open`.
    pub(crate) fn lead(&mut self, is_open: impl Fn(SiteId, Kind) -> bool, rng: &mut Random) -> Option<Lead> {
        while !self.approaches.is_empty() {
            let index = rng.random_range(0..self.approaches.len());
            let approach = &mut self.approaches[index];
            if is_open(approach.site, approach.kind) {
                let deserves_keeping = approach.promoted_at - approach.error_bits >= PROMOTION_STEP;
                approach.promoted_at =
                    if deserves_keeping { approach.error_bits } else { approach.promoted_at };
                return Some(Lead {
                    input: approach.input.clone(),
                    parent: approach.parent,
                    deserves_keeping,
                });
            }
            let closed = self.approaches.swap_remove(index);
            self.index.remove(&(closed.site, closed.kind));
            self.index.extend(self.approaches.get(index).map(|moved| ((moved.site, moved.kind), index)));
        }
        None
    }
}
