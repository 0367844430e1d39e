mod wide;

seq_macro::seq!(N in 0..200 {
    #[rightsize::test]
    async fn test_~N(db: &wide::Db) -> anyhow::Result<()> {
        work::wide::test_postgres(&db.url(), N).await
    }
});
