//! Operations and operands in words.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use crate::float::Float;
use crate::shared::BytesProgress;
use crate::table::Site;
use crate::{Action, Operands, Type};

impl Type {
    /// The value that `raw` holds, as text that C reads back exactly.
    pub fn show(self, raw: u128) -> String {
        if !self.is_float() {
            return self.read(raw).to_string();
        }
        let float = Float::new(self, raw);
        let sign = if raw >> (self.bits - 1) & 1 == 1 { "-" } else { "" };
        match self.bits {
            _ if float.is_nan() => "nan".into(),
            _ if !float.is_finite() => format!("{sign}inf"),
            32 => format!("{:?}", f32::from_bits(raw as u32)),
            80 if Float::from_f64(self, float.to_f64()).raw() != raw => {
                format!("{sign}0x{:x}p{}", float.split().0, float.split().1)
            }
            _ => format!("{:?}", float.to_f64()),
        }
    }
}

impl Site {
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
