//! Claude Code.

use std::process::Command;

use serde_json::{Value, json};

use super::{Account, BLOCKING_HOOK, Entry, RealClient, by_name};
use crate::harness::PATIENCE;
use crate::harness::claude::pointed_at;
use crate::harness::outside::npm_program;

const CLIENT: RealClient = RealClient {
    name: "claude-code",
    user_file: ".claude.json",
    project_file: ".mcp.json",
    configure,
    project_text: |servers| format!("{:#}", json!({"mcpServers": entries(servers)})),
    launch,
    declares_roots: true,
    restarts_slow_server: false,
    refusals: ["No such tool available", "no images", "No such tool available", "haven't granted it"],
};

promises!(CLIENT);

fn entries(servers: &[Entry]) -> Value {
    by_name(servers, |_, line| json!({"command": line[0], "args": line[1..], "env": {"TOKEN": "${TOKEN}"}}))
}

fn configure(account: &Account, servers: &[Entry], _: &str) {
    let projects = json!({account.path("one"): {"disabledMcpServers": ["off"]}});
    account.write(
        CLIENT.user_file,
        format!("{:#}", json!({"mcpServers": entries(servers), "projects": projects})),
    );
    let hook = json!({"matcher": "mcp__demo__get-tiny-image", "hooks": [{"type": "command", "command": BLOCKING_HOOK}]});
    let settings = json!({
        "enabledMcpjsonServers": ["files"],
        "permissions": {"allow": ["mcp__demo", "mcp__files", "mcp__test", "mcp__off"], "deny": ["mcp__demo__get-sum"]},
        "hooks": {"PreToolUse": [hook]},
    });
    account.write(".claude/settings.json", settings.to_string());
}

fn launch(account: &Account, project: &str, model: &str) -> Command {
    let mut claude = pointed_at(model, account.in_project(project, &npm_program("claude")));
    // Otherwise it begins without a server that takes a few seconds to start.
    claude.args(["-p", "go"]).env("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", PATIENCE.as_millis().to_string());
    claude
}
