//! Text that many nodes of a state have in common, such as a type or a transaction's id. Those that
//! are read together share one copy of it.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Deserializer;
use serde::de::{Error, Visitor};

use crate::graph::Addr;

/// A viewer reads states for as long as it runs, so it must not remember every text.
const MOST_REMEMBERED: usize = 4096;

thread_local! {
    static REMEMBERED: RefCell<FxHashSet<Arc<str>>> = RefCell::default();
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<str>, D::Error> {
    deserializer.deserialize_str(Sharing)
}

pub fn deserialize_addr<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Addr, D::Error> {
    deserialize(deserializer).map(Addr::from_shared)
}

/// For optional text, which format 1 stores as `""` when there is none.
pub fn deserialize_unless_empty<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Arc<str>>, D::Error> {
    let text = deserialize(deserializer)?;
    Ok((!text.is_empty()).then_some(text))
}

struct Sharing;

impl Visitor<'_> for Sharing {
    type Value = Arc<str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Arc<str>, E> {
        Ok(REMEMBERED.with_borrow_mut(|remembered| {
            remembered.get(text).cloned().unwrap_or_else(|| {
                if remembered.len() == MOST_REMEMBERED {
                    remembered.clear();
                }
                let shared = Arc::<str>::from(text);
                remembered.insert(shared.clone());
                shared
            })
        }))
    }
}
