//! One of two binaries with the same fixtures and tests.

mod common;
