//! The settings of a state in S3.

use pravo_backends::{AssumeRole, Checksum, Encryption, S3Settings};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::state::{duration, required};
use super::{Mistake, SettingsError, Value};
use crate::redaction;

#[derive(Deserialize)]
#[serde(rename = "a setting of a state in S3", deny_unknown_fields)]
struct Fields {
    #[serde(rename = "backend")]
    _backend: Option<IgnoredAny>,
    bucket: Option<String>,
    #[serde(default)]
    prefix: String,
    region: Option<String>,
    endpoint: Option<String>,
    path_style: Option<bool>,
    profile: Option<String>,
    access_key: Option<String>,
    secret_key: Option<String>,
    assume_role: Option<RoleFields>,
    encryption: Option<EncryptionName>,
    kms_key_id: Option<String>,
    checksum: Option<ChecksumName>,
    timeout: Option<String>,
    #[serde(default)]
    auto_create: bool,
}

#[derive(Deserialize)]
#[serde(rename = "a setting of a role", deny_unknown_fields)]
struct RoleFields {
    role_arn: Option<String>,
    session_name: Option<String>,
    external_id: Option<String>,
    duration: Option<String>,
    endpoint: Option<String>,
}

#[derive(Deserialize)]
enum EncryptionName {
    #[serde(rename = "AES256")]
    S3,
    #[serde(rename = "aws:kms")]
    Kms,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ChecksumName {
    None,
    Md5,
    Crc32,
    Crc32c,
    Crc64Nvme,
    Sha1,
    Sha256,
}

pub(super) fn read(section: &Value) -> Result<S3Settings, SettingsError> {
    let fields = Fields::deserialize(section)?;
    if fields.access_key.is_some() != fields.secret_key.is_some() {
        return Err(Mistake::IncompleteKeyPair.into());
    }
    if let Some(key) = &fields.secret_key {
        redaction::learn(key, redaction::Kind::Unstorable);
    }
    let encryption = match (fields.encryption, fields.kms_key_id) {
        (None, None) => None,
        (Some(EncryptionName::S3), None) => Some(Encryption::S3),
        (Some(EncryptionName::S3), Some(_)) => return Err(Mistake::KmsKeyWithoutKms.into()),
        (Some(EncryptionName::Kms) | None, key_id) => Some(Encryption::Kms { key_id }),
    };
    let role = fields.assume_role.map(read_role).transpose();
    Ok(S3Settings {
        bucket: required(fields.bucket, Mistake::NoS3Bucket)?,
        prefix: fields.prefix,
        region: fields.region,
        endpoint: fields.endpoint,
        path_style: fields.path_style,
        profile: fields.profile,
        access_key: fields.access_key,
        secret_key: fields.secret_key,
        assume_role: role.map_err(|error| error.under("assume_role"))?,
        encryption,
        checksum: fields.checksum.map(Checksum::from),
        timeout: duration("timeout", fields.timeout)?,
        auto_create: fields.auto_create,
    })
}

fn read_role(fields: RoleFields) -> Result<AssumeRole, SettingsError> {
    Ok(AssumeRole {
        role_arn: required(fields.role_arn, Mistake::NoRoleArn)?,
        session_name: fields.session_name,
        external_id: fields.external_id,
        duration: duration("duration", fields.duration)?,
        endpoint: fields.endpoint,
    })
}

impl From<ChecksumName> for Checksum {
    fn from(name: ChecksumName) -> Self {
        match name {
            ChecksumName::None => Self::None,
            ChecksumName::Md5 => Self::Md5,
            ChecksumName::Crc32 => Self::Crc32,
            ChecksumName::Crc32c => Self::Crc32c,
            ChecksumName::Crc64Nvme => Self::Crc64Nvme,
            ChecksumName::Sha1 => Self::Sha1,
            ChecksumName::Sha256 => Self::Sha256,
        }
    }
}
