//! `brink taint` and `brink sites`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use brink_campaign::Campaign;
use brink_executor::{Execute, Executor, Follow, Program, Target, Trace, Twin, joined};
use brink_protocol::Checks;
use brink_report::Predicate;
use clap::{Args, value_parser};

use crate::options::{ChecksArgument, Format, TargetArguments};
use crate::{Flagged, print, tell};

#[derive(Args)]
pub(crate) struct TaintArguments {
    /// The input
    file: PathBuf,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The most runs of the twin
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// Label eight bytes in each run instead of colouring: slow, and exact for every predicate
    #[arg(long, conflicts_with = "runs")]
    exhaustive: bool,
    #[command(flatten)]
    target: TargetArguments,
}

pub(crate) fn taint(arguments: TaintArguments) -> Result<Flagged> {
    let (input, setup) =
        crate::replay::prepare(&arguments.file, arguments.target, &ChecksArgument { checks: None })?;
    let target = Arc::new(Target::open(&setup)?);
    let input = joined(&setup, &target.layout().split(&input).for_search());
    // The fast program runs first, to find the libraries that this input loads.
    let mut executor = Executor::start(target.clone(), Checks::NONE)?;
    executor.load(std::slice::from_ref(&input))?;
    let ending = executor.run(0)?.ending;
    let mut twin = Twin::start(target.clone())?;
    let mut trace = Trace::record(&mut twin, &input)?;
    if arguments.exhaustive {
        twin.record_also(trace.records().iter().map(|record| record.at));
        trace.label_byte_by_byte(&mut twin)?;
    }
    while trace.runs() < arguments.runs.into() && !trace.is_all_exact() {
        trace.refine(&mut twin, None)?;
    }
    if !twin.has_read_input() {
        tell(&format!("brink: warning: {}", twin.explain_no_taint(&input, ending)?));
    }

    let program = target.program();
    let describe = |index: usize| {
        let record = trace.records()[index];
        let (site, place) = (program.site(record.at.site), program.place(record.at.site));
        let offsets = trace.all_offsets(index);
        (site.op.is_branch() || !site.kinds.is_empty()).then(|| Predicate {
            file: place.file,
            line: place.line,
            column: place.column,
            function: place.function,
            role: if site.op.is_branch() { "branch" } else { "guard" },
            operation: site.operation(),
            operands: site.show(&record.operands),
            context: record.at.context,
            occurrence: record.at.occurrence,
            ranges: target.layout().bytes_among(&input, offsets.iter()).inclusive_ranges(),
            draws: target.layout().draws_among(offsets.iter()).inclusive_ranges(),
            exact: trace.is_exact(index),
            length: trace.depends_on_length(index),
        })
    };
    let predicates: Vec<_> = (0..trace.records().len()).filter_map(describe).collect();
    print(|out| match arguments.format {
        Format::Text => brink_report::taint_text(&predicates, trace.runs(), out),
        Format::Json => brink_report::taint_json(&predicates, trace.runs(), out),
    })?;
    Ok(false)
}

#[derive(Args)]
pub(crate) struct SitesArguments {
    /// A program, library or object built with brink-cc, or a campaign's folder
    #[arg(value_name = "PROGRAM|OUT")]
    program: PathBuf,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub(crate) fn sites(arguments: SitesArguments) -> Result<Flagged> {
    let shown = arguments.program.display();
    if arguments.program.is_dir() {
        let campaign = Campaign::read(&arguments.program)?;
        let guards = &campaign.guards;
        ensure!(
            !guards.in_order().is_empty(),
            "{shown} has no record of any guard yet; let it run for some seconds more, or resume it with `brink fuzz`"
        );
        let write = if matches!(arguments.format, Format::Text) {
            brink_report::guards_text
        } else {
            brink_report::guards_json
        };
        return print(|out| write(&campaign, guards, out)).map(|()| false);
    }
    ensure!(
        arguments.program.is_file(),
        "{shown} does not exist; name a program, shared library or object, or a campaign's folder"
    );
    let program = Program::of_file(&arguments.program)?;
    let modules: Vec<_> = program.modules().collect();
    ensure!(
        !modules.is_empty(),
        "{shown} is not instrumented; build it with CC=brink-cc, and name the real program if this is a script"
    );
    print(|out| match arguments.format {
        Format::Text => brink_report::sites_text(&modules, out),
        Format::Json => brink_report::sites_json(&modules, out),
    })?;
    Ok(false)
}
