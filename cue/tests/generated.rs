//! Random programs must export as they do with the reference binary.
//!
//! `PRAVO_CUE_SEEDS=FIRST..END` runs other seeds than the usual ones.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use pravo_cue::{Evaluator, Input, NodeId, Shape};

use crate::estate::{checked_inputs, number, show};
use crate::support::{evaluator, export, reference_export};

const LABELS: [&str; 4] = ["m", "c", "x", "a"];

/// Writes programs that are mostly valid: a label has the same sort of value wherever it occurs
/// at one depth, and a reference names only what was declared before it.
struct Generator {
    random: StdRng,
    numbers: Vec<String>,
    structs: Vec<String>,
    loops: usize,
}

impl Generator {
    fn new(seed: u64, numbers: &[&str]) -> Self {
        let numbers = numbers.iter().map(|name| (*name).to_owned()).collect();
        Self {
            random: StdRng::seed_from_u64(seed),
            numbers,
            structs: Vec::new(),
            loops: 0,
        }
    }

    fn pick<T: ToString>(&mut self, choices: &[T]) -> String {
        choices[self.random.random_range(..choices.len())].to_string()
    }

    fn some(&mut self, most: usize, mut item: impl FnMut(&mut Self) -> String) -> Vec<String> {
        (0..self.random.random_range(1..=most))
            .map(|_| item(self))
            .collect()
    }

    fn number(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.random.random_range(0..if depth == 0 { 3 } else { 11 }) {
            2 if !self.numbers.is_empty() => self.pick(&self.numbers.clone()),
            0..=2 => self.pick(&[1, 1, 1, 2]),
            3 => format!(
                "({} {} {})",
                self.number(inner),
                self.pick(&["+", "-", "*"]),
                self.number(inner)
            ),
            4 => format!(
                "{}({}, 2)",
                self.pick(&["div", "mod", "quo", "rem"]),
                self.number(inner)
            ),
            5 => format!("len({})", self.list(inner)),
            6 => format!(
                "[if {} {{{}}}, {}][0]",
                self.condition(inner),
                self.number(inner),
                self.number(inner)
            ),
            7 => format!("(*{} | {})", self.number(inner), self.constraint(0)),
            8 if !self.structs.is_empty() => {
                format!(
                    "(*{}.{} | 1)",
                    self.pick(&self.structs.clone()),
                    self.pick(&["m", "c"])
                )
            }
            _ => self.number(0),
        }
    }

    fn constraint(&mut self, depth: usize) -> String {
        match self.random.random_range(0..if depth == 0 { 3 } else { 8 }) {
            0 => self.pick(&["int", "number", ">0", "<=2", "!=3", ">=1 & <5", "uint8"]),
            1 | 2 => self.number(0),
            3 => format!(
                "({} & {})",
                self.constraint(depth - 1),
                self.constraint(depth - 1)
            ),
            4 | 5 => {
                let marked = self.random.random_range(0..3);
                let mut alternatives = [self.constraint(depth - 1), self.constraint(0)];
                alternatives
                    .iter_mut()
                    .skip(marked)
                    .take(1)
                    .for_each(|alternative| *alternative = format!("*({alternative})"));
                format!("({})", alternatives.join(" | "))
            }
            _ => self.number(depth),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        match self.random.random_range(0..5) {
            0 => self.pick(&[true, false]),
            1 if !self.structs.is_empty() => {
                format!(
                    "{}.{} {} _|_",
                    self.pick(&self.structs.clone()),
                    self.pick(&LABELS),
                    self.pick(&["==", "!="])
                )
            }
            _ => format!(
                "{} {} {}",
                self.number(depth),
                self.pick(&["==", "!=", "<", ">="]),
                self.number(0)
            ),
        }
    }

    fn list(&mut self, depth: usize) -> String {
        let elements = self.some(3, |generator| generator.number(depth)).join(", ");
        match self.random.random_range(0..5) {
            0 => format!("([...{}] & [{elements}])", self.constraint(0)),
            1 => format!("[for i, v in [{elements}] if v >= i {{v + i}}]"),
            2 => format!("[{elements}, 1][1:]"),
            _ => format!("[{elements}]"),
        }
    }

    fn field(&mut self, depth: usize) -> String {
        let label = self.pick(&LABELS);
        let value = match label.as_str() {
            "x" if depth > 0 => self.structure(depth - 1),
            "x" => "{}".to_owned(),
            "a" => self.pick(&[
                "\"s\"",
                "string | *\"s\"",
                "=~\"^s\" & \"s\"",
                "\"\\(\"s\")\"",
                "*\"s\" | \"t\"",
            ]),
            _ => self.constraint(2),
        };
        format!(
            "{label}{}: {value}",
            self.pick(&["", "", "", "", "", "?", "?", "!"])
        )
    }

    fn member(&mut self, depth: usize) -> String {
        match self.random.random_range(0..16) {
            0 => format!("if {} {{{}}}", self.condition(1), self.field(depth)),
            1 if depth > 0 => self.structure(depth - 1),
            2 => format!("[=~\"^[mc]\"]: {}", self.constraint(1)),
            3 => format!("(\"{}\"): {}", self.pick(&["m", "c", "k"]), self.number(1)),
            4 if !self.structs.is_empty() => {
                self.loops += 1;
                let source = self.pick(&self.structs.clone());
                format!(
                    "for k{0}, v{0} in {1} {{\"z\\(k{0})\": v{0}}}",
                    self.loops, source
                )
            }
            5 => "m: *1 | int, sum: m + 1".to_owned(),
            _ => self.field(depth),
        }
    }

    fn literal(&mut self, depth: usize) -> String {
        let members = self.some(3, |generator| generator.member(depth)).join(", ");
        format!("{{{members}{}}}", self.pick(&["", "", "", ", ..."]))
    }

    fn structure(&mut self, depth: usize) -> String {
        match self.random.random_range(0..10) {
            0..=2 if !self.structs.is_empty() => self.pick(&self.structs.clone()),
            3 | 4 if depth > 0 => {
                format!("{} & {}", self.structure(depth - 1), self.literal(depth))
            }
            5 if depth > 0 => format!("(*{} | {})", self.literal(depth - 1), self.literal(0)),
            6 if depth > 0 => format!("close({})", self.literal(depth - 1)),
            _ => self.literal(depth),
        }
    }

    fn program(&mut self) -> String {
        let mut text = String::new();
        for index in 0..self.random.random_range(1..4) {
            if self.random.random_bool(0.3) {
                text += &format!("n{index}: {}\n", self.number(2));
                self.numbers.push(format!("n{index}"));
            } else {
                let name = format!("{}s{index}", self.pick(&["#", "_"]));
                text += &format!("{name}: {}\n", self.structure(1));
                self.structs.push(name);
            }
        }
        text + &self
            .some(2, |generator| format!("out: {}\n", generator.structure(2)))
            .concat()
    }
}

/// The reference has faults of its own in corners, so a few programs may be accepted by only one
/// of the two, or have their fields in another order. None may have two different values.
#[test]
fn random_programs_agree_with_the_reference() {
    let seeds = seeds(400);
    let (mut valid, mut verdicts, mut orders) = (0, Vec::new(), Vec::new());
    for seed in seeds.clone() {
        let program = Generator::new(seed, &[]).program();
        let (ours, theirs) = (export(&program), reference_export(&program));
        let report = format!(
            "seed {seed}:\n{program}ours:   {}\ntheirs: {}\n",
            brief(&ours),
            brief(&theirs)
        );
        match (ours, theirs) {
            (Ok(ours), Ok(theirs)) => {
                let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
                assert!(parse(&ours) == parse(&theirs), "{report}");
                orders.extend((ours != theirs).then_some(report));
                valid += 1;
            }
            (Err(_), Err(_)) => {}
            _ => verdicts.push(report),
        }
    }
    let count = seeds.count();
    println!(
        "{count} programs, {valid} valid, {} in another order",
        orders.len()
    );
    println!(
        "{} accepted by only one:\n{}",
        verdicts.len(),
        verdicts.concat()
    );
    assert!(valid * 4 > count, "too few programs are valid");
    assert!(verdicts.len() * 200 <= count, "too many verdicts differ");
    assert!(
        orders.len() * 50 <= count,
        "too many orders differ:\n{}",
        orders.concat()
    );
}

fn brief(result: &Result<String, String>) -> String {
    let (Ok(text) | Err(text)) = result;
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("PRAVO_CUE_SEEDS") else {
        return 0..usual;
    };
    let (first, end) = range
        .split_once("..")
        .expect("PRAVO_CUE_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// A program whose node `r` takes a random value that is computed from the result of `n`.
struct Reader {
    evaluator: Evaluator,
    nodes: Vec<NodeId>,
}

impl Reader {
    fn new(program: &str, result: &str) -> Option<Self> {
        let nodes = format!("n: {{$kind: \"n\", result: {result}}}\nr: $kind: \"r\"\n");
        let mut evaluator = evaluator(&(nodes + &program.replace("out:", "r: value:"))).ok()?;
        let nodes = evaluator
            .discover()
            .ok()?
            .nodes
            .iter()
            .map(|node| node.id)
            .collect();
        Some(Self { evaluator, nodes })
    }

    fn value(&mut self) -> Option<Input> {
        let fields = checked_inputs(&mut self.evaluator, self.nodes[1])
            .ok()?
            .fields;
        fields
            .into_iter()
            .find(|(name, _)| name == "value")
            .map(|(_, input)| input)
    }

    fn value_given(&mut self, result: i64) -> Option<Input> {
        self.evaluator.set_result(
            self.nodes[0],
            Some(vec![("result".to_owned(), number(result))]),
        );
        self.value()
    }
}

/// Whether two values are the same wherever `may_differ` does not excuse the first.
fn agree(first: &Input, second: &Input, may_differ: &dyn Fn(&Input) -> bool) -> bool {
    match (&first.shape, &second.shape) {
        _ if may_differ(first) => true,
        (Shape::List(left), Shape::List(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| agree(left, right, may_differ))
        }
        (Shape::Struct(left), Shape::Struct(right)) => {
            let is_matched = |(name, left): &(String, Input)| {
                right
                    .iter()
                    .any(|(other, right)| name == other && agree(left, right, may_differ))
            };
            left.len() == right.len() && left.iter().all(is_matched)
        }
        _ => show(first) == show(second),
    }
}

#[test]
fn random_programs_never_guess_and_always_record_what_they_read() {
    let (mut compared, mut faults) = (0, Vec::new());
    // Few programs nest a default that the result can equal in another disjunction. This one does.
    for seed in seeds(1500).chain([3786]) {
        let program = Generator::new(seed, &["n.result"]).program();
        let Some(mut reader) = Reader::new(&program, "int") else {
            continue;
        };
        let planned = reader.value();
        let mut applied: Vec<Input> = Vec::new();
        for result in [1, 2, 3] {
            let given = reader.value_given(result);
            let Some(mut direct) = Reader::new(&program, &result.to_string()) else {
                continue;
            };
            let mut report = |fault: &str| {
                let shown = [&planned, &given].map(|value| value.as_ref().map(show));
                faults.push(format!(
                    "seed {seed}, result {result}: {fault}\n{program}{shown:?}\n"
                ));
            };
            if given.as_ref().map(show) != direct.value().as_ref().map(show) {
                report("a result gives another value than the same number in the source");
            }
            let Some(given) = given
                .as_ref()
                .filter(|given| !show(given).contains("incomplete"))
            else {
                continue;
            };
            compared += 1;
            let is_unknown = |input: &Input| matches!(input.shape, Shape::Unknown);
            if !planned
                .as_ref()
                .is_some_and(|planned| agree(planned, given, &is_unknown))
            {
                report("the value was guessed");
            }
            let has_reads = |input: &Input| !input.reads.is_empty();
            if !applied
                .iter()
                .all(|other| agree(given, other, &has_reads) || agree(other, given, &has_reads))
            {
                report("a value changed with the result, and does not read it");
            }
            applied.push(given.clone());
        }
    }
    faults.sort_by_key(String::len);
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults.join("\n")
    );
    assert!(compared > 500, "only {compared} values were compared");
}
