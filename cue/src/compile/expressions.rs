//! Compiles names, literals and operators.

use std::cell::OnceCell;
use std::rc::Rc;

use super::ir::{Code, Deferred, Form};
use super::scope::{Meaning, Scope};
use super::unit::Target;
use super::{Compiler, predeclared};
use crate::labels::Label;
use crate::number::Number;
use crate::syntax::ast::{DeclarationKind, Expression, ExpressionKind, Operator, Span};
use crate::syntax::{self, literal};
use crate::value::{Constraint, Rule, Value};
use crate::{limits, stdlib, suggest};

type Link = (Operator, Expression);

impl Compiler<'_> {
    pub(super) fn expression(&mut self, expression: &Expression) -> Code {
        limits::with_stack(|| match &expression.kind {
            ExpressionKind::Parenthesized(inner) => self.expression(inner),
            ExpressionKind::Struct { declarations, .. } => match declarations.as_slice() {
                [only] if let DeclarationKind::Embedding(inner) = &only.kind => {
                    self.expression(inner)
                }
                _ => {
                    let form = self.literal(declarations);
                    self.code(expression.span, form)
                }
            },
            _ => {
                let form = self.form(expression);
                self.code(expression.span, form)
            }
        })
    }

    fn form(&mut self, expression: &Expression) -> Form {
        let span = expression.span;
        match &expression.kind {
            ExpressionKind::Identifier => self.identifier(span),
            ExpressionKind::Number => match Number::parse(span.text(self.text)) {
                Some(number) => Form::Value(Value::Number(number)),
                None => self.report(
                    "number is out of range or cannot be represented",
                    span.start,
                ),
            },
            ExpressionKind::String(holes) => self.string(span, holes),
            ExpressionKind::Deferred => Form::Deferred(Box::new(Deferred {
                unit: self.unit.clone(),
                span,
                scope: self
                    .scope
                    .clone()
                    .unwrap_or_else(|| Scope::new(None, Vec::new())),
                code: OnceCell::new(),
            })),
            ExpressionKind::List(elements) => self.list(elements),
            ExpressionKind::Selector { base, label } => self.selector(base, *label),
            ExpressionKind::Index { base, index } => Form::Index {
                base: self.expression(base),
                index: self.expression(index),
            },
            ExpressionKind::Slice { base, low, high } => Form::Slice {
                base: self.expression(base),
                low: low.as_ref().map(|low| self.expression(low)),
                high: high.as_ref().map(|high| self.expression(high)),
            },
            ExpressionKind::Call {
                function,
                arguments,
            } => Form::Call {
                function: self.expression(function),
                arguments: arguments
                    .iter()
                    .map(|argument| self.expression(argument))
                    .collect(),
            },
            ExpressionKind::Unary { operator, operand } => self.unary(*operator, operand, span),
            ExpressionKind::Binary { first, rest } => self.binary(first, rest),
            ExpressionKind::Alias { name, value } => {
                let binding = self.binding(*name, Meaning::Variable);
                binding.unused.set(true);
                Form::Alias(self.scoped(vec![binding], |compiler| compiler.expression(value)))
            }
            ExpressionKind::Bottom
            | ExpressionKind::Parenthesized(_)
            | ExpressionKind::Struct { .. } => Form::Bottom,
        }
    }

    fn declared(&self, name: Label) -> Option<Form> {
        let (up, meaning) = self.scope.as_ref()?.resolve(name)?;
        Some(match meaning {
            Meaning::Field(label) => Form::Field { up, label },
            Meaning::DynamicAlias(slot) => Form::DynamicAlias { up, slot },
            Meaning::Let(slot) => Form::Let { up, slot },
            Meaning::Variable => Form::Variable { up },
            Meaning::Key => Form::Key { up },
        })
    }

    fn imported(&self, name: &str) -> Option<Target> {
        let import = self
            .unit
            .imports
            .iter()
            .find(|import| import.name == name)?;
        import.used.set(true);
        Some(import.target)
    }

    fn identifier(&mut self, span: Span) -> Form {
        let text = span.text(self.text);
        if let Some(value) = predeclared::literal(text) {
            return Form::Value(value);
        }
        let label = self.name(span);
        if let Some(form) = self.declared(label) {
            if self.path.last() == Some(&label) {
                let place = self.place(span.start);
                self.tables.own_names.borrow_mut().insert(place, label);
            }
            return form;
        }
        match self.imported(text) {
            Some(Target::Loaded(package)) => return Form::Package(package),
            Some(Target::Standard(_)) => {
                return self.report(
                    format!("package {text} can only be used with a selector"),
                    span.start,
                );
            }
            None => {}
        }
        let scopes = || self.scope.iter().flat_map(|scope| scope.chain());
        if self.placed_at.is_none() && self.unit.siblings.contains(&label) {
            return Form::Field {
                up: scopes().count() as u32 - 1,
                label,
            };
        }
        if let Some(form) = predeclared::lookup(text, self.place(span.start)) {
            return form;
        }
        self.report(
            format!("reference {} not found", crate::quote(text)),
            span.start,
        )
    }

    fn standard_package(&self, base: &Expression) -> Option<&'static stdlib::Package> {
        let name = base.span.text(self.text);
        let is_imported = || self.unit.imports.iter().any(|import| import.name == name);
        if !matches!(base.kind, ExpressionKind::Identifier)
            || !(self.imports_implicitly || is_imported())
            || self.declared(self.name(base.span)).is_some()
        {
            return None;
        }
        match self.imported(name) {
            Some(Target::Standard(package)) => Some(package),
            None if self.imports_implicitly
                && !self.unit.siblings.contains(&self.name(base.span)) =>
            {
                stdlib::PACKAGES
                    .iter()
                    .copied()
                    .find(|package| package.name() == name)
            }
            _ => None,
        }
    }

    fn selector(&mut self, base: &Expression, label: Span) -> Form {
        let text = label.text(self.text);
        if let Some(package) = self.standard_package(base) {
            return self.standard_member(package, text, label.start);
        }
        let place = self.place(label.start);
        let label = match literal::unquote(text) {
            Some(name) => self.tables.labels.regular(&name),
            None if text.starts_with('"') => return self.report("invalid selector", label.start),
            None => self.name(label),
        };
        Form::Select {
            base: self.expression(base),
            label,
            place,
        }
    }

    fn standard_member(
        &mut self,
        package: &'static stdlib::Package,
        name: &str,
        offset: u32,
    ) -> Form {
        let short =
            |function: &stdlib::Function| function.name.rsplit('.').next().unwrap_or_default();
        if let Some(function) = package
            .functions
            .iter()
            .find(|function| short(function) == name)
        {
            return Form::Value(Value::Function(function));
        }
        if let Some((_, text)) = package.constants.iter().find(|(known, _)| *known == name)
            && let Ok(syntax) = syntax::parse_expression(text)
        {
            let mut compiler = Compiler::new(self.tables, self.unit, None);
            compiler.text = text;
            compiler.placed_at = Some(self.place(offset));
            compiler.imports_implicitly = true;
            let code = compiler.expression(&syntax);
            self.errors.append(&mut compiler.errors);
            return Form::Conjunction([code].into());
        }
        let names = package
            .functions
            .iter()
            .map(short)
            .chain(package.constants.iter().map(|(name, _)| *name));
        let suggestion = suggest::closest(name, names);
        let form = self.report(
            format!("undefined field: {}.{name}", package.name()),
            offset,
        );
        if let Some(diagnostic) = self.errors.last_mut() {
            diagnostic.suggestion = suggestion;
        }
        form
    }

    fn string(&mut self, span: Span, holes: &[(Span, Expression)]) -> Form {
        if holes.is_empty()
            && let Some(text) = literal::verbatim(span.text(self.text))
        {
            return Form::Value(text.into());
        }
        let spans: Vec<Span> = holes.iter().map(|(hole, _)| *hole).collect();
        let (quote, pieces) = match literal::decode(self.text, span, &spans) {
            Ok(decoded) => decoded,
            Err(error) => return self.report(error.message, error.offset),
        };
        let bytes = quote.is_bytes();
        let value = |piece: &[u8]| match bytes {
            true => Form::Value(Value::Bytes(piece.into())),
            false => Form::Value(Value::String(String::from_utf8_lossy(piece).into())),
        };
        if let [only] = pieces.as_slice() {
            return value(only);
        }
        let mut parts = Vec::with_capacity(holes.len() * 2 + 1);
        for (index, piece) in pieces.iter().enumerate() {
            if !piece.is_empty() {
                parts.push(value(piece).at(self.place(span.start)));
            }
            parts.extend(holes.get(index).map(|(_, hole)| self.expression(hole)));
        }
        Form::Interpolation {
            bytes,
            parts: parts.into(),
        }
    }

    fn unary(&mut self, operator: Operator, operand: &Expression, span: Span) -> Form {
        if operator == Operator::Multiply {
            return self.report("preference mark not allowed at this position", span.start);
        }
        let operand = self.expression(operand);
        let is_bound = operator.precedence() == Operator::Equal.precedence();
        let is_pattern = matches!(operator, Operator::Match | Operator::NotMatch);
        match &operand.form {
            Form::Value(Value::Number(number)) if operator == Operator::Subtract => {
                Form::Value(Value::Number(number.negate()))
            }
            Form::Value(limit @ (Value::Number(_) | Value::String(_)))
                if is_bound && !is_pattern =>
            {
                let rule = Rule::Bound(operator, limit.clone());
                Form::Value(Value::Constraint(Rc::new(Constraint {
                    rule,
                    place: self.place(span.start),
                })))
            }
            _ => Form::Unary(operator, operand),
        }
    }

    fn binary(&mut self, first: &Expression, rest: &[Link]) -> Form {
        let operands = std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand));
        match rest.first().map(|(operator, ..)| *operator) {
            Some(Operator::Unify) => {
                Form::Conjunction(operands.map(|operand| self.expression(operand)).collect())
            }
            Some(Operator::Disjoin) => Form::Disjunction(
                operands
                    .map(|operand| match &operand.kind {
                        ExpressionKind::Unary {
                            operator: Operator::Multiply,
                            operand,
                        } => (true, self.expression(operand)),
                        _ => (false, self.expression(operand)),
                    })
                    .collect(),
            ),
            _ => self.operations(first, rest),
        }
    }

    fn require_concrete(&mut self, operand: &Code, operator: Operator) {
        if matches!(
            operand.form,
            Form::Value(Value::Type(_) | Value::Constraint(_))
        ) {
            let text = self
                .tables
                .sources
                .text(operand.place, operand.end)
                .unwrap_or_default();
            let message = format!(
                "invalid operand {text} ('{}' requires concrete value)",
                operator.symbol()
            );
            self.report(message, self.unit.source.offset(operand.place) as u32);
        }
    }

    fn operations(&mut self, first: &Expression, rest: &[Link]) -> Form {
        let mut left = self.expression(first);
        let mut links = Vec::with_capacity(rest.len());
        for (operator, operand) in rest {
            let right = self.expression(operand);
            let compares =
                matches!(operator, Operator::Equal | Operator::NotEqual) && links.is_empty();
            let tested = match (&left.form, &right.form) {
                (Form::Exists { .. }, _) => None,
                (_, Form::Bottom) if compares => Some(left.clone()),
                (Form::Bottom, _) if compares => Some(right.clone()),
                _ => None,
            };
            let Some(tested) = tested else {
                if links.is_empty() {
                    self.require_concrete(&left, *operator);
                }
                self.require_concrete(&right, *operator);
                links.push((*operator, right));
                continue;
            };
            self.require_concrete(&tested, *operator);
            let form = Form::Exists {
                operand: tested,
                expected: *operator == Operator::NotEqual,
            };
            left = self.code(
                Span {
                    start: first.span.start,
                    end: operand.span.end,
                },
                form,
            );
        }
        Form::Binary(left, links.into())
    }
}
