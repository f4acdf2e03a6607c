//! A campaign as SARIF 2.1.0, for code scanning services and editors.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use brink_campaign::{Place, Start};
use brink_protocol::{Kind, KindInfo};
use brink_triage::{Fold, Group, Review, Verdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::json;
use serde_sarif::sarif::{
    self, ArtifactContent, ArtifactLocation, Invocation, Location, LogicalLocation, Message, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingDescriptor, ResultLevel, Run, Sarif, Stack, StackFrame,
    ToolComponent,
};

use crate::input::Input;
use crate::source::{Excerpt, Sources};
use crate::witness::Witness;
use crate::wording::{self, printable};
use crate::{Scope, command, reach};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The name of the fingerprint. Another way to work it out would need another version.
const FINGERPRINT: &str = "brink/v1";
/// The name of the folder that paths are relative to.
const ROOT: &str = "SRCROOT";
/// GitHub refuses a result with more locations than this.
const MAX_RELATED: usize = 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED))
}

/// A message of plain text. In SARIF, brackets would make a link, and braces a placeholder.
fn message(text: &str) -> Message {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    (&escapes.iter().fold(printable(text), |text, (plain, escaped)| text.replace(plain, escaped))).into()
}

fn rule_of(&kind: &Kind) -> ReportingDescriptor {
    let KindInfo { cwe, meaning, .. } = *kind.info();
    let help = format!(
        "{meaning} See CWE-{cwe}. Each result's `replay` property is a command that shows the error again."
    );
    ReportingDescriptor::builder()
        .id(kind.name())
        .short_description(&meaning.to_owned())
        .full_description(&meaning.to_owned())
        .help(&help)
        .help_uri(format!("https://cwe.mitre.org/data/definitions/{cwe}.html"))
        .properties(PropertyBag::builder().tags([format!("external/cwe/cwe-{cwe:03}")]).build())
        .build()
}

/// A place, with its file relative to `root` if it lies there.
fn locate(root: &Path, place: &Place, excerpt: Option<Excerpt>) -> Location {
    let mut location = Location::builder().build();
    location.logical_locations = (!place.function.is_empty())
        .then(|| vec![LogicalLocation::builder().name(printable(&place.function)).kind("function").build()]);
    let artifact = match Path::new(&place.path).strip_prefix(root) {
        Ok(path) => ArtifactLocation::builder().uri(uri(path)).uri_base_id(ROOT).build(),
        Err(_) if Path::new(&place.path).exists() => {
            ArtifactLocation::builder().uri(uri(Path::new(&place.path))).build()
        }
        // The checkout has moved, so the compiler's name for the file is the best guess.
        Err(_) => ArtifactLocation::builder().uri(uri(Path::new(&place.file))).build(),
    };
    let mut physical = PhysicalLocation::builder().artifact_location(artifact).build();
    physical.region = (place.line > 0).then(|| {
        let mut region = Region::builder().start_line(place.line).build();
        // Clang counts a column in bytes.
        let before =
            excerpt.as_ref().and_then(|excerpt| Some(String::from_utf8_lossy(&excerpt.line[..excerpt.at?])));
        let column = before.map_or(place.column.into(), |before| before.chars().count() as i64 + 1);
        region.start_column = (place.column > 0).then_some(column);
        region.snippet =
            excerpt.map(|excerpt| ArtifactContent::builder().text(excerpt.halves().concat()).build());
        region
    });
    location.physical_location = Some(physical);
    location
}

struct Writer<'a> {
    review: &'a Review<'a>,
    root: PathBuf,
    sources: Sources,
}

impl Writer<'_> {
    fn locate(&mut self, place: &Place) -> Location {
        locate(&self.root, place, self.sources.at(place, 0))
    }

    fn result(&mut self, group: &Group) -> sarif::Result {
        let (review, reviewed) = (self.review, &self.review.findings[group.leader]);
        let members = || group.members.iter().map(|&index| &review.findings[index]);
        let (campaign, stored, judgement) = (self.review.campaign, reviewed.stored, &reviewed.judgement);
        let (finding, verdict) = (&stored.finding, judgement.verdict.name());
        let reasons = Vec::from_iter(judgement.reasons.iter().map(|reason| &*reason.text));
        let because = if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
        let level = match review.verdict_of(group) {
            Verdict::Crash | Verdict::LikelyHarmful => ResultLevel::Error,
            Verdict::Unknown => ResultLevel::Warning,
            Verdict::LikelyBenign => ResultLevel::Note,
        };

        let others = members().filter(|it| it.stored.finding.place.line != 0).map(|it| {
            let ground = it.joined_by.as_ref().map(|ground| format!("; {ground}"));
            (&it.stored.finding.place, wording::brief(it) + &ground.unwrap_or_default())
        });
        let related = (judgement.reasons.iter())
            .filter_map(|reason| Some((reason.place.as_ref()?, reason.text.clone())))
            .chain(others)
            .take(MAX_RELATED);
        let related = Vec::from_iter(related.zip(1..).map(|((place, text), id)| Location {
            id: Some(id),
            message: Some(message(&text)),
            ..self.locate(place)
        }));
        let frames =
            finding.stack.iter().map(|frame| StackFrame::builder().location(self.locate(frame)).build());
        let stack = Some(Stack::builder().frames(Vec::from_iter(frames)).build())
            .filter(|stack| !stack.frames.is_empty());
        let bytes = (!finding.bytes.is_empty()).then(|| Input::of(campaign, stored)?.responsible()).flatten();
        let properties = [
            ("id", json!(finding.id())),
            ("members", json!(Vec::from_iter(members().map(|it| it.stored.finding.id())))),
            ("verdict", json!(verdict)),
            ("examined", json!(finding.examined)),
            ("undefined", json!(finding.is_undefined())),
            (
                "operands",
                json!(Vec::from_iter(
                    finding.operation.iter().flat_map(|it| &it.operands).map(ToString::to_string)
                )),
            ),
            ("lastWords", json!(Some(&finding.last_words).filter(|lines| !lines.is_empty()))),
            ("input", json!(stored.input.to_string_lossy())),
            ("size", json!(finding.grown_to())),
            ("responsibleBytes", json!(bytes)),
            ("witness", json!(Input::of(campaign, stored).and_then(|input| input.short_text(finding)))),
            ("command", json!(Witness::of(campaign, stored).and_then(|witness| witness.command_line()))),
            ("call", json!(finding.call)),
            ("replay", json!(command::replay(campaign, stored))),
        ];
        let properties = properties.into_iter().filter(|(_, value)| !value.is_null());
        let properties = BTreeMap::from_iter(properties.map(|(name, value)| (name.to_owned(), value)));

        // GitHub refuses a whole file if one result has no place, so the program stands in for an unknown source.
        let Start { command, folder } = &finding.setup.start;
        let path = PathBuf::from_iter(folder.join(command.first().cloned().unwrap_or_default()).components());
        let program = Place {
            file: finding.setup.start.program(),
            path: path.to_string_lossy().into(),
            line: 1,
            ..Place::default()
        };
        let place = if finding.place.file.is_empty() { program } else { finding.place.clone() };

        let rest = members().next().map(|first| {
            let count = wording::counted(group.members.len(), "more finding");
            format!(
                " One fix is likely to remove {count}, such as {}: {}.",
                wording::position(&first.stored.finding.place),
                wording::brief(first)
            )
        });
        let text = format!(
            "{}. Verdict: {verdict}{because}.{}",
            wording::explanation(finding),
            rest.unwrap_or_default()
        );
        let mut result = sarif::Result::builder()
            .rule_id(finding.kind.name())
            .rule_index(finding.kind as i64)
            .level(level)
            .message(message(&text))
            .locations([locate(&self.root, &place, self.sources.of(finding, 0))])
            .related_locations(related)
            .stacks(Vec::from_iter(stack))
            .partial_fingerprints([(FINGERPRINT.to_owned(), reviewed.fingerprint.clone())])
            .properties(PropertyBag::builder().additional_properties(properties).build())
            .build();
        result.baseline_state =
            reviewed.in_baseline.map(|is_old| json!(if is_old { "unchanged" } else { "new" }));
        result
    }
}

/// Writes a result for each group in `scope`, with paths relative to the current folder where they lie beneath it. Those that
/// are gone or suppressed are left out, since GitHub would keep their alerts open.
pub fn sarif(review: &Review, scope: &Scope, out: &mut dyn Write) -> io::Result<()> {
    let root = std::env::current_dir().unwrap_or("/".into()).join("");
    let bases = [(ROOT.to_owned(), ArtifactLocation::builder().uri(uri(&root)).build())];
    let mut writer = Writer { review, root, sources: Sources::default() };
    let driver = ToolComponent::builder()
        .name("Brink")
        .semantic_version(env!("CARGO_PKG_VERSION"))
        .rules(Vec::from_iter(Kind::ALL.iter().map(rule_of)))
        .build();
    let mut open = scope.groups(review);
    open.retain(|group| !matches!(review.findings[group.leader].fold(), Some(Fold::Gone | Fold::Suppressed)));
    let warn = |text: &String| Notification::builder().message(message(text)).level(json!("warning")).build();
    let warnings = Vec::from_iter(wording::caveats(review).iter().map(warn));
    let invocation =
        Invocation::builder().execution_successful(true).tool_execution_notifications(warnings).build();
    let run = Run::builder()
        .invocations([invocation])
        .tool(driver)
        .properties(
            PropertyBag::builder()
                .additional_properties([("guards".into(), json!(reach::totals(review.campaign)))])
                .build(),
        )
        .column_kind("unicodeCodePoints")
        .original_uri_base_ids(bases)
        .results(Vec::from_iter(open.iter().map(|group| writer.result(group))))
        .build();
    crate::write_json(&Sarif::builder().schema(SCHEMA).version("2.1.0").runs([run]).build(), out)
}
