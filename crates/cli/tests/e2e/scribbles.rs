//! A target can write anything into the shared memory. None of it may stop the fuzzer.

use std::mem::offset_of;

use brink_protocol::shared::{Control, Shared};

use crate::sandbox::Sandbox;

/// As it ends, one run in four writes over a part of the memory. Its input is the seed of what it writes.
const PROGRAM: &str = r#"
    static const size_t parts[][2] = {PARTS};
    static uint64_t state;
    static uint64_t next(void) { return (state = state * 6364136223846793005 + 1442695040888963407) >> 20; }
    __attribute__((no_sanitize("integer"))) static void scribble(uint8_t *shared) {
      const size_t *part = parts[next() % (sizeof parts / sizeof *parts)];
      *(uint32_t *)(shared + COUNT) += next() % 8;
      for (size_t left = 1 + next() % (part[1] / 4); left--;)
        shared[part[0] + next() % part[1]] = (next() & 255) >> next() % 8;
    }
    int main(void) {
      int v[4] = {0}; char line[512]; size_t shared = 0; read(0, v, sizeof v);
      int result = v[0] == 0x7654321 ? 9 / (v[1] ^ 0x1234567) : v[2] > 9 ? v[2] * v[3] : 0;
      for (FILE *maps = fopen("/proc/self/maps", "r"); !shared && fgets(line, sizeof line, maps);)
        if (strstr(line, "memfd:brink") && strstr(line, "rw-s")) sscanf(line, "%zx", &shared);
      for (int i = 0; i < 4; i++) state ^= next() + v[i];
      if (next() % 4 == 0 && getenv("LOG")) scribble((uint8_t *)shared), write(open(getenv("LOG"), O_WRONLY | O_APPEND), ".", 1);
      if (next() % 16 == 0) abort();
      return result;
    }"#;

#[test]
fn the_fuzzer_outlasts_any_records() {
    let control = offset_of!(Control, memory_limit);
    let parts = [
        (control, size_of::<Control>() - control),
        (offset_of!(Shared, watches), offset_of!(Shared, canary) - offset_of!(Shared, watches)),
        (offset_of!(Shared, coverage), 8192),
        (offset_of!(Shared, readings), 256),
        (offset_of!(Shared, modes), 64),
        (offset_of!(Shared, wanted), 256),
        (offset_of!(Shared, peak_records), 256),
        (offset_of!(Shared, visits), 64),
        (offset_of!(Shared, records), 512),
        (offset_of!(Shared, records), 4096),
        (offset_of!(Shared, frames), 256),
        (offset_of!(Shared, images), 4096),
    ];
    let source = PROGRAM
        .replace("PARTS", &String::from_iter(parts.map(|(start, len)| format!("{{{start}, {len}}},"))))
        .replace("COUNT", &offset_of!(Control, record_len).to_string());
    let sandbox = Sandbox::with_program("-O1", &source);
    // The run on this seed writes nothing, so the solver has one true trace to start from.
    sandbox.write("log", "").write("seed", [2; 16]);
    for seed in 1..=4 {
        let outcome = sandbox.run(&format!(
            "LOG=$PWD/log brink fuzz --writable log -i seed -o out -S s{seed} -s {seed} -t 50 -E 600 -- ./a"
        ));
        assert_eq!(outcome.status, 0, "{seed}: {}", outcome.err);
    }
    let (scribbles, found) = (sandbox.ok("cat log").len(), sandbox.found());
    assert!(scribbles > 200 && found.contains(&"13 signed-underflow".into()), "{scribbles} {found:?}");
    // A run can disarm any guard, so what else is found meanwhile is chance. Nothing that it wrote may last.
    sandbox.ok("brink fuzz -o out -S s1 -s 1 -E 2000 -- ./a");
    assert!(sandbox.found().contains(&"13 divide-by-zero".into()), "{:?}", sandbox.found());
}
