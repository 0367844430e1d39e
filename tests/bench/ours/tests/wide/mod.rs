use rightsize::containers;
use rightsize::modules::{Database, Postgres};

containers! {
    #[shared]
    pub Pg: Postgres = Postgres::builder().with_init_sql(work::wide::postgres_schema());

    pub Db(pg: &Pg): Database = pg.fork();
}
