//! `pravo state`.

mod backups;
mod encryption;
mod operators;
mod queries;
