//! The memory and messages that pass between the fuzzer and one fork server.
//!
//! ```text
//! fuzzer ── command pipe: sequence number ──► server ── fork ──► child
//!        ◄─ reply pipe: Reply ─────────────── server, or a persistent child
//!        ◄─ Shared ─────────────────────────────────────────────► all three
//! ```
//!
//! The two sides take turns, so plain reads and writes suffice. A faulty target can write anything
//! here: every field is valid for all bit patterns, and the fuzzer checks each index before use.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicU32;

use crate::calls::Calls;
use crate::follow::FollowOptions;
use crate::guard::gate::Gate;
use crate::strictness::Strictness;
use crate::{Kinds, Operands};

/// The descriptor on which a target finds the shared memory.
pub const MEMORY_FD: i32 = 190;
/// The descriptor on which the fork server reads commands.
pub const COMMAND_FD: i32 = 191;
/// The descriptor on which the fork server replies.
pub const REPLY_FD: i32 = 192;

/// The descriptor from which a target loads the emulation library.
pub const EMULATION_FD: i32 = 193;
/// The descriptor of an input that is longer than [`MAX_INPUT`].
pub const LARGE_INPUT_FD: i32 = 194;

/// The signal by which the fuzzer ends a run that hangs, when it wants the call stack.
pub const HANG_SIGNAL: i32 = 61;

/// The third argument with which the fork server calls `kill` on its own children. Such a call needs no answer from the
/// fuzzer, which may have died.
pub const SERVER_KILL: u64 = u64::from_le_bytes(*b"BRNKKILL");

/// The most source files in one program.
pub const MAX_MODULES: usize = 1 << 15;
/// The most sites in one program, and the most bytes in its coverage map.
pub const MAX_SITES: usize = 1 << 23;
/// The most predicates that one run can watch.
pub const MAX_WATCHES: usize = 32;
/// The most inputs in a batch.
pub const MAX_BATCH: usize = 256;
/// The most bytes in an input, and in all the inputs of a batch.
pub const MAX_INPUT: usize = 1 << 24;
/// How many of a run's values of `rand` an input can choose. They stand before the rest of it, four bytes each.
pub const RAND_VALUES: usize = 256;
/// The most words that an input gives a command line, and the most variables that it sets.
pub const MAX_WORDS: usize = 256;
/// The most bytes in each of those.
pub const MAX_WORD_LEN: usize = 4096;
/// The most bytes in all the [`Settings`] of a run.
pub const MAX_SETTINGS: usize = 1 << 23;
/// The most records that one run keeps.
pub const MAX_RECORDS: usize = 1 << 20;
/// The most bytes that are read of LeakSanitizer's report.
pub const MAX_LEAK_REPORT: usize = 1 << 18;
/// The most frames kept of a call stack.
pub const MAX_FRAMES: usize = 48;
/// The most programs and libraries that one process reports.
pub const MAX_IMAGES: usize = 256;
/// The most kinds that one site is guarded for.
pub const KINDS_PER_SITE: usize = 4;

/// What the fast program does at a site. Its inline test is `mode + fired >= 2`.
pub mod mode {
    /// Report the guard when it fires.
    pub const CHECK: u8 = 1;
    /// Keep the least distance from each kind, or under [`is_gauging`](super::Control::is_gauging) the range of values.
    pub const MEASURE: u8 = 2;
    /// Record the operands for a solver.
    pub const WATCH: u8 = 4;
    /// Count the [visits](super::Shared::visits), and measure the first [`SAMPLED_VISITS`] of them.
    pub const SAMPLE: u8 = 8;
    /// Note the site as the [last one](super::Control::last_site) that the run has executed.
    pub const TRAIL: u8 = 16;
    /// Record the operands of the site's first [`RECORDED_VISITS`] executions.
    pub const RECORD: u8 = 32;
    /// Tell of the first execution that [amplifies errors](crate::guard::accuracy), as of one that came closer.
    pub const SCREEN: u8 = 64;
    /// Set by the runtime at a shift whose amount alone is still wanted. Its inline test then passes over the result,
    /// which is wrong for every other sample in many decoders.
    pub const AMOUNT_ONLY: u8 = 128;

    /// After this many visits, [`RECORD`] switches itself off.
    pub const RECORDED_VISITS: u8 = 4;
    /// After this many visits, [`SAMPLE`] switches itself off.
    pub const SAMPLED_VISITS: u8 = 16;
}

/// A value in shared memory.
#[repr(transparent)]
pub struct Slot<T>(UnsafeCell<T>);

impl<T: Copy> Slot<T> {
    /// The address of the value.
    pub const fn as_ptr(&self) -> *mut T {
        self.0.get()
    }

    /// Reads the value.
    #[inline]
    pub fn get(&self) -> T {
        // SAFETY: the cell is valid, and slots hold only types for which any bytes are a value.
        unsafe { self.0.get().read_volatile() }
    }

    /// Writes the value.
    #[inline]
    pub fn set(&self, value: T) {
        // SAFETY: the cell is valid, and no reference to its contents outlives a turn.
        unsafe { self.0.get().write_volatile(value) }
    }
}

/// A run of bytes in shared memory.
#[repr(C, align(64))]
pub struct Bytes<const N: usize>(UnsafeCell<[u8; N]>);

impl<const N: usize> Bytes<N> {
    /// The address of the first byte.
    pub const fn as_ptr(&self) -> *mut u8 {
        self.0.get().cast()
    }

    /// The first `len` bytes, or all if there are fewer.
    #[inline]
    pub fn get(&self, len: usize) -> &[u8] {
        // SAFETY: the length is within the array, and no safe method writes through a shared reference.
        unsafe { core::slice::from_raw_parts(self.as_ptr(), len.min(N)) }
    }

    /// The first `len` bytes, for writing.
    #[inline]
    pub fn get_mut(&mut self, len: usize) -> &mut [u8] {
        &mut self.0.get_mut()[..len.min(N)]
    }
}

/// One execution of a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C)]
pub struct Execution {
    /// The site's program-wide number.
    pub site: u32,
    /// The hash of the calls under way.
    pub context: u32,
    /// How often the run had executed this site in this context before.
    pub occurrence: u32,
}

/// Something that a run observed at a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Record {
    /// Where. Only the twin counts occurrences.
    pub at: Execution,
    /// In the twin, the labels of the left and right operands.
    pub labels: [u8; 2],
    /// In the twin, the number of bits in the count of sites that the run had executed.
    pub age: u8,
    /// In the fast program, the [`Kind`](crate::Kind) that fired, plus [`Record::CLOSER`] if it only came closer.
    /// In the twin, 0 or [`Record::USE`].
    pub kind: u8,
    /// The operands.
    pub operands: Operands,
}

impl Record {
    /// The flag in [`Record::kind`] for a guard that came closer than ever, and did not fire.
    pub const CLOSER: u8 = 0x80;
    /// The [`Record::kind`] of a record whose operands are a [`Use`](crate::follow::Use).
    pub const USE: u8 = 0x40;
    /// The [`Record::kind`] of an execution that the fast program has recorded under [`mode::RECORD`].
    pub const VISIT: u8 = 0x41;
    /// The [`Record::kind`] of an entry of the twin's [tape](crate::tape).
    pub const TAPE: u8 = 0x42;
    /// The [`Record::kind`] of a record whose operands are a [`Word`](crate::Word).
    pub const WORD: u8 = 0x43;
    /// The same for an option that the program has declared to its parser. A space parts it from a sample value.
    pub const OPTION: u8 = 0x44;
    /// The same for the name of a variable that the program has asked for.
    pub const VARIABLE: u8 = 0x45;
    /// The [`Record::kind`] of a site's least and greatest [value](crate::guard::gauge::value) in the run, which are its
    /// operands. It has the context of the later of the two, and counts their changes as its occurrence.
    pub const RANGE: u8 = 0x46;
    /// The [`Record::kind`] of a [hook](crate::calls::Hook), whose number is the context. The operands are the id, the value,
    /// and the start and the end in [`Shared::colours`] of the bytes behind a pointer, in 64 bits each.
    pub const HOOK: u8 = 0x47;
}

/// An error whose results the twin follows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Followed {
    /// The guard.
    pub site: u32,
    /// The [`Kind`](crate::Kind).
    pub kind: u8,
    /// The label that each such result gets.
    pub label: u8,
    /// If the twin is to tell the uses of this error, which is then the only one: how. The fuzzer never reads this.
    pub uses: Option<FollowOptions>,
}

/// How far a comparison of byte strings got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BytesProgress {
    /// The number of leading bytes that match.
    pub matched: u32,
    /// How many bytes of each operand's window are in use; none if the strings are equal.
    pub window: [u8; 2],
}

impl BytesProgress {
    /// This as a site's third operand.
    pub const fn pack(self) -> u128 {
        (self.matched as u128) << 16 | (self.window[1] as u128) << 8 | self.window[0] as u128
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack(raw: u128) -> BytesProgress {
        BytesProgress {
            matched: (raw >> 16) as u32,
            window: [raw as u8, (raw >> 8) as u8].map(|len| len.min(16)),
        }
    }

    /// Whether the strings are equal.
    pub const fn is_equal(self) -> bool {
        self.window[0] == 0 && self.window[1] == 0
    }
}

/// Where the fuzzer has put a module's sites and counters.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Placement {
    /// The module's hash; zero in an empty slot.
    pub hash: u64,
    /// The program-wide number of its first site.
    pub first_site: u32,
    /// The index of its first counter in the coverage map.
    pub first_counter: u32,
}

/// A program or shared library in the target's process.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LoadedImage {
    /// What was added to its addresses when it was loaded.
    pub bias: u64,
    /// The image's path, ended by a zero byte.
    pub path: [u8; 1016],
}

/// A return address, or the address of the instruction that faulted.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct StackFrame {
    /// An index into [`Shared::images`].
    pub image: u64,
    /// The address in the process.
    pub address: u64,
}

/// A message from the target.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reply {
    /// One of the constants below.
    pub event: u32,
    /// The command that this answers.
    pub sequence: u32,
    /// The event's detail.
    pub value: i32,
}

impl Reply {
    /// The server is ready. The value is its [`VERSION`](crate::VERSION). This layout never changes.
    pub const READY: u32 = u32::from_le_bytes(*b"BRNK");
    /// The child ended. The value is its wait status.
    pub const ENDED: u32 = 1;
    /// A child that lives on has finished its inputs, or stopped at one that the fuzzer must see.
    pub const PAUSED: u32 = 2;
    /// The server could not fork. The value is `errno`.
    pub const FAILED: u32 = 3;
}

/// A request for mutants of the first input of the batch. A crossover takes the second too.
///
/// Mutant number `n` starts at `n * room` in [`Shared::colours`], and `reached[n]` is its length.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Mutation {
    /// How many mutants are wanted, or 0 for none.
    pub count: u32,
    /// The most bytes in each.
    pub room: u32,
    /// The seed of the first. Each further one has the next number.
    pub seed: u32,
}

/// How many strings of each sort [`Shared::settings`] has. They stand there in this order, each ended by a zero byte.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Settings {
    /// The words after the program's name with which the fork server was started.
    pub given: u32,
    /// The words that take their place in this run.
    pub words: u32,
    /// The variables that this run has beside the server's, as `NAME=value`.
    pub variables: u32,
    /// Pairs of a path that the program may open, and the one that it is to get instead.
    pub redirects: u32,
    /// The bytes of all the strings.
    pub len: u32,
}

/// The small values, which share the page before the coverage map.
#[repr(C)]
pub struct Control {
    /// Set by the fuzzer: a value that only a stray write changes.
    pub canary: Slot<u64>,
    /// Set by the fuzzer: megabytes that a run may allocate, or 0 for any amount.
    pub memory_limit: Slot<u64>,
    /// Set by the fuzzer: the fuel that a run may spend before it is stopped.
    pub fuel_limit: Slot<u64>,
    /// Set by the fuzzer: the length of the file at [`LARGE_INPUT_FD`], or 0 if the input is in the batch.
    pub large_len: Slot<u64>,
    /// Set by the fuzzer: the twin ends its run after this many entries of its [tape](crate::tape), and records nothing
    /// else. It is 0 in any other run.
    pub tape_len: Slot<u32>,
    /// Set by the fuzzer: nonzero to have a crash's whole call stack, and a fresh process for each input.
    pub replaying: Slot<u32>,
    /// Set by the fuzzer: nonzero if a harness keeps no state, so that its process outlives a run that is out of fuel.
    pub may_abandon: Slot<u32>,
    /// Set by the fuzzer: the length of the coverage map.
    pub map_len: Slot<u32>,
    /// Set by the fuzzer: the number of inputs in the batch.
    pub batch_len: Slot<u32>,
    /// Set by the fuzzer: how many bytes at the start of each input are its other parts, and so not in the input's file.
    pub head_len: Slot<u32>,
    /// Set by the fuzzer: where in each input the clock ends, or 0 if the clock is the real one.
    pub clock_end: Slot<u32>,
    /// Set by the fuzzer: what [`Shared::settings`] holds.
    pub settings: Slot<Settings>,
    /// Set by the fuzzer: nonzero if each input starts with [`RAND_VALUES`].
    pub has_rand: Slot<u8>,
    /// Set by the fuzzer: nonzero if each run has [`Shared::settings`].
    pub has_settings: Slot<u8>,
    /// Nonzero if the program has been given its words before its fork server started, and so keeps them in every run.
    pub has_fixed_words: Slot<u8>,
    /// Set by the fuzzer: the number of watches in use.
    pub watch_len: Slot<u32>,
    /// Set by the fuzzer: the twin records this many tainted executions of a site in one context, then ever fewer.
    pub dense_records: Slot<u32>,
    /// Set by the fuzzer: the twin ends its run once its [`Record::age`] passes this.
    pub horizon: Slot<u8>,
    /// Set by the fuzzer: the label for values that tell the input's length, or 0.
    pub length_label: Slot<u8>,
    /// Set by the fuzzer: nonzero if the next child may go back to its start after a run, where it would exit.
    pub may_restore: Slot<u8>,
    /// Set by the fuzzer: nonzero if the sites in [`mode::MEASURE`] are [gauged](crate::guard::gauge).
    pub is_gauging: Slot<u8>,
    /// Set by the fuzzer: nonzero if the twin is to record the first error of each guard, with or without labels.
    pub records_errors: Slot<u8>,
    /// Set by the fuzzer: nonzero if files may outlast a run, which must then flush its streams as it exits.
    pub keeps_files: Slot<u8>,
    /// Set by the fuzzer: nonzero if any result above a guard's last peak is a new one, however small the step.
    pub exact_peaks: Slot<u8>,
    /// Set by the fuzzer: nonzero if a site that keeps rising is gauged only once for each unit of fuel.
    pub gauges_sparsely: Slot<u8>,
    /// Set by the fuzzer: the number of [`Shared::followed`].
    pub followed_len: Slot<u32>,
    /// Set by the fuzzer: the run ends with its call stack as soon as a guard is reported, or a watch is reached.
    pub wants_stack: Slot<u32>,
    /// Set by the fuzzer: the device and inode of the input file.
    pub input_file: Slot<[u64; 2]>,
    /// Set by the fuzzer: the harness is to make mutants, and not to run the batch.
    pub mutation: Slot<Mutation>,
    /// Set by the fuzzer: nonzero if each run has libFuzzer's checks.
    pub is_strict: Slot<u32>,
    /// Set by the fuzzer: those checks, or else zeros.
    pub strictness: Slot<Strictness>,

    /// Nonzero once a harness has been seen to start threads before its first input. A fork would lose them, so the
    /// next server forks before that.
    pub forks_early: Slot<u32>,
    /// Nonzero if a harness has a mutator or a crossover of its own.
    pub has_mutator: Slot<u32>,
    /// Nonzero if a harness has returned -1 for the current input.
    pub is_rejected: Slot<u32>,
    /// Nonzero if the target is a harness, which takes its inputs from [`Shared::inputs`].
    pub is_harness: Slot<u32>,
    /// The process id of the server.
    pub server: Slot<i32>,
    /// The process id of the running child.
    pub child: Slot<i32>,
    /// The command that is being carried out.
    pub sequence: Slot<u32>,
    /// The index in the batch of the input that is running. The fuzzer sets it to the first one.
    pub current: Slot<u32>,
    /// The fuel that the current input has spent.
    pub fuel_spent: Slot<u64>,
    /// The fuel that the inputs before it spent, since the fuzzer last cleared this.
    pub fuel_earlier: Slot<u64>,
    /// In a large run, the gauged site that is not gauged again before the next unit of fuel, or 0.
    pub resting_site: Slot<u32>,
    /// The site of the loop that last spent fuel.
    pub last_loop: Slot<u32>,
    /// Under [`mode::TRAIL`], the site that was last executed.
    pub last_site: Slot<u32>,
    /// The signal of the first crash or hang in any process of the run, or 0. The run may have gone on, or exited.
    pub signal: Slot<u8>,
    /// Nonzero if the program's own handler has caught that signal.
    pub is_caught: Slot<u8>,
    /// Nonzero if the run has ended with its process going back to a snapshot.
    pub has_restored: Slot<u8>,
    /// Nonzero if a child of a replay was still at work some time after the run's end, and was killed.
    pub has_survivors: Slot<u8>,
    /// The value of `errno` when the run crashed or exited.
    pub last_errno: Slot<i32>,
    /// The number of records, which may pass [`MAX_RECORDS`] when some were lost.
    pub record_len: AtomicU32,
    /// Nonzero once a module that has no [`Placement`] has loaded.
    pub unplaced: Slot<u32>,
    /// How often the twin has read from the input.
    pub input_reads: Slot<u32>,
    /// Nonzero once the twin has ended a run at the horizon.
    pub met_horizon: Slot<u32>,
    /// A hash of where the run crashed, to tell crashes apart cheaply.
    pub crash_hash: Slot<u64>,
    /// Under LeakSanitizer, a hash of where the run has allocated the blocks that it has not freed, or 0 if there are none.
    pub live_blocks: Slot<u32>,
    /// After a replay that leaks, the length of LeakSanitizer's report, which lies in [`Shared::colours`].
    pub leak_report_len: Slot<u32>,
    /// The number of [`Shared::frames`].
    pub frame_len: Slot<u32>,
    /// The number of [`Shared::images`].
    pub image_len: Slot<u32>,
}

/// The whole shared memory. Pages that are never touched cost nothing.
#[repr(C)]
pub struct Shared {
    /// The small values.
    pub control: Control,
    /// The executions to watch.
    pub watches: [Slot<Execution>; MAX_WATCHES],
    /// The errors to follow: at most one for each label.
    pub followed: [Slot<Followed>; 8],
    /// For each input of the batch, a bit for each watch that it reached.
    pub reached: [Slot<u32>; MAX_BATCH],
    /// For each input of the batch, where it ends in [`inputs`](Self::inputs).
    pub input_ends: [Slot<u32>; MAX_BATCH],
    /// As [`Control::canary`].
    pub canary: Slot<u64>,
    /// The coverage map of the current input.
    pub coverage: Bytes<MAX_SITES>,
    /// For each input of the batch, the operands of each watch that it reached.
    pub readings: [[Slot<Operands>; MAX_WATCHES]; MAX_BATCH],
    /// The [`mode`] of each site. Outside the runtime's slow path it is changed by [`set_mode`](Self::set_mode).
    pub modes: [Slot<u8>; MAX_SITES],
    /// For each site, the kinds to report. The runtime removes a kind as it reports it.
    pub wanted: [Slot<Kinds>; MAX_SITES],
    /// For each site and each kind of its operation, the least [`error_bits`](crate::float::error_bits) so far.
    /// The value is stored inverted, so that fresh memory stands for none.
    pub closest: [[Slot<u16>; KINDS_PER_SITE]; MAX_SITES],
    /// The [bar](crate::guard::peak) of each site. The runtime raises it with each peak that it reports.
    pub bars: [Slot<u32>; MAX_SITES],
    /// The gate of each site that has a bar.
    pub gates: [Slot<Gate>; MAX_SITES],
    /// For each site, the index of the record of its latest peak or range. A further one in the same run takes that record's place.
    pub peak_records: [Slot<u32>; MAX_SITES],
    /// For each site in [`mode::SAMPLE`] or [`mode::RECORD`], how often it has been executed.
    pub visits: [Slot<u8>; MAX_SITES],
    /// The coverage that the fuzzer has seen.
    pub seen: Bytes<MAX_SITES>,
    /// A hash table of the modules, probed linearly.
    pub placements: [Slot<Placement>; 2 * MAX_MODULES],
    /// The inputs of the batch, one after another. Unless the target is a harness, only the parts of fixed length.
    pub inputs: Bytes<MAX_INPUT>,
    /// The label that the twin gives each byte of the input.
    pub colours: Bytes<MAX_INPUT>,
    /// The command line and the variables of the run.
    pub settings: Bytes<MAX_SETTINGS>,
    /// The label that the twin gives each byte of those.
    pub setting_colours: Bytes<MAX_SETTINGS>,
    /// What the run observed, in order.
    pub records: [Slot<Record>; MAX_RECORDS],
    /// The call stack of a crash or hang, innermost first.
    pub frames: [Slot<StackFrame>; MAX_FRAMES],
    /// The programs and libraries that were loaded when the target last listed them. The program is first.
    pub images: [Slot<LoadedImage>; MAX_IMAGES],
    /// What a test is to pass to its library.
    pub calls: Calls,
    /// Set by the fuzzer: if each run is to become the 32-bit judge, the length of the strings in [`colours`](Self::colours)
    /// that say how. Those are its path and then its variables, each ended by a zero byte.
    pub judge_len: Slot<u32>,
}

impl Shared {
    /// Has `change` give the new mode of `site`. Its gate opens, and the runtime narrows it at the next execution.
    #[inline]
    pub fn set_mode(&self, site: u32, change: impl FnOnce(u8) -> u8) {
        let (site, modes) = (site as usize % MAX_SITES, &self.modes[site as usize % MAX_SITES]);
        modes.set(change(modes.get()));
        self.gates[site].set(if modes.get() == 0 { Gate::CLOSED } else { Gate::OPEN });
    }

    /// The slot of the module with this hash, or the empty one where it belongs.
    pub fn placement(&self, hash: u64) -> Option<&Slot<Placement>> {
        let (before, after) = self.placements.split_at(hash as usize % self.placements.len());
        after.iter().chain(before).find(|slot| [0, hash].contains(&slot.get().hash))
    }

    /// Whether the run that just ended has nothing to tell the fuzzer. If so, its coverage is cleared.
    ///
    /// # Safety
    /// No reference to the bytes of [`coverage`](Self::coverage) may be alive.
    pub unsafe fn clear_if_ordinary(&self, map_len: usize) -> bool {
        let seen = self.seen.get(map_len);
        // SAFETY: both maps have one size, and the caller rules out any other reference.
        let map = unsafe { core::slice::from_raw_parts_mut(self.coverage.as_ptr(), seen.len()) };
        self.control.record_len.load(core::sync::atomic::Ordering::Relaxed) == 0
            && self.control.unplaced.get() == 0
            && crate::coverage::clear_if_known(map, seen)
    }
}
