//! The HCL language as OpenTofu 1.11 evaluates it. `README.md` describes the model.
//!
//! ```
//! use pravo_hcl::{Expression, Type, Value, Variables};
//!
//! let scope = Variables::new([("id", Value::unknown(Type::String))]);
//! let expression = Expression::parse("example", r#"["web-${id}" == "", 1 + 2]"#)?;
//! assert_eq!(expression.evaluate(&scope)?.to_string(), "[false, 3]");
//! # Ok::<(), pravo_hcl::Diagnostics>(())
//! ```

mod analysis;
mod as_written;
mod body;
mod constraint;
mod decode;
mod diagnostic;
mod eval;
mod function;
pub mod functions;
pub mod limits;
pub mod module;
mod scope;
mod source;
mod syntax;
mod value;

pub use analysis::{Reference, Selector, Traversal, Uses};
pub use body::{Attribute, Block, Body, Content, Label, Schema};
pub use constraint::Constraint;
pub use decode::{AttributeSpec, BlockSpec, Decoder, Nesting, Spec};
pub use diagnostic::{Diagnostic, Diagnostics};
pub use eval::is_built_in;
pub use function::{Call, Function, FunctionError, Parameter, Signature};
pub use functions::{FileKind, Host, NoHost};
pub use scope::{ProviderFunction, Resolved, Scope, Variables};
pub use source::Span;
pub use syntax::ast::Expression;
pub use syntax::is_identifier;
pub use value::{
    Attributes, Bound, ConversionError, Data, Decimal, Elements, Entries, Marks, Number,
    NumberError, ObjectType, Refinements, Step, Str, Type, Unknown, Value, unify, unify_safely,
};
