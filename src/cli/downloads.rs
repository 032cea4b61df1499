//! Where providers are fetched from, and what a person sees of it.

use std::collections::BTreeMap;
use std::time::Duration;

use pravo_providers::{Activity, Assurance, Platform, Progress};
use tokio::sync::mpsc;

use super::args::Mirrors;
use super::context::Context;
use super::environment::variable;
use super::error::CliError;
use crate::frontend::cli_config::{CliConfig, CliConfigWarning};
use crate::frontend::{Inputs, Root};
use crate::install::Setup;
use crate::stopwatch;

/// Often enough that a CI job does not look stuck, and seldom enough to keep its log short.
const BETWEEN_LINES: Duration = Duration::from_secs(5);

impl Mirrors {
    /// Runs `work` with these mirrors, and shows its downloads. A flag beats either variable, and a
    /// variable beats OpenTofu's CLI configuration.
    pub async fn run<T, E: Into<CliError>>(
        &self,
        context: &Context,
        work: impl AsyncFnOnce(&Setup) -> Result<T, E>,
    ) -> Result<T, CliError> {
        let mut setup = context.workspace.setup().clone();
        let installer = &mut setup.installer;
        if !self.plugin_dir.is_empty() || self.provider_mirror.is_some() {
            let directories = self.plugin_dir.iter();
            installer.plugin_dirs = directories
                .map(|path| context.workspace.root().join(path))
                .collect();
            installer.network_mirror = self.provider_mirror.clone();
        }
        // With a filesystem mirror, that configuration matters only to modules.
        let has_modules = match context.workspace.files(&Inputs::default()) {
            Root::Cue(root) => root.scan().is_ok_and(|scan| !scan.modules.is_empty()),
            Root::Hcl(_) => true,
        };
        if installer.plugin_dirs.is_empty() || has_modules {
            let config = CliConfig::load(&variable).map_err(CliError::other)?;
            for warning in &config.warnings {
                context.ui.warn(&warning_text(warning));
            }
            installer.cache_dirs.extend(config.cache_dir);
            setup.config = config.install;
        }
        let (listener, mut news) = mpsc::unbounded_channel();
        installer.listener = Some(listener);

        // The setup moves into the work, so the listener is dropped when that ends, and the loop
        // below ends with it.
        let working = async move { work(&setup).await };
        let showing = async {
            let (ui, started) = (&context.ui, stopwatch::now());
            let mut meter = Meter::new(if ui.has_status_line() {
                Amounts::OnStatusLine
            } else {
                Amounts::InLog
            });
            while let Some(progress) = news.recv().await {
                let line = meter.line_for(&progress, started.elapsed());
                ui.status_line(None);
                match (line, &progress.activity) {
                    (Some(line), Activity::Warning(_)) => ui.warn(&line),
                    (Some(line), _) => ui.aside(line),
                    (None, _) => {}
                }
                ui.status_line(meter.status());
            }
            ui.status_line(None);
        };
        tokio::join!(working, showing).0.map_err(Into::into)
    }
}

fn warning_text(warning: &CliConfigWarning) -> String {
    match warning {
        CliConfigWarning::MissingFile(path) => {
            format!("the CLI configuration {} does not exist", path.display())
        }
        CliConfigWarning::CredentialsHelper(place) => format!(
            "{place}: pravo runs no credentials_helper; give a token in a credentials block or a \
             TF_TOKEN_ variable"
        ),
        CliConfigWarning::DevOverrides(place) => {
            format!(
                "{place}: pravo does not use dev_overrides; put the build in a mirror, or in CUE give the provider a $path"
            )
        }
    }
}

/// Where the amounts that have been received are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Amounts {
    /// On one line that is redrawn.
    OnStatusLine,
    /// On lines of their own, now and then.
    InLog,
}

struct Meter {
    amounts: Amounts,
    running: BTreeMap<String, Transfer>,
}

struct Transfer {
    received: u64,
    total: Option<u64>,
    last_line: Duration,
}

impl Meter {
    fn new(amounts: Amounts) -> Self {
        Self {
            amounts,
            running: BTreeMap::new(),
        }
    }

    /// The line to keep, if this news deserves one.
    fn line_for(&mut self, progress: &Progress, now: Duration) -> Option<String> {
        let mut name = format!("{} {}", progress.source.short(), progress.version);
        if progress.platform != Platform::current() {
            name += &format!(" for {}", progress.platform);
        }
        let text = match &progress.activity {
            Activity::Waiting => "Waiting for another process to install it...".to_owned(),
            Activity::Warning(text) => text.clone(),
            &Activity::Downloading { received: 0, total } => {
                let transfer = Transfer {
                    received: 0,
                    total,
                    last_line: now,
                };
                let size = total.map(|total| format!(" {}", megabytes(total)));
                let again = self
                    .running
                    .insert(name.clone(), transfer)
                    .map(|_| " again");
                let (size, again) = (size.unwrap_or_default(), again.unwrap_or_default());
                format!("Downloading{size}{again}...")
            }
            &Activity::Downloading { received, .. } => {
                let transfer = self.running.get_mut(&name)?;
                transfer.received = received;
                if self.amounts == Amounts::OnStatusLine || now < transfer.last_line + BETWEEN_LINES
                {
                    return None;
                }
                transfer.last_line = now;
                format!("Still downloading... {}", amount(received, transfer.total))
            }
            Activity::Downloaded(assurance) => {
                self.running.remove(&name);
                match assurance {
                    Assurance::Signed(key) => format!("Downloaded; signed by the key {key}"),
                    Assurance::Checksum => {
                        "Downloaded; its checksum matches, with no signature to check".to_owned()
                    }
                    Assurance::None => "Downloaded; the mirror gives no checksum".to_owned(),
                }
            }
        };
        Some(format!("{name}: {text}"))
    }

    /// All running downloads as one, so that the line never wraps.
    fn status(&self) -> Option<String> {
        if self.running.is_empty() {
            return None;
        }
        let received = self.running.values().map(|each| each.received).sum();
        let mut totals = self.running.values().map(|each| each.total);
        let total = totals.try_fold(0, |sum: u64, total| sum.checked_add(total?));
        Some(amount(received, total))
    }
}

fn amount(received: u64, total: Option<u64>) -> String {
    match total {
        Some(total) => format!("{} of {}", megabytes(received), megabytes(total)),
        None => megabytes(received),
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten megabytes of a hundred arrive every two seconds.
    fn lines_of_a_slow_download(meter: &mut Meter) -> Vec<String> {
        let line_at = |step: u64| {
            let progress = Progress {
                source: "hashicorp/aws".parse().unwrap(),
                version: "6.0.0".parse().unwrap(),
                platform: Platform::current(),
                activity: Activity::Downloading {
                    received: step * 10_000_000,
                    total: Some(100_000_000),
                },
            };
            meter.line_for(&progress, Duration::from_secs(step * 2))
        };
        (0..8).filter_map(line_at).collect()
    }

    #[test]
    fn a_log_gets_a_line_every_few_seconds() {
        assert_eq!(
            lines_of_a_slow_download(&mut Meter::new(Amounts::InLog)),
            [
                "hashicorp/aws 6.0.0: Downloading 100.0 MB...",
                "hashicorp/aws 6.0.0: Still downloading... 30.0 MB of 100.0 MB",
                "hashicorp/aws 6.0.0: Still downloading... 60.0 MB of 100.0 MB",
            ]
        );
    }

    #[test]
    fn a_terminal_gets_the_amount_on_its_status_line() {
        let mut meter = Meter::new(Amounts::OnStatusLine);
        assert_eq!(lines_of_a_slow_download(&mut meter).len(), 1);
        assert_eq!(meter.status().unwrap(), "70.0 MB of 100.0 MB");
    }
}
