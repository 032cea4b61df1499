//! The layout of files, structs and their members.

use super::writer::{Break, Space, Writer};
use crate::limits;
use crate::syntax::SyntaxError;
use crate::syntax::ast::{
    Clause, Declaration, DeclarationKind, Expression, ExpressionKind, Field, File, ImportGroup,
    Label, LabelKind, Presence, Span,
};
use crate::syntax::literal::unquote;

/// The parser leaves string literals unchecked, so a malformed one is found on the way.
pub(super) type Written = Result<(), SyntaxError>;

impl Writer<'_> {
    pub(super) fn file(&mut self, file: &File) -> Written {
        for attribute in &file.attributes {
            self.separate(attribute.end, true);
            self.token(*attribute);
        }
        if let Some(package) = &file.package {
            self.separate(package.span.end, true);
            self.symbol("package");
            self.join(Space::One);
            self.token(package.name);
            self.gap.line = Break::Paragraph;
        }
        for group in &file.imports {
            self.separate(group.span.end, true);
            self.imports(group);
            self.set_off();
        }
        if let Some(first) = file.declarations.first() {
            self.separate(first.span.end, true);
        }
        self.declarations(&file.declarations)
    }

    /// Prepares for the declaration that ends at `end`. If it has a comment, an empty line
    /// sets it off from anything but a regular field.
    fn separate(&mut self, end: u32, sets_off: bool) {
        self.space(Space::Comma);
        let commented = || {
            self.comment_precedes()
                || self.comment_follows(end)
                || self.postscript_follows(end as usize)
        };
        if sets_off && commented() {
            self.set_off();
        }
    }

    fn imports(&mut self, group: &ImportGroup) {
        self.symbol("import");
        self.join(Space::One);
        if group.parenthesized {
            self.symbol("(");
            self.open_group();
        }
        for (index, import) in group.imports.iter().enumerate() {
            if index > 0 {
                self.space(Space::Comma);
            }
            if let Some(name) = import.name {
                self.token(name);
                self.join(Space::One);
            }
            self.token(import.path);
        }
        if group.parenthesized {
            self.close(")", Space::AsWritten);
        }
    }

    /// Ends the group that a bracket opened.
    pub(super) fn close(&mut self, bracket: &str, space: Space) {
        self.remaining_comments();
        self.close_group();
        self.space(space);
        self.gap.closing = true;
        self.symbol(bracket);
    }

    pub(super) fn braces(&mut self, span: Span, declarations: &[Declaration]) -> Written {
        self.symbol("{");
        self.note_brace();
        let first_line = self.line();
        self.open_group();
        // On one line, the reference spaces a `let` off from the braces.
        let is_let = |member: &Declaration| matches!(member.kind, DeclarationKind::Let { .. });
        self.space(if declarations.first().is_some_and(is_let) {
            Space::One
        } else {
            Space::None
        });
        self.gap.unaligned = true;
        if declarations.is_empty() && !self.has_comment(span.start, span.end) {
            self.join(Space::None);
        }
        self.declarations(declarations)?;
        self.remaining_comments();
        self.gap.unaligned = true;
        if self.line() != first_line && !self.after_closing_bracket() {
            self.gap.line = Break::Line;
        }
        self.close(
            "}",
            if declarations.last().is_some_and(is_let) {
                Space::Comma
            } else {
                Space::None
            },
        );
        Ok(())
    }

    fn declarations(&mut self, declarations: &[Declaration]) -> Written {
        let mut previous: Option<&Declaration> = None;
        for declaration in declarations {
            if let Some(previous) = previous {
                let after_regular_field = as_field(previous).is_some_and(|field| {
                    let name = field.label.span.text(self.source);
                    let is_definition = name.starts_with('#') || name.starts_with("_#");
                    !is_definition || !matches!(field.label.kind, LabelKind::Identifier)
                });
                self.separate(declaration.span.end, !after_regular_field);
                self.gap.unaligned = !self.aligns(previous, declaration);
            }
            self.declaration(declaration)?;
            previous = Some(declaration);
        }
        Ok(())
    }

    /// Values line up only among fields that have as many labels and hold no block.
    fn aligns(&self, above: &Declaration, below: &Declaration) -> bool {
        let (Some(upper), Some(lower)) = (as_field(above), as_field(below)) else {
            return false;
        };
        let starts_block = matches!(
            lower.value.kind,
            ExpressionKind::List(_) | ExpressionKind::Struct { braces: true, .. }
        );
        let ends_block =
            self.holds_block(&innermost(upper).value) && !self.comment_follows(above.span.end);
        let depth = label_count(upper);
        depth > 0 && depth == label_count(lower) && !starts_block && !ends_block
    }

    fn holds_block(&self, expression: &Expression) -> bool {
        limits::with_stack(|| match &expression.kind {
            ExpressionKind::Struct { .. } | ExpressionKind::List(_) => true,
            ExpressionKind::String(holes) => {
                holes.is_empty() && expression.span.text(self.source).contains('\n')
            }
            ExpressionKind::Parenthesized(inner)
            | ExpressionKind::Unary { operand: inner, .. }
            | ExpressionKind::Index { base: inner, .. }
            | ExpressionKind::Selector { base: inner, .. } => self.holds_block(inner),
            ExpressionKind::Binary { first, rest } => {
                self.holds_block(first) || rest.iter().any(|(.., next)| self.holds_block(next))
            }
            ExpressionKind::Call { arguments, .. } => {
                arguments.iter().any(|argument| self.holds_block(argument))
            }
            _ => false,
        })
    }

    pub(super) fn declaration(&mut self, declaration: &Declaration) -> Written {
        self.note_declaration();
        match &declaration.kind {
            DeclarationKind::Field(field) => self.field(field)?,
            DeclarationKind::Embedding(expression) => self.expression(expression)?,
            DeclarationKind::Let { name, value } => {
                self.binding(*name);
                self.expression(value)?;
            }
            DeclarationKind::Comprehension { clauses, body } => {
                for (index, clause) in clauses.iter().enumerate() {
                    if index > 0 {
                        self.space(Space::One);
                    }
                    self.clause(clause)?;
                }
                self.join(Space::One);
                self.gap.closing = true;
                self.expression(body)?;
            }
            DeclarationKind::Ellipsis(element) => {
                self.symbol("...");
                if let Some(element) = element {
                    self.expression(element)?;
                }
            }
            DeclarationKind::Attribute => self.token(declaration.span),
        }
        Ok(())
    }

    fn binding(&mut self, name: Span) {
        self.symbol("let");
        self.join(Space::One);
        self.token(name);
        self.join(Space::One);
        self.symbol("=");
        self.space(Space::One);
    }

    pub(super) fn alias(&mut self, name: Option<Span>) {
        if let Some(name) = name {
            self.token(name);
            self.symbol("=");
        }
    }

    fn clause(&mut self, clause: &Clause) -> Written {
        let operand = match clause {
            Clause::For { key, value, source } => {
                self.symbol("for");
                self.open_group();
                if let Some(key) = key {
                    self.space(Space::One);
                    self.token(*key);
                    let spaced = !self.source[key.end as usize..].starts_with(',');
                    self.insert(if spaced { " ," } else { "," });
                }
                self.space(Space::One);
                self.token(*value);
                self.space(Space::One);
                self.symbol("in");
                source
            }
            Clause::If(condition) => {
                self.symbol("if");
                self.open_group();
                condition
            }
            Clause::Let { name, value } => {
                self.binding(*name);
                self.open_group();
                value
            }
        };
        self.space(Space::One);
        self.expression(operand)?;
        self.close_group();
        Ok(())
    }

    fn label(&mut self, label: &Label) -> Written {
        match &label.kind {
            LabelKind::Identifier => self.token(label.span),
            LabelKind::String(string) => {
                let text = label.span.text(self.source);
                let ornate = text.starts_with('#') || text.starts_with("\"\"\"");
                let plain =
                    matches!(&string.kind, ExpressionKind::String(holes) if holes.is_empty());
                let is_string = text.trim_start_matches('#').starts_with('"');
                let Some(name) = unquote(text).filter(|_| ornate && plain && is_string) else {
                    return self.expression(string);
                };
                self.start_token(label.span.start as usize);
                self.end_token(&crate::quote(&name), label.span.end as usize);
            }
            LabelKind::Dynamic(name) => self.parenthesized(name, label.span, 1)?,
            LabelKind::Pattern { alias, pattern } => {
                self.symbol("[");
                self.open_group();
                self.space(Space::None);
                self.alias(*alias);
                self.expression(pattern)?;
                if self.line_break_follows() {
                    self.insert(",");
                }
                self.close("]", Space::None);
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &Field) -> Written {
        self.alias(field.alias);
        self.label(&field.label)?;
        let mark = match field.presence {
            Presence::Regular => None,
            Presence::Required => Some("!"),
            Presence::Optional => Some("?"),
        };
        for symbol in mark.into_iter().chain([":"]) {
            self.join(Space::None);
            self.symbol(symbol);
        }
        if let Some(inner) = continuation(field) {
            return limits::with_stack(|| self.continued_field(inner));
        }
        let aligned = !self.holds_block(&field.value) && !self.brace_on_line();
        let mut space = if aligned { Space::Column } else { Space::One };
        self.space(space);
        if matches!(
            field.value.kind,
            ExpressionKind::Struct { .. } | ExpressionKind::List(_)
        ) {
            self.expression(&field.value)?;
        } else {
            self.open_group();
            self.expression(&field.value)?;
            self.close_group();
        }
        for attribute in &field.attributes {
            self.space(std::mem::replace(&mut space, Space::One));
            self.token(*attribute);
        }
        Ok(())
    }

    /// The `b: c` of `a: b: c`. It gets braces when a comment or an attribute would otherwise
    /// seem to belong to `a`.
    fn continued_field(&mut self, field: &Field) -> Written {
        let braces = !field.attributes.is_empty() || self.comment_precedes();
        let indents = braces || self.line_break_follows();
        self.note_declaration();
        if braces {
            self.insert(" {");
            self.gap.line = Break::Line;
        }
        self.space(Space::One);
        self.gap.unaligned = true;
        if indents {
            self.open_group();
        }
        self.field(field)?;
        if indents {
            self.close_group();
        }
        if braces {
            self.insert_closing_brace();
        }
        Ok(())
    }
}

fn as_field(declaration: &Declaration) -> Option<&Field> {
    match &declaration.kind {
        DeclarationKind::Field(field) => Some(field),
        _ => None,
    }
}

/// The field that follows this one's label without braces.
fn continuation(field: &Field) -> Option<&Field> {
    match &field.value.kind {
        ExpressionKind::Struct {
            declarations,
            braces: false,
        } => as_field(declarations.first()?),
        _ => None,
    }
}

fn innermost(field: &Field) -> &Field {
    std::iter::successors(Some(field), |field| continuation(field))
        .last()
        .unwrap_or(field)
}

/// How many labels lead to a single value, through braces or not.
fn label_count(mut field: &Field) -> usize {
    let mut count = 0;
    loop {
        let ExpressionKind::Struct { declarations, .. } = &field.value.kind else {
            return count + 1;
        };
        let [only] = declarations.as_slice() else {
            return count;
        };
        count += 1;
        match as_field(only) {
            Some(inner) => field = inner,
            None => return count,
        }
    }
}
