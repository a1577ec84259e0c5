//! A session whose client, supervisor and clock are played by the test.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use crate::audit::record::{Outcome, Record};
use crate::catalog::Catalog;
use crate::catalog::entry::{CatalogEntry, Naming};
use crate::catalog::listing::{Listing, Resources, ServerInfo};
use crate::catalog::resources::Links;
use crate::config::entry::Entry;
use crate::config::profile::Profile;
use crate::control::frame::{self, EXTRA, ID, Kind};
use crate::fault::{Code, Fault};
use crate::gateway::session::{ConnectMode, Identity, Output, ResourceQuery, Route, Session};
use crate::mcp::json::{self, Object};
use crate::mcp::origin::Origin;
use crate::mcp::revision::{self, Era, meta};
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;
use crate::stream::Chunk;

pub const SERVERS: [&str; 2] = ["a", "b"];

pub fn id(server: &str) -> ServerId {
    server.parse().unwrap()
}

pub fn call_timeout() -> Duration {
    Entry::default().call_timeout.0
}

/// Each server has the tool `echo`, and the resource `file:///SERVER`. `profile` has the keys of a profile.
pub fn catalog(profile: Value) -> Arc<Catalog> {
    let profile: Profile = serde_json::from_value(profile).unwrap();
    let items = |item: Value| serde_json::from_str(&json!([item]).to_string()).unwrap();
    let entry = |server: &str| {
        let listing = Listing {
            server: ServerInfo { capabilities: json!({"resources": {}}), ..ServerInfo::default() },
            tools: items(json!({"name": "echo", "inputSchema": {"type": "object"}})),
            prompts: Vec::new(),
            resources: Resources {
                listed: items(json!({"name": "r", "uri": format!("file:///{server}")})),
                templates: Vec::new(),
            },
        };
        (
            id(server),
            Ok(CatalogEntry::new(
                &id(server),
                &Entry::default(),
                Some((listing, false)),
                &profile,
                Naming::Merged,
            )
            .into()),
        )
    };
    let servers = SERVERS.map(entry).into();
    Catalog::new(Ok(profile).into(), Naming::Merged, servers).into()
}

pub struct Recorder {
    to_client: Vec<String>,
    pub is_client_full: bool,
    pub are_upstreams_full: bool,
    /// Has a buffer for each open connection.
    pub to_servers: BTreeMap<ServerId, Vec<u8>>,
    pub connecting: BTreeMap<ServerId, ConnectMode>,
    pub queries: Vec<ResourceQuery>,
    /// As the files have it.
    pub catalog: Arc<Catalog>,
    pub audited: Vec<Outcome>,
    last_random: u64,
}

impl Output for Recorder {
    fn send_to_client(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let mut message = Vec::new();
        write(&mut message);
        if !message.is_empty() {
            let message = String::from_utf8(message).unwrap();
            // Over HTTP, a reply under another route would leave its response open.
            if let Some(reply) =
                Object::parse(&message).filter(|it| it.get("result").or(it.get("error")).is_some())
            {
                assert!(
                    matches!(route, Route::Reply(id) if id == reply.get("id").unwrap().as_bytes()),
                    "{message}"
                );
            }
            self.to_client.push(message);
        }
    }

    fn is_client_full(&self) -> bool {
        self.is_client_full
    }

    fn upstream_buffer(&mut self, server: &ServerId) -> Option<&mut Vec<u8>> {
        self.to_servers.get_mut(server)
    }

    fn is_upstream_full(&self, _: &ServerId) -> bool {
        self.are_upstreams_full
    }

    fn connect(&mut self, entry: &CatalogEntry, mode: ConnectMode) {
        assert!(!self.to_servers.contains_key(&entry.id), "a second connection to {}", entry.id);
        assert_eq!(self.connecting.insert(entry.id.clone(), mode), None, "a second attempt for {}", entry.id);
    }

    fn fetch_resources(&mut self, query: ResourceQuery) {
        self.queries.push(query);
    }

    fn reload_catalog(&mut self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    fn look_for_updates(&mut self) {}

    fn audit(&mut self, record: Record) {
        self.audited.push(record.outcome);
    }

    fn keep_result(&mut self, _: &str) -> String {
        unreachable!("no test here has a profile with `max_result`")
    }

    fn kept_result(&mut self, _: &str) -> Option<Arc<str>> {
        None
    }

    fn sign(&mut self, parts: &[&str]) -> String {
        format!("{:x}", FxBuildHasher.hash_one(parts))
    }

    fn process_mark(&self, _: &CatalogEntry) -> String {
        String::new()
    }

    fn random_id(&mut self) -> String {
        self.last_random += 1;
        format!("{:032x}", self.last_random)
    }
}

/// A frame that the session has sent, with 0 in its holes.
#[derive(Debug)]
pub struct Sent {
    pub kind: Kind,
    pub number: u64,
    pub text: String,
}

impl Sent {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

pub struct Fixture {
    pub session: Session,
    pub out: Recorder,
    pub now: Instant,
    era: Era,
}

impl Fixture {
    pub fn new(era: Era) -> Self {
        Self::with_profile(era, json!({}))
    }

    /// The client speaks `era`, and supports elicitation.
    pub fn with_profile(era: Era, profile: Value) -> Self {
        let catalog = catalog(profile);
        let identity = Identity::new("key".into(), "/work".into(), &Origin::default(), true);
        let session = Session::new(identity, catalog.clone(), Links::default());
        let out = Recorder {
            to_client: Vec::new(),
            is_client_full: false,
            are_upstreams_full: false,
            to_servers: BTreeMap::new(),
            connecting: BTreeMap::new(),
            queries: Vec::new(),
            catalog,
            audited: Vec::new(),
            last_random: 0,
        };
        let mut it = Self { session, out, now: Instant::now(), era };
        if era == Era::Handshake {
            let params =
                json!({"protocolVersion": revision::WITH_BATCHES, "capabilities": {"elicitation": {}}});
            it.request(0, "initialize", params);
            it.client_got();
        }
        it
    }

    pub fn client_sends(&mut self, line: impl ToString) {
        self.session.on_client_input(&mut self.out, self.now, Chunk::Lines(line.to_string().into()));
    }

    pub fn request(&mut self, id: u64, method: &str, mut params: Value) {
        if self.era == Era::Stateless {
            params["_meta"] =
                json!({meta::VERSION: revision::STATELESS, meta::CAPABILITIES: {"elicitation": {}}});
        }
        self.client_sends(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    /// Calls the server's `echo`, with the request's id as an argument.
    pub fn call(&mut self, id: u64, server: &str) {
        self.request(id, "tools/call", json!({"name": format!("{server}__echo"), "arguments": {"call": id}}));
    }

    /// A stateless client repeats the call `first` under a new id, and answers all that `result` has asked.
    pub fn repeat(&mut self, id: u64, server: &str, first: u64, result: &Value, action: &str) {
        let keys = result["inputRequests"].as_object().unwrap().keys();
        let responses = Value::from_iter(keys.map(|key| (key, json!({"action": action}))));
        let params = json!({"name": format!("{server}__echo"), "arguments": {"call": first},
            "requestState": result["requestState"], "inputResponses": responses});
        self.request(id, "tools/call", params);
    }

    pub fn answer(&mut self, id: &Value, action: &str) {
        self.client_sends(json!({"id": id, "result": {"action": action}}));
    }

    pub fn cancel(&mut self, id: u64) {
        self.client_sends(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    pub fn client_got_text(&mut self) -> Vec<String> {
        mem::take(&mut self.out.to_client)
    }

    pub fn client_got(&mut self) -> Vec<Value> {
        self.client_got_text().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn client_got_one(&mut self) -> Value {
        let [message] = self.client_got().try_into().unwrap();
        message
    }

    /// The id and the fault's code of each failed tool result that the client has got.
    pub fn failures(&mut self) -> Vec<(u64, Code)> {
        let failure = |reply: &Value| Some((reply["id"].as_u64()?, code_of(reply)?));
        self.client_got().iter().filter_map(failure).collect()
    }

    pub fn connect(&mut self, server: &str, era: Era) {
        self.out.connecting.remove(&id(server)).expect("the session has asked for a connection");
        self.out.to_servers.insert(id(server), Vec::new());
        self.session.on_connected(&mut self.out, self.now, &id(server), Ok(era));
    }

    pub fn refuse_connection(&mut self, server: &str) {
        self.out.connecting.remove(&id(server)).expect("the session has asked for a connection");
        self.session.on_connected(&mut self.out, self.now, &id(server), Err(Fault::not_running(server)));
    }

    pub fn disconnect(&mut self, server: &str) {
        self.out.to_servers.remove(&id(server));
        self.session.on_disconnected(&mut self.out, self.now, &id(server));
    }

    /// Cuts the holes that the mux would cut.
    pub fn server_sends(&mut self, server: &str, kind: Kind, number: u64, body: impl ToString) {
        let body = body.to_string();
        let message = Object::parse(&body).unwrap_or_default();
        let params = message.object("params").unwrap_or_default();
        let mut splice = Splice::new(&body);
        if let Some(id) = message.get("id").or(params.get("progressToken")).or(params.get("requestId")) {
            splice.cut(id, ID);
        }
        if let Some(result) = message.get("result") {
            splice.cut(&result[1..1], EXTRA);
        }
        let mut frame = Vec::new();
        kind.write_spliced(&mut frame, number, &splice);
        self.session.on_frames(&mut self.out, self.now, &id(server), &frame);
    }

    pub fn reply(&mut self, server: &str, call: u64, result: Value) {
        self.server_sends(server, Kind::Reply, call, json!({"id": 0, "result": result}));
    }

    pub fn elicit(&mut self, server: &str, number: u64) {
        self.server_sends(
            server,
            Kind::ServerRequest,
            number,
            json!({"id": 0, "method": "elicitation/create", "params": {}}),
        );
    }

    pub fn fail(&mut self, server: &str, call: u64, code: Code) {
        self.server_sends(server, Kind::Failed, call, json::text(&code.fault("it failed", "")));
    }

    pub fn server_got(&mut self, server: &str) -> Vec<Sent> {
        let bytes = self.out.to_servers.get_mut(&id(server)).map(mem::take).unwrap_or_default();
        let sent = frame::frames(&bytes).map(|frame| {
            let mut text = Vec::new();
            frame.fill(&mut text, [b"0"; 2]);
            Sent { kind: frame.kind, number: frame.number, text: String::from_utf8(text).unwrap() }
        });
        sent.collect()
    }

    pub fn server_got_one(&mut self, server: &str, kind: Kind) -> Sent {
        let [sent] = self.server_got(server).try_into().unwrap();
        assert_eq!(sent.kind, kind);
        sent
    }

    /// Makes a first call to a server of `era`, and returns the call's number.
    pub fn deliver_call(&mut self, id: u64, server: &str, era: Era) -> u64 {
        self.call(id, server);
        self.connect(server, era);
        self.server_got_one(server, Kind::Request).number
    }

    /// Moves the clock on, and fires the timer at each deadline on the way.
    pub fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.session.next_deadline().filter(|&deadline| deadline <= end) {
            self.now = self.now.max(deadline);
            self.session.on_timer(&mut self.out, self.now);
        }
        self.now = end;
    }
}

/// The code of the gateway's fault in a failed tool result.
pub fn code_of(reply: &Value) -> Option<Code> {
    serde_json::from_value(reply["result"]["content"][0]["text"].clone()).ok()
}
