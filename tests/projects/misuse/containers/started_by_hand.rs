use rightsize::{Container, containers};

containers! {
    App: Container = Container::builder("busybox:1.36").start();
}
