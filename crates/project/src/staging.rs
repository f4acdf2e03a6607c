//! Turning a recorded run into inputs that need none of the test's folders.
//!
//! Each input runs in a folder of its own, which has the files that the run read. The words and the variables lose the
//! folders that they name: `/tmp/x7/a.dim` becomes `a.dim`. A path that neither names is built into the program, and is
//! redirected.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use brink_campaign::words::{self, Word};
use brink_campaign::{Archive, Input, InputPart, Scene};
use brink_executor::placeholder::names_input;

use crate::privacy::masked;
use crate::recording::Run;
use brink_campaign::test_calls::TestCalls;
use brink_protocol::calls::ARGUMENT_FILE;

/// A scene has at most this many files, and this many bytes.
const MOST_FILES: usize = 48;
const MOST_BYTES: usize = 8 << 20;
/// A longer file is searched only when cut, so its run also gets an input that leaves it whole.
const LARGE: usize = 1 << 20;
/// The file in a scene that is standard input.
const STDIN: &str = ".stdin";
/// The shell sets these for each command.
const SHELL_VARIABLES: [&[u8]; 4] = [b"_", b"OLDPWD", b"PWD", b"SHLVL"];

/// `path` without any `.`, if it stays beneath the current folder.
fn inner(path: &str) -> Option<String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    let parts = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
    parts.collect::<Option<Vec<_>>>().map(|parts| parts.join("/"))
}

/// Where `text` names the `folder`, or something in it.
fn find_folder(text: &str, folder: &str) -> Option<usize> {
    text.match_indices(folder).map(|(at, _)| at).find(|&at| {
        let (before, after) = (&text[..at], &text[at + folder.len()..]);
        let is_option = before.len() == 2 && before.starts_with('-');
        (before.is_empty() || is_option || before.ends_with(['=', ':', ',', '@', ' ']))
            && (after.is_empty() || after.starts_with(['/', ':']))
    })
}

/// The places that a run's paths get in its own folder.
#[derive(Default)]
struct Places {
    /// For each folder outside that the words or variables name, the one inside that stands for it.
    moved: BTreeMap<String, String>,
    /// The place of each path.
    of: BTreeMap<String, String>,
    redirects: BTreeMap<String, String>,
}

impl Places {
    /// The places of `paths`, for a run that has these `texts` as its words and variables.
    fn new<'a>(paths: impl Iterator<Item = &'a str>, texts: &[String]) -> Places {
        let (mut places, mut outer) =
            (Places::default(), BTreeMap::<Option<&str>, Vec<(&str, String)>>::new());
        for path in paths {
            if let Some(place) = inner(path) {
                places.of.insert(path.into(), place);
                continue;
            }
            let mut splits = path.trim_end_matches('/').rmatch_indices('/').filter(|(at, _)| *at > 0);
            let named = splits.find_map(|(at, _)| {
                texts.iter().find_map(|text| find_folder(text, &path[..at]))?;
                Some((&path[..at], inner(&path[at + 1..])?))
            });
            let name = Path::new(path).file_name().and_then(OsStr::to_str).unwrap_or("file");
            let (folder, rest) = named.map_or((None, name.into()), |(folder, rest)| (Some(folder), rest));
            outer.entry(folder).or_default().push((path, rest));
        }
        for (folder, members) in outer.into_iter().rev() {
            match folder {
                Some(folder) => {
                    let prefix = places.free_prefix(&members);
                    places.of.extend(
                        members.into_iter().map(|(path, rest)| (path.into(), format!("{prefix}{rest}"))),
                    );
                    places.moved.insert(folder.into(), prefix);
                }
                None => members.into_iter().for_each(|member| places.redirect(member)),
            }
        }
        places
    }

    /// The folder, with its slash, in which none of `members` would meet another path.
    fn free_prefix(&self, members: &[(&str, String)]) -> String {
        let top = |path: &str| path.split('/').next().unwrap_or_default().to_owned();
        let taken = BTreeSet::from_iter(self.of.values().map(|place| top(place)));
        if members.iter().all(|(_, rest)| !taken.contains(&top(rest))) {
            return String::new();
        }
        (2..).map(|number| format!("dir{number}")).find(|name| !taken.contains(name)).unwrap_or_default()
            + "/"
    }

    fn redirect(&mut self, member: (&str, String)) {
        if !self.of.contains_key(member.0) {
            let place = self.free_prefix(std::slice::from_ref(&member)) + &member.1;
            self.of.insert(member.0.into(), place.clone());
            self.redirects.insert(member.0.into(), place);
        }
    }

    /// `text` with each moved folder replaced. Those that lie inside others come first.
    fn rewrite(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (folder, prefix) in self.moved.iter().rev() {
            while let Some(at) = find_folder(&text, folder) {
                let rest = text[at + folder.len()..].trim_start_matches('/');
                let is_whole = rest.is_empty() || rest.starts_with(':');
                let new = if is_whole { prefix.strip_suffix('/').unwrap_or(".") } else { prefix };
                // A file's name must not pass for an option.
                let new = if at == 0 && new.is_empty() && rest.starts_with('-') { "./" } else { new };
                text = [&text[..at], new, rest].concat();
            }
        }
        text
    }
}

/// The variables of `run` that its test has set. Those that come from the user's environment are not stored.
fn own_variables(run: &Run) -> Vec<String> {
    let is_own = |variable: &&Word| {
        words::name_and_value(variable).is_some_and(|(name, value)| {
            let inherited = std::env::var_os(OsStr::from_bytes(name));
            words::may_set(name)
                && !SHELL_VARIABLES.contains(&name)
                && inherited.is_none_or(|it| it.as_bytes() != value)
        })
    };
    let usable =
        run.variables.iter().filter(is_own).filter(|it| words::check(std::slice::from_ref(it)).is_ok());
    usable.flat_map(|variable| String::from_utf8(variable.clone())).collect()
}

/// `word` with `@@` for the file at `place`, if it names that.
fn with_placeholder(word: &str, place: &str) -> Option<String> {
    let before = word.strip_suffix(place)?;
    let before = before.strip_suffix("./").filter(|_| !place.starts_with('-')).unwrap_or(before);
    let is_whole = ["", "./"].contains(&before)
        || before.ends_with(['=', ':'])
        || before.len() == 2 && before.starts_with('-');
    is_whole.then(|| format!("{before}@@"))
}

/// A run, apart from its test's folders.
pub(crate) struct Staged {
    words: Vec<String>,
    variables: Vec<String>,
    /// The files that it has read, in order, and last its standard input.
    order: Vec<String>,
    files: BTreeMap<String, Vec<u8>>,
    folders: BTreeSet<String>,
    redirects: BTreeMap<String, String>,
    /// The archive of all files and folders, if there are any.
    all: Option<Archive>,
}

impl Staged {
    /// Stages `run` of the project in `top`. `None` if no input can hold its words.
    pub(crate) fn of(run: &Run, top: &Path) -> Option<Staged> {
        words::check(&run.words).ok().filter(|()| !run.words.iter().any(|word| names_input(word)))?;
        let words = Vec::from_iter(run.words.iter().flat_map(|word| String::from_utf8(word.clone())));
        let variables = own_variables(run);
        // A program may make a file in ways that the recorder does not see, such as by renaming another.
        let is_scratch = |word: &&String| {
            [top, &std::env::temp_dir(), &run.folder]
                .iter()
                .any(|it| it.is_absolute() && Path::new(word).starts_with(it))
        };
        let made = Vec::from_iter(run.writes.iter().chain(words.iter().filter(is_scratch)));
        let paths = run.reads.iter().map(|file| &file.path).chain(made.iter().copied()).chain(&run.folders);
        let mut places = Places::new(paths.map(String::as_str), &[&words[..], &variables].concat());
        places.redirects.retain(|path, _| !run.folders.contains(path));

        let (mut files, mut order, mut room) = (BTreeMap::new(), Vec::new(), MOST_BYTES);
        let reads = run.reads.iter().take(MOST_FILES).map(|file| (&*places.of[&file.path], &file.copy));
        for (place, copy) in reads.chain(run.stdin.iter().map(|copy| (STDIN, copy))) {
            let Some(bytes) = fs::read(copy).ok().filter(|bytes| bytes.len() <= room) else { continue };
            if !files.contains_key(place) {
                room -= bytes.len();
                files.insert(place.to_owned(), bytes);
                order.push(place.to_owned());
            }
        }
        let parents = made.iter().filter_map(|path| Some(places.of[*path].rsplit_once('/')?.0));
        let seen = run.folders.iter().map(|path| &*places.of[path]).take(MOST_FILES);
        let is_file = |folder: &str| {
            Path::new(folder).ancestors().flat_map(Path::to_str).any(|it| files.contains_key(it))
        };
        let folders = BTreeSet::from_iter(
            parents.chain(seen).filter(|it| !it.is_empty() && !is_file(it)).map(String::from),
        );
        let [words, variables] =
            [words, variables].map(|texts| texts.iter().map(|text| masked(places.rewrite(text))).collect());
        let all = (!files.is_empty() || !folders.is_empty())
            .then(|| Archive::of(&files, folders.iter().map(String::as_str)))
            .transpose()
            .ok()?;
        Some(Staged { words, variables, order, files, folders, redirects: places.redirects, all })
    }

    fn input(&self, place: &str) -> Input {
        let has_others = self.files.len() > 1 || self.files.values().any(|bytes| bytes.len() > LARGE);
        let only_folders = || Archive::of(&BTreeMap::new(), self.folders.iter().map(String::as_str)).ok();
        let scene = Scene {
            name: (place != STDIN).then(|| place.into()),
            own_folder: true,
            calls: None,
            files: self
                .all
                .clone()
                .filter(|_| has_others)
                .or_else(|| only_folders().filter(|_| !self.folders.is_empty())),
            stdin: (place != STDIN && self.files.contains_key(STDIN)).then(|| STDIN.into()),
            redirects: self.redirects.clone(),
        };
        let words = self.words.iter().map(|word| with_placeholder(word, place).unwrap_or(word.clone()));
        let parts = [
            (InputPart::Scene, scene.register().contents()),
            (InputPart::Args, words::pack(words)),
            (InputPart::Env, words::pack(&self.variables)),
        ];
        Input { bytes: self.files.get(place).cloned().unwrap_or_default(), parts: parts.into() }
    }

    /// The run as one test, none of whose calls are searched.
    pub(crate) fn whole_program(&self) -> TestCalls {
        TestCalls {
            test: "main".into(),
            words: self.words.clone(),
            variables: self.variables.clone(),
            ..TestCalls::default()
        }
    }

    /// The input that has `test` pass its own arguments, with all the files of the run around it.
    pub(crate) fn with_calls(&self, test: TestCalls) -> Input {
        let (numbers, bytes) = (test.usual_numbers(), test.bytes().unwrap_or_default().1);
        let scene = Scene {
            name: Some(ARGUMENT_FILE.to_string_lossy().into()),
            own_folder: true,
            files: self.all.clone(),
            stdin: self.files.contains_key(STDIN).then(|| STDIN.into()),
            redirects: self.redirects.clone(),
            calls: Some(test),
        };
        Input {
            bytes,
            parts: [(InputPart::Scene, scene.register().contents()), (InputPart::Arguments, numbers)].into(),
        }
    }

    /// An input for each file that may be the searched one. Those that the words name come first, with standard input.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Input> {
        let mut places = Vec::from_iter(self.order.iter().map(String::as_str));
        places.sort_by_key(|&place| {
            place != STDIN && self.words.iter().all(|word| with_placeholder(word, place).is_none())
        });
        let has_large = self.files.values().any(|bytes| bytes.len() > LARGE);
        if places.is_empty() || has_large && !places.contains(&STDIN) {
            places.push(STDIN);
        }
        places.into_iter().map(|place| self.input(place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staged(line: &str, paths: &[&str]) -> (String, Vec<String>, Vec<String>) {
        let texts = Vec::from_iter(line.split(' ').map(String::from));
        let places = Places::new(paths.iter().copied(), &texts);
        let line = Vec::from_iter(texts.iter().map(|text| places.rewrite(text))).join(" ");
        (
            line,
            paths.iter().map(|path| places.of[*path].clone()).collect(),
            places.redirects.into_keys().collect(),
        )
    }

    #[test]
    fn named_folders_are_dropped_and_built_in_paths_are_redirected() {
        let (line, places, redirects) = staged(
            "/tmp/x/t -o/tmp/x/out --dir=../data s/tmp/x/",
            &["/tmp/x/t", "/tmp/x/t.index", "../data/a/b", "/src/table", "./c"],
        );
        assert_eq!(line, "t -oout --dir=. s/tmp/x/");
        assert_eq!(places, ["t", "t.index", "a/b", "table", "c"]);
        assert_eq!(redirects, ["/src/table"]);
    }

    #[test]
    fn files_of_one_name_stay_apart() {
        let (line, places, _) = staged("/old/f /new/f f", &["/old/f", "/new/f", "f", "/built/in/f"]);
        assert_eq!(line, "dir2/f dir3/f f");
        assert_eq!(places, ["dir2/f", "dir3/f", "f", "dir4/f"]);
    }

    #[test]
    fn only_a_whole_name_becomes_the_placeholder() {
        let words = ["a.gif", "./a.gif", "--in=a.gif", "-fa.gif", "data.gif"]
            .map(|word| with_placeholder(word, "a.gif"));
        assert_eq!(
            words.each_ref().map(Option::as_deref),
            [Some("@@"), Some("@@"), Some("--in=@@"), Some("-f@@"), None]
        );
    }
}
