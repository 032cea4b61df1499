//! The generated files in a root's module.

use std::path::Path;

use pravo_providers::Source;

use super::{Requirements, Setup, SetupError, Toolchain};
use crate::files::write_if_changed;
use crate::spec::generated::{PRAVO_PACKAGE, PRAVO_PACKAGE_FILE, package_file, provider_package};

const MODULE_FILE: &str = "cue.mod/module.cue";

/// The version of the language that the evaluator follows.
const LANGUAGE_VERSION: &str = "v0.16.0";

pub(super) struct Package {
    pub source: Source,
    pub version: String,
    pub text: String,
}

pub struct Generated {
    /// The module file, if it had to be made.
    pub created: Option<&'static str>,
    pub providers: Vec<(Source, String)>,
}

/// Writes the packages of the installed providers. Uses no network, and leaves the lock file alone.
pub async fn generate(setup: &Setup, requirements: Requirements) -> Result<Generated, SetupError> {
    let toolchain = Toolchain::new(setup.clone(), requirements)?;
    let mut packages = Vec::new();
    for source in toolchain.sources() {
        let version = toolchain.version(source)?;
        let schema = toolchain.schema(source).await?.load_all()?;
        packages.push(Package {
            source: source.clone(),
            text: provider_package(source, &version, &schema),
            version,
        });
    }
    write(&setup.root, packages)
}

pub(super) fn write(root: &Path, packages: Vec<Package>) -> Result<Generated, SetupError> {
    let module = pravo_cue::module_root(root).unwrap_or_else(|| root.to_owned());
    let created = (!module.join(MODULE_FILE).exists()).then_some(MODULE_FILE);
    if let Some(file) = created {
        write_if_changed(&module.join(file), &module_file(&module))?;
    }
    write_if_changed(&module.join(PRAVO_PACKAGE_FILE), PRAVO_PACKAGE)?;
    let mut providers = Vec::new();
    for package in packages {
        write_if_changed(&module.join(package_file(&package.source)), &package.text)?;
        providers.push((package.source, package.version));
    }
    Ok(Generated { created, providers })
}

fn module_file(module: &Path) -> String {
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
