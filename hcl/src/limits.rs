//! The limits past which input is refused.

/// The bytes of one file or template.
pub const FILE_BYTES: usize = 64 << 20;

/// How deep blocks, expressions and templates may nest in the text.
pub const NESTING: usize = 256;

/// How deep collections may nest in a value.
pub const VALUE_DEPTH: u32 = 256;

/// The [size](crate::Value::size) of one value.
pub const VALUE_SIZE: u64 = 1 << 28;

/// What each element adds to the size of a value, besides the bytes of its text.
pub const ELEMENT_SIZE: u64 = 8;

/// The iterations of `for`, splats and `dynamic` that one evaluation may run.
pub const ITERATIONS: u64 = 10_000_000;

/// How deep templates may call each other.
pub const TEMPLATE_DEPTH: usize = 1024;

/// The magnitude of a number other than zero lies between 2 to this power and its inverse.
pub const NUMBER_EXPONENT: i64 = 1 << 16;

/// The bytes of a compiled regular expression. A class of all letters, repeated the 1,000 times that
/// the syntax allows, fits.
pub const PATTERN_BYTES: usize = 128 << 20;

/// The errors that are reported for one file or evaluation.
pub const DIAGNOSTICS: usize = 100;

/// Runs one level of a recursion, on a new piece of stack if little is left. What remains is
/// enough for any walk over a value of [`VALUE_DEPTH`].
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, level)
}
