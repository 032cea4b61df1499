//! What a plan says about its changes: reasons, hints and warnings.

use std::time::Duration;

use super::{LastApply, Limit};
use crate::graph::{Addr, Language};
use crate::settings::RefreshAge;
use crate::state::CallInDoubt;

/// Why a node is planned as it is, or is left alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// The state has no record of it.
    New,
    /// The specification no longer declares it.
    Removed,
    /// Its record was used, and no provider was asked.
    Skipped,
    /// `--full` plans every resource.
    Full,
    /// Its configuration reads values of these nodes that are not known yet.
    UnknownInputs(Vec<Addr>),
    /// Its record is tainted, or a call for it has no known result.
    UnfinishedApply,
    /// These are hashes. The record has none if its object may match no configuration.
    ConfigChanged {
        was: Option<String>,
        now: String,
    },
    /// The same for a configuration with a secret in it, which its hashes would help to guess.
    SecretConfigChanged,
    /// Its type comes due with time alone, so it is never skipped.
    DependsOnTheClock,
    TypeChanged {
        was: String,
        now: String,
    },
    /// A record that was adopted without its provider has no version.
    ProviderVersionChanged {
        was: Option<String>,
        now: String,
    },
    ProviderInstanceChanged {
        was: String,
        now: String,
    },
    ProviderSourceChanged {
        was: String,
        now: String,
    },
    ProviderSettingsChanged(Addr),
    Drifted,
    ReplaceRequested,
    /// `replace_triggered_by` names this node, which changes.
    Triggered(Addr),
    /// The provider cannot change the attribute at this path in place.
    RequiresReplace(String),
    /// A data source is read during the apply, because this node changes first.
    ReadsChanging(Addr),
    AnswerDiffers,
    AnswerSame,
    MovesFrom(Addr),
    MovesTo(Addr),
    /// It is imported under this id, which may hold a secret.
    Imported(String),
    HasDeposed,
    /// It was read, and had not drifted.
    Refreshed(RefreshCause),
    NotRead(NotRead),
    /// The node is of a kind that has no record.
    Recordless(Recordless),
    /// A reason from a plan file, which holds only its words.
    Saved(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshCause {
    /// `--refresh=all`.
    All,
    ApplyCutShort,
    ProviderReconfigured,
    Due,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotRead {
    /// `--refresh=false`.
    RefreshOff,
    ProviderConfigUnknown,
    NotDue,
    /// It is due, but nothing that the plan changes depends on it.
    NotReached {
        age: Duration,
        limit: RefreshAge,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recordless {
    Ephemeral,
    Call,
    Provider,
    /// An environment variable, or another root's outputs.
    Input,
    NewOutput,
    SameOutput,
    ChangedOutput,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// The plan destroys `old` and creates `new` with the same configuration.
    LooksRenamed {
        old: Addr,
        new: Addr,
        language: Language,
    },
    /// A hint from a plan file, which holds only its words.
    Saved(String),
}

#[derive(Clone, Debug)]
pub enum Warning {
    /// An earlier apply made a call whose result nobody knows.
    Unsettled(CallInDoubt),
    /// What a provider said, with known secrets struck out.
    Provider { addr: Addr, text: String },
    /// The root's own report of a check that fails, or of something that is deprecated.
    Root(String),
    /// `addr` imports an object that has the id of the one that `owner` records.
    SharedId { addr: Addr, owner: Addr },
    /// None of the triggers of `addr` has a record that could change. `trigger` is the first.
    IdleTrigger { addr: Addr, trigger: Addr },
    /// `trigger`, which `addr` names, is an instance that its block does not have.
    AbsentTrigger { addr: Addr, trigger: Addr },
    /// The record at `from` is destroyed and not moved, since `to` has another.
    NotMoved { from: Addr, to: Addr },
    /// `addr` has moved to the instance `now`, which does not have the object that `was` made.
    LeftBehind { addr: Addr, was: Addr, now: Addr },
    /// The plan leaves out a part of the root.
    Partial(Limit),
    /// A partial plan removes nothing, because these groups might declare what seems undeclared.
    RemovalsLeftOut { groups: Vec<String> },
    /// These nodes were last applied from a commit that the checkout lacks.
    Unmerged {
        addrs: Vec<Addr>,
        last: LastApply,
        is_shallow: bool,
    },
    /// Somebody has locked or reserved these nodes.
    Held {
        addrs: Vec<Addr>,
        by: String,
        is_reservation: bool,
    },
    /// A warning from a plan file, which holds only its words.
    Saved(String),
}

/// Puts the above into words. Plan files and plan documents hold sentences, so whoever asks for
/// one of them says how to word it.
pub trait Wording {
    fn reason(&self, reason: &Reason) -> String;
    fn hint(&self, hint: &Hint) -> String;
    fn warning(&self, warning: &Warning) -> String;
}
