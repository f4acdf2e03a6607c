//! The options of Brink's own, which clang never sees.

use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::instrument::TestSources;

pub(super) struct OwnOptions {
    /// Guards that cannot fire are to be dropped. `-fno-brink-reduction` keeps them, to measure what that gains.
    pub(super) reduces: bool,
    /// The patterns of `-fbrink-tests`.
    pub(super) test_sources: TestSources,
    /// `-fbrink-model=ilp32`: the errors of a 32-bit build are sought too.
    pub(super) has_model: bool,
}

impl OwnOptions {
    /// Takes them out of `arguments`.
    pub(super) fn take(arguments: &mut Vec<OsString>) -> Result<OwnOptions> {
        let mut own = OwnOptions { reduces: true, test_sources: TestSources::default(), has_model: false };
        let is_own = |word: &mut OsString| {
            ["-fbrink-", "-fno-brink-"].iter().any(|it| word.to_string_lossy().starts_with(it))
        };
        for word in arguments.extract_if(.., is_own) {
            let word = word.to_string_lossy();
            match word.split_once('=').unwrap_or((&word, "")) {
                ("-fno-brink-reduction", "") => own.reduces = false,
                ("-fbrink-model", model @ ("ilp32" | "lp64")) => own.has_model = model == "ilp32",
                ("-fbrink-tests", patterns) if !patterns.is_empty() => {
                    let added = patterns.split(',').try_for_each(|pattern| own.test_sources.add(pattern));
                    added.context("cannot use -fbrink-tests")?;
                }
                _ => anyhow::bail!(
                    "unknown option {word}; Brink's own are -fbrink-model=ilp32, -fbrink-tests=GLOB and -fno-brink-reduction"
                ),
            }
        }
        Ok(own)
    }
}
