//! Why an apply did not succeed.

use std::fmt;
use std::time::Duration;

use crate::graph::{Addr, join};
use crate::plan::{SelectionError, Staleness};
use crate::runtime::RunError;
use crate::state::{CallInDoubt, Rejection};

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Nothing was changed.
    #[error("the plan is stale")]
    Stale(Vec<Staleness>),

    #[error("apply rejected: {0}\nSee \"pravo state locks\", or wait with --lock-timeout 10m.")]
    Rejected(Rejection),

    #[error(transparent)]
    Selection(#[from] SelectionError),

    #[error(transparent)]
    NotBegun(#[from] RunError),

    #[error(transparent)]
    Failed(Box<Failure>),

    #[error(
        "the state at {location} did not answer in {} seconds; exiting anyway. The locks stay \
         until they go stale.{}",
        .waited.as_secs(),
        .calls.iter().map(|call| format!("\n{call}")).collect::<String>()
    )]
    StateSilent {
        waited: Duration,
        location: String,
        calls: Vec<CallInDoubt>,
    },
}

/// An apply that began and did not get through its changes.
#[derive(Debug, thiserror::Error)]
pub struct Failure {
    pub errors: RunError,
    pub interrupted: bool,
    pub succeeded: usize,
    pub failed: Vec<Addr>,
    pub not_started: usize,
    pub total: usize,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            succeeded,
            not_started,
            total,
            ..
        } = self;
        if self.interrupted && *not_started > 0 {
            writeln!(
                formatter,
                "interrupted: {not_started} of {total} tasks were not started"
            )?;
        } else if self.errors.causes().is_empty() {
            writeln!(formatter, "interrupted: apply again to finish")?;
        }
        if !self.errors.causes().is_empty() {
            writeln!(formatter, "{}", self.errors)?;
        }
        if !self.failed.is_empty() {
            write!(formatter, "\nFailed: {}", join(&self.failed, ", "))?;
        }
        let (failed, skipped) = (self.failed.len(), total - succeeded - self.failed.len());
        write!(
            formatter,
            "\n{succeeded} succeeded, {failed} failed, {skipped} skipped"
        )
    }
}
