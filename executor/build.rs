//! Compiles the dynamic loader's audit library, which travels inside the fuzzer.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=audit.c");
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join("audit.so");
    let mut compiler = cc::Build::new().warnings(false).try_get_compiler()?.to_command();
    compiler.args(["-shared", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-s", "audit.c", "-o"]);
    if compiler.arg(library).status()?.success() { Ok(()) } else { Err("cannot compile audit.c".into()) }
}
