//! A module with its bodies read by their schemas, and its resources bound to providers.
//!
//! There is one blueprint for each chain of calls from the root, and it serves all instances of
//! that module. Nothing here is evaluated.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use pravo_hcl::module::{ByResource, Mode, Module, Resource};
use pravo_hcl::{Decoder, Diagnostic, Diagnostics, Reference, Selector, Str, Traversal, Type};
use pravo_providers::{AttributePath, Family, Source, Step};

use super::bindings::{Binding, Bindings, ProviderBlock};
use super::catalogue::Catalogue;
use super::provisioners::LocalExec;
use super::shape::Shape;
use crate::frontend::hcl::built_in::BuiltIn;
use crate::frontend::hcl::tree::{ModuleTree, is_built_in};

pub struct Blueprint {
    /// Such as `module.a.module.b.`, and empty for the root.
    pub prefix: String,
    pub depth: usize,
    pub tree: Rc<ModuleTree>,
    pub resources: ByResource<ResourceBlock>,
    pub providers: Vec<ProviderBlock>,
    pub children: BTreeMap<Str, Rc<Blueprint>>,
    /// The provisioners of each `removed` block, in the order of those blocks.
    pub removed: Vec<Vec<LocalExec>>,
}

pub struct ResourceBlock {
    pub shape: Rc<Shape>,
    pub decoder: Decoder,
    pub binding: Binding,
    pub provisioners: Vec<LocalExec>,
    pub ignore_changes: Vec<String>,
    /// What it reads, apart from its repetition, its `depends_on` and its provisioners.
    pub references: Box<[Reference]>,
    /// Whether it, or anything that depends on it, has `create_before_destroy`.
    pub creates_first: Cell<bool>,
}

pub struct Builder<'a> {
    pub catalogue: &'a dyn Catalogue,
    pub errors: Diagnostics,
    shapes: HashMap<(Source, Family, Str), Rc<Shape>>,
}

impl Blueprint {
    /// `required` are the providers of all modules, each of which has a default configuration.
    /// A module that `is_hosted` also has the aliases that it expects of its caller.
    pub fn of_root(
        tree: &Rc<ModuleTree>,
        required: &[Source],
        catalogue: &dyn Catalogue,
        is_hosted: bool,
    ) -> Result<Rc<Self>, Diagnostics> {
        let mut builder = Builder {
            catalogue,
            errors: Diagnostics::default(),
            shapes: HashMap::new(),
        };
        let (mut providers, mut bindings) = builder.root_providers(tree, required);
        if is_hosted {
            builder.add_expected_aliases(tree, &mut providers, &mut bindings);
        }
        let root = builder.build(tree, String::new(), 0, providers, &bindings);
        builder.errors.or(root)
    }

    pub fn module(&self) -> &Module {
        &self.tree.module
    }

    /// This module and all below it, each before its children.
    pub fn family(&self) -> Vec<&Self> {
        let below = self.children.values().flat_map(|child| child.family());
        std::iter::once(self).chain(below).collect()
    }
}

impl Builder<'_> {
    fn build(
        &mut self,
        tree: &Rc<ModuleTree>,
        prefix: String,
        depth: usize,
        providers: Vec<ProviderBlock>,
        bindings: &Bindings,
    ) -> Rc<Blueprint> {
        let mut resources = ByResource::default();
        resources.reserve_exact(tree.module.resources.len());
        for (name, resource) in &tree.module.resources {
            let block = self.resource(tree, resource, bindings);
            if let Some(block) = self.errors.keep(block) {
                resources.insert(name.clone(), block);
            }
        }
        let mut children = BTreeMap::new();
        for (name, call) in &tree.module.calls {
            let Some(child) = tree.children.get(name) else {
                continue;
            };
            let prefix = format!("{prefix}module.{name}.");
            let (own, bindings) = self.child_providers(tree, call, child, &prefix, bindings);
            let blueprint = self.build(child, prefix, depth + 1, own, &bindings);
            children.insert(name.clone(), blueprint);
        }
        let removed = tree.module.removed.iter();
        let removed =
            removed.map(|block| LocalExec::read_all(&block.provisioners, &mut self.errors));
        Rc::new(Blueprint {
            prefix,
            depth,
            tree: tree.clone(),
            resources,
            providers,
            children,
            removed: removed.collect(),
        })
    }

    fn resource(
        &mut self,
        tree: &ModuleTree,
        resource: &Resource,
        bindings: &Bindings,
    ) -> Result<ResourceBlock, Diagnostics> {
        let binding = bindings.of_resource(tree, resource)?;
        let shape = self.shape(&binding.source, resource)?;
        let decoder = Decoder::new(&resource.body, &shape.spec)?;
        let lifecycle = &resource.lifecycle;
        let conditions = (lifecycle.preconditions.iter()).chain(&lifecycle.postconditions);
        let expressions = conditions.flat_map(|it| [&it.condition, &it.error_message]);
        let key = resource.provider.iter().flat_map(|it| &it.key);
        let mut references = decoder.uses().references;
        references.extend(expressions.chain(key).flat_map(|it| it.uses().references));
        references.extend(lifecycle.replace_triggered_by.iter().cloned());
        let ignored = lifecycle.ignore_changes.paths.iter();
        let ignored = ignored.filter_map(|path| self.errors.keep(ignored_path(path, &shape.ty)));
        let ignore_changes = match lifecycle.ignore_changes.all {
            true => vec!["*".to_owned()],
            false => ignored.map(|path| path.to_string()).collect(),
        };
        Ok(ResourceBlock {
            provisioners: LocalExec::read_all(&resource.provisioners, &mut self.errors),
            creates_first: Cell::new(lifecycle.create_before_destroy),
            shape,
            decoder,
            binding,
            ignore_changes,
            references: references.into(),
        })
    }

    fn shape(&mut self, source: &Source, resource: &Resource) -> Result<Rc<Shape>, Diagnostic> {
        let name = &resource.name.ty;
        let (family, noun) = match resource.name.mode {
            Mode::Managed => (Family::Resource, "resource type"),
            Mode::Data => (Family::DataSource, "data source"),
            Mode::Ephemeral => (Family::Ephemeral, "ephemeral resource"),
        };
        let key = (source.clone(), family, name.clone());
        if let Some(shape) = self.shapes.get(&key) {
            return Ok(shape.clone());
        }
        let invalid = |detail| resource.span.error(format!("Invalid {noun}"), detail);
        let block = match is_built_in(source) {
            true => BuiltIn::schema_of(family, name).map(|schema| schema.block),
            false => (self.catalogue.schema(source, family, name)).map_err(invalid)?,
        };
        let block = block.ok_or_else(|| {
            let known = self.catalogue.type_names(source, family);
            invalid(format!(
                "The provider {} has no {noun} {name:?}.",
                source.short()
            ))
            .suggesting(name, known.iter().map(String::as_str))
        })?;
        let shape = Rc::new(Shape::new(block));
        self.shapes.insert(key, shape.clone());
        Ok(shape)
    }
}

/// The path that `steps` take into a value of type `ty`. A key converts to what its container needs.
pub fn path_into(mut ty: &Type, steps: &[Selector]) -> Option<AttributePath> {
    let mut path = Vec::new();
    for selector in steps {
        let key = match selector {
            Selector::Attribute(name) => name.clone().into(),
            Selector::Key(key) => key.clone(),
        };
        let is_index = ty.is_sequence() || (*ty == Type::Any && key.as_number().is_some());
        let step = if is_index {
            let index = key.convert(&Type::Number).ok()?.as_number()?.to_i64()?;
            Step::Index(usize::try_from(index).ok()?)
        } else {
            key.convert(&Type::String).ok()?.as_str()?.as_str().into()
        };
        ty = match (ty, &step) {
            (Type::Any, _) => ty,
            (Type::List(element) | Type::Map(element), _) => element,
            (Type::Tuple(items), Step::Index(index)) => items.get(*index)?,
            (Type::Object(object), Step::Key(name)) => object.get(name)?,
            _ => return None,
        };
        path.push(step);
    }
    Some(path.into_iter().collect())
}

fn ignored_path(path: &Traversal, ty: &Type) -> Result<AttributePath, Diagnostic> {
    let steps = [&[Selector::Attribute(path.root.clone())], &path.steps[..]].concat();
    path_into(ty, &steps).ok_or_else(|| {
        let detail = format!("This type has no part {path}. A set can be named only as a whole.");
        path.span.error("Invalid ignore_changes", detail)
    })
}
