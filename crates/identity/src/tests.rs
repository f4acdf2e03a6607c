//! The judge against builds that are made up from a few lines of text, with no compiler and no process.

use std::path::Path;

use brink_campaign::{Finding, RunFacts};
use brink_executor::{Ending, Program};
use brink_protocol::table::{Function, ModuleTable, NO_GUARDS, Omission, Site, SourceFile};
use brink_protocol::{Action, Idiom, Kind, Kinds, Op, Type};
use serde_json::{Value, json};

use crate::sources::Source;
use crate::*;

/// The file `a.c`, with `|` for a line break. A line that ends in `{` starts a function, and each `*` has a guard, unless
/// its line has the word `exempt`.
struct Build {
    text: String,
    program: Program,
}

impl Build {
    fn of(text: &str) -> Build {
        let (text, file) = (text.replace('|', "\n"), SourceFile { name: "a.c".into(), path: "/a.c".into() });
        let hash = twox_hash::XxHash64::oneshot(0, text.as_bytes());
        let mut table = ModuleTable { hash, files: vec![file], ..ModuleTable::default() };
        for (code, line) in text.lines().zip(1..) {
            if let Some(name) = code.strip_suffix("() {") {
                table.functions.push(Function { name: name.into(), line, ..Function::default() });
            }
            for (at, _) in code.match_indices('*') {
                let (function, column) = (table.functions.len() as u32 - 1, at as u32 + 1);
                let kinds = Kinds::of(Kind::SignedOverflow);
                if code.contains("exempt") {
                    table.omissions.push(Omission {
                        file: 0,
                        function,
                        line,
                        column,
                        reduced: Kinds::NONE,
                        unchecked: kinds,
                    });
                } else {
                    let op = Op::uniform(Action::Mul, Type::int(true, 32));
                    table.sites.push(Site { kinds, function, line, column, ..Site::bare(op) });
                }
            }
        }
        Build { text, program: Program::of_tables(vec![table], Path::new("a")).unwrap() }
    }

    fn sources(&self) -> Sources {
        Sources([("/a.c".into(), Source::new(self.text.clone().into()))].into())
    }

    /// An overflow at the guard with this `number`, from 0, with the members of `changes` in place of its own.
    fn error(&self, number: u32, changes: Value) -> Finding {
        let place = self.program.place(number + 1);
        let run = RunFacts {
            build: self.program.build() as u32,
            read_input: true,
            finished: true,
            ..RunFacts::default()
        };
        let mut members = json!({
            "kind": "signed-overflow", "file": place.file, "path": place.path, "line": place.line,
            "column": place.column, "function": place.function, "operation": "mul", "type": "i32",
            "operands": [(70000 + number).to_string(), "50000"], "stack": [], "crashes_later": false, "on_seed": false,
            "found_at_seconds": 0, "found_at_execs": 0, "run": run,
            "setup": { "command": ["./a"], "folder": "/", "checks": ["integer"], "timeout_ms": 1, "memory_mb": 0 },
        });
        members.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.sources().quote(serde_json::from_value(members).unwrap())
    }

    /// A judge for this build. The first `findings` guards of `old` are known to fire.
    fn judge(&self, old: &Build, findings: u32) -> Judge {
        let errors = (0..findings).map(|number| Identity::of(&old.error(number, json!({})))).collect();
        let known = Known { errors: Some(errors), functions: Some(functions_of(&old.program)) };
        Judge::new(&self.program, &known, self.sources())
    }
}

/// Two bugs, and an operation that is not known to be one.
const OLD: &str =
    "area() {|  size = w * h;|  return size;|}|rows() {|  n = count * 12;|}|other() {|  k = x * y;|}";

fn run(errors: Vec<Finding>) -> Run {
    Run {
        faults: Vec::new(),
        errors,
        ending: Ending::Finished,
        has_read_input: true,
        refusal: None,
        has_survivors: false,
    }
}

/// The operands of the first bug.
fn its_operands() -> Value {
    json!({ "operands": ["50000", "70000"] })
}

fn other_operands() -> Value {
    json!({ "operands": ["3", "1000000000"] })
}

fn crash() -> Value {
    json!({ "kind": "crash", "operation": "", "type": "", "operands": [], "signal": "SIGSEGV" })
}

impl Judge {
    fn tell(&mut self, finding: &Finding, run: &Run) -> Verdict {
        let evidence = self.study(run);
        self.verdict(finding, &evidence, &|_| false)
    }
}

fn name(verdict: Verdict) -> String {
    let told = match verdict {
        Verdict::NotShown(doubt) => format!("{doubt:?}"),
        verdict => format!("{verdict:?}"),
    };
    told.split('(').next().unwrap().into()
}

/// What becomes of the first bug if `from` is replaced by `to`, and its input then fires these guards.
fn verdict(from: &str, to: &str, errors: &[(u32, Value)]) -> String {
    assert!(OLD.contains(from));
    let (old, new) = (Build::of(OLD), Build::of(&OLD.replace(from, to)));
    let errors = errors.iter().map(|(number, changes)| new.error(*number, changes.clone())).collect();
    name(new.judge(&old, 2).tell(&old.error(0, json!({})), &run(errors)))
}

#[test]
fn text_and_place_tell_a_finding_whatever_its_operands() {
    for (from, to) in [
        ("area() {", "// Note.||area() {"),
        ("area", "surface"),
        ("w * h", "w|    * h"),
        ("size = w * h", "long bytes = h * w"),
        ("area() {|  size = w * h;", "product() {|  return a * b;|}|area() {|  size = product(w, h);"),
    ] {
        assert_eq!(verdict(from, to, &[(0, other_operands())]), "Occurs", "{to}");
    }
    let unsigned = json!({ "kind": "unsigned-overflow", "type": "u32", "operands": ["3", "4000000000"] });
    assert_eq!(verdict("return size", "return size + 0", &[(0, unsigned)]), "Occurs");
}

#[test]
fn operands_tell_a_finding_whatever_its_text_and_place() {
    let narrowed = json!({ "kind": "truncation", "operation": "convert", "operands": ["3500000000"] });
    for changes in [its_operands(), narrowed] {
        assert_eq!(verdict("size = w * h", "size = other(w, h)", &[(1, changes)]), "Occurs");
    }
}

#[test]
fn a_fix_passes_beside_errors_that_are_evidently_others() {
    let widened = |errors: &[(u32, Value)]| verdict("w * h", "(long)w * h", errors);
    assert_eq!(widened(&[]), "Gone");
    assert_eq!(widened(&[(1, json!({}))]), "Gone");
    assert_eq!(widened(&[(2, other_operands())]), "Gone");
    assert_eq!(verdict("rows() {", "lines() {|// Note.", &[(1, json!({}))]), "Gone");
}

#[test]
fn an_unknown_error_in_its_function_or_in_new_code_could_be_it() {
    assert_eq!(verdict("return size", "return size * 2", &[(1, other_operands())]), "CouldBe");
    let rewritten = "size = call(w, h);|  return size;|}|fresh() {|  return (p << 1) * q;";
    assert_eq!(verdict("size = w * h;|  return size;", rewritten, &[(0, other_operands())]), "CouldBe");
    let hash = json!({ "kind": "unsigned-overflow", "type": "u32", "idiom": Idiom::Hash });
    assert_eq!(verdict("return size", "return size * 31u", &[(1, hash)]), "Gone");
}

#[test]
fn a_known_error_that_takes_on_its_operands_could_be_it() {
    assert_eq!(verdict("size = w * h", "size = rows(w, h)", &[(0, its_operands())]), "CouldBe");

    let (old, new) = (Build::of(OLD), Build::of(&OLD.replace("w * h", "(long)w * h")));
    let mut finding = old.error(0, json!({}));
    finding.run.as_mut().unwrap().same_operands = 1;
    assert_eq!(name(new.judge(&old, 2).tell(&finding, &run(vec![new.error(1, its_operands())]))), "Gone");
}

#[test]
fn two_lines_that_read_alike_are_told_apart_by_the_code_around_them() {
    let text = "area() {|  first(w, h);|  n = w * h;|  second(image, n);|  n = w * h;|  third(n);|}";
    let (old, new) = (Build::of(text), Build::of(&format!("||{text}")));
    let mut judge = new.judge(&old, 2);
    let mut is_same = |a, b| judge.is_same(&old.error(a, json!({})), &new.error(b, json!({})));
    assert_eq!([is_same(0, 0), is_same(0, 1), is_same(1, 0), is_same(1, 1)], [true, false, false, true]);
}

#[test]
fn lines_that_read_alike_with_their_surroundings_are_told_apart_by_their_order() {
    let text = format!("area() {{|{}}}", "  total_of_the_rows = width * height;|".repeat(9));
    let (old, new) = (Build::of(&text), Build::of(&format!("|{text}")));
    let (mut judge, finding) = (new.judge(&old, 9), old.error(4, json!({})));
    assert_eq!(Vec::from_iter((0..9).filter(|&at| judge.is_same(&finding, &new.error(at, json!({}))))), [4]);
}

#[test]
fn on_another_input_only_an_error_at_its_place_is_it() {
    let far = "prepare(image, options, flags);|  validate(image, header, limits);|  announce(image, stream, level);";
    let text = format!("area() {{|  size = w * h;|  {far}|  k = x * y;|  {far}|}}");
    let (old, new) = (Build::of(&text), Build::of(&text.replace("w * h", "(unsigned)w * h")));
    let (mut judge, finding) = (new.judge(&old, 1), old.error(0, json!({})));
    let unsigned = json!({ "kind": "unsigned-overflow", "type": "u32" });
    assert!(
        judge.is_same(&finding, &new.error(0, unsigned))
            && !judge.is_same(&finding, &new.error(1, json!({})))
    );
    assert!(!judge.is_same(&finding, &new.error(0, json!({ "kind": "signed-underflow" }))));
}

#[test]
fn a_copy_of_its_line_in_the_caller_does_not_draw_a_renamed_finding_there() {
    let text = "area() {|  size = w * h;|}|main() {|  size = w * h;|  area(w, h);|}";
    let edited = text.replace("area", "surface").replacen("size = w * h", "size = h * (unsigned)w", 1);
    let (old, new) = (Build::of(text), Build::of(&edited));
    let finding =
        Finding { stack: [1, 2].map(|site| old.program.place(site)).into(), ..old.error(0, json!({})) };
    let mut judge = new.judge(&old, 1);
    assert_eq!([0, 1].map(|at| judge.is_same(&finding, &new.error(at, json!({})))), [true, false]);
}

#[test]
fn a_crash_passes_only_if_it_is_known_and_the_input_had_one_before() {
    let (old, new) = (Build::of(OLD), Build::of(&OLD.replace("w * h", "(long)w * h")));
    let after = |finished: bool, is_known: bool| {
        let mut finding = old.error(0, json!({}));
        finding.run.as_mut().unwrap().finished = finished;
        let errors =
            [Identity::of(&finding), Identity::of(&old.error(if is_known { 1 } else { 2 }, crash()))];
        let mut judge =
            Judge::new(&new.program, &Known { errors: Some(errors.into()), functions: None }, new.sources());
        name(judge.tell(&finding, &run(vec![new.error(1, crash())])))
    };
    assert_eq!(
        [after(false, true), after(true, true), after(false, false)],
        ["Gone", "NewEnding", "NewEnding"]
    );
}

#[test]
fn a_clean_run_proves_nothing_without_input_guards_or_a_change() {
    assert_eq!(verdict("w * h;", "w * h; // exempt", &[]), "Exempt");
    assert_eq!(verdict("count * 12;", "count * 12; // exempt", &[]), "Gone");
    assert_eq!(verdict("area", "area", &[]), "Unchanged");

    let (old, mut new) = (Build::of(OLD), Build::of(&OLD[OLD.find("rows").unwrap()..]));
    let after = |new: &Build, run: Run| name(new.judge(&old, 2).tell(&old.error(0, json!({})), &run));
    assert_eq!(after(&new, run(Vec::new())), "Gone");
    assert_eq!(after(&new, Run { has_read_input: false, ..run(Vec::new()) }), "Unread");
    let refusal = Some(brink_executor::Refusal::Network);
    assert!(after(&new, Run { refusal, ..run(Vec::new()) }).starts_with("Refused"));
    assert_eq!(after(&new, Run { has_survivors: true, ..run(Vec::new()) }), "Survivors");
    assert_eq!(after(&new, Run { ending: Ending::Lost, ..run(Vec::new()) }), "Lost");
    new.program.lacks.push(format!("in a, the files b.c, c.c and 3 more have {NO_GUARDS}"));
    assert_eq!(after(&new, run(Vec::new())), "Plain");
}

#[test]
fn a_baseline_has_a_line_that_is_indented_or_broken_anew() {
    let text = "area() {|  size = w * h * 3;|}";
    let identities =
        |text: &str| [0, 1].map(|number| Identity::of(&Build::of(text).error(number, json!({}))));
    for edited in [text.replace("  size", "\t\tsize"), text.replace("h * 3;", "h| * 3; // Bytes.")] {
        let (mut new, mut pairs) = (identities(&edited), [None; 2]);
        new.reverse();
        pair(&new, &identities(text), None, &mut pairs);
        assert_eq!(pairs, [Some(1), Some(0)], "{edited}");
    }
}

#[test]
fn a_functions_name_outlasts_its_types_and_lambdas() {
    for (full, plain) in [
        ("int ns::Image<unsigned int>::area<int>(int, char const*) const", "ns::Image::area"),
        ("area(int, int)::$_0::operator()", "area"),
        ("Image::area() const::{lambda(int)#1}::operator()", "Image::area"),
        ("(anonymous namespace)::area", "area"),
        ("Size::operator*", "Size::operator*"),
    ] {
        assert_eq!(plain_name(full), plain);
    }
}

#[test]
fn any_place_in_any_text_can_be_quoted() {
    let source = Source::new(b"a = \"//\" /* b */ + '\\'' * c; // d\r\n\xff'\\".to_vec());
    let context = source.context(1, 25).unwrap();
    assert_eq!([context.before, context.after], ["a=\"//\"+'\\''", "*c;?'\\"]);
    assert_eq!(Source::new(b"a\n# line 1\nb\n".to_vec()).line(1).unwrap(), "b");
    assert!(source.context(2, u32::MAX).is_some() && source.context(0, 0).or(source.context(3, 1)).is_none());
}
