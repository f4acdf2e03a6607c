//! The parts of an input that grow together, and the partners that may mend a shape which breaks the input.

use std::ops::Range;

use brink_campaign::Recipe;
use brink_campaign::recipe::{Number, Piece};

use crate::parts::{self, BRACKETS, Field, RECORD_SIZES};

const MOST_PARTS: usize = 5;
/// How many spans and how many numbers are tried as partners.
const MOST_PARTNERS: [usize; 2] = [40, 16];
/// Two numbers that are this near may be the sides of one area.
const NEIGHBOURHOOD: usize = 8;
/// A length that covers an input's rest may leave out a trailer or count a header of this many bytes.
const SLACK: u64 = 12;

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Part {
    /// This span is repeated.
    Span(Range<usize>),
    /// This number rises by so much with each repeat.
    Number(Field, u64),
}

impl Part {
    pub(crate) fn at(&self) -> &Range<usize> {
        match self {
            Part::Span(at) | Part::Number(Field { at, .. }, _) => at,
        }
    }
}

/// Parts in the order of their offsets. None overlaps another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape(pub(crate) Vec<Part>);

impl Shape {
    fn and(&self, part: Part) -> Option<Shape> {
        let index = self.0.partition_point(|own| own.at().end <= part.at().start);
        let is_free = self.0.get(index).is_none_or(|after| part.at().end <= after.at().start);
        (is_free && self.0.len() < MOST_PARTS)
            .then(|| Shape([&self.0[..index], &[part], &self.0[index..]].concat()))
    }

    fn first_span(&self) -> Option<&Range<usize>> {
        self.0.iter().find(|part| matches!(part, Part::Span(_))).map(Part::at)
    }

    pub(crate) fn has_span(&self) -> bool {
        self.first_span().is_some()
    }

    /// The recipe that gives `bytes` at a count of 1.
    pub(crate) fn recipe(&self, bytes: &[u8]) -> Recipe {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for part in &self.0 {
            pieces.push(Piece::Once(bytes[done..part.at().start].into()));
            pieces.push(match part {
                Part::Span(at) => Piece::Repeat(bytes[at.clone()].into()),
                &Part::Number(Field { notation, value, .. }, step) => {
                    Piece::Number(Number { notation, first: value, step })
                }
            });
            done = part.at().end;
        }
        pieces.push(Piece::Once(bytes[done..].into()));
        pieces.retain(|piece| *piece != Piece::Once(Vec::new()));
        Recipe { pieces, count: 1 }
    }
}

/// An input with its parts.
pub(crate) struct Anatomy {
    pub(crate) bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    fields: Vec<Field>,
}

impl Anatomy {
    pub(crate) fn of(bytes: Vec<u8>) -> Anatomy {
        Anatomy { spans: parts::spans(&bytes), fields: parts::fields(&bytes), bytes }
    }

    /// A shape for each part alone. Spans and numbers take turns, so that neither uses up a budget.
    pub(crate) fn single_shapes(&self) -> Vec<Shape> {
        let spans = self.spans.iter().cloned().map(Part::Span).enumerate();
        let numbers = self.fields.iter().map(|field| Part::Number(field.clone(), 1)).enumerate();
        let mut parts = Vec::from_iter(spans.chain(numbers));
        parts.sort_by_key(|(index, _)| *index);
        parts.into_iter().map(|(_, part)| Shape(vec![part])).collect()
    }

    /// The shapes that add a partner to `shape`.
    pub(crate) fn mends(&self, shape: &Shape) -> Vec<Shape> {
        match (&shape.0[..], shape.first_span()) {
            (_, Some(span)) => self.partners_of_span(span).filter_map(|part| shape.and(part)).collect(),
            ([Part::Number(field, _)], None) => {
                self.described_by(field).chain(self.areas_of(shape, field)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The spans that may have to match `span`, and the numbers before it that may count it.
    fn partners_of_span(&self, span: &Range<usize>) -> impl Iterator<Item = Part> {
        let own = &self.bytes[span.clone()];
        let closes =
            |other: &[u8]| BRACKETS.iter().any(|(open, close)| own.contains(open) && other == [*close]);
        let unlikeness = |other: &&Range<usize>| {
            let bytes = &self.bytes[(*other).clone()];
            let is_alike =
                bytes.len() > 1 && own.len() > 1 && (bytes[0] == own[0] || bytes.last() == own.last());
            (!closes(bytes), !is_alike, other.start < span.start, other.start.abs_diff(span.end))
        };
        let mut spans =
            Vec::from_iter(self.spans.iter().filter(|it| it.start >= span.end || it.end <= span.start));
        spans.sort_by_cached_key(unlikeness);
        let fields =
            self.fields.iter().rev().filter(|field| field.at.end <= span.start).take(MOST_PARTNERS[1]);
        let numbers = fields.flat_map(|field| steps(span).map(|step| Part::Number(field.clone(), step)));
        spans.into_iter().take(MOST_PARTNERS[0]).cloned().map(Part::Span).chain(numbers)
    }

    /// The shapes in which `field` is the count or the length of what follows it. Each is given again with the lengths
    /// that enclose the span, as those of a container do.
    fn described_by(&self, field: &Field) -> impl Iterator<Item = Shape> {
        let (len, start, value) = (self.bytes.len(), field.at.end, field.value as usize);
        let sizes =
            RECORD_SIZES.into_iter().chain([(len - start) / value]).filter(move |size| size * value <= len);
        let records = sizes.flat_map(move |size| [start..start + size, len - size..len]);
        let ends = [value / 2, value - 1, value].map(|offset| start + offset..start + offset + 1);
        let mut near =
            Vec::from_iter(self.spans.iter().filter(|span| span.start >= start && span.len() > 1).cloned());
        near.sort_by_key(|span| span.start);
        let spans = records.chain(ends).chain(near.into_iter().take(MOST_PARTNERS[1]));
        let spans = spans.filter(move |span| value <= len && !span.is_empty() && span.end <= len);
        spans.flat_map(move |span| {
            let with_step =
                |step| Shape(vec![Part::Number(field.clone(), step)]).and(Part::Span(span.clone()));
            let shapes = steps(&span).filter_map(with_step);
            Vec::from_iter(shapes.flat_map(|shape| self.enclosed(&shape, &span).into_iter().chain([shape])))
        })
    }

    /// `shape` with each number before `span` that gives the length of the whole input or of its rest, if there are any.
    fn enclosed(&self, shape: &Shape, span: &Range<usize>) -> Option<Shape> {
        let len = self.bytes.len() as u64;
        let encloses = |field: &&Field| {
            let (rest, is_wide) = (len - field.at.end as u64, field.at.len() != 2);
            field.at.end <= span.start
                && is_wide
                && (field.value == len || field.value.abs_diff(rest) <= SLACK.min(rest / 4))
        };
        let add = |shape: Shape, field: &Field| {
            shape.and(Part::Number(field.clone(), span.len() as u64)).unwrap_or(shape)
        };
        Some(self.fields.iter().filter(encloses).fold(shape.clone(), add))
            .filter(|all| all.0.len() > shape.0.len())
    }

    /// The shapes in which `field` rises with a neighbour, as a width does with a height.
    fn areas_of(&self, shape: &Shape, field: &Field) -> impl Iterator<Item = Shape> {
        let is_neighbour = |other: &&Field| {
            other.notation == field.notation
                && (field.at.end..=field.at.end + NEIGHBOURHOOD).contains(&other.at.start)
        };
        self.fields.iter().filter(is_neighbour).filter_map(|other| shape.and(Part::Number(other.clone(), 1)))
    }
}

/// What each repeat of `span` adds to a count of it, and to a length.
fn steps(span: &Range<usize>) -> impl Iterator<Item = u64> + use<> {
    [1, span.len() as u64].into_iter().take(span.len().min(2))
}
