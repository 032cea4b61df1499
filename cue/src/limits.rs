//! Bounds that turn runaway input into an error. Each is far above real use.

/// Bytes in one source file.
pub(crate) const FILE_SIZE: usize = 128 << 20;
/// Bytes in all the files of a program.
pub(crate) const PROGRAM_SIZE: usize = 1 << 30;
/// Brackets, selectors and prefixes nested in one expression.
pub(crate) const SYNTAX_DEPTH: usize = 1_000;
/// Structs and lists nested in one value.
pub(crate) const VALUE_DEPTH: u16 = 1_000;
/// How often one reference may be followed on the way down to a field that nothing else feeds.
pub(crate) const ROUNDS: usize = 100;
/// Values that wait for one another to be evaluated.
pub(crate) const EVALUATION_DEPTH: usize = 50_000;
/// Steps of one request to the evaluator, to which each byte of source adds [`STEPS_PER_BYTE`].
pub(crate) const STEPS: usize = 20_000_000;
pub(crate) const STEPS_PER_BYTE: usize = 10;
/// What a field, or a piece of a string, counts in steps. This bounds memory too.
pub(crate) const STEPS_PER_FIELD: usize = 4;
pub(crate) const BYTES_PER_STEP: usize = 32;
/// Bytes in one string or bytes value.
pub(crate) const STRING_SIZE: usize = 64 << 20;
/// Bytes that a compiled regular expression is given in turn, until it fits. Each try counts in steps.
pub(crate) const REGEX_SIZES: [usize; 5] = [8 << 10, 64 << 10, 512 << 10, 4 << 20, 32 << 20];
/// Elements of one list that a function builds.
pub(crate) const LIST_LENGTH: usize = 1_000_000;
/// Digits of one number, and the size of its exponent.
pub(crate) const NUMBER_DIGITS: usize = 100_000;

/// Runs `work`, on a new piece of stack if little is left. Every recursion passes through here,
/// so the limits above hold on a thread of any size.
#[inline]
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 8 << 20, work)
}
