//! Turning a body into a value, with its `dynamic` blocks expanded.
//!
//! A body is checked against its spec once, which gives a [`Decoder`]. That is then evaluated for
//! each instance of the block, and again whenever something that it reads has become known.

mod expand;
mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use spec::{AttributeSpec, BlockSpec, Nesting, Spec};

use crate::analysis::Collector;
use crate::body::missing_argument;
use crate::eval::Evaluator;
use crate::limits::with_stack;
use crate::{
    Attribute, Block, Body, Diagnostics, Expression, Schema, Scope, Span, Str, Uses, Value,
};

/// A body that fits a spec.
#[derive(Debug)]
pub struct Decoder {
    spec: Arc<Spec>,
    /// In the order of their names. A map would make room for eleven.
    attributes: Box<[Attribute]>,
    blocks: BTreeMap<Str, Vec<Nested>>,
    span: Span,
}

/// A block as it is written.
#[derive(Debug)]
struct Nested {
    label: Option<Expression>,
    /// Present for a `dynamic` block.
    repetition: Option<Dynamic>,
    content: Decoder,
}

/// How a `dynamic` block repeats.
#[derive(Debug)]
struct Dynamic {
    for_each: Expression,
    iterator: Str,
}

impl Decoder {
    pub fn new(body: &Body, spec: &Arc<Spec>) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::default();
        let decoder = Self::read(body, spec, &mut errors);
        errors.or(decoder)
    }

    fn read(body: &Body, spec: &Arc<Spec>, errors: &mut Diagnostics) -> Self {
        let content = body.content(&spec.schema, errors);
        let mut blocks: BTreeMap<Str, Vec<Nested>> = BTreeMap::new();
        for block in &content.blocks {
            let kind = block.effective_kind();
            let Some(nested) = spec
                .blocks
                .get(kind)
                .or(spec.attributes_as_blocks.get(kind))
            else {
                let error = block.span.error(
                    "Unsupported block type",
                    format!("A block of type {kind:?} does not belong here."),
                );
                errors.push(error.suggesting(kind, spec.blocks.keys().map(Str::as_str)));
                continue;
            };
            if let Some(attribute) = content.attributes.get(kind) {
                errors.push(attribute.span.error(
                    "Unsupported argument",
                    format!("{kind:?} is also written as a block. Choose one form."),
                ));
            }
            blocks
                .entry(kind.clone())
                .or_default()
                .extend(with_stack(|| Nested::read(block, nested, errors)));
        }
        for (name, _) in spec
            .attributes
            .iter()
            .filter(|(_, attribute)| attribute.required)
        {
            if !content.attributes.contains_key(name) && !blocks.contains_key(name) {
                errors.push(missing_argument(body.span(), name));
            }
        }
        Self {
            spec: Arc::clone(spec),
            attributes: content.attributes.into_values().collect(),
            blocks,
            span: body.span().clone(),
        }
    }

    /// The value of the body, which conforms to the type of the spec.
    pub fn evaluate(&self, scope: &dyn Scope) -> Result<Value, Diagnostics> {
        Evaluator::run(scope, |evaluator| {
            self.object(expand::Inherited::default(), evaluator)
        })
    }

    /// The place of the body.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The place of an attribute, or of the first block of a kind.
    pub fn span_of(&self, name: &str) -> Option<&Span> {
        let block = || Some(&self.blocks.get(name)?.first()?.content.span);
        self.attribute(name)
            .map(|attribute| &attribute.span)
            .or_else(block)
    }

    /// The references and function calls in the body, apart from the iterators of `dynamic`.
    pub fn uses(&self) -> Uses {
        let mut collector = Collector::default();
        self.visit(&mut collector);
        collector.uses
    }

    /// The names of the attributes and of the kinds of block that are written in the body.
    pub fn names(&self) -> impl Iterator<Item = &Str> {
        self.attributes
            .iter()
            .map(|it| &it.name)
            .chain(self.blocks.keys())
    }

    /// The uses of one attribute, or of all blocks of one kind.
    pub fn uses_of(&self, name: &str) -> Uses {
        let mut collector = Collector::default();
        self.visit_part(name, &mut collector);
        collector.uses
    }

    /// The text of one attribute, or of all blocks of one kind, without the space between their
    /// expressions.
    pub fn text_of(&self, name: &str) -> String {
        let attribute = self.attribute(name).map(|it| it.expression.span());
        let mut text = format!("{name} {:?}", attribute.map(Span::text));
        for nested in self.blocks.get(name).into_iter().flatten() {
            let label = nested.label.as_ref().map(|label| label.span().text());
            let repetition = nested.repetition.as_ref();
            let repetition = repetition.map(|it| (&it.iterator, it.for_each.span().text()));
            let content = nested.content.names().map(|it| nested.content.text_of(it));
            text += &format!(
                " {label:?} {repetition:?} {{{}}}",
                String::from_iter(content)
            );
        }
        text
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        let found = (self.attributes).binary_search_by(|it| it.name.as_str().cmp(name));
        found.ok().map(|index| &self.attributes[index])
    }

    fn visit(&self, collector: &mut Collector) {
        self.names()
            .for_each(|name| self.visit_part(name, collector));
    }

    fn visit_part(&self, name: &str, collector: &mut Collector) {
        if let Some(attribute) = self.attribute(name) {
            collector.visit(&attribute.expression);
        }
        for nested in self.blocks.get(name).into_iter().flatten() {
            let outer = collector.bound.len();
            if let Some(repetition) = &nested.repetition {
                collector.visit(&repetition.for_each);
                collector.bound.push(repetition.iterator.clone());
            }
            nested.label.iter().for_each(|label| collector.visit(label));
            nested.content.visit(collector);
            collector.bound.truncate(outer);
        }
    }
}

impl Nested {
    fn read(block: &Block, spec: &BlockSpec, errors: &mut Diagnostics) -> Option<Self> {
        if block.kind != "dynamic" {
            let label = block
                .labels
                .first()
                .map(|label| Expression::literal(label.text.clone().into(), label.span.clone()));
            return Some(Self {
                label,
                repetition: None,
                content: Decoder::read(&block.body, &spec.spec, errors),
            });
        }
        let labels: &[&str] = if spec.labels() > 0 { &["labels"] } else { &[] };
        let schema = Schema::default()
            .required(&["for_each"])
            .required(labels)
            .optional(&["iterator"])
            .block("content", 0);
        let parts = block.body.content(&schema, errors);
        let iterator = match parts.expression("iterator") {
            None => block.effective_kind().clone(),
            Some(name) => {
                let invalid = || {
                    name.span()
                        .error("Invalid iterator", "The iterator is one bare name.")
                };
                errors.keep(name.as_keyword().ok_or_else(invalid))?
            }
        };
        let label = match parts
            .expression("labels")
            .map(|labels| (labels, labels.as_list()))
        {
            None => None,
            Some((_, Ok([label]))) => Some(label.clone()),
            Some((labels, _)) => {
                errors.push(labels.span().error(
                    "Invalid labels",
                    "This block has one label, which goes in brackets.",
                ));
                None
            }
        };
        let [content] = &parts.blocks[..] else {
            errors.push(block.span.error(
                "Invalid dynamic block",
                "A dynamic block has exactly one content block.",
            ));
            return None;
        };
        let content = Decoder::read(&content.body, &spec.spec, errors);
        let for_each = parts.expression("for_each")?.clone();
        Some(Self {
            label,
            repetition: Some(Dynamic { for_each, iterator }),
            content,
        })
    }
}
