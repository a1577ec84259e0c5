//! OAuth with providers that we did not write: oidc-provider, and those of the official SDKs.

use serde_json::{Value, json};

use crate::harness::http::{Background, free_port};
use crate::harness::outside::{installed, json_from, script};
use crate::harness::{World, assert_has, assert_mentions, eventually, text_of};
use crate::login::log_in;

const HOUR: u32 = 3600;

/// `tests/outside/oidc_server.js`, added as `r`.
struct Protected {
    _process: Background,
    origin: String,
}

impl Protected {
    fn add(world: &World, token_lifetime: u32, clients: Value) -> Self {
        let mut node = world.program(installed("node22/bin/node"));
        node.args([installed("oidc_server.js"), token_lifetime.to_string(), clients.to_string()]);
        let (_process, origin) = Background::announcing_port(node.stderr(std::process::Stdio::null()));
        add(world, &format!("{origin}/mcp"));
        Self { _process, origin }
    }

    /// Returns the type of each grant so far.
    fn control(&self, world: &World, name: &str) -> Value {
        json_from(world.program("curl").args(["--silent", &format!("{}/control/{name}", self.origin)]))
    }
}

fn add(world: &World, url: &str) {
    let added = world.result(0, &["add", "r", "--on-demand", "--share", "client", "--url", url]);
    assert_has(&added, json!({"outcome": "NEEDS_LOGIN"}));
}

/// Logs in with curl as the browser, and returns the address of the login page.
#[track_caller]
fn browse(world: &World, flags: &[&str]) -> String {
    let mut opened = String::new();
    let receipt = log_in(world, flags, |page| {
        opened = page.to_string();
        let shown = world.program("curl").args(["--silent", "--location", "--cookie", "", &opened]).output();
        assert_mentions(String::from_utf8_lossy(&shown.unwrap().stdout), &["You can close this tab"]);
        String::new()
    });
    assert_has(&receipt, json!({"results": [{"outcome": "LOGGED_IN"}]}));
    opened
}

#[test]
#[ignore = "needs oidc-provider"]
fn oidc_provider_logs_in_rotates_steps_up_and_stays_logged_out() {
    let world = World::new();
    let server = Protected::add(&world, HOUR, json!([]));
    browse(&world, &[]);
    let mut clients = [world.client(), world.client()];

    // The provider ends the whole grant if a refresh token is used twice.
    for _ in 0..2 {
        server.control(&world, "revoke");
        let calls = clients.each_mut().map(|client| client.begin("r__read", json!({})));
        for (client, call) in clients.iter_mut().zip(calls) {
            assert_mentions(text_of(&client.response(call)), &["read as"]);
        }
    }
    assert_eq!(
        server.control(&world, "grants"),
        json!(["authorization_code", "refresh_token", "refresh_token"])
    );

    let [client, _] = &mut clients;
    assert_mentions(
        client.call("r__write", json!({})),
        &["TOOL_UNAVAILABLE", "scope", "chatloop-tools login r"],
    );
    browse(&world, &[]);
    assert_mentions(client.text("r__write", json!({})), &["write as"]);
    assert_mentions(client.text("r__read", json!({})), &["read as"]);

    server.control(&world, "revoke");
    let before = server.control(&world, "hold");
    let call = client.begin("r__read", json!({}));
    eventually("the provider has renewed the token", || server.control(&world, "grants") != before);
    world.ok(&["logout", "r"]);
    server.control(&world, "release");
    assert_mentions(client.response(call), &["TOOL_UNAVAILABLE", "chatloop-tools login r"]);
    assert!(!world.state.join("logins/r.json").exists());
}

#[test]
#[ignore = "needs oidc-provider"]
fn a_registered_client_is_used_as_registered_and_remembered() {
    let (world, redirect) = (World::new(), format!("http://localhost:{}/oauth/back", free_port()));
    let client = json!({
        "client_id": "mine", "client_secret": "made-up secret", "redirect_uris": [redirect],
        "token_endpoint_auth_method": "client_secret_post", "grant_types": ["authorization_code", "refresh_token"],
    });
    let server = Protected::add(&world, HOUR, json!([client]));
    let secret = world.write("secret", "made-up secret\n");
    browse(&world, &["--client-id", "mine", "--client-secret-file", &secret, "--redirect-uri", &redirect]);
    assert_mentions(browse(&world, &[]), &["client_id=mine", "localhost"]);
    server.control(&world, "revoke");
    assert_eq!(world.client().text("r__read", json!({})), "read as mine");
    assert_mentions(world.exits(2, &["login", "r", "--redirect-uri", "https://a/b"]), &["http://localhost"]);
}

fn machine(id: &str, mut proof: Value) -> Value {
    let rest = json!({"client_id": id, "grant_types": ["client_credentials"], "response_types": []});
    proof.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    proof
}

#[test]
#[ignore = "needs oidc-provider"]
fn client_credentials_need_no_person_then_or_later() {
    let (world, secret) = (World::new(), "made-up+secret/%");
    let server = Protected::add(&world, 4, json!([machine("robot", json!({"client_secret": secret}))]));
    let file = world.write("secret", "made-up-wrong");
    let login = ["login", "r", "--client-credentials", "--client-id", "robot", "--client-secret-file", &file];
    let refused = world.exits(5, &login);
    assert_mentions(&refused, &["LOGIN_FAILED", "invalid_client"]);
    assert_mentions(world.exits(2, &login[..5]), &["--client-secret-file"]);

    world.write("secret", secret);
    let receipt = world.result(0, &login);
    assert_has(&receipt, json!({"outcome": "LOGGED_IN"}));
    let (mut client, before) = (world.client(), server.control(&world, "grants"));
    eventually("the token has aged and is renewed", || {
        assert_eq!(client.text("r__read", json!({})), "read as robot");
        server.control(&world, "grants") != before
    });

    assert_mentions(client.call("r__write", json!({})), &["chatloop-tools login r"]);
    world.ok(&["login", "r"]);
    server.control(&world, "revoke");
    assert_eq!(client.text("r__write", json!({})), "write as robot");
    assert!(!format!("{refused}{receipt}{}", world.stored("events.jsonl")).contains("made-up"));
}

#[test]
#[ignore = "needs oidc-provider and openssl"]
fn client_credentials_take_each_kind_of_private_key() {
    let world = World::new();
    let kinds = [
        ("p256", "EC -pkeyopt ec_paramgen_curve:P-256"),
        ("p384", "EC -pkeyopt ec_paramgen_curve:P-384"),
        ("ed25519", "ED25519"),
        ("rsa", "RSA"),
    ];
    let clients = kinds.map(|(name, algorithm)| {
        world.openssl(&format!("genpkey -out {name} -algorithm {algorithm}"));
        machine(name, json!({"token_endpoint_auth_method": "private_key_jwt", "key": name}))
    });
    let server = Protected::add(&world, HOUR, json!(clients));
    let login = |code, name| {
        let flags =
            ["--client-credentials", "--client-id", name, "--private-key-file", name, "--key-id", name];
        world.exits(code, &[&["login", "r"], &flags[..]].concat())
    };
    for (name, _) in kinds {
        login(0, name);
        server.control(&world, "revoke");
        assert_eq!(world.client().text("r__read", json!({})), format!("read as {name}"));
    }
    world.write("broken", "no key");
    assert_mentions(login(5, "broken"), &["private key", "openssl pkcs8"]);
}

#[test]
#[ignore = "needs the TypeScript SDK"]
fn the_example_server_of_the_typescript_sdk_takes_a_login() {
    let (world, port) = (World::new(), free_port());
    let example = "node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js";
    let mut node = world.program("node");
    node.arg(installed(example)).args(["--oauth", "--oauth-strict"]);
    node.env("MCP_PORT", port.to_string()).env("MCP_AUTH_PORT", free_port().to_string());
    let _server = Background::listening(&mut node, port);
    add(&world, &format!("http://localhost:{port}/mcp"));
    browse(&world, &[]);
    assert_eq!(world.client().text("r__greet", json!({"name": "you"})), "Hello, you!");
}

#[test]
#[ignore = "needs the Python SDK"]
fn the_provider_of_the_python_sdk_takes_a_login_and_rotates() {
    let (world, port, script) = (World::new(), free_port(), script("oauth_server.py"));
    let _server =
        Background::listening(world.program(&script[0]).arg(&script[1]).arg(port.to_string()), port);
    add(&world, &format!("http://127.0.0.1:{port}/mcp"));
    browse(&world, &[]);
    let mut client = world.client();
    for _ in 0..3 {
        assert_eq!(client.text("r__revoke", json!({})), "revoked");
    }
}
