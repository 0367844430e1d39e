use rightsize::BoxError;

use crate::fixtures::{Counter, Greeter};

#[rightsize::test]
#[cfg_attr(not(target_os = "linux"), ignore = "`Image::from_binary` needs a Linux program")]
async fn visits_outlast_the_greeter(greeter: &Greeter) -> Result<(), BoxError> {
    greeter.get("/hello/Ada")?;
    greeter.restart().await?;
    assert_eq!(greeter.get("/hello/Ada")?, "Hello, Ada! This is visit 2.");
    Ok(())
}

/// `counter` is the very one that `greeter` was given.
#[rightsize::test]
#[cfg_attr(not(target_os = "linux"), ignore = "`Image::from_binary` needs a Linux program")]
async fn visits_end_with_the_counter(greeter: &Greeter, counter: &Counter) -> Result<(), BoxError> {
    greeter.get("/hello/Ada")?;
    counter.restart().await?;
    assert_eq!(greeter.get("/hello/Ada")?, "Hello, Ada! This is visit 1.");
    Ok(())
}
