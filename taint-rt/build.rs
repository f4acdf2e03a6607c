//! Generates the bindings to DFSan from the header of the clang in use.

use std::path::PathBuf;

#[path = "../pass/src/toolchain.rs"]
#[allow(dead_code, reason = "the compiler and the build scripts each use a part of it")]
mod toolchain;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let headers = toolchain::resource_folder()?.join("include");
    let bindings = PathBuf::from(std::env::var("OUT_DIR")?).join("dfsan.rs");
    bindgen::builder()
        .header(headers.join("sanitizer/dfsan_interface.h").to_string_lossy())
        .clang_args(["-ffreestanding".into(), format!("-isystem{}", headers.display())])
        .allowlist_function("dfsan_(set|read)_label")
        .use_core()
        .generate_comments(false)
        .generate()
        .map_err(|error| format!("cannot read DFSan's header: {error}. {}", toolchain::INSTALL_HINT))?
        .write_to_file(&bindings)?;
    // The `pass` crate compiles this one a second time, into the object that goes into each twin.
    println!("cargo::metadata=out_dir={}", std::env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
