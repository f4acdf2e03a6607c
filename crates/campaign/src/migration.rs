//! All that Brink knows of the folders of earlier releases. Their files are brought to today's form as they are read, so
//! no other code need know them. `crates/cli/tests/format-*` has samples.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use crate::{Finding, Operator, SearchState};

/// A file's contents, in today's form whichever release has written it.
pub(crate) struct Migrated<T>(pub(crate) T);

fn migrate<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
    change: impl FnOnce(&mut Map<String, Value>),
) -> Result<T, D::Error> {
    let mut members = Map::deserialize(deserializer)?;
    change(&mut members);
    serde_json::from_value(members.into()).map_err(D::Error::custom)
}

fn is_empty(member: Option<&Value>) -> bool {
    member.is_none_or(|it| it.is_null() || *it == json!("") || *it == json!([]))
}

/// Format 1 has no `examined`, and its sinks have no `form`.
fn complete_finding(finding: &mut Map<String, Value>) {
    let has_been_examined = is_empty(finding.get("operation")) || !is_empty(finding.get("stack"));
    finding.entry("examined").or_insert(has_been_examined.into());
    let sinks = finding.get_mut("flow").and_then(|flow| flow.get_mut("sinks")?.as_array_mut());
    for sink in sinks.into_iter().flatten().filter_map(Value::as_object_mut) {
        sink.entry("form").or_insert("wrong".into());
    }
}

impl<'de> Deserialize<'de> for Migrated<Finding> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut finding: Finding = migrate(deserializer, complete_finding)?;
        // Format 1 has no `narrowed`. C does no arithmetic below `int`, so the type tells.
        if let Some(operation) = &mut finding.operation {
            let is_arithmetic =
                matches!(operation.operator, Operator::Builtin(it) if it != brink_protocol::Action::Convert);
            operation.is_narrowed |= is_arithmetic && operation.ty.bits < 32;
        }
        Ok(Migrated(finding))
    }
}

/// The first release of format 2 has no `failures`. They are known among its warnings by their words.
fn complete_search(search: &mut Map<String, Value>) {
    const WORDS: [&str; 4] =
        ["program never reads", "has searched nothing", "only linked", "crashes or hangs before it reads"];
    if search.get("failures").is_none_or(Value::is_null) {
        let warnings =
            search.get("warnings").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let failures =
            Value::from_iter(warnings.filter(|text| WORDS.iter().any(|words| text.contains(words))));
        search.insert("failures".into(), failures);
    }
}

impl<'de> Deserialize<'de> for Migrated<SearchState> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        migrate(deserializer, complete_search).map(Migrated)
    }
}

/// Whether every instance of this `format` has a `search.json`.
pub(crate) fn has_search_file(format: u32) -> bool {
    format > 1
}
