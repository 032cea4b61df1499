//! The layout of expressions.
//!
//! `depth` counts the operators, indexes and argument lists around an expression, from 1.
//! Arithmetic has spaces only at depth 1, so that `a*b + c` shows how it groups.

use super::declaration::Written;
use super::literal;
use super::writer::{Space, Writer};
use crate::limits;
use crate::syntax::ast::{Declaration, Expression, ExpressionKind, Operator, Span};
use crate::syntax::literal::decode;

impl Writer<'_> {
    pub(super) fn expression(&mut self, expression: &Expression) -> Written {
        self.nested(expression, 1)
    }

    fn nested(&mut self, expression: &Expression, depth: usize) -> Written {
        limits::with_stack(|| self.dispatch(expression, depth))
    }

    fn dispatch(&mut self, expression: &Expression, depth: usize) -> Written {
        let span = expression.span;
        match &expression.kind {
            ExpressionKind::Bottom | ExpressionKind::Identifier | ExpressionKind::Deferred => {
                self.token(span);
            }
            ExpressionKind::Number => {
                self.start_token(span.start as usize);
                self.end_token(&literal::number(span.text(self.source)), span.end as usize);
            }
            ExpressionKind::String(holes) => self.string(span, holes, depth)?,
            ExpressionKind::Struct { declarations, .. } => self.braces(span, declarations)?,
            ExpressionKind::List(elements) => self.list(span, elements)?,
            ExpressionKind::Parenthesized(inner) => self.parenthesized(inner, span, depth)?,
            ExpressionKind::Selector { base, label } => self.selector(base, *label, depth)?,
            ExpressionKind::Index { base, index } => {
                self.expression(base)?;
                self.symbol("[");
                self.nested(index, depth + 1)?;
                self.symbol("]");
            }
            ExpressionKind::Slice { base, low, high } => {
                self.expression(base)?;
                self.slice([low.as_deref(), high.as_deref()], depth)?;
            }
            ExpressionKind::Call {
                function,
                arguments,
            } => self.call(function, arguments, depth)?,
            ExpressionKind::Unary { operator, operand } => {
                self.symbol(operator.symbol());
                self.join(if would_merge(*operator, operand) {
                    Space::One
                } else {
                    Space::None
                });
                self.nested(operand, depth)?;
            }
            ExpressionKind::Binary { first, rest } => self.binary(first, rest, depth)?,
            ExpressionKind::Alias { name, value } => {
                self.alias(Some(*name));
                self.expression(value)?;
            }
        }
        Ok(())
    }

    fn string(&mut self, span: Span, holes: &[(Span, Expression)], depth: usize) -> Written {
        let hole_spans: Vec<Span> = holes.iter().map(|(span, _)| *span).collect();
        let (quote, _) = decode(self.source, span, &hole_spans)?;
        if holes.is_empty() {
            self.start_token(span.start as usize);
            let text = literal::indented(span.text(self.source), self.indentation());
            self.end_token(&text, span.end as usize);
            return Ok(());
        }
        let mut start = span.start;
        for (hole, expression) in holes {
            self.token(Span {
                start,
                end: hole.start + quote.hashes + 2,
            });
            self.nested(expression, depth + 1)?;
            start = hole.end - 1;
        }
        self.token(Span {
            start,
            end: span.end,
        });
        Ok(())
    }

    fn list(&mut self, span: Span, elements: &[Declaration]) -> Written {
        self.symbol("[");
        self.open_group();
        self.space(Space::None);
        if elements.is_empty() && !self.has_comment(span.start, span.end) {
            self.join(Space::None);
        }
        for (index, element) in elements.iter().enumerate() {
            self.declaration(element)?;
            self.comma(index + 1 == elements.len());
        }
        self.close("]", Space::None);
        Ok(())
    }

    /// The last item has a comma only when the closing bracket starts a line.
    fn comma(&mut self, is_last: bool) {
        if !is_last || self.line_break_follows() {
            self.insert(",");
        }
        self.space(Space::One);
    }

    pub(super) fn parenthesized(
        &mut self,
        mut inner: &Expression,
        span: Span,
        depth: usize,
    ) -> Written {
        self.symbol("(");
        let mut doubled = 0;
        while let ExpressionKind::Parenthesized(next) = &inner.kind
            && !self.has_comment(span.start, next.span.start)
            && !self.has_comment(next.span.end, span.end)
        {
            self.skip("(");
            doubled += 1;
            inner = next;
        }
        self.nested(inner, (depth - 1).max(1))?;
        (0..doubled).for_each(|_| self.skip(")"));
        self.symbol(")");
        Ok(())
    }

    fn selector(&mut self, base: &Expression, label: Span, depth: usize) -> Written {
        self.nested(base, depth)?;
        // `1.a` would read as a float.
        let is_number = matches!(base.kind, ExpressionKind::Number);
        self.join(if is_number { Space::One } else { Space::None });
        self.symbol(".");
        self.open_group();
        self.space(Space::None);
        self.gap.unaligned = true;
        self.token(label);
        self.close_group();
        Ok(())
    }

    fn slice(&mut self, bounds: [Option<&Expression>; 2], depth: usize) -> Written {
        let is_binary = |bound: &Expression| matches!(bound.kind, ExpressionKind::Binary { .. });
        let spaced = depth == 1
            && matches!(bounds, [Some(low), Some(high)] if is_binary(low) || is_binary(high));
        self.symbol("[");
        if let Some(low) = bounds[0] {
            self.nested(low, depth + 1)?;
        }
        self.join(if spaced { Space::One } else { Space::None });
        self.symbol(":");
        if spaced {
            self.space(Space::One);
        }
        if let Some(high) = bounds[1] {
            self.nested(high, depth + 1)?;
        }
        self.symbol("]");
        Ok(())
    }

    fn call(&mut self, function: &Expression, arguments: &[Expression], depth: usize) -> Written {
        let depth = depth + usize::from(arguments.len() > 1);
        self.nested(function, depth)?;
        self.symbol("(");
        for (index, argument) in arguments.iter().enumerate() {
            self.note_declaration();
            self.nested(argument, depth)?;
            self.comma(index + 1 == arguments.len());
        }
        self.space(Space::None);
        self.symbol(")");
        Ok(())
    }

    fn binary(
        &mut self,
        first: &Expression,
        rest: &[(Operator, Expression)],
        depth: usize,
    ) -> Written {
        self.nested(first, depth + 1)?;
        let mut spaced = depth == 1;
        for (operator, operand) in rest {
            spaced |= operator.precedence() < Operator::Add.precedence()
                || would_merge(*operator, operand);
            let is_word = matches!(operator, Operator::Word(_));
            let space = if spaced || is_word {
                Space::One
            } else {
                Space::None
            };
            self.join(space);
            self.symbol(operator.symbol());
            self.space(space);
            self.gap.unaligned = true;
            self.nested(operand, depth + 1)?;
        }
        Ok(())
    }
}

/// Whether an operator and the prefix of its operand would look like one token.
fn would_merge(operator: Operator, operand: &Expression) -> bool {
    use Operator::{Add, Divide, Equal, Greater, Less, Match, Multiply, Not, Subtract};
    match &operand.kind {
        ExpressionKind::Unary {
            operator: prefix, ..
        } => matches!(
            (operator, prefix),
            (Add, Add)
                | (Subtract | Less, Subtract)
                | (Divide, Multiply)
                | (Less | Greater | Not, Equal | Match)
        ),
        ExpressionKind::Binary { first, .. } => would_merge(operator, first),
        _ => false,
    }
}
