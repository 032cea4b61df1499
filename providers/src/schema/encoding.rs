//! Encoding the objects of a schema.
//!
//! On the wire, a list or map of blocks that holds a dynamic attribute is itself dynamic, and the
//! attribute is not. In memory it is the other way round, so that every block has one form.

use std::borrow::Cow;

use super::{Attribute, Block, Nested, Nesting, Shape};
use crate::{Type, Value, ValueError};

/// Encodes and decodes the objects of one block. It is worth keeping for several values, since
/// working out the type of a large block costs more than encoding an object does.
pub(crate) struct Encoding<'a> {
    block: &'a Block,
    wire_type: Type,
}

impl Encoding<'_> {
    pub(crate) fn encode_msgpack(&self, value: &Value) -> Result<Vec<u8>, ValueError> {
        self.wire_type.encode_msgpack(&self.for_wire(value))
    }

    pub(crate) fn decode_msgpack(&self, bytes: &[u8]) -> Result<Value, ValueError> {
        Ok(self.for_memory(self.wire_type.decode_msgpack(bytes)?))
    }

    pub(crate) fn decode_json(&self, json: &serde_json::Value) -> Result<Value, ValueError> {
        Ok(self.for_memory(self.wire_type.decode_json(json)?))
    }

    fn for_wire<'v>(&self, value: &'v Value) -> Cow<'v, Value> {
        let mut value = Cow::Borrowed(value);
        if self.wire_type.contains_dynamic() {
            self.block.tag_blocks(value.to_mut());
        }
        value
    }

    fn for_memory(&self, mut value: Value) -> Value {
        self.block.untag_blocks(&mut value);
        value
    }
}

impl Block {
    /// The JSON that a state holds. Fails on an unknown.
    pub fn encode_json(&self, value: &Value) -> Result<serde_json::Value, ValueError> {
        let encoding = self.encoding();
        encoding.wire_type.encode_json(&encoding.for_wire(value))
    }

    pub fn decode_json(&self, json: &serde_json::Value) -> Result<Value, ValueError> {
        self.encoding().decode_json(json)
    }

    pub fn encode_msgpack(&self, value: &Value) -> Result<Vec<u8>, ValueError> {
        self.encoding().encode_msgpack(value)
    }

    pub fn decode_msgpack(&self, bytes: &[u8]) -> Result<Value, ValueError> {
        self.encoding().decode_msgpack(bytes)
    }

    pub(crate) fn encoding(&self) -> Encoding<'_> {
        Encoding {
            block: self,
            wire_type: self.wire_type(),
        }
    }

    /// The type of this block's values in memory.
    pub fn value_type(&self) -> Type {
        self.object_type(Attribute::value_type)
    }

    pub(crate) fn wire_type(&self) -> Type {
        self.object_type(|attribute| match &attribute.shape {
            Shape::Block(nested) if nested.is_dynamic() => Type::Dynamic,
            Shape::Block(nested) => nested.collection_of(nested.block.wire_type()),
            _ => attribute.value_type(),
        })
    }

    fn object_type(&self, type_of: impl Fn(&Attribute) -> Type) -> Type {
        Type::Object(
            self.attributes
                .iter()
                .map(|(name, attribute)| (name.clone(), type_of(attribute)))
                .collect(),
        )
    }

    fn contains_dynamic(&self) -> bool {
        self.attributes
            .values()
            .any(|attribute| match &attribute.shape {
                Shape::Value(value_type) => value_type.contains_dynamic(),
                Shape::Nested(nested) | Shape::Block(nested) => nested.block.contains_dynamic(),
            })
    }

    fn blocks_mut<'a>(
        &'a self,
        value: &'a mut Value,
    ) -> impl Iterator<Item = (&'a Nested, &'a mut Value)> {
        let entries = if let Value::Map(entries) = value {
            Some(entries)
        } else {
            None
        };
        entries.into_iter().flatten().filter_map(|(name, value)| {
            match &self.attributes.get(name)?.shape {
                Shape::Block(nested) => Some((nested, value)),
                _ => None,
            }
        })
    }

    fn tag_blocks(&self, value: &mut Value) {
        for (nested, value) in self.blocks_mut(value) {
            nested
                .objects_mut(value)
                .into_iter()
                .for_each(|object| nested.block.tag_blocks(object));
            if nested.is_dynamic() {
                let declared = nested.block.wire_type();
                let actual = match &*value {
                    Value::List(items) => {
                        Type::Tuple(items.iter().map(|item| concrete(&declared, item)).collect())
                    }
                    Value::Map(entries) => Type::Object(
                        entries
                            .iter()
                            .map(|(key, entry)| (key.clone(), concrete(&declared, entry)))
                            .collect(),
                    ),
                    _ => Type::Dynamic,
                };
                *value = Value::tagged(actual, std::mem::take(value));
            }
        }
    }

    fn untag_blocks(&self, value: &mut Value) {
        for (nested, value) in self.blocks_mut(value) {
            if let Value::Dynamic(actual, inner) = value {
                let mut inner = std::mem::take(&mut **inner);
                tag_dynamic_parts(
                    &nested.collection_of(nested.block.wire_type()),
                    actual,
                    &mut inner,
                );
                *value = inner;
            }
            nested
                .objects_mut(value)
                .into_iter()
                .for_each(|object| nested.block.untag_blocks(object));
        }
    }
}

impl Attribute {
    pub fn value_type(&self) -> Type {
        match &self.shape {
            Shape::Value(value_type) => value_type.clone(),
            Shape::Nested(nested) | Shape::Block(nested) => {
                nested.collection_of(nested.block.value_type())
            }
        }
    }
}

impl Nested {
    fn is_dynamic(&self) -> bool {
        matches!(self.nesting, Nesting::List | Nesting::Map) && self.block.contains_dynamic()
    }

    fn collection_of(&self, object: Type) -> Type {
        match self.nesting {
            Nesting::Single | Nesting::Group => object,
            Nesting::List => Type::list(object),
            Nesting::Set => Type::set(object),
            Nesting::Map => Type::map(object),
        }
    }
}

/// `declared`, with the types that `value` has in place of the dynamic ones.
fn concrete(declared: &Type, value: &Value) -> Type {
    let element = |declared: &Type| {
        let sample = value
            .children()
            .map(|(_, child)| child)
            .find(|child| !matches!(child, Value::Null | Value::Unknown));
        concrete(declared, sample.unwrap_or(&Value::Null))
    };
    match declared {
        Type::Dynamic => Type::infer(value),
        Type::List(declared) => Type::list(element(declared)),
        Type::Set(declared) => Type::set(element(declared)),
        Type::Map(declared) => Type::map(element(declared)),
        Type::Object(attributes) => Type::Object(
            attributes
                .iter()
                .map(|(name, declared)| (name.clone(), concrete(declared, value.field(name))))
                .collect(),
        ),
        Type::Tuple(elements) => {
            let items = value
                .as_list()
                .into_iter()
                .flatten()
                .chain(std::iter::repeat(&Value::Null));
            Type::Tuple(
                elements
                    .iter()
                    .zip(items)
                    .map(|(declared, item)| concrete(declared, item))
                    .collect(),
            )
        }
        primitive => primitive.clone(),
    }
}

/// Tags the parts of `value` that are declared dynamic with their share of the `actual` type.
fn tag_dynamic_parts(declared: &Type, actual: &Type, value: &mut Value) {
    match value {
        _ if *declared == Type::Dynamic => {
            *value = Value::tagged(actual.clone(), std::mem::take(value))
        }
        Value::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if let Some((declared, actual)) = declared.item(index).zip(actual.item(index)) {
                    tag_dynamic_parts(declared, actual, item);
                }
            }
        }
        Value::Map(entries) => {
            for (key, entry) in entries {
                if let Some((declared, actual)) = declared.entry(key).zip(actual.entry(key)) {
                    tag_dynamic_parts(declared, actual, entry);
                }
            }
        }
        _ => {}
    }
}
