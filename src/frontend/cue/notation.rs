//! Writing CUE text.

pub use pravo_cue::{label, quote};

use super::error::load_error;
pub use super::generated::{KEYWORDS, package_name};
use crate::graph::SpecError;

/// Lays out `text` as `cue fmt` would. If it does not parse, the error calls it `file_name`.
pub fn format(file_name: &str, text: &str) -> Result<String, SpecError> {
    pravo_cue::format(file_name, text).map_err(load_error)
}
