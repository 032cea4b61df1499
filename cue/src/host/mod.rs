//! What the host asks of an evaluation, and the forms in which it is answered.

mod describe;
mod discover;
mod export;
mod formula;
mod gaps;
mod inputs;
mod mentions;
mod policy;
mod print;
mod report;
mod results;
mod self_references;

use std::rc::Rc;

use self::inputs::Selection;
pub use self::policy::check_document;
use crate::eval::{Context, Engine, EnvironmentId, VertexId};
use crate::{Address, Data, Discovery, Errors, Gap, Input, Inputs, NodeId, PrintOptions, Program};

/// Evaluates a program on demand, and again where the results of nodes change it.
pub struct Evaluator {
    engine: Engine,
}

impl Evaluator {
    pub fn new(program: Rc<Program>) -> Evaluator {
        Evaluator {
            engine: Engine::new(program),
        }
    }

    /// Leaves `field` to the result, in every node whose `$kind` is written as `kind`. What such a
    /// node says of the field is then only a constraint, for [`Self::check_result`]: it is none of
    /// the node's inputs, and readers see an unknown until there is a result. Call this first, since
    /// what has been evaluated already stays as it is.
    pub fn reserve_field(&mut self, kind: &str, field: &str) {
        self.recognize_nodes();
        let label = self.engine.labels().regular(field);
        self.engine.nodes.reserved.push((kind.into(), label));
    }

    /// As [`Self::reserve_field`], for a struct whose fields are read one by one. Selecting `PART`
    /// straight from it is a read of the field `FIELD.PART`. Every result must have the same parts.
    pub fn split_field(&mut self, kind: &str, field: &str) {
        self.reserve_field(kind, field);
        let label = self.engine.labels().regular(field);
        self.engine.nodes.split.push((kind.into(), label));
    }

    /// Finds the nodes: the structs with a concrete `$kind` among the regular fields and list
    /// elements, the root's `$settings` aside. Fails on errors outside nodes. It may be called
    /// again after results were given.
    pub fn discover(&mut self) -> Result<Discovery, Errors> {
        self.recognize_nodes();
        self.request(Engine::discover)
    }

    /// The node's own regular fields, given the current results of other nodes and never its own.
    /// Fails on errors inside the node.
    pub fn inputs(&mut self, node: NodeId) -> Result<Inputs, Errors> {
        self.request(|engine| engine.inputs(node, Selection::All))
    }

    /// What [`Self::inputs`] gives, with the same reads and errors, but with only the fields whose
    /// names start with `$`. That is all that a graph needs, and it costs less.
    pub fn outline(&mut self, node: NodeId) -> Result<Inputs, Errors> {
        self.request(|engine| engine.inputs(node, Selection::Instructions))
    }

    /// What [`Self::inputs`] gives, with the same reads and errors, but without the fields whose
    /// names start with `$`, and without those that are unset and read nothing.
    pub fn arguments(&mut self, node: NodeId) -> Result<Inputs, Errors> {
        self.request(|engine| engine.inputs(node, Selection::Arguments))
    }

    /// The field `name` of what [`Self::inputs`] gives. It costs next to nothing where the node has
    /// no such field.
    pub fn input(&mut self, node: NodeId, name: &str) -> Result<Option<Input>, Errors> {
        self.request(|engine| engine.named_input(node, name))
    }

    /// A digest of how the node's field `name` is computed from the results that are still to come.
    /// Fields with equal digests get equal values from equal results, in any two programs. `None`
    /// if the field may depend on almost anything in the program.
    pub fn formula(&mut self, node: NodeId, name: &str) -> Result<Option<[u8; 32]>, Errors> {
        self.request(|engine| engine.formula(node, name))
    }

    /// Why the value at `address` is not concrete, if that is for one of the reasons in [`Gap`].
    pub fn gap(&mut self, address: &Address) -> Option<Gap> {
        self.recognize_nodes();
        self.request(|engine| Ok(engine.gap_at(address))).ok()?
    }

    /// Fails unless each of `fields` meets what the node itself says of the field of that name, and
    /// leaves nothing in it open. [`Self::set_result`] checks nothing.
    pub fn check_result(&mut self, node: NodeId, fields: &[(String, Data)]) -> Result<(), Errors> {
        self.request(|engine| engine.check_result(node, fields))
    }

    /// From now on, readers see these fields in place of the node's own of the same name.
    /// `None` takes the result away. Only readers of fields that differ are evaluated again.
    pub fn set_result(&mut self, node: NodeId, fields: Option<Vec<(String, Data)>>) {
        self.engine.set_result(node, fields.map(Rc::from));
    }

    /// The top-level field that `name` would be, but for a slip of the hand.
    pub fn similar_field(&mut self, name: &str) -> Option<String> {
        self.recognize_nodes();
        self.request(|engine| Ok(engine.similar_top_level_field(name)))
            .ok()?
    }

    /// A regular top-level field, if there is one.
    pub fn field(&mut self, name: &str) -> Result<Option<Input>, Errors> {
        self.recognize_nodes();
        self.request(|engine| engine.top_level_input(name))
    }

    /// The program or an expression as indented JSON, with a final line break. Until
    /// [`Self::discover`] or [`Self::field`] is called, `$kind` is a field like any other.
    pub fn export_json(&mut self, expression: Option<&str>) -> Result<String, Errors> {
        self.request(|engine| {
            let vertex = engine.subject(expression)?;
            Ok(engine.export(vertex)?.to_json(Some("    ")) + "\n")
        })
    }

    /// The program or an expression as CUE with its comments, and a final line break.
    pub fn print(
        &mut self,
        expression: Option<&str>,
        options: &PrintOptions,
    ) -> Result<String, Errors> {
        self.request(|engine| {
            let vertex = engine.subject(expression)?;
            engine.print(vertex, options)
        })
    }

    fn recognize_nodes(&mut self) {
        if !self.engine.hosted {
            // Whatever was evaluated before saw no nodes.
            self.engine = Engine::new(self.engine.program.clone());
            self.engine.hosted = true;
        }
    }

    fn request<T>(
        &mut self,
        work: impl FnOnce(&mut Engine) -> Result<T, Errors>,
    ) -> Result<T, Errors> {
        self.engine.begin_request();
        let result = work(&mut self.engine);
        // Past a limit, any alternative or test may have failed for that reason alone.
        match self.engine.halted.clone() {
            Some(failure) => Err(self.engine.report(&[failure])),
            None => result,
        }
    }
}

impl Engine {
    /// The root, or the vertex of an expression in its scope.
    fn subject(&mut self, expression: Option<&str>) -> Result<VertexId, Errors> {
        let Some(text) = expression else {
            return Ok(self.root());
        };
        let root = self.default_of(self.root());
        if let Some(failure) = self.vertices[root]
            .failure
            .clone()
            .filter(|failure| failure.is_fatal())
        {
            return Err(self.report(&[failure]));
        }
        let names = self.vertices[root].fields().iter().map(|(label, _)| *label);
        let code = self.program.expression(text, names)?;
        let environment = self.struct_environment(EnvironmentId::NONE, root);
        self.resolve(
            &code,
            Context {
                environment,
                ..Context::default()
            },
        )
        .map_err(|failure| self.report(&[failure]))
    }
}
