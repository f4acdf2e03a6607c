//! What a function, and those that it calls in its own file, do with their parameters.

use rustc_hash::FxHashSet;

use crate::ir::{Node, Opcode};

/// The parameter that `argument` becomes in the function that `call` calls, if that is defined in this file.
fn inner<'c>(call: Node<'c>, argument: Node<'c>) -> Option<Node<'c>> {
    let callee = call.callee()?.function().filter(|callee| callee.count_basic_blocks() > 0)?;
    callee.get_nth_param(call.arguments().iter().position(|&it| it == argument)? as u32).map(Node::of)
}

/// The argument of `call` that must be a stream, a folder, a mapping or a block of the heap.
fn handle_of(call: Node<'_>) -> Option<Node<'_>> {
    let name = call.callee_name()?;
    let position = match name.trim_end_matches("_unlocked").trim_end_matches("64") {
        "free" | "realloc" | "reallocarray" | "munmap" | "readdir" | "closedir" | "fclose" | "pclose"
        | "fflush" | "fseek" | "fseeko" | "ftell" | "ftello" | "rewind" | "feof" | "ferror" | "clearerr"
        | "fileno" | "fgetc" | "getc" | "fprintf" | "vfprintf" | "fscanf" | "__isoc99_fscanf" | "setvbuf" => {
            0
        }
        "fputc" | "putc" | "fputs" | "ungetc" => 1,
        "fgets" | "getline" => 2,
        "fread" | "fwrite" => 3,
        _ if name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv") => 0,
        _ => return None,
    };
    call.arguments().get(position).copied()
}

/// What is done with a pointer.
#[derive(Default)]
pub(super) struct Usage {
    /// How many bytes the constant indices reach.
    pub(super) extent: u64,
    /// Some index is not constant.
    pub(super) varies: bool,
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// Some place is loaded from and never stored to.
    pub(super) reads_first: bool,
    /// The pointer is passed to a function that is defined elsewhere, or stored.
    pub(super) escapes: bool,
    /// The pointer is passed to the system as something that only the system makes.
    pub(super) is_handle: bool,
}

impl Usage {
    pub(super) fn of(pointer: Node<'_>) -> Usage {
        let (mut usage, mut open, mut seen) = (Usage::default(), vec![(pointer, 0)], FxHashSet::default());
        let (mut loaded, mut stored) = (Vec::new(), Vec::new());
        while let Some((address, offset)) = open.pop() {
            for user in address.users().filter(|&user| !user.is_check_code() && seen.insert((user, address)))
            {
                let copied = user
                    .callee_name()
                    .filter(|name| name.starts_with("llvm.mem"))
                    .map(|_| user.operand(2).constant());
                let (places, len) = match user.opcode() {
                    Some(Opcode::LLVMLoad) => (&mut loaded, Some(user.store_size(user))),
                    Some(Opcode::LLVMStore) if user.operand(1) == address => {
                        (&mut stored, Some(user.operand(0).store_size(user)))
                    }
                    _ if let Some(len) = copied => (
                        if user.operand(0) == address { &mut stored } else { &mut loaded },
                        len.map(|len| len as u64),
                    ),
                    Some(Opcode::LLVMGetElementPtr | Opcode::LLVMPHI | Opcode::LLVMSelect) => {
                        let further =
                            user.has(Opcode::LLVMGetElementPtr).then(|| user.constant_offset()).flatten();
                        usage.varies |= further.is_none();
                        open.push((user, offset + further.unwrap_or(0)));
                        continue;
                    }
                    _ => {
                        let inner = inner(user, address);
                        usage.is_handle |= handle_of(user) == Some(address);
                        usage.escapes |=
                            inner.is_none() && (user.is_real_call() || user.has(Opcode::LLVMStore));
                        open.extend(inner.map(|inner| (inner, offset)));
                        continue;
                    }
                };
                places.push(offset);
                (usage.extent, usage.varies) =
                    (usage.extent.max(offset + len.unwrap_or(0)), usage.varies || len.is_none());
            }
        }
        (usage.reads, usage.writes) = (!loaded.is_empty(), !stored.is_empty());
        usage.reads_first = !usage.escapes && loaded.iter().any(|offset| !stored.contains(offset));
        usage
    }
}

/// Whether the integer `parameter` may tell how far the function goes in an array: it is part of an index, bounds or
/// starts a loop's counter, or goes to another file beside a pointer.
pub(super) fn counts(parameter: Node<'_>) -> bool {
    let is_counter = |value: Node| {
        let earlier = std::iter::successors(Some(value), |at| {
            at.opcode().filter(|&it| it != Opcode::LLVMLoad).and(at.operands().next())
        });
        earlier.take(4).any(|at| at.has(Opcode::LLVMPHI))
    };
    let (mut open, mut seen) = (vec![parameter], FxHashSet::default());
    while let Some(value) = open.pop() {
        for user in value.users().filter(|&user| seen.insert((user, value))) {
            match user.opcode() {
                Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAlloca) => return true,
                Some(Opcode::LLVMICmp) if user.operands().any(is_counter) => return true,
                Some(Opcode::LLVMICmp) => {}
                _ if user.callee_name().is_some_and(|name| name.starts_with("brink.")) => {}
                _ if let Some(inner) = inner(user, value) => open.push(inner),
                _ if user.is_call()
                    && user.arguments().iter().any(|it| it.is_pointer() && !it.is_constant()) =>
                {
                    return true;
                }
                _ => open.extend(user.int_bits().map(|_| user)),
            }
        }
    }
    false
}
