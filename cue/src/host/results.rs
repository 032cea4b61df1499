//! Checks what the host has for a node against the node's own constraints.

use super::report::ERROR_LIMIT;
use crate::eval::{Context, Demand, Engine, Vertex, VertexId};
use crate::{Data, Errors, NodeId};

impl Engine {
    pub(super) fn check_result(
        &mut self,
        node: NodeId,
        fields: &[(String, Data)],
    ) -> Result<(), Errors> {
        let node = self.locate(node)?;
        let mut failures = Vec::new();
        for (name, data) in fields {
            let label = self.labels().regular(name);
            let Some(own) = self.vertices[node].field(label) else {
                continue;
            };
            let place = self.places(node).first().copied().unwrap_or_default();
            let data = self.data_code(data, place);
            let data = data.map_err(|failure| self.report(&[failure]))?;
            // The node does not list this twin of its field, so nothing else can see the data.
            let mut twin = Vertex::new(node, label, self.vertices[own].depth);
            twin.conjuncts.clone_from(&self.vertices[own].conjuncts);
            twin.conjuncts.push(Context::default().with(&data));
            let twin = VertexId::push(&mut self.vertices, twin);
            failures.extend(self.failures(twin, Demand::Concrete, ERROR_LIMIT));
        }
        // A constraint that waits for another node is checked when the host comes back with that.
        failures.retain(|failure| !failure.is_unknown());
        if failures.is_empty() {
            Ok(())
        } else {
            Err(self.report_to_host(&failures))
        }
    }
}
