//! Evaluation before anything is installed or planned, for the sources and versions of modules and
//! the arguments of a backend. They may read variables, local values and paths.

use std::cell::RefCell;
use std::collections::BTreeMap;

use pravo_hcl::module::{Module, ModuleCall, Target};
use pravo_hcl::{Diagnostics, Expression, Host, Resolved, Scope, Span, Str, Traversal, Value};

use super::files::Files;

/// Where a module's variables get their values.
pub(super) enum Caller<'a> {
    Outside(&'a BTreeMap<Str, (Value, Span)>),
    Module(&'a EarlyScope<'a>, &'a ModuleCall),
}

/// It evaluates only what is asked for, so the rest of the module may be broken or unknown.
pub(super) struct EarlyScope<'a> {
    pub files: &'a Files,
    pub workspace: &'a str,
    pub module: &'a Module,
    pub directory: &'a str,
    pub caller: Caller<'a>,
    /// A local value is `None` while it is being evaluated.
    pub locals: RefCell<BTreeMap<Str, Option<Result<Value, Diagnostics>>>>,
}

impl<'a> EarlyScope<'a> {
    pub fn of_root(
        files: &'a Files,
        workspace: &'a str,
        module: &'a Module,
        given: &'a BTreeMap<Str, (Value, Span)>,
    ) -> Self {
        Self {
            files,
            workspace,
            module,
            directory: ".",
            caller: Caller::Outside(given),
            locals: RefCell::default(),
        }
    }

    /// The value of `expression`, which is wholly known.
    pub fn evaluate(&self, expression: &Expression) -> Result<Value, Diagnostics> {
        let value = expression.evaluate(self)?;
        if value.is_wholly_known() {
            return Ok(value);
        }
        let detail = "It is needed before planning, so it cannot depend on the time or on chance.";
        Err(expression.span().error("Unknown value", detail).into())
    }

    fn variable(&self, name: &Str) -> Result<Value, Diagnostics> {
        let variable = &self.module.variables[name];
        Ok(match &self.caller {
            Caller::Outside(given) => {
                variable.value(given.get(name).map(|(value, span)| (value, span)))?
            }
            Caller::Module(scope, call) => match call.inputs.get(name) {
                Some(input) => {
                    variable.value(Some((&input.expression.evaluate(*scope)?, &input.span)))?
                }
                None => variable.value(None)?,
            },
        })
    }

    fn local(&self, name: &Str) -> Result<Value, Diagnostics> {
        let local = &self.module.locals[name];
        if let Some(known) = self.locals.borrow().get(name) {
            let detail = format!("The value of local.{name} depends on itself.");
            let cycle = || Err(local.span.error("Cycle of local values", detail).into());
            return known.clone().unwrap_or_else(cycle);
        }
        self.locals.borrow_mut().insert(name.clone(), None);
        let value = local.expression.evaluate(self);
        (self.locals.borrow_mut()).insert(name.clone(), Some(value.clone()));
        value
    }
}

impl Scope for EarlyScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<Resolved, Diagnostics> {
        let (target, steps) = self.module.target(traversal)?;
        let value = match target {
            Target::Variable(name) => self.variable(&name)?,
            Target::Local(name) => self.local(&name)?,
            Target::PathModule => self.directory.into(),
            Target::PathRoot => ".".into(),
            Target::PathCwd => self.files.started_in(),
            Target::Workspace => self.workspace.into(),
            _ => {
                let detail = "A backend, and a module's source and version, are needed before \
                              planning. They can read only variables, local values and paths.";
                return Err(traversal.span.error("Not known early", detail).into());
            }
        };
        Ok(Resolved { value, steps })
    }

    fn host(&self) -> &dyn Host {
        self.files
    }
}
