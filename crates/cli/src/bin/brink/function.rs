//! `brink function`.

use std::ffi::OsString;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use brink_campaign::{Feed, Limits, Range, Setup};
use brink_functions::{Length, Outcome, Plan, Preconditions};
use clap::Args;

use crate::fuzz::{self, SearchArguments};
use crate::options::{DEFAULT_LIMITS, LimitArguments};
use crate::{Flagged, tell};

/// The time for each function if neither a time nor a number of runs is given.
const DEFAULT_TIME: Duration = Duration::from_secs(5);
/// The time for one call, unless another is given.
const CALL_LIMIT: Duration = Duration::from_millis(50);

#[derive(Args)]
#[command(
    mut_arg("timeout", |timeout| timeout.help("A call that takes longer than this many milliseconds is a hang [default: 50]")),
    mut_arg("time", |time| time.help("The time for each function: 30, 90s, 10m [default: 5s, unless --execs is given]")),
    mut_arg("execs", |execs| execs.help("The runs for each function")),
    mut_arg("jobs", |jobs| jobs.help("The number of functions to fuzz at once"))
)]
pub(crate) struct Arguments {
    /// Fuzz the functions whose names or symbols match this pattern; may be repeated
    #[arg(long = "match", value_name = "GLOB", required = true)]
    patterns: Vec<String>,
    /// Call this function, which takes no arguments, once first; may be repeated
    #[arg(long, value_name = "FN")]
    setup: Vec<String>,
    /// Keep the argument of this name within these ends, in each function that has it; may be repeated
    #[arg(long = "range", value_name = "ARG=LO..HI")]
    ranges: Vec<Range>,
    /// State the length of the array of this name: a number, or the argument that has it; may be repeated
    #[arg(long = "length", value_name = "ARRAY=ARG")]
    lengths: Vec<Length>,
    /// Let floats be infinite or NaN too
    #[arg(long)]
    non_finite: bool,
    #[command(flatten)]
    search: SearchArguments,
    #[command(flatten)]
    limits: LimitArguments,
    /// Libraries or objects built with brink-cc, and any flags that linking them needs
    #[arg(value_name = "LIBRARY", required = true, trailing_var_arg = true)]
    link: Vec<OsString>,
}

pub(crate) fn run(arguments: Arguments) -> Result<Flagged> {
    let limits = arguments.limits.or(Limits { time: CALL_LIMIT, ..DEFAULT_LIMITS });
    let mut campaign =
        arguments.search.options(|checks| Setup::new(Vec::new(), checks, limits, Feed::default()));
    campaign.setup.accuracy_threshold = arguments.limits.accuracy_threshold;
    campaign.time = campaign.time.or(campaign.execs.is_none().then_some(DEFAULT_TIME));
    let plan = Plan {
        jobs: std::mem::replace(&mut campaign.workers, 1),
        campaign,
        compiler: crate::compiler()?,
        link: arguments.link,
        patterns: arguments.patterns,
        setup: arguments.setup,
        preconditions: Preconditions {
            ranges: arguments.ranges,
            lengths: arguments.lengths,
            non_finite: arguments.non_finite,
        },
    };
    let [fuzzed, skipped, failed] = [(); 3].map(|()| AtomicUsize::new(0));
    let done = brink_functions::fuzz(&plan, &*fuzz::interrupt_flag()?, &|name, outcome| {
        let (count, words) = match outcome {
            Outcome::Fuzzed(progress) => (&fuzzed, crate::watch::progress_line(progress)),
            Outcome::Skipped(reason) => (&skipped, format!("skipped, because {reason}")),
            Outcome::Failed(error) => (&failed, format!("error: {error:#}")),
        };
        count.fetch_add(1, Relaxed);
        tell(&format!("{name}: {words}"));
    });
    let [fuzzed, skipped, failed] = [fuzzed, skipped, failed].map(AtomicUsize::into_inner);
    if fuzzed + skipped + failed > 0 {
        tell(&format!(
            "{}: {fuzzed} fuzzed, {skipped} skipped, {failed} failed",
            brink_report::counted(fuzzed + skipped + failed, "function")
        ));
    }
    if skipped > 0 {
        tell(
            "A function that needs a handle can be reached through the project's tests, with `brink project`",
        );
    }
    done?;
    tell(&format!("See the findings with: brink report {}", plan.campaign.out.display()));
    Ok(false)
}
