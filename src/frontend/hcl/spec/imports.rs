//! `import` blocks: which existing object each resource adopts.

use std::collections::HashMap;
use std::rc::Rc;

use pravo_hcl::module::{Address, Import, ResourceName};
use pravo_hcl::{Diagnostic, Diagnostics, Type};

use super::blueprint::Blueprint;
use super::edges::Edges;
use super::evaluation::Evaluation;
use super::instance::{Block, Evaluated, Member, Shared};
use crate::graph::{Addr, Graph, ImportId};

#[derive(Default)]
pub struct Imports {
    /// The instance of an `import` block that names each address.
    pub by_addr: HashMap<Addr, Member>,
    /// For each resource block, by its module's prefix, what decides which of its instances are named.
    pub edges: HashMap<(String, ResourceName), Edges>,
    errors: Diagnostics,
}

/// The resource block that `import` names.
pub fn target_block<'b>(
    root: &'b Blueprint,
    import: &Import,
) -> Result<(&'b Blueprint, ResourceName), Diagnostic> {
    let address = Address::parse(&import.to.outline())?;
    let mut calls = address.modules.iter();
    let module = calls.try_fold(root, |module, (name, _)| {
        Some(&**module.children.get(name)?)
    });
    let name = address.resource.map(|(name, _)| name);
    let target = module
        .zip(name)
        .filter(|(it, name)| it.resources.contains_key(name));
    let (module, name) = target.ok_or_else(|| undeclared(import))?;
    if let Some(provider) = &import.provider {
        let own = module.module().resources[&name].provider.as_ref();
        let own_alias = own.and_then(|own| own.alias.as_ref());
        let source = &module.resources[&name].binding.source;
        let differs = module.depth == 0 && provider.alias.as_ref() != own_alias;
        if differs || root.tree.source_of(&provider.name) != **source {
            let detail =
                "An object is imported through its resource's provider, and this is another.";
            return Err(provider.span.error("Invalid import block", detail));
        }
    }
    Ok((module, name))
}

fn undeclared(import: &Import) -> Diagnostic {
    let detail = "The configuration has no such resource. Write its block before importing it.";
    import
        .to
        .traversal
        .span
        .error("Invalid import block", detail)
}

impl Evaluation {
    pub fn imports(&self) -> Rc<Imports> {
        self.imports.get(&self.tracker, &(), || {
            let mut imports = Imports::default();
            for (index, import) in self.root.module().imports.iter().enumerate() {
                self.add_import(Block::Import(index), import, &mut imports);
            }
            Rc::new(imports)
        })
    }

    fn add_import(&self, block: Block, import: &Import, imports: &mut Imports) {
        let Ok((module, name)) = target_block(&self.root.blueprint, import) else {
            return;
        };
        let edges = imports
            .edges
            .entry((module.prefix.clone(), name))
            .or_default();
        edges.add(&self.edges(&self.root, Shared::Expansion(block.clone())));
        for key in self.listed_keys(&self.root, &block) {
            let member = Member {
                block: block.clone(),
                key,
            };
            let frame = self.frame(&self.root).within(&member);
            let mut own = Edges::default();
            (import.to.computed_keys()).for_each(|key| frame.add_expression(key, &mut own));
            match import.address(&frame) {
                Ok(address) => {
                    let addr = Addr::from_opentofu(&address.to_string());
                    if imports.by_addr.insert(addr, member).is_some() {
                        let detail = format!("Another import names {address} too.");
                        (imports.errors).push(import.span.error("Invalid import block", detail));
                    }
                }
                Err(errors) => own.obstruct(&import.id, "import block", Some(errors)),
            }
            edges.add(&own);
        }
        *edges = std::mem::take(edges).sorted();
    }

    /// Refuses an import to an instance that the root does not have.
    pub fn check_imports(&self, graph: &Graph, errors: &mut Diagnostics) {
        let imports = self.imports();
        errors.extend(imports.errors.clone());
        let is_possible = |addr: &Addr| {
            graph.get(addr).is_some() || graph.pending.iter().any(|group| group.may_hold(addr))
        };
        let strays = imports
            .by_addr
            .iter()
            .filter(|(addr, _)| !is_possible(addr));
        errors.extend(strays.filter_map(|(_, it)| self.import_of(it).map(undeclared)));
    }

    pub fn import_of(&self, member: &Member) -> Option<&Import> {
        match member.block {
            Block::Import(index) => self.root.module().imports.get(index),
            _ => None,
        }
    }

    /// The id that the resource at `addr` adopts, if a block names it.
    pub fn import_id(&self, addr: &Addr) -> Evaluated<Option<ImportId>> {
        let imports = self.imports();
        let member = imports.by_addr.get(addr);
        let Some((member, import)) = member.and_then(|it| Some((it, self.import_of(it)?))) else {
            return Ok(None);
        };
        let id = import.id.evaluate(&self.frame(&self.root).within(member))?;
        let invalid =
            |detail: &str| Err(import.id.span().error("Invalid import id", detail).into());
        match id.convert(&Type::String) {
            _ if !id.marks().is_empty() => {
                invalid("It is shown and stored, so it cannot be a secret.")
            }
            Ok(id) if !id.is_known() => Ok(Some(ImportId::Unknown)),
            Ok(id) => match id.as_str().filter(|id| !id.is_empty()) {
                Some(id) => Ok(Some(ImportId::Known(id.to_string()))),
                None => invalid("It cannot be null or empty."),
            },
            Err(error) => invalid(&format!("Unsuitable value: {error}.")),
        }
    }
}
