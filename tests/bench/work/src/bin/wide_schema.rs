//! Prints the wide schema, for the templates of the peers' server.

fn main() {
    print!("{}", work::wide::postgres_schema());
}
