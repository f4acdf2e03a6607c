//! The HTML page of `brink report`, in headless Chromium.

mod using;

use serde_json::{Value, json};

use crate::browser::{Browser, open};
use crate::reports::{HOSTILE, hostile_campaign};
use crate::sandbox::{Sandbox, text};

/// Opens the page of `brink report out OPTIONS` at `fragment`, and gives what the function body `script` returns there.
fn browse(sandbox: &Sandbox, options: &str, fragment: &str, script: &str) -> Value {
    open(sandbox, &sandbox.ok(&format!("brink report out --format html {options}")), fragment, script)
}

/// The file that describes `finding`, and what it holds.
fn stored(sandbox: &Sandbox, finding: &Value) -> (String, Value) {
    let name = format!("out/default/findings/{}/finding.json", text(&finding["id"]));
    let members = sandbox.json(&format!("cat {name}"));
    (name, members)
}

#[test]
fn names_source_and_input_stay_text() {
    let sandbox = hostile_campaign();
    let overflow = &sandbox.findings()[1];
    let (name, mut members) = stored(&sandbox, overflow);
    members["bytes"] = json!([[0, 1]]);
    sandbox.write(&name, members.to_string());
    let input = name.replace("finding.json", "input");
    let as_text = browse(
        &sandbox,
        "--all",
        text(&overflow["id"]),
        "return [texts('.text mark'), one('.text').textContent];",
    );
    assert_eq!(as_text, json!([["</"], r"</script><b>\u{1b}[0m"]));
    sandbox.ok(&format!("head -c 16 /dev/zero >>{input}"));
    let script = "one('tbody button').click();
        const seen = { title: document.title, places: column('place'), line: one('.here').textContent,
            operator: texts('.here mark'), bytes: texts('.bytes mark'), dump: one('.bytes').textContent,
            charts: texts('svg text').map((text) => text.trim()) };
        all('tbody tr').pop().click();
        return { ...seen, crash: one('#detail').textContent, markup: all('img, b, i, [src], link').length };";
    let page = browse(&sandbox, "--all", text(&overflow["id"]), script);

    let file = HOSTILE.replace('\x1b', "\\u{1b}").replace('\n', "\\n").replace('\u{202e}', "\\u{202e}");
    assert_eq!(page["places"], json!([format!("{file}:5"), format!("{file}:3")]));
    assert!(
        text(&page["title"]).starts_with(r"Brink: <b>'\u{1b}\n in brink test é ") && page["markup"] == 0,
        "{page}"
    );
    assert!(text(&page["line"]).ends_with(r"// </script><img src=x onerror=alert(2)> \u{1b}[31m"), "{page}");
    assert_eq!([&page["operator"], &page["bytes"]], [&json!(["*", "<"]), &json!(["3c", "2f", "<", "/"])]);
    assert!(text(&page["dump"]).contains("</script><b>·[0m"), "{page}");
    assert!(text(&page["crash"]).contains(&format!("Called frommain at {file}:6:")), "{page}");
    assert!(page["charts"].as_array().unwrap().contains(&json!("Findings")), "{page}");
}

#[test]
fn five_thousand_findings_can_be_filtered_and_sorted() {
    let sandbox = Sandbox::with_program("", "int main(void) { return getchar() * 30000000; }");
    sandbox
        .write("seed", "z")
        .write("rules", "*:a.c:1-1000")
        .ok("brink fuzz -i seed -o out -s 1 -E 1 -- ./a");
    let (_, mut members) = stored(&sandbox, &sandbox.findings()[0]);
    for line in 2..=5000 {
        members["line"] = line.into();
        // The search also reads ids, which vary with the folder, so a name must not look hexadecimal.
        members["function"] = format!("f_{line}").into();
        members["source"] = Value::Null;
        members["found_at_seconds"] = (line * 7 % 5000).into();
        members["kind"] = if line % 100 == 0 { "shift-amount" } else { "signed-overflow" }.into();
        let folder = format!("out/default/findings/{line}");
        sandbox
            .write(&format!("{folder}/finding.json"), members.to_string())
            .write(&format!("{folder}/input"), "z");
    }
    let script = "const seen = [];
        const look = () => seen.push(`${one('#count').textContent}: ${column('function')[0] ?? 'none'}`);
        all('#boxes input[name^=likely]:not(:checked)').forEach((box) => box.click());
        const [, , , place, , found] = all('th button');
        place.click(); look();
        one('#more').click(); look();
        one('[name=suppressed]').click(); look();
        place.click(); look();
        found.click(); found.click(); look();
        enter('#kind', 'shift-amount', 'change'); look();
        enter('#search', 'F_12 a.c', 'input'); look();
        seen.push(shown().slice(0, -19));
        enter('#search', 'absent', 'input'); look();
        return seen;";
    let expected = [
        "4000 of 5000 match, in 4000 groups; 1000 more are folded; the first 100 rows are listed: f_1001",
        "4000 of 5000 match, in 4000 groups; 1000 more are folded; the first 200 rows are listed: f_1001",
        "5000 of 5000 match, in 5000 groups; the first 100 rows are listed: main",
        "5000 of 5000 match, in 5000 groups; the first 100 rows are listed: f_5000",
        "5000 of 5000 match, in 5000 groups; the first 100 rows are listed: f_2857",
        "50 of 5000 match: f_700",
        "1 of 5000 match: f_1200",
        "a.c:1200:35 · in f_1200 · undefined behaviour · CWE-1335",
        "0 of 5000 match: none",
    ];
    assert_eq!(browse(&sandbox, "--suppressions rules", "", script), json!(expected));
}

#[test]
fn a_campaign_with_no_findings_says_so() {
    let sandbox = Sandbox::with_program("", "int main(void) { return getchar() == 'a'; }");
    sandbox.ok("brink fuzz -o out -s 1 -E 10 -- ./a");
    let summary = browse(&sandbox, "", "", "return one('#summary').textContent;");
    assert!(text(&summary).starts_with("0 findings shown, in 0 groups. 0 findings from "), "{summary}");
}

#[test]
fn the_address_holds_all_that_is_on_the_screen() {
    let sandbox = crate::groups::campaign();
    let mut browser = Browser::start(&sandbox, &sandbox.ok("brink report out --format html"));
    let screen = "return [location.hash.slice(1), shown(), one('#search').value, one('#kind').value, column('place')];";
    for steps in [
        "all('tbody tr')[2].click(); enter('#kind', 'divide-by-zero', 'change');",
        "all('tbody tr')[2].click(); all('th button')[3].click(); all('th button')[3].click();",
        "enter('#search', 'padded', 'input');",
    ] {
        browser.visit("");
        let before = browser.run(screen);
        let here = browser.run(&format!("{steps} {screen}"));
        browser.leave();
        browser.go_back();
        assert!(browser.run(screen) == here && here != before, "{steps}");
        browser.visit(text(&here[0]));
        assert_eq!(browser.run(screen), here, "{steps}");
    }
    let clear =
        "one('#clear').click(); return [column('place').length, location.hash, one('#clear').disabled];";
    assert_eq!(browser.run(clear), json!([6, "", true]));
}

#[test]
fn links_and_counts_tell_of_what_is_missing_or_folded() {
    let sandbox = crate::groups::campaign();
    let missing = browse(&sandbox, "", "0123", "return [shown(), all('[aria-current=true]').length];");
    assert_eq!(missing, json!(["This report has no finding with the id 0123.", 0]));

    let division = sandbox.write("rules", "divide-by-zero:*").findings();
    let division = division.iter().find(|finding| finding["kind"] == "divide-by-zero").unwrap();
    let script = "const option = (kind) => one(`option[value=${kind}]`).textContent;
        const seen = [one('[aria-current=true] .verdict-cell').textContent, option('divide-by-zero')];
        enter('#kind', 'divide-by-zero', 'change'); seen.push(one('#count').textContent.replace(/of \\d+/, 'of all'));
        one('#unfold').click(); seen.push(column('kind'));
        one('#clear').click(); enter('#search', 'scaled', 'input'); seen.push(option('signed-overflow'));
        return seen;";
    let expected = json!([
        "crashsuppressed",
        "divide-by-zero (0, and 1 folded)",
        "0 of all match; 1 more is folded",
        ["divide-by-zero"],
        "signed-overflow (1)"
    ]);
    assert_eq!(browse(&sandbox, "--suppressions rules", text(&division["id"]), script), expected);
}

#[test]
fn files_and_results_can_be_searched_and_places_read() {
    let (sandbox, long) = (Sandbox::new(), "a_file_with_a_name_that_is_far_too_long_for_any_column.c");
    sandbox.write(
        &format!("z/{long}"),
        "double exp(double);\ndouble f(double x) {\n  return exp(x) /\n    (1 + exp(x));\n}",
    );
    sandbox.write("a/harness.c", "double g(double x) { return 1 / x; }");
    sandbox.ok("brink-cc -c z/*.c a/*.c; brink function -o out --match '[fg]' --checks float-overflow,float-invalid -s 1 -E 5000 -- *.o -lm");
    let script = "const isWhole = (cell) => cell.querySelector('span:last-child').getBoundingClientRect().right <= cell.getBoundingClientRect().right;
        all('th button')[3].click();
        const seen = [column('place').map((place) => place.slice(0, 3)), all('.place-cell').every(isWhole)];
        enter('#search', 'harness.c', 'input'); seen.push(column('place'));
        enter('#search', '-nan', 'input'); seen.push(column('place').length);
        enter('#kind', 'float-invalid', 'change'); seen.push(texts('dt'), texts('#detail h3').includes('Follows another exception'), all('#detail a').length > 0);
        one('#clear').click(); enter('#file', 'a/harness.c', 'change'); seen.push(column('place'));
        return seen;";
    let one = ["harness.c:1"];
    let expected = json!([["a_f", "har"], true, one, 3, ["call", "returned", "fails for"], true, true, one]);
    assert_eq!(browse(&sandbox, "", "", script), expected);
}

#[test]
fn a_copied_command_replays_from_any_folder() {
    let sandbox = hostile_campaign();
    let script = "const copied = []; navigator.clipboard.writeText = async (text) => { copied.push(text); };
        all('.copyable button').forEach((button) => button.click());
        await new Promise((done) => setTimeout(done));
        return [copied, texts('.copyable button')];";
    let page = browse(&sandbox, "", "", script);
    assert_eq!(page[1], json!(["Copied", "Copied"]));
    for (command, said) in page[0].as_array().unwrap().iter().zip(["runtime error: crash", "still occurs"]) {
        let outcome = sandbox.run(&format!("cd /; {}", text(command)));
        assert!(outcome.status == 1 && outcome.out.contains(said), "{command}: {}", outcome.err);
    }
}

#[test]
fn the_gaps_open_down_to_their_functions() {
    let source =
        "int far(int n) { return 9 / n; }\nint main(void) { return getpid() < 0 ? far(getchar()) : 0; }";
    let sandbox = Sandbox::with_program("", source);
    sandbox.ok("brink fuzz -o out -E 9 --checks divide-by-zero -- ./a");
    let script = "for (const _ of [1, 2]) all('#reach details').pop().dispatchEvent(new Event('toggle'));
        return texts('#reach summary, #reach div');";
    let rows = ["./", "a.c", "far"].map(|name| format!(" {name} 1 of 1 unreached, 0 fired; behind a.c:2"));
    assert_eq!(browse(&sandbox, "", "", script), json!(rows));
}
