//! The places that one provider may come from, and asking the servers among them in turn.

use std::path::PathBuf;

use super::config::{InstallConfig, Place};
use super::error::Problem;
use super::network_mirror::NetworkMirror;
use super::progress::Subject;
use super::registry::Registry;
use super::release::Release;
use super::remote::Remote;
use super::{Constraints, Installer, Source, Version};

pub(super) struct Route<'a> {
    installer: &'a Installer,
    config: &'a InstallConfig,
    pub source: &'a Source,
    /// The filesystem mirrors.
    pub mirrors: Vec<PathBuf>,
    /// The other places, in their order.
    servers: Vec<Place>,
}

impl<'a> Route<'a> {
    pub(super) fn new(
        installer: &'a Installer,
        config: &'a InstallConfig,
        source: &'a Source,
    ) -> Self {
        let places: Vec<Place> = match (&installer.network_mirror, &config.methods) {
            _ if !installer.plugin_dirs.is_empty() => {
                let directories = installer.plugin_dirs.iter().cloned();
                directories.map(Place::FilesystemMirror).collect()
            }
            (Some(base), _) => vec![Place::NetworkMirror(base.clone())],
            (None, Some(methods)) => (methods.iter().filter(|method| method.serves(source)))
                .map(|method| method.place.clone())
                .collect(),
            (None, None) => vec![Place::Registry],
        };
        let (mut mirrors, mut servers) = (Vec::new(), Vec::new());
        for place in places {
            match place {
                Place::FilesystemMirror(directory) => mirrors.push(directory),
                server => servers.push(server),
            }
        }
        Self {
            installer,
            config,
            source,
            mirrors,
            servers,
        }
    }

    pub(super) fn has_only_mirrors(&self) -> bool {
        self.servers.is_empty() && !self.mirrors.is_empty()
    }

    /// The newest allowed version on any of the servers, from the first that has it.
    pub(super) async fn newest(
        &self,
        constraints: &Constraints,
    ) -> Result<(Version, Release), Problem> {
        let mut best: Result<(Version, Release), Problem> = Err(Problem::NoMethod);
        for server in &self.servers {
            let offer = async {
                let remote = self.open(server).await?;
                (remote.newest(self.installer, self.source, constraints)).await
            };
            best = match (best, offer.await) {
                (_, Err(problem)) if !problem.is_absence() => return Err(problem),
                (Ok(best), Ok(offer)) if best.0 >= offer.0 => Ok(best),
                (Ok(best), Err(_)) => Ok(best),
                (_, offer) => offer,
            };
        }
        best
    }

    /// The package on the first server that has it, and that server.
    pub(super) async fn release(&self, subject: Subject<'_>) -> Result<(Remote, Release), Problem> {
        let mut absence = Problem::NoMethod;
        for server in &self.servers {
            let found = async {
                let remote = self.open(server).await?;
                match remote.release(subject).await? {
                    Some(release) => Ok((remote, release)),
                    None => Err(remote.lacks(subject)),
                }
            };
            absence = match found.await {
                Ok(found) => return Ok(found),
                Err(problem) if problem.is_absence() => problem,
                Err(problem) => return Err(problem),
            };
        }
        Err(absence)
    }

    async fn open(&self, server: &Place) -> Result<Remote, Problem> {
        let (source, tokens) = (self.source, &self.config.tokens);
        match server {
            Place::NetworkMirror(base) => {
                NetworkMirror::new(base, source, tokens).map(Remote::Mirror)
            }
            Place::Registry => {
                let base = self.installer.registry.as_deref();
                let registry = Registry::discover(source, base, self.config).await;
                registry.map(Remote::Registry)
            }
            _ => Err(Problem::OciMirror),
        }
    }
}
