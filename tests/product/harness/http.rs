//! The gateway on HTTP, and a client for it on bare sockets, which can also misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use super::World;

/// A process that is killed when this is dropped.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Background {
    /// Returns once it accepts connections on `port`.
    pub fn listening(command: &mut Command, port: u16) -> Self {
        let server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        super::eventually("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    /// A server on loopback that begins by printing its port, and its origin.
    pub fn announcing_port(command: &mut Command) -> (Self, String) {
        let mut server = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, format!("http://127.0.0.1:{port}"))
    }
}

/// A port that stays free, for a program that cannot choose one and tell, or that is restarted. No other test is
/// given it, and it lies below those that the kernel hands out.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    // Suites that run side by side begin far apart.
    let next = || 20_000 + ((std::process::id() % 120 * 100 + TAKEN.fetch_add(1, Relaxed)) % 12_000) as u16;
    // Binding it would be no test: a child that another thread is just starting would hold on to it.
    std::iter::repeat_with(next).find(|&port| TcpStream::connect(("127.0.0.1", port)).is_err()).unwrap()
}

/// A request or a response, read as far as its head.
pub struct Head {
    pub first_line: String,
    headers: Vec<(String, String)>,
    pub rest: BufReader<TcpStream>,
}

impl Head {
    pub fn read(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(super::PATIENCE)).unwrap();
        let mut rest = BufReader::new(stream);
        let mut lines = rest.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next().unwrap_or_default();
        let split =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        Self { first_line, headers: lines.filter_map(split).collect(), rest }
    }

    #[track_caller]
    pub fn status(&self) -> u16 {
        self.first_line.split(' ').nth(1).expect("the connection was closed").parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn body(&mut self) -> String {
        let len = self.header("content-length").map_or(0, |len| len.parse().unwrap());
        std::io::read_to_string(self.rest.by_ref().take(len)).unwrap()
    }

    #[track_caller]
    pub fn json(&mut self) -> Value {
        let body = self.body();
        serde_json::from_str(&body).unwrap_or_else(|_| panic!("{}: {body}", self.first_line))
    }

    /// The next message of an event stream; `None` at its end.
    pub fn event(&mut self) -> Option<Value> {
        // A stream that is kept alive never times out, but it does come to this many lines.
        let mut lines = self.rest.by_ref().lines().take(12).map(Result::unwrap);
        lines.find_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}

pub struct Gateway {
    pub process: Background,
    pub url: String,
    pub address: String,
    pub token_file: Option<String>,
}

impl Gateway {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        Self::start_on(world, "0", flags)
    }

    pub fn start_on(world: &World, address: &str, flags: &[&str]) -> Self {
        Self::spawn(world.command(&["mcp", "--http", address]).args(flags))
    }

    /// For a command that begins by printing its `url`.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (process, said) = (Background(child), serde_json::from_str::<Value>(&line).unwrap());
        let url = said["url"].as_str().unwrap_or_else(|| panic!("{said}")).to_owned();
        let address = url.split('/').nth(2).unwrap().to_owned();
        Self { process, url, address, token_file: said["tokenFile"].as_str().map(str::to_owned) }
    }

    pub fn open(&self, method: &str, headers: &[(&str, &str)], len: usize) -> TcpStream {
        self.open_at(&format!("{method} /mcp"), headers, len)
    }

    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Head {
        Head::read(self.open_at(&format!("GET {path}"), headers, 0))
    }

    /// Sends a head with the usual headers, of which `headers` replace or, when empty, remove some. As
    /// HTTP/1.0, so that a stream comes without chunks.
    pub fn open_at(&self, method_and_path: &str, headers: &[(&str, &str)], len: usize) -> TcpStream {
        let token =
            self.token_file.as_ref().map(|path| std::fs::read_to_string(path).unwrap()).unwrap_or_default();
        let (bearer, len) = (format!("Bearer {}", token.trim()), len.to_string());
        let usual = [
            ("host", self.address.as_str()),
            ("authorization", &bearer),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("content-length", &len),
        ];
        let all: std::collections::BTreeMap<_, _> = usual.iter().chain(headers).copied().collect();
        let lines = all
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream
            .write_all(format!("{method_and_path} HTTP/1.0\r\n{}\r\n", String::from_iter(lines)).as_bytes())
            .unwrap();
        stream
    }

    pub fn send(&self, method: &str, headers: &[(&str, &str)], body: impl ToString) -> TcpStream {
        let body = body.to_string();
        let mut stream = self.open(method, headers, body.len());
        // One that is refused by its head may find the connection closed.
        let _ = stream.write_all(body.as_bytes());
        stream
    }

    pub fn post(&self, headers: &[(&str, &str)], body: impl ToString) -> Head {
        Head::read(self.send("POST", headers, body))
    }

    /// The id of a new session.
    pub fn initialize(&self) -> String {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}});
        self.post(&[], request(0, "initialize", params)).header("mcp-session-id").unwrap().to_owned()
    }

    /// Sends a stateless request, always with the id 1, from a client that can be asked.
    pub fn begin(&self, method: &str, mut params: Value, headers: &[(&str, &str)]) -> TcpStream {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
        let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default().to_owned();
        let usual = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", &name)];
        self.send("POST", &[&usual, headers].concat(), request(1, method, params))
    }

    pub fn ask(&self, method: &str, params: Value) -> Head {
        Head::read(self.begin(method, params, &[]))
    }

    #[track_caller]
    pub fn assert_echoes(&self, id: &str) {
        let reply = self
            .ask("tools/call", json!({"name": format!("{id}__echo"), "arguments": {"text": "here"}}))
            .json();
        assert_eq!(super::text_of(&reply), "here");
    }
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}
