//! Compiles the runtimes into objects, which then travel inside the compiler.
//!
//! Cargo cannot hand one crate's object to another, so a second Cargo builds them, in the profile `runtime`. Only the
//! object is kept: two Rust archives in one program would clash on the panic handler.

#![allow(dead_code, unused_imports, reason = "this script uses only a part of the modules that it includes")]

#[path = "src/dfsan.rs"]
mod dfsan;
#[path = "src/ir/mod.rs"]
mod ir;
#[path = "src/toolchain.rs"]
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, anyhow, ensure};
use brink_protocol::symbols::MODEL_PREFIX;
use inkwell::context::Context;
use inkwell::module::Module;

use crate::ir::Node;

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("{command:?}. {}", toolchain::INSTALL_HINT))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Builds the workspace's `package` with all that it depends on into one `object`. `variant` is `fast` or `twin`.
fn build_runtime(out: &Path, package: &str, variant: &str, object: &str) -> Result<()> {
    let (mut cargo, folder) = (Command::new(env::var("CARGO")?), out.join(variant));
    cargo.args(["rustc", "--locked", "--no-default-features", "--profile=runtime", "--crate-type=staticlib"]);
    cargo.args(["--package", package, "--target-dir"]).arg(&folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    cargo.arg("--").arg(format!("--emit=obj={}", out.join(object).display()));
    // The flags and the linter of the outer build are for the fuzzer, and not for the user's programs.
    let twin = if variant == "twin" { "--cfg=brink_twin" } else { "" };
    let flags = format!("--cfg=brink_embedded -Cforce-unwind-tables --cap-lints=allow {twin}");
    cargo.env("RUSTFLAGS", flags).env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo.env_remove("CARGO_INCREMENTAL");
    run(cargo.env("BRINK_DFSAN_BINDINGS", env::var("DEP_BRINK_TAINT_BINDINGS")?))
}

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for folder in ["crates/protocol", "crates/runtime", "taint-rt"] {
        println!("cargo::rerun-if-changed=../{folder}");
    }
    build_runtime(&out, "brink-runtime", "fast", "brink_runtime.o")?;
    build_runtime(&out, "brink-taint-rt", "twin", "brink_taint_rt.o")?;
    let shims = ["printing", "scanning", "settings", "gzip"].map(|name| format!("taint-rt/shims/{name}.c"));
    let harness =
        ["driver", "handover", "counters", "mutate", "afl_init", "afl_loop", "afl_buffer", "afl_hints"];
    let harness_sources =
        harness.iter().chain(&["main"]).map(|name| format!("crates/runtime/harness/{name}.c"));
    for source in shims.into_iter().chain(harness_sources) {
        let source = Path::new("..").join(source);
        let object = out.join(source.file_name().unwrap_or_default()).with_extension("o");
        let flags = [
            "-O2",
            "-fPIC",
            "-fno-omit-frame-pointer",
            "-Wno-prio-ctor-dtor",
            "-Wno-unknown-warning-option",
            "-c",
        ];
        run(Command::new(toolchain::clang(false)).args(flags).arg(source).arg("-o").arg(object))?;
    }
    fs::remove_file(out.join("harness.a")).ok();
    run(Command::new("ar")
        .args(["rcsD", "harness.a"])
        .args(harness.map(|name| format!("{name}.o")))
        .current_dir(&out))?;
    build_library(&out, "libstdcxx", "-stdlib=libstdc++")?;
    build_library(&out, "libcxx", "-stdlib=libc++")?;
    run(Command::new("ar").args(["rcsD", "optional.a", "libstdcxx.o", "libcxx.o", "gzip.o"]).current_dir(out))
}

/// Makes the object of the instrumented parts of a C++ library, which links with plain code as any twin does.
fn build_library(out: &Path, name: &str, choice: &str) -> Result<()> {
    let source = &*format!("../taint-rt/shims/{name}.cpp");
    let [bitcode, object] = ["bc", "o"].map(|extension| out.join(name).with_extension(extension));
    // This is the slowest step, and seldom needed when another part of a runtime has changed.
    let changed = |path: &Path| fs::metadata(path).and_then(|data| data.modified()).ok();
    let inputs = [source, "../taint-rt/shims/shims.h", "build.rs", "src/dfsan.rs", "src/toolchain.rs"];
    if inputs.iter().all(|input| changed(Path::new(input)) < changed(&object)) {
        return Ok(());
    }

    let mut clang = Command::new(toolchain::clang(true));
    clang.args([choice, "-std=c++17", "-O1", "-fPIC", "-fno-access-control", "-w", "-c", "-emit-llvm"]);
    clang.args(["-fsanitize=dataflow", "-fno-sanitize-ignorelist"]);
    clang.args(toolchain::DFSAN_OPTIONS.iter().flat_map(|option| ["-mllvm", option]));
    run(clang.arg(source).arg("-o").arg(&bitcode))?;

    let context = Context::create();
    let module = Module::parse_bitcode_from_path(&bitcode, &context).map_err(|error| anyhow!("{error}"))?;
    dfsan::preset_result_labels(&module)?;
    dfsan::remove_suffixes(&module);
    // A stream that is in step with stdio reads through these.
    for name in ["getc", "ungetc", "fread"] {
        module
            .get_function(name)
            .inspect(|&function| Node::of(function).rename(&format!("{MODEL_PREFIX}{name}")));
    }
    ensure!(module.write_bitcode_to_path(&bitcode), "cannot write {}", bitcode.display());
    let flags = ["-O1", "-fPIC", "-Xclang", "-disable-llvm-passes", "-c"];
    run(Command::new(toolchain::clang(false)).args(flags).arg(&bitcode).arg("-o").arg(object))
}
