//! Functions of numbers.

mod float;

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use super::support::{Outcome, any, number, past_limit, refuse, require, sequence, unknown};
use crate::{Call, Function, FunctionError, Number, Type, Value, limits};

/// OpenTofu's limit on the length of a range.
const LONGEST_RANGE: usize = 1024;

pub(super) fn functions() -> Vec<Function> {
    let numeric = |name, body| Function::new(name, Type::Number, body).never_null();
    vec![
        numeric("abs", |call| {
            let marks = call.arguments[0].marks();
            Ok(Value::from(call.number(0)?.abs()).with_marks(marks))
        })
        .parameter(number("num").allow_marked()),
        numeric("ceil", |call| Ok(call.number(0)?.ceil().into())).parameter(number("num")),
        numeric("floor", |call| Ok(call.number(0)?.floor().into())).parameter(number("num")),
        numeric("signum", |call| Ok(call.integer(0)?.signum().into())).parameter(number("num")),
        numeric("log", |call| {
            in_floats(call, |x, base| libm::log(x) / libm::log(base))
        })
        .parameter(number("num"))
        .parameter(number("base")),
        numeric("pow", |call| in_floats(call, float::power))
            .parameter(number("num"))
            .parameter(number("power")),
        numeric("max", |call| extreme(call, Ordering::Greater)).variadic(number("numbers")),
        numeric("min", |call| extreme(call, Ordering::Less)).variadic(number("numbers")),
        numeric("sum", sum).parameter(any("list")),
        Function::generic("parseint", parse_integer_type, parse_integer)
            .parameter(any("number"))
            .parameter(number("base"))
            .never_null(),
        Function::new("range", Type::list(Type::Number), range)
            .variadic(number("params"))
            .never_null(),
    ]
}

fn in_floats(call: &Call<'_>, operation: fn(f64, f64) -> f64) -> Outcome {
    let float = |index| {
        let number = call.number(index)?;
        match number.to_f64() {
            float if float.is_finite() || number.is_infinite() => Ok(float),
            _ => refuse(index, "it is too large for a float of 64 bits"),
        }
    };
    Ok(Number::from_f64(operation(float(0)?, float(1)?))?.into())
}

fn extreme(call: &Call<'_>, side: Ordering) -> Outcome {
    let numbers = call.arguments.iter().filter_map(Value::as_number);
    let best = numbers.reduce(|best, next| {
        if next.compare(best) == side {
            next
        } else {
            best
        }
    });
    let best = best.ok_or_else(|| FunctionError::new("at least one number is required"))?;
    Ok(best.clone().into())
}

fn sum(call: &Call<'_>) -> Outcome {
    let terms = call.slice(0)?;
    if !call.arguments[0].is_wholly_known() {
        return unknown(call);
    }
    let mut total: Option<Number> = None;
    for (index, term) in terms.iter().enumerate() {
        let term = term.convert(&Type::Number);
        let term = term.map_err(|error| {
            FunctionError::conversion(0, &error, format!("in element {index}, {error}"))
        })?;
        let Some(term) = term.as_number() else {
            return refuse(0, format!("element {index} is null"));
        };
        total = Some(total.map_or(Ok(term.clone()), |total| total.add(term))?);
    }
    total.map_or_else(|| refuse(0, "it is empty"), |total| Ok(total.into()))
}

fn parse_integer_type(arguments: &[Value]) -> Outcome<Type> {
    match arguments[0].ty() {
        Type::String => Ok(Type::Number),
        other => require(0, "a string", &other),
    }
}

fn parse_integer(call: &Call<'_>) -> Outcome {
    let (text, base @ 2..=62) = (call.string(0)?, call.integer(1)?) else {
        return refuse(1, "it must be between 2 and 62");
    };
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text).bytes();
    let digits = digits.map(|digit| match digit {
        b'0'..=b'9' => digit - b'0',
        b'a'..=b'z' => digit - b'a' + 10,
        b'A'..=b'Z' => digit - b'A' + if base > 36 { 36 } else { 10 },
        _ => u8::MAX,
    });
    let digits: Vec<u8> = digits.collect();
    if digits.len() as i64 > limits::NUMBER_EXPONENT {
        return past_limit(0, format!("it has over {} digits", limits::NUMBER_EXPONENT));
    }
    let sign = if text.starts_with('-') {
        Sign::Minus
    } else {
        Sign::Plus
    };
    match BigInt::from_radix_be(sign, &digits, base as u32) {
        Some(integer) if !digits.is_empty() => Ok(Number::from_bigint(integer)?.into()),
        _ => refuse(0, format!("{text:?} is not a whole number in base {base}")),
    }
}

fn range(call: &Call<'_>) -> Outcome {
    let zero = Number::from(0i64);
    let (start, end) = match call.arguments.len() {
        1 => (&zero, call.number(0)?),
        2 | 3 => (call.number(0)?, call.number(1)?),
        _ => return Err(FunctionError::new("it takes one, two or three numbers")),
    };
    let step = match call.arguments.len() {
        3 => call.number(2)?.clone(),
        _ if end.compare(start).is_lt() => Number::from(-1i64),
        _ => Number::from(1i64),
    };
    let before_end = if step.is_negative() {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    if end.compare(start) == before_end {
        return refuse(2, "the step leads away from the end");
    }
    let (mut numbers, mut next) = (Vec::new(), start.clone());
    while next.compare(end) == before_end && next != *end {
        if numbers.len() == LONGEST_RANGE {
            let message = format!("a range may have at most {LONGEST_RANGE} numbers");
            return Err(FunctionError::new(message));
        }
        numbers.push(next.clone().into());
        next = next.add(&step)?;
    }
    Ok(sequence(call, numbers))
}
