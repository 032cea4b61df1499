//! Reading the values of flags.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::plan::RefreshMode;
use crate::time::parse_duration;

pub(super) fn tag(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).ok_or("expected a whole number and ms, s, m, h or d")
}

pub(super) fn parts(text: &str) -> Result<NonZeroUsize, &'static str> {
    let count = text
        .parse::<NonZeroUsize>()
        .ok()
        .filter(|count| count.get() <= 10_000);
    count.ok_or("expected a number of parts from 1 to 10000")
}

/// The index counts from zero.
pub(super) fn part(text: &str) -> Result<(usize, NonZeroUsize), &'static str> {
    const EXPECTED: &str = "expected I/N, with I from 1 to N";
    let (number, count) = text.split_once('/').ok_or(EXPECTED)?;
    let (number, count) = (
        number.parse::<NonZeroUsize>().or(Err(EXPECTED))?,
        parts(count)?,
    );
    (number <= count)
        .then_some((number.get() - 1, count))
        .ok_or(EXPECTED)
}

pub(super) fn refresh_mode(text: &str) -> Result<RefreshMode, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected age, expired, all or false")
}

/// Splits lists of addresses at the commas that are outside quotes.
pub fn addresses(lists: &[String]) -> Vec<String> {
    let mut addresses = Vec::new();
    for list in lists {
        let (mut quoted, mut escaped) = (false, false);
        let separates = |character: char| {
            let literal = std::mem::take(&mut escaped);
            escaped = character == '\\' && !literal;
            quoted ^= character == '"' && !literal;
            character == ',' && !quoted
        };
        addresses.extend(list.split(separates).map(|addr| addr.trim().to_owned()));
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_quotes_belong_to_the_address() {
        let list = r#"a, pets."x,\"y,",b[0]"#.to_owned();
        assert_eq!(addresses(&[list]), ["a", r#"pets."x,\"y,""#, "b[0]"]);
    }
}
