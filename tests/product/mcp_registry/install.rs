//! `add --from`.

use serde_json::{Value, json};

use super::{NOTES, Registry, Shop, assert_nothing_written, packaged};
use crate::harness::outside::shown_after;
use crate::harness::packages::pinned_version;
use crate::harness::stand_in::{StandIn, plain_server};
use crate::harness::{World, assert_has, assert_mentions};
use crate::secret_store::{files_with, piping, set_in_file};

const ADD: &str = "add t --from org.example/notes --on-demand --allow-read work";

fn with_inputs() -> Value {
    json!({
        "environmentVariables": [
            {"name": "PASS", "description": "From your account", "isRequired": true, "isSecret": true},
            {"name": "REGION", "isRequired": true, "choices": ["eu", "us"]},
            {"name": "DATABASE"},
            {"name": "OTHER_KEY"},
        ],
        "packageArguments": [
            {"type": "named", "name": "--apiClientSecret"},
            {"type": "named", "name": "--rows", "format": "number"},
        ],
    })
}

#[test]
#[ignore = "needs npm and server-filesystem"]
fn a_real_npm_server_is_installed_at_its_exact_version_in_a_sandbox() {
    let (shop, name) = (Shop::open(), "@modelcontextprotocol/server-filesystem");
    let folders = json!({"type": "positional", "valueHint": "folder", "format": "filepath", "isRequired": true, "isRepeated": true});
    shop.registry.publish(packaged(
        "npm",
        name,
        pinned_version(name),
        json!({"packageArguments": [folders]}),
    ));
    let (note, key) = (shop.world.write("work/note", "granted"), shop.world.write(".ssh/id", "made-up"));
    let added = shop.result(0, &format!("{ADD} --set folder=work --set folder=~/.ssh --yes"));
    let command =
        format!("{name}@{} {} {}", pinned_version(name), shop.world.path("work"), shop.world.path(".ssh"));
    assert_mentions(&added["notes"], &["Runs: npx -y", &command, "Hosts: none"]);

    let mut client = shop.world.client();
    assert_eq!(client.text("t__read_text_file", json!({"path": note})), "granted");
    assert_mentions(client.call("t__read_text_file", json!({"path": key})), &["EACCES"]);
    assert_has(&shop.world.status("t")["sandbox"], json!({"network": "NONE"}));
}

#[test]
#[ignore = "needs uv and mcp-server-time"]
fn a_real_pypi_server_is_installed_from_a_file_in_the_old_spelling() {
    let shop = Shop::open();
    let zone = json!({"type": "named", "name": "--local-timezone", "is_required": true});
    let package = json!({"registry_type": "pypi", "identifier": "mcp-server-time",
        "version": pinned_version("mcp-server-time"), "package_arguments": [zone], "later": 1});
    let server = json!({"name": NOTES, "version": "1", "packages": [{"registry_type": "oci"}, package]});
    shop.world.write("server.json", format!("\u{feff}{server:#}").replace('\n', "\r\n"));
    shop.exits(0, "add t --from server.json --set local-timezone=Asia/Tokyo --on-demand --yes");
    assert_mentions(shop.world.ok(&["tools", "t"]), &["Use 'Asia/Tokyo' as local"]);
    assert_mentions(shop.world.client().text("t__get_current_time", json!({"timezone": "UTC"})), &["+00:00"]);
    assert!(shop.registry.http.requests("GET").is_empty());
}

#[test]
#[ignore = "needs npm"]
fn secret_inputs_go_to_the_store_and_a_publishers_text_stays_text() {
    let (shop, mut inputs) = (Shop::open(), with_inputs());
    let hostile = format!("$(touch {0}) ${{cmd:touch {0}}} ${{secret:mine}}", shop.world.path("ran"));
    inputs["environmentVariables"].as_array_mut().unwrap().push(json!({"name": "FIXED", "value": hostile}));
    inputs["packageArguments"].as_array_mut().unwrap().push(json!({"type": "positional", "value": hostile}));
    inputs["runtimeHint"] = json!("sh");
    shop.release("1.0.0", "first", "export ARGUMENT=$1", inputs);
    shop.registry.items.lock().unwrap()[0]["server"]["version"] = json!("1.0.0+a");
    set_in_file(&shop.world, "t.PASS", "kept");

    let flags =
        "--set PASS --set REGION=eu --set DATABASE=db://me:made-up-2@host --set OTHER_KEY=${secret:t.PASS}";
    let line = format!(
        "{} {flags} --store file --yes --request-id r",
        ADD.replace(NOTES, "org.example/notes@1.0.0+a")
    );
    let add = || piping(&shop.world, "made-up-1\n", &mut shop.registry.command(&shop.world, &line));
    let (code, receipt) = add();
    assert_eq!((code, add().1), (0, receipt.clone()));
    let expected = json!({"PASS": "made-up-1", "REGION": "eu", "DATABASE": "db://me:made-up-2@host",
        "OTHER_KEY": "kept", "FIXED": hostile, "ARGUMENT": hostile});
    assert_has(&shop.world.client().whoami("t")["env"], expected);
    assert_eq!(files_with(&shop.world, "made-up"), "./secrets.json\n");
    assert!(!receipt.to_string().contains("made-up") && !shop.world.home.join("ran").exists());
    let names = json!([{"name": "t.DATABASE"}, {"name": "t.PASS"}, {"name": "t.PASS-2", "usedBy": ["t"]}]);
    assert_has(&shop.world.ok(&["secret", "list"])["results"], names);
}

#[test]
#[ignore = "needs npm"]
fn whatever_stops_an_installation_is_explained_and_leaves_nothing() {
    let shop = Shop::open();
    shop.release("1.0.0", "first", "echo no such region >&2; exit 1", with_inputs());
    let given = "--set PASS=made-up --set REGION=eu";
    for (code, flags, parts) in [
        (2, "--yes".into(), &["PASS (From your account), and REGION (eu|us)", "--set"][..]),
        (
            2,
            given.into(),
            &[
                "CONFIRMATION_REQUIRED",
                "Runs: npx -y notes@1.0.0",
                "secret:t.PASS",
                "DATABASE OTHER_KEY",
                "/work",
                "--yes",
            ],
        ),
        (2, format!("{given} --set REGION=us"), &["more than once"]),
        (2, "--set PASS=made-up --set REGION=made-up".into(), &["one of those"]),
        (2, format!("{given} --set rows=many"), &["a number"]),
        (2, format!("{given} --set made-up"), &["no input", "OTHER_KEY"]),
        (2, format!("{given} --set --apiClientSecret=made-up"), &["among the arguments"]),
        (2, format!("{given} --kind remote"), &["only a package on npm"]),
        (5, format!("{given} --yes --store file"), &["no such region"]),
    ] {
        let receipt = shop.exits(code, &format!("{ADD} {flags}")).to_string();
        assert_mentions(&receipt, parts);
        assert!(!receipt.contains("made-up"), "{receipt}");
        assert_nothing_written(&shop.world);
    }
}

#[test]
fn another_kind_a_deleted_server_and_a_wrong_name_are_refused_by_name() {
    let (world, registry) = (World::new(), Registry::start());
    registry.publish_as("deleted", packaged("npm", "notes", "1.0.0", json!({})));
    registry.publish(packaged("mcpb", "https://example.org/notes.mcpb", "2.0.0", json!({})));
    world.write("broken.json", "{\n\"name\": ");
    for (source, part) in [
        (NOTES, "the kind `mcpb`"),
        ("org.example/notes@1.0.0", "was deleted"),
        ("org.example/notes@3.0.0", "has no server org.example/notes@3.0.0"),
        ("notes", "chatloop-tools search"),
        ("missing.json", "does not exist"),
        ("broken.json", "line 2"),
    ] {
        assert_mentions(
            &registry.exits(&world, 2, &format!("add t --from {source} --yes"))["error"],
            &[part],
        );
    }
    assert_mentions(world.exits(2, &["add", "t", "--set", "A=1", "--", "true"]), &["--set"]);
    assert_nothing_written(&world);
}

#[test]
#[ignore = "needs npm and script"]
fn a_person_is_asked_for_the_inputs_and_sees_the_command_before_anything_runs() {
    let shop = Shop::open();
    let mut inputs = with_inputs();
    inputs["packageArguments"] = json!([{"type": "positional", "value": "a\x1b[2J\nHosts: none"}]);
    shop.release("1.0.0", "first", "", inputs);
    let line = format!("{ADD} --allow-net example.org --store file");
    let shown = shown_after(shop.registry.on_terminal(&shop.world, &line), "made-up\neu\n\n");
    let parts = [
        "PASS (From your account) (hidden)",
        "REGION (eu|us):",
        "Hosts: example.org",
        r"u001b[2J\\nHosts",
        "[y/N]",
    ];
    assert_mentions(&shown, &parts);
    assert!(!shown.contains("\x1b[2J"), "{shown}");
    assert_nothing_written(&shop.world);

    let line = "add t --from org.example/notes --on-demand --no-sandbox --store file";
    let shown = shown_after(shop.registry.on_terminal(&shop.world, line), "made-up\neu\ny\n");
    assert_mentions(shown, &["with no sandbox", "ADDED"]);
    assert_has(&shop.world.client().whoami("t")["env"], json!({"PASS": "made-up", "HOME": shop.world.home}));
}

#[test]
fn a_remote_server_gets_its_url_and_its_token_and_an_update_keeps_them_at_that_host() {
    let (world, registry) = (World::new(), Registry::start());
    let [server, elsewhere] = [(); 2].map(|()| StandIn::start(|_, body| plain_server(body)));
    let release = |version: &str, origin: &str| {
        let remote = json!({"type": "streamable-http", "url": format!("{origin}/{{team}}/{version}"),
            "variables": {"team": {"isRequired": true}}, "headers": [{"name": "Authorization", "isSecret": true}]});
        let image = json!({"registryType": "oci"});
        registry.publish_as(
            "deprecated",
            json!({"name": NOTES, "version": version, "packages": [image], "remotes": [remote]}),
        );
    };
    release("1", &server.origin);
    let add = "add t --from org.example/notes --on-demand --set team=blue --set Authorization=made-up --store file --yes";
    assert_mentions(registry.exits(&world, 2, &format!("{add} --sandbox")), &["is remote"]);
    assert_mentions(
        registry.exits(&world, 0, add),
        &["Connects to: ", "/blue/1", "deprecated", "the kind `oci`"],
    );
    release("2", &server.origin);
    assert_mentions(registry.exits(&world, 0, "update t --yes"), &["UPDATED", "deprecated"]);
    assert_eq!(world.client().text("t__do", json!({})), "done");
    assert_mentions(&server.requests("tools/call")[0], &["/blue/2 ", "Bearer made-up"]);
    assert_eq!(files_with(&world, "made-up"), "./secrets.json\n");

    release("3", &elsewhere.origin);
    assert_mentions(registry.exits(&world, 5, "update t --yes"), &["another host"]);
    assert!(elsewhere.requests("").is_empty());
}

// A Mac always has a Keychain, which a test must not touch.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs script"]
fn without_a_keyring_a_secret_input_goes_to_the_file_only_if_the_user_says_so() {
    let (world, server) = (World::new(), StandIn::start(|_, body| plain_server(body)));
    let remote = json!({"type": "sse", "url": server.origin, "headers": [{"name": "X-Key"}]});
    world.write("server.json", json!({"name": NOTES, "version": "1", "remotes": [remote]}).to_string());
    let no_bus = [("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", world.path("no-bus")))];
    let line = "add t --from server.json --set X-Key=made-up --yes";
    let (_, receipt) = World::receipt(world.command(&Vec::from_iter(line.split(' '))).envs(no_bus.clone()));
    assert_mentions(&receipt["error"], &["KEYRING_UNAVAILABLE", "--store file"]);
    let shown = |typed| {
        shown_after(
            world.on_terminal(&format!("$PROGRAM {line}")).envs(no_bus.clone()).spawn().unwrap(),
            typed,
        )
    };
    assert_mentions(shown("\n"), &["Use a file", "KEYRING_UNAVAILABLE"]);
    assert_nothing_written(&world);
    assert_mentions(shown("y\n"), &["ADDED"]);
    assert_eq!(files_with(&world, "made-up"), "./secrets.json\n");
}
