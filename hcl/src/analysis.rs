//! The references and function calls in an expression, found without evaluating it.

use std::convert::Infallible;
use std::fmt;

use crate::limits::with_stack;
use crate::syntax::ast::{Access, AccessKind, Kind};
use crate::{Data, Expression, Scope, Span, Str, Value};

/// One step of a traversal. A key is known, not null, and has no marks.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Attribute(Str),
    Key(Value),
}

impl Selector {
    /// The name that the step selects, whether as `.name` or as `["name"]`.
    pub fn name(&self) -> Option<&Str> {
        match self {
            Self::Attribute(name) => Some(name),
            Self::Key(key) => key.as_str(),
        }
    }

    pub(crate) fn key(key: &Value) -> Option<Self> {
        let is_primitive = matches!(
            key.data(),
            Data::Bool(_) | Data::Number(_) | Data::String(_)
        );
        (is_primitive && key.marks().is_empty()).then(|| Self::Key(key.clone()))
    }
}

/// A name and the steps after it, as in `aws_subnet.private["a"].id`.
#[derive(Clone, Debug, PartialEq)]
pub struct Traversal {
    pub root: Str,
    pub steps: Vec<Selector>,
    pub span: Span,
}

impl fmt::Display for Traversal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| match step {
            Selector::Attribute(name) => write!(out, ".{name}"),
            Selector::Key(key) => write!(out, "[{key}]"),
        })
    }
}

/// A place where an expression reads from its scope.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The name and its steps, up to the first splat or computed key.
    pub traversal: Traversal,
    /// The later steps, up to the first splat or key that reads a name which `for` or `dynamic`
    /// has bound. An attribute is a literal key here.
    further: Vec<Expression>,
}

impl Reference {
    /// The first computed key, such as `each.key` in `a.b[each.key].id`.
    pub fn computed_key(&self) -> Option<&Expression> {
        self.further.first()
    }

    /// All of its computed keys.
    pub fn computed_keys(&self) -> impl Iterator<Item = &Expression> {
        (self.further.iter()).filter(|step| !matches!(step.kind(), Kind::Name(_)))
    }

    /// The whole traversal, with 0 for each computed key.
    pub fn outline(&self) -> Traversal {
        let zero = |_: &Expression| Ok::<_, Infallible>(Selector::Key(0i64.into()));
        let Ok(traversal) = self.complete(zero);
        traversal
    }

    /// The whole traversal, with what `key` gives for each computed key.
    pub(crate) fn complete<E>(
        &self,
        mut key: impl FnMut(&Expression) -> Result<Selector, E>,
    ) -> Result<Traversal, E> {
        let mut traversal = self.traversal.clone();
        for step in &self.further {
            traversal.steps.push(match step.kind() {
                Kind::Name(name) => Selector::Attribute(name.clone()),
                _ => key(step)?,
            });
        }
        Ok(traversal)
    }

    /// The traversal, continued for as long as the scope makes its computed keys known.
    pub fn narrow(&self, scope: &dyn Scope) -> Traversal {
        let mut traversal = self.traversal.clone();
        traversal
            .steps
            .extend(self.further.iter().map_while(|step| match step.kind() {
                Kind::Name(name) => Some(Selector::Attribute(name.clone())),
                _ => Selector::key(&step.evaluate(scope).ok()?),
            }));
        traversal
    }
}

/// Everything that some expressions name, in the order of the text and in all branches.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub references: Vec<Reference>,
    /// The functions that are called, with their namespaces.
    pub functions: Vec<(Str, Span)>,
}

/// Collects [`Uses`], leaving out the names that are bound on the way.
#[derive(Default)]
pub(crate) struct Collector {
    pub uses: Uses,
    pub bound: Vec<Str>,
    /// The lowest index in `bound` that has been read.
    outermost_read: Option<usize>,
}

impl Collector {
    pub fn visit(&mut self, expression: &Expression) {
        with_stack(|| match expression.kind() {
            Kind::Literal(_) | Kind::Name(_) => {}
            Kind::Variable(name) => self.reference(name, &[], expression.span()),
            Kind::Access(base, steps) => match base.kind() {
                Kind::Variable(name) => self.reference(name, steps, expression.span()),
                _ => {
                    self.visit(base);
                    self.visit_keys(steps);
                }
            },
            Kind::Wrapped(inner) | Kind::Negate(inner) | Kind::Not(inner) | Kind::Join(inner) => {
                self.visit(inner)
            }
            Kind::Tuple(parts) | Kind::Template(parts) => self.visit_all(parts),
            Kind::Conditional(parts) => self.visit_all(parts),
            Kind::Object(items) | Kind::JsonObject(items) => {
                self.visit_all(items.iter().flat_map(|(key, value)| [key, value]));
            }
            Kind::Call(call) => {
                self.uses
                    .functions
                    .push((call.name.clone(), call.name_span.clone()));
                self.visit_all(&call.arguments);
            }
            Kind::Operations(first, rest) => {
                self.visit(first);
                self.visit_all(rest.iter().map(|(_, operand)| operand));
            }
            Kind::For(each) => {
                self.visit(&each.collection);
                let outer = self.bound.len();
                self.bound
                    .extend(each.key_name.iter().chain([&each.value_name]).cloned());
                self.visit_all(each.key.iter().chain([&each.value]).chain(&each.condition));
                self.bound.truncate(outer);
            }
            Kind::JsonString(string) => self.visit_all(string.template(expression.span()).ok()),
        });
    }

    fn visit_all<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expression>) {
        expressions
            .into_iter()
            .for_each(|expression| self.visit(expression));
    }

    fn visit_keys(&mut self, steps: &[Access]) {
        for step in steps {
            match &step.kind {
                AccessKind::Attribute(_) => {}
                AccessKind::Index(key) => self.visit(key),
                AccessKind::Splat(each) => self.visit_keys(each),
            }
        }
    }

    fn note_read(&mut self, index: Option<usize>) {
        self.outermost_read = self.outermost_read.into_iter().chain(index).min();
    }

    pub fn reference(&mut self, root: &Str, steps: &[Access], span: &Span) {
        if let Some(index) = self.bound.iter().rposition(|name| name == root) {
            self.note_read(Some(index));
            return self.visit_keys(steps);
        }
        let mut fixed = Vec::with_capacity(steps.len());
        fixed.extend(steps.iter().map_while(fixed_step));
        let mut rest = &steps[fixed.len()..];
        let traversal = Traversal {
            root: root.clone(),
            steps: fixed,
            span: span.clone(),
        };
        let position = self.uses.references.len();
        self.uses.references.push(Reference {
            traversal,
            further: Vec::new(),
        });
        while let [step, later @ ..] = rest {
            let further = match &step.kind {
                AccessKind::Splat(_) => break,
                AccessKind::Attribute(name) => {
                    Some(Expression::new(Kind::Name(name.clone()), step.span.clone()))
                }
                AccessKind::Index(key) => self.visit_key(key).then(|| key.clone()),
            };
            rest = later;
            let Some(further) = further else { break };
            self.uses.references[position].further.push(further);
        }
        self.visit_keys(rest);
    }

    /// Visits a key, and tells whether it can be evaluated outside of the expression around it.
    fn visit_key(&mut self, key: &Expression) -> bool {
        let earlier = self.outermost_read.take();
        self.visit(key);
        let stands_alone = self
            .outermost_read
            .is_none_or(|index| index >= self.bound.len());
        self.note_read(earlier);
        stands_alone
    }
}

fn fixed_step(step: &Access) -> Option<Selector> {
    match &step.kind {
        AccessKind::Attribute(name) => Some(Selector::Attribute(name.clone())),
        AccessKind::Index(key) => match key.kind() {
            Kind::Literal(key) => Selector::key(key),
            _ => None,
        },
        AccessKind::Splat(_) => None,
    }
}

impl Expression {
    /// The references and function calls in the expression.
    pub fn uses(&self) -> Uses {
        let mut collector = Collector::default();
        collector.visit(self);
        collector.uses
    }
}
