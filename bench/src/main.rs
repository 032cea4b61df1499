//! Measures pravo, alone and beside OpenTofu. `scripts/bench` builds and runs it.

mod aws;
mod compare;
mod error;
mod estate;
mod fleet;
mod growth;
mod latency;
mod measure;
mod site;
mod table;
mod turns;
mod validate;
mod viewer;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use clap::{Parser, Subcommand, ValueEnum};

use crate::error::Error;

/// Measures pravo, and prints Markdown tables. With no command, it runs "compare".
#[derive(Parser)]
#[command(bin_name = "scripts/bench", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    #[command(flatten)]
    compare: compare::Compare,
}

#[derive(Subcommand)]
enum Benchmark {
    /// pravo beside OpenTofu, on the same estate
    Compare(compare::Compare),
    /// The same on the real AWS provider, against moto
    Aws(aws::Aws),
    /// How pravo's time and memory grow with the estate
    Growth(growth::Growth),
    /// "pravo validate" beside "cue vet -c=false"
    Validate(validate::Validate),
    /// One runner against several, on one saved plan
    Fleet(fleet::Fleet),
    /// "pravo states" and the pages of "pravo serve", on a bucket with many states
    Viewer(viewer::Viewing),
}

/// A choice as the command line spells it.
fn name(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value();
    value.expect("no choice is hidden").get_name().to_owned()
}

impl Cli {
    fn run(self, pravo: &Path, out: &mut dyn Write) -> Result<(), Error> {
        match self.benchmark.unwrap_or(Benchmark::Compare(self.compare)) {
            Benchmark::Compare(compare) => compare.run(pravo, out),
            Benchmark::Aws(aws) => aws.run(pravo, out),
            Benchmark::Growth(growth) => growth.run(pravo, out),
            Benchmark::Validate(validate) => validate.run(pravo, out),
            Benchmark::Fleet(fleet) => fleet.run(pravo, out),
            Benchmark::Viewer(viewing) => viewing.run(pravo, out),
        }
    }
}

fn binary_to_measure() -> Result<PathBuf, Error> {
    let named = env::var_os("PRAVO_RELEASE_BINARY");
    let path = named.and_then(|path| fs::canonicalize(path).ok());
    path.filter(|path| path.is_file()).ok_or(Error::NoBinary)
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match binary_to_measure().and_then(|pravo| cli.run(&pravo, &mut io::stdout())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use pravo_harness::tools;

    use super::*;

    /// The cells of each row of figures that the benchmark prints.
    fn rows(arguments: &str) -> Vec<Vec<String>> {
        let cli = Cli::parse_from(["bench"].into_iter().chain(arguments.split(' ')));
        let (pravo, mut out) = (tools::workspace_binary("pravo"), Vec::new());
        let result = cli.run(&pravo, &mut out);
        result.unwrap_or_else(|error| panic!("{error}"));
        let cells = |line: &str| line.split(" | ").map(str::to_owned).collect();
        let text = String::from_utf8(out).unwrap();
        let lines = text.lines().filter_map(|line| line.strip_prefix("| "));
        lines.skip(1).map(cells).collect()
    }

    #[test]
    fn both_tools_pass_every_check_and_their_requests_are_counted() {
        let rows = rows("compare --sizes 10 --shapes loop --stores bucket --runs 1 --tofu-runs 1");
        assert_eq!(rows.len(), 2 * 4);
        for row in rows {
            let (pravo, tofu) = row[10].split_once(" / ").unwrap();
            assert!(pravo.parse::<u32>().unwrap() > 0 && tofu.parse::<u32>().unwrap() > 0);
        }
    }

    #[test]
    fn every_shape_grows() {
        let rows = rows("growth --sizes 5,10 --chain 4,8 --hub 4,8 --runs 1");
        assert_eq!(rows.len(), 4 * 3);
        assert_eq!(
            self::rows("growth --hcl --sizes 5,10 --runs 1").len(),
            2 * 3
        );
    }

    #[test]
    fn every_page_of_the_viewer_is_timed_and_asks_the_store() {
        let rows = rows("viewer --states 2 --resources 10 --runs 1 --pause-ms 600");
        assert_eq!(rows.len(), 10);
        assert!(rows.iter().all(|row| row[2].parse::<u32>().unwrap() > 0));
    }

    #[test]
    fn the_estate_is_valid_for_cue_too() {
        assert_eq!(rows("validate --sizes 10 --runs 1").len(), 2);
    }
}
