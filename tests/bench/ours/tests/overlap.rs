//! Four servers that each take half a second to come up, side by side and one after another.

use rightsize::{Container, ContainerBuilder, Wait, containers};

fn slow() -> ContainerBuilder {
    Container::builder("busybox:1.36")
        .with_command(["sh", "-c", "sleep 0.5; echo ready; exec sleep 600"])
        .waiting_for(Wait::for_log_message("ready"))
}

containers! {
    A: Container = slow();
    B: Container = slow();
    C: Container = slow();
    D: Container = slow();

    AfterA(_: &A): Container = slow();
    AfterTwo(_: &AfterA): Container = slow();
    AfterThree(_: &AfterTwo): Container = slow();
}

#[rightsize::test]
fn independent(_: &A, _: &B, _: &C, _: &D) {}

#[rightsize::test]
fn chained(_: &AfterThree) {}
