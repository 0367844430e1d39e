mod common;

#[rightsize::test]
async fn lists_orders(app: &common::App, db: &common::Db) -> anyhow::Result<()> {
    let port = app.mapped_port(8080)?;
    // db is the very Db that app was given
    Ok(())
}
