//! Times what a plan asks of the evaluator, on a made-up estate or on the root in a directory.
//!
//! It finds the nodes, outlines each while nothing is known, and then takes them in order,
//! evaluating each and giving it a result.

#![expect(
    clippy::disallowed_macros,
    clippy::disallowed_methods,
    reason = "this program measures real time and prints it"
)]

use std::error::Error;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use pravo_cue::{Data, Evaluator, Inputs, LoadOptions, Program, Shape};

const USAGE: &str = "usage: measure (flat|loop|chain|hub) NODES, or measure DIRECTORY";

const PROVIDER: &str = r#"package cloud

#Provider: {
	$kind: "provider"
	#Resource: server: {
		$kind:   "resource"
		$type:   "server"
		$source: "example.com/cloud"
		$depends_on?: [...]
		$from?:   string
		$import?: string
		address:  string | null
		id:       string | null
		image:    string | null
		name:     string
		port:     number | null
		size?:    number
		tags?: {[string]: string | null}
	}
}
"#;

const SERVER: &str = "$cloud.#Resource.server";

/// Four nodes, each of which reads those before it. `name` is an expression.
fn site(name: &str) -> String {
    format!(
        r#"{{
	store: {SERVER} & {{name: {name}, size: 4}}
	cache: {SERVER} & {{name: "cache", tags: store: store.id}}
	web: {SERVER} & {{name: "web-\({name})", tags: {{store: "\(store.address):\(store.port)", cache: cache.address}}}}
	proxy: {SERVER} & {{name: "proxy", image: "to \(web.address)"}}
}}"#
    )
}

fn estate(shape: &str, nodes: usize) -> Option<String> {
    let lines = |count, line: &dyn Fn(usize) -> String| -> String {
        (0..count).map(|index| line(index) + "\n").collect()
    };
    let reader = |index, read| format!("n{index}: {SERVER} & {{name: \"after \\(n{read}.id)\"}}");
    let first = format!("n0: {SERVER} & {{name: \"first\"}}\n");
    let body = match shape {
        "flat" => lines(nodes / 4, &|index| {
            format!("sites: s{index}: {}", site(&format!("\"s{index}\"")))
        }),
        "loop" => format!(
            "names: [\n{}]\nsites: {{for key in names {{(key): {}}}}}\n",
            lines(nodes / 4, &|index| format!("\"s{index}\",")),
            site("key")
        ),
        "chain" => first + &lines(nodes, &|index| reader(index + 1, index)),
        "hub" => first + &lines(nodes, &|index| reader(index + 1, 0)),
        _ => return None,
    };
    Some(format!(
        "package main\nimport \"example.com/cloud\"\n$cloud: cloud.#Provider\n{body}"
    ))
}

fn load(arguments: &[String]) -> Result<Program, Box<dyn Error>> {
    let options = LoadOptions::default();
    match arguments {
        [directory] => Ok(Program::load(Path::new(directory), &options)?),
        [shape, nodes] => {
            let main = estate(shape, nodes.parse()?).ok_or(USAGE)?;
            let provider = ("cue.mod/gen/example.com/cloud/cloud.cue", PROVIDER);
            Ok(Program::from_sources(
                &[("main.cue", &main), provider],
                &options,
            )?)
        }
        _ => Err(USAGE.into()),
    }
}

/// A value for each attribute that the node leaves open.
fn result(inputs: Inputs) -> Vec<(String, Data)> {
    let open = (inputs.fields.into_iter()).filter(|(_, input)| matches!(input.shape, Shape::Unset));
    open.map(|(name, _)| (name, Data::String("0123456789abcdef".to_owned())))
        .collect()
}

fn measure(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let mut laps = vec![("", Instant::now())];
    let mut evaluator = Evaluator::new(Rc::new(load(arguments)?));
    laps.push(("load", Instant::now()));
    let nodes = evaluator.discover()?.nodes;
    laps.push(("discover", Instant::now()));
    for node in &nodes {
        evaluator.outline(node.id)?;
    }
    laps.push(("outline", Instant::now()));
    for node in &nodes {
        let inputs = evaluator.inputs(node.id)?;
        evaluator.set_result(node.id, Some(result(inputs)));
    }
    laps.push(("evaluate", Instant::now()));

    print!("{} nodes:", nodes.len());
    for pair in laps.windows(2) {
        print!(" {} {} ms,", pair[1].0, (pair[1].1 - pair[0].1).as_millis());
    }
    println!(" in all {} ms", laps[0].1.elapsed().as_millis());
    // A command exits without taking the evaluator apart.
    std::mem::forget((evaluator, nodes));
    Ok(())
}

fn main() {
    if let Err(error) = measure(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
