//! What the host asks of an evaluation, and the forms in which it is answered.

mod describe;
mod discover;
mod export;
mod inputs;
mod mentions;
mod policy;
mod print;
mod report;

use std::rc::Rc;

use self::inputs::Selection;
pub use self::policy::check_document;
use crate::eval::{Context, Engine, EnvironmentId, VertexId};
use crate::{Data, Discovery, Errors, Input, Inputs, NodeId, PrintOptions, Program};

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

    /// From now on, readers see these fields in place of the node's own of the same name.
    /// `None` takes the result away. Only readers of fields that differ are evaluated again.
    pub fn set_result(&mut self, node: NodeId, fields: Option<Vec<(String, Data)>>) {
        self.engine.set_result(node, fields.map(Rc::new));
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
