//! Durations as Kubernetes spells them: `30s`, `1.5h`, `1h30m`.

use std::time::Duration;

use super::quantity::Decimal;

/// In milliseconds, with `ms` ahead of the `m` that starts it.
const UNITS: [(&str, u64); 4] = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a duration such as 30s, 5m or 1h30m")]
pub struct DurationError;

/// Rounds up to a millisecond.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    if text.is_empty() || text.contains(['+', '-']) {
        return Err(DurationError);
    }
    let (mut rest, mut millis) = (if text == "0" { "" } else { text }, 0u64);
    while !rest.is_empty() {
        let (number, after) = Decimal::split(rest).ok_or(DurationError)?;
        let unit = UNITS.iter().find_map(|&(name, size)| Some((after.strip_prefix(name)?, size)));
        let (after, size) = unit.ok_or(DurationError)?;
        millis = millis.saturating_add(number.ceiling(0, size).try_into().unwrap_or(u64::MAX));
        rest = after;
    }
    Ok(Duration::from_millis(millis))
}

pub fn format(duration: Duration) -> String {
    let (mut left, mut text) = (duration.as_millis(), String::new());
    for (name, size) in UNITS.into_iter().rev() {
        if left >= size.into() {
            text += &format!("{}{name}", left / u128::from(size));
            left %= u128::from(size);
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written() {
        for (text, millis, written) in [
            ("0", 0, "0s"),
            ("250ms", 250, "250ms"),
            ("90s", 90_000, "1m30s"),
            ("1.5h", 5_400_000, "1h30m"),
            ("1h5m1ms", 3_900_001, "1h5m1ms"),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)));
            assert_eq!(format(Duration::from_millis(millis)), written);
        }
    }

    #[test]
    fn a_duration_needs_a_known_unit_and_no_sign() {
        for text in ["", "soon", "30", "1d", "-1s", "1h-5m", "5 m", "s", "1m30"] {
            assert_eq!(parse(text), Err(DurationError), "{text}");
        }
    }
}
