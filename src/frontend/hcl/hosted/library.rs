//! The loaded modules and the functions, and the files and the clock that all of them share.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use pravo_hcl::{Type, functions};
use pravo_providers::{Source, Value};

use super::calls::{ModuleName, Modules};
use super::guest::Guest;
use crate::frontend::hcl::HclProgram;
use crate::frontend::hcl::spec::{Catalogue, HclSpec, Outside, from_provider, to_provider};
use crate::frontend::hcl::tree::is_built_in;
use crate::graph::{FileRead, Occasion, SpecError};
use crate::world::World;

pub struct Library {
    modules: Modules,
    catalogue: Rc<dyn Catalogue>,
    outside: Outside,
    guests: RefCell<Vec<Rc<Guest>>>,
}

/// The functions that make sense outside of HCL. The others act on its errors or on its marks.
#[cfg(test)]
pub fn function_names() -> Vec<&'static str> {
    let left_out = [
        "can",
        "ephemeralasnull",
        "issensitive",
        "nonsensitive",
        "try",
    ];
    let names = functions::all().map(|function| function.name());
    let mut names = Vec::from_iter(names.filter(|name| !left_out.contains(name)));
    names.sort_unstable();
    names
}

impl Library {
    /// `catalogue` must have every provider that the modules require.
    pub fn new(modules: Modules, catalogue: Rc<dyn Catalogue>, world: Arc<dyn World>) -> Self {
        Self {
            outside: Outside::new(modules.files.clone(), world),
            modules,
            catalogue,
            guests: RefCell::default(),
        }
    }

    /// A new evaluation of a module, in which every variable is unknown. `None` if it is not loaded.
    pub fn guest(&self, name: &ModuleName) -> Result<Option<Rc<Guest>>, SpecError> {
        let Some(tree) = self.modules.trees.get(name) else {
            return Ok(None);
        };
        let program = HclProgram::of_module(
            self.modules.files.clone(),
            tree.clone(),
            self.modules.environment.clone(),
        );
        let spec = HclSpec::hosted(program, self.catalogue.clone(), self.outside.apart())?;
        let guest = Rc::new(Guest::new(spec, tree.clone()));
        self.guests.borrow_mut().push(guest.clone());
        Ok(Some(guest))
    }

    pub fn takes_configuration(&self, source: &Source) -> bool {
        !is_built_in(source) && !self.catalogue.config_schema(source).attributes.is_empty()
    }

    /// The result of a function. The error quotes no argument if `has_secret`.
    pub fn call(&self, name: &str, arguments: &[Value], has_secret: bool) -> Result<Value, String> {
        let function =
            functions::find(name).ok_or_else(|| format!("there is no function {name}"))?;
        let arguments = arguments.iter().map(|it| from_provider(it, &Type::Any));
        match function.call(arguments.collect(), &self.outside) {
            Ok(result) => Ok(to_provider(&result, &result.ty())),
            Err(_) if has_secret => Err(format!(
                "{name} failed; the cause is not shown, since an argument is secret"
            )),
            Err(error) => Err(match error.argument {
                Some(index) => format!("{name} refuses args[{index}]: {}", error.message),
                None => format!("{name} failed: {}", error.message),
            }),
        }
    }

    /// What a call of a function reads from the disk, as far as its arguments are known.
    pub fn files_read_by(&self, name: &str, arguments: &[Value]) -> Vec<FileRead> {
        let outside = self.outside.apart();
        let arguments = arguments.iter().map(|it| from_provider(it, &Type::Any));
        // A call that fails has still read what made it fail.
        let _ = functions::find(name).map(|it| it.call(arguments.collect(), &outside));
        outside.reads()
    }

    /// Calls `visit` with the name and the content of each file of the modules.
    pub fn each_file(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.modules.files.each_file(visit);
    }

    /// `None` if there are no modules.
    pub fn fingerprint(&self) -> Option<String> {
        (!self.modules.is_empty()).then(|| self.modules.files.fingerprint())
    }

    /// True if that outdates a value in a module.
    pub fn enter(&self, occasion: Occasion) -> bool {
        self.outside.enter(occasion)
    }

    /// What the functions and the modules have read from the disk so far.
    pub fn files_read(&self) -> Vec<FileRead> {
        let guests = self.guests.borrow();
        let mut reads = self.outside.reads();
        reads.extend(guests.iter().flat_map(|guest| guest.spec.outside().reads()));
        reads.sort_by(|left, right| (&left.path, left.aspect).cmp(&(&right.path, right.aspect)));
        reads.dedup();
        reads
    }

    /// The paths among `reads` at which the disk now has something else.
    pub fn changed_files(&self, reads: &[FileRead]) -> Vec<String> {
        self.outside.changed_among(reads)
    }
}
