//! Resources of every mode, their lifecycle and provisioners, and `check` blocks.

use std::sync::{Arc, LazyLock};

use super::fields::{self, Condition, Repetition};
use super::{Declaration, Mode, ProviderReference, ResourceName, Target};
use crate::{
    Block, Body, Content, Diagnostic, Diagnostics, Expression, Reference, Schema, Selector, Span,
    Str, Traversal,
};

/// A `resource`, `data` or `ephemeral` block.
#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    pub span: Span,
    /// This and the connection are boxed because few resources have either.
    pub provider: Option<Box<ProviderReference>>,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    pub lifecycle: Arc<Lifecycle>,
    pub provisioners: Vec<Provisioner>,
    pub connection: Option<Box<Block>>,
    /// The `check` block that holds this data source. Only that block may read it.
    pub check: Option<Str>,
    /// What is left for the provider's schema.
    pub body: Body,
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub ignore_changes: IgnoreChanges,
    pub replace_triggered_by: Vec<Reference>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default)]
pub struct IgnoreChanges {
    pub all: bool,
    /// The root of each is one of the resource's attributes.
    pub paths: Vec<Traversal>,
}

impl Resource {
    pub(super) fn read(declaration: &Declaration, errors: &mut Diagnostics) -> Self {
        let block = &declaration.block;
        let mode = Mode::from_keyword(&block.kind).unwrap_or(Mode::Managed);
        let mut schema =
            Schema::default().optional(&["count", "for_each", "provider", "depends_on"]);
        schema = schema.block("lifecycle", 0).block("locals", 0);
        let mut lifecycle_schema = Schema::default()
            .optional(&["enabled"])
            .block("precondition", 0)
            .block("postcondition", 0);
        if mode != Mode::Data {
            schema = schema.block("connection", 0).block("provisioner", 1);
        }
        if mode == Mode::Managed {
            lifecycle_schema = lifecycle_schema.optional(&[
                "create_before_destroy",
                "prevent_destroy",
                "ignore_changes",
                "replace_triggered_by",
            ]);
        }
        let (content, rest) = declaration.body().partial_content(&schema, errors);
        let reserved = if mode == Mode::Managed {
            &["locals"][..]
        } else {
            &["locals", "connection", "provisioner"]
        };
        fields::refuse_reserved(&content, reserved, errors);
        let lifecycle = fields::lifecycle(declaration, &lifecycle_schema, errors);
        Self {
            name: ResourceName {
                mode,
                ty: block.labels[0].text.clone(),
                name: block.labels[1].text.clone(),
            },
            span: block.span.clone(),
            provider: content
                .expression("provider")
                .and_then(|provider| errors.keep(ProviderReference::parse(provider)))
                .map(Box::new),
            repetition: Repetition::read(&content, &lifecycle, errors),
            depends_on: fields::depends_on(declaration, errors),
            lifecycle: Lifecycle::read(&lifecycle, errors),
            provisioners: Provisioner::read_all(&content, errors),
            connection: fields::single(&content, "connection", errors)
                .cloned()
                .map(Box::new),
            check: None,
            body: fields::with_escaped(rest, errors),
        }
    }

    /// The local name of the provider: the one given, or else the first word of the type.
    pub fn provider_name(&self) -> &str {
        let implied = || self.name.ty.split('_').next().unwrap_or_default();
        self.provider
            .as_ref()
            .map_or_else(implied, |provider| &provider.name)
    }
}

impl Lifecycle {
    fn read(content: &Content, errors: &mut Diagnostics) -> Arc<Self> {
        // Most resources have no such block, and all of those get the same copy.
        static USUAL: LazyLock<Arc<Lifecycle>> = LazyLock::new(Arc::default);
        if content.attributes.is_empty() && content.blocks.is_empty() {
            return USUAL.clone();
        }
        let all = fields::ignores_all(content);
        let paths = if all {
            &[]
        } else {
            fields::list(content, "ignore_changes", errors)
        };
        let paths = paths
            .iter()
            .filter_map(|path| errors.keep(fields::without_old_quotes(path).as_traversal()))
            .collect();
        let triggers = fields::list(content, "replace_triggered_by", errors).iter();
        Arc::new(Self {
            replace_triggered_by: triggers
                .filter_map(|each| errors.keep(trigger(each)))
                .collect(),
            ignore_changes: IgnoreChanges { all, paths },
            create_before_destroy: fields::flag(content, "create_before_destroy", errors)
                .unwrap_or(false),
            prevent_destroy: fields::flag(content, "prevent_destroy", errors).unwrap_or(false),
            preconditions: Condition::read_all(content, "precondition", errors),
            postconditions: Condition::read_all(content, "postcondition", errors),
        })
    }
}

fn trigger(expression: &Expression) -> Result<Reference, Diagnostic> {
    let invalid = || {
        expression.span().error(
            "Invalid replace_triggered_by",
            "Name a resource here. Only count.index and each.key can be read in its keys.",
        )
    };
    let reference = expression.as_reference()?;
    reference.complete(|key| {
        let mut targets = key
            .uses()
            .references
            .into_iter()
            .map(|each| Target::of(&each.traversal));
        let is_allowed =
            targets.all(|target| matches!(target, Ok((Target::CountIndex | Target::EachKey, _))));
        is_allowed
            .then(|| Selector::Key(0i64.into()))
            .ok_or_else(invalid)
    })?;
    match Target::of(&reference.traversal)? {
        (Target::Resource(name), _) if name.mode != Mode::Ephemeral => Ok(reference),
        _ => Err(invalid()),
    }
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    /// Such as `local-exec`.
    pub kind: Str,
    pub span: Span,
    /// Whether it has `when = destroy`.
    pub on_destroy: bool,
    /// Whether it has `on_failure = continue`.
    pub continues_on_failure: bool,
    pub connection: Option<Block>,
    pub body: Body,
}

impl Provisioner {
    pub(super) fn read_all(content: &Content, errors: &mut Diagnostics) -> Vec<Self> {
        content
            .blocks_of("provisioner")
            .map(|block| Self::read(block, errors))
            .collect()
    }

    fn read(block: &Block, errors: &mut Diagnostics) -> Self {
        let schema = Schema::default()
            .optional(&["when", "on_failure"])
            .block("connection", 0)
            .block("lifecycle", 0);
        let (content, rest) = block.body.partial_content(&schema, errors);
        fields::refuse_reserved(&content, &["lifecycle"], errors);
        let mut choice = |name: &str, [default, other]: [&str; 2]| {
            let Some(expression) = content.expression(name) else {
                return false;
            };
            let word = fields::without_old_quotes(expression)
                .as_keyword()
                .unwrap_or_default();
            if word != default && word != other {
                errors.push(expression.span().error(
                    "Invalid value",
                    format!("{name} is either {default} or {other}."),
                ));
            }
            word == other
        };
        let provisioner = Self {
            kind: block.labels[0].text.clone(),
            span: block.span.clone(),
            on_destroy: choice("when", ["create", "destroy"]),
            continues_on_failure: choice("on_failure", ["fail", "continue"]),
            connection: fields::single(&content, "connection", errors).cloned(),
            body: fields::with_escaped(rest, errors),
        };
        if provisioner.on_destroy {
            provisioner.check_reads_only_itself(errors);
        }
        provisioner
    }

    /// When a resource is destroyed, whatever else it could read may be gone already.
    fn check_reads_only_itself(&self, errors: &mut Diagnostics) {
        let bodies = self
            .connection
            .iter()
            .map(|block| &block.body)
            .chain([&self.body]);
        let attributes = bodies.flat_map(|body| body.attributes(&mut Diagnostics::default()));
        for Reference { traversal, .. } in
            attributes.flat_map(|attribute| attribute.expression.uses().references)
        {
            if matches!(
                Target::of(&traversal),
                Ok((
                    Target::Variable(_)
                        | Target::Local(_)
                        | Target::Call(_)
                        | Target::Resource(_)
                        | Target::EachValue,
                    _
                ))
            ) {
                errors.push(traversal.span.error("Invalid reference", "A provisioner with when = destroy can read only self, count.index and each.key."));
            }
        }
    }
}

/// A `check` block.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    pub span: Span,
    pub asserts: Vec<Condition>,
}

impl Check {
    /// Reads the block, and the data source in it.
    pub(super) fn read(block: &Block, errors: &mut Diagnostics) -> (Self, Option<Resource>) {
        let name = block.labels[0].text.clone();
        let content = block.body.content(
            &Schema::default().block("data", 2).block("assert", 0),
            errors,
        );
        if content.blocks_of("assert").next().is_none() {
            errors.push(
                block
                    .span
                    .error("Invalid check block", "It needs at least one assert block."),
            );
        }
        let data = fields::single(&content, "data", errors).map(|data| {
            data.labels
                .iter()
                .for_each(|label| fields::check_name(&label.text, &label.span, errors));
            let schema = Schema::default()
                .optional(&["count", "for_each"])
                .block("lifecycle", 0);
            let (refused, _) = data.body.partial_content(&schema, errors);
            if !refused.attributes.is_empty() || !refused.blocks.is_empty() {
                errors.push(data.span.error(
                    "Invalid check block",
                    "Its data source cannot have count, for_each or lifecycle.",
                ));
            }
            Resource {
                check: Some(name.clone()),
                ..Resource::read(&data.clone().into(), errors)
            }
        });
        let asserts = Condition::read_all(&content, "assert", errors);
        (
            Self {
                name,
                span: block.span.clone(),
                asserts,
            },
            data,
        )
    }
}
