//! Estimates the server's time from the `Date` header of its replies.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// How long a reading is used. In this time our clock and the server's drift apart by far less than
/// one second, which is the precision of the header.
const READING_LIFETIME: Duration = Duration::from_secs(60);

/// The latest `Date` header plus the time since it arrived. The server rounded the header down and
/// wrote it before it arrived, so the estimate is never ahead of the server.
#[derive(Debug, Default)]
pub(super) struct ServerClock {
    latest: Mutex<Option<Reading>>,
}

#[derive(Clone, Copy, Debug)]
struct Reading {
    date: Timestamp,
    received: Instant,
}

impl ServerClock {
    #[expect(
        clippy::disallowed_methods,
        reason = "the server's clock runs in real time, even when tokio's is paused"
    )]
    pub(super) fn record(&self, header: &str) {
        if let Ok(date) = DateTimeParser::new().parse_timestamp(header) {
            let received = Instant::now();
            *self.latest() = Some(Reading { date, received });
        }
    }

    /// Returns `None` when no recent reply had a date.
    pub(super) fn now(&self) -> Option<Timestamp> {
        let reading = (*self.latest())?;
        let age = Some(reading.received.elapsed()).filter(|age| *age < READING_LIFETIME)?;
        reading.date.checked_add(age).ok()
    }

    fn latest(&self) -> MutexGuard<'_, Option<Reading>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
