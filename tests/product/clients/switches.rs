//! A server that its client has switched off outside its file, or runs elsewhere, is not run.

use serde_json::{Value, json};

use super::{CLAUDE, CODEX, CURSOR, GEMINI, User, VSCODE, server};
use crate::harness::{assert_has, assert_mentions};

fn servers() -> Value {
    json!({"off": server(&["journal=ran"]), "on": server(&[])})
}

#[track_caller]
fn assert_off(user: &User, file: &str) {
    let expected = json!([{"name": "on", "outcome": "IMPORTED"}, {"name": "off", "outcome": "DISABLED"}]);
    assert_has(&user.results(0, &["import", file]), expected);
    assert_eq!(user.read("ran") + &user.read("shop/ran"), "");
}

/// Stores `value` as an editor does: for the user, or for the open folder `workspace`.
fn store_state(user: &User, editor: &str, workspace: Option<&str>, key: &str, value: Value) {
    let storage = workspace.map_or("globalStorage".into(), |name| format!("workspaceStorage/{name}"));
    let storage = format!("{}{editor}/User/{storage}", applications!(""));
    if let Some(name) = workspace {
        let folder = url::Url::from_file_path(user.folder(name)).unwrap();
        user.save(&format!("{storage}/workspace.json"), json!({"folder": folder}));
    }
    let database = rusqlite::Connection::open(user.folder(&storage) + "/state.vscdb").unwrap();
    database.execute("CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)", []).unwrap();
    database.execute("INSERT INTO ItemTable VALUES (?1, ?2)", [key, &value.to_string()]).unwrap();
}

#[test]
fn a_server_that_claude_code_has_rejected_or_denies_is_off_wherever_that_is_noted() {
    let rejected = json!({"disabledMcpjsonServers": ["off"]});
    for (file, noted) in [
        (CLAUDE, rejected.clone()),
        (CLAUDE, json!({"disabledMcpServers": ["off"]})),
        (".claude/settings.json", rejected.clone()),
        ("shop/.claude/settings.json", rejected.clone()),
        ("shop/.claude/settings.local.json", rejected.clone()),
        (".claude/settings.json", json!({"deniedMcpServers": [{"serverName": "off"}]})),
        (
            ".claude/settings.json",
            json!({"deniedMcpServers": [{"serverCommand": ["test-server", "journal=ran"]}]}),
        ),
        (".claude/settings.json", json!({"allowedMcpServers": [{"serverName": "on"}]})),
    ] {
        let user = User::having("shop/.mcp.json", servers());
        user.save(file, if file == CLAUDE { json!({"projects": {user.path("shop"): noted}}) } else { noted });
        assert_off(&user, "shop/.mcp.json");
    }

    let user = User::having(CLAUDE, servers());
    user.save(".claude/settings.json", rejected);
    assert_eq!(user.moves_in("claude-code")["kept"], json!([]));
    user.save(".claude/settings.json", json!({"allowedMcpServers": [{"serverName": "on"}]}));
    assert_mentions(
        user.types(5, &["install", "claude-code"]),
        &["would not let a server named `chatloop` run"],
    );
}

#[test]
fn a_denied_command_is_off_behind_a_variable_and_behind_a_prefix() {
    let prefixed = ["run", "--", "test-server", "journal=ran"];
    for off in [server(&["${UNSET:-journal=ran}"]), json!({"command": "chatloop-tools", "args": prefixed})] {
        let user = User::having(CLAUDE, json!({"off": off, "on": server(&[])}));
        let rule = json!({"serverCommand": ["test-server", "journal=ran"]});
        user.save(".claude/settings.json", json!({"deniedMcpServers": [rule]}));
        assert_off(&user, CLAUDE);
    }
}

#[test]
fn another_edition_of_vscode_has_switches_of_its_own() {
    let (user, file) = (User::new(), applications!("Code - Insiders/User/mcp.json"));
    user.save(file, json!({"servers": servers()}));
    let off = |name: &str| json!([[format!("mcp.config.usrlocal.{name}"), false]]);
    store_state(&user, "Code - Insiders", None, "mcp.enablement", off("off"));
    store_state(&user, "Code", None, "mcp.enablement", off("on"));
    assert_off(&user, file);
}

#[test]
fn the_users_list_of_gemini_switches_a_projects_server_off() {
    let user = User::having("shop/.gemini/settings.json", servers());
    user.save(GEMINI, json!({"mcp": {"excluded": ["off"]}}));
    assert_off(&user, "shop/.gemini/settings.json");
}

#[test]
fn a_server_that_vs_code_has_off_in_its_database_is_off_there() {
    let user = User::new();
    user.save(VSCODE, json!({"servers": servers()}));
    user.save("shop/.vscode/mcp.json", json!({"servers": servers()}));
    let pairs = json!([["mcp.config.usrlocal.off", false]]);
    store_state(&user, "Code", None, "mcp.enablement", pairs);
    store_state(&user, "Code", Some("my blog"), "mcp.enablement", json!([["mcp.config.usrlocal.on", false]]));
    store_state(&user, "Code", Some("shop"), "mcp.enablement", json!([["mcp.config.ws0.off", false]]));
    assert_off(&user, VSCODE);
    assert_has(&user.moves_in("vscode"), json!({"replaced": [{"name": "on"}], "kept": [{"name": "off"}]}));
    assert_eq!([user.offered_to("vscode", ""), user.offered_to("vscode", "my blog")], [vec!["on"], vec![]]);
    assert_off(&user, "shop/.vscode/mcp.json");
}

#[test]
fn so_is_one_that_cursor_has_off() {
    let user = User::having("shop/.cursor/mcp.json", servers());
    user.save(CURSOR, json!({"mcpServers": {"mine": server(&["a=1"])}}));
    let ids = json!(["project-0-shop-off", "user-mine"]);
    store_state(&user, "Cursor", Some("shop"), "cursor/disabledMcpServers", ids);
    assert_off(&user, "shop/.cursor/mcp.json");
    assert_mentions(user.results(0, &["import"]), &["`mine` is not offered in"]);
}

#[test]
fn a_server_is_skipped_if_its_switch_cannot_be_read() {
    let user = User::new();
    user.save(VSCODE, json!({"servers": {"a": server(&["journal=ran"])}}));
    user.save(
        applications!("Code/User/globalStorage/state.vscdb"),
        "no database, and longer than a header".repeat(9),
    );
    let results = user.results(0, &["import"]);
    assert_mentions(results, &["SKIPPED", "may have it switched off", "state.vscdb cannot be read"]);
    assert_eq!(user.read("ran"), "");
}

#[test]
fn a_server_that_codex_runs_elsewhere_or_has_a_helper_for_is_skipped() {
    let user = User::new();
    let tables = "[mcp_servers.a]\ncommand = 'test-server'\nenvironment_id = 'local'\n\
        [mcp_servers.b]\ncommand = 'test-server'\nargs = ['journal=ran']\nenvironment_id = 'box'\n\
        [mcp_servers.c]\nurl = 'http://127.0.0.1:9/'\nhttp_headers_helper = 'get-headers'";
    user.save(CODEX, tables);
    let results = user.results(0, &["import"]);
    assert_has(&results, json!([{"outcome": "IMPORTED"}, {"outcome": "SKIPPED"}, {"outcome": "SKIPPED"}]));
    assert_mentions(results, &["`environment_id`", "`http_headers_helper`"]);
    assert_eq!(user.read("ran"), "");
}
