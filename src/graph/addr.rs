//! The address of a node.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::spelling::{self, Segment};

/// Where a node is in its root, such as `api.config`, `servers[0]` or `pets."eu-west"`.
///
/// An address has one canonical spelling, so two addresses are equal exactly when their texts are.
/// They sort as their texts do, which is the order of every listing and of a plan's hash. Cloning
/// one copies no text.
///
/// An HCL root's addresses have OpenTofu's spelling, as in
/// `module.site["eu"].aws_s3_bucket.access-logs[0]`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Addr(Arc<str>);

/// Text that is not an address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address: {problem}")]
pub struct InvalidAddr {
    text: String,
    problem: spelling::SyntaxError,
}

impl Addr {
    /// The address with these steps. `None` if there are none, since the root has no address.
    pub fn from_segments<'a>(segments: impl IntoIterator<Item = Segment<'a>>) -> Option<Self> {
        let text = spelling::write(segments);
        (!text.is_empty()).then(|| Self(text.into()))
    }

    /// An address from an OpenTofu state, in the spelling that it has there.
    pub fn from_opentofu(text: &str) -> Self {
        Self(text.into())
    }

    /// An address as the state spells it, which is taken as it stands.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    /// Like [`Self::from_stored`], with no copy of the text.
    pub fn from_shared(text: Arc<str>) -> Self {
        Self(text)
    }

    /// The address of a field at the top of the root.
    pub fn of_field(name: &str) -> Self {
        Self(spelling::write([Segment::Field(name.into())]).into())
    }

    /// The address of the field `name` inside this group.
    pub fn field(&self, name: &str) -> Self {
        Self(format!("{self}.{}", Self::of_field(name)).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The address as a string literal, as a `$from` has it.
    pub fn quoted(&self) -> String {
        let mut text = String::new();
        spelling::write_quoted(&self.0, &mut text);
        text
    }

    /// The steps from the root to the node, with their quotes taken off.
    pub fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        spelling::steps(&self.0).map(spelling::read_canonical)
    }

    /// The last step, without quotes or brackets: `eu-west` for `pets."eu-west"`.
    pub fn name(&self) -> String {
        match self.segments().last() {
            Some(Segment::Field(name) | Segment::Key(name)) => name.into_owned(),
            Some(Segment::Index(index)) => index.to_string(),
            None => self.to_string(),
        }
    }

    /// The groups that hold the node, outermost first: `a` and `a.b` for `a.b[0]`.
    pub fn groups(&self) -> impl Iterator<Item = Self> {
        let ends = spelling::steps(&self.0).scan(0, |end, step| {
            *end += step.len();
            Some(*end)
        });
        ends.filter(|end| *end < self.0.len())
            .map(|end| Self(self.0[..end].into()))
    }

    /// Whether `group` holds the node, at any depth. No address is inside itself.
    pub fn is_inside(&self, group: &Self) -> bool {
        self.below(group).is_some()
    }

    /// Whether `other` is this address, or is inside it.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || other.is_inside(self)
    }

    /// The address that the node gets when the group `from` is renamed to `to`. `None` if the node
    /// is not inside `from`.
    pub fn regrouped(&self, from: &Self, to: &Self) -> Option<Self> {
        Some(Self(format!("{to}{}", self.below(from)?).into()))
    }

    /// `text`, if it is a path of CUE's to a module and then an address of OpenTofu's inside that.
    fn inside_module(text: &str) -> Option<Self> {
        Self::from_stored(text).groups().find_map(|group| {
            let inner = text[group.0.len()..].strip_prefix('.');
            let inner = inner.filter(|inner| spelling::is_opentofu(inner))?;
            let module = spelling::write(spelling::read_typed(&group.0).ok()?);
            Some(Self::from_stored(&format!("{module}.{inner}")))
        })
    }

    /// The text that follows `group`. A whole address never ends inside quotes, so a dot or a
    /// bracket after it always starts a step.
    fn below(&self, group: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(group.as_str())?;
        rest.starts_with(['.', '[']).then_some(rest)
    }
}

impl FromStr for Addr {
    type Err = InvalidAddr;

    /// Reads an address as a person typed it, so `pets."us"` gives `pets.us`.
    fn from_str(text: &str) -> Result<Self, InvalidAddr> {
        if spelling::is_opentofu(text) {
            return Ok(Self::from_opentofu(text));
        }
        match spelling::read_typed(text) {
            Ok(segments) => Ok(Self(spelling::write(segments).into())),
            Err(problem) => Self::inside_module(text).ok_or_else(|| InvalidAddr {
                text: text.to_owned(),
                problem,
            }),
        }
    }
}

impl AsRef<str> for Addr {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Addr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Debug for Addr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for Addr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// A stored address was canonical when it was written, and names an object in the store. So it is
/// taken as it stands, whichever release or language wrote it.
impl<'de> Deserialize<'de> for Addr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Arc::deserialize(deserializer).map(Self)
    }
}

/// The addresses one after another, with `separator` between them.
pub fn join<'a>(addrs: impl IntoIterator<Item = &'a Addr>, separator: &str) -> String {
    let texts: Vec<&str> = addrs.into_iter().map(Addr::as_str).collect();
    texts.join(separator)
}

/// An address that a test knows to be valid.
#[cfg(test)]
pub fn addr(text: &str) -> Addr {
    text.parse().unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &str) -> Addr {
        serde_json::from_value(text.into()).unwrap()
    }

    #[test]
    fn every_spelling_gives_the_canonical_one() {
        for (typed, canonical) in [
            ("pets.us", "pets.us"),
            (r#"pets."us""#, "pets.us"),
            (r#""pets"."\u0075s""#, "pets.us"),
            (r#"pets."eu-west""#, r#"pets."eu-west""#),
            ("servers[007].disk", "servers[7].disk"),
            (r#"a."x.y[\"z\\""#, r#"a."x.y[\"z\\""#),
            ("a.\"tab\there\"", r#"a."tab\there""#),
            (r#""\ud83d\ude00\/""#, "\"😀/\""),
            (r#""_hidden""#, r#""_hidden""#),
            ("$aws", "$aws"),
            (r#"a."b".aws_vpc.x-y["k"]"#, r#"a.b.aws_vpc.x-y["k"]"#),
            (r#"module.a-b["e.u"]"#, r#"module.a-b["e.u"]"#),
            ("data.http._x[0]", "data.http._x[0]"),
            (r#"aws_vpc.main["a\"b"]"#, r#"aws_vpc.main["a\"b"]"#),
        ] {
            assert_eq!(addr(typed).as_str(), canonical, "{typed}");
        }
    }

    #[test]
    fn what_is_no_address_says_why() {
        for (typed, problem) in [
            ("", "a name is missing"),
            ("a..b", "a name is missing"),
            ("a.", "a name is missing"),
            ("a[0", "a bracket is not closed"),
            ("a[+1]", "an index must be a whole number"),
            (r#"a["x"]"#, "an index must be a whole number"),
            ("a[0]b", "expected a dot or an index"),
            (r#"a."b"#, "a quote is not closed"),
            (r#"a."\q""#, "invalid escape"),
            (r#"a."\ud83d""#, "invalid escape"),
            (
                "pets.eu-west",
                "a name that is not an identifier needs double quotes",
            ),
        ] {
            let error = typed.parse::<Addr>().unwrap_err().to_string();
            assert_eq!(error, format!("{typed:?} is not an address: {problem}"));
        }
    }

    #[test]
    fn an_address_knows_its_groups_in_either_spelling() {
        for (text, groups, name) in [
            ("db", vec![], "db"),
            (r#"a."x.y"[2]"#, vec!["a", r#"a."x.y""#], "2"),
            (r#"pets."eu-west""#, vec!["pets"], "eu-west"),
            (
                r#"module.site["e.u]"].bucket.access-logs["k"]"#,
                vec![
                    "module",
                    "module.site",
                    r#"module.site["e.u]"]"#,
                    r#"module.site["e.u]"].bucket"#,
                    r#"module.site["e.u]"].bucket.access-logs"#,
                ],
                "k",
            ),
        ] {
            let node = stored(text);
            let expected: Vec<Addr> = groups.into_iter().map(stored).collect();
            assert_eq!(node.groups().collect::<Vec<_>>(), expected);
            assert!(expected.iter().all(|group| node.is_inside(group)));
            assert_eq!(node.name(), name);
        }
    }

    #[test]
    fn a_group_takes_only_its_own_members_along() {
        let moved = |node| addr(node).regrouped(&addr("web"), &addr("site.web"));
        assert_eq!(moved("web.db"), Some(addr("site.web.db")));
        assert_eq!(moved("web[1]"), Some(addr("site.web[1]")));
        assert_eq!(moved("website.db"), None);
        assert_eq!(moved("web"), None);
    }
}
