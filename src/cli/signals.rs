//! Turning signals into the stages of stopping.

use std::io::{self, Write};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::error::Code;
use crate::runtime::{Interrupts, Stage};

/// Longer than the applier waits for the state, so this acts only if the applier itself is stuck.
const LAST_RESORT: Duration = Duration::from_secs(25);

/// From now on a signal no longer ends the process, but raises `interrupts`.
#[expect(
    clippy::disallowed_methods,
    reason = "the last resort must not wait for the lock on the status line"
)]
pub fn forward_to(interrupts: &Interrupts) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let raised = interrupts.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => raised.escalate(),
                _ = terminate.recv() => raised.escalate(),
                // A closing terminal and its shell each send a SIGHUP, so a second one must not
                // count as a second request.
                _ = hangup.recv() => raised.raise_to(Stage::Drain),
            }
        }
    });
    let watched = interrupts.clone();
    tokio::spawn(async move {
        watched.reached(Stage::Abandon).await;
        tokio::time::sleep(LAST_RESORT).await;
        pravo_providers::kill_all();
        let _ = writeln!(
            io::stderr(),
            "Error: interrupted; exiting without cleaning up"
        );
        std::process::exit(Code::Error as i32);
    });
    Ok(())
}
