//! Large runs, which have no limit on time or memory of the usual sort. They go one at a time on a machine, and are
//! watched so that they leave it memory.

mod room;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brink_campaign::{Limits, Recipe};
use brink_protocol::shared::{LARGE_INPUT_FD, MAX_INPUT};
use nix::fcntl::{Flock, FlockArg};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use parking_lot::Mutex;

use crate::interface::Cancel;
use crate::observation::{Ending, Shortage};
use crate::program::SiteId;
use crate::scratch::Scratch;
use crate::target::Target;

/// While this is set, each large run of this process ends at once, as [`Ending::Cancelled`].
pub static HALTS_LARGE_RUNS: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// How often a large run's memory is looked at. It can fill some tens of megabytes in that time.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_millis(10);
/// A large run may always sleep this long.
const LEAST_SLEEP: Duration = Duration::from_millis(500);
/// A large run leaves free this part of what was free before it, and at least the second number of bytes.
const RESERVE: (u64, u64) = (4, 128 << 20);
/// The holder of the lock on this file makes the machine's one large run. Any user can open it, and nothing is left behind.
const TURN_FILE: &str = "/proc/meminfo";
const FILE_NAME: &str = "brink-input";

/// The time after which the replay of a recipe for `size` bytes is given up. A search allows half as much.
pub fn longest_time(size: u64) -> Duration {
    Duration::from_secs(120) + Duration::from_nanos(size.saturating_mul(200))
}

/// What a large run is for, and may take.
#[derive(Clone, Copy)]
pub struct LargeTerms {
    /// The run is stopped after this long.
    pub time: Duration,
    /// The run is stopped once it has spent this much.
    pub fuel: u64,
    /// The site that is gauged. If it keeps rising, its range may fall short by 128 turns of a loop.
    pub gauged: Option<SiteId>,
    /// For a run of a search, the bytes of memory that it is expected to need with its input. Such a run ends with the search,
    /// and cannot allocate more than is free. A replay's allocations all succeed, since a program that has given up would seem
    /// to be fixed.
    pub expected_memory: Option<u64>,
    /// While another large run is under way on the machine, this one waits. Otherwise it is not made.
    pub waits: bool,
}

/// How an input gets to a program that opens it by a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    /// As any input does, or by a link if it is too long for that.
    Usual,
    /// By a symbolic link to a file in memory, which has no name and so is never left behind.
    Link,
    /// As an ordinary file, for a program that refuses that link.
    File,
}

/// An input that is too long for the shared memory, as a file in memory.
pub(crate) struct LargeInput {
    pub(crate) file: File,
    /// The folder that has it, if it is an ordinary file.
    folder: Option<Scratch>,
    pub(crate) len: u64,
    /// The program reads it as its standard input, and not by a path.
    pub(crate) is_stdin: bool,
}

impl LargeInput {
    /// Puts it at `path`, in the place of the usual input.
    pub(crate) fn put_at(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)?;
        match &self.folder {
            Some(folder) => fs::hard_link(folder.path().join(FILE_NAME), path),
            None => std::os::unix::fs::symlink(format!("/proc/self/fd/{LARGE_INPUT_FD}"), path),
        }
    }
}

/// One large run, from before its input is made.
pub(crate) struct Large {
    pub(crate) input: Option<LargeInput>,
    pub(crate) ends_with: Cancel,
    time: Duration,
    /// The run is stopped when fewer bytes than this are free.
    reserve: u64,
    /// The most bytes that its process has been seen to hold, without its input.
    pub(crate) peak: AtomicU64,
    /// A run of a search is stopped once it has slept this long and spent no fuel.
    longest_sleep: Duration,
    /// When it was last seen at work, and its fuel then.
    last_work: Mutex<(Instant, u64)>,
    _turn: Flock<File>,
}

fn free_memory() -> u64 {
    room::free_memory(Path::new("/"))
}

/// The least of the user's own limits on the memory of a process.
fn inherited_limit() -> Option<u64> {
    let limits =
        [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].map(|it| getrlimit(it).map_or(RLIM_INFINITY, |it| it.0));
    limits.into_iter().filter(|&limit| limit != RLIM_INFINITY).min()
}

/// Whether a limit can be why an allocation has failed in a large run that has held this much `memory`. If there is ample
/// room, the size was absurd, or the program has refused it itself with the same `errno`.
pub(crate) fn may_have_lacked(limits: Limits, memory: u64) -> bool {
    let own = Some(limits.memory << 20).filter(|&limit| limit > 0);
    own.into_iter().chain(inherited_limit()).any(|limit| limit < 3 * memory + (4 << 30))
}

fn is_cancelled(target: &Target, ends_with: Cancel) -> bool {
    target.has_cancelled(ends_with) || HALTS_LARGE_RUNS.load(Relaxed)
}

/// Writes to the file of an input for as long as its run may go on.
struct Filling<'a> {
    file: &'a File,
    stop: &'a dyn Fn() -> Option<Ending>,
    next_look: Instant,
    ending: Option<Ending>,
}

impl Write for Filling<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if Instant::now() >= self.next_look {
            (self.ending, self.next_look) = ((self.stop)(), Instant::now() + WATCH_INTERVAL);
        }
        if self.ending.is_some() { Err(io::ErrorKind::Other.into()) } else { self.file.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Large {
    /// The target for a run of `target` on `recipe` after `head`, and the joined input to give it. Or else how the run has
    /// ended before its start.
    pub(crate) fn prepare(
        target: &Target,
        head: &[u8],
        recipe: &Recipe,
        terms: LargeTerms,
        delivery: Delivery,
    ) -> Result<Result<(Target, Vec<u8>), Ending>> {
        let ends_with = if terms.expected_memory.is_some() { Cancel::Search } else { Cancel::All };
        let mut file =
            File::open(TURN_FILE).with_context(|| format!("cannot open {TURN_FILE}; mount /proc"))?;
        let turn = loop {
            match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
                Ok(turn) => break turn,
                Err(_) if is_cancelled(target, ends_with) => return Ok(Err(Ending::Cancelled)),
                Err(_) if !terms.waits => return Ok(Err(Ending::Starved(Shortage::Turn))),
                Err((same, _)) => file = same,
            }
            std::thread::sleep(WATCH_INTERVAL);
        };
        let (free, size) = (free_memory(), recipe.size());
        let reserve = (free / RESERVE.0).max(RESERVE.1);
        let room = free.saturating_sub(reserve).min(inherited_limit().unwrap_or(u64::MAX));
        if size.max(terms.expected_memory.unwrap_or(0)) >= room || size > getrlimit(Resource::RLIMIT_FSIZE)?.0
        {
            return Ok(Err(Ending::Starved(Shortage::Memory)));
        }
        let mut large = Large {
            input: None,
            ends_with,
            time: terms.time,
            reserve,
            peak: AtomicU64::new(0),
            longest_sleep: if ends_with == Cancel::Search {
                target.setup.limits.time.max(LEAST_SLEEP)
            } else {
                Duration::MAX
            },
            last_work: Mutex::new((Instant::now(), 0)),
            _turn: turn,
        };
        let mut joined = head.to_vec();
        if delivery == Delivery::Usual && size <= (MAX_INPUT - target.layout().longest_head()) as u64 {
            recipe.write_to(&mut joined)?;
        } else {
            let (folder, start) =
                ((delivery == Delivery::File).then(Scratch::in_memory).transpose()?, Instant::now());
            let file = match &folder {
                Some(folder) => File::create_new(folder.path().join(FILE_NAME))?,
                None => memfd_create(FILE_NAME, MFdFlags::MFD_CLOEXEC)?.into(),
            };
            let stop = &|| large.must_end(target, start, 0, 0);
            let mut filling = Filling { file: &file, stop, next_look: start, ending: None };
            if recipe.write_to(&mut filling).is_err() {
                return Ok(Err(filling.ending.unwrap_or(Ending::Starved(Shortage::Memory))));
            }
            let has_path =
                target.layout().scene(head).get().map_or(target.takes_input_path(), |it| it.name.is_some());
            large.input = Some(LargeInput {
                file,
                folder,
                len: size,
                is_stdin: !has_path && !target.setup.feed.socket,
            });
        }
        let memory = terms.expected_memory.map_or(0, |_| (room - size).div_ceil(1 << 20));
        // The watch ends the run long before this time would.
        let limits = Limits { time: terms.time * 2 + LEAST_SLEEP, memory };
        Ok(Ok((target.for_large_run(large, limits)?, joined)))
    }

    /// Why the run of `target` that began at `start` must end now, if it must. `child` is its process, or 0. It has
    /// spent this much `fuel`.
    pub(crate) fn must_end(&self, target: &Target, start: Instant, child: i32, fuel: u64) -> Option<Ending> {
        let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap_or_default();
        self.peak.fetch_max(room::entry(&status, "RssAnon:").unwrap_or(0) << 10, Relaxed);
        let mut last_work = self.last_work.lock();
        if fuel != last_work.1 || !status.contains("\nState:\tS") {
            *last_work = (Instant::now(), fuel);
        }
        if is_cancelled(target, self.ends_with) {
            Some(Ending::Cancelled)
        } else if last_work.0.elapsed() > self.longest_sleep {
            Some(Ending::Starved(Shortage::Progress))
        } else if free_memory() < self.reserve {
            Some(Ending::Starved(Shortage::Memory))
        } else {
            (start.elapsed() > self.time).then_some(Ending::Starved(Shortage::Time))
        }
    }
}
