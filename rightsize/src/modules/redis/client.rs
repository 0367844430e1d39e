//! Just enough of Redis's protocol to administer a server.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{PORT, settings};
use crate::Container;
use crate::modules::support::{address, connect};

pub(super) struct Client(BufReader<TcpStream>);

impl Client {
    pub(super) async fn connect(server: &Container) -> io::Result<Self> {
        let mut client = Self(BufReader::new(connect(&address(server, PORT)).await?));
        if let Some(password) = settings::required_password(server) {
            client.text(&["auth", password]).await?;
        }
        Ok(client)
    }

    /// The answer's strings and numbers, a line each.
    pub(super) async fn text(&mut self, command: &[impl AsRef<[u8]>]) -> io::Result<String> {
        let values = self.values(command).await?;
        Ok(String::from_utf8_lossy(&values.join(&b'\n')).into_owned())
    }

    /// The answer's strings and numbers, however they are nested. The server's refusal is an error of
    /// the kind `Other`.
    pub(super) async fn values(
        &mut self,
        command: &[impl AsRef<[u8]>],
    ) -> io::Result<Vec<Vec<u8>>> {
        let mut request = format!("*{}\r\n", command.len()).into_bytes();
        for word in command.iter().map(AsRef::as_ref) {
            request.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        self.0.write_all(&request).await?;

        let (mut values, mut left) = (Vec::new(), 1);
        while left > 0 {
            left -= 1;
            let mut line = String::new();
            self.0.read_line(&mut line).await?;
            let (kind, rest) =
                line.trim_end().split_at_checked(1).ok_or(io::ErrorKind::UnexpectedEof)?;
            match (kind, rest.parse::<u64>()) {
                ("+" | ":", _) => values.push(rest.into()),
                ("$", Ok(length)) => values.push(self.string(length).await?),
                ("*", Ok(count)) => left += count,
                // A length of -1 means nothing.
                ("$" | "*", Err(_)) => {}
                ("-", _) => return Err(io::Error::other(rest)),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
        Ok(values)
    }

    async fn string(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut string = Vec::new();
        (&mut self.0).take(length).read_to_end(&mut string).await?;
        self.0.read_exact(&mut [0; 2]).await.map(|_| string)
    }
}
