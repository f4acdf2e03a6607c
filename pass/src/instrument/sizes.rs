//! Guards on the sizes of allocations and copies that come from signed values.

use brink_protocol::table::{ParameterId, SIGNED};
use brink_protocol::{Action, Op, Type};
use inkwell::values::FunctionValue;
use rustc_hash::FxHashSet;

use super::casts::Signs;
use super::libc::usual_name;
use super::sites::Probe;
use crate::ir::{self, Linkage, Node, Opcode};

/// The most values that are looked at to tell the sign of one size.
const REACH: usize = 64;

/// Library functions whose 64-bit results are signed.
const SIGNED_RESULTS: &[&str] = &[
    "atol", "atoll", "strtol", "strtoll", "ftell", "ftello", "lseek", "read", "pread", "recv", "recvfrom",
    "readlink", "getline", "getdelim", "sysconf",
];

/// Library functions that take sizes, and which of their arguments those are.
const SIZED: &[(&[&str], &[usize])] = &[
    (&["malloc", "valloc", "pvalloc", "new"], &[0]),
    (&["explicit_bzero"], &[1]),
    (&["mremap", "sendto", "strlcat"], &[2]),
    (&["calloc"], &[0, 1]),
    (&["realloc", "aligned_alloc", "memalign", "bzero", "strndup", "snprintf", "vsnprintf", "mmap"], &[1]),
    (&["reallocarray", "fread", "fwrite"], &[1, 2]),
    (&["memcpy", "memmove", "mempcpy", "memset", "bcopy", "strncpy", "stpncpy", "strncat", "strlcpy"], &[2]),
    (&["wmemcpy", "wmemmove", "wmemset", "wcsncpy", "wcsncat", "posix_memalign"], &[2]),
    (&["read", "pread", "recv", "recvfrom", "write", "pwrite", "send"], &[2]),
];

/// The sizes of the block that `call` allocates, which multiply. A program's own allocator tells with `alloc_size`.
pub(super) fn allocated_by(call: Node<'_>) -> Vec<Node<'_>> {
    let packed = call
        .callee()
        .and_then(|callee| call.function_attribute("allocsize").or(callee.function_attribute("allocsize")));
    // The second of the two positions may be absent.
    let positions = packed.into_iter().flat_map(|packed| [(packed >> 32) as usize, packed as u32 as usize]);
    positions.filter_map(|index| call.arguments().get(index).copied()).collect()
}

/// A short name for what `at` calls, and the sizes that it takes.
pub(super) fn taken_by(at: Node<'_>) -> Option<(&str, Vec<Node<'_>>)> {
    if at.has(Opcode::LLVMAlloca) {
        return Some(("alloca", vec![at.operand(0)]));
    }
    let (usual, arguments) = (usual_name(at), at.arguments());
    let listed = usual.and_then(|name| SIZED.iter().find(|(names, _)| names.contains(&name)));
    let sizes = listed
        .map(|(_, positions)| positions.iter().filter_map(|&index| arguments.get(index).copied()).collect());
    Some((usual.or(at.callee_name())?, sizes.unwrap_or_else(|| allocated_by(at))))
}

fn parameter_id(function: Node<'_>, position: usize) -> ParameterId {
    twox_hash::XxHash64::oneshot(position as u64, function.name().as_bytes()).max(SIGNED + 1)
}

/// Whether an instruction takes the 64-bit `value` as signed.
fn is_used_as_signed(value: Node<'_>) -> bool {
    value.users().take(REACH).filter(|user| !user.is_check_code()).any(|user| {
        matches!(user.opcode(), Some(Opcode::LLVMSDiv | Opcode::LLVMSRem | Opcode::LLVMSIToFP))
            || user.comparison().is_some_and(|comparison| comparison.signed == Some(true))
    })
}

/// Tells which sizes come from signed values. A cast between types of one width leaves no trace, so other uses must tell.
pub(super) struct Sizes<'s, 'c> {
    signs: &'s Signs<'c>,
    /// The variables and members of structures from which some signed value is loaded.
    signed_places: FxHashSet<(usize, u128)>,
}

impl<'s, 'c> Sizes<'s, 'c> {
    pub(super) fn of(functions: impl Iterator<Item = FunctionValue<'c>>, signs: &'s Signs<'c>) -> Self {
        let is_signed = |at: &Node<'c>| {
            at.has(Opcode::LLVMLoad)
                && at.int_bits() == Some(64)
                && (signs.of(*at) == Some(true) || is_used_as_signed(*at))
        };
        let loads = functions.flat_map(ir::instructions).filter(is_signed);
        Sizes { signs, signed_places: loads.filter_map(|load| load.operand(0).variable_key()).collect() }
    }

    fn is_signed(&self, value: Node<'c>) -> bool {
        let is_from_signed_place =
            || value.operand(0).variable_key().is_some_and(|key| self.signed_places.contains(&key));
        self.signs.of(value) == Some(true)
            || value.int_bits() == Some(64)
                && (is_used_as_signed(value)
                    || value.stem().starts_with("sub.ptr.")
                    || value.has(Opcode::LLVMLoad) && is_from_signed_place()
                    || usual_name(value).is_some_and(|name| SIGNED_RESULTS.contains(&name)))
            // Clang's check of an implicit conversion tells only the sign of its result.
            || value.has(Opcode::LLVMSExt)
    }

    /// [`SIGNED`] alone if `size` is, or is computed from, a value of a signed type. Otherwise the parameters that it
    /// comes from, to which other modules may pass one.
    fn sources(&self, size: Node<'c>) -> Vec<ParameterId> {
        let (mut values, mut next, mut parameters) = (vec![size], 0, Vec::new());
        while let Some(&value) = values.get(next).filter(|_| next < REACH) {
            next += 1;
            if value.is_constant() {
                continue;
            } else if self.is_signed(value) {
                return vec![SIGNED];
            }
            let earlier = match (value.parameter_of(), value.opcode()) {
                (Some((function, position)), _) => {
                    let is_external = function.linkage() == Linkage::LLVMExternalLinkage;
                    parameters.extend(is_external.then(|| parameter_id(function, position)));
                    let calls = function.users().filter(|call| call.callee() == Some(function));
                    calls.filter_map(|call| call.arguments().get(position).copied()).collect()
                }
                (
                    _,
                    Some(
                        Opcode::LLVMAdd
                        | Opcode::LLVMSub
                        | Opcode::LLVMMul
                        | Opcode::LLVMPHI
                        | Opcode::LLVMSelect,
                    ),
                ) => value.operands().take(4).collect(),
                // `new T[n]` multiplies through an overflow intrinsic.
                (_, Some(Opcode::LLVMExtractValue))
                    if value.operand(0).callee_name().is_some_and(|name| name.starts_with("llvm.")) =>
                {
                    value.operand(0).arguments()
                }
                _ => Vec::new(),
            };
            for value in earlier.into_iter().filter(|value| !value.is_constant()).take(REACH) {
                values.extend((!values.contains(&value)).then_some(value));
            }
        }
        parameters
    }

    /// The guards for the sizes that `at` takes.
    pub(super) fn guards(&self, at: Node<'c>) -> Vec<Probe<'c>> {
        let Some((callee, sizes)) = taken_by(at) else { return Vec::new() };
        let guard = |size: Node<'c>| {
            // An `int` that became `unsigned` on its way, as the length of a variable-length array does.
            let widened = Some(size).filter(|size| size.has(Opcode::LLVMZExt)).map(|size| size.operand(0));
            let size = widened.filter(|narrow| narrow.int_bits() == Some(32)).unwrap_or(size);
            let mut if_signed = Some(self.sources(size)).filter(|sources| !sources.is_empty())?;
            if_signed.retain(|&source| source != SIGNED);
            let op = Op::uniform(Action::Size, Type::int(true, size.int_bits()?));
            Some(Probe { callee: Some(callee.into()), if_signed, ..Probe::new(op, &[size], at) })
        };
        sizes.into_iter().filter_map(guard).collect()
    }

    /// What `at` passes to a function of another module, as [`ModuleTable::arguments`] has it.
    ///
    /// [`ModuleTable::arguments`]: brink_protocol::table::ModuleTable::arguments
    pub(super) fn arguments(&self, at: Node<'c>) -> Vec<[ParameterId; 2]> {
        let is_foreign = |callee: &Node| {
            at.is_real_call() && callee.function().is_some_and(|it| it.count_basic_blocks() == 0)
        };
        let Some(callee) = at.callee().filter(is_foreign) else { return Vec::new() };
        let sizes = at.arguments().into_iter().enumerate().filter(|(_, size)| size.int_bits() >= Some(32));
        let pairs = |(position, size)| {
            self.sources(size).into_iter().map(move |from| [from, parameter_id(callee, position)])
        };
        sizes.flat_map(pairs).collect()
    }
}
