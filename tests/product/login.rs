//! What the conformance suite leaves out of OAuth: pasting, storing, refreshing and logging out.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::{Value, json};
use url::Url;

use crate::harness::http::Background;
use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{World, assert_has, assert_mentions, text_of};

/// A server and its provider. Only the access token numbered `valid` works, and each refresh token once.
pub fn provider(valid: Arc<AtomicU32>) -> StandIn {
    let issued = AtomicU32::new(0);
    StandIn::start(move |request, body| {
        let origin = format!("http://{}", request.header("host").unwrap());
        let ok = |body: Value| json_response(200, body);
        let at = |path| format!("{origin}{path}");
        match request.first_line.split(' ').nth(1).unwrap() {
            "/.well-known/oauth-protected-resource/mcp" => {
                ok(json!({"resource": at("/mcp"), "authorization_servers": [origin]}))
            }
            "/.well-known/oauth-authorization-server" => ok(json!({
                "issuer": origin, "authorization_endpoint": at("/authorize"), "token_endpoint": at("/token"),
                "registration_endpoint": at("/register"), "code_challenge_methods_supported": ["S256"],
            })),
            "/register" => {
                ok(json!({"client_id": "id", "client_secret": "secret-of-client", "redirect_uris": []}))
            }
            "/token"
                if body.contains("code_verifier")
                    || body.contains(&format!("secret-refresh-{}", issued.load(SeqCst))) =>
            {
                let n = issued.fetch_add(1, SeqCst) + 1;
                valid.store(n, SeqCst);
                ok(
                    json!({"access_token": format!("secret-{n}"), "refresh_token": format!("secret-refresh-{n}"), "token_type": "Bearer"}),
                )
            }
            "/token" => json_response(400, json!({"error": "invalid_grant"})),
            "/mcp"
                if request.header("authorization")
                    == Some(&format!("Bearer secret-{}", valid.load(SeqCst))) =>
            {
                plain_server(body)
            }
            "/mcp" => response(401, "www-authenticate: Bearer\r\n", ""),
            _ => response(404, "", ""),
        }
    })
}

/// Runs `login r`, and returns its receipt. `visit` gets the login page, if one is shown, and returns what the user
/// pastes.
pub fn log_in(world: &World, flags: &[&str], visit: impl FnOnce(&Url) -> String) -> Value {
    finish_login(world.command(&[&["login", "r", "--no-browser"], flags].concat()), visit)
}

pub fn finish_login(mut login: Command, visit: impl FnOnce(&Url) -> String) -> Value {
    login.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut login = Background(login.spawn().unwrap());
    let mut said = BufReader::new(login.0.stderr.take().unwrap()).lines();
    if let Some(page) = said.by_ref().find_map(|line| Url::parse(&line.unwrap()).ok()) {
        login.0.stdin.take().unwrap().write_all(visit(&page).as_bytes()).unwrap();
    }
    serde_json::from_reader(login.0.stdout.take().unwrap()).unwrap()
}

/// What a user on a machine with no browser pastes, if the provider gives `answer`.
pub fn redirected(page: &Url, answer: &str) -> String {
    let query = |name| page.query_pairs().find(|(key, _)| key == name).unwrap().1;
    assert_eq!(query("code_challenge_method"), "S256");
    let (back, state) = (query("redirect_uri"), query("state"));
    format!("{back}?code=x&state=forged\n {back}?{answer}&state={state}\r\n")
}

pub fn paste(world: &World, answer: &str) -> Value {
    log_in(world, &[], |page| redirected(page, answer))
}

#[test]
fn one_login_serves_every_client_is_renewed_once_and_ends_with_logout() {
    let (world, valid) = (World::new(), Arc::new(AtomicU32::new(0)));
    let server = provider(valid.clone());
    let added = world.result(
        0,
        &["add", "r", "--on-demand", "--share", "client", "--url", &format!("{}/mcp", server.origin)],
    );
    assert_has(&added, json!({"outcome": "NEEDS_LOGIN"}));
    assert_mentions(
        &world.result(5, &["start", "r"])["error"],
        &["LOGIN_REQUIRED", "chatloop-tools login r"],
    );
    assert_mentions(&paste(&world, "error=access_denied")["error"], &["LOGIN_FAILED", "access_denied"]);

    let receipt = paste(&world, "code=x");
    assert_has(&receipt["results"][0], json!({"outcome": "LOGGED_IN", "evidence": "MCP_TOOLS_LIST"}));
    assert_eq!(world.state.join("logins/r.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut clients = [world.client(), world.client()];
    clients.iter_mut().for_each(|client| assert_eq!(client.text("r__do", json!({})), "done"));

    valid.store(0, SeqCst);
    let calls = clients.each_mut().map(|client| client.begin("r__do", json!({})));
    clients
        .iter_mut()
        .zip(calls)
        .for_each(|(client, call)| assert_eq!(text_of(&client.response(call)), "done"));
    assert_has(
        &json!(
            server
                .requests("grant_type=refresh_token")
                .iter()
                .map(|seen| seen.contains("Basic"))
                .collect::<Vec<_>>()
        ),
        json!([true]),
    );

    assert_has(&world.result(0, &["logout", "r"]), json!({"outcome": "LOGGED_OUT"}));
    assert_mentions(clients[0].call("r__do", json!({})), &["TOOL_UNAVAILABLE", "chatloop-tools login r"]);
    assert!(
        !(receipt.to_string() + &world.stored("events.jsonl") + &world.stored("logins/r.json"))
            .contains("secret-")
    );
}

#[test]
fn a_token_is_not_sent_to_the_url_that_an_entry_is_changed_to() {
    let (world, server, other) =
        (World::new(), provider(Arc::default()), StandIn::start(|_, body| plain_server(body)));
    world.ok(&["add", "r", "--url", &format!("{}/mcp", server.origin)]);
    paste(&world, "code=x");
    world.store("registry/r.toml", format!("url = '{}/mcp'", other.origin));
    world.ok(&["start", "r"]);
    assert!(other.requests("Bearer").is_empty());
}
