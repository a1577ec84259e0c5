//! The Claude engine through each of its fronts. The CLI is the real one, and its API a stand-in.

mod engine;
mod engine_read;
mod failures;
mod host;
mod limits;
mod options;
mod permissions;
mod processes;
mod restarts;
mod serve;
mod tools;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::claude::MessagesApi;
use crate::harness::outside::json_from;
use crate::harness::processes::Known;
use crate::harness::{Client, Era, SETSID, World, eventually};

/// A world in which Claude works. Its user lets Claude run `linger`, and nothing else that would ask.
pub struct Lab {
    world: World,
    api: MessagesApi,
}

/// Runs the script `linger`, which ignores TERM, and has a child in a session of its own.
pub const RUN_LINGER: &str = "bash sh linger";

impl Lab {
    pub fn new() -> Self {
        let world = World::new();
        let lab = Self { api: MessagesApi::start(&world), world };
        let daemon = "sh -c 'echo $$ > ~/daemon.pid; exec sleep 600' </dev/null >/dev/null 2>&1";
        lab.write(
            "linger",
            format!("trap '' TERM\n{SETSID} {daemon} &\necho $$ > ~/shell.pid\nexec sleep 600\n"),
        );
        lab.write(
            ".claude/settings.json",
            json!({"permissions": {"allow": ["Bash(sh linger)"]}}).to_string(),
        );
        lab
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        self.world.write(name, contents)
    }

    pub fn has(&self, name: &str) -> bool {
        Path::new(&self.world.path(name)).exists()
    }

    /// `chatloop-tools claude …`
    pub fn command(&self, args: &[&str]) -> Command {
        self.api.direct(self.world.command(&[&["claude"], args].concat()))
    }

    #[track_caller]
    pub fn query(&self, args: &[&str]) -> Value {
        json_from(&mut self.command(&[&["query"], args].concat()))
    }

    /// Starts the built-in with these flags in its entry.
    pub fn start(&self, flags: &[&str]) {
        self.world
            .store("registry/claude.toml", format!("args = {}", json!([&["claude", "mcp"], flags].concat())));
        assert_eq!(World::receipt(&mut self.api.direct(self.world.command(&["start", "claude"]))).0, 0);
    }

    /// A client that can put questions to its user.
    pub fn client_with_elicitation(&self, era: Era) -> Client {
        self.world.client_with(era, json!({"elicitation": {}}))
    }

    pub fn last_request(&self) -> Value {
        MessagesApi::requests(&self.world).pop().unwrap()
    }

    /// Waits until [`RUN_LINGER`] runs, and returns its two processes.
    pub fn lingering_processes(&self) -> [Known; 2] {
        ["shell.pid", "daemon.pid"].map(|name| {
            let pid = || self.world.read(name).strip_suffix('\n')?.parse().ok();
            eventually("the command runs", || pid().is_some());
            let process = self.world.process(pid().unwrap());
            eventually("it has settled", || process.runs("sleep"));
            fs::remove_file(self.world.path(name)).unwrap();
            process
        })
    }
}

/// Runs a command that must fail as nx-ce's commands do, and returns its standard error.
#[track_caller]
pub fn error_output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        (output.status.code(), String::from_utf8(output.stdout).unwrap().as_str()),
        (Some(1), ""),
        "{stderr}"
    );
    stderr
}

pub fn structured(mut response: Value) -> Value {
    assert!(response["result"]["structuredContent"].is_object(), "{response}");
    response["result"]["structuredContent"].take()
}

#[track_caller]
pub fn call(client: &mut Client, tool: &str, arguments: Value) -> Value {
    structured(client.call(&format!("claude__{tool}"), arguments))
}

/// The prompt that has Claude write a file.
pub fn write_file(lab: &Lab, name: &str) -> String {
    format!("tool Write {}", json!({"file_path": lab.world.path(name), "content": "x"}))
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

pub const CHOICE: &str = r#"tool AskUserQuestion {"questions":[{"question":"Which?","header":"h","multiSelect":false,"options":[{"label":"red","description":"r"},{"label":"blue","description":"b"}]}]}"#;
