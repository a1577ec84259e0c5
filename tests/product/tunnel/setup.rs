//! The profile, the key, and what is exposed.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use rustix::termios::{LocalModes, tcgetattr};
use serde_json::{Value, json};

use super::service::{ID, KEY, Service, call, command};
use super::{PROFILE, Rig};
use crate::harness::http::request;
use crate::harness::outside::shown_after;
use crate::harness::{World, assert_has, assert_mentions, eventually, text_of};

const STORED_KEY: &str = ".chat-loop/tunnel/keys/chat-loop.key";
const USERS_VARIABLE: &str = "CHAT_LOOP_TUNNEL_CONTROL_PLANE_API_KEY";

fn auth(world: &World, input: &str, flags: &[&str]) -> (i32, Value) {
    let input = File::open(world.write("input", input)).unwrap();
    World::receipt(world.command(&["tunnel", "auth"]).args(flags).stdin(input))
}

#[test]
fn a_new_user_goes_from_no_profile_to_a_verified_tunnel() {
    let (world, service) = (World::with_builtins(), Service::start());
    let missing = json!({"after": "FAILED", "error": {"code": "PROFILE_NOT_FOUND"}});
    assert_has(&world.result(5, &["start", "tunnel"]), missing);
    assert_mentions(world.exits(1, &["tunnel"]), &["PROFILE_NOT_FOUND", "tunnel init"]);

    let init = ["tunnel", "init", "--tunnel-id", ID, "--base-url", &service.origin];
    assert_eq!(world.ok(&init)["path"], world.path(PROFILE));
    assert_mentions(world.result(5, &["start", "tunnel"]), &["NOT_LOGGED_IN", "tunnel auth"]);
    let (code, stored) = auth(&world, &format!("\u{feff}{KEY}\r\n"), &[]);
    assert!(code == 0 && !stored.to_string().contains(KEY), "{stored}");
    for file in [PROFILE, STORED_KEY] {
        assert_eq!(fs::metadata(world.path(file)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_has(&world.ok(&["tunnel", "doctor"]), json!({"status": "LOCAL_READY", "exposes": []}));
    assert!(service.state().polls.is_empty());
    world.ok(&["tunnel", "run"]);
    eventually("it is connected", || world.status("tunnel")["connection"] == "VERIFIED");

    let version = world.command(&["tunnel", "--version"]).output().unwrap();
    assert_mentions(String::from_utf8(version.stdout).unwrap(), &[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn init_and_auth_refuse_bad_input_and_replace_nothing_unasked() {
    let rig = Rig::stopped();
    let before = fs::read(rig.path(PROFILE)).unwrap();
    let init = |flags: &[&str]| {
        World::receipt(rig.command(&["tunnel", "init", "--base-url", &rig.service.origin]).args(flags))
    };
    for flags in [
        &["--tunnel-id", ID][..],
        &["--force", "--tunnel-id", KEY],
        &["--force", "--tunnel-id", ID, "--key-ref", KEY],
    ] {
        let (code, receipt) = init(flags);
        assert!(code == 2 && !receipt.to_string().contains(KEY), "{receipt}");
    }
    for (input, flags) in [("sk-new", &[][..]), ("", &["--force"]), ("two words", &["--force"])] {
        assert_eq!(auth(&rig, input, flags).0, 2);
    }
    assert_eq!(
        (fs::read(rig.path(PROFILE)).unwrap(), fs::read(rig.path("key")).unwrap()),
        (before, KEY.into())
    );
    assert_has(&auth(&rig, "sk-new", &["--force"]).1, json!({"path": rig.path("key")}));
    assert_eq!([init(&["--force", "--tunnel-id", ID]).0, init(&["--tunnel-id", ID]).0], [0, 0]);
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_the_key_is_read_without_echo() {
    let world = World::new();
    let terminal = world.on_terminal(r#"tty >tty; exec "$PROGRAM" tunnel auth"#).spawn().unwrap();
    eventually("echo is off", || {
        let terminal = fs::read_to_string(world.path("tty")).and_then(|name| File::open(name.trim()));
        terminal.is_ok_and(|terminal| !tcgetattr(terminal).unwrap().local_modes.contains(LocalModes::ECHO))
    });
    let shown = shown_after(terminal, &format!("{KEY}\n"));
    assert!(shown.contains("not shown") && !shown.contains(KEY), "{shown}");
    assert_eq!(world.read(STORED_KEY).trim(), KEY);
}

#[test]
fn a_key_from_the_environment_reaches_the_service_and_no_gateway_or_server() {
    for (reference, variable) in
        [("env:CONTROL_PLANE_API_KEY", USERS_VARIABLE), ("file:none", USERS_VARIABLE), ("env:MINE", "MINE")]
    {
        let rig = Rig::stopped();
        rig.on_demand("t", &[], "pass_env = ['*']");
        rig.profile(&format!("  api_key: {reference}\n"));
        let mut start = rig.command(&["start", "tunnel"]);
        start
            .env("OPENAI_ADMIN_KEY", "sk-made-up-admin")
            .env("CONTROL_PLANE_API_KEY", "sk-made-up-inherited");
        assert_mentions(World::receipt(&mut start).1, &["NOT_LOGGED_IN", USERS_VARIABLE]);
        start.env(variable, KEY).env("COPY", format!("Bearer {KEY}")).env("ORDINARY", "kept");
        assert_eq!(World::receipt(&mut start).0, 0);

        let tool = rig.service.exchange(call("who", "t__whoami", json!({})));
        assert_mentions(text_of(&tool["resp_json"]), &["ORDINARY"]);
        let tunnel = rig.pid("tunnel");
        for process in rig.supervisor().tree() {
            let program = process.program();
            let shown = format!("{:?} {:?}", program.variables, program.args);
            assert!(
                !if process.pid == tunnel { shown.replace(KEY, "") } else { shown }.contains("sk-made-up")
            );
        }
    }
}

#[test]
fn without_a_gateway_profile_only_the_npm_packages_tools_are_exposed() {
    let rig = Rig::around(World::with_builtins());
    rig.on_demand("t", &[], "");
    rig.ok(&["enable", "chat-loop-extension"]);
    fs::set_permissions(rig.path("key"), fs::Permissions::from_mode(0o644)).unwrap();
    let doctor = rig.exits(1, &["tunnel", "doctor"]);
    assert_mentions(&doctor, &["chmod 600"]);
    let rig = rig.started();

    let listed = rig.service.exchange(command("list", request(0, "tools/list", json!({}))));
    let names =
        listed["resp_json"]["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone());
    assert_eq!(names.collect::<Value>(), doctor["exposes"]);
    assert_eq!(doctor["exposes"].to_string().matches("chat_loop_extension__").count(), 7);
    assert_eq!(doctor["exposes"].as_array().unwrap().len(), 7);
    for name in ["t__echo", "terminal__list", "claude__list"] {
        assert_has(
            &rig.service.exchange(call(name, name, json!({}))),
            json!({"resp_json": {"error": {"message": "UNKNOWN_TOOL"}}}),
        );
    }
    rig.store("profiles/tunnel.toml", "allow = ['t__echo']");
    rig.assert_echoes();
}

#[test]
fn a_profile_of_openais_client_works_as_windows_saves_it() {
    let rig = Rig::stopped();
    let rest = "  api_key: \"file:key\" # mine\n  from_a_later_release: 1\nhealth:\n  listen_addr: 127.0.0.1:8080\n\
        admin_ui: {open_browser: no}\nlog:\nmcp:\n  commands:\n    - channel: main\n      command: touch ran\n";
    rig.profile(rest);
    rig.write(PROFILE, format!("\u{feff}---\n{}", rig.read(PROFILE)).replace('\n', "\r\n"));
    let rig = rig.started();
    rig.assert_echoes();
    let notes = World::receipt(&mut rig.command(&["tunnel", "doctor"])).1["notes"].take();
    assert_mentions(notes, &["control_plane.from_a_later_release", "health", "an MCP server of its own"]);
    assert!(!rig.home.join("ran").exists());
}

#[test]
fn a_malformed_profile_fails_the_tunnel_alone_and_says_why() {
    let rig = Rig::stopped();
    rig.ok(&["start", "t"]);
    let refuses = |part: &str| {
        let error = rig.result(5, &["start", "tunnel"])["error"].take();
        assert!(error["code"] == "INVALID_CONFIG" && !error.to_string().contains(KEY), "{error}");
        assert_mentions(error, &[part]);
    };
    for (rest, part) in [
        (format!("  api_key: \"{KEY}\" x\n"), "line 5"),
        (format!("  apikey: {KEY}\n"), "Did you mean `api_key`?"),
        (format!("  api_key: [{KEY}]\n"), "`control_plane.api_key` is no text"),
        (format!("  api_key: {KEY} x\n"), "is no key"),
        (format!("  tunnel_id: {ID}\n"), "repeats a key"),
        ("  poll_timeout: 30\n".into(), "such as 30s"),
        ("  organization_id: env:UNSET\n".into(), "the variable UNSET"),
        ("  client_cert: c.pem\n".into(), "not supported"),
        ("ca_bundle: key\n".into(), "no certificate"),
        ("mcp: 5\n".into(), "`mcp` holds no settings"),
    ] {
        rig.profile(&rest);
        refuses(part);
    }
    // None of these has a key, so none could reach a service.
    for (text, part) in [
        ("", "no settings"),
        ("config_version: 2", "config_version"),
        ("control_plane: {}", "`control_plane.tunnel_id` is missing"),
        ("control_plane: {tunnel_id: ../x}", "tunnel_id"),
        ("control_plane: {base_url: 'http://service.invalid'}", "https://"),
    ] {
        rig.write(PROFILE, text);
        refuses(part);
    }
    rig.profile("  api_key: file:key\n");
    rig.store("profiles/tunnel.toml", "alow = []");
    refuses("alow");
    rig.client().assert_echoes("t");
}
