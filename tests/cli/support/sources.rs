//! The files of this repository, for tests of how it is laid out.

use std::fs;
use std::path::{Path, PathBuf};

/// Every Rust file in `directory` and in the folders below it.
pub fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(rust_files(&path));
        } else if path.extension() == Some("rs".as_ref()) {
            found.push(path);
        }
    }
    found
}
