//! All the data of a value, with the results of nodes filled in.

use std::rc::Rc;

use super::report::ERROR_LIMIT;
use crate::eval::{Demand, Engine, Failure, VertexId};
use crate::labels::Label;
use crate::source::Place;
use crate::stdlib::tree::Tree;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};
use crate::{Errors, limits};

impl Engine {
    pub(super) fn export(&mut self, vertex: VertexId) -> Result<Tree, Errors> {
        let mut failures = self.failures(vertex, Demand::NoConflict, ERROR_LIMIT);
        if failures.is_empty() {
            let tree = self.export_data(vertex, &mut failures);
            if failures.is_empty() {
                return Ok(tree);
            }
        }
        Err(self.report(&failures))
    }

    /// The fields of a struct in order, and for a node with its result in place of its own values.
    pub(super) fn shown_fields(&mut self, holder: VertexId) -> Vec<(Label, Presence, VertexId)> {
        let own = self.ordered_fields(holder).into_iter();
        let mut fields: Vec<_> = own
            .filter_map(|field| {
                Some((
                    self.vertices[field].label,
                    self.vertices[field].presence?,
                    field,
                ))
            })
            .collect();
        let node = self.is_node(holder).then(|| self.node_id(holder));
        for (name, _) in node
            .and_then(|node| self.nodes.result(node))
            .iter()
            .flat_map(|result| result.iter())
        {
            let label = self.labels().regular(name);
            let given = (label, Presence::Regular, self.node_view(holder, label));
            match fields.iter_mut().find(|(known, ..)| *known == label) {
                Some(field) => *field = given,
                None => fields.push(given),
            }
        }
        fields
    }

    fn export_data(&mut self, vertex: VertexId, failures: &mut Vec<Rc<Failure>>) -> Tree {
        let holder = self.default_of(vertex);
        self.reads = Default::default();
        let place = self.vertices[vertex]
            .conjuncts
            .first()
            .map_or(Place::NONE, |conjunct| conjunct.code.place);
        let failure = self
            .spend_on_copy(holder, place)
            .err()
            .or_else(|| self.own_failure(holder));
        let target = &self.vertices[holder];
        match (failure, &target.scalar) {
            _ if failures.len() >= ERROR_LIMIT => {}
            (Some(failure), _) if failure.is_unknown() => {
                failures.push(Rc::new(
                    self.unknown()
                        .located(vertex)
                        .placed(self.places(vertex).into_iter().take(1)),
                ));
            }
            (Some(failure), _) => failures.push(failure),
            (None, Some(scalar)) => return Tree::Scalar(scalar.clone()),
            (None, None) if !target.is_concrete() => {
                failures.push(Rc::new(self.incomplete_value(vertex, holder)));
            }
            (None, None) => return limits::with_stack(|| self.export_children(holder, failures)),
        }
        Tree::Scalar(Value::Null)
    }

    fn export_children(&mut self, holder: VertexId, failures: &mut Vec<Rc<Failure>>) -> Tree {
        if self.vertices[holder].kind == Kind::LIST {
            let elements = self.vertices[holder].elements().to_vec();
            return Tree::List(
                elements
                    .into_iter()
                    .map(|element| self.export_data(element, failures))
                    .collect(),
            );
        }
        let mut fields = Vec::new();
        for (label, presence, field) in self.shown_fields(holder) {
            match presence {
                Presence::Regular if !label.is_regular() => {}
                Presence::Regular => {
                    fields.push((self.labels().name(label), self.export_data(field, failures)))
                }
                Presence::Required => failures.push(Rc::new(self.missing_required(field))),
                Presence::Optional => {}
            }
        }
        Tree::Struct(fields)
    }
}
