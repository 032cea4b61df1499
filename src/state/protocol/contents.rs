//! Reading everything that a plan needs, either on demand or ahead of time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use tokio::task::JoinHandle;

use super::idle::SeenIdle;
use super::{State, View};
use crate::state::error::StateError;
use crate::state::format::{Meta, Outputs, ReadTime};
use crate::state::objects::{Listed, result_of};
use crate::stopwatch;

/// What a plan is made against, and an apply is checked against.
pub struct Contents {
    /// `None` if there is no state yet.
    pub meta: Option<Meta>,
    pub view: View,
    pub outputs: Outputs,
    pub read_time: ReadTime,
}

type ReadTask = JoinHandle<Result<Contents, StateError>>;

/// A read of the contents that was started before anybody asked for it. Clones share the read.
#[derive(Clone, Default)]
pub struct ReadAhead(Arc<Mutex<Option<ReadTask>>>);

impl ReadAhead {
    pub fn start(&self, state: State) {
        let task = tokio::spawn(async move { read(&state).await });
        *self.task() = Some(task);
    }

    /// Waits for the read, which only one caller gets. `None` if none was started.
    pub async fn finish(&self) -> Option<Result<Contents, StateError>> {
        let task = self.task().take()?;
        Some(result_of(task).await)
    }

    pub fn cancel(&self) {
        if let Some(task) = self.task().take() {
            task.abort();
        }
    }

    fn task(&self) -> MutexGuard<'_, Option<ReadTask>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn read(state: &State) -> Result<Contents, StateError> {
    let started = stopwatch::now();
    let (meta, view, outputs) = tokio::join!(state.meta(), read_view(state), state.outputs());
    stopwatch::log_phase("read the state", started);
    let meta = meta?;
    state.ensure_not_importing()?;
    Ok(Contents {
        view: view?,
        outputs: outputs?,
        read_time: ReadTime {
            collections: meta.as_ref().map_or(0, Meta::collections),
            at: state.objects.store_time().await?,
        },
        meta,
    })
}

/// Like [`State::view`], and notes whether the state was idle if a transaction may gain from that.
async fn read_view(state: &State) -> Result<View, StateError> {
    let mut seen_idle = None;
    let nodes = async {
        let observing = async {
            // The transaction can do without it, and will meet the error again if it lasts.
            seen_idle = SeenIdle::observe(&state.objects).await.ok().flatten();
        };
        let observing = state.expects_transaction.then(|| observing.boxed());
        let (nodes, listed) = state.objects.nodes().all_after(observing).await?;
        seen_idle.take_if(|_| listed != Listed::AfterPrelude);
        Ok(nodes)
    };
    let view = View::read(state, nodes).await?.whole()?;
    *state.seen_idle() = seen_idle;
    Ok(view)
}
