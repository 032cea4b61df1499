//! What the nodes outside a partial plan have to say about the records that it removes.
//!
//! A whole plan knows every node's result before it takes a record for undeclared. A partial one
//! does not, so the nodes that it leaves out are given their records instead.

use std::collections::HashMap;

use super::planner::Planner;
use crate::graph::{Addr, Graph, ImportId, Kind};
use crate::runtime::{Problem, RunError};

impl Planner<'_> {
    /// Gives the nodes that were not visited the results that take no provider. Fails if one of them
    /// is to import an object that the plan would destroy.
    pub async fn consult_left_out(&self, graph: &Graph) -> Result<(), RunError> {
        let Some(limiter) = self.limiter(graph).filter(|_| !self.options.destroy) else {
            return Ok(());
        };
        let removals = limiter.scope().removals;
        if removals.is_empty() {
            return Ok(());
        }
        let object_of = |addr: &Addr| {
            let record = self.view.record(addr).filter(|record| !record.gone)?;
            Some((&*record.type_name, record.object.id()?))
        };
        let doomed = (removals.iter()).filter_map(|addr| Some((object_of(addr)?, addr)));
        let doomed: HashMap<_, _> = doomed.collect();

        for node in graph.nodes() {
            if self.visits.borrow().contains_key(&node.addr) {
                continue;
            }
            // What fails outside the plan must not stop it.
            let Ok(config) = self.runtime.spec.config(node) else {
                continue;
            };
            if let (Some(ImportId::Known(id)), None) = (&config.import, self.recorded(&node.addr))
                && let Some(owner) = doomed.get(&(node.type_name(), id.as_str()))
            {
                let (owner, importer) = ((*owner).clone(), node.addr.clone());
                let problem = Problem::ImportsDoomedObject {
                    owner,
                    importer,
                    language: self.runtime.spec.language(),
                };
                return Err(RunError::node(&node.addr, problem));
            }
            if node.kind.is_recorded() {
                self.supply_record(node, &config);
            } else if (matches!(node.kind, Kind::Env | Kind::Link)
                || (node.kind == Kind::Call && node.instance.is_none()))
                && let Err(error) = self.runtime.settle_transient(node, &config).await
            {
                tracing::info!("listing the nodes: {error}");
            }
        }
        Ok(())
    }
}
