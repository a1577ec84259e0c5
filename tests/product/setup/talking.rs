//! What a person sees, and is asked.

use serde_json::json;

use super::{CURSOR, LAUNCHER, USUAL, having};
use crate::harness::outside::shown_after;
use crate::harness::{World, assert_mentions, example};

/// For a user who has been asked about the format before.
fn session(world: &World, typed: &str) -> String {
    world.store("settings.toml", "format = 'json'");
    shown_after(world.on_terminal("$PROGRAM setup").spawn().unwrap(), typed)
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_it_shows_what_will_change_and_asks() {
    let world = World::new();
    world.write(CURSOR, USUAL);
    let plan = ["mcp.json (cursor)", "notes  will start through `run`", "far    is remote", "[Y/n]"];
    assert_mentions(session(&world, "n\n"), &[&plan[..], &["nothing was changed"]].concat());
    assert_eq!((world.read(CURSOR), world.read(LAUNCHER)), (USUAL.into(), "".into()));
    let shown = session(&world, "y\n");
    assert_mentions(&shown, &["Restart your clients", "--eager"]);
    assert!(!shown.contains("contract") && world.read(CURSOR) != USUAL, "{shown}");
    assert!(!session(&world, "").contains("[Y/n]"));
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_it_offers_to_uninstall_and_does_so_only_with_the_rest() {
    let world = having(CURSOR, json!({"a": {"command": example("test-server")}}));
    world.ok(&["import"]);
    world.ok(&["install", "cursor"]);
    let installed = world.read(CURSOR);
    assert_mentions(session(&world, "n\n"), &["Uninstall it first?", "Nothing was changed"]);
    assert_mentions(session(&world, "y\nn\n"), &["will get its own servers back", "nothing was changed"]);
    assert_eq!(world.read(CURSOR), installed);
    session(&world, "y\ny\n");
    assert_mentions(world.read(CURSOR), &[LAUNCHER, "test-server"]);
}

#[test]
fn text_has_the_exit_code_of_the_receipt_and_no_control_characters() {
    let world = having(CURSOR, json!({"a\u{1b}[2J\nb": {"command": "a"}}));
    world.write(".claude.json", "{");
    let output = world.command(&["setup", "--format", "text"]).output().unwrap();
    assert_eq!(output.status.code(), Some(4));
    let text = String::from_utf8(output.stdout).unwrap();
    assert_mentions(&text, &["a\\u001b[2J b  now starts through `run`", "Correct that line"]);
    assert_mentions(text.lines().next().unwrap(), &[".claude.json, line 1"]);
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_it_offers_text_once_and_keeps_the_rest_of_the_settings() {
    let shown = |world: &World, line, typed| shown_after(world.on_terminal(line).spawn().unwrap(), typed);
    for (typed, format) in [("\n", "text"), ("n\n", "json")] {
        let world = World::new();
        world.store("settings.toml", "# mine\r\nversion = 1\r\n");
        for line in ["$PROGRAM setup --yes", "$PROGRAM setup --dry-run", "$PROGRAM setup --undo"] {
            assert!(!shown(&world, line, "").contains("in words"), "{line}");
        }
        assert_mentions(shown(&world, "$PROGRAM setup", typed), &["answer in words on a terminal? [Y/n]"]);
        assert_eq!(
            world.stored("settings.toml"),
            format!("# mine\r\nversion = 1\r\nformat = \"{format}\"\r\n")
        );
        assert!(!shown(&world, "$PROGRAM setup", "").contains("in words"));
        assert_eq!(shown(&world, "$PROGRAM status", "").contains("contract"), format == "json");
    }
}
