//! What release 0.5.0 has stored, which every later one must open. See released/README.md.

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::fixture::{HOME, assert_fits_schemas, restored};
use crate::harness::http::Gateway;
use crate::harness::stand_in::{StandIn, plain_server};
use crate::harness::{Client, Era, assert_has, assert_mentions, text_of};

const URL: &str = "http://127.0.0.1:8765/mcp";

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[test]
fn entries_snapshots_marks_and_profiles_mean_what_they_meant() {
    let world = restored("0.5.0");
    for (id, expected) in [
        ("notes", json!({"after": "STOPPED", "startsOnCall": true})),
        ("held", json!({"after": "STOPPED", "startsOnCall": false})),
        ("off", json!({"after": "DISABLED"})),
        ("by-project", json!({"after": "STOPPED", "instances": []})),
        ("orphaned", json!({"after": "STOPPED"})),
        // On, because the npm package had used the directory.
        ("chat-loop-extension", json!({"enabled": true})),
        ("desktop-commander", json!({"enabled": false})),
    ] {
        let status = world.result(0, &["status", id]);
        assert_has(&status, expected);
        assert_has(&status, json!({"error": null}));
    }
    let diagnosis = world.exits(1, &["doctor"]);
    let check =
        |name: &str| diagnosis["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    assert_has(check("tool:drifted").unwrap(), json!({"error": {"code": "SCHEMA_DRIFT"}}));
    assert_has(check("tool:plain").unwrap(), json!({"ok": true}));

    let narrow = world.command(&["mcp", "--profile", "narrow"]);
    let mut client = Client::spawn(narrow).introduced(Era::Handshake, json!({}));
    assert_eq!(client.listed("tools", "name"), ["held__greet", "notes__greet"]);
    assert_eq!(text_of(&client.call("held__greet", json!({}))), "DENIED");
    for (name, said) in [("notes__greet", "hello notes"), ("asking__greet", "hello made-up-input")] {
        assert_eq!(world.ok(&["call", name])["content"][0]["text"], said);
    }
    assert_eq!(world.result(0, &["diff", "notes"])["outcome"], "UNCHANGED");
    assert_eq!(world.result(0, &["start", "orphaned"])["outcome"], "STARTED");
    assert_fits_schemas(&world);
}

#[test]
fn logs_requests_and_conversations_are_remembered() {
    let world = restored("0.5.0");
    assert_mentions(world.printed(&["logs", "notes"]), &["serving"]);
    assert_mentions(world.printed(&["logs", "by-project"]), &["[project-user-", "serving"]);
    assert_mentions(world.printed(&["events"]), &["supervisor_started", "drift_refused"]);
    assert_mentions(world.printed(&["events", "--calls"]), &[r#""tool":"notes""#]);

    let repeated = world.ok(&["start", "notes", "--request-id", "first"]);
    assert_has(&repeated, json!({"requestId": "first", "results": [{"outcome": "STARTED"}]}));
    assert_eq!(world.status("notes")["after"], "STOPPED");
    assert_eq!(world.exits(2, &["stop", "--request-id", "first"])["error"]["code"], "REQUEST_ID_REUSE");

    let listed = world.ok(&["call", "claude__list"]);
    assert_has(&listed["structuredContent"], json!({"conversations": [{"name": "review", "cwd": HOME}]}));
}

#[test]
fn logins_tokens_and_the_tunnels_key_still_work() {
    let (world, server) = (restored("0.5.0"), StandIn::start(|_, body| plain_server(body)));
    // A login is bound to its URL by a hash, and this server has another port.
    let url = format!("{}/mcp", server.origin);
    world.store("registry/remote.toml", world.stored("registry/remote.toml").replace(URL, &url));
    world
        .store("logins/remote.json", world.stored("logins/remote.json").replace(&sha256(URL), &sha256(&url)));
    assert_eq!(world.ok(&["call", "remote__do"])["content"][0]["text"], "done");
    assert_mentions(server.requests("tools/call").concat(), &["Bearer made-up-access-token"]);

    let token = world.stored("tokens/gateway");
    Gateway::start(&world, &[]).initialize();
    assert!(!token.is_empty() && world.stored("tokens/gateway") == token);

    let diagnosis = world.ok(&["tunnel", "doctor"]);
    assert_mentions(diagnosis, &["LOCAL_READY", "tunnel_0123456789abcdef0123456789abcdef"]);
}

#[test]
fn an_install_is_undone_exactly_and_its_servers_are_known_again() {
    let world = restored("0.5.0");
    // A record is named for the path of the client's file.
    let record = |home: &Path| {
        let hash = sha256(home.join(".cursor/mcp.json").to_str().unwrap());
        world.state.join(format!("clients/cursor-{}.json", &hash[..12]))
    };
    fs::rename(record(HOME.as_ref()), record(&world.home)).unwrap();
    assert_has(&world.result(0, &["uninstall", "cursor"]), json!({"exact": true, "restored": ["Imported"]}));
    let again = world.result(0, &["import", "cursor", "--dry-run"]);
    assert_has(&again, json!({"outcome": "ALREADY_IMPORTED", "toolId": "imported"}));
}

#[test]
#[ignore = "needs tmux"]
fn a_session_that_was_elsewhere_does_not_become_a_local_one() {
    let world = restored("0.5.0");
    let run = |code, session| {
        world.exits(
            code,
            &["call", "terminal__run", &json!({"session": session, "command": "true"}).to_string()],
        )
    };
    assert_mentions(run(5, "elsewhere"), &["was not a local one"]);
    assert_mentions(run(0, "build"), &["new shell"]);
}
