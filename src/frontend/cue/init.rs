//! The work on a root's providers that reads or writes its lock file and generated packages.

use super::{CueRoot, Generated, lock_file, packages};
use crate::install::{
    self, Extended, InitWarning, Listed, Platforms, Requirements, Setup, SetupError, Toolchain,
    Versions,
};

/// What `pravo init` did.
pub struct Initialised {
    pub generated: Generated,
    pub warnings: Vec<InitWarning>,
}

impl CueRoot {
    /// Installs the providers, then writes their packages and the lock file. It writes nothing in
    /// the root unless every required provider could be installed.
    pub async fn init(
        &self,
        setup: &Setup,
        requirements: &Requirements,
        versions: Versions,
    ) -> Result<Initialised, SetupError> {
        let mut lock = lock_file::read(&self.directory)?;
        let installation = install::install(setup, requirements, &mut lock, versions).await?;
        let generated = packages::write(&self.directory, installation.providers)?;
        lock_file::write(&self.directory, &lock)?;
        Ok(Initialised {
            generated,
            warnings: installation.warnings,
        })
    }

    /// Writes the packages of the providers that are installed already. It uses no network, and
    /// leaves the lock file alone.
    pub async fn generate(
        &self,
        setup: &Setup,
        requirements: Requirements,
    ) -> Result<Generated, SetupError> {
        let toolchain = self.toolchain(setup, requirements)?;
        let mut providers = Vec::new();
        for source in toolchain.sources() {
            providers.push(toolchain.describe(source).await?);
        }
        Ok(packages::write(&self.directory, providers)?)
    }

    /// Adds the hashes of other platforms to the lock file. It changes no version, and writes
    /// nothing unless every required provider succeeds.
    pub async fn lock_platforms(
        &self,
        setup: &Setup,
        requirements: &Requirements,
        platforms: Platforms<'_>,
    ) -> Result<Vec<Extended>, SetupError> {
        let mut lock = lock_file::read(&self.directory)?;
        let extended = install::lock_platforms(setup, requirements, &mut lock, platforms).await?;
        if !extended.is_empty() {
            lock_file::write(&self.directory, &lock)?;
        }
        Ok(extended)
    }

    /// The providers that the root requires or has locked. It starts none and uses no network.
    pub fn inventory(
        &self,
        setup: &Setup,
        requirements: &Requirements,
    ) -> Result<Vec<Listed>, SetupError> {
        let lock = lock_file::read(&self.directory)?;
        Ok(install::inventory(setup, requirements, &lock))
    }

    /// The installed providers. Fails unless each required one is there as the lock file pins it.
    pub fn toolchain(
        &self,
        setup: &Setup,
        requirements: Requirements,
    ) -> Result<Toolchain, SetupError> {
        let lock = lock_file::read(&self.directory)?;
        Toolchain::new(setup.clone(), requirements, lock)
    }
}
