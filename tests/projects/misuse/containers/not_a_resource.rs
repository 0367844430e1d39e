use rightsize::{containers};

containers! {
    Port: u16 = 8080_u16;
}
