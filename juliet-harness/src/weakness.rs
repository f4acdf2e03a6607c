//! What each CWE means in Brink's kinds, and what a case's name tells of its input.

use brink_campaign::Feed;
use brink_protocol::Kind::{self, *};

use crate::suite::Case;

pub(crate) struct Weakness {
    pub(crate) number: u32,
    /// The kinds that count.
    pub(crate) kinds: &'static [Kind],
    /// The checks of UBSan that can confirm them.
    pub(crate) ubsan: &'static str,
}

/// UBSan sees an overflow at a narrow type as the truncation of an `int`.
const OVERFLOWS: &str = "signed-integer-overflow,unsigned-integer-overflow,implicit-integer-truncation";
const SIGN_CHANGES: &str = "implicit-integer-sign-change";

/// A CWE whose flaws show as overruns.
const fn overrun(number: u32) -> Weakness {
    Weakness { number, kinds: &[OutOfBounds], ubsan: "array-bounds" }
}

/// The wrong sizes of buffers. The suite has no folder for them, and names them in families of overruns.
const WRONG_SIZES: [u32; 2] = [131, 193];
/// Unchecked indices. They count under the overrun in whose folder they lie.
const UNCHECKED_INDICES: [u32; 2] = [129, 839];

impl Weakness {
    /// Whether its flaws are sizes that wrap only where `size_t` has 32 bits.
    pub(crate) fn needs_32_bits(&self) -> bool {
        self.number == 680
    }

    /// What the cases of `family` in the folder of the CWE `filed` count as. `None` if they are not about numbers, as
    /// most overruns are not.
    pub(crate) fn of(filed: u32, family: &str) -> Option<&'static Weakness> {
        let numbered = |number: u32| WEAKNESSES.iter().find(|weakness| weakness.number == number);
        let is_named = |cause: &u32| family.to_ascii_uppercase().contains(&format!("CWE{cause}"));
        match numbered(filed)? {
            own if own.kinds != [OutOfBounds] || UNCHECKED_INDICES.iter().any(is_named) => Some(own),
            _ => WRONG_SIZES.into_iter().find(is_named).and_then(numbered),
        }
    }
}

/// Why cases of the CWE `number` are not run, and which are.
pub(crate) fn refusal(number: u32) -> String {
    let known = Vec::from_iter(WEAKNESSES.iter().map(|weakness| weakness.number.to_string())).join(", ");
    if UNCHECKED_INDICES.contains(&number) {
        format!("CWE{number} has no folder of its own; select its cases with --match '*CWE{number}*'")
    } else if WEAKNESSES.iter().any(|weakness| weakness.number == number) {
        format!(
            "these cases of CWE{number} are not covered; choose those whose names have CWE129, CWE131, CWE193 or CWE839"
        )
    } else {
        format!("CWE{number} is not covered; choose from {known}")
    }
}

pub(crate) static WEAKNESSES: [Weakness; 16] = [
    overrun(121),
    overrun(122),
    overrun(124),
    overrun(126),
    overrun(127),
    overrun(131),
    Weakness { number: 190, kinds: &[SignedOverflow, UnsignedOverflow], ubsan: OVERFLOWS },
    Weakness { number: 191, kinds: &[SignedUnderflow, UnsignedUnderflow], ubsan: OVERFLOWS },
    overrun(193),
    Weakness { number: 194, kinds: &[NegativeSize], ubsan: SIGN_CHANGES },
    Weakness { number: 195, kinds: &[NegativeSize], ubsan: SIGN_CHANGES },
    Weakness { number: 196, kinds: &[SignConversion], ubsan: SIGN_CHANGES },
    Weakness { number: 197, kinds: &[Truncation], ubsan: "implicit-integer-truncation" },
    Weakness {
        number: 369,
        kinds: &[DivideByZero, FloatDivideByZero],
        ubsan: "integer-divide-by-zero,float-divide-by-zero",
    },
    Weakness { number: 680, kinds: &[SignedOverflow, UnsignedOverflow], ubsan: OVERFLOWS },
    Weakness {
        number: 681,
        kinds: &[FloatCast, FloatOverflow, FloatUnderflow],
        ubsan: "float-cast-overflow",
    },
];

/// The flow variant that takes its path by `rand`, in `io.c`.
const RANDOM_FLOW: u32 = 12;

/// What the input of `case`, whose files hold `text`, must feed.
pub(crate) fn feed(case: &Case, text: &str) -> Feed {
    // `srand` seeds every case, whether or not it draws a value.
    let words = || text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    Feed {
        socket: words().any(|word| word == "socket") && text.contains("socket("),
        rand: case.flow == RANDOM_FLOW
            || words().any(|word| {
                ["rand", "random", "RAND32", "RAND64"].contains(&word) && text.contains(&format!("{word}()"))
            }),
        ..Feed::default()
    }
}

/// Why the flaw of `case` cannot occur on this platform, if that is so. A search must have missed it first.
pub(crate) fn impossibility(case: &Case) -> Option<&'static str> {
    match (case.weakness.number, case.family.as_str()) {
        (680, "malloc_fixed" | "new_fixed") => Some(
            "data is the constant 2^30 + 1, so data * sizeof(int) is 2^32 + 4, which fits a 64-bit size_t. Install g++-multilib to run it with 32 bits",
        ),
        _ => None,
    }
}
