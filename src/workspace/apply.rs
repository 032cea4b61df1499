//! Applying a plan: one that is made here and now, or one from a file.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::gates::{approved_hash, check_fresh, check_recovered};
use super::git::Checkout;
use super::identity::take_over_state;
use super::open::Session;
use super::plan::PlanningSession;
use super::provenance::{inputs_of, origin_of};
use super::tfstate::{Purpose, ensure_applicable};
use super::{Notice, PlanRequest, PlanSource, Result, Workspace, WorkspaceError};
use crate::apply::{Applier, ApplyError, LockTimeout, Portion, Prepared, Report};
use crate::frontend::Inputs;
use crate::plan::{Marks, Plan, PlanFileError, Planned, Saved, Staleness};
use crate::runtime::{RunError, Runtime, Stage};
use crate::state::{LockMode, PlanOrigin, State};

/// How a command wants a plan applied.
pub struct ApplyRequest {
    pub approval: Approval,
    pub lock_mode: LockMode,
    /// How long to wait, in all, for locks that others hold.
    pub lock_timeout: Duration,
}

pub enum Approval {
    /// The reviewer is asked, unless the plan comes from a file or has no effects.
    Ask,
    /// Whatever the plan is, it is approved.
    Given,
    /// Only a plan with this hash is approved.
    ForHash(String),
}

/// Which saved plan to apply, and how much of it.
pub struct SavedApplyRequest {
    pub file: String,
    /// The variables that the plan does not hold.
    pub inputs: Inputs,
    pub portion: Portion,
    pub parallelism: Option<NonZeroUsize>,
    pub policies: Vec<String>,
    /// Edits to the root are no obstacle, unless they touch what the plan does.
    pub rebase: bool,
}

/// Whoever looks at a plan before it is applied.
pub trait Reviewer {
    fn show(&self, plan: &Plan);

    fn can_be_asked(&self) -> bool;

    /// Whether to go ahead. A signal cancels the question, and then calls `interrupted`.
    async fn approves(&self, plan: &Plan) -> bool;

    fn interrupted(&self);

    /// The apply has succeeded. This comes before the providers are shut down, which may be slow.
    fn applied(&self, plan: &Plan, report: &Report);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Applied,
    /// The reviewer said no.
    Declined,
}

impl Workspace {
    /// Plans, has the plan approved, and applies it. `planning` is asked anew for each plan, since
    /// some inputs, such as the time, move on during a wait.
    pub async fn plan_and_apply(
        &self,
        planning: impl Fn() -> PlanRequest,
        request: &ApplyRequest,
        reviewer: &impl Reviewer,
    ) -> Result<Decision> {
        let lock_timeout = LockTimeout::new(request.lock_timeout);
        loop {
            let mut open = self.open_for_planning(&planning(), Purpose::Change).await?;
            open.options.applies_next = true;
            open.session.state = self.with_lock_mode(open.session.state, request.lock_mode);
            let outcome = self.try_once(&open, request, &lock_timeout, reviewer).await;
            let writing_back = open.session.state.finish_writing_back();
            self.interrupts.unless(Stage::Drain, writing_back).await;
            let applied_nothing = open.session.runtime.transaction().is_none();
            open.session.runtime.shut_down().await;
            // Whoever was waited for has most likely changed the very nodes that were planned.
            let is_stale = outcome.as_ref().is_err_and(WorkspaceError::is_stale);
            if !(lock_timeout.has_waited() && is_stale && applied_nothing) {
                // As after a plan, freeing it would only delay the exit.
                std::mem::forget(open);
                return outcome;
            }
            self.operator.notice(Notice::PlanningAgain);
        }
    }

    async fn try_once(
        &self,
        open: &PlanningSession,
        request: &ApplyRequest,
        lock_timeout: &LockTimeout,
        reviewer: &impl Reviewer,
    ) -> Result<Decision> {
        let (Session { runtime, state }, unmarked) = (&open.session, Marks::default());
        let Planned {
            mut plan, contents, ..
        } = self.plan_in(open).await?;
        plan.pins_outside_inputs = matches!(request.approval, Approval::ForHash(_));
        reviewer.show(&plan);
        let must_ask = matches!(request.approval, Approval::Ask);
        if must_ask && !reviewer.can_be_asked() {
            return Err(WorkspaceError::CannotAsk);
        }
        check_recovered(state, &contents.view, plan.changes.values()).await?;
        self.judge(&open.policies, &plan, &unmarked)?;
        let origin = origin_of(&plan, approved_hash(&plan, &request.approval)?);

        let prepared = if must_ask && plan.has_effects() {
            let answer = self
                .interrupts
                .unless(Stage::Drain, reviewer.approves(&plan));
            let Some(approved) = answer.await else {
                reviewer.interrupted();
                return Err(RunError::Interrupted.into());
            };
            if !approved {
                return Ok(Decision::Declined);
            }
            // A person may have taken any time to answer, so the state is read again.
            Prepared::new(runtime, state, &plan, &unmarked).await?
        } else {
            if plan.has_effects() {
                self.operator.notice(Notice::ApprovedInAdvance);
            }
            Prepared::against(contents, runtime, state, &plan, &unmarked)
        };
        take_over_state(runtime, state, prepared.view()).await?;
        let applier = Applier {
            invocation: &self.invocation_to_apply(origin, plan.provenance.git_revision.clone()),
            file: None,
            lock_timeout,
        };
        let report = applier.apply(prepared, &Portion::All).await;
        let report = report.map_err(|e| WorkspaceError::from_apply(e, PlanSource::ThisCommand))?;
        reviewer.applied(&plan, &report);
        Ok(Decision::Applied)
    }

    /// `applied` hears of a success before the providers are shut down, which may be slow.
    pub async fn apply_saved(
        &self,
        saved: &SavedApplyRequest,
        request: &ApplyRequest,
        applied: impl FnOnce(&Plan, &Report),
    ) -> Result<()> {
        let (
            file,
            Saved {
                plan,
                marks,
                is_encrypted,
            },
        ) = self.saved_plan(&saved.file, &saved.inputs).await?;
        ensure_applicable(&plan)?;
        let origin = origin_of(&plan, approved_hash(&plan, &request.approval)?);
        let policies = self.read_policies(&saved.policies)?;
        let Session { runtime, state } = self
            .open(
                &inputs_of(&plan, &saved.inputs),
                saved.parallelism,
                Purpose::Change,
            )
            .await?;
        if state.keyring().is_on() && !is_encrypted {
            return Err(PlanFileError::NotEncrypted(saved.file.clone()).into());
        }
        let state = self.with_lock_mode(state, request.lock_mode);
        let failed = |error: ApplyError| WorkspaceError::from_apply(error, PlanSource::File);
        let applying = async {
            let rebased = saved.rebase && !plan.has_files_of(&runtime);
            check_fresh(match rebased {
                true => Vec::from_iter(self.move_of_state(&state, &plan)),
                false => self.staleness_of_root(&runtime, &state, &plan)?,
            })?;
            let prepared = Prepared::new(&runtime, &state, &plan, &marks).await?;
            self.notice_if_absent(&state);
            let selection = prepared.select(&saved.portion).map_err(failed)?;
            if rebased {
                let obstacles = prepared.obstacles_to_rebase(&saved.portion).await;
                check_fresh(obstacles.map_err(failed)?)?;
            }
            check_fresh(prepared.staleness(&selection).await?)?;
            // Only a second creation orphans an object, so nothing else stops a reviewed plan. A
            // plan saved without this field was promised to apply, and does.
            let changes = plan.changes.values();
            let in_doubt = changes.filter(|change| change.creation_in_doubt);
            check_recovered(&state, prepared.view(), in_doubt).await?;
            self.judge(&policies, &plan, prepared.applied())?;
            take_over_state(&runtime, &state, prepared.view()).await?;
            let part = match saved.portion {
                Portion::Part { index, count } => Some((index + 1, count.get())),
                Portion::All | Portion::Only(_) => None,
            };
            let origin = PlanOrigin {
                rebased,
                part,
                ..origin
            };
            let applier = Applier {
                invocation: &self.invocation_to_apply(origin, Checkout(self.root()).revision()),
                file: Some(&file),
                lock_timeout: &LockTimeout::new(request.lock_timeout),
            };
            applier
                .apply(prepared, &saved.portion)
                .await
                .map_err(failed)
        };
        let outcome = applying.await.map(|report| applied(&plan, &report));
        runtime.shut_down().await;
        outcome
    }

    /// What can be told against a saved plan without reading the state.
    pub(super) fn staleness_of_root(
        &self,
        runtime: &Runtime,
        state: &State,
        plan: &Plan,
    ) -> Result<Vec<Staleness>> {
        let mut reasons = Staleness::of_root(runtime, plan)?;
        // The files of a CUE root fix where its state is, but `--backend-config` can move that of
        // another.
        if plan.provenance.inputs.is_some() {
            reasons.extend(self.move_of_state(state, plan));
        }
        Ok(reasons)
    }

    /// The lineage would not show this. It does not tell a copy from its original, and a first plan
    /// has none.
    fn move_of_state(&self, state: &State, plan: &Plan) -> Option<Staleness> {
        let (planned, now) = (plan.provenance.state.clone()?, self.location_of(state));
        (planned != now).then_some(Staleness::StateMoved { planned, now })
    }
}

impl WorkspaceError {
    /// Whether a new plan might succeed where this one was refused.
    fn is_stale(&self) -> bool {
        matches!(self, Self::Stale { .. } | Self::NotApproved { .. })
    }
}
