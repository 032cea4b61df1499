//! The shape of a body that becomes a value, as a provider's schema describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Schema, Str, Type, Value};

#[derive(Clone, Debug)]
pub struct AttributeSpec {
    /// The type, in which the attributes of objects may be optional.
    pub ty: Type,
    pub required: bool,
    /// Whether a list or set of objects may also be written as blocks, as older providers allow.
    pub allows_blocks: bool,
}

/// How the blocks of one kind form a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// One object, or null without a block.
    Single,
    /// One object, which without a block is that of an empty block.
    Group,
    List,
    Set,
    /// A map by each block's label.
    Map,
}

#[derive(Clone, Debug)]
pub struct BlockSpec {
    pub nesting: Nesting,
    pub spec: Arc<Spec>,
    pub min_items: usize,
    pub max_items: Option<usize>,
}

impl BlockSpec {
    pub(super) fn labels(&self) -> usize {
        usize::from(self.nesting == Nesting::Map)
    }

    /// Blocks in which a type is open can differ, so they form a tuple or an object.
    pub(super) fn ty(&self) -> Type {
        let element = self.spec.ty.clone();
        match self.nesting {
            Nesting::Single | Nesting::Group => element,
            Nesting::Set => Type::set(element),
            _ if element.has_any() => Type::Any,
            Nesting::List => Type::list(element),
            Nesting::Map => Type::map(element),
        }
    }

    /// The value of some blocks, each with its label. Gives `None` if they cannot form a set.
    pub(super) fn collect(&self, blocks: Vec<(Str, Value)>) -> Option<Value> {
        let element = self.spec.ty.clone();
        let allows_any_type = element.has_any();
        if self.nesting == Nesting::Map {
            return Some(if allows_any_type {
                Value::object(blocks)
            } else {
                Value::map(element, blocks)
            });
        }
        let mut values = blocks.into_iter().map(|(_, value)| value);
        Some(match self.nesting {
            Nesting::Single => values.next().unwrap_or_else(|| Value::null(element)),
            Nesting::Group => values.next().unwrap_or_else(|| self.spec.empty()),
            Nesting::Set if allows_any_type => {
                Value::tuple(values).convert(&Type::set(element)).ok()?
            }
            Nesting::Set => Value::set(element, values),
            _ if allows_any_type => Value::tuple(values),
            _ => Value::list(element, values),
        })
    }
}

/// The attributes and blocks of a body. Build it once for each type of resource.
#[derive(Debug)]
pub struct Spec {
    pub(super) attributes: BTreeMap<Str, AttributeSpec>,
    pub(super) blocks: BTreeMap<Str, BlockSpec>,
    /// The other form of the attributes that may be written as blocks.
    pub(super) attributes_as_blocks: BTreeMap<Str, BlockSpec>,
    pub(super) schema: Schema,
    ty: Type,
}

impl Spec {
    pub fn new(attributes: BTreeMap<Str, AttributeSpec>, blocks: BTreeMap<Str, BlockSpec>) -> Self {
        let attributes_as_blocks: BTreeMap<Str, BlockSpec> = (attributes.iter())
            .filter(|(_, attribute)| attribute.allows_blocks)
            .filter_map(|(name, attribute)| Some((name.clone(), as_blocks(&attribute.ty)?)))
            .collect();
        let names: Vec<&str> = attributes.keys().map(Str::as_str).collect();
        let mut schema = Schema::default().optional(&names).block("dynamic", 1);
        for (kind, block) in blocks.iter().chain(&attributes_as_blocks) {
            schema = schema.block(kind, block.labels());
        }
        let attribute_types = attributes
            .iter()
            .map(|(name, each)| (name.clone(), each.ty.without_optional()));
        let block_types = blocks
            .iter()
            .map(|(kind, block)| (kind.clone(), block.ty()));
        let ty = Type::object(attribute_types.chain(block_types));
        Self {
            attributes,
            blocks,
            attributes_as_blocks,
            schema,
            ty,
        }
    }

    /// The type of the decoded value.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value of an empty body.
    pub fn empty(&self) -> Value {
        let attributes = self
            .attributes
            .iter()
            .map(|(name, each)| (name.clone(), Value::null(each.ty.without_optional())));
        let blocks = self
            .blocks
            .iter()
            .filter_map(|(kind, block)| Some((kind.clone(), block.collect(Vec::new())?)));
        Value::object(attributes.chain(blocks))
    }
}

fn as_blocks(ty: &Type) -> Option<BlockSpec> {
    let (nesting, Some(Type::Object(object))) = (match ty {
        Type::List(_) => (Nesting::List, ty.element()),
        Type::Set(_) => (Nesting::Set, ty.element()),
        _ => return None,
    }) else {
        return None;
    };
    let optional = |(name, ty): (&Str, &Type)| {
        (
            name.clone(),
            AttributeSpec {
                ty: ty.clone(),
                required: false,
                allows_blocks: true,
            },
        )
    };
    let spec = Spec::new(
        object.attributes().iter().map(optional).collect(),
        BTreeMap::new(),
    );
    Some(BlockSpec {
        nesting,
        spec: Arc::new(spec),
        min_items: 0,
        max_items: None,
    })
}
