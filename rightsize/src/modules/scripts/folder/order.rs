/// A key that puts `2_b` before `10_a`: each number is preceded by its length. `name` is in lower case.
pub(super) fn natural_order(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.extend([b'0', digits.len() as u8].iter().chain(digits));
        } else {
            // A name's own end, at `_`, comes before a further part of its version, at `.`.
            key.extend(run.iter().map(|&byte| if byte == b'_' { 1 } else { byte }));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_ordered_by_value() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let versions = [(); 2].map(|()| (rng.u64(..) >> rng.u32(..64), rng.u8(..12)));
            let [one, other] = versions.map(|(major, minor)| {
                let padding = rng.usize(..24);
                let minor = if minor == 0 { String::new() } else { format!(".{minor}") };
                natural_order(&format!("v{major:0padding$}{minor}__x.sql"))
            });
            assert_eq!(one.cmp(&other), versions[0].cmp(&versions[1]), "{versions:?}");
        }
    }
}
