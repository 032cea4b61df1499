//! Making a plan, and keeping it for later.

use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use super::gates::{check_tags_storable, recoverable};
use super::git::Checkout;
use super::open::Session;
use super::tfstate::Purpose;
use super::{Notice, OtherRootsState, Result, Workspace, WorkspaceError};
use crate::encryption::DataKey;
use crate::frontend::{Inputs, Program};
use crate::plan::{
    self, DriftReport, DriftScope, Explanations, Marks, Options, Plan, PlanFile, Planned,
};
use crate::policy::Policy;
use crate::state::{State, StateError, View};

/// What a command wants planned.
#[derive(Clone)]
pub struct PlanRequest {
    pub inputs: Inputs,
    pub parallelism: Option<NonZeroUsize>,
    /// The files of the policies that the plan must satisfy.
    pub policies: Vec<String>,
    pub other_roots_state: OtherRootsState,
    /// The workspace fills in `provenance` and `reads_company`.
    pub options: Options,
}

/// A root that is open, and ready to be planned as a request says.
pub(super) struct PlanningSession {
    pub session: Session,
    pub policies: Vec<Policy>,
    pub options: Options,
    program: Program,
    other_roots_state: OtherRootsState,
}

/// A plan that can be shown. Only after [`Proposal::judge`] can it be reserved or saved.
pub struct Proposal<'a> {
    pub plan: Plan,
    pub explanations: Explanations,
    workspace: &'a Workspace,
    state: State,
    policies: Vec<Policy>,
    /// Where it is to be saved, and under which key if the state is encrypted.
    file: Option<(PlanFile, Option<Arc<DataKey>>)>,
}

/// A proposal that satisfies its policies.
pub struct Accepted<'a>(&'a Proposal<'a>);

impl Workspace {
    /// `out` names the file that the plan is to be saved in. A wrong name fails before any work.
    pub async fn plan(
        &self,
        request: &PlanRequest,
        out: Option<&str>,
        reserves: bool,
    ) -> Result<Proposal<'_>> {
        let purpose = if reserves {
            Purpose::Change
        } else {
            Purpose::Read
        };
        let file = match out {
            Some(name) if is_source_file(name) => {
                return Err(WorkspaceError::PlanOverSource(name.to_owned()));
            }
            Some(name) => {
                self.ensure_outside_states(name, &request.inputs).await?;
                Some(self.plan_file(name, &request.inputs).await?)
            }
            None => None,
        };
        let mut open = self.open_for_planning(request, purpose).await?;
        open.options.saves = file.is_some();
        let planned = self.plan_in(&open).await;
        let (session, policies) = (open.session, open.policies);
        session.runtime.shut_down().await;
        let Planned {
            plan,
            explanations,
            contents,
            ..
        } = planned?;
        let state = session.state.clone();
        // The process is about to end, and freeing a large estate takes a tenth of a plan's time.
        let _ = ManuallyDrop::new((session, contents));
        let file = match file {
            Some(file) => {
                check_tags_storable(&plan)?;
                Some((file, state.key_for_plan().await?))
            }
            None => None,
        };
        Ok(Proposal {
            plan,
            explanations,
            workspace: self,
            state,
            policies,
            file,
        })
    }

    /// Reads the resources in `scope`, and marks those that differ from their records.
    pub async fn drift(
        &self,
        inputs: &Inputs,
        parallelism: Option<NonZeroUsize>,
        scope: DriftScope,
    ) -> Result<DriftReport> {
        let Session { runtime, state } = self.open(inputs, parallelism, Purpose::Read).await?;
        let report = plan::drift(&runtime, &state, scope).await;
        runtime.shut_down().await;
        let report = report?;
        self.ensure_present(&state)?;
        Ok(report)
    }

    pub(super) async fn open_for_planning(
        &self,
        request: &PlanRequest,
        purpose: Purpose,
    ) -> Result<PlanningSession> {
        let policies = self.read_policies(&request.policies)?;
        let program = self.files(&request.inputs).load()?;
        let session = self
            .open_program(&program, &request.inputs, request.parallelism, purpose)
            .await?;
        // The other variables would put this machine's directory and user in the plan for nothing.
        let used = match &program {
            Program::Cue(program) => program.used_inputs(&request.inputs),
            Program::Hcl(_) => Inputs::default(),
        };
        let options = Options {
            provenance: self.provenance(used, &session.state),
            reads_company: true,
            ..request.options.clone()
        };
        Ok(PlanningSession {
            session,
            policies,
            options,
            program,
            other_roots_state: request.other_roots_state,
        })
    }

    pub(super) async fn plan_in(&self, open: &PlanningSession) -> Result<Planned> {
        let session = &open.session;
        let planned = plan::plan(&session.runtime, &session.state, &open.options).await;
        self.notice_if_absent(&session.state);
        // Another root's records can also make a plan fail, and then this is the error to see.
        match &planned {
            Ok(made) => session.ensure_own_state(&made.contents.view, open.other_roots_state)?,
            Err(_) if session.state.other_root().is_some() => {
                if let Ok(view) = session.state.view().await {
                    session.ensure_own_state(&view, open.other_roots_state)?;
                }
            }
            Err(_) => {}
        }
        let mut planned = planned?;
        if let Program::Hcl(program) = &open.program {
            planned.plan.provenance.inputs = Some(program.saved_inputs(self.world()));
        }
        let (log, view) = (&planned.company_log, &planned.contents.view);
        planned.plan.note_company(log, view, &Checkout(self.root()));
        self.operator.notice(Notice::Planned);
        self.point_to_saved_results(&session.state, &planned.contents.view)
            .await;
        Ok(planned)
    }

    async fn point_to_saved_results(&self, state: &State, view: &View) {
        let results = recoverable(state, view).await.unwrap_or_else(|error| {
            tracing::info!("looking for saved results: {error}");
            Vec::new()
        });
        for result in &results {
            let (addr, verb) = (&result.addr, result.intent.action);
            self.operator.notice(Notice::SavedResult { addr, verb });
        }
    }
}

/// Whether a file of this name belongs to a root, in either language.
fn is_source_file(name: &str) -> bool {
    let endings = [
        ".cue",
        ".tf",
        ".tofu",
        ".tfvars",
        ".tfstate",
        ".lock.hcl",
        "pravo.toml",
    ];
    let name = name.strip_suffix(".json").unwrap_or(name);
    endings.iter().any(|ending| name.ends_with(ending))
}

impl Proposal<'_> {
    /// Fails at the first policy that the plan violates. `satisfied` hears of each one before it.
    pub fn judge(&self, mut satisfied: impl FnMut(&Policy)) -> Result<Accepted<'_>> {
        let wording = self.workspace.operator.wording();
        for policy in &self.policies {
            policy.judge(&self.plan, &Marks::default(), wording)?;
            satisfied(policy);
        }
        Ok(Accepted(self))
    }
}

impl Accepted<'_> {
    /// Keeps others from applying to the plan's nodes for `reservation`, and writes the plan's file
    /// if one was named. If either fails, neither is left behind.
    pub async fn keep(&self, reservation: Option<Duration>) -> Result<()> {
        let Proposal {
            plan, workspace, ..
        } = self.0;
        let claim = plan.claim(&plan.counted().map(|change| &change.addr).collect());
        let Some(length) = reservation.filter(|_| !claim.writes.is_empty()) else {
            return self.save().await;
        };
        let reservations = self.0.state.reservations();
        let reserving = reservations.reserve(&claim, &workspace.invocation, length);
        let until = match reserving.await {
            Err(StateError::Rejected(by)) => return Err(WorkspaceError::ReservationRejected(by)),
            reserved => reserved?,
        };
        if let Err(unsaved) = self.save().await {
            return Err(match self.release().await {
                Ok(()) => unsaved,
                Err(cause) => WorkspaceError::StillReserved(Box::new((unsaved, cause))),
            });
        }
        let nodes = claim.writes.len();
        workspace.operator.notice(Notice::Reserved { nodes, until });
        Ok(())
    }

    async fn save(&self) -> Result<()> {
        let Proposal {
            plan,
            workspace,
            file,
            ..
        } = self.0;
        if let Some((file, key)) = file {
            let wording = workspace.operator.wording();
            file.save(plan, wording, key.as_deref(), workspace.world())
                .await?;
        }
        Ok(())
    }

    /// Ends the reservations that were made for this plan.
    async fn release(&self) -> std::result::Result<(), StateError> {
        let reservations = self.0.state.reservations();
        let view = self.0.state.partial_view().await?;
        let mut own = reservations.in_force(&view).await?;
        own.retain(|(_, reservation)| reservation.plan == self.0.plan.id);
        let addrs: Vec<_> = own.iter().map(|(addr, _)| addr.clone()).collect();
        let txn = own.first().map(|(_, reservation)| &reservation.txn);
        reservations.cancel(&addrs, txn).await.map(drop)
    }
}
