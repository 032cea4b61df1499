//! Compares values: as data for `==`, and as constraints to drop repeated alternatives.

use std::rc::Rc;

use super::{Conjunct, Demand, Engine, EnvironmentId, Outcome, VertexId, message};
use crate::compile::ir::Form;
use crate::labels::Label;
use crate::limits;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Constraint, Kind, Rule, Value};

/// How many scopes and operands are followed to show that two expressions mean the same.
const SCOPE_STEPS: usize = 1_000;

/// One comparison of two vertices.
#[derive(Default)]
struct Comparison {
    /// More conjuncts will come, so what is asked of further fields and elements counts too.
    is_partial: bool,
    /// The vertices being compared, outermost first.
    pairs: Vec<(VertexId, VertexId)>,
}

impl Engine {
    /// Whether two concrete values are equal. Inside a list or struct, 1 differs from 1.0.
    pub fn are_equal(&mut self, left: &Value, right: &Value) -> Outcome<bool> {
        let (Value::Vertex(first), Value::Vertex(second)) = (left, right) else {
            return Ok(left.equals(right));
        };
        if self.vertices[*first].kind != self.vertices[*second].kind {
            return Ok(false);
        }
        let (left, right) = (self.data_children(*first), self.data_children(*second));
        let mut equal = left.len() == right.len();
        self.spend(left.len(), Place::NONE)?;
        for child in left {
            let other = self.vertices[*second].field(self.vertices[child].label);
            let left = self.concrete_value(child)?;
            equal &= match other.filter(|&other| self.vertices[other].is_regular()) {
                Some(other) => {
                    let right = self.concrete_value(other)?;
                    self.kind_of(&left) == self.kind_of(&right)
                        && limits::with_stack(|| self.are_equal(&left, &right))?
                }
                None => false,
            };
        }
        Ok(equal)
    }

    /// A list or struct can be compared only if it is concrete throughout.
    pub(super) fn require_comparable(
        &mut self,
        value: &Value,
        side: &'static str,
        symbol: &'static str,
        place: Place,
    ) -> Outcome<()> {
        let Value::Vertex(vertex) = value else {
            return Ok(());
        };
        let Some(failure) = self
            .first_failure(*vertex, Demand::Concrete)
            .filter(|failure| !failure.is_unknown())
        else {
            return Ok(());
        };
        let prefix = message![
            "invalid ",
            side,
            "-hand value to '",
            symbol,
            "' (type ",
            self.kind_of(value),
            "): "
        ];
        failure.wrapped(&prefix, place).raise()
    }

    /// The elements of a list, or the regular fields of a struct in order of first mention.
    pub fn data_children(&self, vertex: VertexId) -> Vec<VertexId> {
        let target = &self.vertices[vertex];
        if target.kind == Kind::LIST {
            return target.elements().to_vec();
        }
        let fields = target
            .fields()
            .iter()
            .filter(|(label, field)| label.is_regular() && self.vertices[*field].is_regular());
        fields.map(|(_, field)| *field).collect()
    }

    /// The value of a vertex, which must be a scalar, a list or a struct.
    pub fn concrete_value(&mut self, vertex: VertexId) -> Outcome<Value> {
        let holder = self.default_of(vertex);
        let target = &self.vertices[holder];
        if let (Some(scalar), None) = (target.scalar.clone(), &target.failure) {
            self.absorb(target.reads);
            return Ok(scalar);
        }
        let place = target
            .conjuncts
            .first()
            .map_or(Place::NONE, |conjunct| conjunct.code.place);
        let value = self.value_of(vertex, &Form::Value(Value::Vertex(holder)).at(place))?;
        if self.is_concrete(&value) {
            return Ok(value);
        }
        self.not_concrete(&value, message!["incomplete value ", &value])
            .raise()
    }

    pub(super) fn are_same_constraint(
        &mut self,
        left: &Rc<Constraint>,
        right: &Rc<Constraint>,
    ) -> bool {
        match (&left.rule, &right.rule) {
            _ if Rc::ptr_eq(left, right) => true,
            (Rule::Bound(first, left), Rule::Bound(second, right)) => {
                first == second && self.are_same_value(left, right)
            }
            (
                Rule::Validator {
                    function: first,
                    arguments: left,
                    ..
                },
                Rule::Validator {
                    function: second,
                    arguments: right,
                    ..
                },
            ) => {
                first.name == second.name
                    && left
                        .iter()
                        .zip(right)
                        .all(|(left, right)| self.are_same_value(left, right))
            }
            _ => false,
        }
    }

    fn are_same_value(&mut self, left: &Value, right: &Value) -> bool {
        match (left, right) {
            (Value::Vertex(left), Value::Vertex(right)) => self.are_same(*left, *right),
            (Value::Type(left), Value::Type(right)) => left == right,
            (Value::Constraint(left), Value::Constraint(right)) => {
                self.are_same_constraint(left, right)
            }
            _ => left.kind() == right.kind() && left.equals(right),
        }
    }

    /// Whether two vertices allow exactly the same values, as far as their structure shows.
    pub fn are_same(&mut self, left: VertexId, right: VertexId) -> bool {
        self.compare(left, right, &mut Comparison::default())
    }

    /// Whether two vertices would also be the same after both got the same further conjuncts.
    pub(super) fn stay_same(&mut self, left: VertexId, right: VertexId) -> bool {
        self.compare(
            left,
            right,
            &mut Comparison {
                is_partial: true,
                ..Comparison::default()
            },
        )
    }

    fn compare(&mut self, left: VertexId, right: VertexId, comparison: &mut Comparison) -> bool {
        let reads = self.reads;
        let (left, right) = limits::with_stack(|| (self.expand(left), self.expand(right)));
        comparison.pairs.push((left, right));
        let same = limits::with_stack(|| self.compare_vertices(left, right, comparison));
        comparison.pairs.pop();
        self.reads = reads;
        same
    }

    fn compare_vertices(
        &mut self,
        left: VertexId,
        right: VertexId,
        comparison: &mut Comparison,
    ) -> bool {
        let (first, second) = (&self.vertices[left], &self.vertices[right]);
        if left == right {
            return true;
        }
        if first.is_working() || second.is_working() {
            return false;
        }
        match (&first.failure, &second.failure) {
            (None, None) => {}
            (Some(one), Some(other)) if one.is_fatal() && other.is_fatal() => return true,
            (Some(one), Some(other))
                if one.severity == other.severity
                    && self.have_same_text(
                        first.suspended().iter(),
                        second.suspended().iter(),
                        comparison,
                    ) => {}
            _ => return false,
        }
        let same_shape = first.kind == second.kind
            && first.is_open_list() == second.is_open_list()
            && first.elements().len() == second.elements().len()
            && first.alternatives().len() == second.alternatives().len()
            && match (&first.scalar, &second.scalar) {
                (Some(one), Some(other)) => one.equals(other),
                (one, other) => {
                    one.is_none()
                        && other.is_none()
                        && first.constraints().len() == second.constraints().len()
                }
            };
        if !same_shape || (comparison.is_partial && !self.have_same_rules(left, right, comparison))
        {
            return false;
        }
        if first.scalar.is_none() {
            let (constraints, others) =
                (first.constraints().to_vec(), second.constraints().to_vec());
            let (alternatives, rivals) = (
                first.alternatives().to_vec(),
                second.alternatives().to_vec(),
            );
            let same = constraints.iter().all(|one| {
                others
                    .iter()
                    .any(|other| self.are_same_constraint(one, other))
            }) && alternatives.iter().all(|one| {
                rivals
                    .iter()
                    .any(|other| one.1 == other.1 && self.compare(one.0, other.0, comparison))
            });
            if !same {
                return false;
            }
        }
        self.spend(1, Place::NONE).is_ok() && self.have_same_children(left, right, comparison)
    }

    /// Whether two vertices have the same patterns and list tails.
    fn have_same_rules(&self, left: VertexId, right: VertexId, comparison: &Comparison) -> bool {
        let rules = |vertex: VertexId| {
            let vertex = &self.vertices[vertex];
            let patterns = vertex.patterns().iter().map(|pattern| &pattern.conjunct);
            patterns.chain(vertex.tails().iter().map(|(_, tail)| tail))
        };
        self.have_same_text(rules(left), rules(right), comparison)
    }

    /// Whether two sets of conjuncts are the same expressions, with names that mean the same.
    fn have_same_text<'a>(
        &self,
        left: impl Iterator<Item = &'a Conjunct> + Clone,
        right: impl Iterator<Item = &'a Conjunct> + Clone,
        comparison: &Comparison,
    ) -> bool {
        let is_same = |one: &Conjunct, other: &Conjunct| {
            let mut steps = SCOPE_STEPS;
            self.is_same_conjunct(one, other, comparison, &mut steps)
        };
        left.clone()
            .all(|one| right.clone().any(|other| is_same(one, other)))
            && right
                .into_iter()
                .all(|other| left.clone().any(|one| is_same(one, other)))
    }

    fn is_same_conjunct(
        &self,
        left: &Conjunct,
        right: &Conjunct,
        comparison: &Comparison,
        steps: &mut usize,
    ) -> bool {
        if left.code.place != right.code.place {
            return false;
        }
        let mut head = &left.code;
        while let Form::Select { base, .. } = &head.form {
            head = base;
        }
        let (mut one, mut other) = (left.context.environment, right.context.environment);
        let mut is_same_scope = |one: EnvironmentId, other: EnvironmentId| {
            let (one, other) = (&self.environments[one], &self.environments[other]);
            one.key == other.key && self.correspond(one.vertex, other.vertex, comparison, steps)
        };
        match head.form {
            Form::Package(_) => true,
            Form::Field { up, .. } | Form::Variable { up } => {
                is_same_scope(self.outer(one, up), self.outer(other, up))
            }
            _ if head.is_constant() => true,
            _ => {
                while one != other && is_same_scope(one, other) {
                    (one, other) = (self.outer(one, 1), self.outer(other, 1));
                }
                one == other
            }
        }
    }

    /// Whether two vertices are one, or have the same part in the two values being compared.
    fn correspond(
        &self,
        left: VertexId,
        right: VertexId,
        comparison: &Comparison,
        steps: &mut usize,
    ) -> bool {
        if self.canonical(left) == self.canonical(right)
            || comparison.pairs.contains(&(left, right))
        {
            return true;
        }
        let (first, second) = (&self.vertices[left], &self.vertices[right]);
        if first.label != second.label || *steps == 0 {
            return false;
        }
        *steps -= 1;
        limits::with_stack(|| match (&first.conjuncts[..], &second.conjuncts[..]) {
            _ if first.label != Label::NONE => {
                self.correspond(first.parent, second.parent, comparison, steps)
            }
            ([one], [other]) => {
                Rc::ptr_eq(&one.code, &other.code)
                    && self.is_same_conjunct(one, other, comparison, steps)
            }
            _ => false,
        })
    }

    fn have_same_children(
        &mut self,
        left: VertexId,
        right: VertexId,
        comparison: &mut Comparison,
    ) -> bool {
        let present = |engine: &Self, vertex: VertexId| {
            let mut children = engine.vertices[vertex].children();
            children.retain(|&child| engine.vertices[child].presence.is_some());
            children
        };
        let (first, second) = (&self.vertices[left], &self.vertices[right]);
        let children = present(self, left);
        if children.len() != present(self, right).len() || first.is_closed() != second.is_closed() {
            return false;
        }
        children.into_iter().all(|child| {
            let field = &self.vertices[child];
            let other = self.vertices[right].field(field.label);
            let Some(other) =
                other.filter(|&other| self.vertices[other].presence == field.presence)
            else {
                return false;
            };
            // An optional field may be recursive, so its text is compared before its value.
            let by_text = field.presence == Some(Presence::Optional) || field.label.is_definition();
            (by_text
                && self.have_same_text(
                    field.conjuncts.iter(),
                    self.vertices[other].conjuncts.iter(),
                    comparison,
                ))
                || self.compare(child, other, comparison)
        })
    }
}
