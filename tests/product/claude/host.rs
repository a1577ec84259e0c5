//! A host of the subagent engine protocol, which holds every frame and every run to the protocol's rules.

use std::process::Command;

use serde_json::{Value, json};

use super::string;
use crate::harness::Client;

pub struct Host {
    pub client: Client,
    /// The frames that have come and that the test has not asked for yet.
    frames: Vec<Value>,
    last_id: u64,
}

#[derive(Clone)]
pub struct Begun {
    request: u64,
    pub run_id: String,
    is_coarse: bool,
}

pub struct Finished {
    pub events: Vec<Value>,
    pub handle: Value,
    pub outcome: Value,
}

impl Finished {
    /// The types of the run's events, without repeats and `activity` events.
    pub fn story(&self) -> String {
        let mut types: Vec<_> = self
            .events
            .iter()
            .map(|event| string(&event["type"]))
            .filter(|kind| *kind != "activity")
            .collect();
        types.dedup();
        types.join(" ")
    }

    pub fn resume(&self) -> Value {
        json!({"recordId": "record", "resume": {"sessionRef": self.handle["sessionRef"]}})
    }
}

pub fn hello(config: Value) -> Value {
    json!({"protocolVersion": 1, "hostInfo": {"name": "test", "version": "1", "dataRoot": "/"}, "engineConfig": config})
}

fn check_frame(frame: &Value) {
    let keys: Vec<_> = frame.as_object().unwrap().keys().map(String::as_str).collect();
    match keys[..] {
        ["id", "result"] => assert!(frame["id"].is_u64()),
        ["error", "id"] => {
            assert!(string(&frame["error"]["code"]).starts_with("engine_"), "{frame}");
            assert!(
                !string(&frame["error"]["message"]).is_empty()
                    && !string(&frame["error"]["recovery"]).is_empty()
            );
        }
        ["method", "params"] => assert_eq!(frame["method"], "event"),
        ["id", "method", "params"] => {
            assert!(frame["id"].is_string() && string(&frame["method"]).starts_with("host/"))
        }
        _ => panic!("no frame has the keys of {frame}"),
    }
}

impl Host {
    pub fn spawn(command: Command) -> Self {
        Self { client: Client::spawn(command), frames: Vec::new(), last_id: 0 }
    }

    pub fn start(command: Command) -> Self {
        let mut host = Self::spawn(command);
        host.result("initialize", hello(json!({})));
        host
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.client.write(json!({"id": self.last_id, "method": method, "params": params}).to_string());
        self.last_id
    }

    pub fn answer(&mut self, request: &Value, result: Value) {
        self.client.write(json!({"id": request["id"], "result": result}).to_string());
    }

    /// The index of the first frame that matches. All reverse requests but `askUser` are answered as they
    /// come.
    #[track_caller]
    fn find(&mut self, is_meant: impl Fn(&Value) -> bool) -> usize {
        loop {
            if let Some(at) = self.frames.iter().position(&is_meant) {
                return at;
            }
            let frame: Value = serde_json::from_str(&self.client.line()).unwrap();
            check_frame(&frame);
            if frame["id"].is_string() && frame["method"] != "host/askUser" {
                self.answer(&frame, json!({"ok": true}));
            }
            self.frames.push(frame);
        }
    }

    #[track_caller]
    pub fn request_on(&mut self, channel: &str) -> Value {
        let at = self.find(|frame| frame["method"] == channel);
        self.frames.remove(at)
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        let at = self.find(|frame| frame["id"] == id);
        self.frames.remove(at)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.response(id);
        response.get("error").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// `params` need not have a `runId`.
    pub fn begin_with(&mut self, mut params: Value) -> Begun {
        let run_id = params["runId"].as_str().map_or(format!("run-{}", self.last_id), String::from);
        params["runId"] = json!(run_id);
        Begun {
            is_coarse: params["ctx"]["streamMode"] == "coarse",
            request: self.send("run", params),
            run_id,
        }
    }

    pub fn begin(&mut self, task: Value) -> Begun {
        self.begin_with(json!({"task": task, "ctx": {}}))
    }

    #[track_caller]
    pub fn run(&mut self, params: Value) -> Finished {
        let run = self.begin_with(params);
        self.finish(run)
    }

    #[track_caller]
    pub fn finish(&mut self, run: Begun) -> Finished {
        let at = self.find(|frame| frame["id"] == run.request);
        let response = self.frames.remove(at);
        let is_its_event =
            |frame: &mut Value| frame["method"] == "event" && frame["params"]["runId"] == run.run_id;
        let frames: Vec<_> = self.frames.extract_if(..at, is_its_event).collect();
        assert!(frames.iter().zip(1..).all(|(frame, seq)| frame["params"]["seq"] == seq));
        let events: Vec<_> = frames.iter().map(|frame| frame["params"]["event"].clone()).collect();
        let result = response.get("result").unwrap_or_else(|| panic!("{response}"));
        let finished =
            Finished { events, handle: result["handle"].clone(), outcome: result["outcome"].clone() };
        check_run(&finished, run.is_coarse);
        finished
    }
}

fn check_run(Finished { events, handle, outcome }: &Finished, is_coarse: bool) {
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    assert_eq!(events.iter().rfind(|event| event["type"] != "error").unwrap()["type"], "turn_end");
    let joined: String = of("text_delta").map(|event| string(&event["delta"])).collect();
    assert_eq!(joined, if is_coarse { "" } else { string(&outcome["content"]) });
    assert!(of("message_end").next().is_some());
    for usage in of("message_end").filter_map(|event| event.get("usage")).chain(outcome.get("usage")) {
        assert!(
            ["input", "output", "cacheRead", "cacheWrite"].iter().all(|count| usage[count].is_u64()),
            "{usage}"
        );
    }
    assert!(
        of("tool_start").map(|event| &event["toolName"]).eq(of("tool_end").map(|event| &event["toolName"]))
    );
    let members = events.iter().chain([handle, outcome]).flat_map(|object| object.as_object().unwrap());
    assert!(members.into_iter().all(|(key, value)| !value.is_null() || key == "exitCode"));
    assert!(handle["v"] == 1 && handle["engineId"] == "claude" && handle["adapterVersion"].is_string());
    assert!(handle["sessionRef"].as_object().unwrap().values().all(Value::is_string));
}
