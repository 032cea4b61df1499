//! The instructions that steer how a resource is planned.

use super::Addr;
use crate::settings::RefreshAge;

/// What a resource or a data source asks of the planner, besides its configuration.
#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    /// Attribute paths as they were written, or `*` for every attribute.
    pub ignore_changes: Vec<String>,
    pub replace_triggered_by: Vec<Trigger>,
    /// Overrides the age in the root's settings.
    pub refresh: Option<RefreshAge>,
    /// The address that its record may still be under.
    pub from: Option<Addr>,
}

/// Something whose change replaces a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub addr: Addr,
    /// One top-level attribute of that node. With `None`, any change to the node counts.
    pub attribute: Option<String>,
}
