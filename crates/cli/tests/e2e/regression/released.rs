//! A campaign of format 2 and an exported folder of format 1, as a released build wrote them.

use crate::sandbox::{Sandbox, repository, text};

const BUILD: &str = "brink-cc -O1 a.c -o a";
const FIX: &str = "sed -i 's/return w \\* h/return w > 999 || h > 999 ? 0 : w * h/' a.c";
const RELEASED: [&str; 4] =
    ["21a8bbd789de6eee:1", "c75c4179c54d1a68:1", "f8aadae2decd54a8:1", "3ffdf3c21c89e302:1"];

fn sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("cp -r '{}'/* .; {BUILD}", repository().join("crates/cli/tests/format-2").display()));
    sandbox
}

fn members(sandbox: &Sandbox, name: &str) -> Vec<String> {
    sandbox.findings().iter().map(|finding| text(&finding[name]).to_owned()).collect()
}

/// What `brink check ARGUMENTS` says of the overflow.
fn state(sandbox: &Sandbox, arguments: &str) -> String {
    let said = sandbox.run(&format!("brink check -E 300 {arguments}")).out;
    said.lines().find_map(|line| line.split_once(": signed-overflow: ")).unwrap().1.into()
}

#[test]
fn the_campaign_opens_whole_and_resumes_with_its_fingerprints() {
    let sandbox = sample();
    let report = sandbox.json("brink report out --format json");
    assert!(report["stats"]["execs"] == 600 && report["warnings"].as_array().unwrap().is_empty(), "{report}");
    let verdicts = ["likely-harmful", "likely-benign", "crash", "crash"];
    assert!(members(&sandbox, "fingerprint") == RELEASED && members(&sandbox, "verdict") == verdicts);

    let queue = sandbox.ok("cp -r out old; ls out/default/queue");
    sandbox.ok(&format!("sed -i '1i // Note.' a.c; {BUILD}; brink fuzz -o out -s 1 -E 100 -- ./a"));
    assert!(members(&sandbox, "fingerprint") == RELEASED && members(&sandbox, "verdict") == verdicts);
    assert!(sandbox.ok("ls out/default/queue").starts_with(&queue));
    sandbox.ok("brink report out --baseline old --fail-on-findings");
}

#[test]
fn both_folders_are_checked_as_before_and_are_not_fooled_by_a_new_name() {
    let sandbox = sample();
    let states = || [state(&sandbox, "out -- ./a"), state(&sandbox, "tests")];
    assert_eq!(sandbox.run("brink check tests").out.matches(": still occurs\n").count(), 3);
    assert_eq!(states(), ["still occurs"; 2]);
    sandbox.ok(&format!("sed -i 's/area/surface/' a.c; {BUILD}"));
    assert_eq!(states(), ["still occurs"; 2]);
    sandbox.ok(&format!("sed -i 's/surface/area/' a.c; {FIX}; {BUILD}"));
    assert!(states().iter().all(|state| state.starts_with("gone")), "{:?}", states());
}

#[test]
fn the_exported_folder_takes_a_list_and_further_exports() {
    let sandbox = sample();
    sandbox.ok("brink check tests --record; brink export out -o tests -- ./a; brink check tests");
    assert_eq!(sandbox.ok("ls tests | wc -l"), "3\n");
    sandbox.ok(&format!("{FIX}; {BUILD}"));
    assert!(state(&sandbox, "tests").ends_with("(was expected to occur)"));
}

#[test]
fn a_campaign_that_warned_of_an_unread_input_fails_the_gate() {
    let sandbox = sample();
    let fails = || sandbox.run("brink report out --baseline old --fail-on crash").status;
    sandbox.ok("cp -r out old");
    assert_eq!(fails(), 0);
    sandbox.ok(
        r#"sed -i 's/"warnings":\[/&"the program never reads its standard input"/' out/default/search.json"#,
    );
    assert_eq!(fails(), 1);
}
