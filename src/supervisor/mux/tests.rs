//! What a mux passes to whom, and what holds under any order of events.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::server::MAX_WAITING_ANSWERS;
use super::*;
use crate::mcp::json;

#[derive(Default)]
struct Recorder {
    to_server: Vec<u8>,
    is_input_closed: bool,
    is_server_full: bool,
    to_clients: BTreeMap<ClientId, Vec<u8>>,
    full_clients: BTreeSet<ClientId>,
    own_replies: Vec<(u64, Result<String, String>)>,
    signals: Vec<Signal>,
    log: String,
}

impl Output for Recorder {
    fn server_buffer(&mut self) -> Option<&mut Vec<u8>> {
        (!self.is_input_closed).then_some(&mut self.to_server)
    }

    fn server_backlog(&self) -> Backlog {
        if self.is_server_full { Backlog::Full } else { Backlog::Empty }
    }

    fn close_server_input(&mut self) {
        self.is_input_closed = true;
    }

    fn client_buffer(&mut self, client: ClientId) -> Option<&mut Vec<u8>> {
        self.to_clients.get_mut(&client)
    }

    fn is_client_full(&self, client: ClientId) -> bool {
        self.full_clients.contains(&client)
    }

    fn reply_to_supervisor(&mut self, id: u64, outcome: Result<&str, &str>) {
        self.own_replies.push((id, outcome.map(str::to_owned).map_err(str::to_owned)));
    }

    fn signal(&mut self, signal: Signal) {
        self.signals.push(signal);
    }

    fn log(&mut self, text: &[u8]) {
        self.log += &String::from_utf8_lossy(text);
    }
}

fn crash() -> Ending {
    Ending { how: "crashed".into(), code: 1, last_output: String::new() }
}

struct Fixture {
    mux: Mux,
    out: Recorder,
    now: Instant,
}

impl Fixture {
    /// The clients are numbered from 1.
    fn new(share: Share, clients: usize) -> Self {
        let instance = InstanceId::serving(&"t".parse().unwrap(), share, "me", "/work".as_ref());
        let now = Instant::now();
        let mux = Mux::new(instance, (share != Share::All).then(|| "/work".into()), true, now);
        let mut it = Self { mux, out: Recorder::default(), now };
        for _ in 0..clients {
            it.attach();
        }
        it
    }

    fn attach(&mut self) -> ClientId {
        let client = self.mux.attach(self.now);
        self.out.to_clients.insert(client, Vec::new());
        client
    }

    fn detach(&mut self, client: ClientId) {
        self.out.to_clients.remove(&client);
        self.mux.detach(&mut self.out, self.now, client);
    }

    /// `@` in `body` is the hole for the id.
    fn client_sends(&mut self, client: ClientId, kind: Kind, number: u64, body: &str) {
        let mut splice = Splice::new(body);
        if let Some(hole) = body.matches('@').next() {
            splice.cut(hole, ID);
        }
        let mut frame = Vec::new();
        kind.write_spliced(&mut frame, number, &splice);
        self.mux.on_client_frames(&mut self.out, self.now, client, &frame);
    }

    fn call(&mut self, client: ClientId, number: u64) {
        let body = format!(r#"{{"id":@,"method":"tools/call","params":{{"from":[{client},{number}]}}}}"#);
        self.client_sends(client, Kind::Request, number, &body);
    }

    fn cancel(&mut self, client: ClientId, number: u64) {
        self.client_sends(
            client,
            Kind::Cancel,
            number,
            r#"{"method":"notifications/cancelled","params":{"requestId":@}}"#,
        );
    }

    fn server_sends(&mut self, line: impl ToString) {
        self.mux.on_server_output(&mut self.out, self.now, &Chunk::Lines(line.to_string().into()));
    }

    fn server_got(&mut self) -> Vec<Value> {
        let lines = String::from_utf8(mem::take(&mut self.out.to_server)).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each body has `0` in its hole.
    fn client_got(&mut self, client: ClientId) -> Vec<(Kind, u64, String)> {
        let bytes = self.out.to_clients.get_mut(&client).map(mem::take).unwrap_or_default();
        frame::frames(&bytes).map(|frame| (frame.kind, frame.number, frame.text("0"))).collect()
    }

    fn kinds(&mut self, client: ClientId) -> Vec<(Kind, u64)> {
        self.client_got(client).into_iter().map(|(kind, number, _)| (kind, number)).collect()
    }

    fn failure(&mut self, client: ClientId) -> Code {
        let [(Kind::Failed, _, fault)] = &self.client_got(client)[..] else { panic!("expected one failure") };
        serde_json::from_str::<Fault>(fault).unwrap().code
    }
}

#[test]
fn a_reply_and_its_progress_reach_their_client_with_no_other_byte_changed() {
    let mut it = Fixture::new(Share::All, 2);
    it.call(1, 5);
    it.call(2, 5);
    let id = it.server_got()[1]["id"].clone();
    it.server_sends(json!({"method": "notifications/progress", "params": {"progressToken": id}}));
    it.server_sends(format!(r#"{{ "result":{{"n":1.50,"s":"\u00e9"}} , "id":"{id}"}}"#));
    let got = it.client_got(2);
    assert_eq!((got[0].0, got[0].1), (Kind::Progress, 5));
    assert_eq!(got[1], (Kind::Reply, 5, r#"{ "result":{"n":1.50,"s":"\u00e9"} , "id":0}"#.into()));
    assert_eq!(it.kinds(1), []);
}

#[test]
fn an_exit_fails_the_delivered_calls_and_is_silent_on_the_others() {
    let mut it = Fixture::new(Share::All, 1);
    it.call(1, 1);
    it.mux.close_input(&mut it.out);
    it.call(1, 2);
    it.mux.on_exit(&mut it.out, &crash());
    assert_eq!(it.server_got().len(), 1);
    assert_eq!(it.kinds(1), [(Kind::Failed, 1), (Kind::Closed, 0)]);
}

#[test]
fn a_call_is_refused_undelivered_while_the_server_is_behind_or_has_drifted() {
    let mut it = Fixture::new(Share::All, 1);
    it.out.is_server_full = true;
    it.call(1, 1);
    assert_eq!(it.failure(1), Code::ToolUnavailable);
    it.out.is_server_full = false;
    it.mux.refuse_calls(Some(Fault::drifted("t", "1 added")));
    it.call(1, 2);
    assert_eq!(it.failure(1), Code::SchemaDrift);
    assert!(it.server_got().is_empty());
}

#[test]
fn a_server_that_asks_without_reading_gets_few_answers_until_it_has_caught_up() {
    for method in ["ping", "sampling/createMessage"] {
        let mut it = Fixture::new(Share::All, 2);
        let request = json!({"id": "x".repeat(MAX_WAITING_ANSWERS / 4), "method": method});
        it.out.is_server_full = true;
        (0..10).for_each(|_| it.server_sends(&request));
        assert_eq!(it.server_got().len(), 4);
        it.out.is_server_full = false;
        (0..10).for_each(|_| it.server_sends(&request));
        assert_eq!(it.server_got().len(), 10);
    }
}

#[test]
fn a_client_that_is_behind_loses_large_replies_but_not_small_ones() {
    let mut it = Fixture::new(Share::All, 1);
    it.out.full_clients.insert(1);
    it.call(1, 1);
    it.call(1, 2);
    it.server_sends(json!({"id": 1, "result": {"text": "x".repeat(SMALL)}}));
    assert_eq!(it.failure(1), Code::ResultTooLarge);
    it.server_sends(json!({"id": 2, "result": {}}));
    assert_eq!(it.kinds(1), [(Kind::Reply, 2)]);
}

#[test]
fn noise_is_logged_and_a_broken_reply_ends_its_call() {
    let mut it = Fixture::new(Share::All, 1);
    it.call(1, 1);
    it.call(1, 2);
    it.server_sends(r#"loading...{"jsonrpc":"2.0","id":1,"result":{}}"#);
    assert_eq!((it.kinds(1), it.out.log.as_str()), (vec![(Kind::Reply, 1)], "loading..."));
    it.server_sends(r#"{"jsonrpc":"2.0","id":2,"result":{"n":NaN}}"#);
    assert_eq!(it.failure(1), Code::UnknownResult);
}

#[test]
fn a_server_request_goes_only_to_the_one_client_that_can_have_caused_it() {
    let request = json!({"id": "q", "method": "elicitation/create"});
    let mut it = Fixture::new(Share::All, 2);
    it.call(1, 1);
    it.call(2, 1);
    it.cancel(1, 1);
    it.server_got();
    it.server_sends(&request);
    assert!(it.server_got()[0]["error"]["message"].as_str().unwrap().contains("cannot tell"));

    it.now += CANCEL_GRACE;
    it.server_sends(&request);
    let [(Kind::ServerRequest, number)] = it.kinds(2)[..] else { panic!("expected one request") };
    assert_eq!(it.kinds(1), []);
    for client in [1, 2, 2] {
        it.client_sends(client, Kind::Answer, number, &format!(r#"{{"id":@,"result":{client}}}"#));
    }
    assert_eq!(it.server_got(), [json!({"id": "q", "result": 2})]);
}

#[test]
fn roots_are_the_project_folder_unless_the_process_has_one_client_to_ask() {
    let request = json!({"id": 1, "method": "roots/list"});
    let mut it = Fixture::new(Share::Project, 1);
    it.server_sends(&request);
    assert_eq!(it.server_got()[0]["result"], json!({"roots": [{"uri": "file:///work"}]}));
    let mut it = Fixture::new(Share::Client, 1);
    it.server_sends(&request);
    assert_eq!(it.kinds(1)[0].0, Kind::ServerRequest);
}

#[test]
fn a_client_that_leaves_has_all_its_work_ended_at_the_server() {
    let mut it = Fixture::new(Share::All, 1);
    it.call(1, 1);
    it.client_sends(1, Kind::Subscribe, 1, "file:///a");
    it.server_sends(json!({"id": "q", "method": "elicitation/create"}));
    it.server_got();
    it.detach(1);
    let got = it.server_got();
    assert_eq!((&got[0]["params"]["requestId"], &got[1]["id"]), (&json!(1), &json!("q")));
    assert_eq!(got[2]["method"], "resources/unsubscribe");
}

#[test]
fn the_server_sees_one_subscription_however_many_clients_have_it() {
    let mut it = Fixture::new(Share::All, 3);
    it.client_sends(1, Kind::Subscribe, 7, "file:///a");
    it.client_sends(2, Kind::Subscribe, 8, "file:///a");
    let [request] = &it.server_got()[..] else { panic!("expected one request") };
    it.server_sends(json!({"id": request["id"], "result": {}}));
    for uri in ["file:///a/part", "file:///ab"] {
        it.server_sends(json!({"method": "notifications/resources/updated", "params": {"uri": uri}}));
    }
    assert_eq!(it.kinds(1), [(Kind::Subscribed, 7), (Kind::Notice, 7)]);
    assert_eq!(it.kinds(2), [(Kind::Subscribed, 8), (Kind::Notice, 8)]);
    assert_eq!(it.kinds(3), []);
    it.client_sends(1, Kind::Unsubscribe, 7, "");
    assert!(it.server_got().is_empty());
    it.client_sends(2, Kind::Unsubscribe, 8, "");
    assert_eq!(it.server_got()[0]["method"], "resources/unsubscribe");
}

#[test]
fn idleness_counts_from_the_last_reply() {
    let limit = Duration::from_secs(10);
    let mut it = Fixture::new(Share::All, 1);
    it.call(1, 1);
    it.now += 5 * limit;
    assert_eq!(it.mux.close_if_idle(&mut it.out, it.now, limit), Some(limit));
    it.server_sends(json!({"id": 1, "result": {}}));
    assert_eq!(it.mux.close_if_idle(&mut it.out, it.now + limit / 2, limit), Some(limit / 2));
    assert!(!it.out.is_input_closed);
    assert_eq!(it.mux.close_if_idle(&mut it.out, it.now + 2 * limit, limit), None);
    assert!(it.out.is_input_closed);
}

#[test]
fn the_supervisor_gets_its_own_replies_and_the_changes_of_lists() {
    let mut it = Fixture::new(Share::All, 1);
    let id = it.mux.request(&mut it.out, Era::Stateless, "tools/list", r#""cursor":"c""#);
    let params = &it.server_got()[0]["params"];
    assert!(params["cursor"] == "c" && params["_meta"].is_object());
    it.server_sends(json!({"id": id, "result": {"tools": []}}));
    it.server_sends(json!({"method": "notifications/tools/list_changed"}));
    assert_eq!(it.out.own_replies, [(id, Ok(r#"{"tools":[]}"#.into()))]);
    assert_eq!((it.out.signals.clone(), it.kinds(1)), (vec![Signal::ListChanged], vec![]));
}

proptest! {
    /// The server answers in any order, twice, or never. Clients come, cancel and go, and the input may close.
    #[test]
    fn every_call_ends_once_at_its_own_client_or_is_known_to_be_undelivered(
        steps in prop::collection::vec((0..40_u8, 0..64_usize), 0..200),
    ) {
        let mut it = Fixture::new(Share::All, 0);
        let mut clients = vec![it.attach(), it.attach(), it.attach()];
        let mut sent = Vec::new();
        let mut cancelled = BTreeSet::new();
        let mut unheard = BTreeSet::new();
        let mut answered: BTreeSet<(ClientId, u64)> = BTreeSet::new();
        let mut delivered: Vec<Value> = Vec::new();
        for (step, choice) in steps {
            let slot = choice % clients.len();
            let client = clients[slot];
            match step {
                0..16 => {
                    // Every client counts from 0, so the numbers of different clients collide.
                    let number = sent.iter().filter(|&&(sender, _)| sender == client).count() as u64;
                    sent.push((client, number));
                    it.call(client, number);
                    let is_accepted = !it.out.is_input_closed && !it.out.is_server_full;
                    prop_assert_eq!(!it.out.to_server.is_empty(), is_accepted);
                    if it.out.is_input_closed {
                        unheard.insert((client, number));
                    }
                }
                16..32 if !delivered.is_empty() => {
                    let request = &delivered[choice % delivered.len()];
                    it.server_sends(json!({"id": request["id"], "result": request["params"]}));
                    let call = serde_json::from_value(request["params"]["from"].clone()).unwrap();
                    if !cancelled.contains(&call) {
                        answered.insert(call);
                    }
                }
                32..36 if !sent.is_empty() => {
                    let (client, number) = sent[choice % sent.len()];
                    if !it.out.is_input_closed {
                        cancelled.insert((client, number));
                    }
                    it.cancel(client, number);
                }
                36 => {
                    it.detach(client);
                    clients[slot] = it.attach();
                }
                37 | 38 => it.out.is_server_full = choice < 16,
                39 if choice < 8 => it.mux.close_input(&mut it.out),
                _ => {}
            }
            delivered.extend(it.server_got().into_iter().filter(|message| message["method"] == "tools/call"));
        }
        it.mux.on_exit(&mut it.out, &crash());

        for client in clients {
            let mut frames = it.client_got(client);
            prop_assert_eq!(frames.pop().map(|frame| frame.0), Some(Kind::Closed));
            prop_assert!(frames.iter().all(|frame| sent.contains(&(client, frame.1))));
            for &(_, number) in sent.iter().filter(|&&(sender, _)| sender == client) {
                let from = json!([client, number]);
                let deliveries = delivered.iter().filter(|request| request["params"]["from"] == from).count();
                let call = (client, number);
                let endings = Vec::from_iter(frames.iter().filter(|frame| frame.1 == number));
                prop_assert!(deliveries <= 1);
                match (&endings[..], answered.contains(&call)) {
                    ([(Kind::Reply, _, reply)], true) => prop_assert!(reply.contains(&json::text(&from))),
                    ([(Kind::Failed, _, fault)], false) => {
                        prop_assert_eq!(deliveries == 1, fault.contains("UNKNOWN_RESULT"));
                    }
                    ([], false) => prop_assert!(cancelled.contains(&call) || unheard.contains(&call)),
                    _ => prop_assert!(false, "call {number} of client {client} ended as {endings:?}"),
                }
            }
        }
    }
}
