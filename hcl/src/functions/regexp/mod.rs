//! `regex`, `regexall` and `replace`.

mod syntax;

use std::cell::RefCell;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use super::support::{Outcome, of_strings, past_limit, refuse, reserve, sequence, string};
use crate::{Call, Function, Str, Type, Value, limits};

/// How many compiled patterns a thread keeps.
const CACHED_PATTERNS: usize = 128;
/// How many of those may compile to more than the usual bytes, as a rule for tags in any script does.
const CACHED_LARGE_PATTERNS: usize = 8;
const USUAL_PATTERN_BYTES: usize = 1 << 20;

thread_local! {
    /// Compiling takes far longer than matching, and a module calls one pattern for each instance.
    static CACHE: RefCell<FxHashMap<String, Rc<Pattern>>> = RefCell::default();
}

pub(super) fn functions() -> Vec<Function> {
    let matcher = |function: Function| {
        let function = function.parameter(string("pattern"));
        function.parameter(string("string")).never_null()
    };
    vec![
        matcher(Function::generic("regex", match_type, first_match)),
        matcher(Function::generic(
            "regexall",
            |arguments| match_type(arguments).map(Type::list),
            all_matches,
        )),
        of_strings(
            "replace",
            &["str", "substr", "replace"],
            Type::String,
            replace,
        ),
    ]
}

struct Pattern {
    regex: Regex,
    /// The name of each capturing group, in order.
    names: Vec<Option<String>>,
    is_large: bool,
}

impl Pattern {
    /// Compiles the pattern in the argument at an index.
    fn compile(source: &str, index: usize) -> Outcome<Rc<Self>> {
        if let Some(pattern) = CACHE.with_borrow(|cache| cache.get(source).cloned()) {
            return Ok(pattern);
        }
        let translation = syntax::translate(source)
            .or_else(|error| refuse(index, format!("in the regular expression, {error}")))?;
        let build = |limit: usize| {
            let mut builder = RegexBuilder::new(&translation.pattern);
            builder.size_limit(limit).build()
        };
        let usual = build(USUAL_PATTERN_BYTES);
        let is_large = usual.is_err();
        let regex = usual
            .or_else(|_| build(limits::PATTERN_BYTES))
            .or_else(|_| {
                past_limit(
                    index,
                    "the regular expression is too large or too deeply nested",
                )
            })?;
        let names = translation.names;
        let pattern = Rc::new(Self {
            regex,
            names,
            is_large,
        });
        CACHE.with_borrow_mut(|cache| {
            let large = cache.values().filter(|cached| cached.is_large).count();
            if cache.len() == CACHED_PATTERNS || (is_large && large == CACHED_LARGE_PATTERNS) {
                cache.clear();
            }
            cache.insert(source.to_owned(), pattern.clone());
        });
        Ok(pattern)
    }

    /// The whole match if there are no groups, and else a tuple or an object of them.
    fn report(&self, captures: &Captures<'_>) -> Value {
        // The library leaves out a last group that can never match, as in `(a){0}`.
        let groups = (1..=self.names.len()).map(|number| match captures.get(number) {
            Some(group) => group.as_str().into(),
            None => Value::null(Type::String),
        });
        match self.names.first() {
            None => captures[0].into(),
            Some(None) => Value::tuple(groups),
            Some(Some(_)) => Value::object(self.names().zip(groups)),
        }
    }

    fn names(&self) -> impl Iterator<Item = Str> {
        self.names.iter().flatten().map(|name| name.as_str().into())
    }

    /// The text of a group that a replacement names by its number or its name.
    fn group<'a>(&self, captures: &Captures<'a>, name: &str) -> &'a str {
        let group = match name.parse::<usize>() {
            Ok(number) if number.to_string() == name => captures.get(number),
            _ => (self.names.iter().zip(captures.iter().skip(1)))
                .find_map(|(own, group)| group.filter(|_| own.as_deref() == Some(name))),
        };
        group.map_or("", |group| group.as_str())
    }
}

fn match_type(arguments: &[Value]) -> Outcome<Type> {
    let Some(source) = arguments[0].as_str() else {
        return Ok(Type::Any);
    };
    let pattern = Pattern::compile(source, 0)?;
    match (pattern.names.len(), pattern.names().count()) {
        (0, _) => Ok(Type::String),
        (groups, 0) => Ok(Type::tuple(vec![Type::String; groups])),
        (groups, named) if groups == named => Ok(Type::object(
            pattern.names().map(|name| (name, Type::String)),
        )),
        _ => refuse(0, "either all of its groups must have names, or none"),
    }
}

fn first_match(call: &Call<'_>) -> Outcome {
    let pattern = Pattern::compile(call.string(0)?, 0)?;
    match pattern.regex.captures(call.string(1)?) {
        Some(captures) => Ok(pattern.report(&captures)),
        None => refuse(1, "the pattern matches no part of it"),
    }
}

fn all_matches(call: &Call<'_>) -> Outcome {
    let pattern = Pattern::compile(call.string(0)?, 0)?;
    let (mut matches, mut size) = (Vec::new(), 0);
    for captures in pattern.regex.captures_iter(call.string(1)?) {
        let found = pattern.report(&captures);
        size += found.size() as usize;
        reserve(size)?;
        matches.push(found);
    }
    Ok(sequence(call, matches))
}

fn replace(call: &Call<'_>) -> Outcome {
    let (text, old, new) = (call.string(0)?, call.string(1)?.as_str(), call.string(2)?);
    let Some(source) = old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) else {
        reserve(text.matches(old).count().saturating_mul(new.len()))?;
        return Ok(text.replace(old, new).into());
    };
    let pattern = Pattern::compile(source, 1)?;
    let (mut result, mut copied) = (String::new(), 0);
    for captures in pattern.regex.captures_iter(text) {
        let found = captures.get_match();
        result += &text[copied..found.start()];
        copied = found.end();
        let mut rest = new.as_str();
        while let Some((plain, after)) = rest.split_once('$') {
            let inserted;
            (inserted, rest) = match group_name(after) {
                Some((name, after)) => (pattern.group(&captures, name), after),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            result.extend([plain, inserted]);
            reserve(result.len())?;
        }
        result += rest;
        reserve(result.len())?;
    }
    Ok((result + &text[copied..]).into())
}

/// Splits `name` or `{name}` from the text after a `$`.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let (inside, closing) = text
        .strip_prefix('{')
        .map_or((text, ""), |rest| (rest, "}"));
    let rest = inside.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    let name = &inside[..inside.len() - rest.len()];
    Some((name, rest.strip_prefix(closing)?)).filter(|_| !name.is_empty())
}
