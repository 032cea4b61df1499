//! Opens whichever store the settings describe, so that callers need not name any one of them.

use std::path::PathBuf;
use std::sync::Arc;

use crate::{Error, GcsSettings, GcsStore, LocalStore, S3Settings, S3Store, Store};

/// Which store to open, and where it is.
///
/// Paths are used as they are given, so a relative one starts at the working directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreSettings {
    Local { path: PathBuf },
    S3(Box<S3Settings>),
    Gcs(Box<GcsSettings>),
}

/// Checks the settings and loads credentials.
///
/// It sends no request to a bucket and creates no directory, so success does not show that the
/// store exists or can be reached.
pub async fn connect(settings: &StoreSettings) -> Result<Arc<dyn Store>, Error> {
    Ok(match settings.clone() {
        StoreSettings::Local { path } => Arc::new(LocalStore::new(path)),
        StoreSettings::S3(settings) => Arc::new(S3Store::connect(*settings).await?),
        StoreSettings::Gcs(settings) => Arc::new(GcsStore::connect(*settings).await?),
    })
}
