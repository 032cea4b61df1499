//! Writing the generated files into a root's CUE module.

use std::path::{Path, PathBuf};

use pravo_providers::Source;

use super::generated::{PRAVO_PACKAGE, PRAVO_PACKAGE_FILE, package_file, provider_package};
use crate::files::{FileError, write_if_changed};
use crate::install::InstalledProvider;

pub(super) const MODULE_FILE: &str = "cue.mod/module.cue";

/// The version of the language that the evaluator follows.
const LANGUAGE_VERSION: &str = "v0.16.0";

/// What was generated.
pub struct Generated {
    /// The name of the module file, if there was none and it had to be created.
    pub created: Option<&'static str>,
    /// Each provider whose package is now up to date, with its version.
    pub providers: Vec<(Source, String)>,
}

/// The directory of the CUE module that holds `root`. A root outside any module becomes one itself.
pub(super) fn module_directory(root: &Path) -> PathBuf {
    pravo_cue::module_root(root).unwrap_or_else(|| root.to_owned())
}

/// Writes `pravo.dev/pravo` and each provider's package, and the module file if it is missing.
pub(super) fn write(
    root: &Path,
    installed: Vec<InstalledProvider>,
) -> Result<Generated, FileError> {
    let module = module_directory(root);
    let created = (!module.join(MODULE_FILE).exists()).then_some(MODULE_FILE);
    if let Some(file) = created {
        write_if_changed(&module.join(file), &module_file(&module))?;
    }
    write_if_changed(&module.join(PRAVO_PACKAGE_FILE), PRAVO_PACKAGE)?;
    let mut providers = Vec::new();
    for provider in installed {
        let text = provider_package(&provider.source, &provider.version, &provider.schema);
        write_if_changed(&module.join(package_file(&provider.source)), &text)?;
        providers.push((provider.source, provider.version));
    }
    Ok(Generated { created, providers })
}

/// The text of a new module file. The module is named after its directory.
pub(super) fn module_file(module: &Path) -> String {
    let directory = module
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let words = directory.split(|c: char| !c.is_ascii_alphanumeric());
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let name = if name.is_empty() { "root" } else { &name };
    format!("module: \"pravo.local/{name}\"\nlanguage: {{\n\tversion: \"{LANGUAGE_VERSION}\"\n}}\n")
}
