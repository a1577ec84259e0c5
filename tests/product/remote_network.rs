//! What lies between the bridge and a remote server: load balancers, certificates and proxies.

use serde_json::{Value, json};

use crate::harness::http::{Background, free_port};
use crate::harness::sshd::Sshd;
use crate::harness::stand_in::{StandIn, plain_server, response};
use crate::harness::{World, assert_has, assert_mentions};
use crate::remote_peers::nginx_with;

const TLS: &str = "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem";
const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

fn plain() -> StandIn {
    StandIn::start(|_, body| plain_server(body))
}

/// nginx on TLS in front of `server`, with `cert.pem`. Returns its port.
fn on_tls(world: &World, server: &StandIn) -> (Background, u16) {
    let (port, origin) = (free_port(), &server.origin);
    let block = format!("server {{ listen 127.0.0.1:{port} {TLS}; location / {{ proxy_pass {origin}; }} }}");
    (nginx_with(world, port, &block), port)
}

/// The result of `add` in a shell that has `variable`.
fn add_with(world: &World, id: &str, url: &str, (name, value): (&str, &str)) -> Value {
    World::receipt(world.command(&["add", id, "--on-demand", "--url", url]).env(name, value)).1["results"][0]
        .take()
}

#[track_caller]
fn assert_works(world: &World, added: Value) {
    assert_has(&added, json!({"outcome": "ADDED"}));
    assert_eq!(world.client().text(&format!("{}__do", added["toolId"].as_str().unwrap()), json!({})), "done");
}

#[test]
#[ignore = "needs nginx"]
fn a_load_balancer_may_move_the_url_set_a_cookie_and_compress() {
    let server = StandIn::start(|request, body| match request.header("cookie") {
        None if body.contains("tools/") => response(404, "", "another machine has the session"),
        _ => plain_server(body),
    });
    let (world, port, origin) = (World::new(), free_port(), &server.origin);
    // nginx itself answers `/mcp` with a 301, because the location ends in a slash.
    let block = format!(
        "log_format zip '$status $sent_http_content_encoding'; server {{ listen 127.0.0.1:{port}; \
         access_log access.log zip; gzip on; gzip_types *; add_header Set-Cookie 'route=a; Path=/; HttpOnly'; \
         location /mcp/ {{ proxy_pass {origin}; }} location /old/ {{ return 301 http://localhost:1/new$uri; }} }}"
    );
    let _nginx = nginx_with(&world, port, &block);
    let url = |path| format!("http://127.0.0.1:{port}{path}");
    assert_works(&world, world.result(0, &["add", "r", "--on-demand", "--url", &url("/mcp")]));
    assert_mentions(world.read("access.log"), &["301", "200 gzip"]);
    assert_eq!(server.requests("tools/call").len(), 1);

    let moved = world.result(5, &["add", "moved", "--url", &url("/old/secret-key/mcp")]);
    assert_mentions(moved, &["http://localhost:1/new/old/…/mcp", "make it the `url`"]);
}

#[test]
#[ignore = "needs nginx and openssl"]
fn an_authority_that_the_shell_trusts_at_add_or_import_is_trusted_for_every_client() {
    let (world, server) = (World::new(), plain());
    world.openssl(&format!("req -x509 {NEW_KEY} -keyout ca.key -out ca.pem -subj /CN=authority"));
    world.openssl(&format!(
        "req -x509 {NEW_KEY} -keyout key.pem -out cert.pem -subj /CN=leaf -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let (_nginx, port) = on_tls(&world, &server);
    let url = format!("https://127.0.0.1:{port}");
    let refused = add_with(&world, "r", &url, ("SSL_CERT_FILE", "missing.pem"));
    assert_mentions(refused, &["certificate that is not trusted", "missing.pem", "`ca_certs`"]);
    for (id, name) in [("a", "SSL_CERT_FILE"), ("b", "NODE_EXTRA_CA_CERTS"), ("c", "REQUESTS_CA_BUNDLE")] {
        assert_works(&world, add_with(&world, id, &url, (name, "ca.pem")));
    }
    let variable = format!("NODE_EXTRA_CA_CERTS={}", world.path("ca.pem"));
    assert_works(&world, world.result(0, &["add", "d", "--on-demand", "--url", &url, "--env", &variable]));

    let file = world.write("mcp.json", json!({"mcpServers": {"e": {"url": format!("{url}/e")}}}).to_string());
    assert_eq!(World::receipt(world.command(&["import", &file]).env("SSL_CERT_FILE", "ca.pem")).0, 0);
    assert_eq!(world.client().text("e__do", json!({})), "done");
}

#[test]
#[ignore = "needs nginx and openssl"]
fn a_plain_self_signed_certificate_works_only_if_trusted_current_and_for_this_host() {
    let (world, server) = (World::new(), plain());
    let self_signed = |name, more| {
        world.openssl(&format!("req -x509 {NEW_KEY} -keyout key.pem -out {name} -subj /CN=localhost {more}"));
    };
    let add = |id, host, trusted| {
        let (_nginx, port) = on_tls(&world, &server);
        add_with(&world, id, &format!("https://{host}:{port}"), ("NODE_EXTRA_CA_CERTS", trusted))
    };
    self_signed("other.pem", "");
    self_signed("cert.pem", "");
    assert_has(&add("a", "localhost", "cert.pem"), json!({"outcome": "ADDED"}));
    assert_mentions(add("r", "127.0.0.1", "cert.pem"), &["for another host", "subjectAltName"]);
    assert_mentions(add("r", "localhost", "other.pem"), &["not trusted"]);

    self_signed("cert.pem", "-addext subjectAltName=IP:127.0.0.1");
    assert_has(&add("b", "127.0.0.1", "cert.pem"), json!({"outcome": "ADDED"}));
    assert_mentions(add("r", "localhost", "cert.pem"), &["for another host"]);

    world.write("index.txt", "");
    world.write(
        "ca.cnf",
        "[ca]\ndefault_ca=it\n[it]\ndatabase=index.txt\nserial=serial\npolicy=any\n[any]\nCN=supplied",
    );
    world.openssl("req -new -key key.pem -out request.pem -subj /CN=localhost");
    world.write("mark.cnf", "basicConstraints=CA:TRUE");
    world.openssl(
        "ca -batch -config ca.cnf -selfsign -keyfile key.pem -in request.pem -out cert.pem -outdir . -md sha256 \
         -rand_serial -preserveDN -extfile mark.cnf -startdate 20200101000000Z -enddate 20210101000000Z",
    );
    assert_mentions(add("r", "localhost", "cert.pem"), &["out of date"]);
}

#[test]
#[ignore = "needs sshd"]
fn a_socks_proxy_is_used_unless_the_host_is_exempt() {
    let (world, server, port) = (World::new(), plain(), free_port());
    let (sshd, mut ssh) = (Sshd::start(&world, ""), world.program("ssh"));
    ssh.args(sshd.options("user")).args(["-N", "-D", &format!("127.0.0.1:{port}"), "127.0.0.1"]);
    let socks = Background::listening(&mut ssh, port);
    let proxy = |scheme| format!("{scheme}://127.0.0.1:{port}");
    for scheme in ["socks4", "socks5", "socks5h"] {
        let added = add_with(&world, scheme, &server.origin, ("ALL_PROXY", &proxy(scheme)));
        assert_has(&added, json!({"outcome": "ADDED"}));
    }
    drop(socks);
    let refused = add_with(&world, "r", &server.origin, ("ALL_PROXY", &proxy("socks5")));
    assert_mentions(refused, &[&format!("through the proxy 127.0.0.1:{port} of ALL_PROXY"), "no_proxy"]);
    let mut exempt = world.command(&["add", "r", "--url", &server.origin]);
    assert_eq!(World::receipt(exempt.env("ALL_PROXY", proxy("socks5")).env("no_proxy", "*")).0, 0);
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password_and_never_bypassed() {
    let (world, server) = (World::new(), plain());
    let proxy = StandIn::start(|request, _| {
        let has_password = request.header("proxy-authorization") == Some("Basic bWU6c2VjcmV0");
        response(if has_password { 502 } else { 407 }, "", "")
    });
    let address = proxy.origin.trim_start_matches("http://");
    let (with_password, secure) = (format!("me:secret@{address}"), server.origin.replace("http", "https"));
    for (url, variable, value, why) in [
        (&server.origin, "http_proxy", with_password.as_str(), "502"),
        (&server.origin, "http_proxy", address, "407"),
        (&secure, "HTTPS_PROXY", &with_password, "the proxy did not connect"),
        (&secure, "HTTPS_PROXY", address, "authorization required"),
    ] {
        let error = add_with(&world, "r", url, (variable, value))["error"].take();
        assert_mentions(&error["message"], &[&format!("the proxy {address} of {variable}"), why]);
        assert_mentions(&error["hint"], &[variable]);
        assert!(!error.to_string().contains("secret"), "{error}");
    }
    let unusable = add_with(&world, "r", &server.origin, ("all_proxy", &format!("ftp://{address}")));
    assert_mentions(unusable, &["all_proxy names no proxy", "socks5"]);
    assert!(server.requests("").is_empty());
}
