//! The threads that outlive every test.
//!
//! The engine runtime owns each connection and background task, and public futures only await it.
//! So a handle works from any runtime or none. Users' code runs on a second runtime, where it may
//! block without stalling the first.

use std::any::Any;
use std::cell::Cell;
use std::future::pending;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use rightsize_backends::host::Lock;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinHandle};

use crate::scope::Scope;
use crate::{BoxError, Error};

thread_local!(static ON_ENGINE: Cell<bool> = const { Cell::new(false) });

static ENGINE: LazyLock<Handle> = LazyLock::new(|| {
    let mut builder = Builder::new_current_thread();
    // Threads that wait for a lock must never keep its holder from getting one.
    builder.enable_all().thread_name("rightsize-io").max_blocking_threads(1 << 16);
    let runtime = builder.build().expect("a runtime can be built");
    let handle = runtime.handle().clone();
    let drive = move || {
        ON_ENGINE.set(true);
        runtime.block_on(pending::<()>());
    };
    thread::Builder::new().name("rightsize".to_owned()).spawn(drive).expect("a thread can start");
    handle
});

static USERS: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("rightsize-user").enable_all();
    // Fixtures wait for one another on these threads, so a cap could deadlock them. And what users
    // tie to a thread, such as a child's death signal, must last.
    builder.max_blocking_threads(1 << 16).thread_keep_alive(Duration::from_secs(u32::MAX.into()));
    builder.build().expect("a runtime can be built")
});

/// Runs a future to its end, for tests that are not `async`.
///
/// The future may use Tokio, and tasks that it spawns go on running.
///
/// ```no_run
/// let container = rightsize::block_on(rightsize::Container::builder("redis:7-alpine").start())?;
/// # Ok::<(), rightsize::Error>(())
/// ```
///
/// # Panics
///
/// In async code, where `.await` does the job.
#[doc(alias = "SyncRunner")]
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    USERS.block_on(future)
}

pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    // Boxed, so that the runtime's task code is compiled once per result type.
    ENGINE.spawn(work.boxed())
}

/// Runs work on the engine to its end, even if the caller stops waiting.
pub(crate) fn finish<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send {
    join(spawn(work))
}

/// Runs work on the engine for as long as the caller waits.
pub(crate) fn run<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send {
    let task = spawn(work);
    let guard = AbortOnDrop(task.abort_handle());
    join(task).inspect(move |_| drop(guard))
}

/// Runs blocking work where it stalls no runtime.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    join(ENGINE.spawn_blocking(work))
}

/// Waits for a lock between processes.
pub(crate) async fn lock_file(path: PathBuf) -> crate::Result<Lock> {
    blocking(move || Lock::acquire(&path).map_err(Error::io("lock", &path))).await
}

/// Runs work on the engine and blocks until it is done, for `Drop`. The engine cannot wait for
/// itself, so there the work is only queued.
pub(crate) fn block<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (sender, result) = mpsc::sync_channel(1);
    spawn(work.map(move |value| drop(sender.send(value))));
    if ON_ENGINE.get() { None } else { result.recv().ok() }
}

/// Runs users' code in the caller's [`Scope`], for as long as the caller waits.
///
/// A panic becomes an error, because what a long-lived thread prints is lost to the test.
pub(crate) fn user<T: Send + 'static, F: Future<Output = Result<T, BoxError>> + 'static>(
    code: impl FnOnce() -> F + Send + 'static,
) -> impl Future<Output = Result<T, BoxError>> + Send {
    let (mut sender, result) = oneshot::channel();
    let scope = Scope::current();
    let work: Box<dyn FnOnce() + Send> = Box::new(move || {
        let _entered = scope.map(Scope::enter);
        let code = AssertUnwindSafe(async { code().await }.boxed_local()).catch_unwind();
        let outcome = Handle::current().block_on(async {
            tokio::select! {
                outcome = code => Some(outcome),
                () = sender.closed() => None,
            }
        });
        if let Some(outcome) = outcome {
            let _ = sender.send(outcome.unwrap_or_else(|panic| Err(panicked(&*panic))));
        }
    });
    USERS.spawn_blocking(work);
    result.map(|result| result.expect("the thread answers whoever still waits"))
}

pub(crate) fn panicked(payload: &(dyn Any + Send)) -> BoxError {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", message.unwrap_or("with no message")).into()
}

async fn join<T>(task: JoinHandle<T>) -> T {
    task.await.unwrap_or_else(|error| resume_unwind(error.into_panic()))
}

#[derive(Debug)]
pub(crate) struct AbortOnDrop(pub(crate) AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Locks regardless of poison: one test's panic must not stop the cleanup after the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
