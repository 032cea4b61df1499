//! Unifies scalars, types, bounds and validators.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Cause, Context, Engine, Failure, Flags, Outcome, Part, Vertex, VertexId, message};
use crate::compile::ir::{Code, Form};
use crate::labels::Label;
use crate::number::Number;
use crate::source::Place;
use crate::syntax::ast::Operator;
use crate::value::{Constraint, Kind, Rule, Value};

/// The order of two numbers, two strings or two byte sequences.
pub(super) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Some(left.compare(right)),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bytes(left), Value::Bytes(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

pub(super) fn is_ordered_as(operator: Operator, order: Ordering) -> bool {
    match operator {
        Operator::Less => order.is_lt(),
        Operator::LessOrEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// The limit of a bound, and whether it is a lower one and includes the limit.
fn range_of(constraint: &Constraint) -> Option<(&Value, bool, bool)> {
    let Rule::Bound(operator, limit) = &constraint.rule else {
        return None;
    };
    match operator {
        Operator::Greater => Some((limit, true, false)),
        Operator::GreaterOrEqual => Some((limit, true, true)),
        Operator::Less => Some((limit, false, false)),
        Operator::LessOrEqual => Some((limit, false, true)),
        _ => None,
    }
}

/// Whether whatever meets the first bound meets the second.
fn implies(first: &Constraint, second: &Constraint) -> bool {
    let (Some((limit, lower, inclusive)), Some((other, other_lower, other_inclusive))) =
        (range_of(first), range_of(second))
    else {
        return false;
    };
    lower == other_lower
        && compare(limit, other).is_some_and(|order| match order {
            Ordering::Equal => other_inclusive || !inclusive,
            order => order.is_gt() == lower,
        })
}

fn has_room(lower: &Constraint, upper: &Constraint, integers: bool) -> bool {
    let (Some((low, _, low_included)), Some((high, _, high_included))) =
        (range_of(lower), range_of(upper))
    else {
        return true;
    };
    if let (Value::Number(low), Value::Number(high), true) = (low, high, integers) {
        let ((low, low_is_whole), (high, high_is_whole)) = (low.floor(), high.floor());
        let first = low + u8::from(!(low_is_whole && low_included));
        let last = high - u8::from(high_is_whole && !high_included);
        return Number::integer(first)
            .compare(&Number::integer(last))
            .is_le();
    }
    compare(low, high)
        .is_none_or(|order| order.is_lt() || (order.is_eq() && low_included && high_included))
}

impl Engine {
    /// Restricts the kind of a vertex. `source` describes the value that does so.
    pub(super) fn narrow(
        &mut self,
        vertex: VertexId,
        kind: Kind,
        source: impl FnOnce() -> Part,
        place: Place,
    ) -> bool {
        let known = self.vertices[vertex].kind;
        if !known.overlaps(kind) {
            let (earlier, earlier_place) = self
                .frame(vertex)
                .kind_source
                .clone()
                .unwrap_or((known.into(), Place::NONE));
            let mut sides = [(earlier, known), (source(), kind)];
            if self.frame(vertex).is_source_chosen {
                sides.reverse();
            }
            let [(first, known), (second, kind)] = sides;
            let message = message![
                "conflicting values ",
                first,
                " and ",
                second,
                " (mismatched types ",
                known,
                " and ",
                kind,
                ")"
            ];
            self.conflict(vertex, message, [earlier_place, place]);
            return false;
        }
        if !known.is_within(kind) {
            (
                self.vertices[vertex].kind,
                self.vertices[vertex].scalar_place,
            ) = (known & kind, place);
            let frame = self.frame(vertex);
            frame.kind_source = Some((source(), place));
            frame.version += 1;
        }
        true
    }

    fn conflict(&mut self, vertex: VertexId, message: Vec<Part>, places: [Place; 2]) {
        let failure = self
            .fatal(message)
            .located(vertex)
            .involving(places)
            .involving(self.reference_places(vertex));
        self.fail(vertex, Rc::new(failure));
    }

    /// The places of the references among the conjuncts of a vertex.
    pub fn reference_places(&self, vertex: VertexId) -> Vec<Place> {
        let mut pending: Vec<&Code> = self.vertices[vertex]
            .conjuncts
            .iter()
            .rev()
            .take(16)
            .map(|conjunct| &conjunct.code)
            .collect();
        let mut places = Vec::new();
        while let Some(code) = pending.pop() {
            match &code.form {
                Form::Conjunction(parts) => pending.extend(parts),
                _ if code.is_reference() => places.push(code.place),
                _ => {}
            }
        }
        places
    }

    pub(super) fn add_value(
        &mut self,
        vertex: VertexId,
        value: &Value,
        context: Context,
        place: Place,
    ) {
        self.note_reads(vertex, context.reads);
        if let Value::Function(function) = value {
            let failure = self
                .incomplete(message![
                    "cannot use function ",
                    function.name,
                    " as a value"
                ])
                .placed([place]);
            if !function.is_validator_with(0) {
                return self.fail(vertex, Rc::new(failure));
            }
            let rule = Rule::Validator {
                function,
                arguments: Vec::new(),
                places: Vec::new(),
            };
            return self.add_value(
                vertex,
                &Value::Constraint(Rc::new(Constraint { rule, place })),
                context,
                place,
            );
        }
        let frame = self.frame(vertex);
        frame.is_fed |= !context.cyclic && !matches!(value, Value::Type(Kind::ANY));
        frame.embeds_top |= matches!(value, Value::Type(Kind::ANY));
        let was_chosen = frame.is_source_chosen;
        if !self.narrow(vertex, value.kind(), || value.into(), place) {
            return;
        }
        let is_plain = context.trail.is_some() && !self.trails[context.trail].is_definition;
        let target = &mut self.vertices[vertex];
        if !value.is_scalar() && context.trail.is_some() && (is_plain || !target.via.is_some()) {
            target.via = context.trail;
        }
        match (value, &target.scalar) {
            (Value::Type(_), _) => {}
            (Value::Constraint(constraint), _) => {
                if constraint.takes_schemas() && context.group.is_some() {
                    target.extra_mut().opened.push(context.group);
                }
                self.add_constraint(vertex, constraint);
            }
            (_, Some(known)) if known.equals(value) => {}
            (_, Some(known)) => {
                let (known, places) = (known.clone(), [target.scalar_place, place]);
                let (first, second) = if was_chosen && context.choice == 0 {
                    (&known, value)
                } else {
                    (value, &known)
                };
                let message = message!["conflicting values ", first, " and ", second];
                self.conflict(vertex, message, places);
            }
            (_, None) => {
                (target.scalar, target.scalar_place) = (Some(value.clone()), place);
                let frame = self.frame(vertex);
                (frame.kind_source, frame.is_source_chosen) =
                    (Some((value.into(), place)), context.choice != 0);
                frame.version += 1;
            }
        }
    }

    fn add_constraint(&mut self, vertex: VertexId, constraint: &Rc<Constraint>) {
        let known = self.vertices[vertex].constraints().to_vec();
        if known
            .iter()
            .any(|known| implies(known, constraint) || self.are_same_constraint(known, constraint))
        {
            return;
        }
        let constraints = &mut self.vertices[vertex].extra_mut().constraints;
        constraints.retain(|known| !implies(constraint, known));
        constraints.push(constraint.clone());
    }

    pub(super) fn check_bounds(&mut self, vertex: VertexId) {
        let target = &self.vertices[vertex];
        if target.constraints().is_empty() || self.has_fatal(vertex) {
            return;
        }
        let (constraints, kind, place) = (
            target.constraints().to_vec(),
            target.kind,
            target.scalar_place,
        );
        if let Some(value) = target.scalar.clone() {
            for constraint in constraints
                .iter()
                .filter(|constraint| matches!(constraint.rule, Rule::Bound(..)))
            {
                if let Err(failure) = self.check_constraint(constraint, &value, place) {
                    return self.fail(vertex, failure);
                }
            }
            return;
        }
        let side = |lower| {
            constraints
                .iter()
                .find(|bound| range_of(bound).is_some_and(|(_, is_lower, _)| is_lower == lower))
        };
        if let (Some(lower), Some(upper)) = (side(true), side(false))
            && !has_room(lower, upper, kind == Kind::INT)
        {
            let sort = match kind {
                Kind::INT => "integer".to_owned(),
                Kind::FLOAT => "number".to_owned(),
                _ => kind.to_string(),
            };
            let (low, high) = (
                Value::Constraint(lower.clone()),
                Value::Constraint(upper.clone()),
            );
            let message = message!["incompatible ", sort, " bounds ", high, " and ", low];
            let places = [lower.place.max(upper.place), lower.place.min(upper.place)];
            self.fail(vertex, Rc::new(self.fatal(message).placed(places)));
        }
    }

    /// Checks a concrete value against the constraints that need all of it.
    pub(super) fn run_validators(&mut self, vertex: VertexId) {
        let target = &mut self.vertices[vertex];
        if target.constraints().is_empty()
            || target.flags.has(Flags::VALIDATED)
            || target.failure.is_some()
        {
            return;
        }
        let (value, place) = match &target.scalar {
            Some(scalar) => (scalar.clone(), target.scalar_place),
            None if target.is_concrete() => (Value::Vertex(vertex), Place::NONE),
            None => return,
        };
        target.flags.set(Flags::VALIDATED);
        for constraint in target.constraints().to_vec() {
            if value.is_scalar() && matches!(constraint.rule, Rule::Bound(..)) {
                continue;
            }
            if self.is_checking_itself(vertex, &constraint) {
                continue;
            }
            let outcome = self.on_behalf(vertex, |engine| {
                engine.check_constraint(&constraint, &value, place)
            });
            // A validator that waits for an unknown runs again once it is known.
            if let Some(failure) = outcome.err().filter(|failure| !failure.is_unknown()) {
                self.assumptions += usize::from(!value.is_scalar());
                self.fail(vertex, failure);
            }
        }
    }

    /// Whether a validator has come back, with no data, inside the schema that it is trying.
    fn is_checking_itself(&self, vertex: VertexId, constraint: &Constraint) -> bool {
        let has_data = |vertex: VertexId| {
            self.vertices[vertex]
                .conjuncts
                .iter()
                .any(|conjunct| matches!(conjunct.code.form, Form::Data(_)))
        };
        let is_same = |outer: VertexId| {
            self.vertices[outer]
                .constraints()
                .iter()
                .any(|other| other.place == constraint.place)
        };
        let is_trying = |inner: &Vertex| inner.label == Label::NONE && is_same(inner.parent);
        constraint.takes_schemas()
            && !has_data(vertex)
            && self
                .lineage(vertex)
                .any(|inner| is_trying(&self.vertices[inner]))
    }

    fn check_constraint(
        &mut self,
        constraint: &Rc<Constraint>,
        value: &Value,
        place: Place,
    ) -> Outcome<()> {
        let shown = Value::Constraint(constraint.clone());
        match &constraint.rule {
            Rule::Bound(operator, limit) => {
                if matches!(
                    self.operate(*operator, value, limit, [place, constraint.place])?,
                    Value::Bool(true)
                ) {
                    return Ok(());
                }
                let message = message!["invalid value ", value, " (out of bound ", shown, ")"];
                self.fatal(message)
                    .placed([constraint.place])
                    .involving([place])
                    .involving(self.reference_places(self.current))
                    .raise()
            }
            Rule::Validator {
                function,
                arguments,
                places,
            } => {
                let reason = match self.validate_with(function, value, arguments, constraint.place)
                {
                    Ok(true) => return Ok(()),
                    Ok(false) => self.fatal(Vec::new()),
                    Err(failure) if failure.is_unknown() => return Err(failure),
                    Err(failure) => Rc::unwrap_or_clone(failure),
                };
                let mut message =
                    message!["invalid value ", value, " (does not satisfy ", shown, ")"];
                if !reason.message.is_empty() {
                    message.push(": ".into());
                    message.extend(reason.message);
                }
                let rest = places
                    .iter()
                    .copied()
                    .chain([place])
                    .chain(reason.places)
                    .chain(reason.involved);
                let rest = rest.chain(self.reference_places(self.current));
                let failure = Failure {
                    reads: reason.reads,
                    ..self.failure(reason.severity, message)
                };
                failure
                    .because(Cause::Validator)
                    .placed([constraint.place])
                    .involving(rest)
                    .raise()
            }
        }
    }

    /// Whether a scalar unifies with a value.
    pub(super) fn admits(&mut self, schema: &Value, scalar: &Value) -> bool {
        let kind = scalar.kind();
        match schema {
            Value::Type(allowed) => allowed.overlaps(kind),
            Value::Constraint(constraint) => {
                schema.kind().overlaps(kind)
                    && self
                        .check_constraint(constraint, scalar, Place::NONE)
                        .is_ok()
            }
            Value::Function(function) => matches!(
                self.validate_with(function, scalar, &[], Place::NONE),
                Ok(true)
            ),
            Value::Vertex(vertex) => {
                let holder = self.expand(*vertex);
                let target = &self.vertices[holder];
                if !target.kind.overlaps(kind) || target.failure.is_some() {
                    return false;
                }
                if let Some(known) = &target.scalar {
                    return known.equals(scalar);
                }
                let (alternatives, constraints) = (
                    target.alternatives().to_vec(),
                    target.constraints().to_vec(),
                );
                (alternatives.is_empty()
                    || alternatives
                        .iter()
                        .any(|(inner, _)| self.admits(&Value::Vertex(*inner), scalar)))
                    && constraints.iter().all(|constraint| {
                        self.check_constraint(constraint, scalar, Place::NONE)
                            .is_ok()
                    })
            }
            _ => schema.equals(scalar),
        }
    }
}
