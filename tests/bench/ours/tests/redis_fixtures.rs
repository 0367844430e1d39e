use rightsize::containers;
use rightsize::modules::Redis;

containers! {
    Cache: Redis = Redis::builder();
}

seq_macro::seq!(N in 0..50 {
    #[rightsize::test]
    async fn test_~N(cache: &Cache) -> anyhow::Result<()> {
        work::ping(cache.mapped_port(6379)?).await
    }
});
