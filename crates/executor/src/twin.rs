//! Running the twin: under a colouring, or to follow wrong values.

use std::sync::Arc;

use anyhow::{Result, ensure};
use brink_accuracy::{Judge, Judgement};
use brink_protocol::follow::FollowOptions;
use brink_protocol::shared::{Execution, Followed, MAX_INPUT, MAX_RECORDS, Record};
use brink_protocol::tape::{Entry, INPUT_TAG, LONGEST_TAPE};

use crate::command::Purpose;
use crate::interface::{Cancel, Follow};
use crate::observation::{Ending, FollowedRun};
use crate::program::GuardId;
use crate::replay::AccessWatch;
use crate::server::Server;
use crate::target::Target;
use crate::trace::{Labelling, Tracer};
use crate::unpacking::Unpacked;

/// The twin records this many tainted executions of a site in one context before it starts to sample.
const DENSE_RECORDS: u32 = 24;

/// One fork server of the twin.
pub struct Twin {
    server: Server,
    unpacked: Arc<Unpacked>,
    /// How many images were unpacked when the server started.
    images: usize,
    lost_records: usize,
    /// Made when first needed.
    judge: Option<Judge>,
    wishes: Wishes,
}

/// What the next run is to record. The shared memory is told before each run, since the last may have written over it.
#[derive(Default)]
struct Wishes {
    dense_records: u32,
    records_errors: bool,
    followed: Vec<Followed>,
    tape_len: u32,
}

fn followed(GuardId { site, kind }: GuardId) -> Followed {
    Followed { site, kind: kind as u8, label: 0, uses: None }
}

impl Twin {
    /// Starts the twin of `target`, whose fast program must have been started before.
    pub fn start(target: Arc<Target>) -> Result<Twin> {
        let unpacked = Unpacked::of(&target.twins)?;
        let images = unpacked.update(&target.images())?;
        let server = Server::new(target, Purpose::Twin(unpacked.folder.path().into()))?;
        let wishes = Wishes { dense_records: DENSE_RECORDS, ..Wishes::default() };
        Ok(Twin { server, unpacked, images, lost_records: 0, judge: None, wishes })
    }

    fn run_following(&mut self, input: &[u8], followed: &[Followed], horizon: u8) -> Result<FollowedRun> {
        self.wishes.followed = followed.into();
        let ending = self.run(input, Labelling { colours: &vec![0; input.len()], length: 0, horizon });
        self.wishes.followed.clear();
        let (ending, met_horizon) = (ending?, self.server.memory.control.met_horizon.get() != 0);
        let is_cut_short = met_horizon
            || self.server.lost_records() != 0
            || !matches!(ending, Ending::Finished | Ending::Signalled(_));
        let has_crashed = matches!(ending, Ending::Signalled(_));
        Ok(FollowedRun { records: self.server.records().collect(), is_cut_short, has_crashed })
    }

    /// Makes sure that later runs record `executions` whenever they are tainted, however few bytes have a label.
    pub fn record_also(&mut self, executions: impl Iterator<Item = Execution>) {
        let latest = executions.map(|execution| execution.occurrence).max().unwrap_or(0);
        self.wishes.dense_records = latest.saturating_add(1);
    }

    fn run(&mut self, input: &[u8], labelling: Labelling<'_>) -> Result<Ending> {
        ensure!(
            input.len() <= MAX_INPUT,
            "an input is over the limit of {MAX_INPUT} bytes with all its parts; use a smaller one"
        );
        let images = self.unpacked.update(&self.server.target.images())?;
        if !self.server.memory.is_intact() {
            self.server.renew()?;
        }
        if std::mem::replace(&mut self.images, images) != images {
            self.server.start()?;
        }
        let (memory, wishes) = (&mut self.server.memory, &self.wishes);
        let slots = memory.followed.iter().zip(&wishes.followed);
        memory.control.followed_len.set(slots.map(|(slot, &followed)| slot.set(followed)).count() as u32);
        memory.control.dense_records.set(wishes.dense_records);
        memory.control.records_errors.set(wishes.records_errors.into());
        memory.control.tape_len.set(wishes.tape_len);
        memory.control.met_horizon.set(0);
        memory.colours.get_mut(labelling.colours.len()).copy_from_slice(labelling.colours);
        memory.control.length_label.set(labelling.length);
        memory.control.horizon.set(labelling.horizon);
        self.server.load(&[input])?;
        self.server.settings.paint(labelling.colours, &mut self.server.memory);
        self.server.run(0)
    }
}

impl Tracer for Twin {
    /// A twin that crashes or times out gives what it had recorded.
    fn trace(&mut self, input: &[u8], labelling: Labelling<'_>, each: &mut dyn FnMut(Record)) -> Result<()> {
        self.run(input, labelling)?;
        self.lost_records += self.server.lost_records();
        self.server.records().for_each(each);
        Ok(())
    }
}

impl Follow for Twin {
    fn record_errors(&mut self, on: bool) {
        self.wishes.records_errors = on;
    }

    fn outlast_search(&mut self, outlasts: bool) {
        self.server.ends_with = if outlasts { Cancel::All } else { Cancel::Search };
    }

    fn follow(&mut self, input: &[u8], guard: GuardId, is_control: bool, horizon: u8) -> Result<FollowedRun> {
        let uses =
            Some(FollowOptions { idiom: self.server.target.program().site(guard.site).idiom, is_control });
        self.run_following(input, &[Followed { uses, ..followed(guard) }], horizon)
    }

    fn causes(&mut self, input: &[u8], guards: &[GuardId], horizon: u8) -> Result<FollowedRun> {
        let labelled =
            guards.iter().zip(0..8).map(|(&guard, bit)| Followed { label: 1 << bit, ..followed(guard) });
        self.run_following(input, &Vec::from_iter(labelled), horizon)
    }

    fn judge_accuracy(&mut self, input: &[u8]) -> Result<Judgement> {
        self.wishes.tape_len =
            if self.server.target.large.is_some() { MAX_RECORDS as u32 } else { LONGEST_TAPE };
        let ran = self
            .run(input, Labelling { colours: &vec![INPUT_TAG; input.len()], length: 0, horizon: u8::MAX });
        self.wishes.tape_len = 0;
        ran?;
        let (tape, target) =
            (Vec::from_iter(self.server.records().filter_map(|it| Entry::unpack(&it))), &self.server.target);
        let program = target.program();
        let callee = |site| program.site(site).callee.as_deref();
        Ok(self.judge.get_or_insert_default().judge(&tape, callee, target.setup.accuracy_threshold()))
    }

    fn has_read_input(&self) -> bool {
        self.server.memory.control.input_reads.get() != 0
    }

    fn explain_no_taint(&mut self, input: &[u8], fast: Ending) -> Result<String> {
        self.server.load(&[input])?;
        let mut access = AccessWatch::new();
        access.start(&self.server.input.path, &self.server.input.file);
        let ending = self.server.run(0)?;
        let is_read = access.has_seen_read(&self.server.input.file);
        Ok(match ending {
            _ if is_read => "the program reads its input in code that Brink did not build and has no model of, so there is no taint and no solver. Build that library or helper with brink-cc too".into(),
            Ending::Signalled(_) | Ending::TimedOut if ending == fast => "the program crashes or hangs before it reads its input. Check that it runs by hand, with these arguments".into(),
            Ending::Signalled(signal) => format!("the taint twin dies of signal {signal} before it reads its input, so there is no taint and no solver. The program may depend on uninitialised memory, or on the layout of its memory"),
            Ending::TimedOut => "the taint twin meets the time limit before it reads its input, so there is no taint and no solver. Raise -t".into(),
            _ => self.server.target.unread_input_warning().into(),
        })
    }

    fn take_lost_records(&mut self) -> usize {
        std::mem::take(&mut self.lost_records)
    }
}
