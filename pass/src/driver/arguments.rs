//! Reading a compiler's command line, as far as Brink must understand it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Language, words};

/// Options whose value is the next word.
const TAKES_VALUE: &str = "-A -B -D -F -G -I -L -MF -MJ -MQ -MT -T -U -Xanalyzer -Xassembler -Xclang -Xpreprocessor -arch \
    -cxx-isystem -dependency-dot -dependency-file -dumpdir -e -gcc-toolchain -idirafter -iframework -imacros -imultilib \
    -include -include-pch -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix -iwithprefixbefore \
    -iwithsysroot -l -mllvm -resource-dir -rpath -serialize-diagnostics -target -u -working-directory --config \
    --define-macro --include --include-directory --library-directory --param --serialize-diagnostics --std --sysroot";

/// Options after which clang makes no code, or none that Brink could instrument.
const NO_CODE: &str =
    "-E -M -MM -### -cc1 -cc1as -emit-ast -emit-llvm -fsyntax-only --analyze --precompile --preprocess";

/// Options for a target that Brink's runtimes cannot run on.
const OTHER_TARGET: &str = "-m16 -m32 -mx32";

/// The one option of Brink's own. It keeps the guards that cannot fire, to measure what dropping them gains.
const NO_REDUCTION: &str = "-fno-brink-reduction";

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|member| member == word)
}

/// What a command line is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    /// Anything that clang can do alone, such as preprocessing.
    Other,
    Assembly,
    Object,
    Link,
}

/// A file on the command line.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Input {
    pub(super) path: PathBuf,
    /// As `-x` names it, given or implied by the extension. `None` is a file for the linker.
    pub(super) language: Option<String>,
}

impl Input {
    pub(super) fn is_compiled(&self) -> bool {
        self.language.is_some()
    }

    pub(super) fn is_cxx(&self) -> bool {
        self.language.as_ref().is_some_and(|language| language.starts_with("c++"))
    }

    /// Whether this is C or C++, and neither a header to precompile nor assembly.
    pub(super) fn is_instrumented(&self) -> bool {
        self.language.as_ref().is_some_and(|language| listed("c cpp-output c++ c++-cpp-output", language))
    }

    /// Where clang puts the output for this file when there is no `-o`.
    pub(super) fn default_output(&self, extension: &str) -> PathBuf {
        Path::new(self.path.file_name().unwrap_or_default()).with_extension(extension)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Argument {
    Input(Input),
    /// One word for the linker, from `-Wl,`, `-Xlinker` or `-z`.
    Linker(OsString),
    /// Any other option, with its value if that is a word of its own.
    Option(Vec<OsString>),
}

impl Argument {
    pub(super) fn object(path: PathBuf) -> Argument {
        Argument::Input(Input { path, language: None })
    }

    /// The first word of an option.
    pub(super) fn name(&self) -> Option<&str> {
        if let Argument::Option(words) = self { words[0].to_str() } else { None }
    }

    /// The value of the option `name`, joined or apart.
    pub(super) fn value_of(&self, name: &str) -> Option<&OsStr> {
        let Argument::Option(words) = self else { return None };
        let joined = words[0].as_bytes().strip_prefix(name.as_bytes())?;
        if joined.is_empty() {
            words.get(1).map(OsString::as_os_str)
        } else {
            Some(OsStr::from_bytes(joined))
        }
    }

    pub(super) fn words(&self) -> Vec<OsString> {
        match self {
            Argument::Input(input) => words![&input.path],
            Argument::Linker(word) => words!["-Xlinker", word],
            Argument::Option(words) => words.clone(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Invocation {
    pub(super) goal: Goal,
    /// In order, less the goal, `-o`, `-x`, and what only Brink acts on.
    pub(super) arguments: Vec<Argument>,
    pub(super) output: Option<PathBuf>,
    /// `-fsanitize=fuzzer` was given.
    pub(super) harness: bool,
    /// Guards that cannot fire are to be dropped.
    pub(super) reduces: bool,
    /// The words to pass when clang does it all.
    pub(super) original: Vec<OsString>,
}

impl Invocation {
    pub(super) fn parse(words: Vec<OsString>, default: Language) -> Result<Invocation> {
        let mut this = Invocation {
            goal: Goal::Link,
            arguments: Vec::new(),
            output: None,
            harness: false,
            reduces: true,
            original: Vec::new(),
        };
        this.original = expand_response_files(words, 0)?;
        this.reduces = this.original.extract_if(.., |word| word == NO_REDUCTION).count() == 0;
        let mut language = None;
        let mut words = this.original.clone().into_iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let needs_value = listed("-o --output -x -Xlinker -z", &text) || listed(TAKES_VALUE, &text);
            let value = if needs_value { words.next() } else { None };
            let joined = |len: usize| {
                value.clone().unwrap_or_else(|| OsString::from_vec(word.as_bytes()[len..].to_vec()))
            };
            match text.as_str() {
                // Clang explains a missing value.
                _ if needs_value && value.is_none()
                    || listed(NO_CODE, &text)
                    || listed(OTHER_TARGET, &text) =>
                {
                    this.goal = Goal::Other
                }
                "-S" => this.goal = this.goal.min(Goal::Assembly),
                "-c" => this.goal = this.goal.min(Goal::Object),
                "--output" => this.output = value.map(PathBuf::from),
                "-Xlinker" => this.arguments.push(Argument::Linker(joined(0))),
                "-z" => this.arguments.extend([word.clone(), joined(0)].map(Argument::Linker)),
                _ if text.starts_with("-o") && !text.starts_with("-obj") => {
                    this.output = Some(joined(2).into())
                }
                _ if text.starts_with("-x") => {
                    language = joined(2).into_string().ok().filter(|name| name != "none")
                }
                _ if text.starts_with("-Wl,") => {
                    let parts = word.as_bytes()[4..].split(|&byte| byte == b',');
                    this.arguments.extend(parts.map(|part| Argument::Linker(OsStr::from_bytes(part).into())));
                }
                // Link-time optimisation would leave no native object to carry the twin.
                _ if ["-flto", "-fwhole-program-vtables", "-ffat-lto"]
                    .iter()
                    .any(|lto| text.starts_with(lto)) => {}
                _ if text.starts_with("-fsanitize=") => this.add_sanitizers(&text["-fsanitize=".len()..]),
                _ if text.starts_with('-') && text != "-" => {
                    this.arguments.push(Argument::Option([word].into_iter().chain(value).collect()));
                }
                _ => {
                    let language = language
                        .clone()
                        .or_else(|| language_of(Path::new(&word), default).map(str::to_owned));
                    this.arguments.push(Argument::Input(Input { path: word.into(), language }));
                }
            }
        }
        if this.is_left_to_clang() {
            this.goal = Goal::Other;
        }
        Ok(this)
    }

    fn add_sanitizers(&mut self, list: &str) {
        let (ours, others): (Vec<_>, Vec<_>) =
            list.split(',').partition(|name| listed("fuzzer fuzzer-no-link", name));
        self.harness |= ours.contains(&"fuzzer");
        if !others.is_empty() {
            self.arguments.push(Argument::Option(words![format!("-fsanitize={}", others.join(","))]));
        }
    }

    /// Whether there is nothing to instrument, or a mistake that clang explains best.
    fn is_left_to_clang(&self) -> bool {
        let asks_about_clang = |name: &str| {
            ["-print-", "--print-", "-dump", "--version", "--help"].iter().any(|p| name.starts_with(p))
        };
        let is_header =
            |input: &Input| input.language.as_ref().is_some_and(|language| language.ends_with("-header"));
        let has_library = self.arguments.iter().any(|argument| argument.value_of("-l").is_some());
        self.names().any(|name| asks_about_clang(name) && name != "-dumpdir")
            || self.inputs().any(is_header)
            || match self.goal {
                Goal::Link => self.inputs().next().is_none() && !has_library,
                _ => {
                    !self.inputs().any(Input::is_instrumented)
                        || self.output.is_some()
                            && self.inputs().filter(|input| input.is_compiled()).count() > 1
                }
            }
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Input(input) = argument { Some(input) } else { None })
    }

    /// The first words of the options, in order.
    pub(super) fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(Argument::name)
    }

    /// Whether any of the space-separated `options` is given.
    pub(super) fn has(&self, options: &str) -> bool {
        self.names().any(|name| listed(options, name))
    }

    /// The last of the space-separated `options` that is given.
    pub(super) fn last_of(&self, options: &str) -> Option<&str> {
        self.names().rfind(|name| listed(options, name))
    }
}

fn language_of(path: &Path, default: Language) -> Option<&'static str> {
    let cxx = default == Language::Cxx;
    Some(match path.extension()?.to_str()? {
        "c" if !cxx => "c",
        "i" if !cxx => "cpp-output",
        "c" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CC" | "CPP" | "CXX" => "c++",
        "i" | "ii" => "c++-cpp-output",
        "h" | "hh" | "hpp" | "hxx" | "H" => "c-header",
        "s" => "assembler",
        "S" | "sx" => "assembler-with-cpp",
        "ll" | "bc" => "ir",
        _ => return None,
    })
}

/// Replaces each `@FILE` by the words in the file. As in clang, one that cannot be read stays as it is.
fn expand_response_files(words: Vec<OsString>, depth: u32) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    for word in words {
        let path = word.as_bytes().strip_prefix(b"@").map(|path| Path::new(OsStr::from_bytes(path)));
        let Some((path, mut text)) = path.and_then(|path| Some((path, std::fs::read(path).ok()?))) else {
            expanded.push(word);
            continue;
        };
        text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        let Some(inner) = shlex::bytes::split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
        else {
            bail!("the response file {} has a quotation that never ends; close it", path.display());
        };
        if depth > 32 {
            bail!("the response file {} includes itself; remove that `@` argument", path.display());
        }
        expanded
            .extend(expand_response_files(inner.into_iter().map(OsString::from_vec).collect(), depth + 1)?);
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split(' ').map(OsString::from).collect(), Language::C).unwrap()
    }

    #[test]
    fn the_goal_is_the_earliest_stop_asked_for() {
        for (line, goal) in [
            ("a.c -lm", Goal::Link),
            ("-c a.c b.c", Goal::Object),
            ("-S -c a.c", Goal::Assembly),
            ("-c -E a.c", Goal::Other),
            ("-MM a.c", Goal::Other),
            ("-c a.S", Goal::Other),
            ("-c a.c b.c -o x.o", Goal::Other),
            ("-x c-header a.h", Goal::Other),
            ("-v", Goal::Other),
            ("-c a.c -o", Goal::Other),
        ] {
            assert_eq!(parse(line).goal, goal, "{line}");
        }
    }

    #[test]
    fn an_options_value_is_no_input() {
        let invocation = parse("-include x.c -MT y.c -x c++ z.txt -x none -ob.out w.o");
        let inputs: Vec<_> =
            invocation.inputs().map(|input| (input.path.to_str().unwrap(), input.is_cxx())).collect();
        assert_eq!(inputs, [("z.txt", true), ("w.o", false)]);
        assert_eq!(invocation.output, Some("b.out".into()));
    }

    #[test]
    fn the_fuzzer_is_taken_out_of_a_list_of_sanitizers() {
        let invocation = parse("-fsanitize=address,fuzzer -flto=thin a.c");
        assert!(invocation.harness);
        assert_eq!(invocation.names().collect::<Vec<_>>(), ["-fsanitize=address"]);
        assert!(!parse("-fsanitize=fuzzer-no-link a.c").harness);
    }
}
