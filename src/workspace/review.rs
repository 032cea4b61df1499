//! Checking a saved plan, and describing it or the state, for someone who wants to read them.

use serde_json::Value as Json;

use super::gates::check_fresh;
use super::open::Session;
use super::provenance::inputs_of;
use super::tfstate::Purpose;
use super::{PlanSource, Result, Workspace, WorkspaceError};
use crate::apply::{Portion, Prepared};
use crate::frontend::Inputs;
use crate::frontend::hcl::sorted_set;
use crate::plan::{Marks, Plan, Staleness, tofu};

impl Workspace {
    /// Why `plan` can no longer be applied. Brings `applied` up to date from the state.
    pub async fn staleness(
        &self,
        plan: &Plan,
        given: &Inputs,
        applied: &mut Marks,
    ) -> Result<Vec<Staleness>> {
        let Session { runtime, state } = self
            .open(&inputs_of(plan, given), None, Purpose::Read)
            .await?;
        let reasons = self.staleness_of_root(&runtime, &state, plan)?;
        if !reasons.is_empty() {
            return Ok(reasons);
        }
        let prepared = Prepared::new(&runtime, &state, plan, applied).await?;
        applied.clone_from(prepared.applied());
        let selection = prepared.select(&Portion::All);
        let selection = selection.map_err(|e| WorkspaceError::from_apply(e, PlanSource::File))?;
        Ok(prepared.staleness(&selection).await?)
    }

    /// `plan` as OpenTofu would describe it. The document speaks of the whole root and the whole
    /// state, so those have to be the ones that the plan was made from.
    pub async fn tofu_plan(&self, plan: &Plan, given: &Inputs) -> Result<Json> {
        let Session { mut runtime, state } = self
            .open(&inputs_of(plan, given), None, Purpose::Read)
            .await?;
        runtime.mute();
        let mut reasons = self.staleness_of_root(&runtime, &state, plan)?;
        for reason in &mut reasons {
            if let Staleness::ConfigurationChanged { may_rebase, .. } = reason {
                *may_rebase = false;
            }
        }
        check_fresh(reasons)?;
        let contents = state.contents().await?;
        let claim = plan.claim(&Default::default());
        let conflict = claim.lineage_conflict(contents.meta.as_ref(), &state.location());
        check_fresh(Staleness::of_state(conflict))?;
        let document = tofu::plan_document(&runtime, &contents, plan, sorted_set).await;
        runtime.shut_down().await;
        Ok(document?)
    }

    /// The state as OpenTofu would describe it.
    pub async fn tofu_state(&self, inputs: &Inputs) -> Result<Json> {
        let Session { runtime, state } = self.open(inputs, None, Purpose::Read).await?;
        let contents = state.contents().await?;
        self.notice_if_absent(&state);
        Ok(tofu::state_document(&runtime, &contents, sorted_set).await)
    }
}
