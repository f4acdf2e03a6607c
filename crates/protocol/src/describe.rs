//! Operations and operands in words.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use crate::shared::BytesProgress;
use crate::table::Site;
use crate::{Action, Number, Operands, Type};

impl Type {
    /// The value that `raw` holds, as text that C reads back exactly.
    pub fn show(self, raw: u128) -> String {
        Number::new(self, raw).to_string()
    }
}

impl Site {
    /// Whether the site is integer arithmetic that is judged at the narrower type which takes its result.
    pub fn is_narrowed(&self) -> bool {
        self.op.is_narrowed() && !self.op.left.is_float()
    }

    /// Whether the language leaves the error `kind` undefined at this site.
    pub fn is_undefined(&self, kind: crate::Kind) -> bool {
        kind.is_undefined(self.judged_type(), self.is_narrowed() || self.wraps)
    }

    /// The function that it calls, or a short name for what it does.
    pub fn operation(&self) -> String {
        match (&self.callee, self.op.action) {
            (Some(callee), _) => callee.clone(),
            (_, Action::Equal) => "eq".into(),
            (_, Action::Less) => "lt".into(),
            (_, Action::LessOrEqual) => "le".into(),
            (_, action) => format!("{action:?}").to_lowercase(),
        }
    }

    /// The type that a finding names. C++ lets a signed shift fill the sign bit, but its type stays signed.
    pub fn judged_type(&self) -> Type {
        if self.op.action == Action::Shl && self.op.result.bits == self.op.left.bits {
            self.op.left
        } else {
            self.op.result
        }
    }

    /// The operands that the source shows.
    pub fn show(&self, operands: &Operands) -> Vec<String> {
        let shown =
            [self.op.left, self.op.right].into_iter().zip(operands).enumerate().map(|(side, (ty, &raw))| {
                if self.op.action != Action::Bytes {
                    return ty.show(raw);
                }
                let len = BytesProgress::unpack(operands[2]).window[side];
                format!("\"{}\"", raw.to_le_bytes()[..len.into()].escape_ascii())
            });
        shown.take(self.op.arity()).collect()
    }
}
