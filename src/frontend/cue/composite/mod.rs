//! A CUE root together with the OpenTofu modules and functions that it uses.
//!
//! CUE sees a module as one node. Here each is evaluated as an HCL root of its own ([`call`]), and
//! its nodes are put under that node's address ([`assembly`]). A value crosses through a *link*: a
//! node without a record, one for each input that reads a node and for each output that is read.
//! So the engine's own order carries results across, and the edges are as narrow as the values.

mod assembly;
mod call;
mod crossing;
mod dispatch;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use pravo_cue::Evaluator;
use pravo_providers::{AttributePath, Value};

use self::assembly::Assembly;
use self::call::Call;
use super::CueSpec;
use super::error::invalid_at;
use crate::frontend::hcl::hosted::Library;
use crate::graph::{Addr, Checked, Config, Graph, Kind, Node, Spec, SpecError, Supply};

pub struct Composite {
    cue: CueSpec,
    library: Library,
    /// Every module that any graph has had.
    calls: RefCell<BTreeMap<Addr, Rc<Call>>>,
    /// Those of the latest graph.
    listed: RefCell<Vec<Rc<Call>>>,
    /// Every node that any graph has had, and that CUE does not know.
    owners: RefCell<HashMap<Addr, Owner>>,
    graph: RefCell<Rc<Graph>>,
    hides_secrets: Cell<bool>,
}

/// What a node is, if it is not CUE's. A node of a module is there as that module knows it.
#[derive(Clone)]
enum Owner {
    Input(Rc<Call>, String),
    Output(Rc<Call>, Rc<Node>),
    Module(Rc<Call>, Rc<Node>),
    /// A provider that takes no configuration, and that the root does not declare.
    Implied,
}

impl Composite {
    /// The graph is empty until [`Spec::discover`] is called.
    pub fn new(cue: CueSpec, library: Library) -> Self {
        Self {
            cue,
            library,
            calls: RefCell::default(),
            listed: RefCell::default(),
            owners: RefCell::default(),
            graph: RefCell::default(),
            hides_secrets: Cell::new(false),
        }
    }

    /// From now on, CUE sees an unknown for each secret output of a module.
    pub fn hide_secrets(&self) {
        self.hides_secrets.set(true);
    }

    /// As [`CueSpec::conceal`], for any node.
    pub fn conceal(&self, node: &Node, config: &Config, result: Value, secret: &[AttributePath]) {
        match self.owner(&node.addr) {
            None => self.cue.conceal(node, config, result, secret),
            Some(_) => {
                let mut config = config.clone();
                config.sensitive.extend_from_slice(secret);
                self.supply(node, &config, &result, secret, Supply::Override);
            }
        }
    }

    /// The evaluator, with the results supplied so far.
    pub fn into_evaluator(self) -> Evaluator {
        self.cue.into_evaluator()
    }

    /// Gives a link its value, and a function of OpenTofu's its result if its arguments are known.
    /// Returns whether `node` is either.
    pub fn settle_if_computed(&self, node: &Node) -> Result<bool, SpecError> {
        let is_function = node.kind == Kind::Call && node.instance.is_none();
        if !is_function && node.kind != Kind::Link {
            return Ok(false);
        }
        let config = self.config(node)?;
        let is_hidden = self.hides_secrets.get() && node.type_name() == super::spec::SENSITIVE;
        if !is_function {
            self.supply(node, &config, &config.value, &[], Supply::Override);
            return Ok(true);
        }
        let result = self.call(node, &config)?;
        if config.value.is_wholly_known() && !is_hidden {
            self.check_result(node, &config, &result)?;
            self.supply(node, &config, &result, &[], Supply::Override);
        }
        Ok(true)
    }

    /// Evaluates the functions and the modules as far as that takes no result.
    pub fn check_without_results(&self) -> Result<Checked, SpecError> {
        loop {
            let (graph, mut has_settled) = (self.graph(), false);
            for node in graph.nodes() {
                has_settled |= match self.settle_if_computed(node) {
                    // Such as a missing tag, which is no mistake in the files.
                    Err(error) if !error.is_invalid_specification() => false,
                    settled => settled?,
                };
            }
            if has_settled && !graph.pending.is_empty() {
                self.discover()?;
            }
            if self.graph().nodes().len() <= graph.nodes().len() {
                return self.check_modules(|call| call.guest.spec.check_without_results());
            }
        }
    }

    fn check_modules(
        &self,
        check: impl Fn(&Call) -> Result<Checked, SpecError>,
    ) -> Result<Checked, SpecError> {
        let (mut all, graph) = (Checked::default(), self.graph());
        for call in self.listed.borrow().iter() {
            self.check_outputs(call)?;
            let checked = check(call).map_err(|error| call.error(error))?;
            let warnings = checked.warnings.iter();
            (all.warnings).extend(warnings.map(|text| format!("in {}: {text}", call.addr)));
            let undecided = checked.undecided.iter().map(|addr| call.outer(addr));
            (all.undecided).extend(undecided.filter(|addr| graph.get(addr).is_some()));
        }
        Ok(all)
    }

    fn owner(&self, addr: &Addr) -> Option<Owner> {
        self.owners.borrow().get(addr).cloned()
    }

    /// The module that holds `addr`, and the address as that module has it.
    fn module_containing(&self, addr: &Addr) -> Option<(Rc<Call>, Addr)> {
        call::module_containing(&self.calls.borrow(), &self.graph().moved_groups, addr)
    }

    fn rebuild_graph(&self) -> Result<(), SpecError> {
        let is_first = self.calls.borrow().is_empty();
        // An output may be another module's input, or decide which nodes CUE has. So this goes on
        // until no output changes. Only a cycle takes more rounds than there are outputs.
        for round in 0.. {
            self.cue.discover()?;
            let (graph, mut calls, mut has_changed) = (self.cue.graph(), Vec::new(), false);
            for node in graph.nodes().iter().filter(|node| node.kind == Kind::Link) {
                let call = self.call_at(node)?;
                has_changed |= self.exchange_values(&call)?;
                calls.push(call);
            }
            let outputs = calls.iter().map(|call| call.guest.output_names().count());
            let is_final = !has_changed || round > outputs.sum::<usize>();
            self.listed.replace(calls);
            if is_final {
                break;
            } else if is_first {
                // While the outputs were unknown, a reader seemed to need more of them than it does.
                self.cue.graph.take();
            }
        }
        let graph = match &self.listed.borrow()[..] {
            [] => self.cue.graph(),
            calls => Rc::new(Assembly::run(self, calls)?),
        };
        self.graph.replace(graph);
        Ok(())
    }

    fn call_at(&self, node: &Rc<Node>) -> Result<Rc<Call>, SpecError> {
        let arguments = self.cue.module_arguments(node)?;
        let known = self.calls.borrow().get(&node.addr).cloned();
        if let Some(call) = known.filter(|call| call.name == arguments.name) {
            call.arguments.replace(Rc::new(arguments));
            return Ok(call);
        }
        let guest = self.library.guest(&arguments.name)?.ok_or_else(|| {
            let problem = "its source and version must be plain strings beside pravo.#Module, \
                           where \"pravo init\" can read them";
            invalid_at(&node.addr, problem, arguments.position.clone())
        })?;
        let call = Rc::new(Call::new(node, guest, arguments));
        (self.calls.borrow_mut()).insert(node.addr.clone(), call.clone());
        Ok(call)
    }
}
