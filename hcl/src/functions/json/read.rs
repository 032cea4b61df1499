//! Reads JSON as a value.
//!
//! serde_json would refuse half of a surrogate pair, which OpenTofu reads as U+FFFD, and would not
//! show a repeated key, which OpenTofu refuses if its values differ in type.

use std::collections::BTreeMap;

use crate::functions::support::{Outcome, descend, refuse, reserve};
use crate::{Number, Str, Type, Value, limits};

pub(super) fn document(text: &str) -> Outcome {
    let mut reader = Reader {
        text,
        rest: text,
        values: 0,
    };
    let value = reader.value(0)?;
    reader.skip_space();
    match reader.rest.chars().next() {
        // OpenTofu overlooks whatever follows a stray closing bracket or brace.
        None | Some(']' | '}') => Ok(value),
        _ => reader.expected("the end of the text"),
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    values: usize,
}

impl Reader<'_> {
    fn fail<T>(&self, problem: &str) -> Outcome<T> {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        refuse(
            0,
            format!("at line {line}, column {column} of the JSON, {problem}"),
        )
    }

    fn expected<T>(&self, what: &str) -> Outcome<T> {
        match self.rest.starts_with('\u{feff}') {
            true => self.fail("there is a byte order mark, which OpenTofu refuses too"),
            false => self.fail(&format!("{what} is expected")),
        }
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn value(&mut self, depth: u32) -> Outcome {
        self.values += 1;
        reserve(self.values * limits::ELEMENT_SIZE as usize)?;
        if self.eat("\"") {
            Ok(self.string()?.into())
        } else if self.eat("{") {
            self.object(descend(depth)?)
        } else if self.eat("[") {
            self.array(descend(depth)?)
        } else if self.eat("true") {
            Ok(true.into())
        } else if self.eat("false") {
            Ok(false.into())
        } else if self.eat("null") {
            Ok(Value::null(Type::Any))
        } else {
            self.number()
        }
    }

    fn array(&mut self, depth: u32) -> Outcome {
        let mut elements = Vec::new();
        while !self.eat("]") {
            if !elements.is_empty() && !self.eat(",") {
                return self.expected("a comma or a closing bracket");
            }
            elements.push(self.value(depth)?);
        }
        Ok(Value::tuple(elements))
    }

    fn object(&mut self, depth: u32) -> Outcome {
        let mut attributes = BTreeMap::<Str, Value>::new();
        while !self.eat("}") {
            if !attributes.is_empty() && !self.eat(",") {
                return self.expected("a comma or a closing brace");
            } else if !self.eat("\"") {
                return self.expected("a key in double quotes");
            }
            let key = self.string()?;
            if !unicode_normalization::is_nfc(&key) {
                return self.fail("a key is not in Unicode normal form C");
            } else if !self.eat(":") {
                return self.expected("a colon");
            }
            let value = self.value(depth)?;
            let earlier = attributes.insert(key.as_str().into(), value.clone());
            if earlier.is_some_and(|earlier| earlier.ty() != value.ty()) {
                return self.fail(&format!("the key {key:?} is repeated with another type"));
            }
        }
        Ok(Value::object(attributes))
    }

    fn number(&mut self) -> Outcome {
        fn after_digits(text: &str) -> Option<&str> {
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            (rest.len() < text.len()).then_some(rest)
        }
        let whole = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let rest = (whole.strip_prefix('0').or_else(|| after_digits(whole)))
            .and_then(|rest| rest.strip_prefix('.').map_or(Some(rest), after_digits))
            .and_then(|rest| match rest.strip_prefix(['e', 'E']) {
                Some(power) => after_digits(power.strip_prefix(['+', '-']).unwrap_or(power)),
                None => Some(rest),
            });
        let Some(rest) = rest else {
            return self.expected("a value");
        };
        let number: Number = self.rest[..self.rest.len() - rest.len()].parse()?;
        self.rest = rest;
        Ok(number.into())
    }

    /// Reads a string, after its opening quote.
    fn string(&mut self) -> Outcome<String> {
        let mut text = String::new();
        loop {
            let end = self.rest.find(|c| matches!(c, '"' | '\\' | ..' '));
            let (plain, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            text += plain;
            self.rest = rest;
            let escaped = match rest.as_bytes() {
                [b'"', ..] => {
                    self.rest = &rest[1..];
                    return Ok(text);
                }
                [b'\\', sign @ (b'"' | b'\\' | b'/'), ..] => char::from(*sign),
                [b'\\', b'b', ..] => '\u{8}',
                [b'\\', b'f', ..] => '\u{c}',
                [b'\\', b'n', ..] => '\n',
                [b'\\', b'r', ..] => '\r',
                [b'\\', b't', ..] => '\t',
                [b'\\', ..] => {
                    let units: Vec<u16> = std::iter::from_fn(|| self.code_unit()).collect();
                    if units.is_empty() {
                        return self.expected("a valid escape");
                    }
                    text += &String::from_utf16_lossy(&units);
                    continue;
                }
                _ => return self.expected("a closing quote"),
            };
            text.push(escaped);
            self.rest = &rest[2..];
        }
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        let unit = u16::from_be_bytes(hex::FromHex::from_hex(digits).ok()?);
        self.rest = rest;
        Some(unit)
    }
}
