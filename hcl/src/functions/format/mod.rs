//! `format` and `formatlist`.

mod numbers;
mod verb;

use super::json;
use super::support::{Outcome, anything, clusters, of_strings, refuse, reserve, sequence, unknown};
use crate::{Call, Data, Function, FunctionError, Refinements, Type, Value};
use verb::Verb;

pub(super) fn functions() -> Vec<Function> {
    vec![
        of_strings("format", &["format"], Type::String, format).variadic(anything("args")),
        of_strings(
            "formatlist",
            &["format"],
            Type::list(Type::String),
            format_list,
        )
        .variadic(anything("args")),
    ]
}

fn format(call: &Call<'_>) -> Outcome {
    let (format, values) = (call.string(0)?, &call.arguments[1..]);
    if values.iter().all(Value::is_wholly_known) {
        return render(format, values);
    }
    let start = format.split_once('%').map_or("", |(start, _)| start);
    Ok(unknown(call)?.refine(|facts| facts.prefix = Refinements::safe_prefix(start)))
}

fn format_list(call: &Call<'_>) -> Outcome {
    let (format, values) = (call.string(0)?, &call.arguments[1..]);
    let (mut rows, mut is_known) = (None, true);
    for (index, value) in values.iter().enumerate() {
        if let (true, Some(length)) = (value.ty().is_sequence(), value.known_length()) {
            is_known &= value.is_known();
            let expected = *rows.get_or_insert(length);
            if length != expected {
                let message = format!("it has {length} elements, and an earlier list {expected}");
                return refuse(index + 1, message);
            }
        } else if !value.is_null() && (value.is_untyped() || value.ty().is_sequence()) {
            is_known = false;
        }
    }
    if !is_known {
        return unknown(call);
    }
    let (mut lines, mut size) = (Vec::new(), 0);
    for row in 0..rows.unwrap_or(1) {
        let cell = |value: &Value| value.as_slice().map_or(value, |list| &list[row]).clone();
        let cells: Vec<Value> = values.iter().map(cell).collect();
        let line = match cells.iter().all(Value::is_wholly_known) {
            true => render(format, &cells)?,
            false => Value::unknown(Type::String).not_null(),
        };
        size += line.size() as usize;
        reserve(size)?;
        lines.push(line);
    }
    Ok(sequence(call, lines))
}

fn render(format: &str, values: &[Value]) -> Outcome {
    let (mut output, mut rest) = (String::new(), format);
    let (mut next, mut used) = (0, 0);
    while let Some((text, after)) = rest.split_once('%') {
        output += text;
        if let Some(after) = after.strip_prefix('%') {
            output.push('%');
            rest = after;
            continue;
        }
        let verb;
        (verb, rest) = Verb::parse(after)?;
        let index = verb.index.unwrap_or(next);
        let Some(value) = values.get(index) else {
            let (wanted, given) = (index + 1, values.len());
            return refuse(
                0,
                format!("{verb} needs value {wanted}, and there are {given}"),
            );
        };
        output += &apply(&verb, value, index + 1)?;
        reserve(output.len())?;
        next = index + 1;
        used = used.max(next);
    }
    if used < values.len() {
        return refuse(used + 1, "the format has no verb for it");
    }
    Ok((output + rest).into())
}

/// Formats the argument at an index.
fn apply(verb: &Verb<'_>, value: &Value, index: usize) -> Outcome<String> {
    let ty = match verb.letter {
        'v' => Type::Any,
        't' => Type::Bool,
        's' | 'q' => Type::String,
        'b' | 'd' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'g' | 'G' => Type::Number,
        _ => return refuse(0, format!("there is no verb {verb}")),
    };
    let value = value.convert(&ty);
    let value = value.map_err(|error| {
        FunctionError::conversion(index, &error, format!("for {verb}, {error}"))
    })?;
    let is_plain = !verb.has('#');
    let text = match (verb.letter, value.data()) {
        ('v', Data::String(text)) if is_plain => text.to_string(),
        ('v', Data::Number(number)) if is_plain => numbers::general(number),
        ('v', _) => json::encode(&value, index)?,
        (_, Data::Bool(truth)) => return Ok(truth.to_string()),
        ('e' | 'E' | 'f' | 'g' | 'G', Data::Number(number)) => {
            return Ok(numbers::float(verb, number));
        }
        (_, Data::Number(number)) => match number.to_bigint() {
            Some(integer) => return Ok(numbers::integer(verb, &integer)),
            None => return refuse(index, format!("for {verb}, a whole number is required")),
        },
        (letter, Data::String(text)) => {
            let length = verb.precision.filter(|&length| length > 0);
            let text = String::from_iter(clusters(text).take(length.unwrap_or(usize::MAX)));
            match letter {
                'q' => json::encode(&text.into(), index)?,
                _ => text,
            }
        }
        _ => return refuse(index, format!("for {verb}, it must not be null")),
    };
    let length = clusters(&text).take(verb.width).count();
    let padding = if verb.has('0') { "0" } else { " " }.repeat(verb.width - length);
    Ok(if verb.has('-') {
        text + &padding
    } else {
        padding + &text
    })
}
