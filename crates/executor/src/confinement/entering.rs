//! What a child does between `fork` and `exec` to confine itself, and the descriptors that it hands to its parent.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::libc;
use rustix::fs::{Mode, OFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use rustix::thread::CapabilitySet;
use seccompiler::BpfProgram;

use super::landlocking;
use super::view::View;

/// Root keeps the capabilities that let it act as any user on the files that it may reach, and loses all others.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID);
const MESSAGE_SPACE: usize = rustix::cmsg_space!(ScmRights(4));

/// The parent's side.
pub(super) struct Entry(UnixDatagram);

/// The child's side.
pub(super) struct Enter {
    view: Option<View>,
    ruleset: Option<OwnedFd>,
    filter: BpfProgram,
    parent: UnixDatagram,
}

/// What a confined child has handed over.
pub(super) struct Entered {
    /// The descriptor on which the filter's calls arrive.
    pub(super) listener: OwnedFd,
    /// The child's `/`.
    pub(super) root: OwnedFd,
    /// If the child has a view: the upper layer of its overlays, and its mount namespace.
    pub(super) view: Option<(OwnedFd, OwnedFd)>,
    /// A bit for each overlay that has been mounted.
    pub(super) mounted: u32,
}

impl Entry {
    pub(super) fn new(
        view: Option<View>,
        ruleset: Option<OwnedFd>,
        filter: BpfProgram,
    ) -> Result<(Entry, Enter)> {
        let (own, parent) =
            UnixDatagram::pair().context("cannot make a pair of sockets; raise `ulimit -n`")?;
        Ok((Entry(own), Enter { view, ruleset, filter, parent }))
    }

    /// Takes the message of a child that has started.
    pub(super) fn receive(self) -> Result<Entered> {
        let (mut space, mut mounted) = ([MaybeUninit::uninit(); MESSAGE_SPACE], [0; 4]);
        let mut extra = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
        rustix::net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut mounted)], &mut extra, flags)?;
        let Some(RecvAncillaryMessage::ScmRights(mut given)) = extra.drain().next() else {
            return Err(Errno::EMFILE.into());
        };
        let (listener, root) = given.next().zip(given.next()).ok_or(Errno::EMFILE)?;
        let (view, mounted) = (given.next().zip(given.next()), u32::from_ne_bytes(mounted));
        // Without the upper layer no write could be undone.
        ensure!(view.is_some() || mounted == 0, Errno::EMFILE);
        Ok(Entered { listener, root, view, mounted })
    }
}

/// Takes from this process the means of leaving its confinement. It makes only system calls.
pub(super) fn drop_privileges() -> io::Result<()> {
    // If root stood to gain any at `exec`, the kernel would turn address randomisation back on.
    for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !KEPT_CAPABILITIES.contains(capability) {
            rustix::thread::remove_capability_from_bounding_set(capability).ok();
        }
    }
    let mut capabilities = rustix::thread::capabilities(None)?;
    capabilities.effective &= KEPT_CAPABILITIES;
    capabilities.permitted &= KEPT_CAPABILITIES;
    capabilities.inheritable &= KEPT_CAPABILITIES;
    rustix::thread::set_capabilities(None, capabilities)?;
    // This also keeps `exec` from giving root its capabilities back.
    rustix::thread::set_no_new_privs(true)?;
    Ok(())
}

impl Enter {
    /// Confines this process. It makes only system calls.
    pub(super) fn run(&mut self) -> io::Result<()> {
        let (upper, mounted) = self.view.as_mut().map(View::enter).transpose()?.unzip();
        drop_privileges()?;
        self.ruleset.as_ref().map(landlocking::enter).transpose()?;
        // A descriptor that Brink has inherited may lead to a real file.
        // SAFETY: no memory is involved, and no descriptor closes before `exec`.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };

        let root = rustix::fs::open(c"/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let mounts = rustix::fs::open(c"/proc/self/ns/mnt", OFlags::CLOEXEC, Mode::empty())?;
        let listener = self.install_filter()?;
        let all = [listener.as_fd(), root.as_fd(), upper.as_ref().unwrap_or(&root).as_fd(), mounts.as_fd()];
        let mut space = [MaybeUninit::uninit(); MESSAGE_SPACE];
        let mut extra = SendAncillaryBuffer::new(&mut space);
        extra.push(SendAncillaryMessage::ScmRights(&all[..if upper.is_some() { 4 } else { 2 }]));
        let mounted = mounted.unwrap_or(0).to_ne_bytes();
        rustix::net::sendmsg(&self.parent, &[IoSlice::new(&mounted)], &mut extra, SendFlags::empty())?;
        Ok(())
    }

    fn install_filter(&self) -> io::Result<OwnedFd> {
        let program = libc::sock_fprog {
            len: self.filter.len() as u16,
            filter: self.filter.as_ptr().cast_mut().cast(),
        };
        // Older kernels slow a filtered process against speculation unless they are told not to.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel reads a program of the stated length.
        let install = |flags: libc::c_ulong| unsafe {
            Errno::result(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))
        };
        // From Linux 5.19 on, a signal need not interrupt a call that the monitor is judging.
        let listener =
            install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(flags))?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
    }
}
