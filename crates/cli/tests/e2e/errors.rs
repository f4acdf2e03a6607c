//! Bad input gets exit status 2, the cause and a remedy, and changes nothing.

use crate::campaigns::PARSER;
use crate::sandbox::Sandbox;

#[test]
fn each_mistake_is_explained() {
    let sandbox = Sandbox::with_program("", PARSER);
    sandbox.ok("cc a.c -o plain; mkdir taken newer newer/default; echo mine > taken/notes; echo '{\"format\": 99}' > newer/default/brink.json
        printf '#!/bin/sh\\necho no such library >&2; exit 7' > script; chmod +x script; cp a stripped; llvm-strip-$LLVM stripped
        echo 'int f(void) { return 1; }' > f.c; brink-cc -shared -fPIC f.c -o libf.so; brink-cc a.c -Wl,--no-as-needed ./libf.so -o needy; rm libf.so
        LC_ALL=C sed 's/BRNK[\\x01-\\x1f]/BRNK\\x63/g' a > other; chmod +x other");
    for (arguments, cause, remedy) in [
        ("fuzz -o out -- ./absent", "does not exist", "check the path"),
        ("fuzz -o out -- a", "not on PATH", "./a"),
        ("fuzz -o out -- ./a.c", "not executable", "chmod"),
        ("fuzz -o out -- ./plain", "not instrumented", "CC=brink-cc"),
        ("fuzz -o out -- ./stripped", "not instrumented", "llvm-strip"),
        ("fuzz -o out -- ./other", "another version", "rebuild"),
        ("fuzz -o out -- ./script", "no such library", "runs by hand"),
        ("fuzz -o out -- ./needy", "libf.so", "runs by hand"),
        ("fuzz -o out -i absent -- ./a", "cannot read the seeds", "give -i"),
        ("fuzz -o out --time soon -- ./a", "soon", "90s"),
        ("fuzz -o out --checks overflow -- ./a", "no kind or group", "signed-overflow"),
        ("fuzz -o out --solver best -- ./a", "best", "auto"),
        ("fuzz -o out -j 0 -- ./a", "0", "1..=1024"),
        ("fuzz -o out -S ../x -- ./a", "not valid", "letters"),
        ("fuzz -o out", "required", "PROGRAM"),
        ("fuzz -o taken -- ./a", "something other", "empty folder"),
        ("fuzz -o a.c -- ./a", "cannot list", "name a folder"),
        ("fuzz -o newer -- ./a", "format 99", "newer Brink"),
        ("report newer", "format 99", "newer Brink"),
        ("report taken", "no Brink campaign", "-o"),
        ("report absent", "not a folder", "-o"),
        ("replay absent -- ./a", "cannot read the input", "name a file"),
        ("taint a.c -- ./plain", "not instrumented", "CC=brink-cc"),
        ("sites plain", "not instrumented", "CC=brink-cc"),
    ] {
        let outcome = sandbox.run(&format!("timeout 60 brink {arguments}"));
        assert!(
            outcome.status == 2 && outcome.err.contains(cause) && outcome.err.contains(remedy),
            "{arguments}: {}",
            outcome.err
        );
        assert!(!sandbox.path("out").exists(), "{arguments}");
    }
    assert_eq!(sandbox.ok("ls -A taken newer/default"), "newer/default:\nbrink.json\n\ntaken:\nnotes\n");
}

#[test]
fn a_target_that_never_reads_its_input_is_told_so() {
    let source =
        "int main(int argc, char **argv) { return argc > 1 && fgetc(fopen(argv[1], \"r\")) + 1 == 'x'; }";
    let sandbox = Sandbox::with_program("", source);
    let warning =
        |arguments| sandbox.run(&format!("rm -rf out; brink fuzz -o out -E 20 -- ./a {arguments}")).err;
    assert!(warning("").contains("never reads its standard input. If it takes a file, put @@"));
    assert!(warning("a.c @@").contains("never reads its input. Check that @@"));
    assert!(!warning("@@").contains("warning"));
}

#[test]
fn a_seed_over_the_limit_is_skipped_with_a_message() {
    let sandbox = Sandbox::with_program("", PARSER);
    sandbox.write("seeds/long", [1; 17]).write("seeds/short", [1; 16]);
    assert!(
        sandbox
            .run("brink fuzz -i seeds -o out -G 16 -s 1 -E 300 -- ./a")
            .err
            .contains("skipping the seed seeds/long")
    );
    assert_eq!(
        sandbox.ok("ls out/default/queue | head -1; find out/default/queue -type f -size +16c"),
        "id:000000,orig:short\n"
    );
}
