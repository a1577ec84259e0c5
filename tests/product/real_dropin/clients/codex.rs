//! Codex.

use std::process::Command;

use serde_json::json;

use super::{Account, BLOCKING_HOOK, Entry, RealClient};
use crate::harness::PATIENCE;
use crate::harness::outside::npm_program;

const CLIENT: RealClient = RealClient {
    name: "codex",
    user_file: ".codex/config.toml",
    project_file: ".codex/config.toml",
    configure,
    project_text: entries,
    launch,
    declares_roots: false,
    restarts_slow_server: true,
    refusals: ["unsupported call", "no images", "unsupported call", "approval"],
};

promises!(CLIENT);

fn entries(servers: &[Entry]) -> String {
    let entry = |(name, line): &Entry| {
        let rules = match *name {
            "demo" => "default_tools_approval_mode = 'approve'\ndisabled_tools = ['get-sum']",
            "files" | "test" => "default_tools_approval_mode = 'approve'",
            "off" => "default_tools_approval_mode = 'approve'\nenabled = false",
            _ => "",
        };
        let (command, args, seconds) = (json!(line[0]), json!(line[1..]), PATIENCE.as_secs());
        // Codex begins without a slow server unless it is required.
        format!(
            "\n[mcp_servers.{name}]\ncommand = {command}\nargs = {args}\nenv_vars = ['TOKEN']\n\
             required = true\nstartup_timeout_sec = {seconds}\n{rules}\n"
        )
    };
    servers.iter().map(entry).collect()
}

fn configure(account: &Account, servers: &[Entry], model: &str) {
    let settings = format!(
        "model = 'scripted'\nmodel_provider = 'loopback'\nanalytics.enabled = false\n\
         features = {{ plugins = false, shell_snapshot = false }}\n\n\
         [model_providers.loopback]\nname = 'loopback'\nbase_url = '{model}/v1'\nwire_api = 'responses'\n\n\
         [projects.'{}']\ntrust_level = 'trusted'\n",
        account.path("one")
    );
    account.write(CLIENT.user_file, settings + &entries(servers));
    let hook = json!({"matcher": "mcp__demo__get_tiny_image", "hooks": [{"type": "command", "command": BLOCKING_HOOK}]});
    account.write(".codex/hooks.json", json!({"hooks": {"PreToolUse": [hook]}}).to_string());
}

fn launch(account: &Account, project: &str, _: &str) -> Command {
    let mut codex = account.in_project(project, &npm_program("codex"));
    // Without the second flag, a hook runs only after it has been reviewed on a terminal.
    codex.args(["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "go"]);
    codex
}
