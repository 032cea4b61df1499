//! JSON values read as bodies and blocks.

use super::{Attribute, Block, Body, Item, Label};
use crate::syntax::ast::Kind;
use crate::{Diagnostic, Expression};

/// The name of a JSON property that is a comment.
const COMMENT: &str = "//";

impl Body {
    pub(crate) fn from_json(value: &Expression) -> Result<Self, Diagnostic> {
        if !matches!(value.kind(), Kind::JsonObject(_) | Kind::Tuple(_)) {
            return Err(object_required(value));
        }
        let properties = properties(value)?
            .into_iter()
            .filter(|property| property.name != COMMENT);
        Ok(Self::new(
            properties.map(Item::Property).collect(),
            value.span().clone(),
        ))
    }
}

fn object_required(value: &Expression) -> Diagnostic {
    value.span().error(
        "Incorrect JSON value type",
        "An object, or an array of objects, is required here.",
    )
}

/// A JSON value as one or more parts: the elements of an array, none for null, or else itself.
fn parts(value: &Expression) -> &[Expression] {
    match value.kind() {
        Kind::Tuple(elements) => elements,
        Kind::Literal(literal) if literal.is_null() => &[],
        _ => std::slice::from_ref(value),
    }
}

/// The properties of a JSON object, or of all the objects in an array.
fn properties(value: &Expression) -> Result<Vec<Attribute>, Diagnostic> {
    let mut properties = Vec::new();
    for object in parts(value) {
        let Kind::JsonObject(items) = object.kind() else {
            return Err(object_required(object));
        };
        for (key, expression) in items {
            if let Kind::JsonString(name) = key.kind() {
                let (name, span) = (name.text.clone(), key.span().clone());
                properties.push(Attribute {
                    name,
                    span,
                    expression: expression.clone(),
                });
            }
        }
    }
    Ok(properties)
}

/// Reads the blocks of a property. Each of the `missing` labels is one more level of objects.
pub(super) fn read_blocks(
    property: &Attribute,
    value: &Expression,
    missing: usize,
    labels: &[Label],
    blocks: &mut Vec<Block>,
) -> Result<(), Diagnostic> {
    if missing == 0 {
        let span = labels.last().map_or(&property.span, |label| &label.span);
        for part in parts(value) {
            let body = match parts(part) {
                [] => Body::empty(span.clone()),
                _ => Body {
                    span: span.clone(),
                    ..Body::from_json(part)?
                },
            };
            blocks.push(Block {
                kind: property.name.clone(),
                labels: labels.to_vec(),
                span: span.clone(),
                body,
            });
        }
        return Ok(());
    }
    let named = properties(value)?;
    if named.is_empty() {
        let detail = format!(
            "A block of type {:?} needs a property here, whose name is its label.",
            property.name
        );
        return Err(value.span().error("Missing block label", detail));
    }
    named.into_iter().try_for_each(
        |Attribute {
             name,
             span,
             expression,
         }| {
            let labels = [labels, &[Label { text: name, span }]].concat();
            read_blocks(property, &expression, missing - 1, &labels, blocks)
        },
    )
}
