//! What a value without quotes means to Docker Compose, whose YAML is partly 1.1 and partly 1.2.

use regex_lite::Regex;

use super::node::Value;

pub(super) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Flag(true),
        "false" | "False" | "FALSE" => Value::Flag(false),
        _ => match number(text) {
            Some(number) => Value::Number(number),
            None => Value::Text(timestamp(text).unwrap_or_else(|| text.to_owned())),
        },
    }
}

fn number(text: &str) -> Option<String> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = text.replace('_', "");
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(float_text);
    integer(&text).map(|integer| integer.to_string()).or_else(float)
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_lowercase();
    let prefixed =
        [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)].into_iter().find_map(|(prefix, radix)| {
            Some((unsigned.strip_prefix(prefix).filter(|digits| !digits.is_empty())?, radix))
        });
    let (digits, radix) = prefixed.unwrap_or((&unsigned, 10));
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    Some(if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() })
}

/// As Go prints it: with an exponent of two digits or more, if that is below -4 or above 5.
pub(super) fn float_text(float: f64) -> String {
    let scientific = format!("{float:e}");
    let parts = scientific
        .split_once('e')
        .and_then(|(it, exponent)| Some((it, exponent.parse::<i32>().ok()?)));
    match parts {
        Some((digits, exponent @ (..-4 | 6..))) => format!("{digits}e{exponent:+03}"),
        _ => float.to_string(),
    }
}

/// A date, with or without a time, as Go prints it.
fn timestamp(text: &str) -> Option<String> {
    const FORM: &str = r"(?x)^ (\d{4}) - (\d\d?) - (\d\d?)
        (?: ([Tt\ ]) (\d\d?) : (\d\d?) : (\d\d?) (\.\d+)? (Z | [+-]\d\d:\d\d)? )? $";
    text.get(..5)?.strip_suffix('-')?.parse::<u16>().ok()?;
    let found = Regex::new(FORM).expect("it is valid").captures(text)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    let [year, month, day, hour, minute, second] =
        [1, 2, 3, 5, 6, 7].map(|it| part(it).parse().unwrap_or(0));
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
        4 | 6 | 9 | 11 => 30,
        2 => 28 + u16::from(is_leap),
        _ => 0,
    };
    let needs_zone = matches!(part(4), "T" | "t");
    if !(1..=days).contains(&day)
        || hour > 23
        || minute > 59
        || second > 59
        || needs_zone == part(9).is_empty()
    {
        return None;
    }
    let fraction = format!("{:.10}", part(8));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    let zone = match part(9).replace(':', "") {
        offset if matches!(&*offset, "" | "Z" | "+0000") => "+0000 UTC".to_owned(),
        offset => format!("{offset} {offset}"),
    };
    Some(format!(
        "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction} {zone}"
    ))
}
