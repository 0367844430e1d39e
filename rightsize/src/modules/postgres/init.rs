//! Running the init scripts.

use super::client::Login;
use super::{batch, psql};
use crate::modules::scripts::{Scripts, outcome};
use crate::{BoxError, Container};

/// But for those of extensions.
const TABLES: &str = "
    select relname from pg_class where relkind in ('r', 'p') and relpersistence <> 't'
    and oid >= 16384 and oid not in (select objid from pg_depend where deptype = 'e')";

pub(super) async fn run_all(server: &Container, scripts: &Scripts) -> Result<(), BoxError> {
    let (scripts, database) = (scripts.read()?, Login::of(server).database);
    outcome::check_files(&scripts, server).await?;
    let tables = async || Ok(psql::query(server, &database, TABLES).await?);
    let run_each = async {
        for batch in batch::batches(&scripts) {
            batch::run(server, &database, batch, |sql| sql.into()).await?.check(&database)?;
        }
        Ok(())
    };
    outcome::check_tables(&scripts, &database, tables, run_each).await
}
