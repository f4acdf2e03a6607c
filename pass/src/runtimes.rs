//! The runtimes' objects, which the build script compiled.

use anyhow::Result;
use brink_protocol::symbols::MODEL_PREFIX;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

macro_rules! built {
    ($file:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

/// What goes into each fast program.
pub(crate) static FAST: [&[u8]; 1] = [built!("brink_runtime.o")];
/// What goes into each twin program.
pub(crate) static TWIN: [&[u8]; 4] =
    [built!("brink_taint_rt.o"), built!("printing.o"), built!("scanning.o"), built!("settings.o")];
/// An archive for each twin program or library, from which the linker takes the models of libstdc++ and zlib if used.
pub(crate) static OPTIONAL: &[u8] = built!("optional.a");
/// The `main` of a harness, for both.
pub(crate) static HARNESS_MAIN: &[u8] = built!("main.o");
/// An archive for both, from which the linker takes what a harness uses of libFuzzer's and AFL++'s interfaces.
pub(crate) static HARNESS: &[u8] = built!("harness.a");

/// The library functions that the twin's runtime stands in for.
pub(crate) fn modelled() -> Result<Vec<&'static str>> {
    let mut names = Vec::new();
    let members = ArchiveFile::parse(OPTIONAL)?.members().map(|member| member?.data(OPTIONAL));
    for bytes in TWIN.map(Ok).into_iter().chain(members) {
        let object = object::File::parse(bytes?)?;
        names.extend(object.symbols().filter_map(|symbol| symbol.name().ok()?.strip_prefix(MODEL_PREFIX)));
    }
    Ok(names)
}
