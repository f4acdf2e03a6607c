//! Handing the seeds, the suspects and each new input of a search to the [`Judge`], and acting on its rulings.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use brink_campaign::{Campaign, Finding, FlakyCause, Input};
use brink_protocol::shared::MAX_INPUT;
use brink_protocol::{Kind, strictness};
use brink_triage::inputs;
use parking_lot::Mutex;

use crate::failure::Artifact;
use crate::judge::{Case, Judge, Ruling};
use crate::{Console, corpus};

const TICK: Duration = Duration::from_millis(20);
/// New inputs are judged once a second, or more rarely if that would take over a tenth of a core.
const PUBLISHING_INTERVAL: Duration = Duration::from_secs(1);
const REST_PER_JUDGING: u32 = 10;
/// Each stuck input takes a whole timeout to judge, so only the latest few wait for that.
const MOST_STUCK: usize = 4;
/// libFuzzer's own search at the end starts from this many inputs, and makes one run for so many of the campaign's.
const MOST_CLOSING_INPUTS: usize = 256;
const RUNS_PER_CLOSING_RUN: u64 = 10;

pub(crate) struct Referee<'a> {
    judge: Judge<'a>,
    console: Console<'a>,
    /// Ends the campaign.
    pub(crate) stop: AtomicBool,
    /// The campaign has ended.
    pub(crate) is_over: AtomicBool,
    /// The campaign has stored a finding since the last look at them.
    pub(crate) has_news: AtomicBool,
    /// The status of the failure that has ended the search.
    pub(crate) status: OnceLock<u8>,
    /// How many inputs have joined the first corpus.
    pub(crate) added: AtomicUsize,
    stuck: Mutex<VecDeque<Vec<u8>>>,
    /// The names of the inputs that have been suspects. They stay out of the corpus.
    suspects: Mutex<HashSet<String>>,
    /// The errors of UBSan's that have been shown, and have failed nothing.
    shown: Mutex<HashSet<String>>,
}

impl<'a> Referee<'a> {
    pub(crate) fn new(judge: Judge<'a>, console: Console<'a>) -> Referee<'a> {
        Referee {
            judge,
            console,
            stop: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            has_news: AtomicBool::new(false),
            status: OnceLock::new(),
            added: AtomicUsize::new(0),
            stuck: Mutex::default(),
            suspects: Mutex::default(),
            shown: Mutex::default(),
        }
    }

    /// Ends the campaign if the user has asked for that. Gives whether nothing more is to be judged.
    pub(crate) fn is_done(&self) -> bool {
        let has_stop_file = self
            .judge
            .flags
            .path("stop_file")
            .is_some_and(|path| path.metadata().is_ok_and(|it| it.len() > 0));
        let is_done = self.console.interrupt.load(Relaxed) || self.status.get().is_some();
        self.stop.fetch_or(is_done || has_stop_file || self.console.finish.load(Relaxed), Relaxed);
        is_done
    }

    /// `bytes` as the harness has got them in the search.
    fn as_given(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if self.judge.flags.number("only_ascii") != 0 {
            strictness::to_ascii(&mut bytes);
        }
        bytes
    }

    /// Shows and saves the failure of `ruling`, which ends the search unless the flags ignore it.
    fn fail(&self, ruling: &Ruling) -> Result<()> {
        let flags = self.judge.flags;
        let is_ignored = ruling.culprit().is_some_and(|culprit| Artifact::is_ignored(&culprit.kind, flags));
        if is_ignored || self.status.set(ruling.status).is_ok() {
            let saved = ruling.artifacts.iter().map(|it| it.save(flags)).collect::<Result<Vec<_>>>();
            (self.console.tell)(ruling.log.trim_end());
            saved?.iter().for_each(|line| (self.console.tell)(line));
        }
        Ok(())
    }

    /// Shows what a `ruling` with no failure has to say: UBSan's errors that are not fatal, and slow inputs.
    fn pass(&self, ruling: &Ruling) -> Result<()> {
        let errors =
            ruling.log.lines().filter_map(|line| Some((line, line.split_once(": runtime error: ")?.0)));
        for (line, _) in errors.filter(|(_, place)| self.shown.lock().insert((*place).into())) {
            (self.console.tell)(line);
        }
        ruling
            .artifacts
            .iter()
            .try_for_each(|slow| slow.save(self.judge.flags).map(|line| (self.console.tell)(&line)))
    }

    /// Has libFuzzer check its flags and run the seeds. Under `-fork` it goes on after a seed that fails, so the search
    /// is left to find those.
    pub(crate) fn judge_seeds(&self) -> Result<()> {
        let case = if self.judge.flags.positive("fork").is_some() { Case::Inputs(&[]) } else { Case::Seeds };
        let Some(ruling) = self.judge.rule(case, &|| self.is_done())? else { return Ok(()) };
        match (ruling.status, &ruling.refusal) {
            (0, _) => {
                let is_total = |line: &&str| line.starts_with("Done ") || line.contains("\tDONE ");
                let lines =
                    ruling.log.lines().filter(|line| !is_total(line) && !line.contains(": runtime error: "));
                (self.console.tell)(&Vec::from_iter(lines).join("\n"));
                self.pass(&ruling)
            }
            // The search tells whether the refusal is to blame.
            (_, Some(_)) if ruling.culprit().is_some() => Ok(()),
            _ => self.fail(&ruling),
        }
    }

    /// Has `case` judged. Gives whether libFuzzer has passed it.
    fn passes(&self, case: Case<'_>, must_stop: &dyn Fn() -> bool) -> Result<bool> {
        match self.judge.rule(case, must_stop)? {
            Some(ruling) if ruling.status == 0 => self.pass(&ruling).map(|()| true),
            Some(ruling) => self.fail(&ruling).map(|()| false),
            None => Ok(false),
        }
    }

    /// Has the `input` of a crash, a leak or a fatal error judged.
    fn judge_finding(&self, finding: &Finding, input: Vec<u8>) -> Result<()> {
        let must_stop = &|| self.is_done();
        if !self.passes(Case::Inputs(std::slice::from_ref(&input)), must_stop)? {
            return Ok(());
        }
        // The fork server kills a run that passes the limit on resident memory.
        let lingers = finding.signal.as_deref() == Some("SIGKILL");
        let needs_others =
            finding.flaky.is_some_and(|flaky| flaky.cause != FlakyCause::NoTime) && !finding.caught;
        if !(lingers || needs_others)
            || !self.passes(Case::Provoking { input: &input, lingers }, must_stop)?
        {
            return Ok(());
        }
        if lingers || finding.kind != Kind::Crash {
            return Ok(());
        }
        let log = "ERROR: libFuzzer: deadly signal\nNOTE: the harness has crashed in Brink's search, and does not crash on this \
                   input alone.\nSUMMARY: libFuzzer: deadly signal";
        self.fail(&Ruling {
            status: self.judge.flags.number("error_exitcode") as u8,
            log: format!("=={}== {log}", std::process::id()),
            artifacts: vec![Artifact { kind: "crash".into(), bytes: input }],
            refusal: None,
        })
    }

    /// Has the findings of the campaign in `out` judged that may fail, unless they have been.
    fn judge_findings(&self, out: &Path) -> Result<()> {
        let campaign = Campaign::read(out)?;
        let mut all = Vec::from_iter(campaign.findings.iter().chain(&campaign.flaky));
        all.sort_by_key(|it| (it.finding.flaky.is_some(), it.finding.found_at_execs));
        for stored in all {
            let finding = &stored.finding;
            let may_fail = finding.operation.is_none() || finding.fatal || finding.signal.is_some();
            let is_refused = finding.flaky.is_some_and(|flaky| flaky.cause == FlakyCause::Refusal);
            // A longer file would take gigabytes of disk, and pass the limit on memory when a script replays it.
            let is_too_long = finding.grown_to() > Some(MAX_INPUT as u64);
            if !may_fail || finding.gone || is_refused || is_too_long || self.is_done() {
                continue;
            }
            let Some(input) = Input::read(&campaign.folder.join(&stored.input))?.real_bytes() else {
                continue;
            };
            let input = self.as_given(input.to_vec());
            if finding.kind == Kind::Hang {
                self.note_stuck(&input);
            } else if self.suspects.lock().insert(corpus::name_of(&input)) {
                self.judge_finding(finding, input)?;
            }
        }
        Ok(())
    }

    /// The inputs at `paths` as the harness has got them, without those that have been suspects.
    fn unsuspected(&self, paths: impl Iterator<Item = PathBuf>) -> Result<Vec<Vec<u8>>> {
        let mut all =
            paths.map(|path| Ok(self.as_given(Input::read(&path)?.bytes))).collect::<Result<Vec<_>>>()?;
        all.retain(|input| !self.suspects.lock().contains(&corpus::name_of(input)));
        Ok(all)
    }

    /// Adds the entries of `queue` that are not in `seen` to the first corpus, if libFuzzer passes them.
    fn publish(&self, queue: &Path, seen: &mut HashSet<PathBuf>) -> Result<()> {
        let is_found =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains(",op:"));
        let new = inputs::list(queue)?.into_iter().filter(|path| is_found(path) && seen.insert(path.clone()));
        let mut batch = self.unsuspected(new)?;
        while !batch.is_empty() {
            let Some(ruling) = self.judge.rule(Case::Inputs(&batch), &|| self.is_done())? else { break };
            if ruling.status == 0 {
                if let Some(folder) = self.judge.flags.paths.first() {
                    batch.iter().try_for_each(|input| corpus::add(folder, input))?;
                }
                self.added.fetch_add(batch.len(), Relaxed);
                return self.pass(&ruling);
            }
            let culprit = ruling.culprit().and_then(|it| batch.iter().position(|input| *input == it.bytes));
            if ruling.refusal.is_none() {
                self.suspects.lock().extend(culprit.map(|at| corpus::name_of(&batch[at])));
                self.fail(&ruling)?;
            }
            let Some(at) = culprit.filter(|_| !self.is_done()) else { break };
            batch.remove(at);
        }
        Ok(())
    }

    /// Judges the findings and the queue of the `instance` in `out` as they come, since a script may kill the harness at
    /// any time. Returns after the campaign's end.
    pub(crate) fn follow_campaign(&self, out: &Path, instance: &str) -> Result<()> {
        let (queue, mut seen, mut due) = (out.join(instance).join("queue"), HashSet::new(), Instant::now());
        while !self.is_done() {
            let is_last = self.is_over.load(Relaxed);
            if queue.is_dir() && (self.has_news.swap(false, Relaxed) || is_last) {
                self.judge_findings(out)?;
            }
            if queue.is_dir() && (Instant::now() >= due || is_last) && !self.is_done() {
                let start = Instant::now();
                self.publish(&queue, &mut seen)?;
                due = Instant::now() + PUBLISHING_INTERVAL.max(start.elapsed() * REST_PER_JUDGING);
            }
            if is_last {
                break;
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Has libFuzzer itself search briefly from the latest entries of `queue`, after a campaign of so many `runs`. That shows
    /// the leaks that need earlier runs, such as those of a cache.
    pub(crate) fn close(&self, queue: &Path, runs: u64) -> Result<()> {
        if self.is_done() || runs < RUNS_PER_CLOSING_RUN || !queue.is_dir() {
            return Ok(());
        }
        let latest = inputs::list(queue)?.into_iter().rev().take(MOST_CLOSING_INPUTS);
        let batch = self.unsuspected(latest)?;
        let ruling =
            self.judge.rule(Case::Closing(&batch, runs / RUNS_PER_CLOSING_RUN), &|| self.is_done())?;
        ruling.filter(|it| it.status != 0 && it.refusal.is_none()).map_or(Ok(()), |it| self.fail(&it))
    }

    pub(crate) fn note_stuck(&self, input: &[u8]) {
        let (input, mut stuck) = (self.as_given(input.into()), self.stuck.lock());
        if self.suspects.lock().insert(corpus::name_of(&input)) {
            stuck.push_front(input);
            stuck.truncate(MOST_STUCK);
        }
    }

    /// Judges the inputs that are stuck, apart from the others, which they would hold up. Returns when none is left and
    /// `has_ended` holds. A timeout that would be ignored is not waited for.
    pub(crate) fn follow_stuck_inputs(&self, has_ended: &dyn Fn() -> bool) -> Result<()> {
        let must_stop =
            &|| self.is_done() || has_ended() && Artifact::is_ignored("timeout", self.judge.flags);
        while !must_stop() {
            let is_last = has_ended();
            let next = self.stuck.lock().pop_back();
            match next {
                Some(input) => _ = self.passes(Case::Inputs(&[input]), must_stop)?,
                None if is_last => break,
                None => std::thread::sleep(TICK),
            }
        }
        Ok(())
    }
}
