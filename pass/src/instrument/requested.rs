//! The checks of UBSan's that the user has asked for. Guards take their place, and so must do their work.

use brink_protocol::table::{ModuleTable, Site};
use brink_protocol::{Action, Class, Kind};

/// Checks, by the names that `-fsanitize` has for them.
#[derive(Clone, Debug, Default)]
pub struct Requested {
    /// The checks whose errors a program that runs by hand tells of.
    pub reported: Vec<String>,
    /// Those of them whose errors end it.
    pub fatal: Vec<String>,
}

/// The check that covers the error `kind` at `site`.
fn check_of(site: &Site, kind: Kind) -> Option<&'static str> {
    let op = site.op;
    match kind {
        // Clang's own checks of these stay in place.
        Kind::OutOfBounds | Kind::PointerOverflow => None,
        _ if site.is_cast => None,
        _ if op.result.bits < 8 || !op.result.is_float() && !op.result.bits.is_power_of_two() => {
            Some("implicit-bitfield-conversion")
        }
        _ if kind == Kind::Truncation || site.is_narrowed() && kind != Kind::ShiftAmount => {
            let is_unsigned = [op.left.class, op.result.class] == [Class::Unsigned; 2];
            Some(if is_unsigned {
                "implicit-unsigned-integer-truncation"
            } else {
                "implicit-signed-integer-truncation"
            })
        }
        Kind::ShiftOverflow if !op.left.is_signed() => Some("unsigned-shift-base"),
        Kind::InvalidBuiltin => Some("builtin"),
        Kind::FloatDivideByZero if op.action == Action::Div => Some("float-divide-by-zero"),
        _ => kind.info().ubsan,
    }
}

impl Requested {
    /// Notes at each site of `table` which of its guards stand for these checks.
    pub(crate) fn apply(&self, table: &mut ModuleTable) {
        for site in table.sites.iter_mut().filter(|site| !site.is_model) {
            let under = |checks: &[String]| {
                let is_asked =
                    |&kind: &Kind| check_of(site, kind).is_some_and(|own| checks.iter().any(|it| it == own));
                site.kinds.iter().filter(is_asked).collect()
            };
            (site.reported, site.fatal) = (under(&self.reported), under(&self.fatal));
        }
    }
}
