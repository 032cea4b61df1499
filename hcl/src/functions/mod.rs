//! The built-in functions, in one file or folder for each family. `try` and `can` take
//! expressions, so they are part of the evaluator.
//!
//! Each function does what OpenTofu's does, also where that looks like an accident: modules branch
//! on what fails, and `count` depends on what stays known.

mod conversion;
mod crypto;
mod csv;
mod encoding;
mod files;
mod format;
mod gzip;
mod host;
mod json;
mod lists;
mod maps;
mod network;
mod numbers;
mod regexp;
mod search;
mod sets;
mod strings;
mod support;
mod templates;
mod time;
mod yaml;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use files::path::clean as clean_path;
pub use host::{FileKind, Host, NoHost};

use crate::Function;

static FUNCTIONS: LazyLock<FxHashMap<&'static str, Function>> = LazyLock::new(|| {
    let families = [
        conversion::functions(),
        crypto::functions(),
        csv::functions(),
        encoding::functions(),
        files::functions(),
        format::functions(),
        json::functions(),
        lists::functions(),
        maps::functions(),
        network::functions(),
        numbers::functions(),
        regexp::functions(),
        search::functions(),
        sets::functions(),
        strings::functions(),
        templates::functions(),
        time::functions(),
        yaml::functions(),
    ];
    let functions = families.into_iter().flatten();
    functions
        .map(|function| (function.name(), function))
        .collect()
});

/// The function with a name, which is given without `core::`.
pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.get(name)
}

/// Every function, in no particular order.
pub fn all() -> impl Iterator<Item = &'static Function> {
    FUNCTIONS.values()
}
