//! The leaks that LeakSanitizer has reported at the end of a replay.

use brink_protocol::shared::MAX_LEAK_REPORT;

use crate::server::Server;

/// No more leaks than this are taken from one run. LeakSanitizer lists the largest first.
const MOST_LEAKS: usize = 16;

/// Blocks that one call stack has allocated, and that nothing points to.
#[derive(Debug, PartialEq)]
pub(crate) struct Leak {
    /// LeakSanitizer's own words.
    pub(crate) headline: String,
    /// The addresses of the calls that led to the allocation, innermost first.
    pub(crate) stack: Vec<u64>,
}

/// The leaks in `report`. An indirect one goes away with the direct one that holds it, so it counts only in a cycle.
fn parse(report: &str) -> Vec<Leak> {
    let address =
        |line: &str| u64::from_str_radix(line.split_whitespace().nth(1)?.strip_prefix("0x")?, 16).ok();
    let sort = if report.contains("Direct leak of ") { "Direct leak of " } else { "Indirect leak of " };
    let leak = |(start, _)| {
        let mut lines = report[start..].lines();
        let headline = lines.next().unwrap_or_default().trim_end_matches(" allocated from:");
        Leak { headline: format!("LeakSanitizer: {headline}"), stack: lines.map_while(address).collect() }
    };
    report.match_indices(sort).take(MOST_LEAKS).map(leak).collect()
}

/// The leaks of the last run of `server`.
pub(crate) fn of(server: &Server) -> Vec<Leak> {
    let len = (server.memory.control.leak_report_len.get() as usize).min(MAX_LEAK_REPORT);
    parse(&String::from_utf8_lossy(server.memory.colours.get(len)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_indirect_leak_counts_only_if_there_is_no_direct_one() {
        let direct = "Direct leak of 8 byte(s) in 1 object(s) allocated from:\n    #0 0x10 (a+0x1)\n    #1 0x2f in f a.c:3\n\n";
        let indirect = "Indirect leak of 4 byte(s) in 1 object(s) allocated from:\n    #0 0x30 (a+0x3)\n\n";
        let stacks = |report: &str| Vec::from_iter(parse(report).into_iter().map(|leak| leak.stack));
        assert_eq!(stacks(&format!("{direct}{indirect}")), [[0x10, 0x2f]]);
        assert_eq!(stacks(indirect), [[0x30]]);
        assert_eq!(parse(direct)[0].headline, "LeakSanitizer: Direct leak of 8 byte(s) in 1 object(s)");
    }
}
