//! The checks of UBSan's that the user has asked for. They stay beside the guards, so that UBSan's own runtime reports
//! their errors and obeys its options.
//!
//! ```text
//!   br i1 %fine, label %next, label %handler
//! handler:                                             =>   call void @brink.requested.HANDLER(%fine, ptr @where, %a, %b)
//!   call void @HANDLER(ptr @where, %a, %b)
//! ```
//!
//! A marker becomes a branch only after the edges have been marked, so a check that fails is not new coverage.

use anyhow::Result;
use brink_protocol::table::{ModuleTable, Site};
use brink_protocol::{Action, Class, Kind};
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue};

use crate::ir::{self, Node, Opcode};
use crate::lower::{add_attribute, exempt_from_sanitizers};

/// The start of a marker's name. The rest names the function to call if the marker's first argument is false.
pub(crate) const REQUESTED_MARKER: &str = "brink.requested.";

/// Checks, by the names that `-fsanitize` has for them.
#[derive(Clone, Debug, Default)]
pub struct Requested {
    /// The checks whose errors a program that runs by hand tells of.
    pub reported: Vec<String>,
    /// Those of them whose errors end it.
    pub fatal: Vec<String>,
    /// Those of the fatal ones that trap, and so need no runtime.
    pub trapping: Vec<String>,
}

/// The check that covers the error `kind` at `site`.
fn check_of(site: &Site, kind: Kind) -> Option<&'static str> {
    let op = site.op;
    match kind {
        // Clang's own checks of these stay in place.
        Kind::OutOfBounds | Kind::PointerOverflow => None,
        _ if site.is_cast => None,
        _ if op.result.bits < 8 || !op.result.is_float() && !op.result.bits.is_power_of_two() => {
            Some("implicit-bitfield-conversion")
        }
        _ if kind == Kind::Truncation || site.is_narrowed() && kind != Kind::ShiftAmount => {
            let is_unsigned = [op.left.class, op.result.class] == [Class::Unsigned; 2];
            Some(if is_unsigned {
                "implicit-unsigned-integer-truncation"
            } else {
                "implicit-signed-integer-truncation"
            })
        }
        Kind::ShiftOverflow if !op.left.is_signed() => Some("unsigned-shift-base"),
        Kind::InvalidBuiltin => Some("builtin"),
        Kind::FloatDivideByZero if op.action == Action::Div => Some("float-divide-by-zero"),
        _ => kind.info().ubsan,
    }
}

/// The checks that lead to the call `handler` unless `fine` holds, each with its own part of that condition. Clang joins
/// the checks of one operation, and the user may have asked for only one of them.
fn checks_before<'c>(handler: Node<'c>, fine: Node<'c>) -> Vec<(&'static str, Node<'c>)> {
    let Some(name) = handler.callee_name().and_then(|name| name.strip_prefix("__ubsan_handle_")) else {
        return Vec::new();
    };
    let data = |index| handler.operand(0).member(index);
    let of_type = |index| data(1).and_then(|ty| ty.member(index)?.constant());
    let (is_float, is_signed) = (of_type(0) == Some(1), of_type(1).is_some_and(|info| info & 1 == 1));
    let pair = |checks: [&'static str; 2], is_second: bool| match fine.has(Opcode::LLVMAnd) {
        true => checks.into_iter().zip(fine.operands()).collect(),
        false => vec![(checks[usize::from(is_second)], fine)],
    };
    let check = match name {
        "add_overflow" | "sub_overflow" | "mul_overflow" | "negate_overflow" => {
            if is_signed {
                "signed-integer-overflow"
            } else {
                "unsigned-integer-overflow"
            }
        }
        "divrem_overflow" if is_float => "float-divide-by-zero",
        "divrem_overflow" => {
            return pair(["integer-divide-by-zero", "signed-integer-overflow"], fine.has(Opcode::LLVMOr));
        }
        "shift_out_of_bounds" => {
            let base = if is_signed { "shift-base" } else { "unsigned-shift-base" };
            return pair(["shift-exponent", base], fine.has(Opcode::LLVMPHI));
        }
        // These members are the width of a bit-field, and clang's `ImplicitConversionCheckKind`.
        "implicit_conversion" => match [4, 3].map(|index| data(index).and_then(Node::constant)) {
            [Some(1..), _] => "implicit-bitfield-conversion",
            [_, Some(1)] => "implicit-unsigned-integer-truncation",
            [_, Some(2)] => "implicit-signed-integer-truncation",
            [_, Some(3)] => "implicit-integer-sign-change",
            _ => return pair(["implicit-integer-sign-change", "implicit-signed-integer-truncation"], true),
        },
        "invalid_builtin" => "builtin",
        "float_cast_overflow" => "float-cast-overflow",
        _ => return Vec::new(),
    };
    vec![(check, fine)]
}

impl Requested {
    /// Keeps these checks in `function` as markers, while `take` turns clang's own into guards.
    pub(super) fn keep_through<'c, T>(
        &self,
        module: &Module<'c>,
        function: FunctionValue<'c>,
        take: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (builder, mut markers) = (module.get_context().create_builder(), Vec::new());
        let is_handler = |at: &Node| at.callee_name().is_some_and(|name| name.starts_with("__ubsan_handle_"));
        let body = if self.reported.is_empty() { Vec::new() } else { ir::instructions(function) };
        for handler in body.into_iter().filter(is_handler) {
            markers.extend(self.mark(module, &builder, handler)?);
        }
        let taken = take()?;
        // A guard must report before a fatal check ends the run.
        for marker in markers {
            ir::terminator(marker.block()).insert_before(&builder);
            marker.move_to(&builder);
        }
        Ok(taken)
    }

    /// Adds a marker for each of these checks that leads to the call `handler`.
    fn mark<'c>(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        handler: Node<'c>,
    ) -> Result<Vec<Node<'c>>> {
        let [test] = ir::jumps_to(handler.block())[..] else { return Ok(Vec::new()) };
        let has = |checks: &[String], check| checks.iter().any(|it| it == check);
        let mut checks = checks_before(handler, test.operand(0));
        checks.retain(|&(check, _)| test.successors().len() == 2 && has(&self.reported, check));
        if checks.is_empty() {
            return Ok(Vec::new());
        }
        test.insert_before(builder);
        // The handler's block widens or stores its arguments.
        let preparation =
            Vec::from_iter(ir::instructions_in(handler.block()).take_while(|&at| at != handler));
        preparation.into_iter().for_each(|at| at.move_to(builder));
        let name = handler.callee_name().unwrap_or_default();
        let mark = |(check, fine): (&'static str, Node<'c>)| {
            let (callee, arguments) = match (has(&self.trapping, check), has(&self.fatal, check)) {
                (true, _) => ("llvm.trap".into(), Vec::new()),
                (_, true) => (format!("{name}_abort"), handler.arguments()),
                _ => (name.into(), handler.arguments()),
            };
            let values = Vec::from_iter([fine].into_iter().chain(arguments).map(Node::basic));
            let name = format!("{REQUESTED_MARKER}{callee}");
            let marker = module.get_function(&name).unwrap_or_else(|| {
                let types = Vec::from_iter(values.iter().map(|value| value.get_type().into()));
                module.add_function(&name, module.get_context().void_type().fn_type(&types, false), None)
            });
            add_attribute(marker, "nounwind", 0);
            let values = Vec::from_iter(values.into_iter().map(BasicMetadataValueEnum::from));
            let call = Node::of(builder.build_call(marker, &values, "")?);
            exempt_from_sanitizers(module, call);
            Ok(call)
        };
        checks.into_iter().map(mark).collect()
    }

    /// Notes at each site of `table` which of its guards stand for these checks.
    pub(crate) fn apply(&self, table: &mut ModuleTable) {
        for site in table.sites.iter_mut().filter(|site| !site.is_model) {
            let under = |checks: &[String]| {
                let is_asked =
                    |&kind: &Kind| check_of(site, kind).is_some_and(|own| checks.iter().any(|it| it == own));
                site.kinds.iter().filter(is_asked).collect()
            };
            (site.reported, site.fatal) = (under(&self.reported), under(&self.fatal));
        }
    }
}
