//! The environment variables, which no other part of the program reads for itself.

use std::ffi::OsString;

use crate::frontend::ProcessEnvironment;

/// An empty variable counts as unset.
#[expect(
    clippy::disallowed_methods,
    reason = "the command line reads its variables here"
)]
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// All the variables, for an HCL root, which decides for itself which it reads.
#[expect(
    clippy::disallowed_methods,
    reason = "the command line reads its variables here"
)]
pub fn variables() -> ProcessEnvironment {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    (std::env::vars_os().map(|(name, value)| (text(name), text(value)))).collect()
}
