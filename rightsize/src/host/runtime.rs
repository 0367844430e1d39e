//! The two runtimes that outlive every test.
//!
//! The I/O runtime owns each connection and background task, and public futures only await it. So
//! a handle works from any runtime or none. Users' code runs on the users' runtime, where it may
//! block without stalling the first.

use std::future::{pending, poll_fn};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{LazyLock, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use rightsize_backends::host::{Erased, join};
use tokio::runtime::{Builder, EnterGuard, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinHandle};

use super::HOST;
use crate::BoxError;
use crate::error::panic_error;

/// Threads wait for locks and for one another, so a low cap could deadlock them.
const BLOCKING_THREADS: usize = 1 << 16;

pub(super) struct Runtimes {
    io: LazyLock<IoRuntime>,
    users: LazyLock<Runtime>,
}

struct IoRuntime {
    handle: Handle,
    thread: ThreadId,
}

impl Runtimes {
    pub(super) const fn new() -> Self {
        Self { io: LazyLock::new(IoRuntime::start), users: LazyLock::new(start_users_runtime) }
    }
}

impl IoRuntime {
    fn start() -> Self {
        let mut builder = Builder::new_current_thread();
        builder.enable_all().thread_name("rightsize-io").max_blocking_threads(BLOCKING_THREADS);
        let runtime = builder.build().expect("a runtime can be built");
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new().name("rightsize".to_owned());
        let thread = thread.spawn(move || runtime.block_on(pending::<()>()));
        Self { handle, thread: thread.expect("a thread can start").thread().id() }
    }

    fn is_current_thread(&self) -> bool {
        // A thread that is exiting may no longer ask for its id, and is in no runtime.
        Handle::try_current().is_ok() && thread::current().id() == self.thread
    }
}

fn start_users_runtime() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("rightsize-user").enable_all();
    builder.max_blocking_threads(BLOCKING_THREADS);
    // What users tie to a thread, such as a child's death signal, must last.
    builder.thread_keep_alive(Duration::from_secs(u32::MAX.into()));
    builder.build().expect("a runtime can be built")
}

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
    HOST.runtimes.users.block_on(future)
}

/// Until the guard is dropped, what this thread spawns runs on the users' runtime.
pub(crate) fn enter_users_runtime() -> EnterGuard<'static> {
    HOST.runtimes.users.enter()
}

/// Polls work on the caller's thread, and has the I/O runtime own its connections, timers and tasks.
pub(crate) fn with_io_runtime<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    poll_within(|| HOST.runtimes.io.handle.enter(), work)
}

/// Holds a guard from `enter` whenever `work` is polled, and lets other work share the thread.
pub(crate) async fn poll_within<Guard, T>(
    enter: impl Fn() -> Guard,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        let _entered = enter();
        work.as_mut().poll(context)
    })
    .await
}

/// Starts a background task on the I/O runtime.
pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<Erased> {
    HOST.runtimes.io.handle.spawn(work.map(|value| Box::new(value) as Erased).boxed())
}

/// Runs work on the I/O runtime to its end, even if the caller stops waiting.
pub(crate) fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send {
    join(spawn(work))
}

/// Runs work on the I/O runtime for as long as the caller waits.
pub(crate) fn run_cancellable<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send {
    let task = spawn(work);
    let guard = AbortOnDrop(task.abort_handle());
    join(task).inspect(move |_| drop(guard))
}

/// Waits by the I/O runtime's clock, since the caller may have none, or a paused one.
pub(crate) async fn sleep(time: Duration) {
    run_cancellable(async move { tokio::time::sleep(time).await }).await;
}

/// Runs blocking work where it stalls no runtime.
pub(crate) fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send {
    let work: Box<dyn FnOnce() -> Erased + Send> = Box::new(|| Box::new(work()));
    join(HOST.runtimes.io.handle.spawn_blocking(work))
}

/// Runs work on the I/O runtime and blocks until it is done, for `Drop`. That runtime cannot wait
/// for itself, so there the work is only queued, and the result is `None`.
pub(crate) fn block_until_done<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (sender, result) = mpsc::sync_channel::<Erased>(1);
    spawn(work.map(move |value| drop(sender.send(Box::new(value)))));
    if HOST.runtimes.io.is_current_thread() {
        return None;
    }
    Some(*result.recv().ok()?.downcast().ok()?)
}

/// Runs code on a thread of its own in the users' runtime, for as long as the caller waits.
///
/// A panic becomes an error, because what a long-lived thread prints is lost to the test.
pub(crate) fn run_on_user_thread<T: Send + 'static>(
    code: impl FnOnce() -> LocalBoxFuture<'static, Result<T, BoxError>> + Send + 'static,
) -> impl Future<Output = Result<T, BoxError>> + Send {
    let (mut sender, result) = oneshot::channel();
    let work: Box<dyn FnOnce() + Send> = Box::new(move || {
        let code = AssertUnwindSafe(async { code().await }).catch_unwind();
        let outcome = Handle::current().block_on(async {
            tokio::select! {
                outcome = code => Some(outcome),
                () = sender.closed() => None,
            }
        });
        if let Some(outcome) = outcome {
            let _ = sender.send(outcome.unwrap_or_else(|panic| Err(panic_error(&*panic))));
        }
    });
    HOST.runtimes.users.spawn_blocking(work);
    result.map(|result| result.expect("the thread answers whoever still waits"))
}

#[derive(Debug)]
pub(crate) struct AbortOnDrop(pub(crate) AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
