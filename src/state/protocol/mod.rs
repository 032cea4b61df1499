//! Leases, locks, takeover and transactions: what is read and written, and in which order.
//!
//! That order was model-checked, and simpler ones failed. `docs/state.md` lists the steps and the
//! promises that rest on them.

mod claim;
mod collector;
mod contents;
mod early_leases;
mod ended;
mod history;
mod holders;
mod idle;
mod lease;
mod leftovers;
mod locking;
mod log_cache;
mod monitor;
mod moves;
mod outputs;
mod reservations;
mod setup;
mod state;
mod takeover;
mod transaction;
mod view;
mod write_back;

pub use self::claim::{Claim, Expected};
pub use self::collector::clear_mark;
pub use self::contents::Contents;
pub use self::ended::Ended;
pub use self::holders::Holder;
pub use self::locking::transact;
pub use self::monitor::{Monitor, Observation};
pub use self::setup::probe_if_locking;
pub use self::state::{LockMode, State, Timing};
pub use self::transaction::Transaction;
pub use self::view::View;
