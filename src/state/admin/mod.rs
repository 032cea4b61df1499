//! What an operator asks of a state directly: edits, imports, recovery, copies and rekeys.

mod copy;
mod edits;
mod exclusive;
mod import;
mod probe;
mod recovery;
mod rekey;

pub use self::copy::{IfOccupied, Lineage, copy};
pub use self::edits::{forget, rename};
pub use self::import::{Imported, import};
pub use self::probe::probe;
pub use self::recovery::{discard, recover, unrecorded};
pub use self::rekey::{Rekeyed, rekey};
