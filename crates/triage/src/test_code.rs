//! Telling a project's tests from the code that they test.

use std::path::Path;

use brink_campaign::Finding;

const FOLDERS: [&str; 7] = ["check", "test", "testing", "tests", "testsuite", "unittest", "unittests"];

fn is_test_source(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = Vec::from_iter(stem.split(['_', '-', '.']));
    let is_named =
        words.len() > 1 && [words[0], words[words.len() - 1]].iter().any(|word| FOLDERS[1..].contains(word));
    is_named
        || path
            .with_file_name("")
            .iter()
            .any(|folder| FOLDERS.iter().any(|name| folder.eq_ignore_ascii_case(name)))
}

/// Whether `finding` is one of `brink project`, and lies in a test's own source. Folders above the project do not count.
pub(crate) fn is_in_test(finding: &Finding) -> bool {
    let (path, top) = (Path::new(&finding.place.path), &finding.setup.start.folder);
    let within = top.ancestors().find_map(|above| path.strip_prefix(above).ok());
    finding.setup.feed.own_folder && within.is_some_and(is_test_source)
}

/// Whether it is a failed `assert` there. A test expects its own files, and not those that a search makes of them.
pub(crate) fn is_failed_expectation(finding: &Finding) -> bool {
    finding.operation.is_none()
        && finding.signal.as_deref() == Some("SIGABRT")
        && is_in_test(finding)
        && finding.last_words.last().is_some_and(|line| line.contains("Assertion"))
}

#[test]
fn a_test_is_known_by_its_folder_or_by_a_word_of_its_name() {
    let paths = [
        "tests/a.c",
        "lib/Test/b/a.c",
        "src/test_io.c",
        "io-test.cc",
        "src/test.c",
        "src/latest_io.c",
        "check_sum.c",
    ];
    assert_eq!(
        paths.map(|path| is_test_source(path.as_ref())),
        [true, true, true, true, false, false, false]
    );
}
