//! The built-in `terminal`, on real tmux and real shells.

mod bad_input;
mod commands;
mod drivers;
mod exactness;
mod input;
mod interrupts;
mod lifecycle;
mod long_commands;
mod nesting;
mod programs;
mod sessions;
mod settings;
mod waiting;

use std::fs;

use serde_json::{Value, json};

use crate::harness::processes::Known;
use crate::harness::{Client, World, assert_has, eventually};

/// macOS has no busybox.
const SHELLS: &[&str] = if cfg!(target_os = "macos") {
    &["bash", "zsh", "dash"]
} else {
    &["bash", "zsh", "dash", "busybox ash"]
};

/// A running terminal, and one client of it.
struct Terminal {
    client: Client,
    world: World,
}

impl Terminal {
    fn start() -> Self {
        Self::start_in(World::with_builtins())
    }

    fn start_in(world: World) -> Self {
        world.ok(&["start", "terminal"]);
        Self { client: world.client(), world }
    }

    /// A terminal with these flags in its entry.
    fn with_flags(flags: &[&str]) -> Self {
        let world = World::with_builtins();
        world.store(
            "registry/terminal.toml",
            format!("args = {}", json!([&["terminal", "serve"], flags].concat())),
        );
        Self::start_in(world)
    }

    /// Runs `check` once for each shell, opened as the client's default session.
    fn with_each_shell(check: impl Fn(&mut Self, &str)) {
        let mut terminal = Self::start();
        for shell in SHELLS {
            eprintln!("in {shell}");
            terminal.call("open", json!({"config": {"shell": shell}}));
            check(&mut terminal, shell);
            terminal.call("close", json!({}));
        }
    }

    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.client.begin(&format!("terminal__{tool}"), arguments)
    }

    /// Waits for a call's structured result, and checks that its text content is the same.
    #[track_caller]
    fn outcome(&mut self, id: u64, is_error: bool) -> Value {
        let mut result = self.client.response(id)["result"].take();
        assert_eq!(result["isError"] == true, is_error, "{:.2000}", result.to_string());
        let as_text: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(as_text, result["structuredContent"]);
        result["structuredContent"].take()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.outcome(id, false)
    }

    #[track_caller]
    fn refusal(&mut self, code: &str, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        let error = self.outcome(id, true)["error"].take();
        assert_eq!(error["code"], code, "{error}");
        error
    }

    #[track_caller]
    fn run(&mut self, command: &str) -> Value {
        self.call("run", json!({"command": command}))
    }

    #[track_caller]
    fn assert_prints(&mut self, command: &str, output: &str) {
        assert_has(&self.run(command), json!({"status": "exited", "exitCode": 0, "output": output}));
    }

    /// Starts a command, and returns once it has printed `ready`.
    #[track_caller]
    fn run_until_ready(&mut self, mut arguments: Value) {
        arguments["waitMs"] = json!(0);
        let mut printed = self.call("run", arguments.clone())["output"].to_string();
        eventually("the command is ready", || {
            printed += &self.call("read", json!({"session": arguments["session"], "waitMs": 20}))["output"]
                .to_string();
            printed.contains("ready")
        });
    }

    /// Waits for the prompt. Output that a background job prints during the prompt would count as part of the
    /// prompt.
    fn await_prompt(&mut self) {
        eventually("the prompt is back", || {
            self.call("screen", json!({}))["screen"].as_str().unwrap().ends_with('$')
        });
    }

    fn release(&self) {
        self.world.write("released", "");
    }

    /// Runs a command, and returns the process whose pid it prints last.
    #[track_caller]
    fn process(&mut self, command: &str) -> Known {
        let result = self.run(command);
        let pid = result["output"].as_str().unwrap().lines().last().unwrap().parse().unwrap();
        self.world.process(pid)
    }

    fn await_file(&self, name: &str) {
        eventually(&format!("{name} exists"), || fs::exists(self.world.path(name)).unwrap());
    }
}

/// A command that goes on until [`Terminal::release`].
const HELD: &str = "until [ -e ~/released ]; do sleep 0.02; done";
