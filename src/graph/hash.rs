//! The hash of a configuration. Records store it, so the encoding is part of the state format.

use pravo_providers::{AttributePath, Step, Value};
use sha2::{Digest, Sha256};

use super::Config;

/// Hashes `config` without the values at `left_out`. It is `None` if any other part is unknown.
pub(super) fn of(
    config: &Config,
    type_name: Option<&str>,
    left_out: &[&AttributePath],
) -> Option<String> {
    let mut digest = Sha256::new();
    feed_text(&mut digest, b't', type_name.unwrap_or_default());
    for path in &config.ignore_changes {
        feed_text(&mut digest, b'i', path);
    }
    feed(&mut digest, &config.value, &mut Vec::new(), left_out)?;
    // A plan hashes every node, and `hex::encode` builds its text one character at a time.
    let first_half = u128::from_be_bytes(*digest.finalize().first_chunk()?);
    Some(format!("{first_half:032x}"))
}

fn feed(
    digest: &mut Sha256,
    value: &Value,
    path: &mut Vec<Step>,
    left_out: &[&AttributePath],
) -> Option<()> {
    if left_out.iter().any(|hidden| hidden.steps() == &path[..]) {
        digest.update(b"*");
        return Some(());
    }
    let mut feed_child = |digest: &mut Sha256, step: &dyn Fn() -> Step, child: &Value| {
        // The path serves only to find what is left out, which is usually nothing.
        path.extend((!left_out.is_empty()).then(step));
        let fed = feed(digest, child, path, left_out);
        path.pop();
        fed
    };
    match value {
        Value::Unknown => return None,
        Value::Null => digest.update(b"0"),
        Value::Bool(flag) => digest.update(if *flag { b"T" } else { b"F" }),
        Value::Number(number) => feed_text(digest, b'n', number.as_str()),
        Value::String(text) => feed_text(digest, b's', text),
        Value::List(items) => {
            digest.update(b"[");
            for (index, item) in items.iter().enumerate() {
                feed_child(digest, &|| Step::Index(index), item)?;
            }
            digest.update(b"]");
        }
        Value::Map(entries) => {
            digest.update(b"{");
            for (key, entry) in entries {
                feed_text(digest, b'k', key);
                feed_child(digest, &|| Step::Key(key.clone()), entry)?;
            }
            digest.update(b"}");
        }
        // A provider that accepts any type can tell a list from a set with the same elements.
        Value::Dynamic(actual, inner) => {
            feed_text(digest, b'd', &actual.to_json().to_string());
            return feed(digest, inner, path, left_out);
        }
    }
    Some(())
}

fn feed_text(digest: &mut Sha256, tag: u8, text: &str) {
    digest.update([tag]);
    digest.update((text.len() as u64).to_be_bytes());
    digest.update(text);
}
