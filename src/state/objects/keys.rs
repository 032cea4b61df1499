//! The key under which each object is stored.

use sha2::{Digest, Sha256};

use crate::graph::Addr;
use crate::state::format::{TxnId, Unrecorded};

pub const META: &str = "meta.json";
pub const OUTPUTS: &str = "outputs.json";
pub const SNAPSHOT: &str = "snapshot";
pub const RECENT_SNAPSHOT: &str = "snapshot.recent";
pub const NODES: &str = "nodes/";
pub const LEASES: &str = "leases/";
pub const TXNS: &str = "txn/";
pub const UNRECORDED: &str = "unrecorded/";
pub const PROBES: &str = "probes/";

/// A file name may have 255 bytes. This leaves room for a suffix, and for the longer names that a
/// backend gives its temporary files.
const LONGEST_NAME: usize = 180;

pub fn node(addr: &Addr) -> String {
    format!("{NODES}{}.json", escape(addr.as_str()))
}

pub fn txn(id: &TxnId) -> String {
    format!("{TXNS}{id}.json")
}

pub fn lease(id: &TxnId) -> String {
    format!("{LEASES}{id}")
}

impl Unrecorded {
    /// The key under which the result is saved, both in the state and under `.pravo/`.
    pub fn key(&self) -> String {
        format!("{UNRECORDED}{}/{}.json", self.intent.txn, self.intent.call)
    }
}

/// The address as a file name. Capitals are escaped too, so that two addresses never share a file
/// on a file system that ignores case.
fn escape(addr: &str) -> String {
    let mut name = String::with_capacity(addr.len());
    for byte in addr.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => name.push(char::from(byte)),
            b'.' if !name.is_empty() => name.push('.'),
            _ => name.push_str(&format!("%{byte:02X}")),
        }
    }
    if name.len() > LONGEST_NAME {
        let digest = hex::encode(Sha256::digest(addr));
        name.truncate(LONGEST_NAME - digest.len() - 1);
        name = format!("{name}~{digest}");
    }
    name
}

#[cfg(test)]
mod tests {
    fn node(text: &str) -> String {
        super::node(&crate::graph::addr(text))
    }

    #[test]
    fn plain_addresses_stay_readable() {
        assert_eq!(node("api.config"), "nodes/api.config.json");
        assert_eq!(node("pets.\"a/B\""), "nodes/pets.%22a%2F%42%22.json");
    }

    #[test]
    fn long_addresses_stay_short_and_distinct() {
        let long = "é".repeat(300);
        let (first, second) = (node(&format!("\"{long}a\"")), node(&format!("\"{long}A\"")));
        assert!(first.len() < 255);
        assert_ne!(first.to_lowercase(), second.to_lowercase());
    }
}
