//! A stack for the whole run, and one for each test.

use rightsize::{BoxError, Compose, Container, containers};
use scenarios::{cue, note, script, shell};

containers! {
    #[shared]
    Stack: Compose = Compose::builder("tests/compose.yaml");
    Visitor(stack: &Stack): Container = script("").with_network(stack.network());
    Own: Compose = Compose::builder("tests/compose.yaml");
}

fn note_parts(stack: &Compose) {
    stack.services().for_each(|(_, container)| note("containers", container.name()));
    note("networks", stack.network().name());
}

seq_macro::seq!(N in 0..3 {
    #[rightsize::test]
    async fn visits_~N(stack: &Stack, visitor: &Visitor) -> Result<(), BoxError> {
        note_parts(stack);
        note("pages", shell(visitor, "wget -qO- web").await?);
        assert_eq!(stack.service("publish")?.logs().await?, "published\n");
        assert!(stack.service("web")?.restart().await.is_err());
        Ok(())
    }
});

#[rightsize::test]
fn awaits_its_end(stack: &Own) {
    note_parts(stack);
    note("ready", std::process::id());
    assert_eq!(cue(), "pass");
}
