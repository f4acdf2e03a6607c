//! Many campaigns at once.

pub mod compare;
pub mod functions;
pub mod shards;
pub mod slurm;
