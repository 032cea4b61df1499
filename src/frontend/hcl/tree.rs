//! The root module and all that it calls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use pravo_hcl::functions::clean_path;
use pravo_hcl::module::{Module, ModuleCall};
use pravo_hcl::{Diagnostics, Expression, FileKind, Host, Str, Type};
use pravo_providers::Source;

use super::early::{Caller, EarlyScope};
use super::error::without_source;
use super::modules::{Found, Installed, ModuleSource, Wanted};
use super::providers;

/// How deep calls may nest. A module that calls itself ends here.
const DEEPEST: usize = 64;
const MOST_CALLS: usize = 10_000;

pub struct ModuleTree {
    pub module: Module,
    /// The value of `path.module`: "." for the root, and otherwise a path from the root.
    pub directory: String,
    /// By the name of the call. Calls of one directory may share a tree.
    pub children: BTreeMap<Str, Rc<ModuleTree>>,
}

impl ModuleTree {
    /// The provider that this module means by a name.
    pub fn source_of(&self, local_name: &str) -> Source {
        // Loading has refused every name that a block uses and that has no valid source.
        let source = providers::source_in(&self.module, local_name);
        source.unwrap_or_else(|| "hashicorp/unnamed".parse().expect("it is a source"))
    }
}

/// Whether it is the provider of `terraform_data` and `terraform_remote_state`.
pub fn is_built_in(source: &Source) -> bool {
    let parts = [source.host(), source.namespace(), source.type_name()];
    providers::BUILT_IN.split('/').eq(parts)
}

/// Follows the calls of a root.
pub(super) struct Walk<'a> {
    installed: &'a Installed,
    /// The calls whose modules are not installed. The tree lacks them.
    pub missing: Vec<Wanted>,
    pub found: Vec<Found>,
    pub warnings: Vec<String>,
    pub errors: Diagnostics,
    /// The trees that are the same whoever calls them, and how many calls each holds.
    shared: BTreeMap<(String, Option<String>), (Rc<ModuleTree>, usize)>,
    calls: usize,
    /// How many calls so far have had a computed or a remote source.
    particular_calls: usize,
    is_past_limit: bool,
}

/// A module's place among the calls.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// The names of the calls that lead to it.
    calls: Vec<Str>,
    /// The directory of the download that holds it.
    package: Option<String>,
}

impl<'a> Walk<'a> {
    pub fn new(installed: &'a Installed) -> Self {
        Self {
            installed,
            missing: Vec::new(),
            found: Vec::new(),
            warnings: Vec::new(),
            errors: Diagnostics::default(),
            shared: BTreeMap::new(),
            calls: 0,
            particular_calls: 0,
            is_past_limit: false,
        }
    }

    /// Checks the module of `scope`, and loads those that it calls.
    pub fn children(
        &mut self,
        scope: &EarlyScope<'_>,
        place: &Place,
    ) -> BTreeMap<Str, Rc<ModuleTree>> {
        providers::check(scope.module, &mut self.errors);
        let mut children = BTreeMap::new();
        for (name, call) in &scope.module.calls {
            if self.is_past_limit {
                break;
            }
            let child = self.child(scope, place, call);
            let child = self.errors.keep(child).flatten();
            children.extend(child.map(|child| (name.clone(), child)));
        }
        children
    }

    fn child(
        &mut self,
        caller: &EarlyScope<'_>,
        outer: &Place,
        call: &ModuleCall,
    ) -> Result<Option<Rc<ModuleTree>>, Diagnostics> {
        self.calls += 1;
        if outer.calls.len() >= DEEPEST || self.calls > MOST_CALLS {
            self.is_past_limit = true;
            let detail = format!(
                "A root may have {MOST_CALLS} calls, {DEEPEST} deep. Does a module call itself?"
            );
            return Err(call.span.error("Too many module calls", detail).into());
        }
        let mut place = outer.clone();
        place.calls.push(call.name.clone());
        let Some(directory) = self.directory_of(caller, call, &mut place)? else {
            return Ok(None);
        };
        let key = (directory.clone(), place.package.clone());
        if let Some((tree, calls)) = self.shared.get(&key) {
            self.calls += calls;
            return Ok(Some(tree.clone()));
        }

        let files = caller.files;
        if files.file_kind(Path::new(&directory)).ok().flatten() != Some(FileKind::Directory) {
            let detail = format!("There is no directory {directory:?}.");
            return Err(call.source.span().error("Module not found", detail).into());
        }
        let module = Module::load(files, Path::new(&directory))?;
        let settings = &module.settings;
        for block in settings.backend.iter().chain(&settings.encryption) {
            let detail = format!("A {} block counts only in the root module.", block.kind);
            let warning = block.span.error("Block not used", detail);
            self.warnings.push(without_source(&warning));
        }
        let scope = EarlyScope {
            files,
            workspace: caller.workspace,
            module: &module,
            directory: &directory,
            caller: Caller::Module(caller, call),
            locals: RefCell::default(),
        };
        let (calls, particular_calls) = (self.calls, self.particular_calls);
        let children = self.children(&scope, &place);
        let tree = Rc::new(ModuleTree {
            module,
            directory,
            children,
        });
        if self.particular_calls == particular_calls {
            self.shared.insert(key, (tree.clone(), self.calls - calls));
        }
        Ok(Some(tree))
    }

    /// `None` if the module has to be installed first.
    fn directory_of(
        &mut self,
        caller: &EarlyScope<'_>,
        call: &ModuleCall,
        place: &mut Place,
    ) -> Result<Option<String>, Diagnostics> {
        let span = call.source.span();
        let invalid = |detail: String| span.error("Invalid module source", detail);
        let is_computed = !call.source.uses().references.is_empty();
        self.particular_calls += usize::from(is_computed || call.version.is_some());
        let source = text(caller, &call.source)?;
        let source = source.ok_or_else(|| invalid("It cannot be null.".to_owned()))?;
        let source: ModuleSource = source.parse().map_err(invalid)?;
        let mut version = None;
        if let Some(expression) = &call.version
            && let Some(text) = text(caller, expression)?
        {
            if !source.has_versions() {
                let detail = "Only a module from a registry has versions.";
                return Err(expression.span().error("Invalid version", detail).into());
            }
            version = Some(providers::module_constraints(&text, expression.span())?);
        }
        match source {
            ModuleSource::Local(path) => {
                let directory = clean_path(&format!("{}/{path}", caller.directory));
                match &place.package {
                    Some(package) if !Path::new(&directory).starts_with(package) => {
                        Err(invalid("It leads out of the download that holds it.".into()).into())
                    }
                    _ => Ok(Some(directory)),
                }
            }
            ModuleSource::Remote(source) => {
                self.particular_calls += 1;
                let mut wanted = Wanted {
                    key: Vec::from_iter(place.calls.iter().map(Str::as_str)).join("."),
                    source,
                    version: version.unwrap_or_default(),
                    span: call.span.clone(),
                };
                self.installed.hold_to_pin(&mut wanted);
                let Some(found) = self.installed.find(&wanted, caller.files) else {
                    self.missing.push(wanted);
                    return Ok(None);
                };
                let directory = found.directory.clone();
                place.package = Some(found.package.clone());
                self.found.push(found);
                Ok(Some(directory))
            }
        }
    }
}

/// The value of a `source` or a `version`, or `None` if it is null.
fn text(scope: &EarlyScope<'_>, expression: &Expression) -> Result<Option<Str>, Diagnostics> {
    let (value, span) = (scope.evaluate(expression)?, expression.span());
    if !value.deep_marks().is_empty() {
        let detail = "A module's source and version cannot be sensitive or ephemeral.";
        return Err(span.error("Invalid value", detail).into());
    }
    let text = value.convert(&Type::String);
    let text = text.map_err(|_| span.error("Invalid value", "A string is required here."))?;
    Ok(text.as_str().cloned())
}
