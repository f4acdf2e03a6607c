//! Turning a call stack's addresses into places in the user's source.

use std::path::{Path, PathBuf};

use addr2line::Loader;
use brink_campaign::Place;
use brink_protocol::shared::StackFrame;
use brink_protocol::table::SourceFile;
use rustc_hash::FxHashMap;

use crate::checkout;
use crate::image::Image;
use crate::program::Program;
use crate::server::Server;

/// The debug information of instrumented files, loaded on first use.
#[derive(Default)]
pub(crate) struct Symbols {
    loaders: FxHashMap<PathBuf, Option<Loader>>,
}

impl Symbols {
    /// The frames of the last crash or hang that lie in instrumented source, innermost first. Also gives the offsets
    /// of those in instrumented files, which stripped ones have too.
    pub(crate) fn stack(&mut self, server: &Server) -> (Vec<Place>, Vec<u64>) {
        let frames = server.memory.frames.iter().take(server.memory.control.frame_len.get() as usize);
        self.places(server, frames.map(|slot| slot.get()))
    }

    /// As [`stack`](Self::stack), for calls that are known only by their `addresses` in the process.
    pub(crate) fn stack_at(&mut self, server: &Server, addresses: &[u64]) -> (Vec<Place>, Vec<u64>) {
        let images = server.images();
        let frame = |&address: &u64| {
            let below = (0..).zip(&images).filter(|(_, (_, bias))| *bias <= address);
            below.max_by_key(|(_, (_, bias))| *bias).map(|(image, _)| StackFrame { image, address })
        };
        self.places(server, addresses.iter().filter_map(frame))
    }

    fn places(
        &mut self,
        server: &Server,
        frames: impl Iterator<Item = StackFrame>,
    ) -> (Vec<Place>, Vec<u64>) {
        let images = server.images();
        let (mut places, mut offsets) = (Vec::new(), Vec::new());
        let mut has_symbols = false;
        for frame in frames {
            let Some((path, bias)) = images.get(frame.image as usize) else { continue };
            let load =
                || Image::open(path).ok().filter(Image::is_instrumented).and_then(|_| Loader::new(path).ok());
            let Some(loader) = self.loaders.entry(path.clone()).or_insert_with(load) else { continue };
            let address = frame.address.wrapping_sub(*bias);
            offsets.push(address);
            has_symbols |= loader.find_symbol(address).is_some();
            let Ok(mut inlined) = loader.find_frames(address) else { continue };
            while let Ok(Some(call)) = inlined.next() {
                let Some(location) = call.location else { continue };
                let Some(file) = location.file.and_then(|file| source_file(&server.program, Path::new(file)))
                else {
                    continue;
                };
                let function = call.function.and_then(|name| name.demangle().ok().map(String::from));
                // With line tables alone, a function into which nothing was inlined has only its symbol.
                let symbol = || {
                    loader.find_symbol(address).map(|name| addr2line::demangle_auto(name.into(), None).into())
                };
                let function = function.or_else(symbol).unwrap_or_default();
                places.push(Place {
                    file: file.name,
                    path: file.path,
                    function,
                    line: location.line.unwrap_or(0),
                    column: location.column.unwrap_or(0),
                });
            }
        }
        // A crash within Brink's own runtime, as when it frees a harness's input, has offsets that shift with each build.
        offsets.retain(|_| !(has_symbols && places.is_empty()));
        (places, offsets)
    }
}

/// The user's source file at `path`, or `None` for a system header or a sanitizer's own source.
fn source_file(program: &Program, path: &Path) -> Option<SourceFile> {
    let moved =
        program.moves.iter().find_map(|moved| checkout::apply(moved, path).filter(|path| path.is_file()));
    let path = moved.as_deref().unwrap_or(path);
    let path = path.canonicalize().unwrap_or_else(|_| path.components().collect());
    let mut files = program.modules().flat_map(|module| &module.files);
    let is_same = |file: &&SourceFile| {
        let known = Path::new(&file.path);
        known.file_name() == path.file_name()
            && (known.ends_with(&path) || known.canonicalize().is_ok_and(|known| known == path))
    };
    files.find(is_same).filter(|file| !file.is_system_header()).cloned()
}
