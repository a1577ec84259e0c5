//! What an edit changes in a file, and what it keeps.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{CLAUDE, CODEX, CURSOR, LAUNCHER, USUAL, having, outcomes, parsed};
use crate::harness::{World, assert_has, assert_mentions, eventually, example, files};

#[test]
fn only_the_command_changes_and_no_server_is_run() {
    let world = World::new();
    let original = "[mcp_servers.a] # mine\ncommand = 'touch'\nargs = [ \"ran\" ]\n\n[mcp_servers.-b]\ncommand = \"b\"\n";
    world.write(CODEX, original);
    assert_mentions(&world.ok(&["setup"])["advice"], &["first call", "--eager"]);
    let launcher = world.path(LAUNCHER);
    let expected = format!(
        "[mcp_servers.a] # mine\ncommand = \"{launcher}\"\nargs = [ \"run\", \"--name\", \"a\", \"--\", 'touch', \"ran\" ]\n\n\
         [mcp_servers.-b]\ncommand = \"{launcher}\"\nargs = [\"run\", \"--name=-b\", \"--\", \"b\"]\n"
    );
    assert_eq!(world.read(CODEX), expected);
    assert!(!world.home.join("ran").exists());
}

#[test]
fn a_dry_run_writes_nothing() {
    let world = World::new();
    world.write(CURSOR, USUAL);
    let receipt = world.ok(&["setup", "--dry-run"]);
    assert_eq!(outcomes(&receipt), ["bare WOULD_PREFIX", "far REMOTE", "notes WOULD_PREFIX"]);
    assert_eq!((world.read(CURSOR), world.read(LAUNCHER)), (USUAL.into(), "".into()));
    world.ok(&["setup"]);
    let prefixed = world.read(CURSOR);
    assert_eq!(
        outcomes(&world.ok(&["setup", "--undo", "--dry-run"])),
        ["bare WOULD_RESTORE", "notes WOULD_RESTORE"]
    );
    assert_eq!(world.read(CURSOR), prefixed);
}

#[test]
fn the_mode_and_a_link_stay() {
    let world = World::new();
    let real = world.write("dotfiles/cursor.json", USUAL);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink(&real, world.folder(".cursor") + "/mcp.json").unwrap();
    world.ok(&["setup"]);
    assert!(world.home.join(CURSOR).is_symlink() && world.read(CURSOR) != USUAL);
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(files::under(&world.home.join("dotfiles")), ["cursor.json"]);
}

#[test]
fn doctor_notices_a_new_server_and_repeating_setup_picks_it_up() {
    let world = World::new();
    world.write(CURSOR, USUAL);
    assert!(!world.ok(&["doctor"]).to_string().contains("setup"));
    world.ok(&["setup"]);
    world.write(CURSOR, world.read(CURSOR).replace("\"far\":", "\"fresh\": {\"command\": \"f\"}, \"far\":"));
    assert_mentions(world.ok(&["doctor"]), &["yet: fresh.", &format!("setup {}", world.path(CURSOR))]);
    let receipt = world.ok(&["setup"]);
    assert_eq!(outcomes(&receipt), ["bare UNCHANGED", "far REMOTE", "fresh PREFIXED", "notes UNCHANGED"]);
    assert!(!world.ok(&["doctor"]).to_string().contains("yet"));
}

#[test]
fn undo_keeps_every_edit_made_since() {
    let world = World::new();
    world.write(CURSOR, USUAL);
    world.ok(&["setup"]);
    let edit = |text: &str| {
        let text =
            text.replace("dark", "light").replace("\"npx\"", "\"bunx\"").replace("hush-variable", "new");
        text.replace("\"-y\",", "// Ask nothing.\n        \"-y\", \"--quiet\",")
    };
    world.write(CURSOR, edit(&world.read(CURSOR)).replace("\"run\", ", "\"run\", \"--eager\", "));
    assert_eq!(outcomes(&world.ok(&["setup", "--undo"])), ["bare RESTORED", "notes RESTORED"]);
    assert_eq!(world.read(CURSOR), edit(USUAL));
}

#[test]
fn undo_works_after_the_client_has_rewritten_its_file() {
    let world = World::new();
    let servers = json!({"none": {"command": "a"}, "empty": {"command": "b", "args": []}});
    let local = json!({"none": {"command": "c", "args": []}, "some": {"command": "d", "args": ["--", "e"]}});
    let original =
        format!("{:#}", json!({"mcpServers": servers, "projects": {"/shop": {"mcpServers": local}}}));
    world.write(CLAUDE, &original);
    assert_has(&world.ok(&["setup"])["results"][3], json!({"name": "some", "project": "/shop"}));
    world.write(CLAUDE, format!("{:#}", parsed(&world, CLAUDE)));
    world.ok(&["setup", "--undo"]);
    assert_eq!(world.read(CLAUDE), original);
}

#[test]
fn undo_needs_no_state_directory() {
    let world = having(CURSOR, json!({"a": {"command": "a", "args": ["b"]}, "c": {"command": "c"}}));
    world.ok(&["setup"]);
    fs::remove_dir_all(&world.state).unwrap();
    world.ok(&["setup", "--undo"]);
    let expected = json!({"a": {"command": "a", "args": ["b"]}, "c": {"command": "c", "args": []}});
    assert_eq!(parsed(&world, CURSOR)["mcpServers"], expected);
}

#[test]
fn share_is_set_changed_and_taken_back_and_other_flags_stay() {
    let world = World::new();
    world.write(CURSOR, USUAL);
    let args_after = |args: &[&str]| {
        world.ok(args);
        let args = parsed(&world, CURSOR)["mcpServers"]["bare"]["args"].take();
        args.as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        args_after(&["setup", "--share", "bare"]),
        "run --name bare --share project -- ${HOME}/bin/bare"
    );
    world.write(CURSOR, world.read(CURSOR).replace("\"project\",", "\"project\", \"--eager\","));
    assert_mentions(args_after(&["setup"]), &["bare --share project --eager --"]);
    assert_mentions(args_after(&["setup", "--share", "bare=all"]), &["bare --share all --eager --"]);
    assert_mentions(args_after(&["setup", "--share", "bare=client"]), &["bare --eager --"]);
    assert_mentions(world.exits(2, &["setup", "--share", "far"]), &["`far`", "bare, notes"]);
    assert_mentions(world.exits(2, &["setup", "--share", "bare=some"]), &["project, all"]);
    world.ok(&["setup", "--undo"]);
    assert_eq!(world.read(CURSOR), USUAL);
}

#[test]
fn a_prefix_from_another_machine_gets_this_launcher() {
    let args = ["run", "--name", "a", "--", "a"];
    let world = having(CURSOR, json!({"a": {"command": format!("/no/such/home/{LAUNCHER}"), "args": args}}));
    assert_eq!(outcomes(&world.ok(&["setup", "--dry-run"])), ["a WOULD_PREFIX"]);
    world.write(CLAUDE, USUAL);
    world.ok(&["setup", "claude-code"]);
    assert_mentions(world.exits(1, &["doctor"]), &["a starts through `run`, but", "not on this machine"]);
    assert_eq!(outcomes(&world.ok(&["setup", "cursor"])), ["a PREFIXED"]);
    assert_eq!(
        parsed(&world, CURSOR)["mcpServers"]["a"],
        json!({"command": world.path(LAUNCHER), "args": args})
    );
}

#[test]
fn what_claude_code_writes_under_its_lock_is_not_overwritten() {
    let world = having(CLAUDE, json!({"a": {"command": "a"}}));
    let lock = world.folder(".claude.json.lock");
    let setup = world.command(&["setup"]).stdout(Stdio::null()).spawn().unwrap();
    eventually("setup has its draft ready", || {
        fs::File::open(&lock).unwrap().set_modified(SystemTime::now()).unwrap();
        fs::read_dir(&world.home)
            .unwrap()
            .any(|item| item.unwrap().file_name().to_string_lossy().starts_with(".tmp"))
    });
    world.write(CLAUDE, json!({"starts": 2, "mcpServers": {"a": {"command": "a"}}}).to_string());
    fs::remove_dir(&lock).unwrap();
    assert!(setup.wait_with_output().unwrap().status.success());
    assert_has(
        &parsed(&world, CLAUDE),
        json!({"starts": 2, "mcpServers": {"a": {"command": world.path(LAUNCHER)}}}),
    );
    assert!(!fs::exists(lock).unwrap());
}

#[test]
fn an_abandoned_lock_is_taken_over() {
    let world = having(CLAUDE, json!({"a": {"command": "a"}}));
    let lock = fs::File::open(world.folder(".claude.json.lock")).unwrap();
    lock.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    assert_eq!(outcomes(&world.ok(&["setup"])), ["a PREFIXED"]);
}

#[test]
fn an_installed_gateway_is_uninstalled_only_after_a_yes() {
    let world = having(CURSOR, json!({"a": {"command": example("test-server")}}));
    let original = world.read(CURSOR);
    world.ok(&["import"]);
    world.ok(&["install", "cursor"]);
    let installed = world.read(CURSOR);
    let unasked = world.ok(&["setup"]);
    assert_eq!(outcomes(&unasked), ["- SKIPPED", "chatloop SKIPPED"]);
    assert_mentions(unasked, &["`chatloop-tools uninstall cursor`"]);
    assert_eq!(
        outcomes(&world.ok(&["setup", "--yes", "--dry-run"])),
        ["- WOULD_UNINSTALL", "a WOULD_PREFIX"]
    );
    assert_eq!(world.read(CURSOR), installed);
    assert_eq!(outcomes(&world.ok(&["setup", "--yes"])), ["- UNINSTALLED", "a PREFIXED"]);
    world.ok(&["setup", "--undo"]);
    assert_eq!(world.read(CURSOR), original);
}

#[test]
fn a_copy_of_a_prefixed_server_gets_its_own_name_and_a_chosen_name_stays() {
    let world = having(CURSOR, json!({"a": {"command": "a"}}));
    world.ok(&["setup"]);
    let prefixed = parsed(&world, CURSOR)["mcpServers"]["a"].take();
    let chosen = json!({"command": world.path(LAUNCHER), "args": ["run", "--name=mine", "--", "c"]});
    world.write(CURSOR, json!({"mcpServers": {"a": prefixed, "b": prefixed, "c": chosen}}).to_string());
    assert_mentions(world.exits(1, &["doctor"]), &["b starts through `run`, but", "`--name` of another"]);
    assert_eq!(outcomes(&world.ok(&["setup", "--share", "b"])), ["a UNCHANGED", "b PREFIXED", "c UNCHANGED"]);
    let args = json!(["run", "--name", "b", "--share", "project", "--", "a"]);
    assert_eq!(parsed(&world, CURSOR)["mcpServers"]["b"]["args"], args);
    world.ok(&["doctor"]);
}

#[test]
fn undo_leaves_no_empty_args_in_a_server_that_has_been_renamed() {
    let world = having(CURSOR, json!({"old": {"command": "a"}}));
    let renamed = |text: String| text.replace("\"old\":", "\"new\":");
    let expected = renamed(world.read(CURSOR));
    world.ok(&["setup"]);
    world.write(CURSOR, renamed(world.read(CURSOR)));
    world.ok(&["setup", "--undo"]);
    assert_eq!(world.read(CURSOR), expected);
}

#[test]
fn undo_names_the_prefixes_that_install_has_put_away_and_removes_them_later() {
    let world = having(CURSOR, json!({"a": {"command": example("test-server")}}));
    let original = world.read(CURSOR);
    for args in [&["setup"][..], &["import"], &["install", "cursor"], &["setup"]] {
        world.ok(args);
    }
    let receipt = world.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(outcomes(&receipt), ["- SKIPPED", "chatloop UNCHANGED"]);
    assert_mentions(receipt, &["had a prefix", "`chatloop-tools uninstall cursor`"]);
    world.ok(&["uninstall", "cursor"]);
    world.ok(&["setup", "--undo"]);
    assert_eq!(world.read(CURSOR), original);
}

#[test]
fn a_gateway_in_another_clients_file_is_found_and_what_differs_is_named() {
    let (world, file) = (World::new(), applications!("Code - Insiders/User/mcp.json"));
    let path = world.write(file, json!({"servers": {"a": {"command": example("test-server")}}}).to_string());
    world.ok(&["import", file]);
    world.ok(&["install", "vscode", "--file", file]);
    world.ok(&["set", "a", "env.TOKEN", "hush"]);
    assert_mentions(world.ok(&["setup"]), &[&format!("uninstall vscode --file '{path}'`")]);
    let receipt = world.ok(&["setup", "--yes"]);
    assert_eq!(outcomes(&receipt), ["- UNINSTALLED", "a PREFIXED"]);
    assert_mentions(&receipt["results"][0]["notes"], &["`env.TOKEN`", "stay registered"]);
    assert!(!receipt.to_string().contains("hush"), "{receipt}");
}
