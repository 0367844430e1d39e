use crate::BoxError;

/// Something that a fixture can start: a container's builder, a network, a fork, or a type of yours.
///
/// Only [`start`](Self::start) is required. With just that, `#[shared]` means once per process. To
/// have one instance for the whole run, also write [`identity`](Self::identity),
/// [`save`](Self::save) and [`adopt`](Self::adopt).
///
/// ```
/// use rightsize::{BoxError, Resource};
///
/// struct Mailbox;
///
/// impl Resource for Mailbox {
///     type Handle = tokio::net::TcpListener;
///
///     async fn start(self) -> Result<Self::Handle, BoxError> {
///         Ok(tokio::net::TcpListener::bind("127.0.0.1:0").await?)
///     }
/// }
/// ```
///
/// A fixture runs these methods on threads and a Tokio runtime that last as long as the process, so
/// they may block, and what they spawn outlives the test.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that a fixture can start",
    label = "not a `Resource`",
    note = "give a builder without calling `start`, a `Network`, a fork, or a type that implements `Resource`"
)]
pub trait Resource: Send + 'static {
    /// What tests get.
    type Handle: Send + Sync + 'static;

    /// Starts it, and returns once it is ready for use.
    fn start(self) -> impl Future<Output = Result<Self::Handle, BoxError>> + Send;

    /// Ends it, before the handle is dropped and after the fixtures that depend on it have ended.
    ///
    /// It is not called for an instance that the whole run shares, since no test process outlives
    /// the run. The containers and networks that such an instance started are removed all the same.
    fn stop(_handle: &Self::Handle) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }

    /// Text that is equal in two processes exactly when they may share one instance. `None` keeps
    /// instances within their process.
    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(None)
    }

    /// Describes a started instance to the run's other processes. Its handle is then never dropped.
    fn save(_handle: &Self::Handle) -> impl Future<Output = Result<String, BoxError>> + Send {
        async { Err("a resource with an `identity` must implement `save`".into()) }
    }

    /// Makes a handle for the instance that another process started and [saved](Self::save).
    fn adopt(self, _saved: &str) -> impl Future<Output = Result<Self::Handle, BoxError>> + Send
    where
        Self: Sized,
    {
        async { Err("a resource with an `identity` must implement `adopt`".into()) }
    }
}
