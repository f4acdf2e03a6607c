//! Keeping the extensions of seeds, for a program that tells formats apart by them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Input, InputPart, Instance, Scene, Setup};
use brink_executor::{Execute, Executor, Target, joined, placeholder};
use brink_protocol::Checks;
use brink_protocol::coverage::CONTEXT_BYTES;
use rustc_hash::FxHashSet;

use crate::options::Options;
use crate::seeds::Seed;
use crate::tuning::MOST_EXTENSIONS;

const STEM: &str = "input";
const LONGEST: usize = 16;

fn extension_of(path: &Path) -> Option<&str> {
    let is_plain =
        |text: &&str| text.len() <= LONGEST && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    path.extension()?.to_str().filter(is_plain)
}

fn name(input: &mut Input, name: String) {
    input
        .parts
        .insert(InputPart::Scene, Scene { name: Some(name), ..Scene::default() }.register().contents());
}

/// Gives the seed `input` the extension of its `path`, unless it has a name of its own.
pub(crate) fn keep(input: &mut Input, path: &Path) {
    if let Some(extension) = extension_of(path).filter(|_| input.scene().is_none()) {
        name(input, format!("{STEM}.{extension}"));
    }
}

/// Whether the campaign is to keep the extensions of `seeds`. That is so if one of them gives a run edges that a made-up
/// extension does not, or a tenth more than it has with none.
pub(crate) fn matter(options: &Options, seeds: &[Seed]) -> Result<bool> {
    let words = &options.setup.start.command[1..];
    if !placeholder::is_in(words) || placeholder::file_name(words) != STEM || options.setup.feed.scene {
        return Ok(false);
    } else if Instance::has_part(&options.out, &options.name, InputPart::Scene) {
        return Ok(true);
    }
    let samples =
        BTreeMap::from_iter(seeds.iter().filter_map(|seed| Some((extension_of(&seed.path)?, &seed.path))));
    if samples.is_empty() {
        return Ok(false);
    }
    let setup = Setup { feed: options.setup.feed.with([InputPart::Scene]), ..options.setup.clone() };
    // A harness, or a program that is linked statically, cannot be given another name for each run.
    let Ok(mut executor) = Executor::start(Arc::new(Target::open(&setup)?), Checks::NONE) else {
        return Ok(false);
    };
    for (extension, path) in samples.into_iter().take(MOST_EXTENSIONS) {
        let mut input = Input::read(path)?.for_search();
        let mut edges = |file: String| {
            name(&mut input, file);
            executor.load(&[joined(&setup, &input)])?;
            executor.run_alone()?;
            anyhow::Ok(FxHashSet::from_iter(
                executor.hits().into_iter().map(|hit| hit.0).filter(|&it| it >= CONTEXT_BYTES),
            ))
        };
        let [own, none] = [edges(format!("{STEM}.{extension}"))?, edges(STEM.into())?];
        let made_up = edges(format!("{STEM}.{}", "q".repeat(extension.len())))?;
        if own.iter().any(|edge| !none.contains(edge) && !made_up.contains(edge))
            || 10 * own.len() > 11 * none.len()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
