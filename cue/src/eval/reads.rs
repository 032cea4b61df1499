//! Sets of reads. A union costs one entry; the sets are listed only when the host asks.

use super::{Context, Engine, EnvironmentId, Reads};
use crate::NodeId;
use crate::compile::ir::{Code, Form};
use crate::labels::Label;

#[derive(Clone, Default)]
pub(crate) enum ReadSet {
    #[default]
    Empty,
    /// With [`Label::NONE`], the node as a whole.
    Field(NodeId, Label),
    /// Whatever an expression that could not be evaluated refers to.
    Mentions(Code, EnvironmentId),
    Union(Reads, Reads),
}

impl Engine {
    pub fn read_set(&mut self, set: ReadSet) -> Reads {
        Reads::push(&mut self.read_sets, set)
    }

    #[inline]
    pub fn union(&mut self, left: Reads, right: Reads) -> Reads {
        if !right.is_some() || left == right {
            return left;
        }
        match self.read_sets[right] {
            _ if !left.is_some() => right,
            ReadSet::Union(first, _) if first == left => right,
            _ => self.read_set(ReadSet::Union(left, right)),
        }
    }

    /// Adds to what the expression being evaluated has read.
    #[inline]
    pub fn absorb(&mut self, reads: Reads) {
        self.reads = self.union(self.reads, reads);
    }

    /// Remembers what the label that `code` has just given was computed from.
    pub(super) fn note_label(&mut self, label: Label, code: &Code, context: Context) -> Label {
        if (self.reads.is_some() || context.reads.is_some()) && !code.is_constant() {
            let known = self
                .computed_labels
                .get(&label)
                .copied()
                .unwrap_or_default();
            let reads = self.union(context.reads, self.reads);
            let reads = self.union(known, reads);
            self.computed_labels.insert(label, reads);
        }
        label
    }

    pub(super) fn with_mentions(
        &mut self,
        reads: Reads,
        code: &Code,
        environment: EnvironmentId,
    ) -> Reads {
        let is_data = matches!(
            code.form,
            Form::NodeField(..) | Form::Snapshot(_) | Form::Unknown
        );
        if !self.hosted || is_data || code.is_constant() {
            return reads;
        }
        let mentions = self.read_set(ReadSet::Mentions(code.clone(), environment));
        self.union(reads, mentions)
    }
}
