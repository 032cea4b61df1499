//! The planner, and saved plans.

mod advice;
mod assemble;
mod baseline;
mod change;
mod clock;
mod collisions;
mod company;
mod data;
pub mod document;
mod drift;
mod explain;
mod file;
mod hash;
mod left_out;
pub mod masking;
mod model;
mod moves;
mod needs;
mod outputs;
mod outside_inputs;
mod parts;
mod planner;
mod reason;
mod rebase;
mod refresh;
mod relevance;
mod removal;
mod resource;
mod scope;
mod selection;
mod staleness;
mod stored;
#[cfg(test)]
mod tests;
pub mod tofu;
mod triggers;

pub use self::baseline::Facet;
pub use self::change::{Change, DataWork, ResourceWork, Work};
pub use self::collisions::{Namesakes, Rename};
pub use self::company::{Ancestry, LastApply};
pub use self::drift::{DriftReport, DriftScope, Drifted, confirm_existence, drift};
pub use self::explain::{Explanation, Explanations};
pub use self::file::{Marked, PlanFile, PlanFileError, Saved};
pub use self::model::{Marks, OutputChange, Plan, Provenance, RefreshMode, Stats};
pub use self::outputs::OutputValue;
pub use self::parts::Split;
pub use self::planner::{Options, Planned, plan};
pub use self::reason::{Hint, NotRead, Reason, Recordless, RefreshCause, Warning, Wording};
pub use self::rebase::Edit;
pub use self::resource::plan_options;
pub use self::scope::Limit;
pub use self::selection::{Remainder, Selection, SelectionError};
pub use self::staleness::Staleness;
#[cfg(test)]
pub use self::stored::StoredPlan;
pub use crate::runtime::Action;
