//! Building, searching and judging one case.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brink_campaign::{Campaign, Finding, Input, Limits, Operation, Setup};
use brink_fuzzer::{Event, Options, SolverChoice};
use brink_protocol::Kinds;

use crate::building::{Half, Tools};
use crate::record::{CaseResult, Class, Witness};
use crate::suite::Case;
use crate::telling::{self, Build};
use crate::{Plan, flaws, ubsan, weakness};

/// A case that is given a huge size then finds no memory, and ends at once.
const LIMITS: Limits = Limits { time: Duration::from_secs(2), memory: 64 };
const LONGEST_INPUT: usize = 256;
/// A search with 32 bits makes this many runs even after its finding.
const PURSUING_RUNS: u64 = 1000;

pub(crate) fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}

/// A hash of all that the result of `case` depends on.
pub(crate) fn digest(case: &Case, plan: &Plan) -> String {
    let options =
        format!("{} {} {} {}", plan.bad_runs, plan.good_runs, plan.selection.seed, plan.solver.name());
    let options = options + if case.weakness.needs_32_bits() { " ilp32" } else { "" };
    let all: String = case.files.iter().map(|file| text_of(file)).chain([options]).collect();
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, all.as_bytes()))
}

/// The file and lines of each flawed statement. Where the bad value comes from counts only if nothing else is marked.
fn flawed_statements(case: &Case) -> Vec<(&Path, RangeInclusive<u32>)> {
    let marks = case
        .files
        .iter()
        .flat_map(|file| flaws::marks(&text_of(file)).into_iter().map(move |mark| (file, mark)));
    let (sources, sinks): (Vec<_>, Vec<_>) = marks.partition(|(_, mark)| mark.is_source);
    if sinks.is_empty() { sources } else { sinks }
        .into_iter()
        .map(|(file, mark)| (file.as_path(), mark.lines))
        .collect()
}

fn witness(finding: &Finding, input: &Path) -> Result<Witness> {
    let input = Input::read(input)?;
    let (rand, bytes) = (input.rand(), input.bytes);
    Ok(Witness {
        kind: finding.kind,
        file: Path::new(&finding.place.path).file_name().unwrap_or_default().to_string_lossy().into(),
        line: finding.place.line,
        column: finding.place.column,
        source: finding.source.clone().unwrap_or_default(),
        operands: finding.operation.iter().flat_map(|it| &it.operands).map(ToString::to_string).collect(),
        input: bytes.escape_ascii().to_string(),
        rand,
        confirmation: None,
        model: finding.model,
        block: finding
            .flow
            .iter()
            .flat_map(|flow| &flow.sinks)
            .find_map(|sink| Some(sink.overrun?.size))
            .filter(|_| finding.model.is_some()),
    })
}

struct Trial<'a> {
    case: &'a Case,
    plan: &'a Plan,
    tools: &'a Tools,
    folder: &'a Path,
}

impl Trial<'_> {
    fn setup(&self, half: Half) -> Setup {
        let kinds = Kinds::from_iter(self.case.weakness.kinds.iter().copied());
        let text: String = self.case.files.iter().map(|file| text_of(file)).collect();
        let command = vec![self.folder.join(half.name()).into()];
        Setup::new(command, kinds.into(), LIMITS, weakness::feed(self.case, &text))
    }

    fn campaign_folder(&self, half: Half) -> PathBuf {
        self.folder.join(format!("{}-out", half.name()))
    }

    /// Fuzzes one half for `runs`, or until a finding `suffices`. Gives the runs made, and the findings of the CWE's
    /// kinds with the paths of their inputs.
    fn search(
        &self,
        half: Half,
        runs: u64,
        suffices: impl Fn(&Finding) -> bool + Sync,
    ) -> Result<(u64, Vec<(Finding, PathBuf)>)> {
        let has_model = self.tools.has_model_for(self.case);
        let counts = |finding: &Finding| {
            self.case.weakness.kinds.contains(&finding.kind) && finding.model.is_some() == has_model
        };
        let options = Options {
            execs: Some(runs),
            seed: self.plan.selection.seed,
            max_len: LONGEST_INPUT,
            largest: Some(0),
            solver: SolverChoice::BuiltIn(self.plan.solver),
            ..Options::new(self.setup(half), self.campaign_folder(half))
        };
        let is_done = AtomicBool::new(false);
        let progress = brink_fuzzer::fuzz(&options, &is_done, &|event| {
            is_done.fetch_or(
                matches!(event, Event::Found(finding) if counts(finding) && suffices(finding)),
                Relaxed,
            );
        })?;
        let findings =
            Campaign::read(&options.out)?.findings.into_iter().filter(|stored| counts(&stored.finding));
        Ok((
            progress.stats.execs,
            findings.map(|stored| (stored.finding, options.out.join(stored.input))).collect(),
        ))
    }

    /// The queue of the good build's campaign. It has the inputs that the fix's check turns away.
    fn good_queue(&self) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(self.campaign_folder(Half::Good).join("default/queue"))?;
        let mut queue =
            Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()));
        queue.sort();
        Ok(queue)
    }

    /// Records `flaw`, with a witness that the good build passes if one can be found. `input` is its first witness.
    fn record_flaw(&self, record: &mut CaseResult, flaw: &Finding, input: &Path) -> Result<()> {
        (record.class, record.bad_runs, record.finding) =
            (Class::Found, flaw.found_at_execs, Some(witness(flaw, input)?));
        let mut good = Build::start(&self.setup(Half::Good))?;
        if good.shows(flaw, input)?.is_none() {
            return Ok(());
        }
        let mut bad = Build::start(&self.setup(Half::Bad))?;
        match telling::first_telling([&mut bad, &mut good], flaw, self.good_queue()?)? {
            Some((fault, input)) => {
                let operation = fault.firing.map(|firing| Operation::new(&firing.site, &firing.operands));
                record.finding = Some(witness(&Finding { operation, ..flaw.clone() }, &input)?);
            }
            None => record.also_in_good = true,
        }
        Ok(())
    }

    fn search_bad(&self, record: &mut CaseResult) -> Result<()> {
        let flawed = flawed_statements(self.case);
        let is_flaw = |finding: &Finding| {
            let name = Path::new(&finding.place.path).file_name();
            flawed.iter().any(|(file, lines)| file.file_name() == name && lines.contains(&finding.place.line))
        };
        // The first witness of a wrapped size seldom has a block that is small enough to be overrun.
        if self.tools.has_model_for(self.case) {
            let (_, findings) = self.search(Half::Bad, self.plan.bad_runs.min(PURSUING_RUNS), |_| false)?;
            if let Some((finding, input)) = findings.iter().find(|(finding, _)| is_flaw(finding)) {
                return self.record_flaw(record, finding, input);
            }
        }
        let (runs, findings) = self.search(Half::Bad, self.plan.bad_runs, is_flaw)?;
        if let Some((finding, input)) = findings.iter().find(|(finding, _)| is_flaw(finding)) {
            return self.record_flaw(record, finding, input);
        }
        let elsewhere: Vec<_> = findings.iter().map(|(finding, _)| finding.place.line.to_string()).collect();
        let (class, note) = match weakness::impossibility(self.case)
            .filter(|_| !self.tools.has_model_for(self.case))
        {
            Some(argument) => (Class::CannotOccur, argument.into()),
            None if flawed.is_empty() => (Class::Missed, "no FLAW comment marks a statement".into()),
            None if elsewhere.is_empty() => (Class::Missed, format!("no finding of its kind in {runs} runs")),
            None => (
                Class::Missed,
                format!("found only on unmarked lines ({}) in {runs} runs", elsewhere.join(", ")),
            ),
        };
        (record.class, record.bad_runs, record.note) = (class, runs, Some(note));
        Ok(())
    }

    fn search_good(&self, record: &mut CaseResult) -> Result<()> {
        let (runs, findings) = self.search(Half::Good, self.plan.good_runs, |_| false)?;
        record.good_runs = runs;
        let checker = self.folder.join("good-ubsan");
        let can_check = !findings.is_empty()
            && self.tools.ubsan.build(self.case, self.tools.has_model_for(self.case), &checker)?.is_none();
        for (finding, input) in findings {
            let confirmation =
                can_check.then(|| ubsan::confirmation(&checker, &finding, &input)).transpose()?.flatten();
            record.good_findings.push(Witness { confirmation, ..witness(&finding, &input)? });
        }
        Ok(())
    }

    fn run(&self, record: &mut CaseResult) -> Result<()> {
        for half in [Half::Bad, Half::Good] {
            if let Some(complaint) = self.tools.build(self.case, half, &self.folder.join(half.name()))? {
                record.note = Some(format!("the {} build failed:\n{complaint}", half.name()));
                return Ok(());
            }
        }
        // A program that cannot be started has not been built well.
        if let Err(error) = self.search_good(record).and_then(|()| self.search_bad(record)) {
            (record.class, record.note) = (Class::BuildFailed, Some(format!("{error:#}")));
        }
        Ok(())
    }
}

/// Scores `case`. Its programs and campaigns stay in the folder `kept`, if there is one.
pub(crate) fn score(case: &Case, plan: &Plan, tools: &Tools, kept: Option<PathBuf>) -> Result<CaseResult> {
    let (started, folder) =
        (Instant::now(), kept.clone().unwrap_or_else(|| tools.scratch.path().join(&case.name)));
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make {}; free some space", folder.display()))?;
    let mut record = CaseResult {
        name: case.name.clone(),
        cwe: case.weakness.number,
        subset: case.subset.clone(),
        family: case.family.clone(),
        flow: case.flow,
        language: if case.is_cxx() { "c++" } else { "c" }.into(),
        class: Class::BuildFailed,
        note: None,
        finding: None,
        also_in_good: false,
        bad_runs: 0,
        good_runs: 0,
        good_findings: Vec::new(),
        seconds: 0.0,
        digest: digest(case, plan),
    };
    Trial { case, plan, tools, folder: &std::path::absolute(&folder)? }.run(&mut record)?;
    if kept.is_none() {
        fs::remove_dir_all(&folder).ok();
    }
    record.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    Ok(record)
}
