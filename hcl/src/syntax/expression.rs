//! Expressions in the native syntax.

use super::ast::{Access, AccessKind, For, FunctionCall, Kind, Operator};
use super::cursor::{Parser, Result};
use crate::{Expression, Number, NumberError, Span, Str, Type, Value};

/// The length of the number at the start of a text. It takes in every dot that a digit follows,
/// so `1.2.3` is one malformed number.
fn number_length(text: &str) -> usize {
    let (mut offset, mut length) = (0, 0);
    loop {
        offset += match text.as_bytes()[offset..] {
            [b'.', ..] => {
                offset += 1;
                continue;
            }
            [b'0'..=b'9', ..] => 1,
            [b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
        length = offset;
    }
}

pub(super) fn number_literal(text: &str, span: Span) -> Result<Expression> {
    match text.parse::<Number>() {
        Ok(number) => Ok(Expression::literal(number.into(), span)),
        Err(NumberError::Range) => Err(span
            .error("Invalid number", format!("{}.", NumberError::Range))
            .fatal()),
        Err(_) => Err(span.error(
            "Invalid number",
            "A number has digits, then one fraction and one exponent at most.",
        )),
    }
}

impl Parser<'_> {
    pub(super) fn whole_expression(&mut self) -> Result<Expression> {
        self.skipping_newlines(true, |parser| {
            let expression = parser.expression()?;
            match parser.peek().is_empty() {
                true => Ok(expression),
                false => Err(parser.unexpected("Unexpected text", "the end of the expression")),
            }
        })
    }

    pub(super) fn node(&self, start: usize, kind: Kind) -> Expression {
        Expression::new(kind, self.span_from(start))
    }

    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.nested(|parser| {
            let start = parser.start();
            let condition = parser.operations(1)?;
            if !parser.eat("?") {
                return Ok(condition);
            }
            let if_true = parser.expression()?;
            parser.expect(":", "Incomplete conditional")?;
            let if_false = parser.expression()?;
            Ok(parser.node(start, Kind::Conditional([condition, if_true, if_false])))
        })
    }

    fn peek_operator(&mut self) -> Option<(Operator, &'static str, u8)> {
        let rest = self.peek();
        if !rest.starts_with(['|', '&', '=', '!', '<', '>', '+', '-', '*', '/', '%']) {
            return None;
        }
        Operator::ALL
            .into_iter()
            .find(|(_, text, _)| rest.starts_with(text))
    }

    /// Reads operands joined by operators that have at least the precedence `lowest`.
    fn operations(&mut self, lowest: u8) -> Result<Expression> {
        let start = self.start();
        let mut left = self.operand()?;
        while let Some((_, _, level)) = self.peek_operator().filter(|found| found.2 >= lowest) {
            let mut rest = Vec::new();
            while let Some((operator, text, _)) =
                self.peek_operator().filter(|found| found.2 == level)
            {
                self.advance(text.len());
                rest.push((
                    operator,
                    self.nested(|parser| parser.operations(level + 1))?,
                ));
            }
            left = self.node(start, Kind::Operations(left, rest));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression> {
        let start = self.start();
        for (sign, kind) in [
            ("-", Kind::Negate as fn(Expression) -> Kind),
            ("!", Kind::Not),
        ] {
            if self.eat(sign) {
                let operand = self.nested(Self::operand)?;
                return Ok(self.node(start, kind(operand)));
            }
        }
        let term = self.term()?;
        let steps = self.accesses()?;
        Ok(if steps.is_empty() {
            term
        } else {
            self.node(start, Kind::Access(term, steps))
        })
    }

    fn eat_dot(&mut self) -> bool {
        !self.peek().starts_with("...") && self.eat(".")
    }

    fn accesses(&mut self) -> Result<Vec<Access>> {
        let mut steps = Vec::new();
        loop {
            let start = self.start();
            let kind = if self.eat_dot() {
                if self.eat("*") {
                    self.attribute_splat()?
                } else {
                    self.after_dot()?
                }
            } else if self.eat("[") {
                match self.skipping_newlines(true, |parser| parser.index(start))? {
                    Some(key) => AccessKind::Index(key),
                    None => AccessKind::Splat(self.nested(Self::accesses)?),
                }
            } else {
                steps.shrink_to_fit();
                return Ok(steps);
            };
            steps.push(Access {
                kind,
                span: self.span_from(start),
            });
        }
    }

    /// Reads what follows `[`: a key, or `None` for a splat.
    fn index(&mut self, opening: usize) -> Result<Option<Expression>> {
        let key = if self.eat("*") {
            None
        } else {
            Some(self.expression()?)
        };
        self.close(opening, "]", "\"]\" after the index")?;
        Ok(key)
    }

    /// Reads what follows `.*`. Only steps with a dot apply to each element.
    fn attribute_splat(&mut self) -> Result<AccessKind> {
        let mut steps = Vec::new();
        while let (start, true) = (self.start(), self.eat_dot()) {
            let kind = self.after_dot()?;
            steps.push(Access {
                kind,
                span: self.span_from(start),
            });
        }
        Ok(AccessKind::Splat(steps))
    }

    fn after_dot(&mut self) -> Result<AccessKind> {
        if !self.peek().starts_with(|c: char| c.is_ascii_digit()) {
            let name = self.expect_identifier("Invalid attribute name", "a name after the dot")?;
            return Ok(AccessKind::Attribute(name));
        }
        let length = number_length(self.rest());
        if self.rest()[..length].contains('.') {
            let detail = "Indexes after dots cannot follow each other. Write them in brackets, as in [0][1].";
            return Err(self
                .span(self.offset, self.offset + length)
                .error("Invalid index", detail));
        }
        Ok(AccessKind::Index(self.number()?))
    }

    fn number(&mut self) -> Result<Expression> {
        let start = self.offset;
        self.advance(number_length(self.rest()));
        number_literal(&self.text[start..self.offset], self.span_from(start))
    }

    fn term(&mut self) -> Result<Expression> {
        let start = self.start();
        let kind = match self.rest().as_bytes() {
            [b'0'..=b'9', ..] => return self.number(),
            [b'"', ..] => self.quoted_template()?,
            [b'<', b'<', ..] => self.heredoc()?,
            [bracket @ (b'(' | b'[' | b'{'), ..] => {
                self.advance(1);
                self.skipping_newlines(true, |parser| parser.bracketed(*bracket, start))?
            }
            _ => {
                let name = self.expect_identifier("Invalid expression", "an expression")?;
                let rest = self.peek();
                match name.as_str() {
                    _ if rest.starts_with('(') || rest.starts_with("::") => {
                        self.call(name, start)?
                    }
                    "true" => Kind::Literal(true.into()),
                    "false" => Kind::Literal(false.into()),
                    "null" => Kind::Literal(Value::null(Type::Any)),
                    _ => Kind::Variable(name),
                }
            }
        };
        Ok(self.node(start, kind))
    }

    fn bracketed(&mut self, bracket: u8, opening: usize) -> Result<Kind> {
        if bracket == b'(' {
            let inner = self.expression()?;
            self.close(opening, ")", "\")\"")?;
            return Ok(Kind::Wrapped(inner));
        }
        if self.eat_keyword("for") {
            return self.for_expression(opening, bracket == b'{');
        }
        if bracket == b'{' {
            return self.skipping_newlines(false, |parser| parser.object(opening));
        }
        let elements = self.separated("]")?;
        self.close(opening, "]", "\",\" or \"]\"")?;
        Ok(Kind::Tuple(elements))
    }

    fn is_at_end(&mut self, closer: &str) -> bool {
        self.peek().starts_with(closer) || self.rest().is_empty()
    }

    /// Reads expressions with commas between them, and perhaps one after the last.
    fn separated(&mut self, closer: &str) -> Result<Vec<Expression>> {
        let mut elements = Vec::new();
        while !self.is_at_end(closer) {
            elements.push(self.expression()?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(elements)
    }

    fn call(&mut self, mut name: Str, start: usize) -> Result<Kind> {
        if self.peek().starts_with("::") {
            let mut qualified = name.to_string();
            while self.eat("::") {
                qualified += "::";
                qualified +=
                    &self.expect_identifier("Invalid function name", "a name after \"::\"")?;
            }
            name = qualified.into();
        }
        let name_span = self.span_from(start);
        let opening = self.start();
        self.expect("(", "Invalid function call")?;
        self.skipping_newlines(true, |parser| {
            let arguments = parser.separated(")")?;
            let expands = parser.eat("...");
            parser.close(
                opening,
                ")",
                if expands {
                    "\")\" after \"...\""
                } else {
                    "\",\" or \")\""
                },
            )?;
            Ok(Kind::Call(Box::new(FunctionCall {
                name,
                name_span,
                arguments,
                expands,
            })))
        })
    }

    fn object(&mut self, opening: usize) -> Result<Kind> {
        let mut items = Vec::new();
        self.skip_newlines();
        while !self.is_at_end("}") {
            let mut key = self.expression()?;
            if let Some(name) = key.bare_name() {
                key = Expression::new(Kind::Name(name), key.span().clone());
            }
            if !self.eat(":") {
                self.expect("=", "Invalid object")?;
            }
            items.push((key, self.expression()?));
            if !self.eat(",") && !self.eat("\n") {
                break;
            }
            self.skip_newlines();
        }
        self.close(opening, "}", "\",\", a line break or \"}\"")?;
        Ok(Kind::Object(items))
    }

    /// Reads `KEY, VALUE in COLLECTION`, where the key may be left out.
    pub(super) fn for_header(&mut self) -> Result<(Option<Str>, Str, Expression)> {
        let name =
            |parser: &mut Self| parser.expect_identifier("Invalid for", "a name for each element");
        let first = name(self)?;
        let (key_name, value_name) = if self.eat(",") {
            (Some(first), name(self)?)
        } else {
            (None, first)
        };
        if !self.eat_keyword("in") {
            return Err(self.unexpected("Invalid for", "\"in\""));
        }
        Ok((key_name, value_name, self.expression()?))
    }

    fn for_expression(&mut self, opening: usize, makes_object: bool) -> Result<Kind> {
        let (key_name, value_name, collection) = self.for_header()?;
        self.expect(":", "Invalid for")?;
        let key = makes_object.then(|| self.expression()).transpose()?;
        if makes_object {
            self.expect("=>", "Invalid for")?;
        }
        let value = self.expression()?;
        let groups = makes_object && self.eat("...");
        let condition = self
            .eat_keyword("if")
            .then(|| self.expression())
            .transpose()?;
        self.close(
            opening,
            if makes_object { "}" } else { "]" },
            "the end of the for expression",
        )?;
        Ok(Kind::For(Box::new(For {
            key_name,
            value_name,
            collection,
            key,
            value,
            groups,
            condition,
        })))
    }
}
