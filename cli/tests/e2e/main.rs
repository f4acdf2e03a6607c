//! The whole product, through its commands, with the real clang, DFSan and targets.

mod ablations;
mod campaigns;
mod comparing;
mod compiler;
mod differences;
mod errors;
mod feeds;
mod float_guards;
mod functions;
mod installing;
mod integer_guards;
mod juliet;
mod manual;
mod minimizing;
mod neighbours;
mod pages;
mod processes;
mod puzzles;
mod reports;
mod resuming;
mod sandbox;
mod slurm;
mod suppressions;
mod taint;
mod verdicts;
mod watching;
