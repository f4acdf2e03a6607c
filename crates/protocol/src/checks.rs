//! What `--checks` selects.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::BitOr;
use core::str::FromStr;

use crate::table::Site;
use crate::{Kind, Kinds};

const UNDEFINED: &str = "undefined";
/// The name of [`Checks::with_lossy`].
const LOSSY: &str = "lossy";
/// The name under which a campaign stores [`Checks::with_requested`].
const REQUESTED: &str = "requested";

/// A choice of findings. A run always reports its crash or hang, so only reports heed the choice of those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    kinds: Kinds,
    /// Whatever the language leaves undefined, of any kind.
    undefined: bool,
    /// Whatever the build has asked UBSan to report.
    requested: bool,
    /// Narrowings, and signed wraps under `-fwrapv`, as far as their values reach a size, an index or a check.
    lossy: bool,
    crashes: bool,
    hangs: bool,
}

impl Checks {
    /// No guard.
    pub const NONE: Checks = Checks {
        kinds: Kinds::NONE,
        undefined: false,
        requested: false,
        lossy: false,
        crashes: false,
        hangs: false,
    };
    /// Every finding.
    pub const ALL: Checks = Checks { kinds: Kinds::ALL, crashes: true, hangs: true, ..Checks::NONE };

    /// The guards of `site` that are chosen.
    pub fn at(self, site: &Site) -> Kinds {
        let undefined = site.kinds.iter().filter(|&kind| self.undefined && site.is_undefined(kind));
        let is_chosen = |&kind: &Kind| match kind {
            _ if site.wraps && kind.wraps_under_fwrapv() => self.lossy,
            // A narrowing to `size_t` is an overflow that only the 32-bit model has.
            Kind::Truncation if site.is_model => {
                self.kinds.has(kind) || self.kinds.has(Kind::UnsignedOverflow)
            }
            // A narrowing that is an idiom, or that the twin cannot follow, would never be shown.
            Kind::Truncation if self.lossy && site.idiom.is_none() && site.has_step => true,
            _ => self.kinds.has(kind),
        };
        Kinds::from_iter(site.kinds.iter().filter(is_chosen))
            | undefined.collect()
            | if self.requested { site.reported } else { Kinds::NONE }
    }

    /// Whether a finding of `kind` is chosen.
    pub fn selects(self, kind: Kind, is_undefined: bool) -> bool {
        match kind {
            Kind::Crash => self.crashes,
            Kind::Hang => self.hangs,
            Kind::Truncation if self.lossy => true,
            _ => self.kinds.has(kind) || self.undefined && is_undefined,
        }
    }

    /// Whether an error of `kind` is a finding only once its value is seen to matter. `wraps` is as [`Site::wraps`].
    pub fn needs_a_use(self, kind: Kind, wraps: bool) -> bool {
        self.lossy
            && (wraps && kind.wraps_under_fwrapv() || kind == Kind::Truncation && !self.kinds.has(kind))
    }

    /// The names that choose the same guards.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.kinds
            .iter()
            .map(Kind::name)
            .chain(self.undefined.then_some(UNDEFINED))
            .chain(self.lossy.then_some(LOSSY))
            .chain(self.requested.then_some(REQUESTED))
    }

    /// What the name of a kind or group chooses, in any letter case.
    pub fn named(name: &str) -> Result<Checks, String> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        if is(UNDEFINED) {
            return Ok(Checks { kinds: Kinds::NONE, undefined: true, ..Checks::ALL });
        }
        if is(LOSSY) {
            return Ok(Checks::NONE.with_lossy(true));
        }
        if name == REQUESTED {
            return Ok(Checks::NONE.with_requested());
        }
        let kinds = Kinds::named(name).ok_or_else(|| {
            let groups = Kinds::GROUPS.iter().map(|(name, _)| *name).chain([LOSSY, UNDEFINED]);
            let known = Vec::from_iter(groups.chain(Kind::ALL.iter().map(|kind| kind.name())));
            format!("`{name:.60}` is no kind or group; choose from {}", known.join(", "))
        })?;
        let [crashes, hangs] = [Kind::Crash, Kind::Hang].map(|kind| kinds == Kinds::ALL || is(kind.name()));
        Ok(Checks { kinds, lossy: kinds == Kinds::ALL, crashes, hangs, ..Checks::NONE })
    }

    /// These guards, and those that stand for the checks which the build has asked of UBSan.
    pub fn with_requested(self) -> Checks {
        Checks { requested: true, ..self }
    }

    /// These guards, with or without those of the group `lossy`.
    pub fn with_lossy(self, lossy: bool) -> Checks {
        Checks { lossy, ..self }
    }

    /// The same guards, with no choice of crashes or hangs.
    pub fn of_guards(self) -> Checks {
        Checks { crashes: false, hangs: false, ..self }
    }
}

impl From<Kinds> for Checks {
    fn from(kinds: Kinds) -> Checks {
        Checks { kinds, ..Checks::NONE }
    }
}

impl BitOr for Checks {
    type Output = Checks;
    fn bitor(self, other: Checks) -> Checks {
        Checks {
            kinds: self.kinds | other.kinds,
            undefined: self.undefined | other.undefined,
            requested: self.requested | other.requested,
            lossy: self.lossy | other.lossy,
            crashes: self.crashes | other.crashes,
            hangs: self.hangs | other.hangs,
        }
    }
}

impl FromStr for Checks {
    type Err = String;

    /// Reads names that are separated by commas.
    fn from_str(list: &str) -> Result<Checks, String> {
        list.split(',').try_fold(Checks::NONE, |all, name| Ok(all | Checks::named(name.trim())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Op, Type};

    #[test]
    fn undefined_chooses_by_the_type_that_the_language_computes_in() {
        let (int, checks) = (Type::int(true, 32), "Undefined".parse::<Checks>().unwrap());
        let chosen = |op: Op| {
            Vec::from_iter(checks.at(&Site { kinds: op.kinds(), ..Site::bare(op) }).iter().map(Kind::name))
        };
        assert_eq!(chosen(Op::uniform(Action::Shl, int)), ["shift-overflow", "shift-amount"]);
        assert_eq!(chosen(Op::uniform(Action::Shl, Type::int(false, 32))), ["shift-amount"]);
        assert!(chosen(Op { result: Type::int(true, 8), ..Op::uniform(Action::Sub, int) }).is_empty());
    }

    #[test]
    fn crashes_are_chosen_by_name_and_with_undefined_or_all() {
        let has_crashes = |list: &str| list.parse::<Checks>().unwrap().selects(Kind::Crash, false);
        assert_eq!(["float, crash", "undefined", "all"].map(has_crashes), [true; 3]);
        assert_eq!(["integer,conversion,float", "hang"].map(has_crashes), [false; 2]);
        assert!("integer,".parse::<Checks>().unwrap_err().contains("undefined"));
    }
}
