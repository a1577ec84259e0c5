//! Every client is found in its own files, and gets their bytes back.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{LAUNCHER, USUAL, outcomes};
use crate::harness::{World, files};

const LIST_COMMAND: &str = include_str!("samples/list-command.jsonc");

/// Each client, a user-level file with its text, and a project's file if it has one.
pub fn samples() -> Vec<(&'static str, &'static str, String, &'static str)> {
    let usual = || USUAL.to_owned();
    let under = |key| USUAL.replace("mcpServers", key);
    let roo = applications!("Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json");
    let cline = ".cline/data/settings/cline_mcp_settings.json";
    vec![
        ("claude-code", ".claude.json", usual(), ".mcp.json"),
        ("claude-desktop", applications!("Claude/claude_desktop_config.json"), usual(), ""),
        ("cursor", ".cursor/mcp.json", usual(), ".cursor/mcp.json"),
        ("vscode", applications!("Code/User/profiles/7a/mcp.json"), under("servers"), ".vscode/mcp.json"),
        ("vscode-insiders", applications!("Code - Insiders/User/mcp.json"), under("servers"), ""),
        ("codex", ".codex/config.toml", include_str!("samples/tables.toml").into(), ".codex/config.toml"),
        ("gemini", ".gemini/settings.json", usual(), ".gemini/settings.json"),
        ("windsurf", ".codeium/windsurf/mcp_config.json", usual(), ""),
        (
            "zed",
            ".config/zed/settings.json",
            include_str!("samples/nested.json").into(),
            ".zed/settings.json",
        ),
        ("opencode", ".config/opencode/opencode.jsonc", LIST_COMMAND.into(), "opencode.json"),
        ("copilot", ".copilot/mcp-config.json", usual(), ".github/mcp.json"),
        ("amazon-q", ".aws/amazonq/mcp.json", usual(), ".amazonq/cli-agents/mine.json"),
        ("amp", ".config/amp/settings.json", under("amp.mcpServers"), ".amp/settings.json"),
        ("antigravity", ".gemini/config/mcp_config.json", usual(), ".agents/mcp_config.json"),
        ("auggie", ".augment/settings.json", usual(), ".augment/settings.local.json"),
        ("cline", cline, include_str!("samples/transport.json").into(), ""),
        (
            "continue",
            ".continue/config.yaml",
            include_str!("samples/list.yaml").into(),
            ".continue/mcpServers/a.yaml",
        ),
        ("crush", ".config/crush/crush.json", under("mcp"), ".crush.json"),
        ("devin", ".config/devin/mcp_config.json", usual(), ".devin/mcp_config.local.json"),
        ("factory", ".factory/mcp.json", usual(), ".factory/mcp.json"),
        ("goose", ".config/goose/config.yaml", include_str!("samples/extensions.yaml").into(), ""),
        ("junie", ".junie/mcp/mcp.json", usual(), ".junie/mcp/mcp.json"),
        ("kilo", ".config/kilo/kilo.json", LIST_COMMAND.into(), ".kilo/kilo.jsonc"),
        ("kimi", ".kimi/mcp.json", usual(), ""),
        ("kiro", ".kiro/settings/mcp.json", usual(), ".kiro/settings/mcp.json"),
        ("lm-studio", ".lmstudio/mcp.json", usual(), ""),
        ("qwen", ".qwen/settings.json", usual(), ".qwen/settings.json"),
        ("roo", roo, usual(), ".roo/mcp.json"),
        ("vibe", ".vibe/config.toml", include_str!("samples/list.toml").into(), ".vibe/config.toml"),
        ("warp", ".warp/.mcp.json", usual(), ".warp/.mcp.json"),
    ]
}

/// The ways in which editors save one text.
const AS_SAVED: [fn(&str) -> String; 3] =
    [str::to_owned, |text| text.trim_end().into(), |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];

#[test]
fn every_client_is_found_and_prefixed_and_gets_its_bytes_back() {
    for as_saved in AS_SAVED {
        let world = World::new();
        let mut saved = Vec::new();
        for (client, user_file, text, project_file) in samples() {
            let project_file = Some(format!("shop/{project_file}")).filter(|_| !project_file.is_empty());
            for file in project_file.into_iter().chain([user_file.into()]) {
                world.write(&file, as_saved(&text));
                saved.push((client, file, as_saved(&text)));
            }
        }
        let (code, receipt) = World::receipt(world.command(&["setup"]).current_dir(world.path("shop")));
        assert_eq!(code, 0, "{receipt}");
        for (client, file, _) in &saved {
            let results = receipt["results"].as_array().unwrap().iter();
            let results: Vec<_> = results.filter(|result| result["file"] == world.path(file)).collect();
            assert!(results.iter().all(|result| result["client"] == *client), "{file}: {results:?}");
            let outcomes = outcomes(&serde_json::json!({"results": results}));
            assert_eq!(outcomes, ["bare PREFIXED", "far REMOTE", "notes PREFIXED"], "{file}");
            let text = world.read(file);
            assert_eq!(text.matches(&world.path(LAUNCHER)).count(), 2, "{text}");
            assert!(!text.contains('\r') || !text.replace("\r\n", "").contains('\n'), "{text}");
        }
        // The project's files are remembered, so this need not run in the project.
        world.ok(&["setup", "--undo"]);
        for (_, file, text) in &saved {
            assert_eq!(world.read(file), *text, "{file}");
        }
    }
}

#[test]
fn the_samples_and_the_manual_have_every_client() {
    let refusal = World::new().exits(2, &["setup", "no-such-client"]);
    let (_, known) = refusal["error"]["hint"].as_str().unwrap().split_once(": ").unwrap();
    let known: BTreeSet<_> = known.trim_end_matches('.').split(", ").collect();
    assert_eq!(known, samples().iter().map(|sample| sample.0).collect());
    for client in known {
        assert!(include_str!("../../../docs/setup.md").contains(&format!("\n| `{client}` |")), "{client}");
    }
}

#[test]
fn no_secret_is_printed_or_copied() {
    let world = World::new();
    let own: Vec<_> = samples().into_iter().map(|(_, file, text, _)| world.write(file, text)).collect();
    for line in ["setup --dry-run", "setup --format text", "setup --share notes", "doctor", "setup --undo"] {
        let output = world.command(&line.split(' ').collect::<Vec<_>>()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && !printed.contains("hush"), "{line}: {printed}");
        for file in files::under(&world.home).iter().filter(|file| !own.contains(&world.path(file))) {
            assert!(!world.read(file).contains("hush"), "{line}: {file}");
        }
    }
}

#[test]
fn only_the_named_clients_and_files_are_changed() {
    let world = World::new();
    for file in [".cursor/mcp.json", ".gemini/settings.json", "elsewhere/.claude.json", "unheard-of.json"] {
        world.write(file, USUAL);
    }
    let mut setup = world.command(&["setup", "claude-code", "unheard-of.json", "cursor", ".cursor/mcp.json"]);
    let (_, receipt) = World::receipt(setup.env("CLAUDE_CONFIG_DIR", world.path("elsewhere")));
    let notes = receipt["results"].as_array().unwrap().iter().filter(|result| result["name"] == "notes");
    let clients: Vec<_> = notes.map(|result| result["client"].clone()).collect();
    assert_eq!(clients, ["claude-code".into(), Value::Null, "cursor".into()]);
    assert_eq!(world.read(".gemini/settings.json"), USUAL);
    assert_ne!(world.read("unheard-of.json"), USUAL);
}
