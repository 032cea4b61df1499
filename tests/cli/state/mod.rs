//! `pravo state`.

mod backups;
mod edits;
mod encryption;
mod locks;
mod queries;
mod recover;
