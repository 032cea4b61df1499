//! The log on standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::environment::variable;
use super::render::harmless;
use super::terminal::Stream;
use crate::redaction::scrub;

/// Takes one whole entry in each write.
struct Scrubbed;

impl Write for Scrubbed {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(entry);
        Stream::Error.write_line(&harmless(&scrub(text.trim_end())))?;
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(verbose: u8) -> LevelFilter {
    let asked = variable("PRAVO_LOG").and_then(|level| level.parse().ok());
    let level = match verbose {
        0 => asked.unwrap_or(LevelFilter::WARN),
        1 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    };
    // Only our own crates: libraries log request bodies and headers.
    let ours = Targets::new().with_target("pravo", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false);
    let lines = lines.with_writer(|| Scrubbed).with_filter(ours);
    let _ = tracing_subscriber::registry().with(lines).try_init();
    level
}
