//! One transaction of an apply: from the state as it is now to the marks in the plan's file.

use std::time::Duration;

use super::run::Run;
use super::survivors::Survivors;
use super::{ApplyError, Portion, Report, Tally, call, checks, outputs};
use crate::graph::{Addr, Occasion};
use crate::plan::{Marked, Marks, Plan, PlanFile, Remainder, Selection, Staleness};
use crate::runtime::{Event, RunError, Runtime, Stage};
use crate::state::{
    Contents, Ended, Invocation, Meta, Outputs, Phase, State, StateError, Transaction, View,
};
use crate::stopwatch::{self, log_phase};

/// How long the state gets to take the last writes once the providers are abandoned.
const LAST_WRITES: Duration = Duration::from_secs(20);

/// A plan, and the state as it is now.
pub struct Prepared<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) state: &'a State,
    pub(super) remainder: Remainder<'a>,
    meta: Option<Meta>,
    view: View,
    outputs: Outputs,
}

impl<'a> Prepared<'a> {
    pub async fn new(
        runtime: &'a Runtime,
        state: &'a State,
        plan: &'a Plan,
        marks: &Marks,
    ) -> Result<Self, RunError> {
        let read = runtime.interrupts.unless(Stage::Drain, state.contents());
        let contents = read.await.ok_or(RunError::Interrupted)??;
        Ok(Self::against(contents, runtime, state, plan, marks))
    }

    /// `contents` may be old: the locks check everything again.
    pub fn against(
        contents: Contents,
        runtime: &'a Runtime,
        state: &'a State,
        plan: &'a Plan,
        marks: &Marks,
    ) -> Self {
        let Contents {
            meta,
            view,
            outputs,
            ..
        } = contents;
        Self {
            remainder: Remainder::new(plan, marks, &view, &outputs),
            runtime,
            state,
            meta,
            view,
            outputs,
        }
    }

    pub fn applied(&self) -> &Marks {
        &self.remainder.applied
    }

    /// The work that `portion` asks for. A part chooses its changes stage by stage, so for one this
    /// is empty.
    pub fn select(&self, portion: &Portion) -> Result<Selection, ApplyError> {
        Ok(match portion {
            Portion::All => self.remainder.selection(|_| true),
            Portion::Only(named) => self.remainder.only(named)?,
            Portion::Part { .. } => self.remainder.selection(|_| false),
        })
    }

    /// The same plan, against the state as it is by now.
    pub(super) async fn again(&self) -> Result<Self, RunError> {
        Self::new(
            self.runtime,
            self.state,
            self.remainder.plan,
            self.applied(),
        )
        .await
    }

    /// Why the state no longer allows `selection`.
    pub async fn staleness(&self, selection: &Selection) -> Result<Vec<Staleness>, RunError> {
        let (meta, location) = (self.meta.as_ref(), self.state.location());
        if let Some(conflict) = selection.claim.lineage_conflict(meta, &location) {
            return Ok(Staleness::of_state([conflict]));
        }
        let (view, recorded) = (&self.view, &self.outputs);
        let reasons = self.remainder.staleness(selection, view, recorded);
        if !reasons.is_empty() {
            return Ok(reasons);
        }
        outputs::redefined(
            self.runtime,
            self.remainder.plan,
            &selection.outputs,
            view,
            recorded,
        )
        .await
    }

    /// Why the root, whose files are not the plan's, does not allow `portion`. A part answers for
    /// all that is left, so that every runner comes to the same verdict.
    pub async fn obstacles_to_rebase(
        &self,
        portion: &Portion,
    ) -> Result<Vec<Staleness>, ApplyError> {
        let (plan, mut left) = (self.remainder.plan, self.select(&Portion::All)?);
        if let Portion::Only(_) = portion {
            // The bookkeeping falls to it if others finish the rest while it waits.
            let chosen = self.select(portion)?.changes;
            (left.changes).retain(|a| chosen.contains(a) || plan.changes[a].is_bookkeeping());
        }
        let obstacles = plan.obstacles_to_rebase(self.runtime, &self.view, &left);
        Ok(Box::pin(obstacles).await?)
    }

    /// The state that the plan is measured against.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// Takes the locks, calls `locked`, makes the changes, and marks them in `file`.
    pub(super) async fn apply(
        &self,
        selection: &Selection,
        invocation: &Invocation,
        file: Option<&PlanFile>,
        locked: impl FnOnce(),
    ) -> Result<Report, ApplyError> {
        let reasons = self.staleness(selection).await?;
        if !reasons.is_empty() {
            return Err(ApplyError::Stale(reasons));
        }
        if selection.is_empty() {
            self.state.keep_snapshot_current().await;
            return Ok(Report {
                txn: None,
                tally: Tally::default(),
                remaining: self.mark(file, self.applied().clone()).await,
                outputs: self.outputs.clone(),
            });
        }
        let occasion = Occasion {
            planned_at: self.remainder.plan.created,
            is_applying: true,
        };
        self.runtime.spec.enter(occasion).map_err(RunError::from)?;
        let open_calls = call::OpenCalls::default();
        let applying = async {
            let started = stopwatch::now();
            let (txn, view) = self.begin(selection, invocation).await?;
            log_phase("lock", started);
            self.runtime.enter_transaction(txn.id());
            self.runtime.emit(Event::Locked);
            locked();
            Box::pin(self.run(txn, view, selection, file, &open_calls)).await
        };
        let timed_out = async {
            self.runtime.interrupts.reached(Stage::Abandon).await;
            tokio::time::sleep(LAST_WRITES).await;
        };
        tokio::select! {
            biased;
            result = applying => result,
            () = timed_out => Err(ApplyError::StateSilent {
                waited: LAST_WRITES,
                location: self.state.location(),
                calls: open_calls.in_doubt(),
            }),
        }
    }

    async fn begin(
        &self,
        selection: &Selection,
        invocation: &Invocation,
    ) -> Result<(Transaction, View), ApplyError> {
        self.state
            .make_ready(self.meta.as_ref())
            .await
            .map_err(RunError::from)?;
        let begun = self.state.begin(&selection.claim, invocation).await;
        begun.map_err(|error| match error {
            StateError::Stale(conflicts) => ApplyError::Stale(Staleness::of_state(conflicts)),
            StateError::Rejected(rejection) => ApplyError::Rejected(rejection),
            error => RunError::from(error).into(),
        })
    }

    async fn run(
        &self,
        txn: Transaction,
        view: View,
        selection: &Selection,
        file: Option<&PlanFile>,
        open_calls: &call::OpenCalls,
    ) -> Result<Report, ApplyError> {
        let (runtime, plan) = (self.runtime, self.remainder.plan);
        // Another part may have finished some of the selection before the locks were taken.
        let mut applied = Remainder::new(plan, self.applied(), &view, &self.outputs).applied;
        let pending = selection
            .changes
            .iter()
            .filter(|addr| !applied.changes.contains_key(*addr));
        let changes: Vec<_> = pending.map(|addr| &plan.changes[addr]).collect();
        let started = stopwatch::now();
        let survivors = Survivors::new(plan, &applied, &view);
        let marked = survivors.mark(runtime, &txn, &view, &changes).await;
        let run = Run::new(
            runtime, &txn, &view, changes, &applied, open_calls, &survivors,
        );
        let mut ending = run.run(marked.err()).await;
        log_phase("apply", started);
        let started = stopwatch::now();
        let finished = ending.finished.iter();
        applied
            .changes
            .extend(finished.map(|addr| (addr.clone(), txn.id().clone())));

        let mut outputs = self.outputs.clone();
        if !selection.outputs.is_empty() && !ending.lost_lock() {
            let state = txn.state();
            let recording = outputs::record(runtime, &state, plan, &selection.outputs, &applied);
            match runtime.interrupts.unless(Stage::Abandon, recording).await {
                Some(Ok(recorded)) => outputs = recorded,
                Some(Err(error)) => ending.errors.push(error),
                None => ending.interrupted = true,
            }
        }
        if ending.errors.is_empty() {
            let state = txn.state();
            let deciding = Box::pin(checks::decide(runtime, &state, plan, &applied));
            let decided = runtime.interrupts.unless(Stage::Drain, deciding).await;
            ending.errors.extend(decided.and_then(Result::err));
        }
        let stamped = plan
            .outputs
            .keys()
            .filter(|name| outputs.is_stamped(name, &plan.id));
        applied.outputs.extend(stamped.cloned());
        let remaining = self.mark(file, applied.clone()).await;

        let id = txn.id().clone();
        let phase = match (ending.interrupted, ending.errors.is_empty()) {
            (true, _) => Phase::Interrupted,
            (false, true) => Phase::Applied,
            (false, false) => Phase::Failed,
        };
        txn.note_failures(&ending.failed);
        match txn.conclude(phase, &ending.tally.to_string()).await {
            Ok(ended) => {
                let tidying = self.tidy_up(&ended, view, &survivors, &applied, &ending.finished);
                tokio::join!(ended.release_lease(), Box::pin(tidying));
            }
            Err(error) if error.is_lock_lost() && ending.lost_lock() => {}
            Err(error) => ending.errors.push(error.into()),
        }
        log_phase("record the outputs and unlock", started);
        let tally = ending.tally;
        match ending.into_failure() {
            Some(failure) => Err(ApplyError::Failed(failure.into())),
            None => Ok(Report {
                txn: Some(id),
                tally,
                remaining,
                outputs,
            }),
        }
    }

    /// Does after a transaction what the next plan would otherwise have to do.
    async fn tidy_up(
        &self,
        ended: &Ended,
        begun_with: View,
        survivors: &Survivors<'_>,
        applied: &Marks,
        finished: &[Addr],
    ) {
        let interrupts = &self.runtime.interrupts;
        if interrupts.stage() != Stage::Calm {
            return;
        }
        let checking = survivors.check(self.runtime, ended, begun_with, applied, finished);
        if let Some(Err(error)) = interrupts.unless(Stage::Drain, checking).await {
            tracing::info!("the surviving objects are left for the next plan to read: {error}");
        }
        ended.state().keep_snapshot_current().await
    }

    /// Marks the applied changes in `file`, and returns how many are left. The state's stamps make
    /// up for a lost mark, so a failure is only a warning.
    async fn mark(&self, file: Option<&PlanFile>, mut applied: Marks) -> Option<usize> {
        let plan = self.remainder.plan;
        if let Some(file) = file {
            match file.mark(plan, &applied, &*self.runtime.world).await {
                Ok(Marked::Done(all)) => applied.merge(&all),
                Ok(Marked::Replaced) => {
                    self.runtime
                        .emit(Event::PlanFileReplaced(file.name.clone()));
                    return None;
                }
                Err(error) => self.runtime.emit(Event::PlanFileNotMarked(error.into())),
            }
        }
        let pending = plan
            .counted()
            .filter(|change| !applied.changes.contains_key(&change.addr));
        Some(pending.count())
    }
}
