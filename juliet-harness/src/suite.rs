//! Finding the cases in a folder, and choosing among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobSet};
use walkdir::WalkDir;

use crate::weakness::{WEAKNESSES, Weakness, refusal};

const SUPPORT: &str = "testcasesupport";
const LARGEST_FILE: u64 = 1 << 20;

/// The files that share a name up to the flow number.
pub(crate) struct Case {
    /// As in `CWE190_Integer_Overflow__char_fscanf_add_54`.
    pub(crate) name: String,
    pub(crate) weakness: &'static Weakness,
    /// As in `char_fscanf_add`.
    pub(crate) family: String,
    pub(crate) flow: u32,
    /// The case's folder within the CWE's, such as `s01`, or nothing.
    pub(crate) subset: String,
    /// The case's sources and headers, by absolute path.
    pub(crate) files: Vec<PathBuf>,
}

/// A case that is not about arithmetic.
struct Uncovered {
    /// The CWE in whose folder it lies.
    number: u32,
    name: String,
}

impl Case {
    /// The case that the file `path` belongs to, as yet without files, or its name if the case is not covered.
    fn of(path: &Path) -> Option<Result<Case, Uncovered>> {
        let is_code = ["c", "cpp", "h"].iter().any(|known| path.extension().is_some_and(|own| own == *known));
        let (title, rest) = path.file_stem()?.to_str().filter(|_| is_code)?.split_once("__")?;
        let number: u32 = title.to_ascii_uppercase().strip_prefix("CWE")?.split('_').next()?.parse().ok()?;
        let is_flow = |word: &&str| {
            matches!(word.as_bytes(), [b'0'..=b'9', b'0'..=b'9'] | [b'0'..=b'9', b'0'..=b'9', b'a'..=b'z'])
        };
        let words: Vec<&str> = rest.split('_').collect();
        let at = words.iter().rposition(is_flow)?;
        let (family, flow) = (words[..at].join("_"), &words[at][..2]);
        let folder = path.parent()?.file_name()?.to_string_lossy();
        let name = format!("{title}__{family}_{flow}");
        let Some(weakness) = Weakness::of(number, &family) else {
            return Some(Err(Uncovered { number, name }));
        };
        Some(Ok(Case {
            name,
            weakness,
            family,
            flow: flow.parse().ok()?,
            subset: if folder.to_ascii_uppercase().starts_with("CWE") {
                String::new()
            } else {
                folder.into()
            },
            files: Vec::new(),
        }))
    }

    pub(crate) fn is_cxx(&self) -> bool {
        self.files.iter().any(|file| file.extension().is_some_and(|extension| extension == "cpp"))
    }
}

/// Which of a folder's cases count.
pub struct Selection {
    /// The CWEs, or none for all.
    pub cwes: Vec<u32>,
    /// A case's name must match one of these patterns, if there are any.
    pub patterns: Vec<String>,
    /// A case's name must match none of these.
    pub exclusions: Vec<String>,
    /// Take only this many of those, at random.
    pub sample: Option<usize>,
    /// The seed of the sample, and of each search.
    pub seed: u64,
}

pub(crate) struct Suite {
    /// The folder with `io.c`.
    pub(crate) support: PathBuf,
    /// In order of name.
    cases: Vec<Case>,
    uncovered: Vec<Uncovered>,
}

fn globs(patterns: &[String]) -> Result<GlobSet> {
    let glob = |pattern: &String| {
        let built = GlobBuilder::new(pattern).case_insensitive(true).build();
        built.with_context(|| format!("`{pattern}` is no valid pattern; use *, ?, [...] and {{a,b}}"))
    };
    Ok(GlobSet::new(patterns.iter().map(glob).collect::<Result<Vec<_>>>()?)?)
}

impl Suite {
    /// Reads the cases under `folder`: the suite's top, the folder that it was unpacked in, or a part of it.
    pub(crate) fn read(folder: &Path) -> Result<Suite> {
        let expected = || {
            format!(
                "{} is not a Juliet folder. Expected NIST's layout: {SUPPORT}/io.c, and beside it testcases/ with files \
                 such as CWE190_Integer_Overflow__int_fgets_add_01.c; name the folder that holds both",
                folder.display()
            )
        };
        let root = folder.canonicalize().ok().filter(|root| root.is_dir()).with_context(expected)?;
        // NIST's archive has all within a folder named C.
        let places = root.ancestors().take(4).map(Path::to_owned).chain([root.join("C")]);
        let support = places
            .map(|place| place.join(SUPPORT))
            .find(|support| support.join("io.c").is_file())
            .with_context(expected)?;

        let (mut cases, mut uncovered) = (BTreeMap::new(), Vec::new());
        for entry in WalkDir::new(&root).follow_links(true).max_depth(6).sort_by_file_name() {
            let entry = match entry {
                Err(error) if error.loop_ancestor().is_some() => continue,
                entry => entry.with_context(|| {
                    format!("cannot read all of {}; check its permissions and links", folder.display())
                })?,
            };
            let case = match Case::of(entry.path()).filter(|_| entry.file_type().is_file()) {
                Some(Ok(case)) => case,
                Some(Err(other)) => {
                    uncovered.push(other);
                    continue;
                }
                None => continue,
            };
            ensure!(
                entry.metadata().is_ok_and(|data| data.len() <= LARGEST_FILE),
                "{} is over the limit of {} MiB, and so no file of the suite's; move it away",
                entry.path().display(),
                LARGEST_FILE >> 20
            );
            let case = cases.entry(case.name.clone()).or_insert(case);
            let twice = case.files.iter().find(|file| file.parent() != entry.path().parent());
            ensure!(
                twice.is_none(),
                "the case {} is in two folders, one of them {}; name a folder with one copy of the suite",
                case.name,
                entry.path().parent().unwrap_or(&root).display()
            );
            case.files.push(entry.into_path());
        }
        if cases.is_empty() {
            bail!(uncovered.first().map_or_else(expected, |other| refusal(other.number)));
        }
        Ok(Suite { support, cases: cases.into_values().collect(), uncovered })
    }

    /// The cases of `selection`, in order of name.
    pub(crate) fn select(&self, selection: &Selection) -> Result<Vec<&Case>> {
        for &cwe in &selection.cwes {
            ensure!(WEAKNESSES.iter().any(|known| known.number == cwe), refusal(cwe));
            ensure!(
                self.cases.iter().any(|case| case.weakness.number == cwe),
                "the folder has no case of CWE{cwe}; take it out of --cwe"
            );
        }
        let (wanted, unwanted) = (globs(&selection.patterns)?, globs(&selection.exclusions)?);
        let counts = |case: &&Case| {
            (selection.cwes.is_empty() || selection.cwes.contains(&case.weakness.number))
                && (wanted.is_empty() || wanted.is_match(&case.name))
                && !unwanted.is_match(&case.name)
        };
        let mut cases: Vec<&Case> = self.cases.iter().filter(counts).collect();
        if cases.is_empty()
            && !self.cases.iter().any(|case| wanted.is_match(&case.name))
            && let Some(other) = self.uncovered.iter().find(|other| wanted.is_match(&other.name))
        {
            bail!(refusal(other.number));
        }
        ensure!(
            !cases.is_empty(),
            "no case is selected; a pattern must match a whole name, such as {}, so start and end it with *",
            self.cases[0].name
        );
        // A larger sample with the same seed holds the smaller one.
        cases.sort_by_cached_key(|case| twox_hash::XxHash64::oneshot(selection.seed, case.name.as_bytes()));
        cases.truncate(selection.sample.unwrap_or(usize::MAX));
        cases.sort_by_key(|case| &case.name);
        Ok(cases)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overrun_counts_by_the_cause_that_its_family_names() {
        let cwe = |family| Weakness::of(122, family).map(|weakness| weakness.number);
        let families = ["c_CWE129_fgets", "CWE131_loop", "cpp_CWE193_char_cpy", "c_CWE805_char_loop"];
        assert_eq!(families.map(cwe), [Some(122), Some(131), Some(193), None]);
    }

    #[test]
    fn files_belong_to_the_case_named_up_to_the_flow_number() {
        let name = |file: &str| Case::of(&Path::new("s01").join(file))?.ok().map(|case| case.name);
        for ending in ["54.c", "54a.c", "54e.cpp", "54_bad.cpp", "54_goodG2B.cpp", "54.h"] {
            assert_eq!(name(&format!("CWE190_X__int64_t_add_{ending}")).unwrap(), "CWE190_X__int64_t_add_54");
        }
        for other in ["main.cpp", "CWE190_X.h", "CWE190_X__add_01.o", "CWE121_X__add_01.c", "CWE190_X__add.c"]
        {
            assert_eq!(name(other), None);
        }
    }
}
