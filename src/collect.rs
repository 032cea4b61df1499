//! Collecting a `BTreeMap` in a way that is quick to compile.

use std::collections::BTreeMap;

pub trait CollectBTree<K: Ord, V>: Iterator<Item = (K, V)> + Sized {
    /// The map that `collect` would give. That sorts first, and compiles a copy of the sort for each
    /// place that calls it. It also fills the tree's nodes better, so it remains the choice for a
    /// map of many large values.
    fn collect_btree(self) -> BTreeMap<K, V> {
        let mut map = BTreeMap::new();
        for (key, value) in self {
            map.insert(key, value);
        }
        map
    }
}

impl<K: Ord, V, I: Iterator<Item = (K, V)>> CollectBTree<K, V> for I {}
