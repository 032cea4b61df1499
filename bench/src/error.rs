use std::io;
use std::process::ExitStatus;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("PRAVO_RELEASE_BINARY does not name a file; run scripts/bench, which builds one")]
    NoBinary,
    #[error("{command} should succeed and print {expected:?}, but it ended with {status}:\n{tail}")]
    WrongOutcome {
        command: String,
        expected: String,
        status: ExitStatus,
        /// The last lines that it printed.
        tail: String,
    },
    #[error("the page {page:?} should have {expected:?}")]
    WrongPage { page: String, expected: String },
    #[error("cannot start the proxy: {0}")]
    Proxy(io::Error),
    #[error("cannot remove {path}: {source}")]
    Remove { path: String, source: io::Error },
    #[error("cannot read the module in {path}: {source}")]
    Module { path: String, source: io::Error },
    #[error("cannot print the table: {0}")]
    Print(#[from] io::Error),
}
