//! What the planner and the applier report while they work.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::redaction::scrub;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Refresh,
    Read,
    Open,
    Call,
    Create,
    Update,
    Replace,
    Destroy,
    Lock,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventPhase {
    Start,
    Done,
    Skip,
    Error,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    pub phase: EventPhase,
    pub addr: Option<String>,
    /// The line that a person sees. Empty for an event that only programs need.
    pub message: String,
    pub id: Option<String>,
    pub elapsed: Option<Duration>,
    pub txn: Option<String>,
}

/// How far a plan or an apply has got.
#[derive(Clone, Copy, Debug)]
pub struct Headway {
    /// Such as "Applying".
    pub doing: &'static str,
    pub done: usize,
    pub total: usize,
}

pub trait Sink {
    fn emit(&self, event: Event);

    /// `None` ends the phase.
    fn advance(&self, _headway: Option<Headway>) {}
}

/// Counts what is done in one phase, which ends when this is dropped.
pub struct Counter<'a> {
    sink: &'a dyn Sink,
    headway: Headway,
}

impl<'a> Counter<'a> {
    pub fn new(sink: &'a dyn Sink, doing: &'static str, total: usize) -> Self {
        let headway = Headway {
            doing,
            done: 0,
            total,
        };
        sink.advance(Some(headway));
        Self { sink, headway }
    }

    pub fn count(&mut self) {
        self.headway.done += 1;
        self.sink.advance(Some(self.headway));
    }
}

impl Drop for Counter<'_> {
    fn drop(&mut self) {
        self.sink.advance(None);
    }
}

impl Event {
    pub fn silent(kind: EventKind, phase: EventPhase, addr: &str) -> Self {
        Self {
            kind,
            phase,
            addr: Some(addr.to_owned()),
            ..Self::note(String::new())
        }
    }

    /// The message is `ADDR: TEXT`.
    pub fn progress(kind: EventKind, phase: EventPhase, addr: &str, text: &str) -> Self {
        Self {
            message: format!("{addr}: {text}"),
            ..Self::silent(kind, phase, addr)
        }
    }

    pub fn note(message: String) -> Self {
        Self {
            kind: EventKind::Note,
            phase: EventPhase::Done,
            addr: None,
            message,
            id: None,
            elapsed: None,
            txn: None,
        }
    }

    pub fn warning(text: impl std::fmt::Display) -> Self {
        Self::note(format!("Warning: {}", scrub(&text.to_string())))
    }

    pub fn after(mut self, elapsed: Duration) -> Self {
        self.message += &format!(" after {}", crate::time::show_duration(elapsed));
        self.elapsed = Some(elapsed);
        self
    }

    pub fn with_id(mut self, id: Option<&str>) -> Self {
        if let Some(id) = id {
            // An id is the provider's text, and must not be able to start a line of its own.
            self.message += &format!(" [id={}]", id.replace('\n', "\\n"));
            self.id = Some(id.to_owned());
        }
        self
    }
}

/// The line that `-v` prints for each phase of a command.
pub fn log_phase(phase: &str, started: Instant) {
    tracing::info!("{phase}: {:.1?}", started.elapsed());
}
