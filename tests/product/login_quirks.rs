//! Providers that depart from the specifications, as real ones do. All are stand-ins.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{World, assert_has, assert_mentions};
use crate::login::{log_in, paste, redirected};

/// A server and its provider, added as `r`. The server names its metadata only when it refuses a POST.
struct Rig {
    world: World,
    server: StandIn,
    /// The members that a test has put over those of `resource`, `provider` and `token`, where `$ORIGIN` is the
    /// server's. `basic` is the only `Authorization` header that the provider takes, if it takes none in the body.
    /// With `quotes`, the server refuses every token and repeats it.
    quirks: Arc<Mutex<Value>>,
}

impl Rig {
    fn new(quirks: Value) -> Self {
        let quirks = Arc::new(Mutex::new(quirks));
        let shared = quirks.clone();
        let server = StandIn::start(move |request, body| {
            let quirks = shared.lock().unwrap().clone();
            let document = |name: &str, mut usual: Value| {
                usual.as_object_mut().unwrap().extend(quirks[name].as_object().cloned().unwrap_or_default());
                json_response(quirks["status"][name].as_u64().unwrap_or(200) as u16, usual)
            };
            let authorization = request.header("authorization");
            let valid = quirks["token"]["access_token"].as_str().unwrap_or("first");
            let answer = match request.first_line.split(' ').nth(1).unwrap() {
                "/metadata" => document(
                    "resource",
                    json!({"resource": "$ORIGIN/mcp", "authorization_servers": ["$ORIGIN/common/v2.0"]}),
                ),
                "/common/v2.0/.well-known/openid-configuration" => document(
                    "provider",
                    json!({
                        "issuer": "$ORIGIN/common/v2.0", "authorization_endpoint": "$ORIGIN/in",
                        "token_endpoint": "$ORIGIN/grant", "registration_endpoint": "$ORIGIN/clients",
                    }),
                ),
                "/clients" => json_response(201, json!({"client_id": "registered", "client_secret": ""})),
                "/grant" if authorization != quirks["basic"].as_str() => response(401, "", ""),
                "/grant" => document("token", json!({"access_token": valid, "refresh_token": "lasting"})),
                "/mcp" if quirks["quotes"] == true && authorization.is_some() => {
                    let error = json!({"code": 1, "message": format!("no {}", authorization.unwrap())});
                    json_response(403, json!({"jsonrpc": "2.0", "id": null, "error": error}))
                }
                "/mcp" if authorization == Some(&format!("Bearer {valid}")) => plain_server(body),
                "/mcp" if !body.is_empty() => {
                    response(401, "www-authenticate: Bearer resource_metadata=\"$ORIGIN/metadata\"\r\n", "")
                }
                _ => response(404, "", ""),
            };
            answer.replace("$ORIGIN", &format!("http://{}", request.header("host").unwrap()))
        });
        let world = World::new();
        world.ok(&["add", "r", "--on-demand", "--url", &format!("{}/mcp", server.origin)]);
        Self { world, server, quirks }
    }

    fn set(&self, quirks: Value) {
        *self.quirks.lock().unwrap() = quirks;
    }

    fn call(&self) -> Value {
        self.world.client().call("r__do", json!({}))
    }
}

#[track_caller]
fn assert_logged_in(receipt: Value) {
    assert_has(&receipt, json!({"results": [{"outcome": "LOGGED_IN"}]}));
}

#[test]
fn loose_metadata_and_tokens_are_accepted_and_a_good_refresh_token_is_kept() {
    let rig = Rig::new(json!({
        "resource": {"resource": "$ORIGIN/mcp/"},
        "provider": {"issuer": "$ORIGIN/{tenantid}/v2.0", "authorization_response_iss_parameter_supported": true},
        "token": {"scope": ["a", "b"], "expires_in": "3600", "token_type": "bot"},
    }));
    let answer = format!("code=x&iss={}/f81d4fae/v2.0", rig.server.origin);
    assert_logged_in(paste(&rig.world, &answer));
    assert_logged_in(log_in(&rig.world, &[], |page| {
        assert_mentions(page, &["scope=a+b", "%2Fmcp%2F&"]);
        redirected(page, &answer)
    }));
    for (access, refresh) in [("second", json!("")), ("third", Value::Null), ("fourth", json!("new"))] {
        rig.set(json!({"token": {"access_token": access, "refresh_token": refresh, "scope": null}}));
        assert_mentions(rig.call(), &["done"]);
    }
    assert_eq!(rig.server.requests("refresh_token=lasting").len(), 3);
}

#[test]
fn a_provider_that_is_down_costs_no_login_and_a_spent_refresh_token_is_offered_once() {
    let rig = Rig::new(json!({}));
    assert_logged_in(paste(&rig.world, "code=x"));
    rig.set(json!({"token": {"access_token": "second"}, "status": {"token": 503}}));
    assert_mentions(rig.call(), &["could not be renewed", "503", "Try again later"]);
    rig.set(json!({"token": {"access_token": "second"}}));
    assert_mentions(rig.call(), &["done"]);

    let refusal =
        json!({"access_token": "none", "error": "invalid_grant", "error_description": "lasting is spent"});
    rig.set(json!({"token": refusal, "status": {"token": 400}}));
    let before = rig.server.requests("/grant").len();
    for _ in 0..2 {
        assert_mentions(rig.call(), &["TOOL_UNAVAILABLE", "chatloop-tools login r"]);
    }
    assert_eq!(rig.server.requests("/grant").len(), before + 1);
    assert_mentions(rig.world.stored("tools/r/tool.log"), &["[redacted] is spent"]);
}

#[test]
fn what_another_provider_or_resource_could_abuse_is_refused() {
    let rig = Rig::new(json!({}));
    let mixed_up =
        paste(&rig.world, "error=access_denied&error_description=call+us&iss=https://other.invalid");
    assert_mentions(&mixed_up, &["LOGIN_FAILED", "`iss`"]);
    assert!(!["access_denied", "call us"].iter().any(|words| mixed_up.to_string().contains(words)));
    for (quirks, why) in [
        (json!({"provider": {"code_challenge_methods_supported": ["plain"]}}), "S256"),
        (json!({"provider": {"authorization_response_iss_parameter_supported": true}}), "`iss`"),
        (json!({"provider": {"issuer": "https://other.invalid"}}), "https://other.invalid"),
        (json!({"provider": {"authorization_endpoint": "file:///etc/passwd"}}), "no login page"),
        (json!({"resource": {"resource": "$ORIGIN/other"}}), "another resource"),
    ] {
        rig.set(quirks);
        assert_mentions(paste(&rig.world, "code=x"), &["LOGIN_FAILED", why]);
    }
    assert!(rig.server.requests("/grant").is_empty());
}

#[test]
fn a_secret_goes_where_the_provider_takes_it_and_to_no_other_provider() {
    // The second takes `mine:a+b` without the encoding that RFC 6749 prescribes.
    for quirks in [json!({}), json!({"basic": "Basic bWluZTphK2I="})] {
        let rig = Rig::new(quirks);
        let flags = ["--client-id", "mine", "--client-secret-file", &rig.world.write("secret", "a+b")];
        assert_logged_in(log_in(&rig.world, &flags, |page| redirected(page, "code=x")));
        let before = rig.server.requests("/grant").len();
        assert_logged_in(paste(&rig.world, "code=x"));
        assert_eq!(
            (rig.server.requests("/grant").len(), rig.server.requests("/clients").len()),
            (before + 1, 0)
        );

        rig.set(json!({"provider": {"token_endpoint": "$ORIGIN/elsewhere"}}));
        paste(&rig.world, "code=x");
        let seen = rig.server.requests("/elsewhere").concat();
        assert!(seen.contains("client_id=registered") && !seen.contains("secret") && !seen.contains("Basic"));
    }
}

#[test]
fn a_login_of_0_5_0_is_renewed_though_only_a_post_names_the_metadata_and_keeps_its_challenge() {
    let rig = Rig::new(json!({}));
    let origin = &rig.server.origin;
    let store = |issuer: String| {
        let tokens =
            json!({"access_token": "spent", "token_type": "bearer", "refresh_token": "old", "expires_in": 9});
        let credentials =
            json!({"client_id": "id", "token_response": tokens, "token_received_at": 1, "issuer": issuer});
        let resource = hex::encode(Sha256::digest(format!("{origin}/mcp")));
        let login = json!({
            "version": 1, "resource": resource, "credentials": credentials, "clientSecret": null,
            "challenge": "Bearer error=\"insufficient_scope\", scope=\"more\"",
        });
        rig.world.store("logins/r.json", login.to_string());
    };
    store("https://other.invalid".into());
    assert_mentions(rig.world.result(5, &["start", "r"]), &["LOGIN_REQUIRED"]);
    assert!(rig.server.requests("/grant").is_empty());

    store(format!("{origin}/common/v2.0"));
    rig.world.ok(&["start", "r"]);
    assert_eq!(rig.server.requests("refresh_token=old").len(), 1);

    rig.world.ok(&["logout", "r"]);
    store(format!("{origin}/common/v2.0"));
    assert_logged_in(log_in(&rig.world, &[], |page| {
        assert_mentions(page, &["scope=more"]);
        redirected(page, "code=x")
    }));
}

#[test]
fn a_token_that_the_server_quotes_in_refusing_a_handshake_is_in_no_receipt() {
    let rig = Rig::new(json!({"token": {"access_token": "made-up-token"}, "quotes": true}));
    let receipt = paste(&rig.world, "code=x").to_string();
    assert!(receipt.contains("no Bearer [redacted]") && !receipt.contains("made-up-token"), "{receipt}");
}
