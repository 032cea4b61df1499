//! Functions that encode text as Base64 or for a URL, and decode it.

mod charset;
mod names;

use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use super::gzip;
use super::support::{Outcome, decoded_text, of_strings, past_limit, refuse, reserve, string};
use crate::{Call, Function, Type, Value, limits};
use charset::Charset;

/// Go does not mind if the bits that are left over in the last character are set.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// What a query escapes. A space becomes a plus sign instead.
const QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b' ');

pub(super) fn functions() -> Vec<Function> {
    let text = |name, parameters: &[&str], body| of_strings(name, parameters, Type::String, body);
    vec![
        text("base64encode", &["str"], |call| {
            Ok(to_base64(call.string(0)?.as_bytes()))
        }),
        text("base64decode", &[], base64_decode).parameter(string("str").allow_marked()),
        text("base64gzip", &["str"], |call| {
            Ok(to_base64(&gzip::compress(call.string(0)?.as_bytes())))
        }),
        text("base64gunzip", &["str"], gunzip),
        text(
            "textencodebase64",
            &["string", "encoding"],
            |call| match charset(call)?.encode(call.string(0)?) {
                Some(bytes) => Ok(to_base64(&bytes)),
                None => unencodable(call, "it has a character that the encoding lacks"),
            },
        ),
        text(
            "textdecodebase64",
            &["source", "encoding"],
            |call| match charset(call)?.decode(&base64_argument(call)?) {
                Some(text) if !text.contains(char::REPLACEMENT_CHARACTER) => Ok(text.into()),
                _ => unencodable(call, "it has bytes that mean nothing in the encoding"),
            },
        ),
        text("urlencode", &["str"], |call| {
            let escaped = percent_encoding::utf8_percent_encode(call.string(0)?, QUERY);
            Ok(escaped.to_string().replace(' ', "+").into())
        }),
        text("urldecode", &["str"], url_decode),
    ]
}

pub(super) fn to_base64(bytes: &[u8]) -> Value {
    BASE64.encode(bytes).into()
}

/// Decodes Base64 that may be broken into lines.
pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

/// The bytes that the first argument encodes.
pub(super) fn base64_argument(call: &Call<'_>) -> Outcome<Vec<u8>> {
    from_base64(call.string(0)?).map_or_else(|| refuse(0, "it is not Base64 with padding"), Ok)
}

fn base64_decode(call: &Call<'_>) -> Outcome {
    match String::from_utf8(base64_argument(call)?) {
        Ok(text) => Ok(Value::from(text).with_marks(call.arguments[0].marks())),
        Err(_) => refuse(0, "the bytes that it encodes are not UTF-8"),
    }
}

fn gunzip(call: &Call<'_>) -> Outcome {
    let (compressed, mut bytes) = (base64_argument(call)?, Vec::new());
    let mut reader =
        flate2::bufread::MultiGzDecoder::new(&compressed[..]).take(limits::VALUE_SIZE + 1);
    (reader.read_to_end(&mut bytes))
        .or_else(|error| refuse(0, format!("it is not gzip: {error}")))?;
    reserve(bytes.len())?;
    decoded_text(bytes)
}

fn charset(call: &Call<'_>) -> Outcome<Charset> {
    let name = call.string(1)?;
    match names::find(name) {
        Some(Some(charset)) => Ok(charset),
        Some(None) => past_limit(1, format!("pravo does not support the encoding {name:?}")),
        None => refuse(
            1,
            format!("{name:?} is not the IANA name of a supported encoding"),
        ),
    }
}

fn unencodable(call: &Call<'_>, message: &str) -> Outcome {
    match charset(call)? {
        Charset::MultiByte(_) => past_limit(0, message),
        _ => refuse(0, message),
    }
}

fn url_decode(call: &Call<'_>) -> Outcome {
    let text = call.string(0)?.replace('+', " ");
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return refuse(0, "it has a % without two hexadecimal digits after it");
    }
    decoded_text(percent_encoding::percent_decode_str(&text).collect())
}
