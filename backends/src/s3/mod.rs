//! Amazon S3, and servers that speak its protocol and honour `If-Match` and `If-None-Match`.

mod connection;
mod creation;
mod credentials;
mod errors;
mod interceptors;
mod settings;
mod trust;

use std::ops::ControlFlow;

use async_trait::async_trait;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::ServerSideEncryption;
use jiff::Timestamp;

use crate::remote::{Ending, PageBuilder, Remote, RequestError, Scope, tag};
use crate::store::only_page;
use crate::{
    Children, Condition, Entry, Error, EtagForm, Generation, Object, Page, Put, Store, Version, key,
};
use connection::Connection;
use creation::BucketCreator;
use interceptors::{CloseAfterFailure, LegacyChecksum, WholeListing};
pub use settings::{AssumeRole, Checksum, Encryption, S3Settings};

/// How the names of directory buckets and of their access points end. They list their keys in no
/// particular order, and cannot start after a given one.
const DIRECTORY_BUCKET_ENDINGS: [&str; 2] = ["--x-s3", "--xa-s3"];

/// A store in a folder of an S3 bucket.
///
/// Some MinIO releases ignore `If-Match` when the key is missing, and create the object. An object
/// that is written with [`Condition::At`] must therefore never be deleted.
pub struct S3Store {
    connection: Connection,
    creator: BucketCreator,
    etag_form: EtagForm,
}

impl S3Store {
    /// Checks the settings and finds credentials. It sends no request to the bucket.
    pub async fn connect(settings: S3Settings) -> Result<Self, Error> {
        Ok(Self {
            creator: BucketCreator::new(settings.auto_create),
            etag_form: EtagForm::default(),
            connection: Box::pin(Connection::open(settings)).await?,
        })
    }

    fn remote(&self) -> &Remote {
        &self.connection.remote
    }

    fn path(&self, key: &str) -> Result<String, Error> {
        key::check(self, key)?;
        Ok(self.remote().path(key))
    }

    /// Fetches one page of a listing. Returns `None` if the bucket is missing and the first write
    /// will create it.
    async fn page(
        &self,
        prefix: &str,
        scope: Scope<'_>,
        token: Option<String>,
        max_keys: Option<i32>,
    ) -> Result<Option<ListObjectsV2Output>, Error> {
        let after = scope.after().filter(|_| token.is_none());
        let request = (self.connection.client.list_objects_v2())
            .bucket(&self.connection.settings.bucket)
            .prefix(self.remote().path(prefix))
            .set_delimiter(scope.delimiter().map(str::to_owned))
            .set_start_after(after.map(|key| self.remote().path(key)))
            .set_continuation_token(token)
            .set_max_keys(max_keys)
            .customize()
            .interceptor(WholeListing);
        let reply = self.connection.send(0, Box::pin(request.send()));
        let page = self.creator.allow_missing_bucket(reply).await;
        page.map_err(|error| self.remote().error(prefix, &error))
    }

    /// Gives `take` each page, until it has had enough.
    async fn each_page(
        &self,
        prefix: &str,
        scope: Scope<'_>,
        mut take: impl FnMut(&ListObjectsV2Output) -> Result<ControlFlow<()>, Error>,
    ) -> Result<Ending, Error> {
        key::check_prefix(self, prefix)?;
        let mut token = None;
        while let Some(page) = self.page(prefix, scope, token.clone(), None).await? {
            let flow = take(&page)?;
            // A page must either say that it is the last or lead to a new one. Anything else would
            // make an incomplete listing look complete.
            match (page.is_truncated, page.next_continuation_token) {
                (Some(false), _) => break,
                (_, next @ Some(_)) if next != token => token = next,
                _ => {
                    let what = "end of the listing and no next page";
                    return Err(self.remote().incomplete_reply(prefix, what));
                }
            }
            if flow.is_break() {
                return Ok(Ending::NotReached);
            }
        }
        Ok(Ending::Reached)
    }

    fn entries(&self, page: &ListObjectsV2Output) -> Result<Vec<Entry>, Error> {
        let entries = page.contents().iter().map(|object| self.entry(object));
        entries.filter_map(Result::transpose).collect()
    }

    fn entry(&self, object: &aws_sdk_s3::types::Object) -> Result<Option<Entry>, Error> {
        let remote = self.remote();
        let path = object
            .key()
            .ok_or_else(|| remote.incomplete_reply("", "key"))?;
        let Some(key) = remote.key(path) else {
            return Ok(None);
        };
        let entity_tag = object
            .e_tag()
            .ok_or_else(|| remote.incomplete_reply(key, "ETag"))?;
        let modified = object
            .last_modified()
            .and_then(|time| Timestamp::from_millisecond(time.to_millis().ok()?).ok())
            .ok_or_else(|| remote.incomplete_reply(key, "modification time"))?;
        Ok(Some(Entry {
            key: key.to_owned(),
            tag: tag(entity_tag),
            modified,
        }))
    }

    /// Sends one write. Every object is written here, so that the encryption and checksum settings
    /// apply to all of them.
    async fn upload(
        &self,
        path: &str,
        body: &[u8],
        condition: &Condition,
    ) -> Result<Put, RequestError> {
        let settings = &self.connection.settings;
        let encryption = settings.encryption.as_ref().map(|kind| match kind {
            Encryption::S3 => ServerSideEncryption::Aes256,
            Encryption::Kms { .. } => ServerSideEncryption::AwsKms,
        });
        let request = (self.connection.client.put_object())
            .bucket(&settings.bucket)
            .key(path)
            .body(ByteStream::from(body.to_vec()))
            .set_checksum_algorithm(self.connection.checksum_algorithm())
            .set_server_side_encryption(encryption)
            .set_ssekms_key_id(settings.kms_key_id().map(str::to_owned));
        let request = match condition {
            Condition::Always => request,
            Condition::Absent => request.if_none_match("*"),
            Condition::At(version) => request.if_match(self.etag_form.spell(version)),
        };
        let request = (request.customize())
            .interceptor(LegacyChecksum(settings.checksum))
            .interceptor(CloseAfterFailure);
        let reply = self.connection.send(body.len(), Box::pin(request.send()));
        Ok(match reply.await?.e_tag {
            Some(entity_tag) => Put::Done(generation(entity_tag)),
            None => Put::Unknown("the server's reply has no ETag".to_owned()),
        })
    }
}

#[async_trait]
impl Store for S3Store {
    fn location(&self) -> String {
        self.remote().location()
    }

    fn location_of(&self, key: &str) -> String {
        self.remote().location_of(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        let remote = self.remote();
        let request = (self.connection.client.get_object())
            .bucket(&self.connection.settings.bucket)
            .key(self.path(key)?);
        let reply = self.connection.send(0, request.send());
        let reply = match self.creator.allow_missing_bucket(reply).await {
            Ok(Some(reply)) => reply,
            Err(error) if !error.is_missing_key() => return Err(remote.error(key, &error)),
            _ => return Ok(None),
        };
        let entity_tag = reply
            .e_tag
            .ok_or_else(|| remote.incomplete_reply(key, "ETag"))?;
        let body = self.connection.download(reply.body).await;
        Ok(Some(Object {
            body: body.map_err(|error| remote.error(key, &error))?,
            generation: generation(entity_tag),
        }))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let collect = |page: &ListObjectsV2Output| {
            entries.extend(self.entries(page)?);
            Ok(ControlFlow::Continue(()))
        };
        self.each_page(prefix, Scope::ALL, collect).await?;
        Ok(Page::whole(entries).entries)
    }

    async fn list_page(&self, prefix: &str, after: Option<&str>) -> Result<Option<Page>, Error> {
        let bucket = &self.connection.settings.bucket;
        if (DIRECTORY_BUCKET_ENDINGS.iter()).any(|ending| bucket.ends_with(ending)) {
            return only_page(self, prefix, after).await;
        }
        let mut builder = PageBuilder::new(after);
        let collect = |page: &ListObjectsV2Output| Ok(builder.add(self.entries(page)?));
        let ending = self.each_page(prefix, Scope::After(after), collect).await?;
        Ok(builder.finish(ending))
    }

    async fn children(&self, folder: &str) -> Result<Children, Error> {
        let (remote, mut children) = (self.remote(), Children::default());
        let collect = |page: &ListObjectsV2Output| {
            let objects = page.contents().iter();
            for key in objects.filter_map(|object| remote.key(object.key()?)) {
                children.add_object(folder, key);
            }
            let folders = page.common_prefixes().iter();
            for key in folders.filter_map(|it| remote.key(it.prefix()?.strip_suffix('/')?)) {
                children.add_folder(folder, key);
            }
            Ok(ControlFlow::Continue(()))
        };
        self.each_page(folder, Scope::Children, collect).await?;
        Ok(children)
    }

    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        let path = self.path(key)?;
        self.creator.resume(&self.connection).await?;
        let upload = || self.upload(&path, body, condition);
        let outcome = match self
            .creator
            .allow_missing_bucket(upload())
            .await
            .transpose()
        {
            Some(outcome) => outcome,
            None if matches!(condition, Condition::At(_)) => Ok(Put::Refused),
            None => {
                self.creator.create(&self.connection).await?;
                upload().await
            }
        };
        outcome.or_else(|error| self.remote().failed_write_outcome(key, condition, &error))
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        let request = (self.connection.client.delete_object())
            .bucket(&self.connection.settings.bucket)
            .key(self.path(key)?);
        let reply = self.connection.send(0, request.send());
        match self.creator.allow_missing_bucket(reply).await {
            Err(error) if !error.is_missing_key() => Err(self.remote().error(key, &error)),
            _ => Ok(()),
        }
    }

    async fn now(&self) -> Result<Timestamp, Error> {
        let request = async { self.page("", Scope::ALL, None, Some(1)).await.map(drop) };
        self.remote().now(request).await
    }

    fn etag_form(&self) -> Option<&EtagForm> {
        Some(&self.etag_form)
    }
}

fn generation(entity_tag: String) -> Generation {
    Generation {
        tag: tag(&entity_tag),
        version: Version(entity_tag),
    }
}
