//! Schemas on disk, so that commands need not start a provider to learn its types.
//!
//! A file is one line of JSON, the index, followed by the JSON of each type. It is named after the
//! binary's fingerprint and put in place by a rename, so processes share it without locks.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::schema::{Block, Capabilities, Family, Function, ProviderSchema, Schema};
use crate::{Error, Executable, LaunchError, LaunchOptions, launch};

/// Part of each file's name, so that versions of pravo that disagree do not meet.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error("cannot write the schema cache {}: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error("the schema cache {} is damaged ({error}); delete that file and try again", path.display())]
    Damaged { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("cannot get the schema of {name}: {error}")]
    Provider { name: String, error: Box<Error> },
}

#[derive(Clone, Debug)]
pub struct SchemaCache {
    directory: PathBuf,
}

/// Where each entry lies after the index: its offset and its length.
type Spans = BTreeMap<String, (u64, u64)>;

#[derive(Debug, Serialize, Deserialize)]
struct Index {
    provider: Block,
    provider_meta: Option<Block>,
    capabilities: Capabilities,
    resources: Spans,
    data_sources: Spans,
    ephemerals: Spans,
    functions: Spans,
    body_length: u64,
}

/// A provider's schema, of which only the types that are asked for are read.
#[derive(Debug)]
pub struct CachedSchema {
    path: PathBuf,
    file: File,
    body_start: u64,
    index: Index,
    parsed: Mutex<HashMap<(u64, u64), Arc<Schema>>>,
}

impl SchemaCache {
    /// The cache in `schemas` under pravo's home directory.
    pub fn new(home: &Path) -> Self {
        Self {
            directory: home.join("schemas"),
        }
    }

    /// A file that cannot be read counts as absent, and is written anew.
    pub fn get(&self, executable: &Executable) -> Option<CachedSchema> {
        CachedSchema::open(self.path(executable)).ok()
    }

    pub fn put(
        &self,
        executable: &Executable,
        schema: &ProviderSchema,
    ) -> Result<CachedSchema, CacheError> {
        let path = self.path(executable);
        (self.write(&path, schema))
            .and_then(|()| CachedSchema::open(path.clone()))
            .map_err(|error| CacheError::Write { path, error })
    }

    /// The cached schema. If there is none, starts the provider to ask for it, and ends it again.
    pub async fn get_or_fetch(
        &self,
        executable: &Executable,
        options: LaunchOptions,
    ) -> Result<CachedSchema, CacheError> {
        if let Some(cached) = self.get(executable) {
            return Ok(cached);
        }
        let name = options.name_or(&executable.path);
        let provider = launch(&executable.path, options).await?;
        let schema = provider.schema().await;
        provider.shutdown().await;
        self.put(
            executable,
            &*schema.map_err(|error| CacheError::Provider {
                name,
                error: error.into(),
            })?,
        )
    }

    fn path(&self, executable: &Executable) -> PathBuf {
        self.directory
            .join(format!("{}.v{FORMAT}", executable.fingerprint))
    }

    fn write(&self, path: &Path, schema: &ProviderSchema) -> io::Result<()> {
        let mut body = Vec::new();
        let index = Index {
            provider: schema.provider.clone(),
            provider_meta: schema.provider_meta.clone(),
            capabilities: schema.capabilities,
            resources: append(&mut body, &schema.resources)?,
            data_sources: append(&mut body, &schema.data_sources)?,
            ephemerals: append(&mut body, &schema.ephemerals)?,
            functions: append(&mut body, &schema.functions)?,
            body_length: body.len() as u64,
        };
        let mut head = serde_json::to_vec(&index)?;
        head.push(b'\n');

        fs::create_dir_all(&self.directory)?;
        let readable = fs::Permissions::from_mode(0o644);
        let mut file = tempfile::Builder::new()
            .permissions(readable)
            .tempfile_in(&self.directory)?;
        file.write_all(&head)?;
        file.write_all(&body)?;
        file.persist(path)?;
        Ok(())
    }
}

fn append<T: Serialize>(body: &mut Vec<u8>, entries: &BTreeMap<String, T>) -> io::Result<Spans> {
    let mut spans = Spans::new();
    for (name, entry) in entries {
        let start = body.len();
        serde_json::to_writer(&mut *body, entry)?;
        spans.insert(name.clone(), (start as u64, (body.len() - start) as u64));
    }
    Ok(spans)
}

impl CachedSchema {
    fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::open(&path)?;
        let mut head = Vec::new();
        let body_start = BufReader::new(&file).read_until(b'\n', &mut head)? as u64;
        let index: Index = serde_json::from_slice(&head)?;
        if file.metadata()?.len().checked_sub(body_start) != Some(index.body_length) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Self {
            path,
            file,
            body_start,
            index,
            parsed: Mutex::default(),
        })
    }

    /// The schema of the provider's own configuration.
    pub fn provider(&self) -> &Block {
        &self.index.provider
    }

    pub fn provider_meta(&self) -> Option<&Block> {
        self.index.provider_meta.as_ref()
    }

    pub fn capabilities(&self) -> Capabilities {
        self.index.capabilities
    }

    /// The names of the types of a family, sorted.
    pub fn names(&self, family: Family) -> impl Iterator<Item = &str> {
        self.spans(family).keys().map(String::as_str)
    }

    /// One type's schema, or `None` if the provider has no such type. It is parsed only once.
    pub fn schema(&self, family: Family, name: &str) -> Result<Option<Arc<Schema>>, CacheError> {
        let Some(&span) = self.spans(family).get(name) else {
            return Ok(None);
        };
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(schema) = parsed.get(&span) {
            return Ok(Some(Arc::clone(schema)));
        }
        let schema = Arc::new(self.read(span)?);
        parsed.insert(span, Arc::clone(&schema));
        Ok(Some(schema))
    }

    pub fn function(&self, name: &str) -> Result<Option<Function>, CacheError> {
        self.index
            .functions
            .get(name)
            .map(|&span| self.read(span))
            .transpose()
    }

    /// Everything, which for a large provider is megabytes.
    pub fn load_all(&self) -> Result<ProviderSchema, CacheError> {
        Ok(ProviderSchema {
            provider: self.index.provider.clone(),
            provider_meta: self.index.provider_meta.clone(),
            capabilities: self.index.capabilities,
            resources: self.read_all(&self.index.resources)?,
            data_sources: self.read_all(&self.index.data_sources)?,
            ephemerals: self.read_all(&self.index.ephemerals)?,
            functions: self.read_all(&self.index.functions)?,
        })
    }

    fn spans(&self, family: Family) -> &Spans {
        match family {
            Family::Resource => &self.index.resources,
            Family::DataSource => &self.index.data_sources,
            Family::Ephemeral => &self.index.ephemerals,
        }
    }

    fn read_all<T: DeserializeOwned>(
        &self,
        spans: &Spans,
    ) -> Result<BTreeMap<String, T>, CacheError> {
        spans
            .iter()
            .map(|(name, &span)| Ok((name.clone(), self.read(span)?)))
            .collect()
    }

    fn read<T: DeserializeOwned>(&self, (offset, length): (u64, u64)) -> Result<T, CacheError> {
        let read = || {
            if offset.saturating_add(length) > self.index.body_length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut bytes = vec![0; length as usize];
            self.file
                .read_exact_at(&mut bytes, self.body_start + offset)?;
            Ok(serde_json::from_slice(&bytes)?)
        };
        read().map_err(|error| CacheError::Damaged {
            path: self.path.clone(),
            error,
        })
    }
}
