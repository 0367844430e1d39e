//! Random values that do not depend on whatever seed a test has given `fastrand`.

use std::hash::{BuildHasher, RandomState};

pub(crate) fn random_hex(digits: usize) -> String {
    let mut rng = rng();
    (0..digits).map(|_| rng.digit(16)).collect()
}

pub(crate) fn rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(RandomState::new().hash_one(()))
}
