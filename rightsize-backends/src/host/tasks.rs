//! Tasks that share one type. Tokio's code for a task is large, and every user would compile it
//! once for each type of work and of result.

use std::any::Any;
use std::panic::resume_unwind;

use tokio::task::{JoinHandle, spawn_blocking};

/// A task's result, whose type [`join`] restores.
pub type Erased = Box<dyn Any + Send>;

/// Runs blocking work off the runtime's thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let work: Box<dyn FnOnce() -> Erased + Send> = Box::new(|| Box::new(work()));
    join(spawn_blocking(work)).await
}

/// Gives the `T` that a task has returned, or goes on with its panic.
pub async fn join<T: 'static>(task: JoinHandle<Erased>) -> T {
    let result = task.await.unwrap_or_else(|error| resume_unwind(error.into_panic()));
    *result.downcast().expect("the task returns a `T`")
}
