//! The two streams, and a status that stays below what is written to them.

#![expect(
    clippy::disallowed_methods,
    reason = "all output goes through this module"
)]

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};

/// One for the process, because the log writes from any thread.
static STATUS: Mutex<Option<ProgressBar>> = Mutex::new(None);

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Error,
}

impl Stream {
    /// It is a terminal that has colour, and `NO_COLOR` and its like do not say otherwise.
    pub fn takes_colour(self) -> bool {
        let choice = match self {
            Self::Out => AutoStream::choice(&io::stdout()),
            Self::Error => AutoStream::choice(&io::stderr()),
        };
        choice != ColorChoice::Never
    }

    pub fn write_line(self, text: &str) -> io::Result<()> {
        let line = format!("{text}\n");
        let write = || match self {
            Self::Out => io::stdout().write_all(line.as_bytes()),
            Self::Error => io::stderr().write_all(line.as_bytes()),
        };
        match &*status() {
            Some(status) => status.suspend(write),
            None => write(),
        }
    }
}

/// Whether a person is watching. Some CI systems give their jobs a terminal, and a program at the
/// end of a pipe would write over the status.
pub fn is_watched() -> bool {
    io::stderr().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("CI").is_none()
        && std::env::var("TERM").is_ok_and(|name| name != "dumb")
}

/// Asks for a line of input. Where nothing will echo the answer, the prompt ends its own line.
pub fn prompt(text: &str) {
    let echoes = io::stdin().is_terminal() && io::stdout().is_terminal();
    let _ = write!(io::stdout(), "{text}{}", if echoes { " " } else { "\n" });
    let _ = io::stdout().flush();
}

/// Replaces the lines that stay at the foot of the terminal. `None` removes them.
pub fn set_status(text: Option<String>) {
    let mut status = status();
    let Some(text) = text else {
        status.take().inspect(ProgressBar::finish_and_clear);
        return;
    };
    if let Some(status) = &*status {
        status.set_message(text);
    } else {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let bar = status.insert(ProgressBar::no_length().with_style(style));
        bar.set_message(text);
    }
}

fn status() -> MutexGuard<'static, Option<ProgressBar>> {
    STATUS.lock().unwrap_or_else(PoisonError::into_inner)
}
