//! The last line of defence: striking known secrets out of text that others wrote.
//!
//! What pravo prints of values is masked by where they came from. But a provider may quote a value
//! in an error or a log line, so each secret that passes through this process is remembered here.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pravo_providers::{AttributePath, Value, normalize};

const MASK: &str = "(sensitive)";

/// Shorter secrets are not struck out. They occur in most messages by chance, so striking them
/// would ruin the message and show where they fit.
const SHORTEST: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Sensitive,
    /// A credential, or the value of a write-only attribute.
    Unstorable,
}

/// The known secrets, longest first, so that one that contains another is struck out whole.
type Secrets = BTreeMap<(Reverse<usize>, String), Kind>;

/// There is one set for the process, because there is one log and one terminal.
static SECRETS: Mutex<Secrets> = Mutex::new(BTreeMap::new());

fn secrets() -> MutexGuard<'static, Secrets> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn learn(secret: &str, kind: Kind) {
    let mut secrets = secrets();
    let mut add = |form: &str, kind: Kind| {
        if form.len() >= SHORTEST {
            let known = secrets.entry((Reverse(form.len()), form.to_owned()));
            known
                .and_modify(|known| *known = kind.max(*known))
                .or_insert(kind);
        }
    };
    add(secret, kind);
    add(&normalize(secret.to_owned()), kind);
    // A message may quote the secret as JSON or Go would, or may show only one of its lines.
    let quoted = serde_json::Value::from(secret).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    let in_go = (quoted.replace('<', "\\u003c").replace('>', "\\u003e")).replace('&', "\\u0026");
    let lines = secret
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= 4 * SHORTEST);
    for form in lines.chain([quoted, &in_go]) {
        add(form, Kind::Sensitive);
    }
}

pub fn learn_at<'a>(value: &Value, paths: impl IntoIterator<Item = &'a AttributePath>, kind: Kind) {
    let parts = paths.into_iter().filter_map(|path| value.at(path));
    parts.flat_map(texts).for_each(|secret| learn(secret, kind));
}

/// The strings and numbers in `value` that are long enough to be told from chance.
pub fn texts(value: &Value) -> Vec<&str> {
    let text = match value.untagged() {
        Value::String(text) => text.as_str(),
        Value::Number(number) => number.as_str(),
        Value::List(items) => return items.iter().flat_map(texts).collect(),
        Value::Map(entries) => return entries.values().flat_map(texts).collect(),
        _ => "",
    };
    (text.len() >= SHORTEST)
        .then_some(text)
        .into_iter()
        .collect()
}

pub fn scrub(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (_, secret) in secrets().keys() {
        if text.contains(secret) {
            let pieces = text.split(MASK).map(|piece| piece.replace(secret, MASK));
            text = pieces.collect::<Vec<_>>().join(MASK).into();
        }
    }
    text
}

/// Whether `text` is a credential or a write-only value, or nearly all of one.
pub fn is_unstorable(text: &str) -> bool {
    let is_most_of = |secret: &str| secret.len() <= 2 * text.len() && secret.contains(text);
    let secrets = secrets();
    let mut unstorable = secrets
        .iter()
        .filter(|(_, kind)| **kind == Kind::Unstorable);
    unstorable.any(|((_, secret), _)| is_most_of(secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_however_it_is_quoted() {
        learn("tr0ub\"4<dor\nand its second, longer line", Kind::Sensitive);
        learn("sensi", Kind::Sensitive);
        for said in [
            "tr0ub\"4<dor\nand its second, longer line",
            r#"tr0ub\"4<dor\nand its second, longer line"#,
            r#"tr0ub\"4\u003cdor\nand its second, longer line"#,
            "and its second, longer line",
        ] {
            assert_eq!(scrub(&format!("bad {said}!")), "bad (sensitive)!");
        }
    }
}
