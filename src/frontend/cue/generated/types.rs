//! A schema's attributes and types as CUE.

use pravo_providers::{
    Attribute, Block, Function, Nesting, Parameter, ProviderSchema, Shape, Type,
};

use super::layout::{Field, label, structure};

/// A field with one of these names hides the identifier from everything beside and below it.
const PREDECLARED: [&str; 7] = ["string", "number", "bool", "int", "float", "bytes", "len"];

/// Which attributes of a type to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attributes {
    All,
    /// Only those that must be set.
    Required,
}

/// How to spell types, and which attributes to show.
#[derive(Clone, Copy)]
pub struct Style {
    /// What goes before a predeclared name. It is `__` if a field may hide the plain names.
    prefix: &'static str,
    pub shown: Attributes,
}

impl Style {
    /// The style of text that people read and that is never evaluated.
    pub fn for_reading(shown: Attributes) -> Self {
        Self { prefix: "", shown }
    }

    /// The style of a provider's package, which must evaluate whatever its attributes are called.
    pub fn for_package(schema: &ProviderSchema) -> Self {
        let families = [&schema.resources, &schema.data_sources, &schema.ephemerals];
        let is_hidden = block_hides(&schema.provider)
            || families
                .into_iter()
                .flatten()
                .any(|(name, schema)| hides(name) || block_hides(&schema.block))
            || schema.functions.values().any(function_hides);
        Self {
            prefix: if is_hidden { "__" } else { "" },
            shown: Attributes::All,
        }
    }

    pub fn attributes(self, block: &Block) -> Vec<Field> {
        let shown = block
            .attributes
            .iter()
            .filter(|(_, attribute)| attribute.required || self.shown == Attributes::All);
        shown
            .map(|(name, attribute)| self.attribute(name, attribute))
            .collect()
    }

    fn attribute(self, name: &str, attribute: &Attribute) -> Field {
        let mut value = match &attribute.shape {
            Shape::Value(value_type) => self.of(value_type),
            Shape::Nested(nested) | Shape::Block(nested) => {
                let object = structure(&self.attributes(&nested.block));
                match nested.nesting {
                    Nesting::Single | Nesting::Group => object,
                    Nesting::List | Nesting::Set => format!("[...{object}]"),
                    Nesting::Map => self.map_of(&object),
                }
            }
        };
        if attribute.computed {
            value = or_null(value);
        }
        let flags = [
            ("sensitive", attribute.sensitive),
            ("deprecated", attribute.deprecated),
            ("write_only", attribute.write_only),
        ];
        let flags: Vec<_> = flags
            .into_iter()
            .filter_map(|(flag, is_set)| is_set.then_some(flag))
            .collect();
        if !flags.is_empty() {
            value = format!("{value} @pravo({})", flags.join(","));
        }
        // A required block stays an optional field. As a regular one it would be sent as an empty
        // struct or list where the root does not set it.
        let is_regular_field =
            attribute.computed || (attribute.required && attribute.nested().is_none());
        let mark = if is_regular_field { "" } else { "?" };
        Field::new(label(name) + mark, value).with_comment(&attribute.description)
    }

    pub fn of(self, value_type: &Type) -> String {
        match value_type {
            Type::Bool => format!("{}bool", self.prefix),
            Type::Number => format!("{}number", self.prefix),
            Type::String => format!("{}string", self.prefix),
            Type::Dynamic => "_".to_owned(),
            Type::List(element) | Type::Set(element) => format!("[...{}]", self.of(element)),
            Type::Map(element) => self.map_of(&entry(element, self.of(element))),
            Type::Tuple(elements) => list(elements.iter().map(|element| self.on_one_line(element))),
            Type::Object(attributes) => {
                let fields = attributes
                    .iter()
                    .map(|(name, inner)| Field::new(label(name) + "?", self.of(inner)));
                structure(&fields.collect::<Vec<_>>())
            }
        }
    }

    /// The list of a function's arguments.
    pub fn arguments(self, function: &Function) -> String {
        let argument = |parameter: &Parameter| {
            let value = self.on_one_line(&parameter.value_type);
            if parameter.allow_null {
                or_null(value)
            } else {
                value
            }
        };
        let rest = function
            .variadic
            .iter()
            .map(|parameter| format!("...{}", argument(parameter)));
        list(function.parameters.iter().map(argument).chain(rest))
    }

    /// Spells a type on one line. The elements of a list need that, because the formatter would
    /// change their layout over several lines.
    fn on_one_line(self, value_type: &Type) -> String {
        match value_type {
            Type::List(element) | Type::Set(element) => {
                format!("[...{}]", self.on_one_line(element))
            }
            Type::Map(element) => self.map_of(&entry(element, self.on_one_line(element))),
            Type::Object(attributes) => {
                let fields = attributes
                    .iter()
                    .map(|(name, inner)| format!("{}?: {}", label(name), self.on_one_line(inner)));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            other => self.of(other),
        }
    }

    fn map_of(self, element: &str) -> String {
        format!("{{[{}string]: {element}}}", self.prefix)
    }
}

pub fn or_null(value: String) -> String {
    if value == "_" {
        value
    } else {
        value + " | null"
    }
}

/// The type of a map's values. A scalar may be null, because providers tell a key whose value is
/// null from one that is absent.
fn entry(element: &Type, spelt: String) -> String {
    match element {
        Type::Bool | Type::Number | Type::String => or_null(spelt),
        _ => spelt,
    }
}

fn list(elements: impl Iterator<Item = String>) -> String {
    format!("[{}]", elements.collect::<Vec<_>>().join(", "))
}

fn hides(name: &str) -> bool {
    PREDECLARED.contains(&name)
}

fn block_hides(block: &Block) -> bool {
    type_hides(&block.value_type())
}

fn function_hides(function: &Function) -> bool {
    let mut parameters = function.parameters.iter().chain(&function.variadic);
    hides(&function.name)
        || type_hides(&function.result)
        || parameters.any(|parameter| type_hides(&parameter.value_type))
}

fn type_hides(value_type: &Type) -> bool {
    match value_type {
        Type::List(element) | Type::Set(element) | Type::Map(element) => type_hides(element),
        Type::Tuple(elements) => elements.iter().any(type_hides),
        Type::Object(attributes) => attributes
            .iter()
            .any(|(name, inner)| hides(name) || type_hides(inner)),
        Type::Bool | Type::Number | Type::String | Type::Dynamic => false,
    }
}
