//! How many nodes an apply works on at once.
//!
//! While a node's last result is on its way to the store, the next node may be evaluated and
//! planned. So no more calls than the parallelism run at once, or are in flight in the state.

use std::cell::Cell;

use tokio::sync::{Notify, Semaphore, SemaphorePermit};

pub(super) struct Slots {
    parallelism: usize,
    in_flight: Semaphore,
    finishing: Cell<usize>,
    widened: Notify,
}

impl Slots {
    pub fn new(parallelism: usize) -> Self {
        let parallelism = parallelism.min(Semaphore::MAX_PERMITS);
        Self {
            parallelism,
            in_flight: Semaphore::new(parallelism),
            finishing: Cell::new(0),
            widened: Notify::new(),
        }
    }

    /// How many tasks may be running now.
    pub fn width(&self) -> usize {
        self.parallelism + self.finishing.get()
    }

    pub async fn widened(&self) {
        self.widened.notified().await;
    }

    /// A permit to hold from before a call's intent is written until after its result is.
    pub async fn for_a_call(&self) -> SemaphorePermit<'_> {
        let permit = self.in_flight.acquire().await;
        permit.expect("the semaphore is never closed")
    }

    /// Runs the write that completes a change.
    pub async fn finish<T>(&self, write: impl Future<Output = T>) -> T {
        self.finishing.update(|count| count + 1);
        self.widened.notify_one();
        let written = write.await;
        self.finishing.update(|count| count - 1);
        written
    }
}
