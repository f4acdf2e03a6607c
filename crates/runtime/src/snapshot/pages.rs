//! The contents of the process's private pages at the snapshot, and putting them back.
//!
//! A page stays writable once it has been written to, so the set of them can grow only by a page fault.

use linux_raw_sys::general::{
    PAGE_IS_FILE, PAGE_IS_PFNZERO, PAGE_IS_PRESENT, PAGE_IS_SWAPPED, page_region, pm_scan_arg,
};

use super::kernel;
use super::layout::{Layout, Span};
use super::list::List;
use crate::x86_64::{PAGE, RSEQ_LEN, copy_bytes, copy_page};

/// With more pages than this to put back, a new process is as quick.
const MOST_PAGES: usize = 4096;
/// A later run that adds more pages than this is unusual, and those after it should not pay for them.
const MOST_GROWTH: usize = 256;
/// A longer span is quicker to map anew than to fill with zeros.
const LONGEST_ZEROED: usize = 1 << 20;

const PAGEMAP_SCAN: usize = libc::_IOWR::<pm_scan_arg>(b'f' as u32, 16) as usize;

#[derive(Clone, Copy)]
struct Page {
    address: usize,
    /// The address of its first contents, or 0 if those were zeros.
    copy: usize,
}

#[repr(C, align(4096))]
pub(super) struct Pages {
    copies: [[u8; PAGE]; MOST_PAGES],
    copied: usize,
    /// In the order of their addresses.
    known: List<Page, MOST_PAGES>,
    pub(super) pagemap: usize,
    /// The address of the thread's `rseq` area, or 0. The kernel writes it, and may kill a process that changes it.
    pub(super) rseq: usize,
    /// The number of page faults when the pages were last put back.
    faults: i64,
}

/// Calls `each` with the address of every page of `span` that this process has a copy of its own of.
fn scan(pagemap: usize, span: Span, mut each: impl FnMut(usize) -> Option<()>) -> Option<()> {
    let (shared, held) =
        ((PAGE_IS_FILE | PAGE_IS_PFNZERO).into(), (PAGE_IS_PRESENT | PAGE_IS_SWAPPED).into());
    let (mut found, mut start) = ([page_region { start: 0, end: 0, categories: 0 }; 16], span.start as u64);
    while start < span.end as u64 {
        let mut request = pm_scan_arg {
            size: size_of::<pm_scan_arg>() as u64,
            flags: 0,
            start,
            end: span.end as u64,
            walk_end: 0,
            vec: found.as_mut_ptr().expose_provenance() as u64,
            vec_len: found.len() as u64,
            max_pages: 0,
            category_inverted: shared,
            category_mask: shared,
            category_anyof_mask: held,
            return_mask: 0,
        };
        let arguments = [pagemap, PAGEMAP_SCAN, (&raw mut request).expose_provenance()];
        // SAFETY: the request names room for as many regions as it allows.
        let count = unsafe { kernel::attempt(libc::SYS_ioctl, arguments) }?;
        for region in found.get(..count)? {
            (region.start as usize..region.end as usize).step_by(PAGE).try_for_each(&mut each)?;
        }
        start = request.walk_end;
    }
    Some(())
}

impl Pages {
    /// Room that is free until [`save`](Self::save).
    pub(super) fn spare(&mut self) -> &mut [u8] {
        self.copies[..64].as_flattened_mut()
    }

    pub(super) fn save(&mut self, layout: &Layout) -> Option<()> {
        self.learn(layout, true, MOST_PAGES)
    }

    /// Fills a short `span` with zeros, if it is all mapped. DFSan maps its shadow anew in each run, and the page faults
    /// after that would have each run end in a scan of all its memory.
    ///
    /// # Safety
    /// The span must be anonymous and writable, and its contents no longer needed.
    pub(super) unsafe fn zero(&self, span: Span) -> Option<()> {
        let len = Some(span.end - span.start).filter(|len| (1..=LONGEST_ZEROED).contains(len))?;
        // SAFETY: `msync` only tells whether the span is mapped. The rest is passed on from the caller.
        unsafe {
            kernel::attempt(libc::SYS_msync, [span.start, len, libc::MS_ASYNC as usize])?;
            scan(self.pagemap, span, |address| {
                copy_page(0, address);
                Some(())
            })
        }
    }

    /// Adds the pages that have become private, if there are at most `most`.
    fn learn(&mut self, layout: &Layout, is_snapshot: bool, most: usize) -> Option<()> {
        let limit = self.known.len() + most;
        for region in layout.writable() {
            scan(self.pagemap, region.span, |address| {
                let Err(index) = self.known.binary_search_by_key(&address, |page| page.address) else {
                    return Some(());
                };
                let mut copy = 0;
                if is_snapshot || region.is_of_file {
                    if !is_snapshot {
                        Span { start: address, end: address + PAGE }.discard();
                    }
                    copy = self.copies.get_mut(self.copied)?.as_mut_ptr().expose_provenance();
                    self.copied += 1;
                    // SAFETY: the page is mapped, and so is the room for its copy.
                    unsafe { copy_page(address, copy) };
                }
                self.known.insert(index, Page { address, copy }).filter(|()| self.known.len() <= limit)
            })?;
        }
        Some(())
    }

    /// Gives every page its contents at the snapshot, or gives `None` if there are too many.
    ///
    /// # Safety
    /// Nothing may be in use in the program's memory.
    pub(super) unsafe fn restore(&mut self, layout: &Layout, is_first: bool) -> Option<()> {
        let may_have_grown = kernel::page_faults() != self.faults;
        if may_have_grown {
            self.learn(layout, false, if is_first { MOST_PAGES } else { MOST_GROWTH })?;
        }
        for page in self.known.iter() {
            let before = self.rseq.wrapping_sub(page.address);
            // SAFETY: known pages stay mapped and writable. The area is aligned, and so lies within one page.
            unsafe {
                if before < PAGE && page.copy != 0 {
                    let after = before + RSEQ_LEN;
                    copy_bytes(page.copy, page.address, before);
                    copy_bytes(page.copy + after, page.address + after, PAGE - after);
                } else {
                    copy_page(page.copy, page.address);
                }
            }
        }
        if may_have_grown {
            self.faults = kernel::page_faults();
        }
        Some(())
    }
}
