//! Today's build as functions, each with the places in it that the compiler has recorded.

use std::collections::{BTreeSet, HashMap};

use brink_campaign::FunctionSet;
use brink_executor::{CallsInTests, Program};
use brink_protocol::Kinds;
use brink_protocol::table::{PlainFiles, SourceFile};

use crate::names::{file_name, plain_name};

/// A site, or an operation that has none.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub(crate) line: u32,
    pub(crate) column: u32,
    /// It is an operation that has a guard, or would have one if it could go wrong and were not exempt.
    pub(crate) is_arithmetic: bool,
    /// The errors that it is guarded for, or provably cannot have.
    pub(crate) covered: Kinds,
    /// The errors that it may have unseen.
    pub(crate) unchecked: Kinds,
}

/// The code that one file has under one [`plain_name`]: a function with its lambdas, overloads and instantiations.
#[derive(Default)]
pub(crate) struct Body {
    pub(crate) name: String,
    /// The names that the sites have.
    pub(crate) full_names: BTreeSet<String>,
    pub(crate) file: SourceFile,
    /// One of its functions is exempt from all guards.
    pub(crate) is_exempt: bool,
    /// The line on which the first of them starts, if known.
    start: Option<u32>,
    /// The errors that any of its points may have unseen.
    unchecked: Kinds,
    pub(crate) points: Vec<Point>,
}

impl Body {
    /// Whether any of its operations lacks a guard that it needs.
    pub(crate) fn has_unguarded_code(&self) -> bool {
        self.is_exempt || !self.unchecked.is_empty()
    }

    /// The lines from its start to just after its last point.
    pub(crate) fn lines(&self) -> std::ops::RangeInclusive<u32> {
        let lines = self.points.iter().map(|point| point.line).chain(self.start).filter(|&line| line != 0);
        lines.clone().min().unwrap_or(1)..=lines.max().map_or(0, |last| last.saturating_add(2))
    }
}

/// All that `brink-cc` has compiled of a program.
pub(crate) struct Code {
    pub(crate) bodies: Vec<Body>,
    /// The bodies by the last part of their names, as a call spells it.
    by_word: HashMap<String, Vec<usize>>,
    /// The bodies by the names of their files, without folders.
    by_file: HashMap<String, Vec<usize>>,
    pub(crate) plain_files: PlainFiles,
    pub(crate) calls_in_tests: CallsInTests,
    /// As [`RunFacts::build`](brink_campaign::RunFacts::build).
    pub(crate) build: u32,
}

fn last_word(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or_default()
}

impl Code {
    pub(crate) fn of(program: &Program) -> Code {
        let (mut bodies, mut indices) = (Vec::<Body>::new(), HashMap::new());
        for table in program.modules() {
            let mut known = HashMap::new();
            let mut body_of = |bodies: &mut Vec<Body>, function: u32, file: u32| {
                *known.entry((function, file)).or_insert_with(|| {
                    let (full_name, file) =
                        (&table.functions[function as usize].name, &table.files[file as usize]);
                    let name = plain_name(full_name);
                    let index = *indices.entry((name.clone(), &file.path)).or_insert(bodies.len());
                    if index == bodies.len() {
                        bodies.push(Body { name, file: file.clone(), ..Body::default() });
                    }
                    bodies[index].full_names.insert(full_name.clone());
                    index
                })
            };
            for (function, number) in table.functions.iter().zip(0..) {
                let index = body_of(&mut bodies, number, function.file);
                let Body { is_exempt, start, .. } = &mut bodies[index];
                *is_exempt |= function.is_exempt;
                *start = start.iter().copied().chain([function.line]).filter(|&line| line != 0).min();
            }
            for site in &table.sites {
                let is_arithmetic = !site.kinds.is_empty() || !site.if_signed.is_empty();
                let point = Point {
                    line: site.line,
                    column: site.column,
                    is_arithmetic,
                    covered: site.kinds,
                    unchecked: Kinds::NONE,
                };
                let index = body_of(&mut bodies, site.function, site.file);
                bodies[index].points.push(point);
            }
            for it in &table.omissions {
                let point = Point {
                    line: it.line,
                    column: it.column,
                    is_arithmetic: true,
                    covered: it.reduced,
                    unchecked: it.unchecked,
                };
                let index = body_of(&mut bodies, it.function, it.file);
                bodies[index].points.push(point);
            }
        }
        let (mut by_word, mut by_file) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, body) in bodies.iter_mut().enumerate() {
            body.points.sort_by_key(|it| (it.line, it.column, !it.is_arithmetic, it.unchecked.is_empty()));
            body.unchecked = body.points.iter().fold(Kinds::NONE, |all, point| all | point.unchecked);
            body.points.dedup_by(|next, kept| {
                let is_repeat = (next.line, next.column) == (kept.line, kept.column);
                if is_repeat {
                    (kept.covered, kept.unchecked) =
                        (kept.covered | next.covered, kept.unchecked | next.unchecked);
                }
                is_repeat
            });
            by_word.entry(last_word(&body.name).to_owned()).or_default().push(index);
            by_file.entry(file_name(&body.file.name).to_owned()).or_default().push(index);
        }
        let plain_files = PlainFiles::in_notes(&program.lacks);
        let calls_in_tests = CallsInTests::of(program);
        Code { bodies, by_word, by_file, plain_files, calls_in_tests, build: program.build() as u32 }
    }

    /// The bodies that a call of `word` may lead to.
    pub(crate) fn called(&self, word: &str) -> &[usize] {
        self.by_word.get(word).map_or(&[], Vec::as_slice)
    }

    /// The bodies with this [`plain_name`], in any file.
    pub(crate) fn named(&self, name: &str) -> Vec<usize> {
        self.called(last_word(name))
            .iter()
            .copied()
            .filter(|&index| self.bodies[index].name == name)
            .collect()
    }

    /// The bodies in the files that have the name of `file`.
    pub(crate) fn in_file(&self, file: &str) -> &[usize] {
        self.by_file.get(file_name(file)).map_or(&[], Vec::as_slice)
    }
}

/// The functions of `program` outside the system's headers, as a campaign stores them.
pub fn functions_of(program: &Program) -> FunctionSet {
    let mut all = FunctionSet::default();
    for table in program.modules() {
        let starts = table.functions.iter().zip(0..).map(|(function, number)| (number, function.file));
        let mut placed = Vec::from_iter(starts.chain(table.sites.iter().map(|it| (it.function, it.file))));
        placed.dedup();
        for (function, file) in placed {
            let (function, file) = (&table.functions[function as usize], &table.files[file as usize]);
            if !file.is_system_header() {
                all.insert(file_name(&file.name), &plain_name(&function.name));
            }
        }
    }
    all
}
