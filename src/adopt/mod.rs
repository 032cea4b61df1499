//! Taking over objects that exist already: one by its id, or all that a foreign state records.

mod adoption;
mod arguments;
mod bindings;
mod block_edges;
mod census;
mod convert;
mod dependencies;
mod documents;
mod estate;
mod generate;
mod infer;
mod object;
mod owners;
mod records;
mod references;
mod remarks;
mod settle;
mod source;
mod tfstate;

pub use self::adoption::Adoption;
pub use self::census::{TfstateSummary, digest, lineage_for, lock_holder};
pub use self::estate::Estate;
pub use self::object::import_object;
pub use self::records::Records;
pub use self::remarks::{AdoptionWarning, Omission, Outlook};
pub use self::tfstate::{LOCK_FILE_LIMIT, TFSTATE, TfstateError, outputs_of};
