//! Provider structs: which are instances, which are aliases, and what each is called.

use std::collections::HashMap;
use std::rc::Rc;

use pravo_cue::{Input, Inputs, NodeId, Shape};
use pravo_providers::{Constraints, Source};

use super::address::node_addr;
use super::error::invalid;
use super::fields::{field, literal};
use crate::graph::{Addr, Instance, SpecError};

/// The instance that each provider struct stands for. An alias shares that of its original.
pub(super) struct Instances(HashMap<NodeId, Rc<Instance>>);

/// A provider struct and its evaluated fields.
type Provider<'a> = (&'a pravo_cue::Node, Inputs);

/// What a provider struct that is no alias says of itself. It lacks only the key of an
/// [`Instance`], which depends on the other providers.
struct Declared<'a> {
    found: &'a pravo_cue::Node,
    addr: Addr,
    source: Source,
    version: Option<String>,
    path: Option<String>,
    former_source: Option<Source>,
}

impl Instances {
    pub fn new(providers: &[Provider<'_>]) -> Result<Self, SpecError> {
        let by_id: HashMap<NodeId, &Provider<'_>> = providers.iter().map(|p| (p.0.id, p)).collect();
        let copied_from = |provider: &&Provider<'_>| by_id.get(&provider.0.made_from?).copied();

        let mut declared = Vec::new();
        for provider in providers.iter().filter(|p| copied_from(p).is_none()) {
            declared.push(read(provider)?);
        }
        check_one_version(&declared)?;
        let mut instances = HashMap::new();
        for provider in &declared {
            let instance = Instance {
                addr: provider.addr.clone(),
                source: provider.source.clone(),
                key: key(provider, &declared).into(),
                version: provider.version.clone(),
                path: provider.path.clone(),
                former_source: provider.former_source.clone(),
            };
            instances.insert(provider.found.id, Rc::new(instance));
        }

        for alias in providers.iter().filter(|p| copied_from(p).is_some()) {
            let chain = std::iter::successors(Some(alias), copied_from).take(providers.len());
            let original = chain.last().unwrap_or(alias);
            let Some(instance) = instances.get(&original.0.id).cloned() else {
                return Err(SpecError::Cycle(vec![node_addr(alias.0)]));
            };
            check_adds_nothing(alias, original)?;
            instances.insert(alias.0.id, instance);
        }
        Ok(Self(instances))
    }

    pub fn get(&self, provider: NodeId) -> Option<Rc<Instance>> {
        self.0.get(&provider).cloned()
    }
}

fn read<'a>((found, inputs): &Provider<'a>) -> Result<Declared<'a>, SpecError> {
    let addr = node_addr(found);
    let meta = |name| literal(addr.as_str(), &inputs.fields, name);
    let invalid = |name: &str, problem: String| {
        let position = field(&inputs.fields, name).and_then(|input| input.position.as_ref());
        invalid(format!("{addr}.{name}"), problem, position)
    };
    let source = |name| match meta(name)? {
        None => Ok(None),
        Some(text) => (text.parse::<Source>().map(Some)).map_err(|e| invalid(name, e.to_string())),
    };
    let version = meta("$version")?;
    if let Some(Err(error)) = version.as_deref().map(str::parse::<Constraints>) {
        return Err(invalid("$version", error.to_string()));
    }
    Ok(Declared {
        found,
        source: source("$source")?.ok_or_else(|| invalid("$source", "is missing".to_owned()))?,
        version,
        path: meta("$path")?,
        former_source: source("$from")?,
        addr,
    })
}

/// Refuses two instances of one provider that differ in their `$version` or their `$path`.
fn check_one_version(declared: &[Declared<'_>]) -> Result<(), SpecError> {
    for (index, this) in declared.iter().enumerate() {
        let earlier = declared[..index].iter();
        for other in earlier.filter(|other| other.source == this.source) {
            for (name, ours, theirs) in [
                ("$version", &this.version, &other.version),
                ("$path", &this.path, &other.path),
            ] {
                if let (Some(ours), Some(theirs)) = (ours, theirs)
                    && ours != theirs
                {
                    let problem = format!(
                        "{name} is {ours:?}, but {} has {theirs:?}; a root runs one version of {}",
                        other.addr, this.source
                    );
                    let position = this.found.position.as_ref();
                    return Err(invalid(&this.addr, problem, position));
                }
            }
        }
    }
    Ok(())
}

/// The name under which records know an instance. It is the provider's type, with the namespace
/// before it if another provider has the same type, and the address after it if the provider has
/// several instances.
fn key(this: &Declared<'_>, all: &[Declared<'_>]) -> String {
    let source = &this.source;
    let mut others = all.iter().filter(|other| other.addr != this.addr);
    let clashes = |other: &Declared<'_>| {
        other.source != *source && other.source.type_name() == source.type_name()
    };
    let local = if others.clone().any(clashes) {
        format!("{}_{}", source.namespace(), source.type_name())
    } else {
        source.type_name().to_owned()
    };
    if others.any(|other| other.source == *source) {
        format!("{local}.{}", this.addr)
    } else {
        local
    }
}

/// Refuses an alias that sets anything of its own, because it runs as its original does.
fn check_adds_nothing(alias: &Provider<'_>, original: &Provider<'_>) -> Result<(), SpecError> {
    let Some((name, input)) = first_addition(&alias.1.fields, &original.1.fields) else {
        return Ok(());
    };
    let problem = format!(
        "it is an alias of the provider {}, so it cannot set {name}; \
         for other settings, build a new provider from #Provider",
        original.0.address
    );
    let position = input.position.as_ref();
    Err(invalid(&alias.0.address, problem, position))
}

/// The first of `fields` that `original` lacks, or has with another value.
fn first_addition<'a>(
    fields: &'a [(String, Input)],
    original: &[(String, Input)],
) -> Option<&'a (String, Input)> {
    fields
        .iter()
        .find(|(name, input)| match field(original, name) {
            Some(theirs) => !same(input, theirs),
            None => !matches!(input.shape, Shape::Unset),
        })
}

fn same(left: &Input, right: &Input) -> bool {
    match (&left.shape, &right.shape) {
        (Shape::Bool(left), Shape::Bool(right)) => left == right,
        (Shape::Number(left), Shape::Number(right))
        | (Shape::String(left), Shape::String(right)) => left == right,
        (Shape::List(left), Shape::List(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(a, b))
        }
        (Shape::Struct(left), Shape::Struct(right)) => first_addition(left, right).is_none(),
        (left, right) => std::mem::discriminant(left) == std::mem::discriminant(right),
    }
}
