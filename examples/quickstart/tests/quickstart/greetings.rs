use rightsize::BoxError;

use crate::fixtures::Greeter;

#[rightsize::test]
#[cfg_attr(not(target_os = "linux"), ignore = "`Image::from_binary` needs a Linux program")]
fn counts_a_returning_visitor(greeter: &Greeter) -> Result<(), BoxError> {
    assert_eq!(greeter.get("/hello/Ada")?, "Hello, Ada! This is visit 1.");
    assert_eq!(greeter.get("/hello/Ada")?, "Hello, Ada! This is visit 2.");
    Ok(())
}

#[rightsize::test]
#[cfg_attr(not(target_os = "linux"), ignore = "`Image::from_binary` needs a Linux program")]
fn counts_visitors_apart(greeter: &Greeter) -> Result<(), BoxError> {
    assert_eq!(greeter.get("/hello/Ada")?, "Hello, Ada! This is visit 1.");
    assert_eq!(greeter.get("/hello/Grace")?, "Hello, Grace! This is visit 1.");
    Ok(())
}
