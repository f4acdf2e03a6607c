//! The mappings of the process: those at the snapshot, and those that a run makes.

#![allow(non_upper_case_globals, reason = "system calls go by the C library's names")]

use libc::*;

use super::kernel;
use super::list::List;
use crate::x86_64::PAGE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Span {
    pub(super) fn of(start: usize, len: usize) -> Span {
        Span { start, end: start.saturating_add(len).saturating_add(PAGE - 1) / PAGE * PAGE }
    }

    pub(super) fn holds(self, inner: Span) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    fn meets(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Gives its pages the contents that they had when they were mapped.
    pub(super) fn discard(self) {
        // SAFETY: callers name only the program's private pages, whose contents are no longer needed.
        unsafe { kernel::call(SYS_madvise, [self.start, self.end - self.start, MADV_DONTNEED as usize]) };
    }
}

/// Private memory that a run can write to.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub(super) span: Span,
    pub(super) is_of_file: bool,
}

/// A part of a reservation that a run has opened, as a sanitizer's allocator does. It stays open for later runs.
#[derive(Clone, Copy)]
struct Opening {
    span: Span,
    /// This run has asked for it.
    is_claimed: bool,
}

#[repr(C)]
pub(super) struct Layout {
    /// The first is the heap's growth since the snapshot.
    regions: List<Region, 512>,
    /// Address space that was held with no access.
    reservations: List<Span, 128>,
    openings: List<Opening, 256>,
    /// What this run has mapped.
    made: List<Span, 256>,
    /// The C library's code, if it is a shared one.
    pub(super) library: Span,
    /// The end of the heap at the snapshot, and as the program now believes. The real one only grows.
    first_break: usize,
    apparent_break: usize,
}

impl Layout {
    /// Reads the mappings, with `buffer` for their text.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Option<()> {
        // SAFETY: this only asks where the heap ends.
        self.first_break = unsafe { kernel::attempt(SYS_brk, [0]) }?;
        self.apparent_break = self.first_break;
        let top = self.first_break.next_multiple_of(PAGE);
        self.regions.push(Region { span: Span { start: top, end: top }, is_of_file: false })?;

        let (fd, mut len) = (kernel::open(c"/proc/self/maps")?, 0);
        while let Some(more @ 1..) = kernel::read(fd, &mut buffer[len..]) {
            len += more;
        }
        kernel::close(fd);
        buffer.get(len)?;
        let mut below = 0;
        for line in buffer[..len].split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let mut words = line.splitn(7, |&byte| byte == b' ' || byte == b'-');
            let mut address = || usize::from_str_radix(str::from_utf8(words.next()?).ok()?, 16).ok();
            let span = Span { start: address()?, end: address()? };
            let mut words = line.split(|&byte| byte == b' ').skip(1);
            let (rights, is_of_file) = (words.next()?, words.nth(2)? != b"0");
            match rights {
                b"---p" if !is_of_file => self.reservations.push(span)?,
                b"r-xp" if line.ends_with(b"/libc.so.6") => self.library = span,
                // The stack may grow as far as the mapping below it.
                [_, b'w', _, b'p'] if line.ends_with(b"[stack]") => {
                    self.regions.push(Region { span: Span { start: below, ..span }, is_of_file })?
                }
                [_, b'w', _, b'p'] => self.regions.push(Region { span, is_of_file })?,
                _ => {}
            }
            below = span.end;
        }
        Some(())
    }

    /// All the memory whose contents must be put back.
    pub(super) fn writable(&self) -> impl Iterator<Item = Region> {
        let is_open = |span: &&Span| self.openings.iter().any(|opening| span.holds(opening.span));
        let opened = self.reservations.iter().filter(is_open).map(|&span| Region { span, is_of_file: false });
        self.regions.iter().copied().chain(opened)
    }

    /// Undoes the mappings of a run.
    pub(super) fn restore(&mut self) {
        for span in self.made.iter() {
            // SAFETY: the run that used this memory is over.
            unsafe { kernel::call(SYS_munmap, [span.start, span.end - span.start]) };
        }
        self.made.clear();
        self.openings.iter_mut().for_each(|opening| opening.is_claimed = false);
        self.apparent_break = self.first_break;
    }

    fn is_made(&self, span: Span) -> bool {
        self.made.iter().any(|made| made.holds(span))
    }

    fn is_anonymous(&self, span: Span) -> bool {
        self.regions.iter().any(|region| !region.is_of_file && region.span.holds(span))
            || self.openings.iter().any(|opening| opening.span.holds(span))
    }

    /// Carries out a system call on mappings, or gives `None` if it could not be undone. `zero` may stand in for
    /// mapping anonymous memory anew.
    ///
    /// # Safety
    /// The call must be the program's own.
    pub(super) unsafe fn carry_out(
        &mut self,
        number: c_long,
        arguments: [usize; 6],
        zero: impl FnOnce(Span) -> Option<()>,
    ) -> Option<isize> {
        // SAFETY: passed on from the caller.
        let pass = || unsafe { kernel::call(number, arguments) };
        let [address, len, third, flags, ..] = arguments;
        let (span, flags, mode) = (Span::of(address, len), flags as c_int, third as c_int);
        let (result, new_len) = match number {
            SYS_brk => return self.move_break(address).map(|end| end as isize),
            SYS_mmap if flags & MAP_FIXED != 0 && self.is_made(span) => return Some(pass()),
            SYS_mmap if flags & MAP_FIXED != 0 => {
                let is_plain = mode == PROT_READ | PROT_WRITE
                    && flags & !MAP_NORESERVE == MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS;
                let is_there = self.is_anonymous(span);
                let map = || match is_there.then(|| zero(span)).flatten() {
                    Some(()) => span.start as isize,
                    None => pass(),
                };
                return is_plain.then(|| self.open(span, map))?;
            }
            SYS_mmap if flags & MAP_GROWSDOWN == 0 && !self.made.is_full() => (pass(), len),
            SYS_mremap if flags & !MREMAP_MAYMOVE == 0 && self.is_made(span) && !self.made.is_full() => {
                (pass(), third)
            }
            SYS_munmap if self.is_made(span) => (pass(), 0),
            SYS_mprotect if self.is_made(span) => return Some(pass()),
            // The others here are hints: on access, huge pages and core dumps.
            SYS_madvise
                if matches!(mode, MADV_NORMAL..=MADV_DONTNEED | MADV_NOHUGEPAGE..=MADV_DODUMP)
                    || self.is_made(span) =>
            {
                return Some(pass());
            }
            _ => return None,
        };
        if result >= 0 {
            let old = self.made.iter().position(|&made| made == span && number != SYS_mmap);
            old.inspect(|&index| self.made.swap_remove(index));
            (new_len > 0).then(|| self.made.push(Span::of(result as usize, new_len)));
        }
        Some(result)
    }

    /// Makes `span` fresh memory, by `map` if it is not fresh already.
    fn open(&mut self, span: Span, map: impl FnOnce() -> isize) -> Option<isize> {
        let is_used = self.openings.iter().any(|opening| opening.is_claimed && opening.span.meets(span));
        if let Some(opening) = self.openings.iter_mut().find(|opening| opening.span == span) {
            opening.is_claimed = true;
            return Some(if is_used { map() } else { span.start as isize });
        }
        if self.reservations.iter().any(|reservation| reservation.holds(span)) && !self.openings.is_full() {
            let result = map();
            (result >= 0).then(|| self.openings.push(Opening { span, is_claimed: true }));
            return Some(result);
        }
        self.is_anonymous(span).then(map)
    }

    /// Does what `brk` does, but keeps the pages, which saves the next run their faults.
    fn move_break(&mut self, wanted: usize) -> Option<usize> {
        let heap = &mut self.regions[0].span;
        if wanted < self.first_break {
            return (wanted == 0).then_some(self.apparent_break);
        }
        let [top, old_top] = [wanted, self.apparent_break].map(|end| Span::of(end, 0).end);
        if top > heap.end {
            // SAFETY: the heap only grows.
            if unsafe { kernel::call(SYS_brk, [top]) } as usize != top {
                return Some(self.apparent_break);
            }
            heap.end = top;
        } else if top < old_top {
            // The C library counts on zeros if it takes these again.
            Span { start: top, end: old_top }.discard();
        }
        self.apparent_break = wanted;
        Some(wanted)
    }

    /// Gives the heap the end that the program believes it has.
    pub(super) fn settle(&self) {
        // SAFETY: the program uses nothing past that end.
        unsafe { kernel::call(SYS_brk, [self.apparent_break]) };
    }
}
