//! Which configuration of a provider each resource uses.

use std::collections::BTreeMap;
use std::rc::Rc;

use pravo_hcl::module::{
    InstanceKey, ModuleCall, Provider, ProviderReference, Repetition, Resource,
};
use pravo_hcl::{Decoder, Diagnostic, Expression, Span, Str};
use pravo_providers::Source;

use super::blueprint::Builder;
use super::shape::Shape;
use crate::frontend::hcl::tree::{ModuleTree, is_built_in};
use crate::graph::{Addr, Instance};

/// One configuration of a provider, or with `for_each` a family of them.
pub struct ProviderBlock {
    pub source: Source,
    pub for_each: Option<Expression>,
    pub shape: Rc<Shape>,
    /// `None` for the empty configuration that a provider has if the root gives it none.
    pub decoder: Option<Decoder>,
    /// As a state of OpenTofu's has it.
    address: String,
    /// As the document of a plan has it.
    key: String,
    version: Option<String>,
}

/// Where a provider's configuration is found from a module that uses it.
#[derive(Clone)]
pub struct Binding {
    pub source: Rc<Source>,
    /// The depth of the module around this one that declares it.
    pub depth: usize,
    /// Its place among that module's providers.
    pub index: usize,
    pub is_repeated: bool,
    pub key: Option<Chooser>,
}

/// An expression that picks one instance of a provider.
#[derive(Clone)]
pub enum Chooser {
    /// It is in the resource's own block.
    Resource(Expression),
    /// It is in the call of the module at this depth.
    Call(usize, Expression),
}

/// The configurations that a module can name, by their source and alias.
#[derive(Clone, Default)]
pub struct Bindings {
    by_name: BTreeMap<(Source, Option<Str>), Binding>,
    depth: usize,
    /// The innermost call around the module that has a repetition or `depends_on`.
    constrained_by: Option<Span>,
}

impl ProviderBlock {
    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        let sets_nothing = |body: &Decoder| body.names().next().is_none();
        self.for_each.is_none() && self.decoder.as_ref().is_none_or(sets_nothing)
    }

    pub fn instance(&self, key: Option<&InstanceKey>) -> Instance {
        let key = key.map(InstanceKey::to_string).unwrap_or_default();
        Instance {
            addr: Addr::from_opentofu(&format!("{}{key}", self.address)),
            source: self.source.clone(),
            key: format!("{}{key}", self.key).into(),
            version: self.version.clone(),
            path: None,
            former_source: None,
        }
    }
}

impl Bindings {
    pub fn of_resource(
        &self,
        tree: &ModuleTree,
        resource: &Resource,
    ) -> Result<Binding, Diagnostic> {
        let implied = ProviderReference {
            name: resource.provider_name().into(),
            alias: None,
            key: None,
            span: resource.span.clone(),
        };
        let reference = resource.provider.as_deref().unwrap_or(&implied);
        self.find(tree, reference, Chooser::Resource)
    }

    fn find(
        &self,
        tree: &ModuleTree,
        reference: &ProviderReference,
        chooser: impl FnOnce(Expression) -> Chooser,
    ) -> Result<Binding, Diagnostic> {
        let ProviderReference {
            name, alias, span, ..
        } = reference;
        let name_in_full = dotted(name, alias.as_ref());
        let invalid = |detail: String| span.error("Invalid provider reference", detail);
        let found = self.by_name.get(&(tree.source_of(name), alias.clone()));
        let binding = found.cloned().ok_or_else(|| {
            invalid(format!(
                "This module has no provider {name_in_full}. One with an alias is never inherited: \
                 declare it here, or pass it in the call's providers."
            ))
        })?;
        match (&reference.key, binding.is_repeated) {
            (None, false) => Ok(binding),
            (Some(key), true) => Ok(Binding {
                is_repeated: false,
                key: Some(chooser(key.clone())),
                ..binding
            }),
            (None, true) => Err(invalid(format!(
                "{name_in_full} has for_each, so a key in brackets must follow it."
            ))),
            (Some(_), false) => Err(invalid(format!(
                "{name_in_full} has no for_each, so it takes no key."
            ))),
        }
    }

    fn add(&mut self, blocks: &mut Vec<ProviderBlock>, alias: Option<Str>, block: ProviderBlock) {
        let binding = Binding {
            source: Rc::new(block.source.clone()),
            depth: self.depth,
            index: blocks.len(),
            is_repeated: block.for_each.is_some(),
            key: None,
        };
        self.by_name.insert((block.source.clone(), alias), binding);
        blocks.push(block);
    }
}

impl Builder<'_> {
    pub fn root_providers(
        &mut self,
        tree: &ModuleTree,
        required: &[Source],
    ) -> (Vec<ProviderBlock>, Bindings) {
        let (mut blocks, mut bindings) = (Vec::new(), Bindings::default());
        for provider in &tree.module.providers {
            let block = self.declared(tree, provider, "");
            self.check_unique(&bindings, provider, &block);
            bindings.add(&mut blocks, provider.alias.clone(), block);
        }
        for source in required {
            if !bindings.by_name.contains_key(&(source.clone(), None)) {
                let mut names = tree.module.settings.required_providers.keys();
                let name = names.find(|name| tree.source_of(name) == *source);
                let name = name.map_or(source.type_name(), Str::as_str);
                let block = self.empty(tree, source.clone(), name, None, "");
                bindings.add(&mut blocks, None, block);
            }
        }
        (blocks, bindings)
    }

    pub fn add_expected_aliases(
        &self,
        tree: &ModuleTree,
        blocks: &mut Vec<ProviderBlock>,
        bindings: &mut Bindings,
    ) {
        for (name, required) in &tree.module.settings.required_providers {
            for alias in &required.configuration_aliases {
                let (source, alias) = (tree.source_of(name), Some(alias.clone()));
                if !(bindings.by_name).contains_key(&(source.clone(), alias.clone())) {
                    let block = self.empty(tree, source, name, alias.as_ref(), "");
                    bindings.add(blocks, alias, block);
                }
            }
        }
    }

    /// A child has its parent's default configurations, then those that are passed, then its own.
    pub fn child_providers(
        &mut self,
        parent: &ModuleTree,
        call: &ModuleCall,
        child: &ModuleTree,
        prefix: &str,
        outer: &Bindings,
    ) -> (Vec<ProviderBlock>, Bindings) {
        let mut bindings = outer.clone();
        bindings.depth += 1;
        bindings.by_name.retain(|(_, alias), _| alias.is_none());
        if !matches!(call.repetition, Repetition::Single) || !call.depends_on.is_empty() {
            bindings.constrained_by = Some(call.span.clone());
        }
        let mut passed = Vec::new();
        for pair in &call.providers {
            let chooser = |key| Chooser::Call(bindings.depth, key);
            let Some(binding) = self
                .errors
                .keep(outer.find(parent, &pair.in_parent, chooser))
            else {
                continue;
            };
            let name = &pair.in_child.name;
            // A module that does not say which provider it means by a name takes what it is given.
            let expected = child.source_of(name);
            if expected != *binding.source && uses_name(child, name) {
                let (wanted, given) = (expected.short(), binding.source.short());
                let detail = format!("In the module {name} is {wanted}, and this is {given}.");
                (self.errors).push(pair.in_parent.span.error("Provider mismatch", detail));
            }
            let name = (Source::clone(&binding.source), pair.in_child.alias.clone());
            passed.push(name.clone());
            bindings.by_name.insert(name, binding);
        }

        let mut blocks = Vec::new();
        for provider in &child.module.providers {
            let block = self.declared(child, provider, prefix);
            let is_passed = passed.contains(&(block.source.clone(), provider.alias.clone()));
            let refuse = |detail: String| provider.span.error("Invalid provider block", detail);
            match (&bindings.constrained_by, is_passed, block.is_empty()) {
                // Old modules write an empty block to say that they expect to be passed one.
                (_, true, true) => continue,
                (_, true, false) => self.errors.push(refuse(format!(
                    "The call at {} passes this provider, so the module cannot configure it.",
                    call.span
                ))),
                (Some(call), false, false) => self.errors.push(refuse(format!(
                    "The call at {call} has count, for_each, enabled or depends_on, so no module \
                     in it can configure a provider."
                ))),
                (_, false, _) => self.check_unique(&bindings, provider, &block),
            }
            bindings.add(&mut blocks, provider.alias.clone(), block);
        }
        for (name, required) in &child.module.settings.required_providers {
            for alias in &required.configuration_aliases {
                if !(bindings.by_name).contains_key(&(child.source_of(name), Some(alias.clone()))) {
                    let detail = format!("The module needs {name}.{alias} in its providers.");
                    (self.errors).push(call.span.error("Missing provider configuration", detail));
                }
            }
        }
        (blocks, bindings)
    }

    /// Two local names can stand for one provider.
    fn check_unique(&mut self, bindings: &Bindings, provider: &Provider, block: &ProviderBlock) {
        let same = (bindings.by_name).get(&(block.source.clone(), provider.alias.clone()));
        if same.is_some_and(|other| other.depth == bindings.depth) {
            let detail = format!("Another block configures {} too.", block.source.short());
            (self.errors).push(
                provider
                    .span
                    .error("Duplicate provider configuration", detail),
            );
        }
    }

    fn declared(&mut self, tree: &ModuleTree, provider: &Provider, prefix: &str) -> ProviderBlock {
        let (name, alias) = (&provider.name, provider.alias.as_ref());
        let empty = self.empty(tree, tree.source_of(name), name, alias, prefix);
        ProviderBlock {
            for_each: provider.for_each.clone(),
            decoder: (self.errors).keep(Decoder::new(&provider.body, &empty.shape.spec)),
            ..empty
        }
    }

    fn empty(
        &self,
        tree: &ModuleTree,
        source: Source,
        name: &str,
        alias: Option<&Str>,
        prefix: &str,
    ) -> ProviderBlock {
        let mut schema = match is_built_in(&source) {
            true => Default::default(),
            false => self.catalogue.config_schema(&source),
        };
        // A provider says for itself what it lacks, and only if it is used.
        (schema.attributes.values_mut()).for_each(|attribute| attribute.required = false);
        let required = tree.module.settings.required_providers.get(name);
        let module = prefix.strip_suffix('.').map(|module| format!("{module}:"));
        ProviderBlock {
            address: dotted(&format!("{prefix}provider[\"{source}\"]"), alias),
            key: module.unwrap_or_default() + &dotted(name, alias),
            version: required.and_then(|it| Some(it.version.as_ref()?.to_string())),
            for_each: None,
            shape: Rc::new(Shape::new(schema)),
            decoder: None,
            source,
        }
    }
}

fn uses_name(tree: &ModuleTree, name: &str) -> bool {
    let module = &tree.module;
    module.settings.required_providers.contains_key(name)
        || (module.resources.values()).any(|resource| resource.provider_name() == name)
}

fn dotted(name: &str, alias: Option<&Str>) -> String {
    alias.map_or_else(|| name.to_owned(), |alias| format!("{name}.{alias}"))
}
