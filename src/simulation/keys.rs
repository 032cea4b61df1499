//! Real sealing under a key that anybody can unwrap, the ledger included.

use serde_json::Value as Json;

use crate::encryption::{Holder, KeyError, Keyring, Wrap, Wrapper};
use crate::state::StoredNode;

struct InPlainSight {
    is_on: bool,
}

impl Wrapper for InPlainSight {
    fn holders(&self) -> Vec<Holder> {
        self.is_on
            .then_some(Holder::KeyCommand)
            .into_iter()
            .collect()
    }

    fn wrap(&self, secret: &[u8; 32]) -> Result<Vec<Wrap>, KeyError> {
        let (holder, age) = (Holder::KeyCommand, hex::encode(secret));
        Ok(vec![Wrap::new(holder, age)])
    }

    fn unwrap(&self, wraps: &[Wrap]) -> Result<[u8; 32], KeyError> {
        let secret = hex::decode(&wraps[0].age).ok();
        (secret.and_then(|secret| secret.try_into().ok())).ok_or(KeyError::Forged)
    }
}

pub fn keyring(is_on: bool) -> Keyring {
    Keyring::default().with(InPlainSight { is_on })
}

/// `None` if no key in `meta` opens it, which means that its records are lost.
pub fn open_node(meta: &[u8], key: &str, body: &[u8]) -> Option<StoredNode> {
    let mut node: StoredNode = serde_json::from_slice(body).unwrap();
    node.unrecognised = Default::default();
    if let Some(sealed) = node.sealed.take() {
        let place = &format!("nodes/{}", key.rsplit('/').next().unwrap());
        let meta: Json = serde_json::from_slice(meta).unwrap();
        let records = [&meta["key"], &meta["rekey"]["key"]]
            .into_iter()
            .find_map(|key| {
                let wrapped = serde_json::from_value(key.clone()).ok()?;
                keyring(true)
                    .unwrap(&wrapped)
                    .unwrap()
                    .open(place, &sealed)
                    .ok()
            })?;
        (node.record, node.deposed) = serde_json::from_slice(&records).unwrap();
    }
    Some(node)
}
