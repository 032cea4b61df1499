//! The protocol's messages, and their translation to this crate's types.

use std::time::{Duration, SystemTime};

use crate::schema::Encoding;
use crate::{
    Answer, AttributePath, Diagnostic, Error, Object, Reply, Schema, Step, Type, Value, ValueError,
};

/// Generated from `provider.proto`. The result is kept in the repository, so that a build needs no
/// compiler for Protocol Buffers, and a test keeps it up to date.
pub(super) mod proto {
    include!("../../proto/tfplugin6.rs");
}

/// Deferral is left off: pravo has no way to come back to a change in a later round.
pub(super) const CLIENT_CAPABILITIES: Option<proto::ClientCapabilities> =
    Some(proto::ClientCapabilities {
        write_only_attributes_allowed: true,
    });

pub(super) fn packed(msgpack: Vec<u8>) -> proto::Encoded {
    proto::Encoded {
        msgpack,
        json: Vec::new(),
    }
}

pub(super) fn encode(
    encoding: &Encoding<'_>,
    value: &Value,
) -> Result<Option<proto::Encoded>, ValueError> {
    Ok(Some(packed(encoding.encode_msgpack(value)?)))
}

pub(super) fn encode_identity(
    schema: &Schema,
    identity: Option<&Value>,
) -> Result<Option<proto::Identity>, ValueError> {
    let Some((schema, identity)) = schema.identity.as_ref().zip(identity) else {
        return Ok(None);
    };
    Ok(Some(proto::Identity {
        data: encode(&schema.block.encoding(), identity)?,
    }))
}

pub(super) fn raw(attributes: &serde_json::Value) -> Option<proto::RawState> {
    Some(proto::RawState {
        json: attributes.to_string().into_bytes(),
    })
}

pub(super) fn decode(
    encoding: &Encoding<'_>,
    encoded: Option<proto::Encoded>,
) -> Result<Value, Error> {
    decode_with(
        encoded,
        |bytes| encoding.decode_msgpack(bytes),
        |json| encoding.decode_json(json),
    )
}

pub(super) fn decode_typed(
    value_type: &Type,
    encoded: Option<proto::Encoded>,
) -> Result<Value, Error> {
    decode_with(
        encoded,
        |bytes| value_type.decode_msgpack(bytes),
        |json| value_type.decode_json(json),
    )
}

fn decode_with(
    encoded: Option<proto::Encoded>,
    from_msgpack: impl FnOnce(&[u8]) -> Result<Value, ValueError>,
    from_json: impl FnOnce(&serde_json::Value) -> Result<Value, ValueError>,
) -> Result<Value, Error> {
    let proto::Encoded { msgpack, json } = encoded.unwrap_or_default();
    let decoded = if !msgpack.is_empty() {
        from_msgpack(&msgpack)
    } else if !json.is_empty() {
        let parsed = serde_json::from_slice(&json)
            .map_err(|error| ValueError::new(format!("invalid JSON: {error}")));
        parsed.and_then(|json| from_json(&json))
    } else {
        Ok(Value::Null)
    };
    decoded.map_err(|error| {
        let summary = "Provider returned a value that does not fit its schema";
        Error::Contract(vec![Diagnostic::new(summary, error.message).at(error.path)])
    })
}

pub(super) fn decode_identity(
    schema: &Schema,
    identity: Option<proto::Identity>,
) -> Result<Option<Value>, Error> {
    let Some((schema, identity)) = schema.identity.as_ref().zip(identity) else {
        return Ok(None);
    };
    Ok(Some(decode(&schema.block.encoding(), identity.data)?)
        .filter(|identity| !identity.is_null()))
}

pub(super) fn decode_object(
    schema: &Schema,
    encoding: &Encoding<'_>,
    state: Option<proto::Encoded>,
    private: Vec<u8>,
    identity: Option<proto::Identity>,
) -> Result<Object, Error> {
    Ok(Object {
        value: decode(encoding, state)?,
        private,
        identity: decode_identity(schema, identity)?,
    })
}

pub(super) fn decode_path(path: proto::Path) -> AttributePath {
    use proto::path_step::Selector;
    let steps = path
        .steps
        .into_iter()
        .map_while(|step| match step.selector? {
            Selector::Attribute(key) | Selector::Key(key) => Some(Step::Key(key)),
            Selector::Index(index) => index.try_into().ok().map(Step::Index),
        });
    steps.collect()
}

pub(super) fn decode_time(timestamp: Option<proto::Timestamp>) -> Option<SystemTime> {
    let proto::Timestamp { seconds, nanos } = timestamp?;
    let since_epoch = Duration::from_secs(seconds.try_into().ok()?)
        + Duration::from_nanos(nanos.try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

/// The errors, with the warnings beside them. Whatever is not a warning counts as an error.
pub(super) fn split(diagnostics: Vec<proto::Diagnostic>) -> Reply<Vec<Diagnostic>> {
    let mut reply = Reply::new(Vec::new());
    for diagnostic in diagnostics {
        let is_warning = diagnostic.severity() == proto::Severity::Warning;
        let list = if is_warning {
            &mut reply.warnings
        } else {
            &mut reply.value
        };
        list.push(Diagnostic {
            summary: String::from_utf8_lossy(&diagnostic.summary).into_owned(),
            detail: String::from_utf8_lossy(&diagnostic.detail).into_owned(),
            path: diagnostic.path.map(decode_path).unwrap_or_default(),
        });
    }
    reply
}

/// Fails with the errors among `diagnostics`, and only otherwise reads the rest of the response.
pub(super) fn answer<T>(
    diagnostics: Vec<proto::Diagnostic>,
    read: impl FnOnce() -> Result<T, Error>,
) -> Answer<T> {
    let Reply {
        value: errors,
        warnings,
    } = split(diagnostics);
    if errors.is_empty() {
        Ok(Reply {
            value: read()?,
            warnings,
        })
    } else {
        Err(Error::Diagnostics(errors))
    }
}

pub(super) fn refuse_deferral(deferred: Option<proto::Nothing>) -> Result<(), Error> {
    match deferred {
        None => Ok(()),
        Some(_) => Err(Error::Contract(vec![Diagnostic::new(
            "Provider deferred a call",
            "pravo does not allow that",
        )])),
    }
}
