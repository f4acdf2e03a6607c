//! The whole product, through its commands, with the real clang, DFSan and targets.

mod campaigns;
mod compiler;
mod errors;
mod feeds;
mod float_guards;
mod functions;
mod integer_guards;
mod juliet;
mod manual;
mod processes;
mod puzzles;
mod reports;
mod sandbox;
mod suppressions;
mod pages;
mod minimizing;
mod differences;
mod slurm;
mod taint;
mod watching;
