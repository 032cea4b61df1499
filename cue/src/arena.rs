//! Storage for records that point to each other by index.

const CHUNK: usize = 256;

/// A vector that grows by chunks. Unlike a `Vec` it never moves its entries to a block twice the
/// size, which would triple the peak of memory, and it fits into what the parser has freed.
pub(crate) struct Arena<T> {
    chunks: Vec<Box<[T; CHUNK]>>,
    length: u32,
}

impl<T: Default> Arena<T> {
    /// An arena whose entry 0 is a blank that stands for none.
    pub fn new() -> Self {
        let mut arena = Self {
            chunks: Vec::new(),
            length: 0,
        };
        arena.push(T::default());
        arena
    }

    #[inline]
    pub fn push(&mut self, entry: T) -> u32 {
        let index = self.length;
        if (index as usize).is_multiple_of(CHUNK) {
            self.grow();
        }
        self.length += 1;
        *self.at_mut(index) = entry;
        index
    }

    /// The index that the next entry will get.
    pub fn next_index(&self) -> u32 {
        self.length
    }

    #[cold]
    fn grow(&mut self) {
        let blanks: Box<[T]> = (0..CHUNK).map(|_| T::default()).collect();
        self.chunks.extend(blanks.try_into());
    }

    #[inline]
    pub fn at(&self, index: u32) -> &T {
        &self.chunks[index as usize / CHUNK][index as usize % CHUNK]
    }

    #[inline]
    pub fn at_mut(&mut self, index: u32) -> &mut T {
        &mut self.chunks[index as usize / CHUNK][index as usize % CHUNK]
    }
}

/// Declares a typed index into an arena.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub(crate) struct $name(pub u32);

        impl $name {
            pub const NONE: Self = Self(0);

            pub fn is_some(self) -> bool {
                self != Self::NONE
            }
        }
    };
}
pub(crate) use id;
