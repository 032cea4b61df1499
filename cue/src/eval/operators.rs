//! Evaluates the expressions that compute a value from their operands.

use std::rc::Rc;

use super::constraints::{compare, is_ordered_as};
use super::{Cause, Context, Demand, Engine, Failure, Outcome, Part, VertexId, message};
use crate::compile::ir::{Code, Form, List};
use crate::labels::Label;
use crate::number::Number;
use crate::source::Place;
use crate::syntax::ast::Operator;
use crate::value::{Constraint, Kind, Rule, Value};
use crate::{limits, pattern};

impl Engine {
    pub fn kind_of(&self, value: &Value) -> Kind {
        match value {
            Value::Vertex(vertex) => self.vertices[*vertex].kind,
            _ => value.kind(),
        }
    }

    pub fn is_concrete(&self, value: &Value) -> bool {
        match value {
            Value::Vertex(vertex) => self.vertices[*vertex].is_concrete(),
            _ => value.is_scalar(),
        }
    }

    /// The failure of meeting a type where a value is needed.
    pub fn not_concrete(&self, value: &Value, message: Vec<Part>) -> Failure {
        match value {
            Value::Vertex(vertex) => self
                .incomplete(message)
                .because(Cause::NotConcrete(*vertex))
                .involving(self.value_place(*vertex)),
            _ => self.incomplete(message),
        }
    }

    /// The failure of a field that is only a type or a constraint.
    pub fn incomplete_value(&self, vertex: VertexId, holder: VertexId) -> Failure {
        let failure = self
            .incomplete(message!["incomplete value ", holder])
            .because(Cause::NotConcrete(vertex));
        let place = self
            .value_place(holder)
            .filter(|_| self.vertices[holder].kind != Kind::ANY);
        let references = place.iter().flat_map(|_| self.reference_places(vertex));
        failure
            .located(vertex)
            .involving(place)
            .involving(references)
    }

    /// Where the type or constraint of a vertex was written, if it is a single one.
    pub fn value_place(&self, vertex: VertexId) -> Option<Place> {
        let target = &self.vertices[vertex];
        match target.constraints() {
            [] if target.alternatives().is_empty() => Some(target.scalar_place),
            [only] if Value::Constraint(only.clone()).kind() == target.kind => Some(only.place),
            _ => None,
        }
    }

    /// Of two failures the graver one, so that an unknown does not hide a conflict.
    pub(super) fn both<A, B>(&self, left: Outcome<A>, right: Outcome<B>) -> Outcome<(A, B)> {
        match (left, right) {
            (Err(left), Err(right)) if right.severity > left.severity => Err(right),
            (left, right) => Ok((left?, right?)),
        }
    }

    /// The value of a vertex where a value is needed: its default, and for a node what readers see.
    pub fn value_of(&mut self, vertex: VertexId, code: &Code) -> Outcome<Value> {
        let mut holder = self.default_of(vertex);
        if self.hosted && self.is_foreign_node(holder) {
            let view = self.node_view(holder, Label::NONE);
            holder = self.expand(view);
        }
        // The alternative on trial is a guess, which nothing outside the trial may compute with.
        let target = &self.vertices[holder];
        if target.base.is_some()
            && target.scalar.is_some()
            && self.vertices[target.base].is_working()
            && self.vertices[target.base].scalar.is_none()
            && !self.is_inside_trial(holder)
        {
            return self.cycle(self.canonical(holder), code);
        }
        if target.is_working() && target.scalar.is_none() {
            self.run_tasks(holder);
            let target = &self.vertices[holder];
            if target.scalar.is_none() && target.failure.is_none() {
                if !target.is_concrete() || self.frame(holder).choices.is_open() {
                    return self.cycle(holder, code);
                }
                self.observe_early(holder);
            }
        }
        self.absorb(self.vertices[holder].reads);
        let target = &self.vertices[holder];
        match (&target.failure, &target.scalar) {
            (Some(failure), Some(scalar))
                if !failure.is_fatal()
                    && (matches!(failure.cause, Cause::Cycle(_)) || self.awaits_work(failure)) =>
            {
                Ok(scalar.clone())
            }
            (Some(failure), _) => Err(failure.clone()),
            (None, Some(scalar)) => Ok(scalar.clone()),
            (None, None) if !target.alternatives().is_empty() => {
                let culprit = Cause::NotConcrete(vertex);
                self.unresolved(holder, code.place).because(culprit).raise()
            }
            (None, None) => Ok(Value::Vertex(holder)),
        }
    }

    pub fn evaluate_operand(&mut self, code: &Code, context: Context) -> Outcome<Value> {
        limits::with_stack(|| match &code.form {
            Form::Value(Value::Vertex(vertex)) => self.value_of(*vertex, code),
            Form::Value(value) => Ok(value.clone()),
            Form::Bottom => {
                let failure = self.fatal(message!["explicit error (_|_ literal) in source"]);
                failure.located(VertexId::NONE).placed([code.place]).raise()
            }
            Form::Unknown => self.unknown().raise(),
            Form::Key { up } => {
                let key = self.environments[self.outer(context.environment, *up)].key;
                match key.index() {
                    Some(index) => Ok(index.into()),
                    None if key == Label::NONE => self.unknown().raise(),
                    None => Ok(Value::String(self.labels().name(key))),
                }
            }
            Form::Unary(operator, operand) => self.unary(*operator, operand, context, code.place),
            Form::Binary(first, rest) => {
                let mut left = self.evaluate_operand(first, context);
                for (operator, operand) in rest {
                    let right = self.evaluate_operand(operand, context);
                    left = self.both(left, right).and_then(|(left, right)| {
                        self.operate(*operator, &left, &right, [first.place, operand.place])
                    });
                }
                left
            }
            Form::Exists { operand, expected } => {
                Ok(Value::Bool(self.exists(operand, context)? == *expected))
            }
            Form::Interpolation { bytes, parts } => {
                self.interpolate(*bytes, parts, context, code.place)
            }
            Form::Slice { base, low, high } => self.slice(base, [low, high], context),
            Form::Call {
                function,
                arguments,
            } => self.call(function, arguments, context, true),
            _ => {
                let vertex = self.resolve(code, context)?;
                self.value_of(vertex, code)
            }
        })
    }

    fn exists(&mut self, operand: &Code, context: Context) -> Outcome<bool> {
        self.assumptions += 1;
        let vertex = match self.resolve(operand, context) {
            Err(failure) if failure.is_unknown() || failure.cause == Cause::Promised => {
                return Err(failure);
            }
            Err(_) => return Ok(false),
            Ok(vertex) => vertex,
        };
        let mut base = operand;
        while let Form::Select { base: inner, .. } | Form::Index { base: inner, .. } = &base.form {
            base = inner;
        }
        // A part of a unification that is written on the spot exists only if all of it does.
        if matches!(base.form, Form::Conjunction(_))
            && operand.is_reference()
            && !self.exists(base, context)?
        {
            return Ok(false);
        }
        let holder = self.default_of(vertex);
        if self.hosted && self.is_foreign_node(holder) {
            return Ok(true);
        }
        if self.vertices[holder].is_working() {
            self.run_tasks(holder);
            self.observe_early(holder);
        }
        self.absorb(self.vertices[holder].reads);
        let target = &self.vertices[holder];
        match &target.failure {
            Some(failure) if failure.is_unknown() => return Err(failure.clone()),
            Some(_) => return Ok(false),
            None if !target.alternatives().is_empty() => return Ok(true),
            None if !target.is_concrete() => {
                return Ok(target.kind == Kind::ANY && target.constraints().is_empty());
            }
            None if target.is_working() => return Ok(true),
            None => {}
        }
        if let Some(failure) = self.first_failure(holder, Demand::NoConflict) {
            self.absorb(failure.reads);
            self.absorb(self.vertices[failure.at].reads);
            return Ok(false);
        }
        if self.hosted && !operand.is_reference() && self.could_fail_once_known(holder) {
            return self.unknown().raise();
        }
        Ok(true)
    }

    fn unary(
        &mut self,
        operator: Operator,
        operand: &Code,
        context: Context,
        place: Place,
    ) -> Outcome<Value> {
        let value = self.evaluate_operand(operand, context)?;
        let (kind, symbol) = (self.kind_of(&value), operator.symbol());
        let wanted = match operator {
            Operator::Not => Kind::BOOL,
            Operator::Add | Operator::Subtract => Kind::NUMBER,
            Operator::Equal => Kind::ANY,
            Operator::NotEqual => Kind::ANY.without(Kind::BOOL),
            Operator::Match | Operator::NotMatch => Kind::TEXT,
            _ => Kind::NUMBER | Kind::TEXT,
        };
        let is_bound = !matches!(operator, Operator::Not | Operator::Add | Operator::Subtract);
        let failure = match (&value, operator) {
            _ if !kind.overlaps(wanted) && is_bound => self
                .fatal(message![
                    "invalid value ",
                    value,
                    " (type ",
                    kind,
                    ") for bound ",
                    symbol
                ])
                .placed([operand.place]),
            _ if !kind.overlaps(wanted) => self
                .fatal(message![
                    "invalid operation ",
                    symbol,
                    operand,
                    " (",
                    symbol,
                    " ",
                    kind,
                    ")"
                ])
                .placed([place]),
            _ if !self.is_concrete(&value) => {
                let message = match is_bound {
                    true => message!["non-concrete value ", operand, " for bound ", symbol],
                    false => message![
                        "operand ",
                        operand,
                        " of '",
                        symbol,
                        "' not concrete (was ",
                        kind,
                        ")"
                    ],
                };
                Failure {
                    involved: Default::default(),
                    ..self.not_concrete(&value, message)
                }
                .placed([operand.place])
            }
            (Value::Bool(value), Operator::Not) => return Ok(Value::Bool(!value)),
            (Value::Number(number), Operator::Subtract) => {
                return Ok(Value::Number(number.negate()));
            }
            (_, Operator::Add) => return Ok(value),
            _ => {
                if let (Value::String(text), Operator::Match | Operator::NotMatch) =
                    (&value, operator)
                {
                    self.regex(text, place)?;
                }
                return Ok(Value::Constraint(Rc::new(Constraint {
                    rule: Rule::Bound(operator, value),
                    place,
                })));
            }
        };
        failure.raise()
    }

    /// A compiled regular expression in Go's syntax.
    pub fn regex(&mut self, text: &str, place: Place) -> Outcome<Rc<regex::Regex>> {
        if let Some(known) = self.regexes.get(text) {
            return Ok(known.clone());
        }
        let mut compiled = Err(regex::Error::CompiledTooBig(0));
        for size in limits::REGEX_SIZES {
            if matches!(compiled, Err(regex::Error::CompiledTooBig(_))) {
                self.spend(size / limits::BYTES_PER_STEP, place)?;
                compiled = pattern::compile(text, size);
            }
        }
        match compiled {
            Ok(regex) => Ok(self
                .regexes
                .entry(text.into())
                .or_insert(Rc::new(regex))
                .clone()),
            Err(error) => self
                .fatal(message![
                    "invalid regexp: ",
                    Part::Detail(pattern::reason(text, &error))
                ])
                .placed([place])
                .raise(),
        }
    }

    /// Fails if a string of this size is more than the evaluator makes.
    pub fn allocate(&mut self, size: usize, place: Place) -> Outcome<()> {
        if size > limits::STRING_SIZE {
            return Err(self.halt("string is longer than 64 MiB", place));
        }
        self.spend(size / limits::BYTES_PER_STEP, place)
    }

    /// Pays for handing out the vertex's own value, which may be a large text that many share.
    pub fn spend_on_copy(&mut self, vertex: VertexId, place: Place) -> Outcome<()> {
        let size = match &self.vertices[vertex].scalar {
            Some(Value::String(text)) => text.len(),
            Some(Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        };
        self.spend(1 + size / limits::BYTES_PER_STEP, place)
    }

    pub(super) fn operate(
        &mut self,
        operator: Operator,
        left: &Value,
        right: &Value,
        places: [Place; 2],
    ) -> Outcome<Value> {
        use Operator::*;
        let symbol = operator.symbol();
        if let Some(value) = [left, right]
            .into_iter()
            .find(|value| !self.is_concrete(value))
        {
            let message = message!["non-concrete value ", value, " in operand to ", symbol];
            return self
                .not_concrete(value, message)
                .placed([places[0]])
                .raise();
        }
        let kinds = (self.kind_of(left), self.kind_of(right));
        if matches!(operator, Equal | NotEqual) && !(kinds.0 | kinds.1).overlaps(Kind::NULL) {
            self.require_comparable(left, "left", symbol, places[0])?;
            self.require_comparable(right, "right", symbol, places[0])?;
        }
        let failure = match (operator, left, right) {
            (Equal | NotEqual, ..) => {
                return Ok(Value::Bool(
                    self.are_equal(left, right)? == (operator == Equal),
                ));
            }
            (Less | LessOrEqual | Greater | GreaterOrEqual, ..)
                if let Some(order) = compare(left, right) =>
            {
                return Ok(Value::Bool(is_ordered_as(operator, order)));
            }
            (Word(word), Value::Number(left), Value::Number(right))
                if kinds == (Kind::INT, Kind::INT) =>
            {
                return self.divide_integers(word, left, right, places[0]);
            }
            (And, Value::Bool(left), Value::Bool(right)) => {
                return Ok(Value::Bool(*left && *right));
            }
            (Or, Value::Bool(left), Value::Bool(right)) => return Ok(Value::Bool(*left || *right)),
            // The right operand must be concrete, but its type counts only where its value does.
            (And, Value::Bool(false), _) | (Or, Value::Bool(true), _) => return Ok(left.clone()),
            (And | Or, ..) => {
                let (value, kind) = if kinds.0 == Kind::BOOL {
                    (right, kinds.1)
                } else {
                    (left, kinds.0)
                };
                self.fatal(message![
                    "cannot use ",
                    value,
                    " (type ",
                    kind,
                    ") as type bool in ",
                    symbol
                ])
            }
            (Match | NotMatch, Value::String(text), Value::String(_) | Value::Bytes(_)) => {
                let regex = self.regex(&String::from_utf8_lossy(text_of(right)), places[1])?;
                return Ok(Value::Bool(regex.is_match(text) == (operator == Match)));
            }
            (Match | NotMatch, Value::String(_), _) => self.fatal(message![
                "cannot use ",
                right,
                " (type ",
                kinds.1,
                ") as type (string|bytes)"
            ]),
            (Match | NotMatch, ..) => {
                let message = message![
                    "cannot use ",
                    left,
                    " (type ",
                    kinds.0,
                    ") as type string in ",
                    symbol
                ];
                return self.fatal(message).placed([places[0]]).raise();
            }
            (Add | Subtract | Multiply | Divide, Value::Number(left), Value::Number(right)) => {
                return self.arithmetic(operator, left, right, places[0]);
            }
            (Add, Value::String(left), Value::String(right)) => {
                self.allocate(left.len() + right.len(), places[0])?;
                return Ok([&**left, right].concat().into());
            }
            (Add, Value::Bytes(left), Value::Bytes(right)) => {
                self.allocate(left.len() + right.len(), places[0])?;
                return Ok([&**left, right].concat().into());
            }
            (Multiply, text @ (Value::String(_) | Value::Bytes(_)), Value::Number(count))
            | (Multiply, Value::Number(count), text @ (Value::String(_) | Value::Bytes(_)))
                if !count.is_float() =>
            {
                return self.repeat_text(text, count, places[0]);
            }
            (Add, ..) if kinds == (Kind::LIST, Kind::LIST) => {
                let message = "Addition of lists is superseded by list.Concat; see https://cuelang.org/e/v0.11-list-arithmetic";
                return self.fatal(message![message]).placed([places[0]]).raise();
            }
            (Multiply, ..) if kinds.0 | kinds.1 == Kind::LIST | Kind::INT => {
                let message = "Multiplication of lists is superseded by list.Repeat; see https://cuelang.org/e/v0.11-list-arithmetic";
                return self.fatal(message![message]).placed([places[0]]).raise();
            }
            _ => self.fatal(message![
                "invalid operands ",
                left,
                " and ",
                right,
                " to '",
                symbol,
                "' (type ",
                kinds.0,
                " and ",
                kinds.1,
                ")"
            ]),
        };
        failure.placed(places).raise()
    }

    fn arithmetic(
        &mut self,
        operator: Operator,
        left: &Number,
        right: &Number,
        place: Place,
    ) -> Outcome<Value> {
        self.spend(
            ((left.exponent() - right.exponent()).unsigned_abs() / 8) as usize,
            place,
        )?;
        let result = match operator {
            Operator::Add => Some(left.add(right)),
            Operator::Subtract => Some(left.subtract(right)),
            Operator::Multiply => Some(left.multiply(right)),
            _ => left.divide(right),
        };
        let reason = match result.map(Number::within_limits) {
            Some(Some(number)) => return Ok(Value::Number(number)),
            Some(None) => "exponent out of range",
            None if left.is_zero() => "division undefined",
            None => "division by zero",
        };
        self.fatal(message!["failed arithmetic: ", reason])
            .placed([place])
            .raise()
    }

    fn repeat_text(&mut self, text: &Value, count: &Number, place: Place) -> Outcome<Value> {
        if count.is_negative() {
            return self
                .fatal(message!["cannot convert negative number to uint64"])
                .placed([place])
                .raise();
        }
        let count = count.to_i64().map_or(usize::MAX, |count| count as usize);
        self.allocate(text_of(text).len().saturating_mul(count), place)?;
        Ok(match text {
            Value::String(text) => text.repeat(count).into(),
            _ => text_of(text).repeat(count).into(),
        })
    }

    fn interpolate(
        &mut self,
        bytes: bool,
        parts: &[Code],
        context: Context,
        place: Place,
    ) -> Outcome<Value> {
        let mut text = Vec::with_capacity(64);
        let mut gravest: Option<Rc<Failure>> = None;
        for part in parts {
            let appended = self
                .evaluate_operand(part, context)
                .and_then(|value| self.append(&mut text, &value, part.place));
            if let Err(failure) = appended
                && gravest
                    .as_ref()
                    .is_none_or(|known| known.severity < failure.severity)
            {
                gravest = Some(failure);
            }
        }
        self.allocate(text.len(), place)?;
        match gravest {
            Some(failure) if failure.is_unknown() => Err(failure),
            Some(failure) => failure
                .wrapped(&["invalid interpolation: ".into()], place)
                .raise(),
            None if bytes => Ok(text.into()),
            None => Ok(Value::String(String::from_utf8_lossy(&text).into())),
        }
    }

    fn append(&mut self, text: &mut Vec<u8>, value: &Value, place: Place) -> Outcome<()> {
        let kind = self.kind_of(value);
        match value {
            Value::String(_) | Value::Bytes(_) => text.extend_from_slice(text_of(value)),
            Value::Number(number) => text.extend_from_slice(number.to_string().as_bytes()),
            Value::Bool(value) => text.extend_from_slice(value.to_string().as_bytes()),
            _ if kind.overlaps(Kind::BOOL | Kind::TEXT | Kind::NUMBER) => {
                return self
                    .not_concrete(
                        value,
                        message!["non-concrete value ", value, " (type ", kind, ")"],
                    )
                    .raise();
            }
            _ => {
                let message = message![
                    "cannot use ",
                    value,
                    " (type ",
                    kind,
                    ") as type (bool|string|bytes|number)"
                ];
                return self.fatal(message).placed([place]).raise();
            }
        }
        if text.len() > limits::STRING_SIZE {
            self.allocate(text.len(), place)
        } else {
            Ok(())
        }
    }

    fn slice(
        &mut self,
        base: &Code,
        limits: [&Option<Code>; 2],
        context: Context,
    ) -> Outcome<Value> {
        let value = self.evaluate_operand(base, context)?;
        let kind = self.kind_of(&value);
        let length = match &value {
            Value::Bytes(bytes) => bytes.len(),
            Value::Vertex(list) if kind == Kind::LIST && self.is_concrete(&value) => {
                self.vertices[*list].elements().len()
            }
            _ if kind.overlaps(Kind::LIST | Kind::BYTES) => {
                return self
                    .not_concrete(&value, message!["non-concrete slice subject ", base])
                    .placed([base.place])
                    .raise();
            }
            _ => {
                return self
                    .fatal(message!["cannot slice ", value, " (type ", kind, ")"])
                    .placed([base.place])
                    .raise();
            }
        };
        let mut range = [0, length];
        for (end, code) in range.iter_mut().zip(limits) {
            let Some(code) = code else { continue };
            let index = self.evaluate_operand(code, context)?;
            let kind = self.kind_of(&index);
            let failure = match &index {
                Value::Number(number) if kind == Kind::INT => {
                    match number.to_i64().map(usize::try_from) {
                        Some(Ok(index)) if index <= length => {
                            *end = index;
                            continue;
                        }
                        _ => self.fatal(message!["index ", index, " out of range"]),
                    }
                }
                _ if kind.overlaps(Kind::INT) => self.not_concrete(
                    &index,
                    message!["non-concrete value ", kind, " in slice index"],
                ),
                _ => self.fatal(message![
                    "cannot use ",
                    index,
                    " (type ",
                    kind,
                    ") as type int in slice index"
                ]),
            };
            return failure.placed([code.place]).raise();
        }
        let [low, high] = range;
        match &value {
            _ if low > high => {
                let message = message![
                    "invalid slice index: ",
                    Value::from(low),
                    " > ",
                    Value::from(high)
                ];
                self.fatal(message).placed([base.place]).raise()
            }
            Value::Vertex(list) => {
                let elements = self.vertices[*list].elements()[low..high].iter();
                let form = List::of(
                    elements.map(|element| Form::Value(Value::Vertex(*element)).at(base.place)),
                );
                let slice = self.synthesize(form, context, base.place);
                self.value_of(slice, base)
            }
            _ => Ok(text_of(&value)[low..high].to_vec().into()),
        }
    }
}

fn text_of(value: &Value) -> &[u8] {
    match value {
        Value::String(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}
