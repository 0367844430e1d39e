//! Which databases are taken. The server's last one says, so the processes of a run need agree on
//! nothing but the server.

use std::io;

use super::client::Client;
use crate::{BoxError, Container, Error};

/// Begins each script. With the container's name in its keys, a server takes no notice of those that a
/// checkpoint has brought.
const PRELUDE: &str = "
    local name, last, argument = ARGV[1], tonumber(ARGV[2]) - 1, ARGV[3]
    local template, taken, turn = name .. ':template', name .. ':taken', name .. ':turn'
    redis.call('select', last)";

const STORE_TEMPLATE: &str = "return redis.call('setnx', template, argument)";

/// Numbers are taken in turn, so that a client of an ended test is long gone when its number comes
/// round. One that has keys is passed over: they are not ours. The usual 16 are left to the user, unless
/// there are few more.
const CLAIM: &str = "
    if redis.call('info', 'memory'):find('maxmemory_policy:allkeys')
        and not redis.call('info', 'stats'):find('evicted_keys:0') then return {'evicted'} end
    local entries = redis.call('get', template)
    if not entries then return {'no template'} end
    if entries:sub(1, 1) == '-' then return {'bad template', entries:sub(2)} end
    local first = last > 32 and 16 or 1
    for _ = first, last - 1 do
        local number = first + (redis.call('incr', turn) - 1) % (last - first)
        if redis.call('sismember', taken, number) == 0 then
            redis.call('select', number)
            if redis.call('dbsize') == 0 then
                for _, entry in ipairs(entries == '' and {} or cmsgpack.unpack(entries)) do
                    redis.call('restore', unpack(entry))
                end
                redis.call('select', last)
                redis.call('sadd', taken, number)
                return {'granted', number}
            end
            redis.call('select', last)
        end
    end
    return {'full'}";

const RELEASE: &str = "
    redis.call('srem', taken, argument)
    redis.call('select', argument)
    redis.call('flushdb', 'async')";

/// A connection to the list of taken databases.
pub(super) struct Registry {
    client: Client,
    server_name: String,
    databases: String,
}

pub(super) enum Claim {
    /// The number of a database that now holds a copy of the template.
    Granted(String),
    NeedsTemplate,
}

impl Registry {
    pub(super) async fn open(server: &Container) -> io::Result<Self> {
        let mut client = Client::connect(server).await?;
        let setting = client.text(&["config", "get", "databases"]).await?;
        let databases = setting.lines().last().unwrap_or_default().to_owned();
        Ok(Self { client, server_name: server.name().to_owned(), databases })
    }

    pub(super) async fn is_connected(&mut self) -> bool {
        self.client.text(&["ping"]).await.is_ok()
    }

    pub(super) async fn store_template(&mut self, template: &[u8]) -> io::Result<()> {
        self.run(STORE_TEMPLATE, template).await.map(drop)
    }

    pub(super) async fn claim(&mut self) -> Result<Claim, BoxError> {
        let answer = self.run(CLAIM, b"").await?;
        let own_server = "give each test a server of its own";
        let refusal = match answer.split_once('\n').unwrap_or((&answer, "")) {
            ("granted", number) => return Ok(Claim::Granted(number.to_owned())),
            ("no template", _) => return Ok(Claim::NeedsTemplate),
            ("bad template", reason) => Error::invalid(
                format!("the keys of its seeds cannot be copied: {reason}"),
                own_server,
            ),
            ("evicted", _) => Error::invalid(
                "it has run out of memory and evicted keys, which may be those of any fork",
                format!("raise `maxmemory`, or {own_server}"),
            ),
            _ => Error::invalid(
                format!("none of its {} databases is free", self.databases),
                "raise `databases` in its configuration file, or `--databases` in `with_command`",
            ),
        };
        Err(refusal.into())
    }

    /// Ends the database's clients first, so that it stays empty.
    pub(super) async fn release(&mut self, number: &str) -> io::Result<()> {
        let (clients, mark) =
            (self.client.text(&["client", "list"]).await?, format!(" db={number} "));
        for line in clients.lines().filter(|line| line.contains(&mark)) {
            let id = line.trim_start_matches("id=").split(' ').next().unwrap_or_default();
            self.client.text(&["client", "kill", "id", id]).await?;
        }
        self.run(RELEASE, number.as_bytes()).await.map(drop)
    }

    /// For every user, since a fork's client may log in as any. A restart forgets it, so each fork asks.
    pub(super) async fn forbid_wiping(&mut self) -> io::Result<()> {
        for user in self.client.text(&["acl", "users"]).await?.lines() {
            self.client.text(&["acl", "setuser", user, "-flushall", "-swapdb"]).await?;
        }
        Ok(())
    }

    /// Gives the answer's parts, a line each.
    async fn run(&mut self, script: &str, argument: &[u8]) -> io::Result<String> {
        let script = format!("{PRELUDE}\n{script}");
        let words = ["eval", &script, "0", &self.server_name, &self.databases].map(str::as_bytes);
        self.client.text(&[&words[..], &[argument]].concat()).await
    }
}
