use std::panic;
use std::process::{self, ExitCode};

/// Evaluation makes millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What Rust exits with after a panic that has unwound.
const PANICKED: i32 = 101;

fn main() -> ExitCode {
    // A release build does not unwind, so nothing later would stop the providers.
    if cfg!(panic = "abort") {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            pravo_providers::kill_all();
            process::exit(PANICKED);
        }));
    }
    pravo::run(std::env::args_os())
}
