//! Random values that do not depend on `fastrand`'s own generator, which a test may have seeded.

use std::hash::{BuildHasher, RandomState};

/// This many random hexadecimal digits.
pub fn random_hex(digits: usize) -> String {
    let mut rng = rng();
    (0..digits).map(|_| rng.digit(16)).collect()
}

/// A generator with a seed of its own.
pub fn rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(RandomState::new().hash_one(()))
}
