//! Fixtures whose expression is an `async` block.

use std::future::pending;
use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::panic::catch_unwind;
use std::rc::Rc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use rightsize::containers;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::time::{self, Instant};

use super::{Journal, NoteOnDrop, One, Stoppable, Value};

const NAP: Duration = Duration::from_millis(30);

containers! {
    Place: (ThreadId, Option<String>) = async {
        let not_send = Rc::new(thread::current().id());
        tokio::task::yield_now().await;
        (*not_send, Handle::current().name().map(String::from))
    };

    Greeter: SocketAddr = async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                client.write_all(b"hello").await.unwrap();
            }
        });
        address
    };

    /// A resource, which needs the value's task to run while it starts.
    Greeting(greeter: &Greeter): String = Value(greeting(**greeter));
    Shouted(greeting: &Greeting): String = async move { greeting.to_uppercase() };

    Early(one: &One): u32 = async {
        let double = |number: u32| {
            if number == 0 {
                return 0;
            }
            number * 2
        };
        match **one {
            0 => return Err("there is none".into()),
            1 => return double(21),
            _ => {}
        }
        0
    };

    Napped: Duration = async {
        let began = std::time::Instant::now();
        time::sleep(NAP).await;
        began.elapsed()
    };
}

fn greeting(address: SocketAddr) -> String {
    let mut text = String::new();
    TcpStream::connect(address).unwrap().read_to_string(&mut text).unwrap();
    text
}

#[rightsize::test(name = "own")]
async fn a_value_is_made_on_the_tests_thread_and_runtime(place: &Place) {
    assert_eq!(**place, (thread::current().id(), Some("own".to_owned())));
}

#[rightsize::test(flavor = "local")]
async fn values_and_resources_depend_on_each_other(shouted: &Shouted) {
    assert_eq!(**shouted, "HELLO");
}

#[rightsize::test]
fn tasks_run_while_a_test_that_is_not_async_blocks(greeter: &Greeter, place: &Place) {
    assert_eq!(greeting(**greeter), "hello");
    assert_eq!(place.0, thread::current().id());
    assert_eq!(rightsize::block_on(async { 1 }), 1);
}

#[rightsize::test]
fn a_block_may_return_early(early: &Early) {
    assert_eq!(**early, 42);
}

#[rightsize::test(start_paused = true)]
async fn the_clock_is_paused_once_the_values_are_made(napped: &Napped) {
    assert!(**napped >= NAP);
    let (began, day) = (Instant::now(), Duration::from_secs(24 * 3600));
    time::sleep(day).await;
    assert_eq!(began.elapsed(), day);
}

/// These tests call others, to see what happens after their end.
mod endings {
    use super::*;

    thread_local!(static JOURNAL: Journal = Journal::default());

    struct Expectation;

    impl Drop for Expectation {
        fn drop(&mut self) {
            tokio::spawn(async {});
            assert!(JOURNAL.with(Journal::read).is_empty(), "an unexpected call");
        }
    }

    containers! {
        Log: Journal = async { JOURNAL.with(Journal::clone) };
        Store(log: &Log): Stoppable = Stoppable(Journal::clone(log), "store");
        Pool(log: &Log, _: &Store): NoteOnDrop = async { log.on_drop("pool") };
        Proxy(log: &Log, _: &Pool): Stoppable = Stoppable(Journal::clone(log), "proxy");
        App(log: &Log, _: &Proxy): NoteOnDrop = async {
            let task = log.on_drop("task");
            tokio::spawn(async move {
                let _task = task;
                pending::<()>().await;
            });
            log.on_drop("app")
        };
        Mock: Expectation = async { Expectation };
    }

    #[rightsize::test]
    async fn with_an_app(_: &App) {}

    #[rightsize::test]
    fn with_an_app_and_no_async(_: &App) {}

    #[rightsize::test(flavor = "multi_thread")]
    #[should_panic = "as planned"]
    async fn with_an_app_and_a_panic(_: &App) {
        panic!("as planned");
    }

    #[test]
    fn tasks_end_first_and_then_each_fixture_before_its_dependencies() {
        for test in [with_an_app, with_an_app_and_no_async, with_an_app_and_a_panic] {
            let journal = thread::spawn(move || {
                let _ = catch_unwind(test);
                JOURNAL.with(Journal::read)
            });
            assert_eq!(journal.join().unwrap(), "task app proxy pool store");
        }
    }

    #[rightsize::test]
    #[should_panic = "an unexpected call"]
    fn a_panic_in_a_values_destructor_is_the_tests(_: &Mock, log: &Log) {
        log.note("call");
    }
}
