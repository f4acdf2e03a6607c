//! Following wrong values. Either the results of up to eight errors get a label each, which tells the causes of later
//! ones, or a [`Follower`] tells the uses of one.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use brink_protocol::follow::{Follower, Memory, Step, Use};
use brink_protocol::shared::{Followed, Shared};
use brink_protocol::symbols::{FUNCTION_PREFIX, Module};
use brink_protocol::{Kind, Op, Operands};
use brink_runtime::link;

use crate::labels::{self, Label};
use crate::{tape, trace};

/// The most bytes of one write whose labels are read.
const MOST_READ: u64 = 1 << 24;
/// No function or object lies at an address below this.
const LEAST_ADDRESS: u64 = 1 << 16;

/// Nonzero if the markers of steps and sinks are to call the runtime.
#[unsafe(export_name = "__brink_following")]
static FOLLOWING: AtomicU8 = AtomicU8::new(0);

/// What this run follows.
#[derive(Clone, Copy)]
enum Task {
    Nothing,
    /// The run records the first error of each guard, and changes no label.
    Errors,
    Causes,
    Uses,
    Tape,
}

static TASK: AtomicU8 = AtomicU8::new(Task::Nothing as u8);
/// A bit for each followed site, by the remainder of its number.
static SITES: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];

#[inline]
fn has(task: Task) -> bool {
    TASK.load(Relaxed) == task as u8
}

/// Whether `site` is followed, or is one of the few that share its bit.
#[inline]
pub(crate) fn may_be_followed(site: u32) -> bool {
    SITES[site as usize / 64 % SITES.len()].load(Relaxed) >> (site % 64) & 1 == 1
}

struct Locked {
    is_held: AtomicBool,
    follower: UnsafeCell<Option<Follower>>,
}

// SAFETY: the cell is reached only while `is_held` is set.
unsafe impl Sync for Locked {}

static FOLLOWER: Locked = Locked { is_held: AtomicBool::new(false), follower: UnsafeCell::new(None) };

fn with_follower<R>(work: impl FnOnce(&mut Option<Follower>) -> R) -> R {
    // SAFETY: the C library clears this flag before it starts a thread.
    while unsafe { __libc_single_threaded } == 0 && FOLLOWER.is_held.swap(true, Acquire) {
        core::hint::spin_loop();
    }
    // SAFETY: this thread holds the lock, or is the only one.
    let result = work(unsafe { &mut *FOLLOWER.follower.get() });
    FOLLOWER.is_held.store(false, Release);
    result
}

pub(crate) fn begin_run(shared: &Shared) {
    let first = shared.followed[0].get();
    let task = match first {
        _ if shared.control.tape_len.get() != 0 => Task::Tape,
        _ if shared.control.records_errors.get() != 0 => Task::Errors,
        _ if shared.control.followed_len.get() == 0 => Task::Nothing,
        Followed { uses: Some(_), .. } => Task::Uses,
        _ => Task::Causes,
    };
    // Any write costs a child a page fault.
    if task as u8 | TASK.load(Relaxed) == 0 {
        return;
    }
    TASK.store(task as u8, Relaxed);
    FOLLOWING.store((!matches!(task, Task::Nothing | Task::Errors)).into(), Relaxed);
    SITES.iter().for_each(|bits| bits.store(0, Relaxed));
    for Followed { site, .. } in followed(shared) {
        SITES[site as usize / 64 % SITES.len()].fetch_or(1 << (site % 64), Relaxed);
    }
    let error = Kind::ALL.get(usize::from(first.kind)).zip(first.uses.filter(|_| has(Task::Uses)));
    with_follower(|follower| *follower = error.map(|(&kind, brief)| Follower::new(kind, brief)));
}

#[inline]
pub(crate) fn is_on() -> bool {
    !has(Task::Nothing)
}

#[inline]
pub(crate) fn is_taping() -> bool {
    has(Task::Tape)
}

#[inline]
pub(crate) fn seeks_causes() -> bool {
    has(Task::Causes)
}

#[inline]
pub(crate) fn seeks_uses() -> bool {
    has(Task::Uses)
}

fn followed(shared: &Shared) -> impl Iterator<Item = Followed> {
    shared.followed.iter().take(shared.control.followed_len.get() as usize).map(|slot| slot.get())
}

/// The followed error that this execution of `site` is.
#[inline]
fn error(shared: &Shared, site: u32, op: Op, operands: &Operands) -> Option<Followed> {
    may_be_followed(site).then_some(())?;
    followed(shared)
        .filter(|followed| followed.site == site)
        .find(|followed| op.fired(operands).is_some_and(|kind| kind as u8 == followed.kind))
}

#[inline]
pub(crate) fn is_error(shared: &Shared, site: u32, op: Op, operands: &Operands) -> bool {
    error(shared, site, op, operands).is_some()
}

/// The marker has already given the result DFSan's label, which most steps leave as it is.
#[unsafe(no_mangle)]
extern "C" fn __brink_step(module: &Module, site: u32, step: Step, operands: &Operands, labels: u32) {
    if site != Step::UNGUARDED && may_be_followed(module.first_site.wrapping_add(site))
        || has(Task::Uses) && (labels != 0 || step.matters_unlabelled(operands))
        || has(Task::Tape)
    {
        relabel(module, site, step, operands, labels);
    }
}

#[inline(never)]
fn relabel(module: &Module, site: u32, step: Step, operands: &Operands, labels: u32) {
    let Some(shared) = link::shared().filter(|_| module.first_site != Module::UNPLACED) else { return };
    let [left, right, result, _] = labels.to_le_bytes();
    let site = (site != Step::UNGUARDED).then(|| module.first_site + site);
    if has(Task::Tape) {
        return labels::returning(
            (),
            tape::note(shared, site, step.op, operands, [left, right]).unwrap_or(result),
        );
    }
    let first = shared.followed[0].get();
    let (label, used) = match first.uses {
        Some(_) => with_follower(|follower| {
            let is_own = site == Some(first.site);
            follower
                .as_mut()
                .map_or((result, None), |it| it.step(step, is_own, operands, [left, right, result]))
        }),
        None => (
            result | site.and_then(|site| error(shared, site, step.op, operands)).map_or(0, |it| it.label),
            None,
        ),
    };
    // A step with no guard has no place, and its use is put at the error itself.
    used.inspect(|&used| trace::note_use(site.unwrap_or(first.site), used));
    labels::returning((), label);
}

/// The use that this execution of `site` makes of the followed error's value.
#[inline]
pub(crate) fn sink(site: u32, op: Op, operands: &Operands, labels: [Label; 2]) -> Option<Use> {
    has(Task::Uses).then_some(())?;
    with_follower(|follower| follower.as_mut()?.sink(site, op, operands, labels, &Process))
}

unsafe extern "C" {
    static __libc_single_threaded: u8;
    fn __sanitizer_get_allocated_begin(address: *const c_void) -> *const c_void;
    fn __sanitizer_get_allocated_size(start: *const c_void) -> usize;
}

struct Process;

impl Memory for Process {
    fn block(&self, address: u64) -> Option<Range<u64>> {
        // SAFETY: DFSan's allocator takes any address, and gives the size of a block that it has just named.
        unsafe {
            let start =
                Some(__sanitizer_get_allocated_begin(address as _)).filter(|start| !start.is_null())?;
            Some(start as u64..start as u64 + __sanitizer_get_allocated_size(start) as u64)
        }
    }

    fn label(&self, start: u64, len: u64) -> u8 {
        // A pointer that a program passes on may be a small number, or -1.
        let is_address = (LEAST_ADDRESS..1 << 47).contains(&start);
        if is_address { labels::read(start as *const u8, len.min(MOST_READ) as usize) } else { 0 }
    }

    fn is_instrumented(&self, address: u64) -> bool {
        let prefix = (address as *const [u8; FUNCTION_PREFIX.len()]).wrapping_sub(1);
        // SAFETY: the program is about to call this address, and the code of an image follows its headers and stubs.
        address >= LEAST_ADDRESS && unsafe { *prefix } == FUNCTION_PREFIX
    }
}
