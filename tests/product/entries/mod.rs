//! What `add` records in an entry, and how `set` changes one.

mod folders;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::outside::shown_after;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, example};

fn set_from_input(world: &World, key: &str, input: impl AsRef<[u8]>) -> (i32, Value) {
    let input = File::open(world.write("input", input)).unwrap();
    World::receipt(world.command(&["set", "t", key]).stdin(input))
}

#[test]
fn set_changes_one_key_and_keeps_every_other_byte() {
    let world = World::new();
    let text =
        "\u{feff}# mine\r\ncommand = 'x'  # why\r\nenabled=true\r\n\r\n[env]\r\nTOKEN = 'old' # rotate\r\n";
    world.store("registry/t.toml", text);
    for (key, value) in [("env.TOKEN", "-new"), ("env.PORT", "80"), ("enabled", "false"), ("args", "['a']")] {
        assert_has(&world.result(0, &["set", "t", key, value]), json!({"toolId": "t", "outcome": "CHANGED"}));
        assert_eq!(world.result(0, &["set", "t", key, value])["outcome"], "UNCHANGED");
    }
    let expected = text.replace("'old' # rotate", "\"-new\" # rotate\r\nPORT = \"80\"");
    assert_eq!(world.stored("registry/t.toml"), expected.replace("true", "false\r\nargs = ['a']"));
    assert!(world.manager_pid().is_none());
}

#[test]
fn a_value_from_standard_input_is_never_repeated_and_applies_after_the_restart_that_is_named() {
    let world = World::running(&[]);
    let (code, receipt) = set_from_input(&world, "env.TOKEN", "hush-hush\n");
    assert_has(&receipt, json!({"action": "set", "results": [{"after": "RUNNING", "restartNeeded": true}]}));
    let text = world.printed(&["set", "t", "env.OTHER", "hush-too", "--format", "text"]);
    assert_mentions(&text, &["t is changed", "chatloop-tools restart t"]);
    assert!(code == 0 && !format!("{receipt}{text}{}", world.stored("events.jsonl")).contains("hush"));
    world.ok(&["restart", "t"]);
    assert_eq!(world.client().whoami("t")["env"]["TOKEN"], "hush-hush");
    assert!(world.result(0, &["set", "t", "start", "on-demand"])["restartNeeded"].is_null());
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_set_asks_for_the_value() {
    let world = World::new();
    world.register("t", &[], "");
    let line = format!("{} set t env.TOKEN", crate::harness::PROGRAM);
    let shown = shown_after(world.on_terminal(&line).spawn().unwrap(), "typed\n");
    assert_mentions(shown, &["env.TOKEN (hidden)", "is changed"]);
    assert_mentions(world.stored("registry/t.toml"), &["env.TOKEN = \"typed\""]);
}

#[test]
fn set_refuses_what_would_break_the_entry_and_can_mend_a_broken_one() {
    let world = World::new();
    world.register("t", &[], "[env]\nA = '1'");
    let before = world.stored("registry/t.toml");
    for (key, why) in [
        ("strat", "Did you mean `start`?"),
        ("start", "`manual` or `on-demand`"),
        ("args", "A list is written as"),
        ("idle_stop", "a time with its unit"),
        ("ready.log", "cannot be set"),
        ("url", "both `command` and `url`"),
        ("env", "env.TOKEN"),
        ("command.x", "inside a value"),
        ("env.A=hush", "as two arguments"),
    ] {
        let receipt = world.exits(2, &["set", "t", key, "hush("]);
        assert_mentions(&receipt, &["INVALID_ARGUMENT", why]);
        assert!(!receipt.to_string().contains("hush"), "{receipt}");
    }
    for (input, why) in [(&b"\n"[..], "no value"), (b"\xff", "UTF-8"), (&[b'x'; 65 << 10], "64 KiB")] {
        assert_mentions(set_from_input(&world, "env.A", input).1, &["INVALID_ARGUMENT", why]);
    }
    assert_mentions(world.exits(2, &["set", "tt", "start", "manual"]), &["Did you mean `t`?"]);
    assert_eq!(world.stored("registry/t.toml"), before);

    world.register("t", &[], "start = 'always'");
    assert_mentions(world.exits(5, &["set", "t", "env.A", "1"]), &["INVALID_CONFIG", "t.toml, line"]);
    assert_eq!(world.result(0, &["set", "t", "start", "manual"])["after"], "STOPPED");
}

#[test]
fn set_takes_a_project_from_the_current_directory() {
    let world = World::new();
    world.register("t", &[], "");
    assert_mentions(world.exits(2, &["set", "t", "project", "shop"]), &["not a directory"]);
    let shop = world.folder("shop");
    world.ok(&["set", "t", "project", "shop"]);
    assert_mentions(world.stored("registry/t.toml"), &[&format!("project = \"{shop}\"")]);
}

#[test]
fn set_reports_a_refusal_in_the_chosen_format() {
    let world = World::new();
    world.register("t", &[], "");
    let output = world.command(&["set", "t", "start", "always", "--format", "text"]).output().unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(2), Vec::new()));
    assert_mentions(String::from_utf8(output.stderr).unwrap(), &["error: `start` cannot be set"]);
}

#[test]
fn overlapping_sets_of_a_built_in_tool_all_hold() {
    let world = World::with_builtins();
    let keys = Vec::from_iter((0..8).map(|n| format!("env.V{n}")));
    let set = |key: &String| world.command(&["set", "terminal", key, "1"]).stdout(Stdio::null()).spawn();
    for child in Vec::from_iter(keys.iter().map(set)) {
        assert!(child.unwrap().wait().unwrap().success());
    }
    assert_mentions(world.stored("registry/terminal.toml"), &Vec::from_iter(keys.iter().map(String::as_str)));
    assert_eq!(world.status("terminal")["error"], Value::Null);
}

#[test]
fn a_tool_that_is_added_for_a_project_is_offered_and_runs_only_there() {
    let world = World::new();
    let server = example("test-server");
    let [shop, _, _] = ["shop", "shop/src", "shop-front"].map(|name| world.folder(name));
    symlink(&shop, world.path("link")).unwrap();
    let added = world.result(0, &["add", "t", "--project", "link", "--on-demand", "--", &server]);
    assert_mentions(&added["notes"], &[&format!("offered only in {shop}.")]);
    let client_in = |folder| {
        let mut gateway = world.command(&["mcp"]);
        gateway.current_dir(world.path(folder));
        Client::spawn(gateway).introduced(Era::Handshake, json!({}))
    };
    assert_eq!(client_in("shop/src").whoami("t")["cwd"], shop);
    let mut outside = client_in("shop-front");
    assert!(!outside.lists("t__echo"));
    assert_mentions(outside.call("t__echo", json!({})), &["UNKNOWN_TOOL", "offered only in"]);
    assert_mentions(world.exits(2, &["add", "u", "--project", "none", "--", &server]), &["not a directory"]);
}

#[test]
fn add_says_that_a_manual_tool_stays_down_and_its_advice_works() {
    let world = World::new();
    let added = world.result(0, &["add", "t", "--", &example("test-server")]);
    assert_mentions(&added["notes"], &["stays down after a reboot", "`chatloop-tools enable t --on-demand`"]);
    world.ok(&["enable", "t", "--on-demand"]);
    world.ok(&["shutdown"]);
    world.client().assert_echoes("t");
}

#[test]
fn the_hints_for_the_id_of_a_built_in_tool_work() {
    let world = World::with_builtins();
    let server = example("test-server");
    let refused = world.exits(2, &["add", "desktop-commander", "--", &server]);
    assert_mentions(&refused, &["such as `desktop-commander-2`", "enable desktop-commander --on-demand"]);
    assert!(!refused.to_string().contains("remove"), "{refused}");
    world.ok(&["add", "desktop-commander-2", "--", &server]);
    assert_eq!(world.result(0, &["enable", "desktop-commander", "--on-demand"])["startsOnCall"], true);
}

#[test]
fn a_tool_starts_after_the_link_on_the_path_of_its_shell_has_gone() {
    let world = World::new();
    let script = format!("#!/bin/sh\nexec {}", example("test-server"));
    world.executable("versions/1/bin/runtime", &script);
    world.executable("versions/1/bin/server", "#!/bin/sh\nexec runtime");
    world.executable("system/runtime", "#!/bin/sh\nexit 1");
    let link = world.path("4711_1700000000");
    symlink("versions/1", &link).unwrap();
    world.write(
        "servers.json",
        json!({"mcpServers": {"imported": {"command": "server", "args": ["1"]}}}).to_string(),
    );
    let in_full = format!("{link}/bin/server");
    for args in
        [&["add", "named", "--", "server"][..], &["add", "full", "--", &in_full], &["import", "servers.json"]]
    {
        let path = format!("{link}/bin:{}", world.path("system"));
        assert_eq!(World::receipt(world.command(args).env("PATH", path)).0, 0);
    }
    fs::remove_file(link).unwrap();
    for id in ["named", "full", "imported"] {
        assert_eq!(world.result(0, &["start", id])["after"], "RUNNING");
    }
}
