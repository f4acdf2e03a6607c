//! How each instance of a campaign is doing, seen from outside. Nothing here takes a lock or writes a file.

mod afl;
mod life;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::files::{self, FINDINGS, INPUT, QUEUE, STAGING};
use crate::{Stats, project};

use life::Locks;

/// An instance that seems to be open is watched for a sign of life this many times.
const LOOKS: u32 = 15;
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// An instance that last wrote longer ago is not worth watching, even if its machine's clock is behind.
const LONG_DEAD: Duration = Duration::from_secs(3600);
/// How long a shared file system may hide another machine's writes.
const CACHE_LIFE: Duration = Duration::from_secs(90);

/// The program that fills an instance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fuzzer {
    /// This one.
    Brink,
    /// AFL++, or another that writes its `fuzzer_stats`.
    Afl,
}

/// What is told of an instance, and of all together.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    /// Time spent.
    pub seconds: f64,
    /// Runs made.
    pub execs: u64,
    /// Runs per second just now; 0 once stopped.
    pub speed: f64,
    /// Edges covered.
    pub edges: u64,
    /// Inputs in the queue.
    pub corpus: u64,
    /// Findings; for AFL++, saved crashes and hangs.
    pub findings: u64,
    /// When the queue last grew, in seconds since 1970.
    pub last_input_at: Option<u64>,
    /// When the latest finding was made, likewise.
    pub last_finding_at: Option<u64>,
}

/// One instance.
#[derive(Clone, Debug, Serialize)]
pub struct InstanceStatus {
    /// The instance's folder's name.
    pub name: String,
    /// Whose it is.
    pub fuzzer: Fuzzer,
    /// Whether a fuzzer is at work in it.
    pub running: bool,
    /// How far it has come.
    #[serde(flatten)]
    pub figures: Figures,
}

/// All the instances in one folder.
#[derive(Clone, Debug)]
pub struct Status {
    /// The instances, by name.
    pub instances: Vec<InstanceStatus>,
    /// Sums, but the greatest of times and edges. Edges and findings are Brink's alone, and a finding counts once.
    pub total: Figures,
}

/// `time` in seconds since 1970.
pub fn unix_time(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// A Brink instance under observation.
struct Watched {
    folder: PathBuf,
    first: Stats,
    last: Stats,
}

impl Watched {
    /// How long ago it last wrote, if it has not been closed in good order: the staging folder is there only
    /// while an instance is open, and every file passes through it.
    fn silence(&self) -> Option<Duration> {
        life::modified(&self.folder.join(STAGING)).map(life::age)
    }

    fn has_moved(&self) -> bool {
        self.last.seconds > self.first.seconds
    }

    /// Looks again if that may tell more, and gives whether yet another look may.
    fn look(&mut self) -> Result<bool> {
        if self.has_moved() || self.silence().is_none_or(|silence| silence > LONG_DEAD) {
            return Ok(false);
        }
        self.last = files::read_json::<crate::Stats>(&self.folder.join(files::STATS))
            .map(Option::unwrap_or_default)?;
        Ok(!self.has_moved())
    }

    /// The instance's status. Its findings are added to `ids`.
    fn status(&self, locks: &Locks, ids: &mut HashSet<String>) -> Result<InstanceStatus> {
        let Watched { folder, first, last } = self;
        let is_alive = |silence| self.has_moved() || silence < CACHE_LIFE && life::is_shared(folder);
        let running = locks.hold(folder) || self.silence().is_some_and(is_alive);
        let speed = match (running, self.has_moved()) {
            (true, true) => last.execs.saturating_sub(first.execs) as f64 / (last.seconds - first.seconds),
            (true, false) if life::is_shared(folder) => last.execs as f64 / last.seconds.max(1.0),
            _ => 0.0,
        };
        let findings = files::entries(&folder.join(FINDINGS))?;
        ids.extend(findings.iter().map(|finding| name_of(finding)));
        let found = findings.iter().filter_map(|finding| life::modified(&finding.join(INPUT)));
        let figures = Figures {
            seconds: last.seconds,
            execs: last.execs,
            speed: speed.round(),
            edges: last.edges,
            corpus: last.corpus,
            findings: findings.len() as u64,
            last_input_at: life::modified(&folder.join(QUEUE)).filter(|_| last.corpus > 0).map(unix_time),
            last_finding_at: found.max().map(unix_time),
        };
        Ok(InstanceStatus { name: name_of(folder), fuzzer: Fuzzer::Brink, running, figures })
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into()
}

impl Status {
    /// Reads the instances in `out`, which may also be the folder of a single one.
    ///
    /// A running instance is watched until it next saves its totals, which tells its speed, and that it lives
    /// whatever its machine's clock says. So this takes about a second, and three if one was killed lately.
    pub fn read(out: &Path) -> Result<Status> {
        let remedy = "name the folder that `brink fuzz` was given with -o";
        ensure!(out.is_dir(), "{} is not a folder; {remedy}", out.display());
        let (locks, mut watched, mut instances) = (Locks::read(), Vec::new(), Vec::new());
        for folder in files::entries(out)?.into_iter().chain([out.to_owned()]) {
            if files::is_instance(&folder)? {
                let first = files::read_json::<crate::Stats>(&folder.join(files::STATS))
                    .map(Option::unwrap_or_default)?;
                watched.push(Watched { folder, last: first.clone(), first });
            } else {
                instances.extend(afl::status(&folder, &locks));
            }
        }
        ensure!(
            watched.len() + instances.len() > 0,
            "{} holds no campaign; {remedy}, or wait for its first instance to start",
            out.display()
        );

        for _ in 0..LOOKS {
            if !watched.iter_mut().try_fold(false, |any, instance| anyhow::Ok(instance.look()? | any))? {
                break;
            }
            std::thread::sleep(PAUSE_BETWEEN_LOOKS);
        }
        let (locks, mut ids) = (Locks::read(), HashSet::new());
        for instance in &watched {
            instances.push(instance.status(&locks, &mut ids)?);
        }
        instances.sort_by(|a, b| a.name.cmp(&b.name));

        let mut total = Figures { findings: ids.len() as u64, ..Figures::default() };
        for InstanceStatus { fuzzer, figures, .. } in &instances {
            total.seconds = total.seconds.max(figures.seconds);
            total.execs = total.execs.saturating_add(figures.execs);
            total.speed += figures.speed;
            total.corpus = total.corpus.saturating_add(figures.corpus);
            total.last_input_at = total.last_input_at.max(figures.last_input_at);
            if *fuzzer == Fuzzer::Brink {
                total.last_finding_at = total.last_finding_at.max(figures.last_finding_at);
            }
        }
        let own = instances.iter().filter(|instance| instance.fuzzer == Fuzzer::Brink);
        total.edges = project::edges_of(out, own.map(|instance| (&*instance.name, instance.figures.edges)));
        total.seconds = total.seconds.max(project::seconds_in(out));
        Ok(Status { instances, total })
    }

    /// The number of instances that are running.
    pub fn running(&self) -> usize {
        self.instances.iter().filter(|instance| instance.running).count()
    }

    /// The form for programs. Adding a member does not raise its `format`.
    pub fn to_json(&self) -> String {
        let Status { instances, total } = self;
        let json = serde_json::json!({ "format": 1, "running": self.running(), "instances": instances, "total": total });
        format!("{json:#}")
    }
}
