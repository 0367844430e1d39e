use rightsize::modules::{Database, Postgres, Redis};
use rightsize::{Container, Image, Network, Wait, containers};

containers! {
    #[shared]
    pub Net: Network = Network::new();

    /// One server for the whole run.
    #[shared]
    pub Pg(net: &Net): Postgres = Postgres::builder()
        .with_network(net)
        .with_init_sql("create table orders (id int)");

    /// A private copy of the database for each test.
    pub Db(pg: &Pg): Database = pg.fork();

    pub Cache(net: &Net): Redis = Redis::builder().with_network(net);

    /// The service that cargo has just built. No Dockerfile.
    pub App(net: &Net, db: &Db, cache: &Cache): Container =
        Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_shop")))
            .with_network(net)
            .with_env("DATABASE_URL", db.internal_url()?)
            .with_env("REDIS_URL", cache.internal_url()?)
            .with_exposed_port(8080)
            .waiting_for(Wait::for_http("/health"));
}
