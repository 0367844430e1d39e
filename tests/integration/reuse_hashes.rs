//! A reused container is found by its hash, so a builder must give in every release the hash that
//! it gave in the first. The contract's own vectors cover only the settings that all libraries
//! have.

use rightsize::modules::{
    MariaDb, Memcached, Minio, MongoDb, MySql, Nats, Postgres, RabbitMq, Redis, Valkey,
};
use rightsize::{Container, ContainerBuilder, Files, Image, Module};

#[track_caller]
fn assert_hash(builder: ContainerBuilder<impl Module>, expected: &str) {
    assert_eq!(builder.reuse_hash().unwrap(), expected);
}

#[test]
fn a_dockerfile_keeps_its_hash() {
    let text = "FROM busybox:1.36\r\nRUN echo \"it's \\ é e\u{301} \u{7f}\t\u{0}\"\n";
    let built = Image::from_dockerfile_text(text)
        .with_build_arg("B", "'2'")
        .with_build_arg("A", "\"1\"")
        .with_target("Runtime")
        .with_context_files(Files::from_bytes("one"), "a b")
        .with_context_files(Files::from_bytes("two").with_mode(0o750).writable(), "c/d");
    assert_hash(
        Container::builder(Image::from_dockerfile_text("FROM busybox:1.36")),
        "3ce184e0271f3f8ca71fd4119895b1fd1c17a2a3eb81785945b7e6332cc23409",
    );
    assert_hash(
        Container::builder(built),
        "546619d79134baf393b9c1dc874ef821ae4ea86af6646eefcc62856cdc1e5fe7",
    );
}

#[test]
fn every_setting_keeps_its_hash() {
    let everything = Container::builder("redis:7-alpine")
        .with_platform("linux/arm64")
        .with_env("A", "1")
        .with_entrypoint(["sh"])
        .with_command(["-c", "true"])
        .with_user("1:1")
        .with_workdir("/w")
        .with_exposed_port(80)
        .with_fixed_port(8443, 443)
        .with_exposed_udp_port(53)
        .with_access_to_host(9)
        .with_network_disabled()
        .with_copy(Files::from_bytes("x").with_mode(0o600).writable(), "/x")
        .with_mount("/", "/host")
        .with_tmpfs_mb("/t", 5)
        .with_memory_limit_mb(64)
        .with_disk_limit_mb(32)
        .with_tmpfs_root_mb(16)
        .with_label("a", "b")
        .with_privileged()
        .with_seed_key("v1");
    assert_hash(everything, "e4c2e3ce7be4b92d79b6eae54c6b34ac4248ec4e2cd0b6f21e8c5f0435095894");
}

#[test]
fn each_module_keeps_its_hash() {
    assert_hash(
        Postgres::builder().with_init_sql("create table t ()"),
        "2fceb35bd9b1e4df3c57d6514fb21ae9639ca53f1fbfa37c0a162bc3e9a0baa7",
    );
    assert_hash(
        Postgres::builder()
            .with_env("POSTGRES_HOST_AUTH_METHOD", "md5")
            .with_command(["-c", "a=b"]),
        "ab3700008a2bde1e157ea984a0c79a77a8bc40ab434f90ad9a3e98dd27ea6f78",
    );
    assert_hash(
        Redis::builder(),
        "2a264fe39104837c2ca1167659a65ca2f746b5a4b764a719dc14525da51f3863",
    );
    assert_hash(
        Valkey::builder(),
        "621478f8b97008462c42107b8ada1cf836147579ffa661164f232f61f8ecbbe9",
    );
    assert_hash(
        MySql::builder().with_username("root").with_init_sql("select 1"),
        "75119e15176c5b7b3480c4d45d2a93cd96579228ae693aa82766a064f4134b75",
    );
    assert_hash(
        MariaDb::builder().with_env("MARIADB_PASSWORD", "p").with_command(["--no-defaults", "--x"]),
        "4ea9843c5940a7993872a2ade8fee028f7461733852fb8ea75e8b555cf702908",
    );
    assert_hash(
        Memcached::builder(),
        "655b092f54502768206c548d4738914cc01671783c9eccc650801c8706112544",
    );
    assert_hash(
        Minio::builder()
            .with_image("quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z")
            .with_bucket("abc"),
        "4b13d14f14d3f5fcf4c6a32671e94345e21f2f24ff3423f0aa1819813a0d68c3",
    );
    assert_hash(
        MongoDb::builder(),
        "46a17b4fd1089baa955356bf552e40d56ae5f2fb35d857204e9a7cb580c646f6",
    );
    assert_hash(
        Nats::builder(),
        "c8aef6108229e67dc76db7f266de2f7261791fa19e4e506d1f9457537e05ed22",
    );
    assert_hash(
        RabbitMq::builder(),
        "b4333e41d591acb4d3fb9ddee026e8aadc3cf712b40f9cd5a7cefeaad03fd210",
    );
}
