//! Direct tests of the state, in one process, on a store in memory and a paused clock.

mod admin;
mod claims;
mod damage;
mod ended;
mod format;
mod history;
mod idle;
mod listing;
mod locks;
mod moves;
mod retries;
mod support;
mod write_back;
