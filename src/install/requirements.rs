//! Which providers a root asks for, and in which version or from which path.

use std::collections::BTreeMap;
use std::path::Path;

use pravo_cue::LoadOptions;
use pravo_providers::{Constraints, Source, Version};

use crate::spec::generated::{PRAVO_IMPORT, source_of_import};
use crate::spec::{Graph, SpecError};

#[derive(Default)]
pub struct Requirements {
    pub(super) providers: BTreeMap<Source, Requirement>,
    /// Whether a scan met the package `pravo.dev/pravo`.
    pub imports_pravo: bool,
}

#[derive(Clone, Default)]
pub(super) struct Requirement {
    pub version: Option<String>,
    pub path: Option<String>,
}

impl Requirements {
    /// From the imports and the literal meta fields, for a root that may not load yet.
    pub fn scan(root: &Path, options: &LoadOptions) -> Result<Self, SpecError> {
        let scan = pravo_cue::scan(root, options).map_err(|errors| SpecError::load(&errors))?;
        let sources = scan
            .imports
            .iter()
            .filter_map(|import| source_of_import(&import.path));
        let mut found: BTreeMap<_, _> = sources.map(|s| (s, Requirement::default())).collect();
        for used in scan.uses.iter().filter(|used| used.selector == "#Provider") {
            let Some(source) = source_of_import(&used.import) else {
                continue;
            };
            let invalid =
                |problem| SpecError::invalid(source.short(), problem, Some(&used.position));
            let requirement = found.entry(source.clone()).or_default();
            for (name, text) in &used.literals {
                let slot = match name.as_str() {
                    "$version" => match text.parse::<Constraints>() {
                        Ok(_) => &mut requirement.version,
                        Err(error) => return Err(invalid(format!("$version: {error}"))),
                    },
                    "$path" => &mut requirement.path,
                    _ => continue,
                };
                if let Some(other) = slot.replace(text.clone()).filter(|other| other != text) {
                    let problem = format!("{name} is both {other:?} and {text:?}");
                    return Err(invalid(problem + "; a root runs one version of a provider"));
                }
            }
        }
        Ok(Self {
            providers: found,
            imports_pravo: scan
                .imports
                .iter()
                .any(|import| import.path == PRAVO_IMPORT),
        })
    }

    /// From the provider structs of a root that has been evaluated.
    pub fn of(graph: &Graph) -> Self {
        let mut found = BTreeMap::<Source, Requirement>::new();
        for instance in graph.instances() {
            let requirement = found.entry(instance.source.clone()).or_default();
            requirement.version = requirement.version.take().or(instance.version.clone());
            requirement.path = requirement.path.take().or(instance.path.clone());
        }
        Self {
            providers: found,
            imports_pravo: false,
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.providers.keys()
    }
}

impl Requirement {
    /// Whether a version that is locked already may stay.
    pub fn allows(&self, version: &Version) -> bool {
        self.version.is_none() || self.constraints().allows(version)
    }

    /// Both ways of making a requirement have checked that the text parses.
    pub fn constraints(&self) -> Constraints {
        let parsed = self.version.as_deref().and_then(|text| text.parse().ok());
        parsed.unwrap_or_default()
    }
}
