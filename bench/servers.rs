//! Five real servers, and a call to each.

use std::process::Command;

use serde_json::{Value, json};

use super::client::Client;

pub struct Server {
    pub id: &'static str,
    /// Below `.outside`.
    program: &'static str,
    pub args: &'static [&'static str],
    /// The call that each client makes.
    tool: &'static str,
    arguments: Value,
}

pub fn servers() -> [Server; 5] {
    let server = |id, program, args, tool, arguments| Server { id, program, args, tool, arguments };
    let thought =
        json!({"thought": "hi", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": false});
    [
        server(
            "everything",
            "node_modules/.bin/mcp-server-everything",
            &[][..],
            "echo",
            json!({"message": "hi"}),
        ),
        server(
            "files",
            "node_modules/.bin/mcp-server-filesystem",
            &["/usr"],
            "list_allowed_directories",
            json!({}),
        ),
        server("memory", "node_modules/.bin/mcp-server-memory", &[], "read_graph", json!({})),
        server(
            "thinking",
            "node_modules/.bin/mcp-server-sequential-thinking",
            &[],
            "sequentialthinking",
            thought,
        ),
        server("time", "venv/bin/mcp-server-time", &[], "get_current_time", json!({"timezone": "UTC"})),
    ]
}

impl Server {
    pub fn path(&self) -> String {
        format!("{}/.outside/{}", env!("CARGO_MANIFEST_DIR"), self.program)
    }

    pub fn command_line(&self) -> Vec<String> {
        [self.path()].into_iter().chain(self.args.iter().map(|&arg| arg.into())).collect()
    }

    pub fn launch(&self) -> Client {
        let mut command = Command::new(self.path());
        command.args(self.args).env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path)));
        command.stderr(std::process::Stdio::null());
        Client::launch(command, false).0
    }

    pub fn use_through(&self, client: &mut Client, prefix: &str) {
        let params = json!({"name": format!("{prefix}{}", self.tool), "arguments": self.arguments});
        client.latency(&params.to_string(), 1, |result| {
            result["content"].is_array() && result["isError"] != true
        });
    }
}
