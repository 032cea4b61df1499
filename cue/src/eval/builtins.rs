//! The predeclared functions.

use num_traits::Euclid;

use super::{Cause, Conjunct, Context, Demand, Engine, Outcome, Part, VertexId, message};
use crate::compile::ir::Form;
use crate::number::Number;
use crate::source::Place;
use crate::stdlib::{Call, Function, INT, LIST, Parameter, SCHEMA, STRUCT};
use crate::value::{Kind, Value};

const SIZED: Parameter = Parameter::of(Kind::TEXT.or(Kind::COMPOSITE));

pub(crate) static FUNCTIONS: &[Function] = &[
    Function::new("len", &[SIZED], len),
    Function::new("close", &[STRUCT], close).giving_schema(),
    Function::new("and", &[LIST], and).giving_schema(),
    Function::new("or", &[LIST], or).giving_schema(),
    Function::new("div", &[INT, INT], |call| divide(call, "div")),
    Function::new("mod", &[INT, INT], |call| divide(call, "mod")),
    Function::new("quo", &[INT, INT], |call| divide(call, "quo")),
    Function::new("rem", &[INT, INT], |call| divide(call, "rem")),
    Function::new("error", &[SCHEMA], error),
    Function::predicate("matchN", &[SCHEMA, SCHEMA, LIST], match_n),
    Function::predicate("matchIf", &[SCHEMA, SCHEMA, SCHEMA, SCHEMA], match_if),
];

fn len(call: &mut Call<'_>) -> Outcome<Value> {
    Ok(match call.value(0) {
        Value::Vertex(vertex) => {
            call.engine.assumptions += 1;
            call.engine.data_children(vertex).len().into()
        }
        _ => call.bytes(0)?.len().into(),
    })
}

fn close(call: &mut Call<'_>) -> Outcome<Value> {
    Ok(call.build(Form::Closed(Form::Value(call.value(0)).at(call.place))))
}

fn and(call: &mut Call<'_>) -> Outcome<Value> {
    let mut parts = call.list(0)?;
    parts.push(Value::Type(Kind::ANY));
    Ok(call.unify(&parts))
}

fn or(call: &mut Call<'_>) -> Outcome<Value> {
    let alternatives = call.list(0)?;
    if alternatives.is_empty() {
        let failure = call.engine.incomplete(message!["empty list in call to or"]);
        return failure.located(VertexId::NONE).placed([call.place]).raise();
    }
    let place = call.place;
    Ok(call.build(Form::Disjunction(
        alternatives
            .into_iter()
            .map(|value| (false, Form::Value(value).at(place)))
            .collect(),
    )))
}

fn divide(call: &mut Call<'_>, word: &str) -> Outcome<Value> {
    call.engine
        .divide_integers(word, &call.number(0)?, &call.number(1)?, call.place)
}

impl Engine {
    pub(super) fn divide_integers(
        &self,
        word: &str,
        left: &Number,
        right: &Number,
        place: Place,
    ) -> Outcome<Value> {
        if right.is_zero() {
            return self
                .fatal(message!["division by zero"])
                .placed([place])
                .raise();
        }
        let (left, right) = (left.floor().0, right.floor().0);
        let result = match word {
            "div" => left.div_euclid(&right),
            "mod" => left.rem_euclid(&right),
            "quo" => left / right,
            _ => left % right,
        };
        Ok(Number::integer(result).into())
    }
}

/// What the message interpolates need not be concrete: it then stands as it is written.
fn error(call: &mut Call<'_>) -> Outcome<Value> {
    let Value::Vertex(text) = call.value(0) else {
        return call.mismatch(0, &call.value(0), "string");
    };
    let (pieces, context) = match call.engine.vertices[text].conjuncts.as_slice() {
        [Conjunct { code, context }] if let Form::Interpolation { parts, .. } = &code.form => {
            (parts.to_vec(), *context)
        }
        [Conjunct { code, context }] if code.is_constant() => (vec![code.clone()], *context),
        _ => (
            vec![Form::Value(Value::Vertex(text)).at(call.place)],
            Context::default(),
        ),
    };
    let mut message = Vec::new();
    for piece in &pieces {
        message.push(match call.engine.evaluate_operand(piece, context) {
            Ok(Value::String(words)) if piece.is_constant() => words.to_string().into(),
            Ok(Value::String(words)) => Part::Detail(words.to_string()),
            Ok(value) => value.into(),
            Err(_) => piece.into(),
        });
    }
    call.engine
        .fatal(message)
        .because(Cause::User)
        .placed([call.place])
        .raise()
}

fn match_n(call: &mut Call<'_>) -> Outcome<Value> {
    let (value, count) = (call.value(0), call.value(1));
    call.engine.require_decided(&count)?;
    let (mut matched, mut possible) = (0usize, 0);
    for schema in call.list(2)? {
        match call.conforms(&value, &schema, Demand::Complete) {
            Ok(()) => matched += 1,
            Err(failure) if failure.is_unknown() => return Err(failure),
            Err(failure) => possible += usize::from(!failure.is_fatal()),
        }
    }
    if call.engine.admits(&count, &matched.into()) {
        return Ok(true.into());
    }
    let message = message![matched, " matched, expected ", &count];
    let could_match =
        (1..=possible).any(|more| call.engine.admits(&count, &(matched + more).into()));
    if could_match {
        call.engine.incomplete(message)
    } else {
        call.engine.fatal(message)
    }
    .raise()
}

fn match_if(call: &mut Call<'_>) -> Outcome<Value> {
    let value = call.value(0);
    let branch = match call.conforms(&value, &call.value(1), Demand::Complete) {
        Ok(()) => 2,
        Err(failure) if failure.is_unknown() => return Err(failure),
        Err(_) => 3,
    };
    call.conforms(&value, &call.value(branch), Demand::Complete)?;
    Ok(true.into())
}
