//! A loopback proxy that relays bytes, after a handshake of CONNECT, SOCKS 4 or SOCKS 5.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread::{self, JoinHandle};

/// Serves one connection, and takes it to a port of 127.0.0.1 whatever host it asks for.
pub(crate) struct Relay {
    pub(crate) address: String,
    serving: JoinHandle<Asked>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Asked {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) login: Option<String>,
}

impl Relay {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let serving = thread::spawn(move || {
            let mut client = Client(BufReader::new(listener.accept().unwrap().0));
            let asked = match client.0.fill_buf().unwrap()[0] {
                4 => client.socks4(),
                5 => client.socks5(),
                _ => client.connect(),
            };
            let mut server = TcpStream::connect(("127.0.0.1", asked.port)).unwrap();
            let mut from = server.try_clone().unwrap();
            let mut to = client.0.get_ref().try_clone().unwrap();
            thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::io::copy(&mut client.0, &mut server).ok();
            server.shutdown(Shutdown::Both).ok();
            asked
        });
        Self { address, serving }
    }

    /// Waits for the client to leave.
    pub(crate) fn asked(self) -> Asked {
        self.serving.join().unwrap()
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(&mut self) -> Asked {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let (host, port) = head[0].split(' ').nth(1).unwrap().rsplit_once(':').unwrap();
        let login = head.iter().find_map(|line| line.strip_prefix("proxy-authorization: "));
        self.say(b"HTTP/1.1 200 OK\r\n\r\n");
        Asked { host: host.into(), port: port.parse().unwrap(), login: login.map(Into::into) }
    }

    fn socks4(&mut self) -> Asked {
        let [_, _, high, low, a, b, c, d] = self.bytes();
        self.until_nul();
        let host = if a == 0 { self.until_nul() } else { Ipv4Addr::new(a, b, c, d).to_string() };
        self.say(&[0, 90, 0, 0, 0, 0, 0, 0]);
        Asked { host, port: u16::from_be_bytes([high, low]), login: None }
    }

    fn socks5(&mut self) -> Asked {
        let [_, _, method] = self.bytes();
        self.say(&[5, method]);
        let login = (method == 2).then(|| {
            self.bytes::<1>();
            let login = format!("{}:{}", self.counted(), self.counted());
            self.say(&[1, 0]);
            login
        });
        let host = match self.bytes() {
            [_, _, _, 1] => Ipv4Addr::from(self.bytes::<4>()).to_string(),
            _ => self.counted(),
        };
        let port = u16::from_be_bytes(self.bytes());
        self.say(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        Asked { host, port, login }
    }

    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn counted(&mut self) -> String {
        let [length] = self.bytes();
        std::io::read_to_string((&mut self.0).take(length.into())).unwrap()
    }

    fn until_nul(&mut self) -> String {
        let mut text = Vec::new();
        self.0.read_until(0, &mut text).unwrap();
        String::from_utf8(text).unwrap().replace('\0', "")
    }

    fn say(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }
}
