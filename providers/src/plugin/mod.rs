//! Running a provider's binary and talking to it.

mod accepted;
mod calls;
mod channel;
mod codec;
mod connection;
mod output;
mod process;
mod schema;
mod terminal;
mod wire;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

pub use process::kill_all;
pub use terminal::{is_terminal_lent, reclaim_terminal};

use crate::error::LastOutput;
use crate::{CachedSchema, Error, Provider};
use calls::Plugin;
use connection::{Connection, Handshake};
use process::Process;

const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct LaunchOptions {
    /// What logs and errors call the provider. By default, the name of the binary.
    pub name: Option<String>,
    /// Where the provider's relative paths start. By default, the current directory.
    pub working_dir: Option<PathBuf>,
    /// Leave the provider's own logs on. They arrive as `tracing` events at the debug level.
    pub verbose_logs: bool,
    /// Saves decoding the schema, and even asking for it if the provider allows that.
    pub schema: Option<Arc<CachedSchema>>,
    /// Variables to set beyond the inherited ones.
    pub environment: Vec<(String, String)>,
}

impl LaunchOptions {
    pub(crate) fn name_or(&self, binary: &Path) -> String {
        self.name.clone().unwrap_or_else(|| {
            binary
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot run the provider {}: {error}", binary.display())]
    Spawn { binary: PathBuf, error: io::Error },
    #[error("the provider {} did not start: {reason}{}", binary.display(), LastOutput(stderr))]
    Handshake {
        binary: PathBuf,
        reason: String,
        stderr: Vec<String>,
    },
    #[error("cannot get the schema of {name}: {error}")]
    Schema { name: String, error: Error },
}

/// Starts a provider in a process group of its own, out of reach of signals to pravo's. If that
/// group needs the terminal, it is lent it; see [`is_terminal_lent`].
///
/// It ends on [`Provider::shutdown`], on [`kill_all`], when the last handle is dropped, and when
/// this process ends in any way.
pub async fn launch(
    binary: &Path,
    options: LaunchOptions,
) -> Result<Arc<dyn Provider>, LaunchError> {
    launch_on(Handle::current(), binary, options).await
}

/// The same, with the connection driven by `runtime`.
pub async fn launch_on(
    runtime: Handle,
    binary: &Path,
    options: LaunchOptions,
) -> Result<Arc<dyn Provider>, LaunchError> {
    let name = options.name_or(binary);
    let spawned = Process::spawn(binary, &name, &options).await;
    let (process, first_line) = spawned.map_err(|error| LaunchError::Spawn {
        binary: binary.to_owned(),
        error,
    })?;

    let connect = async {
        let Ok(line) = first_line.await else {
            let exit = process.wait(Duration::from_secs(1)).await;
            return Err(exit.map_or("it closed its output".to_owned(), |exit| {
                format!("it ended ({exit})")
            }));
        };
        let handshake = Handshake::parse(&line)?;
        Ok((handshake.protocol, handshake.connect(runtime).await?))
    };
    let connected = tokio::time::timeout(START_TIMEOUT, connect).await;
    let (protocol, channel) = connected
        .unwrap_or_else(|_| {
            Err(format!(
                "it did not answer within {} seconds",
                START_TIMEOUT.as_secs()
            ))
        })
        .map_err(|reason| LaunchError::Handshake {
            binary: binary.to_owned(),
            reason,
            stderr: process.output().last_lines(),
        })?;
    tracing::info!(provider = %name, pid = process.id(), protocol = protocol.number(), "provider started");

    let plugin = Plugin::new(Connection::new(process, protocol, channel), options.schema).await;
    Ok(Arc::new(
        plugin.map_err(|error| LaunchError::Schema { name, error })?,
    ))
}
