//! Functions of sets.

use super::support::{
    Outcome, Seen, any, combined, converted, element_of, refuse, require, reserve, sequence,
    unknown,
};
use crate::{Call, Function, FunctionError, Marks, Parameter, Type, Value, limits, unify};

pub(super) fn functions() -> Vec<Function> {
    let set = |name| Parameter::new(name, Type::set(Type::Any));
    let functions = [
        Function::generic("setunion", common_set_type, union)
            .parameter(set("first_set"))
            .variadic(set("other_sets")),
        Function::generic("setintersection", common_set_type, |call| {
            filter(call, true)
        })
        .parameter(set("first_set"))
        .variadic(set("other_sets")),
        Function::generic("setsubtract", common_set_type, |call| filter(call, false))
            .parameter(set("a"))
            .parameter(set("b")),
        Function::generic("setproduct", product_type, product)
            .variadic(any("sets").allow_unknown().allow_marked()),
    ];
    functions.map(Function::never_null).into()
}

fn common_set_type(sets: &[Value]) -> Outcome<Type> {
    // An empty set of no element type goes with any other.
    let elements: Vec<Type> = (sets.iter())
        .map(|set| (element_of(&set.ty()), set.known_length()))
        .filter(|(element, length)| *element != Type::Any || *length != Some(0))
        .map(|(element, _)| element)
        .collect();
    match unify(&elements) {
        Some(element) => Ok(Type::set(element)),
        None if elements.is_empty() => Ok(Type::set(Type::Any)),
        None => Err(FunctionError::new("the sets' elements have no common type")),
    }
}

fn converted_sets(call: &Call<'_>) -> Outcome<Vec<Value>> {
    let indexes = 0..call.arguments.len();
    (indexes.map(|index| converted(call, index, call.return_type))).collect()
}

fn union(call: &Call<'_>) -> Outcome {
    let sets = converted_sets(call)?;
    combined(
        call,
        sets.iter().flat_map(Value::children).cloned().collect(),
    )
}

/// The elements of the first set that are in all of the others, or in none.
fn filter(call: &Call<'_>, in_others: bool) -> Outcome {
    let sets = converted_sets(call)?;
    if !sets.iter().all(Value::is_wholly_known) {
        return unknown(call);
    }
    let others: Vec<_> = sets[1..].iter().map(|s| Seen::of(s.children())).collect();
    let stays = |element: &&Value| others.iter().all(|set| set.contains(element) == in_others);
    combined(call, sets[0].children().filter(stays).cloned().collect())
}

fn factor_type(index: usize, factor: &Value) -> Outcome<Type> {
    match factor.ty() {
        Type::List(element) | Type::Set(element) => Ok(Type::clone(&element)),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Any),
        Type::Tuple(types) => {
            unify(&types).map_or_else(|| refuse(index, "its elements have no common type"), Ok)
        }
        other => require(index, "a list, set or tuple", &other),
    }
}

fn factor_types(factors: &[Value]) -> Outcome<Vec<Type>> {
    let factors = factors.iter().enumerate();
    (factors.map(|(index, factor)| factor_type(index, factor))).collect()
}

/// A product is a list, unless one of its factors is a set.
fn product_type(factors: &[Value]) -> Outcome<Type> {
    if factors.len() < 2 {
        return Err(FunctionError::new("at least two sets are required"));
    }
    let combination = Type::tuple(factor_types(factors)?);
    let has_set = factors.iter().any(|f| matches!(f.ty(), Type::Set(_)));
    Ok(if has_set {
        Type::set(combination)
    } else {
        Type::list(combination)
    })
}

fn product(call: &Call<'_>) -> Outcome {
    let marks: Marks = call.arguments.iter().map(Value::marks).collect();
    let known = |factor: &Value| factor.known_length().filter(|_| factor.is_known());
    let Some(lengths) = call.arguments.iter().map(known).collect::<Option<Vec<_>>>() else {
        return Ok(unknown_product(call)?.with_marks(marks));
    };
    let count = lengths.iter().copied().fold(1, usize::saturating_mul);
    if count == 0 {
        return Ok(sequence(call, []).with_marks(marks));
    }
    // Each element of a factor occurs in the same share of the combinations.
    let shares = call.arguments.iter().zip(&lengths);
    let sizes = shares.map(|(factor, length)| {
        let elements = (factor.size() - limits::ELEMENT_SIZE) as usize;
        elements.saturating_mul(count / length)
    });
    reserve(sizes.fold(0, usize::saturating_add))?;

    let mut factors = Vec::new();
    for (index, ty) in factor_types(call.arguments)?.iter().enumerate() {
        let elements = call.slice(index)?.iter().map(|element| element.convert(ty));
        let elements = elements.collect::<Result<Vec<_>, _>>();
        factors.push(elements.map_err(|error| FunctionError::conversion(index, &error, &error))?);
    }
    let combinations = (0..count).map(|position| {
        let mut stride = count;
        Value::tuple(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[position / stride % factor.len()].clone()
        }))
    });
    Ok(combined(call, combinations.collect())?.with_marks(marks))
}

/// OpenTofu bounds the length of an unknown product only if the bounds of its factors are small.
fn unknown_product(call: &Call<'_>) -> Outcome {
    let longest = call.arguments.iter().try_fold(1, |product, factor| {
        let longest = match factor.known_length() {
            None if !factor.is_known() => factor.refinements().max_length,
            exact => exact,
        };
        let longest = longest.filter(|&length| length <= 1024)?;
        Some(product * longest).filter(|&product| product <= 2048)
    });
    Ok(unknown(call)?.refine(|facts| {
        facts.min_length = longest.map_or(0, |longest| longest.min(1));
        facts.max_length = longest;
    }))
}
