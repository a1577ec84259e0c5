//! A client that keeps calls open to each of its servers, and checks each message that it gets. When the storm ends its
//! gateway or window, another client takes its slot.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use super::ground::{Ground, SERVERS, Server, WINDOWS};
use super::link::Link;
use super::tally::End;

/// Calls that are open at once, to each server.
const OPEN_CALLS: usize = 4;
/// After a failure. Without it, most calls would be to servers that are down.
const REST: Duration = Duration::from_millis(50);
const HANDSHAKE: &str =
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}"#;
pub const INTRODUCTION: &str = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"#;

/// Numbers the calls of all clients. Their ids, on the other hand, collide on purpose.
static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);

/// The first slots have a gateway on stdio, the next ones a window, and the last ones a gateway on HTTP.
pub const GATEWAYS: usize = 8;
pub const HTTP_GATEWAYS: usize = 2;

#[derive(Default)]
pub struct Slot {
    place: usize,
    pub servers: &'static [Server],
    is_window: bool,
    pub is_http: bool,
    is_stateless: bool,
    seed: u64,
    /// One call in so many is slow. That sets the pace, and lets a short storm take little CPU.
    slow_one_in: u64,
    /// Of its gateway or window.
    pub pid: AtomicI32,
    /// It makes no new calls.
    pub is_paused: AtomicBool,
    /// It is paused, and has no call open.
    pub is_idle: AtomicBool,
    /// It has no gateway for now.
    pub is_away: AtomicBool,
    pub has_left: AtomicBool,
    /// By server.
    pub answers: Vec<AtomicU64>,
    pub failures: Vec<AtomicU64>,
}

/// Sends the clients away when it is dropped, so that a storm which fails also ends.
pub struct Dismissal<'a>(pub &'a [Slot]);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|slot| slot.has_left.store(true, Relaxed));
    }
}

impl Slot {
    pub fn new(place: usize, seed: u64, calls_a_fault: u64) -> Self {
        let window = place.checked_sub(GATEWAYS).filter(|&at| at < WINDOWS.len());
        let servers: &[Server] = window.map_or(&SERVERS, |at| &WINDOWS[at..=at]);
        Self {
            place,
            servers,
            is_http: place >= GATEWAYS + WINDOWS.len(),
            is_window: window.is_some(),
            is_stateless: window.map_or(place % 2 == 1, |_| servers[0].era == "stateless"),
            seed,
            slow_one_in: 2 + calls_a_fault / 16,
            answers: servers.iter().map(|_| AtomicU64::new(0)).collect(),
            failures: servers.iter().map(|_| AtomicU64::new(0)).collect(),
            ..Self::default()
        }
    }

    /// Whether it has the first gateway of either transport, or the first window that shares a process.
    pub fn is_first_of_its_kind(&self) -> bool {
        let shared = WINDOWS.iter().position(|server| server.id == "shared").unwrap();
        [0, GATEWAYS + shared, GATEWAYS + WINDOWS.len()].contains(&self.place)
    }

    pub fn answered(&self) -> u64 {
        self.answers.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// Returns the number of each call, and how it ended.
    pub fn occupy(&self, ground: &Ground) -> Vec<(u64, End)> {
        let _also_on_a_panic = Dismissal(std::slice::from_ref(self));
        let (mut rng, mut ends) = (Rng::with_seed(self.seed), Vec::new());
        while !self.has_left.load(Relaxed) {
            match self.is_away.load(Relaxed) {
                true => std::thread::sleep(REST),
                false => ends.extend(self.visit(ground, rng.fork())),
            }
        }
        ends
    }

    fn visit(&self, ground: &Ground, rng: Rng) -> Vec<(u64, End)> {
        let command = match (self.is_window, self.is_http) {
            (true, _) => ground.window(&self.servers[0]),
            (_, true) => ground.command(&["mcp", "--http", "0", "--no-auth"]),
            _ => ground.command(&["mcp"]),
        };
        let (link, lines) = Link::open(command, self.is_http, |pid| self.pid.store(pid, Relaxed));
        let mut client = Client {
            slot: self,
            link,
            rng,
            lanes: vec![(0, Instant::now()); self.servers.len()],
            last_id: 0,
            has_result: false,
            open: HashMap::new(),
            cancelled: HashMap::new(),
            ends: Vec::new(),
        };
        if !self.is_stateless {
            client.link.send(HANDSHAKE.into());
        }
        while !self.has_left.load(Relaxed) && !self.is_away.load(Relaxed) {
            client.fill_lanes();
            match lines.recv_timeout(REST) {
                Ok(Some(line)) => client.read(&line),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(None) | Err(RecvTimeoutError::Disconnected) => {
                    let pid = client.link.process.id().cast_signed();
                    let is_doomed = ground.doomed.lock().unwrap().remove(&pid);
                    // A window exits with a server that has ended before its first result.
                    let may_exit = is_doomed || self.is_window && !client.has_result;
                    assert!(
                        may_exit,
                        "a gateway or window ended by itself: {:?}",
                        client.link.process.wait()
                    );
                    break;
                }
            }
        }
        let Client { link, open, mut ends, .. } = client;
        link.close();
        ends.extend(open.into_values().map(|call| (call.number, End::Abandoned)));
        ends
    }
}

struct Call {
    number: u64,
    server: usize,
    padding: usize,
}

struct Client<'a> {
    slot: &'a Slot,
    link: Link,
    rng: Rng,
    /// For each server, how many calls are open and when the next may go.
    lanes: Vec<(usize, Instant)>,
    last_id: u64,
    has_result: bool,
    open: HashMap<u64, Call>,
    /// The answer to one of these may have been on its way.
    cancelled: HashMap<u64, Call>,
    ends: Vec<(u64, End)>,
}

impl Client<'_> {
    fn fill_lanes(&mut self) {
        let is_paused = self.slot.is_paused.load(Relaxed);
        self.slot.is_idle.store(is_paused && self.open.is_empty(), Relaxed);
        for server in (0..self.lanes.len()).filter(|_| !is_paused) {
            while self.lanes[server].0 < OPEN_CALLS && self.lanes[server].1 <= Instant::now() {
                self.call(server);
            }
        }
    }

    /// A few calls are slow, some are larger than a pipe, and a few are cancelled.
    fn call(&mut self, server: usize) {
        self.last_id += 1;
        let (id, number) = (self.last_id, LAST_NUMBER.fetch_add(1, Relaxed));
        let millis = if self.rng.u64(..self.slot.slow_one_in) == 0 { self.rng.u64(1..400) } else { 0 };
        let call = Call {
            number,
            server,
            padding: if self.rng.u8(..) == 0 { 70_000 } else { self.rng.usize(..40) },
        };
        let arguments =
            format!(r#"{{"number":{number},"millis":{millis},"padding":"{}"}}"#, "x".repeat(call.padding));
        let introduction = if self.slot.is_stateless { INTRODUCTION } else { "" };
        let token = if millis > 0 { "progressToken" } else { "other" };
        let name = if self.slot.is_window {
            "work".into()
        } else {
            format!("{}__work", self.slot.servers[server].id)
        };
        let params = format!(
            r#"{{"name":"{name}","arguments":{arguments},"_meta":{{{introduction}"{token}":{id}}}}}"#
        );
        self.link.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#));
        if self.rng.u8(..64) == 0 {
            self.link.send(format!(
                r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
            ));
            self.ends.push((number, End::Cancelled));
            self.cancelled.insert(id, call);
        } else {
            self.lanes[server].0 += 1;
            self.open.insert(id, call);
        }
    }

    fn read(&mut self, line: &str) {
        let message: Value =
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line:.300}"));
        if let Some(id) = message["params"]["progressToken"].as_u64() {
            let call = self.open.get(&id).or(self.cancelled.get(&id)).map(|call| call.number.to_string());
            assert_eq!(
                message["params"]["message"].as_str(),
                call.as_deref(),
                "progress at the wrong client"
            );
        }
        self.has_result |= message.get("result").is_some();
        let Some(id @ 1..) = message["id"].as_u64() else { return };
        if let Some(call) = self.cancelled.remove(&id) {
            end_of(&self.slot.servers[call.server], &call, &message);
            return;
        }
        let call = self.open.remove(&id).unwrap_or_else(|| panic!("a call ended twice: {line:.300}"));
        let end = end_of(&self.slot.servers[call.server], &call, &message);
        self.ends.push((call.number, end));
        self.lanes[call.server].0 -= 1;
        if end == End::Answered {
            self.slot.answers[call.server].fetch_add(1, Relaxed);
        } else {
            self.slot.failures[call.server].fetch_add(1, Relaxed);
            self.lanes[call.server].1 = Instant::now() + REST;
        }
    }
}

fn end_of(server: &Server, call: &Call, response: &Value) -> End {
    let text =
        response["result"]["content"][0]["text"].as_str().or(response["error"]["data"]["code"].as_str());
    match text.unwrap_or_default() {
        "TOOL_UNAVAILABLE" | "UNKNOWN_TOOL" | "INVALID_CONFIG" | "IO_ERROR" => End::Refused,
        "START_FAILED" if response.get("error").is_some() => End::Refused,
        "UNKNOWN_RESULT" => End::Unknown,
        text => {
            let own = format!("{} {} {}", server.id, call.number, "x".repeat(call.padding));
            assert!(
                text == own,
                "an answer at the wrong client: {own:.40} got {:.600}",
                response.to_string()
            );
            End::Answered
        }
    }
}
