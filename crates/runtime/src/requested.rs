//! The checks of UBSan's that the user has asked for, in a program that runs by hand. Guards have taken their place.

use core::ffi::CStr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use brink_protocol::guard::gate::Gate;
use brink_protocol::symbols::Module;
use brink_protocol::{Action, Op, Operands};

use crate::sys;

/// The status with which UBSan ends a program.
const FATAL_STATUS: i32 = 1;

static HANDLER: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

/// Has `handler` called before a fatal error ends the program.
#[unsafe(no_mangle)]
extern "C" fn __brink_on_fatal_check(handler: extern "C" fn()) {
    HANDLER.store(handler as *mut (), Relaxed);
}

fn number(digits: Option<&[u8]>) -> u32 {
    digits.unwrap_or_default().iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}

/// Tells of an error at `site`, once, and ends the program if it is fatal.
pub(crate) fn check(module: &Module, site: u32, op: Op, operands: &Operands) {
    let Some(kind) = Some(op).filter(|op| op.action != Action::Loop).and_then(|op| op.fired(operands)) else {
        return;
    };
    // SAFETY: the pass ends the messages with a zero byte.
    let (mut is_fatal_here, messages) = (false, unsafe { CStr::from_ptr(module.messages) }.to_bytes());
    for line in messages.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let mut parts = line.splitn(4, |&byte| byte == b' ');
        let [own_site, own_kind, is_fatal] = [(); 3].map(|()| number(parts.next()));
        is_fatal_here |= own_site == site && is_fatal == 1;
        if (own_site, own_kind) != (site, kind as u32) {
            continue;
        }
        let (place, info) = (parts.next().unwrap_or_default(), kind.info());
        let words =
            [place, b": runtime error: ", info.name.as_bytes(), b": ", info.meaning.as_bytes(), b"\n"];
        sys::keeping_errno(|| words.into_iter().for_each(|part| _ = sys::write(2, part)));
        if is_fatal == 1 {
            // SAFETY: the pointer is null or a handler.
            unsafe { core::mem::transmute::<*mut (), Option<extern "C" fn()>>(HANDLER.load(Relaxed)) }
                .inspect(|it| it());
            sys::exit(FATAL_STATUS);
        }
    }
    if !is_fatal_here {
        // SAFETY: the module has a mode and a gate for each site.
        unsafe {
            module.modes.add(site as usize).write_volatile(0);
            module.gates.add(site as usize).write_volatile(Gate::CLOSED);
        }
    }
}
