//! Finds the nodes of a program, and the places where more may yet appear.

use std::rc::Rc;

use super::report::ERROR_LIMIT;
use crate::compile::ir::Form;
use crate::eval::{Demand, Engine, Failure, Flags, LoopKind, VertexId, message};
use crate::labels::Label;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};
use crate::{Discovery, Errors, MovedGroup, Node, Origin, Pending, limits};

#[derive(Default)]
struct Search {
    found: Discovery,
    failures: Vec<Rc<Failure>>,
    /// Required fields that should hold a node, and that nobody gave.
    unsupplied: Vec<VertexId>,
}

impl Engine {
    pub(super) fn discover(&mut self) -> Result<Discovery, Errors> {
        let mut search = Search::default();
        self.search(self.root(), &mut search);
        for field in search.unsupplied {
            // A node that was built through it says so, and the host has better words for that.
            let origin = Origin::NotSupplied(self.reference_path(field));
            if !search
                .found
                .nodes
                .iter()
                .any(|node| node.selected_from == origin)
            {
                search.failures.push(Rc::new(self.missing_required(field)));
            }
        }
        if search.failures.iter().any(|failure| failure.is_fatal()) {
            search.failures.retain(|failure| failure.is_fatal());
        }
        if search.failures.is_empty() {
            Ok(search.found)
        } else {
            Err(self.report_to_host(&search.failures))
        }
    }

    fn search(&mut self, vertex: VertexId, search: &mut Search) {
        if search.failures.len() >= ERROR_LIMIT || self.halted.is_some() {
            return;
        }
        let holder = self.default_of(vertex);
        self.reads = Default::default();
        // In `m: #Module & {size: size}`, the module's default would win without a word.
        if self.has_met_loops()
            && let Some(failure) = self.self_reference(vertex, LoopKind::OwnName)
        {
            return search.failures.push(failure);
        }
        if self.is_node(holder) {
            return self.add_node(vertex, holder, search);
        }
        if !self.has_fatal(holder) {
            for child in self.vertices[holder].children() {
                limits::with_stack(|| self.search_child(child, search));
            }
            self.add_if_moved(holder, search);
        }
        let alternatives: Vec<VertexId> = self.vertices[holder]
            .alternatives()
            .iter()
            .map(|(inner, _)| *inner)
            .collect();
        let failure = match self.own_failure(holder) {
            Some(failure) if failure.is_fatal() => return search.failures.push(failure),
            _ if !self.vertices[holder].kind.overlaps(Kind::COMPOSITE) => return,
            Some(failure) => failure,
            None if alternatives.is_empty() => return,
            None => Rc::new(
                self.incomplete_value(vertex, holder)
                    .involving(self.places(vertex)),
            ),
        };
        let prospect = self.prospect(holder, &alternatives);
        if failure.is_unknown() {
            if prospect.holds_nodes {
                self.add_pending(holder, search);
            }
            return;
        }
        // An open guard may also override a default that a node beside it uses.
        let is_guarded = self.vertices[holder]
            .suspended()
            .iter()
            .any(|conjunct| matches!(conjunct.code.form, Form::Comprehension { .. }));
        if prospect.holds_nodes || prospect.is_blind || is_guarded {
            search.failures.push(failure);
        }
    }

    fn search_child(&mut self, child: VertexId, search: &mut Search) {
        let (flags, presence) = (self.vertices[child].flags, self.vertices[child].presence);
        let is_regular = presence == Some(Presence::Regular);
        if !flags.has(Flags::REGULAR_PATH) {
            if is_regular && !self.is_unused_schema(child) {
                search
                    .failures
                    .extend(self.failures(child, Demand::NoConflict, ERROR_LIMIT));
            }
        } else if is_regular {
            self.search(child, search);
        } else if flags.has(Flags::UNDECIDED) && self.prospect(child, &[child]).holds_nodes {
            self.add_pending(child, search);
        } else if presence == Some(Presence::Required) && self.prospect(child, &[child]).holds_nodes
        {
            search.unsupplied.push(child);
        }
    }

    fn add_if_moved(&mut self, group: VertexId, search: &mut Search) {
        let field = self.vertices[group].field(self.labels().regular("$from"));
        let Some(field) = field.filter(|&field| self.vertices[field].is_regular()) else {
            return;
        };
        let from = match self.on_behalf(field, |engine| engine.concrete_value(field)) {
            Ok(Value::String(from)) => Some(from.to_string()),
            _ => None,
        };
        search.found.moved.push(MovedGroup {
            address: self.address(group),
            from,
            position: self.position(field),
        });
    }

    fn add_pending(&mut self, vertex: VertexId, search: &mut Search) {
        let holder = self.expand(vertex);
        // What the body mentions orders the nodes in it, but does not decide whether they exist.
        let mut reads = self.awaited_reads(holder);
        if reads.is_empty() {
            reads = self.list_reads(holder, &[self.vertices[holder].reads], &[]);
        }
        // An optional field waits for the guard that may declare it.
        let parent = self.vertices[vertex].parent;
        if reads.is_empty() && parent.is_some() {
            reads = self.list_reads(parent, &[self.vertices[parent].reads], &[]);
        }
        let place = self.vertices[holder]
            .suspended()
            .first()
            .map(|conjunct| conjunct.code.place);
        let position = place
            .and_then(|place| self.program.tables.sources.position(place))
            .or_else(|| self.position(vertex));
        search.found.pending.push(Pending {
            address: self.address(vertex),
            waits_for: self.public_reads(&reads),
            position,
        });
    }

    fn add_node(&mut self, vertex: VertexId, holder: VertexId, search: &mut Search) {
        let Some(marker) = self.vertices[holder].field(Label::KIND) else {
            return;
        };
        let kind = match self.on_behalf(marker, |engine| engine.concrete_value(marker)) {
            Ok(Value::String(kind)) => kind.to_string(),
            Ok(other) => {
                let failure = self.fatal(message!["expected a string, found ", other]);
                return search
                    .failures
                    .push(Rc::new(failure.located(marker).placed(self.places(marker))));
            }
            Err(failure) if failure.is_unknown() => return self.add_pending(marker, search),
            Err(failure) => return search.failures.push(failure),
        };
        let original = self.vertices[holder]
            .extra
            .as_ref()
            .map(|extra| extra.copy_of)
            .filter(|original| original.is_some());
        let node = Node {
            id: self.node_id(holder),
            address: self.address(holder),
            kind,
            position: self.position(vertex),
            selected_from: self.origin(marker),
            made_from: original.map(|original| self.node_id(original)),
        };
        search.found.nodes.push(node);
    }

    /// The struct in whose scope a `$kind` is declared. Scopes bind to the copy that a definition
    /// is selected from, through whatever fields it then passes.
    fn origin(&mut self, marker: VertexId) -> Origin {
        let mut origin = Origin::None;
        for index in 0..self.vertices[marker].conjuncts.len() {
            let own = self.vertices[marker].conjuncts[index].context.environment;
            let scopes =
                std::iter::successors(Some(own), |&inner| Some(self.environments[inner].parent));
            let mut owners = scopes
                .take_while(|scope| scope.is_some())
                .map(|scope| self.environments[scope].owner);
            let node = self.vertices[marker].parent;
            let is_source = |owner: &VertexId| {
                let target = &self.vertices[*owner];
                *owner != node
                    && (target.flags.has(Flags::HAS_KIND) || target.view_of().is_some())
                    && target.parent.is_some()
            };
            let Some(source) = owners.find(is_source) else {
                continue;
            };
            let target = &self.vertices[source];
            if target.view_of().is_some() {
                return Origin::Node(self.node_id(target.view_of()));
            } else if self.is_node(source) {
                return Origin::Node(self.node_id(source));
            } else if target.presence == Some(Presence::Required) {
                origin = Origin::NotSupplied(self.reference_path(source));
            } else if origin == Origin::None {
                origin = Origin::Undeclared(self.reference_path(source));
            }
        }
        origin
    }
}
