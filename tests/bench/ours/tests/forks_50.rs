mod common;

seq_macro::seq!(N in 0..50 {
    #[rightsize::test]
    async fn order_~N(db: &common::Db) -> anyhow::Result<()> {
        work::place_and_read_order(work::connect(&db.url()).await?, N).await
    }
});
