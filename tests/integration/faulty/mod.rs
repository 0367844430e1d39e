//! Proof that the contract suite can fail: a driver written as a third party would write it is
//! given one fault at a time, and the suite must catch each.

mod caught;
mod driver;

rightsize_backends::register_driver!("faulty", driver::connect);

mod suite {
    rightsize::contract::suite!(#[ignore = "`caught` runs these on the faulty driver"]);
}
