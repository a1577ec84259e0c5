//! Servers of one name: a project's over the user's, and a changed one after its earlier self.

use serde_json::{Value, json};

use super::{CLAUDE, CURSOR, User, server};
use crate::harness::{assert_has, assert_mentions};

fn db(stage: &str) -> Value {
    json!({"db": {"command": "test-server", "env": {"STAGE": stage}}})
}

/// The stage of each server that a client in `folder` is offered.
fn stages(user: &User, folder: &str) -> Vec<Value> {
    let mut client = user.client_in(folder);
    let names = client.listed("tools", "name");
    let prefixes = names.iter().filter_map(|name| name.strip_suffix("__whoami"));
    prefixes.map(|prefix| client.whoami(prefix)["env"]["STAGE"].take()).collect()
}

#[test]
fn the_users_server_is_not_offered_where_a_project_overrides_it_or_has_it_off() {
    let user = User::new();
    let projects = json!({
        user.folder("shop"): {"mcpServers": db("dev")}, user.folder("blog"): {"disabledMcpServers": ["db"]},
    });
    user.save(CLAUDE, json!({"mcpServers": db("prod"), "projects": projects}));
    assert_mentions(user.results(0, &["import", "--dry-run"]), &["`db` is not offered in"]);
    user.types(0, &["import"]);
    assert_eq!(user.results(0, &["install", "claude-code"])[0]["kept"], json!([]));
    assert_eq!(stages(&user, "shop/src"), ["dev"]);
    assert!(stages(&user, "blog").is_empty());
    assert_eq!(stages(&user, "shop-front"), ["prod"]);
}

#[test]
fn a_projects_file_overrides_in_whichever_order_they_move_in() {
    for files in [[CLAUDE, "shop/.mcp.json"], ["shop/.mcp.json", CLAUDE]] {
        let user = User::having(CLAUDE, db("prod"));
        user.save("shop/.mcp.json", json!({"mcpServers": db("dev")}));
        for file in files {
            user.types(0, &["import", file]);
            assert_eq!(user.results(0, &["install", "claude-code", "--file", file])[0]["kept"], json!([]));
        }
        assert_eq!([stages(&user, "shop"), stages(&user, "blog")], [["dev"], ["prod"]]);

        user.save(CLAUDE, json!({"projects": {user.path("shop"): {"mcpServers": db("mine")}}}));
        user.types(0, &["import"]);
        assert_eq!(stages(&user, "shop"), ["mine"]);
    }
}

#[test]
fn a_server_stays_with_its_client_unless_its_entry_is_offered_in_the_same_projects() {
    let user = User::having(CLAUDE, db("prod"));
    let kept = |client| user.results(0, &["install", client, "--dry-run"])[0]["kept"].take();
    user.save(CURSOR, json!({"mcpServers": db("prod")}));
    user.types(0, &["import"]);
    let mut claude = user.json(CLAUDE);
    claude["projects"][user.folder("shop")] = json!({"disabledMcpServers": ["db"]});
    user.save(CLAUDE, &claude);
    assert_mentions(kept("claude-code"), &["db would be offered in"]);
    user.types(0, &["import"]);
    assert_eq!(kept("claude-code"), json!([]));
    assert_mentions(kept("cursor"), &["`except_projects` of db"]);
    claude["projects"][user.path("shop/inner")] = json!({});
    user.save(CLAUDE, &claude);
    assert_mentions(kept("claude-code"), &["shop/inner"]);
}

#[test]
fn a_changed_server_names_the_entry_that_it_outdates() {
    let user = User::having(CURSOR, db("old"));
    user.types(0, &["import"]);
    user.save(CURSOR, json!({"mcpServers": db("new")}));
    let advice = ["`db` came from `db` in this file", "`chatloop-tools remove db`."];
    let imported = user.results(0, &["import"]);
    assert!(!imported.to_string().contains("another server"), "{imported}");
    assert_mentions(imported, &advice);
    assert_mentions(user.results(0, &["install", "cursor"]), &advice);
    user.ok(&["remove", "db"]);
    assert_eq!(stages(&user, ""), ["new"]);
}

#[test]
fn the_servers_among_vs_codes_settings_are_found_unnamed() {
    let (user, settings) = (User::new(), applications!("Code/User/settings.json"));
    user.save(settings, json!({"editor.tabSize": 2, "mcp": {"servers": {"old": server(&[])}}}));
    assert_has(&user.results(0, &["import"]), json!([{"client": "vscode", "outcome": "IMPORTED"}]));
    assert_has(&user.results(0, &["import", "vscode"]), json!([{"outcome": "ALREADY_IMPORTED"}]));
    assert_mentions(user.results(0, &["install", "vscode", "--dry-run"]), &["settings.json has servers too"]);
    let installed = user.results(0, &["install", "vscode", "--file", settings]);
    assert_has(&installed, json!([{"replaced": [{"name": "old"}]}]));
    assert!(user.json(settings)["mcp"]["servers"]["chatloop"].is_object());
}
