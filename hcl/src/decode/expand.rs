//! Evaluating a checked body.

use rustc_hash::FxHashSet;

use super::{BlockSpec, Decoder, Dynamic, Nested, Nesting};
use crate::eval::Evaluator;
use crate::limits::with_stack;
use crate::{Expression, Marks, Str, Type, Value};

/// What the collections of the `dynamic` blocks around a body mean for the arguments in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    marks: Marks,
    /// Whether one of them is unknown. The body then stands for any number of blocks, and every
    /// argument that it sets is unknown.
    is_unknown: bool,
}

/// The blocks of one kind after expansion.
#[derive(Default)]
struct Expanded {
    /// Each block's label, which is empty if it has none, and its value.
    blocks: Vec<(Str, Value)>,
    size: u64,
    /// Whether it is not known yet how many there are.
    has_unknown_count: bool,
}

impl Decoder {
    pub(super) fn object(&self, inherited: Inherited, evaluator: &mut Evaluator<'_>) -> Value {
        let mut members = Vec::with_capacity(self.spec.attributes.len() + self.spec.blocks.len());
        for (name, spec) in &self.spec.attributes {
            let value = match (
                self.attribute(name),
                self.spec.attributes_as_blocks.get(name),
            ) {
                (Some(_), _) if inherited.is_unknown => Value::unknown(spec.ty.without_optional()),
                (Some(attribute), _) => argument(name, &attribute.expression, &spec.ty, evaluator)
                    .with_marks(inherited.marks),
                // With no block the attribute is not set. An empty list would tell a provider to
                // remove the elements that the object has.
                (_, Some(blocks)) if self.blocks.contains_key(name) => {
                    match self.nested(name, blocks, inherited, evaluator) {
                        none if none.as_slice() == Some(&[]) => {
                            Value::null(spec.ty.without_optional())
                        }
                        some => some,
                    }
                }
                _ => Value::null(spec.ty.without_optional()),
            };
            members.push((name.clone(), value));
        }
        for (kind, spec) in &self.spec.blocks {
            members.push((kind.clone(), self.nested(kind, spec, inherited, evaluator)));
        }
        Value::object(members)
    }

    fn nested(
        &self,
        kind: &Str,
        spec: &BlockSpec,
        inherited: Inherited,
        evaluator: &mut Evaluator<'_>,
    ) -> Value {
        let written = self.blocks.get(kind).map_or(&[][..], Vec::as_slice);
        let mut expanded = Expanded::default();
        for nested in written {
            with_stack(|| match &nested.repetition {
                None => nested.add(inherited, evaluator, &mut expanded),
                Some(repetition) => nested.repeat(repetition, inherited, evaluator, &mut expanded),
            });
        }
        // Where there can be only one block, OpenTofu takes it that the block will be there.
        if expanded.has_unknown_count && !matches!(spec.nesting, Nesting::Single | Nesting::Group) {
            return Value::unknown(spec.ty());
        }
        let span = written.last().map_or(&self.span, |last| &last.content.span);
        if let Some(problem) = miscount(kind, spec, &expanded.blocks) {
            evaluator.fail(span.error("Wrong number of blocks", problem));
        }
        spec.collect(expanded.blocks).unwrap_or_else(|| {
            evaluator.fail(span.error(
                "Inconsistent blocks",
                format!("The {kind:?} blocks must have arguments of the same types."),
            ))
        })
    }
}

fn argument(
    name: &Str,
    expression: &Expression,
    ty: &Type,
    evaluator: &mut Evaluator<'_>,
) -> Value {
    evaluator
        .value(expression)
        .convert(ty)
        .unwrap_or_else(|error| {
            evaluator.fail_to_convert(
                expression.span(),
                &format!("Incorrect type for {name:?}"),
                error,
            );
            Value::unknown(ty.without_optional())
        })
}

fn miscount(kind: &str, spec: &BlockSpec, blocks: &[(Str, Value)]) -> Option<String> {
    let most = match spec.nesting {
        Nesting::Single | Nesting::Group => 1,
        Nesting::List | Nesting::Set => spec.max_items.unwrap_or(usize::MAX),
        Nesting::Map => {
            let labels: FxHashSet<&Str> = blocks.iter().map(|(label, _)| label).collect();
            return (labels.len() < blocks.len())
                .then(|| format!("Two {kind:?} blocks have the same label."));
        }
    };
    let (bound, limit) = match blocks.len() {
        count if count < spec.min_items => ("least", spec.min_items),
        count if count > most => ("most", most),
        _ => return None,
    };
    Some(format!(
        "The number of {kind:?} blocks must be at {bound} {limit}, but is {}.",
        blocks.len()
    ))
}

impl Nested {
    fn add(&self, inherited: Inherited, evaluator: &mut Evaluator<'_>, expanded: &mut Expanded) {
        let mut name = Str::default();
        if let Some(label) = &self.label {
            let value = evaluator.value(label).convert(&Type::String).ok();
            match value
                .as_ref()
                .filter(|value| value.marks().is_empty())
                .and_then(Value::as_str)
            {
                Some(text) => name = text.clone(),
                None => drop(evaluator.fail(label.span().error(
                    "Invalid label",
                    "A label is a string that is known and not sensitive.",
                ))),
            }
        }
        let value = self.content.object(inherited, evaluator);
        expanded.size = expanded.size.saturating_add(value.size());
        evaluator
            .budget
            .allows_size(expanded.size, &self.content.span);
        expanded.has_unknown_count |= inherited.is_unknown;
        expanded.blocks.push((name, value));
    }

    fn repeat(
        &self,
        repetition: &Dynamic,
        outer: Inherited,
        evaluator: &mut Evaluator<'_>,
        expanded: &mut Expanded,
    ) {
        let span = repetition.for_each.span();
        let (collection, is_sound) = evaluator.checked(&repetition.for_each);
        if !is_sound || collection.is_null() || collection.ty().is_primitive() {
            if is_sound {
                let found = if collection.is_null() {
                    "null".to_owned()
                } else {
                    format!("a {}", collection.ty())
                };
                evaluator.fail(span.error(
                    "Invalid dynamic for_each",
                    format!("A collection is required, but this is {found}."),
                ));
            }
            expanded.has_unknown_count = true;
            return;
        }
        let inherited = Inherited {
            marks: outer.marks | collection.marks(),
            is_unknown: outer.is_unknown || !collection.is_known(),
        };
        let anything = Value::unknown(Type::Any);
        let placeholder = (!collection.is_known()).then(|| (anything.clone(), &anything));
        let (first_error, concealed, budget) = (
            evaluator.error_count(),
            evaluator.conceals,
            evaluator.budget,
        );
        evaluator.conceals |= !inherited.marks.is_empty();
        for (key, value) in collection
            .pairs()
            .chain(placeholder)
            .take_while(|_| budget.spend(1, span))
        {
            let element = Value::object([("key", key), ("value", value.clone())]);
            evaluator
                .bindings
                .push((repetition.iterator.clone(), element));
            evaluator.iteration(first_error, |evaluator| {
                self.add(inherited, evaluator, expanded)
            });
            evaluator.bindings.pop();
        }
        evaluator.conceals = concealed;
    }
}
