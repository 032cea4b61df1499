#![expect(
    clippy::disallowed_macros,
    clippy::disallowed_methods,
    reason = "tests may use the real clock, environment and output"
)]

mod apply;
mod cache;
mod conform;
mod install;
mod messages;
mod plan;
mod process;
mod real;
mod registry;
mod support;
mod values;
mod versions;
