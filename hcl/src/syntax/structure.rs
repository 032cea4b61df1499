//! Bodies, blocks and attributes in the native syntax.

use rustc_hash::FxHashMap;

use super::cursor::{Parser, Result};
use crate::body::Item;
use crate::{Attribute, Block, Body, Label, Span, Str};

impl Parser<'_> {
    /// Reads a whole file. After a syntax error it goes on at the next top-level item.
    pub(super) fn file(&mut self) -> Body {
        let mut items = Items::default();
        loop {
            self.skip_newlines();
            let start = self.offset;
            if self.rest().is_empty() || self.errors.is_full() {
                return Body::new(items.list, self.span(0, 0));
            }
            if let Err(error) = self.item(&mut items) {
                self.errors.push(error);
                self.resume_after(start);
            }
        }
    }

    /// Moves to the next line that is not indented and looks like the start of an item.
    fn resume_after(&mut self, failed_item: usize) {
        let line_start = self.text[..self.offset]
            .rfind('\n')
            .map_or(0, |end| end + 1);
        self.offset = line_start.max(failed_item);
        for line in self.rest().split_inclusive('\n') {
            let name = line.split([' ', '=', '{', '"']).next().unwrap_or("");
            let is_item = line.trim_end().ends_with(['{', '}'])
                || line[name.len()..].trim_start().starts_with('=');
            if self.offset > failed_item && super::is_identifier(name) && is_item {
                return;
            }
            self.offset += line.len();
        }
    }

    /// Reads an attribute or a block, and the end of its line.
    fn item(&mut self, items: &mut Items) -> Result<()> {
        let start = self.start();
        let name = self.expect_identifier(
            "Invalid argument or block",
            "the name of an argument or block",
        )?;
        let span = self.span_from(start);
        let item = if self.eat("=") {
            if let Some(first) = items.attributes.insert(name.clone(), span.clone()) {
                let detail = format!("{name:?} is already set at {first}.");
                self.errors.push(span.error("Duplicate argument", detail));
            }
            Item::Attribute(Attribute {
                name,
                span,
                expression: self.expression()?,
            })
        } else {
            Item::Block(self.nested(|parser| parser.block(name, start))?.into())
        };
        items.list.push(item);
        if self.eat("\n") || self.rest().is_empty() {
            return Ok(());
        }
        Err(self.unexpected("Missing line break", "the end of the line"))
    }

    fn block(&mut self, kind: Str, start: usize) -> Result<Block> {
        let mut labels = Vec::new();
        while !self.peek().starts_with('{') {
            let label_start = self.offset;
            let text = match self.rest().starts_with('"') {
                true => self.plain_string()?,
                false if labels.is_empty() => {
                    self.expect_identifier("Invalid argument or block", "\"=\", a label or \"{\"")?
                }
                false => self.expect_identifier("Invalid block", "a label or \"{\"")?,
            };
            labels.push(Label {
                text,
                span: self.span_from(label_start),
            });
        }
        let span = self.span_from(start);
        let opening = self.offset;
        self.advance(1);
        let mut items = Items::default();
        if self.eat("\n") {
            self.skip_newlines();
            while !self.rest().starts_with('}') && !self.rest().is_empty() {
                self.item(&mut items)?;
                self.skip_newlines();
            }
        } else if let (start, Some(name)) = (self.offset, self.identifier()) {
            let span = self.span_from(start);
            self.expect("=", "Invalid block on one line")?;
            let expression = self.expression()?;
            items.list.push(Item::Attribute(Attribute {
                name,
                span,
                expression,
            }));
        }
        self.close(
            opening,
            "}",
            "\"}\", since a block that starts on this line has one argument and ends on it",
        )?;
        Ok(Block {
            kind,
            labels,
            body: Body::new(items.list, span.clone()),
            span,
        })
    }
}

#[derive(Default)]
struct Items {
    list: Vec<Item>,
    attributes: FxHashMap<Str, Span>,
}
