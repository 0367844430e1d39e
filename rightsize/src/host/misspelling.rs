//! Finding a variable that was meant for one of ours, and would otherwise be passed over.

/// Each that the manual has. Other names may begin alike, such as those of an outside backend.
const NAMES: [&str; 22] = [
    "RIGHTSIZE_BACKEND",
    "RIGHTSIZE_CACHE_DIR",
    "RIGHTSIZE_HOST",
    "RIGHTSIZE_KEEP",
    "RIGHTSIZE_KUBERNETES_CONTEXT",
    "RIGHTSIZE_KUBERNETES_HELPER_IMAGE",
    "RIGHTSIZE_KUBERNETES_LEASE_SECONDS",
    "RIGHTSIZE_KUBERNETES_NAMESPACE",
    "RIGHTSIZE_KUBERNETES_QUEUE_SECONDS",
    "RIGHTSIZE_KUBERNETES_REGISTRY",
    "RIGHTSIZE_LOGS",
    "RIGHTSIZE_MIRROR",
    "RIGHTSIZE_MSB_MIRROR",
    "RIGHTSIZE_MSB_SKIP_DOWNLOAD",
    "RIGHTSIZE_PULL",
    "RIGHTSIZE_REAPER",
    "RIGHTSIZE_REUSE",
    "RIGHTSIZE_RUN",
    "RIGHTSIZE_TIMEOUT_SCALE",
    "RIGHTSIZE_TIMINGS",
    "RIGHTSIZE_WARM",
    "RIGHTSIZE_WARM_LIMIT_MB",
];

/// The name of ours from which `typed` differs only in letter case and by one slip of the hand.
pub(super) fn intended_name(typed: &str) -> Option<&'static str> {
    let upper = typed.to_ascii_uppercase();
    let closest =
        NAMES.into_iter().find(|name| is_within_a_slip(upper.as_bytes(), name.as_bytes()));
    closest.filter(|&name| name != typed)
}

/// A slip is a letter that is missing, added or wrong, or two that have changed places.
fn is_within_a_slip(typed: &[u8], name: &[u8]) -> bool {
    match (typed, name) {
        ([one, typed @ ..], [other, name @ ..]) | ([typed @ .., one], [name @ .., other])
            if one == other =>
        {
            is_within_a_slip(typed, name)
        }
        ([first, second], _) => name == [*second, *first],
        _ => typed.len() <= 1 && name.len() <= 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slip_in_each_name_leads_back_to_it() {
        for name in NAMES {
            assert_eq!(intended_name(name), None);
            assert_eq!(intended_name(&name.to_lowercase()), Some(name));
            for place in 0..name.len() {
                let (before, rest) = name.split_at(place);
                let mut swapped = name.as_bytes().to_vec();
                swapped.swap(place.saturating_sub(1), place);
                let slips = [
                    format!("{before}{}", &rest[1..]),
                    format!("{before}-{}", &rest[1..]),
                    format!("{before}-{rest}"),
                    format!("{name}S"),
                    String::from_utf8(swapped).unwrap(),
                ];
                for typed in slips.iter().filter(|&typed| typed != name) {
                    assert_eq!(intended_name(typed), Some(name), "{typed}");
                }
            }
        }
    }

    #[test]
    fn other_names_are_left_alone() {
        for typed in
            ["", "PATH", "RIGHTSIZE_", "RIGHTSIZE_KEEPER", "RIGHTSIZE_RUN_ID", "RIGHTSIZE_É"]
        {
            assert_eq!(intended_name(typed), None, "{typed}");
        }
    }
}
