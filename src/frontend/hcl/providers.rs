//! Which providers and which version of OpenTofu the modules require.

use std::collections::{BTreeMap, BTreeSet};

use pravo_hcl::module::Module;
use pravo_hcl::{Diagnostic, Diagnostics, Span};
use pravo_providers::{Constraints, Source, Version};

use super::lock_file;
use super::tree::{ModuleTree, is_built_in};
use crate::install::Requirements;

pub(super) const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// The release of OpenTofu whose language pravo implements.
const OPENTOFU_VERSION: &str = "1.11.5";

/// One place at which a module names a provider.
struct Mention<'a> {
    local_name: &'a str,
    version: Option<&'a str>,
    span: &'a Span,
}

fn mentions(module: &Module) -> impl Iterator<Item = Mention<'_>> {
    let required = (module.settings.required_providers.iter())
        .map(|(name, entry)| (name.as_str(), entry.version.as_deref(), &entry.span));
    let configured = (module.providers.iter())
        .map(|block| (block.name.as_str(), block.version.as_deref(), &block.span));
    // All resources of a provider say the same of it, so the first stands for the others.
    let mut seen = BTreeSet::new();
    let used = (module.resources.values())
        .filter(move |resource| seen.insert(resource.provider_name()))
        .map(|resource| (resource.provider_name(), None, &resource.span));
    (required.chain(configured).chain(used)).map(|(local_name, version, span)| Mention {
        local_name,
        version,
        span,
    })
}

pub(super) fn requirements(root: &ModuleTree) -> Requirements {
    let mut constraints = BTreeMap::<Source, BTreeSet<&str>>::new();
    let mut waiting = vec![root];
    while let Some(tree) = waiting.pop() {
        waiting.extend(tree.children.values().map(|child| &**child));
        for mention in mentions(&tree.module) {
            let source = tree.source_of(mention.local_name);
            (constraints.entry(source).or_default()).extend(mention.version);
        }
    }
    let mut requirements = Requirements::default();
    for (source, texts) in constraints {
        if !is_built_in(&source) {
            requirements.require(source).version = lock_file::normal_constraints(texts);
        }
    }
    requirements
}

/// The provider that `module` means by a name, or `None` if its source is not well formed.
pub(super) fn source_in(module: &Module, local_name: &str) -> Option<Source> {
    let required = module.settings.required_providers.get(local_name);
    let text = match required.and_then(|entry| entry.source.as_deref()) {
        None if local_name == "terraform" => BUILT_IN.to_owned(),
        None => format!("hashicorp/{local_name}"),
        Some(name) if !name.contains('/') => format!("hashicorp/{name}"),
        Some(text) => text.to_owned(),
    };
    let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
    text.parse().ok().filter(|source: &Source| {
        let (namespace, name) = (source.namespace(), source.type_name());
        [namespace, name]
            .iter()
            .all(|part| part.split('-').all(is_word))
            && !name.starts_with("terraform-")
            && !name.starts_with("opentofu-")
    })
}

/// Checks the module's `required_version`, and the sources and constraints of its providers.
pub(super) fn check(module: &Module, errors: &mut Diagnostics) {
    for (text, span) in &module.settings.required_versions {
        errors.keep(check_required_version(text, span));
    }
    for mention in mentions(module) {
        errors.keep(check_mention(module, &mention));
    }
}

fn check_mention(module: &Module, mention: &Mention<'_>) -> Result<(), Diagnostic> {
    let Mention {
        local_name,
        version,
        span,
    } = *mention;
    let Some(source) = source_in(module, local_name) else {
        let entry = module.settings.required_providers.get(local_name);
        let detail = format!(
            "The provider {local_name:?} needs a source such as \"hashicorp/random\": \
             [HOST/]NAMESPACE/TYPE, in letters, digits and single dashes, with no \
             \"terraform-provider-\" before the type."
        );
        let span = entry.map_or(span, |entry| &entry.span);
        return Err(span.error("Invalid provider source", detail));
    };
    if (source.host(), source.namespace()) == ("terraform.io", "builtin") {
        if !is_built_in(&source) {
            let detail = format!("The only built-in provider is {BUILT_IN}.");
            return Err(span.error("Invalid provider source", detail));
        }
        if version.is_some() {
            let detail = "The built-in provider has no versions.";
            return Err(span.error("Invalid version constraint", detail));
        }
    }
    let Some(text) = version else {
        return Ok(());
    };
    constraints(text, span)?;
    if text
        .split(',')
        .any(|part| split_operator(part).1.starts_with('v'))
    {
        let detail = "Write a provider's version without \"v\".";
        return Err(span.error("Invalid version constraint", detail));
    }
    Ok(())
}

fn check_required_version(text: &str, span: &Span) -> Result<(), Diagnostic> {
    let allowed = module_constraints(text, span)?;
    if text.contains('-') {
        let detail = "required_version cannot name a prerelease.";
        return Err(span.error("Invalid version constraint", detail));
    }
    if (OPENTOFU_VERSION.parse()).is_ok_and(|version: Version| allowed.allows(&version)) {
        return Ok(());
    }
    let detail = format!(
        "pravo reads HCL as OpenTofu {OPENTOFU_VERSION} does, and {text:?} does not allow that."
    );
    Err(span.error("Unsupported version of OpenTofu", detail))
}

/// On the version of a module or of OpenTofu, `~> 5` sets no upper bound.
pub(super) fn module_constraints(text: &str, span: &Span) -> Result<Constraints, Diagnostic> {
    let parts = text.split(',').map(|part| match split_operator(part) {
        ("~>", major) if !major.contains('.') => format!(">= {major}"),
        _ => part.to_owned(),
    });
    constraints(&Vec::from_iter(parts).join(","), span)
}

fn constraints(text: &str, span: &Span) -> Result<Constraints, Diagnostic> {
    let parsed = text.parse::<Constraints>().ok();
    parsed.filter(|parsed| !parsed.is_empty()).ok_or_else(|| {
        let detail = "Write one such as \"~> 3.6\" or \">= 3.5, < 4.0\".";
        span.error("Invalid version constraint", detail)
    })
}

/// The operator of one constraint, which may be empty, and its version.
pub(super) fn split_operator(constraint: &str) -> (&str, &str) {
    let version = constraint.trim_start_matches(|next: char| !next.is_alphanumeric());
    let operator = &constraint[..constraint.len() - version.len()];
    (operator.trim(), version.trim())
}
