//! The life of a resource over a [`Provider`](crate::Provider): which calls to make, in which order,
//! and what their answers must satisfy.

mod apply;
mod compatible;
mod ignore;
mod plan;
mod proposed;
mod query;
mod refresh;
mod valid;

pub use apply::{Operation, Outcome, apply_change};
pub use compatible::incompatibilities;
pub use ignore::IgnoreChanges;
pub use plan::{Action, PlanOptions, PlannedChange, plan_change, plan_destroy};
pub use proposed::deferred_value;
pub use query::{call_function, open_ephemeral, read_data};
pub use refresh::{import, move_object, refresh, upgrade};

use crate::{AttributePath, Diagnostic, Error};

const INVALID_PLAN: &str = "Provider produced an invalid plan";

/// One breach of the protocol for each path.
fn breaches(summary: &str, detail: &str, paths: Vec<AttributePath>) -> Vec<Diagnostic> {
    paths
        .into_iter()
        .map(|path| Diagnostic::new(summary, detail).at(path))
        .collect()
}

fn breach(summary: &str, detail: &str) -> Error {
    Error::Contract(vec![Diagnostic::new(summary, detail)])
}

fn ensure_none(breaches: Vec<Diagnostic>) -> Result<(), Error> {
    if breaches.is_empty() {
        Ok(())
    } else {
        Err(Error::Contract(breaches))
    }
}

/// The old SDK breaks some rules as a matter of course, so those breaches are only logged.
fn tolerate(type_name: &str, breaches: &[Diagnostic]) {
    for breach in breaches {
        tracing::debug!("tolerated from {type_name}, which uses the legacy type system: {breach}");
    }
}
