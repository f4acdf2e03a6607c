//! Telling a project's tests from the code that they test.

use brink_campaign::Finding;
use brink_campaign::project::is_test_beneath;
use brink_protocol::Kind;
use brink_protocol::follow::Role;

use crate::Verdict;

/// Whether `finding` is one of `brink project`, and lies in a test's own source. Folders above the project do not count.
fn is_in_test(finding: &Finding) -> bool {
    finding.setup.feed.own_folder
        && (finding.in_test || is_test_beneath(&finding.place.path, &finding.setup.start.folder))
}

/// Why `finding`, which has this `verdict`, may be the doing of a test and no error of the project's, if it may.
pub(crate) fn why_set_aside(finding: &Finding, verdict: Verdict) -> Option<&'static str> {
    let feed = finding.setup.feed;
    let is_plain_wrap = feed.calls
        && matches!(finding.kind, Kind::UnsignedOverflow | Kind::UnsignedUnderflow | Kind::ShiftOverflow)
        && !finding.is_undefined()
        && finding.examined
        && finding.grown_to().is_none()
        && !finding.flow.iter().flat_map(|flow| &flow.sinks).any(|sink| {
            let turns_check = matches!(sink.role, Role::MisledCheck | Role::BypassedCheck)
                && !is_test_beneath(&sink.place.path, &finding.setup.start.folder);
            sink.bears_on_memory() || turns_check && !finding.on_seed
        });
    match verdict {
        _ if is_in_test(finding) => Some("it lies in a test's own code"),
        _ if feed.internal && !finding.on_seed => Some(
            "it needs a changed argument of a function that trusts its caller. No public header declares that \
             function, or its name says that it is unchecked",
        ),
        Verdict::LikelyHarmful | Verdict::Unknown if is_plain_wrap && finding.on_seed => {
            Some("the wrap is defined, and a test passes although its own arguments cause it")
        }
        Verdict::Unknown if is_plain_wrap => Some(
            "the wrap is defined and no harm is seen, and most unsigned arithmetic wraps for some argument",
        ),
        _ => None,
    }
}

/// Whether it is a failed `assert` there. A test expects its own files, and not those that a search makes of them.
pub(crate) fn is_failed_expectation(finding: &Finding) -> bool {
    finding.operation.is_none()
        && finding.signal.as_deref() == Some("SIGABRT")
        && is_in_test(finding)
        && finding.last_words.last().is_some_and(|line| line.contains("Assertion"))
}
