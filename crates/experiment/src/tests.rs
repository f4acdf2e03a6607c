//! Experiment files, and what made-up trials add up to.

use std::path::Path;
use std::time::Duration;

use brink_campaign::{Place, Predicate, Sample};
use brink_fuzzer::sets::{FrozenPredicate, PredicateSet, Score};
use rand::{RngExt, SeedableRng};

use crate::*;

const FILE: &str = r#"trials = 3
execs = 100

[[target]]
name = "café 1"
command = "'my programs/a' -x @@"

[[configuration]]
name = "one"

[[configuration]]
name = "two"
options = ["-t", 50]
programs = { "café 1" = "./b" }
"#;

fn parse(text: impl AsRef<[u8]>) -> Result<Experiment, String> {
    Experiment::parse(Path::new("e.toml"), text.as_ref()).map_err(|error| error.to_string())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let plain = parse(FILE).unwrap();
    assert_eq!(plain.targets[0].command.value, ["my programs/a", "-x", "@@"]);
    assert_eq!(plain.configurations[1].options, Line { number: 13, value: vec!["-t".into(), "50".into()] });
    assert_eq!((plain.trials, plain.budget, plain.seed), (3, Budget::Runs(100), 1));
    for saved in [
        FILE.replace('\n', "\r\n"),
        format!("\u{feff}{FILE}\n\n"),
        FILE.replace('\n', " \t\n"),
        FILE.trim().into(),
    ] {
        assert_eq!(parse(saved).as_ref(), Ok(&plain));
    }
    assert_eq!(parse(FILE.replace('é', "e\u{301}")).unwrap().targets[0].name, "cafe\u{301} 1");
    for time in ["90", "90.0", "'1m 30s'"] {
        let budget = parse(FILE.replace("execs = 100", &format!("time = {time}"))).unwrap().budget;
        assert_eq!(budget, Budget::Time(Duration::from_secs(90)));
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (old, new, said) in [
        ("trials = 3", "trials = 0", "e.toml:1: give `trials` from 1"),
        ("trials = 3", "Trials = 3", "e.toml:1: unknown field `Trials`, expected one of `trials`"),
        ("execs = 100", "", "e.toml:1: there is no budget"),
        ("execs = 100", "execs = 0", "e.toml:2: give `execs` above zero"),
        ("execs = 100", "time = 'soon'", "e.toml:2: give a time above zero"),
        ("execs = 100", "time = 3m", "e.toml:2: "),
        ("execs = 100", "time = 5\nexecs = 1", "e.toml:3: there are two budgets"),
        ("[[target]]", "[target]", "e.toml:4: write [[target]]"),
        ("name = \"café 1\"", "name = '../x'", "e.toml:5: the name \"../x\" is not valid"),
        ("/a' -x", "/a -x", "e.toml:6: a quotation never ends"),
        ("command =", "#", "e.toml:5: this target has no `command`"),
        ("\"two\"", "\"One\"", "e.toml:12: line 9 has the name \"One\" too"),
        ("50]", "true]", "e.toml:13: this is neither a string nor a list of strings"),
        ("{ \"café 1\"", "{ other", "e.toml:14: no target is called \"other\""),
    ] {
        let error = parse(FILE.replace(old, new)).unwrap_err();
        assert!(error.starts_with(said), "{new}: {error}");
    }
    assert!(parse(b"trials = 3\n# caf\xe9\n").unwrap_err().starts_with("e.toml:2: this is not UTF-8"));
    assert!(parse("execs = 1").unwrap_err().contains("there is no target"));
}

#[test]
fn any_damage_gives_an_experiment_or_a_line() {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..3000 {
        let mut bytes = FILE.as_bytes().to_vec();
        for _ in 0..rng.random_range(1..4) {
            let [to, from] = [(); 2].map(|()| rng.random_range(0..bytes.len()));
            bytes[to] = if rng.random() { bytes[from] } else { rng.random() };
        }
        assert!(
            parse(bytes).map_or_else(|error| error.starts_with("e.toml:"), |read| !read.targets.is_empty())
        );
    }
}

/// Trials in which the first configuration finds `a` after 10, 20 and 30 runs, and `b` once; the second finds nothing.
fn results(experiment: &Experiment) -> Results<'_> {
    let found = |place: &str, execs, on_seed| Found {
        place: place.into(),
        kind: "k".into(),
        on_seed,
        seconds: 0.0,
        execs,
    };
    let trial = |configuration: &str, number: u32, mut findings: Vec<Found>| {
        findings.push(found("seed", 1, true));
        Trial {
            target: "café 1".into(),
            configuration: configuration.into(),
            number,
            end: Sample { seconds: 2.0, execs: 100, edges: 9, corpus: 4 },
            coverage: vec![Sample { execs: 1, edges: 5, ..Sample::default() }],
            findings,
            predicates: [("eq".into(), Tally { tried: 4, solved: number.into(), attempts: 5, runs: 50 })]
                .into(),
            ..Trial::default()
        }
    };
    let trials = vec![
        trial("one", 1, vec![found("a", 30, false)]),
        trial("one", 2, vec![found("a", 10, false), found("b", 5, false)]),
        trial("one", 3, vec![found("a", 20, false)]),
        trial("two", 1, vec![]),
        trial("two", 2, vec![]),
    ];
    Results::new(experiment, trials)
}

#[test]
fn trials_add_up_to_curves_times_rates_and_tests() {
    let experiment = parse(FILE).unwrap();
    let (results, target) = (results(&experiment), "café 1");
    assert_eq!(results.pending(), 1);
    let curve = results.curve(&results.of(target, "one"), Measure::Findings);
    let at =
        |index: usize| (curve[index].0, [curve[index].1.low, curve[index].1.median, curve[index].1.high]);
    assert_eq!(
        [0, 10, 20, 100].map(at),
        [(0., [0., 0., 0.]), (10., [0., 0., 2.]), (20., [0., 1., 2.]), (100., [1., 1., 2.])]
    );
    let edges = results.curve(&results.of(target, "two"), Measure::Edges);
    assert_eq!([0, 1, 100].map(|index| edges[index].1.median), [0.0, 5.0, 9.0]);

    let never = Discovery { count: 0, median: None };
    let [a, b] = [(3, Some(20.0)), (1, None)].map(|(count, median)| vec![Discovery { count, median }, never]);
    let key = |place: &str| [place.to_owned(), "k".into()];
    assert_eq!(results.discoveries(target, Measure::Findings), [(key("a"), a), (key("b"), b)]);
    assert_eq!(
        Vec::from_iter(results.solve_rates(target)["eq"].iter().map(|sum| (sum.solved, sum.tried))),
        [(6, 12), (3, 8)]
    );

    let sheets = sheets(&results);
    let first_rows = Vec::from_iter(
        sheets.iter().map(|sheet| sheet.lines().nth(1).unwrap().strip_prefix("café 1,").unwrap()),
    );
    let expected = [
        "one,1,0,2.0,100,9,4,1,0,",
        "one,1,a,k,false,0.0,30",
        "one,1,0.0,1,5,0",
        "one,1,eq,4,1,5,50",
        "findings,one,two,6.0,0.1,0.1,1.0",
        "one,findings,3,1.0,1.0,2.0",
    ];
    assert_eq!(first_rows, expected);
}

fn sheets(results: &Results<'_>) -> Vec<String> {
    results.sheets().unwrap().into_iter().map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect()
}

/// The report's lines, with single spaces between their words.
fn lines(results: &Results<'_>) -> Vec<String> {
    let mut out = Vec::new();
    text(results, &mut out).unwrap();
    String::from_utf8(out)
        .unwrap()
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

#[test]
fn identical_trials_count_as_one() {
    let experiment = parse(FILE.replace("trials = 3", "trials = 5")).unwrap();
    let report = |runs_to_end: fn(u32) -> u64| {
        let trial = |configuration: &str, edges, number: u32| Trial {
            target: "café 1".into(),
            configuration: configuration.into(),
            number,
            seed: number.into(),
            end: Sample { seconds: number.into(), execs: runs_to_end(number), edges, corpus: 1 },
            ..Trial::default()
        };
        let results = Results::new(
            &experiment,
            (1..=5).flat_map(|number| [trial("one", 9, number), trial("two", 5, number)]).collect(),
        );
        (lines(&results).join("\n"), sheets(&results).remove(0))
    };
    let (distinct, _) = report(u64::from);
    assert!(
        distinct.contains("one : two edges 1.00 25 0.008") && !distinct.contains("identical"),
        "{distinct}"
    );
    let (same, sheet) = report(|_| 100);
    assert!(same.contains("one : two edges 1.00 1 1.000"), "{same}");
    assert!(same.contains("The 5 trials of two on café 1 are identical, and count as one."), "{same}");
    assert!(sheet.ends_with("café 1,two,5,5,5.0,100,5,1,0,0,1\n"), "{sheet}");
    // Two outcomes show that the seed matters, so each trial is a draw of its own.
    let (some, _) = report(|number| (number % 2).into());
    assert!(some.contains("one : two edges 1.00 25 0.008") && !some.contains("identical"), "{some}");
}

const ON_SETS: &str = r#"execs = 100

[[target]]
name = "a"
predicates = "set"

[[configuration]]
name = "one"

[[configuration]]
name = "two"
"#;

#[test]
fn what_has_no_meaning_on_a_set_is_refused() {
    assert_eq!(parse(ON_SETS).map(|read| (read.is_on_sets(), read.trials)), Ok((true, 1)));
    for (old, new, said) in [
        ("execs = 100", "time = 5", "e.toml:1: on sets the budget is in runs"),
        ("execs = 100", "execs = 10000001", "e.toml:1: on sets, give `execs` up to"),
        ("\"set\"", "'set'\nseeds = 's'", "e.toml:6: a set has its own inputs"),
        (
            "\"set\"",
            "'set'\n[[target]]\nname = 'b'\ncommand = 'b'",
            "e.toml:7: other targets have `predicates`",
        ),
        ("\"two\"", "'two'\nprograms.a = 'b'", "e.toml:12: a set belongs to one build"),
    ] {
        let error = parse(ON_SETS.replace(old, new)).unwrap_err();
        assert!(error.starts_with(said), "{new}: {error}");
    }
}

/// Results on one set, whose first predicate is a guard. A trial has a character for each predicate: a digit for the
/// runs to a solution, `-` for a miss, and `?` where the input did not reach it.
fn on_a_set<'a>(experiment: &'a Experiment, trials: &[(&str, u32, &str)]) -> Results<'a> {
    let frozen = |number: u32| {
        let place = Place { file: "=a.c".into(), line: number, ..Place::default() };
        let goal = if number == 1 { "fire" } else { "true" }.into();
        let predicate = Predicate { place, kind: "k".into(), goal, context: 0, occurrence: 0 };
        FrozenPredicate { number, predicate, site: String::new(), input: 0 }
    };
    let score = |(mark, predicate): (char, u32)| {
        let runs = mark.to_digit(10).unwrap_or(92).into();
        Score {
            predicate,
            reached: mark != '?',
            solved: mark.is_ascii_digit(),
            runs,
            twin_runs: 1,
            attempts: 1,
        }
    };
    let trial = |&(configuration, number, marks): &(&str, u32, &str)| Trial {
        target: "a".into(),
        configuration: configuration.into(),
        number,
        scores: marks.chars().zip(1..).map(score).collect(),
        ..Trial::default()
    };
    let predicates = (1..=trials[0].2.len() as u32).map(frozen).collect();
    let set = PredicateSet { folder: "set".into(), setup: Default::default(), predicates };
    Results {
        sets: [("a", set.into())].into(),
        ..Results::new(experiment, trials.iter().map(trial).collect())
    }
}

#[test]
fn solvers_are_compared_predicate_by_predicate() {
    let experiment = parse(ON_SETS).unwrap();
    let results = on_a_set(&experiment, &[("one", 1, "2222222-13-1"), ("two", 1, "-------422-?")]);
    let shown = lines(&results);
    for line in [
        "The counts for a leave out 1 predicate that the frozen input no longer reaches.",
        "one 9 1 8 7 10",
        "two 3 0 3 1 10",
        "(any solver) 10 1 9",
        "(in the set) 11 1 10",
        "one : two 7 : 1 0.070 0.070 1 : 1 1.000",
    ] {
        assert!(shown.iter().any(|shown| shown == line), "{line} is missing from {shown:#?}");
    }
    assert_eq!(results.scores()[0].1.curve(1), [(0.0, 0.0), (10.0, 1.0), (10.0, 2.0), (12.0, 3.0)]);
    let sheets = sheets(&results);
    assert_eq!(sheets[1].lines().nth(1), Some("a,one,1,1,true,true,2,1,1,10,'=a.c:1:0,k,fire"));
    assert!(sheets[2].lines().nth(1).unwrap().starts_with("a,one,two,7,1,0.070"), "{}", sheets[2]);
}

#[test]
fn a_predicate_counts_once_however_many_trials_there_are() {
    let experiment = parse(format!("trials = 3\n{ON_SETS}")).unwrap();
    let trials = [
        ("one", 1, "11"),
        ("one", 2, "1-"),
        ("one", 3, "11"),
        ("two", 1, "-1"),
        ("two", 2, "-2"),
        ("two", 3, "-3"),
    ];
    let shown = lines(&on_a_set(&experiment, &trials)).join("\n");
    assert!(shown.contains("\none 1.7 1 0.7 1 9\n") && shown.contains("\none : two 1 : 1 1.000"), "{shown}");
}

const JUDGED: &str = r#"time = 60

[[target]]
name = "a"
command = "./a"
judge = "./plain"
bugs = { size = ["a.c:5-6", "b.c:1"], old = "a.c:9" }

[[configuration]]
name = "other"
fuzzer = "fuzz {out}"
"#;

#[test]
fn judges_bugs_and_other_fuzzers_are_refused_without_what_they_need() {
    for (old, new, said) in [
        ("time = 60", "execs = 60", "e.toml:6: a judge knows only when"),
        ("judge =", "#", "e.toml:7: only a judge can tell a known bug"),
        ("judge = \"./plain\"\nbugs", "#", "e.toml:4: another fuzzer is to run on this target"),
        ("a.c:9", "a.c", "e.toml:7: write a bug's place as"),
        ("fuzz {out}", "", "e.toml:11: the command is empty"),
        ("fuzzer =", "options = '-t 5'\nfuzzer =", "e.toml:11: `options` are Brink's"),
        ("fuzzer =", "restart = true #", "e.toml:11: `restart` is for another `fuzzer`"),
    ] {
        let error = parse(JUDGED.replace(old, new)).unwrap_err();
        assert!(error.starts_with(said), "{new}: {error}");
    }
}

#[test]
fn a_known_bug_counts_once_from_its_first_trigger_and_never_if_a_seed_has_it() {
    let experiment = parse(JUDGED).unwrap();
    let found = |place: &str, seconds| Found {
        place: place.into(),
        kind: "k".into(),
        on_seed: seconds == 0.0,
        seconds,
        execs: 0,
    };
    let trial = Trial {
        target: "a".into(),
        configuration: "other".into(),
        findings: vec![found("a.c:9", 0.0), found("a.c:7", 3.0), found("a.c:6", 40.0)],
        crashes: vec![found("/src/a.c:9", 2.0), found("/src/b.c:1", 30.0)],
        ..Trial::default()
    };
    let results = Results::new(&experiment, vec![trial]);
    assert!(lines(&results).contains(&"other 1 2 (2 to 2) 1 (1 to 1) 2 (2 to 2) 0 (0 to 0) 0% -".into()));
    assert!(sheets(&results)[5].ends_with("a,other,0,old,true,0.0\na,other,0,size,false,30.0\n"));
    assert!(sheets(&results)[6].contains("a,other,lines,1,2.0,2.0,2.0\na,other,bugs,1,1.0,1.0,1.0\n"));
}
