//! Infrastructure as code in CUE, on OpenTofu and Terraform providers, with one record and one
//! lock per resource.
//!
//! The command line is the interface: this library exports only [`run`].
//! `docs/architecture.md` maps the code.

mod adopt;
mod apply;
mod cli;
mod encryption;
mod events;
mod files;
mod install;
mod order;
mod plan;
mod redaction;
mod runtime;
#[cfg(test)]
mod simulation;
mod spec;
mod state;
mod suggestion;
mod time;
mod world;

pub use cli::run;
