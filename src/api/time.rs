//! The timestamps of Kubernetes objects.

use fairq_engine::Time;
use jiff::Timestamp;

/// `None` for text that is no RFC 3339 time, or one out of range.
pub fn parse(text: &str) -> Option<Time> {
    text.parse::<Timestamp>().ok().map(|time| Time(time.as_millisecond()))
}

/// In whole seconds, as the API server keeps times.
pub fn format(time: Time) -> String {
    Timestamp::from_second(time.0.div_euclid(1000)).unwrap_or_default().to_string()
}
