//! Module calls, and the providers that are configured and passed to them.

use std::collections::BTreeMap;

use super::fields::{self, Repetition};
use super::{Declaration, duplicate};
use crate::{
    Attribute, Body, Content, Diagnostic, Diagnostics, Expression, Schema, Selector, Span, Str,
    Traversal,
};

/// A provider's configuration as others name it: `aws`, `aws.west` or `aws.by_region[each.key]`.
#[derive(Clone, Debug)]
pub struct ProviderReference {
    pub name: Str,
    pub alias: Option<Str>,
    pub key: Option<Expression>,
    pub span: Span,
}

impl ProviderReference {
    pub(super) fn parse(expression: &Expression) -> Result<Self, Diagnostic> {
        let span = expression.span().clone();
        let invalid = || {
            span.error(
                "Invalid provider reference",
                "A provider is named as NAME, NAME.ALIAS or NAME.ALIAS[KEY].",
            )
        };
        let reference = fields::without_old_quotes(expression)
            .as_reference()
            .map_err(|_| invalid())?;
        let whole = reference.outline();
        let (alias, key) = match &whole.steps[..] {
            [] => (None, None),
            [Selector::Attribute(alias)] => (Some(alias.clone()), None),
            [Selector::Attribute(alias), Selector::Key(key)] => {
                let literal = || Expression::literal(key.clone(), span.clone());
                (
                    Some(alias.clone()),
                    Some(reference.computed_key().cloned().unwrap_or_else(literal)),
                )
            }
            _ => return Err(invalid()),
        };
        check_provider_name(&whole.root, &span)?;
        Ok(Self {
            name: whole.root,
            alias,
            key,
            span,
        })
    }
}

pub(super) fn check_provider_name(name: &str, span: &Span) -> Result<(), Diagnostic> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    match name.split('-').all(is_word) {
        true => Ok(()),
        false => Err(span.error(
            "Invalid provider name",
            "It holds only small letters and digits, with single dashes between them.",
        )),
    }
}

/// A `provider` block.
#[derive(Clone, Debug)]
pub struct Provider {
    pub name: Str,
    pub alias: Option<Str>,
    pub span: Span,
    /// A version constraint, which old configurations put here.
    pub version: Option<Str>,
    pub for_each: Option<Expression>,
    pub body: Body,
}

pub(super) fn alias(body: &Body, errors: &mut Diagnostics) -> Option<Str> {
    let (content, _) = body.partial_content(&Schema::default().optional(&["alias"]), errors);
    let alias = fields::text(&content, "alias", errors)?;
    fields::check_name(&alias, &content.attributes["alias"].span, errors);
    Some(alias)
}

impl Provider {
    pub(super) fn read(declaration: &Declaration, errors: &mut Diagnostics) -> Self {
        const RESERVED: [&str; 3] = ["count", "depends_on", "source"];
        let schema = Schema::default()
            .optional(&["alias", "version", "for_each"])
            .optional(&RESERVED);
        let body = declaration.body();
        let (content, rest) =
            body.partial_content(&schema.block("lifecycle", 0).block("locals", 0), errors);
        fields::refuse_reserved(&content, &["lifecycle", "locals"], errors);
        for reserved in RESERVED
            .iter()
            .filter_map(|name| content.attributes.get(*name))
        {
            errors.push(reserved.span.error(
                "Reserved argument",
                format!("A provider block cannot have {:?}.", reserved.name),
            ));
        }
        let label = &declaration.block.labels[0];
        errors.keep(check_provider_name(&label.text, &label.span));
        let alias = alias(&body, errors);
        let for_each = content.expression("for_each").cloned();
        if let (Some(for_each), None) = (&for_each, &alias) {
            errors.push(for_each.span().error(
                "Missing alias",
                "Only a provider block with an alias can have for_each.",
            ));
        }
        Self {
            name: label.text.clone(),
            span: declaration.block.span.clone(),
            version: fields::text(&content, "version", errors),
            body: fields::with_escaped(rest, errors),
            alias,
            for_each,
        }
    }
}

/// One entry of a module call's `providers`.
#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub in_child: ProviderReference,
    pub in_parent: ProviderReference,
}

/// A `module` block.
#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub span: Span,
    /// The source and the version may read variables and local values that are known at the start.
    pub source: Expression,
    pub version: Option<Expression>,
    pub repetition: Repetition,
    pub providers: Vec<PassedProvider>,
    pub depends_on: Vec<Traversal>,
    pub inputs: BTreeMap<Str, Attribute>,
}

impl ModuleCall {
    pub(super) fn read(declaration: &Declaration, errors: &mut Diagnostics) -> Option<Self> {
        let schema = Schema::default().required(&["source"]).optional(&[
            "version",
            "count",
            "for_each",
            "providers",
            "depends_on",
        ]);
        let schema = schema
            .block("lifecycle", 0)
            .block("locals", 0)
            .block("provider", 1);
        let (content, rest) = declaration.body().partial_content(&schema, errors);
        fields::refuse_reserved(&content, &["locals", "provider"], errors);
        let lifecycle = fields::lifecycle(
            declaration,
            &Schema::default().optional(&["enabled"]),
            errors,
        );

        let inputs = fields::with_escaped(rest, errors).attributes(errors);
        Some(Self {
            name: declaration.block.labels[0].text.clone(),
            span: declaration.block.span.clone(),
            version: content.expression("version").cloned(),
            repetition: Repetition::read(&content, &lifecycle, errors),
            providers: passed_providers(&content, errors),
            depends_on: fields::depends_on(declaration, errors),
            inputs: inputs
                .into_iter()
                .map(|input| (input.name.clone(), input))
                .collect(),
            source: content.expression("source")?.clone(),
        })
    }
}

fn passed_providers(content: &Content, errors: &mut Diagnostics) -> Vec<PassedProvider> {
    let pairs = content
        .expression("providers")
        .and_then(|map| errors.keep(map.as_map()));
    let mut passed: Vec<PassedProvider> = Vec::new();
    for (key, value) in pairs.unwrap_or_default() {
        let [Some(in_child), Some(in_parent)] =
            [key, value].map(|side| errors.keep(ProviderReference::parse(side)))
        else {
            continue;
        };
        if in_child.key.is_some() {
            errors.push(in_child.span.error(
                "Invalid provider reference",
                "The name in the child module has no key.",
            ));
        }
        let mut earlier = passed.iter().map(|each| &each.in_child);
        if let Some(first) =
            earlier.find(|each| (&each.name, &each.alias) == (&in_child.name, &in_child.alias))
        {
            errors.push(duplicate(
                "a provider of this name",
                &in_child.span,
                &first.span,
            ));
        }
        passed.push(PassedProvider {
            in_child,
            in_parent,
        });
    }
    passed
}
