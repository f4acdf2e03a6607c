//! Turning clang's own arithmetic checks into guards.
//!
//! Unoptimised IR does not always tell the C type of an operation, but each of UBSan's checks does:
//!
//! ```text
//!   %pair = call {i32, i1} @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
//!   br i1 %fine, label %next, label %handler                                  %sum = add i32 %a, %b
//! handler:                                                               =>   call void @brink.pending(%a, %b)
//!   call void @__ubsan_handle_add_overflow(ptr @where_and_type, %a, %b)       br label %next
//!   br label %next
//! ```
//!
//! The pending call holds the operands while variables are promoted to registers.

mod bounds;
mod conversions;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use brink_protocol::{Action, IntegerKind, Kind, Kinds, Op, Type};
use inkwell::builder::Builder;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

use super::Rules;
use super::casts::Signs;
use super::sites::Probe;
use crate::ir::{self, Location, Node, Opcode};

/// The list for `-fsanitize=` that has clang check each operation which is to have a guard.
pub(crate) fn clang_checks(rules: Rules) -> String {
    use IntegerKind::*;
    let check = |kind: &IntegerKind| match kind {
        SignedOverflow | SignedUnderflow | DivisionOverflow => Some("signed-integer-overflow"),
        UnsignedOverflow | UnsignedUnderflow => Some("unsigned-integer-overflow"),
        ShiftOverflow => Some("shift-base,unsigned-shift-base"),
        ShiftAmount => Some("shift-exponent"),
        DivideByZero => Some("integer-divide-by-zero"),
        InvalidBuiltin => Some("builtin"),
        Truncation => Some(
            "implicit-signed-integer-truncation,implicit-unsigned-integer-truncation,implicit-bitfield-conversion",
        ),
        SignConversion => Some("implicit-integer-sign-change"),
        OutOfBounds => Some("array-bounds").filter(|_| !rules.keeps_index_checks),
        PointerOverflow => Some("pointer-overflow").filter(|_| !rules.keeps_pointer_checks),
        // Clang has no such check. The module `sizes` finds these.
        NegativeSize => None,
    };
    // Float guards need no check, but a function that lacks these two has been exempted from them.
    let checks =
        IntegerKind::ALL.iter().filter_map(check).chain(["float-cast-overflow", "float-divide-by-zero"]);
    Vec::from_iter(checks).join(",")
}

/// A guard whose operands are the arguments of `holder`.
pub(super) struct Pending<'c> {
    pub(super) op: Op,
    pub(super) kinds: Kinds,
    pub(super) location: Location,
    /// The builtin that is guarded, if the operation is one.
    callee: Option<&'static str>,
    /// The result is narrowed by a cast, whose sign only its uses tell.
    is_cast: bool,
    /// Guards are marked in this order. A narrowed one comes just before that of its own type.
    rank: usize,
    holder: Node<'c>,
    /// The instruction that computes the result, if there is one.
    result: Option<Node<'c>>,
    /// Holds that result likewise, since promotion erases values that it leaves unused.
    result_holder: Option<Node<'c>>,
}

impl<'c> Pending<'c> {
    pub(super) fn operands(&self) -> Vec<Node<'c>> {
        self.holder.arguments()
    }

    pub(super) fn result(&self) -> Option<Node<'c>> {
        self.result_holder.map(|holder| holder.operand(0))
    }

    pub(super) fn resolve(&self, signs: &Signs<'c>, rules: Rules) -> Probe<'c> {
        let (mut op, mut kinds) = (self.op, self.kinds);
        if let Some(signed) = self.result().filter(|_| self.is_cast).and_then(|result| signs.by_uses(result))
        {
            op = conversions::narrowed(op, Type::int(signed, op.result.bits));
            kinds = op.kinds();
        }
        let guard = Probe {
            kinds,
            is_cast: self.is_cast,
            wraps: rules.wraps && op.left.is_signed() && op.result.is_signed(),
            location: self.location.clone(),
            result: self.result(),
            callee: self.callee.map(String::from),
            ..Probe::new(op, &self.operands(), self.holder)
        };
        if super::narrowings::joins_bytes(&guard) { Probe { kinds: Kinds::NONE, ..guard } } else { guard }
    }

    pub(super) fn remove(self) {
        self.result_holder.into_iter().chain([self.holder]).for_each(Node::erase);
    }
}

/// What clang's checks in one function tell.
pub(super) struct Checks<'c> {
    pub(super) guards: Vec<Pending<'c>>,
    /// The float errors that clang checks anywhere in it. The function is exempt from any other that it could check.
    pub(super) float_kinds: Kinds,
}

struct Rewriter<'m, 'c> {
    float_kinds: Kinds,
    module: &'m Module<'c>,
    builder: Builder<'c>,
    rules: Rules,
    guards: Vec<Pending<'c>>,
    /// The index of the latest guard that has each result.
    checked: FxHashMap<Node<'c>, usize>,
}

/// Removes clang's arithmetic checks from `function`, and gives a guard for each.
pub(super) fn take<'c>(module: &Module<'c>, function: FunctionValue<'c>, rules: Rules) -> Result<Checks<'c>> {
    let mut rewriter = Rewriter {
        module,
        builder: module.get_context().create_builder(),
        rules,
        guards: Vec::new(),
        checked: FxHashMap::default(),
        float_kinds: Kinds::NONE,
    };
    let is_handler = |call: &Node| call.callee_name().is_some_and(|name| name.starts_with("__ubsan_handle_"));
    for handler in ir::instructions(function).into_iter().filter(is_handler).collect::<Vec<_>>() {
        rewriter.rewrite(handler)?;
    }
    ir::instructions(function).into_iter().try_for_each(|at| rewriter.add_cast(at))?;
    let mut guards = std::mem::take(&mut rewriter.guards);
    guards.sort_by_key(|guard| guard.rank);
    for guard in &mut guards {
        if let Some((result, after)) = guard.result.and_then(|result| Some((result, result.next()?))) {
            after.insert_before(&rewriter.builder);
            guard.result_holder = Some(rewriter.holder(&[result])?);
        }
    }
    Ok(Checks { guards, float_kinds: rewriter.float_kinds })
}

/// The integer type that one of UBSan's type descriptors describes.
pub(super) fn described(descriptor: Node<'_>) -> Option<Type> {
    let [kind, info] = [0, 1].map(|index| descriptor.member(index).and_then(Node::constant));
    let (log_bits, signed) = (info? >> 1, info? & 1 == 1);
    (kind? == 0 && log_bits <= 7).then(|| Type::int(signed, 1 << log_bits))
}

pub(super) fn described_location(data: Node<'_>) -> Option<Location> {
    let place = data.member(0)?;
    let [line, column] = [1, 2].map(|index| place.member(index).and_then(Node::constant));
    let file = OsStr::from_bytes(place.member(0)?.string()?.to_bytes()).into();
    Some(Location { file, line: line? as u32, column: column? as u32 })
}

impl<'c> Rewriter<'_, 'c> {
    fn rewrite(&mut self, handler: Node<'c>) -> Result<()> {
        let action = match handler.callee_name().unwrap_or_default().trim_start_matches("__ubsan_handle_") {
            "out_of_bounds" | "out_of_bounds_abort" => Action::Index,
            "pointer_overflow" | "pointer_overflow_abort" => Action::Advance,
            "add_overflow" => Action::Add,
            "sub_overflow" | "negate_overflow" => Action::Sub,
            "mul_overflow" => Action::Mul,
            "divrem_overflow" => Action::Div,
            "shift_out_of_bounds" => Action::Shl,
            "implicit_conversion" => Action::Convert,
            "invalid_builtin" => Action::CountZeros,
            "float_cast_overflow" => Action::Value,
            _ => return Ok(()),
        };
        let [test] = ir::jumps_to(handler.block())[..] else { return Ok(()) };
        let [next, _] = test.successors()[..] else { return Ok(()) };
        test.insert_before(&self.builder);
        match action {
            Action::CountZeros => self.read_builtin(handler, test)?,
            Action::Index => self.read_index(handler.operand(0), test)?,
            Action::Advance => self.read_offset(handler.operand(0), test)?,
            _ => self.read(handler, action, test)?,
        }
        // These checks cover more than their guards do, such as null pointers.
        if action == Action::Index && self.rules.keeps_index_checks
            || action == Action::Advance && self.rules.keeps_pointer_checks
        {
            return Ok(());
        }

        test.insert_before(&self.builder);
        self.builder.build_unconditional_branch(next)?;
        let condition = test.operand(0);
        test.erase();
        ir::delete_block(handler.block());
        self.remove_check_code(condition)
    }

    /// Adds the guard for the check that ends in `test`. Types that guards do not cover get none.
    fn read(&mut self, handler: Node<'c>, action: Action, test: Node<'c>) -> Result<()> {
        let arguments = handler.arguments();
        let data = arguments[0];
        let is_float = data.member(1).and_then(|ty| ty.member(0)?.constant()) == Some(1);
        if is_float {
            let kind = if action == Action::Div { Kind::FloatDivideByZero } else { Kind::FloatCast };
            self.float_kinds = self.float_kinds | Kinds::of(kind);
        }
        let left = data.member(1).and_then(described);
        let two_types = matches!(action, Action::Shl | Action::Convert);
        let right = if two_types { data.member(2).and_then(described) } else { left };
        let (Some(left), Some(right), Some(location)) = (left, right, described_location(data)) else {
            return Ok(());
        };
        let values = match arguments[1..] {
            [negated] => [self.constant(0, left), self.original(negated, left)],
            [a, b] => [self.original(a, left), self.original(b, right)],
            _ => return Ok(()),
        };
        let [Some(a), Some(b)] = values else { return Ok(()) };

        let mut op = Op { action, left, right, result: left };
        let mut kinds = op.kinds();
        // Clang emits a shift or division just after its check, unless it folds it to a constant.
        let following = ir::instructions_in(test.successors()[0]).next();
        let mut result = following.filter(|next| next.operands().next() == Some(a));
        match action {
            Action::Convert => {
                let op = Op { right: left, result: right, ..op };
                return match data.member(4).and_then(Node::constant) {
                    Some(bits @ 1..=128) => {
                        let result = Type { bits: right.bits.min(bits as u8), ..right };
                        self.add_bit_field(Op { result, ..op }, a, location, test)
                    }
                    _ => self.add_conversion(op, a, b, location),
                };
            }
            Action::Div => {
                result = result.filter(|next| matches!(next.stem(), "div" | "rem"));
                op.action =
                    if result.is_some_and(|next| next.stem() == "rem") { Action::Rem } else { Action::Div };
                kinds = if self.rules.wraps { kinds.without(Kind::DivisionOverflow) } else { kinds };
            }
            Action::Shl => {
                result = result.filter(|next| matches!(next.stem(), "shl" | "shr"));
                // The check looks at the shifted value, in a block of its own, only where the language limits it.
                if !ir::instructions_in(test.block())
                    .next()
                    .is_some_and(|at| at.has(Opcode::LLVMPHI) && at.is_check_code())
                {
                    let is_left = result.is_some_and(|next| next.stem() == "shl");
                    op.action = if is_left { Action::Shl } else { Action::Shr };
                    if !(is_left && left.is_signed() && self.rules.wraps) {
                        kinds = Kinds::of(Kind::ShiftAmount);
                    }
                } else if self.rules.cxx {
                    op.result = Type::int(false, left.bits);
                }
            }
            _ => result = self.make_plain(test, action, [a, b])?,
        }
        test.insert_before(&self.builder);
        self.hold(op, kinds, &[a, b], location, result)
    }

    /// Adds the guard for a check that a builtin's argument is not zero. Clang emits the builtin just after its check.
    fn read_builtin(&mut self, handler: Node<'c>, test: Node<'c>) -> Result<()> {
        let call = ir::instructions_in(test.successors()[0]).next().expect("a block has a terminator");
        let callee = match call.callee_name().unwrap_or_default() {
            name if name.starts_with("llvm.ctlz.") => "__builtin_clz",
            name if name.starts_with("llvm.cttz.") => "__builtin_ctz",
            _ => return Ok(()),
        };
        if let (Some(bits), Some(location)) = (call.int_bits(), described_location(handler.operand(0))) {
            let op = Op::uniform(Action::CountZeros, Type::int(false, bits));
            self.hold(op, op.kinds(), &[call.operand(0)], location, Some(call))?;
            self.guards.last_mut().expect("it was just added").callee = Some(callee);
        }
        Ok(())
    }

    fn hold(
        &mut self,
        op: Op,
        kinds: Kinds,
        of: &[Node<'c>],
        location: Location,
        result: Option<Node<'c>>,
    ) -> Result<()> {
        self.checked.extend(result.map(|result| (result, self.guards.len())));
        self.guards.push(Pending {
            is_cast: false,
            rank: 2 * self.guards.len() + 1,
            op,
            kinds,
            location,
            callee: None,
            holder: self.holder(of)?,
            result,
            result_holder: None,
        });
        Ok(())
    }

    fn holder(&self, values: &[Node<'c>]) -> Result<Node<'c>> {
        let any_arguments = self.module.get_context().void_type().fn_type(&[], true);
        let name = "brink.pending";
        let function = self
            .module
            .get_function(name)
            .unwrap_or_else(|| self.module.add_function(name, any_arguments, None));
        let arguments: Vec<_> = values.iter().map(|value| value.basic().into()).collect();
        Ok(Node::of(self.builder.build_call(function, &arguments, "")?))
    }

    /// Replaces the overflow intrinsic of the check that ends in `test` by plain wrapping arithmetic.
    fn make_plain(&self, test: Node<'c>, action: Action, [a, b]: [Node<'c>; 2]) -> Result<Option<Node<'c>>> {
        let is_pair = |at: &Node| at.callee_name().is_some_and(|name| name.contains(".with.overflow."));
        let Some(pair) = std::iter::successors(test.previous(), |at| at.previous()).find(is_pair) else {
            return Ok(None);
        };
        pair.insert_before(&self.builder);
        let plain = Node::of(match action {
            Action::Add => self.builder.build_int_add(a.int(), b.int(), "checked")?,
            Action::Sub => self.builder.build_int_sub(a.int(), b.int(), "checked")?,
            _ => self.builder.build_int_mul(a.int(), b.int(), "checked")?,
        });
        for value in pair.users().filter(|part| part.int_bits() == a.int_bits()).collect::<Vec<_>>() {
            value.replace_uses(plain);
            value.erase();
        }
        Ok(Some(plain).filter(|plain| plain.opcode().is_some()))
    }

    fn constant(&self, value: u128, ty: Type) -> Option<Node<'c>> {
        Some(Node::of(crate::lower::constant(self.module.get_context(), ty.bits, value)))
    }

    /// The value that a handler's 64-bit argument stands for: it is widened, or if too wide, stored.
    fn original(&self, argument: Node<'c>, ty: Type) -> Option<Node<'c>> {
        let value = match argument.opcode().filter(|_| argument.is_check_code()) {
            Some(Opcode::LLVMZExt) if ty.bits < 64 => argument.operand(0),
            Some(Opcode::LLVMPtrToInt) => {
                argument.operand(0).users().find(|user| user.has(Opcode::LLVMStore))?.operand(0)
            }
            _ => argument.constant().map_or(Some(argument), |value| self.constant(value, ty))?,
        };
        (value.int_bits() == Some(ty.bits)).then_some(value)
    }

    /// Erases what only computed a check's condition, so that none of it counts as the program's.
    fn remove_check_code(&self, at: Node<'c>) -> Result<()> {
        if !at.is_check_code() || at.users().next().is_some() {
            return Ok(());
        }
        let mut operands: Vec<_> = at.operands().filter(|operand| operand.is_check_code()).collect();
        operands.dedup();
        if let Some([(_, before), (_, detour)]) = at.has(Opcode::LLVMPHI).then(|| at.incoming()).as_deref() {
            // The detour looks at a shifted value when the amount is valid.
            let (fork, block) = (ir::terminator(*before), at.block());
            fork.insert_before(&self.builder);
            self.builder.build_unconditional_branch(block)?;
            fork.erase();
            at.erase();
            ir::delete_block(*detour);
            return Ok(());
        }
        at.erase();
        // The last operand first: a shift's phi frees the test of the amount that the first one is.
        operands.into_iter().rev().try_for_each(|operand| self.remove_check_code(operand))
    }
}
