//! What an operator asks of a state directly: edits, imports, recovery, copies, rekeys, its
//! history, checks and repairs, and collections.

mod copy;
mod edits;
mod exclusive;
mod gc;
mod history;
mod import;
mod probe;
mod recovery;
mod rekey;
mod repair;
mod restore;
mod verify;

pub use self::copy::{CopyReport, IfOccupied, Lineage, copy};
pub use self::edits::{forget, rename};
pub use self::exclusive::idle_contents;
pub use self::gc::{Garbage, collect, find_garbage};
pub use self::history::{NodeChange, changes_of, changes_to, log_of, newest_secrets, revision};
pub use self::import::{
    Imported, OtherOutputs, fill_stand_in, finish_import, import, import_outputs, note_tfstate,
};
pub use self::probe::probe;
pub use self::recovery::{discard, recover, unrecorded};
pub use self::rekey::{Rekeyed, rekey};
pub use self::repair::repair;
pub use self::restore::{NodeRestore, Restore, RestorePoint};
pub use self::verify::{Fault, Outlook, Verified, verify};
