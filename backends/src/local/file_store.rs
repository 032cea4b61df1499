//! Single files in a directory that belongs to the user.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{blocking, if_present, listing, object, or_current_directory};
use crate::{Condition, Entry, Error, Failure, Object, Put, Store};

/// A store for files that the user names, such as saved plans. Its keys are plain file names.
///
/// It creates no directory and leaves no other file behind. A version is a digest of the content,
/// so a conditional write notices if any other program has replaced or edited the file.
#[derive(Clone)]
pub struct FileStore {
    directory: PathBuf,
}

impl FileStore {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            directory: or_current_directory(directory),
        }
    }

    async fn with_path<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        if matches!(key, "" | "." | "..") || key.contains(['/', '\0']) {
            let failure = Failure::new(self.location(), key, "it is not a file name");
            return Err(Error::Key(failure));
        }
        let path = self.directory.join(key);
        blocking(self, key, move || work(&path)).await
    }
}

#[async_trait]
impl Store for FileStore {
    fn location(&self) -> String {
        self.directory.display().to_string()
    }

    async fn get(&self, key: &str) -> Result<Option<Object>, Error> {
        self.with_path(key, object::read).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Entry>, Error> {
        let (directory, owned_prefix) = (self.directory.clone(), prefix.to_owned());
        let work = move || listing::files(&directory, &owned_prefix);
        blocking(self, prefix, work).await
    }

    async fn put(&self, key: &str, body: &[u8], condition: &Condition) -> Result<Put, Error> {
        let (body, condition) = (body.to_vec(), condition.clone());
        self.with_path(key, move |path| {
            // Symbolic links are resolved first. Otherwise the rename would replace the link and
            // leave the file that it points to unchanged.
            let target = if_present(fs::canonicalize(path))?;
            object::write(target.as_deref().unwrap_or(path), &body, &condition)
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        self.with_path(key, object::remove).await
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "this machine's clock is the store's clock"
    )]
    async fn now(&self) -> Result<Timestamp, Error> {
        Ok(Timestamp::now())
    }
}
