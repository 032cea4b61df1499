//! Values and expressions on one line, as messages quote them.

use crate::address::{quote, quote_bytes};
use crate::compile::ir::{Code, Form, Member};
use crate::eval::{Engine, Part, VertexId};
use crate::labels::Label;
use crate::syntax::ast::Presence;
use crate::value::{Constraint, Kind, Rule, Value};

/// What stands for a value in a masked message.
pub(super) const MASK: &str = "(hidden)";
const DEPTH: usize = 6;
const MEMBERS: usize = 50;

pub(super) fn presence_mark(presence: Presence) -> &'static str {
    match presence {
        Presence::Regular => "",
        Presence::Required => "!",
        Presence::Optional => "?",
    }
}

pub(super) fn kind_text(kind: Kind) -> String {
    match kind {
        Kind::STRUCT => "{...}".to_owned(),
        Kind::LIST => "[...]".to_owned(),
        _ => kind
            .to_string()
            .trim_matches(['(', ')'])
            .replace('|', " | "),
    }
}

fn enclose(open: char, mut members: Vec<String>, close: char) -> String {
    if members.len() > MEMBERS {
        members.truncate(MEMBERS);
        members.push("...".to_owned());
    }
    format!("{open}{}{close}", members.join(","))
}

impl Engine {
    pub fn describe(&mut self, part: &Part, masked: bool) -> String {
        let reads = self.reads;
        let mut describer = Describer {
            engine: self,
            masked,
            depth: 0,
        };
        let text = match part {
            Part::Text(text) => text.to_string(),
            Part::Detail(_) if masked => MASK.to_owned(),
            Part::Detail(text) => text.clone(),
            Part::Value(value) => describer.value(value),
            Part::Code(code) => describer.code(code),
            Part::Label(label) if masked => self.masked_label(*label),
            Part::Label(label) => self.labels().written(*label),
            Part::Kind(kind) => kind.to_string(),
        };
        self.reads = reads;
        text
    }

    /// A label as it is written, unless it was computed from what a node gave.
    pub(super) fn masked_label(&self, label: Label) -> String {
        if self.computed_labels.contains_key(&label) {
            MASK.to_owned()
        } else {
            self.labels().written(label)
        }
    }

    /// The constraints of a vertex, with its type unless they imply it.
    pub(super) fn describe_constraints(&mut self, vertex: VertexId) -> Vec<String> {
        Describer {
            engine: self,
            masked: false,
            depth: 0,
        }
        .constraints(vertex)
    }
}

struct Describer<'a> {
    engine: &'a mut Engine,
    masked: bool,
    depth: usize,
}

impl Describer<'_> {
    fn nested(&mut self, describe: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth >= DEPTH {
            return "...".to_owned();
        }
        self.depth += 1;
        let text = describe(self);
        self.depth -= 1;
        text
    }

    fn value(&mut self, value: &Value) -> String {
        match value {
            Value::Null => "null".to_owned(),
            _ if self.masked && value.is_scalar() => MASK.to_owned(),
            Value::Bool(value) => value.to_string(),
            Value::Number(number) => number.to_string(),
            Value::String(text) => quote(text),
            Value::Bytes(bytes) => quote_bytes(bytes),
            Value::Type(kind) => kind_text(*kind),
            Value::Function(function) => function.name.to_owned(),
            Value::Constraint(constraint) => self.constraint(constraint),
            Value::Vertex(vertex) => self.nested(|inner| inner.vertex(*vertex)),
        }
    }

    fn constraint(&mut self, constraint: &Constraint) -> String {
        match &constraint.rule {
            Rule::Bound(operator, limit) => format!("{}{}", operator.symbol(), self.value(limit)),
            Rule::Validator {
                function,
                arguments,
                ..
            } if arguments.is_empty() || constraint.takes_schemas() => function.name.to_owned(),
            Rule::Validator {
                function,
                arguments,
                ..
            } => {
                let arguments: Vec<String> = arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect();
                format!("{}({})", function.name, arguments.join(", "))
            }
        }
    }

    fn constraints(&mut self, vertex: VertexId) -> Vec<String> {
        let target = &self.engine.vertices[vertex];
        let (constraints, kind) = (target.constraints().to_vec(), target.kind);
        let implied = constraints.iter().fold(Kind::ANY, |kind, next| {
            kind & Value::Constraint(next.clone()).kind()
        });
        let mut parts: Vec<String> = constraints
            .iter()
            .map(|constraint| self.constraint(constraint))
            .collect();
        if parts.is_empty() || implied != kind {
            parts.push(kind_text(kind));
        }
        parts
    }

    fn vertex(&mut self, vertex: VertexId) -> String {
        let holder = self.engine.expand(vertex);
        let target = &self.engine.vertices[holder];
        if let Some(scalar) = target.scalar.clone() {
            return self.value(&scalar);
        }
        if !target.alternatives().is_empty() {
            let mut alternatives = target.alternatives().to_vec();
            if alternatives.iter().any(|(_, is_default)| *is_default) {
                alternatives.retain(|(_, is_default)| *is_default);
            }
            let alternatives = alternatives
                .iter()
                .take(MEMBERS)
                .map(|(inner, _)| self.value(&Value::Vertex(*inner)));
            return alternatives.collect::<Vec<_>>().join(" | ");
        }
        if !target.is_concrete() {
            return match (target.suspended().first().cloned(), &target.failure) {
                (Some(conjunct), _) => self.code(&conjunct.code),
                (None, Some(_)) => "_|_".to_owned(),
                (None, None) => self.constraints(holder).join(" & "),
            };
        }
        if target.kind == Kind::LIST {
            let elements = target.elements().to_vec().into_iter().take(MEMBERS + 1);
            return enclose(
                '[',
                elements
                    .map(|element| self.value(&Value::Vertex(element)))
                    .collect(),
                ']',
            );
        }
        let mut members = Vec::new();
        for (label, field) in target.fields().to_vec().into_iter().take(MEMBERS + 1) {
            let Some(presence) = self.engine.vertices[field].presence else {
                continue;
            };
            let name = if self.masked && label.is_regular() {
                MASK.to_owned()
            } else {
                self.engine.labels().written(label)
            };
            let value = if self.engine.is_unused_schema(field) {
                "...".to_owned()
            } else {
                self.value(&Value::Vertex(field))
            };
            members.push(format!("{name}{}:{value}", presence_mark(presence)));
        }
        enclose('{', members, '}')
    }

    fn code(&mut self, code: &Code) -> String {
        match &code.form {
            Form::Value(value) => self.value(value),
            Form::Struct(literal) => self.nested(|inner| {
                let members = literal
                    .members
                    .iter()
                    .take(MEMBERS + 1)
                    .map(|member| match member {
                        Member::Field {
                            label,
                            presence,
                            value,
                            ..
                        } => {
                            let hidden = inner.masked && code.end <= code.place;
                            let name = if hidden {
                                MASK.to_owned()
                            } else {
                                inner.engine.labels().written(*label)
                            };
                            format!("{name}{}:{}", presence_mark(*presence), inner.code(value))
                        }
                        Member::Other(other) => inner.code(other),
                    });
                enclose(
                    '{',
                    members
                        .chain(literal.open.then(|| "...".to_owned()))
                        .collect(),
                    '}',
                )
            }),
            Form::List(list) => self.nested(|inner| {
                let mut members: Vec<String> = list
                    .elements
                    .iter()
                    .take(MEMBERS + 1)
                    .map(|element| inner.code(element))
                    .collect();
                members.extend(
                    list.rest
                        .as_ref()
                        .map(|rest| format!("...{}", inner.code(rest).trim_start_matches('_'))),
                );
                enclose('[', members, ']')
            }),
            Form::Pattern { pattern, value, .. } => {
                format!("[{}]:{}", self.code(pattern), self.code(value))
            }
            Form::Data(vertex) => self.value(&Value::Vertex(*vertex)),
            Form::Deferred(_) => "{...}".to_owned(),
            _ => match self
                .engine
                .program
                .tables
                .sources
                .text(code.place, code.end)
            {
                Some(text) => text.lines().map(str::trim).collect::<Vec<_>>().join(" "),
                None => "_".to_owned(),
            },
        }
    }
}
