//! What rules match, and that files read alike however they were saved.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use super::*;
use crate::sample;

fn parsed(text: impl AsRef<[u8]>) -> Result<Suppressions> {
    let mut suppressions = Suppressions::default();
    suppressions.parse("f", text.as_ref()).map(|()| suppressions)
}

fn suppresses(rule: &str, changes: Value) -> bool {
    parsed(rule).unwrap().matching(&sample(changes)).is_some()
}

#[test]
fn patterns_match_files_functions_programs_and_lines() {
    let matching = "* a.c ^src/ ./src/a.c ^/top/*.c$ ars ^parse$ p*e$ tool src:a.c fun:parse a.c:10 src/a.c:8-12 \
        ./src/a.c:10 a.c:10:5 *.c:10 src:a.c:10 \"a.c\"";
    let others = "b.c ^a.c A.C pars$ ^parse*e$ fun:a.c src:parse src:tool a.c:11 a.c:11-20 a.c:10:6 c/a.c:10 a.:10 parse:10";
    for (patterns, expected) in [(matching, true), (others, false)] {
        for pattern in patterns.split(' ') {
            assert_eq!(suppresses(&format!("signed-overflow:{pattern}"), json!({})), expected, "{pattern}");
        }
    }
    assert!(suppresses("*:src::Box<int>::area(", json!({ "function": "src::Box<int>::area() const" })));
    assert!(suppresses("*:my cafe\u{301}/a#1.c:10 # why", json!({ "file": "my caf\u{e9}/a#1.c" })));
    assert!(suppresses("*:*", json!({ "kind": "crash", "file": "", "path": "", "function": "" })));
}

#[test]
fn names_stand_for_their_kinds() {
    for (names, kind, ty, expected) in [
        ("integer", "shift-amount", "i32", true),
        ("float, truncation", "truncation", "i8", true),
        ("float", "truncation", "i8", false),
        ("all", "crash", "", false),
        ("crash", "crash", "", true),
        ("crash", "hang", "", false),
        ("signed-integer-overflow", "division-overflow", "i32", true),
        ("signed-integer-overflow", "unsigned-overflow", "u32", false),
        ("unsigned-integer-overflow", "unsigned-underflow", "u32", true),
        ("shift-base", "shift-amount", "i32", false),
        ("shift-base", "shift-overflow", "u32", true),
        ("shift-base", "shift-overflow", "u8", false),
        ("unsigned-shift-base", "shift-overflow", "u32", true),
        ("unsigned-shift-base", "shift-overflow", "i32", false),
        ("signed-integer-overflow", "signed-overflow", "i8", false),
        ("implicit-unsigned-integer-truncation", "unsigned-overflow", "u8", false),
        ("shift-exponent", "shift-amount", "i32", true),
        ("implicit-signed-integer-truncation", "unsigned-overflow", "u8", true),
        ("implicit-signed-integer-truncation", "unsigned-overflow", "u32", false),
        ("implicit-signed-integer-truncation,implicit-integer-sign-change", "sign-conversion", "u32", true),
        ("undefined,vptr_check,alignment", "signed-overflow", "i32", false),
    ] {
        assert_eq!(
            suppresses(
                &format!("{names}:*"),
                json!({ "kind": kind, "type": ty, "operation": if ty.is_empty() { "" } else { "mul" },
                    "narrowed": ty.ends_with('8') })
            ),
            expected,
            "{names} {kind}"
        );
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (line, cause) in [
        (&b"overflow:a.c"[..], "`overflow` is no kind"),
        (b"float", "no colon"),
        (b"float: # all", "pattern is empty"),
        (b"float:a.c:20-10", "no line or range"),
        (b"float:a.c:99999999999", "no line or range"),
        (b"float:a.c:1:2-3", "columns have no ranges"),
        (b"float:fun:f:3", "not a function"),
        (b"float:caf\xe9.c", "not UTF-8"),
        (b"#\0 \0", "UTF-16"),
    ] {
        let error = parsed([b"# caf\xe9\r\n\r\n", line].concat()).err().unwrap().to_string();
        assert!(error.starts_with("f:3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    for _ in 0..500 {
        let (mut plain, mut saved) = (String::new(), pick(&["", "\u{feff}"]).to_owned());
        for _ in 0..4 {
            let check = pick(&["*", "float", "shift-base", "signed-overflow,hang", "null"]);
            let pattern = pick(&["*", "my file.c", "^caf\u{e9}$", "a.c:3-4", "fun:f", "a::b", "a.c:1:2"]);
            plain += &format!("{check}:{pattern}\n");
            let check = if pick(&["upper", ""]).is_empty() { check.into() } else { check.to_uppercase() };
            let pattern = pattern.replace('\u{e9}', pick(&["\u{e9}", "e\u{301}"]));
            let [a, b, c, d] = [(); 4].map(|()| pick(&["", " ", "\t", "\u{a0}"]));
            let (comment, end) =
                (pick(&["", " # why: so"]), pick(&["\n", "\r\n", "\r", "\n\n", "\r\n#x\r\n"]));
            saved += &format!("{a}{check}{b}:{c}{pattern}{d}{comment}{end}");
        }
        let [plain, read] = [&plain, &saved].map(|text| {
            Vec::from_iter(parsed(text).unwrap().rules.into_iter().map(|rule| (rule.checks, rule.pattern)))
        });
        assert!(plain.len() == 4 && plain == read, "{saved:?}");
    }
}

#[test]
fn any_text_is_read_or_refused_by_line() {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(2);
    let pieces =
        Vec::from_iter("*:|float:|:|*|^|$|#| |\n|\r|,|-|0|10|src:|fun:|a.c|\u{e9}|\"|\u{feff}".split('|'));
    let mut counts = [0; 3];
    for _ in 0..20_000 {
        let mut text = b"*:".to_vec();
        (0..random.random_range(0..8)).for_each(|_| text.extend(pieces.choose(random).unwrap().bytes()));
        text.extend(random.random_ratio(1, 10).then(|| random.random::<u8>()));
        match parsed(&text) {
            Ok(suppressions) => counts[usize::from(suppressions.matching(&sample(json!({}))).is_some())] += 1,
            Err(error) => {
                let line = error.to_string().split(':').nth(1).unwrap().parse::<usize>().unwrap();
                assert!(line <= 1 + text.iter().filter(|byte| b"\r\n".contains(byte)).count(), "{error}");
                counts[2] += 1;
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 200), "{counts:?}");
}
