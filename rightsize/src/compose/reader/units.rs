//! Durations such as `1m30s`, and sizes such as `512m`.

use std::time::Duration;

const SECOND: u64 = 1_000_000_000;

/// Each with its nanoseconds.
const TIME_UNITS: [(&str, u64); 10] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
    ("w", 604_800 * SECOND),
];

pub(super) fn duration(mut text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let mut total = 0u64;
    loop {
        let (number, rest) = split_number(text)?;
        let (unit, rest) = rest.split_at(rest.find(is_of_number).unwrap_or(rest.len()));
        let (_, nanoseconds) = TIME_UNITS.into_iter().find(|(name, _)| *name == unit)?;
        total =
            total.checked_add(in_range((number * nanoseconds as f64).round())?.cast_unsigned())?;
        if rest.is_empty() {
            return Some(Duration::from_nanos(total));
        }
        text = rest;
    }
}

/// Every unit is a power of 1024, however it is spelt. -1 stands for no limit.
pub(crate) fn bytes(text: &str) -> Option<i64> {
    if text == "-1" {
        return Some(-1);
    }
    let (number, unit) = split_number(text)?;
    let unit = unit.strip_prefix(' ').unwrap_or(unit).to_lowercase();
    let power = match unit.split_at_checked(1) {
        None if unit.is_empty() => 0,
        Some(("b", "")) => 0,
        Some((prefix, "" | "b" | "ib")) => "kmgtp".find(prefix)? as i32 + 1,
        _ => return None,
    };
    in_range(number * 1024f64.powi(power))
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let (number, rest) = text.split_at(text.find(|it| !is_of_number(it)).unwrap_or(text.len()));
    Some((number.parse().ok()?, rest))
}

fn is_of_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

fn in_range(number: f64) -> Option<i64> {
    (number < i64::MAX as f64).then_some(number as i64)
}
