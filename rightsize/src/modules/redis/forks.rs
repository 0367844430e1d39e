//! Handing out numbered databases. The server's last one says which are taken, so the processes of a
//! run need agree on nothing but the server.

use std::fmt::{self, Debug};
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::client::{Client, is_refusal};
use super::{PORT, settings, template};
use crate::modules::Forkable;
use crate::modules::support::{escaped, pasteable};
use crate::{BoxError, Container, Error};

/// Begins each script, whose first argument is the container's name. With that in its keys, a server
/// takes no notice of those that a checkpoint has brought.
const PRELUDE: &str = "
    local last = tonumber(ARGV[2]) - 1
    local template, taken, turn = ARGV[1] .. ':template', ARGV[1] .. ':taken', ARGV[1] .. ':turn'
    redis.call('select', last)";

const STORE_TEMPLATE: &str = "return redis.call('setnx', template, ARGV[3])";

/// Numbers are taken in turn, so that a client of an ended test is long gone when its number comes
/// round. One that has keys is passed over: they are not ours. The usual 16 are left to the user, unless
/// there are few more.
const CLAIM: &str = "
    local entries = redis.call('get', template)
    if not entries then return 'unprepared' end
    if entries:sub(1, 1) == '-' then
        return redis.error_reply('the keys of its seeds cannot be copied: ' .. entries:sub(2))
    end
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
                return number
            end
            redis.call('select', last)
        end
    end
    return 'full'";

const RELEASE: &str = "
    if redis.call('srem', taken, ARGV[3]) == 1 then
        redis.call('select', ARGV[3])
        redis.call('flushdb', 'async')
    end";

/// A Redis or Valkey server, as both handles hold it.
#[derive(Clone)]
pub(in crate::modules) struct Server {
    container: Container,
    /// One is enough, since the server does one thing at a time.
    idle: Arc<Mutex<Option<Session>>>,
}

struct Session {
    client: Client,
    server_name: String,
    databases: String,
}

impl Server {
    pub(in crate::modules) fn new(container: Container) -> Self {
        Self { container, idle: Arc::default() }
    }

    /// That of the server itself. It has only a password that `with_password` has set.
    pub(in crate::modules) fn url(&self, address: &str) -> String {
        let is_ours = |password: &&str| self.env(settings::PASSWORD) == Some(password);
        url(address, settings::required_password(self).filter(is_ours))
    }

    /// Notes what the seeds have left. A server that refuses us starts all the same, and has no forks.
    pub(in crate::modules) async fn prepare_forks(&self) -> Result<(), BoxError> {
        let prepared = async {
            let mut client = Client::connect(self).await?;
            let template = template::capture(&mut client).await?;
            if let Some(template) = template
                && !template::write(self, &template).await.map_err(io::Error::other)?
            {
                Session::open(self).await?.run(STORE_TEMPLATE, &template).await?;
            }
            settings::keep_expiry_prompt(&mut client).await
        };
        match prepared.await {
            Err(error) if !is_refusal(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The idle session, unless the server has ended it.
    async fn session(&self, idle: Option<Session>) -> io::Result<Session> {
        if let Some(mut session) = idle
            && session.client.text(&["ping"]).await.is_ok()
        {
            return Ok(session);
        }
        Session::open(self).await
    }
}

impl Forkable for Server {
    fn port(&self) -> u16 {
        PORT
    }

    fn url_at(&self, address: &str, number: &str) -> String {
        format!("{}/{number}", url(address, settings::required_password(self)))
    }

    async fn create_fork(&self) -> Result<String, BoxError> {
        let mut idle = self.idle.lock().await;
        let mut session = self.session(idle.take()).await.map_err(explain)?;
        session.forbid_wiping().await?;
        let mut answer = session.run(CLAIM, b"").await?;
        if answer == "unprepared" {
            session.run(STORE_TEMPLATE, &template::read(self).await?).await?;
            answer = session.run(CLAIM, b"").await?;
        }
        let databases = &idle.insert(session).databases;
        if answer == "full" {
            let problem = format!("none of its {databases} databases is free");
            let hint =
                "raise `databases` in its configuration file, or `--databases` in `with_command`";
            return Err(Error::invalid(problem, hint).into());
        }
        Ok(answer)
    }

    async fn remove_fork(&self, number: &str) -> Result<(), BoxError> {
        let mut idle = self.idle.lock().await;
        let mut session = self.session(idle.take()).await?;
        session.end_clients_of(number).await?;
        session.run(RELEASE, number.as_bytes()).await?;
        *idle = Some(session);
        Ok(())
    }

    fn client_command(&self, address: &str, number: &str) -> Option<String> {
        Some(format!("redis-cli -u {}", pasteable(&self.url_at(address, number))))
    }
}

impl Session {
    async fn open(server: &Container) -> io::Result<Self> {
        let mut client = Client::connect(server).await?;
        let setting = client.text(&["config", "get", "databases"]).await?;
        let databases = setting.lines().last().unwrap_or_default().to_owned();
        Ok(Self { client, server_name: server.name().to_owned(), databases })
    }

    async fn run(&mut self, script: &str, argument: &[u8]) -> io::Result<String> {
        let script = format!("{PRELUDE}\n{script}");
        let words = ["eval", &script, "0", &self.server_name, &self.databases].map(str::as_bytes);
        let answer = self.client.values(&[&words[..], &[argument]].concat()).await?;
        Ok(String::from_utf8_lossy(&answer.concat()).into_owned())
    }

    /// For every user, since a fork's client may log in as any. A restart forgets it, so each fork asks.
    async fn forbid_wiping(&mut self) -> io::Result<()> {
        for user in self.client.text(&["acl", "users"]).await?.lines() {
            self.client.text(&["acl", "setuser", user, "-flushall", "-swapdb"]).await?;
        }
        Ok(())
    }

    async fn end_clients_of(&mut self, number: &str) -> io::Result<()> {
        let (clients, mark) =
            (self.client.text(&["client", "list"]).await?, format!(" db={number} "));
        for line in clients.lines().filter(|line| line.contains(&mark)) {
            let id = line.trim_start_matches("id=").split(' ').next().unwrap_or_default();
            self.client.text(&["client", "kill", "id", id]).await?;
        }
        Ok(())
    }
}

fn explain(error: io::Error) -> BoxError {
    if error.to_string().starts_with("NOAUTH") {
        let problem = "the server wants a password that the module does not know";
        return Error::invalid(problem, "set it with `with_password`").into();
    }
    error.into()
}

/// It names the user, since `redis-cli` would take an empty one for a name.
fn url(address: &str, password: Option<&str>) -> String {
    let login = password.map(|password| format!("default:{}@", escaped(password)));
    format!("redis://{}{address}", login.unwrap_or_default())
}

impl Deref for Server {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.container.fmt(formatter)
    }
}
