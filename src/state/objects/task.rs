//! Waiting for work that runs on another thread.

use std::panic::resume_unwind;

use tokio::task::{JoinError, JoinHandle};

/// What `task`, which nobody aborts, returns. A panic of the task goes on in the caller.
pub async fn result_of<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // Only a runtime that is shutting down cancels the task, and it drops the caller too.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
