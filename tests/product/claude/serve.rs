//! nx-ce's `serve` and `status`.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::mpsc;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Lab, error_output, string};
use crate::harness::http::Background;
use crate::harness::outside::json_from;
use crate::harness::processes::{Known, exit_code};
use crate::harness::{PATIENCE, assert_has, assert_mentions};

fn framed(payload: impl AsRef<[u8]>) -> Vec<u8> {
    [&(payload.as_ref().len() as u32).to_le_bytes(), payload.as_ref()].concat()
}

fn read_frame(from: &mut impl Read) -> Option<Value> {
    let mut len = [0; 4];
    from.read_exact(&mut len).ok()?;
    let mut payload = vec![0; u32::from_le_bytes(len) as usize];
    from.read_exact(&mut payload).unwrap();
    Some(serde_json::from_slice(&payload).unwrap())
}

pub struct Served {
    pub child: Background,
    frames: mpsc::Receiver<Value>,
}

impl Served {
    pub fn start(lab: &Lab, flags: &[&str]) -> Self {
        let mut child =
            lab.command(&["serve"]).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, (sender, frames)) = (child.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_frame(&mut stdout)).try_for_each(|frame| sender.send(frame))
        });
        Self { child: Background(child), frames }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.child.0.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.write(&framed(message.to_string()));
    }

    #[track_caller]
    fn frame(&mut self) -> Value {
        self.frames.recv_timeout(PATIENCE).unwrap()
    }

    fn ping(&mut self) -> Value {
        self.send(json!({"type": "ping"}));
        self.frame()
    }

    /// The frames up to the next `done` or `error`.
    pub fn until_end(&mut self) -> Vec<Value> {
        let mut frames = vec![self.frame()];
        while !matches!(string(&frames.last().unwrap()["type"]), "done" | "error") {
            frames.push(self.frame());
        }
        frames
    }

    pub fn ask(&mut self, prompt: &str) -> Vec<Value> {
        self.send(json!({"id": "q", "type": "query", "prompt": prompt}));
        self.until_end()
    }

    pub fn close(&mut self) -> Option<i32> {
        drop(self.child.0.stdin.take());
        exit_code(&mut self.child.0)
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn every_kind_of_frame_carries_its_querys_id_and_one_process_serves_them_all() {
    let lab = Lab::new();
    let mut served = Served::start(&lab, &[]);
    assert_eq!(served.ping(), json!({"type": "pong", "sessionId": null}));
    let thought = served.ask("think");
    let (session, cli) = (string(&thought[2]["sessionId"]), Known::child(&served.child.0).tree()[2]);
    assert_eq!(
        json!(thought),
        json!([
            {"id": "q", "type": "thinking", "content": "let me see"},
            {"id": "q", "type": "text", "content": "thought"},
            {"id": "q", "type": "done", "sessionId": session},
        ])
    );
    let used = served.ask("bash echo hi");
    assert_has(
        &used[0],
        json!({"id": "q", "type": "tool_use", "name": "Bash", "input": {"command": "echo hi"}}),
    );
    assert!(string(&used[0]["toolUseId"]).starts_with("toolu_") && used[1]["content"] == "tool said: hi");
    assert_has(&served.ask("bash touch made")[2], json!({"type": "done", "denied": [{"tool": "Bash"}]}));
    assert_has(&served.ask("status 400")[0], json!({"id": "q", "type": "error", "code": "API_ERROR"}));
    assert_eq!(served.ask("say still here")[0]["content"], "still here");
    assert!(cli.is_alive());
}

#[test]
#[ignore = "needs the Claude CLI"]
fn during_a_turn_a_ping_is_answered_64_queries_wait_and_the_next_is_refused() {
    let lab = Lab::new();
    let mut served = Served::start(&lab, &[]);
    let session = served.ask("one").pop().unwrap()["sessionId"].take();
    served.send(json!({"id": 0, "type": "query", "prompt": format!("gate {}", lab.world.path("open"))}));
    (1..=65).for_each(|id| served.send(json!({"id": id, "type": "query", "prompt": "turns"})));
    assert_has(&served.frame(), json!({"id": 65, "type": "error", "code": "BUSY"}));
    assert_eq!(served.ping(), json!({"type": "pong", "sessionId": session}));
    lab.write("open", "");
    assert_has(&served.until_end()[1], json!({"id": 0, "type": "done"}));
    for id in 1..=64 {
        assert_has(
            &json!(served.until_end()),
            json!([{"id": id, "content": format!("turns: {}", id + 2)}, {"id": id, "type": "done"}]),
        );
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_malformed_or_oversized_frame_gets_an_error_and_the_stream_stays_in_step() {
    let lab = Lab::new();
    let mut served = Served::start(&lab, &[]);
    let pings = framed(r#"{"type":"ping"}"#).repeat(600_000);
    let malformed: [(&[u8], _); 7] = [
        (&pings, "too large"),
        (b"{not json", "not JSON"),
        (b"\"\xff\"", "not JSON"),
        (b"", "not JSON"),
        (b"[]", "unknown `type`"),
        (br#"{"id":7,"type":"query"}"#, "`prompt`"),
        (br#"{"id":7,"type":"query","prompt":" "}"#, "empty"),
    ];
    for (payload, said) in malformed {
        served.write(&framed(payload));
        let error = served.frame();
        assert_mentions(&error["content"], &[said]);
        assert_eq!((&error["type"], error["id"] == 7), (&json!("error"), payload.starts_with(b"{\"id")));
    }
    let largest = format!(r#"{{"type":"ping","pad":"{}"}}"#, " ".repeat((10 << 20) - 24));
    served.write(&framed(largest));
    assert_eq!(served.frame()["type"], "pong");
    served.write(&framed(r#"{"id":"h","type":"query","prompt":"say half \ud83d"}"#));
    assert_has(&served.until_end()[0], json!({"id": "h", "content": "half \u{fffd}"}));

    let cut_short = lab.write("frames", [framed(r#"{"type":"ping"}"#), vec![9, 0, 0, 0, b'{']].concat());
    let output =
        lab.command(&["serve", "--name=file"]).stdin(File::open(cut_short).unwrap()).output().unwrap();
    let mut output = output.stdout.as_slice();
    assert_eq!(read_frame(&mut output).unwrap()["type"], "pong");
    assert_mentions(read_frame(&mut output).unwrap(), &["ended within a frame"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_state_outlives_a_crash_and_is_resumed_but_not_a_clean_exit() {
    let (lab, flags) = (Lab::new(), ["--name", "a b/é", "--model", "haiku"]);
    let (status, file) =
        (|args: &[&str]| json_from(lab.command(&["status"]).args(args)), ".nx-ce/instances/a_b__.json");
    assert_eq!(status(&[]), json!([]));
    for (signal, turns) in [(Signal::KILL, "turns: 1"), (Signal::TERM, "turns: 2")] {
        let mut served = Served::start(&lab, &flags);
        let frames = served.ask("turns");
        assert_eq!(frames[0]["content"], turns);
        let state = status(&flags[..2]);
        assert_has(
            &state,
            json!({"name": "a b/é", "pid": served.child.0.id(), "sessionId": frames[1]["sessionId"], "model": "haiku"}),
        );
        assert!(humantime::parse_rfc3339(string(&state["startedAt"])).is_ok());
        assert_eq!(status(&[]), json!([{"name": "a_b__", "state": state}]));
        assert_mentions(
            error_output(lab.command(&["serve"]).args(flags)),
            &["BUSY", &served.child.0.id().to_string()],
        );
        Known::child(&served.child.0).signal(signal);
        exit_code(&mut served.child.0);
    }
    // The file is written as an editor on Windows would save it.
    lab.write(file, format!("\u{feff}{}\r\n", lab.world.read(file).trim()));
    let mut served = Served::start(&lab, &flags);
    assert_eq!(served.ask("turns")[0]["content"], "turns: 3");
    assert!(served.close() == Some(0) && !lab.has(file));

    lab.write(file, "{broken");
    let output = lab.command(&["status"]).output().unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stderr), &[file, "is ignored", "line 1"]);
    for left in ["{broken", r#"{"sessionId":"0b9c1c1e-7f55-4a5e-9d55-3f7d0c5f1a11"}"#] {
        lab.write(file, left);
        assert_eq!(Served::start(&lab, &flags).ask("turns")[0]["content"], "turns: 1");
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_prompt_may_be_content_blocks() {
    let lab = Lab::new();
    let mut served = Served::start(&lab, &[]);
    let blocks = json!([{"type": "text", "text": "first"}, {"type": "text", "text": "say second"}]);
    served.send(json!({"id": 1, "type": "query", "prompt": blocks}));
    assert_has(&json!(served.until_end()), json!([{"content": "second"}, {"type": "done"}]));
    assert_mentions(lab.last_request(), &["first"]);
    served.send(json!({"id": 2, "type": "query", "prompt": [1]}));
    assert_has(&served.frame(), json!({"id": 2, "type": "error", "code": "INVALID_ARGUMENT"}));
}
