//! A root's providers: what it asks for, what its lock file pins, and what is installed.

mod init;
mod inventory;
mod lock_file;
mod packages;
mod platforms;
mod requirements;
mod toolchain;

use pravo_providers::{CacheError, InstallError, LaunchError};

pub use self::init::init;
pub use self::inventory::{Listed, Status, inventory};
pub use self::lock_file::LOCK_FILE;
pub use self::packages::{Generated, generate};
pub use self::platforms::{Extended, lock_platforms};
pub use self::requirements::Requirements;
pub use self::toolchain::{Setup, Toolchain};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Spec(#[from] crate::spec::SpecError),

    #[error(transparent)]
    Install(#[from] InstallError),

    #[error(transparent)]
    Cache(#[from] CacheError),

    #[error(transparent)]
    Launch(#[from] LaunchError),

    #[error(transparent)]
    File(#[from] crate::files::FileError),

    #[error("{LOCK_FILE} is damaged: {0}\nRestore it, or delete it and run \"pravo init\".")]
    DamagedLock(String),

    #[error("{LOCK_FILE} has format {0}, which a newer pravo wrote; upgrade pravo")]
    NewerLock(u64),

    #[error("the provider {0} is not in {LOCK_FILE}; run \"pravo init\"")]
    NotLocked(String),

    #[error(
        "{LOCK_FILE} has {name} {locked}, which {wanted:?} does not allow; run \"pravo init\", \
         which reads $version and $path only where they are plain strings in the provider's struct"
    )]
    OutdatedLock {
        name: String,
        locked: String,
        wanted: String,
    },
}
