//! A stand-in for OpenAI's tunnel service, written from its published protocol. The benchmark uses it too.
//!
//! The stand-in checks the bearer and the shard token, holds polls, and accepts one final reply for each
//! delivery.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const ID: &str = "tunnel_0123456789abcdef0123456789abcdef";
pub const KEY: &str = "sk-made-up-for-the-tests";
/// Only a test that fails waits this long.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// A failure that the stand-in produces instead of its proper answer.
#[derive(Clone)]
pub enum Failure {
    /// A response with this status, these extra header lines and this body.
    Answer(u16, &'static str, &'static str),
    HangUp,
    Silence,
}

impl Failure {
    pub fn status(status: u16) -> Self {
        Self::Answer(status, "", "")
    }
}

#[derive(Clone, Debug)]
pub struct Recorded {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub body: Value,
    pub at: Instant,
    pub was_accepted: bool,
}

#[derive(Default)]
pub struct State {
    /// Commands as JSON text. One poll takes them all, whatever its limit.
    queue: Vec<String>,
    /// The shard token of each request that awaits its final reply.
    pending: HashMap<String, String>,
    pub polls: Vec<Recorded>,
    pub posts: Vec<Recorded>,
    pub poll_failures: VecDeque<Failure>,
    pub post_failures: VecDeque<Failure>,
    /// The failure of every poll, until the test clears it.
    pub outage: Option<Failure>,
    pub max_post: Option<usize>,
}

#[derive(Clone)]
pub struct Service {
    pub origin: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

/// A command that carries `message`.
pub fn command(request: &str, message: Value) -> Value {
    json!({
        "request_id": request, "shard_token": format!("shard of {request}"), "command_type": "jsonrpc",
        "channel": "main", "created_at": "2026-01-01T00:00:00Z", "headers": {}, "jsonrpc": message,
    })
}

/// A command that calls a tool. Its JSON-RPC id is always 0, as ChatGPT's may be.
pub fn call(request: &str, name: &str, arguments: Value) -> Value {
    let params = json!({"name": name, "arguments": arguments});
    command(request, json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}))
}

impl Service {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service =
            Self { origin: format!("http://{}", listener.local_addr().unwrap()), shared: Arc::default() };
        let server = service.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.serve(stream));
            }
        });
        service
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Queues commands so that they all arrive in one poll.
    pub fn deliver(&self, commands: impl IntoIterator<Item = impl ToString>) {
        let mut state = self.state();
        for text in commands.into_iter().map(|command| command.to_string()) {
            let command: Value = serde_json::from_str(&text).unwrap_or_default();
            let [request, token] =
                ["request_id", "shard_token"].map(|key| command[key].as_str().map(String::from));
            state.pending.extend(request.zip(token));
            state.queue.push(text);
        }
        self.shared.1.notify_all();
    }

    #[track_caller]
    pub fn await_that<T>(&self, what: &str, mut find: impl FnMut(&State) -> Option<T>) -> T {
        let waited =
            self.shared.1.wait_timeout_while(self.state(), WAIT_TIMEOUT, |state| find(state).is_none());
        let state = waited.unwrap().0;
        find(&state).unwrap_or_else(|| {
            panic!("never {what}; last post: {:.900?}", state.posts.last().map(|post| &post.text))
        })
    }

    /// Waits until a final reply to `request` has been accepted, and returns it.
    #[track_caller]
    pub fn reply(&self, request: &str) -> Recorded {
        let is_match = |post: &&Recorded| {
            post.was_accepted
                && post.body["request_id"] == request
                && post.body["resp_type"] != "jsonrpc_notify"
        };
        self.await_that(&format!("answered {request}"), |state| {
            state.posts.iter().rev().find(is_match).cloned()
        })
    }

    /// Delivers one command, and returns the body of its final reply.
    #[track_caller]
    pub fn exchange(&self, command: Value) -> Value {
        self.deliver([&command]);
        self.reply(command["request_id"].as_str().unwrap()).body
    }

    fn serve(&self, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut reader = BufReader::new(&stream);
        loop {
            let request = read(&mut reader)?;
            let path = request.target.split('?').next()?.split_once(&format!("/v1/tunnels/{ID}/"));
            let answer = match path.map(|(_, end)| end) {
                Some("poll") => self.poll(request, &stream),
                Some("response") => self.post(request),
                _ => Ok((400, error("invalid_tunnel_id_format"))),
            };
            self.shared.1.notify_all();
            let (status, headers, body) = match answer {
                Ok((status, body)) => (status, "", body),
                Err(Failure::Answer(status, headers, body)) => (status, headers, body.into()),
                Err(Failure::HangUp) => return None,
                Err(Failure::Silence) => return reader.read(&mut [0]).ok().map(drop),
            };
            let response =
                format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
            (&stream).write_all(response.as_bytes()).ok()?;
        }
    }

    fn poll(&self, request: Recorded, stream: &TcpStream) -> Result<(u16, String), Failure> {
        let number =
            |name| request.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.parse().ok());
        let (limit, hold): (u64, _) =
            (number("limit=").unwrap(), Duration::from_millis(number("timeout_ms=").unwrap()));
        let (refusal, mut state) = (unauthorized(&request), self.state());
        state.polls.push(request);
        self.shared.1.notify_all();
        if let Some(failure) = state.poll_failures.pop_front().or(state.outage.clone()) {
            return Err(failure);
        }
        if let Some(refusal) = refusal.or((!(1..=25).contains(&limit)).then(|| (400, error("invalid_limit"))))
        {
            return Ok(refusal);
        }
        let mut state =
            self.shared.1.wait_timeout_while(state, hold, |state| state.queue.is_empty()).unwrap().0;
        // If the tunnel has closed the connection, leave the commands in the queue.
        let peek = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
        if state.queue.is_empty()
            || rustix::net::recv(stream, &mut [0; 1], peek) != Err(rustix::io::Errno::AGAIN)
        {
            return Ok((204, String::new()));
        }
        Ok((200, format!(r#"{{"commands":[{}],"unknown":1}}"#, std::mem::take(&mut state.queue).join(","))))
    }

    fn post(&self, mut request: Recorded) -> Result<(u16, String), Failure> {
        let mut state = self.state();
        let id = request.body["request_id"].as_str().unwrap_or_default().to_owned();
        let answer = match (state.post_failures.pop_front(), state.pending.get(&id), unauthorized(&request)) {
            (Some(failure), _, _) => Err(failure),
            (_, _, Some(refusal)) => Ok(refusal),
            _ if state.max_post.is_some_and(|max| request.text.len() > max) => {
                Ok((413, error("request_body_too_large")))
            }
            _ if !request.body["resp_code"].is_u64() => Ok((400, error("invalid_json_payload"))),
            (_, token, _) if token.is_none() || token != request.headers.get("x-tunnel-shard-token") => {
                Ok((404, error("pending_request_not_found")))
            }
            _ => Ok((200, r#"{"status":"ok"}"#.into())),
        };
        request.was_accepted = matches!(answer, Ok((200, _)));
        if request.was_accepted && request.body["resp_type"] != "jsonrpc_notify" {
            state.pending.remove(&id);
        }
        state.posts.push(request);
        answer
    }
}

fn error(code: &str) -> String {
    json!({"error": {"message": "No.", "type": "invalid_request_error", "code": code}}).to_string()
}

/// Returns the response to a wrong key. Its message quotes that key, which the tunnel must not show.
fn unauthorized(request: &Recorded) -> Option<(u16, String)> {
    let bearer = request.headers.get("authorization").filter(|bearer| **bearer != format!("Bearer {KEY}"))?;
    Some((401, error("tunnel_use_forbidden").replace("No.", bearer)))
}

fn read(reader: &mut impl BufRead) -> Option<Recorded> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = lines.next()?.split(' ').nth(1)?.to_owned();
    let split =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let mut headers: HashMap<_, _> = lines.filter_map(split).collect();
    headers.entry("authorization".into()).or_default();
    let len = headers.get("content-length").map_or(0, |len| len.parse().unwrap());
    let (text, at) = (std::io::read_to_string(reader.take(len)).ok()?, Instant::now());
    Some(Recorded {
        target,
        headers,
        body: serde_json::from_str(&text).unwrap_or_default(),
        text,
        at,
        was_accepted: false,
    })
}
