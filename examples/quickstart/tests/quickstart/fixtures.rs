use std::io::{Read, Write};
use std::net::TcpStream;

use rightsize::{BoxError, Container, Image, Network, Wait, containers};

containers! {
    /// One network for the whole run.
    #[shared]
    pub Net: Network = Network::new();

    /// Each test counts from zero, in a container of its own.
    pub Counter(net: &Net): Container =
        Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_counter")))
            .with_network(net)
            .with_exposed_port(7000);

    pub Greeter(net: &Net, counter: &Counter): Container =
        Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_greeter")))
            .with_network(net)
            .with_env("COUNTER_ADDR", counter.internal_addr(7000)?)
            .with_exposed_port(8080)
            .waiting_for(Wait::for_http("/health"));
}

// A fixture is a type of this crate, so it can have methods.
impl Greeter {
    /// The body of the answer to `GET path`.
    pub fn get(&self, path: &str) -> Result<String, BoxError> {
        let mut stream = TcpStream::connect((self.host(), self.mapped_port(8080)?))?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (_head, body) = response.split_once("\r\n\r\n").ok_or("the response has no body")?;
        Ok(body.to_owned())
    }
}
