//! Writes a value as CUE, laid out as `cue fmt` would.

use super::describe::presence_mark;
use super::report::ERROR_LIMIT;
use crate::address::escape;
use crate::compile::ir::{Code, Form};
use crate::eval::{Conjunct, Demand, Engine, Flags, Part, VertexId};
use crate::labels::Label;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};
use crate::{Errors, PrintOptions, limits};

/// A field, a pattern or an embedded value.
struct Line {
    comment: Vec<String>,
    /// With its colon; empty for an embedded value.
    label: String,
    value: String,
}

impl Engine {
    pub(super) fn print(
        &mut self,
        vertex: VertexId,
        options: &PrintOptions,
    ) -> Result<String, Errors> {
        if options.concrete {
            self.export(vertex)?;
        }
        let failures = self.failures(vertex, Demand::NoConflict, ERROR_LIMIT);
        if !failures.is_empty() {
            return Err(self.report(&failures));
        }
        let holder = self.default_of(vertex);
        let mut printer = Printer {
            engine: self,
            optional: options.optional,
            optional_depth: 0,
        };
        if !printer.is_struct(holder) {
            return Ok(printer.value(vertex, 0) + "\n");
        }
        let lines = printer.lines(holder, 0);
        Ok(lay_out(&lines, 0))
    }
}

struct Printer<'a> {
    engine: &'a mut Engine,
    optional: bool,
    /// How many optional fields the value being written lies in. They may be recursive.
    optional_depth: usize,
}

/// Aligns the values of each run of fields that no comment and no long value interrupts.
fn lay_out(lines: &[Line], depth: usize) -> String {
    let is_aligned = |line: &Line| {
        !line.label.is_empty() && !line.value.contains('\n') && !line.value.starts_with(['{', '['])
    };
    let indent = "\t".repeat(depth);
    let mut out = String::new();
    for run in lines
        .chunk_by(|above, below| is_aligned(above) && is_aligned(below) && below.comment.is_empty())
    {
        let width = run
            .iter()
            .map(|line| line.label.chars().count())
            .max()
            .unwrap_or(0);
        for Line {
            comment,
            label,
            value,
        } in run
        {
            comment
                .iter()
                .for_each(|text| out.extend([&indent, text, "\n"]));
            let padding = if label.is_empty() {
                0
            } else {
                width + 1 - label.chars().count()
            };
            out.extend([&indent, label, &" ".repeat(padding), value, "\n"]);
        }
    }
    out
}

fn multiline(text: &str, depth: usize) -> String {
    let indent = "\t".repeat(depth + 1);
    let mut out = String::from("\"\"\"\n");
    for line in text.split('\n') {
        if !line.is_empty() {
            out.push_str(&indent);
        }
        let delimiter = if line.contains("\"\"\"") { '"' } else { '\\' };
        line.chars()
            .for_each(|character| escape(character, delimiter, &mut out));
        out.push('\n');
    }
    out + &indent + "\"\"\""
}

impl Printer<'_> {
    fn is_struct(&self, holder: VertexId) -> bool {
        let target = &self.engine.vertices[holder];
        target.kind == Kind::STRUCT && target.is_concrete()
    }

    fn source(&mut self, code: &Code) -> String {
        match &code.form {
            Form::Unknown | Form::NodeField(..) | Form::Snapshot(_) => "_".to_owned(),
            _ => match self
                .engine
                .program
                .tables
                .sources
                .text(code.place, code.end)
            {
                Some(text) => text,
                None => self.engine.describe(&Part::from(code), false),
            },
        }
    }

    fn as_written(&mut self, conjuncts: &[Conjunct]) -> String {
        let mut parts: Vec<String> = Vec::new();
        for conjunct in conjuncts {
            let text = self.source(&conjunct.code);
            let is_loose =
                matches!(conjunct.code.form, Form::Disjunction(_)) && conjuncts.len() > 1;
            let text = if is_loose { format!("({text})") } else { text };
            if !parts.contains(&text) {
                parts.push(text);
            }
        }
        parts.join(" & ")
    }

    fn value(&mut self, vertex: VertexId, depth: usize) -> String {
        let holder = self.engine.default_of(vertex);
        if self.engine.spend_on_copy(holder, Place::NONE).is_err() {
            return String::new();
        }
        let target = &self.engine.vertices[holder];
        if target.failure.is_some() && !self.is_struct(holder) {
            let conjuncts = self.engine.vertices[vertex].conjuncts.to_vec();
            return self.as_written(&conjuncts);
        }
        match target.scalar.clone() {
            Some(Value::String(text)) if text.contains('\n') => return multiline(&text, depth),
            Some(Value::Number(number)) => return number.to_literal(),
            Some(scalar) => return self.engine.describe(&scalar.into(), false),
            None => {}
        }
        if !target.alternatives().is_empty() {
            let alternatives = target.alternatives().to_vec().into_iter();
            let texts = alternatives.map(|(inner, is_default)| {
                format!(
                    "{}{}",
                    if is_default { "*" } else { "" },
                    self.value(inner, depth)
                )
            });
            return texts.collect::<Vec<_>>().join(" | ");
        }
        if !target.is_concrete() {
            return self.engine.describe_constraints(holder).join(" & ");
        }
        if target.kind == Kind::LIST {
            return limits::with_stack(|| self.list(holder, depth));
        }
        match limits::with_stack(|| self.lines(holder, depth + 1)) {
            lines if lines.is_empty() => "{}".to_owned(),
            lines => format!("{{\n{}{}}}", lay_out(&lines, depth + 1), "\t".repeat(depth)),
        }
    }

    fn list(&mut self, holder: VertexId, depth: usize) -> String {
        let target = &self.engine.vertices[holder];
        let tails: Vec<Conjunct> = target
            .tails()
            .iter()
            .map(|(_, tail)| tail.clone())
            .collect();
        let is_type = self.engine.is_bare_container(holder);
        let mut elements: Vec<String> = target
            .elements()
            .to_vec()
            .into_iter()
            .map(|element| self.value(element, depth))
            .collect();
        if is_type {
            let rest = self.as_written(&tails);
            elements.push(if rest == "_" {
                "...".to_owned()
            } else {
                format!("...{rest}")
            });
        }
        format!("[{}]", elements.join(", "))
    }

    fn lines(&mut self, holder: VertexId, depth: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let is_type = self.engine.is_bare_container(holder);
        if self.optional || is_type {
            for pattern in self.engine.vertices[holder].patterns().to_vec() {
                lines.push(Line {
                    comment: Vec::new(),
                    label: String::new(),
                    value: self.source(&pattern.conjunct.code),
                });
            }
        }
        for (label, presence, field) in self.engine.shown_fields(holder) {
            let is_optional = presence == Presence::Optional;
            if !label.is_regular() || (is_optional && !self.optional) {
                continue;
            }
            self.optional_depth += usize::from(is_optional);
            let target = &self.engine.vertices[field];
            let value = match self.optional_depth > 3
                && target
                    .conjuncts
                    .iter()
                    .any(|conjunct| conjunct.code.is_reference())
            {
                true => self.as_written(&target.conjuncts.clone()),
                false => self.value(field, depth),
            };
            self.optional_depth -= usize::from(is_optional);
            let name = format!(
                "{}{}:",
                self.engine.labels().written(label),
                presence_mark(presence)
            );
            lines.push(Line {
                comment: self.comment(holder, label),
                label: name,
                value,
            });
        }
        self.open_lines(holder, &mut lines);
        lines
    }

    /// What could not be evaluated, as it is written.
    fn open_lines(&mut self, holder: VertexId, lines: &mut Vec<Line>) {
        for (label, field) in self.engine.vertices[holder].fields().to_vec() {
            let target = &self.engine.vertices[field];
            if label.is_regular() && target.flags.has(Flags::UNDECIDED) && target.presence.is_none()
            {
                let value = self.as_written(&target.conjuncts.clone());
                lines.push(Line {
                    comment: Vec::new(),
                    label: format!("{}?:", self.engine.labels().written(label)),
                    value,
                });
            }
        }
        for conjunct in self.engine.vertices[holder].suspended().to_vec() {
            lines.push(Line {
                comment: Vec::new(),
                label: String::new(),
                value: self.source(&conjunct.code),
            });
        }
    }

    fn comment(&self, holder: VertexId, label: Label) -> Vec<String> {
        let mut comments: Vec<Vec<String>> = Vec::new();
        for place in self.engine.label_places(holder, label) {
            let comment = self.engine.program.tables.sources.comment_above(place);
            if !comments.contains(&comment) {
                comments.push(comment);
            }
        }
        comments.concat()
    }
}
