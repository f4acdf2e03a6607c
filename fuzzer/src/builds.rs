//! Telling whether the program has been built anew since the last start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use brink_campaign::{Build, FunctionSet, GoneNote};
use brink_executor::Launch;

use crate::locks::Lock;

/// Adds to `build` each of `paths` that it lacks, with the hash of what the file holds now.
fn add_to_build(build: &mut Build, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
    for path in paths {
        let hash = || std::fs::read(&path).map_or(0, |bytes| twox_hash::XxHash64::oneshot(0, &bytes));
        build.entry(path.as_ref().to_string_lossy().into()).or_insert_with(|| format!("{:016x}", hash()));
    }
}

/// Whether `target` is as it was at `build`: each file that it had loaded then is unchanged, and it loads no other.
pub(crate) fn is_built_as(target: &dyn Launch, build: &Build) -> bool {
    let mut now = Build::new();
    add_to_build(&mut now, build.keys().map(Into::into).chain(target.images()));
    now == *build
}

/// The program as it is now, and as it was when the findings were last confirmed.
pub(crate) struct Builds {
    current: Lock<Build>,
    earlier: Build,
    /// The functions of the earlier one, if they were stored.
    pub(crate) earlier_functions: Option<FunctionSet>,
    /// The two are the same.
    pub(crate) is_unchanged: bool,
    /// The findings have been confirmed on the current build.
    pub(crate) is_checked: AtomicBool,
    /// For each instance that has stopped on an older build, its findings that the current one lacks.
    pub(crate) gone_from: Lock<BTreeMap<String, GoneNote>>,
}

impl Builds {
    pub(crate) fn new(
        target: &dyn Launch,
        earlier: Build,
        earlier_functions: Option<FunctionSet>,
        gone_from: BTreeMap<String, GoneNote>,
    ) -> Builds {
        let (is_unchanged, mut current) = (is_built_as(target, &earlier), Build::new());
        let earlier_images = earlier.keys().map(PathBuf::from).filter(|path| path.exists());
        add_to_build(&mut current, earlier_images.chain(target.images()));
        let (current, gone_from) = (Lock::new(current), Lock::new(gone_from));
        Builds {
            current,
            earlier,
            earlier_functions,
            is_unchanged,
            is_checked: AtomicBool::new(is_unchanged),
            gone_from,
        }
    }

    /// The functions of the build on which the findings were last confirmed.
    pub(crate) fn confirmed_functions(&self, target: &dyn Launch) -> Option<FunctionSet> {
        if !self.is_checked.load(Relaxed) {
            return self.earlier_functions.clone();
        }
        let mut functions = brink_identity::functions_of(&target.program());
        // This start may not yet have loaded every library that an earlier one did.
        if self.is_unchanged {
            functions.extend(self.earlier_functions.clone().unwrap_or_default());
        }
        Some(functions)
    }

    /// The build on which the findings were last confirmed.
    pub(crate) fn confirmed(&self, target: &dyn Launch) -> Build {
        let mut current = self.current.lock();
        add_to_build(&mut current, target.images());
        if self.is_checked.load(Relaxed) { current.clone() } else { self.earlier.clone() }
    }
}
