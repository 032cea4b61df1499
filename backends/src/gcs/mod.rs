//! Google Cloud Storage, through its XML API.
//!
//! A [`Version`] is an object's generation number. Listings do not show generation numbers, so a
//! tag is the object's ETag.

mod credentials;
mod environment;
mod errors;
mod impersonation;
mod transport;
mod xml;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, RetryConfig, StaticCredentialProvider, UpdateVersion,
};

use crate::remote::{BucketAddress, Ending, PageBuilder, Remote, RequestError, Scope, causes, tag};
use crate::{
    Children, Condition, Entry, Error, Failure, Generation, Object, Page, Put, Store, Version, key,
};
use errors::classify;
use transport::Transport;

/// Where a GCS bucket is, and which credentials to use for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GcsSettings {
    pub bucket: String,
    /// The folder in the bucket that holds the objects. Slashes at either end are ignored.
    pub prefix: String,
    /// A file of credentials. Without one, they are found as OpenTofu finds them.
    pub credentials: Option<PathBuf>,
    pub endpoint: Option<String>,
    /// If true, no credentials are looked up or sent.
    pub anonymous: bool,
    /// How long the server may be silent during one request.
    pub timeout: Option<Duration>,
}

/// A store in a folder of a GCS bucket.
pub struct GcsStore {
    client: GoogleCloudStorage,
    remote: Arc<Remote>,
}

impl GcsSettings {
    fn check(&self) -> Result<Remote, Error> {
        let address = BucketAddress {
            scheme: "gs",
            bucket: &self.bucket,
            prefix: &self.prefix,
            endpoint: self.endpoint.as_deref(),
        };
        let problem = (self.anonymous && self.credentials.is_some())
            .then_some("anonymous and credentials must not be set together");
        Remote::new(address, self.timeout, problem)
    }
}

impl GcsStore {
    /// Checks the settings and finds credentials. It sends no request to the bucket.
    pub async fn connect(settings: GcsSettings) -> Result<Self, Error> {
        let remote = Arc::new(settings.check()?);
        let transport = Transport::open(&settings, Arc::clone(&remote)).await?;
        // The transport authorises requests. An empty token keeps `object_store` from looking for
        // credentials of its own.
        let bearer = String::new();
        let no_token = StaticCredentialProvider::new(GcpCredential { bearer });
        let mut builder = GoogleCloudStorageBuilder::new()
            .with_bucket_name(&settings.bucket)
            .with_credentials(Arc::new(no_token))
            .with_http_connector(transport)
            // Retries are left to `Client`. If `object_store` sent a conditional write twice, the
            // second request could be refused because the first had succeeded.
            .with_retry(RetryConfig {
                max_retries: 0,
                ..RetryConfig::default()
            });
        if let Some(endpoint) = &settings.endpoint {
            builder = builder.with_base_url(endpoint.trim_end_matches('/'));
        }
        match builder.build() {
            Ok(client) => Ok(Self { client, remote }),
            Err(error) => Err(remote.error("", &RequestError::NotSent(causes(&error)))),
        }
    }

    fn path(&self, key: &str) -> Result<Path, Error> {
        key::check(self, key)?;
        // `Path::from` would escape some characters, and the object would get another name.
        let path = Path::parse(self.remote.path(key));
        path.map_err(|error| Error::Key(Failure::new(self.location(), key, error)))
    }

    /// Fetches one page of a listing. `ObjectStore::list` cannot be used, because it accepts only
    /// whole segments as a prefix.
    async fn page(
        &self,
        prefix: &str,
        scope: Scope<'_>,
        page_token: Option<String>,
        max_keys: Option<usize>,
    ) -> Result<PaginatedListResult, Error> {
        let after = scope.after().filter(|_| page_token.is_none());
        let options = PaginatedListOptions {
            delimiter: scope.delimiter().map(Into::into),
            offset: after.map(|key| self.remote.path(key)),
            page_token,
            max_keys,
            ..PaginatedListOptions::default()
        };
        let path = self.remote.path(prefix);
        let page = self.client.list_paginated(Some(&path), options).await;
        page.map_err(|error| self.remote.error(prefix, &classify(&error)))
    }

    /// Gives `take` each page, until it has had enough.
    async fn each_page(
        &self,
        prefix: &str,
        scope: Scope<'_>,
        mut take: impl FnMut(&ListResult) -> Result<ControlFlow<()>, Error>,
    ) -> Result<Ending, Error> {
        key::check_prefix(self, prefix)?;
        let mut token = None;
        loop {
            let page = self.page(prefix, scope, token.clone(), None).await?;
            let flow = take(&page.result)?;
            match page.page_token.filter(|next| !next.is_empty()) {
                None => return Ok(Ending::Reached),
                next if next != token => token = next,
                _ => return Err(self.remote.incomplete_reply(prefix, "next page")),
            }
            if flow.is_break() {
                return Ok(Ending::NotReached);
            }
        }
    }

    fn entries(&self, prefix: &str, page: &ListResult) -> Result<Vec<Entry>, Error> {
        let entries = page.objects.iter().map(|object| self.entry(prefix, object));
        entries.filter_map(Result::transpose).collect()
    }

    fn entry(&self, prefix: &str, object: &ObjectMeta) -> Result<Option<Entry>, Error> {
        let remote = &self.remote;
        // `object_store` removes the final slash from the marker of the listed folder, which then
        // no longer starts with the prefix and must be skipped.
        let key = remote.key(object.location.as_ref());
        let Some(key) = key.filter(|key| key.starts_with(prefix)) else {
            return Ok(None);
        };
        let entity_tag = object.e_tag.as_deref();
        let modified = Timestamp::from_millisecond(object.last_modified.timestamp_millis());
        Ok(Some(Entry {
            key: key.to_owned(),
            tag: tag(entity_tag.ok_or_else(|| remote.incomplete_reply(key, "ETag"))?),
            modified: modified.map_err(|_| remote.incomplete_reply(key, "modification time"))?,
        }))
    }
}

#[async_trait]
impl Store for GcsStore {
    fn location(&self) -> String {
        self.remote.location()
    }

    fn location_of(&self, key: &str) -> String {
        self.remote.location_of(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        let path = self.path(key)?;
        let read = async {
            let reply = self.client.get(&path).await?;
            let generation = generation(&reply.meta.e_tag, &reply.meta.version);
            Ok((reply.bytes().await?, generation))
        };
        match read.await.map_err(|error| classify(&error)) {
            Ok((body, generation)) => Ok(Some(Object {
                body: body.into(),
                generation: generation
                    .ok_or_else(|| self.remote.incomplete_reply(key, "generation"))?,
            })),
            Err(error) if error.is_missing_key() => Ok(None),
            Err(error) => Err(self.remote.error(key, &error)),
        }
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let collect = |page: &ListResult| {
            entries.extend(self.entries(prefix, page)?);
            Ok(ControlFlow::Continue(()))
        };
        self.each_page(prefix, Scope::ALL, collect).await?;
        Ok(Page::whole(entries).entries)
    }

    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        let mut builder = PageBuilder::new(after);
        let collect = |page: &ListResult| Ok(builder.add(self.entries(prefix, page)?));
        let ending = self.each_page(prefix, Scope::After(after), collect).await?;
        Ok(builder.finish(ending))
    }

    async fn children(&self, folder: &str) -> Result<Children, Error> {
        let (remote, mut children) = (&self.remote, Children::default());
        let collect = |page: &ListResult| {
            let objects = page.objects.iter();
            for key in objects.filter_map(|object| remote.key(object.location.as_ref())) {
                children.add_object(folder, key);
            }
            let folders = page.common_prefixes.iter();
            for key in folders.filter_map(|path| remote.key(path.as_ref())) {
                children.add_folder(folder, key);
            }
            Ok(ControlFlow::Continue(()))
        };
        self.each_page(folder, Scope::Children, collect).await?;
        Ok(children)
    }

    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        let options = PutOptions {
            mode: match condition {
                Condition::Always => PutMode::Overwrite,
                Condition::Absent => PutMode::Create,
                Condition::At(version) => PutMode::Update(UpdateVersion {
                    e_tag: None,
                    version: Some(version.0.clone()),
                }),
            },
            // Google would serve an object that anybody may read from its cache, for an hour.
            attributes: Attributes::from_iter([(Attribute::CacheControl, "no-store")]),
            ..PutOptions::default()
        };
        let (path, payload) = (self.path(key)?, body.to_vec().into());
        match self.client.put_opts(&path, payload, options).await {
            Ok(reply) => Ok(match generation(&reply.e_tag, &reply.version) {
                Some(generation) => Put::Done(generation),
                None => Put::Unknown("the server's reply has no generation".to_owned()),
            }),
            Err(error) => self
                .remote
                .failed_write_outcome(key, condition, &classify(&error)),
        }
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        let outcome = self.client.delete(&self.path(key)?).await;
        match outcome.map_err(|error| classify(&error)) {
            Err(error) if !error.is_missing_key() => Err(self.remote.error(key, &error)),
            _ => Ok(()),
        }
    }

    async fn now(&self) -> Result<Timestamp, Error> {
        let request = async { self.page("", Scope::ALL, None, Some(1)).await.map(drop) };
        self.remote.now(request).await
    }
}

fn generation(entity_tag: &Option<String>, version: &Option<String>) -> Option<Generation> {
    Some(Generation {
        tag: tag(entity_tag.as_deref()?),
        version: Version(version.clone()?),
    })
}
