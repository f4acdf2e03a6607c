//! The story of an overrun, in order: the input's bytes, the error, the allocation or check, and the access.

use brink_campaign::{Finding, Place, Sink};
use brink_protocol::follow::{Overrun, Role, Route};

use super::evidence::Evidence;
use super::{Reason, Verdict};

/// The most ranges of input bytes that a story names.
const MOST_RANGES: usize = 4;

fn line(place: &Place) -> String {
    format!("{}:{}", place.file, place.line)
}

/// The story of the overrun that `finding` leads to, if `sink` is one.
pub(super) fn story(finding: &Finding, sink: &Sink) -> Option<Evidence> {
    let (Overrun { route, size, beyond, in_elements }, operation) =
        (sink.overrun?, finding.operation.as_ref()?);
    let range =
        |&[first, last]: &[u32; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let bytes = match finding.bytes.len() {
        1..=MOST_RANGES => {
            format!("the input at {}", Vec::from_iter(finding.bytes.iter().map(range)).join(", "))
        }
        _ => "the input".into(),
    };
    let units = |count: u64| {
        format!(
            "{count} {}{}",
            if in_elements { "element" } else { "byte" },
            if count == 1 { "" } else { "s" }
        )
    };
    let object = format!("{} of {}", if in_elements { "an array" } else { "a block" }, units(size));
    let via = sink.via.as_ref().map(|place| format!(" at {}", line(place))).unwrap_or_default();
    let (step, object) = match route {
        Route::Allocation => (format!("the result sizes {object}{via}"), "that".into()),
        Route::Access => ("the result becomes an index or a length".into(), object),
        Route::Check => (format!("the result turns the check{via} the wrong way"), object),
    };
    let access = if matches!(&*sink.operation, "access" | "index") { "the access" } else { &sink.operation };
    let text = format!(
        "{bytes} makes {operation} go wrong; {step}; and {access} at {} reaches {} {} of {object}",
        line(&sink.place),
        units(beyond.unsigned_abs()),
        if beyond < 0 { "before the start" } else { "past the end" },
    );
    let told = match route {
        Route::Allocation => Role::Size,
        Route::Access => Role::Outside,
        Route::Check => Role::MisledCheck,
    };
    let reason = Reason { text, place: Some(sink.place.clone()) };
    Some(Evidence { verdict: Some(Verdict::Crash), reason, role: Some(told) })
}
