//! Nodes, and what their readers see of them.
//!
//! A reader never takes a node's conjuncts. It gets data: the result if there is one, else a
//! snapshot of the node's own value in which whatever is not concrete is unknown.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lookup::Path;
use super::{Context, Engine, Flags, Outcome, ReadSet, VertexId, message};
use crate::compile::ir::{Code, Form, List, Struct};
use crate::labels::Label;
use crate::number::Number;
use crate::source::Place;
use crate::syntax::ast::Presence;
use crate::value::{Kind, Value};
use crate::{Data, NodeId, limits};

pub(crate) type LabelPath = SmallVec<[Label; 4]>;
pub(crate) type Fields = Rc<[(String, Data)]>;

#[derive(Default)]
pub(crate) struct Nodes {
    ids: FxHashMap<LabelPath, NodeId>,
    records: Vec<Record>,
    /// Each `$kind` with a field that only a result can give a value.
    pub reserved: Vec<(Value, Label)>,
    /// Those of them whose own fields are read one by one.
    pub split: Vec<(Value, Label)>,
}

struct Record {
    path: LabelPath,
    result: Option<Fields>,
    /// Who has used which field of the result; [`Label::NONE`] stands for its set of fields.
    readers: SmallVec<[(Label, VertexId); 2]>,
    /// For a vertex of the node and a field, the vertex that stands for that field; with
    /// [`Label::NONE`], for all of the node.
    views: SmallVec<[((VertexId, Label), VertexId); 1]>,
}

/// A field of a result, or under the name `FIELD.PART` a part of one.
fn find<'a>(result: &'a Option<Fields>, name: &str) -> Option<&'a Data> {
    let among = |fields: &'a [(String, Data)], name: &str| {
        let found = fields.iter().find(|(known, _)| known == name);
        found.map(|(_, data)| data)
    };
    let fields = result.as_ref()?;
    among(fields, name).or_else(|| {
        let (field, part) = name.split_once('.')?;
        match among(fields, field)? {
            Data::Struct(parts) => among(parts, part),
            _ => None,
        }
    })
}

impl Nodes {
    pub fn path(&self, node: NodeId) -> Option<&LabelPath> {
        Some(&self.records.get(node.index())?.path)
    }

    pub fn result(&self, node: NodeId) -> Option<Fields> {
        self.records.get(node.index())?.result.clone()
    }
}

impl Engine {
    /// Whether discovery would come to this vertex.
    pub(super) fn is_discoverable(&self, vertex: VertexId) -> bool {
        self.vertices[vertex].flags.has(Flags::REGULAR_PATH)
            && self.lineage(vertex).all(|ancestor| {
                let target = &self.vertices[ancestor];
                let stops = target.flags.has(Flags::HAS_KIND);
                target.is_regular() && (ancestor == vertex || !stops || !target.parent.is_some())
            })
    }

    pub fn is_node(&self, vertex: VertexId) -> bool {
        let target = &self.vertices[vertex];
        self.hosted
            && target.flags.has(Flags::HAS_KIND)
            && target.parent.is_some()
            && self.is_discoverable(vertex)
    }

    /// Whether there is a node at or below a vertex.
    pub(super) fn holds_node(&mut self, vertex: VertexId) -> bool {
        let is_searched = self.hosted && self.vertices[vertex].flags.has(Flags::REGULAR_PATH);
        if !is_searched || self.spend(1, Place::NONE).is_err() {
            return false;
        }
        let holder = self.mirrored(vertex);
        self.is_node(holder)
            || self
                .data_children(holder)
                .into_iter()
                .any(|child| limits::with_stack(|| self.holds_node(child)))
    }

    /// Whether the vertex is a node, and the current vertex lies outside it.
    pub fn is_foreign_node(&self, vertex: VertexId) -> bool {
        self.is_node(vertex) && !self.is_within(self.current, vertex)
    }

    /// Whether what a node says of its field `label` is only a constraint on its result.
    pub fn is_reserved(&self, node: VertexId, label: Label) -> bool {
        self.is_among(&self.nodes.reserved, node, label)
    }

    /// The field `label` of `parent`, if that stands for a split field of a node and may have it.
    /// Its reader then depends on that part alone.
    pub(super) fn part_of_node(&mut self, parent: VertexId, label: Label) -> Option<VertexId> {
        let [only] = &self.vertices[parent].conjuncts[..] else {
            return None;
        };
        let Form::NodeField(node, field) = only.code.form else {
            return None;
        };
        if !label.is_regular() || !self.is_among(&self.nodes.split, node, field) {
            return None;
        }
        let name = format!(
            "{}.{}",
            self.labels().name(field),
            self.labels().name(label)
        );
        let (id, part) = (self.node_id(node), self.labels().regular(&name));
        let record = &mut self.nodes.records[id.index()];
        if record.result.is_none() {
            record.readers.push((field, self.current));
        } else {
            find(&record.result, &name)?;
        }
        Some(self.node_view(node, part))
    }

    fn is_among(&self, fields: &[(Value, Label)], node: VertexId, label: Label) -> bool {
        let is_of_kind = |kind: &Value| {
            let marker = self.vertices[node].field(Label::KIND);
            let conjuncts = marker
                .iter()
                .flat_map(|&marker| &self.vertices[marker].conjuncts);
            let mut values = conjuncts.filter_map(|conjunct| conjunct.code.plain_value());
            values.any(|value| value.equals(kind))
        };
        (fields.iter()).any(|(kind, field)| *field == label && is_of_kind(kind))
    }

    /// Whether a required field that nobody gave should have been a node.
    pub fn is_missing_node(&mut self, field: VertexId) -> bool {
        self.hosted && {
            let holder = self.expand(field);
            self.vertices[holder].flags.has(Flags::HAS_KIND)
        }
    }

    pub fn node_id(&mut self, vertex: VertexId) -> NodeId {
        if let Some(id) = self.vertices[vertex]
            .body
            .as_ref()
            .and_then(|body| body.node)
        {
            return id;
        }
        let id = self.id_of_path(vertex);
        if let Some(body) = &mut self.vertices[vertex].body {
            body.node = Some(id);
        }
        id
    }

    fn id_of_path(&mut self, vertex: VertexId) -> NodeId {
        let labels = self
            .lineage(vertex)
            .map(|ancestor| self.vertices[ancestor].label);
        let mut path: LabelPath = labels.filter(|label| *label != Label::NONE).collect();
        path.reverse();
        let Nodes { ids, records, .. } = &mut self.nodes;
        *ids.entry(path).or_insert_with_key(|path| {
            records.push(Record {
                path: path.clone(),
                result: None,
                readers: SmallVec::new(),
                views: SmallVec::new(),
            });
            NodeId(records.len() as u32 - 1)
        })
    }

    pub fn set_result(&mut self, node: NodeId, result: Option<Fields>) {
        let Some(record) = self.nodes.records.get_mut(node.index()) else {
            return;
        };
        let former = std::mem::replace(&mut record.result, result);
        let (labels, result) = (&self.program.tables.labels, &record.result);
        let mut outdated = Vec::new();
        record.readers.retain(|&mut (label, reader)| {
            let name = labels.name(label);
            let is_same = match label {
                Label::NONE => former == *result,
                _ => find(&former, &name) == find(result, &name),
            };
            outdated.extend((!is_same).then_some(reader));
            is_same
        });
        self.invalidate(outdated);
    }

    pub fn node_view(&mut self, node: VertexId, label: Label) -> VertexId {
        let id = self.node_id(node);
        let views = &self.nodes.records[id.index()].views;
        if let Some(&(_, view)) = views.iter().rfind(|(key, _)| *key == (node, label)) {
            return view;
        }
        let place = self.vertices[node]
            .conjuncts
            .first()
            .map_or(Place::NONE, |conjunct| conjunct.code.place);
        let form = if label == Label::NONE {
            Form::Value(Value::Vertex(node))
        } else {
            Form::NodeField(node, label)
        };
        let view = self.temporary(VertexId::NONE, [Context::default().with(&form.at(place))]);
        self.nodes.records[id.index()]
            .views
            .push(((node, label), view));
        view
    }

    /// A field of a node, for a reader outside it.
    pub(super) fn node_field(
        &mut self,
        node: VertexId,
        label: Label,
        place: Place,
    ) -> Outcome<VertexId> {
        self.touch(node);
        if let Some(failure) = self.vertices[node]
            .failure
            .clone()
            .filter(|failure| failure.is_fatal())
        {
            return Err(failure);
        }
        let own = self.vertices[node]
            .field(label)
            .filter(|&field| self.vertices[field].presence.is_some());
        if own.is_none() && !self.vertices[node].is_working() {
            let id = self.node_id(node);
            let record = &mut self.nodes.records[id.index()];
            record.readers.push((label, self.current));
            let is_given = find(&record.result, &self.program.tables.labels.name(label)).is_some();
            // Before there is a result, an open node may yet get any field.
            let may_come =
                record.result.is_none() && label.is_regular() && self.allows(node, label);
            if !is_given && !may_come && !self.may_gain_fields(node) {
                let read = self.read_set(ReadSet::Field(id, label));
                self.absorb(read);
                self.nodes.records[id.index()]
                    .readers
                    .push((Label::NONE, self.current));
                return self.lookup(node, &Path { label, rest: None }, place);
            }
        }
        Ok(self.node_view(node, label))
    }

    pub(super) fn add_node_field(
        &mut self,
        vertex: VertexId,
        node: VertexId,
        label: Label,
        code: &Code,
        context: Context,
    ) -> Outcome<()> {
        let id = self.node_id(node);
        let read = self.read_set(ReadSet::Field(id, label));
        self.absorb(read);
        let context = Context {
            reads: self.reads,
            mirror: VertexId::NONE,
            ..context
        };
        let record = &mut self.nodes.records[id.index()];
        record.readers.push((label, vertex));
        let result = record.result.clone();
        if let Some(data) = find(&result, &self.labels().name(label)).filter(|_| label.is_regular())
        {
            let code = self.data_code(data, code.place)?;
            self.add(vertex, &code, context);
            return Ok(());
        }
        let holder = self.expand(node);
        let own = self.lookup(holder, &Path { label, rest: None }, code.place);
        self.reads = context.reads;
        match own {
            _ if self.is_reserved(holder, label) => self.unknown().raise(),
            Ok(own) if label.is_hidden() => self.add_reference(vertex, own, code, context),
            Ok(own) => self.add_snapshot(vertex, own, code, context),
            Err(_) => self.unknown().raise(),
        }
    }

    pub fn data_code(&self, data: &Data, place: Place) -> Outcome<Code> {
        let form = match data {
            Data::Null => Form::Value(Value::Null),
            Data::Bool(value) => Form::Value(Value::Bool(*value)),
            Data::String(text) => Form::Value(text.as_str().into()),
            Data::Number(text) => match Number::parse(text) {
                Some(number) => Form::Value(number.into()),
                None => {
                    return self
                        .fatal(message!["result holds an invalid number"])
                        .placed([place])
                        .raise();
                }
            },
            Data::Unknown => Form::Unknown,
            Data::List(items) => {
                let items = items
                    .iter()
                    .map(|item| limits::with_stack(|| self.data_code(item, place)));
                List::of(items.collect::<Outcome<Vec<_>>>()?)
            }
            Data::Struct(fields) => {
                let fields = fields.iter().map(|(name, item)| {
                    Ok((
                        self.labels().regular(name),
                        Presence::Regular,
                        limits::with_stack(|| self.data_code(item, place))?,
                    ))
                });
                Struct::of(fields.collect::<Outcome<Vec<_>>>()?)
            }
        };
        Ok(form.read().at(place))
    }

    pub(super) fn add_snapshot(
        &mut self,
        vertex: VertexId,
        source: VertexId,
        code: &Code,
        context: Context,
    ) -> Outcome<()> {
        // What the source has read is its own node's business.
        let holder = self.default_of(source);
        self.reads = context.reads;
        let target = &self.vertices[holder];
        if target.is_working() && target.scalar.is_none() {
            self.observe_early(holder);
            return self.unknown().raise();
        }
        if let Some(failure) = target.failure.clone() {
            return if failure.is_fatal() {
                Err(failure)
            } else {
                self.unknown().raise()
            };
        }
        if let Some(scalar) = target.scalar.clone() {
            self.add_value(vertex, &scalar, context, target.scalar_place);
            return Ok(());
        }
        if !target.is_concrete() || self.is_bare_container(holder) {
            return self.unknown().raise();
        }
        if target.view_of().is_some() {
            self.begin_view(vertex, target.view_of())?;
        }
        let snapshot = |child: VertexId| Form::Snapshot(child).at(code.place);
        let form = if self.vertices[holder].kind == Kind::LIST {
            List::of(
                self.vertices[holder]
                    .elements()
                    .iter()
                    .map(|element| snapshot(*element)),
            )
        } else {
            let fields = self
                .ordered_fields(holder)
                .into_iter()
                .filter(|&field| self.vertices[field].label.is_regular());
            Struct::of(fields.map(|field| match &self.vertices[field] {
                given if given.is_regular() => (given.label, Presence::Regular, snapshot(field)),
                unset => (
                    unset.label,
                    Presence::Optional,
                    Form::Unknown.at(code.place),
                ),
            }))
        };
        self.add(vertex, &form.read().at(code.place), context);
        Ok(())
    }

    /// Nodes that hold each other would be shown without end, so a repeat is unknown.
    fn begin_view(&mut self, vertex: VertexId, node: VertexId) -> Outcome<()> {
        let node = self.canonical(node);
        let outer = self
            .lineage(vertex)
            .take_while(|&inner| self.vertices[inner].label != Label::NONE);
        if outer
            .map(|inner| self.vertices[inner].parent)
            .any(|outer| self.vertices[outer].view_of() == node)
        {
            return self.unknown().raise();
        }
        self.vertices[vertex].extra_mut().view_of = node;
        Ok(())
    }

    /// What to follow a copy of `target` by, so that the nodes in it are recognized.
    pub(super) fn mirror_of(&mut self, vertex: VertexId, target: VertexId) -> VertexId {
        if !self.is_discoverable(target) || self.is_within(vertex, target) {
            VertexId::NONE
        } else {
            target
        }
    }

    /// A conjunct that was copied twice follows the outer copy, if that has nodes of its own.
    pub(super) fn better_mirror(&mut self, outer: VertexId, inner: VertexId) -> VertexId {
        if outer.is_some() && (!inner.is_some() || self.holds_node(outer)) {
            outer
        } else {
            inner
        }
    }

    #[inline]
    pub(super) fn mirrored_child(&mut self, mirror: VertexId, label: Label) -> VertexId {
        if !mirror.is_some() || !label.is_data() {
            return VertexId::NONE;
        }
        let holder = self.mirrored(mirror);
        let parent = &self.vertices[holder];
        parent
            .field(label)
            .filter(|_| !parent.flags.has(Flags::HAS_KIND))
            .unwrap_or_default()
    }

    /// The value of a mirror. Looking at it reads nothing: its conjuncts are evaluated again.
    pub fn mirrored(&mut self, mirror: VertexId) -> VertexId {
        let reads = self.reads;
        let holder = self.default_of(mirror);
        self.reads = reads;
        holder
    }

    /// If a conjunct belongs to a node and the vertex is no place for a second one, unifies the
    /// vertex with what readers see of the node instead.
    pub(super) fn show_mirrored_node(
        &mut self,
        vertex: VertexId,
        code: &Code,
        context: Context,
    ) -> bool {
        let node = self.mirrored(context.mirror);
        if self.vertices[node].is_working() {
            self.run_tasks(node);
        }
        if !self.is_node(node) {
            return false;
        }
        if self.is_discoverable(vertex) {
            let extra = self.vertices[vertex].extra_mut();
            if !extra.copy_of.is_some() {
                extra.copy_of = node;
            }
            return false;
        }
        if self.frame(vertex).shown.contains(&node) {
            return true;
        }
        self.frame(vertex).shown.push(node);
        let id = self.node_id(node);
        let whole = self.read_set(ReadSet::Field(id, Label::NONE));
        self.note_reads(vertex, whole);
        let context = Context {
            mirror: VertexId::NONE,
            ..context
        };
        if self.is_within(vertex, node) || self.begin_view(vertex, node).is_err() {
            self.add(vertex, &Form::Unknown.at(code.place), context);
            return true;
        }
        let mut fields = self.visible_fields(node, id);
        if self
            .lineage(vertex)
            .any(|outer| self.vertices[outer].label == Label::DEPENDS_ON)
        {
            // It only orders two nodes, so it need not follow the result.
            fields.retain(|(label, _)| *label == Label::KIND);
        } else {
            self.nodes.records[id.index()]
                .readers
                .push((Label::NONE, vertex));
        }
        let fields = fields.into_iter().map(|(label, presence)| {
            let form = match self.vertices[node].field(label) {
                Some(field) if label.is_definition() => Form::Value(Value::Vertex(field)),
                _ => Form::NodeField(node, label),
            };
            (label, presence, form.at(code.place))
        });
        let literal = Struct::of(fields.collect::<Vec<_>>()).read().at(code.place);
        self.add(vertex, &literal, context);
        true
    }

    /// The fields of a node as a whole. Of those that instruct the host, only scalars are data.
    fn visible_fields(&mut self, node: VertexId, id: NodeId) -> Vec<(Label, Presence)> {
        let result = self.nodes.result(id);
        let mut fields = Vec::new();
        for field in self.ordered_fields(node) {
            let (label, is_regular) = (
                self.vertices[field].label,
                self.vertices[field].is_regular(),
            );
            let name = self.labels().name(label);
            if label.is_regular() && name.starts_with('$') {
                let is_plain = |conjunct: &super::Conjunct| conjunct.code.is_constant();
                if is_regular && self.vertices[field].conjuncts.iter().any(is_plain) {
                    fields.push((label, Presence::Regular));
                }
            } else if is_regular
                || (label.is_regular() && (result.is_none() || find(&result, &name).is_some()))
            {
                fields.push((label, Presence::Regular));
            } else {
                fields.push((label, Presence::Optional));
            }
        }
        let given = result
            .iter()
            .flat_map(|result| result.iter())
            .map(|(name, _)| self.labels().regular(name));
        let added: Vec<Label> = given
            .filter(|label| !fields.iter().any(|(known, _)| known == label))
            .collect();
        fields.extend(added.into_iter().map(|label| (label, Presence::Regular)));
        fields
    }

    /// Whether `$depends_on` names a container that the node itself lies in, which orders nothing.
    pub(super) fn is_enclosing_dependency(&mut self, vertex: VertexId, target: VertexId) -> bool {
        let list = self.vertices[vertex].parent;
        let encloses =
            self.vertices[list].label == Label::DEPENDS_ON && self.is_within(list, target);
        if encloses {
            self.add(vertex, &Struct::of([]).at(Place::NONE), Context::default());
        }
        encloses
    }
}
