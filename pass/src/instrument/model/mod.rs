//! Guards at the widths that operations have on i386, for `-fbrink-model=ilp32`.
//!
//! Each stands beside the 64-bit operation, and leaves the program's own values alone. It only leads the search: the
//! 64-bit program may have passed a check that a 32-bit one would not, so a real 32-bit build has the last word.
//!
//! ```text
//! %size = mul i64 %count, 24    =>    %size = mul i64 %count, 24
//!                                     guard(mul i32 (trunc %count), 12)
//! ```

mod widths;

use anyhow::Result;
use brink_protocol::table::MODEL_DISCRIMINATOR;
use brink_protocol::{Action, Kind, Kinds, Op, Type};
use inkwell::IntPredicate;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue};
use rustc_hash::FxHashMap;

use self::widths::Narrow;
pub(crate) use self::widths::{Widths, check_casts};
use super::ranges::Ranges;
use super::sites::{Probe, Sites};
use super::steps::{self, STEP_MARKER};
use super::{idioms, reduce};
use crate::ir::{self, Location, Node, Opcode};
use crate::lower::{constant, exempt_from_sanitizers};

/// A 64-bit operation that is narrower on i386.
struct Operation<'c> {
    narrow: Narrow,
    location: Location,
    /// A call that holds the result and the operands while variables are promoted to registers.
    holder: Node<'c>,
    /// Those values, once that has been done.
    values: Vec<Node<'c>>,
}

/// Such operations, by their functions.
#[derive(Default)]
pub(super) struct Model<'c>(FxHashMap<FunctionValue<'c>, Vec<Operation<'c>>>);

impl<'c> Model<'c> {
    /// Finds the operations of `module` that have other `widths`. Clang's checks must still be in it.
    pub(super) fn hold(module: &Module<'c>, widths: &Widths) -> Result<Model<'c>> {
        let (mut model, builder) = (Model::default(), module.get_context().create_builder());
        let any_arguments = module.get_context().void_type().fn_type(&[], true);
        let pending = module
            .get_function("brink.pending")
            .unwrap_or_else(|| module.add_function("brink.pending", any_arguments, None));
        for (key, at) in widths::keyed(module).into_iter().filter(|(_, at)| at.int_bits() == Some(64)) {
            let Some(next) =
                at.next().map(|next| if at.has(Opcode::LLVMPHI) { ir::start_of(at.block()) } else { next })
            else {
                continue;
            };
            next.insert_before(&builder);
            let (narrow, location, values) = if let Some(&narrow) = widths.operations.get(&key) {
                let of = widths::checked_by(at).unwrap_or(at);
                (
                    narrow,
                    at.location(),
                    [at].into_iter().chain(of.operands().take(narrow.op.arity())).collect(),
                )
            } else if let Some((op, location)) =
                widths.conversions.get(&key).filter(|_| !at.users().any(|it| it.has(Opcode::LLVMTrunc)))
            {
                // Here the conversion has no instruction, so it is given one that changes nothing.
                let converted =
                    Node::of(builder.build_int_add(at.int(), at.int().get_type().const_zero(), "model")?);
                at.replace_uses(converted);
                converted.set_operand(0, at);
                (Narrow { op: *op, constants: [None; 2] }, location.clone(), vec![converted, at])
            } else {
                continue;
            };
            let holder = Node::of(builder.build_call(
                pending,
                &Vec::from_iter(values.iter().map(|it| it.basic().into())),
                "",
            )?);
            exempt_from_sanitizers(module, holder);
            model.0.entry(at.enclosing_function()).or_default().push(Operation {
                narrow,
                location,
                holder,
                values,
            });
        }
        Ok(model)
    }

    /// Takes the holders away, once variables are in registers.
    pub(super) fn release(&mut self) {
        for operation in self.0.values_mut().flatten() {
            operation.values = operation.holder.arguments();
            operation.holder.erase();
        }
    }

    /// Adds the guards of `function`, which `sites` has entered. That comes after all its other marks.
    pub(super) fn mark(
        &mut self,
        sites: &mut Sites<'_, 'c>,
        function: FunctionValue<'c>,
        mut ranges: Option<Ranges<'_, 'c>>,
    ) -> Result<()> {
        let mut guards = Vec::new();
        for operation in self.0.remove(&function).unwrap_or_default() {
            let (op, is_left) = (operation.narrow.op, operation.values[0].opcode().is_some());
            if is_left && op.left.is_float() {
                guards.push((operation, op.kinds(), None));
            } else if is_left && !operation.is_counter() {
                let wide = operation.as_wide_guard(sites);
                let kinds = ranges.as_mut().map_or(wide.kinds, |ranges| reduce::possible(&wide, ranges));
                let idiom = idioms::of(&Probe { operands: operation.values[1..].to_vec(), ..wide });
                guards.push((operation, kinds, idiom));
            }
        }
        let (mut shadows, mut results) = (FxHashMap::default(), Vec::new());
        for (operation, kinds, idiom) in guards {
            let (result, op) = (operation.values[0], operation.narrow.op);
            let after = after_steps_of(result);
            after.insert_before(&sites.builder);
            let (operands, shadow) = operation.shadow(sites, &shadows)?;
            shadows.insert(result, shadow);
            if kinds.is_empty() {
                continue;
            }
            let probe = Probe {
                location: operation.location,
                idiom,
                is_cast: op.result.class == brink_protocol::Class::Either,
                ..Probe::new(op, &operands, after)
            };
            let guard = sites.add_guard(probe, kinds)?;
            let site = sites.table.sites.last_mut().expect("it was just added");
            (site.is_model, site.discriminator) =
                (true, site.discriminator.wrapping_add(MODEL_DISCRIMINATOR));
            steps::add(
                sites,
                op,
                guard,
                [operands[0], operands[operands.len() - 1], Node::of(shadow)],
                after,
            )?;
            results.push((result, shadow, after));
        }
        results.into_iter().try_for_each(|(result, shadow, after)| pass_label(sites, result, shadow, after))
    }
}

/// The instruction after `result`, and after the markers that give it a label in the twin.
fn after_steps_of(result: Node<'_>) -> Node<'_> {
    let is_step = |at: &Node| at.callee_name().is_some_and(|name| name.starts_with(STEP_MARKER));
    std::iter::successors(result.next(), |at| at.next())
        .find(|at| !is_step(at))
        .expect("a block has a terminator")
}

/// Has the uses of `result` from `after` on take `result | (shadow & 0)`. The twin thus follows the real value as the wrong
/// one, and the optimiser removes it from the fast program.
fn pass_label<'c>(
    sites: &Sites<'_, 'c>,
    result: Node<'c>,
    shadow: IntValue<'c>,
    after: Node<'c>,
) -> Result<()> {
    let (builder, word) = (&sites.builder, result.int().get_type());
    after.insert_before(builder);
    let nothing = builder.build_and(builder.build_int_z_extend(shadow, word, "")?, word.const_zero(), "")?;
    let labelled = Node::of(builder.build_or(result.int(), nothing, "")?);
    let earlier = Vec::from_iter(
        std::iter::successors(Some(labelled), |at| at.previous()).take_while(|&at| at != result),
    );
    for user in
        Vec::from_iter(result.users().filter(|user| labelled.opcode().is_some() && !earlier.contains(user)))
    {
        user.replace_operand(result, labelled);
    }
    Ok(())
}

impl<'c> Operation<'c> {
    /// Whether it steps a variable by one. A 32-bit program runs out of memory before such a count wraps.
    fn is_counter(&self) -> bool {
        let [result, left, right] = self.values[..] else { return false };
        let is_stored_back = |user: Node| {
            user.has(Opcode::LLVMStore) && left.has(Opcode::LLVMLoad) && user.operand(1) == left.operand(0)
        };
        let is_one = right.constant().is_some_and(|step| step == 1 || step == u128::from(u64::MAX));
        is_one
            && self.narrow.op.action == Action::Add
            && result.users().any(|user| user == left || is_stored_back(user))
    }

    /// Its guard on the 64-bit operands, which the ranges are known for.
    fn as_wide_guard(&self, sites: &Sites<'_, 'c>) -> Probe<'c> {
        let Narrow { op, constants } = self.narrow;
        let kinds = match op.action {
            // An unsigned difference wraps at any width.
            Action::Sub if !op.left.is_signed() => Kinds::NONE,
            // A divisor is zero at any width, unless it has been narrowed.
            Action::Div | Action::Rem => Kinds::of(Kind::DivisionOverflow),
            _ => op.kinds(),
        };
        let wide = |ty: Type| Type { bits: 64, ..ty };
        let operand = |(&value, (own, ty)): (&Node<'c>, (Option<u128>, Type))| {
            let extended = |raw: u128| if ty.is_signed() { raw as i32 as u128 } else { raw };
            own.map_or(value, |raw| Node::of(constant(sites.module.get_context(), 64, extended(raw))))
        };
        let operands = Vec::from_iter(
            self.values[1..].iter().zip(constants.into_iter().zip([op.left, op.right])).map(operand),
        );
        // A shift's amount and a dividend are judged by the width of the left operand.
        let is_judged_by_left = matches!(op.action, Action::Shl | Action::Shr | Action::Div | Action::Rem);
        let left = if is_judged_by_left { op.left } else { wide(op.left) };
        let op = Op { left, right: wide(op.right), ..op };
        Probe { kinds, result: Some(self.values[0]), ..Probe::new(op, &operands, self.values[0]) }
    }

    /// Builds its operands and its result as they are on i386. `shadows` has the results of earlier operations.
    fn shadow(
        &self,
        sites: &Sites<'_, 'c>,
        shadows: &FxHashMap<Node<'c>, IntValue<'c>>,
    ) -> Result<(Vec<Node<'c>>, IntValue<'c>)> {
        let (builder, half, Narrow { op, constants }) =
            (&sites.builder, sites.module.get_context().i32_type(), self.narrow);
        let low_half = || builder.build_int_truncate(self.values[0].int(), half, "");
        if op.action == Action::Convert {
            return Ok((vec![self.values[1]], low_half()?));
        }
        let operand = |side: usize| -> Result<IntValue<'c>> {
            let value = self.values[1 + side];
            if let Some(known) =
                constants[side].map(|raw| sites.number(raw as u32)).or(shadows.get(&value).copied())
            {
                return Ok(known);
            }
            let low = builder.build_int_truncate_or_bit_cast(value.int(), half, "")?;
            if op.action != Action::Mul && !value.has(Opcode::LLVMSExt) || value.int_bits() != Some(64) {
                return Ok(low);
            }
            // A value that 32 bits cannot hold, such as a negative size, is an error under both models or an earlier one.
            let back =
                builder.build_int_cast_sign_flag(low, value.int().get_type(), op.left.is_signed(), "")?;
            let fits = builder.build_int_compare(IntPredicate::EQ, back, value.int(), "")?;
            Ok(builder.build_select(fits, low, half.const_zero(), "")?.into_int_value())
        };
        let (left, right) = (operand(0)?, operand(1)?);
        let amount = || builder.build_and(right, sites.number(31), "");
        let result = match op.action {
            Action::Add => builder.build_int_add(left, right, "")?,
            Action::Sub => builder.build_int_sub(left, right, "")?,
            Action::Mul => builder.build_int_mul(left, right, "")?,
            Action::Div | Action::Rem => low_half()?,
            Action::Shl => builder.build_left_shift(left, amount()?, "")?,
            _ => builder.build_right_shift(left, amount()?, op.left.is_signed(), "")?,
        };
        Ok((vec![Node::of(left), Node::of(right)], result))
    }
}
