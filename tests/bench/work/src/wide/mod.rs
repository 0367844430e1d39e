//! The main suite: a schema as wide as an application's, of which each test touches little.

mod schema;
mod test;

pub use schema::{ballast, ballast_megabytes, mysql_schema, postgres_schema};
pub use test::{Test, test_postgres};

const TABLES: u32 = 150;
/// The first tables hold rows, and the others are empty.
const SEEDED_TABLES: u32 = 20;
/// The `id` and the `quantity` of a seeded row are both its number, from 1.
const SEEDED_ROWS: u32 = 100;

const COLUMNS: &str = "(parent, name, quantity, created)";
/// A script that reads the clock could not start warm.
const CREATED: &str = "'2020-01-01 12:00:00'";
