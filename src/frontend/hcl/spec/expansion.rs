//! Which instances a block has: `count`, `for_each` and `enabled`.

use std::collections::BTreeMap;
use std::rc::Rc;

use pravo_hcl::module::{InstanceKey, Repetition, Target};
use pravo_hcl::{Data, Diagnostic, Expression, Marks, Selector, Type, Value};

use super::evaluation::Evaluation;
use super::instance::{Block, Evaluated, ModuleInstance};

/// The most instances that a root may have, of resources and modules together.
pub const MOST_INSTANCES: usize = 1_000_000;

#[derive(Clone)]
pub enum Expansion {
    /// It waits for a result.
    Unknown,
    Single,
    Disabled,
    Count(usize),
    Each {
        entries: Rc<BTreeMap<InstanceKey, Value>>,
        /// The block that `for_each` names as a whole. `each.value` is then its instance with the
        /// same key, and only the keys of `entries` count.
        follows: Option<Block>,
    },
}

impl Expansion {
    pub fn keys(&self) -> Vec<Option<InstanceKey>> {
        match self {
            Self::Unknown | Self::Disabled => Vec::new(),
            Self::Single => vec![None],
            Self::Count(count) => (0..)
                .take(*count)
                .map(InstanceKey::Index)
                .map(Some)
                .collect(),
            Self::Each { entries, .. } => entries.keys().cloned().map(Some).collect(),
        }
    }

    /// The value of the whole block, given those of its instances.
    pub fn gather(&self, members: impl IntoIterator<Item = (Option<InstanceKey>, Value)>) -> Value {
        let mut members = members.into_iter();
        match self {
            Self::Unknown => Value::unknown(Type::Any),
            Self::Single | Self::Disabled => {
                (members.next()).map_or(Value::null(Type::Any), |(_, value)| value)
            }
            Self::Count(_) => Value::tuple(members.map(|(_, value)| value)),
            Self::Each { .. } => Value::object(members.filter_map(|member| match member {
                (Some(InstanceKey::Name(name)), value) => Some((name, value)),
                _ => None,
            })),
        }
    }

    /// The key of the instance that a reference means if `step` follows the block's name. `None` if
    /// it means no single instance that exists.
    pub fn select(&self, step: Option<&Selector>) -> Option<Option<InstanceKey>> {
        let key = match (self, step) {
            (Self::Single, _) => return Some(None),
            (Self::Count(count), Some(Selector::Key(key))) => {
                let index = key.convert(&Type::Number).ok()?.as_number()?.to_i64()?;
                (usize::try_from(index).ok()? < *count).then_some(InstanceKey::Index(index))?
            }
            (Self::Each { entries, .. }, Some(step)) => {
                let name = match step {
                    Selector::Attribute(name) => name.clone(),
                    Selector::Key(key) => key.convert(&Type::String).ok()?.as_str()?.clone(),
                };
                Some(InstanceKey::Name(name)).filter(|key| entries.contains_key(key))?
            }
            _ => return None,
        };
        Some(Some(key))
    }
}

pub fn key_value(key: &InstanceKey) -> Value {
    match key {
        InstanceKey::Index(index) => (*index).into(),
        InstanceKey::Name(name) => name.clone().into(),
    }
}

impl ModuleInstance {
    pub fn repetition(&self, block: &Block) -> Repetition {
        let module = self.module();
        let for_each = match block {
            Block::Resource(name) => return module.resources[name].repetition.clone(),
            Block::Call(name) => return module.calls[name].repetition.clone(),
            Block::Provider(index) => &self.blueprint.providers[*index].for_each,
            Block::Import(index) => &module.imports[*index].for_each,
        };
        (for_each.clone()).map_or(Repetition::Single, Repetition::ForEach)
    }

    /// The other block with `for_each` that the `for_each` of `block` names, and does nothing else to.
    pub fn followed(&self, block: &Block) -> Option<Block> {
        let Repetition::ForEach(expression) = self.repetition(block) else {
            return None;
        };
        let traversal = expression.as_traversal().ok()?;
        let (target, taken) = self.module().target(&traversal).ok()?;
        let other = match target {
            Target::Resource(name) => Block::Resource(name),
            Target::Call(name) => Block::Call(name),
            _ => return None,
        };
        // In JSON a string that looks like a reference is only text.
        let is_bare = taken == traversal.steps.len() && !expression.uses().references.is_empty();
        (is_bare && matches!(self.repetition(&other), Repetition::ForEach(_))).then_some(other)
    }
}

impl Evaluation {
    /// The keys of the block's instances, or none while those cannot be listed.
    pub fn listed_keys(
        &self,
        module: &Rc<ModuleInstance>,
        block: &Block,
    ) -> Vec<Option<InstanceKey>> {
        let expansion = self.expansion(module, block);
        expansion.as_ref().map(Expansion::keys).unwrap_or_default()
    }

    pub fn expansion(&self, module: &Rc<ModuleInstance>, block: &Block) -> Evaluated<Expansion> {
        // Most blocks are not repeated, and a memo for each would only take room.
        let repetition = module.repetition(block);
        if matches!(repetition, Repetition::Single) {
            return Ok(Expansion::Single);
        }
        module.expansions.get(&self.tracker, block, || {
            if let Some(other) = module.followed(block) {
                return Ok(match self.expansion(module, &other)? {
                    Expansion::Each { entries, .. } => Expansion::Each {
                        entries,
                        follows: Some(other),
                    },
                    _ => Expansion::Unknown,
                });
            }
            let evaluate = |expression: &Expression| expression.evaluate(&self.frame(module));
            Ok(match &repetition {
                Repetition::Single => Expansion::Single,
                Repetition::Count(it) => count(&evaluate(it)?, it)?,
                Repetition::Enabled(it) => enabled(&evaluate(it)?, it)?,
                Repetition::ForEach(it) => for_each(&evaluate(it)?, it, block)?,
            })
        })
    }
}

/// `value` as a `ty` that is not null and may decide what is stored.
fn decisive(
    value: &Value,
    ty: &Type,
    invalid: impl Fn(&str) -> Diagnostic,
) -> Result<Value, Diagnostic> {
    if value.marks().contains(Marks::EPHEMERAL) {
        return Err(invalid("It is ephemeral, and addresses are stored."));
    }
    if value.is_null() {
        return Err(invalid("It cannot be null."));
    }
    (value.convert(ty)).map_err(|error| invalid(&format!("Unsuitable value: {error}.")))
}

fn count(value: &Value, at: &Expression) -> Result<Expansion, Diagnostic> {
    let invalid = |detail: &str| at.span().error("Invalid count", detail);
    let value = decisive(value, &Type::Number, invalid)?;
    let Some(number) = value.as_number() else {
        return Ok(Expansion::Unknown);
    };
    let count = number.to_i64().and_then(|it| usize::try_from(it).ok());
    let count = count.filter(|count| *count <= MOST_INSTANCES);
    let range = || {
        invalid(&format!(
            "It must be a whole number from 0 to {MOST_INSTANCES}."
        ))
    };
    Ok(Expansion::Count(count.ok_or_else(range)?))
}

fn enabled(value: &Value, at: &Expression) -> Result<Expansion, Diagnostic> {
    let invalid = |detail: &str| at.span().error("Invalid enabled", detail);
    if value.marks().contains(Marks::SENSITIVE) {
        return Err(invalid("It is sensitive, and a plan would show it."));
    }
    Ok(match decisive(value, &Type::Bool, invalid)?.as_bool() {
        None => Expansion::Unknown,
        Some(true) => Expansion::Single,
        Some(false) => Expansion::Disabled,
    })
}

fn for_each(value: &Value, at: &Expression, block: &Block) -> Result<Expansion, Diagnostic> {
    let invalid = |detail: &str| at.span().error("Invalid for_each", detail);
    if value.marks().contains(Marks::SENSITIVE) {
        return Err(invalid(
            "It is sensitive, and its keys would be shown and stored in addresses.",
        ));
    }
    let (value, ty) = (decisive(value, &Type::Any, invalid)?, value.ty());
    let is_suitable = match &ty {
        Type::Any | Type::Map(_) | Type::Object(_) => true,
        Type::Set(element) => {
            matches!(**element, Type::String | Type::Any) || value.children().next().is_none()
        }
        Type::Tuple(_) | Type::List(_) => matches!(block, Block::Import(_)),
        _ => false,
    };
    if !is_suitable {
        let detail = format!(
            "It must be a map or a set of strings, and is a {}.",
            ty.name()
        );
        return Err(invalid(&detail));
    }
    if !value.is_known() || (matches!(value.data(), Data::Set(_)) && !value.is_wholly_known()) {
        return Ok(Expansion::Unknown);
    }
    let entry = |(key, value): (Value, &Value)| {
        let index = key.as_number().and_then(|index| index.to_i64());
        let key = (key.as_str().cloned().map(InstanceKey::Name)).or(index.map(InstanceKey::Index));
        Ok((
            key.ok_or_else(|| invalid("The set cannot hold null."))?,
            value.clone(),
        ))
    };
    Ok(Expansion::Each {
        entries: Rc::new(
            value
                .pairs()
                .map(entry)
                .collect::<Result<_, Diagnostic>>()?,
        ),
        follows: None,
    })
}
