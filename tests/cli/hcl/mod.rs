//! Roots that are written in HCL.

mod applying;
mod commands;
mod lifecycle;
mod overrides;
mod random_roots;
mod reads;
mod teams;
