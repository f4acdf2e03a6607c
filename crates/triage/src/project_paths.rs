//! Naming files relative to their project.
//!
//! The compiler names a file relative to its own folder, or else absolutely. A build in a folder of its own thus gives
//! absolute names, and a recursive `make` gives names from several folders.

use std::path::{Path, PathBuf};

use brink_campaign::{Campaign, Finding, Place};
use brink_protocol::table::is_system_path;

/// The places that `finding` names in the user's source.
fn places(finding: &mut Finding) -> impl Iterator<Item = &mut Place> {
    let sinks = finding.flow.iter_mut().flat_map(|flow| flow.sinks.iter_mut().chain(&mut flow.ordinary_use));
    let used = sinks.flat_map(|sink| [&mut sink.place].into_iter().chain(&mut sink.via));
    let all = [&mut finding.place].into_iter().chain(&mut finding.stack).chain(used);
    all.filter(|place| place.path.starts_with('/') && !is_system_path(&place.path))
}

/// The folder that the name of `place` is relative to, or else the one that holds its file.
fn base_of(place: &Place) -> PathBuf {
    let parts = if place.file.starts_with('/') { 1 } else { Path::new(&place.file).iter().count() };
    Path::new(&place.path).ancestors().nth(parts).unwrap_or("/".as_ref()).into()
}

fn common(a: PathBuf, b: PathBuf) -> PathBuf {
    a.iter().zip(&b).take_while(|(a, b)| a == b).map(|(part, _)| part).collect()
}

/// The top of the project, unless the compiler's names are already relative to one folder. That is the checkout which
/// holds all the sources, or else the deepest folder that holds them and the campaign's own.
fn top_of(campaign: &mut Campaign) -> Option<PathBuf> {
    let started_in = campaign.findings.first()?.finding.setup.start.folder.clone();
    let all = Vec::from_iter(campaign.findings.iter_mut().flat_map(|stored| places(&mut stored.finding)));
    let top = all.iter().map(|place| base_of(place)).reduce(common)?;
    if all.iter().all(|place| !place.file.starts_with('/') && base_of(place) == top) {
        return None;
    }
    // `/tmp` and `/home` hold many projects.
    let is_deep = |folder: &PathBuf| folder.iter().count() > 2;
    let checkout = top.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from);
    checkout
        .or(Some(common(top.clone(), started_in)).filter(is_deep))
        .or(Some(top).filter(|it| it.parent().is_some()))
}

/// Names each of the user's files in `campaign` relative to the top of their project.
pub fn make_paths_relative(campaign: &mut Campaign) {
    let Some(top) = top_of(campaign) else { return };
    let findings = campaign.findings.iter_mut().chain(&mut campaign.flaky);
    for place in findings.flat_map(|stored| places(&mut stored.finding)) {
        if let Ok(name) = Path::new(&place.path).strip_prefix(&top) {
            place.file = name.to_string_lossy().into();
        }
    }
}

#[test]
fn names_from_several_folders_become_relative_to_one() {
    let named = |files: &[(&str, &str)]| {
        let stored = |(file, path): &(&str, &str)| {
            let mut finding = crate::sample(serde_json::json!({ "file": file, "path": path }));
            finding.setup.start.folder = "/none/p/build".into();
            brink_campaign::StoredFinding { finding, input: "input".into(), reproducer: None }
        };
        let mut campaign = Campaign { findings: files.iter().map(stored).collect(), ..Campaign::default() };
        make_paths_relative(&mut campaign);
        Vec::from_iter(campaign.findings.into_iter().map(|it| it.finding.place.file)).join(" ")
    };
    assert_eq!(named(&[("src/a.c", "/none/q/src/a.c")]), "src/a.c");
    assert_eq!(named(&[("/none/p/src/a.c", "/none/p/src/a.c")]), "src/a.c");
    assert_eq!(named(&[("a.c", "/none/p/lib/a.c"), ("a.c", "/none/p/tool/a.c")]), "lib/a.c tool/a.c");
    assert_eq!(
        named(&[("/none/q/a.c", "/none/q/a.c"), ("/usr/include/a.h", "/usr/include/a.h")]),
        "a.c /usr/include/a.h"
    );
}
