//! The arguments and blocks that several kinds of declaration share.

use super::{Declaration, Target, not_overridable};
use crate::eval::unsuitable;
use crate::syntax::expression_in_string;
use crate::{
    Block, Body, Content, Diagnostics, Expression, Schema, Span, Str, Traversal, Type, Value,
    is_identifier,
};

/// How many instances a block has.
#[derive(Clone, Debug)]
pub enum Repetition {
    Single,
    Count(Expression),
    ForEach(Expression),
    Enabled(Expression),
}

impl Repetition {
    pub(super) fn read(content: &Content, lifecycle: &Content, errors: &mut Diagnostics) -> Self {
        let forms = [
            (
                content.attributes.get("count"),
                Self::Count as fn(Expression) -> Self,
            ),
            (content.attributes.get("for_each"), Self::ForEach),
            (lifecycle.attributes.get("enabled"), Self::Enabled),
        ];
        let mut given = forms
            .into_iter()
            .filter_map(|(attribute, form)| Some((attribute?, form)));
        let Some((first, form)) = given.next() else {
            return Self::Single;
        };
        if let Some((second, _)) = given.next() {
            errors.push(second.span.error(
                "Conflicting arguments",
                format!(
                    "A block cannot have both {} and {}.",
                    first.name, second.name
                ),
            ));
        }
        form(first.expression.clone())
    }
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Expression,
    pub error_message: Expression,
}

impl Condition {
    pub(super) fn read_all(content: &Content, kind: &str, errors: &mut Diagnostics) -> Vec<Self> {
        let read = |block: &Block| {
            let content = block.body.content(
                &Schema::default().required(&["condition", "error_message"]),
                errors,
            );
            let condition = content.expression("condition")?.clone();
            if condition.uses().references.is_empty() {
                errors.push(condition.span().error(
                    "Invalid condition",
                    "The condition refers to nothing, so it checks nothing.",
                ));
            }
            Some(Self {
                condition,
                error_message: content.expression("error_message")?.clone(),
            })
        };
        content.blocks_of(kind).filter_map(read).collect()
    }
}

pub(super) fn check_name(name: &str, span: &Span, errors: &mut Diagnostics) {
    if !is_identifier(name) {
        let detail = "A name starts with a letter or underscore, and holds only letters, digits, underscores and dashes.";
        errors.push(span.error("Invalid name", detail));
    }
}

/// The value of an argument that must be a constant of a type, and not null.
pub(super) fn constant(
    expression: &Expression,
    ty: &Type,
    errors: &mut Diagnostics,
) -> Option<Value> {
    let converted = errors.keep(expression.constant())?.convert_not_null(ty);
    errors.keep(converted.map_err(|error| unsuitable(expression.span(), "Invalid value", error)))
}

pub(super) fn flag(content: &Content, name: &str, errors: &mut Diagnostics) -> Option<bool> {
    constant(content.expression(name)?, &Type::Bool, errors)?.as_bool()
}

pub(super) fn text(content: &Content, name: &str, errors: &mut Diagnostics) -> Option<Str> {
    constant(content.expression(name)?, &Type::String, errors)?
        .as_str()
        .cloned()
}

/// A reference or keyword without the quotes that old configurations put around it.
pub(super) fn without_old_quotes(expression: &Expression) -> Expression {
    let parsed = expression
        .as_quoted()
        .and_then(|text| expression_in_string(text, expression.span()).ok());
    parsed.unwrap_or_else(|| expression.clone())
}

/// The elements of an argument that is a list in brackets.
pub(super) fn list<'a>(
    content: &'a Content,
    name: &str,
    errors: &mut Diagnostics,
) -> &'a [Expression] {
    content
        .expression(name)
        .and_then(|list| errors.keep(list.as_list()))
        .unwrap_or_default()
}

/// The `depends_on` of the declaration itself, since no override can change it.
pub(super) fn depends_on(declaration: &Declaration, errors: &mut Diagnostics) -> Vec<Traversal> {
    let (content, _) = declaration
        .block
        .body
        .partial_content(&Schema::default().optional(&["depends_on"]), errors);
    let elements = list(&content, "depends_on", errors).iter();
    let read = |element| {
        without_old_quotes(element)
            .as_traversal()
            .and_then(|each| Target::of(&each).map(|_| each))
    };
    elements
        .filter_map(|element| errors.keep(read(element)))
        .collect()
}

/// The block of a kind of which there may be one at most.
pub(super) fn single<'a>(
    content: &'a Content,
    kind: &str,
    errors: &mut Diagnostics,
) -> Option<&'a Block> {
    let mut blocks = content.blocks_of(kind);
    let first = blocks.next()?;
    errors.extend(
        blocks.map(|later| super::duplicate(&format!("a {kind} block"), &later.span, &first.span)),
    );
    Some(first)
}

pub(super) fn refuse_reserved(content: &Content, kinds: &[&str], errors: &mut Diagnostics) {
    let reserved = content
        .blocks
        .iter()
        .filter(|block| kinds.contains(&block.kind.as_str()));
    errors.extend(reserved.map(|block| {
        block.span.error(
            "Reserved block type",
            format!("A block of type {:?} is reserved here.", block.kind),
        )
    }));
}

/// A body with the contents of its `_` block in place of that block, and the same for each of its
/// overrides. The block holds the arguments whose names the language would take for its own.
pub(super) fn with_escaped(body: Body, errors: &mut Diagnostics) -> Body {
    if !body.mentions("_") {
        return body;
    }
    body.map_layers(|layer| {
        let (content, rest) = layer.partial_content(&Schema::default().block("_", 0), errors);
        match single(&content, "_", errors) {
            Some(escaped) => rest.joined_with(&escaped.body),
            None => rest,
        }
    })
}

/// The `lifecycle` block of a declaration. An override changes its arguments one by one, apart
/// from those that OpenTofu ignores there.
pub(super) fn lifecycle(
    declaration: &Declaration,
    schema: &Schema,
    errors: &mut Diagnostics,
) -> Content {
    let mut read = |body: &Body| {
        let (content, _) = body.partial_content(&Schema::default().block("lifecycle", 0), errors);
        single(&content, "lifecycle", errors)
            .map_or_else(Content::default, |block| block.body.content(schema, errors))
    };
    let mut merged = read(&declaration.block.body);
    for (name, attribute) in declaration
        .overrides
        .iter()
        .flat_map(|body| read(body).attributes)
    {
        let is_ignored = match name.as_str() {
            "enabled" | "replace_triggered_by" => true,
            "ignore_changes" => {
                ignores_all(&merged) || matches!(attribute.expression.as_list(), Ok([]))
            }
            _ => false,
        };
        if !is_ignored {
            merged.attributes.insert(name, attribute);
        }
    }
    merged
}

/// Whether a `lifecycle` block has `ignore_changes = all`.
pub(super) fn ignores_all(lifecycle: &Content) -> bool {
    let keyword = (lifecycle.expression("ignore_changes")).and_then(Expression::as_keyword);
    keyword.is_some_and(|word| word == "all")
}

/// Refuses what an override file cannot change.
pub(super) fn check_override(block: &Block, errors: &mut Diagnostics) {
    let conditions = |schema: Schema| schema.block("precondition", 0).block("postcondition", 0);
    let schema = match block.kind.as_str() {
        "variable" => Schema::default().block("validation", 0),
        "output" => conditions(Schema::default()).optional(&["depends_on"]),
        "provider" => Schema::default(),
        _ => Schema::default()
            .optional(&["depends_on"])
            .block("lifecycle", 0),
    };
    let (content, _) = block.body.partial_content(&schema, errors);
    if let Some(first) = list(&content, "depends_on", errors).first() {
        errors.push(not_overridable("depends_on", first.span()));
    }
    for block in content.blocks {
        let refused = match block.kind.as_str() {
            "lifecycle" => {
                block
                    .body
                    .partial_content(&conditions(Schema::default()), errors)
                    .0
                    .blocks
            }
            _ => vec![block],
        };
        errors.extend(
            refused
                .iter()
                .map(|block| not_overridable(&block.kind, &block.span)),
        );
    }
}
