//! One worker's inputs that are suspected of losing digits, and wait for their judgement.

use std::sync::Arc;

use brink_executor::SiteId;
use brink_scheduler::{Level, Sampler};
use rustc_hash::FxHashMap;

/// An input on which an operation amplifies errors.
#[derive(Clone)]
pub(crate) struct Suspect {
    pub(crate) input: Arc<[u8]>,
    /// The number of the entry that the input descends from.
    pub(crate) parent: usize,
}

#[derive(Default)]
pub(crate) struct Suspects {
    /// For each site, how many of its suspects have been judged, and the one that waits.
    by_site: FxHashMap<SiteId, (u64, Option<Suspect>)>,
    /// The sites at which one waits.
    turns: Sampler<SiteId>,
    /// The solver's answers, which go first.
    driven: Vec<Suspect>,
}

impl Suspects {
    /// Notes a suspect that the screen at `site` has caught.
    pub(crate) fn add(&mut self, site: SiteId, suspect: Suspect) {
        let (judged, waiting) = self.by_site.entry(site).or_default();
        *waiting = Some(suspect);
        self.turns.set(site, Level(*judged));
    }

    /// Notes a suspect that the solver has driven to its worst.
    pub(crate) fn add_driven(&mut self, suspect: Suspect) {
        self.driven.push(suspect);
    }

    /// The next suspect, with the site that is then to be screened again. Sites take turns, since many always cancel.
    pub(crate) fn take(&mut self) -> Option<(Suspect, Option<SiteId>)> {
        if let Some(suspect) = self.driven.pop() {
            return Some((suspect, None));
        }
        let (_, site) = self.turns.first()?;
        self.turns.remove(site);
        let (judged, suspect) = self.by_site.get_mut(&site)?;
        *judged += 1;
        Some((suspect.take()?, Some(site)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_that_always_cancels_does_not_starve_another() {
        let (mut suspects, suspect) = (Suspects::default(), Suspect { input: [].into(), parent: 0 });
        suspects.add(1, suspect.clone());
        suspects.take();
        [1, 2].into_iter().for_each(|site| suspects.add(site, suspect.clone()));
        suspects.add_driven(suspect);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| Some(suspects.take()?.1))), [None, Some(2), Some(1)]);
    }
}
