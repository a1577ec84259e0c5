//! The harness holds every receipt that a test sees against its schema. These tests fill the gaps in that.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::printed;
use crate::harness::schema::{self, assert_fits};
use crate::harness::{World, builtins, example, files};

fn from_toml(text: &str) -> Value {
    toml_edit::de::from_str(text).unwrap()
}

#[test]
fn schemas_are_what_the_types_give() {
    let world = World::new();
    for format in ["receipt", "entry", "profile", "settings"] {
        let (path, generated) = (schema::path(format), printed(&mut world.command(&["schema", format])));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        let is_current = fs::read_to_string(path).unwrap() == generated;
        assert!(is_current, "schemas/{format}.json is stale: run `UPDATE_SCHEMAS=1 cargo test schemas_are`");
    }
}

#[test]
fn the_receipts_of_every_command_fit_in_success_and_in_failure() {
    let (world, validator, server) = (World::new(), schema::validator("receipt"), example("test-server"));
    world.folder(".cursor");
    let servers = json!({"good": {"command": server}, "bad": {"command": "false"}});
    world.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    let lines = [
        (0, "capabilities"),
        (0, "doctor"),
        (0, "add t -- SERVER"),
        (5, "add u -- false"),
        (0, "start t"),
        (0, "set t env.A 1"),
        (0, "secret list"),
        (2, "secret remove none"),
        (2, "search"),
        (0, "update"),
        (0, "restart"),
        (0, "status"),
        (0, "ps --format json"),
        (0, "tools"),
        (0, "diff t"),
        (0, "pin t"),
        (2, "login t --no-browser"),
        (0, "logout t"),
        (0, "stop t"),
        (0, "disable t"),
        (0, "enable t"),
        (0, "remove t"),
        (4, "import"),
        (0, "install cursor"),
        (0, "uninstall cursor"),
        (0, "setup"),
        (0, "setup --undo"),
        (1, "tunnel doctor"),
        (0, "tunnel init --tunnel-id tunnel_0123456789abcdef0123456789abcdef"),
        (2, "tunnel auth"),
        (0, "terminal list"),
        (0, "claude package engine -- --claude-path missing"),
        (3, "supervise"),
        (0, "reload"),
        (0, "shutdown"),
    ];
    let check = |code, args: &[&str]| {
        let receipt = world.exits(code, args);
        assert_fits(&validator, &receipt);
        schema::check_receipt(&receipt);
    };
    for (code, line) in lines {
        check(
            code,
            &Vec::from_iter(line.split(' ').map(|word| if word == "SERVER" { &server } else { word })),
        );
    }
    let others = "call mcp run top ui logs events completions man schema service";
    for command in world.ok(&["capabilities"])["commands"].as_array().unwrap() {
        let command = command.as_str().unwrap();
        let is_covered = lines.iter().any(|(_, line)| line.split(' ').next() == Some(command));
        assert!(is_covered || others.split(' ').any(|other| other == command), "{command} is not tried");
        // The output of `run` belongs to a client, also when its arguments are wrong.
        if command != "run" {
            check(2, &[command, "--no-such-flag"]);
        }
    }
}

#[test]
fn a_receipt_may_gain_members_and_words_but_may_lose_none() {
    let validator = schema::validator("receipt");
    let mut receipt = World::new().ok(&["status"]);
    (receipt["later"], receipt["results"][0]["later"]) = (json!(1), json!(1));
    receipt["results"][0]["outcome"] = json!("LATER");
    assert_fits(&validator, &receipt);
    receipt["results"][0].as_object_mut().unwrap().remove("evidence");
    assert!(!validator.is_valid(&receipt));
    receipt["action"] = json!("later");
    assert_fits(&validator, &receipt);
}

#[test]
fn built_in_and_documented_entries_and_profiles_fit() {
    let (entry, profile) = (schema::validator("entry"), schema::validator("profile"));
    for (validator, folder) in [(&entry, "registry"), (&profile, "profiles")] {
        for (_, path) in builtins(folder) {
            assert_fits(validator, &from_toml(&fs::read_to_string(path).unwrap()));
        }
    }
    let (docs, mut examples) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"), Vec::new());
    for page in files::under(&docs).iter().filter(|name| name.ends_with(".md")) {
        let page = fs::read_to_string(docs.join(page)).unwrap();
        examples.extend(page.split("```").filter_map(|block| block.strip_prefix("toml\n")).map(from_toml));
    }
    assert!(examples.len() >= 10);
    let settings = schema::validator("settings");
    for example in examples.iter().filter(|example| !profile.is_valid(example) && !settings.is_valid(example))
    {
        assert_fits(&entry, example);
    }
}

#[test]
fn a_schema_refuses_what_the_program_refuses() {
    let world = World::new();
    let validator = schema::validator("entry");
    for keys in [
        "comand = 'x'",
        "url = 'http://localhost'",
        "version = 2",
        "start = 'always'",
        "idle_stop = '90'",
        "needs = ['A B']",
        "prefix = 'a.b'",
        "args = [1.5]",
        "ready = { port = 1 }",
    ] {
        let text = format!("command = 'true'\n{keys}");
        world.store("registry/t.toml", &text);
        assert_eq!(world.status("t")["error"]["code"], "INVALID_CONFIG", "{keys}");
        assert!(!validator.is_valid(&from_toml(&text)), "{keys}");
    }
    let validator = schema::validator("profile");
    for text in ["alow = []", "max_name = 8", "deny = 'x'"] {
        world.store("profiles/p.toml", text);
        assert!(!world.command(&["mcp", "--profile", "p"]).output().unwrap().status.success(), "{text}");
        assert!(!validator.is_valid(&from_toml(text)), "{text}");
    }
}
