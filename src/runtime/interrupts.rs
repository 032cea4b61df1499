//! The three stages of being asked to stop.

use std::time::Duration;

use tokio::sync::watch;

/// How long providers get to stop before they are abandoned.
const STOP_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    Calm,
    /// Start nothing, and wait for what is running.
    Drain,
    /// Ask the providers to stop.
    Stop,
    /// Wait for no provider.
    Abandon,
}

#[derive(Clone, Default)]
pub struct Interrupts(watch::Sender<Stage>);

impl Interrupts {
    /// Goes one stage further.
    pub fn escalate(&self) {
        match self.stage() {
            Stage::Calm => self.raise_to(Stage::Drain),
            Stage::Drain => {
                self.raise_to(Stage::Stop);
                let later = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(STOP_GRACE).await;
                    later.raise_to(Stage::Abandon);
                });
            }
            Stage::Stop | Stage::Abandon => self.raise_to(Stage::Abandon),
        }
    }

    pub fn raise_to(&self, stage: Stage) {
        self.0.send_modify(|current| *current = stage.max(*current));
    }

    pub fn stage(&self) -> Stage {
        *self.0.borrow()
    }

    pub async fn reached(&self, stage: Stage) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self
            .0
            .subscribe()
            .wait_for(|current| *current >= stage)
            .await;
    }

    /// Runs `work`, and drops it if `stage` is reached first. A result that is ready at the same
    /// moment is still returned.
    pub async fn unless<T>(&self, stage: Stage, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.reached(stage) => None,
        }
    }
}
