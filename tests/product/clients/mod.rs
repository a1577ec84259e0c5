//! Moving in and out: clients' configurations, with a sample of each format, and help for the shell.

mod behaviour;
mod guards;
mod hiding;
mod import;
mod install;
mod leftovers;
mod origins;
mod real;
mod refusals;
mod shell;
mod switches;
mod timeouts;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Client, Era, PROGRAM, World, example};

const CURSOR: &str = ".cursor/mcp.json";
const VSCODE: &str = applications!("Code/User/mcp.json");
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const CLAUDE: &str = ".claude.json";

/// Each client, its file in HOME, and a sample. All have one server `Notes`, and one that cannot be imported.
const SAMPLES: [(&str, &str, &str); 8] = [
    ("claude-code", CLAUDE, include_str!("samples/claude-code.json")),
    (
        "claude-desktop",
        applications!("Claude/claude_desktop_config.json"),
        include_str!("samples/claude-desktop.json"),
    ),
    ("cursor", CURSOR, include_str!("samples/cursor.json")),
    ("vscode", VSCODE, include_str!("samples/vscode.json")),
    ("codex", CODEX, include_str!("samples/codex.toml")),
    ("gemini", GEMINI, include_str!("samples/gemini.json")),
    ("windsurf", ".codeium/windsurf/mcp_config.json", include_str!("samples/windsurf.json")),
    ("zed", ".config/zed/settings.json", include_str!("samples/zed.json")),
];

/// The ways in which editors save one text.
fn as_saved(text: &str) -> [String; 4] {
    let windows = text.replace('\n', "\r\n");
    [text.into(), text.trim_end().into(), format!("\u{feff}{windows}\r\n"), windows]
}

/// A world whose user has `test-server` and this program on PATH, and a token in a variable.
struct User(World);

impl std::ops::Deref for User {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl User {
    fn new() -> Self {
        Self(World::new())
    }

    /// With `servers` in the file `name`.
    fn having(name: &str, servers: Value) -> Self {
        let user = Self::new();
        user.save(name, json!({"mcpServers": servers}));
        user
    }

    fn in_shell(&self, mut command: Command) -> Command {
        let folder = |program: &str| Path::new(program).parent().unwrap().display().to_string();
        let path = [
            self.path("bin"),
            folder(&example("test-server")),
            folder(PROGRAM),
            std::env::var("PATH").unwrap(),
        ];
        command.env("PATH", path.join(":")).env("NOTES_TOKEN", "made-up-token");
        command
    }

    /// The receipt of a command that exits with `code`.
    #[track_caller]
    fn types(&self, code: i32, args: &[&str]) -> Value {
        let (actual, receipt) = World::receipt(&mut self.in_shell(self.command(args)));
        assert_eq!(actual, code, "{args:?}: {receipt}");
        receipt
    }

    #[track_caller]
    fn results(&self, code: i32, args: &[&str]) -> Value {
        self.types(code, args)["results"].take()
    }

    fn save(&self, name: &str, text: impl ToString) {
        self.write(name, text.to_string());
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A client that works in `folder`, with none of the shell's PATH.
    fn client_in(&self, folder: &str) -> Client {
        fs::create_dir_all(self.path(folder)).unwrap();
        let mut gateway = self.command(&["mcp"]);
        gateway.current_dir(self.path(folder)).env("NOTES_TOKEN", "made-up-token");
        Client::spawn(gateway).introduced(Era::Handshake, json!({}))
    }

    /// The ids of the servers that the gateway with the profile of `client` offers in `folder`.
    fn offered_to(&self, client: &str, folder: &str) -> Vec<String> {
        let gateway = self.command(&["mcp", "--profile", client, "--project", &self.folder(folder)]);
        let names = Client::spawn(gateway).introduced(Era::Handshake, json!({})).listed("tools", "name");
        names.iter().filter_map(|name| Some(name.strip_suffix("__whoami")?.replace('_', "-"))).collect()
    }

    /// Imports every user-level file, and returns the result of installing the gateway in `client`.
    #[track_caller]
    fn moves_in(&self, client: &str) -> Value {
        self.types(0, &["import"]);
        self.results(0, &["install", client])[0].take()
    }

    /// A client that starts `server` as a desktop program would: with HOME, and what the file says.
    fn client_through(&self, server: &Value, workspace: &str) -> Client {
        let text = |value: &Value| value.as_str().unwrap().replace("${workspaceFolder}", workspace);
        let mut gateway = Command::new(text(&server["command"]));
        gateway.args(server["args"].as_array().unwrap().iter().map(text)).current_dir(&self.home);
        gateway.env_clear().env("HOME", &self.home);
        gateway.envs(server["env"].as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
        Client::spawn(gateway).introduced(Era::Handshake, json!({}))
    }
}

fn server(args: &[&str]) -> Value {
    json!({"command": "test-server", "args": args})
}
