//! Arrays and `Vec`s of resources.

use std::future::pending;
use std::sync::{Arc, Barrier};

use rightsize::{BoxError, Resource, containers};

use super::{Journal, Stoppable, Value};

/// Blocks until all its siblings are starting too.
struct Meeting(Arc<Barrier>, usize);

impl Resource for Meeting {
    type Handle = usize;

    async fn start(self) -> Result<usize, BoxError> {
        self.0.wait();
        Ok(self.1)
    }
}

/// `None` never gets ready.
struct Member(Option<Stoppable>);

impl Resource for Member {
    type Handle = Stoppable;

    async fn start(self) -> Result<Stoppable, BoxError> {
        match self.0 {
            Some(member) => member.start().await,
            None => pending().await,
        }
    }

    async fn stop(member: &Stoppable) -> Result<(), BoxError> {
        Stoppable::stop(member).await
    }
}

containers! {
    Nodes: [usize; 3] = {
        let barrier = Arc::new(Barrier::new(3));
        std::array::from_fn(|index| Meeting(Arc::clone(&barrier), index))
    };
    Nested: Vec<[u32; 2]> = vec![[Value(1), Value(2)], [Value(3), Value(4)]];
    Empty: Vec<u32> = Vec::<Value<u32>>::new();

    Log: Journal = Value(Journal::default());
    Pair(log: &Log): [Stoppable; 2] = ["one", "other"].map(|it| Stoppable(Journal::clone(log), it));
}

#[rightsize::test]
fn members_start_at_once_and_keep_their_order(nodes: &Nodes, nested: &Nested, empty: &Empty) {
    assert_eq!(**nodes, [0, 1, 2]);
    assert_eq!(**nested, [[1, 2], [3, 4]]);
    assert!(empty.is_empty());
}

#[tokio::test]
async fn each_member_is_stopped() {
    let (log, _) = rightsize::start::<(Log, Pair)>().await.unwrap();
    assert_eq!(log.read(), "one other");
}

#[tokio::test]
async fn a_failure_cancels_or_stops_the_other_members() {
    let journal = Journal::default();
    let members = [Some("sound"), None, Some("broken")];
    let members = members.map(|name| Member(name.map(|name| Stoppable(journal.clone(), name))));
    assert_eq!(members.start().await.err().unwrap().to_string(), "member 2: it is broken");
    assert_eq!(journal.read(), "sound");
}
