//! The compiler. Under a name that ends in `++` it stands in for clang++, and otherwise for clang.

use std::process::ExitCode;

use brink_pass::Language;

fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    let language = if name.to_string_lossy().ends_with("++") { Language::Cxx } else { Language::C };
    ExitCode::from(brink_pass::run(language, words.collect()).unwrap_or_else(|error| {
        eprintln!("brink-cc: error: {error:#}");
        2
    }))
}
