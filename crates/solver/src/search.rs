//! A problem, the program as a solver sees it, and one attempt's budget.

use brink_protocol::Operands;
use ethnum::I256;

use crate::condition::{Condition, Gap};
use crate::field::{Field, Layout};

/// A predicate to make true.
pub struct Problem<'a> {
    /// An input that reaches it.
    pub input: &'a [u8],
    /// Earlier branches on the same bytes, as that input takes them and in order, and last the predicate itself.
    pub conditions: Vec<Condition<'a>>,
    /// Fields whose type is already known, in order of offset. They do not overlap.
    pub known_fields: &'a [Field],
    /// Offsets that have decided other branches on the way. They may change the predicate without feeding it.
    pub switches: &'a [u32],
    /// Whether bytes may be joined into numbers. If not, each is a field of its own.
    pub joins_bytes: bool,
    /// The shortest input to try.
    pub min_len: usize,
    /// The longest.
    pub max_len: usize,
    /// How many attempts have failed before.
    pub attempt: u32,
    /// Whether no attempt has started from this input before.
    pub is_fresh: bool,
    /// The most runs to make.
    pub budget: usize,
}

/// The program.
pub trait Objective {
    /// Runs each of `inputs`, and appends to `readings` the operands of each of the problem's conditions in
    /// turn, or `None` where it was not reached. Gives `false` if the search must stop.
    fn read(&mut self, inputs: &[Vec<u8>], readings: &mut Vec<Option<Operands>>) -> bool;

    /// How many inputs it pays to offer at once.
    fn batch_size(&self) -> usize {
        1
    }
}

/// Why a search ends at once.
#[derive(Debug)]
pub enum Halt {
    /// This input satisfies the predicate.
    Solved(Vec<u8>),
    /// No more runs may be made.
    Spent,
}

/// What one input gave.
#[derive(Clone)]
pub(crate) struct Reading {
    /// The gap of each condition, or `None` where it was not reached.
    pub(crate) gaps: Vec<Option<Gap>>,
    /// The operands of the predicate.
    pub(crate) operands: Option<Operands>,
}

impl Reading {
    pub(crate) fn target(&self) -> Option<Gap> {
        self.gaps[self.gaps.len() - 1]
    }

    /// The logarithm of the predicate's distance from holding, which is infinite if it was not reached.
    pub(crate) fn error_bits(&self) -> f64 {
        self.target().map_or(f64::INFINITY, |gap| (gap.distance().as_f64() + 1.0).log2())
    }

    /// The first condition before the one at `aim` that was reached and went the other way.
    pub(crate) fn blocker(&self, aim: usize) -> Option<usize> {
        self.gaps[..aim].iter().position(|gap| gap.is_some_and(|gap| !gap.is_met()))
    }
}

/// One attempt at a [`Problem`].
pub struct Search<'a> {
    /// The problem.
    pub problem: &'a Problem<'a>,
    objective: &'a mut dyn Objective,
    runs_left: usize,
    low: bool,
    readings: Vec<Option<Operands>>,
    /// The input that has come nearest, and its distance.
    nearest: Option<(I256, Vec<u8>)>,
    /// The fields of the latest layout.
    pub(crate) moved: Vec<Field>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(problem: &'a Problem<'a>, objective: &'a mut dyn Objective) -> Search<'a> {
        Search {
            problem,
            objective,
            runs_left: problem.budget,
            low: false,
            readings: Vec::new(),
            nearest: None,
            moved: Vec::new(),
        }
    }

    /// The problem's input, with `fields` as the parts to move.
    pub(crate) fn layout(&mut self, fields: Vec<Field>) -> Layout<'a> {
        self.moved.clone_from(&fields);
        Layout::new(self.problem.input, fields)
    }

    pub(crate) fn aim_low(&mut self, low: bool) {
        self.low = low;
    }

    /// The input that came nearest, if it closed at least a thirty-second of the gap.
    pub(crate) fn into_progress(mut self) -> Option<Vec<u8>> {
        self.aim_low(false);
        let before = self.start().target()?.distance();
        self.nearest.filter(|(distance, _)| *distance < before - before / 32).map(|(_, input)| input)
    }

    /// The predicate.
    pub fn target(&self) -> &'a Condition<'a> {
        &self.problem.conditions[self.target_index()]
    }

    pub(crate) fn target_index(&self) -> usize {
        self.problem.conditions.len() - 1
    }

    /// The predicate's gap for any operands.
    pub(crate) fn target_gap(&self, operands: &Operands) -> Option<Gap> {
        self.target().gap(operands, self.low)
    }

    fn interpret(&self, operands: &[Option<Operands>]) -> Reading {
        let gaps = self.problem.conditions.iter().zip(operands);
        let gaps = gaps.map(|(condition, operands)| condition.gap(operands.as_ref()?, self.low)).collect();
        Reading { gaps, operands: operands[operands.len() - 1] }
    }

    /// What the problem's own input gives. This costs no run.
    pub(crate) fn start(&self) -> Reading {
        self.interpret(
            &self.problem.conditions.iter().map(|condition| Some(condition.operands)).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn runs_left(&self) -> usize {
        self.runs_left
    }

    /// How many inputs it pays to run at once.
    pub(crate) fn batch_size(&self) -> usize {
        self.objective.batch_size()
    }

    /// Runs one input.
    pub(crate) fn read(&mut self, input: Vec<u8>) -> Result<Reading, Halt> {
        self.read_all([input])?.pop().ok_or(Halt::Spent)
    }

    /// Runs inputs that do not depend on each other's readings.
    pub(crate) fn read_all(
        &mut self,
        inputs: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<Vec<Reading>, Halt> {
        let (mut inputs, mut all) = (inputs.into_iter().peekable(), Vec::new());
        while inputs.peek().is_some() {
            let mut batch: Vec<_> =
                inputs.by_ref().take(self.objective.batch_size().min(self.runs_left)).collect();
            batch.iter_mut().for_each(|input| {
                input.resize(input.len().min(self.problem.max_len).max(self.problem.min_len), 0)
            });
            self.runs_left -= batch.len();
            self.readings.clear();
            if batch.is_empty() || !self.objective.read(&batch, &mut self.readings) {
                return Err(Halt::Spent);
            }
            for (input, operands) in
                batch.into_iter().zip(self.readings.chunks(self.problem.conditions.len()))
            {
                let reading = self.interpret(operands);
                if reading.target().is_some_and(Gap::is_met) {
                    return Err(Halt::Solved(input));
                }
                let distance = reading.target().map(Gap::distance).filter(|_| !self.low);
                if let Some(distance) = distance
                    .filter(|distance| self.nearest.as_ref().is_none_or(|(least, _)| distance < least))
                {
                    self.nearest = Some((distance, input));
                }
                all.push(reading);
            }
        }
        Ok(all)
    }
}
