//! Durations and times as people type and read them.

use std::time::Duration;

use jiff::Timestamp;

/// Reads whole numbers that are each followed by `ms`, `s`, `m`, `h` or `d`, as in `1h30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (unit, rest) = rest.split_at(
        rest.find(|c: char| c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    let unit_millis: u64 = match unit {
        "ms" => 1,
        "s" => 1_000,
        "m" => 60_000,
        "h" => 3_600_000,
        "d" => 86_400_000,
        _ => return None,
    };
    let first = Duration::from_millis(digits.parse::<u64>().ok()?.checked_mul(unit_millis)?);
    match rest {
        "" => Some(first),
        _ => first.checked_add(parse_duration(rest)?),
    }
}

/// Whole seconds, rounded down: `0s`, `1m5s`, `2h0m3s`.
pub fn show_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

pub fn show_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Zero when `earlier` is in fact later, as it can be between two machines' clocks.
pub fn elapsed(earlier: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(earlier)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_number_and_a_unit() {
        assert_eq!(parse_duration("250ms"), Some(Duration::from_millis(250)));
        assert_eq!(parse_duration("2d"), Some(Duration::from_secs(172_800)));
        assert_eq!(parse_duration("1h30m"), Some(Duration::from_secs(5400)));
        for bad in [
            "",
            "10",
            "1h30",
            "s",
            "-1s",
            "1.5s",
            "1 s",
            "99999999999999999999d",
        ] {
            assert_eq!(parse_duration(bad), None, "{bad}");
        }
    }

    #[test]
    fn durations_show_whole_seconds() {
        assert_eq!(show_duration(Duration::from_millis(999)), "0s");
        assert_eq!(show_duration(Duration::from_secs(65)), "1m5s");
        assert_eq!(show_duration(Duration::from_secs(7203)), "2h0m3s");
    }
}
