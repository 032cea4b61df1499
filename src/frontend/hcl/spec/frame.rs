//! The names that one expression can see.

use std::rc::Rc;

use pravo_hcl::module::{InstanceKey, ModuleCall, Target};
use pravo_hcl::{
    FunctionError, Host, Marks, ProviderFunction, Resolved, Scope, Selector, Str, Traversal, Type,
    Value,
};

use super::calls;
use super::evaluation::Evaluation;
use super::expansion::{Expansion, key_value};
use super::instance::{Block, Evaluated, Member, ModuleInstance, Subject};

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub evaluation: &'a Evaluation,
    pub module: &'a Rc<ModuleInstance>,
    /// The instance that `count` and `each` speak of.
    pub member: Option<&'a Member>,
    itself: Option<&'a Value>,
    /// The variable that is being validated, whose value is not to be had in the usual way yet.
    variable: Option<(&'a Str, &'a Value)>,
    host: &'a dyn Host,
}

impl<'a> Frame<'a> {
    pub fn new(evaluation: &'a Evaluation, module: &'a Rc<ModuleInstance>) -> Self {
        Self {
            evaluation,
            module,
            member: None,
            itself: None,
            variable: None,
            host: &evaluation.outside,
        }
    }

    pub fn within(self, member: &'a Member) -> Self {
        let member = Some(member);
        Self { member, ..self }
    }

    pub fn with_self(self, object: &'a Value) -> Self {
        let itself = Some(object);
        Self { itself, ..self }
    }

    pub fn with_variable(self, name: &'a Str, value: &'a Value) -> Self {
        let variable = Some((name, value));
        Self { variable, ..self }
    }

    pub fn with_host(self, host: &'a dyn Host) -> Self {
        Self { host, ..self }
    }

    /// The call whose arguments are being evaluated.
    pub fn call(&self) -> Option<&'a ModuleCall> {
        match &self.member?.block {
            Block::Call(name) => self.module.module().calls.get(name),
            _ => None,
        }
    }

    /// Whether `target` is the block whose own conditions or provisioners are being evaluated.
    pub fn is_own(&self, target: &Target) -> bool {
        match (target, self.member.map(|member| &member.block)) {
            (Target::Variable(name), _) => self.variable.is_some_and(|(own, _)| own == name),
            (Target::Resource(name), Some(Block::Resource(own))) => name == own,
            _ => false,
        }
    }

    fn each_value(&self) -> Evaluated<Value> {
        let unknown = Value::unknown(Type::Any);
        let Some(Member {
            block,
            key: Some(key),
        }) = self.member
        else {
            return Ok(unknown);
        };
        match self.evaluation.expansion(self.module, block)? {
            Expansion::Each {
                follows: Some(other),
                ..
            } => self.evaluation.member(self.module, &other, Some(key)),
            Expansion::Each { entries, .. } => Ok(entries.get(key).cloned().unwrap_or(unknown)),
            _ => Ok(unknown),
        }
    }

    /// Follows `steps` as far as one instance, and one output of that, so that no other is read.
    fn part_of(&self, block: Block, steps: &[Selector]) -> Evaluated<Resolved> {
        let (evaluation, module) = (self.evaluation, self.module);
        let expansion = evaluation.expansion(module, &block)?;
        let Some(key) = expansion.select(steps.first()) else {
            let value = match expansion {
                // The step is going to fail, and reading the other instances could lead back here.
                Expansion::Count(_) | Expansion::Each { .. } if !steps.is_empty() => {
                    let keys = expansion.keys().into_iter();
                    expansion.gather(keys.map(|key| (key, Value::unknown(Type::Any))))
                }
                _ => evaluation.value(module, &Subject::Whole(block))?,
            };
            return Ok(Resolved { value, steps: 0 });
        };
        let taken = usize::from(key.is_some());
        if let (Block::Call(name), Some(output)) =
            (&block, steps.get(taken).and_then(Selector::name))
        {
            let child = evaluation.child(module, name, key.as_ref());
            if child.module().outputs.contains_key(output) {
                let value = evaluation.value(&child, &Subject::Output(output.clone()))?;
                return Ok(Resolved {
                    value,
                    steps: taken + 1,
                });
            }
        }
        let value = evaluation.member(module, &block, key.as_ref())?;
        Ok(Resolved {
            value,
            steps: taken,
        })
    }
}

impl Scope for Frame<'_> {
    fn resolve(&self, traversal: &Traversal) -> Evaluated<Resolved> {
        let (evaluation, module) = (self.evaluation, self.module);
        let (target, taken) = module.module().target(traversal)?;
        let absent = || {
            let detail = format!("There is no {traversal} here.");
            traversal.span.error("Invalid reference", detail)
        };
        let further = |block| {
            let Resolved { value, steps } = self.part_of(block, &traversal.steps[taken..])?;
            Ok(Resolved {
                value,
                steps: taken + steps,
            })
        };
        let own = self.variable.map(|(_, value)| value).or(self.itself);
        let key = self.member.and_then(|member| member.key.as_ref());
        let value = match target {
            _ if self.is_own(&target) => own.ok_or_else(absent)?.clone(),
            Target::Resource(name) => return further(Block::Resource(name)),
            Target::Call(name) => return further(Block::Call(name)),
            Target::Variable(name) => evaluation.value(module, &Subject::Variable(name))?,
            Target::Local(name) => evaluation.value(module, &Subject::Local(name))?,
            Target::CountIndex => {
                let index = key.filter(|key| matches!(key, InstanceKey::Index(_)));
                key_value(index.ok_or_else(absent)?)
            }
            Target::EachKey => key_value(key.ok_or_else(absent)?),
            Target::EachValue => self.each_value()?,
            Target::Itself => self.itself.ok_or_else(absent)?.clone(),
            Target::PathModule => module.blueprint.tree.directory.as_str().into(),
            Target::PathRoot => ".".into(),
            Target::PathCwd => evaluation.program.files.started_in(),
            Target::Workspace => evaluation.program.workspace.as_str().into(),
            Target::Applying => {
                let is_applying = evaluation
                    .outside
                    .occasion()
                    .is_some_and(|it| it.is_applying);
                Value::from(is_applying).with_marks(Marks::EPHEMERAL)
            }
        };
        Ok(Resolved {
            value,
            steps: taken,
        })
    }

    fn host(&self) -> &dyn Host {
        self.host
    }

    fn call_provider(
        &self,
        function: ProviderFunction<'_>,
        arguments: Vec<Value>,
    ) -> Option<Result<Value, FunctionError>> {
        let source = self.module.blueprint.tree.source_of(function.provider);
        calls::call(
            &*self.evaluation.catalogue,
            &source,
            function.name,
            arguments,
        )
    }
}
