//! Variables and outputs.

use super::Declaration;
use super::fields::{self, Condition};
use crate::eval::unsuitable;
use crate::{
    Constraint, Content, Diagnostic, Diagnostics, Expression, Marks, Schema, Span, Str, Traversal,
    Type, Value,
};

/// The names that a `module` block keeps for itself, and so cannot pass to a variable.
const RESERVED: [&str; 10] = [
    "source",
    "version",
    "providers",
    "count",
    "for_each",
    "depends_on",
    "lifecycle",
    "locals",
    "provider",
    "_",
];

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub span: Span,
    /// Absent if no type is declared, which accepts what `any` does.
    pub constraint: Option<Constraint>,
    /// The default, converted to the type. Without one the variable is required.
    pub default: Option<Value>,
    pub nullable: bool,
    /// What `sensitive` and `ephemeral` declare.
    pub marks: Marks,
    pub description: Option<Str>,
    pub deprecated: Option<Str>,
    pub validations: Vec<Condition>,
}

fn marks(content: &Content, errors: &mut Diagnostics) -> Marks {
    let marks = [
        ("sensitive", Marks::SENSITIVE),
        ("ephemeral", Marks::EPHEMERAL),
    ]
    .into_iter();
    marks
        .filter(|(name, _)| fields::flag(content, name, errors) == Some(true))
        .map(|(_, mark)| mark)
        .collect()
}

fn deprecated(content: &Content, errors: &mut Diagnostics) -> Option<Str> {
    let message = fields::text(content, "deprecated", errors)?;
    if message.trim().is_empty() {
        errors.push(
            content.attributes["deprecated"]
                .span
                .error("Invalid value", "Say here what to use instead."),
        );
    }
    Some(message)
}

fn constraint(expression: &Expression) -> Result<Constraint, Diagnostics> {
    match expression.as_keyword().as_deref() {
        Some("list") => Ok(Type::list(Type::Any).into()),
        Some("map") => Ok(Type::map(Type::Any).into()),
        _ if expression.as_quoted().is_some() => Err(expression
            .span()
            .error("Invalid type", "Write the type without quotes.")
            .into()),
        _ => Constraint::parse(expression),
    }
}

impl Variable {
    pub(super) fn read(declaration: &Declaration, errors: &mut Diagnostics) -> Self {
        let arguments = [
            "type",
            "default",
            "nullable",
            "sensitive",
            "ephemeral",
            "description",
            "deprecated",
        ];
        let content = declaration.body().content(
            &Schema::default()
                .optional(&arguments)
                .block("validation", 0),
            errors,
        );
        let label = &declaration.block.labels[0];
        if RESERVED.contains(&label.text.as_str()) {
            errors.push(label.span.error(
                "Invalid name",
                format!(
                    "The name {:?} has a meaning of its own in a module block.",
                    label.text
                ),
            ));
        }
        let mut variable = Self {
            name: label.text.clone(),
            span: declaration.block.span.clone(),
            constraint: None,
            default: None,
            nullable: fields::flag(&content, "nullable", errors).unwrap_or(true),
            marks: marks(&content, errors),
            description: fields::text(&content, "description", errors),
            deprecated: deprecated(&content, errors),
            validations: Condition::read_all(&content, "validation", errors),
        };
        // An override that changes the type converts the default as the earlier type left it.
        let schema = Schema::default().optional(&["type", "default"]);
        for (index, layer) in declaration.layers().enumerate() {
            let (layer, _) = layer.partial_content(&schema, errors);
            variable.apply_layer(&layer, index > 0, errors);
        }
        if !variable.nullable && variable.default.as_ref().is_some_and(Value::is_null) {
            errors.push(variable.span.error(
                "Invalid default",
                "The default cannot be null if nullable is false.",
            ));
        }
        for validation in &variable.validations {
            let reads_it = |traversal: &Traversal| {
                traversal.root == "var"
                    && traversal.steps.first().and_then(|step| step.name()) == Some(&variable.name)
            };
            if !validation
                .condition
                .uses()
                .references
                .iter()
                .any(|reference| reads_it(&reference.traversal))
            {
                errors.push(validation.condition.span().error(
                    "Invalid condition",
                    format!("The condition must refer to var.{}.", variable.name),
                ));
            }
        }
        variable
    }

    /// Takes the type and the default from the declaration, or from one override of it.
    fn apply_layer(&mut self, layer: &Content, is_override: bool, errors: &mut Diagnostics) {
        let (ty, default) = (layer.expression("type"), layer.expression("default"));
        let Some(changed) = default.or(ty) else {
            return;
        };
        let convert_default = |variable: &mut Self, errors: &mut Diagnostics| {
            let value = variable.default.take();
            let converted =
                value.map(|it| variable.converted(&it, changed.span(), "Invalid default"));
            variable.default = converted.and_then(|converted| errors.keep(converted));
        };
        let earlier = self.constraint.clone();
        if let Some(ty) = ty {
            self.constraint = errors.keep(constraint(ty));
        }
        if let Some(default) = default {
            self.default = errors.keep(default.constant());
            convert_default(self, errors);
        }
        // An override's `optional` defaults go only into its own default. Every other value gets
        // those of the declaration.
        if is_override && ty.is_some() {
            self.constraint = (self.constraint.take()).map(|new| new.with_defaults_of(earlier));
            convert_default(self, errors);
        }
    }

    fn converted(&self, value: &Value, span: &Span, summary: &str) -> Result<Value, Diagnostic> {
        let Some(constraint) = &self.constraint else {
            return Ok(value.clone());
        };
        constraint.convert(value).map_err(|mut error| {
            // The keys of a secret map are secret too.
            if !self.marks.is_empty() {
                error.path.clear();
            }
            unsuitable(span, summary, error)
        })
    }

    /// The value that a flag or an environment variable spells. That is plain text, unless the
    /// declared type is `any` or a complex one. `origin` is the file name in messages.
    pub fn parse_text(&self, origin: &str, text: &str) -> Result<Value, Diagnostics> {
        if self
            .constraint
            .as_ref()
            .is_none_or(|constraint| constraint.ty().is_primitive())
        {
            return Ok(text.into());
        }
        let value = Expression::parse(origin, text).and_then(|expression| expression.constant());
        // The errors would quote the text.
        let concealed = || {
            Span::start_of(origin).error(
                "Invalid value",
                format!("The value of {:?} is not a constant expression.", self.name),
            )
        };
        value.map_err(|errors| {
            if self.marks.is_empty() {
                errors
            } else {
                concealed().into()
            }
        })
    }

    /// The value that the module sees, when it is given one at some place or is given none.
    pub fn value(&self, given: Option<(&Value, &Span)>) -> Result<Value, Diagnostic> {
        let value = match (given, &self.default) {
            (Some((value, span)), default) => {
                let summary = format!("Invalid value for the variable {:?}", self.name);
                let value = self.converted(value, span, &summary)?;
                match default {
                    _ if self.nullable || !value.is_null() => value,
                    Some(default) => default.clone(),
                    None => return Err(span.error(summary, "It cannot be null.")),
                }
            }
            (None, Some(default)) => default.clone(),
            (None, None) => {
                return Err(self.span.error(
                    "No value for a required variable",
                    format!(
                        "The variable {:?} is not set, and has no default.",
                        self.name
                    ),
                ));
            }
        };
        Ok(value.with_marks(self.marks))
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub span: Span,
    pub value: Expression,
    /// What `sensitive` and `ephemeral` declare.
    pub marks: Marks,
    pub description: Option<Str>,
    pub deprecated: Option<Str>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
}

impl Output {
    pub(super) fn read(declaration: &Declaration, errors: &mut Diagnostics) -> Option<Self> {
        let arguments = [
            "sensitive",
            "ephemeral",
            "description",
            "deprecated",
            "depends_on",
        ];
        let schema = Schema::default()
            .required(&["value"])
            .optional(&arguments)
            .block("precondition", 0);
        let content = declaration.body().content(&schema, errors);
        Some(Self {
            name: declaration.block.labels[0].text.clone(),
            span: declaration.block.span.clone(),
            marks: marks(&content, errors),
            description: fields::text(&content, "description", errors),
            deprecated: deprecated(&content, errors),
            depends_on: fields::depends_on(declaration, errors),
            preconditions: Condition::read_all(&content, "precondition", errors),
            value: content.expression("value")?.clone(),
        })
    }
}
