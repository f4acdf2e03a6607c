//! `brink completions` and `brink man`, which describe the command itself.

use std::path::Path;

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::{Flagged, print};

const COMPILER_PAGE: &str = include_str!("../brink-cc.1");

pub(crate) fn completions(shell: Shell) -> Result<Flagged> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::definition(), "brink", &mut script);
    print(|out| out.write_all(&script)).map(|()| false)
}

pub(crate) fn man(folder: &Path) -> Result<Flagged> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(crate::definition(), folder))
        .and_then(|()| {
            ["brink-cc.1", "brink-c++.1"]
                .iter()
                .try_for_each(|name| std::fs::write(folder.join(name), COMPILER_PAGE))
        })
        .with_context(|| format!("cannot write in {}; name a folder that you may write", folder.display()))?;
    Ok(false)
}
