//! One transaction of an apply: from the state as it is now to the marks in the plan's file.

use std::time::{Duration, Instant};

use super::run::Run;
use super::{ApplyError, Portion, Report, Tally, call, outputs};
use crate::events::{Event, EventKind, log_phase};
use crate::plan::{Marked, Marks, Plan, PlanFile, Selection, Standing};
use crate::runtime::{RunError, Runtime, Stage};
use crate::state::{Contents, Meta, Origin, Outputs, Phase, State, StateError, Transaction, View};

/// How long the state gets to take the last writes once the providers are abandoned.
const LAST_WRITES: Duration = Duration::from_secs(20);

/// A plan, and the state as it is now.
pub struct Prepared<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) state: &'a State,
    pub(super) standing: Standing<'a>,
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
        } = contents;
        Self {
            standing: Standing::new(plan, marks, &view, &outputs),
            runtime,
            state,
            meta,
            view,
            outputs,
        }
    }

    pub fn applied(&self) -> &Marks {
        &self.standing.applied
    }

    /// The changes of a part are chosen as it goes, so here it stands for none.
    pub fn select(&self, portion: &Portion) -> Result<Selection, ApplyError> {
        Ok(match portion {
            Portion::All => self.standing.selection(|_| true),
            Portion::Only(named) => self.standing.only(named)?,
            Portion::Part { .. } => self.standing.selection(|_| false),
        })
    }

    /// The same plan, against the state as it is by now.
    pub(super) async fn again(&self) -> Result<Self, RunError> {
        Self::new(self.runtime, self.state, self.standing.plan, self.applied()).await
    }

    /// Why the state no longer allows `selection`.
    pub fn objections(&self, selection: &Selection) -> Vec<String> {
        let (meta, location) = (self.meta.as_ref(), self.state.location());
        if let Some(reason) = selection.claim.lineage_objection(meta, &location) {
            return vec![reason];
        }
        self.standing
            .objections(selection, &self.view, &self.outputs)
    }

    /// Takes the locks, makes the changes, and marks them in `file`. `locked` runs in between.
    pub(super) async fn apply(
        &self,
        selection: &Selection,
        origin: &Origin,
        file: Option<&PlanFile>,
        locked: impl FnOnce(),
    ) -> Result<Report, ApplyError> {
        let reasons = self.objections(selection);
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
        let open_calls = call::OpenCalls::default();
        let applying = async {
            let started = Instant::now();
            let (txn, view) = self.begin(selection, origin).await?;
            log_phase("lock", started);
            self.runtime.enter_transaction(txn.id());
            self.runtime.emit(Event {
                kind: EventKind::Lock,
                ..Event::note(String::new())
            });
            locked();
            self.run(txn, view, selection, file, &open_calls).await
        };
        let out_of_patience = async {
            self.runtime.interrupts.reached(Stage::Abandon).await;
            tokio::time::sleep(LAST_WRITES).await;
        };
        tokio::select! {
            biased;
            result = applying => result,
            () = out_of_patience => Err(ApplyError::StateSilent {
                waited: LAST_WRITES,
                location: self.state.location(),
                calls: open_calls.describe(),
            }),
        }
    }

    async fn begin(
        &self,
        selection: &Selection,
        origin: &Origin,
    ) -> Result<(Transaction, View), ApplyError> {
        self.state
            .make_ready(self.meta.as_ref())
            .await
            .map_err(RunError::from)?;
        let begun = self.state.begin(&selection.claim, origin).await;
        begun.map_err(|error| match error {
            StateError::Stale(reasons) => ApplyError::Stale(reasons),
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
        let (runtime, plan) = (self.runtime, self.standing.plan);
        // Another part may have finished some of the selection before the locks were taken.
        let mut applied = Standing::new(plan, self.applied(), &view, &self.outputs).applied;
        let run = Run::new(runtime, plan, &txn, &view, selection, &applied, open_calls);
        let started = Instant::now();
        let mut ending = run.run().await;
        log_phase("apply", started);
        let started = Instant::now();
        let finished = ending.finished.iter();
        applied
            .changes
            .extend(finished.map(|addr| (addr.clone(), txn.id().to_owned())));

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
        let stamped = plan
            .outputs
            .keys()
            .filter(|name| outputs.is_stamped(name, &plan.id));
        applied.outputs.extend(stamped.cloned());
        let remaining = self.mark(file, applied).await;

        let (id, state) = (txn.id().to_owned(), txn.state());
        let phase = match (ending.interrupted, ending.errors.is_empty()) {
            (true, _) => Phase::Interrupted,
            (false, true) => Phase::Applied,
            (false, false) => Phase::Failed,
        };
        match txn.end(phase, &ending.tally.to_string()).await {
            Ok(()) if runtime.interrupts.stage() == Stage::Calm => {
                state.keep_snapshot_current().await
            }
            Ok(()) => {}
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

    /// Returns how many changes are left. A lost mark does no harm, so failing is only a warning.
    async fn mark(&self, file: Option<&PlanFile>, mut applied: Marks) -> Option<usize> {
        let plan = self.standing.plan;
        if let Some(file) = file {
            match file.mark(plan, &applied, &*self.runtime.world).await {
                Ok(Marked::Done(all)) => applied.merge(&all),
                Ok(Marked::Replaced) => {
                    self.runtime.emit(Event::warning(format!(
                        "{} was replaced by another plan while this part was applied, so it was \
                         not marked; the state records what was applied",
                        file.name
                    )));
                    return None;
                }
                Err(error) => self.runtime.emit(Event::warning(format!(
                    "{error}; it was not marked, but the state records what was applied"
                ))),
            }
        }
        let pending = plan
            .counted()
            .filter(|change| !applied.changes.contains_key(&change.addr));
        Some(pending.count())
    }
}
