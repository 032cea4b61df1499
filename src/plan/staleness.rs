//! Why a plan can no longer be applied.

use pravo_providers::Source;

use super::Plan;
use crate::graph::Addr;
use crate::runtime::{RunError, Runtime};
use crate::state::Conflict;

#[derive(Clone, Debug)]
pub enum Staleness {
    /// A file of the root differs from what it was when the plan was made.
    ConfigurationChanged,
    ProviderVersionChanged {
        provider: Source,
        planned: String,
        now: String,
    },
    /// Somebody else has written an output that the plan writes.
    OutputChanged { name: Addr, planned: u64, now: u64 },
    /// The state is not as the plan saw it.
    State(Conflict),
}

impl Staleness {
    pub fn of_state(conflicts: impl IntoIterator<Item = Conflict>) -> Vec<Self> {
        conflicts.into_iter().map(Self::State).collect()
    }

    /// How the root differs from the one that `plan` was made from. This needs no state.
    pub fn of_root(runtime: &Runtime, plan: &Plan) -> Result<Vec<Self>, RunError> {
        if runtime.spec.fingerprint() != plan.fingerprint {
            return Ok(vec![Self::ConfigurationChanged]);
        }
        let mut reasons = Vec::new();
        for (source, planned) in &plan.providers {
            let provider: Source = source
                .parse()
                .map_err(|e| RunError::Host(format!("{source}: {e}").into()))?;
            let now = runtime.host.provider_version(&provider)?;
            if now != *planned {
                reasons.push(Self::ProviderVersionChanged {
                    provider,
                    planned: planned.clone(),
                    now,
                });
            }
        }
        Ok(reasons)
    }
}
