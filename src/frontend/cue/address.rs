//! CUE's paths as addresses.

use pravo_cue::Address;
use pravo_providers::Step;

use crate::graph::{Addr, Segment};

/// The address of what is at `path`. The root itself has none.
pub(super) fn addr_of(path: &Address) -> Option<Addr> {
    Addr::from_segments(path.segments().iter().map(|segment| match segment {
        pravo_cue::Segment::Field(name) => Segment::Field(name.into()),
        pravo_cue::Segment::Index(index) => Segment::Index(*index),
    }))
}

/// The path of the attribute that `steps` lead to in the node at `node`.
pub(super) fn attribute_address(node: &Addr, steps: &[Step]) -> Address {
    let node: Address = node.as_str().parse().unwrap_or_default();
    let below = steps.iter().map(|step| match step {
        Step::Key(name) => pravo_cue::Segment::Field(name.clone()),
        Step::Index(index) => pravo_cue::Segment::Index(*index),
    });
    Address::from(
        node.segments()
            .iter()
            .cloned()
            .chain(below)
            .collect::<Vec<_>>(),
    )
}

/// The address of a node. A `$kind` at the top of the root is an ordinary field to the evaluator,
/// so the root is never one.
pub(super) fn node_addr(node: &pravo_cue::Node) -> Addr {
    addr_of(&node.address).expect("the evaluator never lists the root as a node")
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Text that is made of pieces that need quotes, escapes or care.
    fn awkward(random: &mut StdRng) -> String {
        let visible =
            r#"a Z é 名 😀 ٣ ² _ $ # - . , / [ ] 0 7 + " \ \n \( \u0041 \ud83d \U0001F600"#;
        let invisible =
            " \n\t\0\u{7}\u{b}\u{7f}\u{85}\u{ad}\u{301}\u{200b}\u{202e}\u{2066}\u{feff}";
        let invisible = invisible.split_inclusive(|_| true);
        let pieces: Vec<&str> = visible.split(' ').chain(invisible).collect();
        let length = random.random_range(0..4);
        (0..length)
            .map(|_| *pieces.choose(random).unwrap())
            .collect()
    }

    #[test]
    fn cue_and_the_graph_spell_an_address_alike() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..5_000 {
            let segments =
                (0..random.random_range(1..4)).map(|_| match random.random_ratio(1, 5) {
                    true => pravo_cue::Segment::Index(random.random_range(0..200)),
                    false => pravo_cue::Segment::Field(awkward(&mut random)),
                });
            let path = Address::from(segments.collect::<Vec<_>>());
            let addr = addr_of(&path).unwrap();
            assert_eq!(addr.as_str(), path.to_string());
            assert_eq!(addr.as_str().parse(), Ok(path));
            assert_eq!(addr.as_str().parse().as_ref(), Ok(&addr));
            assert_eq!(Addr::from_segments(addr.segments()), Some(addr));
        }
    }

    #[test]
    fn cue_and_the_graph_accept_and_refuse_the_same_text() {
        let mut random = StdRng::seed_from_u64(2);
        for _ in 0..5_000 {
            let (first, second) = (awkward(&mut random), awkward(&mut random));
            for text in [
                format!("{first}.{second}"),
                format!("a[{first}]{second}"),
                format!("a.\"{first}{second}\""),
            ] {
                let ours = text.parse::<Addr>().map(|addr| addr.to_string());
                let theirs = text.parse::<Address>().map(|path| path.to_string());
                assert_eq!(
                    ours.map_err(|error| error.to_string()),
                    theirs.map_err(|error| error.to_string()),
                    "{text:?}"
                );
            }
        }
    }
}
