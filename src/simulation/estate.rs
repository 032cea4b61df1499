//! Random specifications, and random edits to them.

use crate::frontend::cue::CueProgram;

use super::{Dice, cloud};

#[derive(Clone)]
pub struct Estate(Vec<Declared>);

#[derive(Clone, Default)]
struct Declared {
    present: bool,
    /// It is under its second address, with a `$from` that names the first.
    renamed: bool,
    /// A change replaces the thing.
    generation: usize,
    /// A change updates it.
    value: usize,
    create_before_destroy: bool,
    /// Earlier things: a new parent replaces this one, and a new link updates it.
    parents: Vec<usize>,
    links: Vec<usize>,
}

impl Estate {
    pub fn random(dice: &Dice, size: usize) -> Self {
        let some_earlier = |index| {
            (0..index)
                .filter(|_| dice.chance(0.7 / index as f64))
                .collect()
        };
        let declared = |index| Declared {
            present: dice.chance(0.75),
            renamed: false,
            generation: 0,
            value: 0,
            create_before_destroy: dice.chance(0.25),
            parents: some_earlier(index),
            links: some_earlier(index),
        };
        Self((0..size).map(declared).collect())
    }

    pub fn unconnected(size: usize) -> Self {
        Self(vec![
            Declared {
                present: true,
                ..Declared::default()
            };
            size
        ])
    }

    /// The same with `more` unconnected things.
    pub fn grown(&self, more: usize) -> Self {
        Self([self.0.clone(), Self::unconnected(more).0].concat())
    }

    pub fn replace(&mut self, things: std::ops::Range<usize>) {
        self.0[things]
            .iter_mut()
            .for_each(|thing| thing.generation += 1);
    }

    pub fn link(&mut self, thing: usize, earlier: usize) {
        self.0[thing].links.push(earlier);
    }

    pub fn edited(&self, dice: &Dice, edits: usize) -> Self {
        let mut estate = self.clone();
        for _ in 0..edits {
            let index = dice.below(estate.0.len());
            let thing = &mut estate.0[index];
            match dice.below(8) {
                0 | 1 => thing.present = !thing.present,
                2 | 3 => thing.generation += 1 + dice.below(2),
                4 => thing.value += 1 + dice.below(2),
                5 => thing.renamed = true,
                6 => thing.parents = (0..index).filter(|_| dice.chance(0.4)).collect(),
                _ => thing.links = (0..index).filter(|_| dice.chance(0.4)).collect(),
            }
        }
        estate
    }

    pub fn addresses(&self) -> Vec<String> {
        let present = (0..self.0.len()).filter(|&index| self.0[index].present);
        present.map(|index| self.address(index)).collect()
    }

    fn address(&self, index: usize) -> String {
        format!("{}{index}", if self.0[index].renamed { "u" } else { "t" })
    }

    pub fn program(&self, configurable: bool) -> CueProgram {
        let ids = |indexes: &[usize]| {
            let present = indexes.iter().filter(|&&index| self.0[index].present);
            let ids: Vec<String> = present.map(|&index| self.address(index) + ".id").collect();
            format!("[{}]", ids.join(", "))
        };
        let mut text = String::from(
            "package estate\n\
             import \"pravo.dev/pravo\"\n\
             import \"pravo.dev/providers/test/sim\"\n\
             $sim: sim.#Provider\n",
        );
        for (index, thing) in self.0.iter().enumerate().filter(|(_, thing)| thing.present) {
            let Declared {
                generation,
                value,
                create_before_destroy,
                ..
            } = thing;
            let (addr, parents, links) =
                (self.address(index), ids(&thing.parents), ids(&thing.links));
            let from = if thing.renamed {
                format!("$from: \"t{index}\"")
            } else {
                String::new()
            };
            text += &format!(
                "{addr}: $sim.#Resource.sim_thing & {{\n\
                 name: \"n{index}g{generation}\", value: \"{value}\", parents: {parents}, links: {links}\n\
                 $lifecycle: create_before_destroy: {create_before_destroy}\n{from}\n}}\n"
            );
        }
        let all: Vec<usize> = (0..self.0.len()).collect();
        text += &format!("ids: pravo.#Output & {{value: {}}}\n", ids(&all));
        let providers = [(cloud::source(), cloud::provider_schema(configurable))];
        CueProgram::from_source(&text, &providers).unwrap()
    }
}
