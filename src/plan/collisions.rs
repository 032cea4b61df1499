//! Which objects may be one and the same.
//!
//! Many objects are known by a name: a file by its path, a database role by its login. When a node
//! is renamed, or the elements of a list shift, one node's old object and another's new one have
//! the same name, and destroying the first takes away the second. A schema does not say which
//! attributes make up a name, so objects count as alike when they are of one type and share a
//! string that few others of that type have. A wrong guess costs only some order or a read.

use std::collections::BTreeSet;

use pravo_providers::Value;
use rustc_hash::FxHashMap;

use super::{Change, Plan};
use crate::graph::Addr;
use crate::state::Record;

/// A string that more objects than this have is a setting, such as a region, and names none.
const MOST_NAMESAKES: usize = 4;

/// A type, one of its attributes, and the string in it.
type Trait<'a> = (&'a str, &'a str, &'a str);

/// Objects by the strings that might name them.
#[derive(Default)]
pub struct Namesakes<'a>(FxHashMap<Trait<'a>, Vec<&'a Addr>>);

impl<'a> Namesakes<'a> {
    fn add_record(&mut self, addr: &'a Addr, record: &'a Record) {
        traits(record).for_each(|each| self.0.entry(each).or_default().push(addr));
    }

    /// Makes [`Self::add_if_watched`] collect the objects that are like that of `record`.
    pub fn watch(&mut self, record: &'a Record) {
        traits(record).for_each(|each| _ = self.0.entry(each).or_default());
    }

    pub fn add_if_watched(&mut self, addr: &'a Addr, record: &'a Record) {
        for each in traits(record) {
            if let Some(addrs) = self.0.get_mut(&each) {
                addrs.push(addr);
            }
        }
    }

    fn add_planned(&mut self, addr: &'a Addr, type_name: &'a str, planned: &'a Value) {
        for (name, value) in planned.as_map().into_iter().flatten() {
            if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
                self.0
                    .entry((type_name, name, text))
                    .or_default()
                    .push(addr);
            }
        }
    }

    /// The nodes whose objects are like that of `record` in an attribute that `may_name` accepts.
    pub fn like(&self, record: &'a Record, may_name: impl Fn(&str) -> bool) -> BTreeSet<&'a Addr> {
        let naming = traits(record).filter(|(_, attribute, _)| may_name(attribute));
        let sharing = naming.filter_map(|each| self.0.get(&each));
        let rare = sharing.filter(|addrs| addrs.len() <= MOST_NAMESAKES);
        rare.flatten().copied().collect()
    }
}

fn traits(record: &Record) -> impl Iterator<Item = Trait<'_>> {
    let strings = record.object.attributes.strings();
    (strings.filter(|(_, text)| !text.is_empty()))
        .map(|(name, text)| (&*record.type_name, name, text))
}

/// One change destroys an object, and another evidently makes it again.
pub struct Rename<'a> {
    pub from: &'a Change,
    pub to: &'a Change,
}

impl Plan {
    /// The pairs of changes in which an old object and a new one share a string that no other old
    /// or new object of their type has. This follows from the plan alone, as a split must.
    pub fn evident_renames(&self) -> Vec<Rename<'_>> {
        let (mut old, mut new) = (Namesakes::default(), Namesakes::default());
        for change in self.changes.values() {
            change
                .old_objects()
                .for_each(|record| old.add_record(&change.addr, record));
        }
        for change in self.changes.values().filter(|_| !old.0.is_empty()) {
            if let (Some(type_name), Some(after)) = (change.created_type(), change.after()) {
                new.add_planned(&change.addr, type_name, after);
            }
        }
        let pairs =
            old.0.iter().filter_map(
                |(shared, from)| match (&from[..], &new.0.get(shared)?[..]) {
                    ([from], [to]) if from != to => Some((*from, *to)),
                    _ => None,
                },
            );
        let rename = |(from, to): (&Addr, &Addr)| Rename {
            from: &self.changes[from],
            to: &self.changes[to],
        };
        BTreeSet::from_iter(pairs).into_iter().map(rename).collect()
    }
}
