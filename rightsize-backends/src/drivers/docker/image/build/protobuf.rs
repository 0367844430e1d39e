//! As much of protobuf's wire format as BuildKit's progress and sessions need.

/// The strings, bytes and messages that have this number. Reading ends at anything malformed.
pub(super) fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let key = varint(&mut message)?;
            let length = match key & 7 {
                0 => varint(&mut message).map(|_| 0)?,
                1 => 8,
                2 => usize::try_from(varint(&mut message)?).ok()?,
                5 => 4,
                _ => return None,
            };
            let value = message.split_off(..length)?;
            if key == number << 3 | 2 {
                return Some(value);
            }
        }
    })
}

pub(super) fn text(message: &[u8], number: u64) -> String {
    String::from_utf8_lossy(fields(message, number).next().unwrap_or_default()).into_owned()
}

/// A message whose only field has these bytes.
pub(super) fn message(number: u8, bytes: &[u8]) -> Vec<u8> {
    let (mut head, mut length) = (vec![number << 3 | 2], bytes.len());
    while length > 0x7f {
        head.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&head, &[length as u8][..], bytes].concat()
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_other_fields_and_reads_long_ones() {
        let message =
            [&[0x08, 0x96, 0x01, 0x12, 0xc8, 0x01][..], &[b'x'; 200], b"\x1a\x02ok"].concat();
        assert_eq!([1, 2, 3].map(|number| text(&message, number)), ["", &"x".repeat(200), "ok"]);
    }

    #[test]
    fn a_message_of_any_length_reads_back() {
        for length in [0, 127, 128, 16_384, 1 << 20] {
            assert!(fields(&message(1, &vec![7; length]), 1).eq([vec![7; length]]));
        }
    }

    #[test]
    fn noise_gives_no_more_than_it_holds() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let noise: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(..) & 0x9b).collect();
            assert!(fields(&noise, 1).map(<[u8]>::len).sum::<usize>() <= noise.len());
        }
    }
}
