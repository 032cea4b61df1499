//! The planner, saved plans and policies.

mod advice;
mod assemble;
mod data;
pub mod document;
mod drift;
mod explain;
mod file;
mod hash;
pub mod masking;
mod model;
mod moves;
mod needs;
mod outputs;
mod parts;
mod planner;
mod policy;
mod refresh;
mod removal;
mod resource;
mod selection;

pub use self::drift::{DriftReport, DriftScope, Drifted, drift};
pub use self::explain::{Explanation, Explanations};
pub use self::file::{Marked, PlanFile, PlanFileError, Saved};
pub use self::model::{
    Action, Change, Marks, OutputChange, Plan, Provenance, REMOVED, RefreshMode, Stats,
};
pub use self::outputs::OutputValue;
pub use self::parts::Split;
pub use self::planner::{Options, Planned, plan};
pub use self::policy::{Policy, PolicyError};
pub use self::selection::{Selection, SelectionError, Standing};
