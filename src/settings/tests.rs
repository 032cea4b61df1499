use std::path::Path;
use std::time::Duration;

use pravo_backends::{AssumeRole, Checksum, Encryption, GcsSettings, S3Settings, StoreSettings};
use serde_json::Value as Json;

use super::*;

/// Settings written as JSON, in which `"?"` stands for one that is unset.
fn value(json: &str) -> Value {
    fn convert(json: Json) -> Value {
        match json {
            Json::Bool(flag) => Value::Bool(flag),
            Json::String(text) if text == "?" => Value::Unset,
            Json::String(text) => Value::Text(text),
            Json::Array(items) => Value::List(items.into_iter().map(convert).collect()),
            Json::Object(entries) => Value::Section(
                entries
                    .into_iter()
                    .map(|(key, entry)| (key, convert(entry)))
                    .collect(),
            ),
            Json::Null | Json::Number(_) => Value::Other,
        }
    }
    convert(serde_json::from_str(json).unwrap())
}

fn s3(bucket: &str) -> S3Settings {
    S3Settings {
        bucket: bucket.into(),
        ..S3Settings::default()
    }
}

#[test]
fn what_is_left_out_has_a_default() {
    assert_eq!(Settings::read(&value("{}")), Ok(Settings::default()));
    for (json, expected) in [
        (
            "{}",
            StateSettings::Local {
                path: "pravo.state".into(),
            },
        ),
        (
            r#"{"path": "x"}"#,
            StateSettings::Local { path: "x".into() },
        ),
        (r#"{"bucket": "b"}"#, StateSettings::S3(s3("b").into())),
    ] {
        assert_eq!(StateSettings::read(&value(json)), Ok(expected), "{json}");
    }
}

#[test]
fn every_setting_reaches_its_field() {
    let settings = value(
        r#"{"refresh": "1h", "encryption": {"passphrase_env": "KEY", "key_command": ["a", "b"]},
            "state": {"backend": "s3", "bucket": "b", "prefix": "p", "region": "r", "endpoint": "e",
                "path_style": false, "profile": "f", "access_key": "ak", "secret_key": "sk",
                "kms_key_id": "k", "checksum": "crc64nvme", "timeout": "2s", "auto_create": true,
                "assume_role": {"role_arn": "arn", "session_name": "s", "external_id": "x",
                    "duration": "1m", "endpoint": "sts"}}}"#,
    );
    let text = |text: &str| Some(text.to_owned());
    let state = S3Settings {
        bucket: "b".into(),
        prefix: "p".into(),
        region: text("r"),
        endpoint: text("e"),
        profile: text("f"),
        access_key: text("ak"),
        secret_key: text("sk"),
        path_style: Some(false),
        assume_role: Some(AssumeRole {
            role_arn: "arn".into(),
            session_name: text("s"),
            external_id: text("x"),
            duration: Some(Duration::from_secs(60)),
            endpoint: text("sts"),
        }),
        encryption: Some(Encryption::Kms { key_id: text("k") }),
        checksum: Some(Checksum::Crc64Nvme),
        timeout: Some(Duration::from_secs(2)),
        auto_create: true,
    };
    let expected = Settings {
        state: StateSettings::S3(state.into()),
        refresh: RefreshAge::After(Duration::from_secs(3600)),
        encryption: KeySources {
            passphrase_env: text("KEY"),
            key_command: vec!["a".into(), "b".into()],
            ..KeySources::default()
        },
    };
    assert_eq!(Settings::read(&settings), Ok(expected));
}

#[test]
fn a_wrong_state_section_says_what_is_wrong() {
    for (json, message) in [
        (r#""hush""#, "must be a concrete struct"),
        (
            r#"{"typo": 1, "path": "?"}"#,
            "path: must be a concrete value, known before anything runs",
        ),
        (
            r#"{"path": null}"#,
            "path: must be a concrete string, known before anything runs",
        ),
        (r#"{"path": ""}"#, "path is empty"),
        (
            r#"{"path": 1, "prefix": "p"}"#,
            "prefix: not a setting of a local state (those are backend, path)",
        ),
        (
            r#"{"backend": "azure"}"#,
            r#"the backend "azure" is not supported; use "local", "s3" or "gcs""#,
        ),
        (r#"{"backend": "s3"}"#, "a state in S3 needs a bucket"),
        (
            r#"{"backend": "gcs", "bucket": ""}"#,
            "a state in GCS needs a bucket",
        ),
        (
            r#"{"bucket": "b", "anonymous": true}"#,
            "anonymous: not a setting of a state in S3 (those are backend, bucket, prefix, region, \
             endpoint, path_style, profile, access_key, secret_key, assume_role, encryption, \
             kms_key_id, checksum, timeout, auto_create)",
        ),
        (
            r#"{"bucket": "b", "secret_key": "hush"}"#,
            "give both access_key and secret_key, or neither",
        ),
        (
            r#"{"bucket": "b", "path_style": "hush"}"#,
            "path_style: must be a concrete bool, known before anything runs",
        ),
        (
            r#"{"bucket": "b", "checksum": "hush"}"#,
            "checksum: must be one of none, md5, crc32, crc32c, crc64nvme, sha1, sha256",
        ),
        (
            r#"{"bucket": "b", "encryption": "kms"}"#,
            "encryption: must be one of AES256, aws:kms",
        ),
        (
            r#"{"bucket": "b", "encryption": "AES256", "kms_key_id": "k"}"#,
            r#"kms_key_id goes only with encryption "aws:kms""#,
        ),
        (
            r#"{"bucket": "b", "timeout": "0s"}"#,
            r#"timeout: must be a duration such as "30s" or "1h""#,
        ),
        (
            r#"{"bucket": "b", "assume_role": {}}"#,
            "assume_role: a role needs a role_arn",
        ),
        (
            r#"{"bucket": "b", "assume_role": {"arn": "a"}}"#,
            "assume_role.arn: not a setting of a role (those are role_arn, session_name, \
             external_id, duration, endpoint)",
        ),
        (
            r#"{"backend": "gcs", "region": "r"}"#,
            "region: not a setting of a state in GCS (those are backend, bucket, prefix, \
             credentials, endpoint, anonymous, timeout)",
        ),
        (
            r#"{"backend": "gcs", "anonymous": true, "credentials": "k"}"#,
            "give credentials or anonymous, not both",
        ),
        (
            r#"{"backend": "gcs", "credentials": " {hush}"}"#,
            "credentials must be the path of a file",
        ),
    ] {
        let error = StateSettings::read(&value(json)).unwrap_err();
        assert_eq!(error.to_string(), message, "{json}");
    }
}

#[test]
fn other_wrong_settings_are_named_by_their_path() {
    for (json, message) in [
        (
            r#"{"stat": {}}"#,
            "stat: not a setting (those are state, refresh, encryption)",
        ),
        (r#"{"state": {"path": ""}}"#, "state: path is empty"),
        (
            r#"{"refresh": "soon"}"#,
            r#"refresh: "soon" is not "always", "never" or a duration such as "30m""#,
        ),
        (
            r#"{"encryption": "?"}"#,
            "encryption: must be a concrete value, known before anything runs",
        ),
        (
            r#"{"encryption": {}}"#,
            "encryption: give passphrase_env, recipients or key_command",
        ),
        (
            r#"{"encryption": {"passphrase": "hush"}}"#,
            "encryption.passphrase: not a setting of encryption (those are passphrase_env, \
             recipients, key_command)",
        ),
        (
            r#"{"encryption": {"passphrase_env": "hush hush"}}"#,
            "encryption.passphrase_env: must be the name of an environment variable, not a passphrase",
        ),
        (
            r#"{"encryption": {"key_command": []}}"#,
            "encryption.key_command: must be a concrete list of one or more strings, known before \
             anything runs",
        ),
    ] {
        let error = Settings::read(&value(json)).unwrap_err();
        assert_eq!(error.to_string(), message, "{json}");
    }
}

#[test]
fn a_wrong_recipient_is_not_quoted() {
    let error = encryption_in(&value(r#"{"encryption": {"recipients": ["hush"]}}"#));
    let message = error.unwrap_err().to_string();
    assert!(
        message.starts_with("encryption.recipients: not an age public key"),
        "{message}"
    );
    assert!(!message.contains("hush"), "{message}");
}

#[test]
fn a_folder_inherits_only_from_a_state_of_the_same_service() {
    let folder = BucketFolder {
        service: BucketService::S3,
        bucket: "plans",
        prefix: "ci",
    };
    for (json, region, auto_create) in [
        ("{}", None, false),
        (
            r#"{"state": {"backend": "gcs", "bucket": "plans", "anonymous": true}}"#,
            None,
            false,
        ),
        (
            r#"{"state": {"bucket": "?", "prefix": "?", "region": "r", "auto_create": true}}"#,
            Some("r"),
            false,
        ),
        (
            r#"{"state": {"bucket": "plans", "auto_create": true}}"#,
            None,
            true,
        ),
    ] {
        let expected = S3Settings {
            prefix: "ci".into(),
            region: region.map(str::to_owned),
            auto_create,
            ..s3("plans")
        };
        let found = StateSettings::for_folder(&value(json), folder);
        assert_eq!(found, Ok(StateSettings::S3(expected.into())), "{json}");
    }
}

#[test]
fn relative_paths_start_at_the_root() {
    let gcs = GcsSettings {
        bucket: "b".into(),
        credentials: Some("/estate/key.json".into()),
        ..GcsSettings::default()
    };
    for (json, expected) in [
        (
            "{}",
            StoreSettings::Local {
                path: "/estate/pravo.state".into(),
            },
        ),
        (
            r#"{"path": "/other"}"#,
            StoreSettings::Local {
                path: "/other".into(),
            },
        ),
        (
            r#"{"backend": "gcs", "bucket": "b", "credentials": "key.json"}"#,
            StoreSettings::Gcs(gcs.into()),
        ),
    ] {
        let settings = StateSettings::read(&value(json)).unwrap();
        assert_eq!(settings.resolve(Path::new("/estate")), expected, "{json}");
    }
}
