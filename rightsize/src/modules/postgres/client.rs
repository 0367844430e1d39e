//! Just enough of PostgreSQL's wire protocol to administer a server that we have set up.
//!
//! A full client would add some thirty crates to every user's build.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{DATABASE, PASSWORD, PORT, USER, scram};
use crate::Container;
use crate::modules::support::{address, connect, random_hex, variable};

const PROTOCOL_3_0: u32 = 3 << 16;
const AUTHENTICATED: [u8; 4] = 0u32.to_be_bytes();
const SEND_PASSWORD: [u8; 4] = 3u32.to_be_bytes();
const SEND_MD5: [u8; 4] = 5u32.to_be_bytes();
const BEGIN_SASL: [u8; 4] = 10u32.to_be_bytes();
const CANNOT_CONNECT_NOW: &str = "57P03";

/// Whatever init scripts have set for the role must not get in our way.
const UNHINDERED: [&str; 4] = [
    "options",
    "-c role=none -c statement_timeout=0 -c lock_timeout=0 -c default_transaction_read_only=off",
    "default_transaction_isolation",
    "read committed",
];

/// Our queries have small answers. More means that the peer is not PostgreSQL.
pub(super) const MESSAGE_LIMIT: u32 = 1 << 20;

#[derive(Clone)]
pub(super) struct Login {
    pub(super) address: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) database: String,
}

impl Login {
    pub(super) fn of(container: &Container) -> Self {
        let [user, password, database] =
            [USER, PASSWORD, DATABASE].map(|name| variable(container, name).to_owned());
        Self { address: address(container, PORT), user, password, database }
    }

    /// Succeeds if the server takes logins. During its set-up it does not listen on TCP at all.
    pub(super) async fn probe(&self, stream: TcpStream) -> io::Result<()> {
        match Client::greet(stream, self, &self.database, &UNHINDERED).await?.receive().await? {
            (b'E', fields) if field(&fields, b'C') == CANNOT_CONNECT_NOW => {
                Err(io::Error::other(field(&fields, b'M')))
            }
            _ => Ok(()),
        }
    }
}

pub(super) struct Client {
    pub(super) stream: BufReader<TcpStream>,
    pub(super) major_version: u32,
    /// The session's prepared statements. Each is named after its place.
    prepared: Vec<String>,
}

impl Client {
    pub(super) async fn connect(login: &Login, database: &str) -> io::Result<Self> {
        Self::log_in(login, database, &UNHINDERED).await
    }

    /// With the settings that the user's own client would have.
    pub(super) async fn connect_as_user(login: &Login, database: &str) -> io::Result<Self> {
        Self::log_in(login, database, &[]).await
    }

    async fn log_in(login: &Login, database: &str, settings: &[&str]) -> io::Result<Self> {
        let stream = connect(&login.address).await?;
        let mut client = Self::greet(stream, login, database, settings).await?;
        loop {
            match client.receive().await? {
                (b'R', request) if request == AUTHENTICATED => {}
                (b'R', request) if request == SEND_PASSWORD => {
                    client.send(b"p", &[&login.password]).await?
                }
                (b'R', request) if request.starts_with(&BEGIN_SASL) => {
                    client.prove(&login.password).await?
                }
                // The answer takes a session of our own, which cannot itself log in this way.
                (b'R', request) if request.starts_with(&SEND_MD5) && settings != UNHINDERED => {
                    client.send(b"p", &[&md5_answer(login, &request[4..]).await?]).await?
                }
                (b'R', _) => {
                    return Err(io::Error::other(format!(
                        "`pg_hba.conf` must allow the `password` method for database `{database}`"
                    )));
                }
                (b'S', setting) => {
                    if let Some(version) = setting.strip_prefix(b"server_version\0") {
                        let digits = version.iter().take_while(|byte| byte.is_ascii_digit());
                        client.major_version =
                            digits.fold(0, |sum, it| sum * 10 + u32::from(it - b'0'));
                    }
                }
                (b'E', fields) => return Err(io::Error::other(field(&fields, b'M'))),
                (b'Z', _) => return Ok(client),
                _ => {}
            }
        }
    }

    /// Runs SQL, and gives the first column of each row. After an error the connection is of no more use.
    pub(super) async fn query(&mut self, sql: &str) -> io::Result<Vec<String>> {
        self.send(b"Q", &[sql]).await?;
        let mut rows = Vec::new();
        loop {
            match self.receive().await? {
                // A count of columns and a length come before the value.
                (b'D', row) => {
                    rows.push(String::from_utf8_lossy(row.get(6..).unwrap_or_default()).into())
                }
                (b'E', fields) if field(&fields, b'V') == "FATAL" => {
                    return Err(io::Error::new(
                        io::ErrorKind::ConnectionAborted,
                        field(&fields, b'M'),
                    ));
                }
                (b'E', fields) => return Err(io::Error::other(field(&fields, b'M'))),
                (b'Z', _) => return Ok(rows),
                _ => {}
            }
        }
    }

    /// The SQL that runs a statement with these arguments, and prepares it if this session has yet to.
    pub(super) fn prepared(&mut self, statement: &str, arguments: &[&str]) -> String {
        let known = self.prepared.iter().position(|it| it == statement);
        let name = format!("s{}", known.unwrap_or(self.prepared.len()));
        let arguments: Vec<_> = arguments.iter().copied().map(literal).collect();
        let execute = format!("execute {name}({})", arguments.join(", "));
        if known.is_some() {
            return execute;
        }
        self.prepared.push(statement.to_owned());
        format!("prepare {name} as {statement}; {execute}")
    }

    async fn prove(&mut self, password: &str) -> io::Result<()> {
        let introduction = scram::introduction(&random_hex());
        let first = format!("n,,{introduction}");
        let length = (first.len() as u32).to_be_bytes();
        let mechanism = terminated(&[scram::MECHANISM]);
        self.write(b"p", &[&mechanism[..], &length, first.as_bytes()].concat()).await?;
        let proof = scram::proof(password, &introduction, &self.next_challenge().await?);
        self.write(b"p", proof.ok_or(io::ErrorKind::InvalidData)?.as_bytes()).await?;
        // The server's own proof, which we have no need of.
        self.next_challenge().await.map(drop)
    }

    async fn next_challenge(&mut self) -> io::Result<String> {
        match self.receive().await? {
            (b'R', body) => Ok(String::from_utf8_lossy(body.get(4..).unwrap_or_default()).into()),
            (_, fields) => Err(io::Error::other(field(&fields, b'M'))),
        }
    }

    async fn greet(
        stream: TcpStream,
        login: &Login,
        database: &str,
        settings: &[&str],
    ) -> io::Result<Self> {
        let mut client =
            Self { stream: BufReader::new(stream), major_version: 0, prepared: Vec::new() };
        let mut body = PROTOCOL_3_0.to_be_bytes().to_vec();
        let session = ["user", &login.user, "database", database, "client_encoding", "UTF8"];
        body.extend(terminated(&[&session, settings, &[""]].concat()));
        client.write(b"", &body).await?;
        Ok(client)
    }

    async fn send(&mut self, tag: &[u8], strings: &[&str]) -> io::Result<()> {
        self.write(tag, &terminated(strings)).await
    }

    pub(super) async fn write(&mut self, tag: &[u8], body: &[u8]) -> io::Result<()> {
        let length = (body.len() as u32 + 4).to_be_bytes();
        self.stream.write_all(&[tag, &length, body].concat()).await
    }

    async fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let (tag, length) = self.header().await?;
        if length > MESSAGE_LIMIT {
            return Err(io::Error::other("the answer is not PostgreSQL's"));
        }
        let mut body = vec![0; length as usize];
        self.stream.read_exact(&mut body).await?;
        Ok((tag, body))
    }

    /// A message's tag, and the length of its body.
    pub(super) async fn header(&mut self) -> io::Result<(u8, u32)> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header).await?;
        let [tag, length @ ..] = header;
        Ok((tag, u32::from_be_bytes(length).wrapping_sub(4)))
    }
}

/// The server hashes for us, in a database that takes our password as it is.
fn md5_answer(
    login: &Login,
    salt: &[u8],
) -> Pin<Box<dyn Future<Output = io::Result<String>> + Send>> {
    let hash = format!(
        "select 'md5' || md5(substr(rolpassword, 4)::bytea || decode('{}', 'hex'))
         from pg_authid where rolname = current_user",
        hex::encode(salt)
    );
    let login = login.clone();
    Box::pin(
        async move { Ok(Client::connect(&login, "template1").await?.query(&hash).await?.concat()) },
    )
}

fn terminated(strings: &[&str]) -> Vec<u8> {
    (strings.join("\0") + "\0").into_bytes()
}

/// One field of an error message.
pub(super) fn field(fields: &[u8], code: u8) -> String {
    let value = fields.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code]));
    String::from_utf8_lossy(value.unwrap_or_default()).into_owned()
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// It reads the same whatever `standard_conforming_strings` is.
pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
