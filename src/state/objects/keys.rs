//! The key under which each object is stored.

use sha2::{Digest, Sha256};

use crate::graph::Addr;
use crate::state::format::{NodeFolder, TxnId, Unrecorded};

pub const META: &str = "meta.json";
pub const OUTPUTS: &str = "outputs.json";
pub const SNAPSHOT: &str = "snapshot";
pub const RECENT_SNAPSHOT: &str = "snapshot.recent";
pub const NODES: &str = "nodes/";
pub const GENERATIONS: &str = "generations/";
pub const HISTORY: &str = "history/";
pub const LEASES: &str = "leases/";
pub const TXNS: &str = "txn/";
pub const UNRECORDED: &str = "unrecorded/";
pub const PROBES: &str = "probes/";

const FILES: [&str; 4] = [META, OUTPUTS, SNAPSHOT, RECENT_SNAPSHOT];
const FOLDERS: [&str; 7] = [
    NODES,
    GENERATIONS,
    HISTORY,
    LEASES,
    TXNS,
    UNRECORDED,
    PROBES,
];

/// A file name may have 255 bytes. This leaves room for a suffix, and for the longer names that a
/// backend gives its temporary files.
const LONGEST_NAME: usize = 180;

/// What is left of a long address beside its digest.
const KEPT_OF_LONG_NAME: usize = LONGEST_NAME - 65;

/// The file name of a node, in whichever folder. Unlike an address, it can name an object that is
/// too damaged to say what it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeKey(String);

impl NodeKey {
    pub fn of(addr: &Addr) -> Self {
        Self(shorten(escape(addr.as_str()), addr) + ".json")
    }

    /// A name from a listing, which may be any file's.
    pub(super) fn listed(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether some address has this name. Editors leave files of their own in a directory, and
    /// another state may have been put inside this one.
    pub(super) fn is_of_a_node(&self) -> bool {
        let is_shortened = self.0.as_bytes().get(KEPT_OF_LONG_NAME) == Some(&b'~')
            && self.0.len() == LONGEST_NAME + ".json".len()
            && !self.0.contains('/');
        is_shortened || self.addr().is_some()
    }

    /// `None` if the address was too long to be kept whole.
    pub fn addr(&self) -> Option<Addr> {
        let mut pieces = self.0.strip_suffix(".json")?.split('%');
        let mut bytes = pieces.next()?.as_bytes().to_vec();
        for piece in pieces {
            let (digits, rest) = piece.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            bytes.extend(rest.bytes());
        }
        let addr = Addr::from_stored(str::from_utf8(&bytes).ok()?);
        (Self::of(&addr) == *self).then_some(addr)
    }

    /// Whether this may be the node `addr`, or a node inside that group. Of long names it is true
    /// too often.
    pub(super) fn may_be_under(&self, addr: &Addr) -> bool {
        match self.addr() {
            Some(own) => own == *addr || own.is_inside(addr),
            None => self.0.starts_with(&name_prefix(addr)),
        }
    }

    /// The key in the store.
    pub(super) fn within(&self, folder: &NodeFolder) -> String {
        folder_prefix(folder) + &self.0
    }

    /// What the node's records are sealed for. It is the same in every folder.
    pub(super) fn sealing_context(&self) -> String {
        self.within(&NodeFolder::default())
    }

    /// Whether a state that was put at `nodes/` would have a file of this name.
    pub(super) fn is_also_a_states(&self) -> bool {
        FILES.contains(&self.0.as_str())
    }
}

pub fn folder_prefix(folder: &NodeFolder) -> String {
    match &folder.0 {
        None => NODES.to_owned(),
        Some(collector) => format!("{GENERATIONS}{collector}/"),
    }
}

/// What the names of the node `addr`, and of all nodes inside it, start with.
pub fn name_prefix(addr: &Addr) -> String {
    let mut name = escape(addr.as_str());
    name.truncate(KEPT_OF_LONG_NAME);
    name
}

/// Whether `key` is one that a state uses, or is in a folder that it uses.
pub fn is_reserved(key: &str) -> bool {
    FILES.contains(&key) || FOLDERS.iter().any(|folder| key.starts_with(folder))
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
    let mut name = String::with_capacity(addr.len() + ".json".len());
    for byte in addr.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => name.push(char::from(byte)),
            b'.' if !name.is_empty() => name.push('.'),
            _ => name.extend(['%', hex_digit(byte >> 4), hex_digit(byte & 0xF)]),
        }
    }
    name
}

fn hex_digit(value: u8) -> char {
    char::from(b"0123456789ABCDEF"[usize::from(value)])
}

fn shorten(mut name: String, addr: &Addr) -> String {
    if name.len() > LONGEST_NAME {
        name.truncate(KEPT_OF_LONG_NAME);
        name = format!("{name}~{}", hex::encode(Sha256::digest(addr.as_str())));
    }
    name
}

#[cfg(test)]
mod tests {
    use super::NodeKey;
    use crate::graph::addr;

    fn node(text: &str) -> String {
        NodeKey::of(&addr(text)).sealing_context()
    }

    #[test]
    fn only_the_name_of_an_address_is_a_nodes() {
        for text in ["api.config", "pets.\"a/B é\"[3]", "meta"] {
            assert_eq!(NodeKey::of(&addr(text)).addr(), Some(addr(text)));
        }
        let long = NodeKey::of(&addr(&"x".repeat(300)));
        assert!(long.is_of_a_node() && long.addr().is_none());
        for name in [
            "nodes/a.json",
            "A.json",
            "a.json~",
            "a%2.json",
            "%61.json",
            "snapshot",
        ] {
            assert!(!NodeKey::listed(name).is_of_a_node(), "{name}");
        }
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
