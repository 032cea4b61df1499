//! What an apply does to one node.

use pravo_providers::Value;

use super::{Action, Reason};
use crate::graph::Addr;
use crate::runtime::{Known, value_of};
use crate::state::{Mode, Record, RecordedObject};

#[derive(Clone, Debug)]
pub struct Change {
    pub addr: Addr,
    pub work: Work,
    /// The paths to mask in the planned attributes.
    pub sensitive: Vec<String>,
    /// The node declares this, or something that depends on it does and is replaced.
    pub create_before_destroy: bool,
    /// Objects that earlier applies replaced, and that are still to be destroyed.
    pub deposed: Vec<Record>,
    /// The provider instances through which the old objects are destroyed.
    pub destroyed_through: Vec<Addr>,
    pub dependencies: Vec<Addr>,
    /// The records that depend on this one.
    pub dependents: Vec<Addr>,
    /// The nearest changes that destroy something that depends on this node.
    pub doomed_dependents: Vec<Addr>,
    pub reasons: Vec<Reason>,
    /// What the provider warned of while planning, with known secrets struck out.
    pub warnings: Vec<String>,
    /// The plan read the real object.
    pub refreshed: bool,
    /// An earlier apply began to create an object for the node, and nobody knows the result.
    pub creation_in_doubt: bool,
}

/// Each variant holds exactly what doing it takes. A record in it is as the plan last read it,
/// which may be newer than what the state has.
#[derive(Clone, Debug)]
pub enum Work {
    Resource(Declared, ResourceWork),
    Data(Declared, DataWork),
    /// The record goes, and a resource's object is destroyed with it.
    Remove(Box<Record>),
    /// A resource's record goes, and its object stays.
    Forget(Box<Record>),
    /// The node has no record and is to get none. It has only deposed objects, or calls whose
    /// results are unknown. In a destroy plan it may still be declared.
    Settle,
}

/// What the specification says of a node.
#[derive(Clone, Debug)]
pub struct Declared {
    pub type_name: String,
    pub provider_key: String,
    /// `None` if the configuration was not wholly known.
    pub config_hash: Option<String>,
    /// The address that the node is recorded under, if that is another.
    pub moved_from: Option<Addr>,
}

/// `after` holds the attributes that the provider planned.
#[derive(Clone, Debug)]
pub enum ResourceWork {
    Create {
        /// The record of an earlier object, which a read found to be gone.
        gone: Option<Record>,
        after: Value,
    },
    /// The object stays as it is, and its record is rewritten.
    Keep {
        prior: Prior,
        /// `None` if the provider was not asked.
        after: Option<Value>,
    },
    Update {
        prior: Prior,
        after: Value,
    },
    Replace {
        prior: Prior,
        after: Value,
        replacement: Replacement,
    },
}

/// The existing object that a change starts from.
#[derive(Clone, Debug)]
pub struct Prior {
    pub record: Record,
    /// The id under which it was found, if the state does not have it yet.
    pub import: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Replacement {
    /// `--replace` or a trigger asks for it, whatever the provider says.
    pub forced: bool,
    /// The triggers that ask for it.
    pub triggered_by: Vec<Addr>,
    /// The attributes that the provider cannot change in place.
    pub requires_replace: Vec<String>,
    /// Its provider takes no configuration and so manages nothing remote, which lets it be
    /// replaced while its dependents still exist.
    pub precedes_dependents: bool,
}

#[derive(Clone, Debug)]
pub enum DataWork {
    /// Its inputs are not final, so the apply reads it. `after` has what is known by now.
    Defer { prior: Option<Record>, after: Value },
    /// The plan read a new answer, which the apply records.
    Store {
        prior: Option<Record>,
        answer: Answer,
    },
    /// The plan read the recorded answer again, and the record needs other bookkeeping.
    Keep { prior: Record, answer: Answer },
    /// A destroy plan removes the record, but needs the answer to configure a provider.
    Forget {
        prior: Option<Record>,
        answer: Answer,
    },
}

/// What a data source returned.
#[derive(Clone, Debug)]
pub struct Answer {
    object: Box<RecordedObject>,
    value: Value,
}

impl Answer {
    pub fn new(object: RecordedObject) -> Self {
        Self {
            value: value_of(&object),
            object: Box::new(object),
        }
    }

    pub fn object(&self) -> &RecordedObject {
        &self.object
    }
}

/// The parts of the work, for callers that treat every kind of it alike.
impl Change {
    pub fn new(addr: Addr, work: Work) -> Self {
        Self {
            addr,
            work,
            sensitive: Vec::new(),
            create_before_destroy: false,
            deposed: Vec::new(),
            destroyed_through: Vec::new(),
            dependencies: Vec::new(),
            dependents: Vec::new(),
            doomed_dependents: Vec::new(),
            reasons: Vec::new(),
            warnings: Vec::new(),
            refreshed: false,
            creation_in_doubt: false,
        }
    }

    pub fn action(&self) -> Action {
        match &self.work {
            Work::Resource(_, ResourceWork::Create { .. }) => Action::Create,
            Work::Resource(_, ResourceWork::Update { .. }) => Action::Update,
            Work::Resource(_, ResourceWork::Replace { .. }) => Action::Replace,
            Work::Data(_, DataWork::Defer { .. } | DataWork::Store { .. }) => Action::Read,
            Work::Data(_, DataWork::Forget { .. }) | Work::Remove(_) => Action::Delete,
            Work::Forget(_) => Action::Forget,
            Work::Resource(_, ResourceWork::Keep { .. })
            | Work::Data(_, DataWork::Keep { .. })
            | Work::Settle => Action::NoOp,
        }
    }

    pub fn mode(&self) -> Mode {
        match &self.work {
            Work::Resource(..) | Work::Settle => Mode::Managed,
            Work::Data(..) => Mode::Data,
            Work::Remove(record) | Work::Forget(record) => record.mode,
        }
    }

    /// `None` if all that is known of the node is that a call was made for it.
    pub fn type_name(&self) -> Option<&str> {
        match &self.work {
            Work::Resource(declared, _) | Work::Data(declared, _) => Some(&declared.type_name),
            Work::Remove(record) | Work::Forget(record) => Some(&record.type_name),
            Work::Settle => self.deposed.first().map(|old| &*old.type_name),
        }
    }

    pub fn provider_key(&self) -> Option<&str> {
        match &self.work {
            Work::Resource(declared, _) | Work::Data(declared, _) => Some(&declared.provider_key),
            Work::Remove(record) | Work::Forget(record) => Some(&record.provider_key),
            Work::Settle => None,
        }
    }

    pub fn config_hash(&self) -> Option<&str> {
        self.declaration()?.config_hash.as_deref()
    }

    pub fn moved_from(&self) -> Option<&Addr> {
        self.declaration()?.moved_from.as_ref()
    }

    /// The record that the change starts from.
    pub fn prior(&self) -> Option<&Record> {
        match &self.work {
            Work::Resource(_, ResourceWork::Create { gone, .. }) => gone.as_ref(),
            Work::Resource(..) => self.existing().map(|prior| &prior.record),
            Work::Data(_, DataWork::Keep { prior, .. }) => Some(prior),
            Work::Data(
                _,
                DataWork::Defer { prior, .. }
                | DataWork::Store { prior, .. }
                | DataWork::Forget { prior, .. },
            ) => prior.as_ref(),
            Work::Remove(record) | Work::Forget(record) => Some(record),
            Work::Settle => None,
        }
    }

    /// The id under which the prior object is imported.
    pub fn import(&self) -> Option<&str> {
        self.existing()?.import.as_deref()
    }

    /// The planned attributes.
    pub fn after(&self) -> Option<&Value> {
        match &self.work {
            Work::Resource(_, ResourceWork::Keep { after, .. }) => after.as_ref(),
            Work::Resource(
                _,
                ResourceWork::Create { after, .. }
                | ResourceWork::Update { after, .. }
                | ResourceWork::Replace { after, .. },
            )
            | Work::Data(_, DataWork::Defer { after, .. }) => Some(after),
            _ => self.answer().map(|answer| &answer.value),
        }
    }

    pub fn answer(&self) -> Option<&Answer> {
        match &self.work {
            Work::Data(
                _,
                DataWork::Store { answer, .. }
                | DataWork::Keep { answer, .. }
                | DataWork::Forget { answer, .. },
            ) => Some(answer),
            _ => None,
        }
    }

    pub fn replacement(&self) -> Option<&Replacement> {
        match &self.work {
            Work::Resource(_, ResourceWork::Replace { replacement, .. }) => Some(replacement),
            _ => None,
        }
    }

    pub fn requires_replace(&self) -> &[String] {
        self.replacement().map_or(&[], |how| &how.requires_replace)
    }

    fn declaration(&self) -> Option<&Declared> {
        match &self.work {
            Work::Resource(declared, _) | Work::Data(declared, _) => Some(declared),
            Work::Remove(_) | Work::Forget(_) | Work::Settle => None,
        }
    }

    fn existing(&self) -> Option<&Prior> {
        match &self.work {
            Work::Resource(
                _,
                ResourceWork::Keep { prior, .. }
                | ResourceWork::Update { prior, .. }
                | ResourceWork::Replace { prior, .. },
            ) => Some(prior),
            _ => None,
        }
    }
}

/// What follows from the work, for ordering, locking and showing it.
impl Change {
    /// It only tidies the state. Such a change is not counted, and goes with a plan's last part.
    pub fn is_bookkeeping(&self) -> bool {
        let changes_no_object = match self.action() {
            Action::NoOp => true,
            Action::Delete => self.mode() == Mode::Data,
            _ => false,
        };
        changes_no_object && !self.has_side_work()
    }

    /// It moves a record, imports one, or destroys deposed objects, whatever its action is.
    pub fn has_side_work(&self) -> bool {
        self.moved_from().is_some() || self.import().is_some() || !self.deposed.is_empty()
    }

    pub fn only_reads_or_moves(&self) -> bool {
        matches!(self.action(), Action::NoOp | Action::Read)
            && self.import().is_none()
            && self.deposed.is_empty()
    }

    pub fn is_deferred(&self) -> bool {
        matches!(self.work, Work::Data(_, DataWork::Defer { .. }))
    }

    /// Whether a plan's text has anything to say of it. A data source that has been read needs no
    /// approval, so it is left out.
    pub fn is_shown(&self) -> bool {
        !self.is_bookkeeping()
            && (self.action() != Action::Read || self.is_deferred() || self.has_side_work())
    }

    /// The node's object will not be what it is now.
    pub fn alters_object(&self) -> bool {
        use Action::{Create, Replace, Update};
        matches!(self.action(), Create | Update | Replace) || self.is_deferred()
    }

    /// It takes away the node's current object.
    pub fn destroys(&self) -> bool {
        self.mode() == Mode::Managed && matches!(self.action(), Action::Replace | Action::Delete)
    }

    /// The objects that it destroys: the node's current one, and those that were deposed earlier.
    pub fn old_objects(&self) -> impl Iterator<Item = &Record> {
        let current = self.prior().filter(|old| self.destroys() && !old.gone);
        current.into_iter().chain(&self.deposed)
    }

    /// The type of the object that it creates, if it creates one.
    pub fn created_type(&self) -> Option<&str> {
        self.type_name()
            .filter(|_| matches!(self.action(), Action::Create | Action::Replace))
    }

    /// The record of an object that the plan found to be gone, and so creates again or forgets.
    pub fn presumed_gone(&self) -> Option<&Record> {
        self.prior().filter(|old| old.gone)
    }

    /// A data source or an ephemeral resource that depends on the node must wait for the apply.
    pub fn is_awaited_by_readers(&self) -> bool {
        self.alters_object() || !self.deposed.is_empty()
    }

    /// It makes the new object first, and keeps the old one as deposed until that is done.
    pub fn deposes(&self) -> bool {
        self.replacement().is_some() && self.create_before_destroy
    }

    /// It is a replacement that need not wait for its dependents to be destroyed.
    pub fn precedes_dependents(&self) -> bool {
        self.replacement()
            .is_some_and(|how| how.precedes_dependents)
    }

    pub fn is_forced(&self) -> bool {
        self.replacement().is_some_and(|how| how.forced)
    }

    /// The nodes that applying it locks.
    pub fn written(&self) -> impl Iterator<Item = &Addr> {
        std::iter::once(&self.addr).chain(self.moved_from())
    }

    /// The addresses that it leaves empty, if only for a while, so that no other apply may be
    /// creating something that depends on them.
    pub fn vacated(&self) -> impl Iterator<Item = &Addr> {
        let is_emptied = self.destroys() || self.action() == Action::Forget;
        let own = is_emptied.then_some(&self.addr);
        own.into_iter().chain(self.moved_from())
    }

    pub fn evaluates_its_node(&self) -> bool {
        !self.action().removes() && !matches!(self.work, Work::Settle)
    }

    /// The declared nodes that applying it evaluates.
    pub fn evaluated(&self) -> impl Iterator<Item = &Addr> {
        let own = self.evaluates_its_node().then_some(&self.addr);
        own.into_iter().chain(&self.destroyed_through)
    }

    /// What the node's readers see while the change is not applied: a data source's answer, or
    /// else the object that exists.
    pub fn known(&self) -> Option<Known<'_>> {
        let as_planned = |object| Known::as_configured(object, &self.sensitive);
        if let Some(answer) = self.answer() {
            return Some(as_planned(&answer.object));
        }
        let prior = self.prior().filter(|prior| !prior.gone)?;
        Some(match self.action() {
            Action::NoOp => as_planned(&prior.object),
            _ => Known::from(prior),
        })
    }
}
