//! `brink expand`.

use std::path::PathBuf;

use anyhow::Result;
use brink_campaign::Input;
use clap::Args;

use crate::{Flagged, print};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A stored input: a recipe or a plain file
    #[arg(value_name = "INPUT")]
    file: PathBuf,
}

pub(crate) fn run(Arguments { file }: Arguments) -> Result<Flagged> {
    let input = Input::read(&file)?;
    print(|out| match input.recipe() {
        Some(recipe) => recipe.write_to(out),
        None => out.write_all(&input.bytes),
    })?;
    Ok(false)
}
