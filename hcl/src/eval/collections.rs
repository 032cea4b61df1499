//! Tuples, objects and `for` expressions.

use std::collections::BTreeMap;

use super::{Evaluator, undecided};
use crate::syntax::ast::{AccessKind, For, Kind};
use crate::value::Quoted;
use crate::{Expression, Marks, Span, Str, Type, Value};

/// The result of a `for` expression so far.
#[derive(Default)]
struct Gathered {
    elements: Vec<Value>,
    groups: BTreeMap<Str, Vec<Value>>,
    entries: BTreeMap<Str, Value>,
    marks: Marks,
    size: u64,
    /// Whether a key or a condition was unknown or failed, which leaves the whole result unknown.
    is_open: bool,
}

impl Evaluator<'_> {
    pub(super) fn tuple(&mut self, elements: &[Expression]) -> Value {
        let mut size = 0;
        Value::tuple(
            elements
                .iter()
                .map(|element| self.counted(element, &mut size)),
        )
    }

    /// Evaluates one more part of a value, so that a value too large is never built in full.
    pub(super) fn counted(&mut self, part: &Expression, size: &mut u64) -> Value {
        let value = self.value(part);
        *size = size.saturating_add(value.size());
        self.budget.allows_size(*size, part.span());
        value
    }

    pub(super) fn object(
        &mut self,
        items: &[(Expression, Expression)],
        refuses_repeats: bool,
    ) -> Value {
        let mut result = Gathered::default();
        for (key, value) in items {
            let name = match is_plain_traversal(key) {
                true => {
                    let detail = "Put a reference in parentheses to use its value as the key, or a name with dots in quotes.";
                    self.fail(key.span().error("Ambiguous key", detail));
                    None
                }
                false => match self.checked(key) {
                    (name, true) => {
                        self.decisive(&name, &Type::String, key, "Invalid key", &mut result.marks)
                    }
                    (_, false) => None,
                },
            };
            let value = self.counted(value, &mut result.size);
            match name.as_ref().and_then(Value::as_str) {
                Some(name) if refuses_repeats && result.entries.contains_key(name) => {
                    self.fail(
                        key.span()
                            .error("Duplicate key", "The object already has this attribute."),
                    );
                }
                Some(name) => drop(result.entries.insert(name.clone(), value)),
                None => result.is_open = true,
            }
        }
        if result.is_open {
            undecided()
        } else {
            Value::object(result.entries).with_marks(result.marks)
        }
    }

    /// Converts a key or a condition and takes its marks. Gives `None` if it is unknown or invalid.
    fn decisive(
        &mut self,
        value: &Value,
        ty: &Type,
        at: &Expression,
        summary: &str,
        marks: &mut Marks,
    ) -> Option<Value> {
        *marks |= value.marks();
        self.require(value, ty, at, summary).filter(Value::is_known)
    }

    pub(super) fn for_each(&mut self, each: &For, span: &Span) -> Value {
        let collection = self.value(&each.collection);
        let invalid = |detail: String| each.collection.span().error("Invalid collection", detail);
        if collection.is_null() {
            return self.fail(invalid("A for cannot iterate over null.".into()));
        }
        if collection.is_untyped() {
            return undecided().with_marks(collection.marks());
        }
        if collection.as_slice().is_none()
            && collection.as_map().is_none()
            && collection.ty().is_primitive()
        {
            return self.fail(invalid(format!(
                "A for cannot iterate over a {}.",
                collection.ty()
            )));
        }
        // A condition that is wrong whatever the elements are fails even if there are none.
        if let Some(condition) = &each.condition {
            self.budget.spend(1, span);
            let (truth, is_sound) = self.bound(each, undecided(), undecided(), |this| {
                this.checked(condition)
            });
            if self
                .require(&truth, &Type::Bool, condition, "Invalid condition")
                .is_none()
                || !is_sound
            {
                return undecided();
            }
        }
        let mut result = Gathered {
            marks: collection.marks(),
            is_open: !collection.is_known(),
            ..Gathered::default()
        };
        let (first_error, concealed) = (self.errors.len(), self.conceals);
        self.conceals |= !collection.marks().is_empty();
        for (key, element) in collection
            .pairs()
            .take_while(|_| self.budget.spend(1, span))
        {
            self.iteration(first_error, |this| {
                let added = this.bound(each, key, element.clone(), |this| {
                    this.gather(each, &mut result)
                });
                result.is_open |= added.is_none();
            });
        }
        self.conceals = concealed;
        let value = match &each.key {
            _ if result.is_open => undecided(),
            None => Value::tuple(result.elements),
            Some(_) if each.groups => Value::object(
                result
                    .groups
                    .into_iter()
                    .map(|(key, group)| (key, Value::tuple(group))),
            ),
            Some(_) => Value::object(result.entries),
        };
        value.with_marks(result.marks)
    }

    fn bound<T>(
        &mut self,
        each: &For,
        key: Value,
        element: Value,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bindings.len();
        self.bindings
            .extend(each.key_name.clone().map(|name| (name, key)));
        self.bindings.push((each.value_name.clone(), element));
        let result = work(self);
        self.bindings.truncate(outer);
        result
    }

    /// Adds what one element gives. Gives `None` if it is not known where that belongs.
    fn gather(&mut self, each: &For, result: &mut Gathered) -> Option<()> {
        if let Some(condition) = &each.condition {
            let truth = self.value(condition);
            let truth = self.decisive(
                &truth,
                &Type::Bool,
                condition,
                "Invalid condition",
                &mut result.marks,
            )?;
            if truth.as_bool() == Some(false) {
                return Some(());
            }
        }
        let Some(key) = &each.key else {
            result
                .elements
                .push(self.counted(&each.value, &mut result.size));
            return Some(());
        };
        let name = self.counted(key, &mut result.size);
        if !name.is_known() {
            result.marks |= name.marks();
            return None;
        }
        let name = self.decisive(&name, &Type::String, key, "Invalid key", &mut result.marks)?;
        let name = name.as_str()?;
        let value = self.counted(&each.value, &mut result.size);
        if each.groups {
            result.groups.entry(name.clone()).or_default().push(value);
        } else if result.entries.contains_key(name) {
            let shown = match self.conceals || !result.marks.is_empty() {
                true => "the same key".to_owned(),
                false => format!("the key {}", Quoted(name)),
            };
            let detail = format!(
                "Two elements give {shown}. To group their values, put ... after the value."
            );
            self.fail(key.span().error("Duplicate key", detail));
        } else {
            result.entries.insert(name.clone(), value);
        }
        Some(())
    }
}

/// Whether a key is written like `a.b`, which could be meant as a name or as a reference.
fn is_plain_traversal(key: &Expression) -> bool {
    let Kind::Access(base, steps) = key.kind() else {
        return false;
    };
    matches!(base.kind(), Kind::Variable(_))
        && steps.iter().all(|step| match &step.kind {
            AccessKind::Attribute(_) => true,
            AccessKind::Index(key) => matches!(key.kind(), Kind::Literal(_)),
            AccessKind::Splat(_) => false,
        })
}
