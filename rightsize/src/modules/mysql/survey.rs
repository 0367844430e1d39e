//! The queries that show which parts of a used fork differ from a new one.
//!
//! Each table is a part, which is loaded again from its section of the dump if its answers have changed.
//! Part 0 is all the rest. If that has changed, the fork is dropped.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use super::client::Client;
use super::template::TEMPLATE;
use crate::Exec;

/// A line for each part: its number, where the dump has it, its survey, and what follows its load.
const PARTS: &str = "/var/lib/mysql/rightsize-parts";
const ACCOUNT: &str = "/var/lib/mysql/rightsize-account.sql";

/// A table with more bytes than this in the dump is not read.
const SMALL_TABLE: u64 = 1 << 20;

/// Prints the offset and the text of each heading in a dump, and first where our own line ends.
const FIND_HEADINGS: &str = r#"
    NR == 2 || /^-- ((Table|Sequence|Temporary [a-z]+|Final view) structure for|Dumping (events|routines) for)/ {
        printf "%.0f %s\n", offset, NR == 2 ? "" : $0
    }
    { offset += length($0) + 1 }
    END { printf "%.0f \n", offset }"#;

const TABLES: &str = "
    select table_name,
        case when table_type = 'VIEW' then 'view' when table_type = 'BASE TABLE' and engine = 'InnoDB' then 'innodb' end,
        create_options like '%partitioned%',
        table_name in (select table_name from information_schema.statistics
            where table_schema = database() and index_type = 'FULLTEXT')
    from information_schema.tables where table_schema = database()";

/// `uuid()` makes an answer that is never the same: an event would run while its fork waits for a test.
const ALL_BUT_TABLES: &str = "
    set time_zone = '+00:00', sql_mode = '' /*!80003 , information_schema_stats_expiry = 0 */;
    select * from information_schema.schemata where schema_name = database();
    /*!80022 select * from information_schema.schemata_extensions where schema_name = database() */;
    select table_name from information_schema.tables where table_schema = database() order by binary table_name;
    select * from information_schema.routines where routine_schema = database() order by routine_name, routine_type;
    select * from information_schema.parameters where specific_schema = database()
        order by specific_name, routine_type, ordinal_position;
    select trigger_name, event_object_table, event_manipulation, action_timing, action_order, action_statement,
        sql_mode, definer, character_set_client, collation_connection, database_collation
        from information_schema.triggers where trigger_schema = database() order by trigger_name;
    select uuid() from information_schema.events where event_schema = database();
    select * from mysql.db where database() like db order by 1, 2, 3;
    select * from mysql.tables_priv where db = database();
    select * from mysql.procs_priv where db = database();
    /*!80003 select * from information_schema.column_statistics where schema_name = database() */;
    /*M! select * from mysql.table_stats where db_name = database() */;
    xa recover;";

/// What shows that a table is unchanged.
#[derive(Clone, Copy)]
enum Proof {
    /// Its rows, in the order in which it gives them.
    Rows,
    /// InnoDB's own note of its last commit, which no session can set. That sees what has been deleted
    /// from a full-text index too.
    TimeOfLastWrite,
    /// Nothing does: a deleted row may leave a gap or a history, and a sequence has values in memory.
    None,
}

/// Writes what `forks.sh` needs. Where a dump cannot be taken apart it writes nothing, and no fork is recycled.
pub(super) async fn prepare(client: &Client) -> io::Result<()> {
    let find_headings = Exec::new(["awk", FIND_HEADINGS, TEMPLATE]).with_env("LC_ALL", "C");
    let (Ok(headings), Ok(account)) = (client.exec(find_headings).await, account(client).await)
    else {
        return Ok(());
    };
    let Some(parts) = parts(&headings, &client.run(TABLES).await?) else { return Ok(()) };
    for (path, content) in [(ACCOUNT, account), (PARTS, parts)] {
        client.exec(Exec::new(["sh", "-c", r#"cat >"$0""#, path]).with_stdin(content)).await?;
    }
    Ok(())
}

/// SQL that makes `@ACCOUNT` with the login's password and options, or fails if the login lacks any right.
async fn account(client: &Client) -> io::Result<String> {
    let show =
        "set sql_mode = '' /*!80017 , print_identified_with_as_hex = on */; show create user";
    let statement = client.run(format!("{show} '{}'@'%'", client.login().0)).await?;
    let options = ["`@`%`", "'@'%'"].iter().find_map(|host| statement.split_once(host));
    let (_, options) = options.ok_or(io::ErrorKind::InvalidData)?;
    Ok(format!(
        "create user @ACCOUNT{};\ngrant all on *.* to @ACCOUNT with grant option;\n",
        options.trim_end()
    ))
}

fn parts(headings: &str, listing: &str) -> Option<String> {
    let mut sections = sections(headings)?;
    let (mut parts, mut tables, mut views) = (String::new(), Vec::new(), String::new());
    for row in listing.lines() {
        let [name, kind, is_partitioned, has_full_text] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        if !name.chars().all(|it| it.is_alphanumeric() || "_-$ ".contains(it)) {
            return None;
        }
        if kind == "view" {
            views += &format!("show create view `{name}`;");
            continue;
        }
        let section = sections.remove(name)?;
        let is_large = section.end - section.start > SMALL_TABLE;
        // InnoDB spells other names in a way of its own.
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let proof = match (kind, is_partitioned) {
            ("innodb", "0") if is_plain && (is_large || has_full_text == "1") => {
                Proof::TimeOfLastWrite
            }
            ("innodb", _) if has_full_text == "0" => Proof::Rows,
            _ => Proof::None,
        };
        // The server would count a table's rows for the planner only some seconds later.
        let analyze =
            if kind == "innodb" { format!("analyze table `{name}`;") } else { String::new() };
        tables.push(name);
        parts += &line(tables.len(), &section, &survey(name, proof), &analyze);
    }
    let rest = format!("{ALL_BUT_TABLES} {views} {}", statistics(&tables));
    Some(line(0, &sections.remove("")?, &rest, "") + &parts)
}

/// What the planner knows of each table, which a rollback does not undo. Two queries for all are far quicker
/// than two for each. Beyond 20 pages the server takes a random sample, so only sizes can be compared.
fn statistics(tables: &[&str]) -> String {
    let part = format!("field(cast(table_name as binary), '{}')", tables.join("', '"));
    format!(
        "select 'rightsize part', concat({part}, '.size'), data_length, index_length,
             if(data_length < 20 * @@innodb_page_size, table_rows, 0)
         from information_schema.tables where table_schema = database() and {part} > 0;
         select 'rightsize part', concat({part}, '.indexes'), sum(crc32(concat(index_name, stat_name, stat_value)))
         from mysql.innodb_index_stats where database_name = database() and {part} > 0
             and coalesce(sample_size, 0) < 20
         group by table_name;"
    )
}

/// Where the dump has each table, and under the empty name the settings with which it begins.
fn sections(headings: &str) -> Option<HashMap<&str, Range<u64>>> {
    let parse = |line| {
        str::split_once(line, ' ').and_then(|(offset, text)| Some((offset.parse().ok()?, text)))
    };
    let headings: Vec<(u64, &str)> = headings.lines().map(parse).collect::<Option<_>>()?;
    let mut sections = HashMap::new();
    for (&(start, text), &(end, _)) in headings.iter().zip(headings.iter().skip(1)) {
        if text.is_empty() || text.starts_with("-- Table") || text.starts_with("-- Sequence") {
            // A second one is a comment in a trigger or a routine, and might have cut a section short.
            if sections.insert(text.split('`').nth(1).unwrap_or_default(), start..end).is_some() {
                return None;
            }
        }
    }
    Some(sections)
}

fn survey(table: &str, proof: Proof) -> String {
    let status = format!(
        "information_schema.tables where table_schema = database() and table_name = '{table}'"
    );
    let id = format!("where name = concat(database(), '/{table}')");
    let content = match proof {
        // The checksum tells what the client prints alike, such as two floats, or null and 'NULL'.
        Proof::Rows => format!("select * from `{table}`; checksum table `{table}`;"),
        // The time is in seconds, so a test gets the fork only once that second is over. A restart forgets it.
        // The id tells a table that has been given this one's name.
        Proof::TimeOfLastWrite => format!(
            "select * from `{table}` limit 1;
             select sleep(greatest(0, 1.05 + unix_timestamp(update_time) - unix_timestamp(now(6))))
                 from {status} and @is_first and update_time is not null into @slept;
             select coalesce(concat(update_time), concat(uuid())) from {status};
             /*!80000 select table_id from information_schema.innodb_tables {id} */;
             /*M! select table_id from information_schema.innodb_sys_tables {id} */;"
        ),
        Proof::None => "select uuid();".to_owned(),
    };
    format!("show create table `{table}`; {content}")
}

fn line(
    number: usize,
    Range { start, end }: &Range<u64>,
    survey: &str,
    after_load: &str,
) -> String {
    let survey = survey.replace('\n', " ");
    format!(
        "{number}\t{start} {}\tselect 'rightsize part', {number}; {survey}\t{after_load}\n",
        end - start
    )
}
