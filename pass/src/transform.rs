//! The pass, from bitcode to bitcode. It runs no other program, and knows no command line.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use brink_protocol::section::{self, JUDGE_SECTION, SITES_SECTION, TWIN_SECTION, Tag};
use brink_protocol::table::{ModuleTable, Origin};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;

use crate::instrument::{self, Exemptions, Requested, Rules, TestSources, Widths};
use crate::lower::{self, Machine};
use crate::{ir, runtimes};

/// How a module is to be instrumented.
pub struct Settings {
    /// What the command line says about the source's rules.
    pub rules: Rules,
    /// The code that gets no guards.
    pub exemptions: Exemptions,
    /// The sources whose calls can be searched.
    pub test_sources: TestSources,
    /// The checks of UBSan's that the user has asked for.
    pub requested: Requested,
    /// The passes that optimise the fast program, as for `opt -passes`, or `None` if clang is to run them later.
    pub pipeline: Option<String>,
    /// The user has asked for more debug information than line tables.
    pub keeps_debug_info: bool,
    /// Where the module is compiled, if a cache may move it.
    pub origin: Option<Origin>,
    /// The module is to have a twin.
    pub has_twin: bool,
    /// Under `-fbrink-model=ilp32`, what has been made of the source for i386.
    pub judge: Option<JudgeFiles>,
}

/// The files of a source's 32-bit build.
pub struct JudgeFiles {
    /// The front end's bitcode, with UBSan's checks.
    pub bitcode: PathBuf,
    /// The object for the judge.
    pub object: PathBuf,
}

fn read<'c>(context: &'c Context, path: &Path) -> Result<Module<'c>> {
    let module = MemoryBuffer::create_from_file(path).and_then(|ir| context.create_module_from_ir(ir));
    module.map_err(|error| anyhow!("{error}"))
}

/// Turns the i386 front end's bitcode in `input` into that of the judge, in `output`.
pub(crate) fn prepare_judge(input: &Path, output: &Path) -> Result<()> {
    let context = Context::create();
    let module = read(&context, input)?;
    instrument::check_casts(&module)?;
    ensure!(module.write_bitcode_to_path(output), "cannot write {}", output.display());
    Ok(())
}

/// The options of `clang -cc1` with which it reads a source as the pass needs: with its checks, and no fused operations.
pub fn language_options(rules: Rules) -> [String; 3] {
    let checks = instrument::clang_checks(rules);
    [format!("-fsanitize={checks}"), format!("-fsanitize-recover={checks}"), "-ffp-contract=off".into()]
}

/// The options of `clang -cc1` with which it emits what the pass takes: unoptimised bitcode with source locations.
pub fn emitting_options(rules: Rules, has_debug_info: bool) -> Vec<&'static str> {
    // Prototypes need types, which cost little in C and much in C++.
    let debug_info =
        if rules.cxx { "-debug-info-kind=line-tables-only" } else { "-debug-info-kind=constructor" };
    let own = [debug_info, "-dwarf-version=5"].into_iter().filter(|_| !has_debug_info);
    ["-emit-llvm-bc", "-disable-llvm-passes", "-disable-O0-optnone"].into_iter().chain(own).collect()
}

/// Where the twin's object must be when the fast program's bitcode `output` is compiled.
pub(crate) fn twin_object(output: &Path) -> PathBuf {
    output.with_extension("twin.o")
}

/// Where the twin is left as bitcode if it has assembly, which only the user's own options can compile.
pub(crate) fn twin_bitcode(output: &Path) -> PathBuf {
    output.with_extension("twin.bc")
}

/// Turns the IR in `input` into the bitcode of the fast program, in `output`. The twin and the site table are written
/// beside `output`, whose assembly includes them when it is compiled.
pub fn instrument(input: &Path, output: &Path, settings: &Settings) -> Result<()> {
    let context = Context::create();
    let module = read(&context, input)?;
    let machine = Machine::new(&module, settings.rules.optimised)?;
    let hash = twox_hash::XxHash64::oneshot(settings.judge.is_some().into(), &fs::read(input)?).max(1);
    let (twin, table) = split(&module, &machine, hash, settings)?;
    let write = |module: &Module<'_>, path: &Path| {
        ensure!(module.write_bitcode_to_path(path), "cannot write {}", path.display());
        Ok(())
    };

    let sites = output.with_extension("sites");
    fs::write(&sites, table.encode()).with_context(|| format!("cannot write {}", sites.display()))?;
    embed(&module, &sites, SITES_SECTION, Tag::Sites);
    if let Some(twin) = &twin {
        match ir::has_assembly(twin) {
            true => write(twin, &twin_bitcode(output))?,
            false => Machine::new(twin, false)?.write_object(twin, &twin_object(output))?,
        }
        embed(&module, &twin_object(output), TWIN_SECTION, Tag::TwinObject);
    }
    if let Some(judge) = &settings.judge {
        embed(&module, &judge.object, JUDGE_SECTION, Tag::JudgeObject);
    }
    write(&module, output)?;
    // The process is about to end, so the modules need not be taken apart.
    std::mem::forget((twin, module));
    std::mem::forget(context);
    Ok(())
}

/// Makes `module` the fast program. Gives its twin, and the table of the sites that they share.
pub(crate) fn split<'c>(
    module: &Module<'c>,
    machine: &Machine,
    hash: u64,
    settings: &Settings,
) -> Result<(Option<Module<'c>>, ModuleTable)> {
    let widths = settings
        .judge
        .as_ref()
        .map(|judge| read(&Context::create(), &judge.bitcode).map(|module| Widths::of(&module)));
    let mut marked = instrument::mark(module, machine, settings, widths.transpose()?.as_ref(), hash)?;
    marked.table.origin.clone_from(&settings.origin);
    settings.requested.apply(&mut marked.table);
    verify(module)?;
    if !settings.keeps_debug_info {
        // The line tables stay, to give a crash its place.
        machine.run(module, "strip-nonlinetable-debuginfo")?;
    }
    let twin = settings.has_twin.then(|| ir::copy(module));
    if let Some(twin) = &twin {
        lower::twin::lower(twin, &marked, machine, &runtimes::modelled()?, settings.rules.optimised)?;
        verify(twin)?;
    }
    lower::fast::lower(module, &marked, machine, settings.pipeline.as_deref())?;
    verify(module)?;
    Ok((twin, marked.table))
}

/// Has the assembler put the file `payload` into a `section` of `module` that is never loaded into memory.
fn embed(module: &Module<'_>, payload: &Path, section: &str, tag: Tag) {
    let escaped = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("\\{byte:03o}")));
    let header = section::header(tag, 0);
    let (start, file) =
        (escaped(&header[..header.len() - size_of::<u64>()]), escaped(payload.as_os_str().as_bytes()));
    let assembly = format!(
        ".pushsection {section},\"\",@progbits\n.ascii \"{start}\"\n.quad .L{section}.end - .L{section}.start\n\
         .L{section}.start:\n.incbin \"{file}\"\n.L{section}.end:\n.popsection\n"
    );
    ir::append_assembly(module, assembly.as_bytes());
}

fn verify(module: &Module<'_>) -> Result<()> {
    module.verify().map_err(|error| anyhow!("invalid IR: {}", error.to_string()))
}
