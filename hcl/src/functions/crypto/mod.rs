//! Hashes, UUIDs and decryption.

mod private_key;

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encoding::{base64_argument, to_base64};
use super::files;
use super::support::{Outcome, decoded_text, number, of_strings, refuse, unknown};
use crate::{Call, Function, Type, Value};

pub(super) fn functions() -> Vec<Function> {
    let text = |name, parameters: &[&str], body| of_strings(name, parameters, Type::String, body);
    let of_text = |name, body| text(name, &["str"], body);
    let of_file = |name, body| text(name, &["path"], body);
    vec![
        of_text("md5", |call| text_hash::<Md5>(call).map(to_hex)),
        of_text("sha1", |call| text_hash::<Sha1>(call).map(to_hex)),
        of_text("sha256", |call| text_hash::<Sha256>(call).map(to_hex)),
        of_text("sha512", |call| text_hash::<Sha512>(call).map(to_hex)),
        of_text("base64sha256", |call| {
            Ok(to_base64(&text_hash::<Sha256>(call)?))
        }),
        of_text("base64sha512", |call| {
            Ok(to_base64(&text_hash::<Sha512>(call)?))
        }),
        of_file("filemd5", |call| file_hash::<Md5>(call).map(to_hex)),
        of_file("filesha1", |call| file_hash::<Sha1>(call).map(to_hex)),
        of_file("filesha256", |call| file_hash::<Sha256>(call).map(to_hex)),
        of_file("filesha512", |call| file_hash::<Sha512>(call).map(to_hex)),
        of_file("filebase64sha256", |call| {
            Ok(to_base64(&file_hash::<Sha256>(call)?))
        }),
        of_file("filebase64sha512", |call| {
            Ok(to_base64(&file_hash::<Sha512>(call)?))
        }),
        of_text("bcrypt", bcrypt).variadic(number("cost")),
        text("rsadecrypt", &["ciphertext", "privatekey"], rsa_decrypt),
        // All 128 bits are random, as in OpenTofu: none of them gives a version.
        text("uuid", &[], |call| match call.host().random_bytes() {
            Some(bytes) => Ok(Uuid::from_bytes(bytes).to_string().into()),
            None => unknown(call),
        }),
        text("uuidv5", &["namespace", "name"], named_uuid),
    ]
}

fn to_hex(bytes: Vec<u8>) -> Value {
    hex::encode(bytes).into()
}

fn text_hash<D: Digest>(call: &Call<'_>) -> Outcome<Vec<u8>> {
    Ok(D::digest(call.string(0)?.as_bytes()).to_vec())
}

fn file_hash<D: Digest>(call: &Call<'_>) -> Outcome<Vec<u8>> {
    let mut digest = D::new();
    files::scan(call, &mut |piece| digest.update(piece))?;
    Ok(digest.finalize().to_vec())
}

fn bcrypt(call: &Call<'_>) -> Outcome {
    const DEFAULT_COST: u32 = 10;
    const LONGEST_PASSWORD: usize = 72;
    let Some(salt) = call.host().random_bytes() else {
        return unknown(call);
    };
    let cost = match call.arguments.len() {
        1 => DEFAULT_COST,
        2 => match call.integer(1)? {
            ..4 => DEFAULT_COST,
            cost @ 4..=31 => cost as u32,
            _ => return refuse(1, "it must be at most 31"),
        },
        _ => return refuse(2, "too many arguments: it takes one or two"),
    };
    let password = call.string(0)?.as_bytes();
    if password.len() > LONGEST_PASSWORD {
        return refuse(0, format!("it is longer than {LONGEST_PASSWORD} bytes"));
    }
    let hash = bcrypt::hash_with_salt(password, cost, salt).or_else(|error| refuse(0, error))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn rsa_decrypt(call: &Call<'_>) -> Outcome {
    let ciphertext = base64_argument(call)?;
    let key = private_key::parse(call.string(1)?).or_else(|error| refuse(1, error))?;
    match key.decrypt(rsa::Pkcs1v15Encrypt, &ciphertext) {
        Ok(bytes) => decoded_text(bytes),
        Err(_) => refuse(0, "the key does not decrypt it"),
    }
}

fn named_uuid(call: &Call<'_>) -> Outcome {
    let text = call.string(0)?.as_str();
    let namespace = match text {
        "dns" => Some(Uuid::NAMESPACE_DNS),
        "url" => Some(Uuid::NAMESPACE_URL),
        "oid" => Some(Uuid::NAMESPACE_OID),
        "x500" => Some(Uuid::NAMESPACE_X500),
        // OpenTofu takes any two characters for the braces around a UUID.
        _ if text.len() == 38 => text.get(1..37).and_then(|inside| inside.parse().ok()),
        _ => text.to_ascii_lowercase().parse().ok(),
    };
    let Some(namespace) = namespace else {
        return refuse(0, "dns, url, oid, x500 or a UUID is required");
    };
    let hash = Sha1::new_with_prefix(namespace.as_bytes()).chain_update(call.string(1)?.as_bytes());
    let [bytes @ .., _, _, _, _]: [u8; 20] = hash.finalize().into();
    Ok(uuid::Builder::from_sha1_bytes(bytes)
        .into_uuid()
        .to_string()
        .into())
}
