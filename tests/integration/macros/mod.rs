//! Odd but legal uses of the macros.

#![forbid(unsafe_code)]

mod declarations;
mod groups;
mod handles;
mod neighbours;
mod runtimes;
mod signatures;
mod standalone;
mod values;

use std::sync::{Arc, Mutex};

use rightsize::{BoxError, Resource, containers};

/// A resource that is its own handle, so these tests need no container.
struct Value<T>(T);

impl<T: Send + Sync + 'static> Resource for Value<T> {
    type Handle = T;

    async fn start(self) -> Result<T, BoxError> {
        Ok(self.0)
    }
}

/// What has happened, in order.
#[derive(Clone, Default)]
struct Journal(Arc<Mutex<Vec<String>>>);

impl Journal {
    fn note(&self, event: &str) {
        self.0.lock().unwrap().push(event.to_owned());
    }

    fn read(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }

    fn on_drop(&self, event: &'static str) -> NoteOnDrop {
        NoteOnDrop(self.clone(), event)
    }
}

struct NoteOnDrop(Journal, &'static str);

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

/// A resource that notes its stop under this name.
struct Stoppable(Journal, &'static str);

impl Resource for Stoppable {
    type Handle = Self;

    async fn start(self) -> Result<Self, BoxError> {
        if self.1 == "broken" { Err("it is broken".into()) } else { Ok(self) }
    }

    async fn stop(Self(journal, name): &Self) -> Result<(), BoxError> {
        journal.note(name);
        Ok(())
    }
}

containers! {
    One: u32 = Value(1);
    Two(one: &One): u32 = Value(**one + 1);
}
