//! What can be wrong with one node, or can make it differ from its plan.

use pravo_providers::AttributePath;

use super::{Action, HostError};
use crate::graph::{Addr, Language};
use crate::state::Mode;
use crate::suggestion::DidYouMean;

/// Each message follows the node's address and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// An error from another layer, which arose while working on the node.
    #[error("{0}")]
    Other(HostError),

    #[error(
        "its record names another provider block than those of its other instances, which a state \
         of OpenTofu's cannot say; apply first"
    )]
    ProvidersOfInstancesDiffer,
    #[error("its provider is not ready")]
    ProviderNotReady,
    #[error("{provider} {version} has no {name}; run \"pravo init\"")]
    NotInProvider {
        provider: String,
        version: String,
        name: String,
    },
    #[error(
        "its record was written through the provider {instance} ({provider}), which is no longer \
         declared; declare it again until its resources are destroyed{}",
        .cause.iter().map(|cause| format!("\n{cause}")).collect::<String>()
    )]
    ProviderUndeclared {
        instance: Addr,
        provider: String,
        /// Why it could not be found out whether the provider needs any configuration.
        cause: Option<HostError>,
    },
    #[error(
        "its record was written by {recorded}, but {instance} is {declared}; if that provider \
         takes the record over, {}",
        match language {
            Language::Cue => format!("add $from: {recorded:?} to it"),
            Language::Hcl => "run \"pravo state rm\" and import the object again".to_owned(),
        }
    )]
    OtherProviderSource {
        recorded: String,
        instance: Addr,
        declared: String,
        language: Language,
    },
    #[error("the configuration of its provider {0} is not known")]
    ProviderConfigUnknown(Addr),
    #[error("its settings are not known yet")]
    OwnConfigUnknown,
    #[error(
        "it cannot be read, because the configuration of {0} depends on something that is not \
         applied yet"
    )]
    UnreadableYet(Addr),
    #[error("the provider returned no object")]
    NoObjectReturned,
    #[error(
        "a value is nested too deeply to be stored; the limit is 100 levels, or 50 where any type \
         is allowed"
    )]
    NestedTooDeeply,
    #[error("its provisioner failed: {0}")]
    ProvisionerFailed(HostError),
    #[error("exiting without waiting for the provider")]
    ProviderAbandoned,

    #[error("its record's private data is damaged: {0}")]
    DamagedPrivateData(base64::DecodeError),
    #[error("the plan reads it, but it has no record")]
    NoRecord,
    #[error(
        "it is declared as a data source, but the state has a resource there; give the data \
         source another address"
    )]
    ResourceRecordedThere,

    #[error("{0} is not set")]
    FieldNotSet(&'static str),
    #[error("the environment variable {0} is not set")]
    SecretVariableNotSet(String),
    #[error("the environment variable {0} is not set, and there is no default")]
    VariableNotSet(String),
    #[error("the value of {} is still unknown", .0.join(", "))]
    StillUnknown(Vec<String>),
    #[error("its value is not concrete")]
    OutputUnknown,
    #[error("its value is not concrete at {}", .0.join(", "))]
    OutputPartlyUnknown(Vec<String>),

    #[error("$lifecycle.ignore_changes: {0}")]
    BadIgnoreChanges(HostError),
    #[error("replacement requires destroying the resource, but {}.prevent_destroy is set", .0.lifecycle())]
    ReplacementPrevented(Language),
    #[error("--replace names it, but the specification has no such resource{0}")]
    NothingToReplace(DidYouMean),
    #[error("--replace names it, but --target or --exclude leaves it out of the plan")]
    ReplacementLeftOut,
    #[error(
        "{0} names it, but neither the specification nor the state has such a node or group{1}"
    )]
    NothingNamed(&'static str, DidYouMean),

    #[error(
        "it cannot be imported while the configuration of {0} is not known; apply what that reads \
         first"
    )]
    NotImportableYet(Addr),
    #[error(
        "it is already in the state; to import another object, run \"pravo state rm {0}\" first"
    )]
    AlreadyRecorded(Addr),
    #[error("it is not declared; write its declaration before importing it")]
    ImportUndeclared,
    #[error("only a managed resource can be imported")]
    NotImportable,
    #[error("{} is known only after an apply; apply what that reads first", .0.import_id())]
    ImportIdUnknown(Language),
    #[error("there is no object {0:?} to import")]
    NothingToImport(String),
    #[error(
        "it imports the object that {owner} records, which this plan would destroy; to keep the \
         object, {}",
        .language.advice_to_move(owner, importer)
    )]
    ImportsDoomedObject {
        owner: Addr,
        importer: Addr,
        language: Language,
    },

    #[error("cannot move {from} here: {obstacle}")]
    CannotMove { from: Addr, obstacle: MoveObstacle },
    #[error("{other} moves from {from} too")]
    SharedMoveSource { other: Addr, from: Addr },
    #[error("both {0} and {1} would move to it")]
    SharedMoveTarget(Addr, Addr),
    #[error("$from would move {from} to {to}, which is not declared")]
    MoveTargetUndeclared { from: Addr, to: Addr },
    #[error(
        "cannot move a record here: the type differs ({recorded} -> {declared}), and the provider \
         does not convert it: {cause}"
    )]
    NotConverted {
        recorded: String,
        declared: String,
        cause: Box<pravo_providers::Error>,
    },
    #[error("the object that would move here no longer exists")]
    MovedObjectGone,
    #[error("it configures {provider}, and moves from {from}; apply the move first")]
    MoveConfiguresProvider { provider: Addr, from: Addr },
}

/// Why a record cannot be moved to a node.
#[derive(Debug, thiserror::Error)]
pub enum MoveObstacle {
    #[error("{0} is still declared; remove one of them, or the $from")]
    StillDeclared(Addr),
    #[error("the state has a record at both addresses")]
    BothRecorded,
    #[error(
        "the type differs ({} {} -> {} {})",
        noun(.recorded.0), .recorded.1, noun(.declared.0), .declared.1
    )]
    TypeDiffers {
        recorded: (Mode, String),
        declared: (Mode, String),
    },
}

/// How a node, now that it is being applied, differs from what its plan said.
#[derive(Debug, thiserror::Error)]
pub enum Divergence {
    #[error("the specification no longer declares it")]
    Undeclared,
    #[error(
        "its configuration evaluates differently: an environment variable, a remote output or a \
         function's result changed"
    )]
    Configuration,
    #[error("it reads {0}, which has changed since the plan was made")]
    Input(Addr),
    #[error("the plan found its object gone, and it exists")]
    NotGone,
    #[error("the plan has {}, and the provider now plans {}", .planned.name(), .now.name())]
    Action { planned: Action, now: Action },
    #[error("the provider now plans another value for {addr}.{path}")]
    Value { addr: Addr, path: AttributePath },
}

impl Problem {
    pub fn other(error: impl Into<HostError>) -> Self {
        Self::Other(error.into())
    }
}

fn noun(mode: Mode) -> &'static str {
    match mode {
        Mode::Managed => "resource",
        Mode::Data => "data source",
    }
}
