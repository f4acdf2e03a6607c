//! Many campaigns at once.

pub mod functions;
