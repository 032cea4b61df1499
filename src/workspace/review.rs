//! Checking a saved plan for someone who wants to read it.

use super::open::Session;
use super::provenance::inputs_of;
use super::{PlanSource, Result, Workspace, WorkspaceError};
use crate::apply::{Portion, Prepared};
use crate::plan::{Marks, Plan, Staleness};

impl Workspace {
    /// Why `plan` can no longer be applied. Brings `applied` up to date from the state.
    pub async fn staleness(&self, plan: &Plan, applied: &mut Marks) -> Result<Vec<Staleness>> {
        let Session { runtime, state } = self.open(&inputs_of(plan), None).await?;
        let reasons = Staleness::of_root(&runtime, plan)?;
        if !reasons.is_empty() {
            return Ok(reasons);
        }
        let prepared = Prepared::new(&runtime, &state, plan, applied).await?;
        applied.clone_from(prepared.applied());
        let selection = prepared.select(&Portion::All);
        let selection = selection.map_err(|e| WorkspaceError::from_apply(e, PlanSource::File))?;
        Ok(prepared.staleness(&selection).await?)
    }
}
