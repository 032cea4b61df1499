//! The standard library: a table of functions for each package.
//!
//! The evaluator checks the number and the kinds of the arguments, and that they are concrete at
//! the top, before a function runs. Unknown values and reads need no care in a function: every
//! accessor of [`Call`] records what it looks at, and fails if that is unknown, so `?` is enough.

mod binary;
mod call;
mod crypto;
mod csv;
mod go;
pub(crate) mod json;
mod list;
mod math;
mod net;
mod openapi;
pub(crate) mod path;
mod regexp;
mod strconv;
mod strings;
mod structs;
mod tabwriter;
mod template;
mod time;
pub(crate) mod tree;
mod uuid;
pub(crate) mod yaml;

pub(crate) use self::call::Call;
use crate::eval::Outcome;
use crate::value::{Kind, Value};

pub(crate) static PACKAGES: &[&Package] = &[
    &binary::BASE64,
    &binary::HEX,
    &crypto::ED25519,
    &crypto::HMAC,
    &crypto::MD5,
    &crypto::SHA1,
    &crypto::SHA256,
    &crypto::SHA512,
    &csv::PACKAGE,
    &json::PACKAGE,
    &list::PACKAGE,
    &math::PACKAGE,
    &math::bits::PACKAGE,
    &net::PACKAGE,
    &openapi::PACKAGE,
    &path::PACKAGE,
    &regexp::PACKAGE,
    &strconv::PACKAGE,
    &strings::PACKAGE,
    &structs::PACKAGE,
    &tabwriter::PACKAGE,
    &template::PACKAGE,
    &time::PACKAGE,
    &uuid::PACKAGE,
    &yaml::PACKAGE,
];

pub(crate) struct Package {
    /// As it is imported: `encoding/json`.
    pub path: &'static str,
    pub functions: &'static [Function],
    /// Names with their values as CUE expressions, which may use other packages without imports.
    pub constants: &'static [(&'static str, &'static str)],
}

impl Package {
    pub fn name(&self) -> &'static str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }
}

#[derive(Debug)]
pub(crate) struct Function {
    /// As errors show it: `strings.Join`, `encoding/json.Marshal`.
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub run: fn(&mut Call<'_>) -> Outcome<Value>,
    /// It gives a bool, and is a validator when called without its first argument.
    is_predicate: bool,
    /// Its result need not be concrete, and keeps its defaults.
    pub gives_schema: bool,
}

impl Function {
    pub const fn new(
        name: &'static str,
        parameters: &'static [Parameter],
        run: fn(&mut Call<'_>) -> Outcome<Value>,
    ) -> Self {
        Self {
            name,
            parameters,
            run,
            is_predicate: false,
            gives_schema: false,
        }
    }

    /// A function that is also a validator. It fails validation by giving `false` or an error.
    pub const fn predicate(
        name: &'static str,
        parameters: &'static [Parameter],
        run: fn(&mut Call<'_>) -> Outcome<Value>,
    ) -> Self {
        Self {
            is_predicate: true,
            ..Self::new(name, parameters, run)
        }
    }

    pub const fn giving_schema(self) -> Self {
        Self {
            gives_schema: true,
            ..self
        }
    }

    /// Whether its result may hold the very elements of its arguments, and so nodes.
    pub fn rearranges_lists(&self) -> bool {
        self.name.starts_with("list.") && !self.is_predicate
    }

    /// Whether an argument may be a schema, of which more than its data matters.
    pub fn takes_schemas(&self) -> bool {
        (self.parameters.iter()).any(|parameter| matches!(parameter.passing, Passing::Schema))
    }

    pub fn is_validator_with(&self, arguments: usize) -> bool {
        self.is_predicate
            && arguments + 1 == self.parameters.len()
            && self
                .parameters
                .last()
                .is_some_and(|last| last.default.is_none())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter {
    pub kind: Kind,
    pub passing: Passing,
    /// The string that stands in if the argument is left out.
    pub default: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Passing {
    /// A scalar, list or struct, after taking defaults.
    Concrete,
    /// Anything, unevaluated: a type, a constraint, a comparator.
    Schema,
}

impl Parameter {
    pub const fn of(kind: Kind) -> Self {
        Self {
            kind,
            passing: Passing::Concrete,
            default: None,
        }
    }
}

pub(crate) const BOOL: Parameter = Parameter::of(Kind::BOOL);
pub(crate) const INT: Parameter = Parameter::of(Kind::INT);
pub(crate) const NUMBER: Parameter = Parameter::of(Kind::NUMBER);
pub(crate) const STRING: Parameter = Parameter::of(Kind::STRING);
/// A string or bytes.
pub(crate) const TEXT: Parameter = Parameter::of(Kind::TEXT);
pub(crate) const LIST: Parameter = Parameter::of(Kind::LIST);
pub(crate) const STRUCT: Parameter = Parameter::of(Kind::STRUCT);
pub(crate) const ANY: Parameter = Parameter::of(Kind::ANY);
pub(crate) const SCHEMA: Parameter = Parameter {
    passing: Passing::Schema,
    ..ANY
};

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_registered_function_has_a_case_that_gives_a_value() {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stdlib")).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        let cases: String = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "txt"))
            .map(|path| fs::read_to_string(path).unwrap())
            .collect();
        let passing = cases.lines().filter(|line| !line.starts_with(['!', '?']));
        let words: Vec<_> = passing
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)))
            .collect();
        for function in super::PACKAGES.iter().flat_map(|package| package.functions) {
            let name = function.name.rsplit('/').next().unwrap();
            assert!(words.contains(&name), "no case for {name}");
        }
    }
}
