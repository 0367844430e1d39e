//! `query!` needs a database to compile, so the suite is empty unless `SQLX_SUITE` says that there is one.

fn main() {
    println!("cargo::rerun-if-env-changed=SQLX_SUITE");
    println!("cargo::rustc-check-cfg=cfg(has_database)");
    if std::env::var_os("SQLX_SUITE").is_some() {
        println!("cargo::rustc-cfg=has_database");
    }
}
