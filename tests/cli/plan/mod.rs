//! `pravo plan`, and `pravo show` on the plans that it saves.

mod explaining;
mod parity;
mod review;
