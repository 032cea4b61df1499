//! Measuring how long things take, for people to read. No decision rests on these times.

use std::time::Instant;

/// The present moment on this machine's monotonic clock.
#[expect(
    clippy::disallowed_methods,
    reason = "this is the one place that reads it"
)]
pub fn now() -> Instant {
    Instant::now()
}

/// Logs the line that `-v` prints for each phase of a command.
pub fn log_phase(phase: &str, started: Instant) {
    tracing::info!("{phase}: {:.1?}", started.elapsed());
}
