//! Infrastructure as code in CUE, on OpenTofu and Terraform providers, with one record and one
//! lock per resource.
//!
//! The command line is the interface: this library exports only [`run`].
//! `docs/architecture.md` maps the code.

mod adopt;
mod apply;
mod cli;
mod collect;
mod encryption;
mod escape;
mod files;
mod frontend;
mod graph;
mod install;
mod order;
mod plan;
mod policy;
mod redaction;
mod runtime;
mod serve;
mod settings;
#[cfg(test)]
mod simulation;
mod state;
mod stopwatch;
mod suggestion;
#[cfg(test)]
mod testing;
mod time;
mod workspace;
mod world;

pub use cli::run;
