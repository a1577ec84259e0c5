//! Files that a command must leave alone, since it was pointed at the wrong one or cannot give it back.

use std::fs;

use serde_json::json;

use super::{CURSOR, User, server};
use crate::harness::{World, assert_mentions};

#[test]
fn a_file_that_has_moved_keeps_its_gateway_until_it_is_moved_back() {
    let user = User::having("p/.mcp.json", json!({"a": server(&[])}));
    let original = user.json("p/.mcp.json");
    user.types(0, &["import", "p/.mcp.json"]);
    user.types(0, &["install", "claude-code", "--file", "p/.mcp.json"]);
    let mut installed = user.json("p/.mcp.json");
    fs::rename(user.path("p"), user.path("q")).unwrap();
    let refused = user.types(2, &["uninstall", "claude-code", "--file", "q/.mcp.json"]);
    assert_mentions(refused, &["no record", "move it back"]);
    assert_eq!(user.json("q/.mcp.json"), installed);

    // A record that begins here knows nothing of `a`, so `uninstall` leaves the gateway in place.
    installed["mcpServers"]["b"] = server(&["name=b"]);
    user.save("q/.mcp.json", &installed);
    user.types(0, &["import", "q/.mcp.json"]);
    user.types(0, &["install", "claude-code", "--file", "q/.mcp.json"]);
    user.save("q/.mcp.json", user.read("q/.mcp.json") + "\n");
    user.types(0, &["uninstall", "claude-code", "--file", "q/.mcp.json"]);
    assert_eq!(user.json("q/.mcp.json"), installed);

    installed["mcpServers"].as_object_mut().unwrap().remove("b");
    user.save("q/.mcp.json", installed);
    fs::rename(user.path("q"), user.path("p")).unwrap();
    user.types(0, &["uninstall", "claude-code", "--file", "p/.mcp.json"]);
    assert_eq!(user.json("p/.mcp.json"), original);
}

#[test]
fn uninstall_names_the_state_directory_that_has_the_record() {
    let (user, variable) = (User::new(), "CHAT_LOOP_LOCAL_TOOLS_STATE_DIR");
    user.types(0, &["install", "cursor"]);
    let installed = user.read(CURSOR);
    let (code, receipt) =
        World::receipt(user.command(&["uninstall", "cursor"]).env(variable, user.path("other")));
    assert_mentions(receipt, &[&format!("{variable}={}", user.state.display())]);
    assert_eq!((code, user.read(CURSOR)), (2, installed));
}

#[test]
fn another_clients_file_is_refused_by_its_path_or_its_shape() {
    let (user, usual) = (User::new(), r#"{"mcpServers": {"a": {"command": "test-server"}}}"#);
    for (client, file, text, why) in [
        ("codex", CURSOR, usual, "a file of cursor"),
        ("gemini", CURSOR, usual, "a file of cursor"),
        ("vscode", "p/.mcp.json", usual, "a file of claude-code"),
        ("zed", "loose.json", usual, "zed reads `context_servers`"),
        ("codex", "loose.json", "{}", "format"),
        ("cursor", "loose.toml", "", "format"),
        (
            "cursor",
            "loose.json",
            r#"{"projects": {"/": {"mcpServers": {"a": {}}}}}"#,
            "a file of claude-code",
        ),
    ] {
        user.save(file, text);
        for command in ["install", "uninstall"] {
            assert_mentions(user.types(2, &[command, client, "--file", file]), &["INVALID_ARGUMENT", why]);
            assert_eq!(user.read(file), text);
        }
    }
}

#[test]
fn a_directory_is_answered_with_the_file_in_it() {
    let user = User::having(CURSOR, json!({}));
    for args in [&["import", ".cursor"][..], &["install", "cursor", "--file", ".cursor"]] {
        assert_mentions(user.types(2, args), &[".cursor is a directory", "such as .cursor/mcp.json"]);
    }
    assert_mentions(user.types(2, &["import", &user.folder("empty")]), &["Name the file in which"]);
}
