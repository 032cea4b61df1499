//! Which providers a root requires, and in which version or from which path.

use std::collections::BTreeMap;

use pravo_providers::{Constraints, Source, Version};

use crate::graph::Graph;

/// The providers that a root requires.
#[derive(Default)]
pub struct Requirements {
    pub(super) providers: BTreeMap<Source, Requirement>,
}

/// What a root says about one provider.
#[derive(Clone, Default)]
pub struct Requirement {
    /// The constraints as they were written. The front end must have checked that they parse.
    pub version: Option<String>,
    /// A binary or a directory to run in place of an installed version, relative to the root.
    pub path: Option<String>,
}

impl Requirements {
    /// The requirements of the providers in a root that has been evaluated.
    pub fn of(graph: &Graph) -> Self {
        let mut requirements = Self::default();
        for instance in graph.instances() {
            let requirement = requirements.require(instance.source.clone());
            requirement.version = requirement.version.take().or(instance.version.clone());
            requirement.path = requirement.path.take().or(instance.path.clone());
        }
        requirements
    }

    /// Adds `source` in any version, unless it is there already, and returns its entry.
    pub fn require(&mut self, source: Source) -> &mut Requirement {
        self.providers.entry(source).or_default()
    }

    /// Adds what `other` requires. A version must meet the constraints of both.
    pub fn include(&mut self, other: Self) {
        for (source, theirs) in other.providers {
            let own = self.require(source);
            // A blank text allows any version, but does not parse as a part of a longer one.
            let both = own.version.take().into_iter().chain(theirs.version);
            let both = Vec::from_iter(both.filter(|text| !text.trim().is_empty()));
            own.version = (!both.is_empty()).then(|| both.join(", "));
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.providers.keys()
    }
}

impl Requirement {
    /// Whether a version that is locked already may stay.
    pub(super) fn allows(&self, version: &Version) -> bool {
        self.version.is_none() || self.constraints().allows(version)
    }

    pub(super) fn constraints(&self) -> Constraints {
        let parsed = self.version.as_deref().and_then(|text| text.parse().ok());
        parsed.unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_constraint_does_not_cancel_another() {
        let source: Source = "hashicorp/random".parse().unwrap();
        let [mut root, module] = ["", "< 3.0"].map(|version| {
            let mut requirements = Requirements::default();
            requirements.require(source.clone()).version = Some(version.to_owned());
            requirements
        });
        root.include(module);
        let allows = |version: &str| root.providers[&source].allows(&version.parse().unwrap());
        assert_eq!((allows("2.9.0"), allows("3.9.0")), (true, false));
    }
}
