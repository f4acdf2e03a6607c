//! Running what other fuzzers have found.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use brink_campaign::{Input, Neighbours};

use crate::locks::Lock;
use crate::runner::Runner;
use crate::{Options, origin};

/// The pause between two looks at the neighbours is this long, or so long that looking takes this part of the time.
const PAUSE: Duration = Duration::from_secs(2);
const LOOKING_SHARE: u32 = 100;

pub(crate) struct Imports {
    neighbours: Lock<Neighbours>,
    started: Instant,
    /// When the next look is due, in milliseconds from the start; never while a worker is at it.
    due: AtomicU64,
}

/// Checks that the foreign corpora exist.
pub(crate) fn check(options: &Options) -> Result<()> {
    for folder in &options.foreign {
        ensure!(
            folder.is_dir(),
            "{} is not a folder; give -F the folder of another fuzzer's inputs",
            folder.display()
        );
    }
    Ok(())
}

impl Imports {
    pub(crate) fn new(options: &Options, taken: BTreeMap<String, usize>) -> Imports {
        // Each function of a library has an instance, and takes other inputs.
        let own = options.arguments.is_empty().then(|| (options.out.clone(), options.name.clone()));
        let neighbours = Lock::new(Neighbours::new(own, options.foreign.clone(), taken));
        Imports { neighbours, started: Instant::now(), due: AtomicU64::new(0) }
    }

    /// For each other instance, the first number in its queue that has not been run.
    pub(crate) fn taken(&self) -> BTreeMap<String, usize> {
        self.neighbours.lock().taken.clone()
    }

    /// Runs the neighbours' new inputs, if it is time to, and no other worker does.
    pub(crate) fn take_due(&self, runner: &mut Runner<'_>, options: &Options) -> Result<()> {
        let (before, due) = (self.started.elapsed(), self.due.load(Relaxed));
        if (before.as_millis() as u64) < due
            || self.due.compare_exchange(due, u64::MAX, Relaxed, Relaxed).is_err()
        {
            return Ok(());
        }
        let offers = self.neighbours.lock().look();
        let pause = PAUSE.max((self.started.elapsed() - before) * LOOKING_SHARE);
        for offer in offers {
            // Its owner may have taken it away, or allow longer inputs.
            if let Some(input) =
                Input::read(&offer.path).ok().filter(|input| input.bytes.len() <= options.max_len)
                && !runner.import(
                    offer.origin.clone(),
                    origin::aim_of(&offer.path),
                    options.running.join(&input),
                )?
            {
                return Ok(());
            }
            self.neighbours.lock().note_taken(offer);
        }
        self.due.store((self.started.elapsed() + pause).as_millis() as u64, Relaxed);
        Ok(())
    }
}
