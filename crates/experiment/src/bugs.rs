//! The known bugs of a target, and when a trial triggered each.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::trial::{Found, Trial};

/// Some lines of one source file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lines {
    /// The end of the file's path.
    file: String,
    numbers: RangeInclusive<u32>,
    /// Whether these lines are to be on a crash's stack, at any depth, rather than the place of the error.
    is_caller: bool,
}

impl Lines {
    /// Reads `FILE:LINE` or `FILE:FIRST-LAST`, perhaps after `under `.
    pub(crate) fn parse(text: &str) -> Option<Lines> {
        let caller = text.trim().strip_prefix("under ");
        let (file, numbers) = caller.unwrap_or(text).trim().rsplit_once(':')?;
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        let lines = Lines {
            file: file.trim_start_matches("./").into(),
            numbers: first.trim().parse().ok()?..=last.trim().parse().ok()?,
            is_caller: caller.is_some(),
        };
        // A column would be taken for the line.
        let has_column = file.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
        (!lines.file.is_empty() && !lines.numbers.is_empty() && !has_column).then_some(lines)
    }

    /// Whether these lines hold the judge's `place`. UBSan may give a shorter path than a crash's stack does.
    fn contain(&self, place: &str) -> bool {
        let Some((file, line)) = place.rsplit_once(':') else { return false };
        let (theirs, ours) = (Path::new(file.trim_start_matches("./")), Path::new(&self.file));
        (theirs.ends_with(ours) || ours.ends_with(theirs))
            && line.parse().is_ok_and(|line| self.numbers.contains(&line))
    }
}

/// A known bug, which is triggered by undefined behaviour, a wrap or a crash on any of its lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Bug {
    pub(crate) name: String,
    pub(crate) places: Vec<Lines>,
}

impl Bug {
    /// A file among its places whose name is nowhere in the `image` of a program.
    pub(crate) fn file_not_in(&self, image: &[u8]) -> Option<&str> {
        let is_absent = |file: &&str| {
            memchr::memmem::find(image, file.rsplit('/').next().unwrap_or(file).as_bytes()).is_none()
        };
        self.places.iter().map(|lines| &*lines.file).find(is_absent)
    }

    /// When `trial` first triggered the bug. One that a seed triggers is marked so.
    pub(crate) fn in_trial(&self, trial: &Trial) -> Option<Found> {
        let is_at = |found: &Found, is_caller| {
            self.places.iter().any(|lines| lines.is_caller == is_caller && lines.contain(&found.place))
        };
        let errors = trial.all_found().filter(|found| is_at(found, false));
        let triggers = errors.chain(trial.frames.iter().filter(|found| is_at(found, true)));
        let first =
            triggers.min_by(|a, b| b.on_seed.cmp(&a.on_seed).then(a.seconds.total_cmp(&b.seconds)))?;
        Some(Found { place: self.name.clone(), kind: String::new(), ..first.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_match_whole_parts_of_a_path() {
        let lines = Lines::parse("src/au.c:10-12").unwrap();
        let places = [
            "/home/x/src/au.c:10",
            "./au.c:12",
            "src/au.c:13",
            "/x/src/plateau.c:11",
            "lib/au.c:11",
            "a+0x1f",
        ];
        assert_eq!(places.map(|place| lines.contain(place)), [true, true, false, false, false, false]);
        assert_eq!(["au.c", ":3", "au.c:5-4", "au.c:3:14"].map(Lines::parse), [const { None }; 4]);
    }
}
