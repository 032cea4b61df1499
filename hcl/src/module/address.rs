//! Addresses of modules and resources, as `moved`, `import` and `removed` write them.

use std::fmt;

use crate::value::Quoted;
use crate::{Diagnostic, Expression, Selector, Str, Traversal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Managed,
    Data,
    Ephemeral,
}

impl Mode {
    /// The mode of a kind of block, which can also start a reference.
    pub(super) fn from_keyword(keyword: &str) -> Option<Self> {
        match keyword {
            "resource" => Some(Self::Managed),
            "data" => Some(Self::Data),
            "ephemeral" => Some(Self::Ephemeral),
            _ => None,
        }
    }
}

/// A resource within its module. It displays as `aws_vpc.main` or `data.aws_region.current`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceName {
    pub mode: Mode,
    pub ty: Str,
    pub name: Str,
}

impl fmt::Display for ResourceName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.mode {
            Mode::Managed => "",
            Mode::Data => "data.",
            Mode::Ephemeral => "ephemeral.",
        };
        write!(out, "{prefix}{}.{}", self.ty, self.name)
    }
}

/// Which instance of a block with `count` or `for_each` is meant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    Index(i64),
    Name(Str),
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(out, "[{index}]"),
            Self::Name(name) => write!(out, "[{}]", Quoted(name)),
        }
    }
}

/// A module call, or a resource in one, relative to the module in which it is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub modules: Vec<(Str, Option<InstanceKey>)>,
    pub resource: Option<(ResourceName, Option<InstanceKey>)>,
}

impl Address {
    pub fn parse(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let steps = [
            &[Selector::Attribute(traversal.root.clone())],
            &traversal.steps[..],
        ]
        .concat();
        let detail = "An address is any number of module.NAME, and then perhaps TYPE.NAME. Each may have a string or a whole number as its key.";
        Self::from_steps(&steps).ok_or_else(|| traversal.span.error("Invalid address", detail))
    }

    /// The address with this spelling, as a state has it. `None` if the text is no address.
    pub fn from_text(text: &str) -> Option<Self> {
        let expression = Expression::parse("an address", text).ok()?;
        Self::parse(&expression.as_traversal().ok()?).ok()
    }

    fn from_steps(mut steps: &[Selector]) -> Option<Self> {
        use Selector::Attribute;
        let mut address = Self::default();
        while let [Attribute(first), Attribute(second), rest @ ..] = steps {
            steps = rest;
            if first == "module" {
                address
                    .modules
                    .push((second.clone(), take_key(&mut steps)?));
                continue;
            }
            let (mode, ty, name) = match (
                Mode::from_keyword(first).filter(|mode| *mode != Mode::Managed),
                rest,
            ) {
                (None, _) => (Mode::Managed, first, second),
                (Some(mode), [Attribute(name), rest @ ..]) => {
                    steps = rest;
                    (mode, second, name)
                }
                _ => return None,
            };
            address.resource = Some((
                ResourceName {
                    mode,
                    ty: ty.clone(),
                    name: name.clone(),
                },
                take_key(&mut steps)?,
            ));
            break;
        }
        steps.is_empty().then_some(address)
    }

    pub(super) fn mode(&self) -> Option<Mode> {
        self.resource.as_ref().map(|(name, _)| name.mode)
    }

    pub(super) fn has_keys(&self) -> bool {
        self.modules.iter().any(|(_, key)| key.is_some())
            || matches!(self.resource, Some((_, Some(_))))
    }
}

/// Takes the next step if it is a key. Gives `None` if that is not one that an instance can have.
fn take_key(steps: &mut &[Selector]) -> Option<Option<InstanceKey>> {
    let [Selector::Key(key), rest @ ..] = *steps else {
        return Some(None);
    };
    *steps = rest;
    Some(Some(match key.as_str() {
        Some(name) => InstanceKey::Name(name.clone()),
        None => InstanceKey::Index(key.as_number()?.to_i64()?),
    }))
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules = self
            .modules
            .iter()
            .map(|(name, key)| (format!("module.{name}"), key));
        let resource = self
            .resource
            .iter()
            .map(|(name, key)| (name.to_string(), key));
        let parts = modules
            .chain(resource)
            .map(|(name, key)| key.iter().fold(name, |name, key| format!("{name}{key}")));
        out.write_str(&Vec::from_iter(parts).join("."))
    }
}
