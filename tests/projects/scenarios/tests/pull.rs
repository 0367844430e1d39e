use std::env;

use rightsize::{Container, containers};
use scenarios::shell;

containers! {
    Pulled: Container = Container::builder(env::var("IMAGE")?).with_command(["/bin/sleep", "3600"]);
}

seq_macro::seq!(N in 0..4 {
    #[rightsize::test]
    async fn needs_the_image_~N(pulled: &Pulled) {
        assert_eq!(shell(pulled, "cat /tmp/origin").await.unwrap(), "the registry");
    }
});
