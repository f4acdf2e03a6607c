//! What runs do to files: the user's stay as they are, and no run sees what another wrote.

use crate::confinement::Setting;
use crate::sandbox::Sandbox;

#[test]
fn runs_see_the_users_files_and_leave_none() {
    let source = "static int is_new(const char *start, const char *end) {
          char name[4096]; snprintf(name, sizeof name, \"%s%s\", start, end); return open(name, O_CREAT | O_EXCL, 0600) >= 0; }
        int main(int argc, char **argv) {
          if (!fopen(\"settings\", \"r\") || !fopen(\"../a.c\", \"r\") || unlink(\"settings\")) abort();
          if (!is_new(\"made\", \"\") || !is_new(\"../made\", \"\") || !is_new(getenv(\"TMPDIR\") ?: \"/tmp\", \"/made by a run\")) abort();
          if (!is_new(argv[1], \".packed\") || !is_new(argv[2], \"/made\") || !is_new(argv[3], \"\")) abort();
          return getc(fopen(argv[1], \"r\")) == 'x' ? 1 / (argc ^ 4) : 0;
        }";
    for setting in Setting::with_namespaces() {
        let sandbox = Sandbox::with_program("-O1", source);
        setting.prepare(sandbox.write("here/settings", ""));
        setting.ok(
            &sandbox,
            "cd here; mkdir sub; brink fuzz -o ../out -j 2 -E 500 -- ../a @@ sub \"$PWD/result\"",
        );
        assert_eq!(sandbox.found(), ["7 divide-by-zero"], "{setting:?}");
        assert_eq!(sandbox.ok("ls; find here | sort"), "a\na.c\nhere\nout\nhere\nhere/settings\nhere/sub\n");
    }
}

#[test]
fn files_are_real_files_that_can_be_listed_and_renamed() {
    let source = "#include <dirent.h>
        int main(void) {
          int files = 0; DIR *folder = opendir(\"data\"); FILE *out = fopen(\"state.tmp\", \"w\");
          for (struct dirent *entry; (entry = readdir(folder));) files += entry->d_type == DT_REG;
          if (files != 4200 || fclose(out) || rename(\"state.tmp\", \"data/state\") || rename(\"data/1\", \"one\")) abort();
          return 100 / (getchar() - 'x');
        }";
    for setting in Setting::with_namespaces() {
        let sandbox = Sandbox::with_program("-O1 && mkdir data && touch data/{1..4200}", source);
        setting.prepare(&sandbox);
        setting
            .ok(&sandbox, "mkdir .seeds; printf x >.seeds/x; brink fuzz -i .seeds -o out -s 1 -E 20 -- ./a");
        assert_eq!(sandbox.found(), ["6 divide-by-zero"], "{setting:?}");
        assert_eq!(sandbox.ok("ls data | wc -l; ls"), "4200\na\na.c\ndata\nout\n");
    }
}

#[test]
fn what_a_program_writes_as_it_starts_is_there_for_every_run() {
    let source = "int main(void) {
          char name[4096], text[8] = {0}; snprintf(name, sizeof name, \"%s/made\", getenv(\"OWN\"));
          int way = getchar(), file = open(name, O_RDWR);
          if (read(file, text, 7) != 6 || strcmp(text, \"start\\n\")) abort();
          if (way & 1) write(file, \"more\", 4); else if (way & 2) unlink(name);
          return 100 / (way - 'x');
        }";
    for setting in Setting::all() {
        let sandbox = Sandbox::with_program("-O1", source);
        sandbox
            .write("run", "#!/bin/sh\nexport OWN=$(mktemp -d); echo start >$OWN/made; exec ./a\n")
            .ok("chmod +x run");
        setting.prepare(&sandbox);
        setting.ok(&sandbox, "brink fuzz -o out -s 1 -E 200 -- ./run");
        assert_eq!(sandbox.found(), ["6 divide-by-zero"], "{setting:?}");
        assert_eq!(sandbox.json("brink report out --format json")["flaky"].as_array().unwrap().len(), 0);
    }
}

#[test]
fn no_named_file_is_overwritten_however_it_is_spelt() {
    // Each run checks that the file is as the user left it, and then spoils it in one of three ways.
    let source = "int main(int argc, char **argv) {
          char *mark = strpbrk(argv[1], \"=:\"), *name = mark ? mark + 1 : argv[1] + 2 * (argv[1][0] == '-');
          if (getc(fopen(name, \"r\")) != 'm') abort();
          int how = getchar() % 3;
          if (how == 0) unlink(name);
          if (how != 2) fclose(fopen(name, \"w\")); else write(open(name, O_WRONLY), \"y\", 1);
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.ok(
        "mkdir sub; ln -s sub linked; for name in plain runnable sub/inner large; do echo mine >$name; done
        chmod +x runnable; truncate -s 17M large; ln -s plain alias",
    );
    for word in [
        "plain",
        "-oplain",
        "--to=runnable",
        "png:./sub/inner",
        "linked/inner",
        "sub/../alias",
        "-o$PWD/plain",
        "large",
    ] {
        sandbox.ok(&format!("rm -rf out; brink fuzz -o out -s 1 -E 12 -- ./a \"{word}\""));
        assert_eq!(sandbox.found(), [""; 0], "{word}");
        assert_eq!(
            sandbox.ok("head -qc 5 plain runnable sub/inner large alias"),
            "mine\n".repeat(5),
            "{word}"
        );
    }
}

#[test]
fn a_replay_flushes_the_programs_files() {
    let writes = "{ fputs(\"result\", fopen(\"made\", \"w\")); return 0; }";
    for (flags, head) in
        [("", "int main(void)"), ("-fsanitize=fuzzer", "int LLVMFuzzerTestOneInput(char *data, size_t size)")]
    {
        let sandbox = Sandbox::with_program(flags, &format!("{head} {writes}"));
        assert_eq!(sandbox.ok("brink replay --writable . a.c -- ./a; cat made"), "result");
    }
}
