use std::path::PathBuf;

use brink_solver::Random;
use rand::{RngExt, SeedableRng};

use super::*;

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::Builder::new().prefix("brink é@1 ").tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.0.path().join(name), contents).unwrap();
        self.0.path().join(name)
    }
}

fn error(path: &Path) -> String {
    format!("{:#}", read(path).unwrap_err())
}

#[test]
fn each_form_of_line_is_read_whatever_the_line_ends() {
    let text = r##"# a "comment"
            "bare"
            kw1="\x00\xfFg"

            with-dash.and space = "a\\b\"c"
            auto[3]=""inner" # quotes"
            "é\r\n\t"
            empty=""
            again="bare""##;
    let expected: [&[u8]; 5] = [b"bare", b"\0\xffg", b"a\\b\"c", b"\"inner\" # quotes", "é\r\n\t".as_bytes()];
    let scratch = Scratch::new();
    for text in [text.to_owned(), format!("\u{feff}{}\r\n\r\n", text.replace('\n', " \t\r\n"))] {
        assert_eq!(read(&scratch.write("a b.dict", text)).unwrap(), expected);
    }
}

#[test]
fn a_level_after_the_name_admits_more_tokens() {
    let scratch = Scratch::new();
    scratch.write("d", "a=\"a@9\"\nb@1=\"b\"\nc@10 = \"c\"\nd@99999999999999999999999=\"d\"");
    let count = |name| read(&scratch.0.path().join(name)).unwrap().len();
    assert_eq!(["d", "d@0", "d@1", "d@9", "d@10"].map(count), [1, 1, 2, 2, 3]);
    assert_eq!(read(&scratch.write("d@1", "\"own\"")).unwrap(), [b"own"]);
    assert!(error(&scratch.write("high", "a@1=\"a\"")).contains("FILE@LEVEL"));
}

#[test]
fn a_folder_has_a_token_in_each_file() {
    let scratch = Scratch::new();
    for (name, token) in [("b", "\"two\"\n"), ("a", "\0one"), ("empty", ""), (".hidden", "no")] {
        scratch.write(name, token);
    }
    fs::create_dir(scratch.0.path().join("inner")).unwrap();
    assert_eq!(read(scratch.0.path()).unwrap(), [&b"\0one"[..], b"\"two\"\n"]);
    assert!(error(&scratch.0.path().join("inner@1")).contains("no levels"));
    assert!(error(&scratch.0.path().join("inner")).contains("no token"));
    scratch.write("long", [0; MAX_TOKEN + 1]);
    assert!(error(scratch.0.path()).contains("long is over the limit"));
}

#[test]
fn an_error_names_file_line_cause_and_remedy() {
    let scratch = Scratch::new();
    let long = format!("\"{}\"", "a".repeat(MAX_TOKEN + 1));
    for (line, cause, remedy) in [
        ("word", "not in double quotes", "name=\"value\""),
        ("\"", "closing quote is missing", "end the line"),
        ("\"a\" # why", "follows the closing quote", "line of its own"),
        (r#""\q""#, r"\q is no escape", r"\\"),
        (r#""\x4""#, "two hexadecimal digits", r"\x0a"),
        (r#""a\""#, "escapes the closing quote", r"\\"),
        ("\"\x1b\"", "control character", r"\x1b"),
        ("\"a\"\r\"b\"", "carriage return", "LF or CRLF"),
        ("# why\r\"b\"", "carriage return", "LF or CRLF"),
        (&long, "1024 bytes", "seed"),
    ] {
        let said = error(&scratch.write("bad", format!("\"good\"\r\n\r\n{line}\r\n")));
        assert!(said.contains("/bad:3: ") && said.contains(cause) && said.contains(remedy), "{said}");
    }
    assert!(error(&scratch.write("wide", b"\xff\xfe\"\0a\0\"\0")).contains("UTF-8"));
    assert!(error(&scratch.write("packed", b"\x1f\x8b\x08\0")).contains("gunzip"));
    assert!(error(&scratch.write("many", "\"a\"\n".repeat(MAX_TOKENS + 1))).contains("many:65537: "));
    assert!(error(&scratch.0.path().join("absent")).contains("give -x"));
    assert!(error(Path::new("/dev/zero")).contains("16 MiB"));
}

#[test]
fn any_token_survives_writing_and_any_damage_is_read_or_refused() {
    let mut rng = Random::seed_from_u64(1);
    for _ in 0..5000 {
        let token: Vec<u8> = (0..rng.random_range(1..12)).map(|_| rng.random()).collect();
        let escaped = token.iter().map(|&byte| match byte {
            b'\'' => "'".to_owned(),
            byte => byte.escape_ascii().to_string(),
        });
        let mut text = format!("# first\nname@0=\"{}\"\n", String::from_iter(escaped)).into_bytes();
        assert_eq!(parse(&text, 0).unwrap(), [token]);

        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..text.len());
            text[at] = [b'"', b'\\', b'x', b'@', b'\n', rng.random()][rng.random_range(0..6)];
        }
        let lines = text.split(|&byte| byte == b'\n').count();
        match parse(&text, 0) {
            Ok(tokens) => assert!(tokens.len() <= lines && tokens.concat().len() < text.len()),
            Err((line, error)) => {
                assert!((1..=lines).contains(&line) && error.to_string().contains("; "))
            }
        }
    }
}
