//! A directory of configuration files, read into declarations.
//!
//! This needs no provider and evaluates only constants. What a provider's schema describes stays
//! a [`Body`], for a [`Decoder`](crate::Decoder) to read.

mod address;
mod call;
mod fields;
mod files;
mod refactoring;
mod resource;
mod settings;
mod target;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub use address::{Address, InstanceKey, Mode, ResourceName};
pub use call::{ModuleCall, PassedProvider, Provider, ProviderReference};
pub use fields::{Condition, Repetition};
pub use files::{automatic_variable_files, is_configuration_file, variable_values};
pub use refactoring::{Import, Moved, Removed};
pub use resource::{Check, IgnoreChanges, Lifecycle, Provisioner, Resource};
pub use settings::{RequiredProvider, Settings};
pub use target::Target;
pub use values::{Output, Variable};

use crate::{Attribute, Block, Body, Diagnostic, Diagnostics, Host, Schema, Span, Str};

/// Something for each resource of a module, in the order of their names. A module may have many
/// thousands, which a tree would be slow to search.
pub type ByResource<T> = IndexMap<ResourceName, T, FxBuildHasher>;

/// The declarations of one directory, with its override files applied.
#[derive(Debug, Default)]
pub struct Module {
    pub settings: Settings,
    pub variables: BTreeMap<Str, Variable>,
    pub locals: BTreeMap<Str, Attribute>,
    pub outputs: BTreeMap<Str, Output>,
    /// Resources of every mode, including the data sources inside `check` blocks.
    pub resources: ByResource<Resource>,
    pub calls: BTreeMap<Str, ModuleCall>,
    pub providers: Vec<Provider>,
    pub checks: BTreeMap<Str, Check>,
    pub moved: Vec<Moved>,
    pub imports: Vec<Import>,
    pub removed: Vec<Removed>,
}

/// A top-level block, and the blocks of override files that have its name.
struct Declaration {
    block: Block,
    overrides: Vec<Body>,
}

impl Declaration {
    fn body(&self) -> Body {
        self.overrides
            .iter()
            .fold(self.block.body.clone(), |body, other| {
                body.overridden_by(other)
            })
    }

    /// Each body on its own, for the parts that are not simply replaced.
    fn layers(&self) -> impl Iterator<Item = &Body> {
        std::iter::once(&self.block.body).chain(&self.overrides)
    }
}

impl From<Block> for Declaration {
    fn from(block: Block) -> Self {
        Self {
            block,
            overrides: Vec::new(),
        }
    }
}

fn duplicate(what: &str, span: &Span, first: &Span) -> Diagnostic {
    span.error(
        "Duplicate declaration",
        format!("There is already {what} at {first}."),
    )
}

fn nothing_to_override(what: &str, span: &Span) -> Diagnostic {
    span.error(
        "Nothing to override",
        format!("No file but an override file declares {what}."),
    )
}

fn not_overridable(what: &str, span: &Span) -> Diagnostic {
    span.error(
        "Invalid override",
        format!("An override file cannot hold {what:?}."),
    )
}

/// A module while its files are being read.
#[derive(Default)]
struct Loader {
    module: Module,
    /// The blocks that have names, by how they are written, as in `variable "region"`.
    named: BTreeMap<String, Declaration>,
    errors: Diagnostics,
}

impl Module {
    /// Reads the configuration files of a directory. One that has none gives an empty module.
    pub fn load(host: &dyn Host, directory: &Path) -> Result<Self, Diagnostics> {
        let schema = Schema::default();
        let kinds = [
            (
                &["terraform", "locals", "moved", "import", "removed"][..],
                0,
            ),
            (&["variable", "output", "module", "provider", "check"], 1),
            (&["resource", "data", "ephemeral"], 2),
        ];
        let kinds = kinds
            .iter()
            .flat_map(|(kinds, labels)| kinds.iter().map(move |kind| (kind, *labels)));
        let schema = kinds.fold(schema, |schema, (kind, labels)| schema.block(kind, labels));
        let mut loader = Loader::default();
        for file in files::read_directory(host, directory)? {
            let blocks = file.body.content(&schema, &mut loader.errors).blocks;
            loader
                .module
                .settings
                .add(&blocks, file.is_override, &mut loader.errors);
            for block in blocks {
                loader.add(block, file.is_override);
            }
        }
        for declaration in std::mem::take(&mut loader.named).into_values() {
            loader.declare(&declaration);
        }
        loader.module.resources.sort_unstable_keys();
        loader.module.resources.shrink_to_fit();
        refactoring::check_imports(&loader.module.imports, &mut loader.errors);
        loader.errors.or(loader.module)
    }
}

impl Loader {
    fn add(&mut self, block: Block, is_override: bool) {
        let (module, errors) = (&mut self.module, &mut self.errors);
        match block.kind.as_str() {
            "terraform" => {}
            kind @ ("moved" | "import" | "removed" | "check") if is_override => {
                errors.push(not_overridable(kind, &block.span))
            }
            "moved" => module.moved.extend(Moved::read(&block, errors)),
            "import" => module.imports.extend(Import::read(&block, errors)),
            "removed" => module.removed.extend(Removed::read(&block, errors)),
            "locals" => block
                .body
                .attributes(errors)
                .into_iter()
                .for_each(|local| self.add_local(local, is_override)),
            _ => self.add_named(block, is_override),
        }
    }

    fn add_local(&mut self, local: Attribute, is_override: bool) {
        let (name, span) = (local.name.clone(), local.span.clone());
        fields::check_name(&name, &span, &mut self.errors);
        let what = || format!("a local value {name:?}");
        match (self.module.locals.insert(name.clone(), local), is_override) {
            (Some(first), false) => self.errors.push(duplicate(&what(), &span, &first.span)),
            (None, true) => self.errors.push(nothing_to_override(&what(), &span)),
            _ => {}
        }
    }

    fn add_named(&mut self, block: Block, is_override: bool) {
        let mut name = block.kind.to_string();
        for label in &block.labels {
            fields::check_name(&label.text, &label.span, &mut self.errors);
            name += &format!(" {:?}", label.text);
        }
        let alias = (block.kind == "provider").then(|| call::alias(&block.body, &mut self.errors));
        if let Some(Some(alias)) = &alias {
            name += &format!(" with the alias {alias:?}");
        }
        if is_override {
            fields::check_override(&block, &mut self.errors);
        }
        match (self.named.get_mut(&name), is_override) {
            (Some(base), true) => base.overrides.push(block.body),
            (Some(first), false) => self.errors.push(duplicate(
                &format!("a block {name}"),
                &block.span,
                &first.block.span,
            )),
            // A provider's default configuration is there even if no block declares it.
            (None, true) if alias != Some(None) => {
                self.errors.push(nothing_to_override(&name, &block.span))
            }
            (None, _) => drop(self.named.insert(name, block.into())),
        }
    }

    fn declare(&mut self, declaration: &Declaration) {
        let (module, errors) = (&mut self.module, &mut self.errors);
        let name = declaration.block.labels[0].text.clone();
        match declaration.block.kind.as_str() {
            "variable" => module
                .variables
                .extend([(name, Variable::read(declaration, errors))]),
            "output" => module
                .outputs
                .extend(Output::read(declaration, errors).map(|output| (name, output))),
            "module" => module
                .calls
                .extend(ModuleCall::read(declaration, errors).map(|call| (name, call))),
            "provider" => module.providers.push(Provider::read(declaration, errors)),
            "check" => {
                let (check, data) = Check::read(&declaration.block, errors);
                module.checks.insert(name, check);
                data.into_iter()
                    .for_each(|resource| self.add_resource(resource));
            }
            _ => {
                let resource = Resource::read(declaration, errors);
                self.add_resource(resource);
            }
        }
    }

    fn add_resource(&mut self, resource: Resource) {
        let span = resource.span.clone();
        if let Some(first) = self
            .module
            .resources
            .insert(resource.name.clone(), resource)
        {
            self.errors
                .push(duplicate(&first.name.to_string(), &span, &first.span));
        }
    }
}
