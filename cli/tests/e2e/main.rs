//! The whole product, through its commands, with the real clang, DFSan and targets.

mod campaigns;
mod compiler;
mod errors;
mod float_guards;
mod functions;
mod integer_guards;
mod manual;
mod processes;
mod puzzles;
mod reports;
mod sandbox;
mod slurm;
mod taint;
mod watching;
