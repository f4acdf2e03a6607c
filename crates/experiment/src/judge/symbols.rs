//! The source lines of a plain build's addresses. A sanitizer would start `llvm-symbolizer` for them in every run.

use std::collections::HashMap;
use std::path::Path;

use addr2line::Loader;

/// An address within a program or a library.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub(super) module: String,
    pub(super) offset: u64,
}

/// A source file by its canonical path, and a line in it. The line is 0 if the compiler has merged several.
pub(super) type Line = (String, u32);

#[derive(Default)]
pub(super) struct Symbols {
    modules: HashMap<String, Option<Loader>>,
    lines: HashMap<Frame, Vec<Line>>,
}

fn lines_in(module: &Loader, offset: u64) -> Vec<Line> {
    let Ok(mut calls) = module.find_frames(offset) else { return Vec::new() };
    let line = |location: addr2line::Location<'_>| {
        let path = Path::new(location.file?);
        let path = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        Some((path.to_string_lossy().into(), location.line.unwrap_or(0)))
    };
    std::iter::from_fn(|| calls.next().ok()?).filter_map(|call| line(call.location?)).collect()
}

impl Symbols {
    /// The lines of `frame`: its own, and then those of the calls that were inlined there.
    pub(super) fn lines_of(&mut self, frame: &Frame) -> Vec<Line> {
        let look_up = || {
            let module =
                self.modules.entry(frame.module.clone()).or_insert_with(|| Loader::new(&frame.module).ok());
            module.as_ref().map(|module| lines_in(module, frame.offset)).unwrap_or_default()
        };
        self.lines.entry(frame.clone()).or_insert_with(look_up).clone()
    }
}
