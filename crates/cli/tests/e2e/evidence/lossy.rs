//! The losses that the language defines: narrowings, and signed wraps under `-fwrapv`.

use super::switching;
use crate::sandbox::Sandbox;
use crate::verdicts::assert_verdicts;

#[test]
fn a_defined_loss_is_a_finding_only_if_it_reaches_a_size_an_index_or_a_check() {
    let cases = "size_t all = a & 0x1ffff; uint16_t n = all; char *p = malloc(n); if (all && all < 70000) kept = p[all - 1]; // is: crash: sizes an array
        uint16_t n = a; if (n < 100) puts(\"few\"); // is: unknown: wrong way
        uint16_t n = a; printf(\"%d\", n);
        kept = table[(unsigned char)a];
        table[1] = a; table[2] = a >> 8;
        int size = (int)(a >> 1) * 24; if (size > 0 && size < 4096) block = malloc(size); // is: likely-harmful: size of malloc
        int size = (int)(a >> 1) << 4; if (size > 0 && size < 4096) block = malloc(size); // is: likely-harmful: size of malloc
        printf(\"%d\", (int)a * 24);";
    let (sandbox, findings) = assert_verdicts("-O2 -fwrapv", "-E 6000 --checks lossy", &switching("", cases));
    assert!(findings.iter().all(|finding| finding["undefined"] == false));
    let wrap = findings.iter().find(|finding| finding["kind"] == "signed-overflow").unwrap();
    let id = crate::sandbox::text(&wrap["id"]);
    assert_eq!(sandbox.replay(&format!("out/default/findings/{id}/input -- ./a")).len(), 1);
    assert!(sandbox.run(&format!("brink check out {id}")).out.contains("still occurs"));
}

#[test]
fn a_campaign_follows_narrowings_by_default_and_rounding_to_double_on_request() {
    let source =
        "volatile uint64_t wide = 1ul << 32 | 9, odd = 1ul << 53 | 1, even = 1ul << 60; volatile double real;
        int main(void) {
          unsigned size = wide; void *volatile block = malloc(size);
          printf(\"%u\", (unsigned)wide);
          real = odd;
          real = -(int64_t)odd;
          real = even; real = -(int64_t)even; real = wide;
        }";
    let sandbox = Sandbox::with_program("-O1", source);
    sandbox.write("empty", "").ok("brink fuzz -o out -E 1 -- ./a");
    assert_eq!(sandbox.found(), ["3 truncation"]);
    let errors = sandbox.replay("empty --checks conversion -- ./a");
    assert_eq!(Vec::from_iter(errors.iter().map(|(line, _)| *line)), [3, 4, 5, 6]);
    assert_eq!(errors[3].1, "truncation: -9007199254740993 is rounded when it becomes a double");
}
