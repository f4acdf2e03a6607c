//! The page as a maintainer uses it: by keys and links, in a small window, and after a fix.

use serde_json::{Value, json};

use super::stored;
use crate::browser::{Browser, open};
use crate::sandbox::{HEADERS, Sandbox, text};

const FILE: &str = "sample_reader.c";
const SOURCE: &str = "volatile int kept; void *volatile block;
    static int divide(int n) { return 100 / n; }
    static void share_out(int n) { kept = divide(n); }
    int main(void) {
      int c = getchar();
      if (c == 'c') { int size = c * 43383509; block = malloc(99); memcpy(block, &c, size & 3); }
      if (c == 'd') share_out(c - 'd');
      if (c == 's' || c == 't') { unsigned left = c - 116u;
        if (left > 9) *(volatile int *)8 = 1; }
      if (c == 'x') kept = c * 30000000;
    }";

/// A campaign with a copy, a division, a wrap that leads to a crash, and a group of 60 overflows.
fn campaign() -> Sandbox {
    let sandbox = Sandbox::new();
    for seed in ["c", "d", "s", "t", "x"] {
        sandbox.write(&format!("seeds/{seed}"), seed);
    }
    sandbox.write(FILE, format!("{HEADERS}{SOURCE}"));
    sandbox.ok(&format!("brink-cc -w {FILE} -o a; brink fuzz -i seeds -o out -s 1 -E 1 -- ./a"));
    let (_, mut members) = stored(&sandbox, &on_line(&sandbox, 10));
    for line in 11..70 {
        members["line"] = line.into();
        let folder = format!("out/default/findings/{line}");
        sandbox
            .write(&format!("{folder}/finding.json"), members.to_string())
            .write(&format!("{folder}/input"), "x");
    }
    sandbox
}

fn on_line(sandbox: &Sandbox, line: u32) -> Value {
    sandbox.findings().into_iter().find(|finding| finding["line"] == line).unwrap()
}

#[test]
fn groups_can_be_read_searched_and_walked_through() {
    let sandbox = campaign();
    let mut browser = Browser::start(&sandbox, &sandbox.ok("brink report out --format html"));
    browser.resize(1280);
    browser.visit("");
    let click =
        |line: u32| format!("all('tbody tr').find((row) => row.textContent.includes('.c:{line}')).click();");

    let verdicts = browser.run(&format!("{} return [one('[aria-current=true] .verdict-cell').textContent, ...texts('#detail h3').slice(0, 2)];", click(8)));
    assert_eq!(
        verdicts,
        json!(["crash", "Verdict of the group: crash, because of", "Verdict of this finding alone: unknown"])
    );
    assert_eq!(
        browser.run(
            "return [texts('pre.text'), one('#detail .members').textContent.includes('it follows from')];"
        ),
        json!([["s"], true])
    );

    for (word, line) in [("SIGFPE", 2), ("memcpy", 6), ("share_out", 2)] {
        let found = browser.run(&format!("enter('#search', '{word}', 'input'); return column('place');"));
        assert_eq!(found, json!([format!("{FILE}:{line}")]), "{word}");
    }

    browser.visit(text(&on_line(&sandbox, 10)["id"]));
    let rows = "return column('place').length;";
    for (key, count) in [
        ("Enter", 63),
        ("Enter", 4),
        ("ArrowRight", 63),
        ("ArrowDown", 63),
        ("ArrowLeft", 4),
        ("ArrowRight", 63),
    ] {
        browser.press(key);
        assert_eq!(browser.run(rows), count, "{key}");
    }
    let script = "const seen = new Set(), look = () => seen.add(isInView(one('[aria-current=true]')));
        for (let step = 0; step < 50; step++) { press('ArrowDown'); look(); }
        all('th button')[3].click(); all('th button')[3].click(); look();
        enter('#search', 'overflow', 'input'); one('#clear').click(); look();
        for (const key of ['Home', 'End', 'ArrowUp']) { press(key); look(); }
        return [...seen];";
    assert_eq!(browser.run(script), json!([true]));

    for way in [
        &*click(10),
        "one('#detail a').click(); await new Promise((done) => addEventListener('hashchange', done));",
    ] {
        browser.visit(text(&on_line(&sandbox, 40)["id"]));
        assert_eq!(
            browser.run(&format!("{way} return [column('place').length, shown().includes('.c:10:')];")),
            json!([63, true])
        );
    }

    for width in [1280, 1024, 900] {
        browser.resize(width);
        browser.visit("");
        let script = "return [all('.place-cell .cut').every((name) => name.scrollWidth <= name.clientWidth), isInView(one('#detail .source'))];";
        assert_eq!(browser.run(script), json!([true, true]), "{width}");
    }
}

#[test]
fn findings_that_are_gone_or_in_the_baseline_are_folded_and_marked() {
    let sandbox = campaign();
    sandbox.ok("rm -r out/default/findings/??; cp -r out old");
    sandbox.ok(&format!("rm -r old/default/findings/{}", text(&on_line(&sandbox, 10)["id"])));
    sandbox.ok(&format!("sed -i 's|100 / n|n ? 100 / n : 0|' {FILE}; brink-cc -w {FILE} -o a; brink fuzz -o out -s 1 -E 1 -- ./a"));
    let script = "const before = column('place'); one('#unfold').click();
        return [before, [...new Set(texts('.verdict-cell .faint'))], one('#summary').textContent.includes('1 new since the baseline')];";
    let page = open(&sandbox, &sandbox.ok("brink report out --format html --baseline old"), "", script);
    assert_eq!(page, json!([[format!("{FILE}:10")], ["", "no longer occurring", "in the baseline"], true]));
}

#[test]
fn the_plot_shows_the_argument_that_causes_the_loss_across_its_failing_range() {
    let sandbox = Sandbox::new();
    let source = "double step(double a, double b) { volatile double sum = b + a; return sum - b; }";
    sandbox.write("lib.c", source).ok("brink-cc -O2 -c lib.c");
    sandbox.ok("brink function -o out --match step --checks accuracy --range a=0.3..3 --range b=1..1e30 -s 1 -E 2000 -- lib.o");
    let script = "const [band, dots] = [one('#detail svg rect').getBoundingClientRect(), all('#detail svg circle').map((dot) => dot.getBoundingClientRect())];
        const labels = all('#detail svg text').map((label) => label.getBoundingClientRect());
        const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const [first, last] = [dots.at(-2), dots[0]];
        return [texts('#detail svg text').map((text) => text.trim()).includes('b'), labels.some((a) => labels.some((b) => overlap(a, b))),
            first.right < band.left, first.top > last.top, dots.length > 30];";
    let plot = open(&sandbox, &sandbox.ok("brink report out --format html"), "", script);
    assert_eq!(plot, json!([true, false, true, true, true]));
}
