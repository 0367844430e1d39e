use anyhow::Result;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStoreExt, RetryConfig};
use rightsize::modules::Minio;
use rightsize::{Error, Network};

use crate::{assert_reachable, choose_tls_provider, new_seed_key};

pub(crate) fn bucket(minio: &Minio, name: &str) -> object_store::Result<AmazonS3> {
    choose_tls_provider();
    AmazonS3Builder::new()
        .with_endpoint(minio.url())
        .with_allow_http(true)
        .with_access_key_id(minio.access_key())
        .with_secret_access_key(minio.secret_key())
        .with_bucket_name(name)
        .with_retry(RetryConfig { max_retries: 0, ..Default::default() })
        .build()
}

#[rightsize::test]
async fn it_has_the_buckets_that_were_asked_for() -> Result<()> {
    let network = Network::new();
    let builder = Minio::builder().with_bucket("photos").with_bucket("logs.eu-1");
    let minio =
        builder.with_credentials("ann", "s3cr3t/+key").with_network(&network).start().await?;
    let path = "2030/cat.jpg".into();
    for name in ["photos", "logs.eu-1"] {
        let bucket = bucket(&minio, name)?;
        bucket.put(&path, name.into()).await?;
        assert_eq!(bucket.get(&path).await?.bytes().await?, name);
    }
    let refusal = bucket(&minio, "other")?.put(&path, "".into()).await.unwrap_err();
    assert!(refusal.to_string().contains("NoSuchBucket"), "{refusal}");
    assert_reachable(&network, &minio.url(), &minio.internal_url()?).await
}

#[rightsize::test]
async fn a_keyed_seed_fills_a_bucket_once() -> Result<()> {
    let key = new_seed_key();
    for order in ["tea", "coffee"] {
        let seed = move |minio| async move {
            bucket(&minio, "orders")?.put(&"first".into(), order.into()).await?;
            Ok(())
        };
        let builder = Minio::builder().with_bucket("orders").seed(seed).with_seed_key(&key);
        let minio = builder.start().await?;
        assert_eq!(bucket(&minio, "orders")?.get(&"first".into()).await?.bytes().await?, "tea");
    }
    Ok(())
}

#[rightsize::test]
async fn a_name_that_s3_forbids_is_refused() {
    for name in
        ["", "ab", "Photos", "a_b", "../etc", "a..b", "a.-b", "-ab", "abc\n", &"a".repeat(64)]
    {
        let outcome = Minio::builder().with_bucket(name).start().await;
        assert!(matches!(outcome, Err(Error::InvalidInput { .. })), "{name}: {outcome:?}");
    }
}
