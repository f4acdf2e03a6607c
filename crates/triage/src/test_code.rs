//! Telling a project's tests from the code that they test.

use brink_campaign::Finding;
use brink_campaign::project::is_test_beneath;

/// Whether `finding` is one of `brink project`, and lies in a test's own source. Folders above the project do not count.
pub(crate) fn is_in_test(finding: &Finding) -> bool {
    finding.setup.feed.own_folder && is_test_beneath(&finding.place.path, &finding.setup.start.folder)
}

/// Whether it is a failed `assert` there. A test expects its own files, and not those that a search makes of them.
pub(crate) fn is_failed_expectation(finding: &Finding) -> bool {
    finding.operation.is_none()
        && finding.signal.as_deref() == Some("SIGABRT")
        && is_in_test(finding)
        && finding.last_words.last().is_some_and(|line| line.contains("Assertion"))
}
