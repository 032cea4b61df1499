//! Expressions read as syntax, for the arguments that are never evaluated, such as `depends_on`.

use crate::analysis::Collector;
use crate::syntax::ast::{AccessKind, Kind};
use crate::syntax::expression_in_string;
use crate::{Diagnostic, Expression, Reference, Str, Traversal};

impl Expression {
    /// The expression that a JSON string spells, where syntax and not a value is expected, as in
    /// `"replace_triggered_by": ["a.b[count.index]"]`. Any other expression is itself.
    pub fn unquoted(&self) -> Option<Expression> {
        match self.kind() {
            Kind::JsonString(string) => expression_in_string(&string.text, self.span()).ok(),
            _ => Some(self.clone()),
        }
    }

    /// The text of a variable, or of `true`, `false` or `null`.
    pub(crate) fn bare_name(&self) -> Option<Str> {
        match self.kind() {
            Kind::Variable(name) | Kind::Name(name) => Some(name.clone()),
            Kind::Literal(value) if value.is_null() || value.as_bool().is_some() => {
                Some(value.to_string().into())
            }
            _ => None,
        }
    }

    /// The expression as one bare word, as in `ignore_changes = all`.
    pub fn as_keyword(&self) -> Option<Str> {
        self.unquoted()?.bare_name()
    }

    /// The text of a string in the native syntax that interpolates nothing.
    pub fn as_quoted(&self) -> Option<&Str> {
        match self.kind() {
            Kind::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    /// The expression as a name with attributes and literal keys, as in `depends_on`.
    pub fn as_traversal(&self) -> Result<Traversal, Diagnostic> {
        let reference = self
            .as_reference()
            .ok()
            .filter(|reference| reference.computed_key().is_none());
        let detail = "A name is required here, with only attributes and literal keys after it.";
        reference
            .map(|reference| reference.traversal)
            .ok_or_else(|| self.span().error("Invalid reference", detail))
    }

    /// The expression as a name with attributes and any keys, as in `to` of an `import` block.
    pub fn as_reference(&self) -> Result<Reference, Diagnostic> {
        let invalid = || {
            let detail = "A name is required here, with only attributes and keys after it.";
            self.span().error("Invalid reference", detail)
        };
        let expression = self.unquoted().ok_or_else(invalid)?;
        let (base, steps) = match expression.kind() {
            // A provider may be called `null`.
            Kind::Access(base, steps) if base.bare_name().is_some() => (base, &steps[..]),
            _ => (&expression, &[][..]),
        };
        if steps
            .iter()
            .any(|step| matches!(step.kind, AccessKind::Splat(_)))
        {
            return Err(invalid());
        }
        let mut collector = Collector::default();
        collector.reference(&base.bare_name().ok_or_else(invalid)?, steps, self.span());
        collector
            .uses
            .references
            .into_iter()
            .next()
            .ok_or_else(invalid)
    }

    /// The elements of a list that is written out.
    pub fn as_list(&self) -> Result<&[Expression], Diagnostic> {
        match self.kind() {
            Kind::Tuple(elements) => Ok(elements),
            _ => Err(self.span().error(
                "Invalid expression",
                "A list in brackets is required here, not one that is computed.",
            )),
        }
    }

    /// The keys and values of an object that is written out.
    pub fn as_map(&self) -> Result<&[(Expression, Expression)], Diagnostic> {
        match self.kind() {
            Kind::Object(items) | Kind::JsonObject(items) => Ok(items),
            _ => Err(self.span().error(
                "Invalid expression",
                "An object in braces is required here, not one that is computed.",
            )),
        }
    }

    /// The name and the arguments of a function call.
    pub fn as_call(&self) -> Option<(Str, Vec<Expression>)> {
        match self.unquoted()?.kind() {
            Kind::Call(call) => Some((call.name.clone(), call.arguments.clone())),
            _ => None,
        }
    }
}
