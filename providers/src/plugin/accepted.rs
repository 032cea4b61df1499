//! The configurations that one provider process has found valid, and need not be asked about again.
//!
//! The instances of a resource often have the same configuration while their inputs are unknown, and
//! an apply validates again what its plan has validated.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ring::digest::{Context, SHA256};

/// Stands for one request to validate. It is a hash, since a configuration may be large or secret.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question(Box<[u8]>);

impl Question {
    pub(super) fn new(call: &str, request: &[u8]) -> Self {
        let mut context = Context::new(&SHA256);
        // No call's name has a zero in it, so two requests cannot run together into the same bytes.
        for part in [call.as_bytes(), &[0], request] {
            context.update(part);
        }
        Self(context.finish().as_ref().into())
    }
}

/// The questions that were answered with neither an error nor a warning.
#[derive(Default)]
pub(super) struct Accepted(Mutex<HashSet<Question>>);

impl Accepted {
    pub(super) fn contains(&self, question: &Question) -> bool {
        self.questions().contains(question)
    }

    pub(super) fn insert(&self, question: Question) {
        self.questions().insert(question);
    }

    pub(super) fn clear(&self) {
        self.questions().clear();
    }

    fn questions(&self) -> MutexGuard<'_, HashSet<Question>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
