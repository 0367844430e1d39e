//! Odd but legal uses of the macros.

#![forbid(unsafe_code)]

mod declarations;
mod neighbours;
mod runtimes;
mod signatures;

use rightsize::{BoxError, Resource, containers};

/// A resource that is its own handle, so these tests need no container.
struct Value<T>(T);

impl<T: Send + Sync + 'static> Resource for Value<T> {
    type Handle = T;

    async fn start(self) -> Result<T, BoxError> {
        Ok(self.0)
    }
}

containers! {
    One: u32 = Value(1);
    Two(one: &One): u32 = Value(**one + 1);
}
