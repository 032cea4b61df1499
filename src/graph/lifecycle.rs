//! The instructions that steer how a resource is planned.

use std::rc::Rc;

use super::Addr;
use crate::settings::RefreshAge;

/// What a resource or a data source asks of the planner, besides its configuration.
#[derive(Clone, Debug, Default, PartialEq)]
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
    /// The nodes whose changes put off reading this one until the apply. With `None`, those are all
    /// of its recorded inputs.
    pub awaits: Option<Vec<Addr>>,
    /// It is a data source that only checks read, so a failure to read it is only a warning.
    pub is_advisory: bool,
}

impl Lifecycle {
    /// Most nodes ask for nothing, and all of those get the same copy.
    pub fn shared(self) -> Rc<Self> {
        thread_local!(static USUAL: Rc<Lifecycle> = Rc::default());
        USUAL.with(|usual| match self == **usual {
            true => usual.clone(),
            false => Rc::new(self),
        })
    }
}

/// Something whose change replaces a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub addr: Addr,
    /// The path of one attribute of that node. With `None`, any change to the node counts.
    pub attribute: Option<String>,
    /// Whether creating the node counts as a change to it.
    pub fires_on_creation: bool,
}
