//! What an expression can read, as its caller provides it.

use crate::{Attributes, Diagnostics, FunctionError, Host, NoHost, Str, Traversal, Value};

/// The names, the outside world and the provider functions of an evaluation.
///
/// The evaluator keeps nothing between evaluations and asks for each reference as it meets it. So
/// a scope can compute values on demand, and learn exactly what an expression has read.
pub trait Scope {
    /// Gives the value of a traversal's root and of as many steps as the scope cares to follow.
    ///
    /// The traversal has every key that is known, so one instance of a resource can be given
    /// without building the others. An error from here is one that `try` and `can` do not hide,
    /// such as an undeclared name. To let them hide a missing key, stop before that step.
    fn resolve(&self, traversal: &Traversal) -> Result<Resolved, Diagnostics>;

    fn host(&self) -> &dyn Host {
        &NoHost
    }

    /// Calls a provider's function, or gives `None` if there is no such function. The arguments
    /// are as they were written: [`Signature::call`](crate::Signature::call) prepares them.
    fn call_provider(
        &self,
        _function: ProviderFunction<'_>,
        _arguments: Vec<Value>,
    ) -> Option<Result<Value, FunctionError>> {
        None
    }
}

pub struct Resolved {
    pub value: Value,
    /// How many of the traversal's steps led to the value. The evaluator applies the others.
    pub steps: usize,
}

/// The parts of `provider::PROVIDER::NAME` or `provider::PROVIDER::ALIAS::NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProviderFunction<'a> {
    pub provider: &'a str,
    pub alias: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> ProviderFunction<'a> {
    pub fn parse(qualified: &'a str) -> Option<Self> {
        match qualified.split("::").collect::<Vec<_>>()[..] {
            ["provider", provider, name] => Some(Self {
                provider,
                alias: None,
                name,
            }),
            ["provider", provider, alias, name] => Some(Self {
                provider,
                alias: Some(alias),
                name,
            }),
            _ => None,
        }
    }
}

/// A scope of fixed values.
pub struct Variables<'a> {
    values: Attributes,
    host: &'a dyn Host,
}

impl<'a> Variables<'a> {
    pub fn new<K: Into<Str>>(values: impl IntoIterator<Item = (K, Value)>) -> Self {
        let values = values
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        Self {
            values,
            host: &NoHost,
        }
    }

    #[must_use]
    pub fn with_host(self, host: &'a dyn Host) -> Self {
        Self { host, ..self }
    }
}

impl Default for Variables<'_> {
    fn default() -> Self {
        Self::new::<Str>([])
    }
}

impl Scope for Variables<'_> {
    fn resolve(&self, Traversal { root, span, .. }: &Traversal) -> Result<Resolved, Diagnostics> {
        let value = self.values.get(root).cloned().ok_or_else(|| {
            span.error(
                "Unknown variable",
                format!("There is no variable named {root:?}."),
            )
            .suggesting(root, self.values.keys().map(Str::as_str))
        })?;
        Ok(Resolved { value, steps: 0 })
    }

    fn host(&self) -> &dyn Host {
        self.host
    }
}
