//! The modules that `pravo init` has installed, and those that `tofu init` has.
//!
//! A module's directory is its `path.module`, which often ends up in a recorded attribute. So
//! OpenTofu's copy is used where it fits, and an adopted state then plans no change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pravo_hcl::functions::clean_path;
use pravo_providers::{DEFAULT_HOST, Version};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::source::{Package, RemoteSource};
use super::{OWN_MODULES, Wanted};
use crate::collect::CollectBTree;
use crate::files::{FileError, write_if_changed};
use crate::frontend::hcl::files::Files;
use crate::install::ModulePin;

const MANIFEST: &str = "modules.json";

pub struct Installed {
    own: BTreeMap<String, Entry>,
    opentofu: BTreeMap<String, Entry>,
    /// During an upgrade, the only calls that count as installed.
    upgraded: Option<BTreeSet<String>>,
    /// What the root's lock file has, if that covers modules.
    pub pins: BTreeMap<String, ModulePin>,
}

/// An installed module that fits its call.
#[derive(Clone)]
pub struct Found {
    pub key: String,
    pub version: Option<Version>,
    /// Where the module is, relative to the root.
    pub directory: String,
    /// The download that holds it.
    pub package: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    key: String,
    /// pravo keeps only a digest, since a URL may hold a password.
    source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    dir: String,
    /// It was asked for as newer than any copy that OpenTofu has.
    #[serde(default)]
    upgraded: bool,
    /// The files of the download, in order. A module may write others beside them.
    #[serde(default)]
    files: Vec<String>,
}

impl Found {
    pub fn is_own(&self) -> bool {
        self.package.starts_with(OWN_MODULES)
    }
}

impl Installed {
    /// A manifest that cannot be read lists nothing, so `pravo init` mends it.
    pub fn read(files: &Files) -> Self {
        let entries = |directory: &Path| {
            let bytes = files.read_unrecorded(&directory.join(MANIFEST));
            let manifest = serde_json::from_slice::<Manifest>(&bytes.unwrap_or_default());
            let entries = manifest.unwrap_or_default().modules.into_iter();
            let is_call = |entry: &Entry| entry.key.split('.').all(pravo_hcl::is_identifier);
            (entries.filter(is_call).map(|it| (it.key.clone(), it))).collect_btree()
        };
        Self {
            own: entries(Path::new(OWN_MODULES)),
            opentofu: entries(&files.of_opentofu("modules")),
            upgraded: None,
            pins: BTreeMap::new(),
        }
    }

    /// From now on a call counts as installed only once it has been [confirmed](Self::confirm).
    pub fn begin_upgrade(&mut self) {
        self.upgraded = Some(BTreeSet::new());
    }

    pub(in crate::frontend::hcl) fn find(&self, wanted: &Wanted, files: &Files) -> Option<Found> {
        let is_current = (self.upgraded.as_ref()).is_none_or(|keys| keys.contains(&wanted.key));
        self.fitting(wanted, files).filter(|_| is_current)
    }

    /// Asks for just the pinned version, if there is one that the call allows.
    pub(in crate::frontend::hcl) fn hold_to_pin(&self, wanted: &mut Wanted) {
        let pin = self.pins.get(&wanted.key);
        let pin = pin.filter(|pin| pin.source == short_digest(&digest(&wanted.source)));
        if let Some(version) = pin.and_then(|pin| pin.version.as_ref())
            && wanted.version.allows(version)
            && let Ok(exactly) = format!("= {version}").parse()
        {
            wanted.version = exactly;
        }
    }

    /// The key of a module that pravo has installed, and the pin that its files have now.
    pub fn pin(&self, found: &Found, root: &Path) -> (String, ModulePin) {
        let (entry, mut hash) = (self.own.get(&found.key), Sha256::new());
        for name in entry.into_iter().flat_map(|entry| &entry.files) {
            let content = std::fs::read(root.join(&found.package).join(name));
            let content = content.map(|bytes| hex::encode(Sha256::digest(bytes)));
            hash.update(format!("{} {name:?}\n", content.unwrap_or_default()));
        }
        let pin = ModulePin {
            source: entry.map(|it| short_digest(&it.source)).unwrap_or_default(),
            version: found.version.clone(),
            hash: format!("sha256:{}", hex::encode(hash.finalize())),
        };
        (found.key.clone(), pin)
    }

    /// What fits the call, even if an upgrade has yet to look for something newer.
    pub(super) fn fitting(&self, wanted: &Wanted, files: &Files) -> Option<Found> {
        let fits = |entry: &&Entry| {
            (entry.version.as_ref()).is_none_or(|version| wanted.version.allows(version))
                && files.root().join(&entry.dir).is_dir()
        };
        let own = self.own.get(&wanted.key).filter(fits);
        let own = own.filter(|entry| entry.source == digest(&wanted.source));
        let theirs = self.opentofu.get(&wanted.key).filter(fits);
        let theirs = theirs.filter(|entry| is_spelling_of(&entry.source, &wanted.source));
        let is_superseded = |theirs: &&Entry| {
            own.is_some_and(|own| {
                own.upgraded && (own.version.is_none() || own.version > theirs.version)
            })
        };
        let (entry, directory) = match theirs.filter(|theirs| !is_superseded(theirs)) {
            Some(theirs) => (theirs, files.of_opentofu("modules")),
            None => (own?, OWN_MODULES.into()),
        };
        Some(Found {
            key: wanted.key.clone(),
            version: entry.version.clone(),
            directory: clean_path(&entry.dir),
            package: clean_path(&directory.join(&wanted.key).to_string_lossy()),
        })
    }

    pub(super) fn confirm(&mut self, key: &str) {
        if let Some(keys) = &mut self.upgraded {
            keys.insert(key.to_owned());
        }
    }

    pub(super) fn add(
        &mut self,
        wanted: &Wanted,
        version: Option<Version>,
        directory: String,
        files: Vec<String>,
    ) {
        let entry = Entry {
            key: wanted.key.clone(),
            source: digest(&wanted.source),
            version,
            dir: directory,
            upgraded: self.upgraded.is_some(),
            files,
        };
        self.own.insert(wanted.key.clone(), entry);
        self.confirm(&wanted.key);
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.own.remove(key);
    }

    pub(super) fn own_keys(&self) -> impl Iterator<Item = &String> {
        self.own.keys()
    }

    pub(super) fn write(&self, root: &Path) -> Result<(), FileError> {
        let modules = self.own.values().cloned().collect();
        let text = format!("{:#}\n", serde_json::json!(Manifest { modules }));
        write_if_changed(&root.join(OWN_MODULES).join(MANIFEST), &text)
    }
}

/// Terraform records its own registry for a source that names none.
fn is_spelling_of(recorded: &str, source: &RemoteSource) -> bool {
    let in_default = (recorded.strip_prefix("registry.terraform.io/"))
        .map(|rest| format!("{DEFAULT_HOST}/{rest}"));
    let mut spellings = std::iter::once(recorded).chain(in_default.as_deref());
    spellings.any(|text| text.parse().as_ref() == Ok(source))
}

fn short_digest(digest: &str) -> String {
    digest.chars().take(16).collect()
}

fn digest(source: &RemoteSource) -> String {
    let package = match &source.package {
        Package::Registry(address) => address.to_string(),
        Package::Git(git) => format!(
            "git::{} {}",
            git.url,
            git.reference.as_deref().unwrap_or("")
        ),
        Package::Archive(it) => format!("{} {}", it.url, it.sha256.as_deref().unwrap_or("")),
        Package::Pointer(url) => url.to_string(),
        Package::Directory(path) => path.clone(),
    };
    hex::encode(Sha256::digest(format!("{package} {}", source.subdirectory)))
}
