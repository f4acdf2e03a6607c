//! Many campaigns at once.

pub mod functions;
pub mod slurm;
