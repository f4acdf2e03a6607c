//! Judging findings. A verdict is worked out from the stored facts when a report is made, and deletes nothing.
//!
//! A [`Review`] joins the verdicts with what the user knows: [`Suppressions`], a baseline, and the
//! [`Differences`] from another implementation, and puts the findings into a [`Group`] for each bug. [`Minimizer`] makes inputs smaller.

#![forbid(unsafe_code)]

mod baseline;
mod differences;
mod groups;
pub mod inputs;
mod minimize;
mod project_paths;
mod review;
mod suppressions;
mod test_code;
mod verdict;

pub use differences::{Compared, Comparison, Differences, Metric, Outcome};
pub use groups::Group;
pub use minimize::shrink::shrink;
pub use minimize::{Budget, Minimizer, Shrunk, Size, shrink_keeping};
pub use project_paths::make_paths_relative;
pub use review::{Criteria, Fold, Review, Reviewed, VERDICTS, find_id};
pub use suppressions::Suppressions;
pub use verdict::{DEFAULT_THRESHOLD, Judgement, Reason, Verdict, judge};

/// A finding for tests: an overflow in `src/a.c`, with the members of `changes` in place of its own.
#[cfg(test)]
fn sample(changes: serde_json::Value) -> brink_campaign::Finding {
    let mut members = serde_json::json!({
        "kind": "signed-overflow", "file": "src/a.c", "path": "/top/src/a.c", "line": 10, "column": 5,
        "function": "parse", "operation": "mul", "type": "i32", "operands": [], "stack": [],
        "crashes_later": false, "on_seed": false, "found_at_seconds": 0, "found_at_execs": 0,
        "setup": { "command": ["./tool"], "folder": "/top", "checks": [], "timeout_ms": 1, "memory_mb": 0 },
    });
    members.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(members).unwrap()
}
