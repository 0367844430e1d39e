//! What the server holds in memory, and a halt might lose.

use std::io;

use super::client::{Client, SYSTEM_DATABASES};
use crate::BoxError;

/// The engines that are known to keep their rows on disk, or to keep none.
const DURABLE_ENGINES: &str =
    "('InnoDB', 'MyISAM', 'MRG_MyISAM', 'Aria', 'CSV', 'ARCHIVE', 'BLACKHOLE')";

/// The arguments of `concat` that give a table's name.
const QUOTED_NAME: &str =
    "'`', replace(table_schema, '`', '``'), '`.`', replace(table_name, '`', '``'), '`'";

/// Puts the planner's statistics on disk. The server would keep them in memory for some seconds.
pub(super) async fn save_statistics(client: &Client) -> io::Result<()> {
    let statements = format!(
        "select concat('analyze table ', {QUOTED_NAME}, ';') from information_schema.tables
         where table_schema not in {SYSTEM_DATABASES} and engine = 'InnoDB' and table_type <> 'SEQUENCE'"
    );
    client.run(client.run(statements).await?).await.map(drop)
}

/// Its settings and its tables' counters. Fails on what a description could not show.
pub(super) async fn describe(client: &Client) -> Result<String, BoxError> {
    let tables = format!("information_schema.tables where table_schema not in {SYSTEM_DATABASES}");
    let volatile = format!("select table_name from {tables} and engine not in {DURABLE_ENGINES}");
    if let Some(table) = client.run_as_root(volatile).await?.lines().next() {
        return Err(format!("table `{table}` is not known to be on disk").into());
    }
    // MariaDB hands out a sequence's values from a batch, whose rest a halt skips. And MySQL gives a
    // table's true counter only once the table has been opened.
    let queries = format!(
        "select concat('select 1 from ', {QUOTED_NAME}, if(table_type = 'SEQUENCE',
             ' where cache_size > 1 and next_not_cached_value <> start_value;', ' limit 0;'))
         from {tables} and table_type <> 'VIEW'"
    );
    if !client.run_as_root(client.run_as_root(queries).await?).await?.is_empty() {
        return Err("a sequence has values in memory".into());
    }
    // MariaDB makes its `server_uid` of the MAC address, which any start may change.
    let description = format!(
        "/*!80003 set information_schema_stats_expiry = 0 */;
         select table_schema, table_name, auto_increment from {tables} order by 1, 2;
         show global variables where variable_name not like '%server_uid'"
    );
    Ok(client.run_as_root(description).await?)
}
