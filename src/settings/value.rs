//! Settings as they were written, in a form that belongs to no language.

/// A setting, or a section of them. It has no `Debug`, because it may hold a secret key.
#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    Bool(bool),
    Text(String),
    List(Vec<Value>),
    /// Named settings, in the order in which they were written.
    Section(Vec<(String, Value)>),
    /// Declared but given no value, such as a bare type whose tag was not passed. That is always an
    /// error: falling back to the default could silently select another state.
    Unset,
    /// Something that no setting accepts, such as a number, a null or a value that is not known
    /// yet.
    Other,
}

impl Value {
    /// The setting `name`, if this is a section that has it.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.entries().iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    /// The settings of a section. Any other value has none.
    pub(super) fn entries(&self) -> &[(String, Value)] {
        match self {
            Self::Section(entries) => entries,
            _ => &[],
        }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}
