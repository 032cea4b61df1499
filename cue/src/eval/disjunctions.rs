//! Resolves disjunctions by evaluating the vertex again for each choice of alternatives.

use std::rc::Rc;

use smallvec::SmallVec;

use super::comprehensions::Comprehension;
use super::order::Standing;
use super::{
    Cause, Conjunct, Context, Demand, Engine, Failure, Flags, Severity, Vertex, VertexId, message,
};
use crate::compile::ir::{Code, Form};
use crate::limits;
use crate::source::Place;
use crate::value::{Kind, Value};

/// Names a disjunction across the trials of a vertex: its place, the choice that it is nested
/// in, and how many came before it with the same two.
type Key = (Place, u16, u16);

#[derive(Clone)]
struct Open {
    key: Key,
    conjunct: Conjunct,
}

/// The disjunctions that a vertex has met, and the alternatives to take.
#[derive(Clone, Default)]
pub(super) struct Choices {
    made: Vec<(Key, usize)>,
    met: Vec<(Place, u16)>,
    open: Vec<Open>,
    /// The places of the literals of a partial trial, and of the conjuncts it has left for later.
    remaining: Vec<Place>,
    /// One of the conjuncts that a partial trial has left for later waits for an unknown.
    waits: bool,
}

impl Choices {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn only_open(&self) -> Option<&Conjunct> {
        match self.open.as_slice() {
            [only] => Some(&only.conjunct),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Unmarked,
    Default,
    NotDefault,
}

/// How a candidate came through the disjunctions of one conjunction, with a bit for each.
#[derive(Clone)]
struct Marks {
    took_default: u128,
    /// Where it passed over a default. Equal candidates merge, so there may be several ways.
    passed_over: SmallVec<[u128; 1]>,
}

impl Marks {
    fn new() -> Self {
        Self {
            took_default: 0,
            passed_over: SmallVec::from_elem(0, 1),
        }
    }

    fn after(mut self, bit: u128, is_default: bool) -> Self {
        if is_default {
            self.took_default |= bit;
        } else {
            self.passed_over.iter_mut().for_each(|way| *way |= bit);
        }
        self
    }

    fn merge(&mut self, other: &Self) {
        self.took_default |= other.took_default;
        for &way in &other.passed_over {
            if self.passed_over.iter().all(|known| known & !way != 0) {
                self.passed_over.retain(|known| way & !*known != 0);
                self.passed_over.push(way);
            }
        }
    }

    /// `counted` are the disjunctions that have a default left; the others count as unmarked.
    fn mode(&self, counted: u128) -> Mode {
        match self.passed_over.iter().any(|way| way & counted == 0) {
            _ if counted == 0 => Mode::Unmarked,
            true => Mode::Default,
            false => Mode::NotDefault,
        }
    }
}

struct Candidate {
    vertex: VertexId,
    choices: Choices,
    mode: Mode,
    marks: Marks,
    /// It rests on nothing that the remaining conjuncts could change.
    is_firm: bool,
}

impl Engine {
    pub(super) fn add_disjunction(
        &mut self,
        vertex: VertexId,
        code: &Code,
        alternatives: &[(bool, Code)],
        context: Context,
    ) {
        let choices = &mut self.frame(vertex).choices;
        let site = (code.place, context.choice);
        let key = (
            code.place,
            context.choice,
            choices.met.iter().filter(|met| **met == site).count() as u16,
        );
        choices.met.push(site);
        let made = choices.made.iter().position(|(known, _)| *known == key);
        match made.and_then(|index| Some((index, alternatives.get(choices.made[index].1)?))) {
            Some((index, (_, chosen))) => {
                let standing = if context.standing == Standing::Operand {
                    Standing::Declared
                } else {
                    context.standing
                };
                let context = Context {
                    standing,
                    ..context
                };
                limits::with_stack(|| {
                    self.add(
                        vertex,
                        chosen,
                        Context {
                            choice: index as u16 + 1,
                            ..context
                        },
                    )
                });
            }
            None => choices.open.push(Open {
                key,
                conjunct: context.with(code),
            }),
        }
    }

    /// The conjuncts that a partial trial has not added.
    pub(super) fn remaining_work(&mut self, vertex: VertexId) -> Vec<Conjunct> {
        let frame = self.frame(vertex);
        let comprehensions = frame
            .comprehensions
            .iter()
            .filter(|comprehension| !comprehension.is_finished());
        let open = frame.choices.open.iter().map(|open| &open.conjunct);
        let postponed = frame.postponed.iter().map(|(conjunct, ..)| conjunct);
        let cyclic = frame.cyclic.iter().map(|(_, conjunct)| conjunct);
        let comprehensions =
            comprehensions.map(|comprehension: &Comprehension| &comprehension.conjunct);
        open.chain(comprehensions)
            .chain(postponed)
            .chain(cyclic)
            .chain(&frame.undecided)
            .cloned()
            .collect()
    }

    pub(super) fn note_remaining_work(&mut self, vertex: VertexId) {
        let mut remaining: Vec<Place> = Vec::new();
        // Which literal declares a field matters to the closedness that is yet to be checked.
        remaining.extend(
            self.vertices[vertex]
                .literals()
                .iter()
                .map(|literal| literal.code.place),
        );
        remaining.extend(
            self.vertices[vertex]
                .tails()
                .iter()
                .map(|(_, tail)| tail.code.place),
        );
        remaining.sort();
        remaining.dedup();
        remaining.extend(
            self.remaining_work(vertex)
                .iter()
                .map(|conjunct| conjunct.code.place),
        );
        let frame = self.frame(vertex);
        frame.choices.remaining = remaining;
        frame.choices.waits = (frame.postponed.iter()).any(|(_, failure, _)| failure.is_unknown());
    }

    pub(super) fn is_inside_trial(&self, trial: VertexId) -> bool {
        self.lineage(self.current).any(|ancestor| ancestor == trial)
    }

    /// Settles the open disjunctions of a vertex.
    pub(super) fn choose(&mut self, vertex: VertexId) {
        let choices = self.frame(vertex).choices.clone();
        self.frame(vertex).version += 1;
        self.release_observers(vertex);
        let trails = choices.open.iter().map(|open| open.conjunct.context.trail);
        let plain = trails
            .rev()
            .find(|&trail| trail.is_some() && !self.trails[trail].is_definition);
        let mut failures = Vec::new();
        let start = Candidate {
            vertex,
            choices,
            mode: Mode::Unmarked,
            marks: Marks::new(),
            is_firm: false,
        };
        let survivors = self.cross(vertex, start, 0, &mut failures);
        self.frame(vertex).version += 1;

        let target = &mut self.vertices[vertex];
        target.flags.clear(Flags::HAS_KIND);
        target.flags.set(Flags::CHOSEN);
        (target.body, target.extra, target.scalar) = (None, None, None);
        // An alternative that needs a value still being worked out cannot be ruled out yet.
        let waits = |failure: &&Rc<Failure>| {
            matches!(failure.cause, Cause::Cycle(other) if other != vertex)
                && self.awaits_work(failure)
        };
        let blocker = failures.iter().find(waits).cloned();
        if survivors.is_empty() || blocker.is_some() {
            let failure = blocker.unwrap_or_else(|| self.empty_disjunction(failures));
            if !failure.is_fatal() {
                let conjuncts = self.vertices[vertex].conjuncts.to_vec();
                self.vertices[vertex].extra_mut().suspended = conjuncts;
            }
            return self.fail(vertex, failure);
        }
        if let [only] = survivors.as_slice() {
            self.vertices[vertex].forward = only.vertex;
            return;
        }
        let kinds = survivors
            .iter()
            .map(|candidate| self.vertices[candidate.vertex].kind);
        self.vertices[vertex].kind = kinds.fold(Kind::NONE, Kind::or);
        // A choice among scalars leaves the value as open as a type does.
        let via = self.vertices[survivors[0].vertex].via;
        let is_plain = via.is_some() && !self.trails[via].is_definition;
        self.vertices[vertex].via = plain.filter(|_| !is_plain).unwrap_or(via);
        let alternatives: Vec<_> = survivors
            .iter()
            .map(|candidate| (candidate.vertex, candidate.mode == Mode::Default))
            .collect();
        if self.hosted && self.hangs_on_unknown(vertex, &alternatives) {
            for conjunct in self.vertices[vertex].conjuncts.clone() {
                self.suspend(vertex, conjunct, Rc::new(self.unknown()));
            }
            return;
        }
        self.vertices[vertex].extra_mut().alternatives = alternatives;
    }

    /// Whether an unknown value could still rule out an alternative that matters.
    fn hangs_on_unknown(&mut self, vertex: VertexId, alternatives: &[(VertexId, bool)]) -> bool {
        let has_default = alternatives.iter().any(|(_, is_default)| *is_default);
        let mut hangs = false;
        for (alternative, _) in alternatives
            .iter()
            .filter(|(_, is_default)| *is_default || !has_default)
        {
            hangs |= self.could_fail_once_known(*alternative);
        }
        if hangs {
            self.note_reads(vertex, self.reads);
        }
        hangs
    }

    /// Decides, one after the other, the disjunctions that are nested in the choice `parent`.
    fn cross(
        &mut self,
        base: VertexId,
        start: Candidate,
        parent: u16,
        failures: &mut Vec<Rc<Failure>>,
    ) -> Vec<Candidate> {
        let next = |candidate: &Candidate| {
            candidate
                .choices
                .open
                .iter()
                .find(|open| parent == 0 || open.key.1 == parent)
                .cloned()
        };
        let mut candidates = vec![start];
        let mut marked: Vec<Key> = Vec::new();
        while candidates.iter().any(|candidate| next(candidate).is_some()) {
            let mut round = Vec::with_capacity(candidates.len());
            for candidate in std::mem::take(&mut candidates) {
                let Some(open) = next(&candidate) else {
                    round.push((None, candidate));
                    continue;
                };
                for mut branch in
                    limits::with_stack(|| self.branch(base, &candidate, &open, failures))
                {
                    if branch.mode != Mode::Unmarked && !marked.contains(&open.key) {
                        marked.push(open.key);
                    }
                    branch.marks = candidate.marks.clone();
                    round.push((Some(open.key), branch));
                }
            }
            // A default that is nested in an alternative may show for only some of the candidates.
            // The others have passed it over all the same.
            for (key, mut candidate) in round {
                if let Some(index) = marked.iter().position(|known| Some(*known) == key) {
                    candidate.marks = candidate
                        .marks
                        .after(1 << index.min(127), candidate.mode == Mode::Default);
                }
                self.keep(&mut candidates, candidate);
            }
        }
        let counted = candidates.iter().fold(0, |counted, candidate| {
            counted | candidate.marks.took_default
        });
        for candidate in &mut candidates {
            candidate.mode = candidate.marks.mode(counted);
        }
        candidates
    }

    /// Tries each alternative of one disjunction.
    fn branch(
        &mut self,
        base: VertexId,
        from: &Candidate,
        open: &Open,
        failures: &mut Vec<Rc<Failure>>,
    ) -> Vec<Candidate> {
        let Form::Disjunction(alternatives) = &open.conjunct.code.form else {
            return Vec::new();
        };
        let is_marked = alternatives.iter().any(|(marked, _)| *marked);
        let mut branches = Vec::new();
        // Most members of an enumeration need no trial, unless all fail and each must say why.
        let (hopeless, hopeful): (Vec<usize>, Vec<usize>) = (0..alternatives.len())
            .partition(|&index| self.plainly_conflicts(from.vertex, &alternatives[index].1));
        let _ = self.spend(hopeless.len() / 16, open.key.0);
        for (turn, &index) in hopeful.iter().chain(&hopeless).enumerate() {
            if turn == hopeful.len() && !branches.is_empty() {
                break;
            }
            let marked = &alternatives[index].0;
            let mut made = from.choices.made.clone();
            made.push((open.key, index));
            let choice = made.len() as u16;
            let candidate = match self.try_choices(
                base,
                Choices {
                    made,
                    ..Choices::default()
                },
            ) {
                Ok(candidate) => candidate,
                Err(failure) => {
                    failures.push(failure);
                    continue;
                }
            };
            let mut nested = self.cross(base, candidate, choice, failures);
            let has_default = nested
                .iter()
                .any(|candidate| candidate.mode == Mode::Default);
            if has_default && !is_marked {
                self.doubt_default(&mut nested);
            }
            for candidate in &mut nested {
                candidate.mode = match (is_marked, marked) {
                    (true, true) if !has_default => Mode::Default,
                    (true, false) => Mode::NotDefault,
                    _ => candidate.mode,
                };
            }
            branches.append(&mut nested);
        }
        if branches
            .iter()
            .any(|candidate| candidate.mode == Mode::Default)
        {
            let unmarked = branches
                .iter_mut()
                .filter(|candidate| candidate.mode == Mode::Unmarked);
            unmarked.for_each(|candidate| candidate.mode = Mode::NotDefault);
        }
        branches
    }

    /// A disjunction that comes down to one scalar has no default to hand to the one around it:
    /// `(*1 | 1) | 2` is ambiguous where `(*1 | 3) | 2` is not. An unknown alternative may yet
    /// equal the default or fail, so it counts as a default too, which makes the choice wait for it.
    fn doubt_default(&self, nested: &mut [Candidate]) {
        for candidate in nested {
            let failure = self.vertices[candidate.vertex].failure.as_ref();
            if candidate.choices.waits || failure.is_some_and(|failure| failure.is_unknown()) {
                candidate.mode = Mode::Default;
            }
        }
    }

    fn plainly_conflicts(&self, vertex: VertexId, alternative: &Code) -> bool {
        let value = match &alternative.form {
            Form::Value(Value::Vertex(member)) => {
                let member = &self.vertices[*member];
                // In a list given to `or`, a literal has no reads to record and cannot change.
                match member.conjuncts.as_slice() {
                    [Conjunct { code, .. }] if let Form::Value(value) = &code.form => value,
                    _ => return false,
                }
            }
            Form::Value(value) => value,
            _ => return false,
        };
        let target = &self.vertices[vertex];
        !target.kind.overlaps(value.kind())
            || (value.is_scalar()
                && target
                    .scalar
                    .as_ref()
                    .is_some_and(|scalar| !scalar.equals(value)))
    }

    fn try_choices(&mut self, base: VertexId, choices: Choices) -> Result<Candidate, Rc<Failure>> {
        let cost =
            2 * limits::STEPS_PER_FIELD + self.vertices[base].conjuncts.len() + choices.made.len();
        self.spend(
            cost,
            choices.made.last().map_or(Place::NONE, |(key, _)| key.0),
        )?;
        let original = &self.vertices[base];
        let mut trial = Vertex::new(original.parent, original.label, original.depth);
        (trial.base, trial.presence, trial.flags) = (base, original.presence, original.flags);
        trial.flags.clear(Flags::EVALUATED);
        trial.conjuncts = original.conjuncts.clone();
        let trial = VertexId::push(&mut self.vertices, trial);

        self.vertices[base].forward = trial;
        let assumptions = self.assumptions;
        let choices = self.evaluate(trial, choices);
        self.touch(trial);
        let failure = self.trial_failure(trial, assumptions);
        let is_firm = assumptions == self.assumptions;
        self.vertices[base].forward = VertexId::NONE;
        self.frame(base).version += 1;
        self.release_observers(base);

        // Every alternative has a say: by failing, by equalling another, or by being there at all.
        self.note_reads(base, self.vertices[trial].reads);
        let Some(failure) = failure else {
            return Ok(Candidate {
                vertex: trial,
                choices,
                mode: Mode::Unmarked,
                marks: Marks::new(),
                is_firm,
            });
        };
        for reads in [failure.reads, self.vertices[failure.at].reads] {
            self.note_reads(base, reads);
        }
        Err(failure)
    }

    fn trial_failure(&mut self, trial: VertexId, assumptions: usize) -> Option<Rc<Failure>> {
        let vertex = &self.vertices[trial];
        // A value that is there without any choice is verified once the cycle has closed.
        let is_given = self.vertices[vertex.base].scalar.is_some();
        let may_stay =
            |failure: &Failure| failure.is_unknown() || (is_given && self.awaits_work(failure));
        if let Some(failure) = vertex.failure.clone().filter(|failure| !may_stay(failure)) {
            return Some(failure);
        }
        // Fields such as `kind: "a"` tell most alternatives apart at next to no cost.
        let is_plain = |field: &Vertex| {
            field.is_regular()
                && field.conjuncts.len() > 1
                && field
                    .conjuncts
                    .iter()
                    .all(|conjunct| conjunct.code.is_constant())
        };
        let plain: SmallVec<[VertexId; 4]> = vertex
            .fields()
            .iter()
            .map(|(_, field)| *field)
            .filter(|&field| is_plain(&self.vertices[field]))
            .collect();
        for field in plain {
            let holder = self.expand(field);
            if self.has_fatal(holder) {
                return self.vertices[holder].failure.clone();
            }
        }
        let is_partial = self.vertices[trial].flags.has(Flags::PARTIAL);
        let failure = self.first_failure(
            trial,
            if is_partial {
                Demand::NoConflict
            } else {
                Demand::Evaluable
            },
        )?;
        // Dropping the alternative would drop its nodes in silence; they report what they lack.
        if !failure.is_fatal() && self.holds_node(trial) {
            return self.first_failure(trial, Demand::NoConflict);
        }
        (!is_partial || assumptions == self.assumptions).then_some(failure)
    }

    /// Adds a candidate, unless an equal one is there.
    fn keep(&mut self, candidates: &mut Vec<Candidate>, candidate: Candidate) {
        let _ = self.spend(candidates.len() / 16, Place::NONE);
        for known in candidates.iter_mut() {
            let comparable = known.choices.remaining == candidate.choices.remaining
                && (!candidate.choices.is_open() || (known.is_firm && candidate.is_firm));
            let are_same = if candidate.choices.is_open() {
                Self::stay_same
            } else {
                Self::are_same
            };
            if comparable && are_same(self, known.vertex, candidate.vertex) {
                if self.hosted {
                    self.could_fail_once_known(candidate.vertex);
                    self.note_reads(self.canonical(candidate.vertex), self.reads);
                }
                let _ = self.spend(known.marks.passed_over.len(), Place::NONE);
                return known.marks.merge(&candidate.marks);
            }
        }
        candidates.push(candidate);
    }

    fn empty_disjunction(&self, failures: Vec<Rc<Failure>>) -> Rc<Failure> {
        let is_fatal = failures.iter().all(|failure| failure.is_fatal());
        let severity = if is_fatal {
            Severity::Fatal
        } else {
            Severity::Incomplete
        };
        let has_own_words = failures.iter().any(|failure| failure.cause == Cause::User);
        let mut causes: Vec<Rc<Failure>> = Vec::new();
        for failure in failures
            .into_iter()
            .filter(|failure| !has_own_words || failure.cause == Cause::User)
        {
            let repeats = |known: &Rc<Failure>| {
                failure.cause == Cause::NotAllowed
                    && known.cause == failure.cause
                    && known.involved == failure.involved
            };
            if !causes.iter().take(64).any(repeats) {
                causes.push(failure);
            }
        }
        if causes.len() == 1 {
            return Rc::new(Failure {
                severity,
                ..Rc::unwrap_or_clone(causes.remove(0))
            });
        }
        let failure = match has_own_words {
            true => self.failure(severity, Vec::new()).because(Cause::Several),
            false => self.failure(
                severity,
                message![causes.len(), " errors in empty disjunction:"],
            ),
        };
        Rc::new(Failure { causes, ..failure })
    }
}
