//! What each front of the Claude engine adds to the bare CLI's time to first token, and in memory.
//!
//! The CLI is the real one with the flags that we give it, and its API a stand-in that answers at once.
//! The two take turns, and each time is the median of the differences within the pairs.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::memory::Memory;
use super::report::Target::AtMost;
use super::report::{Report, median};
use super::site::Site;

const COLD_ROUNDS: usize = 61;
const WARM_ROUNDS: usize = 101;
const SPARE_ROUNDS: usize = 21;
/// Long enough for a spare process to have started, so that it competes with neither side.
const SPARE_START: Duration = Duration::from_secs(1);
const PROMPT: &str = "say hi";
const FLAGS: &str = "--print --input-format=stream-json --output-format=stream-json --verbose \
    --include-partial-messages --permission-prompt-tool=stdio --permission-mode=default --setting-sources=user \
    --settings={\"useAutoModeDuringPlan\":false}";

#[derive(Clone, Copy, PartialEq)]
enum Front {
    /// With where in its lines the first words are looked for.
    Bare(&'static str),
    Tools,
    Serve,
    Engine,
}

struct Stage {
    site: Site,
    api: Child,
    env: Vec<(&'static str, String)>,
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn cli() -> PathBuf {
    in_repository(".outside/node_modules/.bin/claude")
}

impl Stage {
    fn new(program: &Path) -> Self {
        let mut api = Command::new(in_repository(".outside/venv/bin/python"));
        let mut api =
            api.arg(in_repository("tests/outside/messages_api.py")).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(api.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let env = vec![
            ("ANTHROPIC_BASE_URL", format!("http://127.0.0.1:{port}")),
            ("ANTHROPIC_API_KEY", "made-up-key".into()),
            ("CLAUDE_PATH", cli().to_str().unwrap().into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".into()),
        ];
        Self { site: Site::new(program), api, env }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.site.command(args);
        command.envs(self.env.clone());
        command
    }

    fn bare_cli(&self) -> Command {
        let (ours, mut bare) = (self.command(&[]), Command::new(cli()));
        bare.env_clear().envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
        bare.args(FLAGS.split(' ')).arg(format!("--session-id={}", uuid::Uuid::new_v4()));
        bare.current_dir(ours.get_current_dir().unwrap());
        bare
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.api.kill().unwrap();
        self.api.wait().unwrap();
    }
}

/// One conversation, through one front.
struct Talk {
    front: Front,
    child: Child,
    output: BufReader<ChildStdout>,
    /// From when the next prompt is timed, if that is earlier than its sending.
    launched: Option<Instant>,
    name: String,
    session_ref: Value,
}

impl Talk {
    /// The bare CLI and `serve` are timed with their start. A gateway and an engine serve many
    /// conversations, so their own start is not counted.
    fn open(front: Front, stage: &Stage) -> Self {
        let mut command = match front {
            Front::Bare(_) => stage.bare_cli(),
            Front::Tools => stage.command(&["mcp"]),
            Front::Serve => stage.command(&["claude", "serve"]),
            Front::Engine => stage.command(&["claude", "engine"]),
        };
        let launched = matches!(front, Front::Bare(_) | Front::Serve).then(Instant::now);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, name) = (BufReader::new(child.stdout.take().unwrap()), uuid::Uuid::new_v4().to_string());
        let mut talk = Self { front, child, output, launched, name, session_ref: Value::Null };
        if launched.is_none() {
            let version = if front == Front::Tools { json!("2025-11-25") } else { json!(1) };
            talk.send(&talk.request("initialize", json!({"protocolVersion": version, "capabilities": {}})));
            talk.receive();
        }
        talk
    }

    fn request(&self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if self.front == Front::Tools {
            request["jsonrpc"] = "2.0".into();
        }
        request
    }

    fn send(&mut self, message: &Value) {
        let text = message.to_string();
        let bytes = match self.front {
            Front::Serve => [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat(),
            _ => (text + "\n").into(),
        };
        self.child.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    }

    fn receive(&mut self) -> Value {
        let (mut bytes, mut len) = (Vec::new(), [0; 4]);
        if self.front == Front::Serve {
            self.output.read_exact(&mut len).unwrap();
            (&mut self.output).take(u32::from_le_bytes(len).into()).read_to_end(&mut bytes).unwrap();
        } else {
            self.output.read_until(b'\n', &mut bytes).unwrap();
        }
        serde_json::from_slice(&bytes).unwrap()
    }

    /// The prompt, and where the messages that answer it have the first token and the end.
    fn script(&self) -> (Value, &'static str, &'static str) {
        match self.front {
            Front::Bare(token) => {
                let (id, message) =
                    (uuid::Uuid::new_v4().to_string(), json!({"role": "user", "content": PROMPT}));
                (
                    json!({"type": "user", "uuid": id, "client_composed": true, "message": message}),
                    token,
                    "/result",
                )
            }
            Front::Tools => {
                let arguments = json!({"prompt": PROMPT, "name": self.name});
                let params =
                    json!({"name": "claude__query", "arguments": arguments, "_meta": {"progressToken": 1}});
                (self.request("tools/call", params), "/params/message", "/result")
            }
            Front::Serve => (json!({"id": 1, "type": "query", "prompt": PROMPT}), "/content", "/sessionId"),
            Front::Engine => {
                let anchor = self.session_ref.is_object().then(|| json!({"sessionRef": self.session_ref}));
                let params = json!({"runId": "a", "task": {"prompt": PROMPT}, "resume": {"recordId": "a", "resume": anchor}});
                (self.request("run", params), "/params/event/delta", "/result")
            }
        }
    }

    /// The milliseconds to the first token.
    fn turn(&mut self) -> f64 {
        let (prompt, token, end) = self.script();
        let (began, mut first) = (self.launched.take().unwrap_or_else(Instant::now), None);
        self.send(&prompt);
        loop {
            let message = self.receive();
            // A reply that ends before any progress is due has its token in the result.
            let mut texts =
                [token, "/result/structuredContent/text"].into_iter().filter_map(|at| message.pointer(at));
            if texts.any(|text| text == "hi") {
                first.get_or_insert(began.elapsed());
            }
            if message["id"].is_string() {
                self.send(&json!({"id": message["id"], "result": {"ok": true}}));
            }
            if message.pointer(end).is_some() {
                self.session_ref = message["result"]["handle"]["sessionRef"].clone();
                // The CLI goes on for a moment after its result, which the other must not pay for.
                std::thread::sleep(Duration::from_millis(30));
                return first.unwrap_or_else(|| panic!("no token before {message}")).as_secs_f64() * 1e3;
            }
        }
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.child.wait().unwrap();
    }
}

/// Each pair is ours and the bare CLI's.
fn added(report: &mut Report, what: &str, pairs: impl Iterator<Item = (f64, f64)>) {
    let pairs: Vec<_> = pairs.collect();
    let what = format!(
        "{what}: ms added to the CLI's {:.0} to first token",
        median(pairs.iter().map(|pair| pair.1))
    );
    report.amount(&what, median(pairs.iter().map(|(ours, bare)| ours - bare)), AtMost(5.0));
}

/// Of a front and the keeper of its one conversation.
fn memory(front: u64) -> Memory {
    let children = std::fs::read_to_string(format!("/proc/{front}/task/{front}/children")).unwrap();
    let [front, keeper] = [front, children.trim().parse().unwrap()].map(Memory::of);
    Memory { private: front.private + keeper.private, proportional: front.proportional + keeper.proportional }
}

pub fn measure(program: &Path, report: &mut Report) {
    let stage = Stage::new(program);
    // Stopping it ends its warm processes, which would compete for the core.
    let restart_tools = || {
        let receipt: Value =
            serde_json::from_slice(&stage.command(&["restart", "claude"]).output().unwrap().stdout).unwrap();
        receipt["results"][0]["pid"].as_u64().unwrap()
    };
    let mut tools = restart_tools();
    for (front, name) in
        [(Front::Tools, "claude__query"), (Front::Serve, "claude serve"), (Front::Engine, "claude engine")]
    {
        // nx-ce's frames hold whole blocks, which the CLI has only after their tokens.
        let bare =
            Front::Bare(if front == Front::Serve { "/message/content/0/text" } else { "/event/delta/text" });
        let mut first_turn = |front| {
            let time = Talk::open(front, &stage).turn();
            if front == Front::Tools {
                tools = restart_tools();
            }
            time
        };
        // Each goes first as often as the other, so neither always follows the same one's exit.
        let cold = |round: usize| match round % 2 {
            0 => (first_turn(front), first_turn(bare)),
            _ => {
                let bare = first_turn(bare);
                (first_turn(front), bare)
            }
        };
        added(report, &format!("{name}, cold"), (0..COLD_ROUNDS).map(cold));
        let (mut ours, mut bare) = (Talk::open(front, &stage), Talk::open(bare, &stage));
        added(
            report,
            &format!("{name}, warm"),
            (0..=WARM_ROUNDS).map(|_| (ours.turn(), bare.turn())).skip(1),
        );
        let pid = if front == Front::Tools { tools } else { ours.child.id().into() };
        memory(pid).report(report, name, 4.0);
    }
    stage
        .site
        .store("registry/claude.toml", r#"args = ["claude", "mcp", "--spare", "~", "--keep-warm", "0s"]"#);
    restart_tools();
    let from_spare = |_| {
        std::thread::sleep(SPARE_START);
        let ours = Talk::open(Front::Tools, &stage).turn();
        std::thread::sleep(SPARE_START);
        (ours, Talk::open(Front::Bare("/event/delta/text"), &stage).turn())
    };
    let pairs = Vec::from_iter((0..SPARE_ROUNDS).map(from_spare));
    report.ratio("claude__query: first token from a spare against the cold CLI's, ms", &pairs, AtMost(0.4));
}
