//! Values given on the command line, and the attributes that ask for them.

use std::collections::BTreeMap;

use crate::number::Number;
use crate::syntax::ast::{Expression, ExpressionKind, Operator};
use crate::syntax::{self, literal};
use crate::value::Value;
use crate::{Errors, quote};

const VARIABLES: [&str; 7] = ["now", "os", "arch", "cwd", "username", "hostname", "rand"];

pub(crate) struct Tags {
    given: Vec<(String, String)>,
    variables: Option<BTreeMap<String, String>>,
    used: Vec<bool>,
}

impl Tags {
    pub fn new(given: Vec<(String, String)>, variables: Option<BTreeMap<String, String>>) -> Self {
        Self {
            used: vec![false; given.len()],
            given,
            variables,
        }
    }

    /// Marks the tags of this name as used, and gives their values.
    fn take(&mut self, name: &str) -> Vec<String> {
        let given = self
            .given
            .iter()
            .zip(&mut self.used)
            .filter(|((key, _), _)| key == name);
        given
            .map(|((_, value), used)| {
                *used = true;
                value.clone()
            })
            .collect()
    }

    /// The values to inject for the body of a `@tag` attribute.
    pub fn value(&mut self, body: &str) -> Result<Vec<Value>, String> {
        let arguments = body.split(',').map(str::trim).skip(1);
        let name = name_in(body);
        if name.is_empty() || !name.chars().all(syntax::is_identifier_part) {
            return Err(format!("invalid identifier {}", quote(&name)));
        }
        let mut texts = self.take(&name);
        let (mut kind, mut fallback) = ("string".to_owned(), None);
        for (key, value) in arguments.filter_map(|argument| argument.split_once('=')) {
            let value = unquoted(value.trim());
            match key.trim() {
                "type" => kind = value,
                "short" => {
                    let chosen = value.split('|').filter(|short| self.is_set(short));
                    texts.extend(chosen.map(str::to_owned).collect::<Vec<_>>());
                }
                "var" => {
                    let Some(variables) = &self.variables else {
                        continue;
                    };
                    fallback = variables.get(&value).cloned();
                    if fallback.is_none() && !VARIABLES.contains(&value.as_str()) {
                        return Err(format!("tag variable '{value}' not found"));
                    }
                }
                _ => {}
            }
        }
        if !["string", "int", "number", "bool"].contains(&kind.as_str()) {
            return Err(format!("invalid type {}", quote(&kind)));
        }
        if texts.is_empty() {
            texts.extend(fallback);
        }
        texts
            .iter()
            .map(|text| convert(&name, &kind, text))
            .collect()
    }

    /// Whether a tag was given by its name alone, as `@if` and `short=` ask.
    fn is_set(&mut self, name: &str) -> bool {
        let tags = self.given.iter().zip(&mut self.used);
        let mut found = false;
        for (_, used) in tags.filter(|((key, value), _)| key == name && value.is_empty()) {
            (*used, found) = (true, true);
        }
        found
    }

    /// Evaluates the body of an `@if` attribute. `None` if it is not a valid condition.
    pub fn condition(&mut self, body: &str) -> Option<bool> {
        self.holds(&syntax::parse_expression(body).ok()?, body)
    }

    fn holds(&mut self, expression: &Expression, text: &str) -> Option<bool> {
        match &expression.kind {
            ExpressionKind::Identifier => Some(self.is_set(expression.span.text(text))),
            ExpressionKind::Parenthesized(inner) => self.holds(inner, text),
            ExpressionKind::Unary {
                operator: Operator::Not,
                operand,
            } => Some(!self.holds(operand, text)?),
            ExpressionKind::Binary { first, rest } => {
                rest.iter()
                    .try_fold(
                        self.holds(first, text)?,
                        |left, (operator, right)| match operator {
                            Operator::And => Some(left & self.holds(right, text)?),
                            Operator::Or => Some(left | self.holds(right, text)?),
                            _ => None,
                        },
                    )
            }
            _ => None,
        }
    }

    pub fn check_all_used(&self) -> Result<(), Errors> {
        match self.given.iter().zip(&self.used).find(|(_, used)| !**used) {
            Some(((name, _), _)) => {
                Err(Errors::single(format!("no tag for {}", quote(name)), None))
            }
            None => Ok(()),
        }
    }
}

/// The name of the tag that the body of a `@tag` attribute asks for.
pub(super) fn name_in(body: &str) -> String {
    unquoted(body.split(',').next().unwrap_or_default().trim())
}

fn unquoted(text: &str) -> String {
    literal::unquote(text).unwrap_or_else(|| text.to_owned())
}

fn convert(name: &str, kind: &str, text: &str) -> Result<Value, String> {
    let value = match (kind, text) {
        ("string", _) => Some(Value::from(text)),
        ("bool", "1" | "t" | "T" | "true" | "TRUE" | "True") => Some(Value::Bool(true)),
        ("bool", "0" | "f" | "F" | "false" | "FALSE" | "False") => Some(Value::Bool(false)),
        ("bool", _) => None,
        _ => Number::parse(text.trim())
            .filter(|number| kind == "number" || !number.is_float())
            .map(Value::Number),
    };
    value.ok_or_else(|| format!("invalid {kind} {} for tag {}", quote(text), quote(name)))
}
