//! The evaluation of an HCL root, as the rest of pravo sees it.
//!
//! First the modules are read by their providers' schemas ([`blueprint`]) and checked as a whole
//! ([`outline`]). After that everything is computed on demand and remembered ([`memo`]): values
//! ([`evaluation`]), instances ([`expansion`]) and [`edges`]. Only resources, providers and the
//! root's outputs become nodes ([`discover`]). Giving a node its result forgets what read it.

mod bindings;
mod blueprint;
mod calls;
mod catalogue;
mod conditions;
mod config;
mod discover;
mod edges;
mod evaluation;
mod expansion;
mod formula;
mod frame;
mod hosting;
mod imports;
mod instance;
mod memo;
mod outline;
mod outside;
mod provisioners;
mod refactoring;
mod remote_state;
mod shape;
mod values;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use pravo_hcl::{Diagnostics, Expression, Marks, Span};
use pravo_providers::{AttributePath, Source, Step, Value};

use self::blueprint::Blueprint;
pub use self::catalogue::{Catalogue, Installed};
use self::conditions::{Findings, Outcome};
use self::discover::{Declaration, Declared, Discovery};
use self::evaluation::Evaluation;
pub use self::evaluation::Unset;
use self::formula::Formulas;
use self::hosting::Hosting;
pub use self::hosting::VARIABLES;
use self::instance::Subject;
pub use self::outside::Outside;
use self::refactoring::Rules;
pub use self::values::{from_provider, mark_at, sorted_set, to_provider};
use super::HclProgram;
use super::error::spec_error;
use super::tree::is_built_in;
use crate::graph::{
    Addr, Checked, Command, Config, FileRead, Graph, Language, Moment, Node, Occasion, Position,
    Provisioning, Reference, Spec, SpecError, Supply,
};
use crate::redaction;
use crate::settings::Settings;
use crate::world::World;

/// A loaded HCL root, and what is known so far of its nodes' results.
pub struct HclSpec {
    evaluation: Evaluation,
    rules: Rc<Rules>,
    /// What the text alone gives cause to warn of.
    warnings: Diagnostics,
    has_provisioners: bool,
    graph: RefCell<Rc<Graph>>,
    /// Every node that any graph has had.
    declarations: RefCell<HashMap<Addr, Declaration>>,
    formulas: Formulas,
}

impl HclSpec {
    /// Checks all that needs no result. The graph is empty until [`Spec::discover`] is called.
    pub fn new(
        program: HclProgram,
        catalogue: Rc<dyn Catalogue>,
        world: Arc<dyn World>,
        unset: Unset,
    ) -> Result<Self, SpecError> {
        let outside = Outside::new(program.files.clone(), world);
        let spec = Self::assemble(program, catalogue, outside, unset, None)?;
        spec.check_variables().map_err(spec_error)?;
        Ok(spec)
    }

    fn assemble(
        program: HclProgram,
        catalogue: Rc<dyn Catalogue>,
        outside: Outside,
        unset: Unset,
        hosting: Option<Hosting>,
    ) -> Result<Self, SpecError> {
        let mut required: Vec<Source> = program.requirements().sources().cloned().collect();
        required.extend(built_in_source(&program.root));
        let root = Blueprint::of_root(&program.root, &required, &*catalogue, hosting.is_some());
        let root = root.map_err(spec_error)?;
        let warnings = outline::draw(&root, &*catalogue).map_err(spec_error)?;
        let has_provisioners = root.family().iter().any(|module| {
            let of_resources = module.resources.values().map(|it| &it.provisioners);
            of_resources
                .chain(&module.removed)
                .any(|all| !all.is_empty())
        });
        Ok(Self {
            rules: Rc::new(Rules::new(&root).map_err(spec_error)?),
            evaluation: Evaluation::new(program, root, catalogue, outside, unset, hosting),
            warnings,
            has_provisioners,
            graph: RefCell::default(),
            declarations: RefCell::default(),
            formulas: Formulas::default(),
        })
    }

    /// The value of an expression in the root module, and its secret parts.
    pub fn evaluate(&self, text: &str) -> Result<(Value, Vec<AttributePath>), SpecError> {
        let frame = self.evaluation.frame(&self.evaluation.root);
        let expression = Expression::parse("the expression", text).map_err(spec_error)?;
        let value = expression.evaluate(&frame).map_err(spec_error)?;
        let secret =
            [Marks::SENSITIVE, Marks::EPHEMERAL].map(|it| values::marked_paths(&value, it));
        Ok((values::tagged(&value), secret.concat()))
    }

    /// Evaluates every listed node and all else, while no node has a result, and reports all errors.
    pub fn check_without_results(&self) -> Result<Checked, SpecError> {
        let mut errors = Diagnostics::default();
        for node in self.graph().nodes() {
            errors.keep(self.evaluate_node(node, &self.declaration(node)));
        }
        self.check_besides(errors)
    }

    /// What [`Spec::check`] does, reporting the `errors` that were found earlier too.
    fn check_besides(&self, errors: Diagnostics) -> Result<Checked, SpecError> {
        let (evaluation, graph) = (&self.evaluation, self.graph());
        let mut findings = Findings {
            errors,
            ..Findings::default()
        };
        evaluation.check_module(&evaluation.root, &mut findings);
        self.rules.check_vacated(&graph, &mut findings.errors);
        evaluation.check_imports(&graph, &mut findings.errors);
        findings.errors.or(()).map_err(spec_error)?;
        let warnings = self.warnings.iter().chain(findings.warnings.iter());
        Ok(Checked {
            warnings: (warnings.map(|it| redaction::scrub(&it.to_string()).into_owned())).collect(),
            undecided: findings.undecided.sorted().nodes,
        })
    }

    fn check_variables(&self) -> Result<(), Diagnostics> {
        let (root, mut errors) = (&self.evaluation.root, Diagnostics::default());
        for name in root.module().variables.keys() {
            errors.keep(
                self.evaluation
                    .value(root, &Subject::Variable(name.clone())),
            );
        }
        errors.or(())
    }

    fn declaration(&self, node: &Node) -> Declaration {
        self.declarations.borrow()[&node.addr].clone()
    }
}

/// The built-in provider, if any module has a use for it.
fn built_in_source(tree: &super::tree::ModuleTree) -> Option<Source> {
    let of_resources = tree.module.resources.values().map(|it| it.provider_name());
    let passed = tree.module.calls.values().flat_map(|call| &call.providers);
    let names = of_resources.chain(passed.map(|pair| pair.in_parent.name.as_str()));
    let names = BTreeSet::from_iter(names).into_iter();
    let own = names.map(|name| tree.source_of(name)).find(is_built_in);
    own.or_else(|| tree.children.values().find_map(|it| built_in_source(it)))
}

fn position(span: &Span) -> Position {
    let number = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    Position {
        file: span.file().to_owned(),
        line: number(span.line()),
        column: number(span.column()),
    }
}

impl Spec for HclSpec {
    fn language(&self) -> Language {
        Language::Hcl
    }

    fn settings(&self) -> &Settings {
        &self.evaluation.program.settings
    }

    fn fingerprint(&self) -> String {
        self.evaluation.program.files.fingerprint()
    }

    fn each_file(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.evaluation.program.files.each_file(visit);
    }

    fn graph(&self) -> Rc<Graph> {
        self.graph.borrow().clone()
    }

    fn discover(&self) -> Result<(), SpecError> {
        let mut graph = Discovery::run(&self.evaluation, &mut self.declarations.borrow_mut())?;
        graph.refactoring = Some(self.rules.clone());
        self.graph.replace(Rc::new(graph));
        Ok(())
    }

    fn config(&self, node: &Node) -> Result<Config, SpecError> {
        self.config_of(node, &self.declaration(node))
    }

    fn formula(&self, node: &Node, attribute: &str) -> String {
        let declaration = self.declaration(node);
        let frame = declaration.frame(&self.evaluation);
        match (&declaration.what, declaration.body()) {
            (Declared::Output(name), _) => {
                let output = &declaration.module.module().outputs[name];
                self.formulas.of_expression(frame, &output.value)
            }
            (_, Some((_, body))) => self.formulas.of_attribute(frame, body, attribute),
            (_, None) => String::new(),
        }
    }

    fn references(&self, node: &Node) -> Result<Vec<Reference>, SpecError> {
        Ok(self.references_of(&self.declaration(node)))
    }

    fn check_result(&self, _: &Node, _: &Config, _: &Value) -> Result<(), SpecError> {
        Ok(())
    }

    fn supply(
        &self,
        node: &Node,
        config: &Config,
        result: &Value,
        sensitive: &[AttributePath],
        _: Supply,
    ) {
        redaction::learn_at(result, sensitive, redaction::Kind::Sensitive);
        // An ignored attribute keeps its old value, and so its old marks.
        let is_written = |path: &&AttributePath| matches!(path.steps(), [Step::Key(name), ..] if config.value.get(name).is_some());
        let kept = config.ignored_among(sensitive).filter(is_written);
        let marked = Vec::from_iter(config.sensitive.iter().chain(kept).cloned());
        self.set_result(node, config, Some((result, &marked)));
    }

    fn withhold(&self, node: &Node, config: &Config) {
        self.set_result(node, config, None);
    }

    fn obscure(&self, node: &Node, config: &Config) {
        self.set_result(node, config, None);
    }

    fn mark_credentials(&self, _: &Node, config: &Config, paths: &[AttributePath]) {
        redaction::learn_at(&config.value, paths, redaction::Kind::Unstorable);
    }

    /// A repetition that has a mark is refused where it is evaluated.
    fn check_keys_storable(&self) -> Result<(), SpecError> {
        Ok(())
    }

    fn position_of(&self, addr: &Addr, path: &AttributePath) -> Option<Position> {
        let declaration = self.declarations.borrow().get(addr)?.clone();
        let Step::Key(name) = path.steps().first()? else {
            return None;
        };
        declaration.body()?.1.span_of(name).map(position)
    }

    fn enter(&self, occasion: Occasion) -> Result<(), SpecError> {
        match self.evaluation.outside.enter(occasion) {
            true => self.discover(),
            false => Ok(()),
        }
    }

    fn check_conditions(&self, node: &Node, moment: Moment) -> Result<(), SpecError> {
        let Declaration { module, what } = self.declaration(node);
        let verdict = match (&what, moment) {
            (Declared::Member(member), _) => {
                self.evaluation.check_resource(&module, member, moment)
            }
            (Declared::Output(name), Moment::Before) => {
                let conditions = &module.module().outputs[name].preconditions;
                (self.evaluation.frame(&module)).check(conditions, Outcome::PRECONDITION)
            }
            (Declared::Output(_), Moment::After) => return Ok(()),
        };
        verdict.map(drop).map_err(spec_error)
    }

    fn check(&self) -> Result<Checked, SpecError> {
        self.check_besides(Diagnostics::default())
    }

    fn files_read(&self, changed: &[&Addr]) -> Vec<FileRead> {
        (changed.iter()).for_each(|addr| self.read_files_of_commands(addr));
        self.evaluation.outside.reads()
    }

    fn changed_files(&self, reads: &[FileRead]) -> Vec<String> {
        self.evaluation.outside.changed_among(reads)
    }

    fn commands(
        &self,
        addr: &Addr,
        when: Provisioning,
        object: &Value,
        sensitive: &[AttributePath],
    ) -> Result<Vec<Command>, SpecError> {
        let Some(provisioners) = self.provisioners(addr, when) else {
            return Ok(Vec::new());
        };
        (self.commands_for(&provisioners, object, sensitive)).map_err(spec_error)
    }

    fn commands_formula(&self, addr: &Addr, when: Provisioning) -> Option<String> {
        let provisioners = self.provisioners(addr, when)?;
        let frame = (self.evaluation.frame(&provisioners.module)).within(&provisioners.member);
        let formulas = provisioners.all.iter().map(|each| {
            let formula = self.formulas.of_body(frame, &each.decoder);
            format!("{formula} {}", each.continues_on_failure)
        });
        Some(formulas.collect())
    }
}
