//! What a function is, and the rules that every call follows.

use crate::eval::{Budget, render};
use crate::{
    Attributes, ConversionError, Host, Marks, Number, NumberError, Scope, Str, Type, Value,
    Variables,
};

/// Why a call failed. The evaluator adds the function, the parameter's name and the place. It
/// withholds the message if an argument is marked, so a message may quote its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FunctionError {
    /// The index of the argument that is at fault, if one is.
    pub argument: Option<usize>,
    pub message: String,
    /// Whether one of pravo's limits was passed. OpenTofu might have gone on to a value, so `try`
    /// and `can` must not hide such an error.
    pub is_limit: bool,
}

impl FunctionError {
    pub fn new(message: impl ToString) -> Self {
        Self {
            argument: None,
            message: message.to_string(),
            is_limit: false,
        }
    }

    pub fn argument(index: usize, message: impl ToString) -> Self {
        Self {
            argument: Some(index),
            ..Self::new(message)
        }
    }

    /// The argument at an index does not convert, which may be for one of pravo's limits.
    pub(crate) fn conversion(
        index: usize,
        cause: &ConversionError,
        message: impl ToString,
    ) -> Self {
        Self {
            is_limit: cause.is_limit,
            ..Self::argument(index, message)
        }
    }

    pub fn limit(message: impl ToString) -> Self {
        Self {
            is_limit: true,
            ..Self::new(message)
        }
    }
}

impl From<NumberError> for FunctionError {
    fn from(error: NumberError) -> Self {
        Self {
            is_limit: error == NumberError::Range,
            ..Self::new(error)
        }
    }
}

/// A parameter. By default the function's body sees only an argument that is converted to the
/// type, known at its top, not null, and without marks at any depth.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allows_null: bool,
    pub allows_unknown: bool,
    pub allows_untyped: bool,
    pub allows_marked: bool,
}

impl Parameter {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            allows_null: false,
            allows_unknown: false,
            allows_untyped: false,
            allows_marked: false,
        }
    }

    /// Without this, a null is an error.
    #[must_use]
    pub fn allow_null(self) -> Self {
        Self {
            allows_null: true,
            ..self
        }
    }

    /// Without this, an unknown makes the result an unknown of the return type.
    #[must_use]
    pub fn allow_unknown(self) -> Self {
        Self {
            allows_unknown: true,
            ..self
        }
    }

    /// Without this, a null or unknown of no type makes the result an unknown of no type.
    #[must_use]
    pub fn allow_untyped(self) -> Self {
        Self {
            allows_untyped: true,
            ..self
        }
    }

    /// Without this, all marks in the argument move to the result as a whole.
    #[must_use]
    pub fn allow_marked(self) -> Self {
        Self {
            allows_marked: true,
            ..self
        }
    }
}

/// The parameters of a built-in function, or of a provider's.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// The parameter that takes all further arguments.
    pub variadic: Option<Parameter>,
}

impl Signature {
    /// The parameter that takes the argument at an index.
    pub fn parameter(&self, index: usize) -> Option<&Parameter> {
        self.parameters.get(index).or(self.variadic.as_ref())
    }

    /// Checks and converts the arguments, and runs `body` unless they leave the result unknown.
    pub fn call(
        &self,
        mut arguments: Vec<Value>,
        return_type: impl FnOnce(&[Value]) -> Result<Type, FunctionError>,
        body: impl FnOnce(&[Value], &Type) -> Result<Value, FunctionError>,
    ) -> Result<Value, FunctionError> {
        if let Some(missing) = self.parameters.get(arguments.len()) {
            return Err(FunctionError::new(format!(
                "the argument {:?} is missing",
                missing.name
            )));
        }
        let mut marks = Marks::NONE;
        for (index, argument) in arguments.iter_mut().enumerate() {
            let Some(parameter) = self.parameter(index) else {
                let message = format!("too many arguments: it takes {}", self.parameters.len());
                return Err(FunctionError::argument(index, message));
            };
            let converted = argument.convert(&parameter.ty);
            *argument =
                converted.map_err(|error| FunctionError::conversion(index, &error, &error))?;
            if !parameter.allows_marked {
                marks |= argument.deep_marks();
                *argument = argument.deeply_unmarked();
            }
        }
        let mut is_unknown = false;
        let parameters = self.parameters.iter().chain(self.variadic.iter().cycle());
        for (index, (argument, parameter)) in arguments.iter().zip(parameters).enumerate() {
            if argument.is_null() && !parameter.allows_null {
                return Err(FunctionError::argument(index, "it must not be null"));
            }
            if argument.is_untyped() && !parameter.allows_untyped {
                return Ok(Value::unknown(Type::Any).with_marks(marks));
            }
            is_unknown |= !argument.is_known() && !parameter.allows_unknown;
        }
        let ty = return_type(&arguments)?;
        let result = if is_unknown {
            Value::unknown(ty)
        } else {
            body(&arguments, &ty)?
        };
        Ok(result.with_marks(marks))
    }
}

type Body = fn(&Call<'_>) -> Result<Value, FunctionError>;
type TypeRule = fn(&[Value]) -> Result<Type, FunctionError>;

enum Returns {
    Fixed(Type),
    Computed(TypeRule),
}

/// A built-in function.
pub struct Function {
    name: &'static str,
    signature: Signature,
    returns: Returns,
    never_null: bool,
    body: Body,
}

impl Function {
    /// A function with a fixed return type. It gets its parameters from the methods below.
    pub fn new(name: &'static str, returns: Type, body: Body) -> Self {
        let (signature, returns) = (Signature::default(), Returns::Fixed(returns));
        Self {
            name,
            signature,
            returns,
            never_null: false,
            body,
        }
    }

    /// A function whose return type follows from its arguments. The rule runs before the body,
    /// and also when the body does not, so any argument may be unknown in it.
    pub fn generic(name: &'static str, rule: TypeRule, body: Body) -> Self {
        Self {
            returns: Returns::Computed(rule),
            ..Self::new(name, Type::Any, body)
        }
    }

    #[must_use]
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.signature.parameters.push(parameter);
        self
    }

    #[must_use]
    pub fn variadic(mut self, parameter: Parameter) -> Self {
        self.signature.variadic = Some(parameter);
        self
    }

    /// Promises that an unknown result will not turn out to be null.
    #[must_use]
    pub fn never_null(self) -> Self {
        Self {
            never_null: true,
            ..self
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Calls the function from outside of any expression.
    pub fn call(&self, arguments: Vec<Value>, host: &dyn Host) -> Result<Value, FunctionError> {
        let (scope, budget) = (&Variables::default().with_host(host), &Budget::default());
        self.call_from(arguments, Caller { scope, budget })
    }

    pub(crate) fn call_from(
        &self,
        arguments: Vec<Value>,
        caller: Caller<'_>,
    ) -> Result<Value, FunctionError> {
        let result = self.signature.call(
            arguments,
            |arguments| match &self.returns {
                Returns::Fixed(ty) => Ok(ty.clone()),
                Returns::Computed(rule) => rule(arguments),
            },
            |arguments, return_type| {
                (self.body)(&Call {
                    arguments,
                    return_type,
                    caller,
                })
            },
        )?;
        Ok(if self.never_null {
            result.not_null()
        } else {
            result
        })
    }
}

/// What a function needs from the evaluation that calls it.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub scope: &'a dyn Scope,
    pub budget: &'a Budget,
}

/// One call, as the function's body sees it.
pub struct Call<'a> {
    pub arguments: &'a [Value],
    pub return_type: &'a Type,
    caller: Caller<'a>,
}

impl Call<'_> {
    pub fn host(&self) -> &dyn Host {
        self.caller.scope.host()
    }

    /// Parses and evaluates a template, in which only `variables` and functions can be named. It
    /// fails if the template names another variable, even in a branch that is not taken. `name`
    /// is the file name in messages.
    pub fn render_template(
        &self,
        name: &str,
        text: &str,
        variables: &Attributes,
    ) -> Result<Value, FunctionError> {
        render(self.caller.scope, self.caller.budget, name, text, variables)
    }

    fn typed<'a, T>(
        &'a self,
        index: usize,
        kind: &str,
        read: fn(&'a Value) -> Option<T>,
    ) -> Result<T, FunctionError> {
        let argument = self.arguments.get(index).and_then(read);
        argument.ok_or_else(|| FunctionError::argument(index, format!("{kind} is required")))
    }

    pub fn string(&self, index: usize) -> Result<&Str, FunctionError> {
        self.typed(index, "a string", Value::as_str)
    }

    pub fn number(&self, index: usize) -> Result<&Number, FunctionError> {
        self.typed(index, "a number", Value::as_number)
    }

    pub fn integer(&self, index: usize) -> Result<i64, FunctionError> {
        self.typed(index, "a whole number of 64 bits", |value| {
            value.as_number()?.to_i64()
        })
    }

    pub fn bool(&self, index: usize) -> Result<bool, FunctionError> {
        self.typed(index, "a bool", Value::as_bool)
    }

    pub fn slice(&self, index: usize) -> Result<&[Value], FunctionError> {
        self.typed(index, "a list, set or tuple", Value::as_slice)
    }

    pub fn map(&self, index: usize) -> Result<&Attributes, FunctionError> {
        self.typed(index, "a map or object", Value::as_map)
    }
}
