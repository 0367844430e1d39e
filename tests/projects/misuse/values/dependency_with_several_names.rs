rightsize::containers! {
    One: u16 = async { 1 };
    Two: u16 = async { 2 };
    Sum(#[fixture(One, Two)] number: u16): u16 = async { number };
}
