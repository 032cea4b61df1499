//! The settings of the S3 store, and the checks on them.

use std::fmt;
use std::time::Duration;

use crate::Error;
use crate::remote::{BucketAddress, Remote, is_endpoint};

/// STS accepts only sessions whose length lies between these two.
const MIN_SESSION: Duration = Duration::from_secs(15 * 60);
const MAX_SESSION: Duration = Duration::from_secs(12 * 60 * 60);

/// Where an S3 bucket is, and how to write to it. The region, endpoint and credentials come from
/// the AWS configuration if they are not set here.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct S3Settings {
    pub bucket: String,
    /// The folder in the bucket that holds the objects. Slashes at either end are ignored.
    pub prefix: String,
    pub region: Option<String>,
    pub endpoint: Option<String>,
    /// The AWS profile to use. It takes precedence over credentials in the environment.
    pub profile: Option<String>,
    pub access_key: Option<String>,
    pub secret_key: Option<String>,
    /// Whether the bucket is named in the path of a URL rather than in its host. By default it is
    /// if there is a custom endpoint.
    pub path_style: Option<bool>,
    /// A role to assume, using the credentials that the other settings give.
    pub assume_role: Option<AssumeRole>,
    /// Without this, the bucket's default encryption applies.
    pub encryption: Option<Encryption>,
    pub checksum: Option<Checksum>,
    /// How long the server may be silent during one request.
    pub timeout: Option<Duration>,
    /// If true, a missing bucket reads as empty, and the first write creates it.
    pub auto_create: bool,
}

/// An IAM role to assume through STS.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AssumeRole {
    pub role_arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<String>,
    pub duration: Option<Duration>,
    /// The endpoint of STS. The bucket's endpoint is not used for it.
    pub endpoint: Option<String>,
}

/// The server-side encryption that every write asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encryption {
    /// Encryption with keys that S3 manages (SSE-S3).
    S3,
    /// Encryption with a KMS key (SSE-KMS). Without `key_id`, the key that AWS manages is used.
    Kms { key_id: Option<String> },
}

/// The checksum that every write carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    None,
    /// The `Content-MD5` header, for servers that support none of the newer checksums.
    Md5,
    Crc32,
    Crc32c,
    Crc64Nvme,
    Sha1,
    Sha256,
}

/// Leaves out the keys, so that they cannot end up in a log.
impl fmt::Debug for S3Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("S3Settings")
            .field("bucket", &self.bucket)
            .field("prefix", &self.prefix)
            .field("region", &self.region)
            .field("endpoint", &self.endpoint)
            .field("profile", &self.profile)
            .finish_non_exhaustive()
    }
}

impl S3Settings {
    pub(super) fn check(&self) -> Result<Remote, Error> {
        let address = BucketAddress {
            scheme: "s3",
            bucket: &self.bucket,
            prefix: &self.prefix,
            endpoint: self.endpoint.as_deref(),
        };
        Remote::new(address, self.timeout, self.problem())
    }

    pub(super) fn kms_key_id(&self) -> Option<&str> {
        match &self.encryption {
            Some(Encryption::Kms { key_id }) => key_id.as_deref(),
            _ => None,
        }
    }

    fn problem(&self) -> Option<&'static str> {
        let is_region = |region: &str| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            !region.is_empty() && region.bytes().all(is_allowed)
        };
        if !self.region.as_deref().is_none_or(is_region) {
            Some("region must be a name such as eu-west-1")
        } else if self.access_key.is_some() != self.secret_key.is_some() {
            Some("access_key and secret_key must be set together")
        } else if !self
            .access_key
            .as_deref()
            .is_none_or(is_printable_without_spaces)
        {
            Some("access_key must be printable ASCII with no spaces")
        } else if !self.kms_key_id().is_none_or(is_printable_without_spaces) {
            Some("kms_key_id must be the id, ARN or alias of a key")
        } else {
            self.assume_role.as_ref()?.problem()
        }
    }
}

impl AssumeRole {
    fn problem(&self) -> Option<&'static str> {
        let is_allowed_length = |length| (MIN_SESSION..=MAX_SESSION).contains(&length);
        if !self.role_arn.starts_with("arn:") || !is_printable_without_spaces(&self.role_arn) {
            Some("assume_role.role_arn must be the ARN of a role")
        } else if !self.duration.is_none_or(is_allowed_length) {
            Some("assume_role.duration must be from 15m to 12h")
        } else if !self.endpoint.as_deref().is_none_or(is_endpoint) {
            Some("assume_role.endpoint must be a URL that starts with https:// or http://")
        } else {
            None
        }
    }
}

fn is_printable_without_spaces(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
