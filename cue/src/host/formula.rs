//! Digests of how the unknown parts of a node's field will be computed.
//!
//! Two fields with the same digest get the same value from the same results, even in two programs.
//! The digest covers the expressions that the value can come from, and whatever those refer to. A
//! known operand counts by its value, and a field of another node by its name. Places, comments and
//! all that the value cannot depend on are left out. The converse does not hold: two ways of
//! writing one computation may have different digests.

use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::describe::presence_mark;
use crate::compile::ir::{Clause, Code, Form, Member};
use crate::eval::{Conjunct, Context, Effect, Engine, EnvironmentId, VertexId};
use crate::labels::Label;
use crate::value::{Rule, Value};
use crate::{Errors, NodeId, limits};

/// A walk of more expressions than this is taking in much of the program, and is given up.
const MOST_STEPS: usize = 100_000;

type Digest = [u8; 32];

/// What an expression does with a value, which decides how much of that value matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// Only its data is read, with defaults chosen.
    Operand,
    /// It may be unified with more, so its alternatives and the references inside it matter too.
    Conjunct,
    /// What it holds is decided by its conjuncts, even if it is a node.
    Container,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Scope {
    environment: EnvironmentId,
    /// It is inside a struct or a loop that was not evaluated, so some names have no value.
    is_hollow: bool,
}

struct Walk<'a> {
    engine: &'a mut Engine,
    digest: Sha256,
    finished: FxHashMap<(VertexId, Use), Digest>,
    open: Vec<(VertexId, Use)>,
    /// The outermost entry of `open` that a cycle has led back to.
    cycle_start: usize,
    /// The conjuncts that are being walked hold an unknown that only their parent can account for.
    needs_parent: bool,
    /// A definition was named in a place that is not evaluated, so it may be that of any value.
    names_definition: bool,
    /// A node was taken as a whole. Its digest leaves out its definitions, which can be very large.
    has_whole_node: bool,
    steps: usize,
    gave_up: bool,
}

impl Engine {
    pub(super) fn formula(&mut self, node: NodeId, name: &str) -> Result<Option<Digest>, Errors> {
        let vertex = self.locate(node)?;
        let field = self.vertices[vertex].field(self.labels().regular(name));
        let may_gain_fields = self.may_gain_fields(vertex);
        Ok(self.on_behalf(vertex, |engine| {
            let mut walk = Walk {
                engine,
                digest: Sha256::new(),
                finished: FxHashMap::default(),
                open: Vec::new(),
                cycle_start: usize::MAX,
                needs_parent: false,
                names_definition: false,
                has_whole_node: false,
                steps: 0,
                gave_up: false,
            };
            match field.filter(|_| !may_gain_fields) {
                Some(field) => walk.vertex(field, Use::Operand),
                None => walk.vertex(vertex, Use::Container),
            }
            let is_partial = walk.gave_up || (walk.names_definition && walk.has_whole_node);
            (!is_partial).then(|| walk.digest.finalize().into())
        }))
    }
}

impl Walk<'_> {
    fn bytes(&mut self, bytes: &[u8]) {
        self.digest.update((bytes.len() as u64).to_be_bytes());
        self.digest.update(bytes);
    }

    fn word(&mut self, word: &str) {
        self.bytes(word.as_bytes());
    }

    /// Opens a construct that has `count` parts, or is told from its like by that number.
    fn head(&mut self, word: &str, count: usize) {
        self.word(word);
        self.digest.update((count as u64).to_be_bytes());
    }

    fn label(&mut self, label: Label) {
        let written = self.engine.labels().written(label);
        self.word(&written);
    }

    fn vertex(&mut self, vertex: VertexId, usage: Use) {
        let key = (self.engine.canonical(vertex), usage);
        if let Some(scalar) = self.scalar(key.0, usage) {
            return self.value(&scalar);
        }
        if let Some(digest) = self.finished.get(&key).copied() {
            return self.bytes(&digest);
        }
        let depth = self.open.len();
        if let Some(start) = self.open.iter().position(|open| *open == key) {
            self.cycle_start = self.cycle_start.min(start);
            return self.head("cycle", depth - start);
        }
        self.open.push(key);
        let outer = std::mem::take(&mut self.digest);
        let outer_cycle = std::mem::replace(&mut self.cycle_start, usize::MAX);
        limits::with_stack(|| self.content(key.0, usage));
        let digest: Digest = std::mem::replace(&mut self.digest, outer).finalize().into();
        self.open.pop();
        // A digest that points at a vertex further out holds only below that vertex.
        if self.cycle_start >= depth {
            self.finished.insert(key, digest);
        }
        self.cycle_start = self.cycle_start.min(outer_cycle);
        self.bytes(&digest);
    }

    fn content(&mut self, vertex: VertexId, usage: Use) {
        self.gave_up |= vertex == self.engine.root() || self.engine.halted.is_some();
        if self.gave_up {
            return;
        }
        match self.holder(vertex, usage) {
            Some(holder) if self.engine.is_foreign_node(holder) => self.whole_node(holder),
            Some(holder) if usage == Use::Operand && self.is_settled(holder) => self.data(holder),
            _ => self.conjuncts(vertex),
        }
    }

    /// The vertex that has the value, if it is the value that matters.
    fn holder(&mut self, vertex: VertexId, usage: Use) -> Option<VertexId> {
        match usage {
            Use::Operand => Some(self.engine.default_of(vertex)),
            Use::Conjunct => Some(self.engine.expand(vertex)),
            Use::Container => None,
        }
    }

    fn is_settled(&self, holder: VertexId) -> bool {
        let target = &self.engine.vertices[holder];
        target.failure.is_none() && target.is_concrete()
    }

    fn scalar(&mut self, vertex: VertexId, usage: Use) -> Option<Value> {
        let holder = self.holder(vertex, usage)?;
        (self.engine.vertices[holder].scalar.clone()).filter(|_| self.is_settled(holder))
    }

    /// The elements of a list or the regular fields of a struct, in the order that they have.
    fn data(&mut self, holder: VertexId) {
        let target = &self.engine.vertices[holder];
        let (kind, mut children) = (target.kind.to_string(), target.elements().to_vec());
        children.extend(self.engine.ordered_fields(holder));
        children.retain(|child| {
            let child = &self.engine.vertices[*child];
            child.label.is_data() && child.is_regular()
        });
        self.head(&kind, children.len());
        for child in children {
            self.label(self.engine.vertices[child].label);
            self.vertex(child, Use::Operand);
        }
    }

    /// A node's attributes are its result. Its hidden fields are computed like any others.
    fn whole_node(&mut self, node: VertexId) {
        self.has_whole_node = true;
        self.node_name(node);
        let mut hidden = self.engine.vertices[node].fields().to_vec();
        hidden.retain(|(label, _)| label.is_hidden() && !label.is_definition());
        for (label, field) in hidden {
            self.label(label);
            self.vertex(field, Use::Conjunct);
        }
    }

    fn node_name(&mut self, node: VertexId) {
        let address = self.engine.address(node).to_string();
        self.word("node");
        self.word(&address);
    }

    fn conjuncts(&mut self, vertex: VertexId) {
        let is_in_alternative = self.is_in_alternative(vertex);
        let outer = std::mem::replace(&mut self.needs_parent, is_in_alternative);
        let is_node = self.engine.is_node(vertex);
        for Conjunct { code, context } in self.engine.vertices[vertex].conjuncts.clone() {
            match context.effect {
                Effect::Withheld => {}
                Effect::Shadow if is_node => {}
                // The guard, and the rest of its body, are among the conjuncts of an ancestor.
                Effect::Possible | Effect::Shadow => self.needs_parent = true,
                Effect::Certain => {
                    let scope = Scope {
                        environment: context.environment,
                        is_hollow: false,
                    };
                    self.code(&code, scope, Use::Conjunct);
                }
            }
        }
        if std::mem::replace(&mut self.needs_parent, outer) {
            let target = &self.engine.vertices[vertex];
            let (label, parent) = (target.label, target.parent);
            if label == Label::NONE {
                self.gave_up = true;
                return;
            }
            self.word("inside");
            self.label(label);
            self.vertex(parent, Use::Container);
        }
    }

    /// Whether the vertex has its conjuncts from one alternative of a disjunction around it. A
    /// result may yet decide for another, but not for one that would change which nodes there are.
    fn is_in_alternative(&self, vertex: VertexId) -> bool {
        let engine = &*self.engine;
        let mut inner = vertex;
        while engine.vertices[inner].label != Label::NONE && !engine.is_node(inner) {
            inner = engine.vertices[inner].parent;
            if engine.canonical(inner) != inner {
                return true;
            }
        }
        false
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.word("null"),
            Value::Bool(holds) => self.head("bool", usize::from(*holds)),
            Value::Number(number) => self.text("number", &number.to_literal()),
            Value::String(text) => self.text("string", text),
            Value::Bytes(bytes) => {
                self.word("bytes");
                self.bytes(bytes);
            }
            Value::Type(kind) => self.text("type", &kind.to_string()),
            Value::Function(function) => self.text("function", function.name),
            Value::Vertex(vertex) => self.vertex(*vertex, Use::Conjunct),
            Value::Constraint(constraint) => match &constraint.rule {
                Rule::Bound(operator, limit) => {
                    self.text("bound", operator.symbol());
                    self.value(limit);
                }
                Rule::Validator {
                    function,
                    arguments,
                    ..
                } => {
                    self.head("validator", arguments.len());
                    self.word(function.name);
                    arguments.iter().for_each(|argument| self.value(argument));
                }
            },
        }
    }

    fn text(&mut self, word: &str, text: &str) {
        self.word(word);
        self.word(text);
    }

    fn code(&mut self, code: &Code, scope: Scope, usage: Use) {
        self.steps += 1;
        self.gave_up |= self.steps > MOST_STEPS;
        if self.gave_up {
            return;
        }
        let is_evaluable = usage == Use::Operand && !scope.is_hollow && !code.is_constant();
        if code.is_reference() || is_evaluable {
            let context = Context {
                environment: scope.environment,
                ..Context::default()
            };
            if let Ok(target) = self.engine.resolve(code, context) {
                return self.vertex(target, usage);
            }
        }
        limits::with_stack(|| self.form(code, scope));
    }

    fn all<'c>(&mut self, codes: impl IntoIterator<Item = &'c Code>, scope: Scope, usage: Use) {
        for code in codes {
            self.code(code, scope, usage);
        }
        self.word("end");
    }

    /// An expression as it is written. If it is a reference, it does not lead anywhere yet.
    fn form(&mut self, code: &Code, scope: Scope) {
        match &code.form {
            Form::Value(value) => self.value(value),
            Form::Bottom => self.word("bottom"),
            Form::Struct(literal) => {
                self.head("struct", usize::from(literal.open));
                self.members(&literal.members, scope);
            }
            Form::Deferred(deferred) => {
                match self.engine.program.tables.compile_deferred(deferred) {
                    Ok(code) => self.code(&code, scope, Use::Conjunct),
                    Err(_) => self.word("bottom"),
                }
            }
            Form::List(list) => {
                self.word("list");
                self.all(&list.elements, scope, Use::Conjunct);
                self.all(&list.rest, scope, Use::Conjunct);
            }
            Form::Field { up, label } => {
                self.names_definition |= label.is_definition();
                self.head("field", *up as usize);
                self.label(*label);
                self.owner(scope, *up);
            }
            Form::DynamicAlias { up, slot } => {
                self.head("alias of a field", *up as usize);
                let outer = Scope {
                    environment: self.engine.outer(scope.environment, *up),
                    ..scope
                };
                let name = self.engine.program.tables.slot(*slot);
                self.code(&name, outer, Use::Operand);
                self.owner(scope, *up);
            }
            Form::Variable { up } => self.head("variable", *up as usize),
            Form::Key { up } => {
                let environment = self.engine.outer(scope.environment, *up);
                match self.engine.environments[environment].key {
                    Label::NONE => self.head("key", *up as usize),
                    key => {
                        self.word("known key");
                        self.label(key);
                    }
                }
            }
            // Its base may be a node that is not known yet.
            Form::Select { label, .. } if label.is_definition() && !scope.is_hollow => {
                self.gave_up = true;
            }
            Form::Select { base, label, .. } => {
                self.names_definition |= label.is_definition();
                self.word("select");
                self.label(*label);
                self.code(base, scope, Use::Conjunct);
            }
            Form::Index { base, index } => {
                self.word("index");
                self.code(base, scope, Use::Conjunct);
                self.code(index, scope, Use::Operand);
            }
            Form::Slice { base, low, high } => {
                self.word("slice");
                self.code(base, scope, Use::Conjunct);
                self.all(low, scope, Use::Operand);
                self.all(high, scope, Use::Operand);
            }
            Form::Call {
                function,
                arguments,
            } => {
                self.word("call");
                self.code(function, scope, Use::Conjunct);
                self.all(arguments, scope, use_of_arguments(function));
            }
            Form::Unary(operator, operand) => {
                self.text("unary", operator.symbol());
                self.code(operand, scope, Use::Operand);
            }
            Form::Binary(first, rest) => {
                self.head("binary", rest.len());
                self.code(first, scope, Use::Operand);
                for (operator, operand) in rest {
                    self.word(operator.symbol());
                    self.code(operand, scope, Use::Operand);
                }
            }
            Form::Exists { operand, expected } => {
                self.head("exists", usize::from(*expected));
                self.code(operand, scope, Use::Conjunct);
            }
            Form::Interpolation { bytes, parts } => {
                self.head("interpolation", usize::from(*bytes));
                self.all(parts, scope, Use::Operand);
            }
            Form::Conjunction(parts) => {
                self.word("and");
                self.all(parts, scope, Use::Conjunct);
            }
            Form::Disjunction(parts) => {
                self.head("or", parts.len());
                for (is_default, part) in parts {
                    self.head("alternative", usize::from(*is_default));
                    self.code(part, scope, Use::Conjunct);
                }
            }
            Form::Alias(inner) => {
                self.word("alias");
                let scope = self.with_variable(scope);
                self.code(inner, scope, Use::Conjunct);
            }
            Form::Comprehension { clauses, body } => self.comprehension(clauses, body, scope),
            Form::DynamicField {
                label,
                presence,
                value,
            } => {
                self.text("dynamic field", presence_mark(*presence));
                self.code(label, scope, Use::Operand);
                self.code(value, scope, Use::Conjunct);
            }
            Form::Pattern {
                pattern,
                value,
                binds,
            } => {
                self.head("pattern", usize::from(*binds));
                self.code(pattern, scope, Use::Conjunct);
                let scope = if *binds {
                    self.with_variable(scope)
                } else {
                    scope
                };
                self.code(value, scope, Use::Conjunct);
            }
            Form::Closed(inner) => {
                self.word("closed");
                self.code(inner, scope, Use::Conjunct);
            }
            Form::Data(vertex) => self.vertex(*vertex, Use::Operand),
            Form::NodeField(node, label) => self.node_field(*node, *label),
            // This is a part of a node's field, and an ancestor's conjuncts say of which.
            Form::Unknown | Form::Snapshot(_) => self.needs_parent = true,
            // These two always lead somewhere.
            Form::Let { .. } | Form::Package(_) => self.gave_up = true,
        }
    }

    fn members(&mut self, members: &[Member], scope: Scope) {
        let scope = Scope {
            environment: (self.engine).struct_environment(scope.environment, VertexId::NONE),
            is_hollow: true,
        };
        for member in members {
            match member {
                Member::Field {
                    label,
                    presence,
                    value,
                    ..
                } => {
                    self.text("member", presence_mark(*presence));
                    self.label(*label);
                    self.code(value, scope, Use::Conjunct);
                }
                Member::Other(inner) => self.code(inner, scope, Use::Conjunct),
            }
        }
        self.word("end");
    }

    fn comprehension(&mut self, clauses: &[Clause], body: &Code, mut scope: Scope) {
        self.head("comprehension", clauses.len());
        for clause in clauses {
            let (word, usage) = match clause {
                Clause::If(_) => ("if", Use::Operand),
                Clause::For(_) => ("for", Use::Conjunct),
                Clause::Let(_) => ("let", Use::Conjunct),
            };
            self.word(word);
            self.code(clause.operand(), scope, usage);
            if !matches!(clause, Clause::If(_)) {
                scope = self.with_variable(scope);
            }
        }
        self.code(body, scope, Use::Conjunct);
    }

    /// The struct in which a name was not found, and which may yet declare it. A struct that has
    /// no vertex is one whose text is being walked.
    fn owner(&mut self, scope: Scope, up: u32) {
        let environment = self.engine.outer(scope.environment, up);
        let owner = self.engine.environments[environment].vertex;
        if owner.is_some() {
            self.vertex(owner, Use::Container);
        }
    }

    fn node_field(&mut self, node: VertexId, label: Label) {
        self.node_name(node);
        self.label(label);
        let holder = self.engine.expand(node);
        match self.engine.vertices[holder].field(label) {
            Some(own) if label.is_hidden() => self.vertex(own, Use::Conjunct),
            _ => {
                let view = self.engine.node_view(node, label);
                let view = self.engine.default_of(view);
                if self.engine.vertices[view].body.is_some() {
                    self.data(view);
                }
            }
        }
    }

    fn with_variable(&mut self, scope: Scope) -> Scope {
        let (environment, none) = (scope.environment, VertexId::NONE);
        Scope {
            environment: (self.engine).variable_environment(environment, Label::NONE, none),
            is_hollow: true,
        }
    }
}

/// Some functions take schemas, and some hand on the elements of their arguments as they are.
fn use_of_arguments(function: &Code) -> Use {
    match &function.form {
        Form::Value(Value::Function(function))
            if !function.gives_schema
                && !function.rearranges_lists()
                && !function.takes_schemas() =>
        {
            Use::Operand
        }
        _ => Use::Conjunct,
    }
}
