//! How old a record may get.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::Mistake;
use crate::time::{parse_duration, show_duration};

/// How old a record may be before a plan reads its object again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RefreshAge {
    #[default]
    Always,
    After(Duration),
    Never,
}

impl RefreshAge {
    /// Whether a record of this `age` is due to be read again.
    pub fn is_exceeded_by(self, age: Duration) -> bool {
        match self {
            Self::Always => true,
            Self::After(limit) => age > limit,
            Self::Never => false,
        }
    }
}

impl FromStr for RefreshAge {
    type Err = Mistake;

    fn from_str(text: &str) -> Result<Self, Mistake> {
        match text {
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            _ => (parse_duration(text).map(Self::After))
                .ok_or_else(|| Mistake::NotARefreshAge(text.to_owned())),
        }
    }
}

impl fmt::Display for RefreshAge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Always => formatter.write_str("0s"),
            Self::After(limit) => formatter.write_str(&show_duration(*limit)),
            Self::Never => formatter.write_str("never"),
        }
    }
}
