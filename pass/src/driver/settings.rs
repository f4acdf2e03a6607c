//! What a compiler's job says about how its module is to be instrumented.

use std::path::Path;

use anyhow::Result;
use brink_protocol::table::Origin;

use super::job::Job;
use super::own_options::OwnOptions;
use crate::instrument::{Exemptions, Requested, Rules};
use crate::transform::Settings;

/// Options for which clang adds passes of its own, so that it must run the optimiser itself.
const ADD_PASSES: &str = "-fsanitize-coverage -fprofile-instrument -coverage- -finstrument-function -fpass-plugin -pg -fmemory-profile";
/// The sanitizers that do so.
const PASS_SANITIZERS: [&str; 6] = ["address", "hwaddress", "memory", "thread", "local-bounds", "dataflow"];

/// The optimisation level, as LLVM's pipelines name it.
fn level(job: &Job) -> &str {
    match job.options().rfind(|word| word.starts_with("-O")).unwrap_or("-O0") {
        "-O" | "-Og" => "O1",
        level @ ("-O0" | "-O1" | "-O2" | "-Os" | "-Oz") => &level[1..],
        _ => "O3",
    }
}

/// Where the source is compiled, unless its object is tied to this folder. A cache such as ccache shares an object
/// between checkouts if it has no debug information, or a map of its paths.
fn origin(job: &Job) -> Option<Origin> {
    let is_movable = job.values("-debug-info-kind=").next().is_none()
        || job.values("-fdebug-prefix-map=").next().is_some()
        || job.values("-fdebug-compilation-dir=").any(|folder| !Path::new(folder).is_absolute());
    let source = Some(job.input()).filter(|path| is_movable && path.is_relative() && path.is_file())?;
    Some(Origin {
        folder: std::env::current_dir().ok()?.to_str()?.into(),
        source: source.to_str()?.into(),
        hash: twox_hash::XxHash64::oneshot(0, &std::fs::read(source).ok()?),
    })
}

/// The checks of UBSan's that the user has asked for.
fn requested(job: &Job) -> Requested {
    let list = |prefix| Vec::from_iter(job.list(prefix).map(String::from));
    let (mut reported, mut trapping) = (list("-fsanitize="), list("-fsanitize-trap="));
    let (recovering, overflow) = (list("-fsanitize-recover="), String::from("signed-integer-overflow"));
    if job.has("-ftrapv") && !reported.contains(&overflow) {
        reported.push(overflow.clone());
        trapping.push(overflow);
    }
    let is_fatal = |check: &&String| trapping.contains(check) || !recovering.contains(check);
    Requested { fatal: reported.iter().filter(is_fatal).cloned().collect(), reported, trapping }
}

pub(super) fn rules(job: &Job, own: &OwnOptions) -> Rules {
    let cxx = job.language().starts_with("c++") || job.language() == "pcm";
    let [keeps_index_checks, keeps_pointer_checks] =
        ["array-bounds", "pointer-overflow"].map(|check| job.list("-fsanitize=").any(|asked| asked == check));
    Rules {
        cxx,
        wraps: job.has("-fwrapv"),
        optimised: level(job) != "O0",
        reduces: own.reduces,
        keeps_index_checks,
        keeps_pointer_checks,
    }
}

pub(super) fn keeps_debug_info(job: &Job) -> bool {
    job.values("-debug-info-kind=")
        .next_back()
        .is_some_and(|kind| !kind.to_string_lossy().starts_with("line-"))
}

pub(super) fn of(job: &Job, own: &OwnOptions) -> Result<Settings> {
    let mut exemptions = Exemptions::default();
    job.values("-fsanitize-ignorelist=").try_for_each(|list| exemptions.read(Path::new(list)))?;
    let clang_optimises =
        job.options().any(|word| ADD_PASSES.split(' ').any(|option| word.starts_with(option)))
            || job.list("-fsanitize=").any(|name| PASS_SANITIZERS.contains(&name));
    Ok(Settings {
        rules: rules(job, own),
        test_sources: own.test_sources.clone(),
        exemptions,
        requested: requested(job),
        pipeline: (!clang_optimises).then(|| format!("default<{}>", level(job))),
        keeps_debug_info: keeps_debug_info(job),
        origin: origin(job),
        has_twin: true,
        judge: None,
    })
}
