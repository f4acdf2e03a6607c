//! A module's [descriptor](brink_protocol::symbols::Module), and its calls into the runtime.

use anyhow::Result;
use brink_protocol::coverage::CONTEXT_BYTES;
use brink_protocol::guard::gate::Gate;
use brink_protocol::symbols;
use brink_protocol::table::ModuleTable;
use inkwell::AddressSpace;
use inkwell::builder::Builder;
use inkwell::module::{Linkage, Module};
use inkwell::types::BasicMetadataTypeEnum;
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, GlobalValue, IntValue, PointerValue,
};

use super::{constructors, define, exempt_from_sanitizers, int_type};
use crate::ir::{self, Node};

/// The pointers at the start of a descriptor.
#[derive(Clone, Copy)]
pub(super) enum Array {
    Modes,
    Counters,
    Contexts,
    Gates,
}

pub(super) struct Descriptor<'m, 'c> {
    module: &'m Module<'c>,
    global: PointerValue<'c>,
}

impl<'m, 'c> Descriptor<'m, 'c> {
    /// Adds the descriptor of `table`, and a constructor that hands it to the runtime's function `register`.
    pub(super) fn add(module: &'m Module<'c>, table: &ModuleTable, register: &str) -> Result<Self> {
        let context = module.get_context();
        let private = |name: &str, value: BasicValueEnum<'c>| -> GlobalValue<'c> {
            let global = module.add_global(value.get_type(), None, name);
            global.set_initializer(&value);
            global.set_linkage(Linkage::Internal);
            global
        };
        let zeros =
            |name, len: usize| private(name, context.i8_type().array_type(len as u32).const_zero().into());
        let ops: Vec<u8> = table.sites.iter().flat_map(|site| site.op.to_bytes()).collect();
        let ops = private("brink.ops", context.const_string(&ops, false).into());
        ops.set_constant(true);
        let modes = zeros("brink.modes", table.sites.len());
        // Without a fuzzer nothing reads the counters or the contexts, so they share their storage.
        let counters = zeros("brink.counters", CONTEXT_BYTES.max(table.edges as usize));
        let Gate { bias, span } = Gate::CLOSED;
        let gates = table.sites.iter().flat_map(|_| [bias, span].map(u64::to_le_bytes));
        let gates =
            private("brink.gates", context.const_string(Vec::from_iter(gates).as_flattened(), false).into());
        gates.set_alignment(8);
        let mut members: Vec<_> =
            [modes, counters, counters, gates, ops].map(|array| array.as_basic_value_enum()).into();
        members.push(context.i64_type().const_int(table.hash, false).into());
        members.push(context.i32_type().const_int(symbols::Module::UNPLACED.into(), false).into());
        members.push(context.i32_type().const_int(table.edges.into(), false).into());
        let global = private("brink.module", context.const_struct(&members, false).into());
        global.set_alignment(8);

        let descriptor = Descriptor { module, global: global.as_pointer_value() };
        let constructor =
            module.add_function("brink.register", context.void_type().fn_type(&[], false), None);
        descriptor.finish_with_call(&define(constructor), register, &[])?;
        // The earliest priority, so that the program's own constructors already report to the fuzzer.
        constructors::add(module, ".init_array.00001", Node::of(constructor));
        Ok(descriptor)
    }

    /// Ends a function with a [`call`](Self::call).
    pub(super) fn finish_with_call(
        &self,
        builder: &Builder<'c>,
        name: &str,
        arguments: &[BasicValueEnum<'c>],
    ) -> Result<()> {
        self.call(builder, name, arguments)?;
        builder.build_return(None)?;
        Ok(())
    }

    /// Calls the runtime's `name` with the descriptor and `arguments`, if it is linked in.
    pub(super) fn call(
        &self,
        builder: &Builder<'c>,
        name: &str,
        arguments: &[BasicValueEnum<'c>],
    ) -> Result<()> {
        let context = self.module.get_context();
        let arguments: Vec<_> = [self.global.into()].iter().chain(arguments).copied().collect();
        let types: Vec<BasicMetadataTypeEnum> =
            arguments.iter().map(|argument| argument.get_type().into()).collect();
        let hook = self.module.get_function(name).unwrap_or_else(|| {
            self.module.add_function(
                name,
                context.void_type().fn_type(&types, false),
                Some(Linkage::ExternalWeak),
            )
        });
        let function =
            builder.get_insert_block().and_then(|block| block.get_parent()).expect("the builder is placed");
        super::add_attribute(function, "nounwind", 0);
        let [linked, done] = [(); 2].map(|()| context.append_basic_block(function, ""));
        let is_linked = builder.build_is_not_null(hook.as_global_value().as_pointer_value(), "")?;
        builder.build_conditional_branch(is_linked, linked, done)?;
        builder.position_at_end(linked);
        builder.build_call(
            hook,
            &arguments.into_iter().map(BasicMetadataValueEnum::from).collect::<Vec<_>>(),
            "",
        )?;
        builder.build_unconditional_branch(done)?;
        builder.position_at_end(done);
        Ok(())
    }

    /// The address of the byte at `index` in one of the module's arrays.
    pub(super) fn element(
        &self,
        builder: &Builder<'c>,
        array: Array,
        index: IntValue<'c>,
    ) -> Result<PointerValue<'c>> {
        let context = self.module.get_context();
        let member = ir::offset(builder, self.global, context.i64_type().const_int(8 * array as u64, false))?;
        let start = builder.build_load(context.ptr_type(AddressSpace::default()), member, "")?;
        Node::of(start).set_metadata("invariant.load", context.metadata_node(&[]));
        exempt_from_sanitizers(self.module, Node::of(start));
        Ok(ir::offset(
            builder,
            start.into_pointer_value(),
            builder.build_int_z_extend(index, context.i64_type(), "")?,
        )?)
    }
}

/// The bits of a number or pointer, as an integer of its own width.
pub(crate) fn bits_of<'c>(
    builder: &Builder<'c>,
    module: &Module<'c>,
    value: BasicValueEnum<'c>,
) -> Result<IntValue<'c>> {
    let context = module.get_context();
    Ok(match (value, Node::of(value).float_bits()) {
        (BasicValueEnum::PointerValue(pointer), _) => {
            builder.build_ptr_to_int(pointer, context.i64_type(), "")?
        }
        (_, Some(bits)) => builder.build_bit_cast(value, int_type(context, bits), "")?.into_int_value(),
        _ => value.into_int_value(),
    })
}

/// Stores `values` on the stack as [`Operands`](brink_protocol::Operands), and gives their address.
pub(super) fn store_operands<'c>(
    builder: &Builder<'c>,
    module: &Module<'c>,
    values: &[BasicValueEnum<'c>],
) -> Result<BasicValueEnum<'c>> {
    let wide = module.get_context().i128_type();
    let operands = builder.build_alloca(wide.array_type(3), "")?;
    for index in 0..3 {
        let bits =
            values.get(index).map_or(Ok(wide.const_zero()), |&value| bits_of(builder, module, value))?;
        let place = ir::offset(
            builder,
            operands,
            module.get_context().i64_type().const_int(16 * index as u64, false),
        )?;
        builder.build_store(place, builder.build_int_z_extend_or_bit_cast(bits, wide, "")?)?;
    }
    Ok(operands.into())
}
