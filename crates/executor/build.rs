//! Compiles the libraries that are loaded into targets, and that travel inside the fuzzer.

use std::path::PathBuf;

fn build(library: &str, arguments: &[&str]) -> Result<(), Box<dyn std::error::Error>> {
    let mut compiler =
        cc::Build::new().opt_level(2).debug(false).warnings(false).try_get_compiler()?.to_command();
    compiler
        .args(["-shared", "-s"])
        .args(arguments)
        .arg("-o")
        .arg(PathBuf::from(std::env::var("OUT_DIR")?).join(library));
    if compiler.status()?.success() { Ok(()) } else { Err(format!("cannot build {library}").into()) }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=audit.c");
    println!("cargo::rerun-if-changed=emulation");
    println!("cargo::rerun-if-changed=recorder.c");
    build("audit.so", &["-nostdlib", "-ffreestanding", "-fno-stack-protector", "audit.c"])?;
    // The library's calls to its own functions must not go round through a sanitizer's.
    let parts = ["clock", "rand", "redirects", "sending", "sockets", "waiting", "words"];
    let sources = parts.map(|part| format!("emulation/{part}.c"));
    let flags = ["-Wl,-Bsymbolic", "-ftls-model=initial-exec", "-fno-delete-null-pointer-checks"];
    build("emulation.so", &Vec::from_iter(flags.into_iter().chain(sources.iter().map(String::as_str))))?;
    build("recorder.so", &[&flags[..], &["recorder.c"]].concat())
}
