//! What a provider says about its types.

mod conform;
mod encoding;
mod marks;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::encoding::Encoding;
use crate::Type;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderSchema {
    /// The provider's own configuration.
    pub provider: Block,
    pub provider_meta: Option<Block>,
    pub capabilities: Capabilities,
    pub resources: BTreeMap<String, Schema>,
    pub data_sources: BTreeMap<String, Schema>,
    pub ephemerals: BTreeMap<String, Schema>,
    pub functions: BTreeMap<String, Function>,
}

/// The three families of types that have a [`Schema`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Resource,
    DataSource,
    Ephemeral,
}

impl ProviderSchema {
    pub fn family(&self, family: Family) -> &BTreeMap<String, Schema> {
        match family {
            Family::Resource => &self.resources,
            Family::DataSource => &self.data_sources,
            Family::Ephemeral => &self.ephemerals,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    /// The provider wants to plan destructions too.
    pub plan_destroy: bool,
    /// The provider works without being asked for its schema first.
    pub get_provider_schema_optional: bool,
    pub move_resource_state: bool,
}

/// One type of resource, data source or ephemeral resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The name of the type, such as `random_pet`.
    pub name: String,
    pub version: u64,
    pub block: Block,
    pub identity: Option<IdentitySchema>,
}

/// An object of named attributes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    /// Nested blocks are here too, as attributes of the shape [`Shape::Block`].
    pub attributes: BTreeMap<String, Attribute>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub deprecated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub computed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sensitive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deprecated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Value(Type),
    /// A nested attribute: null when absent.
    Nested(Nested),
    /// A nested block: empty when absent, and never computed.
    Block(Nested),
}

/// One object or a collection of objects, each with a schema of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nested {
    pub nesting: Nesting,
    pub block: Block,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_items: usize,
    /// Zero means no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nesting {
    Single,
    /// Like `Single`, but never null.
    Group,
    List,
    Set,
    Map,
}

/// The attributes that identify a remote object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IdentitySchema {
    pub version: u64,
    /// `required` and `optional` here say what an import must and may give.
    pub block: Block,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub result: Type,
    pub description: String,
    pub deprecated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub value_type: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Block {
    pub fn new<K: Into<String>>(attributes: impl IntoIterator<Item = (K, Attribute)>) -> Self {
        let attributes = attributes
            .into_iter()
            .map(|(name, attribute)| (name.into(), attribute));
        Self {
            attributes: attributes.collect(),
            ..Self::default()
        }
    }
}

impl Attribute {
    pub fn required(shape: impl Into<Shape>) -> Self {
        Self {
            required: true,
            ..Self::new(shape.into())
        }
    }

    pub fn optional(shape: impl Into<Shape>) -> Self {
        Self {
            optional: true,
            ..Self::new(shape.into())
        }
    }

    pub fn computed(shape: impl Into<Shape>) -> Self {
        Self {
            computed: true,
            ..Self::new(shape.into())
        }
    }

    /// An attribute with no flag set.
    pub(crate) fn new(shape: Shape) -> Self {
        Self {
            shape,
            description: String::new(),
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            deprecated: false,
            write_only: false,
        }
    }

    /// The schema of the objects inside, for a nested attribute or block.
    pub fn nested(&self) -> Option<&Nested> {
        match &self.shape {
            Shape::Value(_) => None,
            Shape::Nested(nested) | Shape::Block(nested) => Some(nested),
        }
    }

    /// Whether only the provider may set it.
    pub fn is_read_only(&self) -> bool {
        self.computed && !self.optional
    }
}

impl From<Type> for Shape {
    fn from(value_type: Type) -> Self {
        Self::Value(value_type)
    }
}

impl Nested {
    pub fn new(nesting: Nesting, block: Block) -> Self {
        Self {
            nesting,
            block,
            min_items: 0,
            max_items: 0,
        }
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self.nesting, Nesting::Single | Nesting::Group)
    }
}

impl Function {
    /// The parameter that takes the argument at `index`.
    pub fn parameter(&self, index: usize) -> Option<&Parameter> {
        self.parameters.get(index).or(self.variadic.as_ref())
    }
}
