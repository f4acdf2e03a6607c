//! Compiles the runtimes into objects, which then travel inside the compiler.
//!
//! Cargo cannot hand one crate's object to another, so `rustc` is called directly. Only the object is
//! kept: two Rust archives in one program would clash on the panic handler.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

#[path = "src/toolchain.rs"]
#[allow(dead_code, reason = "the compiler and the build scripts each use a part of it")]
mod toolchain;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn run(command: &mut Command) -> Outcome {
    let status =
        command.status().map_err(|error| format!("{command:?}: {error}. {}", toolchain::INSTALL_HINT))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

/// A call of `rustc` on the workspace's crate in `folder`, which uses the crates in `uses`.
fn rustc(out: &Path, folder: &str, uses: &[&str]) -> Command {
    println!("cargo::rerun-if-changed=../{folder}");
    let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    command
        .arg(format!("../{folder}/src/lib.rs"))
        .arg(format!("--crate-name=brink_{}", folder.replace('-', "_")));
    command.args([
        "--edition=2024",
        "-Copt-level=3",
        "-Cpanic=abort",
        "-Ccodegen-units=1",
        "--cap-lints=allow",
    ]);
    command
        .args(["--cfg=brink_embedded", "-Cforce-unwind-tables"])
        .arg("--out-dir")
        .arg(out)
        .arg("-L")
        .arg(out);
    for name in uses {
        command.arg(format!("--extern=brink_{name}={}/libbrink_{name}.rlib", out.display()));
    }
    command
}

fn main() -> Outcome {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let object = ["--crate-type=staticlib", "-Clto=fat", "--emit=obj,link"];
    run(rustc(&out, "protocol", &[]).arg("--crate-type=rlib"))?;
    run(rustc(&out, "runtime", &["protocol"]).args(object))?;
    run(rustc(&out, "runtime", &["protocol"]).args(["--crate-type=rlib", "--cfg=brink_twin"]))?;
    let bindings = env::var("DEP_BRINK_TAINT_OUT_DIR")?;
    run(rustc(&out, "taint-rt", &["protocol", "runtime"]).args(object).env("OUT_DIR", bindings))?;
    for (source, object) in
        [("../runtime/harness_main.c", "harness_main.o"), ("../taint-rt/shim.c", "shim.o")]
    {
        let flags =
            ["-O2", "-fPIC", "-Wno-prio-ctor-dtor", "-Wno-unknown-warning-option", "-c", source, "-o"];
        run(Command::new(toolchain::clang(false)).args(flags).arg(out.join(object)))?;
    }
    Ok(())
}
