//! Random changes to inputs, for what taint cannot see.

pub(crate) mod bytes;
pub(crate) mod numeric;
mod settings;
mod tokens;
