//! Seeing whether a run reads its input file, whichever code does so.
//!
//! Standard input and emulated sockets are descriptors of that file too. Inotify tells of each `read`, and the file's
//! access time also tells of `mmap` and of a `read` that finds the file empty.

use std::fs::{File, FileTimes};
use std::path::Path;
use std::time::SystemTime;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

/// Watches one input file at a time.
pub(crate) struct AccessWatch {
    /// `None` if the user has as many as the kernel allows. It is kept between runs, since closing one is slow.
    inotify: Option<Inotify>,
    /// The watch on the present input. An earlier input's file may now be another of the run's files.
    watch: Option<WatchDescriptor>,
}

impl AccessWatch {
    pub(crate) fn new() -> AccessWatch {
        AccessWatch {
            inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok(),
            watch: None,
        }
    }

    /// Takes the events so far, and gives whether any was a read.
    fn take_events(&self) -> bool {
        let batches = std::iter::from_fn(|| self.inotify.as_ref()?.read_events().ok());
        batches
            .flatten()
            .filter(|event| Some(event.wd) == self.watch && event.mask.contains(AddWatchFlags::IN_ACCESS))
            .count()
            > 0
    }

    /// Forgets all reads so far of `file`, which is at `path`.
    pub(crate) fn start(&mut self, path: &Path, file: &File) {
        file.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)).ok();
        self.watch =
            self.inotify.as_ref().and_then(|inotify| inotify.add_watch(path, AddWatchFlags::IN_ACCESS).ok());
        self.take_events();
    }

    /// Whether `file` has been read since [`start`](Self::start).
    pub(crate) fn has_seen_read(&self, file: &File) -> bool {
        let accessed = file.metadata().and_then(|data| data.accessed());
        self.take_events() || accessed.is_ok_and(|time| time != SystemTime::UNIX_EPOCH)
    }
}
