mod mysql;

use rightsize::containers;
use rightsize::modules::{Database, MySql};

containers! {
    #[shared]
    Server: MySql = MySql::builder().with_init_sql(work::wide::mysql_schema());

    Db(server: &Server): Database = server.fork();
}

seq_macro::seq!(N in 0..50 {
    #[rightsize::test]
    async fn test_~N(db: &Db) -> anyhow::Result<()> {
        mysql::test(&db.url(), N).await
    }
});
