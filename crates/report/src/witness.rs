//! What a finding's run is given beside its input's bytes: words, variables, other files and the time.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use brink_campaign::{Campaign, Input, InputPart, Scene, Setup, StoredFinding, words};
use brink_protocol::clock::Clock;
use serde_json::{Value, json};

use crate::command::{absolute, quote};

/// A note gives this many values of `rand`.
const MOST_DRAWS: usize = 8;

pub(crate) struct Witness<'a> {
    setup: &'a Setup,
    stored: &'a StoredFinding,
    /// The campaign's folder.
    out: &'a Path,
    input: Input,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn quoted(text: impl AsRef<OsStr>) -> String {
    quote(text.as_ref())
}

fn clock_note(Clock { wall, uptime, nanoseconds, step }: Clock) -> String {
    let date = humantime::format_rfc3339(UNIX_EPOCH + Duration::new(wall.into(), nanoseconds));
    format!("clock: {date}, {uptime} s after the machine's start, {step} µs between readings")
}

fn rand_note(values: Vec<u32>) -> String {
    let first = String::from_iter(values.iter().take(MOST_DRAWS).map(|value| format!("{value}, ")));
    format!("rand() returns: {first}{}", if values.len() > MOST_DRAWS { "…" } else { "0 from then on" })
}

impl<'a> Witness<'a> {
    /// The witness of a finding, if it can be read.
    pub(crate) fn of(campaign: &'a Campaign, stored: &'a StoredFinding) -> Option<Witness<'a>> {
        let input = Input::read_unlinked(&campaign.folder.join(&stored.input))?;
        Some(Witness { setup: &stored.finding.setup, stored, out: &campaign.folder, input })
    }

    fn words(&self) -> Vec<String> {
        if let Some(test) = &self.input.scene().unwrap_or_default().calls {
            return test.words.clone();
        }
        self.input
            .words(InputPart::Args)
            .unwrap_or(self.setup.words())
            .iter()
            .map(|word| text(word))
            .collect()
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let all = self.input.words(InputPart::Env).unwrap_or_default();
        all.iter()
            .filter_map(|it| words::name_and_value(it))
            .map(|(name, value)| (text(name), text(value)))
            .collect()
    }

    /// The clock, if the finding needs another than the usual one.
    fn chosen_clock(&self) -> Option<Clock> {
        self.input.clock().filter(|&clock| clock != Clock::USUAL)
    }

    /// The archive of the files of `scene`, relative to the campaign's folder.
    fn archive(&self, scene: &Scene) -> Option<PathBuf> {
        scene.files.as_ref().map(|archive| self.stored.input.with_file_name(&archive.name))
    }

    /// Adds its members to the JSON of its `finding`.
    pub(crate) fn describe(&self, finding: &mut Value) {
        finding["argv"] = [self.setup.start.program()].into_iter().chain(self.words()).collect();
        (finding["env"], finding["size"]) = (json!(self.variables()), self.input.size().into());
        if let Some(recipe) = self.input.recipe() {
            finding["recipe"] = recipe.to_string().into();
        }
        if let Some(scene) = self.input.scene() {
            finding["scene"] = json!(Scene { calls: None, ..Scene::clone(&scene) });
            if let Some(archive) = self.archive(&scene) {
                finding["scene"]["files"] = archive.to_string_lossy().into();
            }
        }
        if let Some(Clock { wall, uptime, nanoseconds, step }) = self.input.clock() {
            finding["clock"] =
                json!({ "wall": wall, "uptime": uptime, "nanoseconds": nanoseconds, "step": step });
        }
    }

    /// The variables and the words, as a shell takes them. `program` starts them, and `@@` becomes the quoted `file`.
    fn line(&self, program: &Path, file: &str) -> String {
        let is_name = |name: &str| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !name.starts_with(|c: char| c.is_ascii_digit())
        };
        let variables = self.variables();
        let mut all = match variables.keys().all(|name| is_name(name)) {
            true => Vec::from_iter(variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)))),
            false => ["env".into()]
                .into_iter()
                .chain(variables.iter().map(|(name, value)| quoted(format!("{name}={value}"))))
                .collect(),
        };
        all.push(quoted(program));
        for word in self.words() {
            let pieces = word.split("@@").map(|piece| {
                if piece.is_empty() && !word.is_empty() { String::new() } else { quoted(piece) }
            });
            all.push(Vec::from_iter(pieces).join(file));
        }
        all.join(" ")
    }

    /// The command line in short, if the search has chosen it.
    pub(crate) fn command_line(&self) -> Option<String> {
        let scene = self.input.scene().unwrap_or_default();
        let line =
            self.line(self.setup.start.program().as_ref(), &quoted(scene.name.as_deref().unwrap_or("@@")));
        let is_stdin = scene.name.is_none() && !line.contains("@@") && !self.input.bytes.is_empty();
        (self.setup.feed.has_settings() && !self.setup.feed.calls)
            .then(|| if is_stdin { line + " <input" } else { line })
    }

    /// A command that makes the same run without Brink, on a copy of the input. It is not confined.
    pub(crate) fn pasted(&self) -> Option<String> {
        let (Setup { start, feed, libraries, .. }, scene) =
            (self.setup, self.input.scene().unwrap_or_default());
        if !feed.has_settings()
            || feed.calls
            || self.setup.model.is_some()
            || feed.socket
            || !scene.redirects.is_empty()
            || self.chosen_clock().is_some()
        {
            return None;
        }
        let [input, top] = [absolute(self.out.join(&self.stored.input)), start.folder.clone()];
        let from_top = |path: &Path| PathBuf::from_iter(top.join(path).components());
        let given = self.setup.words().iter().map(|word| text(word)).collect::<Vec<_>>();
        // A command such as `./a @@.wav` gives the file its extension itself.
        let added =
            given.iter().find_map(|word| Some(word.split_once("@@")?.1)).filter(|rest| rest.starts_with('.'));
        let has_name = self.words().iter().any(|word| word.contains("@@")) && self.input.scene().is_none();
        let name = scene.name.clone().or(has_name.then(|| format!("input{}", added.unwrap_or_default())));

        let mut steps = vec![r#"cd "$(mktemp -d)""#.to_owned()];
        steps.extend(
            self.archive(&scene)
                .map(|archive| format!("tar -xf {}", quoted(absolute(self.out.join(archive))))),
        );
        let folder = name.as_ref().and_then(|name| name.rsplit_once('/'));
        steps.extend(folder.map(|(folder, _)| format!("mkdir -p -- {}", quoted(folder))));
        let expand = self.input.recipe().map(|_| format!("brink expand {}", quoted(&input)));
        steps.extend(name.iter().map(|name| match &expand {
            Some(expand) => format!("{expand} >{}", quoted(name)),
            None => format!("cp -- {} {}", quoted(&input), quoted(name)),
        }));
        if !libraries.is_empty() {
            let folders = Vec::from_iter(libraries.iter().map(|folder| from_top(folder).into_os_string()));
            steps.push(format!("export LD_LIBRARY_PATH={}", quoted(folders.join(OsStr::new(":")))));
        }
        let stem =
            name.as_deref().map_or("", |name| name.strip_suffix(added.unwrap_or_default()).unwrap_or(name));
        let program = PathBuf::from(start.command.first()?);
        let line = if feed.own_folder {
            self.line(&from_top(&program), &quoted(stem))
        } else {
            // The other words may be relative to the campaign's own folder, so the run goes back there.
            steps.push(format!("cd {}", quoted(&top)));
            self.line(&program, &format!(r#""$OLDPWD"/{}"#, quoted(stem)))
        };
        let stdin = if name.is_none() {
            quoted(&input)
        } else {
            quoted(scene.stdin.as_deref().unwrap_or("/dev/null"))
        };
        steps.push(match expand.filter(|_| name.is_none()) {
            Some(expand) => format!("{expand} | {line}"),
            None => format!("{line} <{stdin}"),
        });
        Some(format!("({})", steps.join(" && ")))
    }

    /// A note on each part that no command line shows.
    pub(crate) fn notes(&self) -> Vec<String> {
        let scene = self.input.scene().unwrap_or_default();
        let replaced = scene.redirects.iter().find(|(_, name)| scene.name.as_ref() == Some(name));
        let file = match (replaced, &scene.name) {
            _ if self.setup.feed.calls => None,
            (Some((path, _)), _) => Some(format!("the input stands in for {path}")),
            (None, Some(name)) if !self.words().iter().any(|word| word.contains("@@")) => {
                Some(format!("the input is the file {name}"))
            }
            _ => None,
        };
        let recipe = self.input.recipe().map(|recipe| {
            let needs = if recipe.unit() == 0 { ", and more time or memory than -t and -m give" } else { "" };
            format!("input: {recipe} ({}{needs})", crate::wording::size(recipe.size()))
        });
        [recipe, file, self.chosen_clock().map(clock_note), self.input.rand().map(rand_note)]
            .into_iter()
            .flatten()
            .collect()
    }
}
