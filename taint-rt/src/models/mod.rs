//! Stand-ins for the C library's functions that read input or move labels.
//!
//! The pass sends the twin's calls here. Each model calls the real function with the program's own
//! arguments, and so is exactly as safe as the call that it replaces. Any other library function
//! needs no model: its result gets the labels of its arguments if they are all numbers, else none.

#![allow(unsafe_op_in_unsafe_fn, reason = "every function here has the one contract stated above")]

/// Exports each model under the names that it stands in for.
///
/// The symbols are weak, so that a program with its own function of such a name keeps it.
macro_rules! stand_in {
    ($($model:ident for $($name:ident),+;)*) => {$($(
        core::arch::global_asm!(
            ".pushsection .text",
            concat!(".weak __brink_model_", stringify!($name)),
            concat!(".type __brink_model_", stringify!($name), ",@function"),
            concat!("__brink_model_", stringify!($name), ": jmp {}"),
            ".popsection",
            sym $model,
        );
    )+)*};
}

mod descriptors;
mod numbers;
mod sorting;
mod stdio;
mod strings;
