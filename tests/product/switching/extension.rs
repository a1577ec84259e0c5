//! How the extension's actions are listed, checked and run. A shell script stands in for its command.

use std::fs;

use serde_json::{Value, json};

use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{Client, SETSID, World, assert_has, assert_mentions, eventually, text_of};

const ID: &str = "chat-loop-extension";
pub const TOKEN: &str = "01234567-89ab-cdef-0123-456789abcdef";
pub const INTENT: &str = "0123456789abcdef0123456789abcdef";
/// It notes each run in `runs`, then does what the file `behaviour` says.
const STAND_IN: &str = r#"echo "$PWD: $* <$(cat)" >>"$HOME/runs"; cd; . ./behaviour"#;

fn linger() -> String {
    format!("trap '' TERM; {SETSID} sleep 300 & echo $! >>pids; sleep 300 & echo $! >>pids; echo $$ >>pids")
}

pub struct Stage {
    pub client: Client,
    pub world: World,
}

/// That of a success.
pub fn receipt(words: &str, value: Value) -> Value {
    let command = format!("extension {words}");
    json!({"contract": "chat-loop.extension-cli.v1", "event": "RESULT", "command": command, "ok": true, "value": value})
}

impl Stage {
    pub fn new(flags: &[&str]) -> Self {
        Self::with_command(flags, &["sh", "-c", STAND_IN, "sh"])
    }

    fn with_command(flags: &[&str], command: &[&str]) -> Self {
        let (world, args) = (World::new(), [&["extension"], flags, &["--"], command].concat());
        world.store(&format!("registry/{ID}.toml"), format!("enabled = true\nargs = {}", json!(args)));
        world.write("behaviour", "");
        Self { client: world.client(), world }
    }

    pub fn call(&mut self, action: &str, arguments: Value) -> Value {
        self.client.call(&format!("chat_loop_extension__{action}"), arguments)
    }

    /// The command prints `output`, and then runs `script`.
    pub fn prints(&mut self, output: impl ToString, script: &str) -> &mut Self {
        self.world.write("output", output.to_string());
        self.world.write("behaviour", format!("cat output; {script}"));
        self
    }

    /// The code of a call that must fail.
    #[track_caller]
    pub fn fails(&mut self, action: &str, arguments: Value) -> String {
        let response = self.call(action, arguments);
        assert_eq!(response["result"]["isError"], true, "{response}");
        text_of(&response).into()
    }

    fn lines(&self, file: &str) -> Vec<String> {
        self.world.read(file).lines().map(String::from).collect()
    }

    /// Begins an action that starts [`linger`], and goes on with `script` once its processes are known.
    fn begin_lingering(&mut self, script: &str) -> (u64, Vec<Known>) {
        self.world.write("pids", "");
        let _ = fs::remove_file(self.world.path("go"));
        self.world
            .write("behaviour", format!("{}; until [ -e go ]; do sleep 0.01; done; {script}", linger()));
        let call = self.client.begin("chat_loop_extension__reload", json!({}));
        eventually("it has its descendants", || self.lines("pids").len() == 3);
        let tree = self.lines("pids").iter().map(|pid| self.world.process(pid.parse().unwrap())).collect();
        self.world.write("go", "");
        (call, tree)
    }
}

#[test]
fn seven_actions_are_listed_with_nothing_running() {
    let mut stage = Stage::new(&[]);
    let tool = |name: &str, required: &[&str], is_read_only: bool| {
        let schema = json!({"type": "object", "required": required, "additionalProperties": false});
        json!({"name": format!("chat_loop_extension__{name}"), "inputSchema": schema, "annotations": {"readOnlyHint": is_read_only}})
    };
    let mut listed = stage.client.result("tools/list", json!({}))["tools"].take();
    listed.as_array_mut().unwrap().sort_by_key(|tool| tool["name"].to_string());
    let expected = [
        tool("chat_dom", &[], true),
        tool("chat_screenshot", &[], false),
        tool("chat_text", &[], true),
        tool("clean", &["tabId"], false),
        tool("continue", &["turnToken"], false),
        tool("handoff", &["turnToken"], false),
        tool("reload", &[], false),
    ];
    assert_has(&listed, json!(expected));
    assert_eq!(stage.world.manager_pid(), None);
}

#[test]
fn each_action_runs_once_with_its_words_and_its_input() {
    let mut stage = Stage::new(&[]);
    let turn = |key: &str, value: Value| json!({"turnToken": TOKEN, key: value});
    let cases = [
        ("chat_text", json!({}), "chat text"),
        ("chat_dom", json!({}), "chat dom"),
        ("chat_screenshot", json!({}), "chat screenshot"),
        ("reload", json!({}), "reload"),
        ("clean", json!({"tabId": 7.0}), "clean 7"),
        ("clean", json!({"tabId": 9_007_199_254_740_991_u64}), "clean 9007199254740991"),
        ("continue", turn("nextPrompt", json!("$(touch x); 'é'")), "continue"),
        ("continue", turn("nextPrompt", json!("😀".repeat(2000))), "continue"),
        ("continue", turn("lookup", json!(true)), "continue"),
        ("handoff", json!({"turnToken": TOKEN}), "handoff"),
        ("handoff", turn("reason", json!("")), "handoff"),
        ("handoff", turn("intentId", json!(INTENT)), "handoff"),
    ];
    let mut expected = Vec::new();
    for (action, arguments, words) in cases {
        let input = arguments.get("turnToken").map_or(String::new(), |_| arguments.to_string());
        expected.push(format!("/tmp: extension {words} <{input}"));
        let response = stage
            .prints(receipt(words, json!({"status": "ACCEPTED_UNVERIFIED"})), "")
            .call(action, arguments);
        assert!(
            text_of(&response).starts_with("ACCEPTED_UNVERIFIED:") && response["result"]["isError"] != true,
            "{response}"
        );
    }
    assert_eq!(stage.lines("runs"), expected);
}

#[test]
fn bad_arguments_are_refused_before_anything_runs() {
    let mut stage = Stage::new(&[]);
    let tabs = [json!(0), json!(-1), json!(1.5), json!("7"), json!(null), json!(9_007_199_254_740_992_u64)];
    let prompts = [
        json!(""),
        json!(" \n\u{feff}"),
        json!("a\tb"),
        json!("a\r\n"),
        json!(5),
        json!("😀".repeat(2000) + "a"),
    ];
    let mut cases =
        vec![("reload", json!({"a": 1})), ("clean", json!({})), ("clean", json!({"tabId": 1, "a": 1}))];
    cases.extend(tabs.map(|tab| ("clean", json!({"tabId": tab}))));
    cases.extend(prompts.map(|prompt| ("continue", json!({"turnToken": TOKEN, "nextPrompt": prompt}))));
    cases.extend(
        [json!("a\nb"), json!("a".repeat(401)), json!(null)]
            .map(|why| ("handoff", json!({"turnToken": TOKEN, "reason": why}))),
    );
    cases.extend(
        [TOKEN.to_uppercase(), INTENT.into(), format!("{TOKEN}\n")]
            .map(|token| ("handoff", json!({"turnToken": token}))),
    );
    cases.extend([("handoff", json!({})), ("continue", json!({"turnToken": TOKEN}))]);
    for (action, own, others) in [("continue", "nextPrompt", "reason"), ("handoff", "reason", "nextPrompt")] {
        for mut arguments in [
            json!({"lookup": false}),
            json!({"lookup": true, "intentId": INTENT}),
            json!({"lookup": true, own: "a"}),
            json!({"intentId": INTENT, own: "a"}),
            json!({"intentId": INTENT.to_uppercase()}),
            json!({others: "a"}),
        ] {
            arguments["turnToken"] = TOKEN.into();
            cases.push((action, arguments));
        }
    }
    for (action, arguments) in cases {
        assert_eq!(stage.fails(action, arguments.clone()), "INVALID_ARGUMENT", "{action} {arguments}");
    }
    assert_eq!(stage.call("reload", json!([]))["error"]["message"], "INVALID_ARGUMENT");
    assert_eq!(stage.lines("runs"), [""; 0]);
}

#[test]
fn a_timeout_ends_the_whole_tree_before_it_is_reported() {
    let mut stage = Stage::new(&["--timeout", "5s"]);
    let (call, tree) = stage.begin_lingering("wait");
    assert_eq!(text_of(&stage.client.response(call)), "RESULT_TIMEOUT");
    assert_gone(&tree);
    assert_eq!(stage.lines("runs").len(), 1);
}

#[test]
fn nothing_is_left_after_a_flood_an_exit_a_cancellation_or_a_stop() {
    let mut stage = Stage::new(&[]);
    for (script, code) in
        [("yes", "RESULT_TOO_LARGE"), ("echo broken >&2; exit 3", "INVALID_EXTENSION_REPLY")]
    {
        let (call, tree) = stage.begin_lingering(script);
        assert_eq!(text_of(&stage.client.response(call)), code);
        assert_gone(&tree);
    }
    eventually("its errors are logged", || {
        stage.world.stored(&format!("tools/{ID}/tool.log")).contains("broken")
    });

    let (call, tree) = stage.begin_lingering("wait");
    stage.client.notify("cancelled", json!({"requestId": call}));
    await_gone(&tree);

    let (_, tree) = stage.begin_lingering("wait");
    stage.world.ok(&["stop", ID]);
    assert_gone(&tree);
}

#[test]
fn a_command_that_is_missing_is_named() {
    let mut stage = Stage::with_command(&[], &["no-such-program"]);
    let response = stage.call("reload", json!({}));
    assert_eq!(text_of(&response), "TOOL_UNAVAILABLE");
    assert_mentions(response, &["no-such-program", "Nothing was done"]);
}
