//! Concrete data with ordered fields: what encoders take and decoders give.

use std::fmt::Write;
use std::rc::Rc;

use base64::Engine as _;

use crate::compile::ir::{Form, List, Struct};
use crate::eval::{Engine, Outcome};
use crate::labels::Labels;
use crate::limits;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};

#[derive(Clone, Debug)]
pub(crate) enum Tree {
    /// Null, a bool, a number, a string or bytes.
    Scalar(Value),
    List(Vec<Tree>),
    Struct(Vec<(Rc<str>, Tree)>),
}

impl Engine {
    pub fn tree(&mut self, value: &Value) -> Outcome<Tree> {
        let Value::Vertex(vertex) = value else {
            return Ok(Tree::Scalar(value.clone()));
        };
        let holder = match self.concrete_value(*vertex)? {
            Value::Vertex(holder) => holder,
            Value::String(text) => {
                return self
                    .allocate(text.len(), Place::NONE)
                    .map(|()| Tree::Scalar(Value::String(text)));
            }
            Value::Bytes(bytes) => {
                self.allocate(bytes.len(), Place::NONE)?;
                return Ok(Tree::Scalar(Value::Bytes(bytes)));
            }
            scalar => return Ok(Tree::Scalar(scalar)),
        };
        self.enter_data(holder)?;
        let child =
            |engine: &mut Self, child| limits::with_stack(|| engine.tree(&Value::Vertex(child)));
        if self.vertices[holder].kind == Kind::LIST {
            let elements = self.vertices[holder].elements().to_vec().into_iter();
            return elements
                .map(|element| child(self, element))
                .collect::<Outcome<_>>()
                .map(Tree::List);
        }
        let mut fields = Vec::new();
        for field in self.ordered_fields(holder) {
            let label = self.vertices[field].label;
            match self.vertices[field].presence.filter(|_| label.is_regular()) {
                Some(Presence::Regular) => {
                    fields.push((self.labels().name(label), child(self, field)?))
                }
                Some(Presence::Required) => return self.missing_required(field).raise(),
                _ => {}
            }
        }
        Ok(Tree::Struct(fields))
    }
}

impl Tree {
    pub fn to_form(&self, labels: &Labels, place: Place) -> Form {
        let code = |tree: &Self| limits::with_stack(|| tree.to_form(labels, place)).at(place);
        match self {
            Self::Scalar(value) => Form::Value(value.clone()),
            Self::List(elements) => List::of(elements.iter().map(code)),
            Self::Struct(fields) => Struct::of(
                fields
                    .iter()
                    .map(|(name, value)| (labels.regular(name), Presence::Regular, code(value))),
            ),
        }
    }

    /// JSON on one line, or with `indent` for each level.
    pub fn to_json(&self, indent: Option<&str>) -> String {
        let mut out = String::new();
        self.write_json(indent, 0, &mut out);
        out
    }

    fn write_json(&self, indent: Option<&str>, depth: usize, out: &mut String) {
        let (brackets, members): (_, Vec<(Option<&str>, &Self)>) = match self {
            Self::Scalar(value) => return write_scalar(value, out),
            Self::List(elements) => (
                ['[', ']'],
                elements.iter().map(|element| (None, element)).collect(),
            ),
            Self::Struct(fields) => (
                ['{', '}'],
                fields
                    .iter()
                    .map(|(name, value)| (Some(&**name), value))
                    .collect(),
            ),
        };
        let new_line = |depth: usize, out: &mut String| {
            if let Some(indent) = indent {
                out.push('\n');
                out.extend(std::iter::repeat_n(indent, depth));
            }
        };
        out.push(brackets[0]);
        for (index, (name, value)) in members.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            new_line(depth + 1, out);
            if let Some(name) = name {
                write_json_string(name, out);
                out.push_str(if indent.is_some() { ": " } else { ":" });
            }
            limits::with_stack(|| value.write_json(indent, depth + 1, out));
        }
        if !members.is_empty() {
            new_line(depth, out);
        }
        out.push(brackets[1]);
    }
}

fn write_scalar(value: &Value, out: &mut String) {
    match value {
        Value::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Value::Number(number) => out.push_str(&number.to_string()),
        Value::String(text) => write_json_string(text, out),
        Value::Bytes(bytes) => write_json_string(
            &base64::engine::general_purpose::STANDARD.encode(bytes),
            out,
        ),
        _ => out.push_str("null"),
    }
}

pub(crate) fn write_json_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            ..' ' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(out, "\\u{:04x}", character as u32);
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}
