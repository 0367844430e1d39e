//! A workload that needs no image.

fn main() {
    println!("idle");
    loop {
        std::thread::park();
    }
}
