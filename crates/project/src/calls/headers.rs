//! Which of a library's functions are its public ones. Those are declared in the headers that its build would install.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::WalkDir;

const EXTENSIONS: [&str; 9] = ["h", "hh", "hpp", "hxx", "h++", "inc", "inl", "ipp", "tcc"];
/// A variable of a Makefile is expanded to this depth.
const DEEPEST_VARIABLE: u32 = 8;

/// The files and folders that a `cmake_install.cmake` copies.
fn installed_by_cmake(script: &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (_, list) in script.split("file(INSTALL ").skip(1).filter_map(|rest| rest.split_once(" FILES")) {
        // Only blanks part the quoted paths. A bracket or a further option ends them.
        let pieces = Vec::from_iter(list.split('"'));
        let pairs = pieces.chunks_exact(2).take_while(|pair| pair[0].trim().is_empty());
        paths.extend(pairs.map(|pair| PathBuf::from(pair[1])));
    }
    paths
}

/// `text` with the values of `variables` in the place of each `$(name)`.
fn expanded(text: &str, variables: &FxHashMap<&str, &str>, depth: u32) -> String {
    let mut pieces = text.split('$');
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.get(1..)?.split_once([')', '}'])) {
        if let Some(value) = variables.get(name).filter(|_| depth < DEEPEST_VARIABLE) {
            whole += &expanded(value, variables, depth + 1);
        }
        whole += rest;
    }
    whole
}

/// The headers that a `makefile` of Automake's installs, relative to its folder. Each may lie there or among the sources.
fn installed_by_automake(makefile: &str) -> Vec<PathBuf> {
    let text = makefile.replace("\\\n", " ");
    let assignments = text.lines().filter_map(|line| line.split_once(" = "));
    let variables = FxHashMap::from_iter(assignments.filter(|(name, _)| !name.starts_with(['#', '\t'])));
    let is_installed = |name: &str| {
        name.ends_with("_HEADERS")
            && !name.split('_').any(|word| ["noinst", "check", "EXTRA"].contains(&word))
    };
    let (sources, mut paths) = (PathBuf::from(expanded("$(srcdir)", &variables, 0)), Vec::new());
    for (_, list) in variables.iter().filter(|(name, _)| is_installed(name)) {
        for name in expanded(list, &variables, 0).split_whitespace() {
            paths.extend([name.into(), sources.join(name)]);
        }
    }
    paths
}

/// The files and folders in Meson's `intro-installed.json`.
fn installed_by_meson(listing: &str) -> Vec<PathBuf> {
    let places = serde_json::from_str::<FxHashMap<PathBuf, String>>(listing).unwrap_or_default();
    places.into_keys().collect()
}

/// What the build file at `path` installs, if it is one.
fn installed_by(path: &Path) -> Vec<PathBuf> {
    let read: fn(&str) -> Vec<PathBuf> = match path.file_name().and_then(|name| name.to_str()) {
        Some("cmake_install.cmake") => installed_by_cmake,
        Some("Makefile") if is_automakes(path) => installed_by_automake,
        Some("intro-installed.json") => installed_by_meson,
        _ => return Vec::new(),
    };
    read(&text_of(path)).into_iter().map(|it| path.with_file_name("").join(it)).collect()
}

fn is_automakes(makefile: &Path) -> bool {
    text_of(makefile).lines().next().is_some_and(|line| line.contains("automake"))
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The headers at or beneath `places`.
fn headers_in(places: impl IntoIterator<Item = PathBuf>) -> FxHashSet<PathBuf> {
    let is_header =
        |path: &PathBuf| path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
    places
        .into_iter()
        .flat_map(WalkDir::new)
        .flatten()
        .map(|entry| entry.into_path())
        .filter(is_header)
        .collect()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `source` without its comments, which may well mention an internal function.
fn without_comments(mut source: &str) -> String {
    let mut code = String::new();
    while let Some(start) = source.as_bytes().windows(2).position(|pair| pair == b"/*" || pair == b"//") {
        let end = if source[start..].starts_with("/*") { "*/" } else { "\n" };
        code.extend([&source[..start], " "]);
        source = source[start + 2..].split_once(end).map_or("", |(_, rest)| rest);
    }
    code + source
}

/// The identifiers in a project's public headers.
#[derive(Default)]
pub(crate) struct PublicHeaders(FxHashSet<String>);

impl PublicHeaders {
    /// Reads the headers that the builds beneath `top` install. If those tell of none, it reads the folder `include`.
    /// The campaign in `out` is passed over.
    pub(crate) fn beneath(top: &Path, out: &Path) -> PublicHeaders {
        let out = out.canonicalize().unwrap_or_default();
        let files = WalkDir::new(top).into_iter().filter_entry(|entry| entry.path() != out).flatten();
        let mut headers = headers_in(files.flat_map(|entry| installed_by(entry.path())));
        if headers.is_empty() {
            headers = headers_in([top.join("include")]);
        }
        let mut words = FxHashSet::default();
        for header in headers {
            words.extend(identifiers(&without_comments(&text_of(&header))).map(String::from));
        }
        PublicHeaders(words)
    }

    /// Whether they have the function `name`, and its class or namespace. A macro may have added a number to either, as in
    /// `match_16`.
    pub(super) fn declare(&self, name: &str) -> bool {
        let mut depth = 0u32;
        let plain = String::from_iter(name.chars().filter(|&c| {
            depth += u32::from(c == '<');
            let is_outside = depth == 0;
            depth = depth.saturating_sub(u32::from(c == '>'));
            is_outside
        }));
        let has = |word: &str| {
            self.0.contains(word)
                || self.0.contains(word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
        };
        plain.rsplit("::").take(2).filter_map(|part| identifiers(part).next()).all(has)
    }
}

#[test]
fn a_function_is_public_if_a_header_that_the_build_installs_declares_it() {
    let builds = [
        (
            "made/cmake_install.cmake",
            "file(INSTALL DESTINATION \"/usr/include\" TYPE FILE FILES\n  \"TOP/a.h\"\n  \"TOP/b.h\"\n  )\n\
             if(EXISTS \"TOP/private.h\")\n",
        ),
        (
            "made/Makefile",
            "# generated by automake\nsrcdir = ..\nMORE = b.h\nnoinst_HEADERS = private.h\ninclude_HEADERS = a.h \\\n\t$(MORE)\n",
        ),
        (
            "made/meson-info/intro-installed.json",
            r#"{"TOP/a.h": "/usr/include/a.h", "TOP/b.h": "/usr/include/b.h"}"#,
        ),
        ("include/all.h", "int open(void); namespace n { struct Box { int get(); }; }"),
    ];
    for (path, text) in builds {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path();
        let headers = [
            ("a.h", "int open(void); /* calls inner() */ // and inner"),
            ("b.h", "namespace n { template <class T> struct Box { int get(); }; }"),
            ("private.h", "int inner(void); struct Cell { int get(); };"),
        ];
        for (path, text) in headers.into_iter().chain([(path, text)]) {
            fs::create_dir_all(top.join(path).with_file_name("")).unwrap();
            fs::write(top.join(path), text.replace("TOP", top.to_str().unwrap())).unwrap();
        }
        let public = PublicHeaders::beneath(top, &top.join("out"));
        let names = ["open", "open_16", "n::Box<test::Item>::get", "inner", "n::Cell::get"];
        assert_eq!(names.map(|name| public.declare(name)), [true, true, true, false, false], "{path}");
    }
}
