//! Turns of havoc.

use anyhow::Result;
use rand::RngExt;

use super::Worker;
use crate::corpus::Novelty;
use crate::havoc::Havoc;
use crate::numeric::{self, Argument};

/// The runs in one turn of havoc.
const HAVOC_RUNS: usize = 96;
/// The share of the work, in percent, for turns of havoc that keep ErrBits: in a program, and in a numerical function,
/// whose runs it slows most.
const MEASURED_SHARES: [u64; 2] = [15, 5];

impl Worker<'_> {
    /// The typed fields for a turn of havoc on `input`, or none for a turn on its bytes.
    fn typed_fields(&mut self, input: &[u8]) -> Vec<Argument> {
        let mut arguments = self.pool.options.arguments.clone();
        if arguments.is_empty() && self.rng.random() {
            arguments.extend(self.pool.floats.lock().fields().iter().copied().map(Argument::any_float));
        }
        arguments.retain(|argument| argument.field.span().end <= input.len());
        arguments
    }

    /// One turn of random changes to an entry, or to the input that has come closest to some float exception.
    pub(super) fn havoc(&mut self) -> Result<()> {
        let (options, kept) = (self.pool.options, self.pool.corpus.lock().choose(&mut self.rng));
        let mut entry = kept.load(&options.running);
        let (before, finds) = (self.runner.meter.now(), self.runner.finds);
        let mut arguments = self.typed_fields(&entry.input);
        let share = MEASURED_SHARES[usize::from(!options.arguments.is_empty())];
        let is_measured = !arguments.is_empty() && self.measured_work * 100 < before * share;
        let is_open = |site, kind| self.runner.is_armed(site, kind);
        let lead = (is_measured && self.rng.random())
            .then(|| self.pool.floats.lock().lead(is_open, &mut self.rng))
            .flatten();
        if let Some(lead) = &lead {
            (entry.input, entry.number) = (lead.input.clone(), lead.parent);
            arguments.retain(|argument| argument.field.span().end <= entry.input.len());
        }
        let patience = if self.mutants.len() > 1 && self.rng.random_ratio(1, 16) { 2 } else { 0 };
        self.runner.begin(&entry, if arguments.is_empty() { "havoc" } else { "numeric" }, &[], patience);
        if lead.is_some_and(|lead| lead.deserves_keeping) {
            self.runner.adopt(&entry.input, Novelty::Variation)?;
        }
        if is_measured {
            self.runner.measure();
        }

        // A slow entry gets fewer runs. A persistent target gets a single batch.
        let batch_len = (self.mutants.len() / (1 + (entry.fuel / 4) as usize + 4 * patience as usize))
            .max(self.mutants.len().min(8));
        let deadline = before + self.runner.meter.per_run() * 2 * HAVOC_RUNS as u64;
        let havoc = Havoc {
            draws_len: options.running.feed.draws_len(),
            max_len: options.max_len,
            tokens: &options.dictionary,
        };
        let mut other = entry.clone();
        for batch in 0..HAVOC_RUNS.div_ceil(self.mutants.len()) {
            if batch % 8 == 0 {
                let kept = self.pool.corpus.lock().any(&mut self.rng);
                // One reading from the disk is enough for a turn.
                if batch == 0 || kept.input.is_ok() {
                    other = kept.load(&options.running);
                }
            }
            for mutant in &mut self.mutants[..batch_len] {
                mutant.clear();
                mutant.extend_from_slice(&entry.input);
                if arguments.is_empty() {
                    havoc.mutate(mutant, &other.input, &mut self.rng);
                } else {
                    numeric::mutate(mutant, &other.input, &arguments, &mut self.rng);
                }
            }
            if !self.runner.run(&self.mutants[..batch_len], &mut Vec::new())?
                || self.runner.meter.now() > deadline
            {
                break;
            }
        }
        let work = self.runner.meter.now() - before;
        self.measured_work += if is_measured { work } else { 0 };
        self.pool.corpus.lock().credit(entry.id, work, self.runner.finds - finds);
        Ok(())
    }
}
