//! The tainted sites of one run, and the input offsets behind each.

use anyhow::Result;
use brink_protocol::shared::{Execution, Record};
use brink_protocol::{Parse, Word};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashMap;

use crate::colouring::{self, Suspects};
use crate::offsets::Offsets;

/// In the first run this label stands for the input's length.
const LENGTH_LABEL: u8 = 0x80;

/// Stopping the twin earlier than this [`Record::age`] saves next to nothing.
const LEAST_HORIZON: u8 = 15;

/// How the twin is to label its input.
#[derive(Clone, Copy)]
pub struct Labelling<'a> {
    /// The label of each byte.
    pub colours: &'a [u8],
    /// The label for values that tell the input's length, or 0.
    pub length: u8,
    /// No record older than this [`Record::age`] is needed.
    pub horizon: u8,
}

/// Something that runs a program with labelled input: the [`Twin`](crate::Twin), or a test's stand-in.
pub trait Tracer {
    /// Runs on `input`, and calls `each` with every record in order.
    fn trace(&mut self, input: &[u8], labelling: Labelling<'_>, each: &mut dyn FnMut(Record)) -> Result<()>;
}

/// An execution that has no label, and the offsets that probing has found to move it.
#[derive(Clone, Debug, PartialEq)]
pub struct Probed {
    /// The execution.
    pub record: Record,
    /// The last execution before it that is known to have a label.
    pub after: Option<Execution>,
    /// The offsets for the left and right operands.
    pub offsets: [Vec<u32>; 2],
}

/// The records of a run. Their offsets start as wide supersets, and each further run narrows them.
pub struct Trace {
    input: Vec<u8>,
    records: Vec<Record>,
    words: Vec<(Execution, Word)>,
    options: Vec<Word>,
    variables: Vec<Word>,
    index: FxHashMap<Execution, u32>,
    /// For each operand of each record, an index into `suspects`.
    members: Vec<[u32; 2]>,
    suspects: Vec<Suspects>,
    colourings: Vec<Vec<u8>>,
    rng: Xoshiro256PlusPlus,
}

impl Trace {
    /// Makes the first run on `input`.
    pub fn record(tracer: &mut dyn Tracer, input: &[u8]) -> Result<Trace> {
        let colours: Vec<u8> = (0..input.len()).map(|at| 1 << (at / input.len().div_ceil(7))).collect();
        let (mut records, mut words, mut options, mut variables) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        tracer.trace(
            input,
            Labelling { colours: &colours, length: LENGTH_LABEL, horizon: u8::MAX },
            &mut |record| match record.kind {
                Record::WORD => words.push((record.at, Word::unpack(&record.operands))),
                Record::OPTION => options.push(Word::unpack(&record.operands)),
                Record::VARIABLE => variables.push(Word::unpack(&record.operands)),
                _ => records.push(record),
            },
        )?;
        let labels =
            records.iter().map(|record| Some(record.labels.map(|label| label & !LENGTH_LABEL))).collect();
        let mut trace = Trace {
            input: input.to_vec(),
            index: records.iter().zip(0..).map(|(record, index)| (record.at, index)).collect(),
            members: vec![[0; 2]; records.len()],
            records,
            words,
            options,
            variables,
            suspects: vec![Suspects::all(input.len())],
            colourings: Vec::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        };
        trace.learn(colours, labels);
        Ok(trace)
    }

    /// Adds the executions that are `probed`, each in its place.
    pub fn insert(&mut self, probed: &[Probed]) {
        let mut all =
            Vec::from_iter((1..).zip(self.records.iter().copied().zip(self.members.iter().copied())));
        for Probed { record, after, offsets } in
            probed.iter().filter(|it| !self.index.contains_key(&it.record.at))
        {
            let (first, place) =
                (self.suspects.len() as u32, after.and_then(|at| self.index.get(&at)).map_or(0, |at| at + 1));
            // The fast program tells nothing of the library's attempts to read text, which may feed the execution.
            let place = place
                + self.records[place as usize..].iter().take_while(|it| it.at.site == Parse::SITE).count()
                    as u32;
            self.suspects.extend(offsets.clone().map(Suspects::exactly));
            let labels = offsets.each_ref().map(|offsets| u8::from(!offsets.is_empty()));
            all.push((place, (Record { labels, ..*record }, [first, first + 1])));
        }
        all.sort_by_key(|&(place, _)| place);
        (self.records, self.members) = all.into_iter().map(|(_, entry)| entry).unzip();
        self.index = self.records.iter().zip(0..).map(|(record, index)| (record.at, index)).collect();
    }

    /// Makes one more run, with colours chosen for the record at `focus` first, and for all others second.
    pub fn refine(&mut self, tracer: &mut dyn Tracer, focus: Option<usize>) -> Result<()> {
        let focused = focus
            .into_iter()
            .flat_map(|index| self.members[index])
            .map(|member| &self.suspects[member as usize]);
        let mut open: Vec<_> = focused.filter(|suspects| !suspects.is_exact()).collect();
        let urgent = open.len();
        open.extend(self.suspects.iter().filter(|suspects| !suspects.is_exact()));
        let colours = colouring::plan(self.input.len(), open, urgent, &mut self.rng);
        let horizon =
            focus.map_or(u8::MAX, |index| self.records[index].age.saturating_add(1).max(LEAST_HORIZON));
        let labels = self.labels_under(tracer, &colours, horizon)?;
        self.learn(colours, labels);
        Ok(())
    }

    /// Finds the offsets without colouring, by labelling eight bytes in each run and no others.
    pub fn label_byte_by_byte(&mut self, tracer: &mut dyn Tracer) -> Result<()> {
        let mut found = vec![[Vec::new(), Vec::new()]; self.records.len()];
        for first in (0..self.input.len()).step_by(8) {
            let mut colours = vec![0; self.input.len()];
            colours[first..].iter_mut().zip(0..8).for_each(|(colour, bit)| *colour = 1 << bit);
            for (found, labels) in found.iter_mut().zip(self.labels_under(tracer, &colours, u8::MAX)?) {
                for (offsets, label) in found.iter_mut().zip(labels.unwrap_or_default()) {
                    offsets.extend((0..8).filter(|bit| label >> bit & 1 == 1).map(|bit| first as u32 + bit));
                }
            }
            self.colourings.push(Vec::new());
        }
        self.members = (0..self.records.len() as u32).map(|index| [2 * index, 2 * index + 1]).collect();
        self.suspects = found.into_iter().flatten().map(Suspects::exactly).collect();
        Ok(())
    }

    /// The labels of each record under `colours`, where it recurs with equal operands.
    fn labels_under(
        &self,
        tracer: &mut dyn Tracer,
        colours: &[u8],
        horizon: u8,
    ) -> Result<Vec<Option<[u8; 2]>>> {
        let mut labels = vec![None; self.records.len()];
        let mut next = 0;
        tracer.trace(&self.input, Labelling { colours, length: 0, horizon }, &mut |record| {
            let in_step = self.records.get(next).is_some_and(|expected| expected.at == record.at);
            if let Some(index) = if in_step { Some(next) } else { self.find(record.at) } {
                labels[index] = (self.records[index].operands == record.operands).then_some(record.labels);
                next = index + 1;
            }
        })?;
        Ok(labels)
    }

    /// Splits each set of values by the label that they got under `colours`.
    fn learn(&mut self, colours: Vec<u8>, labels: Vec<Option<[u8; 2]>>) {
        let stretches = colouring::stretches(&colours);
        self.colourings.push(colours);
        let (mut split, mut suspects) = (FxHashMap::default(), Vec::new());
        for (members, labels) in self.members.iter_mut().zip(labels) {
            for (side, member) in members.iter_mut().enumerate() {
                let before = &mut self.suspects[*member as usize];
                let label = labels.map(|labels| labels[side]).filter(|_| !before.is_exact());
                *member = *split.entry((*member, label)).or_insert_with(|| {
                    suspects.push(if before.is_exact() {
                        // An exact set is needed only once, and the empty one that it leaves behind is exact too.
                        std::mem::take(before)
                    } else {
                        before.after(label, &self.colourings, &stretches)
                    });
                    suspects.len() as u32 - 1
                });
            }
        }
        self.suspects = suspects;
    }

    /// The input.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    /// The records, in the order of execution.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The program's own strings that it has compared the input with, each at its first execution with that outcome.
    pub fn words(&self) -> &[(Execution, Word)] {
        &self.words
    }

    /// The options that the program has declared to its parser, as [`Record::OPTION`] has them.
    pub fn options(&self) -> &[Word] {
        &self.options
    }

    /// The names of the variables that the program has asked for.
    pub fn variables(&self) -> &[Word] {
        &self.variables
    }

    /// The index of the record of `execution`.
    pub fn find(&self, execution: Execution) -> Option<usize> {
        self.index.get(&execution).map(|&index| index as usize)
    }

    /// How many runs have been made.
    pub fn runs(&self) -> usize {
        self.colourings.len()
    }

    /// The offsets that may feed the left and right operands of the record at `index`. None is ever missing.
    pub fn offsets(&self, index: usize) -> [&Offsets; 2] {
        self.members[index].map(|member| &self.suspects[member as usize].candidates)
    }

    /// The offsets that may feed either operand of the record at `index`.
    pub fn all_offsets(&self, index: usize) -> Offsets {
        let [left, right] = self.offsets(index);
        left.union(right)
    }

    /// Whether each of its offsets is known to feed the record at `index`.
    pub fn is_exact(&self, index: usize) -> bool {
        self.members[index].iter().all(|&member| self.suspects[member as usize].is_exact())
    }

    /// Whether many bytes feed the record at `index`, so that more runs would narrow them only slowly.
    pub fn seems_wide(&self, index: usize) -> bool {
        let open = self.members[index]
            .map(|member| &self.suspects[member as usize])
            .into_iter()
            .filter(|suspects| !suspects.is_exact());
        open.map(Suspects::seems_wide).reduce(|a, b| a && b).unwrap_or(false)
    }

    /// Whether the input's length feeds the record at `index`.
    pub fn depends_on_length(&self, index: usize) -> bool {
        self.records[index].labels.iter().any(|label| label & LENGTH_LABEL != 0)
    }

    /// Whether the offsets of every record are exact.
    pub fn is_all_exact(&self) -> bool {
        self.suspects.iter().all(Suspects::is_exact)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// A program whose n-th site is fed by the n-th set of offsets. Its last site has unstable operands.
    struct Model(Vec<Offsets>, u128);

    impl Tracer for Model {
        fn trace(
            &mut self,
            _: &[u8],
            Labelling { colours, .. }: Labelling<'_>,
            each: &mut dyn FnMut(Record),
        ) -> Result<()> {
            self.1 += 1;
            for (offsets, site) in self.0.iter().zip(0..) {
                let unstable = site as usize + 1 == self.0.len();
                let label = offsets.iter().fold(0, |label, at| label | colours[at as usize]);
                let (at, operands) =
                    (Execution { site, ..Execution::default() }, [if unstable { self.1 } else { 0 }; 3]);
                each(Record {
                    at,
                    labels: [if unstable && self.1 > 1 { 1 } else { label }, 0],
                    operands,
                    ..Record::default()
                });
            }
            Ok(())
        }
    }

    #[test]
    fn colouring_finds_narrow_sets_exactly_and_never_loses_a_byte() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut field = |len: u32| {
            Some(rng.random_range(0..20_000 - len)).map(|at| (at..at + len).collect::<Offsets>()).unwrap()
        };
        let mut sets: Vec<Offsets> = (0..600).map(|n| field(1 << (n % 4))).collect();
        sets.extend((0..100).map(|_| field(4).union(&field(2))));
        let narrow = sets.len();
        sets.extend([field(3000), field(40), field(4)]);

        let mut model = Model(sets.clone(), 0);
        let mut trace = Trace::record(&mut model, &[0; 20_000]).unwrap();
        while trace.runs() < 32 {
            trace.refine(&mut model, None).unwrap();
        }
        for (index, truth) in sets.iter().enumerate() {
            let found = trace.offsets(index)[0];
            assert!(truth.iter().all(|at| found.contains(at)), "{found} lacks some of {truth}");
            assert!(index >= narrow || trace.is_exact(index) && found == truth, "{found} is not {truth}");
        }
        assert!(!trace.is_exact(sets.len() - 1));
    }
}
