//! Why two findings are in one group, in words.

/// A ground for joining two findings. The more telling ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ground {
    /// The second is a crash, a hang or a bad index that the wrong value of the first leads to.
    Ending,
    /// The second is computed from the wrong value of the first.
    Value,
    /// The second needs an error in one of its fields, which is the first.
    Field,
    /// One large run shows both.
    LargeRun,
    Statement,
    Copy,
    Operand,
    Bytes,
    Symptom,
    Counter,
    Extreme,
}

/// Two findings by their indices, and why they belong together. Where one is a cause, it is the first.
pub(super) type Tie = (usize, usize, Ground);

impl Ground {
    /// Why a finding belongs with the one at `other`, which `is_first` of their tie or not.
    pub(super) fn explain(self, other: &str, is_first: bool) -> String {
        match (self, is_first) {
            (Ground::Ending, true) => format!("it follows from the wrong value at {other}"),
            (Ground::Value, true) => format!("it is computed from the wrong value at {other}"),
            (Ground::Ending | Ground::Value, false) => {
                format!("its wrong value leads to the error at {other}")
            }
            (Ground::Field, _) => {
                format!("it shares an input field with the error at {other}, and they occur together")
            }
            (Ground::LargeRun, _) => format!("the same large input gives the error at {other}"),
            (Ground::Statement, _) => format!("it is in the same statement as the error at {other}"),
            (Ground::Copy, _) => format!("its line is a copy of that at {other}"),
            (Ground::Operand, _) => {
                format!("it has an operand of the error at {other}, and they occur together")
            }
            (Ground::Bytes, _) => format!("the same input bytes feed the error at {other}"),
            (Ground::Symptom, _) => "the function returns the same sort of wrong result".into(),
            (Ground::Counter, _) => "it is a counter that needs an input of over 1 GiB".into(),
            (Ground::Extreme, _) => {
                "it needs an extreme float in the input, and is at most printed or compared".into()
            }
        }
    }
}
