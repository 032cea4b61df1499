//! Fetching a root's modules, and pinning them.

use std::collections::BTreeMap;
use std::io::Write;

use futures::{StreamExt, TryStreamExt, stream};
use pravo_providers::{OciCredential, OciRepository};

use super::locations::{Location, Locations};
use super::module_file::{self, Required};
use super::{ARCHIVES, RegistryError, archive, credentials};
use crate::collect::CollectBTree;
use crate::files::{FileError, write_if_changed};
use crate::frontend::ProcessEnvironment;
use crate::frontend::cue::packages::module_directory;
use crate::frontend::cue::{CueRoot, LoadError};
use crate::install::CueModulePin;

const MODULE_TYPE: &str = "application/vnd.cue.module.v1+json";
const ARCHIVE_TYPE: &str = "application/zip";
const AT_ONCE: usize = 4;

impl CueRoot {
    /// Fetches the modules that are not installed, and pins all of them in the lock file. Returns
    /// the version of each. It comes before a [scan](Self::scan), which looks into the modules.
    pub async fn fetch_modules(
        &self,
        environment: &ProcessEnvironment,
    ) -> Result<BTreeMap<String, String>, LoadError> {
        let mut required = module_file::required(&module_directory(&self.directory))?;
        let mut lock = self.read_lock().map_err(RegistryError::from)?;
        if lock.cue_modules.is_empty() && !required.is_empty() && !self.imports_any_of(&required) {
            required.clear();
        }
        let fetching = stream::iter(&required).map(async |module| {
            let locked = lock.cue_modules.get(&module.name());
            let locked = locked.filter(|pin| pin.version == module.version);
            let pin = self.fetch_module(module, locked, environment).await?;
            Ok::<_, RegistryError>((module.name(), pin))
        });
        let pins = fetching.buffered(AT_ONCE).try_collect().await?;
        if lock.cue_modules != pins {
            lock.cue_modules = pins;
            self.write_lock(&lock).map_err(RegistryError::from)?;
        }
        let pins = lock.cue_modules.into_iter();
        Ok(pins.map(|(name, pin)| (name, pin.version)).collect_btree())
    }

    async fn fetch_module(
        &self,
        module: &Required,
        locked: Option<&CueModulePin>,
        environment: &ProcessEnvironment,
    ) -> Result<CueModulePin, RegistryError> {
        if let Some(pin) = locked
            && let Ok(Some(bytes)) = self.read_archive(pin)
            && archive::digest(&bytes) == pin.digest
        {
            return Ok(pin.clone());
        }
        let locations = Locations::parse(environment.get("CUE_REGISTRY"));
        let location = locations.and_then(|locations| locations.of(module));
        let location = location.map_err(RegistryError::Locations)?;
        // A public module needs no credential, so failing to get one matters only later.
        let (credential, remark) = match credentials::find(&location.host, environment).await {
            Ok(credential) => (credential, String::new()),
            Err(problem) => (None, format!("\nNo credential was sent: {problem}")),
        };
        let failed = |problem: String| RegistryError::Fetch {
            module: module.to_string(),
            problem,
        };
        let downloaded = download(&location, credential).await;
        let (announced, bytes) = downloaded.map_err(|problem| failed(problem + &remark))?;
        let digest = archive::digest(&bytes);
        if let Some(pin) = locked.filter(|pin| pin.digest != digest) {
            return Err(RegistryError::Republished {
                module: module.to_string(),
                locked: pin.digest.clone(),
                found: digest,
            });
        }
        if digest != announced {
            let problem = format!("its archive has the digest {digest}, and its manifest says");
            return Err(failed(format!("{problem} {announced}")));
        }
        archive::read(module, &bytes)?;
        let version = module.version.clone();
        let pin = CueModulePin { version, digest };
        self.write_archive(&pin, &bytes)?;
        Ok(pin)
    }

    /// Writes it in one step, so that a command running beside this one never reads half.
    fn write_archive(&self, pin: &CueModulePin, bytes: &[u8]) -> Result<(), FileError> {
        let (directory, path) = (self.directory.join(ARCHIVES), self.archive_path(pin));
        let ignore = directory.join(".gitignore");
        write_if_changed(&ignore, "*\n")?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(bytes)?;
            // A temporary file is private, and another user may be the one who plans.
            (file.as_file()).set_permissions(ignore.metadata()?.permissions())?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| FileError { path, error })
    }
}

/// The digest that the manifest gives for the module's archive, and that archive.
async fn download(
    location: &Location,
    credential: Option<OciCredential>,
) -> Result<(String, Vec<u8>), String> {
    let origin = format!("{}://{}", location.scheme, location.host);
    let repository = OciRepository::new(&origin, &location.repository, credential);
    let mut repository = repository.map_err(|error| error.to_string())?;
    let manifest = repository.manifest(&location.tag).await;
    let manifest = manifest.map_err(|error| error.to_string())?;
    let layer = manifest.layers.into_iter().next().filter(|layer| {
        manifest.config.media_type == MODULE_TYPE
            && layer.media_type == ARCHIVE_TYPE
            && CueModulePin::is_digest(&layer.digest)
    });
    let layer = layer.ok_or("what the registry has under its name is not a CUE module")?;
    if layer.size > archive::LARGEST.0 {
        let limit = archive::LARGEST;
        return Err(format!("it is larger than the limit of {limit}"));
    }
    let bytes = repository.blob(&layer.digest, archive::LARGEST.0).await;
    Ok((layer.digest, bytes.map_err(|error| error.to_string())?))
}
