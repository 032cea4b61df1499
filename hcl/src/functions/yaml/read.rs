//! Reads the tokens of one YAML document as a value.

use std::collections::BTreeMap;
use std::iter::Peekable;

use rustc_hash::FxHashMap;

use super::cursor::fail;
use super::scalar::{self, ScalarError, Style};
use super::tokens::{self, Token};
use crate::functions::support::{Outcome, descend, refuse, reserve};
use crate::{NumberError, Str, Type, Value};

/// What the full names of YAML's own tags start with.
const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

pub(super) fn document(text: &str) -> Outcome {
    let mut reader = Reader {
        tokens: tokens::scan(text)?.into_iter().peekable(),
        line: 1,
        handles: FxHashMap::from_iter([("!!".to_owned(), STANDARD_TAGS.to_owned())]),
        anchors: FxHashMap::default(),
        size: 0,
        depth: 0,
    };
    if reader.tokens.peek().is_none() {
        return refuse(0, "it has no YAML document");
    }
    let has_directives = reader.directives()?;
    let value = match reader.eat(&Token::DocumentStart) {
        true => reader.node(Context::Optional)?,
        false if has_directives => return reader.expected("---"),
        false => reader.node(Context::Required)?,
    };
    while reader.eat(&Token::DocumentEnd) {}
    match reader.tokens.peek() {
        None => Ok(value),
        Some(_) => reader.expected("the end of the only document"),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Required,
    /// Nothing at all means null.
    Optional,
    /// As above, and a sequence need not be indented.
    InMapping,
}

struct Reader {
    tokens: Peekable<std::vec::IntoIter<(Token, usize)>>,
    line: usize,
    /// What each abbreviation at the start of a tag stands for.
    handles: FxHashMap<String, String>,
    /// The value of each anchor, or `None` while that is being read.
    anchors: FxHashMap<String, Option<Value>>,
    /// The size of what aliases have added.
    size: usize,
    depth: u32,
}

impl Reader {
    fn next_if(&mut self, wanted: impl Fn(&Token) -> bool) -> Option<Token> {
        let (token, line) = self.tokens.next_if(|(token, _)| wanted(token))?;
        self.line = line;
        Some(token)
    }

    fn eat(&mut self, wanted: &Token) -> bool {
        self.next_if(|token| token == wanted).is_some()
    }

    fn sign(&mut self, sign: char) -> bool {
        self.eat(&Token::Sign(sign))
    }

    fn expected<T>(&mut self, what: &str) -> Outcome<T> {
        let line = self.tokens.peek().map_or(self.line, |(_, line)| *line);
        fail(line, format!("{what} is expected"))
    }

    fn directives(&mut self) -> Outcome<bool> {
        let mut any = false;
        while let Some(Token::Directive(words)) = self.next_if(|t| matches!(t, Token::Directive(_)))
        {
            any = true;
            match &words[..] {
                [name, version] if name == "%YAML" && version == "1.1" => {}
                [name, handle, prefix] if name == "%TAG" => {
                    self.handles.insert(handle.clone(), prefix.clone());
                }
                _ => return fail(self.line, "only %YAML 1.1 and %TAG are known"),
            }
        }
        Ok(any)
    }

    /// The short name of one of YAML's own tags. No other has a meaning.
    fn tag_name(&self, tag: &str) -> Outcome<String> {
        let verbatim = tag.strip_prefix("!<").and_then(|tag| tag.strip_suffix('>'));
        let (handle, suffix) = tag.split_at(tag[1..].find('!').map_or(1, |end| end + 2));
        let expanded = self
            .handles
            .get(handle)
            .map(|prefix| prefix.clone() + suffix);
        match verbatim
            .or(expanded.as_deref())
            .and_then(|tag| tag.strip_prefix(STANDARD_TAGS))
        {
            Some(name) => Ok(name.to_owned()),
            None => fail(self.line, format!("the tag {tag:?} is not supported")),
        }
    }

    fn node(&mut self, context: Context) -> Outcome {
        if let Some(Token::Alias(name)) = self.next_if(|t| matches!(t, Token::Alias(_))) {
            return self.alias(&name);
        }
        let (mut anchor, mut tag) = (None, None);
        while let Some(property) = self.next_if(|token| match token {
            Token::Anchor(_) => anchor.is_none(),
            Token::Tag(_) => tag.is_none(),
            _ => false,
        }) {
            match property {
                Token::Tag(text) => tag = Some(self.tag_name(&text)?),
                Token::Anchor(name) => anchor = Some(name),
                _ => {}
            }
        }
        self.anchors.extend(anchor.clone().map(|name| (name, None)));
        let has_properties = anchor.is_some() || tag.is_some();

        let value = if let Some(collection) = self.collection(context)? {
            let kind = if collection.as_map().is_some() {
                "map"
            } else {
                "seq"
            };
            if let Some(tag) = tag.filter(|tag| tag != kind) {
                return fail(self.line, format!("a !!{kind} cannot be read as {tag:?}"));
            }
            collection
        } else {
            let (text, style) = match self.next_if(|token| matches!(token, Token::Scalar(..))) {
                Some(Token::Scalar(text, style)) => (text, style),
                _ if has_properties || context != Context::Required => {
                    (String::new(), Style::Plain)
                }
                _ => return self.expected("a value"),
            };
            match scalar::resolve(&text, style, tag.as_deref()) {
                Err(ScalarError::Number(range @ NumberError::Range)) => return Err(range.into()),
                value => value.or_else(|error| fail(self.line, error))?,
            }
        };
        self.anchors
            .extend(anchor.map(|name| (name, Some(value.clone()))));
        Ok(value)
    }

    fn alias(&mut self, name: &str) -> Outcome {
        let value = match self.anchors.get(name) {
            Some(Some(value)) => value.clone(),
            Some(None) => return fail(self.line, format!("the anchor {name:?} contains itself")),
            None => return fail(self.line, format!("no anchor {name:?} comes before")),
        };
        self.size += value.size() as usize;
        reserve(self.size)?;
        descend((self.depth + value.depth()).saturating_sub(1))?;
        Ok(value)
    }

    /// Reads a sequence or a mapping, if one is next.
    fn collection(&mut self, context: Context) -> Outcome<Option<Value>> {
        let read = match self.tokens.peek().map(|(token, _)| token) {
            Some(Token::Sign('-')) if context == Context::InMapping => Self::dashed_items,
            Some(Token::SequenceStart) => Self::block_sequence,
            Some(Token::MappingStart) => Self::block_mapping,
            Some(Token::Sign('[')) => Self::flow_sequence,
            Some(Token::Sign('{')) => Self::flow_mapping,
            _ => return Ok(None),
        };
        self.depth = descend(self.depth)?;
        let collection = read(self)?;
        self.depth -= 1;
        Ok(Some(collection))
    }

    fn dashed_items(&mut self) -> Outcome {
        let mut items = Vec::new();
        while self.sign('-') {
            items.push(self.node(Context::Optional)?);
        }
        Ok(Value::tuple(items))
    }

    fn block_sequence(&mut self) -> Outcome {
        self.tokens.next();
        let items = self.dashed_items()?;
        if self.eat(&Token::End) {
            Ok(items)
        } else {
            self.expected("a - for the next item")
        }
    }

    fn block_mapping(&mut self) -> Outcome {
        self.tokens.next();
        let mut entries = BTreeMap::new();
        while !self.eat(&Token::End) {
            if !self.sign('?') {
                return self.expected("a key");
            }
            self.entry(Context::InMapping, true, &mut entries)?;
        }
        Ok(Value::object(entries))
    }

    fn flow_sequence(&mut self) -> Outcome {
        let mut items = Vec::new();
        self.flow(']', |reader| {
            let mut pair = BTreeMap::new();
            items.push(match reader.sign('?') {
                true => (reader.entry(Context::Optional, true, &mut pair))
                    .map(|()| Value::object(pair))?,
                false => reader.node(Context::Required)?,
            });
            Ok(())
        })?;
        Ok(Value::tuple(items))
    }

    fn flow_mapping(&mut self) -> Outcome {
        let mut entries = BTreeMap::new();
        self.flow('}', |reader| {
            let is_key = reader.sign('?');
            reader.entry(Context::Optional, is_key, &mut entries)
        })?;
        Ok(Value::object(entries))
    }

    /// Reads what is between brackets, with commas between and perhaps one at the end.
    fn flow(
        &mut self,
        closing: char,
        mut item: impl FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        self.tokens.next();
        while !self.sign(closing) {
            item(self)?;
            if self.sign(closing) {
                break;
            } else if !self.sign(',') {
                return self.expected(&format!("a comma or {closing}"));
            }
        }
        Ok(())
    }

    /// Reads a key and its value. Of two equal keys the later wins, even if it comes from `<<`.
    fn entry(
        &mut self,
        context: Context,
        has_value: bool,
        entries: &mut BTreeMap<Str, Value>,
    ) -> Outcome<()> {
        let is_tagged = matches!(self.tokens.peek(), Some((Token::Tag(_), _)));
        let (key, line) = (self.node(context)?.convert(&Type::String).ok(), self.line);
        let is_merge = !is_tagged && key == Some("<<".into());
        let value = match has_value && self.sign(':') {
            true => self.node(context)?,
            false => Value::null(Type::Any),
        };
        match (key.as_ref().and_then(Value::as_str), value.as_map()) {
            (_, Some(merged)) if is_merge => entries.extend(merged.clone()),
            _ if is_merge => return fail(line, "<< takes exactly one mapping"),
            (Some(key), _) => drop(entries.insert(key.clone(), value)),
            (None, _) => return fail(line, "a key is null, a sequence or a mapping"),
        }
        Ok(())
    }
}
