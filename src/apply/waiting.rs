//! Waiting for a lock to come free.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::runtime::{Event, RunError, Runtime, Stage};
use crate::state::{Rejection, State};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long to wait for whoever is in the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// Until the command's timeout is used up.
    WithinTimeout,
    /// For as long as the holder lives, because it is another runner of the same plan.
    Indefinitely,
}

/// How long one command waits, in all, for locks that others hold.
#[derive(Default)]
pub struct LockTimeout {
    limit: Duration,
    spent: Cell<Duration>,
    waited: Cell<bool>,
}

impl LockTimeout {
    pub fn new(limit: Duration) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    /// Whether there has been a wait since this was last asked.
    pub fn has_waited(&self) -> bool {
        self.waited.take()
    }

    /// True once it is worth trying again, and false if the time is up first.
    pub(super) async fn wait(
        &self,
        runtime: &Runtime,
        state: &State,
        rejection: &Rejection,
        wait: Wait,
    ) -> Result<bool, RunError> {
        let left = if wait == Wait::Indefinitely {
            Duration::MAX
        } else {
            self.limit.saturating_sub(self.spent.get())
        };
        if left.is_zero() {
            return Ok(false);
        }
        runtime.emit(Event::Waiting(rejection.clone()));
        let started = Instant::now();
        let waiting = async {
            loop {
                // Pausing for a tenth of the wait so far reacts quickly after a short wait, and
                // makes few requests in a long one.
                let pause = (started.elapsed() / 10).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                sleep(pause.min(left.saturating_sub(started.elapsed()))).await;
                let blocked = state.locks().still_blocks(rejection).await?;
                if !blocked || started.elapsed() >= left {
                    return Ok(!blocked);
                }
            }
        };
        let freed = runtime.interrupts.unless(Stage::Drain, waiting).await;
        self.waited.set(true);
        if wait == Wait::WithinTimeout {
            self.spent.update(|spent| spent + started.elapsed());
        }
        freed.unwrap_or(Err(RunError::Interrupted))
    }
}
