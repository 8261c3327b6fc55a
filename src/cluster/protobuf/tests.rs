//! What no API server would send. The end-to-end tests compare real pods in both encodings.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

fn message(number: u64, value: impl AsRef<[u8]>) -> Draft {
    Draft::default().with(number, value)
}

fn metadata_as_json(metadata: impl AsRef<[u8]>) -> Value {
    let json = object_as_json(&envelope("Pod", message(1, metadata))).unwrap();
    serde_json::from_str::<Value>(&json).unwrap()["metadata"].take()
}

#[test]
fn any_text_stays_text() {
    let entry = message(1, "a\"").with(2, b"\"},\n\xff");
    assert_eq!(
        metadata_as_json(message(12, entry)),
        json!({"annotations": {"a\"": "\"},\n\u{fffd}"}})
    );
}

#[test]
fn fields_of_a_later_kubernetes_are_skipped() {
    let (varint, fixed_64, fixed_32) = (b"\xf0\x07\x81\x01", b"\xf1\x0712345678", b"\xf5\x071234");
    let rest = message(999, "text").with(1, "a");
    let metadata = [varint, &fixed_64[..], fixed_32, rest.as_ref()].concat();
    assert_eq!(metadata_as_json(metadata), json!({"name": "a"}));
}

#[test]
fn a_time_out_of_range_does_not_fail_its_pod() {
    let seconds = b"\x08\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    assert_eq!(metadata_as_json(message(9, seconds)), json!({"deletionTimestamp": "out of range"}));
}

#[test]
fn damaged_bytes_give_an_error_or_json() {
    let labels = message(11, message(1, "a").with(2, "b")).with(11, message(1, "c"));
    let container = message(8, message(2, message(1, "cpu").with(2, message(1, "1"))));
    let whole = envelope("Pod", message(1, labels).with(2, message(2, container)));
    for length in 0..whole.len() {
        assert!(object_as_json(&whole[..length]).is_err(), "cut at {length}");
    }
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..5_000 {
        let mut damaged = whole.clone();
        damaged[random.random_range(0..whole.len())] = random.random();
        if let Ok(json) = object_as_json(&damaged) {
            assert!(serde_json::from_str::<Value>(&json).is_ok(), "{damaged:?}");
        }
    }
}

#[test]
fn a_watch_event_waits_for_its_last_byte() {
    let stream = b"\0\0\0\x02ab\0";
    assert!((0..6).all(|length| split_watch_event(&stream[..length]).is_none()));
    assert_eq!(split_watch_event(stream), Some((&b"ab"[..], &b"\0"[..])));
}
