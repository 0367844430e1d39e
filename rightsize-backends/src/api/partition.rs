use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Which members of a network reach each other. By default, all do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The side of each container that has been split off. All others are on one side.
    sides: BTreeMap<String, usize>,
}

impl Partition {
    /// Moves the containers with these names to a side of their own.
    pub fn split_off(&mut self, members: impl IntoIterator<Item = String>) {
        let side = self.sides.values().max().map_or(0, |last| last + 1);
        self.sides.extend(members.into_iter().map(|member| (member, side)));
    }

    /// Whether the containers with these names are on one side.
    pub fn connects(&self, one: &str, other: &str) -> bool {
        self.sides.get(one) == self.sides.get(other)
    }

    /// Whether nothing has been split off.
    pub fn is_whole(&self) -> bool {
        self.sides.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_members_are_connected_unless_the_last_split_with_either_lacks_the_other() {
        let (names, mut random) = (["a", "b", "c", "d"], fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let (mut partition, mut splits) = (Partition::default(), Vec::new());
            for _ in 0..random.usize(..5) {
                let split: Vec<_> = names.into_iter().filter(|_| random.bool()).collect();
                partition.split_off(split.iter().map(ToString::to_string));
                splits.push(split);
            }
            for (one, other) in names.iter().flat_map(|one| names.iter().map(move |it| (one, it))) {
                let last = splits.iter().rfind(|it| it.contains(one) || it.contains(other));
                let expected = last.is_none_or(|it| it.contains(one) && it.contains(other));
                assert_eq!(partition.connects(one, other), expected, "{splits:?}");
            }
        }
    }
}
