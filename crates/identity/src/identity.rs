//! What is compared of an error, and how alike two errors are.

use brink_campaign::{Context, Finding, Operation, Operator};
use brink_protocol::Kind;
use rapidfuzz::distance::levenshtein;
use serde::{Deserialize, Serialize};

use crate::names::{file_name, is_lambda, is_same_file, plain_name};
use crate::sources::{REACH, squeezed};

/// What a wrong integer result is called, depending on the types that it is computed and stored in.
const WRAPS: [Kind; 6] = [
    Kind::SignedOverflow,
    Kind::SignedUnderflow,
    Kind::UnsignedOverflow,
    Kind::UnsignedUnderflow,
    Kind::ShiftOverflow,
    Kind::Truncation,
];

/// The source text at an operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Text {
    /// The line without its blanks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) code: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Context>,
}

impl Text {
    /// The statement around the column, in two halves, if the context holds all of it. It does not depend on line breaks.
    pub(crate) fn statement(&self) -> Option<(&str, &str)> {
        let (Context { before, after }, ends) = (self.context.as_ref()?, [';', '{', '}']);
        Some((before.rsplit_once(ends)?.1, after.split_once(ends)?.0))
    }

    /// The keys of which two texts share one if they [read alike](Self::reads_as).
    pub(crate) fn keys(&self) -> impl Iterator<Item = String> {
        self.code
            .clone()
            .into_iter()
            .chain(self.statement().map(|(before, after)| format!("{before} {after}")))
    }

    /// Whether the two have one line or one statement.
    pub(crate) fn reads_as(&self, other: &Text) -> bool {
        self.code.is_some() && self.code == other.code
            || self.statement().is_some() && self.statement() == other.statement()
    }

    /// How alike the two contexts are: 128 for equal ones, and less for each character that differs.
    pub(crate) fn closeness(&self, other: &Text) -> Option<usize> {
        let (ours, theirs) = (self.context.as_ref()?, other.context.as_ref()?);
        let distance =
            |a: &str, b: &str| if a == b { 0 } else { levenshtein::distance(a.bytes(), b.bytes()) };
        let edits = distance(&ours.before, &theirs.before) + distance(&ours.after, &theirs.after);
        Some((2 * REACH).saturating_sub(edits))
    }
}

/// How much speaks for two errors being one, from nothing up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Unlike,
    /// The same text stands in another function, while the old one is still there.
    Copied,
    /// The text has changed, and the operation stands about where the old one did.
    Edited,
    /// The same text stands in another function or file, and the old one is no more.
    Moved,
    /// The same text in the same function has another type, and perhaps another kind of error.
    Retyped,
    /// Only line numbers, blanks, comments and the checkout's folder may differ.
    Same,
}

/// What is compared of an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub(crate) kind: Kind,
    /// Empty for a crash or hang, like the type.
    pub(crate) operation: String,
    #[serde(rename = "type")]
    pub(crate) ty: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signal: Option<String>,
    pub(crate) file: String,
    /// The [`plain_name`] of the function.
    pub(crate) function: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) discriminator: u32,
    #[serde(flatten)]
    pub(crate) text: Text,
    /// The line shows the operator just once, so the column is not needed, and the indentation may change.
    pub(crate) is_alone: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_in_lambda: bool,
}

impl Identity {
    /// The identity of `finding`.
    pub fn of(finding: &Finding) -> Identity {
        let Finding { kind, place, source, operation, .. } = finding;
        let operator = operation.as_ref().map(|it| &it.operator);
        let (name, code) = (operator.map_or("", Operator::name), source.as_deref().map(squeezed));
        let written = operator.and_then(Operator::symbol).unwrap_or(name);
        let shows_once =
            |code: &String| written.is_empty() || code.replace("->", ".").matches(written).count() == 1;
        Identity {
            kind: *kind,
            operation: name.into(),
            ty: operation.as_ref().map(|Operation { ty, .. }| ty.to_string()).unwrap_or_default(),
            signal: finding.signal.clone().filter(|_| operation.is_none()),
            file: place.file.clone(),
            function: plain_name(&place.function),
            line: place.line,
            column: place.column,
            discriminator: finding.discriminator,
            is_alone: code.as_ref().is_some_and(shows_once),
            is_in_lambda: is_lambda(&place.function),
            text: Text { code, context: finding.context.clone() },
        }
    }

    /// The identity without the folder of an absolute file name, for use in any checkout.
    pub fn portable(self) -> Identity {
        let file = if self.file.starts_with('/') { file_name(&self.file).into() } else { self.file };
        Identity { file, ..self }
    }

    /// The keys that an error shares with this one if it is the [`Same`](Likeness::Same) and both have their text.
    pub(crate) fn text_keys(&self) -> impl Iterator<Item = String> {
        self.text.keys().map(|text| format!("{}\n{text}", self.function))
    }

    /// Whether `new` is this error or what a change of type makes of it. An overflow and an underflow in one type are two.
    pub(crate) fn may_become(&self, new: &Identity) -> bool {
        self.kind == new.kind || self.ty != new.ty && WRAPS.contains(&self.kind) && WRAPS.contains(&new.kind)
    }

    /// Whether the two are one operator of one text. Without both texts, the column has to do.
    fn has_text_of(&self, new: &Identity) -> bool {
        let (ours, theirs) = (&self.text, &new.text);
        let Some((code, new_code)) = ours.code.as_ref().zip(theirs.code.as_ref()) else {
            return self.column == new.column;
        };
        let is_same_operator = |(a, b): (&Context, &Context)| {
            let before = a.before.bytes().rev().zip(b.before.bytes().rev()).take_while(|(a, b)| a == b);
            let after = a.after.bytes().zip(b.after.bytes()).take_while(|(a, b)| a == b);
            before.count() + after.count() >= code.len().min(REACH)
        };
        let contexts = ours.context.as_ref().zip(theirs.context.as_ref());
        code == new_code
            && (self.is_alone || self.column == new.column || contexts.is_some_and(is_same_operator))
            || ours.statement().is_some() && ours.statement() == theirs.statement()
    }

    /// How alike `new` is by its text. `has_vanished` tells whether this one's function is no longer in its file.
    /// Only today's code can tell of an [`Edited`](Likeness::Edited) operation.
    pub(crate) fn likeness(&self, new: &Identity, has_vanished: impl FnOnce() -> bool) -> Likeness {
        if self.operation != new.operation || !self.may_become(new) || !self.has_text_of(new) {
            Likeness::Unlike
        } else if self.function == new.function && is_same_file(&self.file, &new.file) {
            if (self.kind, &self.ty) == (new.kind, &new.ty) { Likeness::Same } else { Likeness::Retyped }
        } else if self.text.code.is_none() || new.text.code.is_none() {
            Likeness::Unlike
        } else if has_vanished() {
            Likeness::Moved
        } else {
            Likeness::Copied
        }
    }

    /// A hash of all but the folder and the line. `function` is the full name. SARIF has the hash as `brink/v1`, so it
    /// must never change.
    pub(crate) fn hash(&self, function: &str) -> u64 {
        let column = if self.is_alone { 0 } else { self.column }.to_string();
        let code = self.text.code.as_deref().unwrap_or_default();
        let parts =
            [self.kind.name(), &self.operation, &self.ty, function, file_name(&self.file), &column, code];
        twox_hash::XxHash64::oneshot(0, parts.join("\0").as_bytes())
    }
}
