//! Bodies, and reading them through a schema.
//!
//! In JSON, an attribute and a block look alike. So a body gives nothing until it is told which
//! names are which, and whoever reads it that way works with both syntaxes.

mod json;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Diagnostic, Diagnostics, Expression, Span, Str};

/// The contents of a file or a block. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Body {
    /// The body as it was first written, and then each override of it.
    layers: Vec<Arc<[Item]>>,
    span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Attribute(Attribute),
    Block(Box<Block>),
    /// A property of a JSON object, which is an attribute or any number of blocks.
    Property(Attribute),
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Str,
    /// The place of the name.
    pub span: Span,
    pub expression: Expression,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Str,
    pub labels: Vec<Label>,
    /// The place of the kind and the labels.
    pub span: Span,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub text: Str,
    pub span: Span,
}

impl Block {
    /// The kind of block that this is, or that it generates if it is `dynamic`.
    pub(crate) fn effective_kind(&self) -> &Str {
        let generated = self.labels.first().filter(|_| self.kind == "dynamic");
        generated.map_or(&self.kind, |label| &label.text)
    }
}

/// The attributes and blocks that a body may hold. A name may be both, and is then an attribute
/// in JSON.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// Whether each attribute is required.
    attributes: BTreeMap<Str, bool>,
    /// How many labels each kind of block has.
    blocks: BTreeMap<Str, usize>,
}

impl Schema {
    #[must_use]
    pub fn optional(mut self, names: &[&str]) -> Self {
        self.attributes
            .extend(names.iter().map(|name| (Str::from(*name), false)));
        self
    }

    #[must_use]
    pub fn required(mut self, names: &[&str]) -> Self {
        self.attributes
            .extend(names.iter().map(|name| (Str::from(*name), true)));
        self
    }

    #[must_use]
    pub fn block(mut self, kind: &str, labels: usize) -> Self {
        self.blocks.insert(kind.into(), labels);
        self
    }

    fn refuse(&self, item: &Item) -> Diagnostic {
        let attributes = self.attributes.keys().map(Str::as_str);
        let blocks = self.blocks.keys().map(Str::as_str);
        match item {
            Item::Attribute(Attribute { name, span, .. }) if self.blocks.contains_key(name) => span
                .error(
                    "Unsupported argument",
                    format!("{name:?} is a block here. Write it without \"=\"."),
                ),
            Item::Block(block) if self.attributes.contains_key(&block.kind) => block.span.error(
                "Unsupported block type",
                format!("{:?} is an argument here. Write it with \"=\".", block.kind),
            ),
            Item::Attribute(Attribute { name, span, .. })
            | Item::Property(Attribute { name, span, .. }) => span
                .error(
                    "Unsupported argument",
                    format!("An argument named {name:?} does not belong here."),
                )
                .suggesting(name, attributes.chain(blocks)),
            Item::Block(block) => (block.span)
                .error(
                    "Unsupported block type",
                    format!("A block of type {:?} does not belong here.", block.kind),
                )
                .suggesting(&block.kind, blocks),
        }
    }
}

/// What a body holds of a schema. Blocks are in the order of the text, and each has the number of
/// labels that the schema gives it.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: BTreeMap<Str, Attribute>,
    pub blocks: Vec<Block>,
}

impl Content {
    pub fn expression(&self, name: &str) -> Option<&Expression> {
        self.attributes
            .get(name)
            .map(|attribute| &attribute.expression)
    }

    pub fn blocks_of(&self, kind: &str) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    fn add_attribute(&mut self, attribute: &Attribute, errors: &mut Diagnostics) {
        if let Some(first) = self
            .attributes
            .insert(attribute.name.clone(), attribute.clone())
        {
            let detail = format!("{:?} is already set at {}.", first.name, first.span);
            errors.push(attribute.span.error("Duplicate argument", detail));
        }
    }

    /// Replaces attributes by name, and blocks by their kind.
    fn override_with(&mut self, other: Content) {
        self.attributes.extend(other.attributes);
        self.blocks.retain(|old| {
            other
                .blocks
                .iter()
                .all(|new| new.effective_kind() != old.effective_kind())
        });
        self.blocks.extend(other.blocks);
    }
}

impl Body {
    pub(crate) fn new(items: Vec<Item>, span: Span) -> Self {
        Self {
            layers: vec![items.into()],
            span,
        }
    }

    /// A body that holds nothing.
    pub fn empty(span: Span) -> Self {
        Self::new(Vec::new(), span)
    }

    /// The place that is blamed for what the body lacks.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// This body as an override file changes it: each attribute of `other` replaces the one of
    /// its name, and its blocks replace all those of their kind.
    #[must_use]
    pub fn overridden_by(&self, other: &Body) -> Body {
        let layers = self.layers.iter().chain(&other.layers).cloned().collect();
        Self {
            layers,
            span: self.span.clone(),
        }
    }

    /// This body with the items of `other`, as if they had been written in it.
    pub(crate) fn joined_with(mut self, other: &Body) -> Body {
        self.layers[0] = self.layers[0]
            .iter()
            .chain(other.items())
            .cloned()
            .collect();
        self
    }

    /// Changes the body as it was first written and each override of it, one by one.
    pub(crate) fn map_layers(self, mut change: impl FnMut(Body) -> Body) -> Body {
        let span = self.span;
        let changed = self.layers.into_iter().flat_map(|layer| {
            let (layers, span) = (vec![layer], span.clone());
            change(Self { layers, span }).layers
        });
        Self {
            layers: changed.collect(),
            span,
        }
    }

    /// Whether it has an attribute or a block of this name.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.items().any(|item| match item {
            Item::Attribute(attribute) | Item::Property(attribute) => attribute.name == name,
            Item::Block(block) => block.kind == name,
        })
    }

    /// Reads the body, and reports whatever the schema does not name.
    pub fn content(&self, schema: &Schema, errors: &mut Diagnostics) -> Content {
        let (content, rest) = self.partial_content(schema, errors);
        errors.extend(
            rest.items()
                .take(crate::limits::DIAGNOSTICS)
                .map(|item| schema.refuse(item)),
        );
        content
    }

    /// Reads what the schema names, and gives the rest as another body.
    pub fn partial_content(&self, schema: &Schema, errors: &mut Diagnostics) -> (Content, Body) {
        let mut content = Content::default();
        let mut layers = Vec::with_capacity(self.layers.len());
        for layer in &self.layers {
            let mut found = Content::default();
            let rest = layer
                .iter()
                .filter(|item| !take(item, schema, &mut found, errors));
            layers.push(rest.cloned().collect());
            content.override_with(found);
        }
        for (name, _) in schema.attributes.iter().filter(|(_, required)| **required) {
            if !content.attributes.contains_key(name) {
                errors.push(missing_argument(&self.span, name));
            }
        }
        (
            content,
            Self {
                layers,
                span: self.span.clone(),
            },
        )
    }

    /// Reads a body that holds attributes of any names and no blocks, in the order of the names.
    pub fn attributes(&self, errors: &mut Diagnostics) -> Vec<Attribute> {
        let mut schema = Schema::default();
        for item in self.items() {
            if let Item::Attribute(attribute) | Item::Property(attribute) = item {
                schema.attributes.insert(attribute.name.clone(), false);
            }
        }
        self.content(&schema, errors)
            .attributes
            .into_values()
            .collect()
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.layers.iter().flat_map(|layer| layer.iter())
    }
}

pub(crate) fn missing_argument(body: &Span, name: &str) -> Diagnostic {
    body.error(
        "Missing required argument",
        format!("The argument {name:?} must be set."),
    )
}

/// Adds an item to `content` if the schema names it.
fn take(item: &Item, schema: &Schema, content: &mut Content, errors: &mut Diagnostics) -> bool {
    match item {
        Item::Attribute(attribute) | Item::Property(attribute)
            if schema.attributes.contains_key(&attribute.name) =>
        {
            content.add_attribute(attribute, errors);
        }
        Item::Attribute(_) => return false,
        Item::Property(property) => {
            let Some(&labels) = schema.blocks.get(&property.name) else {
                return false;
            };
            errors.keep(json::read_blocks(
                property,
                &property.expression,
                labels,
                &[],
                &mut content.blocks,
            ));
        }
        Item::Block(block) => match schema.blocks.get(&block.kind) {
            None => return false,
            Some(&labels) if labels == block.labels.len() => {
                content.blocks.push(Block::clone(block))
            }
            Some(&labels) => {
                let wanted = match labels {
                    0 => "no labels".to_owned(),
                    1 => "one label".to_owned(),
                    _ => format!("{labels} labels"),
                };
                let detail = format!("A block of type {:?} has {wanted}.", block.kind);
                errors.push(block.span.error("Wrong number of labels", detail));
            }
        },
    }
    true
}
