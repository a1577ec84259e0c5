//! opencode. Its hooks are plugins, for which it downloads packages, so a permission takes the hook's place.

use std::process::Command;

use serde_json::{Value, json};

use super::{Account, Entry, RealClient, by_name};
use crate::harness::PATIENCE;
use crate::harness::outside::installed;

const CLIENT: RealClient = RealClient {
    name: "opencode",
    user_file: ".config/opencode/opencode.json",
    project_file: "opencode.json",
    configure,
    project_text: |servers| format!("{:#}", json!({"mcp": entries(servers)})),
    launch,
    declares_roots: true,
    restarts_slow_server: false,
    refusals: ["unavailable tool"; 4],
};

promises!(CLIENT);

fn entries(servers: &[Entry]) -> Value {
    by_name(servers, |name, line| {
        json!({"type": "local", "command": line, "environment": {"TOKEN": "{env:TOKEN}"},
            "enabled": name != "off", "timeout": PATIENCE.as_millis()})
    })
}

fn configure(account: &Account, servers: &[Entry], model: &str) {
    let options = json!({"baseURL": format!("{model}/v1"), "apiKey": "made-up-key"});
    let settings = json!({
        "model": "loopback/scripted",
        "provider": {"loopback": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}},
        "mcp": entries(servers),
        "tools": {"demo_get-sum": false},
        "permission": {"demo_get-tiny-image": "deny", "idle_*": "deny"},
    });
    account.write(CLIENT.user_file, format!("{settings:#}"));
}

fn launch(account: &Account, project: &str, _: &str) -> Command {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let program = installed(&format!("node_modules/opencode-{system}-{processor}/bin/opencode"));
    let mut opencode = account.in_project(project, &program);
    let downloads = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"];
    opencode.args(["run", "go"]).envs(downloads.map(|what| (format!("OPENCODE_DISABLE_{what}"), "1")));
    // It sets this for itself at about the time that it starts the servers, so only some would have it.
    opencode.env("npm_config_user_agent", "npm");
    opencode
}
