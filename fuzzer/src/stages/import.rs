//! Running what other fuzzers have found.

use std::time::Instant;

use anyhow::Result;
use brink_campaign::Input;
use brink_scheduler::Activity;

use super::Stage;
use crate::control::Control;
use crate::imports::Imports;
use crate::options::Options;
use crate::origin::{self, Source};
use crate::state::SharedState;
use crate::tools::Tools;
use crate::tuning::IMPORT_INTERVAL;

pub(crate) struct ImportStage<'s> {
    imports: &'s Imports,
    options: &'s Options,
    control: &'s Control<'s>,
    /// The percentage of the time that listing the neighbours' folders may take.
    listing_share: u32,
}

impl<'s> ImportStage<'s> {
    pub(crate) fn new(state: &'s SharedState<'s>) -> ImportStage<'s> {
        let SharedState { imports, options, control, profile, .. } = state;
        ImportStage { imports, options, control, listing_share: profile.shares.listing }
    }
}

impl Stage for ImportStage<'_> {
    type Task = ();

    fn activity(&self) -> Activity {
        Activity::Import
    }

    fn ready(&mut self, _: &mut Tools<'_>) -> Option<()> {
        self.imports.claim_look().then_some(())
    }

    fn step(&mut self, Tools { runner, .. }: &mut Tools<'_>, (): &mut ()) -> Result<()> {
        let (start, offers) = (Instant::now(), self.imports.look());
        let pause = IMPORT_INTERVAL.max(start.elapsed() * 100 / self.listing_share);
        for offer in offers {
            // The input's owner may have taken it away, or may allow longer inputs.
            let input = Input::read(&offer.path)
                .ok()
                .map(Input::for_search)
                .filter(|input| input.bytes.len() <= self.options.max_len);
            let input = input.map(|input| self.options.join(&input));
            if let Some(input) = input.filter(|input| !runner.has(input)) {
                runner.begin_given(Source::Import(offer.origin.clone()), None, origin::aim_of(&offer.path));
                if !runner.run(&[input], &mut Vec::new())? {
                    return Ok(());
                }
            }
            if self.control.is_stopping() {
                return Ok(());
            }
            self.imports.note_taken(offer);
        }
        self.imports.look_again_after(pause);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{self, ORDINARY};
    use crate::stages::run;

    #[test]
    fn a_neighbours_input_is_kept_if_it_is_new_and_is_taken_once() {
        mock::campaign(|state, tools| {
            mock::seed(tools, b"");
            let queue = state.options.out.join("other/queue");
            std::fs::create_dir_all(&queue).unwrap();
            std::fs::write(queue.join("id:000000"), b"nothing new").unwrap();
            std::fs::write(queue.join("id:000001"), ORDINARY).unwrap();
            let mut stage = ImportStage::new(state);
            assert!(run(&mut stage, tools).unwrap() && !run(&mut stage, tools).unwrap());
            assert_eq!(mock::queue_names(state)[1..], ["id:000001,sync:other,src:000001,+cov"]);
            assert_eq!(state.imports.taken()["other"], 2);
        });
    }
}
