//! Random roots whose edits hand the name of one node's object on to another node.

use std::collections::BTreeMap;

use super::Dice;

/// Files overwrite their namesakes, and roles refuse them.
const NAMES: [&str; 10] = ["f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "r0", "r1"];
const THINGS: usize = 4;

/// No two of its resources have the same name at one time.
pub struct Root {
    things: Vec<Thing>,
    /// The names of the resources in a list, which are known by their positions.
    list: Vec<&'static str>,
}

#[derive(Clone, Default)]
struct Thing {
    /// `None` while it is not declared.
    name: Option<&'static str>,
    /// Each one gives it another address.
    renames: usize,
    /// It has a `$from` for its last rename.
    moves: bool,
    value: usize,
    create_before_destroy: bool,
    /// Earlier things: one whose replacement replaces this, and one whose every change does.
    parent: Option<usize>,
    trigger: Option<usize>,
    /// A data source and an ephemeral resource depend on it.
    is_watched: bool,
}

/// One `replace_triggered_by`, by the addresses of its two nodes.
pub struct Trigger {
    pub node: String,
    pub trigger: String,
    /// The name of the trigger's object.
    pub object: &'static str,
}

impl Root {
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.into_iter()
    }

    pub fn random(dice: &Dice) -> Self {
        let mut root = Self {
            things: vec![Thing::default(); THINGS],
            list: Vec::new(),
        };
        for index in 0..THINGS {
            root.things[index] = Thing {
                name: root.free_name(dice),
                create_before_destroy: dice.chance(0.2),
                parent: earlier(dice, index, 0.3),
                trigger: earlier(dice, index, 0.4),
                is_watched: dice.chance(0.3),
                ..Thing::default()
            };
        }
        for _ in 0..dice.below(3) {
            root.list.extend(root.free_name(dice));
        }
        root
    }

    pub fn edit(&mut self, dice: &Dice) {
        let (index, other, free) = (dice.below(THINGS), dice.below(THINGS), self.free_name(dice));
        let (own_name, other_name) = (self.things[index].name, self.things[other].name);
        let thing = &mut self.things[index];
        match dice.below(12) {
            0 => thing.name = free.filter(|_| own_name.is_none()),
            1 => thing.name = free.or(own_name),
            2 => {
                thing.name = other_name;
                self.things[other].name = own_name;
            }
            3 | 4 => (thing.renames, thing.moves) = (thing.renames + 1, dice.chance(0.3)),
            5 | 6 => thing.value += 1,
            7 => thing.create_before_destroy ^= true,
            8 => thing.parent = earlier(dice, index, 0.6),
            9 => thing.trigger = earlier(dice, index, 0.8),
            10 if !self.list.is_empty() => _ = self.list.remove(0),
            _ if self.list.len() < 3 => _ = self.list.splice(0..0, free),
            _ => self.list.rotate_left(1),
        }
    }

    /// Takes out every `$from`, which leaves plain renames.
    pub fn drop_moves(&mut self) {
        self.things.iter_mut().for_each(|thing| thing.moves = false);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (index, thing, name) in self.declared() {
            let (addr, value) = (self.address(index), thing.value);
            let mut fields = format!(
                "value: \"{value}\", $lifecycle: create_before_destroy: {}",
                thing.create_before_destroy
            );
            fields.extend(
                self.present(thing.parent)
                    .map(|parent| format!(", parent: {parent}.id")),
            );
            fields.extend(
                self.present(thing.trigger)
                    .map(|trigger| format!(", $lifecycle: replace_triggered_by: [{trigger}]")),
            );
            if thing.moves {
                fields += &format!(", $from: \"t{index}_{}\"", thing.renames - 1);
            }
            text += &format!("{addr}: {}\n", resource(name, &fields));
            if thing.is_watched {
                for (label, kind) in [("seen", "Lookup"), ("opened", "Secret")] {
                    text += &format!(
                        "{label}{index}: {kind} & {{name: \"{name}\", $depends_on: [{addr}]}}\n"
                    );
                }
            }
        }
        let items: Vec<String> = self
            .list
            .iter()
            .map(|name| resource(name, "value: \"listed\""))
            .collect();
        text + &format!("list: [{}]\n", items.join(", "))
    }

    /// The value that each object should have, by its name.
    pub fn values(&self) -> BTreeMap<String, String> {
        let things = self
            .declared()
            .map(|(_, thing, name)| (name.to_owned(), thing.value.to_string()));
        let listed = self
            .list
            .iter()
            .map(|name| ((*name).to_owned(), "listed".to_owned()));
        things.chain(listed).collect()
    }

    pub fn addresses(&self) -> Vec<String> {
        let listed = (0..self.list.len()).map(|index| format!("list[{index}]"));
        self.declared()
            .map(|(index, ..)| self.address(index))
            .chain(listed)
            .collect()
    }

    pub fn triggers(&self) -> Vec<Trigger> {
        let trigger = |(index, thing, _): (usize, &Thing, _)| {
            Some(Trigger {
                node: self.address(index),
                trigger: self.present(thing.trigger)?,
                object: self.things[thing.trigger?].name?,
            })
        };
        self.declared().filter_map(trigger).collect()
    }

    fn declared(&self) -> impl Iterator<Item = (usize, &Thing, &'static str)> {
        let things = self.things.iter().enumerate();
        things.filter_map(|(index, thing)| Some((index, thing, thing.name?)))
    }

    fn address(&self, index: usize) -> String {
        format!("t{index}_{}", self.things[index].renames)
    }

    /// The address of a thing that is referred to, if it is declared.
    fn present(&self, index: Option<usize>) -> Option<String> {
        self.things[index?].name.and(Some(self.address(index?)))
    }

    fn free_name(&self, dice: &Dice) -> Option<&'static str> {
        let taken = self.values();
        let free: Vec<&str> = Self::names()
            .filter(|name| !taken.contains_key(*name))
            .collect();
        (!free.is_empty()).then(|| dice.pick(&free))
    }
}

fn earlier(dice: &Dice, index: usize, probability: f64) -> Option<usize> {
    (index > 0 && dice.chance(probability)).then(|| dice.below(index))
}

fn resource(name: &str, fields: &str) -> String {
    let kind = if name.starts_with('f') {
        "File"
    } else {
        "Role"
    };
    format!("{kind} & {{name: \"{name}\", {fields}}}")
}
