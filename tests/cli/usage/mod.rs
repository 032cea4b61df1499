//! What all commands have in common: errors, advice, help and the terminal.

mod bad_input;
mod failed_writes;
mod limits;
mod mistakes;
mod terminal;
