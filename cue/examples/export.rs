//! Prints the CUE package in the current directory as JSON, as `cue export [-e EXPR]` does.

#![expect(clippy::disallowed_macros, reason = "this program prints its result")]

use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;

use pravo_cue::{Errors, Evaluator, LoadOptions, Program};

fn export(expression: Option<&str>) -> Result<String, Errors> {
    let program = Program::load(Path::new("."), &LoadOptions::default())?;
    Evaluator::new(Rc::new(program)).export_json(expression)
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let expression = match arguments.as_slice() {
        [] => None,
        [flag, expression] if flag == "-e" => Some(expression.as_str()),
        _ => {
            eprintln!("usage: export [-e EXPR]");
            return ExitCode::from(2);
        }
    };
    match export(expression) {
        Ok(json) => {
            print!("{json}");
            ExitCode::SUCCESS
        }
        Err(errors) => {
            eprintln!("{errors}");
            ExitCode::FAILURE
        }
    }
}
