//! Finding a module's sites, and marking each with a call that both variants then lower in their own way.
//!
//! ```text
//! %sum = add i32 %a, %b        call void @brink.site.0(i32 17, i32 %context, i32 %a, i32 %b)
//!                         =>   %sum = add i32 %a, %b
//! ```
//!
//! A marker touches no memory of the program's, so the optimiser works around it, but it is never
//! moved or dropped. Both variants therefore execute the same markers in the same order.

mod accesses;
mod branches;
mod casts;
mod checks;
mod clamps;
mod complex;
mod context;
mod control_flow;
mod edges;
mod escapes;
mod exemptions;
mod floats;
mod forks;
mod idioms;
mod libc;
mod library;
mod linkage;
mod model;
mod narrowings;
mod objects;
mod prototypes;
mod ranges;
mod reduce;
mod requested;
mod sinks;
mod sites;
mod sizes;
mod steps;
mod summaries;
mod tail_calls;
mod test_code;
mod unchecked;
mod vectors;

use anyhow::Result;
use brink_protocol::Action;
use brink_protocol::follow::Step;
use brink_protocol::table::ModuleTable;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use checks::clang_checks;
pub(crate) use edges::{EDGE_MARKER, ENTRY_MARKER, LOOP_MARKER};
pub use exemptions::Exemptions;
pub(crate) use model::{Widths, check_casts};
pub(crate) use requested::REQUESTED_MARKER;
pub use requested::Requested;
pub(crate) use sites::Shape;
pub(crate) use steps::STEP_MARKER;
pub(crate) use test_code::HOOK_MARKER;
pub use test_code::TestSources;

use crate::ir::{self, Node};
use crate::lower::Machine;
use crate::transform::Settings;

/// What the command line says about the source's rules.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// C++ allows a shift into the sign bit.
    pub cxx: bool,
    /// `-fwrapv`: signed arithmetic wraps.
    pub wraps: bool,
    /// The user asked for optimisation.
    pub optimised: bool,
    /// Guards that cannot fire are dropped.
    pub reduces: bool,
    /// The user has asked for UBSan's checks of indices, which stay beside the guards.
    pub keeps_index_checks: bool,
    /// The same for its checks of pointer arithmetic.
    pub keeps_pointer_checks: bool,
}

/// What instrumenting a module leaves for the lowering.
pub(crate) struct Marked {
    pub(crate) table: ModuleTable,
    /// The site markers that the module now declares.
    pub(crate) shapes: Vec<Shape>,
    /// The step markers that the module declares.
    pub(crate) steps: Vec<Step>,
}

/// Marks every site and edge of `module`, which is clang's unoptimised output. `hash` identifies it.
pub(crate) fn mark(
    module: &Module<'_>,
    machine: &Machine,
    &Settings { rules, ref exemptions, ref requested, ref test_sources, .. }: &Settings,
    widths: Option<&Widths>,
    hash: u64,
) -> Result<Marked> {
    let mut sites = sites::Sites::new(module, hash)?;
    // DFSan and the code generator know no coroutines, and each part of one needs its own context.
    if module.get_function("llvm.coro.id").is_some() {
        machine.run(module, "coro-early,cgscc(coro-split),coro-cleanup,globaldce")?;
    }
    linkage::inline_intrinsics(module, machine)?;
    library::inline(module, machine)?;
    let functions: FxHashSet<_> =
        ir::definitions(module).into_iter().filter(|&f| is_instrumented(f)).collect();
    linkage::pin_copies(module, rules);

    let mut model = widths.map(|widths| model::Model::hold(module, widths)).transpose()?.unwrap_or_default();
    sites.table.has_model = widths.is_some();

    // Clang's checks are read first, while an expression can still be told from a variable.
    let mut guards = Vec::new();
    for function in ir::definitions(module) {
        guards.push((
            function,
            requested.keep_through(module, function, || checks::take(module, function, rules))?,
        ));
    }
    machine.run(module, "function(sroa<preserve-cfg>,break-crit-edges)")?;

    model.release();
    sites.table.prototypes = prototypes::read(module);
    let test_code = test_code::TestCode::hook_arguments(&mut sites, test_sources)?;
    let callable =
        ir::definitions(module).into_iter().filter(|&it| test_code.may_call(it) && sites::is_users_code(it));
    sites.table.interfaces = callable.filter_map(prototypes::interfaces::of).collect();
    let tail_calls = tail_calls::of(&functions, rules.optimised);
    let mut known = casts::Signs::default();
    guards.iter().flat_map(|(_, checks)| &checks.guards).for_each(|guard| known.learn(guard));
    let sizes =
        sizes::Sizes::of(ir::definitions(module).into_iter().filter(|&it| sites::is_users_code(it)), &known);
    let definitions = ir::definitions(module);
    let flows = FxHashMap::from_iter(definitions.iter().map(|&it| (it, control_flow::ControlFlow::of(it))));
    let summaries = summaries::of(&flows, &definitions);
    for (function, checks) in guards.iter().filter(|(function, _)| functions.contains(function)) {
        let body = ir::instructions(*function);
        let flow = &flows[function];
        let (node, is_users) = (Node::of(*function), sites::is_users_code(*function));
        let is_exempt = !is_users
            || node.function_attribute("disable_sanitizer_instrumentation").is_some()
            || exemptions.covers(node.name(), &node.location().file);
        sites.enter(*function, &body, is_exempt);
        forks::note(&mut sites, &body, flow);
        if is_users {
            unchecked::note(&mut sites, &body, checks, rules);
            let mut ranges = ranges::Ranges::new(flow, &summaries);
            let mut guards = Vec::from_iter(
                checks
                    .guards
                    .iter()
                    .map(|guard| library::with_references_as_accesses(guard.resolve(&known, rules))),
            );
            let indices = guards.iter().filter(|guard| guard.op.action == Action::Index);
            let checked =
                FxHashSet::from_iter(indices.map(|guard| (guard.location.line, guard.location.column)));
            for &at in body.iter().filter(|at| !at.is_check_code()) {
                guards.extend(casts::explicit(at, &known));
                guards.extend(casts::to_double(&sites.builder, at)?);
                guards.extend(sizes.guards(at));
                guards.extend(objects::index_guard(&sites.builder, at, |place| checked.contains(&place))?);
                guards.extend(objects::span_guards(&sites.builder, at)?);
                guards.extend(vectors::guards(&sites, at)?);
                sites.table.arguments.extend(sizes.arguments(at));
            }
            for guard in guards.into_iter().filter(|_| !is_exempt).filter_map(library::attribute) {
                let kinds = if rules.reduces { reduce::possible(&guard, &mut ranges) } else { guard.kinds };
                let idiom = (!kinds.is_empty()).then(|| idioms::of(&guard)).flatten();
                let keeps_bits = reduce::keeps_bits(&guard, &mut ranges);
                let (op, operands, result) = (guard.op, guard.operands.clone(), guard.result);
                let site = sites.add_guard(sites::Probe { idiom, keeps_bits, ..guard }, kinds)?;
                result
                    .map(|result| steps::add_checked(&mut sites, op, site, &operands, result, &known))
                    .transpose()?;
            }
            if !is_exempt {
                floats::mark(&mut sites, &body, checks.float_kinds)?;
            }
        }
        steps::mark(&mut sites, &body)?;
        sinks::mark(&mut sites, &body)?;
        branches::mark(&mut sites, &body, &known, flow)?;
        edges::mark(&mut sites, *function, flow)?;
        context::mark(&mut sites, &body, &tail_calls)?;
        if !is_exempt {
            model.mark(
                &mut sites,
                *function,
                rules.reduces.then(|| ranges::Ranges::new(flow, &summaries)),
            )?;
        }
        // Calls that the optimiser joins share one return address, and their crashes would be one.
        body.iter()
            .filter(|at| at.is_real_call() || at.never_returns())
            .for_each(|call| call.forbid_merging());
    }
    guards.into_iter().flat_map(|(_, checks)| checks.guards).for_each(checks::Pending::remove);
    test_code.hook_flow(&mut sites)?;
    Ok(sites.finish())
}

fn is_instrumented(function: FunctionValue<'_>) -> bool {
    let node = Node::of(function);
    // An ifunc's resolver runs before any constructor. A library's inline copy may or may not be used.
    node.function_attribute("naked").is_none()
        && !node.users().any(Node::is_ifunc)
        && !linkage::is_library_copy(node)
}
