//! Gemini CLI.

use std::process::Command;

use serde_json::{Value, json};

use super::{Account, BLOCKING_HOOK, Entry, RealClient, by_name};
use crate::harness::outside::npm_program;

const CLIENT: RealClient = RealClient {
    name: "gemini",
    user_file: ".gemini/settings.json",
    project_file: ".gemini/settings.json",
    configure,
    project_text: |servers| format!("{:#}", json!({"mcpServers": entries(servers)})),
    launch,
    declares_roots: true,
    restarts_slow_server: false,
    refusals: ["not found", "no images", "not found", "not found"],
};

promises!(CLIENT);

fn entries(servers: &[Entry]) -> Value {
    by_name(servers, |name, line| {
        let trust = ["demo", "files", "test", "off"].contains(&name);
        json!({"command": line[0], "args": line[1..], "env": {"TOKEN": "${TOKEN}"}, "trust": trust})
    })
}

fn configure(account: &Account, servers: &[Entry], _: &str) {
    let hook = json!({"matcher": "mcp_demo_get-tiny-image", "hooks": [{"type": "command", "command": BLOCKING_HOOK}]});
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "scripted"},
        "privacy": {"usageStatisticsEnabled": false},
        "mcpServers": entries(servers),
        "mcp": {"excluded": ["off"]},
        "hooks": {"BeforeTool": [hook]},
    });
    account.write(CLIENT.user_file, format!("{settings:#}"));
    let rule = "[[rule]]\nmcpName = 'demo'\ntoolName = 'get-sum'\ndecision = 'deny'\npriority = 900\n";
    account.write(".gemini/policies/sums.toml", rule);
    account.write(
        ".gemini/trustedFolders.json",
        json!({account.home.to_str().unwrap(): "TRUST_FOLDER"}).to_string(),
    );
}

fn launch(account: &Account, project: &str, model: &str) -> Command {
    let mut gemini = account.in_project(project, &npm_program("gemini"));
    gemini.args(["-p", "go"]).env("GOOGLE_GEMINI_BASE_URL", model).env("GEMINI_API_KEY", "made-up-key");
    gemini
}
