//! Naming the sources of a link that have no guards, or no twin.

use std::collections::BTreeSet;
use std::path::Path;

use brink_protocol::section::{SITES_SECTION, TWIN_SECTION};
use brink_protocol::table::NO_GUARDS;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::job::Job;
use super::sections::{self, Elf};

/// A line names this many files, and counts the rest.
const MOST_NAMED: usize = 8;

/// The C and C++ sources that an object or a linked file names.
fn sources<'a>(elf: &Elf<'a>) -> impl Iterator<Item = &'a str> {
    let is_source =
        |name: &&str| [".c", ".cc", ".cpp", ".cxx", ".C"].iter().any(|extension| name.ends_with(extension));
    elf.symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::File)
        .filter_map(|it| it.name().ok())
        .filter(is_source)
}

fn is_systems(path: &Path) -> bool {
    path.canonicalize()
        .is_ok_and(|path| ["/usr/lib", "/usr/lib64", "/lib", "/lib64"].iter().any(|it| path.starts_with(it)))
}

/// What the file that `job` has `linked` lacks, as up to two sentences. The system's libraries go without saying.
pub(super) fn describe(job: &Job, linked: &[u8]) -> Vec<String> {
    let Ok(linked) = Elf::parse(linked) else { return Vec::new() };
    let (present, mut lacking) = (BTreeSet::from_iter(sources(&linked)), [BTreeSet::new(), BTreeSet::new()]);
    let paths = BTreeSet::from_iter(
        job.0[1..].iter().filter_map(|word| job.file_of(word)).filter(|it| !is_systems(it)),
    );
    for path in paths {
        sections::each_object(&path, |bytes, is_member| {
            let Ok(object) = Elf::parse(bytes) else { return };
            let has_code =
                object.sections().any(|section| section.kind() == SectionKind::Text && section.size() > 0);
            let lacks =
                [SITES_SECTION, TWIN_SECTION].iter().position(|name| object.section_by_name(name).is_none());
            if let Some(lacks) = lacks.filter(|_| has_code) {
                let taken = sources(&object).filter(|name| !is_member || present.contains(name));
                lacking[lacks].extend(taken.map(String::from));
            }
        });
    }
    let remedies = [NO_GUARDS, "no taint. brink-cc has said why"];
    let sentence = |(names, remedy): (&BTreeSet<String>, &str)| {
        let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(|name| name.escape_debug().to_string()))
            .join(", ");
        let rest = names.len().checked_sub(MOST_NAMED + 1).map(|rest| format!(" and {} more", rest + 1));
        format!("the files {named}{} have {remedy}", rest.unwrap_or_default())
    };
    lacking.iter().zip(remedies).filter(|(names, _)| !names.is_empty()).map(sentence).collect()
}
