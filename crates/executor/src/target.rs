//! The program under test: its command line, its limits and its sites.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use brink_campaign::{Feed, Limits, Setup, words};
use nix::sys::memfd::{MFdFlags, memfd_create};
use parking_lot::{Mutex, MutexGuard};

use crate::confinement::Refusals;
use crate::image::Image;
use crate::interface::Cancel;
use crate::large::{Large, LargeInput};
use crate::layout::InputLayout;
use crate::placeholder;
use crate::program::Program;
use crate::unpacking::UnpackedSlot;

static EMULATION_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/emulation.so"));

#[derive(Default)]
struct Known {
    program: Arc<Program>,
    /// The executable, then each library that it has been seen to load.
    images: Vec<PathBuf>,
}

/// A command to run on inputs.
pub struct Target {
    pub(crate) path: PathBuf,
    pub(crate) setup: Setup,
    /// What confinement has kept its runs from.
    pub(crate) refusals: Arc<Refusals>,
    /// The emulation library, if the feed needs it.
    pub(crate) emulation: Option<File>,
    /// Whether a search may make many runs of a program in one process. A replay never does.
    pub may_restore: bool,
    /// Whether the target is a harness that keeps no state between runs, so that stopping one needs no new process.
    pub is_stateless: bool,
    /// Whether the target is a harness with a mutator of its own. That is known once it has been started.
    pub(crate) has_mutator: AtomicBool,
    known: Arc<Mutex<Known>>,
    pub(crate) twins: UnpackedSlot,
    pub(crate) judges: UnpackedSlot,
    cancelled: Arc<AtomicU8>,
    /// Set if it stands for one large run, whose terms replace its limits.
    pub(crate) large: Option<Large>,
}

impl Target {
    /// Checks that `setup` names a program built by `brink-cc`, or a script that may start one.
    pub fn open(setup: &Setup) -> Result<Target> {
        let (command, feed) = (&setup.start.command, setup.feed);
        let name = Path::new(command.first().context("no program was given; put it after `--`")?);
        let path = std::path::absolute(locate(name)?)?;
        let image = Image::open(&path)?;
        ensure!(
            !image.is_32_bit(),
            "{} is a 32-bit program, which gets no guards; build it without -m32, and with -fbrink-model=ilp32 for the errors of 32 bits",
            name.display()
        );
        ensure!(
            image.is_script() || image.is_instrumented(),
            "{} is not instrumented. Build it with CC=brink-cc CXX=brink-c++, and do not run llvm-strip on it",
            name.display()
        );
        if feed.args {
            words::check(&setup.words()).context("cannot search this command line")?;
        }
        let mut program = Program::for_setup(setup);
        program.add(image.tables()?, &path)?;
        let known = Arc::new(Mutex::new(Known { program: Arc::new(program), images: Vec::new() }));
        let emulation = (feed != Feed::default()).then(emulation_library).transpose();
        let emulation = emulation.context("cannot make a file in memory; raise `ulimit -f`")?;
        let target = Target {
            path,
            setup: setup.clone(),
            refusals: Arc::default(),
            emulation,
            may_restore: true,
            is_stateless: false,
            has_mutator: AtomicBool::new(false),
            known,
            twins: UnpackedSlot::default(),
            judges: UnpackedSlot::default(),
            cancelled: Arc::default(),
            large: None,
        };
        ensure!(
            !(feed.socket && target.takes_input_path()),
            "with `--input socket` the input is no file; take @@ off the command line"
        );
        ensure!(
            !(feed.socket && feed.scene),
            "an input for emulated sockets has no file's name; remove its scene"
        );
        Ok(target)
    }

    /// This target for one `large` run under other `limits`.
    pub(crate) fn for_large_run(&self, large: Large, limits: Limits) -> Result<Target> {
        Ok(Target {
            path: self.path.clone(),
            setup: Setup { limits, ..self.setup.clone() },
            refusals: self.refusals.clone(),
            emulation: self.emulation.as_ref().map(File::try_clone).transpose()?,
            may_restore: false,
            is_stateless: false,
            has_mutator: AtomicBool::new(false),
            known: self.known.clone(),
            twins: UnpackedSlot::default(),
            judges: UnpackedSlot::default(),
            cancelled: self.cancelled.clone(),
            large: Some(large),
        })
    }

    /// The file of a large run's input, if that is too long for the usual way.
    pub(crate) fn large_input(&self) -> Option<&LargeInput> {
        self.large.as_ref()?.input.as_ref()
    }

    /// Where the parts of the target's inputs lie.
    pub fn layout(&self) -> InputLayout {
        InputLayout::of(self.setup.feed)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock()
    }

    /// The sites that are known so far. Those of shared libraries are added as runs load them.
    pub fn program(&self) -> Arc<Program> {
        self.known().program.clone()
    }

    pub(crate) fn cancel(&self, runs: Cancel) {
        self.cancelled.fetch_max(runs as u8, Relaxed);
    }

    pub(crate) fn has_cancelled(&self, runs: Cancel) -> bool {
        self.cancelled.load(Relaxed) >= runs as u8
    }

    /// The executable, then each library that it has been seen to load.
    pub(crate) fn images(&self) -> Vec<PathBuf> {
        self.known().images.clone()
    }

    /// Adds the sites of the files that a process has loaded. The first must be the executable.
    pub(crate) fn learn(&self, images: Vec<PathBuf>) -> Result<()> {
        let mut known = self.known();
        // The list has names that are no files too, such as the kernel's own library.
        for path in images.into_iter().filter(|path| path.is_file() && !path.starts_with("/proc/self")) {
            if !known.images.contains(&path) {
                let image = Image::open(&path)?;
                let (tables, notes) = (image.tables()?, image.notes()?);
                if !tables.is_empty() || !notes.is_empty() {
                    Arc::make_mut(&mut known.program).add(tables, &path)?;
                    Arc::make_mut(&mut known.program).lacks.extend(notes);
                }
                known.images.push(path);
            }
        }
        Ok(())
    }

    /// The program's name as the user gave it.
    pub(crate) fn name(&self) -> &Path {
        Path::new(&self.setup.start.command[0])
    }

    /// Whether the input is named on the command line, and so is not standard input.
    pub(crate) fn takes_input_path(&self) -> bool {
        placeholder::is_in(&self.setup.start.command[1..])
    }

    /// What to tell the user when the program does not read its input.
    pub(crate) fn unread_input_warning(&self) -> &'static str {
        if self.setup.feed.socket {
            "the program never reads from a socket. Check its arguments, or leave out `--input socket`"
        } else if self.takes_input_path() {
            "the program never reads its input. Check that @@ stands where it expects a file, and write @@.EXT if it needs an extension; without @@ it gets standard input"
        } else {
            "the program never reads its standard input. If it takes a file, put @@ where the file's name goes"
        }
    }
}

/// The emulation library, as a file in memory.
fn emulation_library() -> std::io::Result<File> {
    let mut file = File::from(memfd_create("brink-emulation", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(EMULATION_LIBRARY).map(|()| file)
}

fn locate(name: &Path) -> Result<PathBuf> {
    let shown = name.display();
    match which::which(name) {
        Ok(path) => Ok(path),
        Err(_) if name.is_dir() => bail!("{shown} is a folder; name the program to run"),
        Err(_) if which::which(Path::new(".").join(name)).is_ok() => {
            bail!("{shown} is not on PATH; write ./{shown}")
        }
        Err(_) if name.exists() => {
            bail!("{shown} is not executable; name a linked program, or run `chmod +x` on it")
        }
        Err(_) => bail!("the program {shown} does not exist; check the path, or build it with CC=brink-cc"),
    }
}
