//! Tokens to syntax tree, by recursive descent. It stops at the first error.

use super::SyntaxError;
use super::ast::{
    Clause, Declaration, DeclarationKind, Expression, ExpressionKind, Field, File, Import,
    ImportGroup, Label, LabelKind, Operator, Package, Presence, Span,
};
use super::lexer::{Kind, Lexer, Token};
use crate::limits;

type Result<T> = std::result::Result<T, SyntaxError>;

/// How much of a file to parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Whole,
    /// Structs inside two pairs of braces are only skipped, to be parsed when they are used.
    /// In a provider package those are the resource types.
    Outline,
    /// Attributes, the package clause and imports.
    Header,
}

pub(crate) fn parse_file(text: &str, depth: Depth) -> Result<File> {
    let mut parser = Parser::new(text, 0)?;
    parser.outline = depth == Depth::Outline;
    let mut file = parser.header()?;
    if depth != Depth::Header {
        file.declarations = parser.declarations(Kind::End)?;
    }
    file.comments = parser.lexer.comments;
    Ok(file)
}

pub(crate) fn parse_expression(text: &str) -> Result<Expression> {
    let mut parser = Parser::new(text, 0)?;
    let expression = parser.expression()?;
    parser.accept(Kind::Newline)?;
    parser.expect(Kind::End, "'EOF'")?;
    Ok(expression)
}

/// Parses a struct that [`Depth::Outline`] skipped.
pub(crate) fn parse_deferred(text: &str, span: Span) -> Result<Expression> {
    Parser::new(text, span.start as usize)?.operand()
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    token: Token,
    previous_end: u32,
    nesting: usize,
    braces: usize,
    outline: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, offset: usize) -> Result<Self> {
        let mut lexer = Lexer::new(text, offset);
        let token = lexer.next()?;
        Ok(Self {
            text,
            lexer,
            token,
            previous_end: 0,
            nesting: 0,
            braces: 0,
            outline: false,
        })
    }

    fn advance(&mut self) -> Result<Span> {
        let span = self.token.span;
        self.previous_end = span.end;
        self.token = self.lexer.next()?;
        Ok(span)
    }

    fn accept(&mut self, kind: Kind) -> Result<bool> {
        let found = self.token.kind == kind;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, kind: Kind, name: &str) -> Result<Span> {
        if self.token.kind == kind {
            self.advance()
        } else {
            Err(self.expected(name))
        }
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(message, self.token.span.start as usize)
    }

    fn expected(&self, name: &str) -> SyntaxError {
        let text = self.token.span.text(self.text);
        let found = match self.token.kind {
            Kind::End => "'EOF'".to_owned(),
            Kind::Newline => "newline".to_owned(),
            Kind::Identifier => format!("'IDENT' {text}"),
            Kind::Number if text.contains('.') => format!("'FLOAT' {text}"),
            Kind::Number => format!("'INT' {text}"),
            Kind::String | Kind::StringPiece(_) => format!("'STRING' {text}"),
            _ => format!("'{text}'"),
        };
        self.error(format!("expected {name}, found {found}"))
    }

    fn since(&self, start: u32) -> Span {
        Span {
            start,
            end: self.previous_end,
        }
    }

    fn at_word(&self, word: &str) -> bool {
        self.token.kind == Kind::Identifier && self.token.span.text(self.text) == word
    }

    /// Whether the token is `word` used as a keyword, and not as the name of a field.
    fn at_keyword(&self, word: &str) -> bool {
        if !self.at_word(word) {
            return false;
        }
        let mut ahead = self.lexer.fork();
        let mut next = || ahead.next().map_or(Kind::End, |token| token.kind);
        match next() {
            Kind::Colon | Kind::Question | Kind::Bind | Kind::Comma | Kind::Newline => false,
            Kind::Close(_) | Kind::Period => false,
            Kind::Operator(Operator::Not) => next() != Kind::Colon,
            _ => true,
        }
    }

    fn deepen(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > limits::SYNTAX_DEPTH {
            let limit = limits::SYNTAX_DEPTH;
            return Err(self.error(format!(
                "expression is nested more than {limit} levels deep"
            )));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let nesting = self.nesting;
        self.deepen()?;
        let result = limits::with_stack(|| parse(self));
        self.nesting = nesting;
        result
    }

    fn separator(&mut self, close: Kind, place: &str) -> Result<()> {
        match self.token.kind {
            Kind::Comma | Kind::Newline => self.advance().map(drop),
            kind if kind == close || kind == Kind::End => Ok(()),
            _ => Err(self.error(format!("missing ',' in {place}"))),
        }
    }

    fn header(&mut self) -> Result<File> {
        let mut file = File::default();
        while self.token.kind == Kind::Attribute {
            file.attributes.push(self.advance()?);
            self.separator(Kind::End, "file")?;
        }
        if self.at_keyword("package") {
            let start = self.advance()?.start;
            let name = self.expect(Kind::Identifier, "'IDENT'")?;
            file.package = Some(Package {
                span: self.since(start),
                name,
            });
            self.separator(Kind::End, "package clause")?;
        }
        while self.at_keyword("import") {
            let start = self.advance()?.start;
            let parenthesized = self.accept(Kind::Open(b'('))?;
            let mut imports = Vec::new();
            if parenthesized {
                while !self.accept(Kind::Close(b')'))? {
                    imports.push(self.import()?);
                    self.separator(Kind::Close(b')'), "import declaration")?;
                }
            } else {
                imports.push(self.import()?);
            }
            file.imports.push(ImportGroup {
                span: self.since(start),
                parenthesized,
                imports,
            });
            self.separator(Kind::End, "import declaration")?;
        }
        Ok(file)
    }

    fn import(&mut self) -> Result<Import> {
        let start = self.token.span.start;
        let name = if self.token.kind == Kind::Identifier {
            Some(self.advance()?)
        } else {
            None
        };
        let path = self.expect(Kind::String, "'STRING'")?;
        Ok(Import {
            span: self.since(start),
            name,
            path,
        })
    }

    fn declarations(&mut self, close: Kind) -> Result<Vec<Declaration>> {
        // Many structs have one or two members, and the tree of a large file is large.
        let mut declarations = Vec::with_capacity(2);
        while self.token.kind != close && self.token.kind != Kind::End {
            let start = self.token.span.start;
            let kind = self.declaration()?;
            declarations.push(Declaration {
                span: self.since(start),
                kind,
            });
            self.separator(close, "struct literal")?;
        }
        Ok(declarations)
    }

    fn declaration(&mut self) -> Result<DeclarationKind> {
        if self.accept(Kind::Attribute)? {
            return Ok(DeclarationKind::Attribute);
        }
        if self.accept(Kind::Ellipsis)? {
            return Ok(DeclarationKind::Ellipsis(None));
        }
        if self.at_keyword("for") || self.at_keyword("if") {
            return self.comprehension();
        }
        if self.at_keyword("let") {
            let (name, value) = self.binding()?;
            return Ok(DeclarationKind::Let { name, value });
        }
        let expression = self.aliased()?;
        if self.at_field_mark() {
            return Ok(DeclarationKind::Field(Box::new(self.field(expression)?)));
        }
        if matches!(expression.kind, ExpressionKind::Alias { .. }) {
            let message = "old-style alias; use let X = expr instead, or X: expr for a field";
            return Err(SyntaxError::new(message, expression.span.start as usize));
        }
        if matches!(expression.kind, ExpressionKind::Identifier)
            && matches!(self.token.kind, Kind::String | Kind::Open(b'{'))
        {
            let hint = "missing ',' in struct literal, or ':' after a label, as in name: {...}";
            return Err(self.error(hint));
        }
        Ok(DeclarationKind::Embedding(expression))
    }

    fn binding(&mut self) -> Result<(Span, Expression)> {
        self.advance()?;
        let name = self.expect(Kind::Identifier, "'IDENT'")?;
        self.expect(Kind::Bind, "'='")?;
        Ok((name, self.expression()?))
    }

    fn comprehension(&mut self) -> Result<DeclarationKind> {
        let mut clauses = Vec::new();
        loop {
            let clause = if self.at_word("for") {
                self.advance()?;
                let mut key = None;
                let mut value = self.expect(Kind::Identifier, "'IDENT'")?;
                if self.accept(Kind::Comma)? {
                    key = Some(value);
                    value = self.expect(Kind::Identifier, "'IDENT'")?;
                }
                if !self.at_word("in") {
                    return Err(self.expected("'in'"));
                }
                self.advance()?;
                Clause::For {
                    key,
                    value,
                    source: self.expression()?,
                }
            } else if self.at_word("if") {
                self.advance()?;
                Clause::If(self.expression()?)
            } else if self.at_word("let") {
                let (name, value) = self.binding()?;
                Clause::Let { name, value }
            } else if self.token.kind == Kind::Open(b'{') {
                return Ok(DeclarationKind::Comprehension {
                    clauses,
                    body: self.nested(Self::operand)?,
                });
            } else {
                return Err(self.expected("'{'"));
            };
            clauses.push(clause);
            if clauses.len() > limits::SYNTAX_DEPTH {
                return Err(self.error("too many clauses in comprehension"));
            }
            if !self.accept(Kind::Newline)? {
                self.accept(Kind::Comma)?;
            }
        }
    }

    fn at_field_mark(&self) -> bool {
        matches!(
            self.token.kind,
            Kind::Colon | Kind::Question | Kind::Operator(Operator::Not)
        )
    }

    /// Parses the rest of a field, given its label as an expression.
    fn field(&mut self, label: Expression) -> Result<Field> {
        let (alias, label) = split_alias(label);
        let label = into_label(label)?;
        let presence = if self.accept(Kind::Question)? {
            Presence::Optional
        } else if self.accept(Kind::Operator(Operator::Not))? {
            Presence::Required
        } else {
            Presence::Regular
        };
        self.expect(Kind::Colon, "':'")?;
        let mut value = self.aliased()?;
        if self.at_field_mark() {
            let start = value.span.start;
            let inner = self.nested(|parser| parser.field(value))?;
            let span = self.since(start);
            let declarations = vec![Declaration {
                span,
                kind: DeclarationKind::Field(Box::new(inner)),
            }];
            value = Expression {
                span,
                kind: ExpressionKind::Struct {
                    declarations,
                    braces: false,
                },
            };
        }
        let mut attributes = Vec::new();
        while self.token.kind == Kind::Attribute {
            attributes.push(self.advance()?);
        }
        Ok(Field {
            alias,
            label,
            presence,
            value,
            attributes,
        })
    }

    fn aliased(&mut self) -> Result<Expression> {
        let expression = self.expression()?;
        if !matches!(expression.kind, ExpressionKind::Identifier) || !self.accept(Kind::Bind)? {
            return Ok(expression);
        }
        let name = expression.span;
        let value = Box::new(self.expression()?);
        Ok(Expression {
            span: self.since(name.start),
            kind: ExpressionKind::Alias { name, value },
        })
    }

    fn expression(&mut self) -> Result<Expression> {
        self.nested(|parser| parser.binary(1))
    }

    fn operator(&self) -> Option<Operator> {
        match self.token.kind {
            Kind::Operator(operator) => Some(operator),
            Kind::Identifier => ["div", "mod", "quo", "rem"]
                .into_iter()
                .find(|word| self.at_word(word))
                .map(Operator::Word),
            _ => None,
        }
    }

    fn binary(&mut self, lowest: u8) -> Result<Expression> {
        let mut left = self.unary()?;
        while let Some(level) = self
            .operator()
            .map(Operator::precedence)
            .filter(|&level| level >= lowest)
        {
            let mut rest = Vec::with_capacity(1);
            while let Some(operator) = self.operator().filter(|next| next.precedence() == level) {
                self.advance()?;
                rest.push((operator, self.binary(level + 1)?));
            }
            let span = self.since(left.span.start);
            left = Expression {
                span,
                kind: ExpressionKind::Binary {
                    first: Box::new(left),
                    rest,
                },
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression> {
        let prefix = |operator: &Operator| {
            !matches!(operator.precedence(), 1..=4)
                && !matches!(operator, Operator::Divide | Operator::Word(_))
        };
        let Some(operator) = self.operator().filter(prefix) else {
            return self.primary();
        };
        let start = self.advance()?.start;
        let operand = Box::new(self.nested(Self::unary)?);
        Ok(Expression {
            span: self.since(start),
            kind: ExpressionKind::Unary { operator, operand },
        })
    }

    fn primary(&mut self) -> Result<Expression> {
        let nesting = self.nesting;
        let mut expression = self.operand()?;
        let start = expression.span.start;
        while matches!(self.token.kind, Kind::Period | Kind::Open(b'[' | b'(')) {
            self.deepen()?;
            let base = Box::new(expression);
            let opener = self.token.kind;
            self.advance()?;
            let kind = match opener {
                Kind::Period => self.selector(base)?,
                Kind::Open(b'[') => self.index(base)?,
                _ => self.call(base)?,
            };
            expression = Expression {
                span: self.since(start),
                kind,
            };
        }
        self.nesting = nesting;
        Ok(expression)
    }

    fn selector(&mut self, base: Box<Expression>) -> Result<ExpressionKind> {
        let quoted =
            self.token.kind == Kind::String && self.token.span.text(self.text).starts_with('"');
        if !quoted && self.token.kind != Kind::Identifier {
            return Err(self.expected("selector"));
        }
        Ok(ExpressionKind::Selector {
            base,
            label: self.advance()?,
        })
    }

    fn index(&mut self, base: Box<Expression>) -> Result<ExpressionKind> {
        let kind = if self.accept(Kind::Colon)? {
            ExpressionKind::Slice {
                base,
                low: None,
                high: self.slice_end()?,
            }
        } else {
            let index = Box::new(self.expression()?);
            if self.accept(Kind::Colon)? {
                ExpressionKind::Slice {
                    base,
                    low: Some(index),
                    high: self.slice_end()?,
                }
            } else {
                ExpressionKind::Index { base, index }
            }
        };
        self.accept(Kind::Newline)?;
        self.expect(Kind::Close(b']'), "']'")?;
        Ok(kind)
    }

    fn slice_end(&mut self) -> Result<Option<Box<Expression>>> {
        if self.token.kind == Kind::Close(b']') {
            return Ok(None);
        }
        Ok(Some(Box::new(self.expression()?)))
    }

    fn call(&mut self, function: Box<Expression>) -> Result<ExpressionKind> {
        let mut arguments = Vec::new();
        while !matches!(self.token.kind, Kind::Close(b')') | Kind::End) {
            arguments.push(self.expression()?);
            self.separator(Kind::Close(b')'), "argument list")?;
        }
        self.expect(Kind::Close(b')'), "')'")?;
        Ok(ExpressionKind::Call {
            function,
            arguments,
        })
    }

    fn operand(&mut self) -> Result<Expression> {
        let start = self.token.span.start;
        let kind = match self.token.kind {
            Kind::Identifier => ExpressionKind::Identifier,
            Kind::Number => ExpressionKind::Number,
            Kind::Bottom => ExpressionKind::Bottom,
            Kind::String | Kind::StringPiece(_) => self.string()?,
            Kind::Open(b'{') if self.outline && self.braces >= 2 => {
                self.token.span.end = self.lexer.skip_struct()?;
                ExpressionKind::Deferred
            }
            Kind::Open(b'{') => {
                self.advance()?;
                self.braces += 1;
                let declarations = self.declarations(Kind::Close(b'}'))?;
                self.braces -= 1;
                self.require(b'}')?;
                ExpressionKind::Struct {
                    declarations,
                    braces: true,
                }
            }
            Kind::Open(b'[') => self.list()?,
            Kind::Open(_) => {
                self.advance()?;
                let inner = self.expression()?;
                self.accept(Kind::Newline)?;
                self.require(b')')?;
                ExpressionKind::Parenthesized(Box::new(inner))
            }
            _ => return Err(self.expected("operand")),
        };
        self.advance()?;
        Ok(Expression {
            span: self.since(start),
            kind,
        })
    }

    /// Checks for a closing bracket without moving past it.
    fn require(&self, bracket: u8) -> Result<()> {
        if self.token.kind == Kind::Close(bracket) {
            return Ok(());
        }
        Err(self.expected(&format!("'{}'", bracket as char)))
    }

    fn string(&mut self) -> Result<ExpressionKind> {
        let start = self.token.span.start as usize;
        let mut holes = Vec::new();
        while let Kind::StringPiece(quote) = self.token.kind {
            let backslash = self.advance()?.end - 2 - quote.hashes;
            let expression = self.expression()?;
            self.accept(Kind::Newline)?;
            self.require(b')')?;
            holes.push((
                Span {
                    start: backslash,
                    end: self.token.span.end,
                },
                expression,
            ));
            self.token = self.lexer.resume_string(quote, start)?;
        }
        Ok(ExpressionKind::String(holes))
    }

    fn list(&mut self) -> Result<ExpressionKind> {
        const CLOSE: Kind = Kind::Close(b']');
        self.advance()?;
        let mut elements = Vec::new();
        while self.token.kind != CLOSE && self.token.kind != Kind::End {
            let start = self.token.span.start;
            let open = self.accept(Kind::Ellipsis)?;
            let kind = if open {
                let bare = matches!(self.token.kind, Kind::Comma | Kind::Newline | CLOSE);
                DeclarationKind::Ellipsis(if bare { None } else { Some(self.expression()?) })
            } else if self.at_keyword("for") || self.at_keyword("if") {
                self.comprehension()?
            } else {
                DeclarationKind::Embedding(self.aliased()?)
            };
            // A line break is enough to end a comprehension.
            let lacks_comma =
                self.token.kind == Kind::Newline && matches!(kind, DeclarationKind::Embedding(_));
            elements.push(Declaration {
                span: self.since(start),
                kind,
            });
            self.separator(CLOSE, "list literal")?;
            if open {
                break;
            }
            if lacks_comma && !matches!(self.token.kind, CLOSE | Kind::End) {
                return Err(self.error("missing ',' before newline in list literal"));
            }
        }
        self.require(b']')?;
        Ok(ExpressionKind::List(elements))
    }
}

fn split_alias(expression: Expression) -> (Option<Span>, Expression) {
    match expression.kind {
        ExpressionKind::Alias { name, value } => (Some(name), *value),
        _ => (None, expression),
    }
}

fn into_label(expression: Expression) -> Result<Label> {
    let span = expression.span;
    let invalid = |message| Err(SyntaxError::new(message, span.start as usize));
    let kind = match expression.kind {
        ExpressionKind::Identifier => LabelKind::Identifier,
        ExpressionKind::String(_) => LabelKind::String(expression),
        ExpressionKind::Parenthesized(inner) => LabelKind::Dynamic(*inner),
        ExpressionKind::List(mut elements) => match elements.pop().map(|element| element.kind) {
            Some(DeclarationKind::Embedding(inner)) if elements.is_empty() => {
                let (alias, pattern) = split_alias(inner);
                LabelKind::Pattern { alias, pattern }
            }
            _ => return invalid("square bracket must have exactly one element"),
        },
        _ => return invalid("expected label or ':', found an expression"),
    };
    Ok(Label { span, kind })
}
